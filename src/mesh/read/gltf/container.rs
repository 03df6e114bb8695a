//! Extraction of the JSON document and the binary chunk from a `.gltf` or GLB file.

use serde_json::Value;

use crate::mesh::read::error::ParseResult;
use crate::mesh::read::text;

/// The signature, version and total length of a GLB file.
const GLB_HEADER_BYTES: usize = 12;
/// The length and type of a chunk.
const CHUNK_HEADER_BYTES: usize = 8;
const CHUNK_ALIGNMENT: usize = 4;

const TRUNCATION_MESSAGE: &str = "the file is truncated";
const VERSION_1_MESSAGE: &str = "the file is glTF 1; convert it to glTF 2";

pub struct Container<'a> {
    pub document: Value,
    /// The data of buffer 0, which only a GLB file has.
    pub binary_chunk: Option<&'a [u8]>,
}

impl<'a> Container<'a> {
    /// Detects GLB by its signature, not by the file's extension.
    pub fn parse(bytes: &'a [u8]) -> ParseResult<Self> {
        match bytes.strip_prefix(b"glTF") {
            None => Ok(Self { document: parse_document(bytes)?, binary_chunk: None }),
            Some([1, 0, 0, 0, ..]) => Err(VERSION_1_MESSAGE.into()),
            Some(_) => {
                let chunks = bytes.get(GLB_HEADER_BYTES..).ok_or(TRUNCATION_MESSAGE)?;
                let json = read_chunk(chunks)?;
                let binary_chunk = find_binary_chunk(chunks, json.len())?;
                Ok(Self { document: parse_document(json)?, binary_chunk })
            }
        }
    }
}

/// Returns the data of the chunk at the start of `bytes`.
fn read_chunk(bytes: &[u8]) -> ParseResult<&[u8]> {
    let length = u32::from_le_bytes(*bytes.first_chunk().ok_or(TRUNCATION_MESSAGE)?);
    let data = bytes.get(CHUNK_HEADER_BYTES..).and_then(|rest| rest.get(..length as usize));
    Ok(data.ok_or(TRUNCATION_MESSAGE)?)
}

/// Finds the chunk that follows the JSON chunk. Some exporters omit the JSON chunk's padding, and
/// others write it but leave it out of `json_length`.
fn find_binary_chunk(chunks: &[u8], json_length: usize) -> ParseResult<Option<&[u8]>> {
    [json_length, json_length.next_multiple_of(CHUNK_ALIGNMENT)]
        .into_iter()
        .filter_map(|length| chunks.get(CHUNK_HEADER_BYTES + length..))
        .find(|chunk| chunk.get(4..CHUNK_HEADER_BYTES) == Some(b"BIN\0"))
        .map(read_chunk)
        .transpose()
}

fn parse_document(json: &[u8]) -> ParseResult<Value> {
    let document: Value = serde_json::from_str(text::decode(json).trim_end_matches('\0'))
        .map_err(|error| format!("the file is not glTF, as its JSON is invalid: {error}"))?;
    // glTF 1 stores meshes in an object, where glTF 2 has an array.
    if document["asset"]["version"].as_str().is_some_and(|version| version.starts_with('1'))
        || document["meshes"].is_object()
    {
        return Err(VERSION_1_MESSAGE.into());
    }
    Ok(document)
}
