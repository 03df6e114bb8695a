//! A directory that is addressed through its descriptor, so that a rename cannot redirect access.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags, RawMode};
use rustix::io::Errno;

use super::interface::{File, FileSystem, OpenMode};
use super::os_file::{map_file, sync_open_directory};
use super::permissions::Permissions;
use crate::fork::descriptors::CloseOnForkFile;

/// Opens a directory that the user may search but not list, where the platform can.
#[cfg(target_os = "linux")]
const SEARCH_ONLY: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const SEARCH_ONLY: OFlags = OFlags::RDONLY;

#[derive(Debug)]
pub(super) struct PinnedDirectory {
    descriptor: OwnedFd,
    /// Where the directory was when it was opened.
    path: PathBuf,
    /// The limit for new files. Without one, only the umask applies.
    permissions: Option<Permissions>,
}

impl PinnedDirectory {
    pub fn open(path: &Path, permissions: Option<Permissions>) -> io::Result<Arc<dyn FileSystem>> {
        Self::open_at(CWD, path, path, permissions)
    }

    fn open_at(
        parent: impl AsFd,
        relative_path: &Path,
        path: &Path,
        permissions: Option<Permissions>,
    ) -> io::Result<Arc<dyn FileSystem>> {
        let flags = SEARCH_ONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let descriptor = rustix::fs::openat(parent, relative_path, flags, Mode::empty())?;
        Ok(Arc::new(Self { descriptor, path: path.to_owned(), permissions }))
    }

    fn to_relative<'a>(&self, path: &'a Path) -> io::Result<&'a Path> {
        match path.strip_prefix(&self.path) {
            Ok(relative) if relative.as_os_str().is_empty() => Ok(Path::new(".")),
            Ok(relative) => Ok(relative),
            Err(error) => Err(io::Error::new(ErrorKind::InvalidInput, error)),
        }
    }

    fn open_with_flags(&self, path: &Path, flags: OFlags, mode: u32) -> io::Result<fs::File> {
        let flags = flags | OFlags::CLOEXEC;
        let relative_path = self.to_relative(path)?;
        Ok(rustix::fs::openat(&self.descriptor, relative_path, flags, to_mode(mode))?.into())
    }

    fn open_file(&self, path: &Path, access: OpenMode) -> io::Result<fs::File> {
        match access {
            OpenMode::Read => self.open_with_flags(path, OFlags::RDONLY, 0),
            OpenMode::CreateNew => {
                self.create_file(path, self.permissions.map(Permissions::to_read_only), 0o444)
            }
            OpenMode::Write => {
                let open_existing = || self.open_with_flags(path, OFlags::RDWR, 0);
                match open_existing() {
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    result => return result,
                }
                match self.create_file(path, self.permissions, 0o666) {
                    // Another process has just created it.
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => open_existing(),
                    result => result,
                }
            }
        }
    }

    fn create_file(
        &self,
        path: &Path,
        permissions: Option<Permissions>,
        default_mode: u32,
    ) -> io::Result<fs::File> {
        let mode = permissions.map_or(default_mode, Permissions::get_creation_mode);
        let file =
            self.open_with_flags(path, OFlags::RDWR | OFlags::CREATE | OFlags::EXCL, mode)?;
        if let Some(permissions) = permissions {
            permissions.apply_to_new_file(&file)?;
        }
        Ok(file)
    }
}

fn to_mode(mode: u32) -> Mode {
    Mode::from_bits_truncate(mode as RawMode)
}

impl FileSystem for PinnedDirectory {
    /// Creates a direct subdirectory.
    fn create_directory(&self, directory: &Path) -> io::Result<()> {
        let permissions = self.permissions.map(Permissions::to_directory);
        let mode = to_mode(permissions.map_or(0o777, Permissions::get_creation_mode));
        match rustix::fs::mkdirat(&self.descriptor, self.to_relative(directory)?, mode) {
            Err(Errno::EXIST) => return Ok(()),
            result => result?,
        }
        if let Some(permissions) = permissions {
            permissions.apply_to_new_file(&self.open_file(directory, OpenMode::Read)?)?;
        }
        self.sync_directory(&self.path)
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in Dir::new(self.open_file(directory, OpenMode::Read)?)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name != "." && name != ".." {
                names.push(name.to_owned());
            }
        }
        Ok(names)
    }

    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        sync_open_directory(&self.open_file(directory, OpenMode::Read)?)
    }

    fn open(&self, path: &Path, access: OpenMode) -> io::Result<Box<dyn File>> {
        Ok(Box::new(self.open_file(path, access)?))
    }

    fn map(&self, path: &Path) -> io::Result<Bytes> {
        map_file(&self.open_file(path, OpenMode::Read)?)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let directory = &self.descriptor;
        let source = self.to_relative(from)?;
        Ok(rustix::fs::renameat(directory, source, directory, self.to_relative(to)?)?)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        Ok(rustix::fs::unlinkat(&self.descriptor, self.to_relative(path)?, AtFlags::empty())?)
    }

    fn pin_directory(
        &self,
        directory: &Path,
        permissions: Option<Permissions>,
    ) -> io::Result<Option<Arc<dyn FileSystem>>> {
        let relative_path = self.to_relative(directory)?;
        Self::open_at(&self.descriptor, relative_path, directory, permissions).map(Some)
    }

    fn open_lock_file(&self, path: &Path, access: OpenMode) -> io::Result<Box<dyn File>> {
        Ok(Box::new(CloseOnForkFile::open(|| self.open_file(path, access))?))
    }

    // `st_mode` is narrower than 32 bits on macOS.
    #[allow(clippy::useless_conversion)]
    fn get_permissions(&self, path: &Path) -> io::Result<Option<Permissions>> {
        let status =
            rustix::fs::statat(&self.descriptor, self.to_relative(path)?, AtFlags::empty())?;
        let mode = u32::from(status.st_mode) & 0o777;
        Ok(Some(Permissions { mode, user_id: Some(status.st_uid), group_id: status.st_gid }))
    }

    fn restrict_permissions(&self, path: &Path, permissions: Permissions) -> io::Result<()> {
        permissions.restrict(&self.open_file(path, OpenMode::Read)?)
    }
}
