//! One linearized step of point-to-plane alignment.

use glam::{DMat3, DQuat, DVec3, Vec3};

use super::oriented_point::OrientedPoint;
use super::similarity::Similarity;

/// Three for the rotation, three for the translation, and the scale.
pub(super) const UNKNOWN_COUNT: usize = 7;
/// The largest change of scale in one step, beyond which the linearization fails.
const MAX_SCALE_STEP: f64 = 0.2;
/// Damping of [`solve_plane_constraints`], relative to its weakest constraints. It is small enough
/// for the facets of a fine cylinder to determine the rotation about its axis.
const PLANE_DAMPING: f64 = 1e-7;

/// Whether an alignment may change the size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scaling {
    Fixed,
    Free,
}

/// Requires the point `plane.position` to move by `displacement` along `plane.normal`.
pub(crate) struct PlaneConstraint {
    pub plane: OrientedPoint,
    pub displacement: f32,
    pub weight: f32,
}

pub(crate) struct Step {
    pub transform: Similarity,
    /// The largest displacement that one unknown causes at the given radius.
    pub max_displacement: f64,
}

impl Step {
    /// Converts a solution about `center`, in units of `radius`, to a transform.
    pub(super) fn new(solution: [f64; UNKNOWN_COUNT], center: Vec3, radius: f32) -> Self {
        let [x, y, z, translation @ .., scale_step] = solution;
        let rotation = DMat3::from_quat(DQuat::from_xyzw(x, y, z, 2.0).normalize());
        let scale = 1.0 + scale_step.clamp(-MAX_SCALE_STEP, MAX_SCALE_STEP);
        let center = center.as_dvec3();
        let radius = f64::from(radius);
        let target = center + radius * DVec3::from(translation);
        Self {
            transform: Similarity::from_pivot(center, rotation, scale, target),
            max_displacement: solution.into_iter().map(f64::abs).fold(0.0, f64::max) * radius,
        }
    }
}

/// Returns the weighted least-squares step for points that lie about `radius` from `center`.
pub(crate) fn solve_plane_constraints(
    constraints: &[PlaneConstraint],
    center: Vec3,
    radius: f32,
    scaling: Scaling,
) -> Option<Step> {
    let mut rows = [[0.0; UNKNOWN_COUNT + 1]; UNKNOWN_COUNT];
    let mut min_weight = f64::INFINITY;
    for PlaneConstraint { plane, displacement, weight } in constraints {
        let lever_arm = (plane.position - center) / radius;
        let [x, y, z] = lever_arm.cross(plane.normal).to_array();
        let scale_term = if scaling == Scaling::Free { lever_arm.dot(plane.normal) } else { 0.0 };
        let normal = plane.normal;
        let terms = [x, y, z, normal.x, normal.y, normal.z, scale_term, displacement / radius];
        let terms = terms.map(f64::from);
        let weight = f64::from(*weight);
        for (row, factor) in rows.iter_mut().zip(terms) {
            row.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * factor * term);
        }
        min_weight = min_weight.min(weight);
    }
    let damping = PLANE_DAMPING * min_weight * constraints.len() as f64;
    solve_normal_equations(rows, damping).map(|solution| Step::new(solution, center, radius))
}

/// Adds `damping` to the diagonal and solves; the last column is the right-hand side. The matrix is
/// positive definite, so elimination needs no pivoting.
pub(super) fn solve_normal_equations(
    mut rows: [[f64; UNKNOWN_COUNT + 1]; UNKNOWN_COUNT],
    damping: f64,
) -> Option<[f64; UNKNOWN_COUNT]> {
    (0..UNKNOWN_COUNT).for_each(|index| rows[index][index] += damping);
    for index in 0..UNKNOWN_COUNT {
        let pivot_row = rows[index].map(|value| value / rows[index][index]);
        for row in &mut rows {
            let factor = row[index];
            row.iter_mut().zip(pivot_row).for_each(|(value, pivot)| *value -= factor * pivot);
        }
        rows[index] = pivot_row;
    }
    let solution = rows.map(|row| row[UNKNOWN_COUNT]);
    solution.iter().all(|value| value.is_finite()).then_some(solution)
}
