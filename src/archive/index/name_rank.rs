//! Which of several paths to one file becomes its key.

use super::backups::count_backup_words;
use crate::models::file_status::is_in_trash;
use crate::models::keys::{canonicalize_path, key_to_path};

/// How the archive knows a path, most preferred first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum NameStatus {
    /// It is a model's key.
    Stored,
    /// The scan found it.
    New,
    /// It is a model's key, and the scan found it in other letter case.
    Respelled,
}

/// Orders the paths to a file; the least is the best key. Fields are in order of importance.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NameRank<'a> {
    is_in_trash: bool,
    is_symlink: bool,
    status: NameStatus,
    has_symlinked_ancestor: bool,
    backup_word_count: usize,
    key: &'a str,
}

pub(super) fn rank_name(key: &str, status: NameStatus) -> NameRank<'_> {
    let path = key_to_path(key);
    NameRank {
        is_in_trash: is_in_trash(&path),
        is_symlink: path.is_symlink(),
        status,
        has_symlinked_ancestor: canonicalize_path(&path).is_ok_and(|canonical| canonical != path),
        backup_word_count: count_backup_words(key),
        key,
    }
}
