//! The exact best rows: postings bound every score, and only rows that could win are scored.
//!
//! Approximate search replaces the worst case of the unscanned bits with the largest *remainder*,
//! the exact score less the partial one, of the rows that it has scored.

use std::cmp::{Ordering, Reverse};
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap};

use super::bounds::{BoundTable, Bounds, UnscannedBits};
use super::options::Search;
use super::query::ResolvedQuery;
use crate::error::Result;
use crate::random::Random;
use crate::storage::{ChannelId, Extent, RecordView, RegionEntry, RowKind};

/// Scoring a row takes as long as scanning this many rows' postings for the same query.
const SCORING_COST: f64 = 16.0;
/// A score is rounded by less than this after it was bounded.
const MAX_ROUNDING_ERROR: f64 = 1e-12;
/// Bounds are compared with the threshold this many at a time, in vector lanes.
const LANES: usize = 32;
/// If a filter keeps a smaller fraction of the rows, scoring them all costs less than a scan.
const MIN_SCAN_SELECTIVITY: f64 = 0.5 / SCORING_COST;
/// The rows from which a filter's selectivity is estimated.
const SELECTIVITY_SAMPLE_COUNT: usize = 256;
/// The rows besides `k` that each round of an approximate search scores, to observe remainders.
const EXTRA_PILOT_ROWS: usize = 120;
/// An unscored row's remainder is assumed to be at most this multiple of the largest observed one.
const REMAINDER_MARGIN: f64 = 1.15;

/// A scored row. The ordering puts better rows first.
pub(crate) struct ScoredRow<'a> {
    pub score: f64,
    pub record: RecordView<'a>,
    /// Empty for a whole model.
    pub region: &'a str,
}

impl Ord for ScoredRow<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_score = other.score.total_cmp(&self.score);
        by_score.then_with(|| (self.record.key, self.region).cmp(&(other.record.key, other.region)))
    }
}

impl PartialOrd for ScoredRow<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ScoredRow<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for ScoredRow<'_> {}

/// A row and its bound. The bits of floats that are not negative sort as the floats do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate {
    pub bound: u32,
    pub segment: u32,
    pub row: u32,
}

/// Returns the best `search.k` rows, best first, ties by key.
pub(crate) fn search_top_k<'a>(
    query: &ResolvedQuery<'a>,
    row_kind: RowKind,
    search: &Search,
) -> Result<Vec<ScoredRow<'a>>> {
    search.validate()?;
    if row_kind == RowKind::Regions {
        query.get_single_channel()?;
    }
    if search.k == 0 {
        return Ok(Vec::new());
    }
    let unscanned_bits =
        if search.approximate { UnscannedBits::Ignored } else { UnscannedBits::Bounded };
    let mut bounds = Bounds::new(query, row_kind, unscanned_bits)?;
    let mut collector = TopKCollector::new(query, row_kind, search);
    let mut selectivity = 1.0;
    if search.filter.is_some() && bounds.has_rounds() {
        selectivity = collector.estimate_selectivity(&bounds)?;
    }
    if selectivity >= MIN_SCAN_SELECTIVITY && search.k < bounds.row_count() / 2 {
        scan_postings(&mut bounds, &mut collector, selectivity)?;
    }

    let mut candidates = Vec::new();
    for_each_candidate(&bounds.table, collector.compute_min_bound(), |candidate, _| {
        candidates.push(candidate)
    });
    if selectivity < MIN_SCAN_SELECTIVITY {
        // Every bound is still 1. In storage order, the filter reads the records sequentially.
        collector.score_in_order(candidates.into_iter())?;
    } else {
        collector.score_by_descending_bound(candidates)?;
    }
    if collector.threshold() == 0.0 {
        collector.push_zero_scores(&bounds.table)?;
    }
    Ok(collector.hits.into_sorted_vec())
}

/// Scans rounds of postings, until scoring the remaining candidates costs less than another round.
fn scan_postings(
    bounds: &mut Bounds<'_>,
    collector: &mut TopKCollector<'_, '_>,
    selectivity: f64,
) -> Result<()> {
    let Search { k, approximate, .. } = *collector.search;
    let pilot_count = if approximate { k.saturating_add(EXTRA_PILOT_ROWS) } else { k };
    let pilot_count = (pilot_count as f64 / selectivity) as usize;
    while bounds.next_round_fraction() > 0.0 {
        bounds.tighten()?;
        // The rows with the highest bounds give a threshold, which few other bounds reach.
        let min_bound = to_min_bound(if approximate { 0.0 } else { collector.threshold() });
        for candidate in select_highest_bounds(&bounds.table, pilot_count, min_bound) {
            collector.visit(candidate)?;
        }
        if approximate && !collector.estimate_remainder(bounds) {
            continue;
        }
        let candidate_count = count_candidates(&bounds.table, collector.compute_min_bound());
        let unvisited_count = candidate_count.saturating_sub(collector.visited.len());
        let scoring_cost = unvisited_count as f64 * SCORING_COST;
        let scanning_cost = bounds.next_round_fraction() * bounds.row_count() as f64;
        if collector.threshold() > 0.0 && scoring_cost <= scanning_cost {
            break;
        }
    }
    Ok(())
}

fn count_candidates(table: &BoundTable, min_bound: f32) -> usize {
    let counts = table.iter().map(|bounds| {
        bounds.iter().fold(0u32, |count, &bound| count + u32::from(bound >= min_bound)) as usize
    });
    counts.sum()
}

/// Returns the best `search.k` of `candidates`, which are whole models with positive bounds.
#[cfg(feature = "codebook")]
pub(super) fn rank_candidates<'a>(
    query: &ResolvedQuery<'a>,
    search: &Search,
    candidates: Vec<Candidate>,
) -> Result<Vec<ScoredRow<'a>>> {
    let mut collector = TopKCollector::new(query, RowKind::Models, search);
    collector.score_by_descending_bound(candidates)?;
    Ok(collector.hits.into_sorted_vec())
}

/// The rows with the `count` highest bounds, of those that reach `min_bound`.
fn select_highest_bounds(
    bounds: &BoundTable,
    count: usize,
    min_bound: f32,
) -> impl Iterator<Item = Candidate> + use<> {
    let mut heap = BinaryHeap::new();
    for_each_candidate(bounds, min_bound, |candidate, min_bound| {
        heap.push(Reverse(candidate));
        if heap.len() > count
            && let Some(Reverse(lowest)) = heap.pop()
        {
            *min_bound = f32::from_bits(lowest.bound).next_up();
        }
    });
    heap.into_iter().map(|Reverse(candidate)| candidate)
}

/// The minimum positive bound of a row that may reach a score.
fn to_min_bound(score: f64) -> f32 {
    ((score - MAX_ROUNDING_ERROR) as f32).next_down().max(f32::from_bits(1))
}

/// `visit` may raise the minimum bound.
fn for_each_candidate(
    bounds: &BoundTable,
    mut min_bound: f32,
    mut visit: impl FnMut(Candidate, &mut f32),
) {
    for (segment, bounds) in (0..).zip(bounds) {
        for (first_row, lanes) in (0..).step_by(LANES).zip(bounds.chunks(LANES)) {
            if lanes
                .iter()
                .fold(false, |has_candidate, bound| has_candidate | (*bound >= min_bound))
            {
                for (row, bound) in (first_row..).zip(lanes) {
                    if *bound >= min_bound {
                        visit(Candidate { bound: bound.to_bits(), segment, row }, &mut min_bound);
                    }
                }
            }
        }
    }
}

struct TopKCollector<'a, 'q> {
    query: &'q ResolvedQuery<'a>,
    row_kind: RowKind,
    search: &'q Search,
    /// The worst is on top.
    hits: BinaryHeap<ScoredRow<'a>>,
    bins: Vec<(u32, u32)>,
    /// By segment and row, the candidates that a scan round has visited, and the scores of those
    /// that are live and pass the filter.
    visited: HashMap<(u32, u32), Option<f64>>,
    /// What the unscanned bits are assumed to add at most; `None` while the table holds bounds.
    max_remainder: Option<f64>,
    /// The named regions of each visited model, by segment and row. Regions have variable length
    /// in a record, so finding each one there would take time quadratic in their number.
    regions_by_model: HashMap<(u32, u32), Vec<(&'a str, RegionEntry)>>,
}

/// A model or one of its named regions.
struct Row<'a> {
    record: RecordView<'a>,
    region: Option<(&'a str, RegionEntry)>,
}

impl Row<'_> {
    fn locate_histogram(&self, channel: ChannelId) -> Result<Extent> {
        self.region
            .map_or_else(|| self.record.locate_histogram(channel), |(_, entry)| Ok(entry.histogram))
    }
}

impl<'a, 'q> TopKCollector<'a, 'q> {
    fn new(query: &'q ResolvedQuery<'a>, row_kind: RowKind, search: &'q Search) -> Self {
        Self {
            query,
            row_kind,
            search,
            hits: BinaryHeap::new(),
            bins: Vec::new(),
            visited: HashMap::new(),
            max_remainder: None,
            regions_by_model: HashMap::new(),
        }
    }

    /// Returns the fraction of a seeded sample of the rows that are live and pass the filter.
    fn estimate_selectivity(&mut self, bounds: &Bounds<'_>) -> Result<f64> {
        let mut random = Random::new(0);
        let mut match_count = 0;
        for _ in 0..SELECTIVITY_SAMPLE_COUNT {
            let mut row = random.next_below(bounds.row_count());
            let mut segment = 0;
            while row >= bounds.table[segment].len() {
                row -= bounds.table[segment].len();
                segment += 1;
            }
            let candidate = Candidate { bound: 0, segment: segment as u32, row: row as u32 };
            match_count += u32::from(self.load_if_matching(candidate)?.is_some());
        }
        Ok(f64::from(match_count) / SELECTIVITY_SAMPLE_COUNT as f64)
    }

    /// Scores `candidate`, unless it has been visited.
    fn visit(&mut self, candidate: Candidate) -> Result<()> {
        let location = (candidate.segment, candidate.row);
        if !self.visited.contains_key(&location) {
            let row = self.load_if_matching(candidate)?;
            let score = row.map(|row| self.score_row(row)).transpose()?;
            self.visited.insert(location, score);
        }
        Ok(())
    }

    /// Sets `max_remainder` from the visited rows. Returns false if bits remain to be scanned, and
    /// too few rows have been scored to estimate it.
    fn estimate_remainder(&mut self, bounds: &Bounds<'_>) -> bool {
        self.max_remainder = None;
        if bounds.next_round_fraction() == 0.0 {
            return true;
        }
        let remainders = self.visited.iter().filter_map(|(&(segment, row), score)| {
            let score = score.filter(|_| bounds.has_postings(segment as usize))?;
            Some(score - f64::from(bounds.table[segment as usize][row as usize]))
        });
        let has_enough_rows = remainders.clone().count() >= EXTRA_PILOT_ROWS / 2;
        self.max_remainder = has_enough_rows.then(|| remainders.fold(0.0, f64::max));
        has_enough_rows
    }

    /// Returns the smallest entry of the table at which a row is scored.
    fn compute_min_bound(&self) -> f32 {
        to_min_bound(self.threshold() - REMAINDER_MARGIN * self.max_remainder.unwrap_or(0.0))
    }

    /// Scores `candidates` until no remaining bound reaches the threshold.
    fn score_by_descending_bound(&mut self, candidates: Vec<Candidate>) -> Result<()> {
        let mut candidates = BinaryHeap::from(candidates);
        self.score_in_order(std::iter::from_fn(|| candidates.pop()))
    }

    /// Scores `candidates`, whose bounds do not ascend, until one is too low.
    fn score_in_order(&mut self, candidates: impl Iterator<Item = Candidate>) -> Result<()> {
        let query = self.query;
        // Each row's histograms are prefetched while the previous row is scored.
        let mut prefetched = None;
        for candidate in candidates {
            if f32::from_bits(candidate.bound) < self.compute_min_bound() {
                break;
            }
            if let Some(row) = self.load_if_matching(candidate)?
                && !self.visited.contains_key(&(candidate.segment, candidate.row))
            {
                query.channel_queries.iter().try_for_each(|channel_query| {
                    query.reader.prefetch(row.locate_histogram(channel_query.id)?)
                })?;
                prefetched.replace(row).map(|row| self.score_row(row)).transpose()?;
            }
        }
        prefetched.map(|row| self.score_row(row)).transpose()?;
        Ok(())
    }

    /// What a row must score to enter.
    fn threshold(&self) -> f64 {
        let last = self.hits.peek().filter(|_| self.hits.len() == self.search.k);
        last.map_or(self.search.min_score, |last| last.score)
    }

    /// The row, if it is live and passes the filter.
    fn load_if_matching(&mut self, candidate: Candidate) -> Result<Option<Row<'a>>> {
        let segment = self.query.reader.get_segment(candidate.segment as usize);
        let (row, region_index) = match self.row_kind {
            RowKind::Models => (candidate.row, 0),
            RowKind::Regions => segment.locate_region(candidate.row)?,
        };
        if segment.is_deleted(row) {
            return Ok(None);
        }
        let record = segment.read_record(row)?;
        if !self.search.filter.as_ref().map_or(Ok(true), |filter| filter.matches_record(&record))? {
            return Ok(None);
        }
        if self.row_kind == RowKind::Models {
            return Ok(Some(Row { record, region: None }));
        }
        let regions = match self.regions_by_model.entry((candidate.segment, row)) {
            Entry::Occupied(cached) => cached.into_mut(),
            Entry::Vacant(slot) => slot.insert(record.read_regions()?),
        };
        let (name, entry) = *regions.get(region_index).ok_or_else(|| segment.malformed_error())?;
        let is_searchable =
            entry.histogram.exists() && entry.channel == self.query.channel_queries[0].id;
        Ok(is_searchable.then_some(Row { record, region: Some((name, entry)) }))
    }

    fn score_row(&mut self, row: Row<'a>) -> Result<f64> {
        let score = self.query.score(|channel| row.locate_histogram(channel), &mut self.bins)?;
        self.push_hit(row, score);
        Ok(score)
    }

    fn push_hit(&mut self, Row { record, region }: Row<'a>, score: f64) {
        if score >= self.threshold() {
            self.hits.push(ScoredRow {
                score,
                record,
                region: region.map_or("", |(name, _)| name),
            });
            if self.hits.len() > self.search.k {
                self.hits.pop();
            }
        }
    }

    /// Rows with no bit in common with the query tie at 0; a segment's first have the lowest keys.
    fn push_zero_scores(&mut self, bounds: &BoundTable) -> Result<()> {
        for (segment, bounds) in (0..).zip(bounds) {
            let mut remaining_count = self.search.k;
            for (row, _) in (0..).zip(bounds).filter(|&(_, &bound)| bound == 0.0) {
                if !self.visited.contains_key(&(segment, row))
                    && let Some(row) =
                        self.load_if_matching(Candidate { bound: 0, segment, row })?
                {
                    self.push_hit(row, 0.0);
                    remaining_count -= 1;
                }
                if remaining_count == 0 {
                    break;
                }
            }
        }
        Ok(())
    }
}
