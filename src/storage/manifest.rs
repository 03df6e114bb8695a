//! The list of everything that one commit leaves live.

use std::path::Path;

use rkyv::api::high::to_bytes_with_alloc;
use rkyv::rancor::Failure;
use rkyv::ser::allocator::Arena;
use rkyv::util::AlignedVec;
use rkyv::{Archive, Deserialize, Serialize};

use super::record::Extent;
use crate::codes::Channel;
use crate::error::{Error, Result};

// Cargo unifies features, so a host application's choice of rkyv's byte order, alignment or
// pointer width would change our files. Refuse to build instead.
const _: () = assert!(
    size_of::<rkyv::Archived<Vec<u8>>>() == 8
        && align_of::<rkyv::Archived<u64>>() == 8
        && matches!(to_bytes(rkyv::primitive::ArchivedU32::from_native(1)), [1, 0, 0, 0]),
    "shapedb needs rkyv's default format: little-endian, aligned, with 32-bit pointers"
);

#[allow(unsafe_code)]
const fn to_bytes(number: rkyv::primitive::ArchivedU32) -> [u8; 4] {
    // SAFETY: an archived `u32` is four initialised bytes.
    unsafe { std::mem::transmute(number) }
}

#[derive(Clone, Debug, Default, Archive, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// How many commits there have been.
    pub generation: u64,
    /// The segment file that holds a copy of this manifest.
    pub manifest_copy_file: u64,
    pub files: Vec<FileEntry>,
    pub segments: Vec<SegmentEntry>,
    pub channels: Vec<ChannelEntry>,
    pub properties: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Archive, Serialize, Deserialize)]
pub(super) struct FileEntry {
    pub number: u64,
    /// The bytes that live records refer to.
    pub live_bytes: u64,
    pub file_checksum: u32,
    pub kind: u32,
}

#[derive(Clone, Debug, Default, Archive, Serialize, Deserialize)]
pub(super) struct SegmentEntry {
    /// The row table, which follows the records.
    pub table: Extent,
    /// The bytes of the records and the table together.
    pub index_bytes: u64,
    /// The postings file; 0 for none.
    pub postings: u64,
    /// Rows that were replaced or removed, as a roaring bitmap.
    pub deleted: Vec<u8>,
    /// The files that the records refer to.
    pub referenced_files: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Archive, Serialize, Deserialize)]
pub(super) struct ChannelEntry {
    pub settings: Extent,
    pub codebook: Extent,
    pub id: u32,
    pub bit_count: u32,
    pub name: Vec<u8>,
}

impl ChannelEntry {
    /// Returns the channel without its settings and codebook. `path` names the entry's source.
    pub fn to_base_channel(&self, path: &Path) -> Result<Channel> {
        let name = String::from_utf8_lossy(&self.name);
        Channel::new(&name, self.bit_count).map_err(|error| Error::corrupted(path, error))
    }
}

impl Manifest {
    /// Returns the checksum that ends [`Manifest::to_bytes`].
    pub fn compute_checksum(&self) -> Result<u32> {
        Ok(self.to_bytes()?.last_chunk().copied().map_or(0, u32::from_le_bytes))
    }

    /// The archive, followed by its checksum.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        // `rkyv::to_bytes` uses thread-local storage, which is gone in a C++ static destructor.
        let archive = to_bytes_with_alloc::<_, Failure>(self, Arena::new().acquire())
            .map_err(|_| Error::invalid("database", "the manifest exceeds 2 GiB"))?;
        Ok([&archive[..], &crc32fast::hash(&archive).to_le_bytes()].concat())
    }

    pub fn from_bytes(bytes: &[u8], path: &Path) -> Result<Self> {
        let Some((archive, checksum)) = bytes.split_last_chunk::<4>() else {
            return Err(Error::corrupted(path, "the manifest is missing"));
        };
        if crc32fast::hash(archive).to_le_bytes() != *checksum {
            return Err(Error::corrupted(path, "the manifest has a wrong checksum"));
        }
        let mut aligned = AlignedVec::<16>::new();
        aligned.extend_from_slice(archive);
        rkyv::from_bytes::<Self, Failure>(&aligned)
            .map_err(|_| Error::corrupted(path, "the manifest is malformed"))
    }
}
