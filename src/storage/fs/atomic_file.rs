//! An output file that appears complete or not at all.

use std::fs::{self, OpenOptions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::disk::OsFileSystem;
use super::interface::FileSystem;
use super::os_file::sync_file;
use super::permissions::Permissions;
use crate::error::{Error, Result};

/// A buffered output file that replaces its destination in [`AtomicFile::commit`].
///
/// On Linux it has no name until then, so a killed process leaves nothing. Elsewhere, and on file
/// systems without `O_TMPFILE`, it is written as `DESTINATION.N.partial`. A destination that is a
/// symbolic link, a device or a pipe is written in place.
#[derive(Debug)]
pub struct AtomicFile {
    writer: BufWriter<fs::File>,
    destination: PathBuf,
    location: Location,
}

/// Where the data is before the commit.
#[derive(Debug)]
enum Location {
    Destination,
    #[cfg(target_os = "linux")]
    Unnamed,
    Partial(PathBuf),
}

impl AtomicFile {
    /// Starts a file that has no wider permissions than the file at `destination`, if there is one.
    pub fn create(destination: impl AsRef<Path>) -> Result<Self> {
        Self::create_restricted(destination.as_ref(), None)
    }

    /// [`AtomicFile::create`], with at most `permissions`.
    pub(crate) fn create_restricted(
        destination: &Path,
        permissions: Option<Permissions>,
    ) -> Result<Self> {
        let destination = std::path::absolute(destination).map_err(Error::io(destination))?;
        let (file, location) =
            open_output(&destination, permissions).map_err(Error::io(&destination))?;
        Ok(Self { writer: BufWriter::new(file), destination, location })
    }

    /// Makes the contents durable and moves them to the destination.
    pub fn commit(mut self) -> Result<()> {
        self.move_to_destination().map_err(Error::io(&self.destination))
    }

    fn move_to_destination(&mut self) -> io::Result<()> {
        self.writer.flush()?;
        if matches!(self.location, Location::Destination) {
            return Ok(());
        }
        let file = self.writer.get_ref();
        sync_file(file, fs::File::sync_all)?;
        #[cfg(target_os = "linux")]
        if matches!(self.location, Location::Unnamed) {
            // A link cannot replace a file, so a replacement needs a name to be renamed from.
            self.location = match unnamed::link(file, &self.destination) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    let link = |path: &Path| unnamed::link(file, path);
                    Location::Partial(create_partial(&self.destination, link)?.1)
                }
                result => result.map(|()| Location::Destination)?,
            };
        }
        if let Location::Partial(path) = &self.location {
            fs::rename(path, &self.destination)?;
            self.location = Location::Destination;
        }
        // A directory that is writable but not readable cannot be opened to sync it.
        if let Err(error) = OsFileSystem.sync_directory(get_parent(&self.destination)) {
            log::warn!("cannot sync the directory of {}: {error}", self.destination.display());
        }
        Ok(())
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

impl Drop for AtomicFile {
    fn drop(&mut self) {
        if let Location::Partial(path) = &self.location
            && let Err(error) = fs::remove_file(path)
        {
            log::warn!("cannot remove {}: {error}", path.display());
        }
    }
}

fn get_parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn open_output(
    destination: &Path,
    permissions: Option<Permissions>,
) -> io::Result<(fs::File, Location)> {
    let existing = fs::symlink_metadata(destination)
        .inspect_err(|error| {
            log::debug!("treating {} as a new file: {error}", destination.display())
        })
        .ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        let file = build_options(permissions).create(true).truncate(true).open(destination)?;
        if let Some(permissions) = permissions
            && file.metadata()?.is_file()
        {
            permissions.restrict(&file)?;
        }
        return Ok((file, Location::Destination));
    }
    let permissions = match (permissions, existing.as_ref().and_then(Permissions::from_metadata)) {
        (Some(limit), Some(replaced)) => {
            Some(Permissions { mode: limit.mode & replaced.mode, ..limit })
        }
        (limit, replaced) => limit.or(replaced),
    };
    let (file, location) = create_temporary(destination, build_options(permissions))?;
    if let Some(permissions) = permissions {
        permissions.apply_to_new_file(&file)?;
    }
    Ok((file, location))
}

#[cfg_attr(not(unix), allow(unused_variables))]
fn build_options(permissions: Option<Permissions>) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true);
    #[cfg(unix)]
    if let Some(permissions) = permissions {
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, permissions.get_creation_mode());
    }
    options
}

fn create_temporary(
    destination: &Path,
    mut options: OpenOptions,
) -> io::Result<(fs::File, Location)> {
    #[cfg(target_os = "linux")]
    match unnamed::create(get_parent(destination), options.clone()) {
        Ok(file) => return Ok((file, Location::Unnamed)),
        Err(error) => log::debug!("O_TMPFILE is unavailable: {error}"),
    }
    let (file, path) = create_partial(destination, |path| options.create_new(true).open(path))?;
    Ok((file, Location::Partial(path)))
}

/// Calls `create` with the first path `DESTINATION.N.partial` that does not exist.
fn create_partial<T>(
    destination: &Path,
    mut create: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<(T, PathBuf)> {
    let mut attempt = 0u64;
    loop {
        let mut path = destination.to_owned();
        path.as_mut_os_string().push(format!(".{attempt}.partial"));
        match create(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => attempt += 1,
            result => return result.map(|created| (created, path)),
        }
    }
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::{self, File, OpenOptions};
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, linkat};

    pub fn create(directory: &Path, mut options: OpenOptions) -> io::Result<File> {
        let file = options.custom_flags(libc::O_TMPFILE).open(directory)?;
        // Without /proc, the file could not be linked after it has been written.
        fs::metadata(get_proc_path(&file))?;
        Ok(file)
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(linkat(CWD, get_proc_path(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn get_proc_path(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}
