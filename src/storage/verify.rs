//! Checking a whole database.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::catalogue;
use super::directory::{CATALOGUE, Directory};
use super::postings;
use super::record::Record;
use super::scope::Scope;
use super::segment::Segment;
use super::version::Version;
use crate::error::{Error, Result};
use crate::fork::run_fork_safe;

/// What [`Database::verify`](crate::Database::verify) found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct VerifyReport {
    /// The models that the catalogue lists.
    pub models: usize,
    /// The bytes whose checksums were checked.
    pub bytes: u64,
    /// One error for each damaged file. Empty if the database is sound.
    pub faults: Vec<Error>,
}

impl VerifyReport {
    /// Records corruption, once for each file. Any other error ends the check.
    pub(super) fn record_corruption(&mut self, error: Error) -> Result<()> {
        let Error::Corrupted { path, .. } = &error else { return Err(error) };
        let is_same_file =
            |known: &Error| matches!(known, Error::Corrupted { path: other, .. } if other == path);
        if !self.faults.iter().any(is_same_file) {
            log::info!("found corruption: {error}");
            self.faults.push(error);
        }
        Ok(())
    }
}

pub(crate) fn verify(directory: &Directory) -> Result<VerifyReport> {
    verify_pinned(&Arc::new(directory.pin()?))
}

pub(super) fn verify_pinned(directory: &Arc<Directory>) -> Result<VerifyReport> {
    run_fork_safe(|| check_database(directory))
}

/// Maps every file again, so that no earlier check is trusted.
fn check_database(directory: &Arc<Directory>) -> Result<VerifyReport> {
    let mut report = VerifyReport::default();
    directory.check_format().or_else(|error| report.record_corruption(error))?;
    let mut load_errors = Vec::new();
    let loaded = catalogue::read_manifest(directory, |manifest, _| {
        Version::empty(directory.clone()).load_from_manifest(&manifest, |error| {
            // A file that fails to open also makes every reference to it fail. Report it once.
            if load_errors.is_empty() || !is_catalogue_corruption(&error) {
                load_errors.push(error);
            }
            Ok(())
        })
    });
    load_errors.into_iter().try_for_each(|error| report.record_corruption(error))?;
    let version = match loaded {
        Ok((_, version)) => version,
        Err(error) => return report.record_corruption(error).map(|()| report),
    };
    report.models = version.model_count(Scope::Public);
    report.bytes = version.files.values().map(|file| file.mapped.raw.len() as u64).sum();
    let checks: Vec<_> =
        version.files.par_iter().map(|(_, file)| file.mapped.check_all()).collect();
    checks
        .into_iter()
        .try_for_each(|check| check.or_else(|error| report.record_corruption(error)))?;
    if report.faults.is_empty() {
        check_contents(&version).or_else(|error| report.record_corruption(error))?;
    }
    Ok(report)
}

fn is_catalogue_corruption(error: &Error) -> bool {
    matches!(error, Error::Corrupted { path, .. } if path.ends_with(CATALOGUE))
}

fn check_contents(version: &Version) -> Result<()> {
    let mut live_bytes = BTreeMap::<u64, u64>::new();
    for (segment_index, segment) in version.segments.iter().enumerate() {
        check_order(segment)?;
        segment.live_rows().collect::<Vec<_>>().into_par_iter().try_for_each(|row| {
            let record = segment.read_record(row)?.decode()?;
            if version.locate_key(&record.key)? != Some((segment_index, row)) {
                return Err(segment.file.corruption_error("a key is live twice"));
            }
            check_record(version, segment, &record)
        })?;
        for row in segment.live_rows() {
            for (_, extent) in segment.read_record(row)?.decode()?.extents() {
                *live_bytes.entry(extent.file).or_default() += extent.length;
            }
        }
        postings::check_postings(version, segment)?;
    }
    for (number, file) in &version.files {
        let expected = live_bytes.get(number).copied().unwrap_or(0);
        if file.live_bytes != expected {
            let cause =
                format!("the manifest lists {} live bytes, not {expected}", file.live_bytes);
            return Err(file.mapped.corruption_error(&cause));
        }
    }
    Ok(())
}

fn check_order(segment: &Segment) -> Result<()> {
    (1..segment.row_count()).try_for_each(|row| {
        let is_ascending = segment.read_record(row - 1)?.key < segment.read_record(row)?.key;
        if is_ascending {
            Ok(())
        } else {
            Err(segment.file.corruption_error("the segment's keys are out of order"))
        }
    })
}

/// Reads everything that a record refers to, and recomputes its histograms.
fn check_record(version: &Version, segment: &Segment, record: &Record) -> Result<()> {
    record.blobs.values().try_for_each(|&blob| version.read_bytes(blob).map(drop))?;
    let mismatch_error = || {
        let cause = format!("a histogram of {:?} disagrees with the codes", record.key);
        segment.file.corruption_error(&cause)
    };
    let mut stored_bins = Vec::new();
    let mut checked_region_count = 0;
    for entry in &record.codes {
        let channel = version.channel_by_id(entry.channel)?;
        let encoded = version.read_features(entry)?;
        version.read_histogram(entry.histogram, channel, &mut stored_bins)?;
        if entry.feature_count != encoded.codes().len() as u64
            || channel.sum(&encoded).bins() != stored_bins
        {
            return Err(mismatch_error());
        }
        for region in record.regions.values() {
            if region.channel != entry.channel || !region.histogram.exists() {
                continue;
            }
            let shape = version.read_region(region.shape)?;
            version.read_histogram(region.histogram, channel, &mut stored_bins)?;
            if !encoded.sum(&shape).is_ok_and(|expected| expected.bins() == stored_bins) {
                return Err(mismatch_error());
            }
            checked_region_count += 1;
        }
    }
    for region in record.regions.values().filter(|region| !region.histogram.exists()) {
        version.channel_by_id(region.channel)?;
        version.read_region(region.shape)?;
        checked_region_count += 1;
    }
    if checked_region_count != record.regions.len() {
        return Err(segment.malformed_error());
    }
    Ok(())
}
