//! A count sketch (Charikar, Chen and Farach-Colton, 2002) of a model's histograms: a short dense
//! vector whose dot products estimate the scores.

use crate::codes::{Channel, Histogram};
use crate::kernel::SimdLevel;
use crate::random::Random;

/// The standard error of an estimated score is at most the inverse square root of this: 0.03.
const DIMENSIONS: usize = 1024;
/// Scales a unit vector so that its elements fill 8 bits up to eight times their RMS value.
const QUANTIZATION_SCALE: f32 = 500.0;

pub(super) struct Sketch(Box<[i8; DIMENSIONS]>);

impl Sketch {
    /// `histograms` has one entry for each of `channels`, which is empty if the model lacks it.
    pub fn new(channels: &[Channel], histograms: &[Histogram]) -> Self {
        let mut sums = [0.0f32; DIMENSIONS];
        for ((channel, histogram), channel_index) in channels.iter().zip(histograms).zip(0u64..) {
            let factor = channel.weight() / channel.squared_norm(histogram.bins()).max(1e-300);
            for &(bit, count) in histogram.bins() {
                let hash = Random::new(channel_index << 32 | u64::from(bit)).next_u64();
                let value = (factor * channel.squared_weight(bit) * f64::from(count)).sqrt() as f32;
                sums[hash as usize % DIMENSIONS] += if hash >> 63 == 0 { value } else { -value };
            }
        }
        let norm = sums.iter().map(|sum| sum * sum).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
        // The cast saturates.
        Self(Box::new(sums.map(|sum| (sum / norm * QUANTIZATION_SCALE).round() as i8)))
    }

    pub fn compute_dot_product(&self, other: &Self) -> i32 {
        SimdLevel::current().vectorize(
            #[inline(always)]
            || {
                let pairs = self.0.iter().zip(&*other.0);
                pairs.fold(0i32, |sum, (&a, &b)| {
                    sum.wrapping_add(i32::from(a).wrapping_mul(i32::from(b)))
                })
            },
        )
    }
}
