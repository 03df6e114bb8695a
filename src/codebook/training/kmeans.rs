//! Lloyd's algorithm, and its spherical form.

use super::context::TrainingContext;
use crate::device::assignment::find_top_units;
use crate::device::quantize::{add_scaled, normalize};
use crate::device::samples::NormalizedSamples;
use crate::error::Result;
use crate::random::Random;

/// The length of the noise on a new unit, which separates units that start from the same sample.
const INITIAL_NOISE: f32 = 0.1;

/// Sets `unit` to a vector of length 1 near `sample`.
pub(super) fn initialize_unit(unit: &mut [f32], sample: &[f32], random: &mut Random) {
    let noise_range = INITIAL_NOISE * (12.0 / unit.len() as f32).sqrt();
    for (weight, value) in unit.iter_mut().zip(sample) {
        *weight = value + noise_range * (random.next_f64() as f32 - 0.5);
    }
    normalize(unit);
}

/// Returns `unit_count` units near the first samples.
pub(super) fn initialize_units(
    samples: &NormalizedSamples,
    unit_count: usize,
    random: &mut Random,
) -> Vec<f32> {
    let mut units = vec![0.0; unit_count * samples.dimensions()];
    for (unit, sample) in units.chunks_mut(samples.dimensions()).zip(samples.rows().cycle()) {
        initialize_unit(unit, sample, random);
    }
    units
}

/// Moves each centroid to the mean of its samples, and returns the indices of the empty clusters.
pub(super) fn update_centroids(
    centroids: &mut [f32],
    samples: std::slice::Chunks<f32>,
    assignments: impl Iterator<Item = usize>,
    dimensions: usize,
) -> Vec<usize> {
    let mut cluster_sizes = vec![0u32; centroids.len() / dimensions];
    for (sample, cluster) in samples.zip(assignments) {
        // A sample with no positive activation can be assigned to a padding unit.
        if let Some(centroid) = centroids.chunks_mut(dimensions).nth(cluster) {
            cluster_sizes[cluster] += 1;
            let sample_weight = (cluster_sizes[cluster] as f32).recip();
            centroid.iter_mut().for_each(|value| *value *= 1.0 - sample_weight);
            add_scaled(centroid, sample_weight, sample);
        }
    }
    (0..cluster_sizes.len()).filter(|&cluster| cluster_sizes[cluster] == 0).collect()
}

/// Clusters the first `sample_count` samples by cosine, and returns the centroids.
pub(super) fn cluster_spherical(
    samples: &NormalizedSamples,
    sample_count: usize,
    cluster_count: usize,
    iteration_count: usize,
    context: &mut TrainingContext<'_>,
) -> Result<Vec<f32>> {
    let dimensions = samples.dimensions();
    let mut centroids = initialize_units(samples, cluster_count, &mut context.random);
    for _ in 0..iteration_count {
        let nearest = find_top_units(context.backend, samples, 0..sample_count, &centroids, 1)?;
        let assignments = nearest.iter().map(|activation| activation.unit());
        for cluster in update_centroids(&mut centroids, samples.rows(), assignments, dimensions) {
            let sample = samples.row(context.random.next_below(sample_count));
            let centroid = &mut centroids[cluster * dimensions..][..dimensions];
            initialize_unit(centroid, sample, &mut context.random);
        }
        centroids.chunks_mut(dimensions).for_each(normalize);
        context.report_steps(1)?;
    }
    Ok(centroids)
}
