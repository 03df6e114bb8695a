//! Copying the readable models of a corrupted version into a new commit.

use super::codec::pack_histogram;
use super::directory::FileKind;
use super::manifest::Manifest;
use super::pending_commit::PendingCommit;
use super::record::{Extent, Record};
use super::segment::{ROW_ENTRY_BYTES, Segment};
use super::version::Version;
use crate::codes::Region;
use crate::error::{Error, Result};

/// What could not be copied.
#[derive(Default)]
pub(super) struct Losses {
    pub keys: Vec<String>,
    pub warnings: Vec<String>,
}

struct SalvagedRegion {
    region: Region,
    is_stale: bool,
}

/// Copies every model of `source` that can be read completely.
pub(super) fn salvage_models(
    manifest: &Manifest,
    source: &Version,
    target: &mut PendingCommit,
) -> Result<Losses> {
    let mut losses = Losses::default();
    target.copy_settings(source)?;
    for (channel, entry) in source.channels.iter().zip(&source.channel_entries) {
        if let Err(error) = source.read_channel(entry, channel.clone()) {
            let name = channel.name();
            log::info!("cannot read channel {name:?}: {error}");
            losses
                .warnings
                .push(format!("channel {name:?} lost its codebook and weights; retrain it"));
        }
    }
    for entry in &manifest.segments {
        let path = source.directory.get_data_file_path(entry.table.file, FileKind::Segment);
        let path = path.display();
        let Some(segment) =
            source.segments.iter().find(|segment| segment.file_number() == entry.table.file)
        else {
            let row_count = (entry.table.length / ROW_ENTRY_BYTES).saturating_sub(1);
            losses
                .warnings
                .push(format!("{path} is unreadable: up to {row_count} models, keys unknown"));
            continue;
        };
        for row in segment.live_rows() {
            match salvage_row(source, segment, row, target, &mut losses.warnings) {
                Err(error @ Error::Corrupted { .. }) => {
                    let key = segment
                        .read_unchecked_key(row)
                        .unwrap_or_else(|| format!("(row {row} of {path})"));
                    log::warn!("model {key:?} is lost: {error}");
                    losses.keys.push(key);
                }
                result => result?,
            }
        }
    }
    Ok(losses)
}

/// A model needs its record, codes, anchors and blobs. Its histograms are recomputed.
fn salvage_row(
    source: &Version,
    segment: &Segment,
    row: u32,
    target: &mut PendingCommit,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let mut record = segment.read_record(row)?.decode()?;
    let features = record.codes.iter().map(|entry| source.read_features(entry));
    let features = features.collect::<Result<Vec<_>>>()?;
    for &blob in record.blobs.values() {
        source.read_bytes(blob)?;
    }
    let regions = retain_readable_regions(source, &mut record, warnings);
    record.codes.iter_mut().for_each(|entry| entry.histogram = Extent::default());
    target.copy_extents(source, &mut record)?;
    for (entry, encoded) in record.codes.iter_mut().zip(&features) {
        let histogram = source.channel_by_id(entry.channel)?.sum(encoded);
        entry.feature_count = encoded.codes().len() as u64;
        entry.histogram = target.append(FileKind::Segment, &pack_histogram(histogram.bins()))?;
        for (region_entry, salvaged) in record.regions.values_mut().zip(&regions) {
            if salvaged.is_stale || region_entry.channel != entry.channel {
                continue;
            }
            match encoded.sum(&salvaged.region) {
                Ok(histogram) => {
                    region_entry.histogram =
                        target.append(FileKind::Segment, &pack_histogram(histogram.bins()))?;
                }
                Err(error) => log::warn!("a region of {:?} becomes stale: {error}", record.key),
            }
        }
    }
    target.take_record(&record.key)?;
    target.insert_record(record)
}

/// Removes the unreadable regions from `record` and clears the histograms of the others, which
/// it returns in name order.
fn retain_readable_regions(
    source: &Version,
    record: &mut Record,
    warnings: &mut Vec<String>,
) -> Vec<SalvagedRegion> {
    let mut regions = Vec::new();
    record.regions.retain(|name, entry| {
        match source.channel_by_id(entry.channel).and_then(|_| source.read_region(entry.shape)) {
            Ok(region) => {
                let is_stale = !std::mem::take(&mut entry.histogram).exists();
                regions.push(SalvagedRegion { region, is_stale });
                true
            }
            Err(error) => {
                log::info!("cannot read region {name:?} of {:?}: {error}", record.key);
                warnings.push(format!("{:?} lost its region {name:?}", record.key));
                false
            }
        }
    });
    regions
}
