//! Searching an archive with a file, a mesh, a stored model or a region of one.
//!
//! Every search takes one path. A [`SearchRequest`] opens a [`Searcher`] on one snapshot, and the
//! searcher answers each [`Query`] with a [`SearchResponse`].

mod histograms;
pub(super) mod matches;
mod regions;
mod request;
mod response;
mod searcher;
mod source;

pub use matches::{BallMatch, Match, RegionMatch};
pub use request::{SearchKind, SearchRequest};
pub use response::{SearchHit, SearchResponse};
pub use searcher::Searcher;
pub use source::{LoadedModel, Query};
