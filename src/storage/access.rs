//! The permissions that new files and copies take from an existing database.

use std::io::ErrorKind;
use std::path::Path;

use super::directory::{CATALOGUE, Directory, FORMAT_FILE};
use super::fs::Permissions;
use super::version::Version;
use crate::error::{Error, Result};

/// The limits for a copy of a database.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CopyPermissions {
    pub file: Permissions,
    pub directory: Permissions,
}

impl CopyPermissions {
    /// Returns the limits for a database that is imported from a file with these permissions.
    pub fn from_file(source: Permissions) -> Self {
        let file = Permissions { user_id: None, ..source }.to_regular_file();
        Self { file, directory: file.to_directory() }
    }
}

impl Directory {
    /// Pins a database's directory so that new files have no wider permissions than its files.
    pub(super) fn pin_for_writing(&self) -> Result<Self> {
        let pinned = self.pin()?;
        pinned.pin_with_permissions(pinned.read_file_permissions()?)
    }

    /// Makes the immutable files read-only, as a database that was copied or unpacked may need.
    pub(super) fn protect_immutable_files(&self, version: &Version) {
        let read_only = Permissions { mode: 0o555, user_id: None, group_id: 0 };
        let data_paths = version.files.values().map(|file| file.mapped.path.clone());
        for path in data_paths.chain([self.get_path(FORMAT_FILE)]) {
            // Only a file's owner may change its mode, and another user's commit is still valid.
            if let Err(error) = self.fs.restrict_permissions(&path, read_only) {
                log::debug!("cannot make {} read-only: {error}", path.display());
            }
        }
    }

    /// Returns the catalogue's permissions, less those of users who cannot read every data file.
    fn read_file_permissions(&self) -> Result<Option<Permissions>> {
        if self.get_permissions(&self.path)?.is_none() {
            return Ok(None);
        }
        let data_paths = self
            .list_data_files()?
            .into_iter()
            .map(|(number, kind)| self.get_data_file_path(number, kind));
        let mut limit: Option<Permissions> = None;
        for path in [self.get_path(CATALOGUE)].into_iter().chain(data_paths) {
            if let Some(file) = self.get_permissions(&path)? {
                limit = Some(limit.unwrap_or(file).limit_to_readers(file));
            }
        }
        Ok(limit.map(Permissions::to_regular_file))
    }

    /// Returns `None` for a missing file, which a concurrent commit may have removed.
    fn get_permissions(&self, path: &Path) -> Result<Option<Permissions>> {
        match self.fs.get_permissions(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            result => result.map_err(Error::io(path)),
        }
    }
}

impl Version {
    /// Returns limits under which only users who can read this database can read a copy of it.
    /// If its directory cannot be inspected any more, the copy is private to its creator.
    pub fn get_copy_permissions(&self) -> CopyPermissions {
        let private = Permissions { mode: 0o600, user_id: None, group_id: 0 };
        let permissions = self.read_copy_permissions().unwrap_or_else(|error| {
            log::warn!("the copy will be private; the source's permissions are unknown: {error}");
            None
        });
        permissions.unwrap_or(CopyPermissions::from_file(private))
    }

    /// Returns `None` if the file system has no permissions or the database has been replaced.
    fn read_copy_permissions(&self) -> Result<Option<CopyPermissions>> {
        let pinned = self.directory.pin()?;
        let Some(directory) = pinned.get_permissions(&pinned.path)? else { return Ok(None) };
        if pinned.get_file_id(CATALOGUE)? != self.catalogue_id {
            return Ok(None);
        }
        Ok(pinned.read_file_permissions()?.map(|file| CopyPermissions {
            file: CopyPermissions::from_file(file.limit_to_directory(directory)).file,
            directory: Permissions { mode: directory.mode | 0o700, ..directory },
        }))
    }
}
