//! The options that every kind of search takes.

use super::filter::Filter;
use crate::error::{Error, Result};

/// How many hits to return, and which models may be among them. A bare number is a `k`.
#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    /// The maximum number of hits.
    pub k: usize,
    /// Hits that score less are left out.
    pub min_score: f64,
    /// Only models that match are ranked.
    pub filter: Option<Filter>,
    /// Reorders whole-model hits by diffusion over the graph of their nearest neighbours. Other
    /// kinds of search refuse it.
    pub rerank: bool,
    /// Skips the models that are unlikely to be among the best, which is several times faster in a
    /// large database. A few hits may be missed, but every returned score is exact.
    pub approximate: bool,
}

impl Default for Search {
    fn default() -> Self {
        Self { k: 10, min_score: 0.0, filter: None, rerank: false, approximate: false }
    }
}

impl From<usize> for Search {
    fn from(k: usize) -> Self {
        Self { k, ..Self::default() }
    }
}

impl From<&Search> for Search {
    fn from(search: &Search) -> Self {
        search.clone()
    }
}

impl Search {
    /// The same models, without a minimum score or re-ranking: a first stage of `k` candidates.
    pub fn shortlist(&self, k: usize) -> Self {
        Self { k, filter: self.filter.clone(), approximate: self.approximate, ..Self::default() }
    }

    /// Fails if `rerank` is set. `search_kind` names the search that does not support it.
    pub(crate) fn reject_rerank(&self, search_kind: &str) -> Result<()> {
        if !self.rerank {
            return Ok(());
        }
        let cause = format!("only whole-model search supports it, not {search_kind} search");
        Err(Error::invalid("rerank", cause))
    }

    /// Fails unless `min_score` is in the range 0 to 1, as a search by histogram requires.
    pub fn validate(&self) -> Result<()> {
        if (0.0..=1.0).contains(&self.min_score) {
            return Ok(());
        }
        Err(Error::invalid("min_score", format!("{} is outside the range 0 to 1", self.min_score)))
    }
}
