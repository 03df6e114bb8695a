//! Bad arguments give an error that names the cause, and change nothing.

use std::fs;

use shapedb::{Anchors, Channel, Database, Encoded, Error, Filter, Model, Region, Result};
use shapedb::{Search, SparseCodes};

use crate::samples::{
    BITS, commit_models, dump_snapshot, format_key, generate_codes, generate_query,
};

#[track_caller]
fn assert_error_contains<T>(result: Result<T>, expected_text: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(expected_text), "{message}");
}

#[test]
fn constructors_reject_invalid_values() {
    assert_error_contains(SparseCodes::from_rows([[4, 9, 4]]), "repeats bit 4");
    assert_error_contains(Anchors::from_positions(&[[0.0, f64::NAN, 0.0]]), "not finite");
    assert_error_contains(
        Encoded::new(generate_codes(0, 2, 9), Anchors::from_positions(&[[0.0; 3]]).ok()),
        "1 anchors",
    );
    assert_error_contains(Region::ball([0.0; 3], -1.0), "negative");
    assert_error_contains(Region::ball([0.0; 3], f64::INFINITY), "not finite");
    assert_error_contains(Region::aligned_box([0.0; 3], [1.0, -1.0, 1.0]), "inverted");
    assert_error_contains(Channel::new("c", (1 << 20) + 1), "1048576");
    assert_error_contains(Filter::parse("size > 10mm"), "column 8");
    assert_error_contains(Filter::parse(&"(".repeat(100_000)), "nests");
}

#[test]
fn rejected_call_leaves_the_transaction_usable_and_the_database_unchanged() {
    let directory = tempfile::tempdir().unwrap();
    let database = Database::create(&directory, BITS).unwrap();
    commit_models(&database, 0..3).unwrap();
    let before = dump_snapshot(&database.snapshot().unwrap()).unwrap();
    let mut transaction = database.write().unwrap();
    let existing_key = format_key(0);
    let make_feature_set = || Region::features([0]);
    let deeply_nested = (0..100_000)
        .fold(make_feature_set(), |inner, _| make_feature_set() - (make_feature_set() | inner));

    assert_error_contains(
        transaction.put(&existing_key, SparseCodes::from_rows([[BITS]]).unwrap()),
        "out of range",
    );
    assert_error_contains(transaction.put("", generate_codes(0, 1, 9)), "empty");
    assert_error_contains(transaction.put(&"k".repeat(20_000), generate_codes(0, 1, 9)), "16384");
    assert_error_contains(
        transaction.put(&existing_key, Model::new().with_attribute("size", f64::NAN)),
        "finite",
    );
    assert_error_contains(
        transaction.put(&existing_key, Model::new().with_codes("other", generate_codes(0, 1, 9))),
        "\"other\"",
    );
    assert_error_contains(transaction.put_region("absent", "r", &make_feature_set()), "\"absent\"");
    assert_error_contains(
        transaction.put_region(&existing_key, "r", &Region::features([20])),
        "feature 20",
    );
    assert_error_contains(transaction.put_region(&existing_key, "r", &deeply_nested), "nests");
    assert_error_contains(transaction.remove_region(&existing_key, "absent"), "\"absent\"");
    assert_error_contains(transaction.rename(&existing_key, &format_key(1)), "in use");
    transaction.commit().unwrap();
    assert!(dump_snapshot(&database.snapshot().unwrap()).unwrap() == before);
}

#[test]
fn histogram_of_another_codebook_is_rejected() {
    let directory = tempfile::tempdir().unwrap();
    let other = Channel::new(Channel::DEFAULT, BITS).unwrap().with_codebook("", "other".into());
    let result = Database::create(&directory, BITS)
        .unwrap()
        .search(&other.tag_histogram(generate_query(0)), 1);
    assert!(matches!(result, Err(Error::CodebookMismatch { .. })));
}

#[test]
fn rerank_is_refused_by_searches_that_cannot_apply_it() {
    let directory = tempfile::tempdir().unwrap();
    let snapshot = Database::create(&directory, BITS).unwrap().snapshot().unwrap();
    let search = Search { rerank: true, ..Search::default() };
    assert_error_contains(snapshot.search_regions(&generate_query(0), &search), "invalid rerank");
    assert_error_contains(snapshot.search_balls(&generate_query(0), &search), "invalid rerank");
    assert_error_contains(
        snapshot.search_features(Channel::DEFAULT, &generate_codes(0, 1, 9), &search),
        "invalid rerank",
    );
}

#[test]
fn other_data_is_never_overwritten_and_opening_creates_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let notes = directory.path().join("notes.txt");
    fs::write(&notes, "mine").unwrap();
    for path in [directory.path(), &notes] {
        assert!(matches!(Database::create(path, 9), Err(Error::DirectoryNotEmpty { .. })));
        assert!(matches!(Database::open(path), Err(Error::NoDatabase { .. })));
    }
    assert!(matches!(Database::open(directory.path().join("new")), Err(Error::NoDatabase { .. })));
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    assert_eq!(fs::read(notes).unwrap(), b"mine");
}

#[test]
fn filters_select_the_matching_models() {
    let directory = tempfile::tempdir().unwrap();
    let database = Database::create(&directory, BITS).unwrap();
    commit_models(&database, 0..40).unwrap();
    for (text, count) in [
        ("seed < 5", 5),
        ("seed >= 5 AND not seed in (7, 8) and seed != 9", 32),
        ("seed = 1 or seed = 2 and seed = 3", 1),
        ("key contains 'M00001'", 10),
        ("has colour or colour != red", 0),
    ] {
        let search = Search { k: 99, filter: Filter::parse(text).ok(), ..Search::default() };
        assert_eq!(database.search(&generate_query(0), search).unwrap().len(), count, "{text}");
    }
}

#[test]
fn filters_compare_timestamps_with_periods_and_booleans_with_numbers() {
    let directory = tempfile::tempdir().unwrap();
    let database = shapedb::Database::create(directory.path(), 8).unwrap();
    let model = shapedb::Model::new()
        .with_attribute("modified", "2024-05-31T12:00:00Z")
        .with_attribute("is_approved", 1.0);
    let mut transaction = database.write().unwrap();
    transaction.put("model", model).unwrap();
    transaction.commit().unwrap();
    let snapshot = database.snapshot().unwrap();
    for (condition, expected_count) in [
        ("modified <= 2024-05-31", 1),
        ("modified = 2024-05-31", 1),
        ("modified in (2024-05, 2020-01-01)", 1),
        ("modified > 2024-05-31", 0),
        ("modified < 2024-05", 0),
        ("modified > 2024-05-30", 1),
        ("is_approved = True", 1),
        ("is_approved != true", 0),
    ] {
        let filter = shapedb::Filter::parse(condition).unwrap();
        assert_eq!(
            snapshot.keys_where(Some(&filter)).unwrap().len(),
            expected_count,
            "{condition}"
        );
    }
}
