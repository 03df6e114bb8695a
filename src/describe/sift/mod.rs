//! Lowe's SIFT descriptor: histograms of gradient orientation in 4 x 4 cells of a rotated window.
//!
//! Angles are measured in turns (1 turn is 360 degrees), from the x axis toward the y axis.

mod blocks;
mod gaussian_window;
mod gradients;
mod histogram;
mod image;
mod orientation;
#[cfg(test)]
mod tests;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

pub(super) use blocks::{BLOCK_ORIENTATION_BINS, GradientBlocks};
pub(super) use histogram::{CELLS_PER_SIDE, DESCRIPTOR_LENGTH, SiftDescriptor, Window};
pub(super) use histogram::{compute_descriptor, rotate_quarter_turn};
pub(super) use image::Image;
pub(super) use orientation::find_dominant_orientation;

use super::validation::validate_range;
use crate::error::{Error, Result};
use gradients::{GradientWeighting, Gradients};
use histogram::{Normalization, canonicalize_mirror};

/// The SIFT parameters. Lowe's settings are a blur of 1.6 and every option off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sift {
    /// The standard deviation of the Gaussian blur, from 0 to 16 pixels.
    pub blur: f32,
    /// Weights a gradient by the square root of its magnitude, so that the silhouette does not
    /// dominate shallow slopes.
    pub root_gradients: bool,
    /// Takes the square root of each value of a descriptor (RootSIFT).
    pub root_values: bool,
    /// Reflects each descriptor into a canonical handedness, so that mirror images match.
    pub ignore_mirroring: bool,
}

impl Default for Sift {
    fn default() -> Self {
        Self { blur: 0.5, root_gradients: true, root_values: true, ignore_mirroring: true }
    }
}

impl Sift {
    pub(super) fn validate(&self) -> Result<()> {
        validate_range("sift.blur", self.blur, 0.0..=16.0)
    }

    pub(super) fn normalization(&self) -> Normalization {
        if self.root_values { Normalization::RootSift } else { Normalization::Lowe }
    }

    fn weighting(&self) -> GradientWeighting {
        if self.root_gradients {
            GradientWeighting::RootMagnitude
        } else {
            GradientWeighting::Magnitude
        }
    }

    pub(super) fn compute_gradients(&self, image: &Image) -> Gradients {
        Gradients::compute(&image.blur(self.blur), self.weighting())
    }

    /// See [`GradientBlocks::compute`].
    pub(super) fn compute_gradient_blocks(
        &self,
        image: Image,
        block_size: usize,
        reference_turns: f32,
    ) -> GradientBlocks {
        let image = if self.blur > 0.0 { image.blur(self.blur) } else { image };
        GradientBlocks::compute(&image, self.weighting(), block_size, reference_turns)
    }

    /// Returns one row for each descriptor, omitting those of windows that have no gradient.
    pub(super) fn build_feature_matrix(
        &self,
        mut descriptors: Vec<SiftDescriptor>,
    ) -> Result<Array2<f32>> {
        descriptors.retain(|descriptor| descriptor.iter().any(|&value| value > 0.0));
        if descriptors.is_empty() {
            return Err(Error::invalid_mesh("the surface is too thin to show in any view"));
        }
        if self.ignore_mirroring {
            for descriptor in &mut descriptors {
                *descriptor = canonicalize_mirror(descriptor);
            }
        }
        Ok(descriptors.into())
    }
}
