//! Searching a snapshot.

use std::borrow::Cow;

use shapedb::{FeatureHit, Histogram, Hit, Search};

use crate::arguments::{Growable, parse_flags, read_array, read_objects, read_options};
use crate::arguments::{read_struct, require};
use crate::channel::find_channel;
use crate::features::shapedb_features;
use crate::filter::shapedb_filter;
use crate::histogram::shapedb_histogram;
use crate::hits::{shapedb_feature_match, shapedb_hit, shapedb_hit_lists, shapedb_hits};
use crate::object::{Arena, return_struct};
use crate::snapshot::shapedb_snapshot;
use crate::status::{Failure, Result, shapedb_status};
use shapedb_search_flag::*;

/// The bits of shapedb_search_options.flags. A search refuses a flag that does not apply to it.
#[repr(C)]
#[cfg_attr(not(feature = "archive"), allow(dead_code))]
pub enum shapedb_search_flag {
    /// Whole-model search: reorders the hits by diffusion over their nearest neighbors.
    SHAPEDB_SEARCH_RERANK = 1,
    /// Feature search: uses only the rarest codes, in a time that hardly grows with the database.
    SHAPEDB_SEARCH_RARE_CODES = 2,
    /// Part and scene search: the query has the same size as the model.
    SHAPEDB_SEARCH_SAME_SCALE = 4,
    /// Faster in a large database. A few hits may be missed, but every returned score is exact.
    SHAPEDB_SEARCH_APPROXIMATE = 8,
}

/// The settings of any search.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct shapedb_search_options {
    /// sizeof(shapedb_search_options).
    pub struct_size: usize,
    /// Optional: only models that match are ranked.
    pub filter: *const shapedb_filter,
    /// Hits that score less are left out.
    pub min_score: f64,
    /// A combination of shapedb_search_flag.
    pub flags: u64,
}

// SAFETY: it has only numbers and raw pointers, and ends with a 64-bit field.
unsafe impl Growable for shapedb_search_options {}

/// Returns the search, and whether `extra_flag`, which only the calling search accepts, is set.
pub(crate) unsafe fn read_search_with_flag(
    k: usize,
    options: *const shapedb_search_options,
    extra_flag: Option<shapedb_search_flag>,
) -> Result<(Search, bool)> {
    let options = read_options("options", options)?;
    let known_flags = [
        SHAPEDB_SEARCH_RERANK as u64,
        SHAPEDB_SEARCH_APPROXIMATE as u64,
        extra_flag.map_or(0, |flag| flag as u64),
    ];
    let [rerank, approximate, has_extra_flag] = parse_flags(options.flags, known_flags)?;
    let mut search = Search::from(k);
    search.min_score = options.min_score;
    search.filter = options.filter.as_ref().map(|filter| filter.0.clone());
    search.rerank = rerank;
    search.approximate = approximate;
    Ok((search, has_extra_flag))
}

unsafe fn read_search(k: usize, options: *const shapedb_search_options) -> Result<Search> {
    Ok(read_search_with_flag(k, options, None)?.0)
}

/// Borrows a query of one histogram, and copies one of several.
unsafe fn read_query<'a>(histograms: &[*const shapedb_histogram]) -> Result<Cow<'a, [Histogram]>> {
    if let [histogram] = *histograms {
        return Ok(Cow::Borrowed(require("histograms", histogram.as_ref())?.0.as_ref()));
    }
    read_objects("histograms", histograms.as_ptr(), histograms.len(), |item| item.0.clone())
        .map(Cow::Owned)
}

fn convert_hits(arena: &mut Arena, hits: Vec<Hit>) -> shapedb_hits {
    shapedb_hits::new(arena, hits, |arena, hit| shapedb_hit::new(arena, hit.key, hit.score))
}

fn convert_feature_hit(arena: &mut Arena, hit: FeatureHit) -> shapedb_hit {
    let matches = hit.matches.iter().map(|pair| shapedb_feature_match {
        query_index: pair.query,
        feature_index: pair.feature,
        collection_frequency: pair.collection_frequency,
    });
    shapedb_hit {
        match_count: matches.len(),
        matches: arena.store_array(matches.collect()),
        ..shapedb_hit::new(arena, hit.key, hit.score)
    }
}

/// Returns the `k` models that are most similar to a query, which is one histogram or one for each
/// of several channels. Without flags the result is exact, with ties in order of key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_snapshot_search(
    snapshot: Option<&shapedb_snapshot>,
    histograms: *const *const shapedb_histogram,
    histogram_count: usize,
    k: usize,
    options: *const shapedb_search_options,
    hits: *mut *mut shapedb_hits,
) -> shapedb_status {
    return_struct(hits, |arena| {
        let snapshot = &require("snapshot", snapshot)?.0;
        let query = read_query(read_array("histograms", histograms, histogram_count)?)?;
        Ok(convert_hits(arena, snapshot.search(&query, read_search(k, options)?)?))
    })
}

/// shapedb_snapshot_search for a batch, on all worker threads. Each query is
/// `histograms_per_query` consecutive elements of `histograms`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_snapshot_search_many(
    snapshot: Option<&shapedb_snapshot>,
    histograms: *const *const shapedb_histogram,
    histogram_count: usize,
    histograms_per_query: usize,
    k: usize,
    options: *const shapedb_search_options,
    hit_lists: *mut *mut shapedb_hit_lists,
) -> shapedb_status {
    return_struct(hit_lists, |arena| {
        let snapshot = &require("snapshot", snapshot)?.0;
        if histogram_count.checked_rem(histograms_per_query) != Some(0) {
            let cause = format!("{histograms_per_query} does not divide {histogram_count}");
            return Err(Failure::invalid("histograms_per_query", cause));
        }
        let queries =
            read_array("histograms", histograms, histogram_count)?.chunks(histograms_per_query);
        let queries = queries.map(|query| read_query(query)).collect::<Result<Vec<_>>>()?;
        let lists = snapshot.search_many(&queries, read_search(k, options)?)?;
        Ok(shapedb_hit_lists { count: lists.len(), items: arena.store_list(lists, convert_hits) })
    })
}

/// Returns exactly the `k` named regions that are most similar to `histogram`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_snapshot_search_regions(
    snapshot: Option<&shapedb_snapshot>,
    histogram: Option<&shapedb_histogram>,
    k: usize,
    options: *const shapedb_search_options,
    hits: *mut *mut shapedb_hits,
) -> shapedb_status {
    return_struct(hits, |arena| {
        let query = &require("histogram", histogram)?.0;
        let hits =
            require("snapshot", snapshot)?.0.search_regions(query, read_search(k, options)?)?;
        Ok(shapedb_hits::new(arena, hits, |arena, hit| shapedb_hit {
            region_name: arena.store_text(hit.region),
            ..shapedb_hit::new(arena, hit.key, hit.score)
        }))
    })
}

/// Returns, for the `k` best models, the ball of each that is most similar to `histogram`. It
/// tries a sample of balls, and each score is exact for its ball.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_snapshot_search_balls(
    snapshot: Option<&shapedb_snapshot>,
    histogram: Option<&shapedb_histogram>,
    k: usize,
    options: *const shapedb_search_options,
    hits: *mut *mut shapedb_hits,
) -> shapedb_status {
    return_struct(hits, |arena| {
        let query = &require("histogram", histogram)?.0;
        let hits =
            require("snapshot", snapshot)?.0.search_balls(query, read_search(k, options)?)?;
        Ok(shapedb_hits::new(arena, hits, |arena, hit| shapedb_hit {
            center: hit.center,
            radius: hit.radius,
            ..shapedb_hit::new(arena, hit.key, hit.score)
        }))
    })
}

/// Returns the `k` best models that have some of the codes of `features`, with the matching pairs.
/// Rare codes score more. The channel needs SHAPEDB_CHANNEL_FEATURE_POSTINGS.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_snapshot_search_features(
    snapshot: Option<&shapedb_snapshot>,
    features: *const shapedb_features,
    k: usize,
    options: *const shapedb_search_options,
    hits: *mut *mut shapedb_hits,
) -> shapedb_status {
    return_struct(hits, |arena| {
        let snapshot = &require("snapshot", snapshot)?.0;
        let features = read_struct("features", features)?;
        let channel = find_channel(snapshot, features.channel)?.name();
        let codes = features.read_codes()?;
        let hits = match read_search_with_flag(k, options, Some(SHAPEDB_SEARCH_RARE_CODES))? {
            (search, true) => snapshot.search_rare_features(channel, &codes, search),
            (search, false) => snapshot.search_features(channel, &codes, search),
        };
        Ok(shapedb_hits::new(arena, hits?, convert_feature_hit))
    })
}
