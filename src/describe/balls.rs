//! Surface sampling and the choice of support balls, shared by the point-set descriptors.

use glam::{DVec3, Vec3};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::descriptor::Features;
use super::neighborhood::Ball;
use super::validation::{validate_interval, validate_range};
use crate::codes::{Anchor, Anchors, Frame};
use crate::error::{Error, Result};
use crate::mesh::{Mesh, SurfacePoints};
use crate::random::sample_golden_ratio_sequence;

/// The maximum count of features, points or neighbors: far above any useful setting.
const MAX_COUNT: usize = 1 << 20;
/// The maximum number of points in all balls together, which takes a few seconds to process.
const MAX_TOTAL_NEIGHBORS: usize = 1 << 30;
/// A typical model's farthest point lies at this multiple of the mean distance from its centroid.
const RADIUS_IN_MEAN_DISTANCES: f64 = 2.4;

/// How a model is sampled and covered with balls. Each ball is the support of one feature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NeighborhoodSampling {
    /// The number of balls.
    #[serde(rename = "features")]
    pub feature_count: usize,
    /// The minimum and maximum radius, as fractions of the model's radius. Radii are log-uniform.
    #[serde(rename = "radii")]
    pub radius_range: [f64; 2],
    /// The number of points sampled from the surface.
    #[serde(rename = "points")]
    pub sample_count: usize,
    /// The minimum number of points in a ball. The sample density doubles until the ball contains
    /// this many, so large and small balls have about the same cost and noise.
    #[serde(rename = "neighbours")]
    pub min_neighbors: usize,
    /// The seed of the surface sample.
    pub seed: u64,
    /// Whether anchors also have a normal and a frame, which nearly doubles their size. No search
    /// reads them.
    #[serde(rename = "oriented", default = "get_stored_default_orientation")]
    pub has_oriented_anchors: bool,
}

/// Recipes that were stored without the setting have oriented anchors.
fn get_stored_default_orientation() -> bool {
    true
}

impl Default for NeighborhoodSampling {
    /// Whole-model search benefits from the large radii, and small regions need the small ones.
    fn default() -> Self {
        Self {
            feature_count: 3000,
            radius_range: [0.06, 1.1],
            sample_count: 16_384,
            min_neighbors: 224,
            seed: 0,
            has_oriented_anchors: true,
        }
    }
}

impl NeighborhoodSampling {
    fn validate(&self) -> Result<()> {
        validate_interval("balls.radii", self.radius_range, 1e-4..=1e2)?;
        validate_range("balls.features", self.feature_count, 1..=MAX_COUNT)?;
        validate_range("balls.points", self.sample_count, 1..=MAX_COUNT)?;
        validate_range("balls.neighbours", self.min_neighbors, 1..=MAX_COUNT)?;
        if self.feature_count.saturating_mul(self.min_neighbors) > MAX_TOTAL_NEIGHBORS {
            let reason = format!(
                "balls.features ({}) times balls.neighbours ({}) must be at most \
                 {MAX_TOTAL_NEIGHBORS}",
                self.feature_count, self.min_neighbors
            );
            return Err(Error::invalid("recipe", reason));
        }
        Ok(())
    }

    fn sample_surface(&self, mesh: &Mesh) -> Result<SurfacePoints> {
        self.validate()?;
        Ok(mesh.sample(self.sample_count, self.seed))
    }

    /// Returns `count` balls. Ball `i` is centered on point `i % points.len()`.
    fn select_balls(&self, points: &SurfacePoints, count: usize) -> Vec<Ball> {
        let [min_radius, max_radius] = self.radius_range;
        let model_radius = f64::from(estimate_model_radius(points));
        let log_range = (max_radius / min_radius).ln();
        let centers = points.positions.iter().cycle().take(count);
        centers
            .enumerate()
            .map(|(index, &center)| {
                let fraction = sample_golden_ratio_sequence(index);
                let radius = model_radius * max_radius * (-log_range * fraction).exp();
                Ball { center, radius: radius as f32 }
            })
            .collect()
    }
}

/// Estimates the model's radius from the mean distance to the surface centroid, which is invariant
/// to rotation and insensitive to thin spikes.
fn estimate_model_radius(points: &SurfacePoints) -> f32 {
    let positions = points.positions.iter().map(|&position| Vec3::from(position));
    let point_count = positions.len().max(1) as f64;
    let position_sum: DVec3 = positions.clone().map(Vec3::as_dvec3).sum();
    let centroid = (position_sum / point_count).as_vec3();
    let distance_sum: f64 = positions.map(|position| f64::from(position.distance(centroid))).sum();
    ((RADIUS_IN_MEAN_DISTANCES * distance_sum / point_count) as f32).max(f32::EPSILON)
}

/// The features of a list of balls.
pub(super) struct BallFeatures {
    /// One row for each ball.
    pub values: Array2<f32>,
    /// The local reference frame of each ball, or empty if the descriptor uses none.
    pub frames: Vec<Frame>,
}

/// A descriptor whose feature is a function of the sample points in a ball.
pub(super) trait BallDescriptor {
    fn balls(&self) -> &NeighborhoodSampling;

    /// Computes one feature for each ball. Ball `i` is centered on point `i % points.len()`.
    fn describe_balls(&self, points: &SurfacePoints, balls: &[Ball]) -> Result<BallFeatures>;
}

/// Implements `Descriptor` for a [`BallDescriptor`]. A blanket implementation over a private trait
/// would not appear in the public documentation of each type.
macro_rules! impl_descriptor_for_balls {
    ($descriptor:ty) => {
        impl super::descriptor::Descriptor for $descriptor {
            fn describe(
                &self,
                mesh: &crate::mesh::Mesh,
            ) -> crate::error::Result<super::descriptor::Features> {
                super::balls::describe_mesh(self, mesh)
            }

            fn describe_sample(
                &self,
                mesh: &crate::mesh::Mesh,
                count: usize,
            ) -> crate::error::Result<ndarray::Array2<f32>> {
                super::balls::describe_first_balls(self, mesh, count)
            }
        }
    };
}
pub(super) use impl_descriptor_for_balls;

/// Computes every feature of `mesh`, with its anchor.
pub(super) fn describe_mesh(descriptor: &impl BallDescriptor, mesh: &Mesh) -> Result<Features> {
    let sampling = descriptor.balls();
    let points = sampling.sample_surface(mesh)?;
    let balls = sampling.select_balls(&points, sampling.feature_count);
    let BallFeatures { values, frames } = descriptor.describe_balls(&points, &balls)?;
    debug_assert_eq!(values.nrows(), balls.len());
    let anchors: Vec<_> = balls
        .iter()
        .zip(points.normals.iter().cycle())
        .enumerate()
        .map(|(index, (ball, &normal))| Anchor {
            position: mesh.to_model(ball.center),
            radius: Some(f64::from(ball.radius) * mesh.scale()),
            normal: sampling.has_oriented_anchors.then_some(normal),
            frame: frames.get(index).copied().filter(|_| sampling.has_oriented_anchors),
        })
        .collect();
    // The quantization grid covers the whole mesh, so that anchors added later can lie anywhere.
    let bounding_cube = [mesh.to_model([-1.0; 3]), mesh.to_model([1.0; 3])];
    Ok(Features {
        values,
        anchors: Some(Anchors::quantize_with_extra_points(&anchors, &bounding_cube)?),
    })
}

/// Computes the first `count` rows of [`describe_mesh`].
pub(super) fn describe_first_balls(
    descriptor: &impl BallDescriptor,
    mesh: &Mesh,
    count: usize,
) -> Result<Array2<f32>> {
    let sampling = descriptor.balls();
    let points = sampling.sample_surface(mesh)?;
    let balls = sampling.select_balls(&points, count.min(sampling.feature_count));
    Ok(descriptor.describe_balls(&points, &balls)?.values)
}
