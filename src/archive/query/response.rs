//! The result of any kind of search.

use super::matches::{BallMatch, Match, RegionMatch};
use crate::archive::components::ComponentMatch;
use crate::part_search::{PartHit, PartResults, Placement, UnplacedReason};

/// The result of one query.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SearchResponse {
    /// In descending order of score. All have the variant that the request's kind produces.
    pub hits: Vec<SearchHit>,
    /// Present if a part or scene search placed nothing.
    pub unplaced_reason: Option<UnplacedReason>,
}

impl SearchResponse {
    pub(super) fn from_hits<T>(hits: Vec<T>, variant: fn(T) -> SearchHit) -> Self {
        Self { hits: hits.into_iter().map(variant).collect(), unplaced_reason: None }
    }

    pub(super) fn from_part_results(
        results: PartResults,
        variant: fn(PartHit) -> SearchHit,
    ) -> Self {
        Self { unplaced_reason: results.unplaced_reason, ..Self::from_hits(results.hits, variant) }
    }
}

/// A hit of any kind of search.
#[derive(Clone, Debug, PartialEq)]
pub enum SearchHit {
    /// A model that resembles the query as a whole.
    Model(Match),
    /// A model's most similar ball.
    Ball(BallMatch),
    /// A named region.
    Region(RegionMatch),
    /// A component of an assembly that resembles the query.
    Component(ComponentMatch),
    /// A model that contains the query, or has a similar region.
    Part(PartHit),
    /// A model that appears in the query.
    Scene(PartHit),
}

impl SearchHit {
    /// Returns the model's key.
    pub fn key(&self) -> &str {
        let (Self::Model(Match { key, .. })
        | Self::Ball(BallMatch { key, .. })
        | Self::Region(RegionMatch { key, .. })
        | Self::Component(ComponentMatch { key, .. })
        | Self::Part(PartHit { key, .. })
        | Self::Scene(PartHit { key, .. })) = self;
        key
    }

    /// Returns the score, from 0 to 1.
    pub fn score(&self) -> f64 {
        let (Self::Model(Match { score, .. })
        | Self::Ball(BallMatch { score, .. })
        | Self::Region(RegionMatch { score, .. })
        | Self::Component(ComponentMatch { score, .. })
        | Self::Part(PartHit { score, .. })
        | Self::Scene(PartHit { score, .. })) = self;
        *score
    }

    /// Returns whether the model's file no longer exists.
    pub fn is_missing(&self) -> bool {
        let (Self::Model(Match { is_missing, .. })
        | Self::Ball(BallMatch { is_missing, .. })
        | Self::Region(RegionMatch { is_missing, .. })
        | Self::Component(ComponentMatch { is_missing, .. })
        | Self::Part(PartHit { is_missing, .. })
        | Self::Scene(PartHit { is_missing, .. })) = self;
        *is_missing
    }

    /// Returns the query's pose on the model, if a part or scene search has located it there.
    pub fn placement(&self) -> Option<Placement> {
        match self {
            Self::Part(hit) | Self::Scene(hit) => hit.placement,
            _ => None,
        }
    }
}
