//! One version of a database, with all its files mapped.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use super::codec::{unpack_channel, unpack_codes, unpack_histogram, unpack_region};
use super::directory::{CATALOGUE, Directory, FileKind};
use super::encoding::ByteReader;
use super::fs::FileId;
use super::manifest::{ChannelEntry, FileEntry, Manifest};
use super::paged::PagedFile;
use super::record::{
    ChannelId, CodesEntry, Extent, RecordView, pack_attributes, unpack_attributes,
};
use super::scope::Scope;
use super::segment::Segment;
use crate::codes::{Anchors, Attributes, Channel, Encoded, Region, SparseCodes};
use crate::error::{Error, Result};
use crate::kernel::prefetch;

#[derive(Clone)]
pub(super) struct LiveFile {
    pub mapped: Arc<PagedFile>,
    pub kind: FileKind,
    /// The bytes that live records refer to.
    pub live_bytes: u64,
}

#[derive(Clone)]
pub(crate) struct Version {
    pub directory: Arc<Directory>,
    /// Identifies the database that this version was read from or committed to.
    pub(super) catalogue_id: Option<FileId>,
    pub generation: u64,
    pub properties: Attributes,
    pub segments: Vec<Segment>,
    pub channels: Vec<Channel>,
    /// In the order of `channels`.
    pub(super) channel_entries: Vec<ChannelEntry>,
    pub(super) files: BTreeMap<u64, LiveFile>,
    pub(super) manifest_copy_file: u64,
}

impl Version {
    pub(super) fn empty(directory: Arc<Directory>) -> Self {
        Self {
            directory,
            catalogue_id: None,
            generation: 0,
            properties: Attributes::new(),
            segments: Vec::new(),
            channels: Vec::new(),
            channel_entries: Vec::new(),
            files: BTreeMap::new(),
            manifest_copy_file: 0,
        }
    }

    /// Maps what a manifest lists, reusing what this version has mapped and checked already.
    /// `on_error` may skip a file, segment or channel that cannot be used.
    pub(super) fn load_from_manifest(
        &self,
        manifest: &Manifest,
        mut on_error: impl FnMut(Error) -> Result<()>,
    ) -> Result<Self> {
        let mut version = Self::empty(self.directory.clone());
        version.generation = manifest.generation;
        version.manifest_copy_file = manifest.manifest_copy_file;
        let path = self.directory.get_path(CATALOGUE);
        version.properties =
            unpack_attributes(ByteReader { remaining: &manifest.properties, path: &path })?;
        for entry in &manifest.files {
            match self.open_file(entry) {
                Ok(file) => drop(version.files.insert(entry.number, file)),
                Err(error) => on_error(error)?,
            }
        }
        for entry in &manifest.segments {
            let postings = version.files.get(&entry.postings).map(|file| file.mapped.clone());
            let file = version.get_file(entry.table.file).cloned();
            match file.and_then(|file| Segment::new(entry.clone(), file, postings)) {
                Ok(segment) => version.segments.push(segment),
                Err(error) => on_error(error)?,
            }
        }
        for entry in &manifest.channels {
            let base_channel = entry.to_base_channel(&path)?;
            let channel = match self.find_reusable_channel(entry, &version) {
                Some(channel) => Ok(channel.clone()),
                None => version.read_channel(entry, base_channel.clone()),
            };
            version.channels.push(channel.or_else(|error| on_error(error).map(|()| base_channel))?);
            version.channel_entries.push(entry.clone());
        }
        Ok(version)
    }

    /// Returns this version's channel for `entry`, if `next` maps the same settings file.
    fn find_reusable_channel(&self, entry: &ChannelEntry, next: &Self) -> Option<&Channel> {
        let index = self.channel_entries.iter().position(|known| known == entry)?;
        let current_file = &self.files.get(&entry.settings.file)?.mapped;
        let next_file = &next.files.get(&entry.settings.file)?.mapped;
        Arc::ptr_eq(current_file, next_file).then(|| &self.channels[index])
    }

    fn open_file(&self, entry: &FileEntry) -> Result<LiveFile> {
        let kind =
            *FileKind::ALL.get(entry.kind as usize).ok_or_else(|| self.inconsistency_error())?;
        let mapped = match self.files.get(&entry.number) {
            Some(known) if known.mapped.file_checksum == entry.file_checksum => {
                known.mapped.clone()
            }
            _ => {
                let path = self.directory.get_data_file_path(entry.number, kind);
                Arc::new(PagedFile::open(&*self.directory.fs, &path)?)
            }
        };
        if mapped.file_checksum != entry.file_checksum {
            return Err(
                mapped.corruption_error("the file checksum differs from the one in the catalogue")
            );
        }
        Ok(LiveFile { mapped, kind, live_bytes: entry.live_bytes })
    }

    pub(super) fn read_channel(
        &self,
        entry: &ChannelEntry,
        base_channel: Channel,
    ) -> Result<Channel> {
        unpack_channel(
            self.get_reader(entry.settings)?,
            base_channel,
            self.read_bytes(entry.codebook)?,
        )
    }

    pub(super) fn to_manifest(&self) -> Manifest {
        let entry = |(&number, file): (&u64, &LiveFile)| FileEntry {
            number,
            live_bytes: file.live_bytes,
            file_checksum: file.mapped.file_checksum,
            kind: file.kind as u32,
        };
        Manifest {
            generation: self.generation,
            manifest_copy_file: self.manifest_copy_file,
            files: self.files.iter().map(entry).collect(),
            segments: self.segments.iter().map(Segment::current_entry).collect(),
            channels: self.channel_entries.clone(),
            properties: pack_attributes(&self.properties),
        }
    }

    /// Fails unless `other` is a version of the database that this is one of.
    pub fn check_same_database(&self, other: &Self) -> Result<()> {
        if self.catalogue_id == other.catalogue_id {
            Ok(())
        } else {
            Err(self.directory.replaced_error())
        }
    }

    #[cold]
    fn inconsistency_error(&self) -> Error {
        Error::corrupted(
            &self.directory.get_path(CATALOGUE),
            "a record refers to a file or channel that the manifest lacks",
        )
    }

    #[inline]
    pub(super) fn get_file(&self, number: u64) -> Result<&Arc<PagedFile>> {
        self.files.get(&number).map(|file| &file.mapped).ok_or_else(|| self.inconsistency_error())
    }

    #[inline]
    pub(super) fn get_reader(&self, extent: Extent) -> Result<ByteReader<'_>> {
        self.get_file(extent.file)?.get_reader(extent.offset, extent.length)
    }

    pub fn read_bytes(&self, extent: Extent) -> Result<Bytes> {
        if !extent.exists() {
            return Ok(Bytes::new());
        }
        self.get_file(extent.file)?.slice_shared(extent.offset, extent.length)
    }

    /// Starts loading bytes that will soon be read.
    pub fn prefetch(&self, extent: Extent) -> Result<()> {
        if extent.exists() {
            prefetch(self.get_reader(extent)?.remaining);
        }
        Ok(())
    }

    /// Replaces `bins` with a stored histogram; an extent that does not exist is an empty one.
    pub fn read_histogram(
        &self,
        extent: Extent,
        channel: &Channel,
        bins: &mut Vec<(u32, u32)>,
    ) -> Result<()> {
        if extent.exists() {
            return unpack_histogram(self.get_reader(extent)?, channel, bins);
        }
        bins.clear();
        Ok(())
    }

    /// Reads a model's codes and anchors.
    pub fn read_features(&self, entry: &CodesEntry) -> Result<Encoded> {
        self.decode_features(entry, |extent| self.read_bytes(extent))
    }

    /// Decodes a model's features; `read` supplies extents, which a transaction may not have
    /// mapped.
    pub fn decode_features(
        &self,
        entry: &CodesEntry,
        mut read: impl FnMut(Extent) -> Result<Bytes>,
    ) -> Result<Encoded> {
        let input =
            ByteReader { remaining: &read(entry.codes)?, path: self.get_extent_path(entry.codes) };
        let codes = unpack_codes(input, self.channel_by_id(entry.channel)?)?;
        let mut anchors = None;
        if entry.anchors.exists() {
            let stored = Anchors::from_bytes(read(entry.anchors)?);
            anchors = Some(stored.ok_or_else(|| input.malformed_error())?);
        }
        Encoded::new(codes, anchors).map_err(|_| input.malformed_error())
    }

    /// A model's codes, without reading its anchors.
    pub(super) fn read_codes(&self, entry: &CodesEntry) -> Result<SparseCodes> {
        unpack_codes(self.get_reader(entry.codes)?, self.channel_by_id(entry.channel)?)
    }

    /// A model's anchors, without reading its codes.
    pub fn read_anchors(&self, entry: &CodesEntry) -> Result<Option<Anchors>> {
        if !entry.anchors.exists() {
            return Ok(None);
        }
        let anchors = Anchors::from_bytes(self.read_bytes(entry.anchors)?);
        let anchors = anchors.filter(|anchors| anchors.len() as u64 == entry.feature_count);
        let malformed = || {
            ByteReader { remaining: &[], path: self.get_extent_path(entry.anchors) }
                .malformed_error()
        };
        anchors.map(Some).ok_or_else(malformed)
    }

    pub fn read_region(&self, extent: Extent) -> Result<Region> {
        self.decode_region(extent, &self.read_bytes(extent)?)
    }

    /// Decodes `bytes`, which were read from `extent`.
    pub fn decode_region(&self, extent: Extent, bytes: &[u8]) -> Result<Region> {
        unpack_region(&mut ByteReader { remaining: bytes, path: self.get_extent_path(extent) }, 0)
    }

    fn get_extent_path(&self, extent: Extent) -> &std::path::Path {
        self.files.get(&extent.file).map_or(&self.directory.path, |file| &file.mapped.path)
    }

    pub fn iter_channels(&self) -> impl Iterator<Item = (ChannelId, &Channel)> {
        self.channel_entries.iter().map(|entry| ChannelId(entry.id)).zip(&self.channels)
    }

    /// The channel with a name or, given none, the first.
    pub fn find_channel(&self, name: Option<&str>) -> Result<(ChannelId, &Channel)> {
        let mut channels = self.iter_channels();
        let matching = channels.find(|(_, channel)| name.is_none_or(|name| name == channel.name()));
        matching.ok_or_else(|| Error::not_found("channel", name.unwrap_or(Channel::DEFAULT)))
    }

    pub fn channel_by_id(&self, id: ChannelId) -> Result<&Channel> {
        let matching = self.iter_channels().find(|&(other, _)| other == id);
        matching.map(|(_, channel)| channel).ok_or_else(|| self.inconsistency_error())
    }

    /// The segment and row of a live model.
    pub fn locate_key(&self, key: &str) -> Result<Option<(usize, u32)>> {
        for (index, segment) in self.segments.iter().enumerate().rev() {
            if let Some(row) = segment.find_row(key)? {
                return Ok(Some((index, row)));
            }
        }
        Ok(None)
    }

    pub fn find_record(&self, key: &str) -> Result<Option<RecordView<'_>>> {
        self.locate_key(key)?.map(|(index, row)| self.segments[index].read_record(row)).transpose()
    }

    /// Every live record in `scope`, segment by segment.
    pub fn records(&self, scope: Scope) -> impl Iterator<Item = Result<RecordView<'_>>> {
        self.segments.iter().flat_map(move |segment| {
            segment.list_visible_rows(scope).map(|row| segment.read_record(row))
        })
    }

    pub fn model_count(&self, scope: Scope) -> usize {
        self.segments.iter().map(|segment| segment.count_visible_rows(scope)).sum()
    }

    /// The bytes of the data files of one kind.
    pub fn file_bytes(&self, kind: FileKind) -> u64 {
        let files = self.files.values().filter(|file| file.kind == kind);
        files.map(|file| file.mapped.raw.len() as u64).sum()
    }

    /// The bytes of the channels' settings and codebooks.
    pub fn channel_bytes(&self) -> u64 {
        self.channel_entries.iter().map(|entry| entry.settings.length + entry.codebook.length).sum()
    }

    pub fn catalogue_bytes(&self) -> Result<u64> {
        let path = self.directory.get_path(CATALOGUE);
        let file = self.directory.fs.open(&path, super::fs::OpenMode::Read);
        file.and_then(|mut file| file.size()).map_err(Error::io(&path))
    }
}
