//! Search gives the top k of an f64 brute force.

use shapedb::random::Random;
use shapedb::{Channel, Database, Histogram, Model, SparseCodes};

use crate::reference_model::ReferenceModel;
use crate::samples::{
    BITS, commit_models, dump_snapshot, format_key, generate_codes, generate_query, put_models,
    select_test_size,
};

#[test]
fn search_equals_brute_force_through_any_changes() {
    for configuration in 0..12 {
        let mut reference = ReferenceModel::new(configuration);
        let mut random = Random::new(configuration.into());
        for _ in 0..select_test_size(120, 2000) {
            reference.step(random.next_u64() as u8, random.next_u64());
        }
    }
}

#[test]
fn many_stripes_and_segments_give_the_scores_of_single_pairs() {
    let directory = tempfile::tempdir().unwrap();
    let bits = 5000;
    let models = 70_000;
    let database = Database::create(&directory, bits).unwrap();
    let mut transaction = database.write().unwrap();
    (0..models).for_each(|seed| {
        transaction.put(&format_key(seed), generate_codes(seed, 6, bits)).unwrap()
    });
    transaction.commit().unwrap();
    let snapshot = database.snapshot().unwrap();
    assert!(snapshot.compute_stats().unwrap().segments > 1);
    for seed in [3, models - 1, models + 5] {
        let histogram = Histogram::of(&generate_codes(seed, 6, bits));
        let channel = &snapshot.channels()[0];
        let score = |other| {
            channel.score(&histogram, &Histogram::of(&generate_codes(other, 6, bits))).unwrap()
        };
        let mut expected: Vec<_> =
            (0..models).map(|other| (format_key(other), score(other))).collect();
        expected.sort_by(|a, b| b.1.total_cmp(&a.1));
        let hits =
            snapshot.search(&histogram, 25).unwrap().into_iter().map(|hit| (hit.key, hit.score));
        assert_eq!(hits.collect::<Vec<_>>(), expected[..25]);
    }
}

#[test]
fn stopping_the_scan_early_changes_no_answer() {
    let weights: Vec<_> = (0..600).map(|bit| f64::from(bit % 7) / 3.0).collect();
    let unweighted = Channel::new("c", 600).unwrap();
    let intersection = unweighted.clone().with_metric(shapedb::Metric::Intersection);
    for channel in
        [unweighted.clone().with_bit_weights(&weights).unwrap(), unweighted, intersection]
    {
        // Families that favour different bits, so that the best hits stand far above the rest.
        let model = |seed: u64| {
            let permute_bit = |bit: &u32| (bit * 7 + seed as u32 % 150 * 4) % 600;
            let rows = generate_codes(seed, 40 + seed as usize % 300, 600);
            SparseCodes::from_rows(
                rows.iter().map(|code| Vec::from_iter(code.iter().map(permute_bit))),
            )
            .unwrap()
        };
        let directory = tempfile::tempdir().unwrap();
        let database = Database::create_with(&directory, |transaction| {
            transaction.add_channel(channel.clone())?;
            (0..5000).try_for_each(|seed| transaction.put(&format_key(seed), model(seed)))
        });
        let snapshot = database.unwrap().snapshot().unwrap();
        for seed in (100..6000).step_by(397) {
            // With so large a k, every model is scored and no postings are read.
            let histogram = Histogram::of(&model(seed));
            let k = [1, 10, 200][seed as usize % 3];
            assert_eq!(
                snapshot.search(&histogram, k).unwrap(),
                snapshot.search(&histogram, 5000).unwrap()[..k]
            );
        }
    }
}

#[test]
fn fused_score_is_the_weighted_mean_over_the_channels_of_the_query() {
    let directory = tempfile::tempdir().unwrap();
    let bits = |bits: &[u32]| SparseCodes::from_rows([bits]).unwrap();
    let database = Database::create_with(&directory, |transaction| {
        transaction.add_channel(Channel::new("a", 9)?)?;
        transaction.add_channel(Channel::new("b", 9)?.with_weight(3.0)?)?;
        let both = Model::new().with_codes("a", bits(&[0, 1, 2, 3])).with_codes("b", bits(&[5]));
        transaction.put("both", both)?;
        transaction.put("only a", Model::new().with_codes("a", bits(&[0])))
    });
    let query =
        [("a", 0), ("b", 5)].map(|(name, bit)| Histogram::of(&bits(&[bit])).with_channel(name));
    let scores = |query: &[Histogram]| -> Vec<f64> {
        database.as_ref().unwrap().search(query, 5).unwrap().iter().map(|hit| hit.score).collect()
    };
    assert_eq!(scores(&query), [(0.5 + 3.0) / 4.0, 0.25]);
    assert_eq!(scores(&query[..1]), [1.0, 0.5]);
}

#[test]
fn snapshot_keeps_its_view_and_a_dropped_transaction_changes_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let database = Database::create(&directory, BITS).unwrap();
    commit_models(&database, 0..30).unwrap();
    let snapshot = database.snapshot().unwrap();
    let before = dump_snapshot(&snapshot).unwrap();

    put_models(&mut database.write().unwrap(), 20..60).unwrap();
    assert!(dump_snapshot(&database.snapshot().unwrap()).unwrap() == before);
    commit_models(&database, 20..60).unwrap();
    database.compact().unwrap();
    assert!(dump_snapshot(&snapshot).unwrap() == before);
    assert_eq!(database.search(&generate_query(50), 1).unwrap()[0].key, format_key(50));
}
