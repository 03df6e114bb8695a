//! Upper bounds on the scores of a stripe's rows.

use super::layout::{PostingListEntry, Postings, Stripe, decode_sparse_postings};
use crate::error::Result;
use crate::kernel::scan::{BLOCK_ROWS, Column, add_columns};
use crate::kernel::{SimdLevel, prefetch};

/// The most columns whose byte values fit 16-bit accumulators.
const MAX_BATCH_COLUMNS: usize = 256;
/// A sparse list is prefetched this many lists before it is read.
const PREFETCH_DISTANCE: usize = 2;
/// A batch's largest gain maps to this, so that rounding it up still fits a byte.
const MAX_QUANTIZED_GAIN: f32 = 254.9;

/// A scoring metric, as the scan needs it. Both functions must be non-decreasing, and 0 at level 0.
pub(crate) trait LevelGain {
    /// Converts a level's stored upper bound to the metric's scale.
    fn decode_level(upper_bound: u32) -> f32;
    /// Returns what a bit with this decoded level and this query term adds to a row's score.
    fn compute_gain(level_value: f32, term: f32) -> f32;
}

/// A query's bits and terms, grouped by magnitude so that each batch fills the range of a byte.
pub(crate) struct QueryTerms {
    /// In descending order of the term's exponent.
    terms: Vec<(u32, f32)>,
}

impl QueryTerms {
    pub fn new(mut terms: Vec<(u32, f32)>) -> Self {
        terms.sort_by_key(|&(_, term)| std::cmp::Reverse(get_exponent(term)));
        Self { terms }
    }
}

fn get_exponent(term: f32) -> u32 {
    term.to_bits() >> 23
}

impl Stripe<'_> {
    /// Adds to each row a number that, times the row's scale and up to rounding, these terms'
    /// part of its score does not exceed. It is 0 only if that part is.
    pub fn add_bounds<G: LevelGain>(&self, query: &QueryTerms, bounds: &mut [f32]) -> Result<()> {
        let level = SimdLevel::current();
        level.vectorize(
            #[inline(always)]
            || self.add_bounds_with_simd_level::<G>(level, query, bounds),
        )
    }

    #[inline(always)]
    fn add_bounds_with_simd_level<G: LevelGain>(
        &self,
        level: SimdLevel,
        query: &QueryTerms,
        bounds: &mut [f32],
    ) -> Result<()> {
        let lists = self.read_list_entries()?;
        for &(bit, _) in &query.terms {
            prefetch(lists.get(bit as usize..=bit as usize).unwrap_or_default());
        }
        let level_values = self.header.level_upper_bounds.map(G::decode_level);
        let compute_gains = |term: f32| level_values.map(|value| G::compute_gain(value, term));
        let (mut accumulators, mut columns) =
            (vec![[0; BLOCK_ROWS]; self.block_count()], Vec::new());
        let mut sparse_lists = Vec::new();
        let same_exponent = query.terms.chunk_by(|a, b| get_exponent(a.1) == get_exponent(b.1));
        for batch in same_exponent.flat_map(|same_exponent| same_exponent.chunks(MAX_BATCH_COLUMNS))
        {
            let max_term = batch.iter().fold(0.0, |max_term, &(_, term)| term.max(max_term));
            let unit = compute_gains(max_term)[15] / MAX_QUANTIZED_GAIN;
            for &(bit, term) in batch {
                let Some(list) = find_list(lists, bit) else { continue };
                let gains = compute_gains(term);
                match self.read_postings(list)? {
                    Postings::Dense(blocks) => {
                        // Adding 2^23 leaves a whole number in the low bits, without the
                        // saturating conversion that would keep this loop scalar.
                        let quantize =
                            |gain: f32| ((gain / unit).ceil() + 8_388_608.0).to_bits() as u8;
                        columns.push(Column { blocks, values: gains.map(quantize) });
                    }
                    Postings::Sparse(postings) => sparse_lists.push((postings, gains)),
                }
            }
            if !columns.is_empty() {
                add_columns(level, &columns, &mut accumulators);
                columns.clear();
                for (bound, accumulator) in bounds.iter_mut().zip(accumulators.as_flattened_mut()) {
                    *bound += f32::from(std::mem::take(accumulator)) * unit;
                }
            }
        }
        for (index, (postings, gains)) in sparse_lists.iter().enumerate() {
            if let Some((upcoming, _)) = sparse_lists.get(index + PREFETCH_DISTANCE) {
                prefetch(upcoming);
            }
            for (row, level) in decode_sparse_postings(postings) {
                let out_of_range_error =
                    || self.file.corruption_error("a posting is past the last row");
                *bounds.get_mut(row).ok_or_else(out_of_range_error)? += gains[level];
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn find_list(lists: &[PostingListEntry], bit: u32) -> Option<&PostingListEntry> {
    lists.get(bit as usize).filter(|list| list.bit == bit).or_else(|| {
        lists.binary_search_by_key(&bit, |list| list.bit).ok().map(|index| &lists[index])
    })
}
