//! The next version of a database, while it is being written.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;

use super::codec::pack_channel;
use super::directory::{Directory, FileKind};
use super::fs::FileId;
use super::manifest::ChannelEntry;
use super::paged::{PagedFile, PagedWriter};
use super::postings;
use super::record::{ChannelId, CodesEntry, Extent, Record};
use super::segment::Segment;
use super::version::{LiveFile, Version};
use crate::codes::{Channel, Encoded};
use crate::error::Result;

/// The maximum number of rows in a segment. It bounds the memory of a transaction and the time of a
/// merge.
pub(super) const MAX_SEGMENT_ROWS: usize = 1 << 16;
/// The maximum number of bytes of records in a segment, for the same reasons.
pub(super) const MAX_SEGMENT_INDEX_BYTES: u64 = 32 << 20;
/// A file is closed at this size, so that reclaiming space in it copies a bounded amount.
const MAX_FILE_BYTES: u64 = 1 << 30;
/// Lets a codebook be used in place by vector loads.
const BLOB_ALIGNMENT: usize = 64;
/// The typical encoded size of a record's entry for one channel, blob or region.
const ESTIMATED_ENTRY_BYTES: usize = 48;

pub(crate) struct PendingCommit {
    /// Contains the segments that have been flushed, but not `buffered_records`.
    pub version: Version,
    buffered_records: BTreeMap<String, Record>,
    buffered_bytes: u64,
    /// The open segment and blob files with their numbers, indexed by [`FileKind`].
    outputs: [Option<(u64, PagedWriter)>; 2],
    pub(super) next_file: u64,
    /// Removed again on drop, unless a commit may refer to them.
    pub(super) created_files: Vec<CreatedFile>,
}

/// Whether a segment is the last of its commit, whose file also holds a copy of the manifest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SegmentPosition {
    Intermediate,
    Last,
}

pub(super) struct CreatedFile {
    path: PathBuf,
    id: Option<FileId>,
}

impl CreatedFile {
    /// A database that was restored into the directory may have another file of the same name.
    fn remove_unless_replaced(&self, directory: &Directory) -> Result<()> {
        if self.id.is_none() || directory.get_file_id(&self.path)? == self.id {
            directory.remove_file(&self.path)?;
        }
        Ok(())
    }
}

impl PendingCommit {
    pub(super) fn new(version: Version, next_file: u64) -> Self {
        Self {
            version,
            buffered_records: BTreeMap::new(),
            buffered_bytes: 0,
            outputs: [None, None],
            next_file,
            created_files: Vec::new(),
        }
    }

    /// Writes bulk data to the open segment or blob file.
    pub fn append(&mut self, kind: FileKind, bytes: &[u8]) -> Result<Extent> {
        // A file with no live bytes is dropped, so nothing empty may refer to one.
        if bytes.is_empty() {
            return Ok(Extent::default());
        }
        let open_output = self.outputs[kind as usize].as_ref();
        if open_output.is_some_and(|(_, output)| output.length() > MAX_FILE_BYTES) {
            self.close_output(kind)?;
        }
        let (file, mut output) = self.take_output(kind)?;
        let alignment = if kind == FileKind::Blobs { BLOB_ALIGNMENT } else { 1 };
        let offset = output.append(bytes, alignment)?;
        self.outputs[kind as usize] = Some((file, output));
        Ok(Extent { file, offset, length: bytes.len() as u64 })
    }

    pub fn read_bytes(&mut self, extent: Extent) -> Result<Bytes> {
        match self.outputs.iter_mut().flatten().find(|(file, _)| *file == extent.file) {
            Some((_, output)) => Ok(output.read(extent.offset, extent.length)?.into()),
            None => self.version.read_bytes(extent),
        }
    }

    pub fn read_features(&mut self, entry: &CodesEntry) -> Result<Encoded> {
        let codes = self.read_bytes(entry.codes)?;
        let anchors = self.read_bytes(entry.anchors)?;
        self.version.decode_features(entry, |extent| {
            Ok(if extent == entry.codes { codes.clone() } else { anchors.clone() })
        })
    }

    pub fn get_record(&self, key: &str) -> Result<Option<Cow<'_, Record>>> {
        match self.buffered_records.get(key) {
            Some(record) => Ok(Some(Cow::Borrowed(record))),
            None => {
                self.version.find_record(key)?.map(|view| view.decode().map(Cow::Owned)).transpose()
            }
        }
    }

    /// Removes a record and returns it. What it refers to stays readable until the commit.
    pub fn take_record(&mut self, key: &str) -> Result<Option<Record>> {
        if let Some(record) = self.buffered_records.remove(key) {
            self.buffered_bytes -= estimate_record_bytes(&record);
            return Ok(Some(record));
        }
        self.version.locate_key(key)?.map(|(segment, row)| self.take_row(segment, row)).transpose()
    }

    pub(super) fn take_row(&mut self, segment: usize, row: u32) -> Result<Record> {
        let mut record = self.version.segments[segment].read_record(row)?.decode()?;
        self.version.segments[segment].deleted.insert(row);
        for (_, extent) in record.extents() {
            if let Some(file) = self.version.files.get_mut(&extent.file) {
                file.live_bytes = file.live_bytes.saturating_sub(extent.length);
            }
        }
        Ok(record)
    }

    /// Adds a record whose key is not present.
    pub fn insert_record(&mut self, record: Record) -> Result<()> {
        if self.buffered_records.len() >= MAX_SEGMENT_ROWS
            || self.buffered_bytes >= MAX_SEGMENT_INDEX_BYTES
        {
            self.flush_segment(SegmentPosition::Intermediate)?;
        }
        self.buffered_bytes += estimate_record_bytes(&record);
        self.buffered_records.insert(record.key.clone(), record);
        Ok(())
    }

    pub(super) fn buffered_row_count(&self) -> usize {
        self.buffered_records.len()
    }

    /// The bytes that buffered records refer to, by file.
    pub(super) fn count_buffered_bytes(&mut self) -> BTreeMap<u64, u64> {
        let mut bytes = BTreeMap::new();
        for (_, extent) in self.buffered_records.values_mut().flat_map(Record::extents) {
            let total: &mut u64 = bytes.entry(extent.file).or_default();
            *total = total.saturating_add(extent.length);
        }
        bytes
    }

    /// Copies what the buffered records have in some files to the open ones.
    pub(super) fn move_buffered_extents(&mut self, files: &BTreeSet<u64>) -> Result<()> {
        let mut buffered_records = std::mem::take(&mut self.buffered_records);
        buffered_records.values_mut().try_for_each(|record| self.move_extents(record, files))?;
        self.buffered_records = buffered_records;
        Ok(())
    }

    /// Copies what a record has in some files to the open ones.
    pub(super) fn move_extents(
        &mut self,
        record: &mut Record,
        files: &BTreeSet<u64>,
    ) -> Result<()> {
        for (kind, extent) in record.extents().filter(|(_, extent)| files.contains(&extent.file)) {
            *extent = self.append(kind, &self.version.read_bytes(*extent)?)?;
        }
        Ok(())
    }

    /// Copies the data of a record of another version to the open files.
    pub fn copy_extents(&mut self, source: &Version, record: &mut Record) -> Result<()> {
        for (kind, extent) in record.extents() {
            *extent = self.append(kind, &source.read_bytes(*extent)?)?;
        }
        Ok(())
    }

    /// Gives an empty pending commit the generation, properties and channels of another version.
    pub(super) fn copy_settings(&mut self, source: &Version) -> Result<()> {
        debug_assert!(self.version.channels.is_empty());
        self.version.generation = source.generation;
        self.version.properties = source.properties.clone();
        for channel in &source.channels {
            self.put_channel(channel.clone())?;
        }
        // Records refer to channels by these identifiers.
        for (entry, original) in
            self.version.channel_entries.iter_mut().zip(&source.channel_entries)
        {
            entry.id = original.id;
        }
        Ok(())
    }

    /// Adds a channel, or replaces the one of its name. The caller replaces the codes.
    pub fn put_channel(&mut self, channel: Channel) -> Result<ChannelId> {
        let settings = self.append(FileKind::Blobs, &pack_channel(&channel))?;
        let codebook = self.append(FileKind::Blobs, channel.codebook())?;
        let Version { channels, channel_entries, .. } = &mut self.version;
        let id = (0..).find(|&id| channel_entries.iter().all(|entry| entry.id != id)).unwrap_or(0);
        let name = channel.name().into();
        let entry = ChannelEntry { settings, codebook, id, bit_count: channel.bits(), name };
        let Some(index) = channels.iter().position(|old| old.name() == channel.name()) else {
            channel_entries.push(entry);
            channels.push(channel);
            return Ok(ChannelId(id));
        };
        let existing_id = channel_entries[index].id;
        channel_entries[index] = ChannelEntry { id: existing_id, ..entry };
        channels[index] = channel;
        Ok(ChannelId(existing_id))
    }

    /// Forgets a channel. The caller removes the codes.
    pub fn remove_channel(&mut self, id: ChannelId) {
        if let Some(index) = self.version.channel_entries.iter().position(|entry| entry.id == id.0)
        {
            self.version.channel_entries.remove(index);
            self.version.channels.remove(index);
        }
    }

    /// Makes everything written so far readable through `version`.
    pub fn flush(&mut self) -> Result<()> {
        if self.buffered_records.is_empty() {
            Ok(())
        } else {
            self.flush_segment(SegmentPosition::Intermediate)
        }
    }

    /// Writes the buffered records as a segment. The last segment of a commit also holds a copy of
    /// the manifest, from which a lost catalogue can be rebuilt.
    pub(super) fn flush_segment(&mut self, position: SegmentPosition) -> Result<()> {
        self.close_output(FileKind::Blobs)?;
        let (number, mut output) = self.take_output(FileKind::Segment)?;
        let mut records = std::mem::take(&mut self.buffered_records);
        self.buffered_bytes = 0;
        let mut entry = Segment::write(&mut output, number, records.values_mut())?;
        let mut contents = Vec::new();
        if position == SegmentPosition::Last {
            self.version.manifest_copy_file = number;
            self.version.segments.retain(|segment| segment.live_row_count() > 0);
            let mut manifest = self.version.to_manifest();
            manifest.segments.push(entry.clone());
            contents = manifest.to_bytes()?;
        }
        let file = self.finish_file(number, FileKind::Segment, output, &contents)?;
        for (_, extent) in records.values_mut().flat_map(Record::extents) {
            if let Some(file) = self.version.files.get_mut(&extent.file) {
                file.live_bytes = file.live_bytes.saturating_add(extent.length);
            }
        }
        drop(records);
        let mut segment = Segment::new(entry.clone(), file, None)?;
        if postings::should_build_postings(&segment)? {
            let (number, mut output) = self.create_file(FileKind::Postings)?;
            let contents = postings::write_postings(&self.version, &segment, &mut output)?;
            entry.postings = number;
            segment.entry = Arc::new(entry);
            segment.postings =
                Some(self.finish_file(number, FileKind::Postings, output, &contents)?);
        }
        if segment.row_count() > 0 {
            self.version.segments.push(segment);
        }
        Ok(())
    }

    fn create_file(&mut self, kind: FileKind) -> Result<(u64, PagedWriter)> {
        let number = self.next_file;
        let directory = &self.version.directory;
        self.next_file += 1;
        let mut output =
            PagedWriter::create(&*directory.fs, directory.get_data_file_path(number, kind))?;
        self.created_files
            .push(CreatedFile { path: output.path.clone(), id: output.get_file_id() });
        Ok((number, output))
    }

    fn take_output(&mut self, kind: FileKind) -> Result<(u64, PagedWriter)> {
        self.outputs[kind as usize].take().map_or_else(|| self.create_file(kind), Ok)
    }

    fn close_output(&mut self, kind: FileKind) -> Result<()> {
        match self.outputs[kind as usize].take() {
            Some((number, output)) => self.finish_file(number, kind, output, &[]).map(drop),
            None => Ok(()),
        }
    }

    fn finish_file(
        &mut self,
        number: u64,
        kind: FileKind,
        output: PagedWriter,
        contents: &[u8],
    ) -> Result<Arc<PagedFile>> {
        let mapped = Arc::new(output.finish(&*self.version.directory.fs, contents)?);
        self.version.files.insert(number, LiveFile { mapped: mapped.clone(), kind, live_bytes: 0 });
        Ok(mapped)
    }
}

impl Drop for PendingCommit {
    fn drop(&mut self) {
        self.outputs = [None, None];
        let directory = &self.version.directory;
        if !directory.owner.is_current() {
            // The files belong to the parent process, whose transaction is still open.
            return;
        }
        for file in &self.created_files {
            if let Err(error) = file.remove_unless_replaced(directory) {
                log::warn!("an uncommitted file remains for the next writer to remove: {error}");
            }
        }
    }
}

/// Estimates the encoded size of a record, without visiting each of its regions.
fn estimate_record_bytes(record: &Record) -> u64 {
    let mut byte_count = record.key.len();
    for (name, value) in &record.attributes {
        byte_count += name.len() + value.as_text().map_or(size_of::<f64>(), str::len);
    }
    let entry_count = record.codes.len() + record.blobs.len() + record.regions.len();
    (byte_count + ESTIMATED_ENTRY_BYTES * entry_count) as u64
}
