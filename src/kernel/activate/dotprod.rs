//! The activation kernel in NEON with the dot-product extension.
//!
//! Weights are below 128, so they can be read as signed bytes. Without the extension, NEON has no
//! wider multiplication than the 16-bit one that the portable kernel compiles to.

use std::arch::aarch64::*;
use std::arch::asm;

use bytemuck::cast;

use super::layout::{
    GROUP_SIZE, Quad, QuantizedMatrix, TILE_SIZE, TileRow, UnitQuads, insert_group,
};

/// The features that are multiplied with four units at once. The sums occupy 16 of 32 registers.
const BLOCK_FEATURES: usize = 16;

/// Adds to each lane of `sums` the dot product of that quad of `left` and quad `LANE` of `right`.
/// It is `vdotq_laneq_s32`, which is not stable in Rust 1.90.
#[inline]
#[target_feature(enable = "dotprod")]
fn add_dot_products<const LANE: usize>(sums: &mut int32x4_t, left: int8x16_t, right: int8x16_t) {
    // SAFETY: the instruction touches only these registers, and its extension is enabled.
    unsafe {
        asm!(
            "sdot {sums:v}.4s, {left:v}.16b, {right:v}.4b[{lane}]",
            sums = inout(vreg) *sums,
            left = in(vreg) left,
            right = in(vreg) right,
            lane = const LANE,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
}

/// Ranks the groups by their maximum activation, for each feature of `tile`.
#[target_feature(enable = "dotprod")]
pub(super) fn rank_groups(
    matrix: QuantizedMatrix,
    tile: &[TileRow<Quad>],
    biases: &TileRow<i32>,
    top_groups: &mut [TileRow<i32>],
) {
    let block_biases: [[int32x4_t; 4]; TILE_SIZE / BLOCK_FEATURES] = cast(biases.0);
    for (group_index, group) in matrix.enumerate_groups() {
        let mut block_maxima = [[vdupq_n_s32(i32::MIN); 4]; TILE_SIZE / BLOCK_FEATURES];
        for (block, maxima) in block_maxima.iter_mut().enumerate() {
            for unit_block in 0..GROUP_SIZE / 4 {
                let mut feature_sums = block_biases[block].map(|bias| [bias; 4]);
                for (unit_quads, row) in group.iter().zip(tile) {
                    let weights = cast(unit_quads.as_chunks::<4>().0[unit_block]);
                    let quads: [int8x16_t; 4] = cast(row.0.as_chunks::<BLOCK_FEATURES>().0[block]);
                    for (sums, quads) in feature_sums.iter_mut().zip(quads) {
                        add_dot_products::<0>(&mut sums[0], quads, weights);
                        add_dot_products::<1>(&mut sums[1], quads, weights);
                        add_dot_products::<2>(&mut sums[2], quads, weights);
                        add_dot_products::<3>(&mut sums[3], quads, weights);
                    }
                }
                for (maximum, [a, b, c, d]) in maxima.iter_mut().zip(feature_sums) {
                    *maximum = vmaxq_s32(*maximum, vmaxq_s32(vmaxq_s32(a, b), vmaxq_s32(c, d)));
                }
            }
        }
        insert_group(top_groups, cast(block_maxima), group_index);
    }
}

/// Returns the dot product of `feature` with the stored bytes of each unit.
#[inline]
#[target_feature(enable = "dotprod")]
pub(super) fn multiply_group(group: &[UnitQuads], feature: &[Quad]) -> [i32; GROUP_SIZE] {
    let mut sums = [vdupq_n_s32(0); 4];
    for (unit_quads, quad) in group.iter().zip(feature) {
        let quad = cast(vdupq_n_s32(cast(*quad)));
        for (sum, weights) in sums.iter_mut().zip(cast::<_, [int8x16_t; 4]>(*unit_quads)) {
            add_dot_products::<0>(sum, weights, quad);
        }
    }
    cast(sums)
}
