//! The rim of a flat mesh. On a solid, a wall starts there, so the rim can be registered exactly.

use glam::Vec3;

use crate::geometry::{EdgeKind, OrientedPoint, Residual, Similarity, SurfaceBvh, Topology};
use crate::mesh::Mesh;
use crate::random::sample_golden_ratio_sequence;

/// A hole with 2% of the rim's length has five points.
const POINT_COUNT: usize = 256;
/// The surface ends at an edge if it is absent this far beyond it, in local units. Otherwise the
/// edge only lacks a neighbor because of a T-junction.
const STEP_LENGTH: f32 = 1e-3;

/// Returns evenly spread points of the boundary of `mesh`, each with its outward direction as its
/// normal. `surface` is the BVH of `mesh`.
pub(super) fn sample_rim(mesh: &Mesh, surface: &SurfaceBvh) -> Vec<OrientedPoint> {
    let topology = Topology::new(mesh);
    let edges: Vec<_> = topology.filter_edges(EdgeKind::Boundary).collect();
    let steps = edges.iter().map(|edge| {
        let vector = topology.get_edge_vector(edge);
        let midpoint = topology.get_position(edge.vertices[0]) + vector / 2.0;
        let centroid = topology.get_corners(edge.triangles[0]).iter().sum::<Vec3>() / 3.0;
        let normal = (midpoint - centroid).reject_from(vector).normalize_or_zero();
        OrientedPoint { position: midpoint + STEP_LENGTH * normal, normal }
    });
    let steps: Vec<_> = steps.collect();
    let residuals = Residual::compute_all(&steps, surface, &Similarity::IDENTITY, 0.0);
    let mut total_length = 0.0;
    let mut segments = Vec::new();
    for ((edge, step), residual) in edges.into_iter().zip(steps).zip(residuals) {
        if residual.distance > STEP_LENGTH / 2.0 {
            total_length += topology.get_edge_vector(edge).length();
            segments.push((total_length, edge, step.normal));
        }
    }
    let points = (0..POINT_COUNT).filter_map(|index| {
        let offset = total_length * sample_golden_ratio_sequence(index) as f32;
        let &(end, edge, normal) =
            segments.get(segments.partition_point(|segment| segment.0 < offset))?;
        let direction = topology.get_edge_vector(edge).normalize();
        Some(OrientedPoint {
            position: topology.get_position(edge.vertices[1]) - (end - offset) * direction,
            normal,
        })
    });
    points.collect()
}
