//! An embedded on-disk database for 3D shape retrieval.
//!
//! [`Archive`] indexes model files, and finds similar models, duplicates and the models that contain
//! a given part. It is built on [`Database`], which stores an application's sparse binary codes,
//! pools them into histograms over any region of a model, and searches the histograms exactly.
//!
//! The library never prints. It emits diagnostics through the `log` crate.

mod error;
mod fork;
pub mod kernel;
mod median_split;
pub mod random;

#[cfg(feature = "geometry")]
mod clusters;
mod codes;
#[cfg(feature = "geometry")]
mod components;
mod database;
#[cfg(feature = "codebook")]
mod device;
#[cfg(feature = "geometry")]
mod duplicates;
#[cfg(feature = "geometry")]
mod evaluation;
#[cfg(feature = "geometry")]
mod geometry;
#[cfg(feature = "geometry")]
mod models;
#[cfg(feature = "geometry")]
mod part_search;
mod search;
mod storage;

#[cfg(feature = "geometry")]
pub mod archive;
#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "codebook")]
pub mod codebook;
#[cfg(feature = "geometry")]
pub mod describe;
#[cfg(feature = "geometry")]
pub mod mesh;
#[cfg(feature = "geometry")]
pub mod report;
#[cfg(feature = "viewer")]
pub mod viewer;

#[cfg(feature = "geometry")]
pub use archive::Archive;
pub use bytes::Bytes;
pub use codes::{Anchor, Anchors, Attributes, Channel, Encoded, Frame, Histogram, Metric};
pub use codes::{GlobalPooling, Region, RegionKind, SparseCodes, Value};
pub use database::{Database, DatabaseStats, DiskUsage, Model, NamedRegion, OpenOptions};
pub use database::{Snapshot, SnapshotId, StoredModel, Transaction};
#[cfg(feature = "codebook")]
pub use device::{Device, GpuOptions};
pub use error::{Error, Result};
pub use fork::run_fork_safe;
#[cfg(feature = "geometry")]
pub use mesh::Mesh;
pub use search::{BallHit, Comparison, FeatureHit, FeatureMatch, Filter, Hit, RegionHit, Search};
pub use storage::{INTERNAL_KEY_PREFIX, RepairReport, Scope, VerifyReport, fs};

/// Runs the guides' examples as tests.
#[cfg(all(doctest, feature = "geometry"))]
#[doc = include_str!("../docs/storage.md")]
#[doc = include_str!("../docs/archive.md")]
#[doc = include_str!("../docs/part-search.md")]
struct Guides;
