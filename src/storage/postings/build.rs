//! Writing postings from a segment's histograms.

use super::features;
use super::layout::{
    DENSE_COLUMN, LEVEL_BITS, MAX_STRIPE_ROWS, PostingListEntry, RowKind, StripeHeader,
};
use super::levels::{Levels, choose_level_upper_bounds, find_max_value};
use crate::codes::Channel;
use crate::error::Result;
use crate::kernel::scan::{BLOCK_BYTES, BLOCK_ROWS, locate_nibble};
use crate::storage::paged::PagedWriter;
use crate::storage::record::{ChannelId, Extent};
use crate::storage::segment::Segment;
use crate::storage::version::Version;

/// Fewer rows are scored exactly in less time than their postings take to look up.
const MIN_ROWS: u32 = 16;
/// A bit in more than one row of this many gets a column, which scans that much faster a row.
const DENSE_RATIO: usize = 10;
/// Ends a stripe early, which bounds the memory to build it and keeps its offsets in 32 bits.
const MAX_STRIPE_POSTINGS: usize = 32 << 20;
const MAX_GAP: usize = (u16::MAX >> LEVEL_BITS) as usize;

pub(in crate::storage) fn should_build_postings(segment: &Segment) -> Result<bool> {
    Ok(segment.row_count().max(segment.read_region_count()?) >= MIN_ROWS)
}

/// Writes every stripe, and returns the file's table of contents.
pub(in crate::storage) fn write_postings(
    version: &Version,
    segment: &Segment,
    output: &mut PagedWriter,
) -> Result<Vec<u8>> {
    let mut headers = Vec::new();
    for (id, channel) in version.iter_channels() {
        if channel.has_feature_postings() {
            headers.extend(features::write_feature_tables(version, segment, id, output)?);
        }
        for row_kind in [RowKind::Models, RowKind::Regions] {
            let histograms = list_histogram_extents(segment, id, row_kind)?;
            let mut next_row = 0;
            while histograms[next_row..].iter().any(|histogram| histogram.exists()) {
                // Stripes of equal length, so that none is left with only a few rows.
                let remaining_rows = histograms.len() - next_row;
                let row_count = remaining_rows
                    .div_ceil(remaining_rows.div_ceil(MAX_STRIPE_ROWS))
                    .next_multiple_of(BLOCK_ROWS);
                let header = write_stripe(
                    version,
                    channel,
                    &histograms[next_row..][..row_count.min(remaining_rows)],
                    output,
                )?;
                let row_kind = row_kind as u32;
                let first_row = next_row as u32;
                headers.push(StripeHeader { channel: id.0, row_kind, first_row, ..header });
                next_row += header.row_count as usize;
            }
        }
    }
    Ok(bytemuck::cast_slice(&headers).to_vec())
}

/// Where each row's histogram lies; none for rows that lack the channel or are deleted.
pub(super) fn list_histogram_extents(
    segment: &Segment,
    channel: ChannelId,
    row_kind: RowKind,
) -> Result<Vec<Extent>> {
    let mut histograms = Vec::new();
    for row in 0..segment.row_count() {
        let record = segment.read_record(row)?;
        let start = histograms.len();
        match row_kind {
            RowKind::Models => histograms.push(record.locate_histogram(channel)?),
            RowKind::Regions => {
                histograms.extend(record.read_regions()?.iter().map(|(_, region)| {
                    if region.channel == channel { region.histogram } else { Extent::default() }
                }))
            }
        }
        if segment.deleted.contains(row) {
            histograms[start..].fill(Extent::default());
        }
    }
    if histograms.len() == segment.count_rows(row_kind)? as usize {
        Ok(histograms)
    } else {
        Err(segment.malformed_error())
    }
}

/// Where a bit's next posting goes.
#[derive(Clone, Copy, Default)]
struct Cursor {
    /// The index of the column, or of the sparse posting.
    index: u32,
    last_row: u16,
    is_dense: bool,
}

/// The bit frequencies and levels of the rows that fit one stripe.
struct StripeStatistics {
    row_count: usize,
    /// For each bit, the number of rows that have it.
    frequencies: Vec<u32>,
    level_upper_bounds: [u32; 16],
}

/// The postings of one stripe, in memory.
struct StripeBuilder {
    block_count: usize,
    column_count: usize,
    /// For each bit, its first and its next posting.
    starts: Vec<Cursor>,
    cursors: Vec<Cursor>,
    sparse: Vec<u16>,
    /// Filled one block of rows at a time, which stays in cache, and written column by column.
    tiles: Vec<[u8; BLOCK_BYTES]>,
}

/// Writes as many of `histograms` as fit one stripe.
fn write_stripe(
    version: &Version,
    channel: &Channel,
    histograms: &[Extent],
    output: &mut PagedWriter,
) -> Result<StripeHeader> {
    let statistics = measure_stripe(version, channel, histograms)?;
    let mut builder = StripeBuilder::new(&statistics);
    let levels = Levels::new(channel, statistics.level_upper_bounds);
    let mut row_scales = Vec::with_capacity(statistics.row_count);
    let mut bins = Vec::new();
    for (row, &extent) in histograms[..statistics.row_count].iter().enumerate() {
        version.read_histogram(extent, channel, &mut bins)?;
        row_scales.push(levels.round_up(&mut bins));
        builder.add_row(row, &bins);
    }
    let data_offset = output.append(&[], BLOCK_BYTES)?;
    builder.write_columns(output)?;
    let lists = builder.write_sparse_lists(&statistics.frequencies, data_offset, output)?;
    Ok(StripeHeader {
        row_count: statistics.row_count as u32,
        level_upper_bounds: statistics.level_upper_bounds,
        scales_offset: output.append(bytemuck::cast_slice(&row_scales), 4)?,
        lists_offset: output.append(bytemuck::cast_slice(&lists), 4)?,
        list_count: lists.len() as u64,
        data_offset,
        ..bytemuck::Zeroable::zeroed()
    })
}

fn measure_stripe(
    version: &Version,
    channel: &Channel,
    histograms: &[Extent],
) -> Result<StripeStatistics> {
    let mut frequencies = vec![0u32; channel.bits() as usize];
    let mut bins = Vec::new();
    let mut max_values = Vec::new();
    let mut posting_count = 0;
    while max_values.len() < histograms.len() && posting_count < MAX_STRIPE_POSTINGS {
        version.read_histogram(histograms[max_values.len()], channel, &mut bins)?;
        bins.iter().for_each(|&(bit, _)| frequencies[bit as usize] += 1);
        max_values.push(find_max_value(channel, &bins));
        posting_count += bins.len();
    }
    let row_count = max_values.len();
    let level_upper_bounds = choose_level_upper_bounds(channel, max_values);
    Ok(StripeStatistics { row_count, frequencies, level_upper_bounds })
}

impl StripeBuilder {
    fn new(statistics: &StripeStatistics) -> Self {
        debug_assert!(statistics.row_count <= MAX_STRIPE_ROWS);
        let block_count = statistics.row_count.div_ceil(BLOCK_ROWS);
        // A sparse list reserves space for the level-0 postings that bridge long gaps.
        let max_bridge_count = (statistics.row_count / MAX_GAP) as u32;
        let mut column_count = 0;
        let mut sparse_capacity = 0;
        let mut starts = Vec::with_capacity(statistics.frequencies.len());
        for &frequency in &statistics.frequencies {
            let is_dense = frequency as usize * DENSE_RATIO > block_count * BLOCK_ROWS;
            let next_index = if is_dense { &mut column_count } else { &mut sparse_capacity };
            starts.push(Cursor { index: *next_index, last_row: 0, is_dense });
            *next_index +=
                if is_dense { 1 } else { frequency + frequency.min(1) * max_bridge_count };
        }
        Self {
            block_count,
            column_count: column_count as usize,
            cursors: starts.clone(),
            starts,
            sparse: vec![0; sparse_capacity as usize],
            tiles: vec![[0; BLOCK_BYTES]; block_count * column_count as usize],
        }
    }

    /// Adds the level of each bit of `row`. Rows must be added in ascending order.
    fn add_row(&mut self, row: usize, levels: &[(u32, u32)]) {
        let tile = &mut self.tiles[row / BLOCK_ROWS * self.column_count..];
        let cursors = &mut self.cursors[..];
        let sparse = &mut self.sparse[..];
        let (byte, shift) = locate_nibble(row);
        for &(bit, level) in levels {
            let cursor = &mut cursors[bit as usize];
            if cursor.is_dense {
                tile[cursor.index as usize][byte] |= (level as u8) << shift;
                continue;
            }
            let mut gap = row - usize::from(cursor.last_row);
            while gap > MAX_GAP {
                sparse[cursor.index as usize] = (MAX_GAP as u16) << LEVEL_BITS;
                cursor.index += 1;
                gap -= MAX_GAP;
            }
            sparse[cursor.index as usize] = (gap as u16) << LEVEL_BITS | level as u16;
            cursor.index += 1;
            cursor.last_row = row as u16;
        }
    }

    fn write_columns(&self, output: &mut PagedWriter) -> Result<()> {
        let mut column = Vec::with_capacity(self.block_count);
        for index in 0..self.column_count {
            column.clear();
            column.extend(self.tiles[index..].iter().step_by(self.column_count));
            output.append(<[[u8; BLOCK_BYTES]]>::as_flattened(&column), BLOCK_BYTES)?;
        }
        Ok(())
    }

    /// Writes the sparse lists, and returns the entries of both those and the columns.
    fn write_sparse_lists(
        &self,
        frequencies: &[u32],
        data_offset: u64,
        output: &mut PagedWriter,
    ) -> Result<Vec<PostingListEntry>> {
        // Listing absent bits too lets a bit find its entry by index.
        let used_bit_count = frequencies.iter().filter(|&&count| count > 0).count();
        let lists_every_bit = used_bit_count * 2 > frequencies.len();
        let mut lists = Vec::new();
        for (bit, (start, end)) in (0..).zip(self.starts.iter().zip(&self.cursors)) {
            if start.is_dense {
                let offset = start.index * (self.block_count * BLOCK_BYTES) as u32;
                lists.push(PostingListEntry { bit, posting_count: DENSE_COLUMN, offset });
            } else if lists_every_bit || end.index > start.index {
                let postings = &self.sparse[start.index as usize..end.index as usize];
                let offset =
                    (output.append(bytemuck::cast_slice(postings), 2)? - data_offset) as u32;
                lists.push(PostingListEntry {
                    bit,
                    posting_count: end.index - start.index,
                    offset,
                });
            }
        }
        Ok(lists)
    }
}
