//! Part search: which model contains this piece, and where? `docs/part-search.md` has the method.
//!
//! [`index`] builds what a model stores. A search starts in [`stored_models`], and [`locator`] runs
//! its stages: [`hypotheses`] from matching regions, [`coarse`] and [`fine`] registration, and the
//! decision in [`verify`].

mod balls;
mod coarse;
mod comparison;
mod descriptor;
mod fine;
mod fracture;
mod gaps;
mod host;
mod hypotheses;
mod index;
mod index_layout;
mod library;
mod locator;
mod moment_table;
mod occurrences;
mod outcome;
mod part;
mod placed;
mod probe;
mod region_key;
mod region_matches;
mod results;
mod rim;
mod scan;
mod scene;
mod segmentation;
mod shortlist;
mod significance;
mod similar;
mod stored_models;
mod tolerances;
mod triangle_matches;
mod triangle_search;
mod triangles;
mod verify;
mod views;
mod whole_model;

pub(crate) use index::{BLOB_NAMES, build_blobs, build_component_blobs};
pub(crate) use results::PartResults;
pub use results::{BallRegion, Instance, PartHit, Placement, UnplacedReason};
pub(crate) use shortlist::{CHANNEL, FeatureEncoder};
pub(crate) use stored_models::{Goal, PartQuery};
