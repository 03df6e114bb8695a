//! The dimensions and the volume of a model, which do not depend on its pose.

use glam::{DMat3, DVec3, Vec3};

use super::directions::find_dominant_directions;
use super::moments::Moments;
use crate::mesh::Mesh;

/// The samples from which the directions of the largest faces are found.
const SAMPLE_COUNT: usize = 256;
/// A rotated box is preferred only if its area is below this fraction of the best one so far.
const MAX_AREA_RATIO: f32 = 0.98;
/// A surface is closed if its flux integrals agree within this fraction of its volume.
const MAX_FLUX_ERROR: f64 = 0.01;
/// A smaller volume, in local units, is the rounding error of a sheet.
const MIN_VOLUME: f64 = 1e-7;

/// Returns the sides of a tight box around `mesh`, in descending order and in model coordinates.
/// The box is the smallest along the coordinate axes, the largest faces or the principal axes.
pub(crate) fn compute_dimensions(mesh: &Mesh) -> [f64; 3] {
    let axes = Moments::compute(mesh).axes;
    let mut directions = Vec::new();
    if !mesh.is_point_cloud() {
        directions = find_dominant_directions(&mesh.sample(SAMPLE_COUNT, 0).to_oriented_points());
    }
    let face_count = directions.len();
    directions.extend([axes.x_axis, axes.z_axis]);
    let mut best = measure_box(mesh, Vec3::AXES);
    for (index, &first) in directions.iter().enumerate().take(face_count + 1) {
        for &other in &directions[index + 1..] {
            let normal = first.cross(other);
            // Nearly parallel directions do not determine a frame.
            if normal.length() > 0.1 {
                let second = normal.normalize();
                let sides = measure_box(mesh, [first, second, first.cross(second)]);
                if compute_box_area(sides) < MAX_AREA_RATIO * compute_box_area(best) {
                    best = sides;
                }
            }
        }
    }
    let mut dimensions = (best.as_dvec3() * mesh.scale()).to_array();
    dimensions.sort_by(|a, b| b.total_cmp(a));
    dimensions
}

fn measure_box(mesh: &Mesh, axes: [Vec3; 3]) -> Vec3 {
    let mut min = Vec3::INFINITY;
    let mut max = Vec3::NEG_INFINITY;
    for &vertex in mesh.local_vertices() {
        let position = Vec3::from(axes.map(|axis| axis.dot(vertex.into())));
        min = min.min(position);
        max = max.max(position);
    }
    max - min
}

fn compute_box_area(sides: Vec3) -> f32 {
    2.0 * (sides.x * sides.y + sides.y * sides.z + sides.z * sides.x)
}

/// Returns the volume that `mesh` encloses, in model coordinates, or `None` if it is open or its
/// winding is inconsistent.
///
/// By the divergence theorem, a closed surface has no net area vector, and the integral of position
/// times normal is its volume times the identity. That test accepts T-junctions and fine cracks.
pub(crate) fn compute_volume(mesh: &Mesh) -> Option<f64> {
    let mut net_area = DVec3::ZERO;
    let mut flux = DMat3::ZERO;
    for [a, b, c] in mesh.triangle_vertices().map(|vertices| vertices.map(Vec3::as_dvec3)) {
        let area = (b - a).cross(c - a) / 2.0;
        let centroid = (a + b + c) / 3.0;
        net_area += area;
        flux += DMat3::from_cols(area * centroid.x, area * centroid.y, area * centroid.z);
    }
    let volume = (flux.x_axis.x + flux.y_axis.y + flux.z_axis.z) / 3.0;
    let max_error = MAX_FLUX_ERROR * volume.abs();
    let is_closed =
        net_area.length() <= max_error && flux.abs_diff_eq(DMat3::IDENTITY * volume, max_error);
    (is_closed && volume.abs() > MIN_VOLUME).then(|| volume.abs() * mesh.scale().powi(3))
}
