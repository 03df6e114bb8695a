//! Quantizing counts to levels, rounding up.
//!
//! The format has one quantization for each metric, so this is the only code in storage whose
//! behaviour depends on a channel's metric.

use crate::codes::{Channel, Metric};

/// For intersection, a level stands for a fraction of the row's total, in steps of one over this.
pub(crate) const FRACTION_STEPS: u32 = 4096;
/// Values below this find their level by one lookup.
const LOOKUP_TABLE_SIZE: usize = 4097;

/// The largest value that a row needs a level for, before any division.
pub(super) fn find_max_value(channel: &Channel, bins: &[(u32, u32)]) -> u32 {
    let max_count = bins.iter().map(|&(_, count)| count).max().unwrap_or(0);
    match channel.metric() {
        Metric::Cosine => max_count,
        Metric::Intersection => compute_fraction(max_count, sum_counts(bins)),
    }
}

/// Returns upper bounds in geometric progression, as far as integers allow.
pub(super) fn choose_level_upper_bounds(channel: &Channel, mut max_values: Vec<u32>) -> [u32; 16] {
    max_values.sort_unstable();
    // Cosine can divide a row's counts, so a few extreme rows need not coarsen all the others.
    let percentile_index =
        if channel.metric() == Metric::Cosine { max_values.len() * 9 / 10 } else { usize::MAX };
    let max_bound = max_values
        .get(percentile_index)
        .or(max_values.last())
        .map_or(0, |&max_bound| max_bound)
        .max(15);
    let mut level_upper_bounds = [0; 16];
    level_upper_bounds[1] = 1;
    for level in 2..16 {
        let previous = f64::from(level_upper_bounds[level - 1]);
        let step = previous * (f64::from(max_bound) / previous).powf(1.0 / (16 - level) as f64);
        level_upper_bounds[level] = (step.round() as u32).max(level_upper_bounds[level - 1] + 1);
    }
    level_upper_bounds[15] = level_upper_bounds[15].max(max_bound);
    level_upper_bounds
}

pub(super) struct Levels<'a> {
    channel: &'a Channel,
    level_upper_bounds: [u32; 16],
    table: Vec<u8>,
}

impl<'a> Levels<'a> {
    pub fn new(channel: &'a Channel, level_upper_bounds: [u32; 16]) -> Self {
        let table = (0..LOOKUP_TABLE_SIZE as u32)
            .map(|value| find_level(&level_upper_bounds, value))
            .collect();
        Self { channel, level_upper_bounds, table }
    }

    /// Replaces each count by its level, and returns what the row's bound is multiplied by.
    pub fn round_up(&self, bins: &mut [(u32, u32)]) -> f32 {
        let row_scale = match self.channel.metric() {
            Metric::Cosine => {
                let squared_norm = self.channel.squared_norm(bins);
                let divisor =
                    find_max_value(self.channel, bins).div_ceil(self.level_upper_bounds[15].max(1));
                if divisor > 1 {
                    bins.iter_mut().for_each(|(_, count)| *count = count.div_ceil(divisor));
                }
                if squared_norm > 0.0 { (f64::from(divisor) / squared_norm).sqrt() } else { 0.0 }
            }
            Metric::Intersection => {
                let total = sum_counts(bins);
                bins.iter_mut().for_each(|(_, count)| *count = compute_fraction(*count, total));
                1.0
            }
        };
        for (_, value) in bins {
            let level = self.table.get(*value as usize).copied();
            *value = level.unwrap_or_else(|| find_level(&self.level_upper_bounds, *value)).into();
        }
        row_scale as f32
    }
}

fn find_level(level_upper_bounds: &[u32; 16], value: u32) -> u8 {
    level_upper_bounds.partition_point(|&ceiling| ceiling < value) as u8
}

fn sum_counts(bins: &[(u32, u32)]) -> u64 {
    bins.iter().map(|&(_, count)| u64::from(count)).sum()
}

fn compute_fraction(count: u32, total: u64) -> u32 {
    (u64::from(count) * u64::from(FRACTION_STEPS)).div_ceil(total.max(1)) as u32
}
