//! Telling a fragment of a part from another size of that part.
//!
//! Nearly all the surface of an M3x16 screw lies on an M3x20, as that of a broken M3x20 does. The
//! difference is the rest: a machined end face, and not a fracture or a scanner's background.

use std::cell::OnceCell;

use glam::{DMat4, DVec3};

use super::bodies::WeldedSurface;
use super::solid::{Side, Solid, sample_model_points};
use crate::geometry::Moments;
use crate::mesh::Mesh;
use crate::part_search::PartHit;

/// Enough to sample an end face with 1% of the area 20 times.
const SAMPLE_COUNT: usize = 2048;
/// A part with over this many times the query's RMS radius contains the query as a feature.
const MAX_SIZE_RATIO: f64 = 4.0;
/// A point is off the other surface beyond this fraction of the query's RMS radius.
const RELATIVE_TOLERANCE: f64 = 0.03;
/// Fewer unmatched points than this fraction are noise.
const MIN_UNMATCHED_FRACTION: f64 = 0.003;
/// A point cloud may have this fraction of outliers.
const MAX_CLOUD_OUTLIER_FRACTION: f64 = 0.03;
/// A query that covers this fraction of a part shows all its sides.
const MIN_ALL_SIDED_COVERAGE: f64 = 0.75;
/// A variant that is scaled to the part's length covers this fraction at three times the tolerance.
const MIN_RESCALED_COVERAGE: f64 = 0.9;
/// A machined end has this fraction of its area in one plane; the rest is a chamfer.
const MIN_PLANAR_FRACTION: f64 = 0.4;
/// The cosines of 1 and of 8 degrees: normals within them are parallel, on a mesh and on a cloud.
const MESH_PARALLEL_COSINE: f64 = 0.99985;
const CLOUD_PARALLEL_COSINE: f64 = 0.99;

/// A query that may be a whole part.
pub(crate) struct VariantTest<'a> {
    query: &'a Mesh,
    radius: f64,
    /// `None` for an open mesh, which is a fragment. Most searches need neither of these.
    sample: OnceCell<Option<Sample>>,
    surface: OnceCell<Option<Solid>>,
}

/// Points of the query, in its model coordinates.
struct Sample {
    points: Vec<DVec3>,
    normals: Vec<DVec3>,
}

impl<'a> VariantTest<'a> {
    pub fn new(query: &'a Mesh) -> Self {
        let radius = compute_rms_radius(query);
        Self { query, radius, sample: OnceCell::new(), surface: OnceCell::new() }
    }

    /// Returns whether the query is closed or a point cloud, so that it can be a variant of anything.
    pub fn may_be_whole(&self) -> bool {
        self.get_sample().is_some()
    }

    /// Removes the instances of `hit`, which is on `part`, in which the query is a variant of it.
    pub fn reject_variants(&self, hit: &mut PartHit, part: &Mesh) {
        hit.retain_instances(|instance| !self.is_variant_of(part, instance.placement.to_matrix()));
    }

    fn get_sample(&self) -> Option<&Sample> {
        let query = self.query;
        let create_sample = || {
            let is_closed = || WeldedSurface::from_mesh(query).measure().is_closed;
            let sample =
                (query.is_point_cloud() || is_closed()).then(|| query.sample(SAMPLE_COUNT, 0))?;
            let points = sample.positions.iter().map(|&position| query.to_model(position).into());
            let normals = sample.normals.iter().map(|normal| normal.map(f64::from).into());
            Some(Sample { points: points.collect(), normals: normals.collect() })
        };
        self.sample.get_or_init(create_sample).as_ref()
    }

    /// Returns whether the query, scaled by `scale`, is large enough to be a variant of a part with
    /// the RMS radius `part_radius`.
    pub fn has_comparable_size(&self, scale: f64, part_radius: f64) -> bool {
        part_radius <= MAX_SIZE_RATIO * scale * self.radius
    }

    /// Returns whether the query, mapped by the similarity `transform`, is a whole part that differs
    /// from `part`.
    pub fn is_variant_of(&self, part: &Mesh, transform: DMat4) -> bool {
        let scale = transform.x_axis.length();
        if !self.has_comparable_size(scale, compute_rms_radius(part)) {
            return false;
        }
        let Some(sample) = self.get_sample() else { return false };
        let Some(solid) = Solid::new(part) else { return false };
        let tolerance = RELATIVE_TOLERANCE * self.radius;
        let offsets = solid
            .measure_offsets(sample.points.iter().map(|&point| transform.transform_point3(point)));
        let mut unmatched: Vec<_> = offsets.iter().zip(&sample.normals).collect();
        unmatched.retain(|(offset, _)| offset.distance > scale * tolerance);
        let get_fraction = |count: usize| count as f64 / sample.points.len() as f64;
        let unmatched_fraction = get_fraction(unmatched.len());
        if unmatched_fraction < MIN_UNMATCHED_FRACTION {
            return false;
        }
        let inside = unmatched.iter().filter(|(offset, _)| offset.side == Side::Inside);
        let inside_normals: Vec<DVec3> = inside.map(|&(_, &normal)| normal).collect();
        if get_fraction(inside_normals.len()) >= MIN_UNMATCHED_FRACTION
            && self.is_planar(&inside_normals)
        {
            return true;
        }
        if self.query.is_point_cloud() {
            let distances = self.measure_part_distances(part, transform);
            let get_coverage = |limit: f64| {
                let inliers = distances.iter().filter(|&&distance| distance <= limit);
                inliers.count() as f64 / distances.len() as f64
            };
            return unmatched_fraction > MAX_CLOUD_OUTLIER_FRACTION
                && (get_coverage(tolerance) >= MIN_ALL_SIDED_COVERAGE
                    || get_coverage(3.0 * tolerance) >= MIN_RESCALED_COVERAGE);
        }
        // A fragment cannot protrude from the solid that it was broken off.
        let outside_count =
            unmatched.iter().filter(|(offset, _)| offset.side == Side::Outside).count();
        outside_count > inside_normals.len()
    }

    /// Returns whether most of the query, mapped by `transform`, lies within the bounds of `part` and
    /// on its surface.
    pub fn lies_on(&self, part: &Mesh, transform: DMat4) -> bool {
        let Some(sample) = self.get_sample() else { return false };
        let points = sample.points.iter().map(|&point| transform.transform_point3(point));
        let tolerance = RELATIVE_TOLERANCE * self.radius * transform.x_axis.length();
        let center = DVec3::from(part.to_model([0.0; 3]));
        let is_in_bounds =
            |point: &DVec3| (*point - center).abs().max_element() <= part.scale() + tolerance;
        let nearby_points: Vec<_> = points.filter(is_in_bounds).collect();
        let is_majority = |count: usize| 2 * count > sample.points.len();
        is_majority(nearby_points.len())
            && Solid::new(part).is_some_and(|solid| {
                let offsets = solid.measure_offsets(nearby_points.into_iter());
                is_majority(offsets.iter().filter(|offset| offset.distance <= tolerance).count())
            })
    }

    fn is_planar(&self, normals: &[DVec3]) -> bool {
        let min_cosine =
            if self.query.is_point_cloud() { CLOUD_PARALLEL_COSINE } else { MESH_PARALLEL_COSINE };
        normals.iter().any(|axis| {
            let parallel = normals.iter().filter(|normal| normal.dot(*axis).abs() >= min_cosine);
            parallel.count() as f64 >= MIN_PLANAR_FRACTION * normals.len() as f64
        })
    }

    /// Returns the distances from points of `part` to the query, in the query's units.
    fn measure_part_distances(&self, part: &Mesh, transform: DMat4) -> Vec<f64> {
        let Some(surface) = self.surface.get_or_init(|| Solid::new(self.query)) else {
            return Vec::new();
        };
        let to_query = transform.inverse();
        let points = sample_model_points(part, SAMPLE_COUNT).into_iter();
        let offsets = surface.measure_offsets(points.map(|point| to_query.transform_point3(point)));
        offsets.iter().map(|offset| offset.distance).collect()
    }
}

fn compute_rms_radius(mesh: &Mesh) -> f64 {
    Moments::compute(mesh).standard_deviations.length() * mesh.scale()
}
