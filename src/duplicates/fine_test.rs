//! Refining a pose until two meshes agree within their measured errors, and measuring the deviation.

use super::projection::{MAX_OUTLIERS, Objective, Projection};
use super::surface::PreparedSurface;
use crate::geometry::{PlaneConstraint, Scaling, Similarity, solve_plane_constraints};

const MAX_FIT_ITERATIONS: usize = 8;
/// The probes of each kind and of each mesh that refine a pose.
const FIT_PROBE_COUNT: usize = 192;
/// A pose with up to this many outliers on each mesh is refined again with more probes, since a few
/// small faces may be all that fixes the rotation of a nearly round part.
const MAX_NEAR_PASS_OUTLIERS: usize = 32;
const DENSE_FIT_PROBE_COUNT: usize = 4096;
/// Copies of one tessellation differ in their counts of vertex probes by at most this fraction.
const MAX_VERTEX_COUNT_DIFFERENCE: f32 = 0.1;
/// Deviations below this fraction of the RMS radius are rounding in single precision, and count as 0.
pub(super) const MIN_DEVIATION: f64 = 1e-5;

pub(super) struct FineTest<'a> {
    pub moving: &'a PreparedSurface<'a>,
    pub fixed: &'a PreparedSurface<'a>,
    pub scaling: Scaling,
    /// The distance that perpendicular normals count as, in the moving surface's local units.
    pub normal_weight: f32,
}

pub(super) struct Fit {
    pub pose: Similarity,
    /// In the moving surface's local units.
    pub max_deviation: f32,
}

impl FineTest<'_> {
    /// Returns the passing pose near `initial_pose` with the smallest deviation, if there is one.
    pub fn run(&self, initial_pose: Similarity) -> Option<Fit> {
        let initial_fit = self.evaluate_pose(initial_pose);
        let is_exact = initial_fit.as_ref().is_some_and(|fit| fit.max_deviation == 0.0);
        if is_exact || self.moving.mesh.is_point_cloud() {
            return initial_fit;
        }
        let vertex_counts = [self.moving, self.fixed].map(|surface| surface.vertex_probes.len());
        let max_difference = MAX_VERTEX_COUNT_DIFFERENCE * vertex_counts[0] as f32;
        let may_share_facets = vertex_counts[0].abs_diff(vertex_counts[1]) as f32 <= max_difference;
        let triangle_fit = may_share_facets
            .then(|| self.refine_pose(initial_pose, Objective::Triangles, FIT_PROBE_COUNT))
            .and_then(|pose| self.evaluate_pose(pose));
        let fits = initial_fit.into_iter().chain(triangle_fit);
        let best_fit = fits.min_by(|a, b| a.max_deviation.total_cmp(&b.max_deviation));
        best_fit.or_else(|| self.fit_true_surfaces(initial_pose))
    }

    fn fit_true_surfaces(&self, initial_pose: Similarity) -> Option<Fit> {
        let pose = self.align_true_surfaces(initial_pose);
        self.evaluate_pose(pose).or_else(|| {
            if !self.passes(pose, MAX_NEAR_PASS_OUTLIERS) {
                return None;
            }
            self.evaluate_pose(self.refine_pose(
                pose,
                Objective::TrueSurfaces,
                DENSE_FIT_PROBE_COUNT,
            ))
        })
    }

    fn passes(&self, pose: Similarity, max_outliers: usize) -> bool {
        let projections = self.create_projections(pose);
        projections.iter().all(Projection::passes_screening)
            && projections.iter().all(|projection| projection.count_outliers() <= max_outliers)
    }

    /// Returns the pose near `pose` in which the true surfaces agree best. Plain ICP is biased
    /// where one mesh cuts far inside the other.
    pub fn align_true_surfaces(&self, pose: Similarity) -> Similarity {
        self.refine_pose(pose, Objective::TrueSurfaces, FIT_PROBE_COUNT)
    }

    fn evaluate_pose(&self, pose: Similarity) -> Option<Fit> {
        let [forward, backward] = self.create_projections(pose);
        // A cloud has no facets, so the coarse test is all that applies to it.
        let passes = self.moving.mesh.is_point_cloud() || self.passes(pose, MAX_OUTLIERS);
        passes.then(|| {
            let deviation =
                forward.measure_deviation().max(backward.measure_deviation() / pose.scale as f32);
            let is_rounding = f64::from(deviation) < MIN_DEVIATION * self.moving.get_radius();
            Fit { pose, max_deviation: if is_rounding { 0.0 } else { deviation } }
        })
    }

    fn create_projections(&self, pose: Similarity) -> [Projection<'_>; 2] {
        let Self { moving, fixed, normal_weight, .. } = *self;
        let scaled_weight = normal_weight * pose.scale as f32;
        [
            Projection { source: moving, target: fixed, pose, normal_weight },
            Projection {
                source: fixed,
                target: moving,
                pose: pose.inverse(),
                normal_weight: scaled_weight,
            },
        ]
    }

    /// Runs symmetric point-to-plane ICP, with each probe weighted by its uncertainty.
    fn refine_pose(
        &self,
        mut pose: Similarity,
        objective: Objective,
        probe_count: usize,
    ) -> Similarity {
        let center = self.moving.moments.center;
        let radius = self.moving.get_radius() as f32;
        let min_step = match objective {
            Objective::Triangles => 0.1 * MIN_DEVIATION * f64::from(radius),
            Objective::TrueSurfaces => 0.3 * f64::from(self.moving.tessellation.precision),
        };
        for _ in 0..MAX_FIT_ITERATIONS {
            let [forward, backward] = self.create_projections(pose);
            let mut constraints = forward.collect_constraints(objective, probe_count);
            // Moving a target has the opposite effect of moving a probe.
            let scale = pose.scale as f32;
            for constraint in backward.collect_constraints(objective, probe_count) {
                constraints.push(PlaneConstraint {
                    plane: backward.pose.transform_points(&[constraint.plane])[0],
                    displacement: -constraint.displacement / scale,
                    weight: constraint.weight * scale * scale,
                });
            }
            let Some(step) = solve_plane_constraints(&constraints, center, radius, self.scaling)
            else {
                break;
            };
            pose = step.transform.then(&pose);
            if step.max_displacement < min_step {
                break;
            }
        }
        pose
    }
}
