//! Reproduces the papers' experiments in memory, on a directory of models with a `labels.tsv`.
//!
//! ```text
//! cargo run --release --example experiments -- DIRECTORY
//! cargo run --release --example experiments -- DIRECTORY "pod k=5" "pod + rops weight=0.5"
//! ```

mod cache;
mod channel;
mod collection;
mod paper;
mod score;
mod timing;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use ndarray::Array2;

use cache::Cache;
use channel::{Channel, ChannelResult};
use collection::{Collection, Perturbation};
use score::RetrievalMetrics;
use timing::Timings;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Measures retrieval accuracy and time for descriptors, encoders and their settings.
#[derive(Parser)]
struct Arguments {
    /// A directory whose labels.tsv lists a path and a class on each line
    directory: PathBuf,
    /// What to measure; by default, all the papers' tables
    ///
    /// Each is a table (encoders, units, k, landmarks, selections), a preset, or a descriptor
    /// followed by settings, such as "pod balls.radii=[0.2,1] units=4000 encoder=fssb". A setting
    /// is any field of the recipe or the training options, `weight` in a fusion, or `rarity`, the
    /// exponent of the bit weights. " + " fuses channels.
    runs: Vec<String>,
    /// Rotate, translate and scale every model at random
    #[arg(long = "turn")]
    has_random_pose: bool,
    /// Add noise of this relative variance to each query (0.01 in the HKS paper)
    #[arg(long, default_value_t = 0.0)]
    noise: f64,
    /// Cache features and histograms in this directory; clear it when the code changes
    #[arg(long)]
    cache: Option<PathBuf>,
}

fn main() -> ExitCode {
    match run_experiments(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn run_experiments(arguments: &Arguments) -> Result<()> {
    let runs = paper::expand_table_names(&arguments.runs);
    let channels_by_run =
        runs.iter().map(|run| Channel::parse_run(run)).collect::<Result<Vec<_>>>()?;
    let perturbation =
        Perturbation { has_random_pose: arguments.has_random_pose, noise_level: arguments.noise };
    let collection = Collection::read(&arguments.directory, perturbation)?;
    let cache = Cache::new(arguments.cache.as_deref(), &collection.id)?;
    let mut results: HashMap<String, ChannelResult> = HashMap::new();
    println!("| MAP | NN | First tier | Describe, ms | Encode, ms | Train, s | Run |");
    println!("|---|---|---|---|---|---|---|");
    for (run, channels) in runs.iter().zip(channels_by_run) {
        let mut fused_scores = Array2::<f32>::zeros([collection.meshes.len(); 2]);
        let mut timings = Timings::default();
        for channel in channels {
            let result = match results.entry(channel.cache_key()) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(channel.evaluate(&collection, &cache)?),
            };
            fused_scores.scaled_add(channel.weight as f32, &result.scores);
            timings += result.timings;
        }
        // The queries are the last rows: the noisy copies, or else the models themselves.
        let model_count = collection.classes.len();
        let first_query = fused_scores.nrows() - model_count;
        let query_scores = fused_scores.slice(ndarray::s![first_query.., ..model_count]);
        print_row(run, &RetrievalMetrics::compute(query_scores, &collection.classes), timings);
    }
    Ok(())
}

fn print_row(run: &str, metrics: &RetrievalMetrics, timings: Timings) {
    let accuracies = [metrics.mean_average_precision, metrics.nearest_neighbor, metrics.first_tier]
        .map(|percentage| format!("{percentage:.1}"));
    let times = [timings.describe_milliseconds, timings.encode_milliseconds, timings.train_seconds]
        .map(|time| if time.is_nan() { "-".to_owned() } else { format!("{time:.1}") });
    println!("| {} | {} | {run} |", accuracies.join(" | "), times.join(" | "));
}
