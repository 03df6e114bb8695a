//! Fine registration, against a model's mesh.

use std::f64::consts::TAU;

use glam::DMat3;

use super::coarse::{Aligner, COARSE_PRECISION, CoarseFit, Constraint, measure_residual};
use super::host::Host;
use super::hypotheses::Hypothesis;
use super::tolerances::{MAX_CHORD_ERROR, Tolerances};
use crate::geometry::{
    Icp, OrientedPoint, Residual, Similarity, SurfaceBvh, find_quantile, fit_revolution_axis,
};

/// The points of the first few iterations, and of the others.
const INITIAL_GUIDE_COUNT: usize = 64;
const GUIDE_COUNT: usize = 192;
/// A fragment has at least this fraction of its surface on the model.
pub(super) const MIN_FRAGMENT_COVERAGE: f32 = 0.4;
/// A small feature is looked for this far from where the pose puts it.
const FEATURE_DISTANCE: f32 = 0.4;
/// A surface slides about an axis if a rotation moves it off itself by less than this, squared.
const MAX_REVOLUTION_ERROR: f32 = 0.003;
/// The rotations about that axis that are tried, and the points that judge them.
const ROTATION_COUNT: usize = 72;
const ROTATION_POINT_COUNT: usize = 16;

impl Aligner<'_> {
    /// Refines `hypotheses` briefly on the mesh of `host`, and returns them, best first. Unlike the
    /// stored points, the mesh shows small holes.
    pub fn rank_on_host(
        &self,
        host: &Host<'_>,
        hypotheses: &[Hypothesis],
        iteration_count: usize,
    ) -> Vec<CoarseFit> {
        let guides = self.probe.select_guides(INITIAL_GUIDE_COUNT);
        let fits = hypotheses.iter().filter_map(|hypothesis| {
            let surface = host.get_surface(self.probe, &hypothesis.pose)?;
            let pose =
                self.align(&guides, &surface, hypothesis.pose, iteration_count, COARSE_PRECISION);
            let residual = measure_residual(&guides, &surface, &pose);
            Some(CoarseFit { pose, residual, ..CoarseFit::from_hypothesis(hypothesis) })
        });
        let mut fits: Vec<_> = fits.collect();
        fits.sort_by(|a, b| a.residual.total_cmp(&b.residual));
        fits
    }

    /// Refines a coarse `pose`. Returns `None` as soon as it cannot become a fit.
    pub fn register_finely(&self, surface: &SurfaceBvh, pose: Similarity) -> Option<Similarity> {
        let tolerances = Tolerances::new(self.probe);
        let (precision, max_median) = match self.constraint {
            Constraint::Surface => (tolerances.exact, tolerances.exact + MAX_CHORD_ERROR / 2.0),
            Constraint::Outline => (tolerances.outline / 2.0, tolerances.outline / 2.0),
        };
        let guides = self.probe.select_guides(INITIAL_GUIDE_COUNT);
        let pose = self.align(&guides, surface, pose, 5, MAX_CHORD_ERROR.max(precision));
        if find_quantile(measure_distances(&guides, surface, &pose), MIN_FRAGMENT_COVERAGE)
            > max_median
        {
            return None;
        }
        let pose = self.align(&self.probe.select_guides(GUIDE_COUNT), surface, pose, 12, precision);
        Some(if self.constraint == Constraint::Surface {
            self.register_inliers(surface, pose)
        } else {
            pose
        })
    }

    /// Refines `pose` without the points that are far from `surface`: clutter and fracture faces.
    pub fn register_inliers(&self, surface: &SurfaceBvh, mut pose: Similarity) -> Similarity {
        let tolerance = Tolerances::new(self.probe).exact;
        let guides = self.probe.select_guides(GUIDE_COUNT);
        let count_exact =
            |distances: &[f32]| distances.iter().filter(|&&distance| distance <= tolerance).count();
        let mut distances: Vec<_> = measure_distances(&guides, surface, &pose).collect();
        for _ in 0..2 {
            let limit = (2.0 * find_quantile(distances.iter().copied(), MIN_FRAGMENT_COVERAGE))
                .max(tolerance);
            let inliers = guides.iter().zip(&distances).filter(|(_, distance)| **distance <= limit);
            let inliers: Vec<_> = inliers.map(|(guide, _)| *guide).collect();
            let refined = self.align(&inliers, surface, pose, 5, tolerance / 2.0);
            let refined_distances: Vec<_> = measure_distances(&guides, surface, &refined).collect();
            if count_exact(&refined_distances) < count_exact(&distances) {
                break;
            }
            pose = refined;
            distances = refined_distances;
            if inliers.len() == guides.len() {
                break;
            }
        }
        pose
    }

    /// Aligns the small features of a probe that is otherwise in place, like the holes of a plate.
    /// Each point is drawn to surface that faces its way, even from afar.
    pub fn align_features(&self, surface: &SurfaceBvh, pose: Similarity) -> Similarity {
        let icp = Icp {
            max_iterations: 6,
            allows_scaling: false,
            precision: FEATURE_DISTANCE / 4.0,
            normal_weight: FEATURE_DISTANCE,
        };
        icp.refine(&self.probe.select_guides(2 * GUIDE_COUNT), surface, pose)
    }

    /// ICP cannot turn a flange about its bore until the bolt holes line up. If what lies on
    /// `surface` has an axis of revolution, this returns the rotation about it that suits the rest.
    pub fn rotate_about_axis(
        &self,
        surface: &SurfaceBvh,
        pose: Similarity,
        tolerance: f32,
    ) -> Option<Similarity> {
        let guides = self.probe.select_guides(2 * GUIDE_COUNT);
        let mut inliers = Vec::new();
        let mut outliers = Vec::new();
        for (&guide, residual) in
            guides.iter().zip(Residual::compute_all(&guides, surface, &pose, tolerance))
        {
            if residual.distance <= tolerance && residual.cosine > 0.9 {
                &mut inliers
            } else {
                &mut outliers
            }
            .push(guide);
        }
        let (axis, error) = fit_revolution_axis(&inliers);
        if error > MAX_REVOLUTION_ERROR || outliers.is_empty() {
            return None;
        }
        // The salient points come last.
        let outliers = &outliers[outliers.len().saturating_sub(ROTATION_POINT_COUNT)..];
        let rotated = (0..ROTATION_COUNT).map(|step| {
            let rotation = DMat3::from_axis_angle(
                axis.normal.as_dvec3().normalize(),
                TAU * step as f64 / ROTATION_COUNT as f64,
            );
            let rotated =
                Similarity::from_pivot(axis.position.into(), rotation, 1.0, axis.position.into())
                    .then(&pose);
            let residuals = Residual::compute_all(outliers, surface, &rotated, 0.1);
            (
                step,
                rotated,
                residuals.iter().map(|residual| residual.compute_cost(0.1)).sum::<f32>(),
            )
        });
        let (step, rotated, _) = rotated.min_by(|a, b| a.2.total_cmp(&b.2))?;
        (step > 0).then_some(rotated)
    }
}

fn measure_distances(
    points: &[OrientedPoint],
    surface: &SurfaceBvh,
    pose: &Similarity,
) -> impl Iterator<Item = f32> + use<> {
    Residual::compute_all(points, surface, pose, 0.0).into_iter().map(|residual| residual.distance)
}
