//! Axis-aligned bounding boxes.

use glam::DVec3;

#[derive(Clone, Copy)]
pub struct Bounds {
    pub min: DVec3,
    pub max: DVec3,
}

impl Bounds {
    pub fn from_points(points: impl IntoIterator<Item = DVec3>) -> Self {
        let empty = Self { min: DVec3::INFINITY, max: DVec3::NEG_INFINITY };
        points.into_iter().fold(empty, |bounds, point| Self {
            min: bounds.min.min(point),
            max: bounds.max.max(point),
        })
    }

    /// Returns 0 for an empty box.
    pub fn compute_diagonal(self) -> f64 {
        (self.max - self.min).max(DVec3::ZERO).length()
    }
}

/// Returns the diagonal of the bounding box of `points`.
pub fn measure_extent(points: impl IntoIterator<Item = DVec3>) -> f64 {
    Bounds::from_points(points).compute_diagonal()
}

pub fn measure_segment_distance(point: DVec3, start: DVec3, end: DVec3) -> f64 {
    let direction = end - start;
    let fraction =
        (point - start).dot(direction) / direction.length_squared().max(f64::MIN_POSITIVE);
    point.distance(start + direction * fraction.clamp(0.0, 1.0))
}

/// Returns the area of a closed polygon, times its unit normal.
pub fn compute_vector_area(points: &[DVec3]) -> DVec3 {
    let fan = points.windows(2).map(|pair| (pair[0] - points[0]).cross(pair[1] - points[0]));
    fan.sum::<DVec3>() / 2.0
}
