//! Rejecting a candidate copy before its topology is analyzed or any pose is refined.
//!
//! The centroids and principal axes of two copies coincide up to their tessellation errors. So in
//! one of the poses that align those, sample points of each lie near the surface of the other.

use std::sync::OnceLock;

use glam::{DMat3, Vec3};

use super::form::Form;
use super::poses::{Handedness, compute_max_rotation_error, propose_principal_rotations};
use super::projection::MAX_OUTLIERS;
use super::tolerances::MAX_TOLERANCE;
use crate::geometry::{Moments, OrientedPoint, Residual, Similarity, SurfaceBvh};
use crate::mesh::Mesh;

/// The points that are sampled from each mesh.
const SAMPLE_COUNT: usize = 128;
/// Points are tested in batches of this size, so that a wrong pose is rejected early.
const BATCH_SIZE: usize = 8;

/// What is compared of a query or a candidate.
pub(super) struct Prefilter<'a> {
    mesh: &'a Mesh,
    /// The relative error of the moments.
    error: f64,
    moments: Moments,
    points: Vec<OrientedPoint>,
    /// Most candidates are rejected without their own.
    surface: OnceLock<Option<SurfaceBvh>>,
}

/// The distance from the other surface that a point of a copy cannot exceed.
#[derive(Clone, Copy)]
struct DistanceBound {
    /// As a fraction of the RMS radius.
    constant: f64,
    /// As a fraction of the point's distance from the centroid.
    proportional: f64,
}

impl<'a> Prefilter<'a> {
    /// Returns `None` for a point cloud, whose tolerances depend on its point spacing.
    pub fn new(mesh: &'a Mesh, form: &Form) -> Option<Self> {
        (!mesh.is_point_cloud()).then(|| Self {
            mesh,
            error: form.compute_proportion_errors()[0],
            moments: Moments::compute(mesh),
            points: mesh.sample(SAMPLE_COUNT, 0).to_oriented_points(),
            surface: OnceLock::new(),
        })
    }

    /// Returns whether `candidate` is too far from this mesh, in every pose and size, to be a copy.
    pub fn excludes(&self, candidate: &Prefilter<'_>) -> bool {
        let error = self.error.max(candidate.error);
        // The error displaces the centroid, and changes the scale and the axes about it.
        let bound = DistanceBound {
            constant: f64::from(MAX_TOLERANCE) + error,
            proportional: error + compute_max_rotation_error(&candidate.moments, error),
        };
        let source = candidate.moments.center.as_dvec3();
        let target = self.moments.center.as_dvec3();
        let scale = self.get_radius() / candidate.get_radius();
        let is_too_far = |rotation: DMat3| {
            let pose = Similarity::from_pivot(source, rotation, scale, target);
            candidate.has_too_many_outliers(self, &pose, bound)
                || self.has_too_many_outliers(candidate, &pose.inverse(), bound)
        };
        [Handedness::Same, Handedness::Mirrored].into_iter().all(|handedness| {
            propose_principal_rotations(&candidate.moments, &self.moments, handedness)
                .is_some_and(|rotations| rotations.into_iter().all(is_too_far))
        })
    }

    /// Returns whether `pose` leaves more points off `target` than a copy may have.
    fn has_too_many_outliers(
        &self,
        target: &Prefilter<'_>,
        pose: &Similarity,
        bound: DistanceBound,
    ) -> bool {
        let build_surface =
            || SurfaceBvh::from_mesh_in_ball(target.mesh, Vec3::ZERO, f32::INFINITY);
        let Some(surface) = target.surface.get_or_init(build_surface) else { return false };
        let batches = self.points.chunks(BATCH_SIZE);
        let residuals = batches.flat_map(|batch| Residual::compute_all(batch, surface, pose, 0.0));
        let mut outliers = residuals.zip(&self.points).filter(|(residual, point)| {
            let lever_arm = f64::from(point.position.distance(self.moments.center));
            let max_distance = bound.constant * self.get_radius() + bound.proportional * lever_arm;
            f64::from(residual.distance) > max_distance
        });
        outliers.nth(MAX_OUTLIERS).is_some()
    }

    fn get_radius(&self) -> f64 {
        self.moments.standard_deviations.length()
    }
}
