//! The interface between SIMD kernels and the vector type of each level.

use std::ops::{Add, Div, Mul, Sub};

/// The number of lanes.
pub(crate) const LANES: usize = 16;

/// The values of one vector in memory, aligned to a cache line.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(crate) struct AlignedF32x16(pub [f32; LANES]);

/// A kernel that is generic over the vector type. Mark `run`, and every function that it calls,
/// `#[inline(always)]`, or they are compiled for the baseline only.
pub(crate) trait SimdKernel {
    type Output;
    fn run<L: Lanes>(self) -> Self::Output;
}

/// A vector of [`LANES`] numbers.
pub(crate) trait Lanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// Whether 32 vectors fit in registers; otherwise about 8 do.
    const HAS_32_REGISTERS: bool = false;

    fn splat(value: f32) -> Self;
    fn load(values: &[f32; LANES]) -> Self;
    fn to_array(self) -> [f32; LANES];
    /// Returns `other` wherever `self < other` is false.
    fn min(self, other: Self) -> Self;
    /// Returns `other` wherever `self > other` is false.
    fn max(self, other: Self) -> Self;
    fn sqrt(self) -> Self;
    /// Rounds toward zero. Lanes must lie within the range of `i32`.
    fn truncate(self) -> Self;
    /// Rounds toward zero, and converts to integers.
    fn to_i32_array(self) -> [i32; LANES];
    /// Returns a mask with one bit for each lane, set where `self < other`.
    fn less_than_mask(self, other: Self) -> u16;
    /// Selects `then` where `self < other`, and `otherwise` elsewhere.
    fn select_if_less(self, other: Self, then: Self, otherwise: Self) -> Self;
    /// Writes the lanes in `mask` to the front of `output`, and arbitrary values to the rest.
    fn compress(self, mask: u16, output: &mut [f32; LANES]);
    /// Lane `i` takes lane `i ^ distance`, for a distance of 1, 2, 4 or 8.
    fn shuffle_xor(self, distance: usize) -> Self;

    #[inline(always)]
    fn abs(self) -> Self {
        self.max(Self::splat(0.0) - self)
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        let half = self + self.shuffle_xor(8);
        let quarter = half + half.shuffle_xor(4);
        let eighth = quarter + quarter.shuffle_xor(2);
        (eighth + eighth.shuffle_xor(1)).to_array()[0]
    }

    #[inline(always)]
    fn reduce_max(self) -> f32 {
        let half = self.max(self.shuffle_xor(8));
        let quarter = half.max(half.shuffle_xor(4));
        let eighth = quarter.max(quarter.shuffle_xor(2));
        eighth.max(eighth.shuffle_xor(1)).to_array()[0]
    }

    #[inline(always)]
    fn reduce_min(self) -> f32 {
        -(Self::splat(0.0) - self).reduce_max()
    }

    #[inline(always)]
    fn splat3([x, y, z]: [f32; 3]) -> [Self; 3] {
        [Self::splat(x), Self::splat(y), Self::splat(z)]
    }

    #[inline(always)]
    fn load3([x, y, z]: &[AlignedF32x16; 3]) -> [Self; 3] {
        [Self::load(&x.0), Self::load(&y.0), Self::load(&z.0)]
    }

    #[inline(always)]
    fn dot(a: [Self; 3], b: [Self; 3]) -> Self {
        a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
    }
}
