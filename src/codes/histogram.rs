//! Histograms: the sums of sparse binary codes.

use std::sync::Arc;

use super::sparse::SparseCodes;
use crate::error::{Error, Result};

/// Above this many counters for each input bit, sorting the bits is faster than counting them.
const MAX_COUNTERS_PER_BIT: usize = 16;

/// How often each bit is set in some features: the description of a model or a region.
///
/// A histogram from a database or a [`Channel`](crate::Channel) records its channel and codebook,
/// and searching another codebook with it is an error. Any other belongs to the first channel.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// `(bit, count)` pairs with ascending bits and positive counts.
    bins: Vec<(u32, u32)>,
    pub(super) channel: Option<Arc<str>>,
    pub(super) codebook_id: Option<u64>,
}

impl Histogram {
    /// Returns the histogram of all `codes`.
    pub fn of(codes: &SparseCodes) -> Self {
        Self::from_bits(codes.flat())
    }

    /// Collects `(bit, count)` pairs in any order. Counts of the same bit are added.
    ///
    /// ```
    /// let histogram = shapedb::Histogram::from_counts([(7, 1), (3, 2), (7, 4)])?;
    /// assert_eq!(histogram.bins(), [(3, 2), (7, 5)]);
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn from_counts(counts: impl IntoIterator<Item = (u32, u32)>) -> Result<Self> {
        let mut counts: Vec<_> = counts.into_iter().filter(|&(_, count)| count > 0).collect();
        counts.sort_unstable();
        let bins = counts.chunk_by(|a, b| a.0 == b.0).map(merge_bins);
        Ok(Self::from_bins(bins.collect::<Result<_>>()?))
    }

    /// Assigns the histogram to the channel with this name.
    pub fn with_channel(self, channel: &str) -> Self {
        Self { channel: Some(channel.into()), ..self }
    }

    /// The name of the channel that the histogram belongs to, if any.
    pub fn channel(&self) -> Option<&str> {
        self.channel.as_deref()
    }

    /// Identifies the codebook that the histogram was made with, if that is known.
    pub fn codebook_id(&self) -> Option<u64> {
        self.codebook_id
    }

    /// Restores the [`Histogram::codebook_id`] of a histogram that was sent as plain counts.
    pub fn with_codebook_id(self, codebook_id: Option<u64>) -> Self {
        Self { codebook_id, ..self }
    }

    /// Each set bit and its count, in ascending order of bits.
    pub fn bins(&self) -> &[(u32, u32)] {
        &self.bins
    }

    /// Whether every count is zero.
    pub fn is_empty(&self) -> bool {
        self.bins.is_empty()
    }

    /// The counts of bits `0..bits`.
    pub fn to_dense(&self, bits: u32) -> Vec<u32> {
        let mut dense = vec![0; bits as usize];
        for &(bit, count) in self.bins.iter().take_while(|&&(bit, _)| bit < bits) {
            dense[bit as usize] = count;
        }
        dense
    }

    pub(crate) fn from_bins(bins: Vec<(u32, u32)>) -> Self {
        Self { bins, channel: None, codebook_id: None }
    }

    /// Counts the occurrences of each bit position in `bits`.
    pub(super) fn from_bits(bits: &[u32]) -> Self {
        let counter_count = bits.iter().fold(0, |end, &bit| end.max(bit as usize + 1));
        if counter_count > MAX_COUNTERS_PER_BIT * bits.len() {
            let mut sorted = bits.to_vec();
            sorted.sort_unstable();
            let runs = sorted.chunk_by(|a, b| a == b);
            return Self::from_bins(runs.map(|run| (run[0], run.len() as u32)).collect());
        }
        let mut counts = vec![0u32; counter_count];
        bits.iter().for_each(|&bit| counts[bit as usize] += 1);
        let mut bins = vec![(0, 0); counts.iter().filter(|&&count| count > 0).count()];
        let mut bin_index = 0;
        // The last counter is not zero, so `bin_index` stays in range without a branch.
        for (bit, &count) in counts.iter().enumerate() {
            bins[bin_index] = (bit as u32, count);
            bin_index += usize::from(count > 0);
        }
        Self::from_bins(bins)
    }
}

/// Adds the counts of bins that all have the same bit.
fn merge_bins(bins: &[(u32, u32)]) -> Result<(u32, u32)> {
    let bit = bins[0].0;
    match bins.iter().try_fold(0u32, |total, &(_, count)| total.checked_add(count)) {
        Some(total) => Ok((bit, total)),
        None => Err(Error::invalid("counts", format!("the count of bit {bit} exceeds 2^32 - 1"))),
    }
}

/// Histograms are equal when their counts are.
impl PartialEq for Histogram {
    fn eq(&self, other: &Self) -> bool {
        self.bins == other.bins
    }
}

/// A single histogram is a query with one channel.
impl AsRef<[Histogram]> for Histogram {
    fn as_ref(&self) -> &[Histogram] {
        std::slice::from_ref(self)
    }
}
