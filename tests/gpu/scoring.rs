//! Batch search on the GPU returns exactly the hits of single searches on the CPU.

use shapedb::random::Random;
use shapedb::{
    Channel, Database, Device, Encoded, Filter, Histogram, Metric, Model, Search, SparseCodes,
};

use crate::fixtures::{GPU, open_small_gpu};

const BIT_COUNT: u32 = 300;

/// Returns one-bit codes, skewed toward low bits so that counts vary widely.
fn generate_codes(seed: u64) -> SparseCodes {
    let mut random = Random::new(seed);
    let feature_count = 1 + random.next_below(400);
    let bits =
        (0..feature_count).map(|_| [(random.next_f64().powi(4) * f64::from(BIT_COUNT)) as u32]);
    SparseCodes::from_rows(bits).unwrap()
}

/// Stores 700 models in several segments: 200 are identical, some are deleted, and some lack the
/// second channel.
fn create_database(path: &std::path::Path) -> Database {
    let weights: Vec<_> = (0..BIT_COUNT).map(|bit| f64::from(bit % 7) / 2.0).collect();
    let database = Database::create_with(path, |transaction| {
        transaction.add_channel(Channel::new("cosine", BIT_COUNT)?.with_bit_weights(&weights)?)?;
        let overlap = Channel::new("overlap", BIT_COUNT)?.with_metric(Metric::Intersection);
        transaction.add_channel(overlap.with_weight(0.3)?)
    });
    let database = database.unwrap();
    for indices in [0..600, 600..690, 690..700] {
        let mut transaction = database.write().unwrap();
        for index in indices {
            let seed = if index % 7 < 2 { 0 } else { index };
            let encode = |seed| Encoded::new(generate_codes(seed), None).unwrap();
            let mut model = Model::new().with_attribute("group", (index % 50) as f64);
            model = model.with_codes("cosine", encode(seed));
            if seed % 5 != 4 {
                model = model.with_codes("overlap", encode(1000 + seed));
            }
            transaction.put(&format!("model-{}", index * 37 % 1000), model).unwrap();
        }
        transaction.remove("model-37").unwrap();
        transaction.commit().unwrap();
    }
    database
}

fn generate_queries(database: &Database) -> Vec<Vec<Histogram>> {
    let snapshot = database.snapshot().unwrap();
    let sum =
        |channel: usize, codes| snapshot.channels()[channel].tag_histogram(Histogram::of(&codes));
    let mut queries: Vec<_> = (0..70)
        .map(|seed| {
            vec![sum(0, generate_codes(30 * seed)), sum(1, generate_codes(1000 + 30 * seed))]
        })
        .collect();
    queries.push(vec![sum(1, generate_codes(5))]);
    // Few models have this bit, so most hits score 0. Bit 7 has weight 0, so all do.
    for bit in [BIT_COUNT - 1, 7] {
        queries.push(vec![sum(0, SparseCodes::from_rows([[bit]]).unwrap())]);
    }
    queries
}

fn assert_same_hits(database: &Database, device: &Device, search: &Search) {
    let snapshot = database.snapshot().unwrap();
    let queries = generate_queries(database);
    let actual = snapshot.search_many_on_device(device, &queries, search).unwrap();
    assert_eq!(actual.len(), queries.len());
    for (index, query) in queries.iter().enumerate() {
        assert_eq!(actual[index], snapshot.search(query, search).unwrap(), "{index}: {search:?}");
    }
}

#[test]
fn batch_search_equals_single_searches() {
    let directory = tempfile::tempdir().unwrap();
    let database = create_database(directory.path());
    let filter = |text| Some(Filter::parse(text).unwrap());
    let searches = [
        Search::from(0),
        Search::from(1),
        Search::from(10),
        Search::from(usize::MAX),
        Search { k: 300, min_score: 0.7, ..Search::default() },
        Search { filter: filter("group = 3"), ..Search::default() },
        Search { filter: filter("group = 99"), ..Search::default() },
        Search { rerank: true, filter: filter("group < 8"), ..Search::default() },
    ];
    for search in &searches {
        assert_same_hits(&database, &GPU, search);
    }
}

#[test]
fn rows_beyond_the_memory_limit_are_streamed_and_commits_are_seen() {
    let directory = tempfile::tempdir().unwrap();
    let database = create_database(directory.path());
    let device = open_small_gpu(100_000);
    for key in ["model-0", "model-74"] {
        // The second search reads the resident shards.
        assert_same_hits(&database, &device, &Search::from(3));
        assert_same_hits(&database, &device, &Search::from(5));
        let mut transaction = database.write().unwrap();
        let codes = Encoded::new(generate_codes(60), None).unwrap();
        transaction.put(key, Model::new().with_codes("cosine", codes)).unwrap();
        transaction.commit().unwrap();
    }
}

#[test]
fn widest_channel_and_empty_database_are_searched() {
    let directory = tempfile::tempdir().unwrap();
    let database = Database::create(directory.path(), Channel::MAX_BITS).unwrap();
    let codes = |first: u32| SparseCodes::from_rows([[first], [Channel::MAX_BITS - 1]]).unwrap();
    let queries = [Histogram::of(&codes(1))];
    let search = || database.snapshot().unwrap().search_many_on_device(&GPU, &queries, 1).unwrap();
    assert_eq!(search(), [[]]);
    let mut transaction = database.write().unwrap();
    for first in 0..3 {
        let model =
            Model::new().with_codes(Channel::DEFAULT, Encoded::new(codes(first), None).unwrap());
        transaction.put(&first.to_string(), model).unwrap();
    }
    transaction.commit().unwrap();
    assert_eq!((search()[0][0].key.as_str(), search()[0][0].score), ("1", 1.0));
}
