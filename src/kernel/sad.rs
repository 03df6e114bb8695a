//! The sum of absolute differences (SAD) of byte vectors.

/// Returns the L1 distance of `a` and `b`. Every x86-64 processor has the instruction.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn compute_sad(a: &[u8; 32], b: &[u8; 32]) -> u32 {
    use std::arch::x86_64::{
        __m128i, _mm_add_epi64, _mm_cvtsi128_si32, _mm_sad_epu8, _mm_unpackhi_epi64,
    };

    let [a_low, a_high]: [__m128i; 2] = bytemuck::cast(*a);
    let [b_low, b_high]: [__m128i; 2] = bytemuck::cast(*b);
    // SAFETY: SSE2 is part of x86-64.
    unsafe {
        let halves = _mm_add_epi64(_mm_sad_epu8(a_low, b_low), _mm_sad_epu8(a_high, b_high));
        _mm_cvtsi128_si32(_mm_add_epi64(halves, _mm_unpackhi_epi64(halves, halves))).cast_unsigned()
    }
}

/// Returns the L1 distance of `a` and `b`.
#[cfg(target_arch = "aarch64")]
#[inline(always)]
pub(crate) fn compute_sad(a: &[u8; 32], b: &[u8; 32]) -> u32 {
    use std::arch::aarch64::{uint8x16_t, vabdq_u8, vaddvq_u16, vpadalq_u8, vpaddlq_u8};

    let [a, b]: [[uint8x16_t; 2]; 2] = bytemuck::cast([*a, *b]);
    // SAFETY: every 64-bit Arm target with an operating system has NEON.
    unsafe { vaddvq_u16(vpadalq_u8(vpaddlq_u8(vabdq_u8(a[0], b[0])), vabdq_u8(a[1], b[1]))).into() }
}

/// Returns the L1 distance of `a` and `b`.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
#[inline(always)]
pub(crate) fn compute_sad(a: &[u8; 32], b: &[u8; 32]) -> u32 {
    a.iter().zip(b).map(|(&a, &b)| u32::from(a.abs_diff(b))).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn sad_matches_its_definition() {
        let mut random = Random::new(1);
        for _ in 0..100 {
            let [a, b] = [(); 2].map(|()| [(); 32].map(|()| random.next_u64() as u8));
            let expected: i32 =
                a.iter().zip(b).map(|(&a, b)| (i32::from(a) - i32::from(b)).abs()).sum();
            assert_eq!(compute_sad(&a, &b), expected as u32);
        }
        assert_eq!(compute_sad(&[0; 32], &[255; 32]), 32 * 255);
    }
}
