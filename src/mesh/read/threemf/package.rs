//! The ZIP archive of a 3MF file, whose entries are called parts.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};

use serde::de::DeserializeOwned;
use zip::ZipArchive;

use super::xml::{self, Element};
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::text;

/// The limit on the total size of the parts that are read: about 20 million triangles.
const MAX_DECOMPRESSED_BYTES: u64 = 2 << 30;
/// Meshes compress 5 to 30 times; a decompression bomb compresses 1,000 times.
const MAX_COMPRESSION_RATIO: u64 = 200;
/// Any archive may decompress to this size, whatever its compression ratio.
const MIN_DECOMPRESSION_LIMIT: u64 = 16 << 20;

pub struct Package<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    /// By normalized part name.
    entry_indices: BTreeMap<String, usize>,
    /// How many more bytes may be decompressed.
    remaining_bytes: u64,
}

/// Returns the canonical form of a part name, which is a case-insensitive URI.
pub fn normalize_part_name(name: &str) -> String {
    let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy().to_lowercase();
    let segments = name.split(['/', '\\']).filter(|segment| !matches!(*segment, "" | "."));
    segments.collect::<Vec<_>>().join("/")
}

impl<'a> Package<'a> {
    pub fn open(bytes: &'a [u8]) -> ParseResult<Self> {
        let archive = ZipArchive::new(Cursor::new(bytes)).map_err(|error| {
            format!("the file is not a complete ZIP archive, as 3MF requires: {error}")
        })?;
        let entry_indices = archive
            .file_names()
            .enumerate()
            .filter_map(|(index, name)| Some((normalize_part_name(&name.ok()?), index)))
            .collect();
        let remaining_bytes = (bytes.len() as u64 * MAX_COMPRESSION_RATIO)
            .clamp(MIN_DECOMPRESSION_LIMIT, MAX_DECOMPRESSED_BYTES);
        Ok(Self { archive, entry_indices, remaining_bytes })
    }

    pub fn has_part(&self, name: &str) -> bool {
        self.entry_indices.contains_key(name)
    }

    /// Applies [`xml::visit_elements`] to the part `name`.
    pub fn visit_elements(
        &mut self,
        name: &str,
        visit: impl FnMut(&Element, usize) -> ParseResult<bool>,
    ) -> ParseResult<()> {
        self.read_part(name)
            .and_then(|bytes| xml::visit_elements(&text::decode(&bytes), visit))
            .map_err(|cause| add_part_name(name, &cause))
    }

    /// Parses a part that holds JSON.
    pub fn read_json<T: DeserializeOwned>(&mut self, name: &str) -> ParseResult<T> {
        let result = self.read_part(name).and_then(|bytes| {
            serde_json::from_str(&text::decode(&bytes))
                .map_err(|error| format!("the JSON is invalid: {error}"))
        });
        result.map_err(|cause| add_part_name(name, &cause))
    }

    /// Returns the names of all parts, in ascending order.
    pub fn list_parts(&self) -> Vec<String> {
        self.entry_indices.keys().cloned().collect()
    }

    fn read_part(&mut self, name: &str) -> ParseResult<Vec<u8>> {
        let index = *self.entry_indices.get(name).ok_or("the archive has no such part")?;
        let entry = self.archive.by_index(index).map_err(|error| error.to_string())?;
        let declared_size = entry.size();
        self.remaining_bytes = self.remaining_bytes.checked_sub(declared_size).ok_or_else(|| {
            format!(
                "the archive decompresses to over {} GiB or {MAX_COMPRESSION_RATIO} times its size",
                MAX_DECOMPRESSED_BYTES >> 30
            )
        })?;
        let mut bytes = Vec::new();
        // Requesting one extra byte reaches the end of the entry, where its checksum is verified.
        entry.take(declared_size + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
        if bytes.len() as u64 != declared_size {
            return Err(format!(
                "the data does not have its declared size of {declared_size} bytes"
            ));
        }
        Ok(bytes)
    }
}

fn add_part_name(name: &str, cause: &str) -> String {
    format!("part {}: {}", text::quote(name.as_bytes()), text::sanitize_message(cause))
}
