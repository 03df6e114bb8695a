//! The results of whole-model and region search.

use super::top_k::ScoredRow;

/// A model that a search found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// The model's key.
    pub key: String,
    /// From 0 to 1.
    pub score: f64,
}

impl From<&ScoredRow<'_>> for Hit {
    fn from(row: &ScoredRow<'_>) -> Self {
        Self { key: row.record.key.to_owned(), score: row.score }
    }
}

/// A named region that a search found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RegionHit {
    /// The key of the region's model.
    pub key: String,
    /// The region's name.
    pub region: String,
    /// From 0 to 1.
    pub score: f64,
}
