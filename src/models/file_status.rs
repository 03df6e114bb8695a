//! The state of a model's file on disk: missing, or inside a trash or snapshot directory.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::keys::key_to_path;
use super::metadata::{PATH, get_text};
use crate::database::StoredModel;
use crate::mesh::read_metadata;

/// Directories in which operating systems, file servers and synchronization tools keep deleted
/// files, old versions or their own metadata. Each entry is the last components of a path.
const TRASH_DIRECTORIES: &[&[&str]] = &[
    // Windows
    &["$RECYCLE.BIN"],
    &["RECYCLER"],
    &["System Volume Information"],
    // macOS
    &[".Trash"],
    &[".Trashes"],
    &[".AppleDouble"],
    &[".MobileBackups"],
    &["Backups.backupdb"],
    &["Network Trash Folder"],
    // Linux
    &[".local", "share", "Trash"],
    &["lost+found"],
    // File servers
    &["#recycle"],
    &["#snapshot"],
    &[".recycle"],
    &[".Recycle.Bin"],
    &[".@__thumb"],
    &["@eaDir"],
    &["@Recently-Snapshot"],
    &["@Recycle"],
    &["@sharesnap"],
    // Snapshots of file systems
    &[".ckpt"],
    &[".snap"],
    &[".snapshot"],
    &[".snapshots"],
    &[".zfs", "snapshot"],
    &["@snapshots"],
    &["~snapshot"],
    // Synchronization tools
    &[".dropbox.cache"],
    &[".stversions"],
    &[".sync", "Archive"],
];

/// Prefixes of such directories' names that continue with a user ID or a timestamp.
const TRASH_PREFIXES: [&str; 2] = [".Trash-", "@GMT-"];

/// Returns whether `model` was indexed from a file that no longer exists at its path.
///
/// A model indexed from memory is never missing, nor is a file that merely cannot be accessed.
pub fn is_missing(model: &StoredModel) -> bool {
    let path = get_text(model.attributes(), PATH).map(key_to_path);
    path.is_some_and(|path| read_metadata(&path).is_err_and(|error| is_not_found(&error)))
}

/// Returns whether `error` means that nothing exists at the path.
pub(crate) fn is_not_found(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Returns whether any component of `path` is a trash or snapshot directory.
pub(crate) fn is_in_trash(path: &Path) -> bool {
    path.ancestors().any(is_trash_directory)
}

/// Returns whether `path` itself names a trash or snapshot directory, in any letter case.
pub(crate) fn is_trash_directory(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let has_trash_prefix = TRASH_PREFIXES.iter().any(|prefix| {
        name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
    });
    has_trash_prefix || TRASH_DIRECTORIES.iter().any(|suffix| ends_with_ignoring_case(path, suffix))
}

fn ends_with_ignoring_case(path: &Path, suffix: &[&str]) -> bool {
    let mut components = path.iter().rev();
    suffix.iter().rev().all(|expected| {
        components.next().is_some_and(|component| component.eq_ignore_ascii_case(expected))
    })
}
