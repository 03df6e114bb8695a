//! Inserts vertices inside a face, worst triangle first, until the chord error is within tolerance.

use std::collections::BinaryHeap;

use glam::DVec2;
use spade::handles::{FixedFaceHandle, FixedVertexHandle, InnerTag};
use spade::{HasPosition, PositionInTriangulation, Triangulation};

use super::grid::Grid;
use super::patch::Face;
use super::triangulation::{INSERTION_COST, ParameterMesh, Vertex};
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::step::geometry::bounds::{compute_vector_area, measure_segment_distance};
use crate::mesh::read::step::geometry::sampling::{Tolerance, check_vertex_count};

/// Radians that the surface may turn along a side of a triangle.
const MAX_SIDE_ANGLE: f64 = 0.5;
/// The angle limit applies to sides longer than this, in cells, so that creases terminate.
const MIN_ANGLE_LIMITED_LENGTH: f64 = 0.5;
/// Sides shorter than this, in cells, are not split, so that discontinuities terminate.
const MIN_SPLIT_LENGTH: f64 = 1.0 / 256.0;
/// A side that spans several cells may bend within the surface by this fraction of its length.
/// More can fold a triangle over on a flat surface with curved parameter lines.
const MAX_LATERAL_DEVIATION: f64 = 0.1;

/// A triangle that exceeds the tolerance. The derived order ranks by excess.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    /// The bits of a positive float, which have the same order as its value.
    excess_bits: u64,
    corners: [FixedVertexHandle; 3],
    triangle: FixedFaceHandle<InnerTag>,
    /// The ends of the side to split at its midpoint; `None` splits at the centroid.
    side: Option<[FixedVertexHandle; 2]>,
}

pub fn refine_mesh(mesh: &mut ParameterMesh, face: Face, grid: &Grid) -> ParseResult<()> {
    let mut queue = BinaryHeap::new();
    let mut unchecked = mesh.list_interior_faces();
    loop {
        face.budget.consume(unchecked.len() * 4 * face.surface.cost)?;
        queue.extend(
            unchecked.drain(..).filter_map(|triangle| check_triangle(mesh, face, triangle)),
        );
        let Some(candidate) = queue.pop() else { return Ok(()) };
        if get_sorted_corners(mesh, candidate.triangle) != candidate.corners {
            continue;
        }
        face.budget.consume(INSERTION_COST)?;
        check_vertex_count(mesh.cdt.num_vertices())?;
        if let Some(handle) = split_triangle(mesh, face, grid, &candidate) {
            // The triangles round an interior vertex are interior, and are the only ones that changed.
            let triangles =
                mesh.cdt.vertex(handle).out_edges().filter_map(|edge| edge.face().as_inner());
            unchecked.extend(triangles.map(|triangle| triangle.fix()));
        }
    }
}

/// Returns the area of the triangles, less the area of their projections onto the surface.
pub fn measure_excess_area(mesh: &ParameterMesh, face: Face) -> ParseResult<f64> {
    let triangles = mesh.list_interior_faces();
    face.budget.consume(triangles.len() * face.surface.cost)?;
    let excess_areas = triangles.into_iter().map(|handle| {
        let [a, b, c] = mesh.cdt.face(handle).vertices().map(|vertex| *vertex.data());
        let vector_area = compute_vector_area(&[a, b, c].map(|vertex| vertex.surface_position));
        let normal = face.surface.evaluate((a.uv + b.uv + c.uv) / 3.0).compute_normal();
        // The normal is zero at a singular point, which then adds no excess.
        vector_area.length() * normal.length() - vector_area.dot(normal)
    });
    Ok(excess_areas.sum())
}

fn get_sorted_corners(
    mesh: &ParameterMesh,
    triangle: FixedFaceHandle<InnerTag>,
) -> [FixedVertexHandle; 3] {
    let mut corners = mesh.cdt.face(triangle).vertices().map(|vertex| vertex.fix());
    corners.sort_unstable();
    corners
}

/// Returns the new vertex, or `None` if rounding would put it on or across the boundary.
fn split_triangle(
    mesh: &mut ParameterMesh,
    face: Face,
    grid: &Grid,
    candidate: &Candidate,
) -> Option<FixedVertexHandle> {
    let handles = candidate.side.as_ref().map_or(&candidate.corners[..], |side| side);
    let sum: DVec2 = handles.iter().map(|&handle| mesh.cdt.vertex(handle).data().coordinates).sum();
    let vertex = Vertex::on_surface(face, grid, sum / handles.len() as f64);
    let sides = mesh.cdt.face(candidate.triangle).adjacent_edges();
    let mut open_sides = sides.iter().filter(|side| !side.is_constraint_edge());
    let is_interior = match mesh.cdt.locate_with_hint(vertex.position(), handles[0]) {
        PositionInTriangulation::OnFace(triangle) => {
            triangle == candidate.triangle
                || open_sides.any(|side| side.rev().face().fix().as_inner() == Some(triangle))
        }
        PositionInTriangulation::OnEdge(edge) => {
            open_sides.any(|side| side.fix().as_undirected() == edge.as_undirected())
        }
        _ => false,
    };
    is_interior.then(|| mesh.cdt.insert_with_hint(vertex, handles[0]).ok())?
}

/// Returns the chord error at the middle of a side, and its ratio to the tolerance.
fn measure_side(face: Face, start: &Vertex, end: &Vertex) -> (f64, f64) {
    let middle = face.surface.evaluate(start.uv.midpoint(end.uv));
    let chord = [start.surface_position, end.surface_position];
    let chord_length = chord[0].distance(chord[1]);
    let distance = measure_segment_distance(middle.position, chord[0], chord[1]);
    let error = (middle.position - chord[0].midpoint(chord[1]))
        .dot(middle.compute_normal())
        .abs()
        .min(distance);
    let cell_length = start.coordinates.distance(end.coordinates);
    let angle = if cell_length > MIN_ANGLE_LIMITED_LENGTH { MAX_SIDE_ANGLE } else { f64::INFINITY };
    let mut excess = Tolerance { deflection: face.get_max_chord_error(), angle }
        .compute_excess(error, chord_length);
    if cell_length > 2.0 {
        excess = excess
            .max(distance / (MAX_LATERAL_DEVIATION * chord_length).max(face.get_max_chord_error()));
    }
    (error, if cell_length < MIN_SPLIT_LENGTH { 0.0 } else { excess })
}

fn check_triangle(
    mesh: &ParameterMesh,
    face: Face,
    handle: FixedFaceHandle<InnerTag>,
) -> Option<Candidate> {
    let triangle = mesh.cdt.face(handle);
    let [a, b, c] = triangle.vertices().map(|vertex| *vertex.data());
    if a.position == b.position || b.position == c.position || c.position == a.position {
        return None;
    }
    let mut worst_excess = 1.0;
    let mut worst_side = None;
    let mut boundary_error: f64 = 0.0;
    for side in triangle.adjacent_edges() {
        let (error, excess) = measure_side(face, side.from().data(), side.to().data());
        if side.is_constraint_edge() {
            boundary_error = boundary_error.max(error);
        } else if excess > worst_excess {
            worst_excess = excess;
            worst_side = Some([side.from().fix(), side.to().fix()]);
        }
    }
    let doubled_area = (b.coordinates - a.coordinates).perp_dot(c.coordinates - a.coordinates);
    if worst_side.is_none() && doubled_area > MIN_SPLIT_LENGTH {
        let centre = face.surface.evaluate((a.uv + b.uv + c.uv) / 3.0);
        let centroid = (a.surface_position + b.surface_position + c.surface_position) / 3.0;
        let error = (centre.position - centroid).dot(centre.compute_normal()).abs();
        // No interior vertex can reduce the error of a boundary segment.
        worst_excess = (error / face.get_max_chord_error().max(2.0 * boundary_error)).sqrt();
    }
    (worst_excess > 1.0).then(|| Candidate {
        excess_bits: worst_excess.to_bits(),
        corners: get_sorted_corners(mesh, handle),
        triangle: handle,
        side: worst_side,
    })
}
