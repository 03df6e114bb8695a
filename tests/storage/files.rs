//! The files of a directory, for tests that compare or copy them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// Returns the contents of each regular file, by name.
pub fn read_files(directory: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(directory).unwrap().map(Result::unwrap);
    let files = entries.filter(|entry| entry.path().is_file());
    files
        .map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap()))
        .collect()
}

/// Copies the files with default permissions, as unpacking an archive would.
pub fn copy_files(source: &Path, target: &Path) {
    fs::create_dir_all(target).unwrap();
    for (name, bytes) in read_files(source) {
        fs::write(target.join(name), bytes).unwrap();
    }
}
