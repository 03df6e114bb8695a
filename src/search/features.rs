//! Finding the models that have features with exactly the codes of a query's features.

use std::collections::BinaryHeap;

use super::filter::Filter;
use super::options::Search;
use crate::codes::SparseCodes;
use crate::error::{Error, Result};
use crate::storage::{FeatureTable, VersionReader, compute_code_key};

/// The occurrences that [`CodeSelection::Rarest`] visits, so that its work hardly grows with the
/// database.
const MAX_RARE_OCCURRENCES: usize = 400_000;
/// A query's later repeats of a code add work and nothing to the score.
const MAX_QUERY_REPEATS: usize = 3;

/// Which of a query's codes are looked up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CodeSelection {
    All,
    /// The rarest, within [`MAX_RARE_OCCURRENCES`]; all of them if those find no model.
    Rarest,
}

/// A model that shares codes with a query.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FeatureHit {
    /// The model's key.
    pub key: String,
    /// Over the shared codes, the sum of `sqrt(n / (1 + total))`, where `n` of the model's features
    /// and `total` of the database's have the code. It has no upper limit.
    pub score: f64,
    /// The pairs of features that have one code.
    pub matches: Vec<FeatureMatch>,
}

/// A feature of a query and one of a model that have the same code.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FeatureMatch {
    /// The index of the query's code.
    pub query: u32,
    /// The index of the model's feature.
    pub feature: u32,
    /// How many features of the database have this code.
    pub collection_frequency: u32,
}

/// A table, and its entries under each of the query's keys.
struct TableEntries<'a> {
    segment_index: usize,
    table: &'a FeatureTable<'a>,
    entries_by_key: Vec<&'a [u32]>,
}

/// The stored occurrences of a query's distinct keys.
struct Occurrences<'a> {
    reader: VersionReader<'a>,
    tables: Vec<TableEntries<'a>>,
    /// For each key, its occurrences in the whole database.
    counts: Vec<usize>,
}

struct RankedModel<'a> {
    score: f64,
    key: &'a str,
    segment_index: usize,
    row: usize,
}

pub(crate) fn find_feature_hits(
    reader: VersionReader<'_>,
    channel: &str,
    codes: &SparseCodes,
    search: &Search,
    selection: CodeSelection,
) -> Result<Vec<FeatureHit>> {
    search.reject_rerank("feature")?;
    if search.min_score.is_nan() || search.min_score < 0.0 {
        let cause = format!("{} is not a minimum score of 0 or more", search.min_score);
        return Err(Error::invalid("min_score", cause));
    }
    let (id, channel) = reader.find_channel(Some(channel))?;
    if !channel.has_feature_postings() {
        let cause = format!("{:?} was made without feature postings", channel.name());
        return Err(Error::invalid("channel", cause));
    }
    channel.check_bit(codes.flat().iter().fold(0, |max_bit, &bit| bit.max(max_bit)))?;
    // Each probe holds a key in its high half and the index of the query's code in its low half.
    let to_probe =
        |(code, index): (&[u32], u64)| Some(u64::from(compute_code_key(code)?) << 32 | index);
    let mut probes: Vec<u64> = codes.iter().zip(0..).filter_map(to_probe).collect();
    probes.sort_unstable();
    let probes_by_key: Vec<&[u64]> = probes.chunk_by(|a, b| a >> 32 == b >> 32).collect();
    let keys: Vec<u32> = probes_by_key.iter().map(|probes| (probes[0] >> 32) as u32).collect();

    let tables = reader.iter_segments().map(|segment| segment.read_feature_tables(id));
    let tables = tables.collect::<Result<Vec<_>>>()?;
    let occurrences = Occurrences::find(reader, &tables, &keys)?;
    let total_count: usize = occurrences.counts.iter().sum();
    if selection == CodeSelection::Rarest && total_count > MAX_RARE_OCCURRENCES {
        let rare_keys = select_rare_keys(&occurrences.count_matching(search.filter.as_ref())?);
        let models = occurrences.rank_models(&rare_keys, search)?;
        if !models.is_empty() {
            return Ok(occurrences.collect_hits(&models, &rare_keys, &probes_by_key));
        }
    }
    let stored_keys: Vec<_> = (0..keys.len()).filter(|&key| occurrences.counts[key] > 0).collect();
    let models = occurrences.rank_models(&stored_keys, search)?;
    Ok(occurrences.collect_hits(&models, &stored_keys, &probes_by_key))
}

/// Returns the ascending indices of the rarest keys whose `counts` fit the limit together.
fn select_rare_keys(counts: &[usize]) -> Vec<usize> {
    let mut keys: Vec<usize> = (0..counts.len()).filter(|&key| counts[key] > 0).collect();
    keys.sort_unstable_by_key(|&key| (counts[key], key));
    let mut total_count = 0;
    keys.retain(|&key| {
        total_count += counts[key];
        total_count <= MAX_RARE_OCCURRENCES
    });
    keys.sort_unstable();
    keys
}

/// Returns one copy of `value` for each row of each segment.
fn build_row_table<T: Clone>(reader: VersionReader<'_>, value: T) -> Vec<Vec<T>> {
    reader
        .iter_segments()
        .map(|segment| vec![value.clone(); segment.row_count() as usize])
        .collect()
}

impl<'a> Occurrences<'a> {
    fn find(
        reader: VersionReader<'a>,
        tables_by_segment: &'a [Vec<FeatureTable<'a>>],
        keys: &[u32],
    ) -> Result<Self> {
        let mut occurrences = Self { reader, tables: Vec::new(), counts: vec![0; keys.len()] };
        for (segment_index, tables) in tables_by_segment.iter().enumerate() {
            for table in tables {
                let entries_by_key = table.find_entries(keys)?;
                for (count, entries) in occurrences.counts.iter_mut().zip(&entries_by_key) {
                    *count += entries.len();
                }
                occurrences.tables.push(TableEntries { segment_index, table, entries_by_key });
            }
        }
        Ok(occurrences)
    }

    /// For each key, counts its occurrences in the models that match `filter`.
    fn count_matching(&self, filter: Option<&Filter>) -> Result<Vec<usize>> {
        let Some(filter) = filter else { return Ok(self.counts.clone()) };
        let mut is_match = build_row_table(self.reader, false);
        for (segment, is_match) in self.reader.iter_segments().zip(&mut is_match) {
            for row in segment.live_rows() {
                is_match[row as usize] = filter.matches_record(&segment.read_record(row)?)?;
            }
        }
        let mut counts = vec![0; self.counts.len()];
        for TableEntries { segment_index, table, entries_by_key } in &self.tables {
            let is_match = &is_match[*segment_index];
            for (count, entries) in counts.iter_mut().zip(entries_by_key) {
                let rows = entries.iter().map(|&entry| table.decode_location(entry).0 as usize);
                *count += rows.filter(|&row| is_match.get(row) == Some(&true)).count();
            }
        }
        Ok(counts)
    }

    /// Returns each row's score from the keys with these indices.
    fn accumulate_scores(&self, keys: &[usize]) -> Result<Vec<Vec<f32>>> {
        let mut scores = build_row_table(self.reader, 0f32);
        let weights: Vec<f32> =
            keys.iter().map(|&key| 1.0 / (1 + self.counts[key]) as f32).collect();
        for TableEntries { segment_index, table, entries_by_key } in &self.tables {
            let segment = self.reader.get_segment(*segment_index);
            let segment_scores = &mut scores[*segment_index];
            for (&key, weight) in keys.iter().zip(&weights) {
                let entries = entries_by_key[key];
                for run in entries
                    .chunk_by(|&a, &b| table.decode_location(a).0 == table.decode_location(b).0)
                {
                    let total = segment_scores.get_mut(table.decode_location(run[0]).0 as usize);
                    *total.ok_or_else(|| segment.malformed_error())? +=
                        (run.len() as f32 * weight).sqrt();
                }
            }
        }
        Ok(scores)
    }

    /// Returns the best `search.k` models by their score from `keys`, ties by key.
    fn rank_models(&self, keys: &[usize], search: &Search) -> Result<Vec<RankedModel<'a>>> {
        let mut candidates = BinaryHeap::new();
        for (segment_index, row_scores) in self.accumulate_scores(keys)?.iter().enumerate() {
            let rows = row_scores.iter().enumerate().filter(|(_, total)| **total > 0.0);
            candidates.extend(rows.map(|(row, total)| (total.to_bits(), segment_index, row)));
        }
        let mut models: Vec<RankedModel<'a>> = Vec::new();
        while let Some((bits, segment_index, row)) = candidates.pop() {
            let score = f64::from(f32::from_bits(bits));
            let is_tie = models.last().is_some_and(|last| last.score == score);
            if score < search.min_score || models.len() >= search.k && !is_tie {
                break;
            }
            let segment = self.reader.get_segment(segment_index);
            if segment.is_deleted(row as u32) {
                continue;
            }
            let record = segment.read_record(row as u32)?;
            if search.filter.as_ref().map_or(Ok(true), |filter| filter.matches_record(&record))? {
                models.push(RankedModel { score, key: record.key, segment_index, row });
            }
        }
        models.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| a.key.cmp(b.key)));
        models.truncate(search.k);
        Ok(models)
    }

    /// Pairs the features of `models` with the query's, for the keys with these indices.
    fn collect_hits(
        &self,
        models: &[RankedModel<'_>],
        keys: &[usize],
        probes_by_key: &[&[u64]],
    ) -> Vec<FeatureHit> {
        let mut hit_indices = build_row_table(self.reader, u32::MAX);
        let mut hits = Vec::with_capacity(models.len());
        for (hit_index, model) in (0..).zip(models) {
            hit_indices[model.segment_index][model.row] = hit_index;
            let key = model.key.to_owned();
            hits.push(FeatureHit { key, score: model.score, matches: Vec::new() });
        }
        for TableEntries { segment_index, table, entries_by_key } in &self.tables {
            for &key in keys {
                let holders = u32::try_from(self.counts[key]).unwrap_or(u32::MAX);
                for (row, feature) in
                    entries_by_key[key].iter().map(|&entry| table.decode_location(entry))
                {
                    let hit_index = hit_indices[*segment_index][row as usize];
                    let Some(hit) = hits.get_mut(hit_index as usize) else { continue };
                    let probes = probes_by_key[key].iter().take(MAX_QUERY_REPEATS);
                    hit.matches.extend(probes.map(|&probe| FeatureMatch {
                        query: probe as u32,
                        feature,
                        collection_frequency: holders,
                    }));
                }
            }
        }
        hits
    }
}
