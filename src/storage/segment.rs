//! A run of records, sorted by key, with the rows that have since been deleted.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use roaring::RoaringBitmap;

use super::codec::{pack_bitmap, unpack_bitmap};
use super::encoding::ByteReader;
use super::manifest::SegmentEntry;
use super::paged::{PagedFile, PagedWriter};
use super::record::{Extent, Record, RecordView};
use super::scope::{INTERNAL_KEY_PREFIX, Scope};
use crate::error::Result;

/// An entry of the row table, which has one more entry to mark the end of the last record.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct RowEntry {
    record_offset: u64,
    /// The number of named regions in all preceding rows.
    first_region: u64,
}

pub(super) const ROW_ENTRY_BYTES: u64 = size_of::<RowEntry>() as u64;

#[derive(Clone)]
pub(crate) struct Segment {
    /// Its `deleted` is out of date; see `current_entry`.
    pub(super) entry: Arc<SegmentEntry>,
    pub(super) file: Arc<PagedFile>,
    pub(super) postings: Option<Arc<PagedFile>>,
    pub deleted: RoaringBitmap,
    /// The rows of internal models, which are consecutive because their keys have one prefix.
    internal_rows: Range<u32>,
}

impl Segment {
    pub(super) fn new(
        entry: SegmentEntry,
        file: Arc<PagedFile>,
        postings: Option<Arc<PagedFile>>,
    ) -> Result<Self> {
        let deleted = unpack_bitmap(ByteReader { remaining: &entry.deleted, path: &file.path })?;
        let table = entry.table.length;
        let fits_file = (ROW_ENTRY_BYTES..=file.raw.len() as u64).contains(&table)
            && entry.index_bytes <= file.raw.len() as u64;
        let mut segment =
            Self { entry: Arc::new(entry), file, postings, deleted, internal_rows: 0..0 };
        if !fits_file
            || segment.deleted.max().is_some_and(|last_deleted| last_deleted >= segment.row_count())
        {
            return Err(segment.file.corruption_error("the segment does not match the catalogue"));
        }
        segment.internal_rows = segment.find_internal_rows();
        Ok(segment)
    }

    /// The keys are not checked, so that a damaged segment can still be opened and salvaged. Damage
    /// does not produce the prefix, and a record is checked whenever it is read.
    fn find_internal_rows(&self) -> Range<u32> {
        let count_rows_while = |predicate: &dyn Fn(&str) -> bool| {
            let mut low = 0;
            let mut high = self.row_count();
            while low < high {
                // Most segments have no internal model, which their first key shows.
                let middle = if low == 0 { 0 } else { low.midpoint(high) };
                if self.read_unchecked_key(middle).is_some_and(|key| predicate(&key)) {
                    low = middle + 1;
                } else {
                    high = middle;
                }
            }
            low
        };
        let start = count_rows_while(&|key| key < INTERNAL_KEY_PREFIX);
        start..count_rows_while(&|key| {
            key < INTERNAL_KEY_PREFIX || key.starts_with(INTERNAL_KEY_PREFIX)
        })
    }

    /// Returns whether `row` is not deleted, and is in `scope`.
    #[inline]
    pub fn is_visible(&self, row: u32, scope: Scope) -> bool {
        scope.includes_row(row, &self.internal_rows) && !self.deleted.contains(row)
    }

    pub fn list_visible_rows(&self, scope: Scope) -> impl Iterator<Item = u32> {
        (0..self.row_count()).filter(move |&row| self.is_visible(row, scope))
    }

    pub fn count_visible_rows(&self, scope: Scope) -> usize {
        let deleted_count = self.deleted.range_cardinality(self.internal_rows.clone());
        let internal_count = self.internal_rows.len() - deleted_count as usize;
        match scope {
            Scope::Public => self.live_row_count() - internal_count,
            Scope::Internal => internal_count,
            Scope::All => self.live_row_count(),
        }
    }

    /// Appends records, which must come in key order, and their table.
    pub(super) fn write<'a>(
        output: &mut PagedWriter,
        file: u64,
        records: impl Iterator<Item = &'a mut Record>,
    ) -> Result<SegmentEntry> {
        let start = output.length();
        let mut regions = 0;
        let mut table = Vec::<RowEntry>::new();
        let mut referenced_files = BTreeSet::new();
        let mut bytes = Vec::new();
        for record in records {
            bytes.clear();
            record.encode(&mut bytes);
            table
                .push(RowEntry { record_offset: output.append(&bytes, 1)?, first_region: regions });
            regions += record.regions.len() as u64;
            referenced_files.extend(record.extents().map(|(_, extent)| extent.file));
        }
        table.push(RowEntry { record_offset: output.length(), first_region: regions });
        let table: &[u8] = bytemuck::cast_slice(&table);
        let offset = output.append(table, 8)?;
        Ok(SegmentEntry {
            table: Extent { file, offset, length: table.len() as u64 },
            index_bytes: output.length() - start,
            postings: 0,
            deleted: pack_bitmap(&RoaringBitmap::new()),
            referenced_files: referenced_files.into_iter().collect(),
        })
    }

    pub(super) fn current_entry(&self) -> SegmentEntry {
        SegmentEntry { deleted: pack_bitmap(&self.deleted), ..(*self.entry).clone() }
    }

    pub(super) fn file_number(&self) -> u64 {
        self.entry.table.file
    }

    /// Rows, deleted or not.
    pub fn row_count(&self) -> u32 {
        (self.entry.table.length / ROW_ENTRY_BYTES - 1) as u32
    }

    pub fn live_row_count(&self) -> usize {
        self.row_count() as usize - self.deleted.len() as usize
    }

    pub fn live_rows(&self) -> impl Iterator<Item = u32> {
        (0..self.row_count()).filter(|&row| !self.deleted.contains(row))
    }

    #[inline]
    fn read_row_table(&self, first_row: u32, count: u64) -> Result<&[RowEntry]> {
        let byte_offset = u64::from(first_row) * ROW_ENTRY_BYTES;
        self.file.read_array(self.entry.table.offset.saturating_add(byte_offset), count)
    }

    #[inline]
    fn get_record_reader(&self, row: u32) -> Result<ByteReader<'_>> {
        let table = self.read_row_table(row, 2)?;
        self.file.get_reader(
            table[0].record_offset,
            table[1].record_offset.wrapping_sub(table[0].record_offset),
        )
    }

    #[inline]
    pub fn read_record(&self, row: u32) -> Result<RecordView<'_>> {
        RecordView::new(self.get_record_reader(row)?)
    }

    /// The live row that has a key.
    pub fn find_row(&self, key: &str) -> Result<Option<u32>> {
        let mut low = 0;
        let mut high = self.row_count();
        while low < high {
            let middle = low.midpoint(high);
            match self.get_record_reader(middle)?.read_bytes()?.cmp(key.as_bytes()) {
                Ordering::Less => low = middle + 1,
                Ordering::Greater => high = middle,
                Ordering::Equal => return Ok((!self.deleted.contains(middle)).then_some(middle)),
            }
        }
        Ok(None)
    }

    /// The named regions of all rows. They are numbered by row, then by name.
    pub fn read_region_count(&self) -> Result<u32> {
        // A region takes several bytes of its record, so more than the bytes cannot be true.
        let count = self.read_row_table(self.row_count(), 1)?[0].first_region;
        let count = u32::try_from(count).ok().filter(|_| count <= self.entry.index_bytes);
        count.ok_or_else(|| {
            self.file.corruption_error("the region count exceeds the segment's size")
        })
    }

    /// Returns the row of the model that has `region`, and the region's index in that model.
    pub fn locate_region(&self, region: u32) -> Result<(u32, usize)> {
        let table = self.read_row_table(0, self.row_count().into())?;
        let end = table.partition_point(|entry| entry.first_region <= region.into());
        let row = end.checked_sub(1).ok_or_else(|| self.malformed_error())?;
        let index = u64::from(region).checked_sub(table[row].first_region);
        Ok((row as u32, index.ok_or_else(|| self.malformed_error())? as usize))
    }

    pub fn malformed_error(&self) -> crate::error::Error {
        self.file.corruption_error("the segment's records contradict one another")
    }

    /// A key read with no check, only to name a model that corruption has made unreadable.
    pub(super) fn read_unchecked_key(&self, row: u32) -> Option<String> {
        let offset = usize::try_from(self.entry.table.offset)
            .ok()?
            .checked_add(row as usize * ROW_ENTRY_BYTES as usize)?;
        let start = u64::from_le_bytes(*self.file.raw.get(offset..)?.first_chunk()?);
        let mut input =
            ByteReader { remaining: self.file.raw.get(start as usize..)?, path: &self.file.path };
        Some(String::from_utf8_lossy(input.read_bytes().ok()?).into_owned())
    }
}
