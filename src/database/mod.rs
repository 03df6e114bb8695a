//! The public storage layer.

mod batch_search;
mod channels;
#[cfg(feature = "export")]
mod export;
#[cfg(feature = "export")]
mod export_json;
mod handle;
mod model;
mod record_writer;
mod snapshot;
mod stored;
mod transaction;
mod transfer;

pub use handle::{Database, OpenOptions};
pub use model::Model;
pub use snapshot::{DatabaseStats, DiskUsage, Snapshot, SnapshotId};
pub use stored::{NamedRegion, StoredModel};
pub use transaction::Transaction;
