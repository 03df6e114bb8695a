//! The connected bodies of a triangle mesh.

use glam::DVec3;

use crate::geometry::find_root;
use crate::mesh::{Mesh, Welder};

/// A body is closed if its boundary is at most this long, relative to the square root of its area.
/// That admits the small holes and cracks of exported solids. A square sheet has 4.
const MAX_RELATIVE_BOUNDARY_LENGTH: f64 = 0.25;
/// A surface that encloses less than this volume, relative to its area to the power of 1.5, is a
/// two-sided sheet. A foil that is 10,000 times as wide as it is thick has 3.5e-5.
const MIN_RELATIVE_VOLUME: f64 = 1e-6;

/// An axis-aligned bounding box.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub min: DVec3,
    pub max: DVec3,
}

impl Bounds {
    pub fn from_points(points: impl Iterator<Item = DVec3>) -> Self {
        let empty = Self { min: DVec3::INFINITY, max: DVec3::NEG_INFINITY };
        points.fold(empty, |Self { min, max }, point| Self {
            min: min.min(point),
            max: max.max(point),
        })
    }

    /// Returns the distance between the two boxes, which is 0 if they touch.
    pub fn compute_gap(&self, other: &Self) -> f64 {
        (self.min - other.max).max(other.min - self.max).max(DVec3::ZERO).length()
    }

    pub fn contains(&self, point: DVec3) -> bool {
        self.min.cmple(point).all() && point.cmple(self.max).all()
    }
}

/// Triangles whose equal vertices have been merged, in model coordinates.
#[derive(Default)]
pub(super) struct WeldedSurface {
    welder: Welder,
    triangles: Vec<[u32; 3]>,
}

/// A maximal set of triangles that are connected through their vertices.
pub(super) struct Body {
    /// Ascending indices into the surface's triangles.
    pub triangle_indices: Vec<u32>,
    pub bounds: Bounds,
    pub area: f64,
    /// Negative if the normals point inwards, as those of a cavity do.
    pub volume: f64,
    pub is_closed: bool,
}

impl Body {
    /// Returns the thickness of a plate, or the radius of a rod.
    pub fn estimate_thickness(&self) -> f64 {
        2.0 * self.volume.abs() / self.area
    }
}

impl WeldedSurface {
    pub fn from_mesh(mesh: &Mesh) -> Self {
        let welder = Welder::with_capacity(mesh.local_vertices().len());
        let mut surface = Self { welder, triangles: Vec::new() };
        surface.append_mesh(mesh, |point| point);
        surface
    }

    /// Appends `mesh`, with `map_point` applied to the model coordinates of each vertex.
    pub fn append_mesh(&mut self, mesh: &Mesh, mut map_point: impl FnMut(DVec3) -> DVec3) {
        let points = mesh.local_vertices().iter().map(|&vertex| mesh.to_model(vertex).into());
        let indices: Vec<u32> =
            points.map(|point| self.welder.get_or_insert_index(map_point(point).into())).collect();
        let triangles = mesh.triangles().iter();
        let triangles = triangles.map(|triangle| triangle.map(|index| indices[index as usize]));
        self.triangles.extend(triangles.filter(|[a, b, c]| a != b && b != c && a != c));
    }

    /// Reverses the winding of every triangle.
    pub fn reverse_orientation(&mut self) {
        self.triangles.iter_mut().for_each(|triangle| triangle.swap(1, 2));
    }

    /// Returns the triangle indices of each body, in the order of their first triangles.
    pub fn group_connected_triangles(&self) -> Vec<Vec<u32>> {
        let mut parents: Vec<usize> = (0..self.welder.vertices.len()).collect();
        for triangle in &self.triangles {
            let [a, b, c] = triangle.map(|index| find_root(&mut parents, index as usize));
            let root = a.min(b).min(c);
            [parents[a], parents[b], parents[c]] = [root; 3];
        }
        let mut group_indices = vec![None; parents.len()];
        let mut groups = Vec::<Vec<u32>>::new();
        for (triangle, triangle_index) in self.triangles.iter().zip(0..) {
            let root = find_root(&mut parents, triangle[0] as usize);
            let group_index = *group_indices[root].get_or_insert_with(|| {
                groups.push(Vec::new());
                groups.len() - 1
            });
            groups[group_index].push(triangle_index);
        }
        groups
    }

    /// Measures the connected triangles `triangle_indices`.
    pub fn measure_body(&self, triangle_indices: Vec<u32>) -> Body {
        let triangles = triangle_indices.iter().map(|&index| self.triangles[index as usize]);
        let corners = triangles.clone().map(|triangle| triangle.map(|index| self.get_point(index)));
        let bounds = Bounds::from_points(corners.clone().flatten());
        let mut area = 0.0;
        let mut volume = 0.0;
        for [a, b, c] in corners {
            let vector_area = (b - a).cross(c - a) / 2.0;
            area += vector_area.length();
            volume += vector_area.dot(a - bounds.min.midpoint(bounds.max)) / 3.0;
        }
        let edges = triangles.flat_map(|[a, b, c]| [[a, b], [b, c], [c, a]]);
        let mut edges: Vec<u64> =
            edges.map(|[a, b]| (u64::from(a.min(b)) << 32) | u64::from(a.max(b))).collect();
        edges.sort_unstable();
        let boundary_edges = edges.chunk_by(u64::eq).filter(|uses| uses.len() % 2 == 1);
        let boundary_length: f64 = boundary_edges
            .map(|uses| {
                self.get_point((uses[0] >> 32) as u32).distance(self.get_point(uses[0] as u32))
            })
            .sum();
        let is_closed = boundary_length <= MAX_RELATIVE_BOUNDARY_LENGTH * area.sqrt()
            && volume.abs() > MIN_RELATIVE_VOLUME * area * area.sqrt();
        Body { triangle_indices, bounds, area, volume, is_closed }
    }

    /// Measures the whole surface as one body.
    pub fn measure(&self) -> Body {
        self.measure_body((0..self.triangles.len() as u32).collect())
    }

    /// Returns `None` if the triangles have no area. Vertices are numbered by their first use, so
    /// two copies of one tessellation get the same triangles.
    pub fn extract_mesh(&self, triangle_indices: impl Iterator<Item = u32>) -> Option<Mesh> {
        let triangles = triangle_indices.map(|index| self.triangles[index as usize]);
        Mesh::from_selected_triangles(&self.welder.vertices, triangles).ok()
    }

    /// Returns the whole surface as a mesh, unless it has no area.
    pub fn to_mesh(&self) -> Option<Mesh> {
        self.extract_mesh(0..self.triangles.len() as u32)
    }

    fn get_point(&self, vertex_index: u32) -> DVec3 {
        self.welder.vertices[vertex_index as usize].into()
    }
}
