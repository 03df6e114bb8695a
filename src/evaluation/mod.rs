//! Retrieval metrics, and the class labels that rankings are measured against.

mod cla;
mod ground_truth;
mod metrics;

pub(crate) use cla::parse_cla;
pub(crate) use ground_truth::{GroundTruth, Label};
pub use metrics::{Evaluation, RetrievalMetrics};
