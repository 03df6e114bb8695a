//! Seeded random numbers.

/// The SplitMix64 pseudorandom number generator. Stored codes depend on this exact sequence, so it
/// cannot come from a library that may change its algorithm.
#[derive(Clone, Debug)]
pub struct Random {
    state: u64,
}

impl Random {
    /// Creates a generator from `seed`.
    pub fn new(seed: u64) -> Self {
        Self { state: seed }
    }

    /// Returns the next 64 bits.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// Returns a uniform sample from `[0, 1)`.
    #[inline]
    pub fn next_f64(&mut self) -> f64 {
        (self.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Returns a uniform sample from `0..end`, or 0 if `end` is 0.
    #[inline]
    pub fn next_below(&mut self, end: usize) -> usize {
        ((u128::from(self.next_u64()) * end as u128) >> 64) as usize
    }

    /// Returns a standard normal sample, by the Box-Muller transform.
    pub fn normal(&mut self) -> f64 {
        let radius = (-2.0 * (1.0 - self.next_f64()).ln()).sqrt();
        let angle = std::f64::consts::TAU * self.next_f64();
        radius * angle.cos()
    }

    /// Permutes `items` uniformly, by the Fisher-Yates shuffle.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for index in (1..items.len()).rev() {
            items.swap(index, self.next_below(index + 1));
        }
    }
}

/// Returns term `index` of the golden-ratio low-discrepancy sequence, in `[0, 1)`. Every prefix of
/// the sequence is evenly spread.
#[cfg(feature = "geometry")]
pub(crate) fn sample_golden_ratio_sequence(index: usize) -> f64 {
    (index as f64 * 0.618_033_988_749_894_9).fract()
}

#[cfg(test)]
mod tests {
    #[test]
    fn follows_the_published_sequence() {
        let mut random = super::Random::new(1_234_567);
        assert_eq!(random.next_u64(), 6_457_827_717_110_365_317);
        assert_eq!(random.next_u64(), 3_203_168_211_198_807_973);
    }
}
