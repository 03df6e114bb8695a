//! MO1SIFT: one SIFT descriptor of each whole view, at several rotations (Furuya and Ohbuchi).

use std::f64::consts::TAU;
use std::iter::successors;

use glam::{DVec2, Vec2};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::descriptor::{BuiltInDescriptor, Descriptor, Features, create_default_train_options};
use super::sift::{BLOCK_ORIENTATION_BINS, Image, compute_descriptor, rotate_quarter_turn};
use super::sift::{CELLS_PER_SIDE, DESCRIPTOR_LENGTH, Sift, SiftDescriptor, Window};
use super::validation::validate_range;
use super::views::Views;
use crate::codebook::TrainOptions;
use crate::error::{Error, Result};
use crate::mesh::Mesh;
use crate::random::Random;

/// Multi-orientation one-SIFT. Invariant to translation, rotation, scale, reflection and winding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mo1Sift {
    /// How the model is rendered.
    pub views: Views,
    /// The SIFT parameters.
    pub sift: Sift,
    /// The number of in-plane rotations of each view: a multiple of 4, up to 64.
    #[serde(rename = "turns")]
    pub rotation_count: usize,
    /// The side of the window, from 1 to 10 times the silhouette's root-mean-square radius.
    pub window: f32,
    /// The side of the blocks in which gradients are pooled, from 1 to 16 pixels. That is several
    /// times faster than `None`, which reads every pixel for each rotation, and allows 4, 8 or 16
    /// rotations.
    #[serde(default)]
    pub block_size: Option<usize>,
}

impl Default for Mo1Sift {
    fn default() -> Self {
        let views = Views { size: 160, ..Views::default() };
        Self { views, sift: Sift::default(), rotation_count: 16, window: 3.5, block_size: None }
    }
}

impl BuiltInDescriptor for Mo1Sift {
    const NAME: &'static str = "mo1sift";
    const ALGORITHM_VERSION: u32 = 1;

    fn train_options(&self) -> TrainOptions {
        TrainOptions {
            units: 16_000,
            k: 2,
            dimensions: DESCRIPTOR_LENGTH,
            samples: 150_000,
            epochs: 3,
            ..create_default_train_options()
        }
    }
}

impl Descriptor for Mo1Sift {
    fn describe(&self, mesh: &Mesh) -> Result<Features> {
        let values = self.sift.build_feature_matrix(self.compute_descriptors(mesh)?)?;
        Ok(Features { values, anchors: None })
    }

    fn describe_sample(&self, mesh: &Mesh, count: usize) -> Result<Array2<f32>> {
        let mut descriptors = self.compute_descriptors(mesh)?;
        // The seed differs between models, so together their samples cover all views and rotations.
        Random::new(mesh.local_vertices().len() as u64).shuffle(&mut descriptors);
        descriptors.truncate(count.max(1));
        self.sift.build_feature_matrix(descriptors)
    }
}

impl Mo1Sift {
    fn validate(&self) -> Result<()> {
        self.sift.validate()?;
        if !(4..=64).contains(&self.rotation_count) || !self.rotation_count.is_multiple_of(4) {
            let reason = format!(
                "turns is {}, but must be a multiple of 4 from 4 to 64",
                self.rotation_count
            );
            return Err(Error::invalid("recipe", reason));
        }
        if let Some(block_size) = self.block_size {
            validate_range("block_size", block_size, 1..=16)?;
            if !BLOCK_ORIENTATION_BINS.is_multiple_of(self.rotation_count) {
                let reason = format!(
                    "turns is {}, but must be 4, 8 or 16 unless block_size is null",
                    self.rotation_count
                );
                return Err(Error::invalid("recipe", reason));
            }
        }
        validate_range("window", self.window, 1.0..=10.0)
    }

    fn compute_descriptors(&self, mesh: &Mesh) -> Result<Vec<SiftDescriptor>> {
        self.validate()?;
        let mut descriptors = Vec::new();
        let normalization = self.sift.normalization();
        self.views.render_each(mesh, |image| match self.block_size {
            Some(block_size) => {
                let Some(window) = self.fit_window_to_moments(&image) else { return };
                let blocks =
                    self.sift.compute_gradient_blocks(image, block_size, window.angle_turns);
                let describe = |window| blocks.compute_descriptor(window, normalization);
                self.append_rotations(window, describe, &mut descriptors);
            }
            None => {
                let Some(window) = self.fit_window(&image.find_foreground_pixels()) else { return };
                let gradients = self.sift.compute_gradients(&image);
                let describe = |window| compute_descriptor(&gradients, window, normalization);
                self.append_rotations(window, describe, &mut descriptors);
            }
        })?;
        Ok(descriptors)
    }

    /// Appends the descriptor of each rotation of `window`.
    fn append_rotations(
        &self,
        window: Window,
        describe: impl Fn(Window) -> SiftDescriptor,
        descriptors: &mut Vec<SiftDescriptor>,
    ) {
        // Only the rotations in the first quadrant are computed; the others are permutations.
        for step in 0..self.rotation_count / 4 {
            let angle_turns = window.angle_turns + step as f32 / self.rotation_count as f32;
            let descriptor = describe(Window { angle_turns, ..window });
            let rotations =
                successors(Some(descriptor), |previous| Some(rotate_quarter_turn(previous)));
            descriptors.extend(rotations.take(4));
        }
    }

    /// Fits a window to the silhouette's centroid, radius and major axis. A fixed window would be
    /// sensitive to any thin protrusion that changes the model's bounds.
    fn fit_window(&self, silhouette: &[[f32; 2]]) -> Option<Window> {
        if silhouette.is_empty() {
            return None;
        }
        let pixel_count = silhouette.len() as f64;
        let pixels = silhouette.iter().map(|&pixel| Vec2::from(pixel).as_dvec2());
        let centroid = pixels.clone().sum::<DVec2>() / pixel_count;
        let mut squared_distance_sum = 0.0;
        // The sum of the offsets squared as complex numbers has twice the major axis's angle.
        let mut complex_square_sum = DVec2::ZERO;
        for pixel in pixels {
            let offset = pixel - centroid;
            squared_distance_sum += offset.length_squared();
            complex_square_sum += offset.rotate(offset);
        }
        Some(self.create_window(centroid, squared_distance_sum / pixel_count, complex_square_sum))
    }

    /// [`Mo1Sift::fit_window`] in one pass. It rounds differently, and so would change stored codes.
    fn fit_window_to_moments(&self, image: &Image) -> Option<Window> {
        let moments = image.compute_silhouette_moments();
        if moments[0] == 0.0 {
            return None;
        }
        let [_, x, y, xx, yy, xy] = moments.map(|moment| moment / moments[0]);
        let centroid = DVec2::new(x, y);
        let complex_square = DVec2::new(xx - yy, 2.0 * xy) - centroid.rotate(centroid);
        Some(self.create_window(
            centroid,
            (xx + yy - centroid.length_squared()).max(0.0),
            complex_square,
        ))
    }

    fn create_window(
        &self,
        centroid: DVec2,
        mean_squared_radius: f64,
        complex_square: DVec2,
    ) -> Window {
        let rms_radius = mean_squared_radius.sqrt() as f32;
        Window {
            center: centroid.as_vec2().into(),
            cell_size: (self.window * rms_radius / CELLS_PER_SIDE as f32).max(1.0),
            angle_turns: (complex_square.to_angle() / (2.0 * TAU)).rem_euclid(0.25) as f32,
        }
    }
}
