//! The encoder's 8-bit matrix product, fused with the selection of the largest activations.
//!
//! The first pass has one feature in each lane, and keeps for each the `k` groups of units with the
//! largest maxima. Those groups contain the top `k` units, which the second pass recomputes and
//! selects. No other activation is written to memory.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod dotprod;
mod layout;
mod portable;

use std::ops::Range;

use super::level::{Isa, SimdLevel};
pub(crate) use layout::{Activation, GROUP_SIZE, Quad, QuantizedMatrix, UnitQuads, WEIGHT_ZERO};
use layout::{TILE_SIZE, TileRow, exchange_keys};

impl QuantizedMatrix<'_> {
    /// Returns the `k` largest activations of each feature, in descending order.
    pub(crate) fn find_top_k(
        self,
        level: SimdLevel,
        features: &[Quad],
        k: usize,
    ) -> Vec<Activation> {
        debug_assert!(features.len().is_multiple_of(self.quad_count));
        let mut activations = vec![Activation::NONE; features.len() / self.quad_count * k];
        let mut tile = vec![TileRow([[0; 4]; TILE_SIZE]); self.quad_count];
        let mut top_groups = vec![TileRow([0; TILE_SIZE]); k];
        let mut group_keys = vec![[0; GROUP_SIZE]; k];
        let feature_tiles = features.chunks(TILE_SIZE * self.quad_count);
        for (features, outputs) in feature_tiles.zip(activations.chunks_mut(TILE_SIZE * k)) {
            let mut biases = TileRow([0; TILE_SIZE]);
            for (lane, feature) in features.chunks(self.quad_count).enumerate() {
                biases.0[lane] = compute_bias(feature);
                tile.iter_mut().zip(feature).for_each(|(row, quad)| row.0[lane] = *quad);
            }
            top_groups.fill(TileRow([Activation::NONE.0; TILE_SIZE]));
            if self.try_rank_units(level, &tile, &biases, &mut top_groups) {
                for (lane, output) in outputs.chunks_mut(k).enumerate() {
                    let ranks = output.iter_mut().zip(&top_groups);
                    ranks.for_each(|(activation, row)| *activation = Activation(row.0[lane]));
                }
                continue;
            }
            self.rank_groups(level, &tile, &biases, &mut top_groups);
            let rows = features.chunks(self.quad_count).zip(outputs.chunks_mut(k));
            for (lane, (feature, output)) in rows.enumerate() {
                let ranks = top_groups.iter().take(self.group_count());
                let group_indices = ranks.map(|row| Activation(row.0[lane]).unit());
                let bias = biases.0[lane];
                self.select_top_units(level, feature, bias, group_indices, &mut group_keys, output);
            }
        }
        activations
    }

    /// Returns the `k` largest activations of each feature, in descending order, among the groups
    /// of its `probes`. A probe is a feature's index and a range of groups, and one feature's ranges
    /// must not overlap. Probes of the same range should be adjacent, so that it stays in cache.
    pub(crate) fn find_top_k_in_ranges(
        self,
        level: SimdLevel,
        features: &[Quad],
        probes: impl Iterator<Item = (usize, Range<usize>)>,
        k: usize,
    ) -> Vec<Activation> {
        let feature_count = features.len() / self.quad_count;
        let mut top_keys = vec![[Activation::NONE.0; GROUP_SIZE]; feature_count * k];
        let mut activations = vec![Activation::NONE; feature_count * k];
        level.vectorize(
            #[inline(always)]
            || {
                let mut biases = vec![0; feature_count];
                for (bias, feature) in biases.iter_mut().zip(features.chunks(self.quad_count)) {
                    *bias = compute_bias(feature);
                }
                for (index, groups) in probes {
                    let feature = &features[index * self.quad_count..][..self.quad_count];
                    let top_keys = &mut top_keys[index * k..][..k];
                    self.insert_range(level, feature, biases[index], groups, top_keys);
                }
                for (keys, output) in top_keys.chunks(k).zip(activations.chunks_mut(k)) {
                    select_top_keys(keys, output);
                }
            },
        );
        activations
    }

    /// Inserts the keys of `groups` into `top_keys`, each of whose columns is in descending order.
    #[inline(always)]
    fn insert_range(
        self,
        level: SimdLevel,
        feature: &[Quad],
        bias: i32,
        groups: Range<usize>,
        top_keys: &mut [[i32; GROUP_SIZE]],
    ) {
        #[cfg(target_arch = "x86_64")]
        if level.isa() == Isa::Avx2 {
            // SAFETY: a `SimdLevel` exists only for instructions that were detected.
            return unsafe { avx2::insert_range(self, feature, bias, groups, top_keys) };
        }
        for group_index in groups {
            let mut keys = self.compute_group_keys(level, feature, bias, group_index);
            top_keys.iter_mut().for_each(|row| exchange_keys(row, &mut keys));
        }
    }

    /// Returns the largest activation of one feature. For a small matrix, this is faster than
    /// filling a tile.
    pub(crate) fn find_max(self, level: SimdLevel, feature: &[Quad]) -> Activation {
        level.vectorize(
            #[inline(always)]
            || {
                let bias = compute_bias(feature);
                let mut maxima = [Activation::NONE.0; GROUP_SIZE];
                for group_index in 0..self.group_count() {
                    let keys = self.compute_group_keys(level, feature, bias, group_index);
                    maxima.iter_mut().zip(keys).for_each(|(max, key)| *max = key.max(*max));
                }
                Activation(maxima.into_iter().fold(i32::MIN, i32::max))
            },
        )
    }

    /// Ranks single units and returns true, if the matrix has so few groups that this costs less
    /// than the second pass.
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    fn try_rank_units(
        self,
        level: SimdLevel,
        tile: &[TileRow<Quad>],
        biases: &TileRow<i32>,
        top_units: &mut [TileRow<i32>],
    ) -> bool {
        #[cfg(target_arch = "x86_64")]
        if level.isa() != Isa::Portable && self.group_count() <= 2 * top_units.len() {
            // SAFETY: a `SimdLevel` exists only for instructions that were detected, and both x86
            // levels include AVX2.
            unsafe { avx2::rank_spans::<1>(self, tile, biases, top_units) };
            return true;
        }
        false
    }

    /// The first pass: ranks the groups by their maximum activation, for each feature of `tile`.
    fn rank_groups(
        self,
        level: SimdLevel,
        tile: &[TileRow<Quad>],
        #[allow(unused_variables, reason = "the portable kernel needs none")] biases: &TileRow<i32>,
        top_groups: &mut [TileRow<i32>],
    ) {
        match level.isa() {
            Isa::Portable => portable::rank_groups(self, tile, top_groups),
            // SAFETY: a `SimdLevel` exists only for instructions that were detected.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => unsafe { avx2::rank_spans::<GROUP_SIZE>(self, tile, biases, top_groups) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => unsafe { avx512::rank_groups(self, tile, biases, top_groups) },
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => portable::rank_groups(self, tile, top_groups),
            // SAFETY: as above.
            #[cfg(target_arch = "aarch64")]
            Isa::NeonDotProduct => unsafe { dotprod::rank_groups(self, tile, biases, top_groups) },
        }
    }

    /// The second pass: fills `output` with the largest activations in the groups at
    /// `group_indices`. `group_keys` is a scratch buffer.
    fn select_top_units(
        self,
        level: SimdLevel,
        feature: &[Quad],
        bias: i32,
        group_indices: impl Iterator<Item = usize>,
        group_keys: &mut [[i32; GROUP_SIZE]],
        output: &mut [Activation],
    ) {
        level.vectorize(
            #[inline(always)]
            || {
                group_keys.fill([i32::MIN; GROUP_SIZE]);
                for (keys, group_index) in group_keys.iter_mut().zip(group_indices) {
                    *keys = self.compute_group_keys(level, feature, bias, group_index);
                }
                select_top_keys(group_keys, output);
            },
        );
    }

    /// Returns the [`Activation`] keys of one feature in one group.
    #[inline(always)]
    fn compute_group_keys(
        self,
        level: SimdLevel,
        feature: &[Quad],
        bias: i32,
        group_index: usize,
    ) -> [i32; GROUP_SIZE] {
        let group = &self.groups[group_index * self.quad_count..][..self.quad_count];
        let first_key = Activation::new(bias, group_index * GROUP_SIZE).0;
        let mut sums = match level.isa() {
            Isa::Portable => portable::multiply_group(group, feature),
            // SAFETY: a `SimdLevel` exists only for instructions that were detected.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => return unsafe { avx2::compute_group_keys(group, feature, first_key) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => unsafe { avx512::multiply_group(group, feature) },
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => portable::multiply_group(group, feature),
            // SAFETY: as above.
            #[cfg(target_arch = "aarch64")]
            Isa::NeonDotProduct => unsafe { dotprod::multiply_group(group, feature) },
        };
        // Subtracting from the first unit's key vectorizes, where a call for each unit does not.
        for (unit, sum) in (0..).zip(&mut sums) {
            *sum = (*sum << 16).wrapping_add(first_key - unit);
        }
        sums
    }
}

/// Fills `output` with the largest of `keys`, which are distinct or [`Activation::NONE`].
#[inline(always)]
fn select_top_keys(keys: &[[i32; GROUP_SIZE]], output: &mut [Activation]) {
    let mut previous_key = i32::MAX;
    for activation in output {
        // As unsigned differences from the previous key, the keys below it are the largest.
        let mut maxima = [0u32; GROUP_SIZE];
        for row in keys {
            for lane in 0..GROUP_SIZE {
                maxima[lane] = maxima[lane].max(row[lane].wrapping_sub(previous_key) as u32);
            }
        }
        let key = previous_key.wrapping_add_unsigned(maxima.into_iter().fold(0, u32::max));
        previous_key = if key < previous_key { key } else { Activation::NONE.0 };
        *activation = Activation(previous_key);
    }
}

/// Returns the term that cancels [`WEIGHT_ZERO`] in a dot product with `feature`.
#[inline(always)]
fn compute_bias(feature: &[Quad]) -> i32 {
    -i32::from(WEIGHT_ZERO) * feature.as_flattened().iter().map(|&x| i32::from(x)).sum::<i32>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    fn generate_value(random: &mut Random, max_magnitude: usize) -> i8 {
        (random.next_below(2 * max_magnitude + 1) as i32 - max_magnitude as i32) as i8
    }

    fn compute_dot_product(matrix: QuantizedMatrix, unit: usize, feature: &[Quad]) -> i32 {
        let group = &matrix.groups[unit / GROUP_SIZE * matrix.quad_count..][..matrix.quad_count];
        let weights = group.iter().flat_map(|unit_quads| unit_quads[unit % GROUP_SIZE]);
        let pairs = weights.zip(feature.as_flattened());
        pairs.map(|(weight, &value)| (i32::from(weight) - 64) * i32::from(value)).sum()
    }

    /// Returns `(value, unit)` for every unit, by a stable sort in descending order of value.
    fn rank_by_sorting(matrix: QuantizedMatrix, feature: &[Quad]) -> Vec<(i32, usize)> {
        let units = 0..matrix.group_count() * GROUP_SIZE;
        let mut ranking: Vec<_> =
            units.map(|unit| (compute_dot_product(matrix, unit, feature), unit)).collect();
        ranking.sort_by_key(|&(value, _)| -value);
        ranking
    }

    fn unpack(activation: Activation) -> (i32, usize) {
        (activation.value(), activation.unit())
    }

    #[test]
    fn every_level_matches_a_stable_sort() {
        let random = &mut Random::new(0);
        // The largest values whose products fit, then values so small that many units tie.
        let cases = [(1, 1, 16, 63), (2, 7, 3, 63), (16, 11, 5, 15), (16, 9, 5, 15), (5, 7, 20, 1)];
        for (quad_count, group_count, k, max_weight) in cases {
            let max_value = (32_767 / (4 * quad_count * max_weight)).min(2 * max_weight + 1);
            let mut features: Vec<Quad> = vec![[0; 4]; 70 * quad_count];
            features.as_flattened_mut().fill_with(|| generate_value(random, max_value));
            let mut groups: Vec<UnitQuads> = vec![[[0; 4]; GROUP_SIZE]; group_count * quad_count];
            for weight in groups.as_flattened_mut().as_flattened_mut() {
                *weight = WEIGHT_ZERO.wrapping_add_signed(generate_value(random, max_weight));
            }
            let matrix = QuantizedMatrix { groups: &groups, quad_count };
            let expected: Vec<_> = features
                .chunks(quad_count)
                .flat_map(|feature| rank_by_sorting(matrix, feature).into_iter().take(k))
                .collect();
            for level in SimdLevel::supported() {
                let actual = matrix.find_top_k(level, &features, k).into_iter().map(unpack);
                assert_eq!(actual.collect::<Vec<_>>(), expected, "{level:?}");
                let ranges = [group_count / 3..group_count, 0..group_count / 3].into_iter();
                let probes = ranges.flat_map(|range| (0..70).map(move |row| (row, range.clone())));
                let actual = matrix.find_top_k_in_ranges(level, &features, probes, k);
                assert_eq!(actual.into_iter().map(unpack).collect::<Vec<_>>(), expected);
                for (feature, expected) in features.chunks(quad_count).zip(expected.chunks(k)) {
                    assert_eq!(unpack(matrix.find_max(level, feature)), expected[0], "{level:?}");
                }
            }
        }
    }
}
