//! Recognizing one file under several paths: symbolic links, hard links and letter case.

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::keys::key_to_path;
use crate::mesh::read_metadata;
use crate::mesh::zip_file::split_member_path;

/// FAT and exFAT record birth times in these steps, and number inodes anew at every mount, so the
/// two together do not identify a file there.
const FAT_TIME_STEP_NANOSECONDS: u64 = 10_000_000;

/// Equal for two paths exactly when both lead to the same model file at this moment.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileIdentity {
    /// The device and inode numbers of the file, then of its external files if it has hard links.
    #[cfg(unix)]
    inodes: Vec<(u64, u64)>,
    #[cfg(not(unix))]
    canonical_path: Option<PathBuf>,
    /// For a member of a ZIP file, its name. The other fields are then those of the ZIP file.
    member_name: Option<PathBuf>,
    /// Size and time separate files on network file systems whose inode numbers are not unique.
    byte_count: u64,
    modified: Option<SystemTime>,
}

impl FileIdentity {
    /// Returns the identity of the file at `path`, whose metadata (links followed) is `metadata`.
    pub fn new(path: &Path, metadata: &Metadata) -> Self {
        Self {
            #[cfg(unix)]
            inodes: list_inodes(path, metadata),
            #[cfg(not(unix))]
            canonical_path: path.canonicalize().ok().or_else(|| Some(path.to_owned())),
            member_name: split_member_path(path).map(|(_, name)| name.to_owned()),
            byte_count: metadata.len(),
            modified: metadata.modified().ok(),
        }
    }

    /// Returns the identity of the regular file at `path`, if there is one.
    pub fn read(path: &Path) -> Option<Self> {
        let metadata = read_metadata(path).ok().filter(Metadata::is_file)?;
        Some(Self::new(path, &metadata))
    }
}

/// Hard links to one glTF document are different models if their buffers are different files.
#[cfg(unix)]
fn list_inodes(path: &Path, metadata: &Metadata) -> Vec<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;

    use crate::mesh::{Format, list_external_files, read_bytes};

    let mut inodes = vec![(metadata.dev(), metadata.ino())];
    if metadata.nlink() > 1
        && Format::from_path(path) == Some(Format::Gltf)
        && let Ok(canonical_path) = path.canonicalize()
        && let Ok(bytes) = read_bytes(path)
    {
        let external_files = list_external_files(&bytes, &canonical_path);
        let external_metadata = external_files.iter().filter_map(|file| file.metadata().ok());
        inodes.extend(external_metadata.map(|metadata| (metadata.dev(), metadata.ino())));
    }
    inodes
}

/// What is stored to recognize a file later. It omits the device number, which a remount changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct InodeRecord {
    pub inode: Option<u64>,
    /// Nanoseconds since 1970, if the file system records when a file was created.
    pub birth_time: Option<u64>,
    pub has_hard_links: bool,
}

/// Survives renames and edits in place. The birth time rules out a reused inode number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PersistentId {
    inode: u64,
    birth_time: u64,
}

impl InodeRecord {
    /// A member of a ZIP file has no inode, so only its contents identify it.
    pub fn new(path: &Path, metadata: &Metadata) -> Self {
        if split_member_path(path).is_some() {
            return Self::default();
        }
        let age = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let birth_time = age.and_then(|age| u64::try_from(age.as_nanos()).ok());
        let birth_time = birth_time.filter(|&time| time % FAT_TIME_STEP_NANOSECONDS != 0);
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            Self { inode: Some(metadata.ino()), birth_time, has_hard_links: metadata.nlink() > 1 }
        }
        #[cfg(not(unix))]
        Self { birth_time, ..Self::default() }
    }

    pub fn get_persistent_id(&self) -> Option<PersistentId> {
        Some(PersistentId { inode: self.inode?, birth_time: self.birth_time? })
    }

    /// Returns whether the two records are certain to be of different files.
    pub fn contradicts(&self, other: &Self) -> bool {
        let ids = self.get_persistent_id().zip(other.get_persistent_id());
        ids.is_some_and(|(id, other_id)| id != other_id)
    }
}

/// Finds the key of a file from any other path to it.
pub(crate) struct FileIndex<'a> {
    key_by_identity: HashMap<FileIdentity, &'a str>,
}

impl<'a> FileIndex<'a> {
    /// Reads the metadata of the files of `keys`. Of several keys of one file, the first is used.
    pub fn new(keys: &[&'a str]) -> Self {
        let identities = keys.par_iter().filter_map(|&key| {
            let path = Some(key_to_path(key)).filter(|path| path.is_absolute())?;
            Some((FileIdentity::read(&path)?, key))
        });
        let identities: Vec<_> = identities.collect();
        Self { key_by_identity: identities.into_iter().rev().collect() }
    }

    pub fn get_key(&self, identity: &FileIdentity) -> Option<&'a str> {
        self.key_by_identity.get(identity).copied()
    }
}
