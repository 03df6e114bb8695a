//! Copies of a model: in any pose, tessellation and format, scaled or mirrored.

mod alignment;
mod approximate;
mod box_tree;
mod candidates;
mod congruence;
mod contents;
mod distance_lists;
mod file_state;
mod fine_test;
mod form;
mod groups;
mod landmarks;
mod poses;
mod precision;
mod prefilter;
mod progress;
mod projection;
mod proportion_index;
mod ranking;
mod relation;
mod signature;
mod surface;
mod tessellation;
mod tolerances;

pub(crate) use alignment::{Aligner, Alignment};
pub(crate) use contents::SkippedModel;
pub(crate) use form::Form;
pub use groups::DuplicateEntry;
pub(crate) use groups::group_copies;
pub(crate) use progress::Phase;
pub(crate) use proportion_index::{ProportionIndex, ProportionIndexCache};
pub(crate) use ranking::{CopyFinder, QueryModel, RankedHit};
pub use relation::Relation;
pub(crate) use relation::format_deviation;
