//! fSSB: a feature takes the code of a nearby landmark, found through a two-level k-means tree.

use std::ops::Range;

use bytemuck::cast_slice;
use bytes::Bytes;

use super::tree::TwoLevelTree;
use crate::kernel::SimdLevel;
use crate::kernel::activate::{Activation, GROUP_SIZE, Quad, QuantizedMatrix, UnitQuads};

/// The landmarks and their codes, in their stored encoding.
#[derive(Clone, Debug)]
pub(super) struct LandmarkTree {
    pub tree: TwoLevelTree,
    /// As `u16`, for each landmark: the length of its code, then `k` bit positions.
    pub codes: Bytes,
}

impl LandmarkTree {
    /// Returns the index of each feature's nearest landmark in its `probed_leaves`, or `None` if
    /// those are empty.
    pub(super) fn find_nearest(
        &self,
        level: SimdLevel,
        features: &[Quad],
        quad_count: usize,
        probed_leaves: &[Activation],
    ) -> Vec<Option<usize>> {
        let landmarks: &[UnitQuads] = cast_slice(&self.tree.vectors);
        let feature_count = features.len() / quad_count;
        debug_assert_eq!(probed_leaves.len(), feature_count * self.tree.probe_count);
        let mut nearest_landmarks = vec![None; feature_count];
        let mut max_activations = vec![i32::MIN; feature_count];
        for (feature_index, Range { start, end }) in self.tree.sort_probes_by_leaf(probed_leaves) {
            let groups = &landmarks[start * quad_count..end * quad_count];
            let feature = &features[feature_index * quad_count..][..quad_count];
            let activation = QuantizedMatrix { groups, quad_count }.find_max(level, feature);
            if activation != Activation::NONE && activation.value() > max_activations[feature_index]
            {
                max_activations[feature_index] = activation.value();
                nearest_landmarks[feature_index] = Some(start * GROUP_SIZE + activation.unit());
            }
        }
        nearest_landmarks
    }

    /// Returns a landmark's bit positions, or `None` if its record is corrupted.
    pub(super) fn get_code(&self, landmark_index: usize, k: usize) -> Option<&[u16]> {
        let record = cast_slice::<_, u16>(&self.codes).chunks(k + 1).nth(landmark_index)?;
        record.get(1..=usize::from(record[0]))
    }
}
