//! Points that every tessellation of a solid has in common: corners and the centers of circles.
//!
//! They are derived from vertices, which lie on the true surface, so they have no chord error.

use std::collections::BTreeMap;

use glam::{DMat3, DVec3};

use super::distance_lists::{BoundedPoint, DistanceLists};
use super::tessellation::Tessellation;
use crate::geometry::EdgeKind;

/// Fewer vertices than this are a polygon, even if they lie on a circle.
const MIN_CIRCLE_VERTICES: usize = 8;
/// Moving the vertices of a circle moves the fitted center by up to this multiple.
const CENTER_ERROR_FACTOR: f64 = 1.5;

pub(super) struct Landmarks {
    corner_count: usize,
    distances: DistanceLists,
}

impl Landmarks {
    /// Returns `None` for an open mesh, whose cracks would depend on the tessellation.
    pub fn find(tessellation: &Tessellation<'_>) -> Option<Self> {
        let topology = &tessellation.topology;
        if topology.filter_edges(EdgeKind::Boundary).next().is_some() {
            return None;
        }
        let precision = f64::from(tessellation.precision);
        let get_position = |vertex| topology.get_position(vertex).as_dvec3();
        let mut graph = build_border_graph(tessellation);
        let corners = graph.iter().filter(|(_, neighbors)| neighbors.len() > 2);
        let mut points: Vec<_> = corners
            .map(|(&vertex, _)| BoundedPoint { position: get_position(vertex), error: precision })
            .collect();
        let corner_count = points.len();
        while let Some((start, neighbors)) = graph.pop_first() {
            let Some(vertices) = remove_cycle(&mut graph, start, &neighbors) else { continue };
            let positions: Vec<_> = vertices.into_iter().map(get_position).collect();
            points.extend(fit_circle_center(&positions, precision));
        }

        let count = points.len().max(1) as f64;
        let position = points.iter().map(|point| point.position).sum::<DVec3>() / count;
        let squares = points.iter().map(|point| point.position.distance_squared(position));
        let radius = (squares.sum::<f64>() / count).sqrt();
        // The RMS error of the points bounds the errors of both their mean and their RMS radius.
        let error = (points.iter().map(|point| point.error.powi(2)).sum::<f64>() / count).sqrt();
        let distances = DistanceLists::compute(&points, BoundedPoint { position, error }, radius);
        Some(Self { corner_count, distances })
    }

    /// Returns whether the meshes have equally many corners and circles, in different positions.
    pub fn excludes(&self, other: &Self) -> bool {
        self.corner_count == other.corner_count && self.distances.excludes(&other.distances)
    }
}

/// The neighbors of each vertex along the edges that separate two patches.
type BorderGraph = BTreeMap<u32, Vec<u32>>;

fn build_border_graph(tessellation: &Tessellation<'_>) -> BorderGraph {
    let mut graph = BorderGraph::new();
    for edge in tessellation.topology.filter_edges(EdgeKind::Sharp) {
        let labels = edge.triangles.map(|triangle| tessellation.patches.labels[triangle as usize]);
        if labels[0] != labels[1] {
            let [start, end] = edge.vertices;
            graph.entry(start).or_default().push(end);
            graph.entry(end).or_default().push(start);
        }
    }
    graph
}

/// Removes the path that leaves `start`, and returns its vertices if it is a cycle without corners.
fn remove_cycle(graph: &mut BorderGraph, start: u32, neighbors: &[u32]) -> Option<Vec<u32>> {
    let [mut current, _] = *neighbors else { return None };
    let mut vertices = vec![start];
    while current != start {
        let [first, second] = graph.remove(&current)?[..] else { return None };
        let next = if vertices.last() == Some(&first) { second } else { first };
        vertices.push(current);
        current = next;
    }
    Some(vertices)
}

/// Returns the least-squares center of a closed polygon whose vertices lie on a circle within
/// `precision`, and `None` for any other.
fn fit_circle_center(positions: &[DVec3], precision: f64) -> Option<BoundedPoint> {
    if positions.len() < MIN_CIRCLE_VERTICES {
        return None;
    }
    let mean = positions.iter().sum::<DVec3>() / positions.len() as f64;
    let offsets: Vec<_> = positions.iter().map(|&position| position - mean).collect();
    let area_vector: DVec3 = offsets.windows(2).map(|pair| pair[0].cross(pair[1])).sum();
    let normal = area_vector.try_normalize()?;
    // The center `c` satisfies `2 x·c + k = |x|²` for each offset `x`, and `normal·c = 0`.
    let outer_product = |v: DVec3| DMat3::from_cols(v * v.x, v * v.y, v * v.z);
    let mut matrix = outer_product(normal) * area_vector.length();
    let mut right_side = DVec3::ZERO;
    for &offset in &offsets {
        let planar_offset = offset.reject_from_normalized(normal);
        matrix += outer_product(planar_offset);
        right_side += planar_offset * planar_offset.length_squared() / 2.0;
    }
    let center = matrix.inverse() * right_side;
    let radii = offsets.iter().map(|offset| offset.distance(center));
    let radius = radii.sum::<f64>() / offsets.len() as f64;
    let is_on_circle =
        |offset: &DVec3| (offset.distance(center) - radius).hypot(offset.dot(normal)) <= precision;
    let error = CENTER_ERROR_FACTOR * precision;
    offsets.iter().all(is_on_circle).then_some(BoundedPoint { position: mean + center, error })
}
