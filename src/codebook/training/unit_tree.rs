//! Trains the units of hSSB together with their tree.
//!
//! The samples are clustered into leaves, and each leaf gets units in proportion to its samples.
//! Lloyd's algorithm then assigns samples through the tree, as encoding does, so the units and the
//! centroids adapt to the search's errors.

use rayon::prelude::*;

use super::context::{TREE_ITERATIONS, TrainingContext};
use super::kmeans::{cluster_spherical, initialize_unit, update_centroids};
use crate::codebook::options::TrainOptions;
use crate::codebook::tree::TwoLevelTree;
use crate::device::assignment::find_top_units;
use crate::device::quantize::{normalize, quantize_units};
use crate::device::samples::NormalizedSamples;
use crate::error::Result;
use crate::kernel::SimdLevel;
use crate::kernel::activate::GROUP_SIZE;
use crate::kernel::aligned::copy_aligned;

/// The mean number of units in a leaf, which balances the costs of the tree's two levels.
const MEAN_LEAF_SIZE: usize = 64;
/// The number of leaves that are searched for each feature.
const PROBE_COUNT: usize = 8;
/// The first centroids are fitted to this many samples for each leaf.
const SAMPLES_PER_CENTROID: usize = 256;
/// The samples that one thread assigns at a time.
const JOB_ROWS: usize = 1024;

/// The tree in single precision. Centroids and units are rows of length 1.
struct UnitTree {
    dimensions: usize,
    centroids: Vec<f32>,
    /// The first group of each leaf, then the total number of groups.
    leaf_offsets: Vec<u32>,
    units: Vec<f32>,
}

pub(super) fn train(
    samples: &NormalizedSamples,
    options: &TrainOptions,
    context: &mut TrainingContext<'_>,
) -> Result<TwoLevelTree> {
    let mut tree = UnitTree::initialize(samples, options.units, context)?;
    for _ in 0..options.epochs {
        let nearest_units = tree.find_nearest_units(samples, context)?;
        tree.update(samples, &nearest_units);
        context.report_steps(1)?;
    }
    Ok(tree.quantize())
}

impl UnitTree {
    /// Clusters the samples into leaves, and starts each unit at a sample of its leaf.
    fn initialize(
        samples: &NormalizedSamples,
        unit_count: usize,
        context: &mut TrainingContext<'_>,
    ) -> Result<Self> {
        let dimensions = samples.dimensions();
        let leaf_count = unit_count.div_ceil(MEAN_LEAF_SIZE);
        let fitted_count = samples.len().min(SAMPLES_PER_CENTROID * leaf_count);
        let centroids =
            cluster_spherical(samples, fitted_count, leaf_count, TREE_ITERATIONS, context)?;
        let nearest = find_top_units(context.backend, samples, 0..samples.len(), &centroids, 1)?;
        let mut samples_by_leaf = vec![Vec::new(); leaf_count];
        for (sample_index, centroid) in nearest.into_iter().enumerate() {
            // A sample with no positive activation can be assigned to a padding centroid.
            samples_by_leaf[centroid.unit().min(leaf_count - 1)].push(sample_index);
        }

        let leaf_offsets = apportion_groups(&samples_by_leaf, unit_count.div_ceil(GROUP_SIZE));
        let mut units = vec![0.0; unit_count * dimensions];
        let mut remaining_units = units.chunks_mut(dimensions);
        for (leaf, sample_indices) in samples_by_leaf.iter().enumerate() {
            let leaf_size = (leaf_offsets[leaf + 1] - leaf_offsets[leaf]) as usize * GROUP_SIZE;
            let centroid = &centroids[leaf * dimensions..][..dimensions];
            let mut leaf_samples = sample_indices.iter().cycle().map(|&index| samples.row(index));
            for unit in remaining_units.by_ref().take(leaf_size) {
                initialize_unit(unit, leaf_samples.next().unwrap_or(centroid), &mut context.random);
            }
        }
        Ok(Self { dimensions, centroids, leaf_offsets, units })
    }

    fn probe_count(&self) -> usize {
        PROBE_COUNT.min(self.leaf_offsets.len() - 1)
    }

    fn quantize(&self) -> TwoLevelTree {
        TwoLevelTree {
            probe_count: self.probe_count(),
            centroids: copy_aligned(&quantize_units(&self.centroids, self.dimensions)),
            leaf_offsets: copy_aligned(&self.leaf_offsets),
            vectors: copy_aligned(&quantize_units(&self.units, self.dimensions)),
        }
    }

    /// Returns the strongest unit that the tree finds for each sample.
    fn find_nearest_units(
        &self,
        samples: &NormalizedSamples,
        context: &TrainingContext<'_>,
    ) -> Result<Vec<usize>> {
        let tree = self.quantize();
        let quad_count = samples.quad_count();
        let all_samples = 0..samples.len();
        let feature_jobs =
            samples.quantized_rows(all_samples.clone()).par_chunks(JOB_ROWS * quad_count);
        let probes = find_top_units(
            context.backend,
            samples,
            all_samples,
            &self.centroids,
            tree.probe_count,
        )?;
        let jobs = feature_jobs.zip(probes.par_chunks(JOB_ROWS * tree.probe_count));
        let activations = jobs.flat_map_iter(|(features, probes)| {
            tree.find_top_k(SimdLevel::current(), features, quad_count, probes, 1)
        });
        Ok(activations.map(|activation| activation.unit()).collect())
    }

    /// Moves each unit to the mean of its samples, and each centroid to the mean of the samples of
    /// its leaf's units.
    fn update(&mut self, samples: &NormalizedSamples, nearest_units: &[usize]) {
        let leaves: Vec<_> = nearest_units.iter().map(|&unit| self.find_leaf(unit)).collect();
        update_centroids(&mut self.centroids, samples.rows(), leaves.into_iter(), self.dimensions);
        self.centroids.chunks_mut(self.dimensions).for_each(normalize);
        let assignments = nearest_units.iter().copied();
        update_centroids(&mut self.units, samples.rows(), assignments, self.dimensions);
        self.units.chunks_mut(self.dimensions).for_each(normalize);
    }

    fn find_leaf(&self, unit: usize) -> usize {
        self.leaf_offsets.partition_point(|&offset| offset as usize <= unit / GROUP_SIZE) - 1
    }
}

/// Returns the leaf offsets that give each leaf one group, and a share of the others in proportion
/// to its samples.
fn apportion_groups(samples_by_leaf: &[Vec<usize>], group_count: usize) -> Vec<u32> {
    let sample_count: usize = samples_by_leaf.iter().map(Vec::len).sum();
    let shared_count = group_count - samples_by_leaf.len();
    let mut leaf_offsets = vec![0];
    let mut cumulative_count = 0;
    for (leaf, sample_indices) in samples_by_leaf.iter().enumerate() {
        cumulative_count += sample_indices.len();
        leaf_offsets.push((leaf + 1 + shared_count * cumulative_count / sample_count) as u32);
    }
    leaf_offsets
}
