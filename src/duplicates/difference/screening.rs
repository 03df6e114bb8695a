//! Rejecting a candidate near copy before its topology is analyzed or its search tree is built.

use glam::Vec3;

use super::hypotheses::propose_initial_poses;
use super::sampled_surface::{ShapeSummary, take_prefix};
use crate::duplicates::form::Form;
use crate::duplicates::poses::Handedness;
use crate::geometry::{Icp, Residual, Similarity, SurfaceBvh, find_quantile};
use crate::mesh::Mesh;

/// The points that score each hypothesis, the hypotheses that are aligned, and the points of ICP.
const SCORING_POINT_COUNT: usize = 10;
const ALIGNED_POSE_COUNT: usize = 3;
const ICP_POINT_COUNT: usize = 40;
const ICP_ITERATIONS: usize = 5;
/// Half of a near copy lies within this fraction of the RMS radius after that rough alignment.
const MAX_MEDIAN_RESIDUAL: f32 = 0.015;

/// The model that candidates are screened against.
pub(in crate::duplicates) struct Screen<'a> {
    summary: ShapeSummary<'a>,
    surface: SurfaceBvh,
}

impl<'a> Screen<'a> {
    pub fn new(mesh: &'a Mesh, form: Form) -> Option<Self> {
        let surface = SurfaceBvh::from_mesh_in_ball(mesh, Vec3::ZERO, f32::INFINITY)?;
        Some(Self { summary: ShapeSummary::new(mesh, form), surface })
    }

    /// Returns whether half of `mesh` can be put near the model, or within `tolerance` of it, which
    /// is in the coordinates of `mesh`.
    pub fn admits(&self, mesh: &Mesh, form: Form, tolerance: f64) -> bool {
        let candidate = ShapeSummary::new(mesh, form);
        let max_median = MAX_MEDIAN_RESIDUAL * candidate.radius + (tolerance / mesh.scale()) as f32;
        let compute_residuals = |count: usize, pose: &Similarity| {
            let points = take_prefix(&candidate.samples, count);
            let residuals = Residual::compute_all(points, &self.surface, pose, 0.0);
            residuals.into_iter().map(|residual| residual.compute_cost(2.0 * max_median))
        };
        let scale = candidate.compute_rigid_scale(&self.summary);
        let mut poses = propose_initial_poses(&candidate, &self.summary, Handedness::Same, scale);
        // The bits of non-negative floats have the order of their values.
        poses.sort_by_cached_key(|pose| {
            compute_residuals(SCORING_POINT_COUNT, pose).map(f32::sqrt).sum::<f32>().to_bits()
        });
        let icp = Icp {
            max_iterations: ICP_ITERATIONS,
            allows_scaling: false,
            precision: max_median / 2.0,
            normal_weight: 2.0 * max_median,
        };
        poses.into_iter().take(ALIGNED_POSE_COUNT).any(|pose| {
            let points = take_prefix(&candidate.samples, ICP_POINT_COUNT);
            let pose = icp.refine(points, &self.surface, pose);
            find_quantile(compute_residuals(2 * ICP_POINT_COUNT, &pose), 0.5) <= max_median
        })
    }
}
