//! Dense SIFT: descriptors at random positions and scales in each view (Furuya and Ohbuchi).

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::descriptor::{BuiltInDescriptor, Descriptor, Features, create_default_train_options};
use super::sift::{CELLS_PER_SIDE, Image, Sift, SiftDescriptor, Window};
use super::sift::{compute_descriptor, find_dominant_orientation};
use super::validation::{validate_interval, validate_range};
use super::views::Views;
use crate::codebook::TrainOptions;
use crate::error::Result;
use crate::mesh::Mesh;
use crate::random::Random;

/// A window is read from the coarsest octave in which its cells are at least this many pixels wide.
const MIN_CELL_SIZE: f32 = 3.0;

/// Dense SIFT on depth views. Invariant to translation, rotation, scale, reflection and winding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DenseSift {
    /// How the model is rendered.
    pub views: Views,
    /// The SIFT parameters.
    pub sift: Sift,
    /// The number of windows in each view, up to 10,000.
    pub per_view: usize,
    /// The minimum and maximum side of a window, as fractions of the image's side. Sides are
    /// log-uniform.
    pub windows: [f32; 2],
}

impl Default for DenseSift {
    fn default() -> Self {
        Self { views: Views::default(), sift: Sift::default(), per_view: 300, windows: [0.15, 0.7] }
    }
}

impl BuiltInDescriptor for DenseSift {
    const NAME: &'static str = "dsift";
    const ALGORITHM_VERSION: u32 = 1;

    fn train_options(&self) -> TrainOptions {
        TrainOptions { samples: 150_000, epochs: 3, ..create_default_train_options() }
    }
}

impl Descriptor for DenseSift {
    fn describe(&self, mesh: &Mesh) -> Result<Features> {
        Ok(Features { values: self.compute_features(mesh, self.per_view)?, anchors: None })
    }

    fn describe_sample(&self, mesh: &Mesh, count: usize) -> Result<Array2<f32>> {
        let windows_per_view = count.div_ceil(self.views.count.max(1));
        self.compute_features(mesh, windows_per_view.clamp(1, self.per_view.max(1)))
    }
}

impl DenseSift {
    fn compute_features(&self, mesh: &Mesh, windows_per_view: usize) -> Result<Array2<f32>> {
        self.sift.validate()?;
        validate_range("per_view", self.per_view, 1..=10_000)?;
        validate_interval("windows", self.windows, 0.01..=1.0)?;
        let mut descriptors = Vec::new();
        let mut random = Random::new(0);
        self.views.render_each(mesh, |image| {
            self.describe_view(image, windows_per_view, &mut random, &mut descriptors);
        })?;
        self.sift.build_feature_matrix(descriptors)
    }

    /// Appends the descriptors of `window_count` random windows centered on the silhouette.
    fn describe_view(
        &self,
        mut image: Image,
        window_count: usize,
        random: &mut Random,
        descriptors: &mut Vec<SiftDescriptor>,
    ) {
        let silhouette = image.find_foreground_pixels();
        if silhouette.is_empty() {
            return;
        }
        let image_size = image.size as f32;
        let [min_fraction, max_fraction] = self.windows;
        let min_octave = select_octave(min_fraction * image_size);
        let mut pyramid = Vec::new();
        for octave in 0..=select_octave(max_fraction * image_size) {
            pyramid.push((octave >= min_octave).then(|| self.sift.compute_gradients(&image)));
            image = image.downsample();
        }
        for _ in 0..window_count {
            let fraction =
                min_fraction * (max_fraction / min_fraction).powf(random.next_f64() as f32);
            let window_size = fraction * image_size;
            let octave = select_octave(window_size);
            let Some(Some(gradients)) = pyramid.get(octave) else { continue };
            let octave_scale = 0.5f32.powi(octave as i32);
            let pixel = silhouette[random.next_below(silhouette.len())];
            let center = pixel.map(|coordinate| (coordinate + 0.5) * octave_scale - 0.5);
            let cell_size = (window_size * octave_scale / CELLS_PER_SIDE as f32).max(1.0);
            let angle_turns = find_dominant_orientation(gradients, center, cell_size);
            let window = Window { center, cell_size, angle_turns };
            descriptors.push(compute_descriptor(gradients, window, self.sift.normalization()));
        }
    }
}

/// Returns the pyramid octave for a window whose side is `window_size` full-resolution pixels.
fn select_octave(window_size: f32) -> usize {
    (window_size / CELLS_PER_SIDE as f32 / MIN_CELL_SIZE).log2() as usize
}
