//! Decoding and tokenizing of the text formats.

mod cursor;
mod tokens;
mod unicode;

pub use cursor::{CHUNK_BYTES, Cursor};
use rayon::prelude::*;
pub use tokens::{parse_number, quote, sanitize_message};
pub use unicode::{BYTE_ORDER_MARK, add_line_number, count_line_breaks, decode, decode_strict};

use super::error::ParseResult;

/// Parses `chunks` in parallel. Of several errors, the first in the file is returned.
pub fn parse_chunks<Chunk: Send, T: Send>(
    chunks: Vec<Chunk>,
    parse_chunk: impl Fn(Chunk) -> ParseResult<T> + Send + Sync,
) -> ParseResult<Vec<T>> {
    let results: Vec<_> = chunks.into_par_iter().map(parse_chunk).collect();
    results.into_iter().collect()
}
