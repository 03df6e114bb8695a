//! Copies hold nothing that was removed, and new files grant no more access than the database.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use shapedb::fs::AtomicFile;
use shapedb::{Channel, Database, Model, Region};

use crate::files::{copy_files, read_files};
use crate::samples::{BITS, commit_models, dump_snapshot, format_key, generate_features};

fn get_mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn list_paths(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[track_caller]
fn assert_modes_within(path: &Path, directory_mode: u32, file_mode: u32) {
    let limit = if path.is_dir() { directory_mode } else { file_mode };
    assert_eq!(get_mode(path) & !limit, 0, "{path:?} has mode {:o}", get_mode(path));
    if path.is_dir() {
        for child in list_paths(path) {
            assert_modes_within(&child, directory_mode, file_mode);
        }
    }
}

#[test]
fn backup_holds_no_byte_of_what_was_removed_or_replaced() {
    let root = tempfile::tempdir().unwrap();
    let database = Database::create(root.path().join("db"), BITS).unwrap();
    commit_models(&database, 0..200).unwrap();
    let model = |marker: &str| {
        Model::from(generate_features(1, 20, BITS))
            .with_attribute("owner", format!("SECRET attribute {marker}"))
            .with_blob("drawing", format!("SECRET blob {marker}"))
    };
    let mut transaction = database.write().unwrap();
    crate::samples::put_models(&mut transaction, 200..240).unwrap();
    transaction.put("SECRET key", model("removed")).unwrap();
    transaction.put("replaced", model("replaced")).unwrap();
    transaction.put_region(&format_key(0), "SECRET region", &Region::features([0])).unwrap();
    let channel = Channel::new("SECRET channel", 9).unwrap();
    transaction.add_channel(channel.with_codebook("", "SECRET codebook".into())).unwrap();
    transaction.add_channel(Channel::new("kept", 9).unwrap()).unwrap();
    transaction
        .update_properties(|properties| {
            drop(properties.insert("SECRET property".into(), 1.0.into()))
        })
        .unwrap();
    transaction.commit().unwrap();
    let mut transaction = database.write().unwrap();
    transaction.remove("SECRET key").unwrap();
    transaction
        .put("replaced", Model::new().with_codes("kept", generate_features(2, 5, 9)))
        .unwrap();
    transaction.remove_region(&format_key(0), "SECRET region").unwrap();
    transaction.remove_channel("SECRET channel").unwrap();
    transaction.update_properties(|properties| properties.clear()).unwrap();
    transaction.commit().unwrap();

    database.backup(root.path().join("backup")).unwrap();
    let contains_secret = |name: &str| {
        let files = read_files(&root.path().join(name));
        files.values().any(|bytes| bytes.windows(6).any(|window| window == b"SECRET"))
    };
    assert!(contains_secret("db") && !contains_secret("backup"));
    let original = database.snapshot().unwrap();
    let backup = Database::open(root.path().join("backup")).unwrap().snapshot().unwrap();
    assert!(dump_snapshot(&backup).unwrap() == dump_snapshot(&original).unwrap());
    assert_eq!(backup.generation(), original.generation());
}

#[test]
fn commits_repair_and_copies_never_widen_permissions() {
    for (directory_mode, file_mode, copy_mode) in
        [(0o700, 0o600, 0o600), (0o700, 0o644, 0o600), (0o755, 0o600, 0o600), (0o750, 0o640, 0o640)]
    {
        let root = tempfile::tempdir().unwrap();
        let [path, backup, existing, export, imported] =
            ["db", "backup", "existing", "export", "imported"].map(|name| root.path().join(name));
        let database = Database::create(&path, BITS).unwrap();
        list_paths(&path).iter().for_each(|file| set_mode(file, file_mode));
        set_mode(&path, directory_mode);
        fs::remove_file(path.join("writer.lock")).unwrap();
        commit_models(&database, 0..20).unwrap();
        assert_modes_within(&path, directory_mode, file_mode);
        database.compact().unwrap();
        fs::write(path.join("catalogue.redb"), "damaged").unwrap();
        assert_eq!(Database::repair(&path).unwrap().saved, 20);
        assert_modes_within(
            &path,
            directory_mode | 0o055 & (file_mode | file_mode >> 2),
            file_mode,
        );

        fs::create_dir(&existing).unwrap();
        fs::write(&export, r#"{"shapedb_export":1}"#).unwrap();
        database.backup(&backup).and_then(|()| database.backup(&existing)).unwrap();
        database.snapshot().unwrap().export_to_file(&export).unwrap();
        assert_eq!(get_mode(&export), copy_mode);
        Database::import_from_file(&imported, &export).unwrap();
        for copy in [backup, existing, imported] {
            assert_modes_within(&copy, directory_mode, copy_mode);
            commit_models(&Database::open(copy).unwrap(), 20..21).unwrap();
        }
    }
}

#[test]
fn immutable_files_are_read_only_also_after_a_write_to_a_writable_copy() {
    let root = tempfile::tempdir().unwrap();
    let [path, backup, copy] = ["db", "backup", "copy"].map(|name| root.path().join(name));
    let database = Database::create(&path, BITS).unwrap();
    commit_models(&database, 0..20).unwrap();
    database.backup(&backup).unwrap();
    copy_files(&path, &copy);
    commit_models(&Database::open(&copy).unwrap(), 20..21).unwrap();
    for file in [path, backup, copy].iter().flat_map(|directory| list_paths(directory)) {
        let is_mutable = file.extension().is_some_and(|name| name == "lock" || name == "redb");
        assert_eq!(get_mode(&file) & 0o222 != 0, is_mutable, "{file:?}");
    }
}

#[test]
fn unfinished_output_is_never_hidden_or_more_readable_than_its_destination() {
    let directory = tempfile::tempdir().unwrap();
    let destination = directory.path().join("output");
    fs::write(&destination, "old").unwrap();
    set_mode(&destination, 0o600);
    let mut file = AtomicFile::create(&destination).unwrap();
    file.write_all(b"new").and_then(|()| file.flush()).unwrap();
    // This is what a killed process would leave.
    assert!(read_files(directory.path()).keys().all(|name| name.starts_with("output")));
    assert_modes_within(directory.path(), 0o777, 0o600);
    assert_eq!(fs::read(&destination).unwrap(), b"old");
    file.commit().unwrap();
    drop(AtomicFile::create(directory.path().join("abandoned")).unwrap());
    assert_eq!(read_files(directory.path()), [("output".to_owned(), b"new".to_vec())].into());
    assert_eq!(get_mode(&destination), 0o600);
}

#[test]
fn export_replaces_an_export_but_no_other_file() {
    let directory = tempfile::tempdir().unwrap();
    let snapshot = Database::create(directory.path().join("db"), 8).unwrap().snapshot().unwrap();
    let path = directory.path().join("model.off");
    snapshot.export_to_file(&path).unwrap();
    snapshot.export_to_file(&path).unwrap();
    std::fs::write(&path, "OFF").unwrap();
    assert!(snapshot.export_to_file(&path).unwrap_err().to_string().contains("not an export"));
    assert_eq!(std::fs::read(&path).unwrap(), b"OFF");
}
