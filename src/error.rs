//! The error type of the crate.

use std::io;
use std::path::{Path, PathBuf};

/// The result of any fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The error of any call. Branch on the variant, never on its text, which may change.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An I/O operation failed.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file or directory.
        path: PathBuf,
        /// The operating system's error.
        source: io::Error,
    },
    /// An argument violates a rule or a limit. Nothing was changed. Meshes, queries, regions and
    /// filters have their own variants; [`Error::is_invalid_argument`] covers all five.
    #[error("invalid {parameter}: {cause}")]
    InvalidArgument {
        /// The name of the argument, for display only.
        parameter: &'static str,
        /// The violated rule.
        cause: String,
    },
    /// A mesh is malformed, or a descriptor cannot describe it.
    #[error("invalid mesh: {cause}")]
    InvalidMesh {
        /// The violated rule.
        cause: String,
    },
    /// One query cannot be answered, although others on the same database may be.
    #[error("invalid query: {cause}")]
    InvalidQuery {
        /// The violated rule.
        cause: String,
    },
    /// A region is malformed, or does not apply to the model.
    #[error("invalid region: {cause}")]
    InvalidRegion {
        /// The violated rule.
        cause: String,
    },
    /// A filter is malformed, or names an unknown attribute.
    #[error("invalid filter: {cause}")]
    InvalidFilter {
        /// The violated rule. For a syntax error, further lines mark the position.
        cause: String,
    },
    /// No model, region or channel has this name.
    #[error("no {kind} named {name:?}")]
    NotFound {
        /// The kind of the requested item, for display only.
        kind: &'static str,
        /// The requested name.
        name: String,
    },
    /// An input file cannot be used.
    #[error("{}: {cause}", path.display())]
    InvalidFile {
        /// The file.
        path: PathBuf,
        /// Why the file cannot be used.
        cause: String,
    },
    /// There is no database at the path.
    #[error("{}: no shapedb database here", path.display())]
    NoDatabase {
        /// The directory.
        path: PathBuf,
    },
    /// The directory of a new database is not empty.
    #[error("{}: already holds other data; choose a new or empty directory", path.display())]
    DirectoryNotEmpty {
        /// The directory.
        path: PathBuf,
    },
    /// The database was written by a later release.
    #[error(
        "{}: has format version {found}, but this build reads up to {supported}; upgrade shapedb",
        path.display()
    )]
    NewerFormat {
        /// The file that states the version.
        path: PathBuf,
        /// Its version.
        found: u32,
        /// The latest version that this build reads.
        supported: u32,
    },
    /// A file of the database fails its checks.
    #[error(
        "{}: damaged ({cause}); restore a backup or run `shapedb verify --repair`",
        path.display()
    )]
    Corrupted {
        /// The file.
        path: PathBuf,
        /// The check that failed.
        cause: String,
    },
    /// Another writer held the database's lock until the timeout.
    #[error("{}: busy with another writer; try again when it has finished", path.display())]
    LockTimeout {
        /// The database's directory.
        path: PathBuf,
    },
    /// The database's directory or catalogue was moved, deleted or replaced during a write, which
    /// was not committed.
    #[error(
        "{}: the database was moved, deleted or replaced during the write, which was not committed",
        path.display()
    )]
    Replaced {
        /// The database's directory.
        path: PathBuf,
    },
    /// A forked child process tried to write through a handle or transaction of its parent.
    #[error(
        "{}: cannot write through a handle or transaction that was inherited through fork; open \
         the database again in this process",
        path.display()
    )]
    Forked {
        /// The database's directory.
        path: PathBuf,
    },
    /// Codes or a histogram come from a different codebook than the channel's.
    #[error("channel {channel:?} uses another codebook; encode or sum with this database's own")]
    CodebookMismatch {
        /// The channel's name.
        channel: String,
    },
    /// The GPU is unavailable or has failed. Earlier commits are kept.
    #[error("GPU error: {reason}")]
    Device {
        /// What the driver or the build lacks, or how the device failed.
        reason: String,
    },
    /// A transaction was used after one of its writes had failed.
    #[error("an earlier write of this transaction failed; drop it and start another")]
    Poisoned,
    /// The caller's progress callback asked to stop. Earlier commits are kept.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// Returns whether this is [`Error::InvalidArgument`] or the variant of one kind of invalid argument.
    ///
    /// ```
    /// let error = shapedb::Region::ball([0.0; 3], f64::NAN).unwrap_err();
    /// assert!(error.is_invalid_argument());
    /// ```
    pub fn is_invalid_argument(&self) -> bool {
        matches!(
            self,
            Self::InvalidArgument { .. }
                | Self::InvalidMesh { .. }
                | Self::InvalidQuery { .. }
                | Self::InvalidRegion { .. }
                | Self::InvalidFilter { .. }
        )
    }

    pub(crate) fn invalid(parameter: &'static str, cause: impl ToString) -> Self {
        Self::InvalidArgument { parameter, cause: cause.to_string() }
    }

    #[cfg(feature = "geometry")]
    pub(crate) fn invalid_mesh(cause: impl ToString) -> Self {
        Self::InvalidMesh { cause: cause.to_string() }
    }

    pub(crate) fn invalid_query(cause: impl ToString) -> Self {
        Self::InvalidQuery { cause: cause.to_string() }
    }

    pub(crate) fn invalid_region(cause: impl ToString) -> Self {
        Self::InvalidRegion { cause: cause.to_string() }
    }

    pub(crate) fn invalid_filter(cause: impl ToString) -> Self {
        Self::InvalidFilter { cause: cause.to_string() }
    }

    pub(crate) fn device(reason: impl ToString) -> Self {
        Self::Device { reason: reason.to_string() }
    }

    pub(crate) fn not_found(kind: &'static str, name: &str) -> Self {
        Self::NotFound { kind, name: name.to_owned() }
    }

    pub(crate) fn corrupted(path: &Path, cause: impl ToString) -> Self {
        Self::Corrupted { path: path.to_owned(), cause: cause.to_string() }
    }

    /// Converts a not-found I/O error to [`Error::Corrupted`], for a file that the database requires.
    pub(crate) fn missing_is_corruption(self) -> Self {
        match self {
            Self::Io { path, source } if source.kind() == io::ErrorKind::NotFound => {
                Self::corrupted(&path, "it is missing")
            }
            other => other,
        }
    }

    /// Returns a function for `map_err` that adds `path` to an I/O error.
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }
}
