//! The highlighted surface of a mesh, as a layer to draw over it.

use glam::DVec3;
use rayon::prelude::*;

use super::drawing::{Layer, Role, sample_drawn_points};
use crate::geometry::bisect_longest_edge;
use crate::mesh::{Mesh, SurfacePoints};
use crate::report::Highlight;

/// A sliver is not bisected further once its area is this fraction of the squared resolution.
/// Bisecting slivers until they are short would triple their number for each halving.
const MIN_RELATIVE_AREA: f64 = 0.1;

/// Returns the surface of `mesh` that lies in any of `highlights`.
pub(super) fn build_overlay(role: Role, mesh: &Mesh, highlights: &[Highlight]) -> Layer {
    if let Some(points) = sample_drawn_points(mesh) {
        let is_highlighted = |position: [f32; 3]| {
            highlights.iter().any(|highlight| highlight.contains(position.into()))
        };
        let pairs = points.positions.into_par_iter().zip(points.normals);
        let (positions, normals) = pairs.filter(|pair| is_highlighted(pair.0)).unzip();
        return Layer::from_points(role, mesh, SurfacePoints { positions, normals });
    }
    let triangles = highlights.par_iter().flat_map_iter(|highlight| {
        let mut clipped = Vec::new();
        for triangle in mesh.triangle_vertices() {
            clip_triangle(triangle.map(DVec3::from), highlight, &mut clipped);
        }
        clipped
    });
    Layer::from_triangles(role, mesh, triangles.collect())
}

/// Appends the parts of `triangle` that lie in `highlight` to `output`, and returns whether that is
/// all of it. Such a triangle is appended whole, so only the boundary is finely divided.
fn clip_triangle(
    triangle: [DVec3; 3],
    highlight: &Highlight,
    output: &mut Vec<[[f32; 3]; 3]>,
) -> bool {
    let [a, b, c] = triangle;
    let center = DVec3::from(highlight.center);
    let min_corner = a.min(b).min(c);
    let max_corner = a.max(b).max(c);
    if center.clamp(min_corner, max_corner).distance(center) > f64::from(highlight.radius) {
        return false;
    }
    let resolution = f64::from(highlight.get_resolution());
    let area = (b - a).cross(c - a).length() / 2.0;
    let is_resolved = min_corner.distance(max_corner) <= resolution
        || area <= MIN_RELATIVE_AREA * resolution * resolution;
    let initial_length = output.len();
    let is_covered = if is_resolved {
        highlight.contains(((a + b + c) / 3.0).as_vec3())
    } else {
        bisect_longest_edge(triangle).map(|half| clip_triangle(half, highlight, output))
            == [true; 2]
    };
    if is_covered {
        output.truncate(initial_length);
        output.push(triangle.map(|vertex| vertex.as_vec3().to_array()));
    }
    is_covered
}
