//! Grouping the copies in an archive.

use super::failure::Failure;
use super::handle::{Archive, Stage};
use crate::duplicates::{DuplicateEntry, Phase, SkippedModel, group_copies};
use crate::error::{Error, Result};
use crate::search::Filter;

/// What [`Archive::duplicates`] found.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Duplicates {
    /// Each group has two models or more, and starts with the one that all were compared with.
    pub groups: Vec<Vec<DuplicateEntry>>,
    /// The number of pairs whose surfaces were compared.
    pub compared: usize,
    /// Models whose surfaces could not be compared, and files that changed since they were indexed.
    pub failed: Vec<Failure>,
}

impl Archive {
    /// Groups the models that are copies of one another, among those that a filter admits.
    ///
    /// Each member is checked against its group's first model, surface to surface, so a group
    /// never grows by a chain of near misses. The first model is a regular file outside trash and
    /// snapshot directories whenever the group has one. Several names of one file count once, and a
    /// file whose only copies are missing is in no group.
    pub fn duplicates(&self, filter: Option<&Filter>) -> Result<Duplicates> {
        self.duplicates_within(0.0, filter)
    }

    /// [`Archive::duplicates`], where a group also takes the near copies that deviate from its first
    /// model by at most `tolerance`. That is in millimetres for a model that declares its unit, and
    /// otherwise in the model's coordinates.
    pub fn duplicates_within(&self, tolerance: f64, filter: Option<&Filter>) -> Result<Duplicates> {
        if !(0.0..f64::INFINITY).contains(&tolerance) {
            let cause = format!("{tolerance} is not a finite length of at least 0");
            return Err(Error::invalid("tolerance", cause));
        }
        let report_progress = |phase, completed_count, total| {
            let stage = match phase {
                Phase::InspectingFiles => Stage::Scanning,
                Phase::AnalyzingMeshes => Stage::Sampling,
                Phase::Comparing => Stage::Comparing,
            };
            self.report_progress(stage, completed_count, total)
        };
        let snapshot = self.snapshot()?;
        let filter = self.resolve_filter(&snapshot, filter)?;
        let grouping = group_copies(&snapshot, filter.as_ref(), tolerance, &report_progress)?;
        let to_failure = |SkippedModel { key, cause }| Failure { key, cause };
        let mut failed: Vec<_> = grouping.failed.into_iter().map(to_failure).collect();
        failed.sort();
        failed.dedup();
        Ok(Duplicates { groups: grouping.groups, compared: grouping.compared_count, failed })
    }
}
