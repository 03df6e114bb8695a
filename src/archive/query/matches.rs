//! The hits of whole-model, ball and named-region searches.

use crate::duplicates::Relation;

/// A model that resembles the query as a whole.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Match {
    /// The model's key.
    pub key: String,
    /// The similarity to the query, from 0 to 1.
    pub score: f64,
    /// The model's size over the query's, where both are known; in declared units if both have one.
    pub size_ratio: Option<f64>,
    /// How the model relates to the query, if it is a verified copy.
    pub relation: Option<Relation>,
    /// For a verified copy, the largest distance between it and the aligned query, in the model's
    /// coordinates.
    pub max_deviation: Option<f64>,
    /// Whether the model's file no longer exists.
    pub is_missing: bool,
}

/// The ball of a model that is most similar to the query.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BallMatch {
    /// The model's key.
    pub key: String,
    /// The similarity to the query, from 0 to 1.
    pub score: f64,
    /// The ball's center, in the model's coordinates.
    pub center: [f64; 3],
    /// The ball's radius.
    pub radius: f64,
    /// Whether the model's file no longer exists.
    pub is_missing: bool,
}

/// A named region that resembles the query.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RegionMatch {
    /// The key of the region's model.
    pub key: String,
    /// The region's name.
    pub region: String,
    /// The similarity to the query, from 0 to 1.
    pub score: f64,
    /// Whether the model's file no longer exists.
    pub is_missing: bool,
}
