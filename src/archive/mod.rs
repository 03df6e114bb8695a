//! Files in, hits out: [`Archive`] and the types that its calls take and return.

mod channels;
mod eval;
mod handle;
mod index;
mod lookup;
mod merge;
mod origins;
mod query;
mod relocate;
mod remove;
mod rename;
mod retrain;
mod samples;
mod summary;
mod table;
mod tombstones;
mod training;
mod user_data;

pub use crate::duplicates::{Duplicates, Member, Relation};
pub use crate::models::file_status::is_missing;
pub use crate::models::keys::{key_of, path_of};
pub use crate::models::meshes::{MESH_BLOB, mesh_of};
pub use crate::part_search::{Clues, PartHit, Placement};
pub use channels::ChannelSpec;
pub use eval::{Classes, Evaluation, Measures};
pub use handle::{Archive, Progress, Stage, check_filter};
pub use index::{Failure, IndexOptions, IndexReport, model_files, model_files_excluding};
pub use query::{BallMatch, Match, Query, RegionMatch};
pub use relocate::RelocateReport;
pub use retrain::{RetrainOptions, RetrainReport};
pub use samples::sample_parts;
pub use table::AttributeReport;
