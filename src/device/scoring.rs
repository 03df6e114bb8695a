//! The interface of batch scoring: upper bounds on the scores of many queries against many rows.
#![cfg_attr(not(feature = "gpu"), allow(dead_code))]

use std::any::Any;
use std::sync::Arc;

use crate::codes::Metric;
use crate::error::Result;

/// The nonzero values of a vector by bit position. Each is at most 1.
pub(crate) type SparseVector = Vec<(u32, f32)>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ChannelLayout {
    pub bit_count: u32,
    /// Cosine sums the products of two vectors' values, and intersection sums their minima.
    pub metric: Metric,
}

/// The stored vectors that queries are scored against.
pub(crate) trait RowSource: Sync {
    /// Returns an allocation that identifies this immutable set of rows, for caching.
    fn identity(&self) -> Arc<dyn Any + Send + Sync>;

    fn channels(&self) -> &[ChannelLayout];

    fn row_count(&self) -> usize;

    fn read_vector(&self, row: usize, channel_index: usize) -> Result<SparseVector>;
}

/// A query in one channel. The default stands for a channel that the query lacks.
#[derive(Clone, Debug, Default)]
pub(crate) struct ChannelVector {
    /// The channel's weight in the fused score.
    pub weight: f32,
    pub values: SparseVector,
}

pub(crate) struct CandidateRequest<'a> {
    /// For each query, one vector for each channel of the rows.
    pub queries: &'a [Vec<ChannelVector>],
    /// Whether each row may be a candidate.
    pub is_row_allowed: &'a [bool],
    /// The candidates to list for each query. Rows that are split list this many for each split.
    pub capacity: usize,
}

/// The rows with the largest upper bounds for one query, in no particular order.
#[derive(Clone, Debug, Default)]
pub(crate) struct CandidateList {
    /// Each row's index and the upper bound on its score.
    pub candidates: Vec<(usize, f32)>,
    /// Every allowed row that is not listed scores less than this. 0 if all are listed.
    pub cutoff: f32,
}

pub(crate) trait BoundScorer: Sync {
    /// Returns about how many candidates one query's list has at `capacity`; at least 1.
    fn count_candidates(&self, rows: &dyn RowSource, capacity: usize) -> usize;

    /// Returns one list for each query of `request`.
    fn select_candidates(
        &self,
        rows: &dyn RowSource,
        request: &CandidateRequest<'_>,
    ) -> Result<Vec<CandidateList>>;
}
