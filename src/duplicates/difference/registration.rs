//! Finding the pose in which two surfaces share the most.
//!
//! The cost of a residual is its logarithm. That is concave, so a pose that is exact on most of the
//! surface costs less than one that spreads the difference over all of it.

use super::hypotheses::{propose_initial_poses, propose_symmetric_poses};
use super::sampled_surface::{SampledSurface, take_prefix};
use crate::duplicates::poses::Handedness;
use crate::geometry::{Icp, OrientedPoint, Residual, Scaling, Similarity};
use crate::geometry::{find_closest_points, find_quantile};

/// Each round of the cascade scores the remaining hypotheses with more points: the number of
/// points, and of hypotheses that are kept.
const CASCADE: [(usize, usize); 2] = [(12, 24), (48, 4)];
const COARSE_POINT_COUNT: usize = 96;
const FINE_POINT_COUNT: usize = 256;
/// The detail points of each surface among which outliers are sought.
const DETAIL_COUNT: usize = 512;
const ICP_ITERATIONS: usize = 8;
/// Perpendicular normals count as this fraction of the RMS radius.
const NORMAL_WEIGHT: f32 = 0.03;
/// A residual above this fraction of the RMS radius costs no more than that.
const MAX_RESIDUAL: f32 = 0.2;
/// Hypotheses are scored at this fraction of the RMS radius, since none is exact before ICP.
const COARSE_SCALE: f32 = 0.02;
/// Aligned poses are scored at this many rounding errors.
const FINE_SCALE: f32 = 2.0;
/// The weight of a detail point in the cost, where a uniform sample has 1.
const DETAIL_WEIGHT: f32 = 0.5;
/// A residual is an outlier above this many median residuals.
const OUTLIER_MEDIAN_COUNT: f32 = 4.0;
/// The outliers of each surface that score the symmetric poses, and those that propose a shift.
const SCORING_OUTLIER_COUNT: usize = 6;
const SHIFT_COUNT: usize = 6;
/// Faces within 8 degrees of parallel can be shifted onto each other.
const MIN_PARALLEL_COSINE: f32 = 0.99;
/// The symmetric poses that are aligned in one round, and the number of rounds.
const ALTERNATIVE_COUNT: usize = 2;
const MAX_ROUNDS: usize = 4;
/// A pose replaces another only if it costs less than this fraction of it.
const MAX_COST_RATIO: f32 = 0.98;

/// A pose from the moving surface's local coordinates to the fixed one's.
#[derive(Clone, Copy)]
pub(super) struct ScoredPose {
    pub pose: Similarity,
    pub cost: f32,
}

/// Points on the moving surface, and on the fixed one.
type PointSets<'a> = [&'a [OrientedPoint]; 2];

pub(super) struct Registration<'a> {
    pub moving: &'a SampledSurface<'a>,
    pub fixed: &'a SampledSurface<'a>,
    pub scaling: Scaling,
}

impl Registration<'_> {
    /// Returns the best pose that ICP reaches from the initial hypotheses with the given `scale`.
    pub fn align_coarsely(&self, handedness: Handedness, scale: f64) -> Option<ScoredPose> {
        let mut poses =
            propose_initial_poses(&self.moving.summary, &self.fixed.summary, handedness, scale);
        for (point_count, kept_count) in CASCADE {
            let points = [take_prefix(&self.moving.summary.samples, point_count), &[]];
            poses = self.select_poses(poses, points, kept_count);
        }
        let points = take_prefix(&self.moving.summary.samples, COARSE_POINT_COUNT);
        let poses = poses.into_iter().map(|pose| self.run_icp(points, pose));
        let best = self.select_poses(poses.collect(), self.get_samples(COARSE_POINT_COUNT), 1);
        best.first().map(|&pose| self.score_pose(pose))
    }

    /// Returns the fraction of both surfaces' area that `pose` leaves within `max_distance` of the
    /// other, which is in the moving surface's local units.
    pub fn estimate_overlap(&self, pose: &Similarity, max_distance: f32) -> f32 {
        let residuals = self.compute_residuals(self.get_samples(COARSE_POINT_COUNT), pose).concat();
        let near_count = residuals.iter().filter(|&&residual| residual <= max_distance).count();
        near_count as f32 / residuals.len() as f32
    }

    /// Improves a coarse pose by local search over shifts and symmetries.
    pub fn refine(&self, coarse: ScoredPose) -> ScoredPose {
        let mut best = self.align_inliers(coarse);
        for _ in 0..MAX_ROUNDS {
            let alternative = self.find_alternative(&best.pose).map(|pose| self.score_pose(pose));
            match alternative.map(|alternative| self.align_inliers(alternative)) {
                Some(alternative) if alternative.is_better_than(&best) => best = alternative,
                _ => break,
            }
        }
        best
    }

    pub fn score_pose(&self, pose: Similarity) -> ScoredPose {
        let scale = self.get_fine_scale();
        let details = [self.moving, self.fixed]
            .map(|surface| take_prefix(&surface.details, FINE_POINT_COUNT));
        let cost = self.compute_cost(self.get_samples(FINE_POINT_COUNT), &pose, scale)
            + DETAIL_WEIGHT * self.compute_cost(details, &pose, scale);
        ScoredPose { pose, cost }
    }

    /// Runs ICP on the points that are close already, so that the changed ones exert no force.
    fn align_inliers(&self, mut best: ScoredPose) -> ScoredPose {
        let points = [&self.moving.summary.samples, &self.moving.details]
            .map(|points| take_prefix(points, FINE_POINT_COUNT / 2))
            .concat();
        for _ in 0..MAX_ROUNDS {
            let [residuals, _] = self.compute_residuals([&points, &[]], &best.pose);
            let threshold = self.compute_outlier_threshold(&residuals);
            let inliers = select_points(&points, &residuals, |residual| residual <= threshold);
            let aligned = self.score_pose(self.run_icp(&inliers, best.pose));
            let has_converged = !aligned.is_better_than(&best);
            if aligned.cost < best.cost {
                best = aligned;
            }
            if has_converged {
                break;
            }
        }
        best
    }

    /// Returns a symmetric or shifted pose that suits the outliers of `pose` better, if any does.
    fn find_alternative(&self, pose: &Similarity) -> Option<Similarity> {
        let points = [self.moving, self.fixed].map(|side| take_prefix(&side.details, DETAIL_COUNT));
        let residuals = self.compute_residuals(points, pose);
        let threshold = self.compute_outlier_threshold(&residuals.concat());
        let outliers = [0, 1].map(|side| {
            select_points(points[side], &residuals[side], |residual| residual > threshold)
        });
        if outliers.iter().all(Vec::is_empty) {
            return None;
        }
        let [(first_count, first_kept_count), (second_count, _)] = CASCADE;
        let select_mixed = |outlier_count: usize, sample_count: usize| {
            let samples = self.get_samples(sample_count);
            [0, 1].map(|side| [take_prefix(&outliers[side], outlier_count), samples[side]].concat())
        };
        let few = select_mixed(SCORING_OUTLIER_COUNT, first_count / 4);
        let many = select_mixed(second_count / 3, second_count);
        let mut symmetric =
            propose_symmetric_poses(&self.moving.summary, &self.fixed.summary, pose);
        symmetric = self.select_poses(symmetric, [&few[0], &few[1]], first_kept_count / 3);
        symmetric = self.select_poses(symmetric, [&many[0], &many[1]], ALTERNATIVE_COUNT);
        let aligned = symmetric.into_iter().map(|pose| self.run_icp(&many[0], pose));
        let shifted = self.propose_shifts(&outliers[0], pose, threshold);
        let score = |pose| {
            let cost = self.compute_cost([&many[0], &many[1]], &pose, self.get_fine_scale());
            ScoredPose { pose, cost }
        };
        let best = aligned.chain(shifted).map(score).min_by(|a, b| a.cost.total_cmp(&b.cost))?;
        best.is_better_than(&score(*pose)).then_some(best.pose)
    }

    /// Returns the translations of `pose` that put one of `outliers` on a parallel face. ICP cannot
    /// find them where both ends of a lengthened part pull equally.
    fn propose_shifts(
        &self,
        outliers: &[OrientedPoint],
        pose: &Similarity,
        threshold: f32,
    ) -> Vec<Similarity> {
        let outliers = take_prefix(outliers, COARSE_POINT_COUNT);
        let surface = &self.fixed.prepared.nearest;
        let (targets, _) = find_closest_points(outliers, surface, pose, self.moving.get_radius());
        let mut shifts = Vec::new();
        for (point, target) in outliers.iter().zip(targets) {
            let shift = (target.position - point.position).project_onto_normalized(target.normal);
            let is_new = shifts.iter().all(|&other| shift.distance(other) > threshold);
            let is_parallel = point.normal.dot(target.normal).abs() > MIN_PARALLEL_COSINE;
            if is_new && is_parallel && shift.length() > threshold && shifts.len() < SHIFT_COUNT {
                shifts.push(shift);
            }
        }
        let translations = shifts
            .into_iter()
            .map(|shift| Similarity { translation: shift.as_dvec3(), ..Similarity::IDENTITY });
        translations.map(|translation| translation.then(pose)).collect()
    }

    fn run_icp(&self, points: &[OrientedPoint], pose: Similarity) -> Similarity {
        let icp = Icp {
            max_iterations: ICP_ITERATIONS,
            allows_scaling: self.scaling == Scaling::Free,
            precision: self.moving.get_rounding_error(),
            normal_weight: NORMAL_WEIGHT * self.moving.get_radius(),
        };
        icp.refine(points, &self.fixed.prepared.nearest, pose)
    }

    /// Returns the `count` of `poses` that cost the least at the coarse scale.
    fn select_poses(
        &self,
        mut poses: Vec<Similarity>,
        points: PointSets<'_>,
        count: usize,
    ) -> Vec<Similarity> {
        if poses.len() > count {
            let scale = COARSE_SCALE * self.moving.get_radius();
            // The bits of non-negative floats have the order of their values.
            poses.sort_by_cached_key(|pose| self.compute_cost(points, pose, scale).to_bits());
            poses.truncate(count);
        }
        poses
    }

    /// Returns the mean of `ln(1 + residual / scale)`.
    fn compute_cost(&self, points: PointSets<'_>, pose: &Similarity, scale: f32) -> f32 {
        let max_residual = MAX_RESIDUAL * self.moving.get_radius();
        let residuals = self.compute_residuals(points, pose).concat();
        let costs = residuals.iter().map(|residual| (residual.min(max_residual) / scale).ln_1p());
        costs.sum::<f32>() / residuals.len() as f32
    }

    /// Returns each point's distance from the other surface, with the angle between the normals, in
    /// the moving surface's local units.
    fn compute_residuals(&self, points: PointSets<'_>, pose: &Similarity) -> [Vec<f32>; 2] {
        let has_cloud =
            [self.moving, self.fixed].iter().any(|surface| surface.prepared.mesh.is_point_cloud());
        let normal_weight = if has_cloud { 0.0 } else { NORMAL_WEIGHT * self.moving.get_radius() };
        let directions = [(self.fixed, *pose, 1.0), (self.moving, pose.inverse(), pose.scale)];
        [0, 1].map(|side| {
            let (target, pose, scale) = directions[side];
            let weight = normal_weight * scale as f32;
            let residuals =
                Residual::compute_all(points[side], &target.prepared.nearest, &pose, weight);
            // Facets of one curved face meet at small angles, which the square nearly ignores.
            let costs = residuals.iter().map(|residual| {
                let squared_sine = (1.0 - residual.cosine.powi(2)).max(0.0);
                residual.distance.hypot(weight * squared_sine) / scale as f32
            });
            costs.collect()
        })
    }

    fn compute_outlier_threshold(&self, residuals: &[f32]) -> f32 {
        self.get_fine_scale() + OUTLIER_MEDIAN_COUNT * find_quantile(residuals.iter().copied(), 0.5)
    }

    fn get_fine_scale(&self) -> f32 {
        FINE_SCALE * self.moving.get_rounding_error()
    }

    fn get_samples(&self, count: usize) -> PointSets<'_> {
        [self.moving, self.fixed].map(|surface| take_prefix(&surface.summary.samples, count))
    }
}

impl ScoredPose {
    pub fn is_better_than(&self, other: &Self) -> bool {
        self.cost < MAX_COST_RATIO * other.cost
    }
}

fn select_points(
    points: &[OrientedPoint],
    residuals: &[f32],
    is_selected: impl Fn(f32) -> bool,
) -> Vec<OrientedPoint> {
    let pairs = points.iter().zip(residuals);
    pairs.filter(|(_, residual)| is_selected(**residual)).map(|(point, _)| *point).collect()
}
