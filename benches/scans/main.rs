//! Recall and false poses of part and scene search, on simulated scans of generated parts.
//!
//! `cargo bench --bench scans -- [QUERIES_PER_KIND [SEED]]`

mod suite;

use std::error::Error;

use shapedb::Archive;
use shapedb::archive::IndexOptions;
use suite::{QueryKind, Tally, generate_parts, run_queries};

const DEFAULT_QUERY_COUNT: u64 = 40;
/// The number of random parts that are indexed beside the 24 sample parts.
const RANDOM_PART_COUNT: usize = 76;

fn main() -> Result<(), Box<dyn Error>> {
    // Cargo appends `--bench`.
    let arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let numbers: Vec<u64> = arguments.map(|text| text.parse()).collect::<Result<_, _>>()?;
    let query_count = numbers.first().copied().unwrap_or(DEFAULT_QUERY_COUNT);
    let seed = numbers.get(1).copied().unwrap_or(0);

    let mut parts = shapedb::archive::sample_parts()?;
    parts.extend(generate_parts(RANDOM_PART_COUNT, seed)?);
    let directory = tempfile::tempdir()?;
    let archive = Archive::new(directory.path());
    archive.index_meshes(parts.clone(), &IndexOptions::default())?;

    println!("| Queries | Found | Poses | False poses | Median time, ms |\n|---|---|---|---|---|");
    let mut total = Tally::default();
    for kind in QueryKind::ALL {
        let tally = run_queries(&archive, &parts, kind, query_count as usize, seed)?;
        print_row(&format!("{kind:?}"), &tally);
        total.add(tally);
    }
    print_row("All", &total);
    println!("\nMissed: {:?}\nFalse: {:?}", total.misses, total.false_poses);
    Ok(())
}

fn print_row(name: &str, tally: &Tally) {
    let mut durations = tally.durations.clone();
    durations.sort();
    let median = durations.get(durations.len() / 2).copied().unwrap_or_default();
    println!(
        "| {name} | {} of {} | {} | {} | {} |",
        tally.expected_count - tally.misses.len(),
        tally.expected_count,
        tally.pose_count,
        tally.false_poses.len(),
        median.as_millis()
    );
}
