//! The verified occurrences of a probe on one model.

use std::rc::Rc;

use super::coarse::Aligner;
use super::host::Host;
use super::verify::{Evidence, Fit, Grade};
use crate::geometry::{Residual, Similarity};

/// A scan of at least this radius, relative to half the model's longest side, shows the whole model.
const WHOLE_MODEL_SCALE: f64 = 0.7;
/// The points by which the overlap of two occurrences is measured.
const OVERLAP_POINT_COUNT: usize = 32;
/// The score of a fit halves its margin above 0.5 at this cost.
const HALF_SCORE_COST: f32 = 0.03;

/// A model on which a probe may be placed.
pub(super) struct Placed<'a> {
    pub host: Rc<Host<'a>>,
    /// One for each occurrence.
    pub fits: Vec<Fit>,
}

impl Placed<'_> {
    pub fn get_grade(&self) -> Grade {
        self.fits.iter().map(|fit| fit.grade).max().unwrap_or(Grade::Rejected)
    }

    pub fn get_cost(&self) -> f32 {
        self.fits.iter().map(|fit| fit.cost).fold(f32::INFINITY, f32::min)
    }
}

impl Aligner<'_> {
    /// Verifies `poses` on a model, best first, and keeps the best fit of each occurrence. Returns
    /// the first fit that was rejected.
    pub fn add_occurrences(
        &self,
        placed: &mut Placed<'_>,
        poses: impl Iterator<Item = Similarity>,
        evidence: Evidence,
    ) -> Option<Fit> {
        let model_index = placed.host.model_index;
        let mut first_rejected = None;
        let mut failure_count = 0;
        for pose in poses {
            if failure_count > 1 + 2 * placed.fits.len() {
                break;
            }
            if self.is_known_occurrence(placed, &pose) {
                continue;
            }
            let fit = self.verify(&placed.host, pose, evidence);
            let Some(fit) = fit.filter(|fit| fit.grade > Grade::Rejected) else {
                first_rejected = first_rejected.or(fit);
                failure_count += 1;
                continue;
            };
            match placed.fits.iter_mut().find(|other| self.is_same_occurrence(other, &fit.pose)) {
                Some(other)
                    if (fit.grade, self.compute_score(&fit, model_index))
                        > (other.grade, self.compute_score(other, model_index)) =>
                {
                    *other = fit
                }
                Some(_) => {}
                None => placed.fits.push(fit),
            }
        }
        first_rejected
    }

    /// Returns whether `pose` is that of a known occurrence, and is not its only unmirrored pose.
    pub fn is_known_occurrence(&self, placed: &Placed<'_>, pose: &Similarity) -> bool {
        let mut fits =
            placed.fits.iter().filter(|fit| pose.is_mirrored() || !fit.pose.is_mirrored());
        fits.any(|fit| self.is_same_occurrence(fit, pose))
    }

    /// Returns the score of a verified fit, from 0.5 to 1.
    pub fn compute_score(&self, fit: &Fit, model_index: usize) -> f64 {
        let rigid_scale = self.library.get_rigid_scale(self.probe, model_index);
        let is_rescaled = (fit.pose.scale / rigid_scale - 1.0).abs() > 0.01;
        // Among equal fits, one at the query's own scale comes first, then one that is not mirrored.
        let penalty = 0.2 * f32::from(is_rescaled) + 0.15 * f32::from(fit.pose.is_mirrored());
        let cost = fit.cost + penalty * (fit.cost + 0.002);
        f64::from(0.5 + 0.5 / (1.0 + cost / HALF_SCORE_COST))
    }

    /// Two poses are one occurrence if they cover mostly the same surface.
    fn is_same_occurrence(&self, fit: &Fit, pose: &Similarity) -> bool {
        if fit.pose.translation.distance(pose.translation) > 1.5 * fit.pose.scale {
            return false;
        }
        // A scan of the whole model occurs once, whichever side of a symmetric model it shows.
        if self.probe.is_point_cloud() && fit.pose.scale > WHOLE_MODEL_SCALE {
            return true;
        }
        let Some(surface) = self.probe.get_sample_surface() else { return true };
        let relative_pose = pose.then(&fit.pose.inverse());
        let residuals = Residual::compute_all(
            &self.probe.points[..OVERLAP_POINT_COUNT],
            surface,
            &relative_pose,
            0.0,
        );
        let max_distance = fit.tolerance + surface.get_disc_radius() / 3.0;
        2 * residuals.iter().filter(|residual| residual.distance < max_distance).count()
            >= residuals.len()
    }
}
