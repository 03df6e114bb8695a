//! The activation kernel without intrinsics.

use super::layout::{
    GROUP_SIZE, Quad, QuantizedMatrix, TILE_SIZE, TileRow, UnitQuads, WEIGHT_ZERO, insert_group,
};

/// Ranks the groups by their maximum activation, for each feature of `tile`.
pub(super) fn rank_groups(
    matrix: QuantizedMatrix,
    tile: &[TileRow<Quad>],
    top_groups: &mut [TileRow<i32>],
) {
    let tile: Vec<_> = tile.iter().map(split_dimensions).collect();
    for (group_index, group) in matrix.enumerate_groups() {
        let mut maxima = [i16::MIN; TILE_SIZE];
        for unit in 0..GROUP_SIZE {
            let mut sums = [0i16; TILE_SIZE];
            for (unit_quads, rows) in group.iter().zip(&tile) {
                for (weight, row) in unit_quads[unit].into_iter().zip(rows) {
                    let weight = i16::from(weight) - i16::from(WEIGHT_ZERO);
                    for (sum, value) in sums.iter_mut().zip(row) {
                        *sum = sum.wrapping_add(value.wrapping_mul(weight));
                    }
                }
            }
            maxima.iter_mut().zip(sums).for_each(|(maximum, sum)| *maximum = sum.max(*maximum));
        }
        insert_group(top_groups, maxima.map(i32::from), group_index);
    }
}

/// Transposes a row of quads into one row for each dimension.
fn split_dimensions(row: &TileRow<Quad>) -> [[i16; TILE_SIZE]; 4] {
    [0, 1, 2, 3].map(|dimension| row.0.map(|quad| i16::from(quad[dimension])))
}

/// Returns the dot product of `feature` with the stored bytes of each unit, modulo 2^16.
#[inline(always)]
pub(super) fn multiply_group(group: &[UnitQuads], feature: &[Quad]) -> [i32; GROUP_SIZE] {
    let mut sums = [[0i16; 4]; GROUP_SIZE];
    for (unit_quads, quad) in group.iter().zip(feature) {
        for (sums, weights) in sums.iter_mut().zip(unit_quads) {
            for i in 0..4 {
                sums[i] = sums[i].wrapping_add(i16::from(weights[i]) * i16::from(quad[i]));
            }
        }
    }
    sums.map(|partial_sums| partial_sums.into_iter().map(i32::from).sum())
}
