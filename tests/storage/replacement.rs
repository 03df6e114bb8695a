//! A commit is complete in one database or fails, whatever happens to the directory at its path.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use shapedb::{Channel, Database, Error, Model};

use crate::files::{copy_files, read_files};
use crate::samples::{BITS, commit_models, format_key, generate_features, put_models};

/// Databases `db`, with models 0 to 19, and `other`, with models 100 to 119.
struct Fixture {
    root: tempfile::TempDir,
    database: Database,
}

impl Fixture {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        commit_models(&Database::create(root.path().join("other"), BITS).unwrap(), 100..120)
            .unwrap();
        let database = Database::create(root.path().join("db"), BITS).unwrap();
        commit_models(&database, 0..20).unwrap();
        Self { root, database }
    }

    fn get_path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn swap_directories(&self) {
        fs::rename(self.get_path("db"), self.get_path("old")).unwrap();
        fs::rename(self.get_path("other"), self.get_path("db")).unwrap();
    }

    fn recreate_directory(&self) {
        fs::remove_dir_all(self.get_path("db")).unwrap();
        copy_files(&self.get_path("other"), &self.get_path("db"));
    }

    fn replace_files(&self) {
        for name in read_files(&self.get_path("db")).keys() {
            fs::remove_file(self.get_path("db").join(name)).unwrap();
        }
        copy_files(&self.get_path("other"), &self.get_path("db"));
    }
}

const REPLACEMENTS: [fn(&Fixture); 3] =
    [Fixture::swap_directories, Fixture::recreate_directory, Fixture::replace_files];

#[track_caller]
fn assert_valid_with_models(path: &Path, seeds: impl Iterator<Item = u64>) {
    assert!(Database::verify(path).unwrap().faults.is_empty());
    let snapshot = Database::open(path).unwrap().snapshot().unwrap();
    assert_eq!(snapshot.keys().unwrap(), seeds.map(format_key).collect::<Vec<_>>());
}

#[test]
fn replacement_during_a_transaction_fails_the_commit_and_leaves_the_other_database_unchanged() {
    for replace in REPLACEMENTS {
        let fixture = Fixture::new();
        // The other database gets files with the numbers that the transaction uses.
        commit_models(&Database::open(fixture.get_path("other")).unwrap(), 120..121).unwrap();
        let expected_files = read_files(&fixture.get_path("other"));
        let mut transaction = fixture.database.write().unwrap();
        put_models(&mut transaction, 20..40).unwrap();
        replace(&fixture);
        assert!(matches!(transaction.commit(), Err(Error::Replaced { .. })));
        assert!(read_files(&fixture.get_path("db")) == expected_files);
    }
}

#[test]
fn swap_during_recoding_damages_neither_database() {
    let fixture = Fixture::new();
    let expected_files = read_files(&fixture.get_path("other"));
    let channel = Channel::new(Channel::DEFAULT, BITS).unwrap().with_codebook("", "new".into());
    let mut transaction = fixture.database.write().unwrap();
    let recoded = transaction.reencode(&[channel], |model| {
        if model.key() == format_key(7) {
            fixture.swap_directories();
        }
        Ok(vec![Some(generate_features(1, 20, BITS))])
    });
    recoded.unwrap();
    assert!(matches!(transaction.commit(), Err(Error::Replaced { .. })));
    assert!(read_files(&fixture.get_path("db")) == expected_files);
    assert_valid_with_models(&fixture.get_path("old"), 0..20);
}

#[test]
fn idle_handle_follows_its_path_and_snapshots_keep_their_version() {
    for replace in REPLACEMENTS {
        let fixture = Fixture::new();
        let earlier = fixture.database.write().unwrap().base_snapshot().clone();
        fixture.database.write().unwrap().base_snapshot().check_same_database(&earlier).unwrap();
        replace(&fixture);
        assert_eq!(fixture.database.snapshot().unwrap().keys().unwrap()[0], format_key(100));
        commit_models(&fixture.database, 120..121).unwrap();
        assert_valid_with_models(&fixture.get_path("db"), 100..121);
        assert_eq!(earlier.keys().unwrap(), (0..20).map(format_key).collect::<Vec<_>>());
        let compared =
            fixture.database.write().unwrap().base_snapshot().check_same_database(&earlier);
        assert!(matches!(compared, Err(Error::Replaced { .. })));
    }
}

#[test]
fn commit_after_restoring_an_identical_copy_is_in_the_copy() {
    for replace in REPLACEMENTS {
        let fixture = Fixture::new();
        fs::remove_dir_all(fixture.get_path("other")).unwrap();
        copy_files(&fixture.get_path("db"), &fixture.get_path("other"));
        replace(&fixture);
        commit_models(&fixture.database, 20..21).unwrap();
        assert_valid_with_models(&fixture.get_path("db"), 0..21);
    }
}

#[test]
fn retargeted_symbolic_link_fails_the_commit_and_is_then_followed() {
    let fixture = Fixture::new();
    let link = fixture.get_path("current");
    symlink("db", &link).unwrap();
    let database = Database::open(&link).unwrap();
    let mut transaction = database.write().unwrap();
    fs::remove_file(&link).and_then(|()| symlink("other", &link)).unwrap();
    put_models(&mut transaction, 20..40).unwrap();
    assert!(matches!(transaction.commit(), Err(Error::Replaced { .. })));
    commit_models(&database, 120..121).unwrap();
    assert_valid_with_models(&fixture.get_path("db"), 0..20);
    assert_valid_with_models(&fixture.get_path("other"), 100..121);
}

#[test]
fn missing_or_empty_directory_is_reported_and_gains_no_file() {
    let fixture = Fixture::new();
    fs::remove_dir_all(fixture.get_path("db")).unwrap();
    for _ in 0..2 {
        assert!(matches!(fixture.database.snapshot(), Err(Error::NoDatabase { .. })));
        assert!(matches!(fixture.database.write(), Err(Error::NoDatabase { .. })));
        fs::create_dir_all(fixture.get_path("db")).unwrap();
    }
    assert!(read_files(&fixture.get_path("db")).is_empty());
}

#[test]
fn swap_during_creation_fails_and_leaves_the_other_database_unchanged() {
    let fixture = Fixture::new();
    let expected_files = read_files(&fixture.get_path("other"));
    fs::remove_dir_all(fixture.get_path("db")).unwrap();
    let created = Database::create_with(fixture.get_path("db"), |transaction| {
        fixture.swap_directories();
        transaction.put("model", Model::new().with_blob("note", "text"))
    });
    assert!(matches!(created, Err(Error::Replaced { .. })));
    assert!(read_files(&fixture.get_path("db")) == expected_files);
}

#[test]
fn copying_a_backup_over_an_open_database_overwrites_no_mapped_file() {
    let fixture = Fixture::new();
    fixture.database.backup(fixture.get_path("backup")).unwrap();
    commit_models(&fixture.database, 20..40).unwrap();
    let snapshot = fixture.database.snapshot().unwrap();
    let mut transaction = fixture.database.write().unwrap();
    put_models(&mut transaction, 40..41).unwrap();
    let existing_files = read_files(&fixture.get_path("db"));
    for (name, bytes) in read_files(&fixture.get_path("backup")) {
        let is_numbered = name.starts_with(|first: char| first.is_ascii_digit());
        assert!(!(is_numbered && existing_files.contains_key(&name)), "{name}");
        if name != "format" {
            fs::write(fixture.get_path("db").join(name), bytes).unwrap();
        }
    }
    assert!(matches!(transaction.commit(), Err(Error::Replaced { .. })));
    assert_eq!(snapshot.get_model(&format_key(39)).unwrap().blob("note").unwrap().unwrap(), "39");
    commit_models(&fixture.database, 20..21).unwrap();
    assert_valid_with_models(&fixture.get_path("db"), 0..21);
}
