//! A prepared surface with the samples that registration uses.

use glam::{DVec3, Vec3};

use crate::duplicates::form::Form;
use crate::duplicates::surface::{PreparedSurface, collect_points};
use crate::geometry::{Moments, OrientedPoint, find_dominant_directions};
use crate::mesh::Mesh;

const SAMPLE_COUNT: usize = 1024;
/// The samples whose normals vote for the dominant directions.
const VOTING_SAMPLE_COUNT: usize = 256;

/// What pose hypotheses need of a mesh, which is quick to compute. Lengths are in its local units.
pub(super) struct ShapeSummary<'a> {
    pub mesh: &'a Mesh,
    form: Form,
    pub moments: Moments,
    /// The RMS distance from the centroid.
    pub radius: f32,
    /// Uniform by area, as is every prefix.
    pub samples: Vec<OrientedPoint>,
    /// The unsigned normals that the most area has, in descending order of area.
    pub directions: Vec<DVec3>,
}

/// All lengths are in the mesh's local units.
pub(in crate::duplicates) struct SampledSurface<'a> {
    pub prepared: PreparedSurface<'a>,
    pub(super) summary: ShapeSummary<'a>,
    /// Mostly triangle centroids, which are dense on small features.
    pub details: Vec<OrientedPoint>,
}

impl<'a> SampledSurface<'a> {
    pub fn new(prepared: PreparedSurface<'a>) -> Self {
        let details = collect_points(take_prefix(&prepared.face_probes, SAMPLE_COUNT));
        Self { summary: ShapeSummary::new(prepared.mesh, prepared.form), prepared, details }
    }

    /// Returns the RMS distance from the centroid.
    pub fn get_radius(&self) -> f32 {
        self.summary.radius
    }

    /// Returns the standard deviation along the second principal axis. Unlike the RMS radius, it
    /// is small for a long profile.
    pub fn get_width(&self) -> f32 {
        self.summary.moments.standard_deviations.y as f32
    }

    /// Returns the distance below which rounded coordinates alone can explain a residual.
    pub fn get_rounding_error(&self) -> f32 {
        self.prepared.form.get_max_rounding_error() as f32 * self.get_radius()
    }
}

impl<'a> ShapeSummary<'a> {
    pub fn new(mesh: &'a Mesh, form: Form) -> Self {
        let samples = mesh.sample(SAMPLE_COUNT, 1).to_oriented_points();
        let directions = find_dominant_directions(take_prefix(&samples, VOTING_SAMPLE_COUNT));
        let directions =
            directions.iter().filter_map(|normal| normal.as_dvec3().try_normalize()).collect();
        let radius = (form.length / mesh.scale()) as f32;
        Self { mesh, form, moments: Moments::compute(mesh), radius, samples, directions }
    }

    pub fn get_center(&self) -> DVec3 {
        self.moments.center.as_dvec3()
    }

    /// Returns the scale from these local coordinates to those of `other` that keeps physical sizes.
    pub fn compute_rigid_scale(&self, other: &ShapeSummary<'_>) -> f64 {
        self.mesh.scale() / other.mesh.scale() / self.form.compute_unit_ratio(&other.form)
    }

    /// Returns the lowest and highest offset of a vertex from the centroid along `axis`.
    pub fn compute_extent(&self, axis: Vec3) -> [f32; 2] {
        let center = self.moments.center;
        let vertices = self.mesh.local_vertices().iter();
        let offsets = vertices.map(|&vertex| (Vec3::from(vertex) - center).dot(axis));
        offsets.fold([0.0; 2], |[low, high], offset| [low.min(offset), high.max(offset)])
    }
}

/// Returns the first `count` of `items`, or all if there are fewer.
pub(super) fn take_prefix<T>(items: &[T], count: usize) -> &[T] {
    &items[..items.len().min(count)]
}
