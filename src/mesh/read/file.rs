//! Loading of a whole file into memory.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

use super::error::to_file_error;
use super::zip_file::{find_member, read_member, split_member_path};
use crate::error::{Error, Result};

/// Files are parsed in memory. This size allows 85 million triangles of binary STL.
pub const MAX_FILE_BYTES: u64 = 4 << 30;

/// Returns the ZIP file if `path` leads into one, and otherwise `path` itself.
pub fn get_disk_path(path: &Path) -> &Path {
    split_member_path(path).map_or(path, |(zip_path, _)| zip_path)
}

/// Returns the metadata of a file. An existing member of a ZIP file has that of the ZIP file.
pub fn read_metadata(path: &Path) -> io::Result<Metadata> {
    match split_member_path(path) {
        Some((zip_path, name)) => find_member(zip_path, name).and_then(|_| zip_path.metadata()),
        None => path.metadata(),
    }
}

/// Returns whether `path` leads to a regular file or to a member of a ZIP file.
pub fn is_file(path: &Path) -> bool {
    read_metadata(path).is_ok_and(|metadata| metadata.is_file())
}

/// Loads a regular file or a member of a ZIP file. Any other file type is rejected unopened, since
/// opening a pipe can block.
pub fn read_bytes(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    let path = path.as_ref();
    if let Some((zip_path, name)) = split_member_path(path) {
        return read_member(zip_path, name).map_err(Error::io(path));
    }
    let metadata = fs::metadata(path).map_err(Error::io(path))?;
    if !metadata.is_file() {
        return Err(to_file_error(path)("the path is not a regular file".into()));
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(to_file_error(path)(format!(
            "the file size of {} bytes exceeds the limit of {} GiB",
            metadata.len(),
            MAX_FILE_BYTES >> 30
        )));
    }
    fs::read(path).map_err(Error::io(path))
}
