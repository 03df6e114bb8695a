//! Postings of single features: which features of which rows have a given code.
//!
//! A code is hashed to `KEY_BITS`. The high bits pick a bucket, and the rest share a `u32` with the
//! row and the feature's index. The key's width is fixed, so results do not depend on how rows
//! are partitioned into tables.

use std::ops::Range;

use super::layout::{FEATURE_TABLE_KIND, StripeHeader};
use crate::error::Result;
use crate::random::Random;
use crate::storage::paged::{PagedFile, PagedWriter};
use crate::storage::record::ChannelId;
use crate::storage::segment::Segment;
use crate::storage::version::Version;

/// Two less than an entry's width, which gives a bucket about four entries.
const KEY_BITS: u32 = 30;
/// The widest row and feature index together; it bounds the memory to build a table.
const MAX_LOCATION_BITS: u32 = 24;

/// Returns the hash key of a code, or `None` for an empty code.
pub(crate) fn compute_code_key(code: &[u32]) -> Option<u32> {
    let hash = code.iter().fold(0, |hash, &bit| Random::new(hash ^ u64::from(bit)).next_u64());
    (!code.is_empty()).then_some((hash >> (64 - KEY_BITS)) as u32)
}

/// Which rows a table holds, and how its entries divide their bits.
#[derive(Clone, Copy)]
struct FeatureTableLayout {
    first_row: u32,
    row_count: u32,
    feature_bits: u32,
}

impl FeatureTableLayout {
    fn location_bits(self) -> u32 {
        (compute_index_width(self.row_count) + self.feature_bits).max(32 - KEY_BITS)
    }

    fn bucket_count(self) -> usize {
        1 << (self.location_bits() + KEY_BITS - 32)
    }

    #[inline]
    fn get_bucket(self, key: u32) -> usize {
        (key >> (32 - self.location_bits())) as usize
    }
}

fn compute_index_width(count: u32) -> u32 {
    u32::BITS - count.saturating_sub(1).leading_zeros()
}

/// The features of consecutive rows, by key.
pub(crate) struct FeatureTable<'a> {
    layout: FeatureTableLayout,
    storage: TableStorage<'a>,
}

enum TableStorage<'a> {
    Mapped(&'a PagedFile, &'a StripeHeader),
    Built { starts: Vec<u32>, entries: Vec<u32> },
}

impl Segment {
    /// Returns the tables of a channel that has feature postings. For a segment too small to have
    /// a postings file, they are built in memory.
    pub fn read_feature_tables(
        &self,
        version: &Version,
        id: ChannelId,
    ) -> Result<Vec<FeatureTable<'_>>> {
        let Some(file) = self.postings.as_deref() else {
            let layouts = plan_table_layouts(self, id)?.into_iter();
            return layouts.map(|layout| build_table(version, self, id, layout)).collect();
        };
        let mut tables = Vec::new();
        for header in file.read_table_of_contents::<StripeHeader>()? {
            if header.channel != id.0 || header.row_kind != FEATURE_TABLE_KIND {
                continue;
            }
            let StripeHeader { first_row, row_count, .. } = *header;
            // A feature table has no levels, and stores this width in their field.
            let feature_bits = header.level_upper_bounds[0].min(u32::BITS);
            let layout = FeatureTableLayout { first_row, row_count, feature_bits };
            if first_row.saturating_add(row_count) > self.row_count()
                || layout.location_bits() > MAX_LOCATION_BITS
            {
                return Err(file.corruption_error("a feature table does not fit its segment"));
            }
            tables.push(FeatureTable { layout, storage: TableStorage::Mapped(file, header) });
        }
        Ok(tables)
    }
}

impl FeatureTable<'_> {
    /// The entries under each key. Going over all keys twice lets their cache misses overlap.
    pub fn find_entries(&self, keys: &[u32]) -> Result<Vec<&[u32]>> {
        let mut buckets = Vec::with_capacity(keys.len());
        let location_bits = self.layout.location_bits();
        for &key in keys {
            buckets.push(self.read_bucket_range(self.layout.get_bucket(key))?);
        }
        let mut lists = Vec::with_capacity(keys.len());
        for (&key, bucket) in keys.iter().zip(buckets) {
            let entries = self.read_entries(bucket)?;
            let first_entry = key << location_bits;
            let count_below = |limit| match entries.len() {
                ..16 => entries.iter().filter(|&&entry| u64::from(entry) < limit).count(),
                _ => entries.partition_point(|&entry| u64::from(entry) < limit),
            };
            let range = count_below(first_entry.into())
                ..count_below(u64::from(first_entry) + (1 << location_bits));
            lists.push(entries.get(range).unwrap_or_default());
        }
        Ok(lists)
    }

    /// An entry's row in the segment, and its feature. Both are unchecked.
    #[inline]
    pub fn decode_location(&self, entry: u32) -> (u32, u32) {
        let FeatureTableLayout { first_row, feature_bits, .. } = self.layout;
        let location = entry & ((1 << self.layout.location_bits()) - 1);
        (first_row.wrapping_add(location >> feature_bits), location & ((1 << feature_bits) - 1))
    }

    #[inline]
    fn read_bucket_range(&self, bucket: usize) -> Result<Range<u32>> {
        let pair = match &self.storage {
            TableStorage::Mapped(file, header) => {
                file.read_array(header.lists_offset.saturating_add(4 * bucket as u64), 2)?
            }
            TableStorage::Built { starts, .. } => &starts[bucket..],
        };
        Ok(pair[0]..pair[1])
    }

    #[inline]
    fn read_entries(&self, Range { start, end }: Range<u32>) -> Result<&[u32]> {
        match &self.storage {
            TableStorage::Mapped(file, header) => {
                let offset = header.data_offset.saturating_add(4 * u64::from(start));
                file.read_array(offset, end.wrapping_sub(start).into())
            }
            TableStorage::Built { entries, .. } => Ok(&entries[start as usize..end as usize]),
        }
    }
}

/// Partitions a segment's rows into tables, leaving out those that would be empty.
fn plan_table_layouts(segment: &Segment, id: ChannelId) -> Result<Vec<FeatureTableLayout>> {
    let mut layouts: Vec<FeatureTableLayout> = Vec::new();
    for row in segment.live_rows() {
        let Some(entry) = segment.read_record(row)?.find_codes(id)? else { continue };
        let feature_bits = compute_index_width(entry.feature_count as u32);
        let extended = layouts.last().map(|last| FeatureTableLayout {
            row_count: row + 1 - last.first_row,
            feature_bits: feature_bits.max(last.feature_bits),
            ..*last
        });
        match (extended, layouts.last_mut()) {
            (Some(extended), Some(last)) if extended.location_bits() <= MAX_LOCATION_BITS => {
                *last = extended
            }
            _ if feature_bits > MAX_LOCATION_BITS => return Err(segment.malformed_error()),
            _ => layouts.push(FeatureTableLayout { first_row: row, row_count: 1, feature_bits }),
        }
    }
    Ok(layouts)
}

/// Returns the key and the index of each feature of `row`, or nothing if the row is deleted.
fn read_feature_keys(
    version: &Version,
    segment: &Segment,
    id: ChannelId,
    row: u32,
) -> Result<Vec<[u32; 2]>> {
    if segment.deleted.contains(row) {
        return Ok(Vec::new());
    }
    let Some(entry) = segment.read_record(row)?.find_codes(id)? else { return Ok(Vec::new()) };
    let codes = version.read_codes(&entry)?;
    if codes.len() as u64 != entry.feature_count {
        return Err(segment.malformed_error());
    }
    let indexed_codes = codes.iter().zip(0..);
    Ok(indexed_codes.filter_map(|(code, index)| Some([compute_code_key(code)?, index])).collect())
}

fn build_table<'a>(
    version: &Version,
    segment: &Segment,
    id: ChannelId,
    layout: FeatureTableLayout,
) -> Result<FeatureTable<'a>> {
    // Sorted by the key's top byte first, so that each later step works within the cache.
    let mut bins = vec![Vec::new(); 256];
    for row in 0..layout.row_count {
        for [key, feature] in read_feature_keys(version, segment, id, layout.first_row + row)? {
            let location = row << layout.feature_bits | feature;
            bins[(key >> (KEY_BITS - 8)) as usize].push(u64::from(key) << 32 | u64::from(location));
        }
    }
    let mut starts = vec![0; layout.bucket_count() + 1];
    let mut entries = Vec::with_capacity(bins.iter().map(Vec::len).sum());
    for mut bin in bins {
        bin.sort_unstable();
        for pair in bin {
            let key = (pair >> 32) as u32;
            starts[layout.get_bucket(key) + 1] += 1;
            entries.push(key << layout.location_bits() | pair as u32);
        }
    }
    (1..starts.len()).for_each(|bucket| starts[bucket] += starts[bucket - 1]);
    Ok(FeatureTable { layout, storage: TableStorage::Built { starts, entries } })
}

/// Writes a channel's tables, and returns their headers.
pub(super) fn write_feature_tables(
    version: &Version,
    segment: &Segment,
    id: ChannelId,
    output: &mut PagedWriter,
) -> Result<Vec<StripeHeader>> {
    let mut headers = Vec::new();
    for layout in plan_table_layouts(segment, id)? {
        let FeatureTableLayout { first_row, row_count, feature_bits } = layout;
        let mut level_upper_bounds = [0; 16];
        level_upper_bounds[0] = feature_bits;
        if let TableStorage::Built { starts, entries } =
            build_table(version, segment, id, layout)?.storage
        {
            headers.push(StripeHeader {
                channel: id.0,
                row_kind: FEATURE_TABLE_KIND,
                first_row,
                row_count,
                level_upper_bounds,
                scales_offset: 0,
                lists_offset: output.append(bytemuck::cast_slice(&starts), 4)?,
                list_count: starts.len() as u64,
                data_offset: output.append(bytemuck::cast_slice(&entries), 4)?,
            });
        }
    }
    Ok(headers)
}

/// Whether the tables are in order and hold the features of every live row, and no others of it.
pub(super) fn verify_feature_tables(
    version: &Version,
    segment: &Segment,
    id: ChannelId,
) -> Result<bool> {
    let hash_feature = |[key, feature]: [u32; 2]| {
        Random::new(u64::from(key) << 32 | u64::from(feature)).next_u64()
    };
    let mut digests = vec![0u64; segment.row_count() as usize];
    for table in segment.read_feature_tables(version, id)? {
        let location_bits = table.layout.location_bits();
        for bucket in 0..table.layout.bucket_count() {
            let entries = table.read_entries(table.read_bucket_range(bucket)?)?;
            if !entries.is_sorted() {
                return Ok(false);
            }
            for &entry in entries {
                let (row, feature) = table.decode_location(entry);
                let Some(digest) = digests.get_mut(row as usize) else { return Ok(false) };
                let key = (bucket as u32) << (32 - location_bits) | entry >> location_bits;
                *digest = digest.wrapping_add(hash_feature([key, feature]));
            }
        }
    }
    for row in segment.live_rows() {
        let expected = read_feature_keys(version, segment, id, row)?.into_iter().map(hash_feature);
        if expected.fold(0, u64::wrapping_add) != digests[row as usize] {
            return Ok(false);
        }
    }
    Ok(true)
}
