//! The traits that a file system implements.

use std::ffi::OsString;
use std::fmt::Debug;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;

use super::permissions::Permissions;

/// Where a database keeps its files.
///
/// The provided methods suit a file system that has no permissions, whose directories are never
/// replaced and that no forked process shares. A wrapper around [`OsFileSystem`](super::OsFileSystem) should
/// forward them too.
pub trait FileSystem: Debug + Send + Sync {
    /// Makes a directory and any missing parents, durably.
    fn create_directory(&self, directory: &Path) -> io::Result<()>;
    /// The names in a directory.
    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>>;
    /// Makes a directory's added, renamed and removed names durable.
    fn sync_directory(&self, directory: &Path) -> io::Result<()>;
    /// Opens a file.
    fn open(&self, path: &Path, access: OpenMode) -> io::Result<Box<dyn File>>;
    /// The contents of a file that will never change, aligned to 64 bytes. They stay readable
    /// after the file is removed.
    fn map(&self, path: &Path) -> io::Result<Bytes>;
    /// Renames a file in one step, replacing any at `to`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Returns a file system in which paths under `directory` keep referring to the directory that
    /// is there now, even after it is renamed or replaced. Files created through it have at most
    /// `permissions`, and those created with [`OpenMode::CreateNew`] are read-only.
    fn pin_directory(
        &self,
        _directory: &Path,
        _permissions: Option<Permissions>,
    ) -> io::Result<Option<Arc<dyn FileSystem>>> {
        Ok(None)
    }

    /// Opens a file in order to lock it. A forked child process must not keep the lock alive.
    fn open_lock_file(&self, path: &Path, access: OpenMode) -> io::Result<Box<dyn File>> {
        self.open(path, access)
    }

    /// Returns the permissions of a file or directory.
    fn get_permissions(&self, _path: &Path) -> io::Result<Option<Permissions>> {
        Ok(None)
    }

    /// Removes from a file or directory the access that `permissions` does not grant.
    fn restrict_permissions(&self, _path: &Path, _permissions: Permissions) -> io::Result<()> {
        Ok(())
    }
}

/// How a file is opened. Nothing is ever truncated by opening.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenMode {
    /// To read; it must exist.
    Read,
    /// To read and write; it is created if missing.
    Write,
    /// To read and write; it must not exist, and it is never opened for writing again.
    CreateNew,
}

/// An open file.
pub trait File: Debug + Send {
    /// Its length in bytes.
    fn size(&mut self) -> io::Result<u64>;
    /// Fills `bytes` from `offset` on.
    fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<()>;
    /// Writes all of `bytes` at `offset`.
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// Cuts the file, or extends it with zeros.
    fn resize(&mut self, size: u64) -> io::Result<()>;
    /// Makes its contents durable.
    fn sync(&mut self) -> io::Result<()>;
    /// Takes an advisory lock without waiting; false if another handle is in the way.
    fn try_lock(&mut self, exclusive: bool) -> io::Result<bool>;
    /// Releases the lock.
    fn unlock(&mut self) -> io::Result<()>;

    /// Identifies the file independently of its path, if the file system can.
    fn get_id(&mut self) -> io::Result<Option<FileId>> {
        Ok(None)
    }
}

/// Distinguishes a file from a copy that has replaced it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileId {
    /// The device number, or 0 where there is none.
    pub device: u64,
    /// The inode number, or 0 where there is none.
    pub inode: u64,
    /// The creation time, which differs when an inode number is reused.
    pub created: Option<SystemTime>,
}
