//! The one mutable file: a redb database that holds the current manifest.
//!
//! Readers never open the file through redb. They check a copy in memory, which also recovers
//! from a killed writer and works on read-only media.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use redb::backends::InMemoryBackend;
use redb::{BackendError, ReadableDatabase, ReadableTable, StorageBackend, TableDefinition};

use super::directory::{CATALOGUE, CATALOGUE_LOCK, Directory, is_absent, read_prefix};
use super::fs::{File, FileId, OpenMode};
use super::lock::{Lock, LockMode};
use super::manifest::Manifest;
use crate::error::{Error, Result};

const MANIFEST_TABLE: TableDefinition<'_, u64, &[u8]> = TableDefinition::new("manifest");
/// redb's header, which holds both commit slots and so changes with every commit.
const HEADER_BYTES: u64 = 320;
const CACHE_BYTES: usize = 1 << 20;
/// Far above the manifest of a hundred million models.
const MAX_CATALOGUE_BYTES: u64 = 1 << 30;
/// The lock is held for one sync or one open, so only a stopped process keeps it this long.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);

/// Equal for two readings only if they are of one file, and nothing was committed between them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Fingerprint {
    header: Vec<u8>,
    /// Distinguishes the catalogue from an identical copy that has replaced it.
    pub file_id: Option<FileId>,
}

impl Fingerprint {
    fn from_file(file: &mut dyn File) -> io::Result<Self> {
        Ok(Self { header: read_prefix(file, HEADER_BYTES)?, file_id: file.get_id()? })
    }
}

pub(super) fn read_fingerprint(directory: &Directory) -> io::Result<Fingerprint> {
    Fingerprint::from_file(&mut *directory.fs.open(&directory.get_path(CATALOGUE), OpenMode::Read)?)
}

fn lock_catalogue(directory: &Directory, mode: LockMode) -> Result<Lock> {
    Lock::acquire(directory, CATALOGUE_LOCK, mode, LOCK_TIMEOUT)
}

/// Calls `load` with the manifest and the catalogue's identifier, while no commit can replace the
/// files that the manifest lists.
pub(super) fn read_manifest<T>(
    directory: &Directory,
    load: impl FnOnce(Manifest, Option<FileId>) -> Result<T>,
) -> Result<(Fingerprint, T)> {
    let mut lock = match lock_catalogue(directory, LockMode::Shared) {
        Err(Error::Io { path, source, .. }) if source.kind() == ErrorKind::NotFound => {
            log::warn!(
                "reading without the missing {}; the next commit recreates it",
                path.display()
            );
            None
        }
        lock => Some(lock?),
    };
    let path = directory.get_path(CATALOGUE);
    let contents = directory.fs.open(&path, OpenMode::Read);
    let contents = contents
        .and_then(|mut file| Ok((read_prefix(&mut *file, MAX_CATALOGUE_BYTES)?, file.get_id()?)));
    let (bytes, file_id) =
        contents.map_err(Error::io(&path)).map_err(Error::missing_is_corruption)?;
    let stored = read_from_memory_copy(&bytes).map_err(|error| Error::corrupted(&path, error))?;
    let manifest = Manifest::from_bytes(&stored, &path)?;
    // redb falls back to the previous commit when the last looks torn; corruption looks the same.
    if let Some(committed) = lock.as_mut().and_then(read_committed_generation)
        && committed > manifest.generation
    {
        let cause = format!(
            "the last commit is lost: expected generation {committed}, found {}",
            manifest.generation
        );
        return Err(Error::corrupted(&path, cause));
    }
    let header = bytes.iter().take(HEADER_BYTES as usize).copied().collect();
    Ok((Fingerprint { header, file_id }, load(manifest, file_id)?))
}

fn read_from_memory_copy(bytes: &[u8]) -> Result<Vec<u8>, redb::Error> {
    let copy = InMemoryBackend::new();
    copy.set_len(bytes.len() as u64).map_err(redb::StorageError::from)?;
    copy.write(0, bytes).map_err(redb::StorageError::from)?;
    let database = open_redb(copy)?;
    let table = database.begin_read()?.open_table(MANIFEST_TABLE)?;
    Ok(table.get(0)?.map_or_else(Vec::new, |manifest| manifest.value().to_vec()))
}

fn open_redb(backend: impl StorageBackend) -> Result<redb::Database, redb::DatabaseError> {
    let mut builder = redb::Builder::new();
    builder.set_cache_size(CACHE_BYTES).set_check_integrity_on_open(true);
    builder.create_with_backend(backend)
}

/// Returns the generation that the lock file records. It is not synced, so it may lag or be torn.
fn read_committed_generation(lock: &mut Lock) -> Option<u64> {
    let mut encoded = [0; 12];
    if let Err(error) = lock.file.read_at(0, &mut encoded) {
        log::debug!("{CATALOGUE_LOCK} records no generation: {error}");
        return None;
    }
    let generation = u64::from_le_bytes(*encoded.first_chunk()?);
    if encoded[..] != encode_generation(generation) {
        log::debug!("ignoring a torn generation in {CATALOGUE_LOCK}");
        return None;
    }
    Some(generation)
}

fn encode_generation(generation: u64) -> Vec<u8> {
    let bytes = generation.to_le_bytes();
    [&bytes[..], &crc32fast::hash(&bytes).to_le_bytes()].concat()
}

/// The catalogue, open for commits. Use it only under the writer's lock.
pub(super) struct Catalogue {
    database: redb::Database,
    backend: Backend,
    /// The file as this handle left it. If it differs, another process has committed since.
    pub fingerprint: Fingerprint,
}

impl Catalogue {
    /// Opens or creates the file, and makes what it says durable.
    pub fn open(directory: &Directory) -> Result<Self> {
        let _lock = lock_catalogue(directory, LockMode::Exclusive)?;
        let path = directory.get_path(CATALOGUE);
        let mut file = directory.fs.open(&path, OpenMode::Write).map_err(Error::io(&path))?;
        // A killed writer's last commit may be readable and yet not on the disk.
        file.sync().map_err(Error::io(&path))?;
        let backend = Backend(Arc::new(Mutex::new(Some(file))));
        let database =
            open_redb(backend.clone()).map_err(|error| convert_redb_error(&path, error.into()))?;
        let mut catalogue = Self { database, backend, fingerprint: Fingerprint::default() };
        catalogue.fingerprint = catalogue.backend.read_fingerprint().map_err(Error::io(&path))?;
        Ok(catalogue)
    }

    /// Fails unless the directory's path still leads to this file, as this handle left it.
    pub fn check_not_replaced(&self, directory: &Directory) -> Result<()> {
        match read_fingerprint(&directory.unpin()) {
            Ok(fingerprint) if fingerprint == self.fingerprint => Ok(()),
            Err(error) if !is_absent(error.kind()) => {
                Err(Error::io(&directory.get_path(CATALOGUE))(error))
            }
            _ => Err(directory.replaced_error()),
        }
    }

    /// After an error the commit may or may not have landed, and the handle must be dropped.
    pub fn commit(&mut self, directory: &Directory, manifest: &Manifest) -> Result<()> {
        let bytes = manifest.to_bytes()?;
        let mut lock = lock_catalogue(directory, LockMode::Exclusive)?;
        let commit = || -> Result<(), redb::Error> {
            let transaction = self.database.begin_write()?;
            transaction.open_table(MANIFEST_TABLE)?.insert(0, &bytes[..])?;
            Ok(transaction.commit()?)
        };
        commit().map_err(|error| convert_redb_error(&directory.get_path(CATALOGUE), error))?;
        // The commit stands whether or not the next two steps succeed.
        if let Err(error) = lock.file.write_at(0, &encode_generation(manifest.generation)) {
            log::warn!(
                "cannot record generation {} in {CATALOGUE_LOCK}: {error}",
                manifest.generation
            );
        }
        self.fingerprint = self.backend.read_fingerprint().unwrap_or_else(|error| {
            log::warn!("cannot read the header of {CATALOGUE}; it will be reopened: {error}");
            Fingerprint::default()
        });
        Ok(())
    }
}

impl Drop for Catalogue {
    fn drop(&mut self) {
        // redb writes as it closes, but by now another process may own the file.
        self.backend.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

fn convert_redb_error(path: &Path, error: redb::Error) -> Error {
    match error {
        redb::Error::Io(source) => Error::io(path)(source),
        redb::Error::Corrupted(cause) => Error::corrupted(path, cause),
        other => Error::io(path)(io::Error::other(other.to_string())),
    }
}

/// Routes redb through the database's file system, until the catalogue is dropped.
#[derive(Clone, Debug)]
struct Backend(Arc<Mutex<Option<Box<dyn File>>>>);

impl Backend {
    fn with_file<T>(&self, call: impl FnOnce(&mut dyn File) -> io::Result<T>) -> io::Result<T> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        call(file.as_deref_mut().ok_or(ErrorKind::NotConnected)?)
    }

    fn call_backend<T>(
        &self,
        call: impl FnOnce(&mut dyn File) -> io::Result<T>,
    ) -> Result<T, BackendError> {
        self.with_file(call).map_err(BackendError::Io)
    }

    fn read_fingerprint(&self) -> io::Result<Fingerprint> {
        self.with_file(Fingerprint::from_file)
    }
}

impl StorageBackend for Backend {
    fn len(&self) -> Result<u64, BackendError> {
        self.call_backend(|file| file.size())
    }

    fn read(&self, offset: u64, output: &mut [u8]) -> Result<(), BackendError> {
        self.call_backend(|file| file.read_at(offset, output))
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.call_backend(|file| file.resize(len))
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.call_backend(|file| file.sync())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.call_backend(|file| file.write_at(offset, data))
    }
}
