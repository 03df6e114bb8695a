//! Passing snapshots and models to another process that runs the same release.

use std::path::Path;
use std::sync::Arc;

use super::handle::OpenOptions;
use super::snapshot::Snapshot;
use super::stored::StoredModel;
use crate::error::{Error, Result};
use crate::storage::Version;

impl Snapshot {
    /// Serializes the list of this version's files, for
    /// [`Database::open_snapshot`](crate::Database::open_snapshot) on the database at
    /// [`Snapshot::path`].
    pub fn to_reference(&self) -> Result<Vec<u8>> {
        self.version.serialize_reference()
    }
}

impl StoredModel {
    /// Serializes the model with its data and its database's channels, to send it to another
    /// process. Use an export to keep it: another release may not read these bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.version.serialize_model(&self.record)
    }

    /// Deserializes the output of [`StoredModel::to_bytes`]. It also returns a snapshot that has the
    /// channels and no models. Neither uses any file.
    pub fn from_bytes(bytes: &[u8]) -> Result<(Self, Snapshot)> {
        let directory = OpenOptions::default().resolve_directory(Path::new("/"))?;
        let (version, record) = Version::deserialize_model(Arc::new(directory), bytes)
            .map_err(|_| Error::invalid("bytes", "the input is not a serialized model"))?;
        let version = Arc::new(version);
        Ok((Self { version: version.clone(), record }, Snapshot::new(version)))
    }
}
