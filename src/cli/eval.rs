//! `shapedb eval`

use std::path::PathBuf;

use serde_json::json;

use super::options::DeviceArgs;
use super::output::{CommandResult, ExitStatus, Output, OutputFormat};
use super::output::{pluralize, print_message, print_unmatched_names, write_file};
use super::plot::render_precision_recall_plot;
use super::progress::run_with_progress;
use crate::archive::{Archive, ClassLabels};
use crate::evaluation::RetrievalMetrics;

const TABLE_HEADER: &str = "queries     NN     FT     ST      E    DCG    MAP  class";
const TABLE_LEGEND: &str =
    "the scores are percentages, and higher is better; `shapedb eval --help` defines them";

/// Measure search accuracy on models whose classes you know
///
/// Each labelled model is used as a query, and a hit is correct if it has the query's class. All
/// scores are percentages, and higher is better.
///
/// NN (nearest neighbour) is how often the first hit is correct. FT (first tier) is the fraction of
/// the class's R other models that are among the first R hits, and ST (second tier) among the first
/// 2R. E is the F1 score of the first 32 hits. DCG (discounted cumulative gain) credits each correct
/// hit by how early it comes. MAP (mean average precision) is the fraction of hits that are correct
/// up to each correct hit, averaged.
#[derive(clap::Args)]
pub struct EvalArgs {
    /// The database's directory
    db: PathBuf,
    /// A CSV table of paths and classes (with more columns, name one "class"), or a .cla file of
    /// the Princeton Shape Benchmark
    #[arg(long, value_name = "FILE")]
    classes: PathBuf,
    /// Measure `search --rerank` instead of plain search
    #[arg(long)]
    rerank: bool,
    /// Also write a plot of precision against recall as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArgs,
}

impl EvalArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        let archive = Archive::open(self.db)?.with_device(self.device.open_device()?);
        let classes = ClassLabels::read(self.classes)?;
        let evaluation =
            run_with_progress(&archive, |archive| archive.evaluate(&classes, self.rerank))?;
        print_unmatched_names(&evaluation.unmatched);
        if evaluation.unlabelled > 0 {
            let models = pluralize(evaluation.unlabelled, "model");
            print_message(format_args!("left out {models} without a class"));
        }
        if output.format() == OutputFormat::Text {
            print_message(TABLE_LEGEND);
        }
        output.print_json(&json!({
            "overall": evaluation.overall,
            "classes": evaluation.by_class,
            "unmatched": evaluation.unmatched,
        }))?;
        output.print_text(TABLE_HEADER)?;
        for (class, measures) in &evaluation.by_class {
            output.print_text(format_table_row(class, measures))?;
        }
        output.print_text(format_table_row("(all)", &evaluation.overall))?;
        if let Some(path) = self.plot {
            write_file(&path, &render_precision_recall_plot(&evaluation))?;
        }
        Ok(ExitStatus::from_counts(evaluation.overall.queries, evaluation.unmatched.len()))
    }
}

fn format_table_row(class: &str, measures: &RetrievalMetrics) -> String {
    let fractions = [
        measures.nearest_neighbour,
        measures.first_tier,
        measures.second_tier,
        measures.e_measure,
        measures.dcg,
        measures.map,
    ];
    let percentages = fractions.map(|fraction| format!("{:7.1}", 100.0 * fraction)).concat();
    format!("{:7}{percentages}  {class}", measures.queries)
}
