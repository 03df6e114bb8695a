//! [`Lanes`] as a plain array, for any processor.

use std::ops::{Add, Div, Mul, Sub};

use super::vector::{LANES, Lanes};

#[derive(Clone, Copy)]
pub(super) struct Portable([f32; LANES]);

impl Portable {
    #[inline(always)]
    fn from_fn(compute_lane: impl Fn(usize) -> f32) -> Self {
        let mut lanes = [0.0; LANES];
        for (index, value) in lanes.iter_mut().enumerate() {
            *value = compute_lane(index);
        }
        Self(lanes)
    }
}

macro_rules! impl_operators {
    ($($name:ident $method:ident),*) => {$(
        impl $name for Portable {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::from_fn(|i| self.0[i].$method(other.0[i]))
            }
        }
    )*};
}
impl_operators!(Add add, Sub sub, Mul mul, Div div);

impl Lanes for Portable {
    #[inline(always)]
    fn splat(value: f32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    fn load(values: &[f32; LANES]) -> Self {
        Self(*values)
    }

    #[inline(always)]
    fn to_array(self) -> [f32; LANES] {
        self.0
    }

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
        Self::from_fn(|i| self.0[i].sqrt())
    }

    #[inline(always)]
    fn truncate(self) -> Self {
        Self::from_fn(|i| self.0[i] as i32 as f32)
    }

    #[inline(always)]
    fn to_i32_array(self) -> [i32; LANES] {
        self.0.map(|value| value as i32)
    }

    #[inline(always)]
    fn less_than_mask(self, other: Self) -> u16 {
        (0..LANES).fold(0, |mask, i| mask | u16::from(self.0[i] < other.0[i]) << i)
    }

    #[inline(always)]
    fn select_if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self::from_fn(|i| if self.0[i] < other.0[i] { then.0[i] } else { otherwise.0[i] })
    }

    #[inline(always)]
    fn compress(self, mask: u16, output: &mut [f32; LANES]) {
        let mut output_count = 0;
        for (lane, value) in self.0.into_iter().enumerate() {
            output[output_count % LANES] = value;
            output_count += usize::from(mask >> lane & 1);
        }
    }

    #[inline(always)]
    fn shuffle_xor(self, distance: usize) -> Self {
        Self::from_fn(|i| self.0[i ^ distance])
    }
}
