//! Creating, opening and maintaining a database.

use std::path::PathBuf;
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes};
use shapedb::OpenOptions;

use crate::arrays::Object;
use crate::channel::Channel;
use crate::errors::{Result, closed_handle_error, convert_to_unsigned, invalid_argument_error};
use crate::pickling::{Reduced, reduce_to_method, reduce_with_keywords};
use crate::reader::{Reader, Source, extract_snapshot};
use crate::results::record;
use crate::threads::run_without_gil;
use crate::transaction::Transaction;

/// A view of a database that no later commit changes.
#[pyclass(frozen, extends = Reader, module = "shapedb")]
pub struct Snapshot;

impl Snapshot {
    fn wrap(py: Python<'_>, snapshot: shapedb::Snapshot) -> Result<Bound<'_, Self>> {
        Ok(Bound::new(py, Reader::from_source(Source::Snapshot(snapshot)).add_subclass(Self))?)
    }
}

#[pymethods]
impl Snapshot {
    /// Pickles as a reference to this version's files. Loading fails if a commit has removed one.
    fn __reduce__<'py>(slf: &Bound<'py, Self>) -> Result<Reduced<'py>> {
        let snapshot = slf.as_super().get().get_snapshot()?;
        let reference = PyBytes::new(slf.py(), &snapshot.to_reference()?);
        reduce_to_method::<Self>(slf.py(), "_restore", (snapshot.path().as_os_str(), reference))
    }

    #[staticmethod]
    fn _restore<'py>(py: Python<'py>, path: PathBuf, reference: &[u8]) -> Result<Bound<'py, Self>> {
        let snapshot =
            run_without_gil(py, || Ok(shapedb::Database::open(path)?.open_snapshot(reference)?))?;
        Self::wrap(py, snapshot)
    }
}

/// A directory of models, their codes and their regions, for one writer and any number of readers.
#[pyclass(frozen, extends = Reader, module = "shapedb")]
pub struct Database;

impl Database {
    pub fn wrap(py: Python<'_>, database: shapedb::Database) -> Result<Bound<'_, Self>> {
        Ok(Bound::new(py, Reader::from_source(Source::Database(database)).add_subclass(Self))?)
    }
}

fn get_database(handle: &Bound<'_, Database>) -> Result<shapedb::Database> {
    match handle.as_super().get().get_source()? {
        Source::Database(database) => Ok(database),
        Source::Snapshot(_) => Err(closed_handle_error("database")),
    }
}

fn format_errors(errors: &[shapedb::Error]) -> Vec<String> {
    errors.iter().map(ToString::to_string).collect()
}

#[pymethods]
impl Database {
    /// Creates a database in a new or empty directory: with one channel of `bits`, or with `channels`.
    #[staticmethod]
    #[pyo3(signature = (path, bits=None, *, channels=None))]
    fn create<'py>(
        py: Python<'py>,
        path: PathBuf,
        bits: Option<i128>,
        channels: Option<Vec<Py<Channel>>>,
    ) -> Result<Bound<'py, Self>> {
        let database = run_without_gil(py, || match (bits, &channels) {
            (Some(bits), None) => {
                Ok(shapedb::Database::create(path, convert_to_unsigned("bits", bits)?)?)
            }
            (None, Some(channels)) => Ok(shapedb::Database::create_with(path, |transaction| {
                channels
                    .iter()
                    .try_for_each(|channel| transaction.add_channel(channel.get().0.clone()))
            })?),
            _ => Err(invalid_argument_error("bits", "give exactly one of bits and channels")),
        });
        Self::wrap(py, database?)
    }

    /// Opens a database. A write waits `lock_timeout` seconds for another writer, then raises `BusyError`.
    #[staticmethod]
    #[pyo3(signature = (path, *, lock_timeout=5.0))]
    fn open(py: Python<'_>, path: PathBuf, lock_timeout: f64) -> Result<Bound<'_, Self>> {
        let lock_timeout = Duration::try_from_secs_f64(lock_timeout)
            .map_err(|error| invalid_argument_error("lock_timeout", error))?;
        let database = run_without_gil(py, || {
            log::debug!("opening the database at {}", path.display());
            Ok(OpenOptions { lock_timeout, ..OpenOptions::default() }.open(path)?)
        })?;
        Self::wrap(py, database)
    }

    /// Creates a database in a new or empty directory from a file that `export` wrote.
    #[staticmethod]
    fn from_export(py: Python<'_>, path: PathBuf, file: PathBuf) -> Result<Bound<'_, Self>> {
        Self::wrap(
            py,
            run_without_gil(py, || Ok(shapedb::Database::import_from_file(path, file)?))?,
        )
    }

    /// Checks every checksum, and that sums and postings agree with the codes.
    #[staticmethod]
    fn verify(py: Python<'_>, path: PathBuf) -> Result<Object<'_>> {
        let report = run_without_gil(py, || Ok(shapedb::Database::verify(path)?))?;
        let faults = format_errors(&report.faults);
        Ok(record!(py, "VerifyReport", faults.is_empty(), report.models, report.bytes, faults))
    }

    /// Rebuilds a damaged database from what can be read, and keeps the damaged files.
    #[staticmethod]
    fn repair(py: Python<'_>, path: PathBuf) -> Result<Object<'_>> {
        let report = run_without_gil(py, || Ok(shapedb::Database::repair(path)?))?;
        let faults = format_errors(&report.faults);
        Ok(record!(
            py,
            "RepairReport",
            faults,
            report.saved,
            report.lost,
            report.notes,
            report.originals
        ))
    }

    /// The directory.
    #[getter]
    fn path(slf: &Bound<'_, Self>) -> Result<PathBuf> {
        Ok(get_database(slf)?.path().to_owned())
    }

    /// Returns a snapshot of the last commit by any process.
    fn snapshot<'py>(slf: &Bound<'py, Self>) -> Result<Bound<'py, Snapshot>> {
        Snapshot::wrap(slf.py(), slf.as_super().get().get_snapshot()?)
    }

    /// Begins a transaction. Its `with` block commits, unless it raises.
    fn write(slf: &Bound<'_, Self>) -> Result<Transaction> {
        let database = get_database(slf)?;
        run_without_gil(slf.py(), || Ok(Transaction::new(database.write()?)))
    }

    /// Rewrites the database without what was removed.
    fn compact(slf: &Bound<'_, Self>) -> Result<()> {
        let database = get_database(slf)?;
        run_without_gil(slf.py(), || Ok(database.compact()?))
    }

    /// Copies the last commit to a new or empty directory, without what was removed and with no
    /// wider permissions. Writers are not blocked.
    fn backup(slf: &Bound<'_, Self>, target: PathBuf) -> Result<()> {
        let database = get_database(slf)?;
        run_without_gil(slf.py(), || Ok(database.backup(target)?))
    }

    /// Pickles as the path and `lock_timeout`. Loading opens the database, so the copy can write.
    fn __reduce__<'py>(slf: &Bound<'py, Self>) -> Result<Reduced<'py>> {
        let py = slf.py();
        let database = get_database(slf)?;
        let keywords = [("lock_timeout", database.get_options().lock_timeout.as_secs_f64())];
        let open = py.get_type::<Self>().getattr("open")?;
        reduce_with_keywords(open, (database.path().as_os_str(),), &keywords.into_py_dict(py)?)
    }

    /// Copies every model of some shards (paths or databases) in one commit, and returns how many.
    fn merge(slf: &Bound<'_, Self>, shards: Vec<Object<'_>>) -> Result<usize> {
        let database = get_database(slf)?;
        let shards = shards.iter().map(extract_snapshot).collect::<Result<Vec<_>>>()?;
        run_without_gil(slf.py(), || Ok(database.merge(&shards)?))
    }
}
