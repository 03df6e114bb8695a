//! Deciding whether two surfaces that are not copies are near copies, overlap, or are unrelated.

use super::measurement::{Measurement, Resolution};
use super::registration::{Registration, ScoredPose};
use super::sampled_surface::SampledSurface;
use crate::duplicates::poses::Handedness;
use crate::duplicates::relation::Relation;
use crate::geometry::{Scaling, Similarity};

/// Near copies share this fraction of their combined area, and deviate by at most the RMS radius.
const MIN_NEAR_COPY_FRACTION: f64 = 0.7;
/// Half of their area is within this fraction of the RMS radius. Meshing leaves less than that,
/// and two models that only look alike leave more.
const MAX_MEDIAN_DEVIATION: f64 = 0.006;
/// Surfaces are also near copies if they deviate nowhere by more than this fraction of the width.
const MAX_UNIFORM_DEVIATION: f64 = 0.1;
/// Under a user's tolerance the fraction is larger, but still keeps different small parts apart.
const MAX_TOLERATED_DEVIATION: f64 = 0.5;
/// Overlapping surfaces share this fraction of their combined area, or the second of either one.
const MIN_OVERLAP_FRACTION: f64 = 0.55;
const MIN_CONTAINED_FRACTION: f64 = 0.8;
/// A coarse pose is refined only if it puts this fraction of the area near the other surface.
const MIN_COARSE_OVERLAP: f32 = 0.6;
/// The distance that counts as near in a coarse pose, as a fraction of the RMS radius.
const COARSE_DISTANCE: f32 = 0.05;
/// A mirrored or scaled pose is preferred only if it has less than this fraction of the cost.
const MAX_TRANSFORMED_COST_RATIO: f32 = 0.5;

/// Returns the measurement of `fixed` against `moving` at the same size and handedness, unless a
/// coarse pose shows that they share little. `tolerance`, in the fixed surface's local units, widens
/// what counts as shared for that purpose.
pub(in crate::duplicates) fn find_near_copy(
    moving: &SampledSurface<'_>,
    fixed: &SampledSurface<'_>,
    tolerance: f64,
) -> Option<Measurement> {
    let registration = Registration { moving, fixed, scaling: Scaling::Fixed };
    let scale = moving.summary.compute_rigid_scale(&fixed.summary);
    let coarse = align_rigidly(&registration, scale)?;
    let max_distance = COARSE_DISTANCE * moving.get_radius() + (tolerance / scale) as f32;
    if registration.estimate_overlap(&coarse.pose, max_distance) < MIN_COARSE_OVERLAP {
        return None;
    }
    Some(Measurement::compute(
        [moving, fixed],
        registration.refine(coarse).pose,
        Resolution::COARSE,
    ))
}

/// Returns the measurement in the best pose, which is mirrored or scaled only if that makes the
/// surfaces near copies and fits much better.
pub(in crate::duplicates) fn find_best_overlap(
    moving: &SampledSurface<'_>,
    fixed: &SampledSurface<'_>,
) -> Option<Measurement> {
    let surfaces = [moving, fixed];
    let rigid = Registration { moving, fixed, scaling: Scaling::Fixed };
    let scaled = Registration { moving, fixed, scaling: Scaling::Free };
    let rigid_scale = moving.summary.compute_rigid_scale(&fixed.summary);
    let radius_ratio = f64::from(fixed.get_radius() / moving.get_radius());
    let mut best = rigid.refine(align_rigidly(&rigid, rigid_scale)?);
    for (registration, handedness, scale) in [
        (&rigid, Handedness::Mirrored, rigid_scale),
        (&scaled, Handedness::Same, radius_ratio),
        (&scaled, Handedness::Mirrored, radius_ratio),
    ] {
        let Some(coarse) = registration.align_coarsely(handedness, scale) else { continue };
        if !coarse.is_better_than(&best) {
            continue;
        }
        let candidate = registration.refine(coarse);
        if candidate.cost < MAX_TRANSFORMED_COST_RATIO * best.cost {
            let measurement = Measurement::compute(surfaces, candidate.pose, Resolution::COARSE);
            if measurement.classify(surfaces) == Relation::NearCopy {
                best = candidate;
            }
        }
    }
    Some(Measurement::compute(surfaces, best.pose, Resolution::FINE))
}

/// Returns the coarse pose. A revision usually keeps the coordinates of its original, so that pose
/// is preferred to any that a symmetry makes equally good.
fn align_rigidly(registration: &Registration<'_>, scale: f64) -> Option<ScoredPose> {
    let [moving, fixed] = [registration.moving, registration.fixed].map(|side| side.prepared.mesh);
    let unit_ratio = scale * fixed.scale() / moving.scale();
    let unmoved = Similarity::to_model(moving)
        .then(&Similarity { scale: unit_ratio, ..Similarity::IDENTITY })
        .then(&Similarity::to_model(fixed).inverse());
    let aligned = registration.align_coarsely(Handedness::Same, scale)?;
    let max_distance = COARSE_DISTANCE * registration.moving.get_radius();
    if registration.estimate_overlap(&unmoved, max_distance) < MIN_COARSE_OVERLAP {
        return Some(aligned);
    }
    let unmoved = registration.score_pose(unmoved);
    Some(if aligned.is_better_than(&unmoved) { aligned } else { unmoved })
}

impl Measurement {
    /// Returns whether surfaces that are within a user's tolerance have anything else in common.
    pub fn is_related_within_tolerance(&self, surfaces: [&SampledSurface<'_>; 2]) -> bool {
        self.max_deviation <= MAX_TOLERATED_DEVIATION * f64::from(surfaces[1].get_width())
            || self.classify(surfaces) != Relation::Unrelated
    }

    /// Returns [`Relation::NearCopy`], [`Relation::Overlapping`] or [`Relation::Unrelated`].
    pub fn classify(&self, [moving, fixed]: [&SampledSurface<'_>; 2]) -> Relation {
        let scale = self.pose.scale as f32;
        let radius = f64::from(fixed.get_radius().min(scale * moving.get_radius()));
        let width = f64::from(fixed.get_width().min(scale * moving.get_width()));
        let shared_fraction = self.compute_shared_fraction();
        let is_contained = |side: usize| {
            self.changed_areas[side] <= (1.0 - MIN_CONTAINED_FRACTION) * self.areas[side]
        };
        let is_close = self.median_deviation <= MAX_MEDIAN_DEVIATION * radius;
        if (is_close && shared_fraction >= MIN_NEAR_COPY_FRACTION && self.max_deviation <= radius)
            || self.max_deviation <= MAX_UNIFORM_DEVIATION * width
        {
            Relation::NearCopy
        } else if (is_close && shared_fraction >= MIN_OVERLAP_FRACTION)
            || is_contained(0)
            || is_contained(1)
        {
            Relation::Overlapping
        } else {
            Relation::Unrelated
        }
    }
}
