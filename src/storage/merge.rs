//! The merge policy: which segments and files a commit rewrites, so that files stay few and
//! mostly live. Segments are merged by size tier, and files are compacted by their dead bytes.

use std::collections::{BTreeMap, BTreeSet};

use super::directory::FileKind;
use super::pending_commit::{MAX_SEGMENT_INDEX_BYTES, MAX_SEGMENT_ROWS};
use super::pending_commit::{PendingCommit, SegmentPosition};
use super::segment::Segment;
use super::version::Version;
use crate::codes::Channel;
use crate::error::Result;

/// Segments of one size tier are merged when there are this many. Each costs a search a lookup
/// for every query bit, so it is low.
const FAN_IN: usize = 4;
/// A merge copies the data of files smaller than the database divided by this, which bounds their
/// number. That size is clamped to the following two limits.
const SMALL_FILE_DIVISOR: u64 = 32;
const MIN_SMALL_FILE_BYTES: u64 = 1 << 20;
const MAX_SMALL_FILE_BYTES: u64 = 1 << 28;
/// Space is reclaimed once the dead bytes exceed the total divided by this, so copying costs a
/// bounded multiple of what was removed.
const DEAD_BYTES_DIVISOR: u64 = 4;
/// Fewer dead bytes than this do not justify rewriting a file.
const MIN_RECLAIMED_BYTES: u64 = MIN_SMALL_FILE_BYTES / 16;

/// How much of the database a commit rewrites.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MergeMode {
    /// Only full tiers, and files with many dead bytes.
    Incremental,
    /// Every file.
    Full,
}

/// The space used by a segment or blob file that is still referenced.
struct FileUsage {
    number: u64,
    total_bytes: u64,
    dead_bytes: u64,
}

struct MergePlan {
    /// Files from which all live data is copied, so that the commit removes them.
    compacted_files: BTreeSet<u64>,
    /// Files whose data is copied when its record is merged: the compacted and the small ones.
    copied_files: BTreeSet<u64>,
    segment_indices: Vec<usize>,
    /// Channels whose settings or codebook are in a compacted file.
    channels: Vec<Channel>,
}

/// Merges the selected segments into the last segment of the commit, and writes that segment.
pub(super) fn merge_and_flush(pending_commit: &mut PendingCommit, mode: MergeMode) -> Result<()> {
    let plan = plan_merge(pending_commit, mode);
    log::debug!(
        "merging {} segments and compacting {} files",
        plan.segment_indices.len(),
        plan.compacted_files.len()
    );
    pending_commit.move_buffered_extents(&plan.compacted_files)?;
    for channel in plan.channels {
        pending_commit.put_channel(channel)?;
    }
    for index in plan.segment_indices {
        let live_rows: Vec<u32> = pending_commit.version.segments[index].live_rows().collect();
        for row in live_rows {
            let mut record = pending_commit.take_row(index, row)?;
            pending_commit.move_extents(&mut record, &plan.copied_files)?;
            pending_commit.insert_record(record)?;
        }
    }
    pending_commit.flush_segment(SegmentPosition::Last)?;

    let version = &mut pending_commit.version;
    let referenced = count_referenced_bytes(version, BTreeMap::new());
    let manifest_copy_file = version.manifest_copy_file;
    version
        .files
        .retain(|number, _| *number == manifest_copy_file || referenced.contains_key(number));
    Ok(())
}

fn plan_merge(pending_commit: &mut PendingCommit, mode: MergeMode) -> MergePlan {
    let buffered_bytes = pending_commit.count_buffered_bytes();
    let version = &pending_commit.version;
    let files = measure_files(version, &count_referenced_bytes(version, buffered_bytes));
    let total_bytes: u64 = files.iter().map(|file| file.total_bytes).sum();
    let dead_bytes: u64 = files.iter().map(|file| file.dead_bytes).sum();
    let should_reclaim = dead_bytes > (total_bytes / DEAD_BYTES_DIVISOR).max(MIN_RECLAIMED_BYTES);
    let small_file_bytes =
        (total_bytes / SMALL_FILE_DIVISOR).clamp(MIN_SMALL_FILE_BYTES, MAX_SMALL_FILE_BYTES);

    let mut compacted_files = BTreeSet::new();
    let mut copied_files = BTreeSet::new();
    for file in files {
        let is_fragmented = file.dead_bytes > file.total_bytes / (2 * DEAD_BYTES_DIVISOR);
        let is_compacted = mode == MergeMode::Full || should_reclaim && is_fragmented;
        if is_compacted {
            compacted_files.insert(file.number);
        }
        if is_compacted || file.total_bytes < small_file_bytes {
            copied_files.insert(file.number);
        }
    }

    let mut channels = Vec::new();
    for (channel, entry) in version.channels.iter().zip(&version.channel_entries) {
        if compacted_files.contains(&entry.settings.file)
            || compacted_files.contains(&entry.codebook.file)
        {
            channels.push(channel.clone());
        }
    }
    let new_row_count = pending_commit.buffered_row_count();
    let segment_indices =
        select_merge_candidates(&version.segments, new_row_count, &compacted_files);
    MergePlan { compacted_files, copied_files, segment_indices, channels }
}

fn measure_files(version: &Version, referenced_bytes: &BTreeMap<u64, u64>) -> Vec<FileUsage> {
    let files = version.files.iter().filter(|(_, file)| file.kind != FileKind::Postings);
    let usages = files.filter_map(|(&number, file)| {
        let total_bytes = file.mapped.raw.len() as u64;
        let dead_bytes = total_bytes.saturating_sub(*referenced_bytes.get(&number)?);
        Some(FileUsage { number, total_bytes, dead_bytes })
    });
    usages.collect()
}

/// Whether half of the segment's rows are deleted, or it refers to a file that is being removed.
fn must_merge(segment: &Segment, compacted_files: &BTreeSet<u64>) -> bool {
    segment.live_row_count() * 2 <= segment.row_count() as usize
        || compacted_files.contains(&segment.file_number())
        || segment.entry.referenced_files.iter().any(|file| compacted_files.contains(file))
}

/// Returns the indices of the segments to merge with the new rows: those that must be merged, and
/// then those of every full tier. The merged segment counts toward its own tier.
fn select_merge_candidates(
    segments: &[Segment],
    new_row_count: usize,
    compacted_files: &BTreeSet<u64>,
) -> Vec<usize> {
    let (mut selected, mut candidates): (Vec<_>, Vec<_>) =
        (0..segments.len()).partition(|&index| must_merge(&segments[index], compacted_files));
    candidates.retain(|&index| {
        segments[index].live_row_count() < MAX_SEGMENT_ROWS / 2
            && segments[index].entry.index_bytes < MAX_SEGMENT_INDEX_BYTES / 8
    });
    let get_tier = |index: usize| segments[index].live_row_count().checked_ilog(FAN_IN);
    loop {
        let selected_rows: usize =
            selected.iter().map(|&index| segments[index].live_row_count()).sum();
        let merged_tier = (new_row_count + selected_rows).checked_ilog(FAN_IN);
        let tiers: Vec<_> = candidates.iter().map(|&index| get_tier(index)).collect();
        let full_tiers = tiers.iter().filter(|&tier| {
            tiers.iter().chain([&merged_tier]).filter(|&other| other == tier).count() >= FAN_IN
        });
        let Some(&lowest_full_tier) = full_tiers.min() else { return selected };
        selected.extend(candidates.extract_if(.., |index| get_tier(*index) == lowest_full_tier));
    }
}

/// Adds to `bytes_by_file` the referenced bytes of each file that `version` still needs.
pub(super) fn count_referenced_bytes(
    version: &Version,
    mut bytes_by_file: BTreeMap<u64, u64>,
) -> BTreeMap<u64, u64> {
    let mut add_bytes = |file, bytes: u64| {
        let total = bytes_by_file.entry(file).or_default();
        *total = total.saturating_add(bytes);
    };
    for (&number, file) in version.files.iter().filter(|(_, file)| file.live_bytes > 0) {
        add_bytes(number, file.live_bytes);
    }
    for segment in version.segments.iter().filter(|segment| segment.live_row_count() > 0) {
        add_bytes(segment.file_number(), segment.entry.index_bytes);
        add_bytes(segment.entry.postings, 0);
    }
    for entry in &version.channel_entries {
        add_bytes(entry.settings.file, entry.settings.length);
        add_bytes(entry.codebook.file, entry.codebook.length);
    }
    bytes_by_file
}
