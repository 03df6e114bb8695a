//! The motions that slide a surface along itself (Gelfand and Guibas, 2004).

use std::ops::Range;

use glam::Vec3;

use super::least_squares::UNKNOWN_COUNT;
use super::oriented_point::OrientedPoint;

/// A motion is free if the mean square of its component along the normals is below this fraction
/// of that of the motion itself. The facets of a 32-sided cylinder stay just below it.
const MIN_CONSTRAINT: f32 = 0.003;

/// The numbers of independent motions that leave a surface in place, to first order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Freedom {
    /// Rotations about the centroid.
    pub rotation_count: usize,
    /// Rigid motions that move the centroid.
    pub translation_count: usize,
    /// Whether the surface can also be scaled, like a cone or the corner of a box.
    pub is_scalable: bool,
}

type Matrix = [[f32; UNKNOWN_COUNT]; UNKNOWN_COUNT];

impl Freedom {
    /// `normal_variance` is what noise adds to each tangential component of the normals.
    pub fn compute(points: &[OrientedPoint], normal_variance: f32) -> Self {
        let point_count = points.len().max(1) as f32;
        let center = points.iter().map(|point| point.position).sum::<Vec3>() / point_count;
        let squared_radii = points.iter().map(|point| point.position.distance_squared(center));
        let radius = (squared_radii.sum::<f32>() / point_count).sqrt().max(f32::MIN_POSITIVE);
        let mut matrix = Matrix::default();
        for &OrientedPoint { position, normal } in points {
            let lever_arm = (position - center) / radius;
            let [x, y, z] = lever_arm.cross(normal).to_array();
            let terms = [x, y, z, normal.x, normal.y, normal.z, lever_arm.dot(normal)];
            for (row, factor) in matrix.iter_mut().zip(terms) {
                row.iter_mut()
                    .zip(terms)
                    .for_each(|(sum, term)| *sum += factor * term / point_count);
            }
        }
        let min_pivot = MIN_CONSTRAINT + 2.0 * normal_variance;
        Self {
            rotation_count: eliminate_unknowns(&mut matrix, 0..3, min_pivot),
            translation_count: eliminate_unknowns(&mut matrix, 3..6, min_pivot),
            is_scalable: eliminate_unknowns(&mut matrix, 6..7, min_pivot) == 1,
        }
    }
}

/// Eliminates `unknowns` with diagonal pivoting, and returns how many have no pivot of `min_pivot`.
fn eliminate_unknowns(matrix: &mut Matrix, unknowns: Range<usize>, min_pivot: f32) -> usize {
    let mut free_count = unknowns.len();
    while let Some(index) = unknowns.clone().max_by(|&a, &b| matrix[a][a].total_cmp(&matrix[b][b]))
        && matrix[index][index] >= min_pivot
    {
        let pivot_row = matrix[index];
        for row in matrix.iter_mut() {
            let factor = row[index] / pivot_row[index];
            row.iter_mut().zip(pivot_row).for_each(|(value, pivot)| *value -= factor * pivot);
        }
        free_count -= 1;
    }
    free_count
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn simple_surfaces_have_their_known_motions() {
        type Surface = fn(Vec3) -> [Vec3; 2];
        let plane: Surface = |random| [random.with_z(0.0), Vec3::Z];
        let cylinder: Surface = |random| {
            [random.with_z(0.0).normalize().with_z(random.z), random.with_z(0.0).normalize()]
        };
        let sphere: Surface = |random| [random.normalize(); 2];
        let corner: Surface = |random| {
            let normal = Vec3::AXES[random.abs().min_position()];
            [random.abs().reject_from(normal), normal]
        };
        let cube: Surface =
            |random| [random / random.abs().max_element(), Vec3::AXES[random.abs().max_position()]];
        let cases = [
            (plane, 1, 2, true),
            (cylinder, 1, 1, false),
            (sphere, 3, 0, false),
            (corner, 0, 0, true),
            (cube, 0, 0, false),
        ];
        let mut random = Random::new(1);
        for (surface, rotation_count, translation_count, is_scalable) in cases {
            let points = (0..4000).map(|_| {
                let [position, normal] =
                    surface(Vec3::from([(); 3].map(|()| random.normal() as f32)));
                OrientedPoint { position, normal }
            });
            let expected = Freedom { rotation_count, translation_count, is_scalable };
            assert_eq!(Freedom::compute(&points.collect::<Vec<_>>(), 0.0), expected);
        }
    }
}
