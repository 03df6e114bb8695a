//! What a search looks for, and its options.

use crate::search::Search;

/// What a query is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SearchKind {
    /// Whole models. Verified copies of the query rank first.
    Models,
    /// Balls on each model. A hit is a similar area, which need not align with the query.
    Balls,
    /// The named regions of the models.
    Regions,
    /// The components of the assemblies, each as a whole.
    Components,
    /// The surface of each model. A hit contains the query, and has its pose.
    Part {
        /// Whether the query has the size that it has in the model.
        same_scale: bool,
    },
    /// The surface of each model. A hit appears in the query, a scan of several objects.
    Scene {
        /// Whether each model has the size that it has in the scan.
        same_scale: bool,
    },
}

impl SearchKind {
    /// Returns whether this is a part or scene search, whose hits have poses.
    pub fn has_placements(self) -> bool {
        matches!(self, Self::Part { .. } | Self::Scene { .. })
    }
}

/// The settings that all queries of a search have in common.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SearchRequest {
    /// What each query is compared with.
    pub kind: SearchKind,
    /// The number of hits, the minimum score and the filter. Only [`SearchKind::Models`] accepts
    /// `rerank`.
    pub options: Search,
}

impl SearchRequest {
    /// Creates a request. A bare number for `options` is the maximum number of hits.
    pub fn new(kind: SearchKind, options: impl Into<Search>) -> Self {
        Self { kind, options: options.into() }
    }
}
