//! The directory of a database: its file names, its format version and access to its files.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::fs::{File, FileId, FileSystem, OpenMode, Permissions};
use crate::error::{Error, Result};
use crate::fork::OwnerProcess;

/// The format that this build writes.
pub(super) const FORMAT_VERSION: u32 = 1;
pub(super) const FORMAT_FILE: &str = "format";
/// Renamed to `FORMAT_FILE` as the last step of creation; until then the directory may be cleared.
pub(super) const CREATION_MARKER: &str = "format.new";
pub(super) const CATALOGUE: &str = "catalogue.redb";
pub(super) const CATALOGUE_LOCK: &str = "catalogue.lock";
pub(super) const WRITER_LOCK: &str = "writer.lock";

/// What a data file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    Segment,
    Blobs,
    Postings,
}

impl FileKind {
    pub(super) const ALL: [Self; 3] = [Self::Segment, Self::Blobs, Self::Postings];

    fn extension(self) -> &'static str {
        ["seg", "blob", "post"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Directory {
    /// After [`Directory::pin`], it reaches one directory wherever that is moved.
    pub(super) fs: Arc<dyn FileSystem>,
    /// Reaches whichever directory is at `path`.
    unpinned_fs: Arc<dyn FileSystem>,
    pub path: PathBuf,
    /// How long to wait for another writer.
    pub lock_timeout: Duration,
    /// The process that opened the database. Only it may write through this value.
    pub(super) owner: OwnerProcess,
}

impl Directory {
    pub fn new(fs: Arc<dyn FileSystem>, path: PathBuf, lock_timeout: Duration) -> Self {
        Self { unpinned_fs: fs.clone(), fs, path, lock_timeout, owner: OwnerProcess::current() }
    }

    pub fn get_file_system(&self) -> Arc<dyn FileSystem> {
        self.unpinned_fs.clone()
    }

    /// Binds all later access to the directory that is at the path now.
    pub(super) fn pin(&self) -> Result<Self> {
        self.pin_with_permissions(None)
    }

    /// [`Directory::pin`], with a limit on the permissions of new files.
    pub(super) fn pin_with_permissions(&self, permissions: Option<Permissions>) -> Result<Self> {
        match self.fs.pin_directory(&self.path, permissions) {
            Ok(pinned) => {
                Ok(Self { fs: pinned.unwrap_or_else(|| self.fs.clone()), ..self.clone() })
            }
            Err(error) if is_absent(error.kind()) => {
                Err(Error::NoDatabase { path: self.path.clone() })
            }
            Err(error) => Err(Error::io(&self.path)(error)),
        }
    }

    pub(super) fn unpin(&self) -> Self {
        Self { fs: self.get_file_system(), ..self.clone() }
    }

    pub(super) fn get_subdirectory(&self, name: &str) -> Self {
        Self { path: self.get_path(name), ..self.clone() }
    }

    /// Fails in a process that inherited this value through `fork`.
    pub fn check_not_inherited(&self) -> Result<()> {
        if self.owner.is_current() {
            Ok(())
        } else {
            Err(Error::Forked { path: self.path.clone() })
        }
    }

    pub(super) fn replaced_error(&self) -> Error {
        Error::Replaced { path: self.path.clone() }
    }

    /// Returns `None` if the file is missing or the file system has no identifiers.
    pub(super) fn get_file_id(&self, name: impl AsRef<Path>) -> Result<Option<FileId>> {
        let path = self.path.join(name);
        match self.fs.open(&path, OpenMode::Read).and_then(|mut file| file.get_id()) {
            Err(error) if is_absent(error.kind()) => Ok(None),
            result => result.map_err(Error::io(&path)),
        }
    }

    pub(super) fn get_path(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub(super) fn get_data_file_path(&self, number: u64, kind: FileKind) -> PathBuf {
        self.get_path(&format!("{number:08}.{}", kind.extension()))
    }

    pub(super) fn list_names(&self) -> Result<Vec<String>> {
        let names = self.fs.list(&self.path).map_err(Error::io(&self.path))?;
        Ok(names.iter().map(|name| name.to_string_lossy().into_owned()).collect())
    }

    /// The data files that are present, listed in the catalogue or not.
    pub(super) fn list_data_files(&self) -> Result<Vec<(u64, FileKind)>> {
        Ok(self.list_names()?.iter().filter_map(|name| self.parse_data_file_name(name)).collect())
    }

    pub(super) fn parse_data_file_name(&self, name: &str) -> Option<(u64, FileKind)> {
        let number = name.split_once('.')?.0.parse().ok().filter(|&number| number < 1 << 62)?;
        let kind = FileKind::ALL
            .into_iter()
            .find(|&kind| self.get_data_file_path(number, kind).ends_with(name));
        Some((number, kind?))
    }

    pub(super) fn sync(&self) -> Result<()> {
        self.fs.sync_directory(&self.path).map_err(Error::io(&self.path))
    }

    /// Up to `limit` bytes from the start of a file.
    pub(super) fn read_file(&self, name: &str, limit: u64) -> Result<Vec<u8>> {
        let path = self.get_path(name);
        let file = self.fs.open(&path, OpenMode::Read);
        file.and_then(|mut file| read_prefix(&mut *file, limit)).map_err(Error::io(&path))
    }

    /// Writes a new file durably; its name is durable after the directory's next sync.
    pub(super) fn write_file(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let write = || {
            let mut file = self.fs.open(path, OpenMode::CreateNew)?;
            file.write_at(0, bytes)?;
            file.sync()
        };
        write().map_err(Error::io(path))
    }

    pub(super) fn remove_file(&self, path: &Path) -> Result<()> {
        match self.fs.remove(path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::io(path)(error)),
            _ => Ok(()),
        }
    }

    pub(super) fn rename_file(&self, from: &Path, to: &Path) -> Result<()> {
        self.fs.rename(from, to).map_err(Error::io(to))
    }

    /// Checks that the directory is a database in a format that this build reads.
    pub(super) fn check_format(&self) -> Result<()> {
        let path = self.get_path(FORMAT_FILE);
        let contents = default_if_absent(self.read_file(FORMAT_FILE, 64))?;
        match parse_format_version(&contents) {
            Some(FORMAT_VERSION) => return Ok(()),
            Some(version) if version > FORMAT_VERSION => {
                return Err(Error::NewerFormat { path, found: version, supported: FORMAT_VERSION });
            }
            _ => {}
        }
        let names = default_if_absent(self.list_names())?;
        let has_file = |expected| names.iter().any(|name| name == expected);
        if has_file(FORMAT_FILE)
            && contents.is_empty()
            && self.read_file(FORMAT_FILE, 1)?.len() == 1
        {
            // Another process completed the creation after the first read.
            self.check_format()
        } else if has_file(CATALOGUE) && has_file(CATALOGUE_LOCK) && !has_file(CREATION_MARKER) {
            Err(Error::corrupted(&path, "the file is missing or states no version"))
        } else {
            Err(Error::NoDatabase { path: self.path.clone() })
        }
    }

    pub(super) fn format_line() -> Vec<u8> {
        format!("shapedb {FORMAT_VERSION}\n").into_bytes()
    }
}

/// Reads up to `limit` bytes from the start of a file.
pub(super) fn read_prefix(file: &mut dyn File, limit: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = vec![0; file.size()?.min(limit) as usize];
    file.read_at(0, &mut bytes).map(|()| bytes)
}

pub(super) fn is_absent(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory)
}

fn parse_format_version(contents: &[u8]) -> Option<u32> {
    std::str::from_utf8(contents).ok()?.strip_prefix("shapedb ")?.trim_end().parse().ok()
}

fn default_if_absent<T: Default>(result: Result<T>) -> Result<T> {
    match result {
        Err(Error::Io { source, .. }) if is_absent(source.kind()) => Ok(T::default()),
        result => result,
    }
}
