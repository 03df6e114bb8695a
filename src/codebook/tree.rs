//! A two-level k-means tree. A feature is compared with every leaf's centroid, and then only with
//! the vectors of its nearest leaves.

use std::ops::Range;

use bytemuck::cast_slice;
use bytes::Bytes;

use crate::kernel::SimdLevel;
use crate::kernel::activate::{Activation, Quad, QuantizedMatrix};

/// The features that are searched together. Their partial results fit the second-level cache.
const BATCH_ROWS: usize = 1024;

/// The tree, in its stored encoding.
#[derive(Clone, Debug)]
pub(super) struct TwoLevelTree {
    /// The number of leaves that are searched for each feature.
    pub probe_count: usize,
    /// The centroid of each leaf, as quantized units.
    pub centroids: Bytes,
    /// As `u32`: the first group of each leaf in `vectors`, then the total number of groups.
    pub leaf_offsets: Bytes,
    /// hSSB's units or fSSB's landmarks, quantized and ordered by leaf.
    pub vectors: Bytes,
}

impl TwoLevelTree {
    /// Returns the groups of `leaf`, which are none for an index that only pads the centroids.
    #[inline(always)]
    fn get_group_range(&self, leaf: usize) -> Range<usize> {
        match cast_slice::<_, u32>(&self.leaf_offsets).get(leaf..leaf + 2) {
            Some(&[start, end]) => start as usize..end as usize,
            _ => 0..0,
        }
    }

    /// Returns the `k` largest activations of each feature among the vectors of its
    /// `probed_leaves`, in descending order.
    pub fn find_top_k(
        &self,
        level: SimdLevel,
        features: &[Quad],
        quad_count: usize,
        probed_leaves: &[Activation],
        k: usize,
    ) -> Vec<Activation> {
        let matrix = QuantizedMatrix { groups: cast_slice(&self.vectors), quad_count };
        let feature_batches = features.chunks(BATCH_ROWS * quad_count);
        let batches = feature_batches.zip(probed_leaves.chunks(BATCH_ROWS * self.probe_count));
        let activations = batches.flat_map(|(features, probed_leaves)| {
            let probes = self.sort_probes_by_leaf(probed_leaves);
            matrix.find_top_k_in_ranges(level, features, probes, k)
        });
        activations.collect()
    }

    /// Returns the feature's index and the leaf's groups for each of `probed_leaves`, in ascending
    /// order of leaf, so that each leaf is read from memory once.
    pub fn sort_probes_by_leaf(
        &self,
        probed_leaves: &[Activation],
    ) -> impl Iterator<Item = (usize, Range<usize>)> {
        // A counting sort.
        let leaf_count = probed_leaves.iter().map(|leaf| leaf.unit() + 1).max().unwrap_or(0);
        let mut next_indices = vec![0; leaf_count + 1];
        probed_leaves.iter().for_each(|leaf| next_indices[leaf.unit() + 1] += 1);
        (0..leaf_count).for_each(|leaf| next_indices[leaf + 1] += next_indices[leaf]);
        let mut probes = vec![(0u32, 0u32); probed_leaves.len()];
        for (feature_index, leaves) in (0..).zip(probed_leaves.chunks(self.probe_count)) {
            for leaf in leaves {
                probes[next_indices[leaf.unit()]] = (feature_index, leaf.unit() as u32);
                next_indices[leaf.unit()] += 1;
            }
        }
        probes
            .into_iter()
            .map(|(index, leaf)| (index as usize, self.get_group_range(leaf as usize)))
    }
}
