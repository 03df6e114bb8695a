//! Selecting the smooth patches of a mesh by points on them.

use glam::{DVec3, Vec3};

use super::bvh::SurfaceBvh;
use super::oriented_point::OrientedPoint;
use super::similarity::Similarity;
use super::topology::Topology;
use crate::error::{Error, Result};
use crate::mesh::Mesh;

/// A point farther from the surface than this, in local units, is probably in other coordinates.
const MAX_POINT_DISTANCE: f32 = 0.1;

impl Mesh {
    /// Returns the smooth patch that is nearest to each of `points`, all as one mesh. A patch extends
    /// to the edges at which the surface ends, or bends by more than 35 degrees.
    ///
    /// `points` are in model coordinates. Each must be on the surface, within 5% of the model's
    /// largest extent.
    ///
    /// ```
    /// let vertices = [[0.0; 3], [2.0, 0.0, 0.0], [0.0, 2.0, 0.0], [0.0, 0.0, 2.0]];
    /// let corner = shapedb::Mesh::new(&vertices, vec![[0, 2, 1], [0, 1, 3], [0, 3, 2]])?;
    /// assert_eq!(corner.select_patches(&[[0.5, 0.5, 0.0]])?.area(), 2.0);
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn select_patches(&self, points: &[[f64; 3]]) -> Result<Self> {
        if points.is_empty() {
            return Err(Error::invalid_region("no point is given to select a patch"));
        }
        let surface = (!self.is_point_cloud())
            .then(|| SurfaceBvh::from_mesh_in_ball(self, Vec3::ZERO, f32::INFINITY))
            .flatten()
            .ok_or_else(|| Error::invalid_region("a point cloud has no patches; use a ball"))?;
        let patches = Topology::new(self).find_patches();
        let mut is_selected = vec![false; patches.count];
        for &point in points {
            is_selected[patches.labels[find_nearest_triangle(self, &surface, point)?]] = true;
        }
        let vertices: Vec<_> =
            self.local_vertices().iter().map(|&vertex| self.to_model(vertex)).collect();
        let triangles = self.triangles().iter().zip(patches.labels);
        let triangles =
            triangles.filter_map(|(&indices, label)| is_selected[label].then_some(indices));
        let selection = Self::from_selected_triangles(&vertices, triangles)?;
        Ok(selection.with_metres_per_unit(self.metres_per_unit()))
    }
}

fn find_nearest_triangle(mesh: &Mesh, surface: &SurfaceBvh, point: [f64; 3]) -> Result<usize> {
    let position =
        Similarity::to_model(mesh).inverse().transform_point(DVec3::from(point)).as_vec3();
    // This also keeps huge and non-finite coordinates from the closest-point kernel.
    if position.abs().cmple(Vec3::splat(1.0 + MAX_POINT_DISTANCE)).all() {
        let query = OrientedPoint { position, normal: Vec3::Z };
        let (closest_points, triangle_indices) = surface.query_closest_points(&[query], 0.0);
        if closest_points[0].position.distance(position) <= MAX_POINT_DISTANCE {
            return Ok(triangle_indices[0] as usize);
        }
    }
    Err(Error::invalid_region(format!("the point {point:?} is not on the model's surface")))
}
