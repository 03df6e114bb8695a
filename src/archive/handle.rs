//! Opening an archive, and the state that all its methods share.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use super::lookup::{ModelResolver, find_model};
use crate::database::{Database, OpenOptions, Snapshot, StoredModel, Transaction};
use crate::describe::Descriptor;
use crate::device::Device;
use crate::duplicates::ProportionIndexCache;
use crate::error::{Error, Result};
use crate::fork::run_fork_safe;
use crate::models::details::{MEASURE_NAMES, resolve_measures};
use crate::models::metadata::PATH;
use crate::search::Filter;

/// A database of model files. It reads and describes them, and trains its own codebooks.
///
/// ```no_run
/// use shapedb::archive::{Archive, IndexOptions, Query};
///
/// let archive = Archive::new("parts.shapedb");
/// archive.index(&["models"], &IndexOptions::default())?;
/// for hit in archive.search(&Query::file("bracket.stl")?, 10)? {
///     println!("{:.3} {}", hit.score, hit.key);
/// }
/// # Ok::<(), shapedb::Error>(())
/// ```
#[derive(Clone)]
pub struct Archive {
    path: PathBuf,
    options: OpenOptions,
    database: Arc<OnceLock<Database>>,
    pub(super) descriptors: BTreeMap<String, Arc<dyn Descriptor>>,
    progress_callback: Arc<dyn Fn(Progress) -> bool + Send + Sync>,
    allows_unknown_attributes: bool,
    pub(super) device: Device,
    pub(super) proportion_cache: Arc<ProportionIndexCache>,
}

/// The progress of a long-running call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The current stage.
    pub stage: Stage,
    /// The number of completed steps in this stage.
    pub done: usize,
    /// The total number of steps in this stage, or 0 if it is unknown.
    pub total: usize,
}

/// A stage of a long-running call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Finding files.
    Scanning,
    /// Sampling features for training.
    Sampling,
    /// Training a codebook.
    Training,
    /// Encoding models.
    Encoding,
    /// Adding files.
    Indexing,
    /// Searching with stored models.
    Comparing,
    /// Adding derived data to stored models.
    Upgrading,
}

impl fmt::Display for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        format!("{self:?}").to_lowercase().fmt(formatter)
    }
}

impl Archive {
    /// Returns a handle for `path` without any I/O. The first [`Archive::index`] creates the archive.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self::with_options(path, OpenOptions::default())
    }

    /// [`Archive::new`] with `options` for its database.
    pub fn with_options(path: impl AsRef<Path>, options: OpenOptions) -> Self {
        let path = std::path::absolute(&path).unwrap_or_else(|_| path.as_ref().to_owned());
        Self {
            path,
            options,
            database: Arc::default(),
            descriptors: BTreeMap::new(),
            progress_callback: Arc::new(|_| true),
            allows_unknown_attributes: false,
            device: Device::cpu(),
            proportion_cache: Arc::default(),
        }
    }

    /// Opens the existing archive at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let archive = Self::new(path);
        archive.database()?;
        Ok(archive)
    }

    /// Supplies a custom `descriptor` for `channel`. It cannot be stored, so it is
    /// supplied each time the archive is opened. See [`super::ChannelSpec::custom`].
    pub fn with_descriptor(mut self, channel: &str, descriptor: Arc<dyn Descriptor>) -> Self {
        self.descriptors.insert(channel.to_owned(), descriptor);
        self
    }

    /// Sets the device that trains, encodes and scores batches. Reading and describing models stay
    /// on the CPU. The device is not stored: an archive can be written on one and used on another.
    pub fn with_device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// Sets a `callback` that receives the progress of long-running calls, from any thread. If it
    /// returns false, the call ends with [`Error::Interrupted`]; `index` first commits the models
    /// that it has finished.
    ///
    /// ```
    /// let archive = shapedb::Archive::new("parts.shapedb").with_progress(|progress| {
    ///     eprintln!("{}: {} of {}", progress.stage, progress.done, progress.total);
    ///     true
    /// });
    /// ```
    pub fn with_progress(
        self,
        callback: impl Fn(Progress) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { progress_callback: Arc::new(callback), ..self }
    }

    /// Marks this as one of several archives that are searched together, so that a filter may name
    /// attributes which only the others have.
    pub fn allow_unknown_attributes(self) -> Self {
        Self { allows_unknown_attributes: true, ..self }
    }

    /// Returns whether [`Archive::allow_unknown_attributes`] was applied.
    pub fn allows_unknown_attributes(&self) -> bool {
        self.allows_unknown_attributes
    }

    /// Returns the archive's directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the underlying database, for regions, attributes and maintenance.
    pub fn database(&self) -> Result<&Database> {
        match self.database.get() {
            Some(database) => Ok(database),
            None => {
                self.options.open(&self.path).map(|opened| self.database.get_or_init(|| opened))
            }
        }
    }

    /// Returns a snapshot of the last commit.
    pub fn snapshot(&self) -> Result<Snapshot> {
        self.database()?.snapshot()
    }

    /// Returns the stored model that `name` identifies: a key, or any path to its file.
    pub fn get_model(&self, name: impl AsRef<Path>) -> Result<StoredModel> {
        find_model(&self.snapshot()?, name.as_ref())
    }

    /// Returns `filter` as this archive's methods apply it to `snapshot`: `key` and `path` equal any
    /// path to a model's file, and `length`, `width`, `height` and `volume` are its measures.
    /// Fails as [`check_filter`] does, unless
    /// [`Archive::allow_unknown_attributes`] was applied.
    ///
    /// ```no_run
    /// let archive = shapedb::Archive::open("parts.shapedb")?;
    /// let snapshot = archive.snapshot()?;
    /// let filter = shapedb::Filter::parse("key != models/bolt.stl")?;
    /// let filter = archive.resolve_filter(&snapshot, Some(&filter))?;
    /// let other_keys = snapshot.keys_where(filter.as_ref())?;
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn resolve_filter(
        &self,
        snapshot: &Snapshot,
        filter: Option<&Filter>,
    ) -> Result<Option<Filter>> {
        let Some(filter) = filter else { return Ok(None) };
        if !self.allows_unknown_attributes {
            check_filter(std::slice::from_ref(snapshot), filter)?;
        }
        let resolver = ModelResolver::new(snapshot);
        let find_key = |name: &str| match name {
            "" => Ok(None),
            _ => resolver.find_key(Path::new(name)),
        };
        let filter = filter.with_aliases(&["key", PATH], &find_key)?;
        run_fork_safe(|| resolve_measures(snapshot, filter)).map(Some)
    }

    /// Returns the database, or `None` if it has not been created yet.
    pub(super) fn open_if_exists(&self) -> Result<Option<&Database>> {
        match self.database() {
            Err(Error::NoDatabase { .. }) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Fails as creating the archive would, before any time is spent on training.
    pub(super) fn ensure_empty_directory(&self) -> Result<()> {
        self.options.ensure_empty_directory(&self.path)
    }

    pub(super) fn create_database(
        &self,
        initialize: impl FnOnce(&mut Transaction) -> Result<()>,
    ) -> Result<()> {
        let database = self.options.create_with(&self.path, initialize)?;
        self.database.get_or_init(|| database);
        Ok(())
    }

    /// Calls the progress callback, and fails with [`Error::Interrupted`] if it cancels the call.
    pub(crate) fn report_progress(&self, stage: Stage, done: usize, total: usize) -> Result<()> {
        let should_continue = (self.progress_callback)(Progress { stage, done, total });
        if should_continue { Ok(()) } else { Err(Error::Interrupted) }
    }

    /// Returns a function to call before each of the `total` steps of `stage`, from any thread.
    pub(crate) fn make_progress_counter(
        &self,
        stage: Stage,
        total: usize,
    ) -> impl Fn() -> Result<()> + Sync {
        let done = AtomicUsize::new(0);
        move || self.report_progress(stage, done.fetch_add(1, Ordering::Relaxed), total)
    }
}

/// Fails if `filter` names an attribute that no model of any of `snapshots` has. A misspelt
/// attribute would otherwise match nothing, silently.
pub fn check_filter(snapshots: &[Snapshot], filter: &Filter) -> Result<()> {
    let Some(first_model) = snapshots.iter().flat_map(Snapshot::models).next().transpose()? else {
        return Ok(());
    };
    for name in BTreeSet::from_iter(filter.names()) {
        let mut is_known = MEASURE_NAMES.contains(&name);
        for snapshot in snapshots {
            is_known = is_known || snapshot.any_matches(&Filter::has(name))?;
        }
        if !is_known {
            let names = first_model.attributes().keys().map(String::as_str);
            let examples: Vec<_> =
                names.filter(|name| !name.starts_with('_')).chain(MEASURE_NAMES).collect();
            let examples = examples.join(", ");
            let cause = format!("no model has {name:?}; some attributes are {examples}");
            return Err(Error::invalid_filter(cause));
        }
    }
    Ok(())
}

impl fmt::Debug for Archive {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Archive").field(&self.path).finish()
    }
}
