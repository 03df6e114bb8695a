//! Immutable files with a checksum on every page, each checked before its first use.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable};
use bytes::Bytes;

use super::encoding::ByteReader;
use super::fs::{File, FileId, FileSystem, OpenMode};
use crate::error::{Error, Result};

/// The size of a memory page, so that a check reads nothing that the use would not.
const PAGE_BYTES: usize = 4096;
/// A huge page: Linux then caches and maps what was written in pages of that size.
const BUFFER_BYTES: usize = 1 << 21;
const MAGIC: [u8; 8] = *b"shapedb1";

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Footer {
    length: u64,
    /// Where the file's own table of contents starts; it runs to `length`.
    contents_offset: u64,
    magic: [u8; 8],
    /// The checksum of the page checksums: tells this file from any other of its name.
    file_checksum: u32,
    checksum: u32,
}

impl Footer {
    fn is_valid(&self, file_size: usize) -> bool {
        let trailer_bytes = self.length.div_ceil(PAGE_BYTES as u64) * 4 + size_of::<Self>() as u64;
        self.checksum == self.expected_checksum()
            && self.magic == MAGIC
            && self.length.checked_add(trailer_bytes) == Some(file_size as u64)
            && self.contents_offset <= self.length
    }

    fn expected_checksum(&self) -> u32 {
        crc32fast::hash(&bytemuck::bytes_of(self)[..size_of::<Self>() - 4])
    }
}

/// A finished file, mapped.
#[derive(Debug)]
pub(crate) struct PagedFile {
    pub path: PathBuf,
    /// The whole file, checked or not.
    pub raw: Bytes,
    pub file_checksum: u32,
    length: usize,
    contents_offset: u64,
    /// One bit for each page, set once its checksum has been verified.
    verified_pages: Box<[AtomicU64]>,
}

impl PagedFile {
    pub fn open(fs: &dyn FileSystem, path: &Path) -> Result<Self> {
        let raw = fs.map(path).map_err(Error::io(path)).map_err(Error::missing_is_corruption)?;
        let footer = raw.last_chunk::<32>().map(|bytes| bytemuck::cast::<_, Footer>(*bytes));
        let Some(Footer { length, contents_offset, file_checksum, .. }) =
            footer.filter(|footer| footer.is_valid(raw.len()))
        else {
            return Err(Error::corrupted(path, "the file is truncated or its footer is invalid"));
        };
        let length = length as usize;
        let verified_pages =
            (0..length.div_ceil(64 * PAGE_BYTES)).map(|_| AtomicU64::new(0)).collect();
        Ok(Self {
            path: path.to_owned(),
            raw,
            file_checksum,
            length,
            contents_offset,
            verified_pages,
        })
    }

    /// Wraps bytes that have no page checksums, and that count as checked.
    pub fn from_memory(path: &Path, raw: Bytes) -> Self {
        let length = raw.len();
        let verified_pages =
            (0..length.div_ceil(64 * PAGE_BYTES)).map(|_| AtomicU64::new(u64::MAX)).collect();
        Self {
            path: path.to_owned(),
            raw,
            file_checksum: 0,
            length,
            contents_offset: length as u64,
            verified_pages,
        }
    }

    /// Checked bytes.
    #[inline]
    pub fn slice(&self, offset: u64, length: u64) -> Result<&[u8]> {
        Ok(&self.raw[self.checked_range(offset, length)?])
    }

    /// Checked bytes that keep the mapping alive.
    pub fn slice_shared(&self, offset: u64, length: u64) -> Result<Bytes> {
        Ok(self.raw.slice(self.checked_range(offset, length)?))
    }

    /// A checked array, in place.
    #[inline]
    pub fn read_array<T: Pod>(&self, offset: u64, count: u64) -> Result<&[T]> {
        let bytes = self.slice(offset, count.saturating_mul(size_of::<T>() as u64))?;
        bytemuck::try_cast_slice(bytes).map_err(|_| self.corruption_error("an array is misaligned"))
    }

    #[inline]
    pub(super) fn get_reader(&self, offset: u64, length: u64) -> Result<ByteReader<'_>> {
        Ok(ByteReader { remaining: self.slice(offset, length)?, path: &self.path })
    }

    /// The table of contents.
    pub fn read_table_of_contents<T: Pod>(&self) -> Result<&[T]> {
        self.read_array(
            self.contents_offset,
            (self.length as u64 - self.contents_offset) / size_of::<T>() as u64,
        )
    }

    /// Checks every page again, even those that passed before.
    pub fn check_all(&self) -> Result<()> {
        (0..self.length.div_ceil(PAGE_BYTES)).try_for_each(|page| self.check_page(page))
    }

    #[cold]
    pub fn corruption_error(&self, cause: &str) -> Error {
        Error::corrupted(&self.path, cause)
    }

    #[inline]
    fn checked_range(&self, offset: u64, length: u64) -> Result<Range<usize>> {
        let end = offset.saturating_add(length);
        if end > self.length as u64 {
            return Err(self.corruption_error("an extent exceeds the file's length"));
        }
        let range = offset as usize..end as usize;
        let pages = range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES);
        // Once warm, nearly every range is settled by one word and one branch.
        if self.count_verified_pages(pages.start) < pages.len() {
            self.check_unverified_pages(pages)?;
        }
        Ok(range)
    }

    /// How many pages from this one on are known to have passed, up to the end of its word.
    #[inline]
    fn count_verified_pages(&self, page: usize) -> usize {
        let word = self.verified_pages.get(page / 64).map_or(0, |word| word.load(Relaxed));
        (word >> (page % 64)).trailing_ones() as usize
    }

    #[inline(never)]
    fn check_unverified_pages(&self, pages: Range<usize>) -> Result<()> {
        let mut unverified_pages = pages.filter(|&page| self.count_verified_pages(page) == 0);
        unverified_pages.try_for_each(|page| self.check_page(page))
    }

    fn check_page(&self, page: usize) -> Result<()> {
        let bytes = &self.raw[page * PAGE_BYTES..self.length.min((page + 1) * PAGE_BYTES)];
        let stored = &self.raw[self.length + 4 * page..][..4];
        if crc32fast::hash(bytes).to_le_bytes() != stored {
            return Err(
                self.corruption_error(&format!("wrong checksum at byte {}", page * PAGE_BYTES))
            );
        }
        self.verified_pages[page / 64].fetch_or(1 << (page % 64), Relaxed);
        Ok(())
    }
}

/// A file being written, front to back.
pub(super) struct PagedWriter {
    pub path: PathBuf,
    file: Box<dyn File>,
    /// Bytes that are in the file; whole pages until the end.
    written_bytes: u64,
    buffer: Vec<u8>,
    checksums: Vec<u32>,
}

impl PagedWriter {
    pub fn create(fs: &dyn FileSystem, path: PathBuf) -> Result<Self> {
        let file = fs.open(&path, OpenMode::CreateNew).map_err(Error::io(&path))?;
        Ok(Self { path, file, written_bytes: 0, buffer: Vec::new(), checksums: Vec::new() })
    }

    pub fn get_file_id(&mut self) -> Option<FileId> {
        self.file.get_id().unwrap_or_else(|error| {
            log::debug!("cannot identify {}: {error}", self.path.display());
            None
        })
    }

    pub fn length(&self) -> u64 {
        self.written_bytes + self.buffer.len() as u64
    }

    /// Appends at the next multiple of `alignment`, which divides the page size, and returns the
    /// offset.
    pub fn append(&mut self, bytes: &[u8], alignment: usize) -> Result<u64> {
        debug_assert!(PAGE_BYTES.is_multiple_of(alignment));
        self.buffer.resize(self.buffer.len().next_multiple_of(alignment), 0);
        let offset = self.length();
        let mut remaining = bytes;
        while let Some(chunk) = remaining.split_off(..BUFFER_BYTES - self.buffer.len()) {
            self.buffer.extend_from_slice(chunk);
            self.checksum_buffered_pages();
            self.flush()?;
        }
        self.buffer.extend_from_slice(remaining);
        Ok(offset)
    }

    /// Reads back bytes that were appended.
    pub fn read(&mut self, offset: u64, length: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.written_bytes.saturating_sub(offset).min(length) as usize];
        if !bytes.is_empty() {
            self.file.read_at(offset, &mut bytes).map_err(Error::io(&self.path))?;
        }
        let buffered = &self.buffer[offset.saturating_sub(self.written_bytes) as usize..];
        bytes.extend_from_slice(&buffered[..length as usize - bytes.len()]);
        Ok(bytes)
    }

    /// Ends the file with its table of contents, makes it durable and maps it.
    pub fn finish(mut self, fs: &dyn FileSystem, contents: &[u8]) -> Result<PagedFile> {
        let contents_offset = self.append(contents, 8)?;
        let length = self.length();
        self.checksum_buffered_pages();
        let table = bytemuck::cast_slice(&self.checksums);
        let file_checksum = crc32fast::hash(table);
        let mut footer =
            Footer { length, contents_offset, magic: MAGIC, file_checksum, checksum: 0 };
        footer.checksum = footer.expected_checksum();
        self.buffer.extend_from_slice(table);
        self.buffer.extend_from_slice(bytemuck::bytes_of(&footer));
        self.flush()?;
        self.file.sync().map_err(Error::io(&self.path))?;
        PagedFile::open(fs, &self.path)
    }

    fn checksum_buffered_pages(&mut self) {
        self.checksums.extend(self.buffer.chunks(PAGE_BYTES).map(crc32fast::hash));
    }

    fn flush(&mut self) -> Result<()> {
        self.file.write_at(self.written_bytes, &self.buffer).map_err(Error::io(&self.path))?;
        self.written_bytes = self.length();
        self.buffer.clear();
        Ok(())
    }
}
