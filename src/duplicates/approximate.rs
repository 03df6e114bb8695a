//! Finding a pose in which a noisy surface or a point cloud coincides with a whole mesh.
//!
//! The search is that of [`CongruenceTest`](super::congruence::CongruenceTest), but it assumes
//! nothing about the moving surface's facets: one tolerance, from its measured noise, applies
//! everywhere.

use super::fine_test::Fit;
use super::poses::{Handedness, propose_rotations};
use super::surface::PreparedSurface;
use crate::geometry::{Icp, OrientedPoint, Residual, Similarity, SurfaceBvh};

/// Enough to sample a feature with 0.5% of the area about 20 times.
const TEST_POINT_COUNT: usize = 4096;
/// The points that rank the hypotheses, and that ICP starts with.
const RANKING_POINT_COUNT: usize = 24;
const ICP_POINT_COUNT: usize = 384;
const ICP_ITERATIONS: usize = 20;
/// The poses that are aligned for each handedness.
const MAX_ATTEMPTS: usize = 8;
/// If the best pose leaves more of a surface off the other, the shapes differ.
const MAX_RETRIED_OUTLIER_FRACTION: f32 = 0.4;
/// The outliers of a failed pose that penalize the remaining hypotheses.
const PENALTY_POINT_COUNT: usize = 8;
/// The tolerance of two exact meshes, and the largest one, as fractions of the RMS radius.
const MIN_TOLERANCE: f32 = 0.004;
const MAX_TOLERANCE: f32 = 0.05;
/// Two meshes of one curved face lie within this many of their chord errors.
const CHORD_ERROR_COUNT: f32 = 2.0;
/// Gaussian noise exceeds this many standard deviations at 1 point in 16,000.
const NOISE_DEVIATION_COUNT: f32 = 4.0;
/// The median absolute difference of two standard normal values.
const MEDIAN_ABSOLUTE_DIFFERENCE: f32 = 0.954;
/// A random sample leaves holes of up to this many disc radii.
const MAX_HOLE_RADII: f32 = 3.0;
/// The fractions of the test points that may be outliers on a mesh and on a point cloud.
const MAX_MESH_OUTLIER_FRACTION: f32 = 0.002;
const MAX_CLOUD_OUTLIER_FRACTION: f32 = 0.005;
/// A revision of a mesh has up to this fraction of its surface shifted, as by a deeper countersink, by
/// up to this fraction of the RMS radius. A face that has no parallel counterpart is another feature.
const MAX_SHIFTED_FRACTION: f32 = 0.03;
const MAX_SHIFT: f32 = 0.02;
/// The points that test a pose before all of them do.
const SCREENING_POINT_COUNT: usize = 128;

pub(super) struct ApproximateTest<'a> {
    moving: &'a PreparedSurface<'a>,
    fixed: &'a PreparedSurface<'a>,
    moving_points: Vec<OrientedPoint>,
    fixed_points: Vec<OrientedPoint>,
    /// In the moving surface's local units.
    tolerance: f32,
}

/// The points that a pose leaves off the other surface.
struct Outliers {
    points: Vec<OrientedPoint>,
    are_on_fixed: bool,
    /// The fraction of all test points that are outliers.
    fraction: f32,
}

impl<'a> ApproximateTest<'a> {
    pub fn new(moving: &'a PreparedSurface<'a>, fixed: &'a PreparedSurface<'a>) -> Self {
        let moving_points = moving.mesh.sample(TEST_POINT_COUNT, 0).to_oriented_points();
        let fixed_points = fixed.mesh.sample(TEST_POINT_COUNT, 0).to_oriented_points();
        let radius = moving.get_radius() as f32;
        let chord_error =
            moving.max_chord_error + fixed.max_chord_error * radius / fixed.get_radius() as f32;
        let noise = if moving.mesh.is_point_cloud() { estimate_noise(&moving_points) } else { 0.0 };
        let tolerance = MIN_TOLERANCE * radius
            + CHORD_ERROR_COUNT * chord_error
            + NOISE_DEVIATION_COUNT * noise;
        let tolerance = tolerance.min(MAX_TOLERANCE * radius);
        Self { moving, fixed, moving_points, fixed_points, tolerance }
    }

    /// Returns a pose that mirrors only if no other passes.
    pub fn run(&self) -> Option<Fit> {
        self.search_poses(Handedness::Same).or_else(|| self.search_poses(Handedness::Mirrored))
    }

    fn search_poses(&self, handedness: Handedness) -> Option<Fit> {
        let Self { moving, fixed, .. } = *self;
        let scale = fixed.get_radius() / moving.get_radius();
        let source = moving.moments.center.as_dvec3();
        let target = fixed.moments.center.as_dvec3();
        let rotations = propose_rotations(moving, fixed, handedness).into_iter();
        let mut hypotheses: Vec<(Similarity, f32)> = rotations
            .map(|rotation| (Similarity::from_pivot(source, rotation, scale, target), 0.0))
            .collect();
        let icp = Icp {
            max_iterations: ICP_ITERATIONS,
            allows_scaling: true,
            precision: self.tolerance / 4.0,
            normal_weight: 0.0,
        };
        let mut icp_points = self.moving_points.chunks(ICP_POINT_COUNT).next()?.to_vec();
        let points = icp_points.chunks(RANKING_POINT_COUNT).next()?.to_vec();
        let mut outliers = Outliers { points, are_on_fixed: false, fraction: 0.0 };
        for _ in 0..MAX_ATTEMPTS {
            for (pose, penalty) in &mut hypotheses {
                let residuals =
                    self.compute_residuals(&outliers.points, outliers.are_on_fixed, pose, 0.0);
                *penalty += residuals.iter().map(|residual| residual.distance).sum::<f32>();
            }
            let best = (0..hypotheses.len())
                .min_by(|&a, &b| hypotheses[a].1.total_cmp(&hypotheses[b].1))?;
            let screening_points = self.moving_points.chunks(SCREENING_POINT_COUNT).next()?;
            let pose = icp.refine(screening_points, &fixed.nearest, hypotheses.swap_remove(best).0);
            if !self.is_plausible(&pose) {
                return None;
            }
            let pose = icp.refine(&icp_points, &fixed.nearest, pose);
            match self.verify_pose(pose) {
                Ok(fit) => return Some(fit),
                Err(worst) if worst.fraction > MAX_RETRIED_OUTLIER_FRACTION => return None,
                Err(worst) => outliers = worst,
            }
            if !outliers.are_on_fixed {
                icp_points.extend(&outliers.points);
            }
        }
        None
    }

    /// Returns the test points of each surface, whether they are on the fixed one, and their tolerance.
    fn list_sides(&self) -> [(&[OrientedPoint], bool, f32); 2] {
        let hole_radius = MAX_HOLE_RADII * self.moving.nearest.get_disc_radius();
        [
            (&self.moving_points, false, self.tolerance),
            (&self.fixed_points, true, self.tolerance + hole_radius),
        ]
    }

    /// Returns whether most of each surface is near the other, judging by a few points.
    fn is_plausible(&self, pose: &Similarity) -> bool {
        self.list_sides().into_iter().all(|(points, are_on_fixed, tolerance)| {
            let points = &points[..points.len().min(SCREENING_POINT_COUNT)];
            let residuals = self.compute_residuals(points, are_on_fixed, pose, 0.0);
            let outliers = residuals.iter().filter(|residual| residual.distance > 2.0 * tolerance);
            outliers.count() as f32 <= MAX_RETRIED_OUTLIER_FRACTION * points.len() as f32
        })
    }

    /// Tests each surface against the other. On failure, returns the worst outliers.
    fn verify_pose(&self, pose: Similarity) -> Result<Fit, Outliers> {
        let max_fraction = match self.moving.mesh.is_point_cloud() {
            true => MAX_CLOUD_OUTLIER_FRACTION,
            false => MAX_MESH_OUTLIER_FRACTION,
        };
        let mut max_deviation = 0.0f32;
        for (points, are_on_fixed, tolerance) in self.list_sides() {
            let residuals = self.compute_residuals(points, are_on_fixed, &pose, 0.0);
            let distances = residuals.iter().map(|residual| residual.distance);
            let (mut inliers, mut outliers): (Vec<_>, Vec<_>) =
                std::iter::zip(distances, points).partition(|&(distance, _)| distance <= tolerance);
            if outliers.len() as f32 <= MAX_SHIFTED_FRACTION * points.len() as f32 {
                inliers.extend(
                    outliers.extract_if(.., |&mut (_, point)| {
                        self.is_shifted(point, are_on_fixed, &pose)
                    }),
                );
            }
            if outliers.len() as f32 > max_fraction * points.len() as f32 {
                outliers.sort_by(|a, b| b.0.total_cmp(&a.0));
                let worst = outliers.iter().take(PENALTY_POINT_COUNT).map(|&(_, point)| *point);
                return Err(Outliers {
                    points: worst.collect(),
                    are_on_fixed,
                    fraction: outliers.len() as f32 / points.len() as f32,
                });
            }
            if tolerance == self.tolerance {
                max_deviation = inliers.iter().map(|inlier| inlier.0).fold(max_deviation, f32::max);
            }
        }
        Ok(Fit { pose, max_deviation })
    }

    /// Returns whether the other mesh has a face that is parallel to that of `point`, and near it.
    fn is_shifted(&self, point: &OrientedPoint, is_on_fixed: bool, pose: &Similarity) -> bool {
        let max_shift = MAX_SHIFT * self.moving.get_radius() as f32;
        let residuals = self.compute_residuals(&[*point], is_on_fixed, pose, 2.0 * max_shift);
        !self.moving.mesh.is_point_cloud()
            && residuals[0].compute_cost(2.0 * max_shift) <= max_shift
    }

    /// Returns the residual of each of `points` on the other surface. Lengths, `normal_weight`
    /// included, are in the moving surface's units.
    fn compute_residuals(
        &self,
        points: &[OrientedPoint],
        are_on_fixed: bool,
        pose: &Similarity,
        normal_weight: f32,
    ) -> Vec<Residual> {
        let (target, pose, factor) = match are_on_fixed {
            true => (self.moving, pose.inverse(), pose.scale.recip() as f32),
            false => (self.fixed, *pose, 1.0),
        };
        let mut residuals =
            Residual::compute_all(points, &target.nearest, &pose, normal_weight / factor);
        residuals.iter_mut().for_each(|residual| residual.distance *= factor);
        residuals
    }
}

/// Returns the standard deviation of a point cloud along its normals, from the distances of some of
/// `points` to the tangent planes of the others.
fn estimate_noise(points: &[OrientedPoint]) -> f32 {
    let (probes, others) = points.split_at(points.len() / 16);
    let Some(surface) = SurfaceBvh::from_points(others) else { return 0.0 };
    let residuals = Residual::compute_all(probes, &surface, &Similarity::IDENTITY, 0.0);
    let mut distances: Vec<f32> =
        residuals.iter().map(|residual| residual.plane_distance).collect();
    distances.sort_by(f32::total_cmp);
    distances.get(distances.len() / 2).map_or(0.0, |median| median / MEDIAN_ABSOLUTE_DIFFERENCE)
}
