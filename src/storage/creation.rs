//! Creating a database in a directory, completely or not at all.

use std::io::ErrorKind;
use std::sync::Arc;

use super::access::CopyPermissions;
use super::directory::{CATALOGUE, CATALOGUE_LOCK, CREATION_MARKER, FORMAT_FILE, WRITER_LOCK};
use super::directory::{Directory, is_absent};
use super::lock::Lock;
use crate::error::{Error, Result};

impl Directory {
    /// Makes a database in one step: until `fill` has succeeded, the directory is none. `fill`
    /// receives the pinned directory and its writer lock.
    pub(super) fn create(
        &self,
        permissions: Option<CopyPermissions>,
        fill: impl FnOnce(&Arc<Self>, &mut Lock) -> Result<()>,
    ) -> Result<()> {
        match self.fs.create_directory(&self.path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(self.occupied_error()),
            result => result.map_err(Error::io(&self.path)),
        }?;
        let pinned = Arc::new(self.pin_with_permissions(permissions.map(|limits| limits.file))?);
        // Checked before the lock too, so that a directory with other data gains no lock file.
        pinned.list_incomplete_files()?;
        if let Some(limits) = permissions {
            // Refused for another user's directory. The files' own permissions suffice then.
            if let Err(error) = pinned.fs.restrict_permissions(&self.path, limits.directory) {
                log::debug!("cannot restrict the permissions of {}: {error}", self.path.display());
            }
        }
        let mut lock = Lock::acquire_writer(&pinned)?;
        pinned.remove_incomplete_files()?;
        let marker = self.get_path(CREATION_MARKER);
        pinned.write_file(&marker, &Self::format_line())?;
        pinned.sync()?;
        if let Err(error) = fill(&pinned, &mut lock).and_then(|()| pinned.sync()) {
            if self.owner.is_current()
                && let Err(cleanup_error) = pinned.remove_incomplete_files()
            {
                log::warn!("cannot remove an incomplete database: {cleanup_error}");
            }
            return Err(error);
        }
        pinned.rename_file(&marker, &self.get_path(FORMAT_FILE))?;
        pinned.sync()
    }

    pub fn ensure_empty_directory(&self) -> Result<()> {
        match self.list_incomplete_files() {
            Err(Error::Io { source, .. }) if source.kind() == ErrorKind::NotFound => Ok(()),
            Err(Error::Io { source, .. }) if is_absent(source.kind()) => Err(self.occupied_error()),
            result => result.map(drop),
        }
    }

    fn remove_incomplete_files(&self) -> Result<()> {
        let names = self.list_incomplete_files()?;
        if !names.is_empty() {
            log::info!(
                "removing {} files of an incomplete database in {}",
                names.len(),
                self.path.display()
            );
            names.iter().try_for_each(|name| self.remove_file(&self.get_path(name)))?;
            // The marker goes last: it is what allows the rest to be removed.
            self.sync()?;
        }
        self.remove_file(&self.get_path(CREATION_MARKER))
    }

    fn list_incomplete_files(&self) -> Result<Vec<String>> {
        let mut names = self.list_names()?;
        let has_marker = names.iter().any(|name| name == CREATION_MARKER);
        names.retain(|name| name != WRITER_LOCK && name != CREATION_MARKER);
        let is_database_file = |name: &String| {
            [CATALOGUE, CATALOGUE_LOCK].contains(&name.as_str())
                || self.parse_data_file_name(name).is_some()
        };
        if names.iter().all(|name| has_marker && is_database_file(name)) {
            Ok(names)
        } else {
            Err(self.occupied_error())
        }
    }

    fn occupied_error(&self) -> Error {
        Error::DirectoryNotEmpty { path: self.path.clone() }
    }
}
