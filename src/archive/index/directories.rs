//! Telling a deleted file from one on a drive that is not mounted.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::models::file_status::is_trash_directory;

/// Files that file managers create in any directory, beside hidden ones.
const METADATA_FILE_NAMES: [&str; 4] = ["Thumbs.db", "ehthumbs.db", "desktop.ini", "Icon\r"];

/// What has become of a directory that held a model's file.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum DirectoryState {
    /// It exists and contains files.
    Online,
    /// It does not exist, and its nearest existing ancestor contains files.
    Deleted,
    /// It, or its nearest existing ancestor, looks like an unused mount point.
    Offline(OfflinePath),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct OfflinePath {
    pub path: PathBuf,
    pub reason: &'static str,
}

/// Caches the state of each directory that it is asked about.
#[derive(Default)]
pub(super) struct DirectoryStates {
    states: HashMap<PathBuf, DirectoryState>,
}

impl DirectoryStates {
    /// Returns the state of the directory of the missing `file`.
    pub fn get_parent_state(&mut self, file: &Path) -> DirectoryState {
        file.parent().map_or(DirectoryState::Online, |directory| self.get_state(directory))
    }

    /// Returns why the missing or inaccessible `file` may come back, if it may.
    pub fn find_offline_path(&mut self, file: &Path) -> Option<OfflinePath> {
        if file.is_symlink() {
            return Some(OfflinePath { path: file.to_owned(), reason: DANGLING_LINK });
        }
        match self.get_parent_state(file) {
            DirectoryState::Offline(offline) => Some(offline),
            DirectoryState::Online | DirectoryState::Deleted => None,
        }
    }

    fn get_state(&mut self, directory: &Path) -> DirectoryState {
        if let Some(state) = self.states.get(directory) {
            return state.clone();
        }
        let offline =
            |reason| DirectoryState::Offline(OfflinePath { path: directory.into(), reason });
        let state = if directory.is_dir() {
            let entries = WalkDir::new(directory).into_iter();
            let mut entries = entries.filter_entry(|entry| entry.depth() == 0 || !is_marker(entry));
            let first_file = entries.find(|entry| match entry {
                Ok(entry) => entry.depth() > 0 && !entry.file_type().is_dir(),
                Err(error) => error.depth() == 0,
            });
            match first_file {
                Some(Ok(_)) => DirectoryState::Online,
                Some(Err(_)) => offline(UNREADABLE_DIRECTORY),
                None => offline("the directory is empty, as if its drive were not mounted"),
            }
        } else if directory.is_symlink() && !directory.exists() {
            offline(DANGLING_LINK)
        } else {
            match self.get_parent_state(directory) {
                DirectoryState::Online => DirectoryState::Deleted,
                state => state,
            }
        };
        self.states.insert(directory.to_owned(), state.clone());
        state
    }
}

/// Returns whether `entry` may exist in an unused mount point: it is hidden, a file manager's
/// metadata, a trash directory or an empty file.
fn is_marker(entry: &DirEntry) -> bool {
    let name = entry.file_name();
    name.as_encoded_bytes().starts_with(b".")
        || METADATA_FILE_NAMES.iter().any(|known| name.eq_ignore_ascii_case(known))
        || is_trash_directory(entry.path())
        || entry.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0)
}

const DANGLING_LINK: &str = "the link's target does not exist";
pub(super) const UNREADABLE_DIRECTORY: &str = "the directory cannot be read";
