//! The in-memory form of a model: a triangle mesh or a point cloud.

mod strays;

use std::collections::HashMap;

use foldhash::fast::RandomState;
use glam::{DVec3, Vec3};

use crate::error::{Error, Result};
use strays::{remove_stray_points, remove_stray_triangles};

/// The maximum number of vertices, and of triangles, in a mesh: 2.4 GB in total.
pub(super) const MAX_ELEMENTS: usize = 100_000_000;
/// The scales whose squares and cubes fit in double precision.
const SCALE_RANGE: std::ops::Range<f64> = 1e-100..1e100;

/// A triangle soup or, with no triangles, a point cloud.
///
/// Vertices are kept in *local* coordinates, within `[-1, 1]`, so that single precision serves
/// models of any size at any distance from the origin. [`Mesh::to_model`] maps them back.
#[derive(Clone, Debug, PartialEq)]
pub struct Mesh {
    pub(super) origin: [f64; 3],
    pub(super) scale: f64,
    pub(super) vertices: Vec<[f32; 3]>,
    pub(super) triangles: Vec<[u32; 3]>,
    pub(super) metres_per_unit: Option<f64>,
}

impl Mesh {
    /// Creates a surface. Unreferenced vertices are dropped; the others must be finite, and the
    /// area must not be zero. Triangles with a stray vertex, over 1,000 times farther out than the
    /// rest of the model, are dropped too.
    ///
    /// ```
    /// let vertices = [[0.0; 3], [2.0, 0.0, 0.0], [0.0, 2.0, 0.0]];
    /// let mesh = shapedb::Mesh::new(&vertices, vec![[0, 1, 2]])?;
    /// assert_eq!(mesh.area(), 2.0);
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn new(vertices: &[[f64; 3]], mut triangles: Vec<[u32; 3]>) -> Result<Self> {
        check_element_count(triangles.len(), "triangle")?;
        check_indices(&triangles, vertices.len())?;
        remove_stray_triangles(vertices, &mut triangles);
        let mut usage_flags = vec![0u32; vertices.len()];
        for &index in triangles.as_flattened() {
            usage_flags[index as usize] = 1;
        }
        let used_vertices = vertices.iter().zip(&usage_flags).filter(|(_, flag)| **flag == 1);
        let mut mesh = Self::from_model_coordinates(used_vertices.map(|(vertex, _)| vertex))?;
        if mesh.vertices.len() < vertices.len() {
            compact_indices(&mut triangles, usage_flags);
        }
        mesh.triangles = triangles;
        if !mesh.has_area() {
            return Err(Error::invalid_mesh("the surface has zero area"));
        }
        Ok(mesh)
    }

    /// [`Mesh::new`] for some of the triangles of a large soup, in time that does not depend on the
    /// number of `vertices`. The new vertices are numbered by their first use.
    pub(crate) fn from_selected_triangles(
        vertices: &[[f64; 3]],
        triangles: impl Iterator<Item = [u32; 3]>,
    ) -> Result<Self> {
        let mut used_vertices = Vec::new();
        let mut new_indices = HashMap::with_hasher(RandomState::default());
        let triangles = triangles.map(|triangle| {
            triangle.map(|index| {
                *new_indices.entry(index).or_insert_with(|| {
                    used_vertices.push(vertices[index as usize]);
                    used_vertices.len() as u32 - 1
                })
            })
        });
        let triangles = triangles.collect();
        Self::new(&used_vertices, triangles)
    }

    /// Creates a point cloud. The `points` must be finite and must not all coincide. Stray points,
    /// the few that lie far from all the others, are dropped.
    pub fn from_points(points: &[[f64; 3]]) -> Result<Self> {
        Self::from_model_coordinates(remove_stray_points(points).iter())
    }

    /// Returns a mesh without triangles, whose vertices are `points` in local coordinates.
    fn from_model_coordinates<'a>(
        points: impl Iterator<Item = &'a [f64; 3]> + Clone,
    ) -> Result<Self> {
        let points = points.map(|&point| DVec3::from(point));
        let mut min = DVec3::INFINITY;
        let mut max = DVec3::NEG_INFINITY;
        let mut point_count = 0;
        for point in points.clone() {
            if !point.is_finite() {
                return Err(Error::invalid_mesh("a coordinate is not a finite number"));
            }
            min = min.min(point);
            max = max.max(point);
            point_count += 1;
        }
        check_element_count(point_count, "vertex")?;
        if point_count == 0 {
            return Err(Error::invalid_mesh("the mesh is empty"));
        }
        // The midpoint is rounded, so the two bounds can lie at different distances from it.
        let origin = min / 2.0 + max / 2.0;
        let scale = (max - origin).max(origin - min).max_element();
        if scale == 0.0 {
            return Err(Error::invalid_mesh("all points coincide, so the mesh has zero area"));
        }
        if !SCALE_RANGE.contains(&scale) {
            let reason = format!("the half-extent {scale:e} is outside 1e-100 to 1e100");
            return Err(Error::invalid_mesh(reason));
        }
        let mut vertices = Vec::with_capacity(point_count);
        vertices.extend(points.map(|point| ((point - origin) / scale).as_vec3().to_array()));
        Ok(Self {
            origin: origin.into(),
            scale,
            vertices,
            triangles: Vec::new(),
            metres_per_unit: None,
        })
    }

    fn has_area(&self) -> bool {
        self.triangle_vertices().any(|[a, b, c]| (b - a).cross(c - a) != Vec3::ZERO)
    }

    /// Returns whether deserialized fields satisfy the invariants of the constructors.
    pub(super) fn is_valid(&self) -> bool {
        let max_index = self.triangles.as_flattened().iter().fold(0, |max, &index| index.max(max));
        let coordinates = self.vertices.as_flattened().iter();
        DVec3::from(self.origin).is_finite()
            && SCALE_RANGE.contains(&self.scale)
            && (max_index as usize) < self.vertices.len()
            // Unlike `all`, this fold vectorizes.
            && coordinates.fold(true, |is_inside, value| is_inside & (value.abs() <= 1.0))
            && self.vertices.iter().any(|vertex| *vertex != self.vertices[0])
            && (self.is_point_cloud() || self.has_area())
    }

    /// Returns the vertices or points, in local coordinates.
    pub fn local_vertices(&self) -> &[[f32; 3]] {
        &self.vertices
    }

    /// Returns the vertex indices of each triangle. A point cloud has none.
    pub fn triangles(&self) -> &[[u32; 3]] {
        &self.triangles
    }

    /// Returns whether this is a point cloud.
    pub fn is_point_cloud(&self) -> bool {
        self.triangles.is_empty()
    }

    /// Returns the length in model coordinates of one local unit.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// Returns the length in metres of one unit of the model coordinates, if the file declares it.
    pub fn metres_per_unit(&self) -> Option<f64> {
        self.metres_per_unit
    }

    /// Sets the declared unit. The coordinates do not change.
    pub(crate) fn with_metres_per_unit(self, metres_per_unit: Option<f64>) -> Self {
        Self { metres_per_unit, ..self }
    }

    /// Maps a point from local to model coordinates.
    pub fn to_model(&self, local: [f32; 3]) -> [f64; 3] {
        std::array::from_fn(|axis| self.origin[axis] + self.scale * f64::from(local[axis]))
    }

    /// Returns the surface area, in model coordinates.
    pub fn area(&self) -> f64 {
        let doubled_areas = self.triangle_vertices().map(|vertices| {
            let [a, b, c] = vertices.map(Vec3::as_dvec3);
            (b - a).cross(c - a).length()
        });
        doubled_areas.fold(0.0, |sum, area| sum + area) / 2.0 * self.scale * self.scale
    }

    /// Returns the side lengths of the axis-aligned bounding box, in model coordinates.
    pub fn extents(&self) -> [f64; 3] {
        let mut min = Vec3::INFINITY;
        let mut max = Vec3::NEG_INFINITY;
        for &vertex in &self.vertices {
            min = min.min(vertex.into());
            max = max.max(vertex.into());
        }
        ((max.as_dvec3() - min.as_dvec3()) * self.scale).into()
    }

    /// Returns the vertices of each triangle, in local coordinates.
    pub(crate) fn triangle_vertices(&self) -> impl ExactSizeIterator<Item = [Vec3; 3]> + Clone {
        let triangles = self.triangles.iter();
        triangles.map(|indices| indices.map(|index| self.vertices[index as usize].into()))
    }
}

fn check_element_count(count: usize, element_name: &str) -> Result<()> {
    if count > MAX_ELEMENTS {
        let reason = format!("{element_name} count {count} exceeds the maximum of {MAX_ELEMENTS}");
        return Err(Error::invalid_mesh(reason));
    }
    Ok(())
}

fn check_indices(triangles: &[[u32; 3]], vertex_count: usize) -> Result<()> {
    match triangles.as_flattened().iter().find(|&&index| index as usize >= vertex_count) {
        Some(index) => {
            Err(Error::invalid_mesh(format!("a face uses vertex {index} of only {vertex_count}")))
        }
        None => Ok(()),
    }
}

/// Renumbers the vertices in `triangles`, skipping those whose entry in `usage_flags` is 0.
fn compact_indices(triangles: &mut [[u32; 3]], usage_flags: Vec<u32>) {
    // The exclusive prefix sum of the flags, computed in place.
    let mut new_indices = usage_flags;
    let mut used_count = 0;
    for entry in &mut new_indices {
        let flag = std::mem::replace(entry, used_count);
        used_count += flag;
    }
    for index in triangles.as_flattened_mut() {
        *index = new_indices[*index as usize];
    }
}
