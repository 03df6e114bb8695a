//! A vector of sixteen `f32` lanes, so that a floating-point kernel is written once for every SIMD
//! level.
//!
//! The width and the order of every sum are fixed, and no operation is fused, so all levels give
//! identical bits.

#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

use super::level::{Isa, SimdLevel};
pub(crate) use vector::{AlignedF32x16, LANES, Lanes, SimdKernel};

impl SimdLevel {
    /// Runs `kernel` with this level's vector type. No other code can name the x86 vector types, so
    /// their instructions run only where they were detected.
    pub(crate) fn run<K: SimdKernel>(self, kernel: K) -> K::Output {
        match self.isa() {
            Isa::Portable => kernel.run::<portable::Portable>(),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => x86::run_avx2(self, kernel),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => x86::run_avx512(self, kernel),
            #[cfg(target_arch = "aarch64")]
            Isa::Neon | Isa::NeonDotProduct => kernel.run::<neon::Neon>(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    /// Applies every operation to two vectors, and returns the bits of the results.
    struct AllOperations([[f32; LANES]; 2]);

    impl SimdKernel for AllOperations {
        type Output = Vec<u32>;

        #[inline(always)]
        fn run<L: Lanes>(self) -> Vec<u32> {
            let [a, b] = self.0.each_ref().map(L::load);
            let bounded = a.max(L::splat(-1e6)).min(L::splat(1e6));
            let mut vectors = vec![a + b, a - b, a * b, a / b, a.min(b), a.max(b), a.sqrt()];
            vectors.extend([a.abs(), a.select_if_less(b, b, a), bounded.truncate()]);
            vectors.extend([1, 2, 4, 8].map(|distance| a.shuffle_xor(distance)));
            let mask = a.less_than_mask(b);
            let mut compressed = [0.0; LANES];
            b.compress(mask, &mut compressed);
            let mut values = Vec::from_iter(vectors.into_iter().flat_map(L::to_array));
            values.extend(&compressed[..mask.count_ones() as usize]);
            values.extend([f32::from(mask), bounded.sum(), bounded.reduce_min()]);
            values.extend(bounded.to_i32_array().map(|value| value as f32));
            // The sign and payload of a NaN depend on the processor.
            values
                .iter()
                .map(|value| if value.is_nan() { u32::MAX } else { value.to_bits() })
                .collect()
        }
    }

    #[test]
    fn every_level_matches_the_portable_level_on_special_values() {
        let special_values = [0.0, -0.0, -0.5, 1e-40, f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
        let mut random = Random::new(0);
        for _ in 0..500 {
            let mut vectors = [[0.0; LANES]; 2];
            vectors.as_flattened_mut().fill_with(|| {
                let special_value = special_values.get(random.next_below(20));
                special_value.copied().unwrap_or(10.0 * random.normal() as f32)
            });
            let expected = AllOperations(vectors).run::<portable::Portable>();
            for level in SimdLevel::supported() {
                assert_eq!(level.run(AllOperations(vectors)), expected, "{level:?} {vectors:?}");
            }
        }
    }
}
