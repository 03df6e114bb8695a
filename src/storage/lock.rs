//! Advisory locks on the files of a database directory.

use std::time::{Duration, Instant};

use super::directory::{Directory, WRITER_LOCK};
use super::fs::{File, OpenMode};
use crate::error::{Error, Result};
use crate::fork::OwnerProcess;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LockMode {
    Shared,
    Exclusive,
}

/// An advisory lock, held until it is dropped or its process exits.
pub(super) struct Lock {
    pub file: Box<dyn File>,
    name: &'static str,
    owner: OwnerProcess,
}

impl Lock {
    pub fn acquire(
        directory: &Directory,
        name: &'static str,
        mode: LockMode,
        timeout: Duration,
    ) -> Result<Self> {
        let path = directory.get_path(name);
        let start_time = Instant::now();
        let is_exclusive = mode == LockMode::Exclusive;
        let access = if is_exclusive { OpenMode::Write } else { OpenMode::Read };
        let mut file = directory.fs.open_lock_file(&path, access).map_err(Error::io(&path))?;
        while !file.try_lock(is_exclusive).map_err(Error::io(&path))? {
            let elapsed = start_time.elapsed();
            if elapsed >= timeout {
                return Err(Error::LockTimeout { path: directory.path.clone() });
            }
            let backoff = elapsed / 8 + Duration::from_micros(50);
            std::thread::sleep(backoff.min(Duration::from_millis(5)));
        }
        Ok(Self { file, name, owner: OwnerProcess::current() })
    }

    pub fn acquire_writer(directory: &Directory) -> Result<Self> {
        Self::acquire(directory, WRITER_LOCK, LockMode::Exclusive, directory.lock_timeout)
    }

    /// Fails if the directory's path no longer leads to the locked file. The lock then excludes
    /// no writer that opens the path.
    pub fn check_not_replaced(&mut self, directory: &Directory) -> Result<()> {
        let locked_id = self.file.get_id().map_err(Error::io(&directory.get_path(self.name)))?;
        if locked_id.is_none() || locked_id == directory.unpin().get_file_id(self.name)? {
            Ok(())
        } else {
            Err(directory.replaced_error())
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a spawned process shares the descriptor before its `exec`.
        // Unlocking in a forked child would release the parent's lock.
        if self.owner.is_current()
            && let Err(error) = self.file.unlock()
        {
            log::warn!("cannot unlock {}; closing it releases the lock: {error}", self.name);
        }
    }
}
