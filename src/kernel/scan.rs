//! Sums table lookups over columns of 4-bit quantization levels.

use super::level::{Isa, SimdLevel};

/// The number of bytes in one block of a column.
pub(crate) const BLOCK_BYTES: usize = 64;
/// The number of rows in one block. Row `32 n + w` is nibble `n` of the little-endian 16-bit word
/// `w`.
pub(crate) const BLOCK_ROWS: usize = 128;

/// A 4-bit quantization level for each row, and the lookup table of the value of each level.
#[derive(Clone, Copy)]
pub(crate) struct Column<'a> {
    pub blocks: &'a [[u8; BLOCK_BYTES]],
    pub values: [u8; 16],
}

/// Returns the byte offset and the bit shift of a row's nibble within its block.
#[inline]
pub(crate) fn locate_nibble(row: usize) -> (usize, usize) {
    let nibble = row % BLOCK_ROWS / 32;
    (row % 32 * 2 + nibble / 2, nibble % 2 * 4)
}

/// Adds every column's values to the rows' sums. Up to 257 columns cannot overflow a zeroed sum.
pub(crate) fn add_columns(
    level: SimdLevel,
    columns: &[Column<'_>],
    sums: &mut [[u16; BLOCK_ROWS]],
) {
    assert!(columns.iter().all(|column| column.blocks.len() >= sums.len()));
    match level.isa() {
        Isa::Portable => columns.iter().for_each(|column| add_portable(column, sums)),
        // SAFETY: a `SimdLevel` exists only for detected instructions, and lengths are checked above.
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2 => unsafe { x86::add_avx2(columns, sums) },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512 => unsafe { x86::add_avx512(columns, sums) },
        // SAFETY: as above.
        #[cfg(target_arch = "aarch64")]
        Isa::Neon | Isa::NeonDotProduct => unsafe { neon::add_columns(columns, sums) },
    }
}

fn add_portable(column: &Column<'_>, sums: &mut [[u16; BLOCK_ROWS]]) {
    for (block, sums) in column.blocks.iter().zip(sums) {
        for (nibble, sums) in sums.as_chunks_mut::<32>().0.iter_mut().enumerate() {
            for (sum, &word) in sums.iter_mut().zip(block.as_chunks().0) {
                let level = u16::from_le_bytes(word) >> (4 * nibble) & 15;
                *sum += u16::from(column.values[usize::from(level)]);
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{BLOCK_BYTES, BLOCK_ROWS, Column};

    /// The columns that are read together. More streams than this lower the memory bandwidth.
    const GROUP_SIZE: usize = 4;
    /// The prefetch distance in blocks. At the end of a column, it continues in the next group.
    const PREFETCH_DISTANCE: usize = 8;

    /// Returns the columns from `first_column` on, padded with columns whose values are zero.
    fn gather_group<'a>(columns: &[Column<'a>], first_column: usize) -> [Column<'a>; GROUP_SIZE] {
        let padding = Column { values: [0; 16], ..columns[columns.len() - 1] };
        std::array::from_fn(|index| columns.get(first_column + index).copied().unwrap_or(padding))
    }

    macro_rules! define_add_columns {
        ($name:ident, $features:literal, $vector_bytes:literal, $load:ident, $store:ident,
         $broadcast:ident, $splat:ident, $and:ident, $shuffle:ident, $add:ident, $sub:ident,
         $shift_left:ident, $shift_right:ident) => {
            /// # Safety
            /// Every column must have at least as many blocks as `sums`.
            #[target_feature(enable = $features)]
            pub unsafe fn $name(columns: &[Column<'_>], sums: &mut [[u16; BLOCK_ROWS]]) {
                let nibble_mask = $splat(15);
                for first_column in (0..columns.len()).step_by(GROUP_SIZE) {
                    let group = gather_group(columns, first_column);
                    let next_group = gather_group(columns, first_column + GROUP_SIZE);
                    let tables = group.map(|column| $broadcast(bytemuck::cast(column.values)));
                    let pointers = group.map(|column| column.blocks.as_ptr());
                    let next_pointers = next_group.map(|column| column.blocks.as_ptr());
                    let wrap_block = sums.len().saturating_sub(PREFETCH_DISTANCE);
                    for (block, sums) in sums.iter_mut().enumerate() {
                        let (prefetch_pointers, prefetch_block) = if block < wrap_block {
                            (pointers, block + PREFETCH_DISTANCE)
                        } else {
                            (next_pointers, block - wrap_block)
                        };
                        for pointer in prefetch_pointers {
                            _mm_prefetch::<_MM_HINT_T0>(
                                pointer.wrapping_add(prefetch_block).cast(),
                            );
                        }
                        for offset in (0..BLOCK_BYTES).step_by($vector_bytes) {
                            // Pairs of bytes are summed as 16-bit words. The odd bytes are also
                            // summed alone, and then subtracted to leave the even bytes' sums.
                            let mut word_sums = [$splat(0); 2];
                            let mut odd_sums = [$splat(0); 2];
                            for (pointer, table) in pointers.iter().zip(tables) {
                                let source = pointer.wrapping_add(block).wrapping_byte_add(offset);
                                // SAFETY: the caller guarantees the block, and `offset` is in it.
                                let bytes = unsafe { $load(source.cast()) };
                                let halves = [bytes, $shift_right::<4>(bytes)];
                                for (half, levels) in halves.into_iter().enumerate() {
                                    let values = $shuffle(table, $and(levels, nibble_mask));
                                    let odd_values = $shift_right::<8>(values);
                                    word_sums[half] = $add(word_sums[half], values);
                                    odd_sums[half] = $add(odd_sums[half], odd_values);
                                }
                            }
                            let nibble_sums = [
                                $sub(word_sums[0], $shift_left::<8>(odd_sums[0])),
                                $sub(word_sums[1], $shift_left::<8>(odd_sums[1])),
                                odd_sums[0],
                                odd_sums[1],
                            ];
                            for (nibble, values) in nibble_sums.into_iter().enumerate() {
                                let first_row = 32 * nibble + offset / 2;
                                let target = sums[first_row..][..$vector_bytes / 2].as_mut_ptr();
                                // SAFETY: the slice above is one vector long.
                                unsafe {
                                    $store(target.cast(), $add($load(target.cast()), values))
                                };
                            }
                        }
                    }
                }
            }
        };
    }

    #[rustfmt::skip]
    define_add_columns!(add_avx2, "avx2", 32, _mm256_loadu_si256, _mm256_storeu_si256,
        _mm256_broadcastsi128_si256, _mm256_set1_epi8, _mm256_and_si256, _mm256_shuffle_epi8,
        _mm256_add_epi16, _mm256_sub_epi16, _mm256_slli_epi16, _mm256_srli_epi16);
    #[rustfmt::skip]
    define_add_columns!(add_avx512, "avx512f,avx512bw", 64, _mm512_loadu_si512, _mm512_storeu_si512,
        _mm512_broadcast_i32x4, _mm512_set1_epi8, _mm512_and_si512, _mm512_shuffle_epi8,
        _mm512_add_epi16, _mm512_sub_epi16, _mm512_slli_epi16, _mm512_srli_epi16);
}

#[cfg(target_arch = "aarch64")]
mod neon {
    use std::arch::aarch64::*;

    use bytemuck::cast;

    use super::{BLOCK_ROWS, Column};

    /// The columns that are added to a block's sums while those occupy 16 of the 32 registers.
    const GROUP_SIZE: usize = 8;

    #[target_feature(enable = "neon")]
    pub fn add_columns(columns: &[Column<'_>], sums: &mut [[u16; BLOCK_ROWS]]) {
        for group in columns.chunks(GROUP_SIZE) {
            for (block, sums) in sums.iter_mut().enumerate() {
                // Indexed by nibble, and then by 32-byte half of the block.
                let mut registers: [[[uint16x8_t; 2]; 2]; 4] = cast(*sums);
                for column in group {
                    let table = cast(column.values);
                    let halves: [[uint8x16_t; 2]; 2] = cast(column.blocks[block]);
                    for (half, [first, second]) in halves.into_iter().enumerate() {
                        let low_bytes = vuzp1q_u8(first, second);
                        let high_bytes = vuzp2q_u8(first, second);
                        let nibbles = [
                            vandq_u8(low_bytes, vdupq_n_u8(15)),
                            vshrq_n_u8::<4>(low_bytes),
                            vandq_u8(high_bytes, vdupq_n_u8(15)),
                            vshrq_n_u8::<4>(high_bytes),
                        ];
                        for (nibble_sums, levels) in registers.iter_mut().zip(nibbles) {
                            let values = vqtbl1q_u8(table, levels);
                            let [low, high] = nibble_sums[half];
                            nibble_sums[half] =
                                [vaddw_u8(low, vget_low_u8(values)), vaddw_high_u8(high, values)];
                        }
                    }
                }
                *sums = cast(registers);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    fn look_up_value(column: &Column<'_>, row: usize) -> u16 {
        let (byte_offset, shift) = locate_nibble(row);
        let level = column.blocks[row / BLOCK_ROWS][byte_offset] >> shift & 15;
        u16::from(column.values[usize::from(level)])
    }

    #[test]
    fn every_level_matches_scalar_lookups() {
        let mut random = Random::new(1);
        for (column_count, block_count) in [(0, 1), (1, 1), (7, 3), (8, 2), (21, 5), (257, 2)] {
            let mut blocks = vec![[0; BLOCK_BYTES]; column_count * block_count];
            blocks.as_flattened_mut().fill_with(|| random.next_u64() as u8);
            let columns: Vec<_> = blocks
                .chunks(block_count)
                .map(|blocks| Column {
                    blocks,
                    values: [0; 16].map(|_| random.next_u64() as u8 | 0xe0),
                })
                .collect();
            let expected: Vec<u16> = (0..block_count * BLOCK_ROWS)
                .map(|row| columns.iter().map(|column| look_up_value(column, row)).sum())
                .collect();
            for level in SimdLevel::supported() {
                let mut sums = vec![[0; BLOCK_ROWS]; block_count];
                add_columns(level, &columns, &mut sums);
                assert_eq!(sums.as_flattened(), expected, "{}", level.name());
            }
        }
    }
}
