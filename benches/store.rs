//! The storage layer's calls, on a tiny and a large database of generated codes.
#![allow(missing_docs, clippy::unwrap_used)]

#[allow(dead_code)]
#[path = "../tests/storage/samples.rs"]
mod samples;

use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use shapedb::random::Random;
use shapedb::{Database, Filter, Histogram, Model, Region, Search};

use samples::{format_key, generate_codes, generate_features};

const BITS: u32 = 8000;

fn create_database(
    path: &std::path::Path,
    model_count: u64,
    feature_count: usize,
    bits: u32,
) -> Database {
    let database = Database::create(path, bits).unwrap();
    let mut transaction = database.write().unwrap();
    transaction.put("placed", generate_features(0, 3000, bits)).unwrap();
    for seed in 0..model_count {
        let model = Model::from(generate_codes(seed, feature_count, bits));
        transaction
            .put(&format_key(seed), model.with_attribute("share", (seed % 100) as f64))
            .unwrap();
    }
    transaction.commit().map(|()| database).unwrap()
}

fn benchmark_search(criterion: &mut Criterion) {
    for (name, model_count, feature_count, bits) in
        [("tiny", 10, 1000, BITS), ("large", 50_000, 1000, BITS), ("sparse", 200_000, 10, 1 << 20)]
    {
        let directory = tempfile::tempdir().unwrap();
        let mut group = criterion.benchmark_group(name);
        let database = create_database(directory.path(), model_count, feature_count, bits);
        let query = Histogram::of(&generate_codes(model_count, feature_count, bits));
        let filtered_search =
            |text| Search { filter: Filter::parse(text).ok(), ..Search::default() };
        for (name, search) in [
            ("top 1", 1.into()),
            ("top 10", 10.into()),
            ("top 1000", 1000.into()),
            ("keeping 1%", filtered_search("share < 1")),
            ("keeping 50%", filtered_search("share < 50")),
            ("rerank", Search { rerank: true, ..Search::default() }),
        ] {
            group.bench_function(name, |bencher| bencher.iter(|| database.search(&query, &search)));
        }
        let open_database = || Database::open(&directory).unwrap();
        group.bench_function("open", |bencher| bencher.iter(open_database));
        group.bench_function("open and top 10", |bencher| {
            bencher.iter(|| open_database().search(&query, 10))
        });
        let snapshot = database.snapshot().unwrap();
        group.bench_function("get", |bencher| bencher.iter(|| snapshot.get("placed")));
        group.bench_function("keys", |bencher| bencher.iter(|| snapshot.keys()));

        let mut transaction = database.write().unwrap();
        (0..model_count * 2 / 5)
            .for_each(|seed| assert!(transaction.remove(&format_key(2 * seed)).unwrap()));
        transaction.commit().unwrap();
        group.bench_function("top 10, 40% removed", |bencher| {
            bencher.iter(|| database.search(&query, 10))
        });
    }
}

fn benchmark_writes_and_regions(criterion: &mut Criterion) {
    let directory = tempfile::tempdir().unwrap();
    let mut random = Random::new(0);
    let database = create_database(directory.path(), 1000, 1000, BITS);
    let model = generate_features(1, 3000, BITS);
    criterion.bench_function("commit one model", |bencher| {
        bencher.iter(|| {
            let mut transaction = database.write()?;
            transaction.put("again", model.clone()).and_then(|()| transaction.commit())
        });
    });
    let ball = |_| Region::ball([(); 3].map(|()| random.next_f64()), 0.3).unwrap();
    let balls = Vec::from_iter((0..10_000).map(ball));
    let stored = database.snapshot().unwrap().get_model("placed").unwrap();
    criterion.bench_function("sum one ball", |bencher| bencher.iter(|| stored.sum(&balls[0])));
    criterion
        .bench_function("sum 10,000 balls", |bencher| bencher.iter(|| stored.sum_each(&balls)));
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(500));
    targets = benchmark_search, benchmark_writes_and_regions
}
criterion_main!(benches);
