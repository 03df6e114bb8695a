//! Upper bounds on every row's score, which tighten as more of the query's bits are scanned.
//!
//! The heaviest bits go first. What the others could still add is bounded by the Cauchy-Schwarz
//! inequality, so most rows are ruled out before most postings are read.

use rayon::prelude::*;

use super::query::{ChannelQuery, ResolvedQuery};
use crate::codes::Metric;
use crate::error::Result;
use crate::fork::run_fork_safe;
use crate::kernel::SimdLevel;
use crate::storage::{FRACTION_STEPS, LevelGain, QueryTerms, RowKind, Stripe, VersionReader};

/// A scan's progress is counted in this many equal steps through the query's bits.
const STEP_COUNT: usize = 16;
/// The steps that have been scanned after each round.
const ROUND_ENDS: [usize; 7] = [2, 3, 4, 6, 8, 12, STEP_COUNT];
/// With fewer rows or bits, a round's overhead outweighs what it saves, so there is only one.
const MIN_INCREMENTAL_ROWS: usize = 4096;
const MIN_INCREMENTAL_BITS: usize = 128;
/// Fewer rows than this are scanned before a second thread would have started.
const MIN_PARALLEL_ROWS: usize = 50_000;
/// Covers the single-precision rounding of a bound on the unscanned bits.
const ROUNDING_SLACK: f32 = 1e-4;

/// One bound for each row of each segment.
pub(super) type BoundTable = Vec<Vec<f32>>;

/// What a row's entry in the table assumes about the bits that have not been scanned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum UnscannedBits {
    /// They add as much as they can, so the entry bounds the score.
    Bounded,
    /// They add nothing, so the entry is a partial score until the last round.
    Ignored,
}

pub(super) struct Bounds<'a> {
    unscanned_bits: UnscannedBits,
    channels: Vec<ChannelScan<'a>>,
    scanned_steps: usize,
    row_count: usize,
    /// A bound is 0 only if its row's score is.
    pub table: BoundTable,
}

struct ChannelScan<'a> {
    fusion_weight: f32,
    metric: Metric,
    /// In descending order of `query_fraction`.
    terms: Vec<WeightedTerm>,
    stripes: Vec<StripeScan<'a>>,
    segments_without_postings: Vec<usize>,
}

struct WeightedTerm {
    /// The bit's fraction of the query's squared length (cosine) or total (intersection).
    query_fraction: f64,
    bit: u32,
    value: f64,
}

struct StripeScan<'a> {
    segment_index: usize,
    stripe: Stripe<'a>,
    /// For each row, what the scanned bits have added, before the row's scale is applied.
    accumulators: Vec<f32>,
}

/// A bit adds the square root of its count times the query's term.
struct CosineGain;

impl LevelGain for CosineGain {
    #[inline(always)]
    fn decode_level(upper_bound: u32) -> f32 {
        (upper_bound as f32).sqrt()
    }

    #[inline(always)]
    fn compute_gain(level_value: f32, term: f32) -> f32 {
        level_value * term
    }
}

/// A bit adds the smaller of its fractions of the row and of the query.
struct IntersectionGain;

impl LevelGain for IntersectionGain {
    #[inline(always)]
    fn decode_level(upper_bound: u32) -> f32 {
        upper_bound as f32 / FRACTION_STEPS as f32
    }

    #[inline(always)]
    fn compute_gain(level_value: f32, term: f32) -> f32 {
        level_value.min(term)
    }
}

impl<'a> Bounds<'a> {
    /// Until the first round, every bound is 1.
    pub fn new(
        query: &ResolvedQuery<'a>,
        row_kind: RowKind,
        unscanned_bits: UnscannedBits,
    ) -> Result<Self> {
        let segments = query.reader.iter_segments();
        let table = segments.map(|segment| Ok(vec![1.0; segment.count_rows(row_kind)? as usize]));
        let table: BoundTable = table.collect::<Result<_>>()?;
        let scans = query
            .channel_queries
            .iter()
            .map(|channel_query| ChannelScan::new(query.reader, channel_query, row_kind));
        let row_count = table.iter().map(Vec::len).sum();
        Ok(Self {
            unscanned_bits,
            channels: scans.collect::<Result<_>>()?,
            scanned_steps: 0,
            row_count,
            table,
        })
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// The fraction of the query's postings that the next round would read; 0 after the last.
    pub fn next_round_fraction(&self) -> f64 {
        (self.find_next_round_end() - self.scanned_steps) as f64 / STEP_COUNT as f64
    }

    /// Whether the scan is large enough to be divided into rounds.
    pub fn has_rounds(&self) -> bool {
        let bit_count: usize = self.channels.iter().map(|scan| scan.terms.len()).sum();
        self.row_count >= MIN_INCREMENTAL_ROWS && bit_count >= MIN_INCREMENTAL_BITS
    }

    /// Whether the entries of a segment come from postings; otherwise they are at least 1.
    pub fn has_postings(&self, segment_index: usize) -> bool {
        self.channels.iter().all(|scan| !scan.segments_without_postings.contains(&segment_index))
    }

    fn find_next_round_end(&self) -> usize {
        if !self.has_rounds() {
            return STEP_COUNT;
        }
        ROUND_ENDS.into_iter().find(|&end| end > self.scanned_steps).unwrap_or(STEP_COUNT)
    }

    /// Scans the next round of postings, and recomputes every bound.
    pub fn tighten(&mut self) -> Result<()> {
        if self.row_count >= MIN_PARALLEL_ROWS {
            run_fork_safe(|| self.scan_next_round())
        } else {
            self.scan_next_round()
        }
    }

    fn scan_next_round(&mut self) -> Result<()> {
        let end_step = self.find_next_round_end();
        debug_assert!(end_step > self.scanned_steps);
        let is_parallel = self.row_count >= MIN_PARALLEL_ROWS && rayon::current_num_threads() > 1;
        self.table.iter_mut().for_each(|bounds| bounds.fill(0.0));
        for scan in &mut self.channels {
            let start = scan.terms.len() * self.scanned_steps / STEP_COUNT;
            let end = scan.terms.len() * end_step / STEP_COUNT;
            let terms = scan.terms[start..end].iter().map(|term| (term.bit, term.value as f32));
            let terms = QueryTerms::new(terms.collect());
            if is_parallel {
                scan.stripes
                    .par_iter_mut()
                    .try_for_each(|stripe| stripe.accumulate(scan.metric, &terms))?;
            } else {
                scan.stripes
                    .iter_mut()
                    .try_for_each(|stripe| stripe.accumulate(scan.metric, &terms))?;
            }
            let unscanned_fraction = match self.unscanned_bits {
                UnscannedBits::Bounded => {
                    scan.terms[end..].iter().map(|term| term.query_fraction).sum()
                }
                UnscannedBits::Ignored => 0.0,
            };
            scan.add_bounds(&mut self.table, unscanned_fraction)?;
        }
        self.scanned_steps = end_step;
        Ok(())
    }
}

impl StripeScan<'_> {
    fn accumulate(&mut self, metric: Metric, terms: &QueryTerms) -> Result<()> {
        let accumulators = &mut self.accumulators;
        match metric {
            Metric::Cosine => self.stripe.add_bounds::<CosineGain>(terms, accumulators),
            Metric::Intersection => self.stripe.add_bounds::<IntersectionGain>(terms, accumulators),
        }
    }
}

impl<'a> ChannelScan<'a> {
    fn new(reader: VersionReader<'a>, query: &ChannelQuery<'a>, row_kind: RowKind) -> Result<Self> {
        let mut stripes = Vec::new();
        let mut segments_without_postings = Vec::new();
        for (segment_index, segment) in reader.iter_segments().enumerate() {
            let Some(segment_stripes) = segment.read_stripes(query.id, row_kind)? else {
                segments_without_postings.push(segment_index);
                continue;
            };
            for stripe in segment_stripes {
                let accumulators = vec![0.0; stripe.row_range().len()];
                stripes.push(StripeScan { segment_index, stripe, accumulators });
            }
        }
        let channel = query.scorer.channel;
        let metric = channel.metric();
        let terms = query.scorer.terms.iter().map(|&(bit, value)| {
            let query_fraction = match metric {
                Metric::Cosine => value * value / channel.squared_weight(bit),
                Metric::Intersection => value,
            };
            WeightedTerm { query_fraction, bit, value }
        });
        let mut terms: Vec<_> = terms.collect();
        terms.sort_unstable_by_key(|term| std::cmp::Reverse(term.query_fraction.to_bits()));
        let fusion_weight = query.fusion_weight as f32;
        Ok(Self { fusion_weight, metric, terms, stripes, segments_without_postings })
    }

    /// Adds this channel's bounds to `table`, while `unscanned_fraction` of the query remains.
    fn add_bounds(&self, table: &mut BoundTable, unscanned_fraction: f64) -> Result<()> {
        self.segments_without_postings.iter().for_each(|&index| table[index].fill(1.0));
        let weight = self.fusion_weight;
        let slack = if unscanned_fraction > 0.0 { ROUNDING_SLACK } else { 0.0 };
        let scanned = (1.0 - unscanned_fraction) as f32 + slack;
        let unscanned = unscanned_fraction as f32 + slack;
        // Covers the rounding of every single-precision step, and of fusing channels.
        let margin = 1.0 + (self.terms.len() + 128) as f32 * f32::EPSILON;
        let inverse_scanned = scanned.recip();
        for StripeScan { segment_index, stripe, accumulators } in &self.stripes {
            let scaled = accumulators.iter().zip(stripe.read_row_scales()?);
            let partial_scores = scaled.map(|(accumulator, scale)| accumulator * scale * margin);
            let rows = table[*segment_index][stripe.row_range()].iter_mut().zip(partial_scores);
            SimdLevel::current().vectorize(
                #[inline(always)]
                || {
                    if unscanned == 0.0 || self.metric == Metric::Intersection {
                        for (bound, partial) in rows {
                            *bound += weight * (partial + unscanned);
                        }
                        return;
                    }
                    // A row that scores `p` on the scanned bits has at least `p² / scanned` of its
                    // squared length there. The bound rises with `p` until it reaches 1.
                    for (bound, partial) in rows {
                        let clamped = if partial < scanned { partial } else { scanned };
                        let row_remainder =
                            1.0 + ROUNDING_SLACK - clamped * clamped * inverse_scanned;
                        *bound += weight * (partial + (unscanned * row_remainder).sqrt());
                    }
                },
            );
        }
        Ok(())
    }
}
