//! Regions of a model: balls, boxes, half-spaces, feature sets and their combinations.

mod bounds;
mod constructors;
#[cfg(feature = "export")]
mod feature_set_json;
#[cfg(feature = "export")]
mod json;
mod tree;

pub use tree::{Region, RegionKind};
