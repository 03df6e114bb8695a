//! The constrained Delaunay triangulation of a face, in grid coordinates.
//!
//! The interior follows the even-odd rule, so coincident boundary segments cancel, as the two sides
//! of a slit do. Segments that cross, because of chord error or an inexact model, are split.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use glam::{DVec2, DVec3};
use spade::handles::{FixedFaceHandle, FixedUndirectedEdgeHandle, FixedVertexHandle, InnerTag};
use spade::{
    ConstrainedDelaunayTriangulation, HasPosition, Point2, PositionInTriangulation, Triangulation,
};

use super::grid::Grid;
use super::patch::{BoundaryPoint, Face};
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::step::geometry::bounds::measure_segment_distance;
use crate::mesh::read::step::geometry::sampling::check_vertex_count;

/// Work units for inserting one vertex or constraint.
pub const INSERTION_COST: usize = 500;
/// Coordinates are rounded to this many steps per cell, which merges points that differ by rounding.
const STEPS_PER_CELL: f64 = (1u64 << 32) as f64;

#[derive(Clone, Copy)]
pub struct Vertex {
    pub coordinates: DVec2,
    pub uv: DVec2,
    /// The position in the output.
    pub position: DVec3,
    /// The position on the surface, from which a boundary vertex can deviate.
    pub surface_position: DVec3,
}

fn round_coordinates(coordinates: DVec2) -> DVec2 {
    (coordinates * STEPS_PER_CELL).round() / STEPS_PER_CELL + 0.0
}

impl Vertex {
    pub fn on_surface(face: Face, grid: &Grid, coordinates: DVec2) -> Self {
        let coordinates = round_coordinates(coordinates);
        let uv = grid.to_parameters(coordinates);
        let position = face.surface.get_position(uv);
        Self { coordinates, uv, position, surface_position: position }
    }

    fn on_boundary(face: Face, grid: &Grid, point: BoundaryPoint) -> Self {
        let coordinates = round_coordinates(grid.to_coordinates(point.uv));
        let surface_position = face.surface.get_position(point.uv);
        Self { coordinates, uv: point.uv, position: point.position, surface_position }
    }
}

impl HasPosition for Vertex {
    type Scalar = f64;

    fn position(&self) -> Point2<f64> {
        Point2::new(self.coordinates.x, self.coordinates.y)
    }
}

/// Whether an odd number of boundary segments run along an edge.
#[derive(Default)]
pub struct EdgeParity(bool);

type Segment = [FixedVertexHandle; 2];

pub struct ParameterMesh {
    pub cdt: ConstrainedDelaunayTriangulation<Vertex, (), EdgeParity>,
}

fn describe_insertion_error(error: spade::InsertionError) -> String {
    format!("a vertex has invalid surface parameters ({error})")
}

/// Converts a polygon to vertices. A side along a pole gets one in every cell, so that the
/// triangles at the pole form a regular fan.
fn convert_polygon(face: Face, grid: &Grid, polygon: &[BoundaryPoint]) -> ParseResult<Vec<Vertex>> {
    let mut vertices = Vec::with_capacity(polygon.len());
    for (&point, next) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
        let vertex = Vertex::on_boundary(face, grid, point);
        vertices.push(vertex);
        if point.position == next.position {
            let end = grid.to_coordinates(next.uv);
            let step_count = vertex.coordinates.distance(end).round() as usize;
            check_vertex_count(vertices.len().saturating_add(step_count))?;
            for step in 1..step_count {
                let coordinates = vertex.coordinates.lerp(end, step as f64 / step_count as f64);
                vertices.push(Vertex {
                    position: point.position,
                    ..Vertex::on_surface(face, grid, coordinates)
                });
            }
        }
    }
    Ok(vertices)
}

impl ParameterMesh {
    pub fn build(face: Face, grid: &Grid, polygons: &[Vec<BoundaryPoint>]) -> ParseResult<Self> {
        let mut vertices = Vec::new();
        let mut index_by_coordinates: HashMap<_, _, RandomState> = HashMap::default();
        let mut get_or_insert_index = |vertex: Vertex, vertices: &mut Vec<Vertex>| {
            let key = vertex.coordinates.to_array().map(f64::to_bits);
            *index_by_coordinates.entry(key).or_insert_with(|| {
                vertices.push(vertex);
                vertices.len() - 1
            })
        };
        let mut sides: Vec<[usize; 2]> = Vec::new();
        for polygon in polygons {
            let converted = convert_polygon(face, grid, polygon)?;
            let indices: Vec<usize> = converted
                .iter()
                .map(|&vertex| get_or_insert_index(vertex, &mut vertices))
                .collect();
            sides.extend(
                indices
                    .iter()
                    .zip(indices.iter().cycle().skip(1))
                    .map(|(&start, &end)| [start, end]),
            );
        }
        let segments: Vec<[DVec2; 2]> =
            sides.iter().map(|side| side.map(|index| vertices[index].coordinates)).collect();
        for node in grid.list_interior_nodes(face, &segments)? {
            get_or_insert_index(Vertex::on_surface(face, grid, node), &mut vertices);
        }
        check_vertex_count(vertices.len())?;
        face.budget.consume(vertices.len() * (INSERTION_COST + face.surface.cost))?;
        // Bulk loading keeps the order of distinct vertices, so their indices are their handles.
        let vertex_count = vertices.len();
        let cdt = ConstrainedDelaunayTriangulation::bulk_load_cdt(vertices, Vec::new());
        let mut mesh = Self { cdt: cdt.map_err(describe_insertion_error)? };
        debug_assert_eq!(mesh.cdt.num_vertices(), vertex_count);
        if !mesh.cdt.all_vertices_on_line() {
            let pending = sides.iter().rev().map(|side| side.map(FixedVertexHandle::from_index));
            mesh.insert_segments(face, grid, pending.collect())?;
        }
        Ok(mesh)
    }

    fn insert_segments(
        &mut self,
        face: Face,
        grid: &Grid,
        mut pending: Vec<Segment>,
    ) -> ParseResult<()> {
        while let Some([start, end]) = pending.pop() {
            if start == end {
                continue;
            }
            let edges = self.cdt.try_add_constraint(start, end);
            face.budget.consume(INSERTION_COST * edges.len().max(1))?;
            for edge in &edges {
                self.cdt.undirected_edge_data_mut(edge.as_undirected()).data_mut().0 ^= true;
            }
            if edges.is_empty() {
                self.resolve_crossing(face, grid, [start, end], &mut pending)?;
            }
        }
        Ok(())
    }

    /// Removes a constraint, and returns its segment unless its parity is even.
    fn remove_constraint(&mut self, edge: FixedUndirectedEdgeHandle) -> Option<Segment> {
        let segment = self.cdt.undirected_edge(edge).vertices().map(|vertex| vertex.fix());
        let parity = std::mem::take(self.cdt.undirected_edge_data_mut(edge).data_mut());
        self.cdt.remove_constraint_edge(edge);
        parity.0.then_some(segment)
    }

    /// Routes `segment` and the first constraint that it crosses through a common vertex, and
    /// appends the pieces to `pending`.
    fn resolve_crossing(
        &mut self,
        face: Face,
        grid: &Grid,
        segment: Segment,
        pending: &mut Vec<Segment>,
    ) -> ParseResult<()> {
        face.budget.consume(10 * INSERTION_COST)?;
        let conflict =
            self.cdt.get_conflicting_edges_between_vertices(segment[0], segment[1]).next();
        let conflict =
            conflict.ok_or("a boundary segment cannot be inserted")?.as_undirected().fix();
        let Some(other) = self.remove_constraint(conflict) else {
            pending.push(segment);
            return Ok(());
        };
        let junction = match self.find_junction(segment, other, face.deflection) {
            Some(junction) => junction,
            None => self.insert_intersection(face, grid, [segment, other], pending)?,
        };
        for [start, end] in [segment, other] {
            pending.extend([[start, junction], [junction, end]]);
        }
        Ok(())
    }

    /// Returns the end of one segment that is nearest to the other, if it is within `tolerance`.
    /// Routing through it must shorten the pieces, which guarantees termination.
    fn find_junction(
        &self,
        first: Segment,
        second: Segment,
        tolerance: f64,
    ) -> Option<FixedVertexHandle> {
        let candidates =
            [(first[0], second), (first[1], second), (second[0], first), (second[1], first)];
        let distances = candidates.into_iter().filter_map(|(handle, segment)| {
            let vertex = *self.cdt.vertex(handle).data();
            let [start, end] = segment.map(|handle| *self.cdt.vertex(handle).data());
            let length = start.coordinates.distance(end.coordinates);
            let is_shorter = [start, end]
                .iter()
                .all(|end| end.coordinates.distance(vertex.coordinates) < length);
            let distance = measure_segment_distance(
                vertex.surface_position,
                start.surface_position,
                end.surface_position,
            );
            (is_shorter && distance <= tolerance).then_some((handle, distance))
        });
        distances.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(handle, _)| handle)
    }

    fn insert_intersection(
        &mut self,
        face: Face,
        grid: &Grid,
        segments: [Segment; 2],
        pending: &mut Vec<Segment>,
    ) -> ParseResult<FixedVertexHandle> {
        let [[a, b], [c, d]] = segments
            .map(|segment| segment.map(|handle| self.cdt.vertex(handle).data().coordinates));
        let fraction = (c - a).perp_dot(d - c) / (b - a).perp_dot(d - c);
        let fraction = if fraction.is_nan() { 0.5 } else { fraction.clamp(0.0, 1.0) };
        let vertex = Vertex::on_surface(face, grid, a.lerp(b, fraction));
        match self.cdt.locate(vertex.position()) {
            PositionInTriangulation::OnVertex(handle) => return Ok(handle),
            // Splitting a constraint would lose its parity, so it is inserted again.
            PositionInTriangulation::OnEdge(edge) => {
                pending.extend(self.remove_constraint(edge.as_undirected()))
            }
            _ => {}
        }
        check_vertex_count(self.cdt.num_vertices())?;
        self.cdt.insert(vertex).map_err(describe_insertion_error)
    }

    /// Returns the triangles inside the boundary, by a flood fill from the convex hull.
    pub fn list_interior_faces(&self) -> Vec<FixedFaceHandle<InnerTag>> {
        let mut is_visited = vec![false; self.cdt.num_all_faces()];
        let mut interior = Vec::new();
        let mut stack: Vec<_> = self.cdt.convex_hull().map(|edge| (edge.rev(), false)).collect();
        while let Some((edge, was_inside)) = stack.pop() {
            let Some(triangle) = edge.face().as_inner() else { continue };
            if std::mem::replace(&mut is_visited[triangle.fix().index()], true) {
                continue;
            }
            let is_inside = was_inside ^ edge.as_undirected().data().data().0;
            if is_inside {
                interior.push(triangle.fix());
            }
            stack.extend([(edge.next().rev(), is_inside), (edge.prev().rev(), is_inside)]);
        }
        interior
    }

    pub fn list_triangles(&self) -> Vec<[DVec3; 3]> {
        let faces = self.list_interior_faces().into_iter();
        faces
            .map(|handle| self.cdt.face(handle).vertices().map(|vertex| vertex.data().position))
            .collect()
    }
}
