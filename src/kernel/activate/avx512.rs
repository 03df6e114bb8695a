//! The activation kernel in AVX-512 VNNI.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::layout::{GROUP_SIZE, Quad, QuantizedMatrix, TileRow, UnitQuads, insert_group};
use crate::kernel::zmm::{from_register, to_register};

/// The units that are multiplied together. Their sums occupy 16 of the 32 registers.
const UNROLLED_UNITS: usize = 4;

#[inline(always)]
fn load_row<T: bytemuck::Pod>(row: &TileRow<T>) -> [__m512i; 4] {
    let [a, b, c, d]: [[i32; 16]; 4] = cast(row.0);
    [to_register(a), to_register(b), to_register(c), to_register(d)]
}

/// Ranks the groups by their maximum activation, for each feature of `tile`.
#[target_feature(enable = "avx512f,avx512vnni")]
pub(super) fn rank_groups(
    matrix: QuantizedMatrix,
    tile: &[TileRow<Quad>],
    biases: &TileRow<i32>,
    top_groups: &mut [TileRow<i32>],
) {
    let biases = load_row(biases);
    for (group_index, group) in matrix.enumerate_groups() {
        let mut maxima = [_mm512_set1_epi32(i32::MIN); 4];
        for first_unit in (0..GROUP_SIZE).step_by(UNROLLED_UNITS) {
            let mut unit_sums = [biases; UNROLLED_UNITS];
            for (unit_quads, row) in group.iter().zip(tile) {
                let unit_quads = &unit_quads[first_unit..first_unit + UNROLLED_UNITS];
                for (sums, weights) in unit_sums.iter_mut().zip(unit_quads) {
                    let weights = _mm512_set1_epi32(cast(*weights));
                    for (sum, quads) in sums.iter_mut().zip(load_row(row)) {
                        *sum = _mm512_dpbusd_epi32(*sum, weights, quads);
                    }
                }
            }
            for sums in unit_sums {
                for (maximum, sum) in maxima.iter_mut().zip(sums) {
                    *maximum = _mm512_max_epi32(*maximum, sum);
                }
            }
        }
        insert_group(top_groups, cast(maxima.map(from_register::<[i32; 16]>)), group_index);
    }
}

/// Returns the dot product of `feature` with the stored bytes of each unit.
#[inline]
#[target_feature(enable = "avx512f,avx512vnni")]
pub(super) fn multiply_group(group: &[UnitQuads], feature: &[Quad]) -> [i32; GROUP_SIZE] {
    let mut sums = _mm512_setzero_si512();
    for (unit_quads, quad) in group.iter().zip(feature) {
        sums = _mm512_dpbusd_epi32(sums, to_register(*unit_quads), _mm512_set1_epi32(cast(*quad)));
    }
    from_register(sums)
}
