//! The parts of a surface that a thumbnail draws in colour. All of it is in local coordinates.

use std::num::NonZero;

use glam::{DMat3, Vec3};
use kiddo::{ImmutableKdTree, SquaredEuclidean};

use crate::geometry::{OrientedPoint, Similarity, SurfaceBvh};
use crate::mesh::{Mesh, estimate_spacing};
use crate::part_search::{BallRegion, Placement};

/// The number of samples of a query: about one for each pixel that it can cover.
const QUERY_SAMPLE_COUNT: usize = 40_000;
/// The samples are divided among the instances, but each gets at least this many.
const MIN_INSTANCE_SAMPLE_COUNT: usize = 1000;
/// The number of samples of a model from which a view of a ball on it is chosen.
const MODEL_SAMPLE_COUNT: usize = 4096;
/// Widens a placement's ball and deviation, which were measured on other samples.
const MARGIN: f64 = 1.5;
/// The smallest distance that is resolved: about a third of a pixel.
const MIN_DISTANCE: f32 = 0.002;
/// Matching normals differ by at most 60 degrees, which allows for a noisy scan but not for a table
/// beside a wall.
const MIN_NORMAL_COSINE: f32 = 0.5;
/// A surface point is covered if this many matches are near it, so a stray point covers nothing.
const MIN_NEIGHBOR_COUNT: NonZero<usize> = NonZero::new(3).unwrap();
/// The radius of that neighborhood over the matches' spacing. It then holds about 11 of them.
const NEIGHBORHOOD_PER_SPACING: f32 = 1.5;

/// One highlighted region of a surface.
pub(crate) struct Highlight {
    /// The center of a ball that contains the region.
    pub center: Vec3,
    pub radius: f32,
    /// Samples of the region, by which its visibility is measured.
    pub points: Vec<OrientedPoint>,
    /// If absent, the region is all of the surface in the ball.
    neighborhood: Option<Neighborhood>,
}

/// The space near a set of points.
struct Neighborhood {
    tree: ImmutableKdTree<f32, 3>,
    radius: f32,
}

/// Uniform samples of a query's surface.
pub(crate) struct QuerySamples {
    points: Vec<OrientedPoint>,
    local_to_query: Similarity,
}

/// The samples of a query that lie on a model in one pose, and their closest points on the model.
#[derive(Default)]
pub(super) struct Correspondences {
    on_query: Vec<OrientedPoint>,
    on_model: Vec<OrientedPoint>,
}

impl Highlight {
    /// Selects the surface of `model` in `region`, which is in the model's coordinates.
    pub fn from_ball(model: &Mesh, region: BallRegion) -> Self {
        let model_to_local = Similarity::to_model(model).inverse();
        let center = model_to_local.transform_point(region.center.into()).as_vec3();
        let radius = (region.radius * model_to_local.scale) as f32;
        let mut points = model.sample(MODEL_SAMPLE_COUNT, 0).to_oriented_points();
        points.retain(|point| point.position.distance(center) <= radius);
        Self { center, radius, points, neighborhood: None }
    }

    /// Selects the surface that `points` sample uniformly. Returns `None` if they are too few.
    fn from_points(points: &[OrientedPoint]) -> Option<Self> {
        if points.len() < MIN_NEIGHBOR_COUNT.get() {
            return None;
        }
        let positions: Vec<[f32; 3]> = points.iter().map(|point| point.position.into()).collect();
        let neighborhood = Neighborhood {
            tree: ImmutableKdTree::new_from_slice(&positions).ok()?,
            radius: (NEIGHBORHOOD_PER_SPACING * estimate_spacing(&positions)).max(MIN_DISTANCE),
        };
        let center = points.iter().map(|point| point.position).sum::<Vec3>() / points.len() as f32;
        let distances = points.iter().map(|point| point.position.distance(center));
        let radius = distances.fold(0.0, f32::max) + neighborhood.radius;
        Some(Self { center, radius, points: points.to_vec(), neighborhood: Some(neighborhood) })
    }

    /// Returns the size of the smallest detail of the region's boundary.
    #[cfg(feature = "viewer")]
    pub fn get_resolution(&self) -> f32 {
        self.neighborhood.as_ref().map_or(MIN_DISTANCE, |neighborhood| neighborhood.radius / 2.0)
    }

    /// Returns whether the surface point at `position` is in the region.
    pub fn contains(&self, position: Vec3) -> bool {
        position.distance(self.center) <= self.radius
            && self.neighborhood.as_ref().is_none_or(|neighborhood| neighborhood.contains(position))
    }
}

impl Neighborhood {
    fn contains(&self, position: Vec3) -> bool {
        let position = position.to_array();
        let query = self.tree.query(&position);
        let neighbors = query.nearest_n::<SquaredEuclidean<f32>>(MIN_NEIGHBOR_COUNT).execute();
        neighbors.iter().all(|neighbor| neighbor.distance <= self.radius * self.radius)
    }
}

impl QuerySamples {
    pub fn new(query: &Mesh) -> Self {
        let points = query.sample(QUERY_SAMPLE_COUNT, 0).to_oriented_points();
        Self { points, local_to_query: Similarity::to_model(query) }
    }

    /// Returns the correspondences with `model` for each of `placements`. Samples that do not lie on
    /// the model, such as a table or stray points, have none.
    pub(super) fn find_correspondences(
        &self,
        model: &Mesh,
        placements: &[Placement],
    ) -> Vec<Correspondences> {
        let Some(surface) = SurfaceBvh::from_mesh_in_ball(model, Vec3::ZERO, f32::INFINITY) else {
            return Vec::new();
        };
        let model_to_local = Similarity::to_model(model).inverse();
        let max_count = MIN_INSTANCE_SAMPLE_COUNT.max(QUERY_SAMPLE_COUNT / placements.len().max(1));
        let correspondences = placements.iter().map(|placement| {
            let pose = self.local_to_query.then(&to_similarity(placement)).then(&model_to_local);
            let tolerance = (MARGIN * placement.max_deviation * model_to_local.scale) as f32;
            let samples = self.select_in_ball(placement.compute_query_region(), max_count);
            match_samples(&samples, &pose, &surface, tolerance.max(MIN_DISTANCE))
        });
        correspondences.collect()
    }

    /// Returns up to `max_count` samples in or near `region`, which is in the query's coordinates.
    fn select_in_ball(&self, region: BallRegion, max_count: usize) -> Vec<OrientedPoint> {
        let query_to_local = self.local_to_query.inverse();
        let center = query_to_local.transform_point(region.center.into()).as_vec3();
        let radius = (MARGIN * region.radius * query_to_local.scale) as f32;
        let selected = self.points.iter().filter(|point| point.position.distance(center) <= radius);
        selected.take(max_count).copied().collect()
    }
}

/// Returns the model's surface in each of `correspondences`.
pub(super) fn highlight_model(correspondences: &[Correspondences]) -> Vec<Highlight> {
    correspondences.iter().filter_map(|pairs| Highlight::from_points(&pairs.on_model)).collect()
}

/// Returns the query's surface in each of `correspondences`.
pub(super) fn highlight_query(correspondences: &[Correspondences]) -> Vec<Highlight> {
    correspondences.iter().filter_map(|pairs| Highlight::from_points(&pairs.on_query)).collect()
}

fn match_samples(
    samples: &[OrientedPoint],
    pose: &Similarity,
    surface: &SurfaceBvh,
    tolerance: f32,
) -> Correspondences {
    let transformed = pose.transform_points(samples);
    let (closest_points, _) = surface.query_closest_points(&transformed, 0.0);
    let mut correspondences = Correspondences::default();
    for ((sample, point), closest) in samples.iter().zip(transformed).zip(closest_points) {
        let offset = point.position - closest.position;
        // The offset has a tangential part if the point lies beyond an edge of the model.
        let is_match = offset.length() <= tolerance
            && offset.reject_from_normalized(closest.normal).length() <= tolerance / 2.0
            && point.normal.dot(closest.normal).abs() >= MIN_NORMAL_COSINE;
        if is_match {
            correspondences.on_query.push(*sample);
            correspondences.on_model.push(closest);
        }
    }
    correspondences
}

fn to_similarity(placement: &Placement) -> Similarity {
    let matrix = placement.to_matrix();
    let scale = matrix.x_axis.length();
    let rotation = DMat3::from_mat4(matrix) / scale;
    Similarity { rotation, scale, translation: matrix.w_axis.truncate() }
}
