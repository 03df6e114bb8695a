//! The operating system's open files.

use std::fs::{self, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};

use bytes::Bytes;

use super::interface::{File, FileId};

#[allow(unsafe_code)]
pub(super) fn map_file(file: &fs::File) -> io::Result<Bytes> {
    // SAFETY: a finished file is read-only. It is never written or truncated again, only removed.
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(file)? }))
}

/// Makes `file` durable with `sync`, which is `sync_all` or `sync_data`.
pub(super) fn sync_file(file: &fs::File, sync: fn(&fs::File) -> io::Result<()>) -> io::Result<()> {
    match sync(file) {
        // On macOS both are `F_FULLFSYNC`, which only local file systems implement. On a network
        // share, `fsync` sends the data to the server.
        #[cfg(target_vendor = "apple")]
        Err(error) if is_unsupported(&error) => Ok(rustix::fs::fsync(file)?),
        result => result,
    }
}

/// Syncs the entries of the open `directory`. Some network and FUSE file systems do not implement
/// that, and leave it to their server.
#[cfg(unix)]
pub(super) fn sync_open_directory(directory: &fs::File) -> io::Result<()> {
    match sync_file(directory, fs::File::sync_all) {
        Err(error) if is_unsupported(&error) => {
            log::debug!("the file system cannot sync a directory: {error}");
            Ok(())
        }
        result => result,
    }
}

/// An I/O error is never among these: retrying a failed sync could report lost data as durable.
#[cfg(unix)]
fn is_unsupported(error: &io::Error) -> bool {
    let codes = [libc::ENOTSUP, libc::EOPNOTSUPP, libc::ENOTTY, libc::EINVAL];
    error.raw_os_error().is_some_and(|code| codes.contains(&code))
}

impl File for fs::File {
    fn size(&mut self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.seek(SeekFrom::Start(offset))?;
        self.read_exact(bytes)
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.seek(SeekFrom::Start(offset))?;
        self.write_all(bytes)
    }

    fn resize(&mut self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn sync(&mut self) -> io::Result<()> {
        sync_file(self, fs::File::sync_data)
    }

    fn try_lock(&mut self, exclusive: bool) -> io::Result<bool> {
        match if exclusive { fs::File::try_lock(self) } else { self.try_lock_shared() } {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn unlock(&mut self) -> io::Result<()> {
        fs::File::unlock(self)
    }

    fn get_id(&mut self) -> io::Result<Option<FileId>> {
        let metadata = self.metadata()?;
        let id = FileId { created: metadata.created().ok(), ..FileId::default() };
        #[cfg(unix)]
        let id = {
            use std::os::unix::fs::MetadataExt;
            FileId { device: metadata.dev(), inode: metadata.ino(), ..id }
        };
        Ok(Some(id))
    }
}

#[cfg(unix)]
impl File for crate::fork::descriptors::CloseOnForkFile {
    fn size(&mut self) -> io::Result<u64> {
        self.get_file()?.size()
    }

    fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.get_file()?.read_at(offset, bytes)
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.get_file()?.write_at(offset, bytes)
    }

    fn resize(&mut self, size: u64) -> io::Result<()> {
        self.get_file()?.resize(size)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.get_file()?.sync()
    }

    fn try_lock(&mut self, exclusive: bool) -> io::Result<bool> {
        File::try_lock(self.get_file()?, exclusive)
    }

    fn unlock(&mut self) -> io::Result<()> {
        File::unlock(self.get_file()?)
    }

    fn get_id(&mut self) -> io::Result<Option<FileId>> {
        self.get_file()?.get_id()
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn directory_sync_succeeds_on_a_file_system_that_lacks_it() -> io::Result<()> {
        let directory = fs::File::open("/proc")?;
        assert!(directory.sync_all().is_err());
        assert!(!is_unsupported(&io::Error::from_raw_os_error(libc::EIO)));
        sync_open_directory(&directory)
    }
}
