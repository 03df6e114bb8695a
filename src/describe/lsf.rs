//! The local statistical feature (Ohkita, Ohishi, Furuya and Ohbuchi): a joint histogram of the
//! four point-pair values that relate the center and its normal to each neighbor and its normal.

use serde::{Deserialize, Serialize};

use super::balls::{BallDescriptor, BallFeatures, NeighborhoodSampling, impl_descriptor_for_balls};
use super::descriptor::BuiltInDescriptor;
use super::neighborhood::Ball;
use super::patch::{Patch, apply_hellinger_normalization, describe_patches};
use crate::error::Result;
use crate::mesh::SurfacePoints;

/// The conventional number of bins for each value. With an odd count, a flat surface does not fall
/// on a bin boundary.
const BIN_COUNT: usize = 5;
const FEATURE_LENGTH: usize = BIN_COUNT.pow(4);
/// The tangents of the boundaries that divide the angles from -90 to 90 degrees into equal bins.
const ANGLE_BOUNDARY_TANGENTS: [f32; BIN_COUNT - 1] =
    [-1.376_382, -0.324_919_7, 0.324_919_7, 1.376_382];
/// A neighbor's normal is oriented to agree with the center's normal plus this multiple of its
/// offset. The offset breaks the tie at the right angles of machined parts.
const ORIENTATION_OFFSET_WEIGHT: f32 = 0.25;

/// Local statistical features. Invariant to translation, rotation, scale and winding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lsf {
    /// The surface sample and the support of each feature.
    pub balls: NeighborhoodSampling,
}

impl Default for Lsf {
    fn default() -> Self {
        Self {
            balls: NeighborhoodSampling {
                radius_range: [0.4, 1.4],
                ..NeighborhoodSampling::default()
            },
        }
    }
}

impl BuiltInDescriptor for Lsf {
    const NAME: &'static str = "lsf";
    const ALGORITHM_VERSION: u32 = 1;
}

impl_descriptor_for_balls!(Lsf);

impl BallDescriptor for Lsf {
    fn balls(&self) -> &NeighborhoodSampling {
        &self.balls
    }

    fn describe_balls(&self, points: &SurfacePoints, balls: &[Ball]) -> Result<BallFeatures> {
        let min_neighbors = self.balls.min_neighbors;
        let features =
            describe_patches(points, balls, min_neighbors, FEATURE_LENGTH, compute_pair_histogram);
        Ok(BallFeatures { values: features.values, frames: Vec::new() })
    }
}

fn compute_pair_histogram(patch: &Patch, histogram: &mut [f32]) {
    for (&offset, normal) in patch.offsets.iter().zip(patch.normals()) {
        // The Darboux frame of the pair.
        let u = patch.normal;
        let v = offset.cross(u).normalize_or_zero();
        let w = u.cross(v);
        let normal = normal * normal.dot(u + ORIENTATION_OFFSET_WEIGHT * offset).signum();
        let normal_u = normal.dot(u);
        let normal_w = normal.dot(w);
        let distance = offset.length();
        let bins = [
            ANGLE_BOUNDARY_TANGENTS.iter().filter(|&tangent| normal_w > tangent * normal_u).count(),
            quantize_unit_interval((normal.dot(v) + 1.0) / 2.0),
            quantize_unit_interval((offset.dot(u) / distance.max(f32::MIN_POSITIVE) + 1.0) / 2.0),
            quantize_unit_interval(distance),
        ];
        histogram[bins.into_iter().fold(0, |index, bin| index * BIN_COUNT + bin)] += 1.0;
    }
    apply_hellinger_normalization(histogram, patch.offsets.len());
}

/// Returns the bin of a value from 0 to 1.
fn quantize_unit_interval(value: f32) -> usize {
    usize::from((value * BIN_COUNT as f32) as u8).min(BIN_COUNT - 1)
}
