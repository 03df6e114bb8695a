//! The bytes on disk are what `format.md` says, and stored databases keep opening.

use std::path::Path;

use shapedb::{Database, Error, Histogram, Region};

use crate::independent_reader;
use crate::samples::{
    BITS, commit_models, format_key, generate_codes, generate_features, generate_query,
};

/// Models 0 to 39 without model 5, in two commits.
fn create_sample_database(path: &Path) {
    let database = Database::create(path, BITS).unwrap();
    commit_models(&database, 0..36).unwrap();
    let mut transaction = database.write().unwrap();
    transaction.remove(&format_key(5)).unwrap();
    crate::samples::put_models(&mut transaction, 36..40).unwrap();
    transaction.commit().unwrap();
}

fn iter_live_seeds() -> impl Iterator<Item = u64> {
    (0..40).filter(|&seed| seed != 5)
}

#[test]
fn independent_reader_decodes_the_stored_models() {
    let directory = tempfile::tempdir().unwrap();
    create_sample_database(directory.path());
    let models = independent_reader::read_models(directory.path());
    assert!(models.keys().cloned().eq(iter_live_seeds().map(format_key)));
    for (seed, model) in iter_live_seeds().zip(models.values()) {
        let stored = generate_codes(seed, 20, BITS);
        assert!(stored.iter().eq(&model.codes));
        assert_eq!(model.histogram, Histogram::of(&stored).bins());
        // Counts up to 15 have a level each, and the second commit is too small for postings.
        if seed < 36 && model.histogram.iter().all(|&(_, count)| count <= 15) {
            assert_eq!(Vec::from_iter(model.level_upper_bounds.clone()), model.histogram);
        }
    }
    assert_eq!(models.values().filter(|model| !model.level_upper_bounds.is_empty()).count(), 35);
}

#[test]
fn database_of_each_format_version_gives_the_expected_results() {
    let versions = std::fs::read_dir("tests/storage/versions").unwrap();
    let paths: Vec<_> = versions.map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let original = Database::open(&path).unwrap();
        let copy = tempfile::tempdir().unwrap();
        assert!(Database::verify(&path).unwrap().faults.is_empty());
        original.backup(&copy).unwrap();
        commit_models(&Database::open(&copy).unwrap(), 40..41).unwrap();
        let snapshot = original.snapshot().unwrap();
        assert_eq!(snapshot.keys().unwrap(), iter_live_seeds().map(format_key).collect::<Vec<_>>());
        for seed in iter_live_seeds() {
            let model = snapshot.get_model(&format_key(seed)).unwrap();
            let expected = generate_features(seed, 20, BITS);
            let corner = expected.sum(&Region::ball([0.0; 3], 0.9).unwrap()).unwrap();
            assert_eq!(model.encoded().unwrap(), expected);
            assert_eq!(model.attributes()["seed"], (seed as f64).into());
            assert_eq!(model.blob("note").unwrap().unwrap(), seed.to_string());
            assert_eq!(snapshot.search(&generate_query(seed), 1).unwrap()[0].key, format_key(seed));
            assert_eq!(snapshot.search_regions(&corner, 1).unwrap()[0].key, format_key(seed));
        }
    }
}

#[test]
#[ignore = "run once for each new format version"]
fn write_the_database_of_this_version() {
    let directory = tempfile::tempdir().unwrap();
    create_sample_database(directory.path());
    let version = std::fs::read_to_string(directory.path().join("format")).unwrap();
    let path = Path::new("tests/storage/versions").join(version.split_whitespace().last().unwrap());
    create_sample_database(&path);
    assert!(Database::verify(path).unwrap().faults.is_empty());
}

#[test]
fn newer_format_is_refused_by_its_version() {
    let directory = tempfile::tempdir().unwrap();
    create_sample_database(directory.path());
    std::fs::remove_file(directory.path().join("format")).unwrap();
    std::fs::write(directory.path().join("format"), "shapedb 12\n").unwrap();
    assert!(matches!(Database::open(&directory), Err(Error::NewerFormat { found: 12, .. })));
}
