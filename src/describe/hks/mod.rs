//! The bag of compact heat kernel signatures (ElNaghy and Hamad).
//!
//! This module implements the paper's first three phases: signatures, key points and their compact
//! description. The codebook builds the bag of words, and histogram intersection is the paper's L1
//! matching.

mod cholesky;
mod lanczos;
mod laplacian;
mod signatures;
mod spectrum;
mod surface;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

pub use signatures::HksTimeSelection;
pub use spectrum::Spectrum;

use super::descriptor::{BuiltInDescriptor, Descriptor, Features};
use super::validation::validate_range;
use crate::codebook::{Encoder, TrainOptions};
use crate::codes::{Anchor, Anchors, Metric};
use crate::error::Result;
use crate::mesh::Mesh;
use crate::random::Random;

/// The maximum value of [`Hks::features`]: far above any useful setting.
const MAX_FEATURES: usize = 1 << 20;

/// Compact heat kernel signatures. Invariant to translation, rotation, scale, reflection, winding
/// and bending.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hks {
    /// The number of eigenpairs in the [`Spectrum`], from 2 to 1,000.
    pub eigenpairs: usize,
    /// The maximum vertex count, from 100 to 200,000. A larger mesh is simplified.
    #[serde(rename = "most_vertices")]
    pub max_vertices: usize,
    /// Which values of a signature form the feature.
    pub selection: HksTimeSelection,
    /// The size of the vocabulary.
    #[serde(rename = "words")]
    pub vocabulary_size: usize,
    /// The maximum number of key points that a model contributes to training.
    pub key_points: usize,
    /// The maximum number of other surface points that a model contributes to training. The paper
    /// uses none.
    pub plain_points: usize,
    /// The number of features, sampled by area so that the result does not depend on the
    /// tessellation. With 0, each vertex gives one feature, as in the paper.
    pub features: usize,
}

impl Default for Hks {
    fn default() -> Self {
        Self {
            eigenpairs: 300,
            max_vertices: 3000,
            selection: HksTimeSelection::default(),
            vocabulary_size: 64,
            key_points: 20,
            plain_points: 2000,
            features: 2000,
        }
    }
}

impl BuiltInDescriptor for Hks {
    const NAME: &'static str = "hks";
    const ALGORITHM_VERSION: u32 = 1;
    const METRIC: Metric = Metric::Intersection;

    fn train_options(&self) -> TrainOptions {
        TrainOptions {
            encoder: Encoder::Bag,
            units: self.vocabulary_size,
            k: 1,
            whitening: 0.0,
            samples: 50_000,
            epochs: 20,
            ..TrainOptions::default()
        }
    }
}

impl Descriptor for Hks {
    fn describe(&self, mesh: &Mesh) -> Result<Features> {
        let spectrum = self.compute_spectrum(mesh)?;
        let points = self.sample_points(&spectrum);
        let anchors: Vec<_> = points
            .iter()
            .map(|point| mesh.to_model(point.interpolate_position(&spectrum.positions)))
            .map(|position| Anchor { position, ..Anchor::default() })
            .collect();
        let anchors = Some(Anchors::quantize(&anchors)?);
        Ok(Features { values: self.build_feature_matrix(&spectrum.signatures(), &points), anchors })
    }

    fn describe_sample(&self, mesh: &Mesh, count: usize) -> Result<Array2<f32>> {
        let spectrum = self.compute_spectrum(mesh)?;
        let signatures = spectrum.signatures();
        let key_points = spectrum.key_points(&signatures).into_iter().take(self.key_points);
        // Most features lie away from key points, so the vocabulary needs such samples too.
        let mut surface_points = self.sample_points(&spectrum);
        Random::new(0).shuffle(&mut surface_points);
        let points: Vec<_> = key_points
            .map(EdgePoint::from_vertex)
            .chain(surface_points.into_iter().take(self.plain_points))
            .take(count)
            .collect();
        Ok(self.build_feature_matrix(&signatures, &points))
    }
}

impl Hks {
    fn compute_spectrum(&self, mesh: &Mesh) -> Result<Spectrum> {
        validate_range("features", self.features, 0..=MAX_FEATURES)?;
        Spectrum::compute(mesh, self.eigenpairs, self.max_vertices)
    }

    /// Returns the points to describe. Each vertex gets a number proportional to its area, spread
    /// along its edges so that a coarse mesh still gives a smooth histogram.
    fn sample_points(&self, spectrum: &Spectrum) -> Vec<EdgePoint> {
        let Spectrum { areas, adjacency, .. } = spectrum;
        if self.features == 0 {
            return (0..areas.len()).map(EdgePoint::from_vertex).collect();
        }
        let points_per_area = self.features as f64 / areas.iter().sum::<f64>();
        let mut random = Random::new(0);
        let mut points = Vec::new();
        // Starting at one half makes the truncation below round to nearest.
        let mut cumulative_count = 0.5;
        for (vertex, (area, neighbors)) in areas.iter().zip(adjacency).enumerate() {
            cumulative_count += area * points_per_area;
            let mut neighbors = neighbors.iter().cycle();
            points.resize_with(cumulative_count as usize, || EdgePoint {
                start: vertex,
                end: *neighbors.next().unwrap_or(&vertex),
                fraction: random.next_f64() / 2.0,
            });
        }
        points
    }

    /// Phase 3: normalizes each signature to unit length, selects its values, and interpolates them
    /// at `points`.
    fn build_feature_matrix(&self, signatures: &Array2<f64>, points: &[EdgePoint]) -> Array2<f32> {
        let vertex_features: Vec<Vec<f64>> = signatures
            .outer_iter()
            .map(|signature| &signature / signature.dot(&signature).sqrt())
            .map(|normalized| self.selection.select_values(normalized))
            .collect();
        Array2::from_shape_fn((points.len(), vertex_features[0].len()), |(row, column)| {
            points[row].interpolate(|vertex| vertex_features[vertex][column]) as f32
        })
    }
}

/// The point at `fraction` of the way from vertex `start` to vertex `end`.
#[derive(Clone, Copy)]
struct EdgePoint {
    start: usize,
    end: usize,
    fraction: f64,
}

impl EdgePoint {
    fn from_vertex(vertex: usize) -> Self {
        Self { start: vertex, end: vertex, fraction: 0.0 }
    }

    fn interpolate(&self, get_value: impl Fn(usize) -> f64) -> f64 {
        get_value(self.start) + self.fraction * (get_value(self.end) - get_value(self.start))
    }

    fn interpolate_position(&self, positions: &[[f32; 3]]) -> [f32; 3] {
        [0, 1, 2].map(|axis| self.interpolate(|vertex| positions[vertex][axis].into()) as f32)
    }
}
