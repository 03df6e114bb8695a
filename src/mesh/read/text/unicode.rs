//! Text decoding and line numbers.

use std::borrow::Cow;
use std::fmt::Display;

use crate::mesh::read::error::ParseResult;

/// U+FEFF in UTF-8.
pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Decodes UTF-8, or the UTF-16 that a byte-order mark declares. Also returns whether any invalid
/// byte sequence was replaced by U+FFFD.
fn decode_with_status(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _encoding, has_errors) = encoding_rs::UTF_8.decode(bytes);
    (text, has_errors)
}

/// Decodes the text of a model file. Keywords and numbers are ASCII, so a name or comment in a
/// legacy encoding may lose characters without affecting the geometry.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    decode_with_status(bytes).0
}

/// Decodes text whose values are stored, and fails at the first line that would be altered.
pub fn decode_strict(bytes: &[u8]) -> ParseResult<Cow<'_, str>> {
    let (text, has_errors) = decode_with_status(bytes);
    let is_invalid =
        |character| character == '\0' || has_errors && character == char::REPLACEMENT_CHARACTER;
    let Some(offset) = text.find(is_invalid) else { return Ok(text) };
    let cause = "the text is not UTF-8 or contains a NUL byte; save the file as CSV UTF-8";
    Err(add_line_number(&text.as_bytes()[..offset], cause))
}

/// Counts LF, CR and CRLF line terminators.
pub fn count_line_breaks(text: &[u8]) -> usize {
    let offsets = memchr::memchr2_iter(b'\n', b'\r', text);
    offsets.filter(|&offset| !text[offset..].starts_with(b"\r\n")).count()
}

/// Prefixes `cause` with the number of the line in which `preceding_text` ends.
pub fn add_line_number(preceding_text: &[u8], cause: impl Display) -> String {
    format!("line {}: {cause}", count_line_breaks(preceding_text) + 1)
}
