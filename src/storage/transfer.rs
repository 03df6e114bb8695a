//! Passing a version or a single model to another process. These bytes are not a storage format.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use super::directory::{Directory, FileKind};
use super::encoding::{ByteReader, ByteWriter};
use super::manifest::Manifest;
use super::merge::count_referenced_bytes;
use super::paged::PagedFile;
use super::record::{Extent, Record, RecordView};
use super::version::{LiveFile, Version};
use crate::error::{Error, Result};

/// The number of the one in-memory file that holds a transferred model's data.
const DATA_FILE: u64 = 1;
/// Keeps blobs and codebooks aligned as they are in a mapped file.
const ALIGNMENT: usize = 64;

impl Version {
    /// Serializes the list of the files that a reader of this version needs.
    pub fn serialize_reference(&self) -> Result<Vec<u8>> {
        let needed_files = count_referenced_bytes(self, Default::default());
        let mut manifest = self.to_manifest();
        manifest.files.retain(|file| needed_files.contains_key(&file.number));
        manifest.to_bytes()
    }

    /// Maps the version that `reference` lists, from this version's directory.
    pub fn open_reference(&self, reference: &[u8]) -> Result<Self> {
        let path = &self.directory.path;
        let manifest = Manifest::from_bytes(reference, path)
            .map_err(|_| Error::invalid("reference", "the bytes are not a serialized snapshot"))?;
        let version = self.load_from_manifest(&manifest, Err).map_err(|error| match error {
            Error::Corrupted { path, .. } => Error::invalid(
                "reference",
                format!(
                    "the snapshot of generation {} needs {}, which has been removed or replaced",
                    manifest.generation,
                    path.display()
                ),
            ),
            other => other,
        })?;
        Ok(Self { catalogue_id: self.catalogue_id, ..version })
    }

    /// Serializes a record with its data and the channels, independently of any file.
    pub fn serialize_model(&self, record: &Record) -> Result<Vec<u8>> {
        let mut record = record.clone();
        let mut manifest =
            Manifest { channels: self.channel_entries.clone(), ..Manifest::default() };
        let channels = manifest.channels.iter_mut();
        let channel_extents = channels.flat_map(|entry| [&mut entry.settings, &mut entry.codebook]);
        let extents = record.extents().map(|(_, extent)| extent).chain(channel_extents);
        let mut data = Vec::new();
        for extent in extents.filter(|extent| extent.exists()) {
            let offset = data.len().next_multiple_of(ALIGNMENT);
            data.resize(offset, 0);
            data.extend_from_slice(&self.read_bytes(*extent)?);
            *extent = Extent { file: DATA_FILE, offset: offset as u64, ..*extent };
        }
        let mut output = Vec::new();
        output.write_bytes(&manifest.to_bytes()?);
        output.write_bytes(&data);
        record.encode(&mut output);
        Ok(output)
    }

    /// Returns the record, and a version without segments that holds its data and channels.
    pub fn deserialize_model(directory: Arc<Directory>, bytes: &[u8]) -> Result<(Self, Record)> {
        let path = Path::new("serialized model");
        let mut input = ByteReader { remaining: bytes, path };
        let manifest = Manifest::from_bytes(input.read_bytes()?, path)?;
        let data = PagedFile::from_memory(path, copy_aligned(input.read_bytes()?));
        let record = RecordView::new(input)?.decode()?;
        let mut version = Self::empty(directory);
        let file = LiveFile { mapped: Arc::new(data), kind: FileKind::Blobs, live_bytes: 0 };
        version.files.insert(DATA_FILE, file);
        for entry in manifest.channels {
            let channel = version.read_channel(&entry, entry.to_base_channel(path)?)?;
            version.channels.push(channel);
            version.channel_entries.push(entry);
        }
        Ok((version, record))
    }
}

fn copy_aligned(bytes: &[u8]) -> Bytes {
    let mut buffer = vec![0; bytes.len() + ALIGNMENT];
    let start = buffer.as_ptr().align_offset(ALIGNMENT);
    let range = start..start + bytes.len();
    buffer[range.clone()].copy_from_slice(bytes);
    Bytes::from_owner(buffer).slice(range)
}
