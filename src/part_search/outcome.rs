//! What a search of a library found, in the coordinates of the query and of the models.

use super::coarse::{Aligner, Constraint};
use super::locator::Locator;
use super::results::{BallRegion, Placement, UnplacedReason};
use super::verify::Fit;

/// Of hosts that fit equally well, the one with more of the probe's triangle shapes is its source.
/// The others lose up to this fraction of their score, which is less than a change of scale costs.
const TRIANGLE_WEIGHT: f64 = 0.002;

/// A model with verified occurrences.
pub(super) struct HostMatch {
    pub model_index: usize,
    pub score: f64,
    /// Best first, and never empty.
    pub placements: Vec<Placement>,
}

/// A model with a region that only resembles the query.
pub(super) struct SimilarMatch {
    pub model_index: usize,
    /// From 0 to 1.
    pub score: f64,
    pub region: BallRegion,
}

/// Both lists are in descending order of score, and no model is in both.
#[derive(Default)]
pub(super) struct Outcome {
    pub hosts: Vec<HostMatch>,
    pub similar: Vec<SimilarMatch>,
    pub unplaced_reason: Option<UnplacedReason>,
}

impl Aligner<'_> {
    pub fn build_placement(&self, fit: &Fit, model_index: usize) -> Placement {
        let model = &self.library.models[model_index];
        let pose = fit.pose.then(&model.index.to_model);
        let transform = self.probe.to_query.inverse().then(&pose);
        Placement {
            transform: transform.to_matrix(),
            scale: transform.scale / model.unit_ratio,
            mirrored: transform.is_mirrored(),
            coverage: fit.coverage.into(),
            max_deviation: f64::from(fit.max_deviation) * pose.scale,
            center: pose.translation.into(),
            radius: f64::from(self.probe.extent) * pose.scale,
        }
    }
}

impl Locator<'_> {
    /// Returns the placed models, best first.
    pub fn list_hosts(&self) -> Vec<HostMatch> {
        let aligner = self.create_aligner(Constraint::Surface);
        let evidences = self.placed.keys().filter_map(|index| self.triangle_evidence.get(index));
        let max_evidence = evidences.copied().fold(0.0, f32::max);
        let hosts = self.placed.iter().map(|(&model_index, placed)| {
            let mut fits: Vec<_> = placed
                .fits
                .iter()
                .map(|fit| (aligner.compute_score(fit, model_index), fit))
                .collect();
            fits.sort_by(|a, b| b.0.total_cmp(&a.0));
            let placements =
                fits.iter().map(|(_, fit)| aligner.build_placement(fit, model_index)).collect();
            let evidence = self.triangle_evidence.get(&model_index).copied().unwrap_or(0.0);
            let penalty = TRIANGLE_WEIGHT * f64::from(max_evidence - evidence);
            HostMatch { model_index, score: fits[0].0 * (1.0 - penalty), placements }
        });
        let mut hosts: Vec<_> = hosts.collect();
        hosts.sort_by(|a, b| b.score.total_cmp(&a.score));
        hosts
    }
}
