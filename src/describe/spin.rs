//! The spin image (Johnson and Hebert): a 2D histogram of each neighbor's distance from the normal
//! line and its height along the normal.

use serde::{Deserialize, Serialize};

use super::balls::{BallDescriptor, BallFeatures, NeighborhoodSampling, impl_descriptor_for_balls};
use super::descriptor::BuiltInDescriptor;
use super::neighborhood::Ball;
use super::patch::{Patch, apply_hellinger_normalization, describe_patches};
use crate::error::Result;
use crate::mesh::SurfacePoints;

/// The conventional number of distance bins.
const DISTANCE_BINS: usize = 9;
/// Height has the same bin width as distance, on both sides of the surface.
const HEIGHT_BINS: usize = 2 * DISTANCE_BINS - 1;
const FEATURE_LENGTH: usize = DISTANCE_BINS * HEIGHT_BINS;

/// Spin images. Invariant to translation, rotation, scale, reflection and winding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spin {
    /// The surface sample and the support of each feature.
    pub balls: NeighborhoodSampling,
}

impl Default for Spin {
    fn default() -> Self {
        Self {
            balls: NeighborhoodSampling {
                radius_range: [0.4, 1.4],
                ..NeighborhoodSampling::default()
            },
        }
    }
}

impl BuiltInDescriptor for Spin {
    const NAME: &'static str = "spin";
    const ALGORITHM_VERSION: u32 = 1;
}

impl_descriptor_for_balls!(Spin);

impl BallDescriptor for Spin {
    fn balls(&self) -> &NeighborhoodSampling {
        &self.balls
    }

    fn describe_balls(&self, points: &SurfacePoints, balls: &[Ball]) -> Result<BallFeatures> {
        let min_neighbors = self.balls.min_neighbors;
        let features =
            describe_patches(points, balls, min_neighbors, FEATURE_LENGTH, compute_spin_image);
        Ok(BallFeatures { values: features.values, frames: Vec::new() })
    }
}

/// Adds each point to its four nearest bins with bilinear weights.
fn compute_spin_image(patch: &Patch, image: &mut [f32]) {
    for &offset in patch.offsets {
        let height = offset.dot(patch.normal);
        let distance = (offset - height * patch.normal).length();
        let row = BinPosition::new((height + 1.0) / 2.0, HEIGHT_BINS);
        let column = BinPosition::new(distance, DISTANCE_BINS);
        for (row_index, weight) in [(row.index, 1.0 - row.fraction), (row.index + 1, row.fraction)]
        {
            let bin = row_index * DISTANCE_BINS + column.index;
            image[bin] += weight * (1.0 - column.fraction);
            image[bin + 1] += weight * column.fraction;
        }
    }
    apply_hellinger_normalization(image, patch.offsets.len());
}

/// A position between the centers of bins `index` and `index + 1`.
struct BinPosition {
    index: usize,
    /// The interpolation weight of bin `index + 1`.
    fraction: f32,
}

impl BinPosition {
    /// Locates `value` among `bin_count` bins whose centers span 0 to 1.
    fn new(value: f32, bin_count: usize) -> Self {
        let position = value.clamp(0.0, 1.0) * (bin_count - 1) as f32;
        let index = (position as u8).min(bin_count as u8 - 2);
        Self { index: usize::from(index), fraction: position - f32::from(index) }
    }
}
