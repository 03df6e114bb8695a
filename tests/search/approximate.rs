//! Approximate search and selective filters, in a database that is scanned in several rounds.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use shapedb::random::Random;
use shapedb::{Channel, Database, Filter, Histogram, Hit, Model, Search, SparseCodes};
use tempfile::TempDir;

const BIT_COUNT: usize = 2000;
const MODEL_COUNT: usize = 5000;
const TOPIC_COUNT: usize = 40;

/// Returns 400 single bits. Each topic prefers the bits after another offset.
fn generate_codes(seed: usize) -> SparseCodes {
    let mut random = Random::new(seed as u64);
    let offset = seed % TOPIC_COUNT * BIT_COUNT / TOPIC_COUNT;
    let bits = (0..400).map(|_| offset + (random.next_f64().powi(4) * BIT_COUNT as f64) as usize);
    SparseCodes::from_rows(bits.map(|bit| [(bit % BIT_COUNT) as u32])).unwrap()
}

struct Fixture {
    database: Database,
    /// The live models by index.
    histograms: BTreeMap<usize, Histogram>,
    _directory: TempDir,
}

/// One large segment with removed rows, and a later one that is too small to have postings.
static FIXTURE: LazyLock<Fixture> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap();
    let database = Database::create(directory.path(), BIT_COUNT as u32).unwrap();
    let mut histograms = BTreeMap::new();
    for indices in [0..MODEL_COUNT, MODEL_COUNT..MODEL_COUNT + 10] {
        let mut transaction = database.write().unwrap();
        for index in (0..indices.start).step_by(13) {
            transaction.remove(&format!("{index:04}")).unwrap();
            histograms.remove(&index);
        }
        for index in indices {
            let codes = generate_codes(index);
            histograms.insert(index, Histogram::of(&codes));
            let model = Model::from(codes).with_attribute("group", (index % 101) as f64);
            transaction.put(&format!("{index:04}"), model).unwrap();
        }
        transaction.commit().unwrap();
    }
    Fixture { database, histograms, _directory: directory }
});

/// Returns the key and score of every model whose group is below `group_limit`, best first.
fn rank_by_brute_force(query: &Histogram, group_limit: usize) -> Vec<(String, f64)> {
    let channel = Channel::new("reference", BIT_COUNT as u32).unwrap();
    let models = FIXTURE.histograms.iter().filter(|(index, _)| *index % 101 < group_limit);
    let mut ranking: Vec<_> = models
        .map(|(index, model)| (format!("{index:04}"), channel.score(query, model).unwrap()))
        .collect();
    ranking.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranking
}

fn search(query: &Histogram, search: Search) -> Vec<(String, f64)> {
    let hits = FIXTURE.database.snapshot().unwrap().search(query, search).unwrap();
    hits.into_iter().map(|Hit { key, score, .. }| (key, score)).collect()
}

fn create_filter(group_limit: usize) -> Option<Filter> {
    (group_limit < 101).then(|| Filter::parse(&format!("group < {group_limit}")).unwrap())
}

#[test]
fn approximate_hits_have_exact_scores_and_high_recall_under_any_filter() {
    for group_limit in [101, 50, 8, 1] {
        let mut found_count = 0;
        for seed in 10_000..10_010 {
            let query = Histogram::of(&generate_codes(seed));
            let expected = rank_by_brute_force(&query, group_limit);
            let exact = Search { filter: create_filter(group_limit), ..Search::default() };
            assert_eq!(search(&query, exact.clone()), expected[..10]);
            let actual = search(&query, Search { approximate: true, ..exact });
            assert_eq!(actual.len(), 10);
            assert!(actual.is_sorted_by(|a, b| a.1 >= b.1));
            assert!(actual.iter().all(|hit| expected.contains(hit)), "{actual:?}");
            found_count += actual.iter().filter(|hit| expected[..10].contains(hit)).count();
        }
        assert!(found_count >= 97, "groups below {group_limit}: {found_count} of 100");
    }
}

#[test]
fn approximate_search_finds_new_models_and_never_removed_ones() {
    let options = Search { k: 1, approximate: true, ..Search::default() };
    for (index, is_live) in [(MODEL_COUNT + 3, true), (27, true), (26, false)] {
        let hits = search(&Histogram::of(&generate_codes(index)), options.clone());
        assert_eq!(hits[0] == (format!("{index:04}"), 1.0), is_live, "{hits:?}");
    }
}

#[test]
fn approximate_search_applies_any_k_and_min_score() {
    let query = Histogram::of(&generate_codes(10_000));
    let expected = rank_by_brute_force(&query, 101);
    let options = Search { k: usize::MAX, approximate: true, ..Search::default() };
    assert_eq!(search(&query, options.clone()), expected);
    assert_eq!(search(&query, Search { k: 2000, ..options.clone() }).len(), 2000);
    let min_score = expected[4].1;
    assert_eq!(search(&query, Search { k: 100, min_score, ..options }), expected[..5]);
}

#[test]
fn filter_that_matches_nothing_gives_no_hits() {
    let query = Histogram::of(&generate_codes(10_000));
    assert_eq!(search(&query, Search { filter: create_filter(0), ..Search::default() }), []);
}
