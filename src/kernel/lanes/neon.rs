//! [`Lanes`] in NEON registers.

use std::arch::aarch64::*;
use std::ops::{Add, Div, Mul, Sub};

use bytemuck::cast;

use super::vector::{LANES, Lanes};

#[derive(Clone, Copy)]
pub(super) struct Neon([float32x4_t; 4]);

/// Calls intrinsics that touch no memory.
macro_rules! call_intrinsic {
    ($call:expr) => {
        // SAFETY: every 64-bit Arm target with an operating system has NEON.
        unsafe { $call }
    };
}

/// Applies an intrinsic to each of the four registers of its arguments.
macro_rules! map_registers {
    ($call:expr, $($registers:expr),*) => {
        call_intrinsic!([
            $call($($registers[0]),*),
            $call($($registers[1]),*),
            $call($($registers[2]),*),
            $call($($registers[3]),*),
        ])
    };
}

macro_rules! impl_operators {
    ($($name:ident $method:ident $intrinsic:ident),*) => {$(
        impl $name for Neon {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(map_registers!($intrinsic, self.0, other.0))
            }
        }
    )*};
}
impl_operators!(Add add vaddq_f32, Sub sub vsubq_f32, Mul mul vmulq_f32, Div div vdivq_f32);

/// For each 4-bit mask, the byte indices that move its selected lanes to the front.
static COMPRESS_SHUFFLES: [[u32; 4]; 16] = {
    let mut table = [[0; 4]; 16];
    let mut mask = 0;
    while mask < 16 {
        let mut remaining = mask as u32;
        let mut position = 0;
        while remaining != 0 {
            table[mask][position] = remaining.trailing_zeros() * 0x0404_0404 + 0x0302_0100;
            remaining &= remaining - 1;
            position += 1;
        }
        mask += 1;
    }
    table
};

impl Lanes for Neon {
    #[inline(always)]
    fn splat(value: f32) -> Self {
        Self([call_intrinsic!(vdupq_n_f32(value)); 4])
    }

    #[inline(always)]
    fn load(values: &[f32; LANES]) -> Self {
        Self(cast(*values))
    }

    #[inline(always)]
    fn to_array(self) -> [f32; LANES] {
        cast(self.0)
    }

    // `fmin` and `fmax` differ from the other levels on NaN and on the sign of zero.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        self.select_if_less(other, self, other)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        other.select_if_less(self, self, other)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(map_registers!(vsqrtq_f32, self.0))
    }

    // Through integers, because `frintz` would give -0 where the other levels give 0.
    #[inline(always)]
    fn truncate(self) -> Self {
        let integers = map_registers!(vcvtq_s32_f32, self.0);
        Self(map_registers!(vcvtq_f32_s32, integers))
    }

    #[inline(always)]
    fn to_i32_array(self) -> [i32; LANES] {
        cast(map_registers!(vcvtq_s32_f32, self.0))
    }

    #[inline(always)]
    fn less_than_mask(self, other: Self) -> u16 {
        let masks: [uint16x8_t; 4] = cast(map_registers!(vcltq_f32, self.0, other.0));
        let low_bits = cast([1u16, 2, 4, 8, 16, 32, 64, 128]);
        call_intrinsic!({
            let low = vandq_u16(vuzp1q_u16(masks[0], masks[1]), low_bits);
            let high = vandq_u16(vuzp1q_u16(masks[2], masks[3]), vshlq_n_u16::<8>(low_bits));
            vaddvq_u16(vorrq_u16(low, high))
        })
    }

    #[inline(always)]
    fn select_if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        let masks = map_registers!(vcltq_f32, self.0, other.0);
        Self(map_registers!(vbslq_f32, masks, then.0, otherwise.0))
    }

    #[inline(always)]
    fn compress(self, mask: u16, output: &mut [f32; LANES]) {
        let register_masks = [0, 4, 8, 12].map(|shift| usize::from(mask >> shift & 15));
        let mut output_count = 0;
        for (register, mask) in self.0.into_iter().zip(register_masks) {
            let shuffle = cast(COMPRESS_SHUFFLES[mask]);
            let compressed: [f32; 4] = cast(call_intrinsic!(vqtbl1q_u8(cast(register), shuffle)));
            output[output_count..][..4].copy_from_slice(&compressed);
            output_count += mask.count_ones() as usize;
        }
    }

    #[inline(always)]
    fn shuffle_xor(self, distance: usize) -> Self {
        let [a, b, c, d] = self.0;
        Self(match distance {
            1 => map_registers!(vrev64q_f32, self.0),
            2 => map_registers!(vextq_f32::<2>, self.0, self.0),
            4 => [b, a, d, c],
            _ => [c, d, a, b],
        })
    }
}
