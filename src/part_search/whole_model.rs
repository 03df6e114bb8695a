//! Aligning two similar models as wholes, so that a place on one tells the same place on the other.

use glam::{Mat3, Vec3};

use super::descriptor::RegionFrame;
use super::index_layout::PartIndex;
use crate::geometry::{Icp, OrientedPoint, Residual, Similarity, SurfaceBvh};

/// The points that represent a model.
const POINT_COUNT: usize = 256;
/// The points that choose among the alignments of the axes. Twice as many refine the best two.
const GUIDE_COUNT: usize = 24;

/// A small sample of a model.
pub(super) struct WholeModel {
    points: Vec<OrientedPoint>,
    frame: RegionFrame,
}

impl WholeModel {
    pub fn new(index: &PartIndex<'_>) -> Self {
        let points = index.select_points(Vec3::ZERO, f32::INFINITY, POINT_COUNT);
        Self { frame: RegionFrame::fit(&points), points }
    }

    /// Returns the best alignment of the principal axes with those of `target`, refined by ICP, and
    /// its mean residual relative to the model's size.
    pub fn align(&self, target: &Self) -> Option<(Similarity, f32)> {
        let surface = SurfaceBvh::from_points(&target.points)?;
        let normal_weight = 0.2 * self.frame.size;
        let get_prefix = |count: usize| &self.points[..count.min(self.points.len())];
        let measure = |pose: Similarity, points: &[OrientedPoint]| {
            let residuals = Residual::compute_all(points, &surface, &pose, normal_weight);
            let sum: f32 =
                residuals.iter().map(|residual| residual.compute_cost(normal_weight)).sum();
            (pose, sum / points.len() as f32 / self.frame.size)
        };
        let Mat3 { x_axis, y_axis, z_axis } = self.frame.axes;
        // Axes of similar variance may be in either order.
        let orders = [[x_axis, y_axis, z_axis], [y_axis, x_axis, z_axis], [x_axis, z_axis, y_axis]];
        let frames =
            orders.map(|[x, y, z]| RegionFrame { axes: Mat3::from_cols(x, y, z), ..self.frame });
        let poses = frames
            .iter()
            .flat_map(|frame| (0..8).map(|axis_mask| frame.compute_pose(&target.frame, axis_mask)));
        let rotations = poses.filter(|pose| !pose.is_mirrored());
        let mut ranked: Vec<_> =
            rotations.map(|pose| measure(pose, get_prefix(GUIDE_COUNT))).collect();
        ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
        let icp = Icp {
            max_iterations: 4,
            allows_scaling: false,
            precision: normal_weight / 2.0,
            normal_weight,
        };
        let refined = ranked
            .iter()
            .take(2)
            .map(|&(pose, _)| icp.refine(get_prefix(2 * GUIDE_COUNT), &surface, pose));
        refined
            .map(|pose| measure(pose, get_prefix(4 * GUIDE_COUNT)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }
}
