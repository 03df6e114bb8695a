//! The structures of a postings file, and reading them in place.

use bytemuck::{Pod, Zeroable};

use crate::error::Result;
use crate::kernel::scan::{BLOCK_BYTES, BLOCK_ROWS};
use crate::storage::paged::PagedFile;
use crate::storage::record::ChannelId;
use crate::storage::segment::Segment;

/// The 16-bit accumulators of this many rows fit the first-level cache.
pub(super) const MAX_STRIPE_ROWS: usize = 16_384;
/// Marks a list as a dense column.
pub(super) const DENSE_COLUMN: u32 = u32::MAX;
/// The bits of a sparse posting that hold its level; the rest hold the gap from the last row.
pub(super) const LEVEL_BITS: u32 = 4;

/// The row kind of a header that describes a table of single features.
pub(super) const FEATURE_TABLE_KIND: u32 = 2;

/// What the rows of a stripe are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RowKind {
    Models,
    Regions,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct StripeHeader {
    pub(super) channel: u32,
    pub(super) row_kind: u32,
    pub(super) first_row: u32,
    pub(super) row_count: u32,
    /// The largest value that each level stands for.
    pub(super) level_upper_bounds: [u32; 16],
    /// The offset of the rows' `f32` scales.
    pub(super) scales_offset: u64,
    /// The offset of the list entries, which are in ascending bit order.
    pub(super) lists_offset: u64,
    pub(super) list_count: u64,
    /// What the lists' offsets are counted from.
    pub(super) data_offset: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct PostingListEntry {
    pub(super) bit: u32,
    /// The number of sparse postings, or `DENSE_COLUMN`.
    pub(super) posting_count: u32,
    pub(super) offset: u32,
}

pub(super) enum Postings<'a> {
    Dense(&'a [[u8; BLOCK_BYTES]]),
    Sparse(&'a [u16]),
}

/// Consecutive rows of one channel.
#[derive(Clone, Copy)]
pub(crate) struct Stripe<'a> {
    pub(super) file: &'a PagedFile,
    pub(super) header: &'a StripeHeader,
}

impl Segment {
    /// The number of rows of a subject, deleted or not.
    pub fn count_rows(&self, row_kind: RowKind) -> Result<u32> {
        match row_kind {
            RowKind::Models => Ok(self.row_count()),
            RowKind::Regions => self.read_region_count(),
        }
    }

    /// `None` if the segment has no postings, so that every row must be scored.
    pub fn read_stripes(
        &self,
        channel: ChannelId,
        row_kind: RowKind,
    ) -> Result<Option<Vec<Stripe<'_>>>> {
        let Some(file) = self.postings.as_deref() else { return Ok(None) };
        let count = self.count_rows(row_kind)? as usize;
        let is_requested = |header: &&StripeHeader| {
            header.channel == channel.0 && header.row_kind == row_kind as u32
        };
        let stripe = |header| Stripe { file, header };
        let stripes: Vec<_> = file
            .read_table_of_contents::<StripeHeader>()?
            .iter()
            .filter(is_requested)
            .map(stripe)
            .collect();
        if stripes.iter().any(|stripe| stripe.row_range().end > count) {
            return Err(file.corruption_error("the postings file has more rows than its segment"));
        }
        Ok(Some(stripes))
    }
}

impl<'a> Stripe<'a> {
    pub fn row_range(&self) -> std::ops::Range<usize> {
        let first_row = self.header.first_row as usize;
        first_row..first_row + self.header.row_count as usize
    }

    /// What each row's bound is multiplied by.
    pub fn read_row_scales(&self) -> Result<&'a [f32]> {
        self.file.read_array(self.header.scales_offset, self.header.row_count.into())
    }

    pub(super) fn read_list_entries(&self) -> Result<&'a [PostingListEntry]> {
        self.file.read_array(self.header.lists_offset, self.header.list_count)
    }

    pub(super) fn block_count(&self) -> usize {
        self.row_range().len().div_ceil(BLOCK_ROWS)
    }

    #[inline]
    pub(super) fn read_postings(&self, list: &PostingListEntry) -> Result<Postings<'a>> {
        let offset = self.header.data_offset.saturating_add(list.offset.into());
        Ok(match list.posting_count {
            DENSE_COLUMN => {
                Postings::Dense(self.file.read_array(offset, self.block_count() as u64)?)
            }
            count => Postings::Sparse(self.file.read_array(offset, count.into())?),
        })
    }
}

/// The rows and levels of a sparse list.
#[inline]
pub(super) fn decode_sparse_postings(postings: &[u16]) -> impl Iterator<Item = (usize, usize)> {
    postings.iter().scan(0, |row, &posting| {
        *row += usize::from(posting >> LEVEL_BITS);
        Some((*row, usize::from(posting & 15)))
    })
}
