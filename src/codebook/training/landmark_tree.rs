//! Builds the landmark tree of fSSB.

use super::context::{TREE_ITERATIONS, TrainingContext};
use super::kmeans::cluster_spherical;
use crate::codebook::aqbc::select_bit_count;
use crate::codebook::landmarks::LandmarkTree;
use crate::codebook::options::{MAX_UNITS, TrainOptions};
use crate::codebook::tree::TwoLevelTree;
use crate::device::assignment::find_top_units;
use crate::device::quantize::quantize_units;
use crate::device::samples::NormalizedSamples;
use crate::error::Result;
use crate::kernel::activate::{Activation, GROUP_SIZE};
use crate::kernel::aligned::copy_aligned;

/// The mean number of landmarks in a leaf, which balances the costs of the tree's two levels.
const MEAN_LEAF_SIZE: usize = 256;
/// The number of leaves that are searched for each feature.
const PROBE_COUNT: usize = 3;

/// Takes the first samples as landmarks, clusters them into leaves, and encodes them with `units`.
pub(super) fn build(
    samples: &NormalizedSamples,
    units: &[f32],
    options: &TrainOptions,
    context: &mut TrainingContext<'_>,
) -> Result<LandmarkTree> {
    let landmark_count = options.landmarks.min(samples.len());
    let dimensions = samples.dimensions();
    let leaf_count = landmark_count.div_ceil(MEAN_LEAF_SIZE).next_multiple_of(GROUP_SIZE);
    let centroids =
        cluster_spherical(samples, landmark_count, leaf_count, TREE_ITERATIONS, context)?;
    let assignments = find_top_units(context.backend, samples, 0..landmark_count, &centroids, 1)?;
    let mut leaves = vec![Vec::new(); leaf_count];
    for (sample_index, centroid) in assignments.into_iter().enumerate() {
        leaves[centroid.unit()].push(sample_index);
    }

    let activations =
        find_top_units(context.backend, samples, 0..landmark_count, units, options.k)?;
    let mut leaf_offsets = vec![0u32];
    let mut landmarks = Vec::new();
    let mut codes = Vec::new();
    for leaf in &mut leaves {
        leaf.truncate(MAX_UNITS);
        // Repeated landmarks pad the last group. The original has the lower index, so it wins ties.
        for &sample_index in leaf.iter().cycle().take(leaf.len().next_multiple_of(GROUP_SIZE)) {
            write_code_record(&activations[sample_index * options.k..][..options.k], &mut codes);
            landmarks.extend_from_slice(samples.row(sample_index));
        }
        leaf_offsets.push((landmarks.len() / dimensions / GROUP_SIZE) as u32);
    }
    let tree = TwoLevelTree {
        probe_count: PROBE_COUNT,
        centroids: copy_aligned(&quantize_units(&centroids, dimensions)),
        leaf_offsets: copy_aligned(&leaf_offsets),
        vectors: copy_aligned(&quantize_units(&landmarks, dimensions)),
    };
    Ok(LandmarkTree { tree, codes: copy_aligned(&codes) })
}

/// Appends the length of the AQBC code of `top_k`, then its bit positions padded with zeros.
fn write_code_record(top_k: &[Activation], records: &mut Vec<u16>) {
    let bit_count = select_bit_count(top_k.iter().map(|activation| activation.value()));
    records.push(bit_count as u16);
    records.extend(top_k[..bit_count].iter().map(|activation| activation.unit() as u16));
    records.resize(records.len() + top_k.len() - bit_count, 0);
}
