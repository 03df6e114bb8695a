//! The scores of all pairs among a few hundred histograms.

use crate::codes::{Channel, Metric};
use crate::kernel::SimdLevel;

/// The histograms of one block, which are scored together: two cache lines for each bit.
const LANES: usize = 32;

/// Returns the vector whose dot product (cosine) or sum of minima (intersection) with another such
/// vector is the channel's score.
pub(super) fn normalize_histogram(channel: &Channel, bins: &[(u32, u32)]) -> Vec<(u32, f32)> {
    let values = bins.iter().map(|&(bit, count)| (bit, f64::from(count)));
    match channel.metric() {
        Metric::Cosine => {
            let squared_norm = channel.squared_norm(bins).max(f64::MIN_POSITIVE);
            let squares = values
                .map(|(bit, count)| (bit, channel.squared_weight(bit) * (count / squared_norm)));
            squares.map(|(bit, square)| (bit, (square as f32).sqrt())).collect()
        }
        Metric::Intersection => {
            let total: f64 = values.clone().map(|(_, count)| count).sum();
            values.map(|(bit, count)| (bit, (count / total) as f32)).collect()
        }
    }
}

/// Adds `fusion_weight` times each pair's score to a square matrix, in single precision.
pub(super) fn add_pairwise_scores(
    channel: &Channel,
    histograms: &[Vec<(u32, u32)>],
    fusion_weight: f32,
    matrix: &mut [f32],
) {
    // Numbering only the bits in use keeps the table small for a wide channel.
    let mut slots = vec![0u32; channel.bits() as usize];
    let mut slot_count = 0;
    let mut vectors: Vec<_> =
        histograms.iter().map(|bins| normalize_histogram(channel, bins)).collect();
    for (bit, _) in vectors.iter_mut().flatten() {
        let slot = &mut slots[*bit as usize];
        if *slot == 0 {
            slot_count += 1;
            *slot = slot_count;
        }
        *bit = *slot;
    }
    let mut table = vec![[0.0f32; LANES]; slot_count as usize + 1];
    for (first_column, block) in (0..).step_by(LANES).zip(vectors.chunks(LANES)) {
        for (lane, vector) in block.iter().enumerate() {
            vector.iter().for_each(|&(slot, value)| table[slot as usize][lane] = value);
        }
        for (row, vector) in vectors.iter().enumerate().skip(first_column) {
            let scores = match channel.metric() {
                Metric::Cosine => score_block(&table, vector, |a, b| a * b),
                Metric::Intersection => {
                    score_block(&table, vector, |a, b| if a < b { a } else { b })
                }
            };
            for (column, score) in (first_column..row).zip(scores) {
                matrix[row * histograms.len() + column] += fusion_weight * score;
                matrix[column * histograms.len() + row] += fusion_weight * score;
            }
        }
        table.fill([0.0; LANES]);
    }
}

fn score_block(
    table: &[[f32; LANES]],
    vector: &[(u32, f32)],
    combine: impl Fn(f32, f32) -> f32,
) -> [f32; LANES] {
    SimdLevel::current().vectorize(
        #[inline(always)]
        || {
            let mut scores = [0.0; LANES];
            for &(slot, value) in vector {
                let others = &table[slot as usize];
                for lane in 0..LANES {
                    scores[lane] += combine(others[lane], value);
                }
            }
            scores
        },
    )
}
