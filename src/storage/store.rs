//! An open database: the latest version for readers, and the order of steps in a commit.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::access::CopyPermissions;
use super::catalogue::{self, Catalogue, Fingerprint};
use super::directory::Directory;
use super::lock::Lock;
use super::merge::{MergeMode, merge_and_flush};
use super::pending_commit::PendingCommit;
use super::version::Version;
use crate::error::{Error, Result};

/// A version, and the catalogue that it was loaded from.
#[derive(Clone)]
struct LoadedVersion {
    fingerprint: Fingerprint,
    version: Arc<Version>,
}

pub(crate) struct Store {
    /// Not pinned: each reload and each transaction uses the directory that is at the path then.
    pub directory: Arc<Directory>,
    /// Locked only to clone or replace the value, so that a fork almost never copies it locked.
    latest: Mutex<Option<Arc<LoadedVersion>>>,
    /// Lets one thread reload while the others wait for its result. A forked child does not use it.
    reload_mutex: Mutex<()>,
    /// Kept between transactions, since opening costs several syncs.
    catalogue: Mutex<Option<Catalogue>>,
}

impl Store {
    pub fn open(directory: Arc<Directory>) -> Result<Self> {
        let store = Self {
            directory,
            latest: Mutex::default(),
            reload_mutex: Mutex::default(),
            catalogue: Mutex::default(),
        };
        store.reload(&store.directory.pin()?)?;
        Ok(store)
    }

    /// Makes a database that holds what `fill` writes, or none at all.
    pub fn create(
        directory: &Directory,
        permissions: Option<CopyPermissions>,
        fill: impl FnOnce(PendingCommit) -> Result<PendingCommit>,
    ) -> Result<()> {
        directory.create(permissions, |pinned, lock| {
            let mut pending_commit = fill(PendingCommit::new(Version::empty(pinned.clone()), 1))?;
            lock.check_not_replaced(pinned)?;
            commit(
                &mut pending_commit,
                &mut Catalogue::open(pinned)?,
                lock,
                MergeMode::Incremental,
            )?;
            remove_unlisted_files(&pending_commit.version).map(drop)
        })
    }

    /// The last commit, by any process, to the database that is now at the path.
    pub fn load_latest(&self) -> Result<Arc<Version>> {
        // If the catalogue cannot be read, reloading reports the precise cause.
        let current = self.get_cached_if_current(&self.directory);
        let loaded = current.map_or_else(|| self.reload(&self.directory.pin()?), Ok)?;
        Ok(loaded.version.clone())
    }

    /// Becomes the one writer, and starts the next version. Every file of the transaction is
    /// accessed through one pinned directory.
    pub fn begin_write(self: &Arc<Self>) -> Result<(PendingCommit, Writer)> {
        self.directory.check_not_inherited()?;
        let directory = Arc::new(self.directory.pin_for_writing()?);
        // Before the lock, so that a directory which is no database gains no lock file.
        directory.check_format()?;
        let mut lock = Lock::acquire_writer(&directory)?;
        lock.check_not_replaced(&directory)?;
        // Read first: damage must be found before redb is allowed to write to the file.
        let loaded = self.reload(&directory)?;
        let cached_catalogue = lock_mutex(&self.catalogue).take();
        let catalogue = match cached_catalogue {
            Some(catalogue) if catalogue.fingerprint == loaded.fingerprint => catalogue,
            _ => {
                log::debug!("opening the catalogue at generation {}", loaded.version.generation);
                directory.protect_immutable_files(&loaded.version);
                Catalogue::open(&directory)?
            }
        };
        let mut version = (*self.publish(&catalogue.fingerprint, &loaded.version).version).clone();
        version.directory = directory;
        let next_file = remove_unlisted_files(&version)?;
        let writer = Writer { store: self.clone(), catalogue: Some(catalogue), lock };
        Ok((PendingCommit::new(version, next_file), writer))
    }

    fn get_cached_if_current(&self, directory: &Directory) -> Option<Arc<LoadedVersion>> {
        let cached = self.lock_latest()?.clone()?;
        let fingerprint = catalogue::read_fingerprint(directory)
            .inspect_err(|error| log::debug!("the catalogue's header is unreadable: {error}"))
            .ok()?;
        (cached.fingerprint == fingerprint).then_some(cached)
    }

    /// Loads the last commit in a pinned directory, unless it is the cached one.
    fn reload(&self, directory: &Directory) -> Result<Arc<LoadedVersion>> {
        let _guard = self.directory.owner.is_current().then(|| lock_mutex(&self.reload_mutex));
        if let Some(current) = self.get_cached_if_current(directory) {
            return Ok(current);
        }
        // A later release may have upgraded the database since it was opened.
        directory.check_format()?;
        let cached = self.lock_latest().and_then(|latest| latest.clone());
        let (fingerprint, version) = catalogue::read_manifest(directory, |manifest, file_id| {
            // The mapped files of a database that has been replaced are not reused.
            let same_database = cached.filter(|cached| cached.version.catalogue_id == file_id);
            let mut previous = Version::empty(Arc::new(directory.clone()));
            if let Some(cached) = same_database {
                previous = Version { directory: previous.directory, ..(*cached.version).clone() };
            }
            previous.load_from_manifest(&manifest, Err)
        })?;
        Ok(self.publish(&fingerprint, &version))
    }

    /// Caches a version for readers, without the pinned directory, so a snapshot holds no
    /// descriptor.
    fn publish(&self, fingerprint: &Fingerprint, version: &Version) -> Arc<LoadedVersion> {
        let directory = self.directory.clone();
        let version = Version { directory, catalogue_id: fingerprint.file_id, ..version.clone() };
        let loaded = Arc::new(LoadedVersion {
            fingerprint: fingerprint.clone(),
            version: Arc::new(version),
        });
        // The previous version is unmapped after the mutex has been released.
        let _previous = self.lock_latest().map(|mut latest| latest.replace(loaded.clone()));
        loaded
    }

    /// A forked child does not wait: the thread that holds the mutex may not exist there.
    fn lock_latest(&self) -> Option<MutexGuard<'_, Option<Arc<LoadedVersion>>>> {
        let guard = self.latest.try_lock().ok();
        guard.or_else(|| self.directory.owner.is_current().then(|| lock_mutex(&self.latest)))
    }
}

/// The right to commit. Drop its pending commit first, so that its files are gone before the next
/// writer.
pub(crate) struct Writer {
    store: Arc<Store>,
    catalogue: Option<Catalogue>,
    lock: Lock,
}

impl Writer {
    /// Commits the pending changes, and publishes the new version to this process's readers.
    pub fn commit(
        &mut self,
        pending_commit: &mut PendingCommit,
        merge_mode: MergeMode,
    ) -> Result<()> {
        let mut catalogue = self.catalogue.take().ok_or(Error::Poisoned)?;
        // Checked before the merge too, which would otherwise fail with a less precise error.
        self.lock.check_not_replaced(&pending_commit.version.directory)?;
        commit(pending_commit, &mut catalogue, &mut self.lock, merge_mode)?;
        self.store.publish(&catalogue.fingerprint, &pending_commit.version);
        self.catalogue = Some(catalogue);
        if let Err(error) = remove_unlisted_files(&pending_commit.version) {
            log::warn!("the commit succeeded, but obsolete files remain: {error}");
        }
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.store.directory.owner.is_current() {
            *lock_mutex(&self.store.catalogue) = self.catalogue.take();
        }
    }
}

/// Files, then their names, then the catalogue: each is durable before anything refers to it.
pub(super) fn commit(
    pending_commit: &mut PendingCommit,
    catalogue: &mut Catalogue,
    writer_lock: &mut Lock,
    merge_mode: MergeMode,
) -> Result<()> {
    pending_commit.version.generation += 1;
    merge_and_flush(pending_commit, merge_mode)?;
    let directory = pending_commit.version.directory.clone();
    directory.sync()?;
    // A commit to a directory that has left its path would be acknowledged and then not be found.
    // If it leaves after these checks, the commit is complete in the pinned directory.
    writer_lock.check_not_replaced(&directory)?;
    catalogue.check_not_replaced(&directory)?;
    // A commit that reports failure may have landed, so from here on its files must stay.
    pending_commit.created_files.clear();
    catalogue.commit(&directory, &pending_commit.version.to_manifest())
}

/// Removes what merges and crashed commits left, and returns a file number above any in use.
pub(super) fn remove_unlisted_files(version: &Version) -> Result<u64> {
    let mut last_file = version.files.last_key_value().map_or(0, |(&number, _)| number);
    for (number, kind) in version.directory.list_data_files()? {
        last_file = last_file.max(number);
        if !version.files.contains_key(&number) {
            // Windows refuses while a reader maps the file; a later writer tries again.
            let path = version.directory.get_data_file_path(number, kind);
            match version.directory.remove_file(&path) {
                Ok(()) => {
                    log::debug!("removed {}, which the manifest does not list", path.display())
                }
                Err(error) => log::warn!("cannot remove an unlisted file: {error}"),
            }
        }
    }
    Ok(last_file.saturating_add(1))
}

fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
