//! Merging, compacting, copying and exporting lose nothing.

use shapedb::fs::{File, FileSystem, OpenMode};
use shapedb::{
    Anchor, Anchors, Bytes, Channel, Database, Encoded, Error, Model, OpenOptions, Region,
};
use std::io::{self, ErrorKind::ReadOnlyFilesystem};
use std::path::Path;

use crate::disk::MemoryDisk;
use crate::fault_injection::create_database;
use crate::samples::{
    BITS, commit_models, dump_snapshot, format_key, generate_codes, select_test_size,
};

#[test]
fn single_commits_and_removals_stay_near_one_bulk_load() {
    let count = select_test_size(600, 10_000) as u64;
    let bulk = tempfile::tempdir().unwrap();
    let directory = tempfile::tempdir().unwrap();
    let database = Database::create(&directory, BITS).unwrap();
    let files = || std::fs::read_dir(&directory).unwrap().count();
    let mut max_file_count = 0;
    for seed in (0..count).chain(0..count / 2) {
        commit_models(&database, seed..seed + 1).unwrap();
        max_file_count = max_file_count.max(files());
    }
    for seed in count / 5..count {
        let mut transaction = database.write().unwrap();
        assert!(transaction.remove(&format_key(seed)).unwrap());
        transaction.commit().unwrap();
    }
    let loaded = Database::create(&bulk, BITS).unwrap();
    commit_models(&loaded, 0..count / 5).unwrap();
    let [grown, loaded] = [&database, &loaded].map(|database| database.snapshot().unwrap());
    assert!(dump_snapshot(&grown).unwrap() == dump_snapshot(&loaded).unwrap());
    let [grown, loaded] = [grown, loaded].map(|snapshot| snapshot.compute_stats().unwrap());
    println!("{max_file_count} files at most, {} at the end\n{grown:?}\n{loaded:?}", files());
    assert!(max_file_count < 70 && grown.segments < 16);
    assert!(grown.bytes.total < 2 * loaded.bytes.total);
}

#[test]
fn export_backup_and_compaction_keep_everything() {
    let directory = tempfile::tempdir().unwrap();
    let database = Database::create(directory.path().join("db"), BITS).unwrap();
    commit_models(&database, 0..30).unwrap();
    let frame = [[0.6, 0.8, 0.0], [-0.8, 0.6, 0.0], [0.0, 0.0, -1.0]];
    let radius = Some(1e-7);
    let normal = Some(frame[0]);
    let frame = Some(frame);
    let anchors =
        [0.1, 1e9].map(|x| Anchor { position: [x, -0.0, 1.0 / 3.0], radius, normal, frame });
    let mut transaction = database.write().unwrap();
    let weights = Channel::new("second", 3).unwrap().with_bit_weights(&[0.0, 0.1, 7.0]).unwrap();
    transaction.add_channel(weights.with_codebook("recipe", vec![0, 255].into())).unwrap();
    for (name, anchors) in [("\"\n\\é", Anchors::new(&anchors)), ("b", Anchors::quantize(&anchors))]
    {
        let encoded = Encoded::new(generate_codes(0, 2, 3), anchors.ok()).unwrap();
        transaction
            .put(name, Model::new().with_codes("second", encoded).with_attribute("n", "7"))
            .unwrap();
    }
    transaction.put_region(&format_key(1), "stale", &Region::features([1])).unwrap();
    transaction.put(&format_key(1), generate_codes(5, 4, BITS)).unwrap();
    transaction.commit().unwrap();

    let original = database.snapshot().unwrap();
    let mut export = Vec::new();
    original.export(&mut export).unwrap();
    let imported = Database::import(directory.path().join("imported"), &export[..]).unwrap();
    let open_transaction = database.write().unwrap();
    database.backup(directory.path().join("backup")).unwrap();
    drop(open_transaction);
    database.compact().unwrap();
    for copy in [imported, Database::open(directory.path().join("backup")).unwrap(), database] {
        let copy = copy.snapshot().unwrap();
        assert!(dump_snapshot(&copy).unwrap() == dump_snapshot(&original).unwrap());
        assert_eq!(copy.channels(), original.channels());
        for key in ["\"\n\\é", "b"] {
            let [a, b] = [&copy, &original]
                .map(|snapshot| snapshot.get_model(key).unwrap().read_features("second"));
            assert_eq!(a.unwrap(), b.unwrap());
        }
    }
    let truncated_length =
        export[..export.len() - 1].iter().rposition(|&byte| byte == b'\n').unwrap();
    assert!(Database::import(directory.path().join("cut"), &export[..truncated_length]).is_err());
    assert!(matches!(Database::open(directory.path().join("cut")), Err(Error::NoDatabase { .. })));
}

#[test]
fn merged_shards_equal_one_database_and_another_codebook_is_refused() {
    let options = MemoryDisk::default().options();
    for (path, seeds) in [("/a", 0..25), ("/b", 20..50), ("/all", 0..50)] {
        create_database(&options, path, seeds).unwrap();
    }
    let snapshot = |path| options.open(path).unwrap().snapshot().unwrap();
    let other = Channel::new(Channel::DEFAULT, BITS).unwrap().with_codebook("", "other".into());
    options.create_with("/other", |transaction| transaction.add_channel(other)).unwrap();
    let target = options.open("/a").unwrap();
    let result = target.merge(&[snapshot("/b"), snapshot("/other")]);
    assert!(matches!(result, Err(Error::CodebookMismatch { .. })) && snapshot("/a").len() == 25);
    target.merge(&[snapshot("/b")]).unwrap();
    assert!(dump_snapshot(&snapshot("/a")).unwrap() == dump_snapshot(&snapshot("/all")).unwrap());
}

#[derive(Debug)]
struct ReadOnly(MemoryDisk);

impl FileSystem for ReadOnly {
    fn create_directory(&self, _: &Path) -> io::Result<()> {
        Err(ReadOnlyFilesystem.into())
    }
    fn list(&self, directory: &Path) -> io::Result<Vec<std::ffi::OsString>> {
        self.0.list(directory)
    }
    fn sync_directory(&self, _: &Path) -> io::Result<()> {
        Err(ReadOnlyFilesystem.into())
    }
    fn open(&self, path: &Path, access: OpenMode) -> io::Result<Box<dyn File>> {
        if access == OpenMode::Read {
            self.0.open(path, access)
        } else {
            Err(ReadOnlyFilesystem.into())
        }
    }
    fn map(&self, path: &Path) -> io::Result<Bytes> {
        self.0.map(path)
    }
    fn rename(&self, _: &Path, _: &Path) -> io::Result<()> {
        Err(ReadOnlyFilesystem.into())
    }
    fn remove(&self, _: &Path) -> io::Result<()> {
        Err(ReadOnlyFilesystem.into())
    }
}

#[test]
fn database_opens_on_read_only_media() {
    let disk = MemoryDisk::default();
    create_database(&disk.options(), "/db", 0..20).unwrap();
    let options =
        OpenOptions { file_system: std::sync::Arc::new(ReadOnly(disk)), ..OpenOptions::default() };
    let database = options.open("/db").unwrap();
    assert!(dump_snapshot(&database.snapshot().unwrap()).unwrap().contains(&format_key(19)));
    assert!(options.verify("/db").unwrap().faults.is_empty());
    assert!(matches!(database.write(), Err(Error::Io { .. })));
}
