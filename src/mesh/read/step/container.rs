//! Compressed STEP files (`.stpZ`), which are either gzip streams or ZIP archives.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{Cursor, Read};

use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use crate::mesh::read::error::ParseResult;
use crate::mesh::read::text;

/// Parsed instances take up to ten times the memory of their text.
const MAX_TEXT_BYTES: usize = 256 << 20;
/// STEP text compresses 4 to 20 times; a decompression bomb compresses 1,000 times.
const MAX_EXPANSION_RATIO: usize = 200;

/// Returns the STEP text of `bytes`. Compression is detected by signature, not by extension.
pub fn extract_text(bytes: &[u8]) -> ParseResult<Cow<'_, [u8]>> {
    let max_bytes = bytes.len().saturating_mul(MAX_EXPANSION_RATIO).min(MAX_TEXT_BYTES);
    if bytes.starts_with(b"\x1f\x8b") {
        decompress_stream(MultiGzDecoder::new(bytes), max_bytes).map(Cow::Owned)
    } else if bytes.starts_with(b"PK\x03\x04") {
        extract_zip_entry(bytes, max_bytes).map(Cow::Owned)
    } else if bytes.len() > MAX_TEXT_BYTES {
        Err(format!("the file exceeds the limit of {} MiB for STEP", MAX_TEXT_BYTES >> 20))
    } else {
        Ok(Cow::Borrowed(bytes))
    }
}

fn describe_corruption(error: impl Display) -> String {
    format!("the compressed data is corrupt: {}", text::sanitize_message(&error.to_string()))
}

fn decompress_stream(stream: impl Read, max_bytes: usize) -> ParseResult<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(max_bytes as u64 + 1).read_to_end(&mut bytes).map_err(describe_corruption)?;
    if bytes.len() > max_bytes {
        return Err(format!(
            "the file expands to over {max_bytes} bytes; the limits are {MAX_EXPANSION_RATIO} times the \
             compressed size and {} MiB",
            MAX_TEXT_BYTES >> 20
        ));
    }
    Ok(bytes)
}

/// Extracts the only entry with a STEP extension, or else the only entry.
fn extract_zip_entry(bytes: &[u8], max_bytes: usize) -> ParseResult<Vec<u8>> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(describe_corruption)?;
    let mut file_indices = Vec::new();
    let mut step_indices = Vec::new();
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(describe_corruption)?;
        let name = entry.name_raw().to_ascii_lowercase();
        if entry.is_dir() || name.starts_with(b"__macosx/") {
            continue;
        }
        file_indices.push(index);
        if [".stp", ".step", ".p21"].iter().any(|suffix| name.ends_with(suffix.as_bytes())) {
            step_indices.push(index);
        }
    }
    let (([index], _) | ([], [index])) = (&step_indices[..], &file_indices[..]) else {
        return Err(format!("the ZIP archive has {} STEP files; expected 1", step_indices.len()));
    };
    decompress_stream(archive.by_index(*index).map_err(describe_corruption)?, max_bytes)
}
