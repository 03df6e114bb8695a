//! Edge adjacency of a triangle soup, and its partition into facets and smooth patches.

use std::collections::HashMap;

use foldhash::fast::FixedState;
use glam::Vec3;

use super::union_find::find_root;
use crate::mesh::Mesh;

/// Triangles whose normals differ by up to 35 degrees approximate one curved surface.
pub(crate) const MIN_SMOOTH_COSINE: f32 = 0.82;
/// Triangles whose normals differ by fewer radians than this belong to one planar facet.
const MAX_COPLANAR_ANGLE: f32 = 2e-3;

/// How the triangles on the two sides of an edge meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EdgeKind {
    Coplanar,
    Smooth,
    Sharp,
    /// The edge has one triangle only.
    Boundary,
}

pub(crate) struct Edge {
    /// Welded vertex indices, in the winding order of the first triangle.
    pub vertices: [u32; 2],
    /// A boundary edge lists its triangle twice.
    pub triangles: [u32; 2],
    pub kind: EdgeKind,
    /// The unsigned angle between the planes of the triangles, in radians.
    pub angle: f32,
}

pub(crate) struct Topology<'a> {
    pub mesh: &'a Mesh,
    /// The unit normal of each triangle; zero for a degenerate one, which has no edges.
    pub normals: Vec<Vec3>,
    pub edges: Vec<Edge>,
    /// Whether no edge has more than two triangles.
    pub is_manifold: bool,
}

/// A partition of the triangles into connected components.
pub(crate) struct Components {
    /// The component index of each triangle.
    pub labels: Vec<usize>,
    pub count: usize,
}

impl<'a> Topology<'a> {
    pub fn new(mesh: &'a Mesh) -> Self {
        let compute_normal = |[a, b, c]: [Vec3; 3]| (b - a).cross(c - a).normalize_or_zero();
        let normals = mesh.triangle_vertices().map(compute_normal).collect();
        let mut topology = Self { mesh, normals, edges: Vec::new(), is_manifold: true };
        if !mesh.is_point_cloud() {
            topology.link_triangles();
        }
        topology
    }

    fn link_triangles(&mut self) {
        let welded_indices = weld_vertices(self.mesh);
        let mut edge_indices =
            HashMap::with_capacity_and_hasher(self.normals.len() * 3 / 2, FixedState::default());
        for (indices, triangle) in self.mesh.triangles().iter().zip(0u32..) {
            if self.normals[triangle as usize] == Vec3::ZERO {
                continue;
            }
            let [a, b, c] = indices.map(|index| welded_indices[index as usize]);
            for vertices @ [start, end] in [[a, b], [b, c], [c, a]] {
                let key = (start.min(end), start.max(end));
                let edge_index = edge_indices.entry(key).or_insert(self.edges.len());
                match self.edges.get_mut(*edge_index) {
                    Some(edge) if edge.kind == EdgeKind::Boundary => {
                        edge.attach(triangle, vertices, &self.normals);
                    }
                    occupied => {
                        self.is_manifold &= occupied.is_none();
                        *edge_index = self.edges.len();
                        let triangles = [triangle; 2];
                        let kind = EdgeKind::Boundary;
                        self.edges.push(Edge { vertices, triangles, kind, angle: 0.0 });
                    }
                }
            }
        }
    }

    pub fn get_position(&self, vertex: u32) -> Vec3 {
        self.mesh.local_vertices()[vertex as usize].into()
    }

    pub fn get_corners(&self, triangle: u32) -> [Vec3; 3] {
        self.mesh.triangles()[triangle as usize].map(|vertex| self.get_position(vertex))
    }

    /// Returns the vector from the first vertex of `edge` to the second.
    pub fn get_edge_vector(&self, edge: &Edge) -> Vec3 {
        self.get_position(edge.vertices[1]) - self.get_position(edge.vertices[0])
    }

    pub fn filter_edges(&self, kind: EdgeKind) -> impl Iterator<Item = &Edge> {
        self.edges.iter().filter(move |edge| edge.kind == kind)
    }

    /// Returns the planar facets. Subdividing triangles does not change them.
    pub fn find_facets(&self) -> Components {
        self.find_components(&[EdgeKind::Coplanar])
    }

    /// Returns the smooth patches: the regions that sharp and boundary edges enclose.
    pub fn find_patches(&self) -> Components {
        self.find_components(&[EdgeKind::Coplanar, EdgeKind::Smooth])
    }

    fn find_components(&self, connecting_kinds: &[EdgeKind]) -> Components {
        let mut parents: Vec<usize> = (0..self.normals.len()).collect();
        for edge in self.edges.iter().filter(|edge| connecting_kinds.contains(&edge.kind)) {
            let [a, b] = edge.triangles.map(|triangle| find_root(&mut parents, triangle as usize));
            parents[a.max(b)] = a.min(b);
        }
        // A parent precedes its children, so its label is final when they read it.
        let mut labels = parents;
        let mut count = 0;
        for triangle in 0..labels.len() {
            if labels[triangle] == triangle {
                labels[triangle] = count;
                count += 1;
            } else {
                labels[triangle] = labels[labels[triangle]];
            }
        }
        Components { labels, count }
    }
}

impl Edge {
    /// Adds the second triangle, which traverses the edge in the order `vertices`.
    fn attach(&mut self, triangle: u32, vertices: [u32; 2], normals: &[Vec3]) {
        self.triangles[1] = triangle;
        let [first, second] = self.triangles.map(|triangle| normals[triangle as usize]);
        // Triangles with consistent winding traverse their common edge in opposite directions.
        let winding = if vertices == self.vertices { -1.0 } else { 1.0 };
        self.angle = first.cross(second).length().min(1.0).asin();
        self.kind = if winding * first.dot(second) <= MIN_SMOOTH_COSINE {
            EdgeKind::Sharp
        } else if self.angle < MAX_COPLANAR_ANGLE {
            EdgeKind::Coplanar
        } else {
            EdgeKind::Smooth
        };
    }
}

/// Maps each vertex to the first one at its position, since many formats repeat vertices per face.
fn weld_vertices(mesh: &Mesh) -> Vec<u32> {
    let mut first_indices =
        HashMap::with_capacity_and_hasher(mesh.local_vertices().len(), FixedState::default());
    let weld = |(vertex, index): (&[f32; 3], u32)| {
        // Adding zero turns -0.0 into 0.0.
        let key = vertex.map(|coordinate| (coordinate + 0.0).to_bits());
        *first_indices.entry(key).or_insert(index)
    };
    mesh.local_vertices().iter().zip(0..).map(weld).collect()
}
