//! Discrete Laplace-Beltrami operators of a triangle mesh and of a point cloud.

use std::f64::consts::PI;

use glam::{DVec3, Vec3};

use super::surface::Surface;

/// The minimum slack in the triangle inequality, in mean edge lengths. It bounds the cotangents.
const MOLLIFICATION: f64 = 1e-5;
/// The number of nearest neighbors of each point: enough to surround it in a random sample.
const NEIGHBOR_COUNT: usize = 12;
/// The Gaussian weight of a point's farthest neighbor is about `exp(-WEIGHT_FALLOFF)`.
const WEIGHT_FALLOFF: f64 = 2.0;
/// The lower bound on the squared neighborhood radius, for samples of nearly coincident points.
const MIN_RADIUS_SQUARED: f64 = 1e-14;

pub(super) struct WeightedEdge {
    pub vertices: [usize; 2],
    pub weight: f64,
}

/// A stiffness matrix as weighted edges, and a lumped mass matrix as vertex areas.
pub(super) struct Laplacian {
    pub positions: Vec<[f32; 3]>,
    pub areas: Vec<f64>,
    /// The weights of an edge that is listed several times are summed.
    pub edges: Vec<WeightedEdge>,
}

impl Laplacian {
    /// Builds the cotangent Laplacian, with Sharp and Crane's intrinsic mollification. It is a sum
    /// over triangles, so open and non-manifold meshes need no special case.
    pub fn from_surface(surface: Surface) -> Self {
        let Surface { positions, triangles } = surface;
        // The length of the edge opposite each vertex of each triangle.
        let edge_lengths: Vec<[f64; 3]> = triangles
            .iter()
            .map(|triangle| {
                let [a, b, c] = triangle.map(|vertex| Vec3::from(positions[vertex]).as_dvec3());
                [b.distance(c), c.distance(a), a.distance(b)]
            })
            .collect();
        let padding = compute_mollification_padding(&edge_lengths);
        let mut areas = vec![0.0; positions.len()];
        let mut edges = Vec::new();
        for (&[i, j, k], lengths) in triangles.iter().zip(edge_lengths) {
            let [a, b, c] = lengths.map(|length| length + padding);
            // Heron's formula.
            let area = ((a + b + c) * (b + c - a) * (c + a - b) * (a + b - c)).sqrt() / 4.0;
            for (vertex, opposite_edge, [a, b, c]) in
                [(i, [j, k], [a, b, c]), (j, [k, i], [b, c, a]), (k, [i, j], [c, a, b])]
            {
                areas[vertex] += area / 3.0;
                let half_cotangent = (b * b + c * c - a * a) / (8.0 * area);
                edges.push(WeightedEdge { vertices: opposite_edge, weight: half_cotangent });
            }
        }
        Self { positions, areas, edges }
    }

    /// Builds a Gaussian-weighted graph Laplacian on a uniform sample of distinct points. The cost
    /// is quadratic in their number.
    pub fn from_points(positions: Vec<[f32; 3]>) -> Self {
        let points: Vec<DVec3> =
            positions.iter().map(|&position| Vec3::from(position).as_dvec3()).collect();
        let point_count = points.len();
        let neighbor_count = NEIGHBOR_COUNT.min(point_count - 1);
        let graph = NeighborGraph::build(&points, neighbor_count);
        let radius_squared = graph.median_radius_squared.max(MIN_RADIUS_SQUARED);
        let area_per_point = PI * radius_squared / (neighbor_count as f64 + 0.5);
        let mut edges = Vec::with_capacity(graph.edges.len());
        let mut second_moment = 0.0;
        for [a, b] in graph.edges {
            let length_squared = points[a].distance_squared(points[b]).min(radius_squared);
            let weight = (-WEIGHT_FALLOFF * length_squared / radius_squared).exp();
            second_moment += 2.0 * weight * length_squared;
            edges.push(WeightedEdge { vertices: [a, b], weight });
        }
        // Scale the weights so that the Laplacian of the squared distance is 4, as on a plane.
        let scale =
            4.0 * area_per_point * point_count as f64 / f64::max(second_moment, radius_squared);
        for edge in &mut edges {
            edge.weight *= scale;
        }
        Self { positions, areas: vec![area_per_point; point_count], edges }
    }

    /// Returns the neighbors of each vertex, in ascending order.
    pub fn build_adjacency(&self) -> Vec<Vec<usize>> {
        let mut adjacency = vec![Vec::new(); self.areas.len()];
        for &WeightedEdge { vertices: [a, b], .. } in &self.edges {
            adjacency[a].push(b);
            adjacency[b].push(a);
        }
        for neighbors in &mut adjacency {
            neighbors.sort_unstable();
            neighbors.dedup();
        }
        adjacency
    }
}

/// Returns the length to add to every edge so that no triangle is nearly degenerate.
fn compute_mollification_padding(edge_lengths: &[[f64; 3]]) -> f64 {
    let mean_length =
        edge_lengths.as_flattened().iter().sum::<f64>() / (3 * edge_lengths.len()) as f64;
    let min_slack = edge_lengths
        .iter()
        .map(|&[a, b, c]| a + b + c - 2.0 * a.max(b).max(c))
        .fold(f64::MAX, f64::min);
    (MOLLIFICATION * mean_length - min_slack).max(0.0)
}

/// The union of the k-nearest-neighbor graph and a minimum spanning tree. The tree connects
/// separate components where they are closest, so that heat diffuses between them.
struct NeighborGraph {
    /// Sorted, without duplicates or self-loops.
    edges: Vec<[usize; 2]>,
    /// The median over all points of the squared distance to the farthest of the k neighbors.
    median_radius_squared: f64,
}

/// The shortest known edge from a point outside the spanning tree to a point in it.
struct TreeCandidate {
    point: usize,
    parent: usize,
    distance_squared: f64,
}

impl NeighborGraph {
    /// Runs Prim's algorithm. It needs all distances from each point, which also give the point's
    /// nearest neighbors.
    fn build(points: &[DVec3], neighbor_count: usize) -> Self {
        let mut edges = Vec::new();
        let mut radii_squared = Vec::new();
        let mut candidates: Vec<_> = (1..points.len())
            .map(|point| TreeCandidate { point, parent: 0, distance_squared: f64::MAX })
            .collect();
        let mut point = 0;
        loop {
            let mut distances: Vec<(f64, usize)> = points
                .iter()
                .map(|neighbor| neighbor.distance_squared(points[point]))
                .zip(0..)
                .collect();
            for candidate in &mut candidates {
                let (distance_squared, _) = distances[candidate.point];
                if distance_squared < candidate.distance_squared {
                    candidate.distance_squared = distance_squared;
                    candidate.parent = point;
                }
            }

            // The point is its own nearest neighbor; that self-loop is removed below.
            distances
                .select_nth_unstable_by_key(neighbor_count, |&(distance_squared, neighbor)| {
                    (distance_squared.to_bits(), neighbor)
                });
            let (radius_squared, _) = distances[neighbor_count];
            radii_squared.push(radius_squared);
            edges.extend(
                distances[..=neighbor_count].iter().map(|&(_, neighbor)| [point, neighbor]),
            );

            let nearest_index = (0..candidates.len())
                .min_by_key(|&index| candidates[index].distance_squared.to_bits());
            let Some(nearest_index) = nearest_index else { break };
            let nearest = candidates.swap_remove(nearest_index);
            edges.push([nearest.point, nearest.parent]);
            point = nearest.point;
        }
        edges.iter_mut().for_each(|edge| edge.sort_unstable());
        edges.retain(|[a, b]| a != b);
        edges.sort_unstable();
        edges.dedup();
        let (_, median, _) = radii_squared.select_nth_unstable_by(points.len() / 2, f64::total_cmp);
        Self { edges, median_radius_squared: *median }
    }
}
