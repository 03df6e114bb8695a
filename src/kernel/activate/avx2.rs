//! The activation kernel in AVX2.

use std::arch::x86_64::*;
use std::ops::Range;

use bytemuck::cast;

use super::layout::{
    Activation, GROUP_SIZE, Quad, QuantizedMatrix, TILE_SIZE, TileRow, UnitQuads, insert_group,
};

/// Ranks runs of `SPAN` units by their maximum activation, for each feature of `tile`.
///
/// Each feature has two 16-bit partial sums. They may wrap, but their total is exact because the
/// dot product fits in `i16`.
#[target_feature(enable = "avx2")]
pub(super) fn rank_spans<const SPAN: usize>(
    matrix: QuantizedMatrix,
    tile: &[TileRow<Quad>],
    biases: &TileRow<i32>,
    top_groups: &mut [TileRow<i32>],
) {
    let biases: [__m256i; 8] = cast(biases.0.map(|bias| bias << 16));
    for span_index in 0..matrix.group_count() * GROUP_SIZE / SPAN {
        let first_unit = span_index * SPAN;
        let group = &matrix.groups[first_unit / GROUP_SIZE * matrix.quad_count..][..tile.len()];
        let mut maxima = [_mm256_set1_epi32(i32::MIN); 8];
        for unit in (first_unit..first_unit + SPAN).map(|unit| unit % GROUP_SIZE) {
            let mut sums = biases;
            for (unit_quads, row) in group.iter().zip(tile) {
                let weights = _mm256_set1_epi32(cast(unit_quads[unit]));
                for (sum, quads) in sums.iter_mut().zip(cast::<_, [__m256i; 8]>(row.0)) {
                    *sum = _mm256_add_epi16(*sum, _mm256_maddubs_epi16(weights, quads));
                }
            }
            for (maximum, sum) in maxima.iter_mut().zip(sums) {
                // The high half of each 32-bit lane receives the total.
                let total = _mm256_add_epi16(sum, _mm256_bslli_epi128::<2>(sum));
                *maximum = _mm256_max_epi16(*maximum, total);
            }
        }
        maxima.iter_mut().for_each(|maximum| *maximum = _mm256_srai_epi32::<16>(*maximum));
        insert_group(top_groups, cast::<_, [i32; TILE_SIZE]>(maxima), span_index);
    }
}

/// Returns the keys of `feature` in `group`, whose first unit has `first_key` at product 0.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn compute_group_keys(
    group: &[UnitQuads],
    feature: &[Quad],
    first_key: i32,
) -> [i32; GROUP_SIZE] {
    cast(compute_keys([group], feature, first_key))
}

/// Inserts the keys of `groups` into `top_keys`, each of whose columns is in descending order.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn insert_range(
    matrix: QuantizedMatrix,
    feature: &[Quad],
    bias: i32,
    groups: Range<usize>,
    top_keys: &mut [[i32; GROUP_SIZE]],
) {
    let quad_count = feature.len();
    let mut remaining = &matrix.groups[groups.start * quad_count..groups.end * quad_count];
    let mut first_key = Activation::new(bias, groups.start * GROUP_SIZE).0;
    // Two groups share each load of the feature.
    while let Some(pair) = remaining.split_off(..2 * quad_count) {
        insert_keys(
            top_keys,
            compute_keys::<2>(pair.split_at(quad_count).into(), feature, first_key),
        );
        first_key = first_key.wrapping_sub(2 * GROUP_SIZE as i32);
    }
    if !remaining.is_empty() {
        insert_keys(top_keys, compute_keys([remaining], feature, first_key));
    }
}

/// Returns the keys of `feature` in consecutive `groups`.
#[inline]
#[target_feature(enable = "avx2")]
fn compute_keys<const N: usize>(
    groups: [&[UnitQuads]; N],
    feature: &[Quad],
    first_key: i32,
) -> [[__m256i; 2]; N] {
    assert!(groups.iter().all(|group| group.len() == feature.len()));
    let mut sums = [[_mm256_setzero_si256(); 2]; N];
    for (index, quad) in feature.iter().enumerate() {
        let quad = _mm256_set1_epi32(cast(*quad));
        for (sums, group) in sums.iter_mut().zip(groups) {
            for (sum, weights) in sums.iter_mut().zip(cast::<_, [__m256i; 2]>(group[index])) {
                *sum = _mm256_add_epi16(*sum, _mm256_maddubs_epi16(weights, quad));
            }
        }
    }
    let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    let mut base_keys = _mm256_sub_epi32(_mm256_set1_epi32(first_key), lanes);
    for sum in sums.as_flattened_mut() {
        let products = _mm256_madd_epi16(*sum, _mm256_set1_epi16(1));
        *sum = _mm256_add_epi32(_mm256_slli_epi32::<16>(products), base_keys);
        base_keys = _mm256_sub_epi32(base_keys, _mm256_set1_epi32(8));
    }
    sums
}

#[inline]
#[target_feature(enable = "avx2")]
fn insert_keys<const N: usize>(top_keys: &mut [[i32; GROUP_SIZE]], mut keys: [[__m256i; 2]; N]) {
    for row in top_keys {
        let mut halves: [__m256i; 2] = cast(*row);
        for carried_keys in &mut keys {
            for (half, carried) in halves.iter_mut().zip(carried_keys) {
                let larger = _mm256_max_epi32(*half, *carried);
                *carried = _mm256_min_epi32(*half, *carried);
                *half = larger;
            }
        }
        *row = cast(halves);
    }
}
