//! The exact score of one query against any number of histograms.

use std::sync::LazyLock;

use super::bin_sums::{sum_counts, sum_terms};
use super::channel::{Channel, Metric};
use super::histogram::Histogram;
use crate::error::Result;

/// Up to this many bits, clearing a dense table costs less than binary searches of the query.
const MAX_DENSE_TABLE_BITS: u32 = 1 << 16;

/// Nearly all counts are below 256, and a lookup is faster than a square root.
static SQUARE_ROOTS: LazyLock<[f64; 256]> =
    LazyLock::new(|| std::array::from_fn(|count| (count as f64).sqrt()));

/// Rounds a score to a multiple of 2^-40, so that scores which differ only by the order of their
/// additions tie, and a model scores exactly 1 against itself.
pub(crate) fn round_score(score: f64) -> f64 {
    const SCALE: f64 = (1u64 << 40) as f64;
    ((score * SCALE).round() / SCALE).min(1.0)
}

impl Channel {
    /// Returns the score of two histograms, as a search would compute it.
    ///
    /// ```
    /// use shapedb::{Channel, Histogram};
    ///
    /// let histogram = Histogram::from_counts([(3, 2), (7, 1)])?;
    /// assert_eq!(Channel::new("shape", 8)?.score(&histogram, &histogram)?, 1.0);
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn score(&self, a: &Histogram, b: &Histogram) -> Result<f64> {
        self.check_histogram(b)?;
        Ok(round_score(Scorer::new(self, a)?.score(b.bins())))
    }
}

/// A query, prepared for one channel.
pub(crate) struct Scorer<'a> {
    pub channel: &'a Channel,
    /// Each query bit and its term. For cosine, the term multiplies the square root of a stored
    /// count; for intersection, it is the query's relative frequency.
    pub terms: Vec<(u32, f64)>,
    /// `terms`, indexed by bit; empty above [`MAX_DENSE_TABLE_BITS`].
    dense_terms: Vec<f64>,
}

impl<'a> Scorer<'a> {
    pub fn new(channel: &'a Channel, query: &Histogram) -> Result<Self> {
        channel.check_histogram(query)?;
        let mut terms = match channel.metric() {
            Metric::Cosine => compute_cosine_terms(channel, query.bins()),
            Metric::Intersection => compute_relative_frequencies(query.bins()),
        };
        // Also drops the NaNs of a query whose bits all have weight 0.
        terms.retain(|&(_, term)| term > 0.0);
        let mut dense_terms = Vec::new();
        if channel.bits() <= MAX_DENSE_TABLE_BITS {
            dense_terms = vec![0.0; channel.bits() as usize];
            terms.iter().for_each(|&(bit, term)| dense_terms[bit as usize] = term);
        }
        Ok(Self { channel, terms, dense_terms })
    }

    /// Returns the query's term for `bit`, or 0 if the query does not set it.
    #[inline]
    pub fn get_term(&self, bit: u32) -> f64 {
        self.dense_terms.get(bit as usize).copied().unwrap_or_else(|| {
            let index = self.terms.binary_search_by_key(&bit, |&(bit, _)| bit);
            index.map_or(0.0, |index| self.terms[index].1)
        })
    }

    /// Returns the unrounded score of `bins`, whose bits must be in the channel's range.
    pub fn score(&self, bins: &[(u32, u32)]) -> f64 {
        match self.channel.metric() {
            Metric::Cosine => self.compute_cosine(bins),
            Metric::Intersection => self.compute_intersection(bins),
        }
    }

    #[inline]
    fn compute_cosine(&self, bins: &[(u32, u32)]) -> f64 {
        let square_roots = &*SQUARE_ROOTS;
        let sqrt = |count: u32| match square_roots.get(count as usize) {
            Some(&root) => root,
            None => compute_large_sqrt(count),
        };
        let dot_product = match &self.dense_terms[..] {
            [] => sum_terms(bins, |bit, count| self.get_term(bit) * sqrt(count)),
            terms => sum_terms(bins, |bit, count| terms[bit as usize] * sqrt(count)),
        };
        if dot_product > 0.0 { dot_product / self.channel.squared_norm(bins).sqrt() } else { 0.0 }
    }

    #[inline]
    fn compute_intersection(&self, bins: &[(u32, u32)]) -> f64 {
        let scale = sum_counts(bins).recip();
        let minima =
            bins.iter().map(|&(bit, count)| self.get_term(bit).min(f64::from(count) * scale));
        minima.fold(0.0, |sum, minimum| sum + minimum)
    }
}

fn compute_cosine_terms(channel: &Channel, bins: &[(u32, u32)]) -> Vec<(u32, f64)> {
    let scale = channel.squared_norm(bins).sqrt().recip();
    bins.iter()
        .map(|&(bit, count)| (bit, channel.squared_weight(bit) * f64::from(count).sqrt() * scale))
        .collect()
}

fn compute_relative_frequencies(bins: &[(u32, u32)]) -> Vec<(u32, f64)> {
    let total_count = sum_counts(bins);
    bins.iter().map(|&(bit, count)| (bit, f64::from(count) / total_count)).collect()
}

#[cold]
fn compute_large_sqrt(count: u32) -> f64 {
    f64::from(count).sqrt()
}
