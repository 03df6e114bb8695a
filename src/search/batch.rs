//! Exact search of many queries at once: a device bounds every score, and the CPU scores exactly
//! only the rows whose bound can still reach the top k.

use std::any::Any;
use std::sync::Arc;

use rayon::prelude::*;

use super::options::Search;
use super::pairwise::normalize_histogram;
use super::query::ResolvedQuery;
use super::rerank;
use super::top_k::{Candidate, ScoredRow, rank_candidates};
use crate::codes::Channel;
use crate::device::scoring::{
    BoundScorer, CandidateList, CandidateRequest, ChannelLayout, ChannelVector, RowSource,
    SparseVector,
};
use crate::error::Result;
use crate::storage::{ChannelId, RecordView, Scope, VersionReader};

/// The first candidate lists hold twice `k` rows and this many more, which is nearly always enough
/// to contain every row whose bound reaches the k-th score.
const EXTRA_CANDIDATES: usize = 43;
/// A query whose list was too short is repeated with a list this many times longer.
const CAPACITY_GROWTH: usize = 16;
/// The most candidates in memory at once, over all queries.
const MAX_CANDIDATES: usize = 1 << 24;

/// The whole-model histograms of a snapshot, with the rows of all segments numbered consecutively.
struct StoredRows<'a> {
    reader: VersionReader<'a>,
    channel_ids: Vec<ChannelId>,
    channels: Vec<&'a Channel>,
    layouts: Vec<ChannelLayout>,
    /// The index of each segment's first row, and then the number of rows.
    segment_starts: Vec<usize>,
}

impl<'a> StoredRows<'a> {
    fn new(reader: VersionReader<'a>) -> Self {
        let (channel_ids, channels): (_, Vec<&Channel>) = reader.iter_channels().unzip();
        let layouts = channels
            .iter()
            .map(|channel| ChannelLayout { bit_count: channel.bits(), metric: channel.metric() })
            .collect();
        let mut segment_starts = vec![0];
        for (index, segment) in reader.iter_segments().enumerate() {
            segment_starts.push(segment_starts[index] + segment.row_count() as usize);
        }
        Self { reader, channel_ids, channels, layouts, segment_starts }
    }

    /// Returns the segment of `row`, and its index in that segment.
    fn locate_row(&self, row: usize) -> (usize, u32) {
        let segment = self.segment_starts.partition_point(|&start| start <= row) - 1;
        (segment, (row - self.segment_starts[segment]) as u32)
    }

    /// Returns `None` for a deleted row.
    fn read_record(&self, row: usize) -> Result<Option<RecordView<'a>>> {
        let (segment, row) = self.locate_row(row);
        let segment = self.reader.get_segment(segment);
        (!segment.is_deleted(row)).then(|| segment.read_record(row)).transpose()
    }

    fn is_allowed(&self, row: usize, search: &Search) -> Result<bool> {
        let Some(filter) = &search.filter else {
            let (segment, row) = self.locate_row(row);
            return Ok(!self.reader.get_segment(segment).is_deleted(row));
        };
        self.read_record(row)?.map_or(Ok(false), |record| filter.matches_record(&record))
    }

    fn convert_query(&self, query: &ResolvedQuery<'_>) -> Vec<ChannelVector> {
        let vectors = self.channel_ids.iter().map(|&id| {
            let channel_query =
                query.channel_queries.iter().find(|channel_query| channel_query.id == id);
            channel_query.map_or_else(ChannelVector::default, |channel_query| ChannelVector {
                weight: channel_query.fusion_weight as f32,
                values: normalize_histogram(
                    channel_query.scorer.channel,
                    channel_query.histogram.bins(),
                ),
            })
        });
        vectors.collect()
    }

    /// Returns the exact top k, or `None` if a row that is not in `list` could be among them.
    fn rank_list(
        &self,
        query: &ResolvedQuery<'a>,
        search: &Search,
        list: CandidateList,
    ) -> Result<Option<Vec<ScoredRow<'a>>>> {
        let candidates = list.candidates.into_iter().map(|(row, bound)| {
            let (segment, row) = self.locate_row(row);
            // A positive bound makes rows that score 0 tie by key like any others.
            Candidate {
                bound: bound.max(f32::MIN_POSITIVE).to_bits(),
                segment: segment as u32,
                row,
            }
        });
        let hits = rank_candidates(query, search, candidates.collect())?;
        let threshold = hits.get(search.k - 1).map_or(search.min_score, |hit| hit.score);
        Ok((threshold >= list.cutoff.into()).then_some(hits))
    }
}

impl RowSource for StoredRows<'_> {
    fn identity(&self) -> Arc<dyn Any + Send + Sync> {
        self.reader.identity()
    }

    fn channels(&self) -> &[ChannelLayout] {
        &self.layouts
    }

    fn row_count(&self) -> usize {
        self.segment_starts[self.segment_starts.len() - 1]
    }

    fn read_vector(&self, row: usize, channel_index: usize) -> Result<SparseVector> {
        let channel = self.channels[channel_index];
        let mut bins = Vec::new();
        let (segment, row) = self.locate_row(row);
        // A device caches the vectors of a version for all scopes.
        let segment = self.reader.with_scope(Scope::All).get_segment(segment);
        if !segment.is_deleted(row) {
            let record = segment.read_record(row)?;
            self.reader.read_histogram(
                record.locate_histogram(self.channel_ids[channel_index])?,
                channel,
                &mut bins,
            )?;
        }
        Ok(normalize_histogram(channel, &bins))
    }
}

/// Returns the hits of each query, exactly as a search of that query alone would.
pub(crate) fn search_batch<'a>(
    reader: VersionReader<'a>,
    scorer: &dyn BoundScorer,
    queries: &[ResolvedQuery<'a>],
    search: &Search,
) -> Result<Vec<Vec<ScoredRow<'a>>>> {
    if !search.rerank {
        return search_top_k_batch(&StoredRows::new(reader), scorer, queries, search);
    }
    let first_stage = rerank::create_first_stage(search);
    let shortlists = search_top_k_batch(&StoredRows::new(reader), scorer, queries, &first_stage)?;
    let pairs = queries.par_iter().zip(shortlists);
    pairs.map(|(query, shortlist)| rerank::rerank_shortlist(query, search, shortlist)).collect()
}

fn search_top_k_batch<'a>(
    rows: &StoredRows<'a>,
    scorer: &dyn BoundScorer,
    queries: &[ResolvedQuery<'a>],
    search: &Search,
) -> Result<Vec<Vec<ScoredRow<'a>>>> {
    let mut results: Vec<_> = queries.iter().map(|_| Vec::new()).collect();
    if search.k == 0 || rows.row_count() == 0 {
        return Ok(results);
    }
    let row_mask = (0..rows.row_count()).into_par_iter().map(|row| rows.is_allowed(row, search));
    let is_row_allowed = &row_mask.collect::<Result<Vec<_>>>()?;
    let mut unfinished: Vec<_> = (0..queries.len()).collect();
    let mut capacity = search.k.saturating_mul(2).saturating_add(EXTRA_CANDIDATES);
    while !unfinished.is_empty() {
        capacity = capacity.min(rows.row_count());
        let chunk_size = (MAX_CANDIDATES / scorer.count_candidates(rows, capacity)).max(1);
        for indices in std::mem::take(&mut unfinished).chunks(chunk_size) {
            let vectors: Vec<_> =
                indices.par_iter().map(|&index| rows.convert_query(&queries[index])).collect();
            let request = CandidateRequest { queries: &vectors, is_row_allowed, capacity };
            let lists = indices.par_iter().zip(scorer.select_candidates(rows, &request)?);
            let ranked = lists.map(|(&index, list)| rows.rank_list(&queries[index], search, list));
            for (&index, hits) in indices.iter().zip(ranked.collect::<Result<Vec<_>>>()?) {
                match hits {
                    Some(hits) => results[index] = hits,
                    None => unfinished.push(index),
                }
            }
        }
        debug_assert!(unfinished.is_empty() || capacity < rows.row_count());
        capacity = capacity.saturating_mul(CAPACITY_GROWTH);
    }
    Ok(results)
}
