//! Fitting an axis of revolution to oriented points.

use glam::{Mat2, Vec2, Vec3};

use super::axes::compute_point_axes;
use super::oriented_point::OrientedPoint;

/// Returns a point and the direction of the axis about which `points` slide best, and the mean
/// square of their motion along the normals under a rotation of one radian.
///
/// The axis of a surface of revolution is a principal axis of its normals.
pub(crate) fn fit_revolution_axis(points: &[OrientedPoint]) -> (OrientedPoint, f32) {
    let point_count = points.len().max(1) as f32;
    let centroid = points.iter().map(|point| point.position).sum::<Vec3>() / point_count;
    let fit = |direction: Vec3| {
        let (first_tangent, second_tangent) = direction.any_orthonormal_pair();
        // The motion of a point along its normal is `(position - center) . (normal x direction)`.
        let equations = points.iter().map(|point| {
            let tangent = point.normal.cross(direction);
            let row = Vec2::new(tangent.dot(first_tangent), tangent.dot(second_tangent));
            (row, (point.position - centroid).dot(tangent))
        });
        // The damping selects the centroid on a plane, where every center is as good.
        let mut matrix = Mat2::from_diagonal(Vec2::splat(1e-4 * point_count));
        let mut right_side = Vec2::ZERO;
        for (row, value) in equations.clone() {
            matrix += Mat2::from_cols(row * row.x, row * row.y);
            right_side += row * value;
        }
        let center = matrix.inverse() * right_side;
        let error: f32 = equations.map(|(row, value)| (value - row.dot(center)).powi(2)).sum();
        let position = centroid + first_tangent * center.x + second_tangent * center.y;
        (OrientedPoint { position, normal: direction }, error / point_count)
    };
    let [first, second, third] =
        compute_point_axes(points.iter().map(|point| point.normal)).map(fit);
    [second, third]
        .into_iter()
        .fold(first, |best, other| if other.1 < best.1 { other } else { best })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_axis_of_an_offset_cone_is_recovered() {
        let apex = Vec3::new(0.3, -0.2, 0.0);
        let points = (0..200).map(|index| {
            let radial = Vec2::from_angle(index as f32).extend(0.0);
            let height = 0.5 + index as f32 / 200.0;
            OrientedPoint {
                position: apex + height * (radial + 2.0 * Vec3::Z),
                normal: (2.0 * radial - Vec3::Z).normalize(),
            }
        });
        let (axis, error) = fit_revolution_axis(&points.collect::<Vec<_>>());
        assert!(axis.normal.z.abs() > 0.999 && error < 1e-3, "{axis:?} {error}");
        assert!(axis.position.with_z(0.0).distance(apex) < 0.02, "{axis:?}");
    }
}
