//! Joins the edges of a face into closed polygons in space.

use std::collections::{HashMap, VecDeque};

use glam::DVec3;

use super::edges::EdgeUse;
use super::geometry::sampling::check_vertex_count;
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::guard::WorkBudget;

/// Removes the seams of `loops`: the edges that a loop traverses in both directions. One seam
/// splits a loop in two, and the second seam of a torus joins the parts again.
pub fn remove_seams(loops: &[Vec<EdgeUse>]) -> Vec<Vec<EdgeUse>> {
    let mut result = Vec::new();
    for edge_loop in loops {
        let opposite_indices = match_seams(edge_loop);
        let mut is_visited = vec![false; edge_loop.len()];
        for mut index in 0..edge_loop.len() {
            let mut part = Vec::new();
            while !std::mem::replace(&mut is_visited[index], true) {
                match opposite_indices[index] {
                    Some(opposite_index) => index = opposite_index,
                    None => part.push(edge_loop[index]),
                }
                index = (index + 1) % edge_loop.len();
            }
            if !part.is_empty() {
                result.push(part);
            }
        }
    }
    result
}

/// Returns, for each element of `edge_loop`, the index of its traversal in the opposite direction.
fn match_seams(edge_loop: &[EdgeUse]) -> Vec<Option<usize>> {
    let mut opposite_indices = vec![None; edge_loop.len()];
    let mut unmatched_indices = HashMap::new();
    for (index, &edge_use) in edge_loop.iter().enumerate() {
        if let Some(opposite_index) = unmatched_indices.remove(&edge_use.reverse()) {
            opposite_indices[index] = Some(opposite_index);
            opposite_indices[opposite_index] = Some(index);
        } else {
            unmatched_indices.insert(edge_use, index);
        }
    }
    opposite_indices
}

/// Converts loops of edges to polygons, and repairs edges that are out of order or reversed.
pub struct LoopBuilder<'a> {
    pub polylines: &'a [Vec<DVec3>],
    /// The largest distance between the ends of two edges that count as connected.
    pub max_gap: f64,
    pub budget: &'a WorkBudget,
}

impl LoopBuilder<'_> {
    /// Returns polygons without repeated consecutive points.
    pub fn build_polygons(&self, loops: &[Vec<EdgeUse>]) -> ParseResult<Vec<Vec<DVec3>>> {
        let edge_uses = loops.iter().flatten();
        let point_count = edge_uses.map(|edge_use| self.polylines[edge_use.index].len() - 1).sum();
        check_vertex_count(point_count)?;
        self.budget.consume(point_count)?;
        let mut polygons = Vec::new();
        for edge_loop in loops {
            let mut remaining = VecDeque::from(edge_loop.clone());
            while let Some(first) = remaining.pop_front() {
                let mut polygon = self.chain_edges(first, &mut remaining)?;
                polygon.dedup();
                if polygon.first() == polygon.last() {
                    polygon.pop();
                }
                if polygon.len() >= 2 {
                    polygons.push(polygon);
                }
            }
        }
        Ok(polygons)
    }

    fn get_start(&self, edge_use: EdgeUse) -> DVec3 {
        let polyline = &self.polylines[edge_use.index];
        polyline[if edge_use.is_reversed { polyline.len() - 1 } else { 0 }]
    }

    /// Follows connected edges from `first`, and removes them from `remaining`.
    fn chain_edges(
        &self,
        first: EdgeUse,
        remaining: &mut VecDeque<EdgeUse>,
    ) -> ParseResult<Vec<DVec3>> {
        let mut polygon = Vec::new();
        let mut next = Some(first);
        while let Some(edge_use) = next {
            let polyline = self.polylines[edge_use.index].iter().copied();
            if edge_use.is_reversed {
                polygon.extend(polyline.rev());
            } else {
                polygon.extend(polyline);
            }
            let end = self.get_start(edge_use.reverse());
            next = self.take_successor(end, end.distance(polygon[0]), remaining)?;
        }
        Ok(polygon)
    }

    /// Takes the next edge if it starts at `end`, or else the edge with the nearest endpoint.
    /// Returns `None` if closing the polygon, across `closing_gap`, is nearer.
    fn take_successor(
        &self,
        end: DVec3,
        closing_gap: f64,
        remaining: &mut VecDeque<EdgeUse>,
    ) -> ParseResult<Option<EdgeUse>> {
        let Some(&next) = remaining.front() else { return Ok(None) };
        if self.get_start(next).distance(end) <= self.max_gap {
            return Ok(remaining.pop_front());
        }
        self.budget.consume(10 * remaining.len())?;
        let mut best = None;
        let mut best_gap = closing_gap;
        for (index, &edge_use) in remaining.iter().enumerate() {
            for (candidate, penalty) in [(edge_use, 0.0), (edge_use.reverse(), self.max_gap)] {
                let gap = self.get_start(candidate).distance(end) + penalty;
                if gap < best_gap {
                    best = Some((index, candidate));
                    best_gap = gap;
                }
            }
        }
        Ok(best.and_then(|(index, candidate)| remaining.remove(index).map(|_| candidate)))
    }
}
