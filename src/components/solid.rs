//! Distances to a closed surface, and the side that a point is on.

use glam::{DVec3, Vec3};

use crate::geometry::{OrientedPoint, Similarity, SurfaceBvh};
use crate::mesh::Mesh;

/// The offset to the closest point must be within about 25 degrees of the normal there. Otherwise
/// that point is on an edge, where one face's normal does not tell the side.
const MIN_NORMAL_COSINE: f32 = 0.9;

pub(super) struct Solid {
    surface: SurfaceBvh,
    to_local: Similarity,
    /// 1 if the normals point outwards, and otherwise -1.
    orientation: f32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Inside,
    Outside,
    Unknown,
}

#[derive(Clone, Copy)]
pub(super) struct SurfaceOffset {
    /// In model coordinates.
    pub distance: f64,
    pub side: Side,
}

impl Solid {
    pub fn new(mesh: &Mesh) -> Option<Self> {
        let volume: f32 = mesh.triangle_vertices().map(|[a, b, c]| a.cross(b).dot(c)).sum();
        Some(Self {
            surface: SurfaceBvh::from_mesh_in_ball(mesh, Vec3::ZERO, f32::INFINITY)?,
            to_local: Similarity::to_model(mesh).inverse(),
            orientation: volume.signum(),
        })
    }

    /// Measures each of `points`, which are in model coordinates.
    pub fn measure_offsets(&self, points: impl Iterator<Item = DVec3>) -> Vec<SurfaceOffset> {
        let positions = points.map(|point| self.to_local.transform_point(point).as_vec3());
        let queries: Vec<_> =
            positions.map(|position| OrientedPoint { position, normal: Vec3::Z }).collect();
        let (closest_points, _) = self.surface.query_closest_points(&queries, 0.0);
        let offsets = queries.iter().zip(closest_points).map(|(query, closest)| {
            let offset = query.position - closest.position;
            let cosine = self.orientation * offset.normalize_or_zero().dot(closest.normal);
            let side = match cosine {
                _ if cosine.abs() < MIN_NORMAL_COSINE => Side::Unknown,
                ..0.0 => Side::Inside,
                _ => Side::Outside,
            };
            SurfaceOffset { distance: f64::from(offset.length()) / self.to_local.scale, side }
        });
        offsets.collect()
    }
}

/// Returns up to `count` points that are uniform on `mesh`, in model coordinates.
pub(super) fn sample_model_points(mesh: &Mesh, count: usize) -> Vec<DVec3> {
    let positions = mesh.sample(count, 0).positions.into_iter();
    positions.map(|position| mesh.to_model(position).into()).collect()
}
