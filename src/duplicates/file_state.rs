//! The state of a model's file, which decides whether it can be the copy that a user keeps.

use crate::database::StoredModel;
use crate::mesh::{get_disk_path, read_metadata};
use crate::models::file_identity::FileIdentity;
use crate::models::file_status::{is_in_trash, is_missing};
use crate::models::keys::{canonicalize_path, key_to_path};
use crate::models::metadata::{HASH, PATH, format_stamp, get_text, has_current_stamp, read_file};

/// Ordered from the best choice for the first member of a group to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FileKind {
    Regular,
    /// A regular file whose path passes through a symbolic link to a directory.
    InLinkedDirectory,
    SymbolicLink,
    InZipFile,
    /// In a trash or snapshot directory, or a link into one.
    InTrash,
    /// Indexed from memory, or its file cannot be accessed.
    Unavailable,
    Missing,
}

pub(super) struct FileState {
    pub kind: FileKind,
    pub identity: Option<FileIdentity>,
    /// The file's content differs from what was indexed.
    pub has_changed: bool,
}

impl FileState {
    pub fn inspect(model: &StoredModel) -> Self {
        Self::inspect_existing(model).unwrap_or_else(|| {
            let kind = if is_missing(model) { FileKind::Missing } else { FileKind::Unavailable };
            Self { kind, identity: None, has_changed: false }
        })
    }

    fn inspect_existing(model: &StoredModel) -> Option<Self> {
        let path = key_to_path(get_text(model.attributes(), PATH)?);
        let metadata = read_metadata(&path).ok()?;
        let disk_path = get_disk_path(&path);
        let real_path = canonicalize_path(disk_path).ok()?;
        let kind = if is_in_trash(&path) || is_in_trash(&real_path) {
            FileKind::InTrash
        } else if disk_path != path {
            FileKind::InZipFile
        } else if path.is_symlink() {
            FileKind::SymbolicLink
        } else if path != real_path {
            FileKind::InLinkedDirectory
        } else {
            FileKind::Regular
        };
        let has_changed = !has_current_stamp(model, format_stamp(&metadata).as_deref())
            && read_file(&path).ok()?.1.get(HASH) != model.attributes().get(HASH);
        Some(Self { kind, identity: Some(FileIdentity::new(&path, &metadata)), has_changed })
    }
}
