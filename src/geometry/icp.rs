//! Iterative closest point (ICP), with point-to-plane distances and an optional scale.
//!
//! Distances are measured in the units of the source points, so that shrinking them does not lower
//! the cost.

use glam::Vec3;

use super::bvh::SurfaceBvh;
use super::least_squares::{Step, UNKNOWN_COUNT, solve_normal_equations};
use super::oriented_point::OrientedPoint;
use super::similarity::Similarity;

/// Damping, relative to the trace of the translation block. It fixes the directions that a plane
/// or a cylinder leaves unconstrained.
const RELATIVE_DAMPING: f64 = 1e-4;
/// The scale of the Cauchy weight, in mean residuals. It is wide enough that the few points which
/// constrain a sliding direction keep their influence.
const RELATIVE_CAUCHY_SCALE: f32 = 1.5;
/// The weight of a correspondence with perpendicular normals. Parallel normals add 1.
const MIN_NORMAL_AGREEMENT: f32 = 0.1;
/// Displacements below [`Icp::precision`] divided by this are negligible.
const CONVERGENCE_DIVISOR: f32 = 10.0;

/// The settings of a registration. Lengths are in the units of the source points.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Icp {
    /// The maximum number of iterations.
    pub max_iterations: usize,
    /// Whether the scale may change.
    pub allows_scaling: bool,
    /// The minimum scale of the robust weight. A step below a tenth of it ends the iteration.
    pub precision: f32,
    /// The `normal_weight` of [`SurfaceBvh::query_closest_points`].
    pub normal_weight: f32,
}

/// The residual between a source point and its closest point on a surface.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Residual {
    /// The distance, in the units of the source points.
    pub distance: f32,
    /// The absolute cosine of the angle between the two normals.
    pub cosine: f32,
    /// The component of the distance along the surface's normal.
    pub plane_distance: f32,
    /// The index of the closest triangle.
    pub triangle: u32,
}

impl Residual {
    /// Returns the distance, to which perpendicular normals add `normal_weight` in quadrature.
    pub(crate) fn compute_cost(&self, normal_weight: f32) -> f32 {
        let sine_squared = (1.0 - self.cosine.powi(2)).max(0.0);
        (self.distance.powi(2) + normal_weight * normal_weight * sine_squared).sqrt()
    }

    /// Returns the residual of each of `points` under `pose`. See [`SurfaceBvh::query_closest_points`] for
    /// `normal_weight`.
    pub(crate) fn compute_all(
        points: &[OrientedPoint],
        surface: &SurfaceBvh,
        pose: &Similarity,
        normal_weight: f32,
    ) -> Vec<Self> {
        let (targets, triangles) = find_closest_points(points, surface, pose, normal_weight);
        let correspondences = points.iter().zip(targets).zip(triangles);
        let residuals = correspondences.map(|((point, target), triangle)| Self {
            distance: point.position.distance(target.position),
            cosine: point.normal.dot(target.normal).abs(),
            plane_distance: (point.position - target.position).dot(target.normal).abs(),
            triangle,
        });
        residuals.collect()
    }
}

/// Returns the closest point on `surface` to each of `points` under `pose`, transformed back to the
/// coordinates of `points`, and the index of its triangle.
pub(crate) fn find_closest_points(
    points: &[OrientedPoint],
    surface: &SurfaceBvh,
    pose: &Similarity,
    normal_weight: f32,
) -> (Vec<OrientedPoint>, Vec<u32>) {
    let scaled_weight = normal_weight * pose.scale as f32;
    let (targets, triangles) =
        surface.query_closest_points(&pose.transform_points(points), scaled_weight);
    (pose.inverse().transform_points(&targets), triangles)
}

impl Icp {
    /// Refines `pose`, which maps `points` approximately onto `surface`.
    pub(crate) fn refine(
        &self,
        points: &[OrientedPoint],
        surface: &SurfaceBvh,
        pose: Similarity,
    ) -> Similarity {
        self.refine_with_extra_pairs(points, surface, pose, |_| Vec::new())
    }

    /// Like [`Icp::refine`]. In each iteration, `find_extra_pairs` returns further correspondences
    /// for the current pose, each a source and its target in the coordinates of `points`.
    pub(crate) fn refine_with_extra_pairs(
        &self,
        points: &[OrientedPoint],
        surface: &SurfaceBvh,
        mut pose: Similarity,
        find_extra_pairs: impl Fn(&Similarity) -> Vec<[OrientedPoint; 2]>,
    ) -> Similarity {
        let point_count = points.len() as f32;
        let center = points.iter().map(|point| point.position).sum::<Vec3>() / point_count;
        let squared_radii = points.iter().map(|point| point.position.distance_squared(center));
        let rms_radius = (squared_radii.sum::<f32>() / point_count).sqrt();
        for _ in 0..self.max_iterations {
            let (targets, _) = find_closest_points(points, surface, &pose, self.normal_weight);
            let mut pairs = find_extra_pairs(&pose);
            pairs.extend(points.iter().zip(targets).map(|(&point, target)| [point, target]));
            let Some(step) = self.solve_step(&pairs, center, rms_radius) else { break };
            pose = step.transform.then(&pose);
            if step.max_displacement < f64::from(self.precision) / f64::from(CONVERGENCE_DIVISOR) {
                break;
            }
        }
        pose
    }

    /// Solves one step of iteratively reweighted least squares, linearized about `center` and in
    /// units of `radius`.
    fn solve_step(&self, pairs: &[[OrientedPoint; 2]], center: Vec3, radius: f32) -> Option<Step> {
        let total_distance: f32 =
            pairs.iter().map(|[point, target]| point.position.distance(target.position)).sum();
        let cauchy_scale =
            (RELATIVE_CAUCHY_SCALE * total_distance / pairs.len() as f32).max(self.precision);
        let mut equations = [[0.0; UNKNOWN_COUNT + 1]; UNKNOWN_COUNT];
        for [point, target] in pairs {
            let residual = target.position - point.position;
            let lever_arm = (target.position - center) / radius;
            let normal_agreement = point.normal.dot(target.normal).powi(2);
            let weight = (MIN_NORMAL_AGREEMENT + normal_agreement)
                / (1.0 + residual.length_squared() / (cauchy_scale * cauchy_scale));
            let mut add_constraint = |direction: Vec3| {
                let displacement = residual.dot(direction) / radius;
                let terms = self.linearize_constraint(lever_arm, direction, displacement);
                accumulate_constraint(&mut equations, terms, weight);
            };
            add_constraint(target.normal);
            // A point beyond the surface's boundary is also constrained along the surface.
            let tangent_residual = residual.reject_from_normalized(target.normal);
            if tangent_residual.length() > self.precision / CONVERGENCE_DIVISOR {
                add_constraint(tangent_residual.normalize());
            }
        }
        let rows = equations.map(|row| row.map(f64::from));
        let damping = RELATIVE_DAMPING * (rows[3][3] + rows[4][4] + rows[5][5]);
        solve_normal_equations(rows, damping).map(|solution| Step::new(solution, center, radius))
    }

    /// Returns the Jacobian row of a constraint along `direction`, followed by its right-hand side.
    fn linearize_constraint(
        &self,
        lever_arm: Vec3,
        direction: Vec3,
        displacement: f32,
    ) -> [f32; UNKNOWN_COUNT + 1] {
        let [x, y, z] = lever_arm.cross(direction).to_array();
        let scale_term = lever_arm.dot(direction) * f32::from(self.allows_scaling);
        [x, y, z, direction.x, direction.y, direction.z, scale_term, displacement]
    }
}

fn accumulate_constraint(
    equations: &mut [[f32; UNKNOWN_COUNT + 1]; UNKNOWN_COUNT],
    terms: [f32; UNKNOWN_COUNT + 1],
    weight: f32,
) {
    for (row, factor) in equations.iter_mut().zip(terms) {
        row.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * factor * term);
    }
}

#[cfg(test)]
mod tests {
    use glam::{DMat3, DVec3};

    use super::*;
    use crate::mesh::Mesh;

    #[test]
    fn icp_recovers_a_known_transform_with_and_without_scale() {
        let vertices = [[0.0; 3], [2.0, 0.0, 0.0], [0.3, 1.4, 0.0], [0.5, 0.4, 1.0]];
        let mesh = Mesh::new(&vertices, vec![[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]).unwrap();
        let exact = SurfaceBvh::from_mesh_in_ball(&mesh, Vec3::ZERO, f32::INFINITY).unwrap();
        let sampled = SurfaceBvh::from_points(&mesh.sample(3000, 1).to_oriented_points()).unwrap();
        for (surface, scale) in [(&exact, 1.0), (&exact, 1.15), (&sampled, 0.9)] {
            let transform = Similarity {
                rotation: DMat3::from_axis_angle(DVec3::new(0.6, 0.0, 0.8), 0.2),
                scale,
                translation: DVec3::new(0.05, -0.08, 0.03),
            };
            let points = transform.transform_points(&mesh.sample(200, 2).to_oriented_points());
            let icp = Icp {
                max_iterations: 30,
                allows_scaling: scale != 1.0,
                precision: 1e-4,
                normal_weight: 0.1,
            };
            let pose = icp.refine(&points, surface, Similarity::IDENTITY);
            let round_trip = transform.then(&pose);
            assert!(
                round_trip.transform_point(DVec3::ONE).distance(DVec3::ONE) < 1e-3,
                "{round_trip:?}"
            );
            assert!(icp.allows_scaling || pose.scale == 1.0);
            let inlier_count = Residual::compute_all(&points, surface, &pose, 0.1)
                .iter()
                .filter(|residual| residual.distance < 1e-3 && residual.cosine > 0.99)
                .count();
            assert!(inlier_count > 180);
        }
    }
}
