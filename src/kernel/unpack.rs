//! Decodes bit-packed integers and delta-coded histograms, eight values at a time.

use super::level::{Isa, SimdLevel};

/// Values of `width` bits each, lowest bit first. The bytes may continue past the last value.
#[derive(Clone, Copy)]
pub(crate) struct PackedIntegers<'a> {
    pub bytes: &'a [u8],
    pub width: usize,
}

/// The maximum width in bits that fits in four bytes at any bit offset.
const MAX_SIMD_WIDTH: usize = 25;

impl PackedIntegers<'_> {
    /// Returns the value at `index`, for a width of at most 32. Bits past the end read as 0.
    #[inline(always)]
    pub fn get(self, index: usize) -> u32 {
        let byte_offset = index * self.width / 8;
        let shift = index * self.width % 8;
        let word = match self.bytes.get(byte_offset..byte_offset + 8) {
            Some(word) => bytemuck::pod_read_unaligned(word),
            None => read_partial_word(self.bytes.get(byte_offset..).unwrap_or_default()),
        };
        (word >> shift & ((1 << self.width) - 1)) as u32
    }

    /// Returns the first `count` values.
    pub fn to_vec(self, level: SimdLevel, count: usize) -> Vec<u32> {
        let mut values = vec![0; count];
        let unpacked_count = match level.isa() {
            Isa::Portable => 0,
            // SAFETY: a `SimdLevel` exists only for instructions that were detected.
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 | Isa::Avx512 => unsafe { x86::unpack_values(self, &mut values) },
            // SAFETY: as above.
            #[cfg(target_arch = "aarch64")]
            Isa::Neon | Isa::NeonDotProduct => unsafe { neon::unpack_values(self, &mut values) },
        };
        (unpacked_count..count).for_each(|index| values[index] = self.get(index));
        values
    }
}

#[cold]
fn read_partial_word(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// Fills `bins` from `gaps` (the bits skipped before each bin) and `counts` (each count minus 1).
/// Returns the last bit plus 1. If that exceeds 2^31, returns some value above 2^31.
pub(crate) fn unpack_bins(
    level: SimdLevel,
    [gaps, counts]: [PackedIntegers<'_>; 2],
    bins: &mut [(u32, u32)],
) -> u64 {
    assert!(gaps.width <= MAX_SIMD_WIDTH && counts.width <= MAX_SIMD_WIDTH);
    let (unpacked_count, mut end_bit) = match level.isa() {
        Isa::Portable => (0, 0),
        // SAFETY: a `SimdLevel` exists only for instructions that were detected.
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2 | Isa::Avx512 => unsafe { x86::unpack_bins([gaps, counts], bins) },
        // SAFETY: as above.
        #[cfg(target_arch = "aarch64")]
        Isa::Neon | Isa::NeonDotProduct => unsafe { neon::unpack_bins([gaps, counts], bins) },
    };
    for (index, bin) in bins.iter_mut().enumerate().skip(unpacked_count) {
        end_bit += u64::from(gaps.get(index)) + 1;
        *bin = ((end_bit - 1) as u32, counts.get(index) + 1);
    }
    end_bit
}

/// How to decode chunks of eight values. A chunk fills whole bytes, so every chunk needs the same
/// shuffle and the same shifts. Each half of a chunk is a 16-byte load, the upper one at byte
/// `width / 2`.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
struct ChunkLayout {
    /// The number of chunks that can be loaded without reading past the end of the bytes.
    chunk_count: usize,
    /// The indices of each value's four bytes in its half.
    shuffle: [u32; 8],
    shifts: [u32; 8],
    mask: u32,
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
impl ChunkLayout {
    #[inline(always)]
    fn new(PackedIntegers { bytes, width }: PackedIntegers<'_>) -> Self {
        let max_offset =
            bytes.len().checked_sub(width / 2 + 16).filter(|_| width <= MAX_SIMD_WIDTH);
        let chunk_count = max_offset.map_or(0, |offset| {
            offset.checked_div(width).map_or(usize::MAX, |last_chunk| last_chunk + 1)
        });
        let bit_offsets: [u32; 8] =
            std::array::from_fn(|lane| (lane * width - lane / 4 * (width / 2 * 8)) as u32);
        Self {
            chunk_count,
            shuffle: bit_offsets.map(|offset| offset / 8 * 0x0101_0101 + 0x0302_0100),
            shifts: bit_offsets.map(|offset| offset % 8),
            mask: ((1u64 << width) - 1) as u32,
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::offset_of;

    use bytemuck::cast;

    use super::{ChunkLayout, PackedIntegers};

    const _: () = assert!(offset_of!((u32, u32), 1) == 4 && size_of::<(u32, u32)>() == 8);

    /// A [`ChunkLayout`] in registers.
    struct Avx2Unpacker<'a> {
        packed: PackedIntegers<'a>,
        chunk_count: usize,
        shuffle: __m256i,
        shifts: __m256i,
        mask: __m256i,
    }

    impl<'a> Avx2Unpacker<'a> {
        #[inline]
        #[target_feature(enable = "avx2")]
        fn new(packed: PackedIntegers<'a>) -> Self {
            let layout = ChunkLayout::new(packed);
            Self {
                packed,
                chunk_count: layout.chunk_count,
                shuffle: cast(layout.shuffle),
                shifts: cast(layout.shifts),
                mask: _mm256_set1_epi32(layout.mask as i32),
            }
        }

        /// # Safety
        /// `index` must be below `chunk_count`.
        #[inline]
        #[target_feature(enable = "avx2")]
        unsafe fn load_chunk(&self, index: usize) -> __m256i {
            debug_assert!(index < self.chunk_count);
            let low = self.packed.bytes.as_ptr().wrapping_add(index * self.packed.width);
            let high = low.wrapping_add(self.packed.width / 2);
            // SAFETY: `chunk_count` leaves sixteen bytes from `high` on.
            let bytes = unsafe { _mm256_loadu2_m128i(high.cast(), low.cast()) };
            let words = _mm256_shuffle_epi8(bytes, self.shuffle);
            _mm256_and_si256(_mm256_srlv_epi32(words, self.shifts), self.mask)
        }
    }

    /// Fills a prefix of `values`, and returns its length.
    #[target_feature(enable = "avx2")]
    pub fn unpack_values(packed: PackedIntegers<'_>, values: &mut [u32]) -> usize {
        let unpacker = Avx2Unpacker::new(packed);
        let mut unpacked_count = 0;
        for (index, chunk) in (0..unpacker.chunk_count).zip(values.as_chunks_mut::<8>().0) {
            // SAFETY: the range ends at `chunk_count`.
            *chunk = cast(unsafe { unpacker.load_chunk(index) });
            unpacked_count += 8;
        }
        unpacked_count
    }

    /// Fills a prefix of `bins`, and returns its length and its largest bit plus 1.
    #[target_feature(enable = "avx2")]
    pub fn unpack_bins(
        [gaps, counts]: [PackedIntegers<'_>; 2],
        bins: &mut [(u32, u32)],
    ) -> (usize, u64) {
        let gaps = Avx2Unpacker::new(gaps);
        let counts = Avx2Unpacker::new(counts);
        let chunk_count = gaps.chunk_count.min(counts.chunk_count);
        let ones = _mm256_set1_epi32(1);
        let last_lane = _mm256_set1_epi32(7);
        let mut previous_bit = _mm256_set1_epi32(-1);
        let mut max_bit = ones;
        let mut unpacked_count = 0;
        for (index, bins) in (0..chunk_count).zip(bins.as_chunks_mut::<8>().0) {
            // SAFETY: the range ends at the smaller `chunk_count`.
            let [gaps, counts] = unsafe { [gaps.load_chunk(index), counts.load_chunk(index)] };
            let counts = _mm256_add_epi32(counts, ones);
            let offsets = compute_prefix_sums(_mm256_add_epi32(gaps, ones));
            let bits = _mm256_add_epi32(previous_bit, offsets);
            previous_bit =
                _mm256_add_epi32(previous_bit, _mm256_permutevar8x32_epi32(offsets, last_lane));
            // A chunk adds at most 2^28, so a sum exceeds 2^31 here before it can wrap.
            max_bit = _mm256_max_epu32(max_bit, previous_bit);
            let pairs = [_mm256_unpacklo_epi32(bits, counts), _mm256_unpackhi_epi32(bits, counts)];
            for (first_bin, pairs) in [0, 2].into_iter().zip(pairs) {
                let low = bins.as_mut_ptr().wrapping_add(first_bin);
                // SAFETY: each half covers two of the eight bins, whose layout is asserted above.
                unsafe { _mm256_storeu2_m128i(low.wrapping_add(4).cast(), low.cast(), pairs) };
            }
            unpacked_count += 8;
        }
        let end_bit =
            if unpacked_count == 0 { 0 } else { u64::from(cast::<_, [u32; 8]>(max_bit)[0]) + 1 };
        (unpacked_count, end_bit)
    }

    /// Returns the inclusive prefix sums of eight 32-bit lanes.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn compute_prefix_sums(mut sums: __m256i) -> __m256i {
        sums = _mm256_add_epi32(sums, _mm256_bslli_epi128::<4>(sums));
        sums = _mm256_add_epi32(sums, _mm256_bslli_epi128::<8>(sums));
        let half_totals = _mm256_shuffle_epi32::<0xff>(sums);
        _mm256_add_epi32(sums, _mm256_permute2x128_si256::<0x08>(half_totals, half_totals))
    }
}

#[cfg(target_arch = "aarch64")]
mod neon {
    use std::arch::aarch64::*;

    use bytemuck::{cast, pod_read_unaligned};

    use super::{ChunkLayout, PackedIntegers};

    /// Returns values `4 half..4 half + 4` of the chunk at `index`.
    #[inline]
    #[target_feature(enable = "neon")]
    fn load_half(
        packed: PackedIntegers<'_>,
        layout: &ChunkLayout,
        index: usize,
        half: usize,
    ) -> uint32x4_t {
        let offset = index * packed.width + half * (packed.width / 2);
        let bytes = pod_read_unaligned(&packed.bytes[offset..offset + 16]);
        let words = vqtbl1q_u8(bytes, cast::<_, [uint8x16_t; 2]>(layout.shuffle)[half]);
        let right_shifts = vnegq_s32(cast::<_, [int32x4_t; 2]>(layout.shifts)[half]);
        vandq_u32(vshlq_u32(cast(words), right_shifts), vdupq_n_u32(layout.mask))
    }

    /// Fills a prefix of `values`, and returns its length.
    #[target_feature(enable = "neon")]
    pub fn unpack_values(packed: PackedIntegers<'_>, values: &mut [u32]) -> usize {
        let layout = ChunkLayout::new(packed);
        let chunk_count = layout.chunk_count.min(values.len() / 8);
        for (index, chunk) in (0..chunk_count).zip(values.as_chunks_mut::<8>().0) {
            *chunk =
                cast([load_half(packed, &layout, index, 0), load_half(packed, &layout, index, 1)]);
        }
        8 * chunk_count
    }

    /// Fills a prefix of `bins`, and returns its length and its last bit plus 1.
    #[target_feature(enable = "neon")]
    pub fn unpack_bins(
        [gaps, counts]: [PackedIntegers<'_>; 2],
        bins: &mut [(u32, u32)],
    ) -> (usize, u64) {
        let gap_layout = ChunkLayout::new(gaps);
        let count_layout = ChunkLayout::new(counts);
        let chunk_count = gap_layout.chunk_count.min(count_layout.chunk_count).min(bins.len() / 8);
        let zeros = vdupq_n_u32(0);
        let ones = vdupq_n_u32(1);
        let mut previous_bit = vdupq_n_u32(u32::MAX);
        let mut end_bits = vdupq_n_u64(0);
        for (index, bins) in (0..chunk_count).zip(bins.as_chunks_mut::<8>().0) {
            for (half, bins) in bins.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                let steps = vaddq_u32(load_half(gaps, &gap_layout, index, half), ones);
                let counts = vaddq_u32(load_half(counts, &count_layout, index, half), ones);
                end_bits = vpadalq_u32(end_bits, steps);
                let pair_sums = vaddq_u32(steps, vextq_u32::<3>(zeros, steps));
                let offsets = vaddq_u32(pair_sums, vextq_u32::<2>(zeros, pair_sums));
                let bits = vaddq_u32(previous_bit, offsets);
                previous_bit = vaddq_u32(previous_bit, vdupq_laneq_u32::<3>(offsets));
                let pairs: [[u32; 2]; 4] =
                    cast([vzip1q_u32(bits, counts), vzip2q_u32(bits, counts)]);
                *bins = pairs.map(<(u32, u32)>::from);
            }
        }
        (8 * chunk_count, vaddvq_u64(end_bits))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    /// Returns the bytes of `count` random values, followed by 0, 20 or 40 more.
    fn generate_bytes(random: &mut Random, width: usize, count: usize) -> Vec<u8> {
        let length = (width * count).div_ceil(8) + random.next_below(3) * 20;
        (0..length).map(|_| random.next_u64() as u8).collect()
    }

    fn unpack_bit_by_bit(
        PackedIntegers { bytes, width }: PackedIntegers<'_>,
        count: usize,
    ) -> Vec<u32> {
        let mut values = vec![0; count];
        for position in 0..width * count {
            let bit = u32::from(bytes[position / 8] >> (position % 8) & 1);
            values[position / width] |= bit << (position % width);
        }
        values
    }

    #[test]
    fn every_level_unpacks_each_width_up_to_the_last_byte() {
        let random = &mut Random::new(2);
        for (width, count) in (0..=32).flat_map(|width| [0, 7, 8, 61].map(|count| (width, count))) {
            let count_width = width * 7 % (MAX_SIMD_WIDTH + 1);
            let gaps = PackedIntegers { bytes: &generate_bytes(random, width, count), width };
            let counts = PackedIntegers {
                bytes: &generate_bytes(random, count_width, count),
                width: count_width,
            };
            let expected_gaps = unpack_bit_by_bit(gaps, count);
            let expected_counts = unpack_bit_by_bit(counts, count);
            for level in SimdLevel::supported() {
                assert_eq!(gaps.to_vec(level, count), expected_gaps, "{level:?} {width}");
                if width <= MAX_SIMD_WIDTH {
                    let mut bins = vec![(0, 0); count];
                    let end_bit = unpack_bins(level, [gaps, counts], &mut bins);
                    let mut next_bit = 0;
                    for (index, bin) in bins.into_iter().enumerate() {
                        let expected =
                            (next_bit + expected_gaps[index], expected_counts[index] + 1);
                        assert_eq!(bin, expected, "{level:?}");
                        next_bit = bin.0 + 1;
                    }
                    assert_eq!(end_bit, u64::from(next_bit));
                }
            }
        }
    }

    #[test]
    fn overflowing_bit_positions_are_reported_as_out_of_range() {
        let gaps = PackedIntegers { bytes: &[0xff; 2000], width: 24 };
        for level in SimdLevel::supported() {
            assert!(unpack_bins(level, [gaps; 2], &mut [(0, 0); 264]) > 1 << 31);
        }
    }
}
