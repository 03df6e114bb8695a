//! Writing a model's features in one channel, with the histograms derived from them.

use crate::codes::{Channel, Encoded};
use crate::error::Result;
use crate::storage::{
    ChannelId, CodesEntry, FileKind, PendingCommit, Record, pack_codes, pack_histogram,
};

/// Replaces a record's features in one channel, and sums that channel's regions again. A region
/// that names features by index is summed only if it has a sum now.
pub(super) fn write_codes(
    pending_commit: &mut PendingCommit,
    record: &mut Record,
    id: ChannelId,
    encoded: Option<&Encoded>,
) -> Result<()> {
    record.codes.retain(|entry| entry.channel != id);
    if let Some(encoded) = encoded {
        let histogram = pending_commit.version.channel_by_id(id)?.sum(encoded);
        record.codes.push(CodesEntry {
            channel: id,
            feature_count: encoded.codes().len() as u64,
            histogram: pending_commit
                .append(FileKind::Segment, &pack_histogram(histogram.bins()))?,
            codes: pending_commit.append(FileKind::Segment, &pack_codes(encoded.codes()))?,
            anchors: pending_commit.append(
                FileKind::Segment,
                encoded.anchors().map_or(&[], |anchors| anchors.as_bytes()),
            )?,
        });
    }
    for entry in record.regions.values_mut().filter(|entry| entry.channel == id) {
        let shape = pending_commit.read_bytes(entry.shape)?;
        let region = pending_commit.version.decode_region(entry.shape, &shape)?;
        let summable = encoded.filter(|_| entry.histogram.exists() || !region.has_feature_sets());
        let histogram = summable.and_then(|encoded| {
            let result = encoded.sum(&region);
            result
                .inspect_err(|error| {
                    log::info!("a region of {:?} becomes stale: {error}", record.key)
                })
                .ok()
        });
        entry.histogram = pending_commit.append(
            FileKind::Segment,
            &histogram.map_or(Vec::new(), |histogram| pack_histogram(histogram.bins())),
        )?;
    }
    Ok(())
}

pub(super) fn check_codes(channel: &Channel, encoded: &Encoded) -> Result<()> {
    channel.check_bit(encoded.codes().flat().iter().fold(0, |max_bit, &bit| bit.max(max_bit)))
}
