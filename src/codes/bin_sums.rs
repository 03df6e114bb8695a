//! Sums over the `(bit, count)` bins of a histogram.

/// Sums `term(bit, count)` in four independent accumulators, so that additions overlap in the
/// pipeline. The order of the additions is the same on every processor.
#[inline(always)]
pub(super) fn sum_terms(bins: &[(u32, u32)], term: impl Fn(u32, u32) -> f64) -> f64 {
    let (chunks, remainder) = bins.as_chunks::<4>();
    let mut sums = [0.0; 4];
    for chunk in chunks {
        for lane in 0..4 {
            let (bit, count) = chunk[lane];
            sums[lane] += term(bit, count);
        }
    }
    remainder.iter().map(|&(bit, count)| term(bit, count)).chain(sums).sum()
}

pub(super) fn sum_counts(bins: &[(u32, u32)]) -> f64 {
    bins.iter().map(|&(_, count)| u64::from(count)).sum::<u64>() as f64
}
