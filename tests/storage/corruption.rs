//! Flipped bytes and truncated files give an error or the correct result, and repair recovers
//! the remaining models.

use std::path::{Path, PathBuf};

use shapedb::random::Random;
use shapedb::{Error, Result};

use crate::disk::MemoryDisk;
use crate::fault_injection::create_database;
use crate::samples::{
    commit_models, dump_search_results, dump_snapshot, format_key, select_test_size,
};

const PATH: &str = "/db";

fn prepare_disk() -> MemoryDisk {
    let disk = MemoryDisk::default();
    create_database(&disk.options(), PATH, 0..200).unwrap();
    let database = disk.options().open(PATH).unwrap();
    commit_models(&database, 190..230).unwrap();
    commit_models(&database, 230..232).unwrap();
    disk.copy()
}

fn find_first_file(disk: &MemoryDisk, extension: &str) -> PathBuf {
    let paths = disk.state().paths();
    paths
        .into_iter()
        .find(|path| path.extension().is_some_and(|actual| actual == extension))
        .unwrap()
}

fn read_database(
    disk: &MemoryDisk,
    read_fn: fn(&shapedb::Snapshot) -> Result<String>,
) -> Result<String> {
    read_fn(&disk.options().open(PATH)?.snapshot()?)
}

/// Corrupts one file in each trial, then calls `after_corruption` on it. Returns how many trials
/// `verify` detected, and how many reads gave a wrong result, a wrong error or an undetected one.
fn inject_corruption(
    trial_count: usize,
    after_corruption: impl Fn(&Path, &mut Vec<u8>),
) -> (usize, usize) {
    let intact_disk = prepare_disk();
    let random = &mut Random::new(4);
    let expected_results = [dump_search_results, dump_snapshot]
        .map(|read_fn| (read_fn, read_database(&intact_disk, read_fn).unwrap()));
    let mut paths = intact_disk.state().paths();
    paths.retain(|path| !intact_disk.state().bytes(path).is_empty());
    let mut detected_count = 0;
    let mut mismatch_count = 0;
    for trial in 0..trial_count {
        let disk = intact_disk.copy();
        let path = &paths[trial % paths.len()];
        {
            let mut state = disk.state();
            let bytes = state.bytes(path);
            // Most of the catalogue is free space, so choose bytes that are in use.
            let mut offsets = std::iter::repeat_with(|| random.next_below(bytes.len())).take(200);
            let offset = offsets.find(|&offset| bytes[offset] != 0).unwrap_or(0);
            match random.next_below(5) {
                0 => bytes.truncate(offset),
                _ => bytes[offset] ^= 1 + random.next_below(255) as u8,
            }
            after_corruption(path, bytes);
        }
        let mut failed = false;
        for (read_fn, expected) in &expected_results {
            match read_database(&disk, *read_fn) {
                Ok(actual) => mismatch_count += usize::from(actual != *expected),
                Err(Error::Corrupted { .. } | Error::NewerFormat { .. }) => failed = true,
                Err(_) => mismatch_count += 1,
            }
        }
        let is_detected =
            disk.options().verify(PATH).map_or(true, |report| !report.faults.is_empty());
        mismatch_count += usize::from(failed && !is_detected);
        detected_count += usize::from(is_detected);
    }
    (detected_count, mismatch_count)
}

#[test]
fn corruption_never_gives_a_wrong_result() {
    let trial_count = select_test_size(400, 10_000);
    let (detected_count, mismatch_count) = inject_corruption(trial_count, |_, _| {});
    println!(
        "{trial_count} corruptions: {detected_count} reported, {mismatch_count} wrong answers"
    );
    assert!(mismatch_count == 0 && detected_count > trial_count / 2);
}

/// Also shows that the decoders refuse malformed contents without a panic.
#[test]
fn harness_catches_a_checksum_that_always_passes() {
    let (_, mismatch_count) = inject_corruption(select_test_size(300, 10_000), |_, bytes| {
        crate::disk::forge_checksums(bytes)
    });
    assert!(mismatch_count > 0);
}

#[test]
fn error_names_the_corrupted_file() {
    for extension in ["seg", "post", "blob"] {
        let disk = prepare_disk();
        let path = find_first_file(&disk, extension);
        disk.state().bytes(&path)[0] ^= 1;
        let faults = disk.options().verify(PATH).unwrap().faults;
        assert!(matches!(&faults[..], [Error::Corrupted { path: actual, .. }] if *actual == path));
    }
}

#[test]
fn repair_rebuilds_postings_and_the_catalogue_and_keeps_the_originals() {
    for extension in ["post", "redb"] {
        let disk = prepare_disk();
        let expected = read_database(&disk, dump_snapshot).unwrap();
        let path = find_first_file(&disk, extension);
        disk.state().bytes(&path).truncate(100);
        let repair = disk.options().repair(PATH).unwrap();
        assert_eq!((repair.saved, repair.lost.len()), (232, 0));
        assert_eq!(
            repair.notes.iter().any(|note| note.contains("cannot be known")),
            extension == "redb"
        );
        assert!(read_database(&disk, dump_snapshot).unwrap() == expected);
        let quarantined_path = repair.originals.unwrap().join(path.file_name().unwrap());
        assert_eq!(disk.state().bytes(&quarantined_path).len(), 100);
        assert!(disk.options().repair(PATH).unwrap().faults.is_empty());
    }
}

#[test]
fn repair_names_each_model_that_it_cannot_save() {
    let disk = prepare_disk();
    let path = find_first_file(&disk, "seg");
    disk.state().bytes(&path)[10_000] ^= 1;
    let repair = disk.options().repair(PATH).unwrap();
    let snapshot = disk.options().open(PATH).unwrap().snapshot().unwrap();
    let missing_keys: Vec<_> =
        (0..232).map(format_key).filter(|key| snapshot.get(key).unwrap().is_none()).collect();
    assert_eq!(repair.lost, missing_keys);
    assert!((1..20).contains(&missing_keys.len()));
    assert!(disk.options().verify(PATH).unwrap().faults.is_empty());
}
