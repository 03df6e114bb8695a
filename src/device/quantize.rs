//! 8-bit quantization of features and units. The encoder is defined on these integers, so every
//! device produces the same codes.

use rayon::prelude::*;

use crate::kernel::SimdLevel;
use crate::kernel::activate::{GROUP_SIZE, Quad, QuantizedMatrix, UnitQuads, WEIGHT_ZERO};

/// The maximum norm of a quantized feature. Its product with [`MAX_UNIT_NORM`] fits in `i16`.
const MAX_FEATURE_NORM: f32 = 255.0;
/// The maximum norm of a quantized unit.
const MAX_UNIT_NORM: f32 = 128.0;
/// The features that are quantized together, which stay in the first-level cache.
pub(super) const BLOCK_ROWS: usize = 32;

/// Returns the dot product, summed in a fixed order that vectorizes.
#[inline(always)]
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let (a_chunks, a_remainder) = a.as_chunks::<8>();
    let (b_chunks, b_remainder) = b.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        (0..8).for_each(|i| sums[i] += a[i] * b[i]);
    }
    a_remainder.iter().zip(b_remainder).map(|(a, b)| a * b).chain(sums).sum()
}

/// Adds `scale` times `values` to `sum`.
#[inline(always)]
pub(crate) fn add_scaled(sum: &mut [f32], scale: f32, values: &[f32]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
}

#[inline(always)]
fn find_max_magnitude(values: &[f32]) -> f32 {
    // Non-negative floats order as their bits do, and an integer maximum vectorizes.
    f32::from_bits(values.iter().map(|value| value.abs().to_bits()).fold(0, u32::max))
}

/// Scales to norm 1. A vector that is zero is replaced with the first axis, so that it has a code.
#[inline(always)]
pub(crate) fn normalize(values: &mut [f32]) {
    // Two steps, since the squares themselves may overflow.
    divide_by_max_magnitude(values, find_max_magnitude(values));
    let inverse_norm = compute_inverse_norm(values);
    values.iter_mut().for_each(|value| *value *= inverse_norm);
}

/// Returns the new largest magnitude, which is 1 up to rounding. If `max_magnitude` is zero or
/// subnormal, it sets the first value to 1 instead.
#[inline(always)]
fn divide_by_max_magnitude(values: &mut [f32], max_magnitude: f32) -> f32 {
    if max_magnitude < f32::MIN_POSITIVE {
        values[0] = 1.0;
        return 1.0;
    }
    let scale = max_magnitude.recip();
    values.iter_mut().for_each(|value| *value *= scale);
    max_magnitude * scale
}

#[inline(always)]
fn compute_inverse_norm(values: &[f32]) -> f32 {
    dot(values, values).sqrt().recip()
}

/// Rounds to the nearest integer. Adding 1.5 * 2^23 leaves that in the low bits of the mantissa,
/// which vectorizes where a saturating cast does not.
#[inline(always)]
fn round_to_i8(value: f32) -> i8 {
    (value + 12_582_912.0).to_bits() as i8
}

/// Returns the scale at which a vector of norm 1 stays within `max_norm` after rounding, which adds
/// at most 0.5 to each dimension.
#[inline(always)]
fn compute_max_scale(max_norm: f32, dimensions: usize) -> f32 {
    max_norm - 0.01 - (dimensions as f32).sqrt() / 2.0
}

/// Applies [`normalize`] to each of `rows`, and quantizes it at the largest scale that fits.
pub(crate) fn quantize_features(
    level: SimdLevel,
    rows: &mut [f32],
    dimensions: usize,
    output: &mut [Quad],
) {
    let outputs = output.chunks_mut(BLOCK_ROWS * dimensions.div_ceil(4));
    for (block, output) in rows.chunks_mut(BLOCK_ROWS * dimensions).zip(outputs) {
        level.vectorize(
            #[inline(always)]
            || quantize_block(block, dimensions, output),
        );
    }
}

/// [`quantize_features`] for at most [`BLOCK_ROWS`] rows. Each step is a loop over all the rows, so
/// that the latencies of their reductions and divisions overlap.
#[inline(always)]
fn quantize_block(rows: &mut [f32], dimensions: usize, output: &mut [Quad]) {
    let mut max_magnitudes = [0.0; BLOCK_ROWS];
    for (row, max_magnitude) in rows.chunks(dimensions).zip(&mut max_magnitudes) {
        *max_magnitude = find_max_magnitude(row);
    }
    for (row, max_magnitude) in rows.chunks_mut(dimensions).zip(&mut max_magnitudes) {
        *max_magnitude = divide_by_max_magnitude(row, *max_magnitude);
    }
    let mut inverse_norms = [0.0; BLOCK_ROWS];
    for (row, inverse_norm) in rows.chunks(dimensions).zip(&mut inverse_norms) {
        *inverse_norm = compute_inverse_norm(row);
    }
    let max_scale = compute_max_scale(MAX_FEATURE_NORM, dimensions);
    let outputs = output.chunks_mut(dimensions.div_ceil(4));
    for (index, (row, quads)) in rows.chunks_mut(dimensions).zip(outputs).enumerate() {
        let inverse_norm = inverse_norms[index];
        // Rounding is monotonic, so the product is exactly the normalized row's largest magnitude.
        let scale = max_scale.min(f32::from(i8::MAX) / (max_magnitudes[index] * inverse_norm));
        for (quantized, value) in quads.as_flattened_mut().iter_mut().zip(row) {
            *value *= inverse_norm;
            *quantized = round_to_i8(*value * scale);
        }
    }
}

/// Returns the largest scale at which any vector of norm 1 stays within [`MAX_UNIT_NORM`].
pub(super) fn compute_max_unit_scale(dimensions: usize) -> f32 {
    compute_max_scale(MAX_UNIT_NORM, dimensions)
}

/// Returns the largest scale at which all these vectors of norm 1 are valid units.
fn compute_unit_scale(units: &[f32], dimensions: usize) -> f32 {
    let max_magnitude = units.par_chunks(1 << 16).map(find_max_magnitude).reduce(|| 0.0, f32::max);
    compute_max_unit_scale(dimensions).min(f32::from(WEIGHT_ZERO - 1) / max_magnitude)
}

/// Quantizes units of norm 1 into the kernel's layout. Zero units pad the last group.
pub(crate) fn quantize_units(units: &[f32], dimensions: usize) -> Vec<UnitQuads> {
    debug_assert!(units.len().is_multiple_of(dimensions));
    let scale = compute_unit_scale(units, dimensions);
    let quad_count = dimensions.div_ceil(4);
    let group_count = (units.len() / dimensions).div_ceil(GROUP_SIZE);
    let mut groups = vec![[[WEIGHT_ZERO; 4]; GROUP_SIZE]; group_count * quad_count];
    let jobs = groups.par_chunks_mut(quad_count).zip(units.par_chunks(GROUP_SIZE * dimensions));
    jobs.for_each(|(group, units)| quantize_group(units, dimensions, scale, group));
    groups
}

/// Quantizes up to [`GROUP_SIZE`] units, and interleaves their quads in `group`.
fn quantize_group(units: &[f32], dimensions: usize, scale: f32, group: &mut [UnitQuads]) {
    let mut quads = vec![[WEIGHT_ZERO; 4]; group.len()];
    for (unit_index, weights) in units.chunks(dimensions).enumerate() {
        for (byte, weight) in quads.as_flattened_mut().iter_mut().zip(weights) {
            *byte = WEIGHT_ZERO.wrapping_add_signed(round_to_i8(weight * scale));
        }
        group.iter_mut().zip(&quads).for_each(|(unit_quads, quad)| unit_quads[unit_index] = *quad);
    }
}

/// Whether every weight fits in 7 bits, and every unit's norm is at most [`MAX_UNIT_NORM`].
pub(crate) fn are_units_in_range(matrix: QuantizedMatrix) -> bool {
    matrix.groups.chunks(matrix.quad_count).all(is_group_in_range)
}

fn is_group_in_range(group: &[UnitQuads]) -> bool {
    // Four partial sums of squares for each unit.
    let mut partial_sums = [0u32; 4 * GROUP_SIZE];
    let mut union_of_bits = 0;
    for unit_quads in group {
        for (sum, &byte) in partial_sums.iter_mut().zip(unit_quads.as_flattened()) {
            *sum += u32::from(u16::from(byte.abs_diff(WEIGHT_ZERO)).pow(2));
            union_of_bits |= byte;
        }
    }
    let max_squared_norm = (MAX_UNIT_NORM as u32).pow(2);
    union_of_bits < 2 * WEIGHT_ZERO
        && partial_sums.chunks(4).all(|sums| sums.iter().sum::<u32>() <= max_squared_norm)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    /// The definition of a feature's quantization, on which stored codes depend.
    fn quantize_row(row: &mut [f32]) -> Vec<i8> {
        normalize(row);
        let max_magnitude = row.iter().fold(0.0, |max, value| value.abs().max(max));
        let scale = compute_max_scale(MAX_FEATURE_NORM, row.len()).min(127.0 / max_magnitude);
        let mut bytes = Vec::from_iter(row.iter().map(|x| (x * scale).round_ties_even() as i8));
        bytes.resize(row.len().next_multiple_of(4), 0);
        bytes
    }

    #[test]
    fn blocks_are_quantized_exactly_as_single_rows() {
        let mut random = Random::new(0);
        let magnitudes = [0.0, 1e-42, 1e-30, 1.0, 41.0, 1e30, f32::MAX];
        let row_count = 10 * BLOCK_ROWS + 5;
        for dimensions in [1, 3, 22, 64, 255] {
            let values = (0..row_count * dimensions).map(|index| {
                let magnitude = magnitudes[index / dimensions % magnitudes.len()];
                magnitude * (2.0 * random.next_f64() - 1.0).powi(5) as f32
            });
            let rows = Vec::from_iter(values);
            let mut expected_rows = rows.clone();
            let expected_bytes =
                Vec::from_iter(expected_rows.chunks_mut(dimensions).flat_map(quantize_row));
            for level in SimdLevel::supported() {
                let mut actual_rows = rows.clone();
                let mut quads = vec![[0; 4]; row_count * dimensions.div_ceil(4)];
                quantize_features(level, &mut actual_rows, dimensions, &mut quads);
                assert!(actual_rows == expected_rows, "{dimensions} dimensions, {level:?}");
                assert!(quads.as_flattened() == expected_bytes, "{dimensions}, {level:?}");
            }
        }
    }
}
