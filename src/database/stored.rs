//! A model as one snapshot holds it.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;

use crate::codes::{Anchors, Attributes, Channel, Encoded, Histogram, Region};
use crate::error::{Error, Result};
use crate::storage::{Extent, Record, RegionEntry, Version};

/// A stored model. Its key and attributes are in memory; the rest is read on demand.
///
/// Calls that name no channel use the database's first.
#[derive(Clone)]
pub struct StoredModel {
    pub(super) version: Arc<Version>,
    pub(super) record: Record,
}

/// A region that is stored with its model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NamedRegion {
    /// Its name, unique within the model.
    pub name: String,
    /// The channel whose features it sums.
    pub channel: String,
    /// What it holds.
    pub region: Region,
    /// The model was replaced, and the region names features by index or the model no longer has
    /// anchors in its channel. A stale region is not searched; store it again to make it current.
    pub stale: bool,
}

impl StoredModel {
    /// The model's key.
    pub fn key(&self) -> &str {
        &self.record.key
    }

    /// The model's attributes.
    pub fn attributes(&self) -> &Attributes {
        &self.record.attributes
    }

    /// The channels that the model has features in, each with the number of features.
    pub fn channels(&self) -> impl Iterator<Item = (&Channel, usize)> {
        let get_feature_count = |id| Some(self.record.get_codes_entry(id)?.feature_count as usize);
        self.version
            .iter_channels()
            .filter_map(move |(id, channel)| Some((channel, get_feature_count(id)?)))
    }

    /// The names of the model's blobs.
    pub fn blob_names(&self) -> impl Iterator<Item = &str> {
        self.record.blobs.keys().map(String::as_str)
    }

    /// Returns the size in bytes of the blob `name` without reading it, if the model has one.
    pub fn get_blob_size(&self, name: &str) -> Option<u64> {
        self.record.blobs.get(name).map(|extent| extent.length)
    }

    /// A blob, mapped in place and aligned to 64 bytes.
    pub fn blob(&self, name: &str) -> Result<Option<Bytes>> {
        self.record.blobs.get(name).map(|&extent| self.version.read_bytes(extent)).transpose()
    }

    /// The codes and anchors; none if the model lacks the channel.
    pub fn encoded(&self) -> Result<Encoded> {
        self.read_features(self.version.find_channel(None)?.1.name())
    }

    /// The codes and anchors in a channel; none if the model lacks it.
    pub fn read_features(&self, channel: &str) -> Result<Encoded> {
        match self.record.get_codes_entry(self.version.find_channel(Some(channel))?.0) {
            Some(entry) => self.version.read_features(entry),
            None => Ok(Encoded::default()),
        }
    }

    /// Only the anchors in a channel, which is quicker; none if the model has none there.
    pub fn anchors_in(&self, channel: &str) -> Result<Option<Anchors>> {
        let entry = self.record.get_codes_entry(self.version.find_channel(Some(channel))?.0);
        entry.map_or(Ok(None), |entry| self.version.read_anchors(entry))
    }

    /// The whole sum in each channel that the model has: the model as a query.
    pub fn read_histograms(&self) -> Result<Vec<Histogram>> {
        let read_if_present = |(id, channel)| {
            Some(self.read_histogram(self.record.get_codes_entry(id)?.histogram, channel))
        };
        self.version.iter_channels().filter_map(read_if_present).collect()
    }

    /// The sum over a region.
    pub fn sum(&self, region: &Region) -> Result<Histogram> {
        let channel = self.version.find_channel(None)?.1;
        Ok(channel.tag_histogram(self.encoded()?.sum(region)?))
    }

    /// The sums over many regions, sharing the work.
    pub fn sum_each(&self, regions: &[Region]) -> Result<Vec<Histogram>> {
        self.sum_each_in(self.version.find_channel(None)?.1.name(), regions)
    }

    /// The sums over many regions in a channel, sharing the work.
    pub fn sum_each_in(&self, channel: &str, regions: &[Region]) -> Result<Vec<Histogram>> {
        let histograms = self.read_features(channel)?.sum_each(regions)?;
        let channel = self.version.find_channel(Some(channel))?.1;
        Ok(histograms.into_iter().map(|histogram| channel.tag_histogram(histogram)).collect())
    }

    /// The named regions, by name.
    pub fn read_regions(&self) -> Result<Vec<NamedRegion>> {
        self.record.regions.keys().map(|name| self.read_region(name)).collect()
    }

    /// One named region.
    pub fn read_region(&self, name: &str) -> Result<NamedRegion> {
        let entry = self.region_entry(name)?;
        Ok(NamedRegion {
            name: name.to_owned(),
            channel: self.version.channel_by_id(entry.channel)?.name().to_owned(),
            region: self.version.read_region(entry.shape)?,
            stale: !entry.histogram.exists(),
        })
    }

    /// The stored sum of a named region. A stale region has none, which is an error.
    pub fn region_sum(&self, name: &str) -> Result<Histogram> {
        let entry = self.region_entry(name)?;
        if !entry.histogram.exists() {
            let cause = format!("{name:?} is stale since its model was replaced; store it again");
            return Err(Error::invalid_region(cause));
        }
        self.read_histogram(entry.histogram, self.version.channel_by_id(entry.channel)?)
    }

    fn region_entry(&self, name: &str) -> Result<&RegionEntry> {
        self.record.regions.get(name).ok_or_else(|| Error::not_found("region", name))
    }

    fn read_histogram(&self, extent: Extent, channel: &Channel) -> Result<Histogram> {
        let mut bins = Vec::new();
        self.version.read_histogram(extent, channel, &mut bins)?;
        Ok(channel.tag_histogram(Histogram::from_bins(bins)))
    }
}

impl fmt::Debug for StoredModel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("StoredModel").field("key", &self.key()).finish_non_exhaustive()
    }
}
