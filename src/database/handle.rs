//! Creating, opening and maintaining a database.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::snapshot::Snapshot;
use super::transaction::Transaction;
use crate::codes::{Channel, Histogram, Region};
use crate::error::{Error, Result};
use crate::kernel::SimdLevel;
use crate::search::{Hit, RegionHit, Search};
use crate::storage::fs::{FileSystem, OsFileSystem};
use crate::storage::{
    self, CopyPermissions, Directory, MergeMode, RepairReport, Store, VerifyReport,
};

/// A directory of models, their codes and their regions.
///
/// One writer and any number of readers may use it at once, in any threads and processes. Clones
/// share what has been mapped and checked.
///
/// Each snapshot and transaction uses the database that is at the path when it begins. A child
/// process that inherits a handle through `fork` can read through it, and gets [`Error::Forked`]
/// if it writes.
#[derive(Clone)]
pub struct Database {
    store: Arc<Store>,
}

/// Settings for opening a database, which few applications need.
#[derive(Clone, Debug)]
pub struct OpenOptions {
    /// Where the files are.
    pub file_system: Arc<dyn FileSystem>,
    /// How long to wait for another writer before giving [`Error::LockTimeout`]. Five seconds by default.
    pub lock_timeout: Duration,
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self { file_system: Arc::new(OsFileSystem), lock_timeout: Duration::from_secs(5) }
    }
}

impl OpenOptions {
    /// See [`Database::open`].
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Database> {
        Ok(Database {
            store: Arc::new(Store::open(self.resolve_directory(path.as_ref())?.into())?),
        })
    }

    /// See [`Database::create_with`].
    pub fn create_with(
        &self,
        path: impl AsRef<Path>,
        fill: impl FnOnce(&mut Transaction) -> Result<()>,
    ) -> Result<Database> {
        self.create_restricted(path.as_ref(), None, fill)
    }

    pub(super) fn create_restricted(
        &self,
        path: &Path,
        permissions: Option<CopyPermissions>,
        fill: impl FnOnce(&mut Transaction) -> Result<()>,
    ) -> Result<Database> {
        let directory = self.resolve_directory(path)?;
        Store::create(&directory, permissions, |pending_commit| {
            let mut transaction = Transaction::new(pending_commit, None);
            fill(&mut transaction)?;
            transaction.check_usable().map(|()| transaction.pending_commit)
        })?;
        self.open(directory.path)
    }

    /// See [`Database::verify`].
    pub fn verify(&self, path: impl AsRef<Path>) -> Result<VerifyReport> {
        storage::verify(&self.resolve_directory(path.as_ref())?)
    }

    /// See [`Database::repair`].
    pub fn repair(&self, path: impl AsRef<Path>) -> Result<RepairReport> {
        storage::repair(&self.resolve_directory(path.as_ref())?)
    }

    /// Fails as creating a database in a directory would if it holds anything else.
    pub fn ensure_empty_directory(&self, path: impl AsRef<Path>) -> Result<()> {
        self.resolve_directory(path.as_ref())?.ensure_empty_directory()
    }

    pub(super) fn resolve_directory(&self, path: &Path) -> Result<Directory> {
        SimdLevel::check_environment()?;
        // Absolute, so that the handle outlives a change of the working directory.
        let path = std::path::absolute(path).map_err(Error::io(path))?;
        Ok(Directory::new(self.file_system.clone(), path, self.lock_timeout))
    }
}

impl Database {
    /// Fails if `key` is empty or too long, as [`Transaction::put`] would.
    pub fn check_key(key: &str) -> Result<()> {
        crate::codes::check_key(key)
    }

    /// Makes a database with one channel of `bits` bit positions, in a new or empty directory.
    ///
    /// ```no_run
    /// let database = shapedb::Database::create("parts.db", 8192)?;
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn create(path: impl AsRef<Path>, bits: u32) -> Result<Self> {
        let channel = Channel::new(Channel::DEFAULT, bits)?;
        Self::create_with(path, |transaction| transaction.add_channel(channel))
    }

    /// Makes a database from the channels and models that `fill` adds. If it fails, there is none.
    pub fn create_with(
        path: impl AsRef<Path>,
        fill: impl FnOnce(&mut Transaction) -> Result<()>,
    ) -> Result<Self> {
        OpenOptions::default().create_with(path, fill)
    }

    /// Opens a database. It writes nothing, and reads only the catalogue and the channels.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::default().open(path)
    }

    /// The directory.
    pub fn path(&self) -> &Path {
        &self.store.directory.path
    }

    /// Returns the settings that the database was opened with.
    pub fn get_options(&self) -> OpenOptions {
        let directory = &self.store.directory;
        OpenOptions {
            file_system: directory.get_file_system(),
            lock_timeout: directory.lock_timeout,
        }
    }

    /// Opens the version that [`Snapshot::to_reference`] describes. It fails if a later commit has
    /// removed one of that version's files.
    pub fn open_snapshot(&self, reference: &[u8]) -> Result<Snapshot> {
        Ok(Snapshot::new(Arc::new(self.store.load_latest()?.open_reference(reference)?)))
    }

    /// The last commit, by any process.
    ///
    /// ```no_run
    /// let snapshot = shapedb::Database::open("parts.db")?.snapshot()?;
    /// println!("{} models", snapshot.len());
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn snapshot(&self) -> Result<Snapshot> {
        Ok(Snapshot::new(self.store.load_latest()?))
    }

    /// Begins a transaction, waiting up to the lock timeout if another is in progress.
    ///
    /// ```no_run
    /// # let database = shapedb::Database::open("parts.db")?;
    /// let mut transaction = database.write()?;
    /// transaction.put("bolt", shapedb::SparseCodes::from_rows([[3, 17], [3, 40]])?)?;
    /// transaction.commit()?;
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn write(&self) -> Result<Transaction> {
        let (pending_commit, writer) = self.store.begin_write()?;
        Ok(Transaction::new(pending_commit, Some(writer)))
    }

    /// [`Snapshot::search`] on the last commit.
    pub fn search(
        &self,
        query: &(impl AsRef<[Histogram]> + ?Sized),
        search: impl Into<Search>,
    ) -> Result<Vec<Hit>> {
        self.snapshot()?.search(query, search)
    }

    /// [`Snapshot::search_regions`] on the last commit.
    pub fn search_regions(
        &self,
        query: &Histogram,
        search: impl Into<Search>,
    ) -> Result<Vec<RegionHit>> {
        self.snapshot()?.search_regions(query, search)
    }

    /// [`Snapshot::sum`] on the last commit.
    pub fn sum(&self, key: &str, region: &Region) -> Result<Histogram> {
        self.snapshot()?.sum(key, region)
    }

    /// Rewrites the database without what was removed. It needs space for a second copy.
    pub fn compact(&self) -> Result<()> {
        self.write()?.finish(MergeMode::Full)
    }

    /// Copies the last commit to a new or empty directory, checking it on the way. Writers
    /// continue.
    ///
    /// The copy holds nothing of what was removed or replaced, and has no wider permissions than
    /// this database.
    ///
    /// ```no_run
    /// shapedb::Database::open("parts.db")?.backup("parts-backup.db")?;
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn backup(&self, target: impl AsRef<Path>) -> Result<()> {
        let target = self.get_options().resolve_directory(target.as_ref())?;
        storage::write_backup(&*self.store.load_latest()?, &target)
    }

    /// Copies every model of some shards in one commit, and returns how many. A later shard's model
    /// replaces an earlier one of its key. A shard with another codebook is refused beforehand.
    pub fn merge(&self, shards: &[Snapshot]) -> Result<usize> {
        let mut transaction = self.write()?;
        transaction.merge(shards)?;
        transaction.commit().map(|()| shards.iter().map(Snapshot::len).sum())
    }

    /// Checks every checksum, and that sums and postings agree with the codes. Writers continue.
    pub fn verify(path: impl AsRef<Path>) -> Result<VerifyReport> {
        OpenOptions::default().verify(path)
    }

    /// Rebuilds a damaged database from what can still be read, and keeps the damaged files. It
    /// needs space for a second copy, and leaves a valid database unchanged.
    pub fn repair(path: impl AsRef<Path>) -> Result<RepairReport> {
        OpenOptions::default().repair(path)
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Database").field(&self.path()).finish()
    }
}
