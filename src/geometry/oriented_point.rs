//! A surface point with its normal.

use glam::Vec3;

use crate::mesh::SurfacePoints;

/// A point of a surface, and the unit normal there. The normal's sign is arbitrary.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct OrientedPoint {
    pub position: Vec3,
    pub normal: Vec3,
}

impl SurfacePoints {
    /// Separates the positions and the normals of `points`.
    pub(crate) fn from_oriented_points(points: &[OrientedPoint]) -> Self {
        let fields =
            points.iter().map(|point| (point.position.to_array(), point.normal.to_array()));
        let (positions, normals) = fields.unzip();
        Self { positions, normals }
    }

    /// Pairs each position with its normal.
    pub(crate) fn to_oriented_points(&self) -> Vec<OrientedPoint> {
        let pairs = self.positions.iter().zip(&self.normals);
        let points = pairs.map(|(&position, &normal)| OrientedPoint {
            position: position.into(),
            normal: normal.into(),
        });
        points.collect()
    }
}
