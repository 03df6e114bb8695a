//! [`Lanes`] in AVX2 and AVX-512 registers.

use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Sub};

use bytemuck::cast;

use super::vector::{LANES, Lanes, SimdKernel};
use crate::kernel::level::SimdLevel;
use crate::kernel::zmm::{from_register, to_register};

pub(super) fn run_avx2<K: SimdKernel>(level: SimdLevel, kernel: K) -> K::Output {
    level.vectorize(
        #[inline(always)]
        || kernel.run::<Avx2>(),
    )
}

pub(super) fn run_avx512<K: SimdKernel>(level: SimdLevel, kernel: K) -> K::Output {
    level.vectorize(
        #[inline(always)]
        || kernel.run::<Avx512>(),
    )
}

#[derive(Clone, Copy)]
struct Avx2([__m256; 2]);

#[derive(Clone, Copy)]
struct Avx512(__m512);

/// Calls intrinsics that touch no memory.
macro_rules! call_intrinsic {
    ($call:expr) => {
        // SAFETY: these types are used only through `SimdLevel::run`, which requires detection.
        unsafe { $call }
    };
}

/// Applies an AVX2 intrinsic to both halves of its arguments.
macro_rules! map_halves {
    ($call:expr, $($lanes:expr),*) => {
        call_intrinsic!(Avx2([$call($($lanes.0[0]),*), $call($($lanes.0[1]),*)]))
    };
}

macro_rules! impl_operators {
    ($($name:ident $method:ident $avx2:ident $avx512:ident),*) => {$(
        impl $name for Avx2 {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                map_halves!($avx2, self, other)
            }
        }
        impl $name for Avx512 {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                call_intrinsic!(Self($avx512(self.0, other.0)))
            }
        }
    )*};
}
impl_operators!(
    Add add _mm256_add_ps _mm512_add_ps, Sub sub _mm256_sub_ps _mm512_sub_ps,
    Mul mul _mm256_mul_ps _mm512_mul_ps, Div div _mm256_div_ps _mm512_div_ps
);

/// For each 8-bit mask, the permutation that moves its selected lanes to the front.
static COMPRESS_PERMUTATIONS: [[u32; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut entry = 0;
    while entry < 256 * 8 {
        let mask = entry / 8;
        let lane = entry % 8;
        if mask >> lane & 1 == 1 {
            table[mask][(mask & ((1usize << lane) - 1)).count_ones() as usize] = lane as u32;
        }
        entry += 1;
    }
    table
};

impl Lanes for Avx2 {
    #[inline(always)]
    fn splat(value: f32) -> Self {
        call_intrinsic!(Self([_mm256_set1_ps(value); 2]))
    }

    #[inline(always)]
    fn load(values: &[f32; LANES]) -> Self {
        Self(cast(*values))
    }

    #[inline(always)]
    fn to_array(self) -> [f32; LANES] {
        cast(self.0)
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        map_halves!(_mm256_min_ps, self, other)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        map_halves!(_mm256_max_ps, self, other)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        map_halves!(_mm256_sqrt_ps, self)
    }

    #[inline(always)]
    fn truncate(self) -> Self {
        let [low, high] = cast(self.to_i32_array());
        call_intrinsic!(Self([_mm256_cvtepi32_ps(low), _mm256_cvtepi32_ps(high)]))
    }

    #[inline(always)]
    fn to_i32_array(self) -> [i32; LANES] {
        cast(call_intrinsic!([_mm256_cvttps_epi32(self.0[0]), _mm256_cvttps_epi32(self.0[1])]))
    }

    #[inline(always)]
    fn less_than_mask(self, other: Self) -> u16 {
        let Self([low, high]) = map_halves!(_mm256_cmp_ps::<_CMP_LT_OQ>, self, other);
        call_intrinsic!(_mm256_movemask_ps(low) | _mm256_movemask_ps(high) << 8) as u16
    }

    #[inline(always)]
    fn select_if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        let mask = map_halves!(_mm256_cmp_ps::<_CMP_LT_OQ>, self, other);
        map_halves!(_mm256_blendv_ps, otherwise, then, mask)
    }

    #[inline(always)]
    fn compress(self, mask: u16, output: &mut [f32; LANES]) {
        let [low, high] = mask.to_le_bytes();
        for (half, mask, start) in [(self.0[0], low, 0), (self.0[1], high, low.count_ones())] {
            let permutation = cast(COMPRESS_PERMUTATIONS[usize::from(mask)]);
            let compressed: [f32; 8] =
                cast(call_intrinsic!(_mm256_permutevar8x32_ps(half, permutation)));
            output[start as usize..][..8].copy_from_slice(&compressed);
        }
    }

    #[inline(always)]
    fn shuffle_xor(self, distance: usize) -> Self {
        match distance {
            1 => map_halves!(_mm256_permute_ps::<0b10_11_00_01>, self),
            2 => map_halves!(_mm256_permute_ps::<0b01_00_11_10>, self),
            4 => map_halves!(_mm256_permute2f128_ps::<1>, self, self),
            _ => Self([self.0[1], self.0[0]]),
        }
    }
}

impl Lanes for Avx512 {
    const HAS_32_REGISTERS: bool = true;

    #[inline(always)]
    fn splat(value: f32) -> Self {
        call_intrinsic!(Self(_mm512_set1_ps(value)))
    }

    #[inline(always)]
    fn load(values: &[f32; LANES]) -> Self {
        call_intrinsic!(Self(_mm512_castsi512_ps(to_register(*values))))
    }

    #[inline(always)]
    fn to_array(self) -> [f32; LANES] {
        from_register(call_intrinsic!(_mm512_castps_si512(self.0)))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        call_intrinsic!(Self(_mm512_min_ps(self.0, other.0)))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        call_intrinsic!(Self(_mm512_max_ps(self.0, other.0)))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        call_intrinsic!(Self(_mm512_sqrt_ps(self.0)))
    }

    #[inline(always)]
    fn truncate(self) -> Self {
        call_intrinsic!(Self(_mm512_cvtepi32_ps(_mm512_cvttps_epi32(self.0))))
    }

    #[inline(always)]
    fn to_i32_array(self) -> [i32; LANES] {
        from_register(call_intrinsic!(_mm512_cvttps_epi32(self.0)))
    }

    #[inline(always)]
    fn less_than_mask(self, other: Self) -> u16 {
        call_intrinsic!(_mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, other.0))
    }

    #[inline(always)]
    fn select_if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        let mask = self.less_than_mask(other);
        call_intrinsic!(Self(_mm512_mask_blend_ps(mask, otherwise.0, then.0)))
    }

    #[inline(always)]
    fn compress(self, mask: u16, output: &mut [f32; LANES]) {
        *output = Self(call_intrinsic!(_mm512_mask_compress_ps(self.0, mask, self.0))).to_array();
    }

    #[inline(always)]
    fn shuffle_xor(self, distance: usize) -> Self {
        Self(call_intrinsic!(match distance {
            1 => _mm512_permute_ps::<0b10_11_00_01>(self.0),
            2 => _mm512_permute_ps::<0b01_00_11_10>(self.0),
            4 => _mm512_shuffle_f32x4::<0b10_11_00_01>(self.0, self.0),
            _ => _mm512_shuffle_f32x4::<0b01_00_11_10>(self.0, self.0),
        }))
    }
}
