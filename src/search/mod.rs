//! Ranking models and regions by their score against a query.

mod balls;
#[cfg(feature = "codebook")]
mod batch;
mod bounds;
mod features;
mod filter;
mod hit;
mod options;
mod pairwise;
mod query;
mod rerank;
mod top_k;

pub use balls::BallHit;
pub(crate) use balls::search_best_balls;
#[cfg(feature = "codebook")]
pub(crate) use batch::search_batch;
pub(crate) use features::{CodeSelection, find_feature_hits};
pub use features::{FeatureHit, FeatureMatch};
pub use filter::{Comparison, Filter};
pub use hit::{Hit, RegionHit};
pub use options::Search;
pub(crate) use query::ResolvedQuery;
pub(crate) use rerank::rerank_by_diffusion;
pub(crate) use top_k::search_top_k;
