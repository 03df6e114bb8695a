//! Similarity transforms.

use glam::{DMat3, DMat4, DVec3, Vec3};

use super::oriented_point::OrientedPoint;
use crate::mesh::Mesh;

/// A rotation or reflection, followed by a uniform scaling and a translation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Similarity {
    /// An orthogonal matrix. Its determinant is -1 if the transform mirrors.
    pub(crate) rotation: DMat3,
    pub(crate) scale: f64,
    /// The image of the origin.
    pub(crate) translation: DVec3,
}

impl Similarity {
    pub const IDENTITY: Self =
        Self { rotation: DMat3::IDENTITY, scale: 1.0, translation: DVec3::ZERO };

    /// Returns the transform that rotates and scales about `pivot`, and maps `pivot` to `target`.
    pub(crate) fn from_pivot(pivot: DVec3, rotation: DMat3, scale: f64, target: DVec3) -> Self {
        Self { rotation, scale, translation: target - scale * (rotation * pivot) }
    }

    /// Returns the reflection in the plane through `point` with the given `normal`.
    pub(crate) fn reflection(point: Vec3, normal: Vec3) -> Self {
        let [x, y, z] = DVec3::AXES.map(|axis| axis.reflect(normal.as_dvec3().normalize()));
        Self::from_pivot(point.as_dvec3(), DMat3::from_cols(x, y, z), 1.0, point.as_dvec3())
    }

    /// Returns the transform from the local coordinates of `mesh` to its model coordinates.
    pub(crate) fn to_model(mesh: &Mesh) -> Self {
        Self { scale: mesh.scale(), translation: mesh.to_model([0.0; 3]).into(), ..Self::IDENTITY }
    }

    /// Returns whether the transform reverses handedness.
    pub fn is_mirrored(&self) -> bool {
        self.rotation.determinant() < 0.0
    }

    /// Returns the homogeneous matrix in row-major order, for column vectors.
    pub fn to_matrix(self) -> [[f64; 4]; 4] {
        DMat4::from(self).transpose().to_cols_array_2d()
    }

    pub fn inverse(&self) -> Self {
        Self::from_pivot(
            self.translation,
            self.rotation.transpose(),
            self.scale.recip(),
            DVec3::ZERO,
        )
    }

    /// Returns the composition that applies `self` first and `next` second.
    pub fn then(&self, next: &Self) -> Self {
        Self {
            rotation: next.rotation * self.rotation,
            scale: next.scale * self.scale,
            translation: next.transform_point(self.translation),
        }
    }

    /// Transforms `point` in double precision.
    pub(crate) fn transform_point(&self, point: DVec3) -> DVec3 {
        self.scale * (self.rotation * point) + self.translation
    }

    /// Transforms `points` in single precision, which suffices only for local coordinates.
    pub(crate) fn transform_points(&self, points: &[OrientedPoint]) -> Vec<OrientedPoint> {
        let rotation = self.rotation.as_mat3();
        let scale = self.scale as f32;
        let translation = self.translation.as_vec3();
        let transformed = points.iter().map(|point| OrientedPoint {
            position: scale * (rotation * point.position) + translation,
            normal: rotation * point.normal,
        });
        transformed.collect()
    }
}

impl From<Similarity> for DMat4 {
    fn from(transform: Similarity) -> Self {
        Self::from_mat3_translation(transform.rotation * transform.scale, transform.translation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matrix_is_row_major_and_inverse_composes_to_identity() {
        let transform = Similarity {
            rotation: DMat3::from_cols(DVec3::Y, DVec3::Z, -DVec3::X),
            scale: 2.0,
            translation: DVec3::new(1.0, 2.0, 3.0),
        };
        let expected = [[0., 0., -2., 1.], [2., 0., 0., 2.], [0., 2., 0., 3.], [0., 0., 0., 1.]];
        assert_eq!(transform.to_matrix(), expected);
        assert_eq!(
            transform.transform_point(DVec3::new(1.0, 0.0, 1.0)),
            DVec3::new(-1.0, 4.0, 3.0)
        );
        assert!(transform.is_mirrored());
        assert_eq!(transform.then(&transform.inverse()), Similarity::IDENTITY);
    }
}
