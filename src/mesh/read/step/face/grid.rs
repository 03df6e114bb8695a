//! A piecewise linear rescaling of each parameter, such that a unit cell is just flat enough.
//!
//! Delaunay triangles in grid coordinates are long where the surface is straight, and short where
//! it curves.

use std::collections::HashSet;

use glam::DVec2;

use super::patch::Face;
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::step::geometry::interval::Interval;
use crate::mesh::read::step::geometry::sampling::{Sampler, Tolerance, check_vertex_count};
use crate::mesh::read::step::geometry::surface::compose_uv;

/// Radians that an isoparametric curve may turn within one cell.
const CELL_ANGLE: f64 = 0.3;
/// Limit on the isoparametric curves that are sampled to space the lines of one axis.
const MAX_PROBE_CURVES: usize = 16;
/// Nodes nearer to the boundary than this, in cells, would form slivers with it.
const MIN_NODE_CLEARANCE: f64 = 0.4;

pub struct Grid {
    /// For each axis, the two or more ascending parameters that map to 0, 1, 2 and so on.
    lines: [Vec<f64>; 2],
}

impl Grid {
    pub fn build(face: Face, bounds: [Interval; 2]) -> ParseResult<Self> {
        if face.surface.is_plane() {
            let size = bounds[0].get_length().max(bounds[1].get_length());
            return Ok(Self {
                lines: bounds.map(|axis| vec![axis.min, axis.max.max(axis.min + size)]),
            });
        }
        let knots = [0, 1].map(|axis| face.surface.list_knots(axis, bounds[axis]));
        let [u_lines, v_lines] = [0, 1].map(|axis| {
            let step_count = (knots[1 - axis].len() + 1).clamp(2, MAX_PROBE_CURVES);
            let others: Vec<f64> = bounds[1 - axis].sample_uniformly(step_count).collect();
            let sampler = Sampler {
                evaluate: &|curve, value| {
                    face.surface.get_position(compose_uv(axis, value, others[curve]))
                },
                curve_count: others.len(),
                evaluation_cost: face.surface.cost,
                knots: &knots[axis],
                // The errors of the two axes add up on a cell's diagonal.
                tolerance: Tolerance {
                    deflection: face.get_max_chord_error() / 2.0,
                    angle: CELL_ANGLE,
                },
                budget: face.budget,
            };
            sampler.subdivide(bounds[axis])
        });
        Ok(Self { lines: [u_lines?, v_lines?] })
    }

    pub fn to_coordinates(&self, uv: DVec2) -> DVec2 {
        DVec2::from([0, 1].map(|axis| {
            let lines = &self.lines[axis];
            let cell =
                lines.partition_point(|&line| line <= uv[axis]).clamp(1, lines.len() - 1) - 1;
            cell as f64 + (uv[axis] - lines[cell]) / (lines[cell + 1] - lines[cell])
        }))
    }

    pub fn to_parameters(&self, coordinates: DVec2) -> DVec2 {
        DVec2::from([0, 1].map(|axis| {
            let lines = &self.lines[axis];
            let cell = (coordinates[axis] as usize).min(lines.len() - 2);
            lines[cell] + (coordinates[axis] - cell as f64) * (lines[cell + 1] - lines[cell])
        }))
    }

    /// Returns the grid nodes that are inside the boundary `segments` and clear of them.
    pub fn list_interior_nodes(
        &self,
        face: Face,
        segments: &[[DVec2; 2]],
    ) -> ParseResult<Vec<DVec2>> {
        if self.lines.iter().any(|lines| lines.len() == 2) {
            return Ok(Vec::new());
        }
        let mut blocked_nodes = HashSet::new();
        let mut crossings_by_row = vec![Vec::new(); self.lines[1].len()];
        for &[start, end] in segments {
            let step_count = (4.0 * start.distance(end)) as usize + 1;
            face.budget.consume(30 * step_count)?;
            for fraction in Interval::new(0.0, 1.0).sample_uniformly(step_count) {
                let point = start.lerp(end, fraction);
                if point.distance(point.round()) < MIN_NODE_CLEARANCE {
                    blocked_nodes.insert(point.round().as_uvec2());
                }
            }
            let rows = start.y.min(end.y).ceil() as usize..start.y.max(end.y).ceil() as usize;
            for (row, crossings) in
                crossings_by_row.iter_mut().enumerate().take(rows.end).skip(rows.start)
            {
                crossings
                    .push(start.x + (row as f64 - start.y) / (end.y - start.y) * (end.x - start.x));
            }
        }
        let mut nodes = Vec::new();
        for (row, crossings) in crossings_by_row.iter_mut().enumerate() {
            crossings.sort_by(f64::total_cmp);
            for [entry, exit] in crossings.as_chunks().0 {
                let columns = entry.ceil() as usize..exit.ceil() as usize;
                let row_nodes = columns.map(|column| DVec2::new(column as f64, row as f64));
                nodes.extend(row_nodes.filter(|node| !blocked_nodes.contains(&node.as_uvec2())));
                check_vertex_count(nodes.len())?;
            }
        }
        Ok(nodes)
    }
}
