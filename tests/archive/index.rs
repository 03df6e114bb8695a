//! Keeping an archive up to date with a directory.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use shapedb::archive::{IndexOptions, Query, Stage, key_to_path, path_to_key};
use shapedb::{Archive, Error, Region};

use crate::shapes::{fast_index_options, get_part, write_obj, write_sample_files};

#[test]
fn second_index_processes_only_changes_and_keeps_user_data() {
    let (directory, models) = write_sample_files(&["bolt-1", "gear-1", "mug-1", "crank-1"]);
    fs::write(models.join("notes.txt"), "").unwrap();
    fs::write(models.join("empty.stl"), "").unwrap();
    let archive = Archive::new(directory.path().join("db"));
    let mug = models.join("mug-1.obj");
    let first = archive.index(&[&models], &fast_index_options()).unwrap();
    assert_eq!((first.added, first.skipped[".txt"], first.failed.len()), (4, 1, 1));
    assert!(first.failed[0].to_string().ends_with("empty.stl: the file is empty"));

    archive.put_region(&mug, "base", &Region::ball([0.0; 3], 30.0).unwrap()).unwrap();
    let old_histogram = archive.get_model(&mug).unwrap().region_sum("base").unwrap();
    write_obj(get_part("mug-3"), &mug);
    fs::rename(models.join("gear-1.obj"), models.join("renamed.obj")).unwrap();
    fs::remove_file(models.join("crank-1.obj")).unwrap();
    let second =
        archive.index(&[&models], &IndexOptions { prune: true, ..fast_index_options() }).unwrap();
    let counts = [second.added, second.updated, second.unchanged, second.moved, second.removed];
    assert_eq!((counts, second.failed.len()), ([0, 1, 1, 1, 1], 1));
    assert_ne!(archive.get_model(&mug).unwrap().region_sum("base").unwrap(), old_histogram);
    let hit = &archive.search(&get_part("mug-3").clone().into(), 1).unwrap()[0];
    assert_eq!((key_to_path(&hit.key), hit.score), (mug, 1.0));
}

#[test]
fn pruning_an_empty_directory_removes_no_models() {
    let (directory, models) = write_sample_files(&["bolt-1"]);
    let archive = Archive::new(directory.path().join("db"));
    archive.index(&[&models], &fast_index_options()).unwrap();
    fs::remove_file(models.join("bolt-1.obj")).unwrap();
    archive.index(&[&models], &IndexOptions { prune: true, ..fast_index_options() }).unwrap();
    assert_eq!(archive.snapshot().unwrap().len(), 1);
}

#[test]
fn an_interrupted_index_resumes() {
    let (directory, models) =
        write_sample_files(&["bolt-1", "bolt-2", "gear-1", "gear-2", "mug-1", "mug-2"]);
    let archive = Archive::new(directory.path().join("db"));
    let step_count = AtomicUsize::new(0);
    let cancelling_archive = archive.clone().with_progress(move |progress| {
        progress.stage != Stage::Indexing || step_count.fetch_add(1, Ordering::Relaxed) < 3
    });
    assert!(matches!(
        cancelling_archive.index(&[&models], &fast_index_options()),
        Err(Error::Interrupted)
    ));
    let resumed = archive.index(&[&models], &fast_index_options()).unwrap();
    assert_eq!((resumed.unchanged, resumed.added, resumed.trained_on), (3, 3, None));
}

#[test]
#[cfg(target_os = "linux")]
fn link_loops_and_names_that_are_not_utf8_are_handled() {
    use std::os::unix::ffi::OsStrExt;
    let (directory, models) = write_sample_files(&["bolt-1"]);
    let non_utf8_path =
        write_obj(get_part("gear-1"), models.join(std::ffi::OsStr::from_bytes(b"caf\xe9.obj")));
    std::os::unix::fs::symlink(&models, models.join("loop")).unwrap();
    let archive = Archive::new(directory.path().join("db"));
    let report = archive.index(&[&models], &fast_index_options()).unwrap();
    assert_eq!((report.added, report.failed.len()), (2, 0));
    assert_eq!(
        archive.search(&Query::stored(&non_utf8_path), 1).unwrap()[0].key,
        path_to_key(&non_utf8_path).unwrap()
    );
}
