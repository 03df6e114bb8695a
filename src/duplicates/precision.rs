//! Coordinate precision: how far rounding in a file may have moved a mesh's vertices.

use glam::{DVec3, Vec3};

use super::form::Form;
use crate::geometry::{EdgeKind, Topology, find_quantile};
use crate::mesh::Mesh;

/// No mesh counts as more precise than this fraction of its RMS radius, which covers the modelling
/// tolerance of CAD kernels and the error of alignment. A thin solid is the exception.
const MIN_PRECISION: f64 = 3e-5;
/// An error that is assumed and not measured is at most this fraction of a solid's smallest spread.
const MAX_THICKNESS_FRACTION: f64 = 0.02;
/// The error of two coordinates printed with six significant digits, relative to the largest one.
const PRINTING_ERROR: f64 = 6e-6;
/// A point rounded to a grid moves by up to 0.87 steps, and both meshes of a pair may be rounded.
const GRID_ERROR_STEPS: f64 = 1.5;
/// A coordinate is on a grid within this many local units, which covers single precision.
const MAX_GRID_RESIDUAL: f64 = 5e-7;
/// Converts the lower quartile of the non-planarity of triangle pairs to a bound on vertex noise.
const NOISE_PER_QUARTILE: f32 = 20.0;

/// How accurate the vertices of a mesh are, in local units.
pub(super) struct VertexErrors {
    /// How far rounding may have moved a vertex.
    pub rounding_error: f32,
    /// How far a vertex may lie from the true surface.
    pub precision: f32,
}

/// The estimates are capped, since a mesh may have round numbers by design, or no planar faces.
pub(super) fn estimate_vertex_errors(topology: &Topology<'_>, form: &Form) -> VertexErrors {
    let mesh = topology.mesh;
    let radius = form.length / mesh.scale();
    let origin = DVec3::from(mesh.to_model([0.0; 3]));
    let printing_error = PRINTING_ERROR * (origin.abs().max_element() / mesh.scale() + 1.0);
    let measured_error = f64::from(NOISE_PER_QUARTILE * measure_non_planarity(topology));
    let is_solid =
        !mesh.is_point_cloud() && topology.filter_edges(EdgeKind::Boundary).next().is_none();
    let max_assumed_error = if is_solid {
        (MAX_THICKNESS_FRACTION * form.get_relative_thickness() * radius).max(printing_error)
    } else {
        f64::INFINITY
    };
    let grid_error =
        (GRID_ERROR_STEPS * find_grid_step(mesh).unwrap_or(0.0)).min(max_assumed_error);
    let max_rounding_error = form.get_max_rounding_error() * radius;
    let rounding_error = printing_error.max(grid_error).max(measured_error).min(max_rounding_error);
    let precision = rounding_error.max((MIN_PRECISION * radius).min(max_assumed_error));
    VertexErrors { rounding_error: rounding_error as f32, precision: precision as f32 }
}

/// Returns the coarsest decimal or quantization grid that holds all vertices, in local units.
/// Rounding to a grid keeps axis-aligned faces planar, so non-planarity does not reveal it.
fn find_grid_step(mesh: &Mesh) -> Option<f64> {
    let exponent = mesh.scale().log10().floor() as i32;
    let decimal_steps = (0..=5).map(|digits| 10f64.powi(exponent - digits) / mesh.scale());
    // Draco and meshoptimizer divide the longest side, of length 2, into 2^bits - 1 steps, and
    // signed integers divide it into 2^bits - 2 or 2^bits.
    let step_counts = (8..=16).flat_map(|bits| [1 << bits, (1 << bits) - 1, (1 << bits) - 2]);
    let quantization_steps = step_counts.map(|count: u32| 2.0 / f64::from(count));
    let vertices = mesh.local_vertices().iter().map(|&vertex| Vec3::from(vertex).as_dvec3());
    let first = vertices.clone().next()?;
    let holds_all_vertices = |&step: &f64| {
        vertices.clone().all(|vertex| {
            let steps = (vertex - first) / step;
            (steps - steps.round()).abs().max_element() * step <= MAX_GRID_RESIDUAL
        })
    };
    decimal_steps.chain(quantization_steps).filter(holds_all_vertices).max_by(f64::total_cmp)
}

/// Returns the lower quartile of how far each triangle is from coplanar with its best neighbor.
/// Most triangles of a CAD mesh are part of a planar face or quadrilateral, so this measures noise.
fn measure_non_planarity(topology: &Topology<'_>) -> f32 {
    let compute_doubled_area = |[a, b, c]: [Vec3; 3]| (b - a).cross(c - a).length();
    let doubled_areas: Vec<f32> =
        topology.mesh.triangle_vertices().map(compute_doubled_area).collect();
    let mut heights = vec![f32::INFINITY; doubled_areas.len()];
    let kinds = [EdgeKind::Coplanar, EdgeKind::Smooth];
    for edge in topology.edges.iter().filter(|edge| kinds.contains(&edge.kind)) {
        let [first, second] = edge.triangles.map(|triangle| triangle as usize);
        let length = topology.get_edge_vector(edge).length();
        let height = edge.angle * doubled_areas[first].min(doubled_areas[second]) / length;
        heights[first] = heights[first].min(height);
        heights[second] = heights[second].min(height);
    }
    heights.retain(|height| height.is_finite());
    find_quantile(heights.into_iter(), 0.25)
}
