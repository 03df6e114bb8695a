//! The first and second moments of a surface.

use glam::{DMat3, DVec3, Mat3, Vec3};

use super::axes::compute_covariance_axes;
use crate::mesh::Mesh;

/// The centroid and principal axes of a surface, integrated exactly, in local coordinates.
pub(crate) struct Moments {
    pub center: Vec3,
    /// A right-handed frame with one axis in each column, in descending order of variance.
    pub axes: Mat3,
    /// The standard deviation along each axis.
    pub standard_deviations: DVec3,
}

impl Moments {
    /// Integrates over the triangles of `mesh`, or sums over its points if it is a point cloud.
    pub fn compute(mesh: &Mesh) -> Self {
        let mut total_weight = 0.0;
        let mut first_moment = DVec3::ZERO;
        let mut second_moment = DMat3::ZERO;
        for [a, b, c] in mesh.triangle_vertices().map(|vertices| vertices.map(Vec3::as_dvec3)) {
            // Twice the area; the factor cancels.
            let weight = (b - a).cross(c - a).length();
            let [aa, bb, cc, sum_product] = [a, b, c, a + b + c].map(compute_outer_product);
            total_weight += weight;
            first_moment += (a + b + c) * (weight / 3.0);
            second_moment += (aa + bb + cc + sum_product) * (weight / 12.0);
        }
        if mesh.is_point_cloud() {
            for &point in mesh.local_vertices() {
                let point = Vec3::from(point).as_dvec3();
                total_weight += 1.0;
                first_moment += point;
                second_moment += compute_outer_product(point);
            }
        }
        let center = first_moment / total_weight;
        let covariance = second_moment / total_weight - compute_outer_product(center);
        Self::from_covariance(center, covariance)
    }

    /// The elements of `covariance` must be of about unit magnitude.
    pub fn from_covariance(center: DVec3, covariance: DMat3) -> Self {
        let [x_axis, y_axis, _] = compute_covariance_axes(covariance);
        let z_axis = x_axis.cross(y_axis);
        let deviations = [x_axis, y_axis, z_axis]
            .map(Vec3::as_dvec3)
            .map(|axis| axis.dot(covariance * axis).max(0.0).sqrt());
        Self {
            center: center.as_vec3(),
            axes: Mat3::from_cols(x_axis, y_axis, z_axis),
            standard_deviations: deviations.into(),
        }
    }
}

/// Returns the outer product of `vector` with itself.
fn compute_outer_product(vector: DVec3) -> DMat3 {
    DMat3::from_cols(vector * vector.x, vector * vector.y, vector * vector.z)
}
