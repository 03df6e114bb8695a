//! The files of a database. `format.md` specifies every byte.
//!
//! A *manifest*, kept in the *catalogue*, lists the immutable *data files* of one *version*.
//! A *segment* is a sorted run of *records*, one for each model. A record refers to its bulk data
//! by *extents*, and a segment's *postings* are its inverted index. A writer builds the next
//! version in a *pending commit*. Search reads a version through the types in `reader`.

mod access;
mod backup;
mod catalogue;
mod codec;
mod creation;
mod directory;
mod encoding;
pub mod fs;
mod lock;
mod manifest;
mod merge;
mod paged;
mod pending_commit;
mod postings;
mod reader;
mod record;
mod repair;
mod salvage;
mod scope;
mod segment;
mod store;
mod transfer;
mod verify;
mod version;

#[cfg(target_endian = "big")]
compile_error!("shapedb reads its little-endian files in place");

pub(crate) use access::CopyPermissions;
pub(crate) use backup::write_backup;
pub(crate) use codec::{pack_codes, pack_histogram, pack_region};
pub(crate) use directory::{Directory, FileKind};
pub(crate) use merge::MergeMode;
pub(crate) use pending_commit::PendingCommit;
pub(crate) use postings::{
    FRACTION_STEPS, FeatureTable, LevelGain, QueryTerms, RowKind, Stripe, compute_code_key,
};
pub(crate) use reader::VersionReader;
pub(crate) use record::{
    ChannelId, CodesEntry, Extent, Record, RecordView, RegionEntry, ValueView,
};
pub use repair::RepairReport;
pub(crate) use repair::repair;
pub use scope::{INTERNAL_KEY_PREFIX, Scope};
pub(crate) use store::{Store, Writer};
pub use verify::VerifyReport;
pub(crate) use verify::verify;
pub(crate) use version::Version;
