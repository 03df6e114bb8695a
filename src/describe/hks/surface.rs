//! Prepares a mesh for the cotangent Laplacian: welded, connected and of bounded size.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use glam::Vec3;

use crate::geometry::find_root;
use crate::mesh::{Mesh, Welder};

/// A connected component represents the model if it has more than this fraction of the area. The
/// others are then details, such as eyes, or debris.
const MIN_COMPONENT_AREA_FRACTION: f64 = 0.9;
/// The approximate number of seeds, at least `r` apart, in an area of `r * r`.
const SEED_PACKING_DENSITY: f64 = 1.2;
/// The seed count depends on the edge directions, so the spacing may need a few corrections.
const MAX_SIMPLIFICATION_ATTEMPTS: usize = 4;
/// Each correction overshoots by this factor, so that the next attempt is likely to succeed.
const SPACING_MARGIN: f32 = 1.05;
const UNASSIGNED: usize = usize::MAX;

/// Distinct triangles, each with three distinct vertices, and only the vertices that they use.
pub(super) struct Surface {
    pub positions: Vec<[f32; 3]>,
    pub triangles: Vec<[usize; 3]>,
}

/// The nearest seed of a vertex, and the distance to it along edges.
#[derive(Clone, Copy)]
struct SeedAssignment {
    seed: usize,
    distance: f32,
}

impl Surface {
    /// Returns the dominant connected component of `mesh`, simplified to at most `max_vertices`, or
    /// `None` if there is no such component or the simplification fails.
    pub fn from_mesh(mesh: &Mesh, max_vertices: usize) -> Option<Self> {
        let surface = Self::weld_vertices(mesh).extract_dominant_component()?;
        if surface.positions.len() <= max_vertices {
            return Some(surface);
        }
        let area = surface.compute_area();
        let mut spacing = (SEED_PACKING_DENSITY * area / max_vertices as f64).sqrt() as f32;
        for _ in 0..MAX_SIMPLIFICATION_ATTEMPTS {
            let simplified = surface.cluster_vertices(spacing).extract_dominant_component()?;
            let vertex_count = simplified.positions.len();
            if vertex_count <= max_vertices {
                // Parts thinner than the spacing collapse, which can remove most of the model.
                return (simplified.compute_area() > area / 2.0).then_some(simplified);
            }
            spacing *= SPACING_MARGIN * (vertex_count as f32 / max_vertices as f32).sqrt();
        }
        None
    }

    fn weld_vertices(mesh: &Mesh) -> Self {
        let mut welder = Welder::with_capacity(mesh.local_vertices().len());
        let welded_indices: Vec<usize> = mesh
            .local_vertices()
            .iter()
            .map(|vertex| welder.get_or_insert_index(vertex.map(f64::from)) as usize)
            .collect();
        let positions: Vec<_> =
            welder.vertices.iter().map(|vertex| vertex.map(|value| value as f32)).collect();
        let triangles = mesh
            .triangles()
            .iter()
            .map(|triangle| triangle.map(|vertex| welded_indices[vertex as usize]));
        Self::new(&positions, triangles)
    }

    /// Drops degenerate and duplicate triangles, and unused vertices.
    fn new(input_positions: &[[f32; 3]], triangles: impl Iterator<Item = [usize; 3]>) -> Self {
        let mut triangles: Vec<_> = triangles.collect();
        triangles.iter_mut().for_each(|triangle| triangle.sort_unstable());
        triangles.retain(|[a, b, c]| a != b && b != c);
        triangles.sort_unstable();
        triangles.dedup();
        let mut is_used = vec![false; input_positions.len()];
        for &vertex in triangles.as_flattened() {
            is_used[vertex] = true;
        }
        let mut new_indices = vec![UNASSIGNED; input_positions.len()];
        let mut positions = Vec::new();
        for vertex in (0..input_positions.len()).filter(|&vertex| is_used[vertex]) {
            new_indices[vertex] = positions.len();
            positions.push(input_positions[vertex]);
        }
        for vertex in triangles.as_flattened_mut() {
            *vertex = new_indices[*vertex];
        }
        Self { positions, triangles }
    }

    fn compute_triangle_area(&self, triangle: &[usize; 3]) -> f64 {
        let [a, b, c] = triangle.map(|vertex| Vec3::from(self.positions[vertex]).as_dvec3());
        (b - a).cross(c - a).length() / 2.0
    }

    fn compute_area(&self) -> f64 {
        self.triangles.iter().map(|triangle| self.compute_triangle_area(triangle)).sum()
    }

    fn extract_dominant_component(self) -> Option<Self> {
        // Union-find, with the smallest vertex index of each component as its root.
        let mut parents: Vec<usize> = (0..self.positions.len()).collect();
        for triangle in &self.triangles {
            let roots = triangle.map(|vertex| find_root(&mut parents, vertex));
            let min_root = roots[0].min(roots[1]).min(roots[2]);
            for root in roots {
                parents[root] = min_root;
            }
        }
        let mut area_by_root = vec![0.0; parents.len()];
        for triangle in &self.triangles {
            area_by_root[find_root(&mut parents, triangle[0])] +=
                self.compute_triangle_area(triangle);
        }
        let min_area = MIN_COMPONENT_AREA_FRACTION * area_by_root.iter().sum::<f64>();
        let dominant_root = area_by_root.iter().position(|&area| area > min_area)?;
        let triangles = self
            .triangles
            .iter()
            .filter(|triangle| find_root(&mut parents, triangle[0]) == dominant_root);
        Some(Self::new(&self.positions, triangles.copied()))
    }

    /// Merges each vertex into the nearest of a set of seeds that are at least `spacing` apart.
    /// Distances are measured along edges, so limbs that lie side by side are not merged.
    fn cluster_vertices(&self, spacing: f32) -> Self {
        let mut adjacency = vec![Vec::new(); self.positions.len()];
        for &[a, b, c] in &self.triangles {
            for (vertex, neighbors) in [(a, [b, c]), (b, [a, c]), (c, [a, b])] {
                adjacency[vertex].extend(neighbors.map(|neighbor| neighbor as u32));
            }
        }
        let mut assignments =
            vec![SeedAssignment { seed: UNASSIGNED, distance: spacing }; self.positions.len()];
        for vertex in 0..assignments.len() {
            if assignments[vertex].seed == UNASSIGNED {
                self.grow_cluster(vertex, &adjacency, &mut assignments);
            }
        }
        let triangles =
            self.triangles.iter().map(|triangle| triangle.map(|vertex| assignments[vertex].seed));
        Self::new(&self.positions, triangles)
    }

    /// Assigns to `seed` every vertex whose distance it reduces, by Dijkstra's algorithm.
    fn grow_cluster(
        &self,
        seed: usize,
        adjacency: &[Vec<u32>],
        assignments: &mut [SeedAssignment],
    ) {
        assignments[seed] = SeedAssignment { seed, distance: 0.0 };
        // Non-negative floats have the same order as their bit patterns.
        let mut queue = BinaryHeap::from([(Reverse(0), seed)]);
        while let Some((Reverse(distance_bits), vertex)) = queue.pop() {
            let vertex_distance = f32::from_bits(distance_bits);
            if vertex_distance > assignments[vertex].distance {
                continue;
            }
            let position = Vec3::from(self.positions[vertex]);
            for neighbor in adjacency[vertex].iter().map(|&neighbor| neighbor as usize) {
                let distance = vertex_distance + position.distance(self.positions[neighbor].into());
                if distance < assignments[neighbor].distance {
                    assignments[neighbor] = SeedAssignment { seed, distance };
                    queue.push((Reverse(distance.to_bits()), neighbor));
                }
            }
        }
    }
}
