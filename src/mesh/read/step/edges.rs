//! Edges: the part of a curve between two vertices, sampled once for all faces of a body.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use glam::DVec3;

use super::entity::Entity;
use super::geometry::Context;
use super::geometry::bounds::measure_extent;
use super::geometry::curve::{Curve, CurveShape};
use super::geometry::curve_reader::{read_curve, read_segments};
use super::geometry::parameter_curve::read_parameter_curve;
use super::geometry::sampling::{Tolerance, check_triangle_count};
use crate::mesh::read::error::ParseResult;

/// Work units for storing one vertex of an edge. They limit the memory of a small file's edges.
const VERTEX_COST: usize = 100;

struct Edge {
    curve: Curve,
    /// The vertices, which replace the ends of the curve so that consecutive edges meet exactly.
    ends: [DVec3; 2],
}

/// An edge as a loop traverses it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EdgeUse {
    pub index: usize,
    pub is_reversed: bool,
}

impl EdgeUse {
    pub fn reverse(self) -> Self {
        Self { is_reversed: !self.is_reversed, ..self }
    }
}

/// The edges of one body.
#[derive(Default)]
pub struct EdgeTable {
    edges: Vec<Edge>,
    index_by_id: HashMap<u64, usize, RandomState>,
}

impl EdgeTable {
    /// Adds the edges of an edge loop, a polygon or a boundary curve. A vertex loop has none.
    pub fn read_loop(&mut self, entity: Entity, context: Context) -> ParseResult<Vec<EdgeUse>> {
        match entity.kind {
            "VERTEX_LOOP" => Ok(Vec::new()),
            "EDGE_LOOP" => entity.map_list(1, |edges, index| {
                context.budget.consume(VERTEX_COST)?;
                self.read_edge_use(edges.get_entity(index)?, context, 0)
            }),
            "POLY_LOOP" => {
                let points = entity.map_list(1, Entity::get_point)?;
                context.budget.consume(points.len() * 4 * VERTEX_COST)?;
                let sides = points.iter().zip(points.iter().cycle().skip(1));
                let edges = sides.map(|(&start, &end)| Edge {
                    curve: Curve::new_segment(start, end),
                    ends: [start, end],
                });
                Ok(edges.map(|edge| self.push_edge(edge)).collect())
            }
            "BOUNDARY_CURVE" | "OUTER_BOUNDARY_CURVE" | "COMPOSITE_CURVE" => {
                let edges = read_segments(entity, &|parent| read_edge_curve(parent, context))?
                    .into_iter()
                    .map(|curve| {
                        let ends = curve.get_ends().map(|end| curve.evaluate(end).position);
                        Edge { curve, ends }
                    });
                Ok(edges.map(|edge| self.push_edge(edge)).collect())
            }
            _ => Err(entity.describe_unsupported()),
        }
    }

    fn push_edge(&mut self, edge: Edge) -> EdgeUse {
        self.edges.push(edge);
        EdgeUse { index: self.edges.len() - 1, is_reversed: false }
    }

    fn read_edge_use(
        &mut self,
        entity: Entity,
        context: Context,
        depth: usize,
    ) -> ParseResult<EdgeUse> {
        if entity.kind == "ORIENTED_EDGE" {
            let depth = entity.increment_depth(depth)?;
            let edge_use = self.read_edge_use(entity.get_entity(3)?, context, depth)?;
            return Ok(if entity.get_boolean(4)? { edge_use } else { edge_use.reverse() });
        }
        if let Some(&index) = self.index_by_id.get(&entity.id) {
            return Ok(EdgeUse { index, is_reversed: false });
        }
        let edge_use = self.push_edge(read_edge(entity, context)?);
        self.index_by_id.insert(entity.id, edge_use.index);
        Ok(edge_use)
    }

    /// Returns the approximate diagonal of the bounding box of all edges.
    pub fn estimate_diagonal(&self) -> f64 {
        measure_extent(self.edges.iter().flat_map(|edge| edge.curve.sample_coarsely()))
    }

    /// Returns a polyline of at least two points for each edge, for faces with this `deflection`.
    pub fn discretize(&self, deflection: f64, context: Context) -> ParseResult<Vec<Vec<DVec3>>> {
        let mut polylines = Vec::with_capacity(self.edges.len());
        let mut point_count = 0;
        for Edge { curve, ends } in &self.edges {
            let mut points = curve.discretize(Tolerance::for_edges(deflection), context.budget)?;
            context.budget.consume(points.len() * VERTEX_COST)?;
            // Each chord is a side of at least one triangle.
            point_count += points.len() - 1;
            check_triangle_count(point_count / 3)?;
            let last_index = points.len() - 1;
            points[0] = ends[0];
            points[last_index] = ends[1];
            polylines.push(points);
        }
        Ok(polylines)
    }
}

fn read_edge(entity: Entity, context: Context) -> ParseResult<Edge> {
    if entity.kind != "EDGE_CURVE" {
        return Err(entity.describe_unsupported());
    }
    let start = entity.get_entity(1)?.get_point(1)?;
    let end = entity.get_entity(2)?.get_point(1)?;
    let mut curve = read_edge_curve(entity.get_entity(3)?, context)?;
    curve.is_reversed ^= !entity.get_boolean(4)?;
    if matches!(curve.shape, CurveShape::Line { .. }) {
        curve = Curve::new_segment(start, end);
    } else if !covers_closed_curve(&curve, start, end) {
        curve.trim(curve.project(start, context.budget)?, curve.project(end, context.budget)?);
    }
    Ok(Edge { curve, ends: [start, end] })
}

fn read_edge_curve(entity: Entity, context: Context) -> ParseResult<Curve> {
    if matches!(entity.kind, "PCURVE" | "BOUNDED_PCURVE") {
        read_parameter_curve(entity, context)
    } else {
        read_curve(entity, context, 0)
    }
}

/// Returns whether an edge is the whole of a spline that is closed only approximately. Projection
/// cannot tell which of its ends each vertex is.
fn covers_closed_curve(curve: &Curve, start: DVec3, end: DVec3) -> bool {
    /// The largest distance between the vertices, as a fraction of the curve's extent.
    const MAX_RELATIVE_GAP: f64 = 1e-3;
    if !matches!(curve.shape, CurveShape::Spline(_)) {
        return false;
    }
    let max_gap = MAX_RELATIVE_GAP * measure_extent(curve.sample_coarsely());
    let [first, last] = curve.get_ends().map(|parameter| curve.evaluate(parameter).position);
    let end_gap = first.distance(last);
    start.distance(end) <= max_gap
        && end_gap <= 100.0 * max_gap
        && start.distance(first) <= max_gap + 2.0 * end_gap
}
