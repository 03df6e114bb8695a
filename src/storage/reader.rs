//! The read-only interface through which search accesses a version and its segments.

use std::sync::Arc;

use super::postings::{FeatureTable, RowKind, Stripe};
use super::record::{ChannelId, CodesEntry, Extent, RecordView};
use super::scope::Scope;
use super::segment::Segment;
use super::version::Version;
use crate::codes::{Channel, Encoded};
use crate::error::{Error, Result};

/// Reads the channels, segments and bulk data of one version.
#[derive(Clone, Copy)]
pub(crate) struct VersionReader<'a> {
    version: &'a Arc<Version>,
    /// Rows of other scopes count as deleted.
    scope: Scope,
}

/// Reads the rows and postings of one segment.
#[derive(Clone, Copy)]
pub(crate) struct SegmentReader<'a> {
    version: &'a Version,
    segment: &'a Segment,
    scope: Scope,
}

impl<'a> VersionReader<'a> {
    pub fn new(version: &'a Arc<Version>, scope: Scope) -> Self {
        Self { version, scope }
    }

    #[cfg(feature = "codebook")]
    pub fn with_scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    /// Returns a value whose address identifies this version, as the key of a cache.
    #[cfg(feature = "codebook")]
    pub fn identity(self) -> Arc<dyn std::any::Any + Send + Sync> {
        self.version.clone()
    }

    #[cfg(feature = "codebook")]
    pub fn iter_channels(self) -> impl Iterator<Item = (ChannelId, &'a Channel)> {
        self.version.iter_channels()
    }

    /// Returns the channel called `name`, or the first channel if `name` is `None`.
    pub fn find_channel(self, name: Option<&str>) -> Result<(ChannelId, &'a Channel)> {
        self.version.find_channel(name)
    }

    pub fn iter_segments(self) -> impl Iterator<Item = SegmentReader<'a>> {
        (0..self.version.segments.len()).map(move |index| self.get_segment(index))
    }

    #[inline]
    pub fn get_segment(self, index: usize) -> SegmentReader<'a> {
        SegmentReader {
            version: self.version,
            segment: &self.version.segments[index],
            scope: self.scope,
        }
    }

    /// Starts loading the bytes of `extent` into the processor's cache.
    #[inline]
    pub fn prefetch(self, extent: Extent) -> Result<()> {
        self.version.prefetch(extent)
    }

    /// Replaces `bins` with the histogram at `extent`, which is empty if the extent is absent.
    #[inline]
    pub fn read_histogram(
        self,
        extent: Extent,
        channel: &Channel,
        bins: &mut Vec<(u32, u32)>,
    ) -> Result<()> {
        self.version.read_histogram(extent, channel, bins)
    }

    pub fn read_features(self, entry: &CodesEntry) -> Result<Encoded> {
        self.version.read_features(entry)
    }
}

impl<'a> SegmentReader<'a> {
    /// Returns the number of models, including deleted ones.
    pub fn row_count(self) -> u32 {
        self.segment.row_count()
    }

    /// Returns the number of models or named regions, including deleted ones.
    pub fn count_rows(self, row_kind: RowKind) -> Result<u32> {
        self.segment.count_rows(row_kind)
    }

    #[inline]
    pub fn is_deleted(self, row: u32) -> bool {
        !self.segment.is_visible(row, self.scope)
    }

    pub fn live_rows(self) -> impl Iterator<Item = u32> {
        self.segment.list_visible_rows(self.scope)
    }

    #[inline]
    pub fn read_record(self, row: u32) -> Result<RecordView<'a>> {
        self.segment.read_record(row)
    }

    /// Returns the row of the model that has `region`, and the region's index in that model.
    pub fn locate_region(self, region: u32) -> Result<(u32, usize)> {
        self.segment.locate_region(region)
    }

    /// Returns `None` if the segment has no postings, so that every row must be scored.
    pub fn read_stripes(
        self,
        channel: ChannelId,
        row_kind: RowKind,
    ) -> Result<Option<Vec<Stripe<'a>>>> {
        self.segment.read_stripes(channel, row_kind)
    }

    pub fn read_feature_tables(self, channel: ChannelId) -> Result<Vec<FeatureTable<'a>>> {
        self.segment.read_feature_tables(self.version, channel)
    }

    /// Returns the error for a row or region index that the segment's own data gave but lacks.
    pub fn malformed_error(self) -> Error {
        self.segment.malformed_error()
    }
}
