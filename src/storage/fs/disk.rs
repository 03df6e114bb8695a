//! The operating system's file system, addressed by path.

use std::ffi::OsString;
use std::fs::{self, OpenOptions};
use std::io;
use std::path::Path;

use bytes::Bytes;

use super::interface::{File, FileSystem, OpenMode};
use super::os_file::map_file;
use super::permissions::Permissions;

/// The operating system's files.
#[derive(Clone, Copy, Debug, Default)]
pub struct OsFileSystem;

impl FileSystem for OsFileSystem {
    fn create_directory(&self, directory: &Path) -> io::Result<()> {
        let directory = std::path::absolute(directory)?;
        let missing_count =
            directory.ancestors().take_while(|directory| !directory.exists()).count();
        fs::create_dir_all(&directory)?;
        directory
            .ancestors()
            .skip(1)
            .take(missing_count)
            .try_for_each(|parent| self.sync_directory(parent))
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    #[cfg(unix)]
    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        super::os_file::sync_open_directory(&fs::File::open(directory)?)
    }

    // NTFS journals names, but writes its journal lazily. Flushing a directory needs write access
    // to it, and other file systems and network shares may refuse, so a failure is only logged.
    #[cfg(not(unix))]
    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        let mut options = OpenOptions::new();
        #[cfg(windows)]
        {
            const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
            std::os::windows::fs::OpenOptionsExt::custom_flags(
                &mut options,
                FILE_FLAG_BACKUP_SEMANTICS,
            );
        }
        if let Err(error) = options.write(true).open(directory).and_then(|file| file.sync_all()) {
            log::debug!("cannot sync the directory {}: {error}", directory.display());
        }
        Ok(())
    }

    fn open(&self, path: &Path, access: OpenMode) -> io::Result<Box<dyn File>> {
        Ok(Box::new(open_path(path, access)?))
    }

    fn map(&self, path: &Path) -> io::Result<Bytes> {
        map_file(&fs::File::open(path)?)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    // Windows refuses to rename or delete a directory while a file in it is open, as a lock is.
    #[cfg(unix)]
    fn pin_directory(
        &self,
        directory: &Path,
        permissions: Option<Permissions>,
    ) -> io::Result<Option<std::sync::Arc<dyn FileSystem>>> {
        super::pinned::PinnedDirectory::open(directory, permissions).map(Some)
    }

    #[cfg(unix)]
    fn open_lock_file(&self, path: &Path, access: OpenMode) -> io::Result<Box<dyn File>> {
        Ok(Box::new(crate::fork::descriptors::CloseOnForkFile::open(|| open_path(path, access))?))
    }

    fn get_permissions(&self, path: &Path) -> io::Result<Option<Permissions>> {
        Ok(Permissions::from_metadata(&fs::metadata(path)?))
    }

    fn restrict_permissions(&self, path: &Path, permissions: Permissions) -> io::Result<()> {
        permissions.restrict(&fs::File::open(path)?)
    }
}

fn open_path(path: &Path, access: OpenMode) -> io::Result<fs::File> {
    let mut options = OpenOptions::new();
    options.read(true).write(access != OpenMode::Read);
    options.create(access == OpenMode::Write).create_new(access == OpenMode::CreateNew);
    options.open(path)
}
