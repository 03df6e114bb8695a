//! Segments, postings and blobs with any contents and valid checksums give no panic.

#![no_main]
#![allow(dead_code)]

#[path = "../../tests/storage/disk.rs"]
mod disk;
#[path = "../../tests/storage/samples.rs"]
mod samples;

use std::sync::LazyLock;

use disk::{MemoryDisk, forge_checksums};
use shapedb::Channel;

static INTACT_DISK: LazyLock<MemoryDisk> = LazyLock::new(|| {
    let disk = MemoryDisk::default();
    let result = disk.options().create_with("/db", |transaction| {
        transaction.add_channel(Channel::new("c", samples::BITS)?.with_feature_postings(true))?;
        samples::put_models(transaction, 0..17)
    });
    result.map(|_| disk).expect("the disk does not fail")
});

libfuzzer_sys::fuzz_target!(|edits: &[u8]| {
    let disk = INTACT_DISK.copy();
    let mut paths = disk.state().paths();
    paths.retain(|path| path.to_string_lossy().starts_with("/db/0"));
    for &[file, low, high, value] in edits.as_chunks().0.iter().take(16) {
        let mut state = disk.state();
        let bytes = state.bytes(&paths[usize::from(file) % paths.len()]);
        let offset = usize::from(u16::from_le_bytes([low, high])) % bytes.len();
        bytes[offset] = value;
        forge_checksums(bytes);
    }
    if let Ok(database) = disk.options().open("/db") {
        let snapshot = database.snapshot().expect("it has just opened");
        let _ = (
            samples::dump_search_results(&snapshot),
            samples::dump_snapshot(&snapshot),
            snapshot.compute_stats(),
        );
        let _ = snapshot.search_features("c", &samples::generate_codes(1, 20, samples::BITS), 3);
        let _ = snapshot.search_balls(&samples::generate_query(1), 1);
        let _ = (samples::commit_models(&database, 3..5), database.compact());
    }
    let _ = disk.options().repair("/db");
});
