//! Times in Rust the calls that `benches/peers/interfaces.py` times in Python, on the same data.
//!
//! Prints the median seconds of a search, a bulk insert and a batch of region histograms.
#![allow(missing_docs, clippy::unwrap_used)]

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use shapedb::{Database, Histogram, Region, SparseCodes};

fn measure_median_seconds<T>(run_count: usize, mut operation: impl FnMut() -> T) -> f64 {
    let mut durations = Vec::with_capacity(run_count);
    for _ in 0..run_count {
        let start = Instant::now();
        drop(black_box(operation()));
        durations.push(start.elapsed().as_secs_f64());
    }
    durations.sort_by(f64::total_cmp);
    durations[run_count / 2]
}

fn parse_codes(padded_bits: &[i32]) -> SparseCodes {
    SparseCodes::from_padded(padded_bits, 3).unwrap()
}

fn main() {
    // A plain `cargo bench` provides no input files.
    let Some(directory) = std::env::var_os("SHAPEDB_BENCH_DIRECTORY").map(PathBuf::from) else {
        return;
    };
    let bits: Vec<i32> =
        bytemuck::pod_collect_to_vec(&std::fs::read(directory.join("codes")).unwrap());
    let balls: Vec<[f64; 4]> =
        bytemuck::pod_collect_to_vec(&std::fs::read(directory.join("balls")).unwrap());
    let database = Database::open(directory.join("db")).unwrap();

    let search_seconds = measure_median_seconds(201, || {
        database.search(&Histogram::of(&parse_codes(&bits)), 10).unwrap()
    });

    let mut transaction = database.write().unwrap();
    let keys: Vec<_> = (0..100).map(|index| format!("new{index}")).collect();
    let insert_seconds = measure_median_seconds(21, || {
        for key in &keys {
            transaction.put(key, parse_codes(&bits)).unwrap();
        }
    });

    let histogram_seconds = measure_median_seconds(21, || {
        let regions: Vec<_> = balls
            .iter()
            .map(|&[x, y, z, radius]| Region::ball([x, y, z], radius).unwrap())
            .collect();
        database.snapshot().unwrap().get_model("anchored").unwrap().sum_each(&regions)
    });
    println!("{search_seconds} {insert_seconds} {histogram_seconds}");
}
