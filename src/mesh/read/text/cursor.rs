//! A tokenizer for the line-based mesh formats.

use std::fmt::Display;

use super::tokens::{parse_number, quote};
use super::unicode::add_line_number;
use crate::mesh::read::error::ParseResult;

/// Text is parsed in chunks of about this size: a few milliseconds of work for one thread.
pub const CHUNK_BYTES: usize = 1 << 20;

/// A position in a text. `#` starts a comment, and a backslash at the end of a line continues it.
/// Control bytes count as whitespace, since files can be padded with NULs and DOS end-of-file marks.
#[derive(Clone)]
pub struct Cursor<'a> {
    /// From the start of the file, so that an error can name its line, to the end of the chunk.
    text: &'a [u8],
    offset: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, offset: 0 }
    }

    /// The bytes that have not been read.
    pub fn remaining(&self) -> &'a [u8] {
        &self.text[self.offset..]
    }

    /// Advances past `prefix`, in any letter case, and returns whether it was present.
    pub fn skip_prefix(&mut self, prefix: &[u8]) -> bool {
        let next_bytes = self.remaining().get(..prefix.len());
        let is_present = next_bytes.is_some_and(|bytes| bytes.eq_ignore_ascii_case(prefix));
        self.offset += if is_present { prefix.len() } else { 0 };
        is_present
    }

    /// Advances to the next token of the current line, and returns whether there is one.
    #[inline]
    pub fn seek_token_in_line(&mut self) -> bool {
        while let Some(&byte) = self.text.get(self.offset) {
            match byte {
                b' ' => self.offset += 1,
                b'\n' | b'\r' | b'#' => return false,
                b'\\' if self.skip_line_continuation() => {}
                0..b' ' => self.offset += 1,
                _ => return true,
            }
        }
        false
    }

    /// Advances to the next line if the backslash at the cursor ends its line, and returns whether
    /// it does.
    #[cold]
    fn skip_line_continuation(&mut self) -> bool {
        let next_byte = self.remaining()[1..].iter().find(|byte| !matches!(byte, b' ' | b'\t'));
        let is_continuation = matches!(next_byte, Some(b'\n' | b'\r'));
        if is_continuation {
            self.read_line();
        }
        is_continuation
    }

    /// Advances to the next token on any line, and returns whether there is one.
    #[inline]
    pub fn seek_token(&mut self) -> bool {
        while !self.seek_token_in_line() {
            if self.offset == self.text.len() {
                return false;
            }
            self.read_line();
        }
        true
    }

    /// Returns the rest of the line, and advances past its terminator.
    #[inline]
    pub fn read_line(&mut self) -> &'a [u8] {
        let remaining = self.remaining();
        let length = match remaining.first() {
            Some(b'\n') => 0,
            _ => memchr::memchr2(b'\n', b'\r', remaining).unwrap_or(remaining.len()),
        };
        let terminator_length = match remaining[length..] {
            [] => 0,
            [b'\r', b'\n', ..] => 2,
            _ => 1,
        };
        self.offset += length + terminator_length;
        &remaining[..length]
    }

    /// Reads the next token of the line. The result is empty at the end of the line.
    #[inline]
    pub fn read_token(&mut self) -> &'a [u8] {
        if !self.seek_token_in_line() {
            return &[];
        }
        let remaining = self.remaining();
        let mut length = remaining.iter().position(|&byte| byte <= b' ').unwrap_or(remaining.len());
        if length > 1 && remaining[length - 1] == b'\\' {
            length -= 1;
        }
        self.offset += length;
        &remaining[..length]
    }

    /// Reads the next token of the line as a number.
    #[inline]
    pub fn read_number(&mut self) -> ParseResult<f64> {
        self.seek_token_in_line();
        let remaining = self.remaining();
        if let Ok((value, length)) = fast_float2::parse_partial(remaining)
            && remaining.get(length).is_none_or(|&byte| byte <= b' ')
        {
            self.offset += length;
            return Ok(value);
        }
        self.read_nonstandard_number()
    }

    #[cold]
    fn read_nonstandard_number(&mut self) -> ParseResult<f64> {
        let start = self.clone();
        let token = self.read_token();
        // A `#` is either part of Microsoft's NaN or the start of a comment.
        parse_number(token)
            .or_else(|| parse_number(token.split(|&byte| byte == b'#').next()?))
            .ok_or_else(|| start.format_expected("a number"))
    }

    /// Reads the next three numbers of the line.
    #[inline]
    pub fn read_point(&mut self) -> ParseResult<[f64; 3]> {
        Ok([self.read_number()?, self.read_number()?, self.read_number()?])
    }

    /// Reads the decimal digits at the cursor. Returns `None` without advancing if there are none,
    /// or if their value exceeds `u32::MAX`.
    #[inline]
    pub fn read_digits(&mut self) -> Option<u32> {
        let start = self.offset;
        let mut end = start;
        let mut value = 0u64;
        while let Some(digit @ b'0'..=b'9') = self.text.get(end) {
            value = value * 10 + u64::from(digit - b'0');
            end += 1;
            if value > u64::from(u32::MAX) {
                return None;
            }
        }
        self.offset = end;
        (start < end).then_some(value as u32)
    }

    /// Whether a token ends at the cursor.
    #[inline]
    pub fn is_token_end(&self) -> bool {
        self.text.get(self.offset).is_none_or(|&byte| byte <= b' ' || byte == b'#' || byte == b'\\')
    }

    /// Reads the next token of the line as an integer, which array libraries may write as `3.0`.
    #[inline]
    pub fn read_integer(&mut self) -> ParseResult<i64> {
        self.seek_token_in_line();
        let start = self.offset;
        if let Some(value) = self.read_digits()
            && self.is_token_end()
        {
            return Ok(value.into());
        }
        self.offset = start;
        match self.read_number() {
            Ok(value) if value.fract() == 0.0 => Ok(value as i64),
            _ => Err(Self { offset: start, ..*self }.format_expected("an integer")),
        }
    }

    /// Reads the next token, on any line, as a count or a vertex index.
    #[inline]
    pub fn read_unsigned(&mut self) -> ParseResult<u32> {
        self.seek_token();
        let start = self.clone();
        u32::try_from(self.read_integer()?)
            .map_err(|_| start.format_expected("a count or a vertex index"))
    }

    /// Returns the error message that the next token is not the `expected` item.
    #[cold]
    pub fn format_expected(&self, expected: &str) -> String {
        self.format_error(match self.clone().read_token() {
            [] if !self.clone().seek_token() => {
                format!("expected {expected}, but the file is truncated")
            }
            [] => format!("expected {expected}, but the line ends"),
            token => format!("expected {expected}, found {}", quote(token)),
        })
    }

    /// Prefixes `cause` with the current line number.
    #[cold]
    pub fn format_error(&self, cause: impl Display) -> String {
        add_line_number(&self.text[..self.offset], cause)
    }

    /// Splits the remaining text into chunks, each ending with a line that `can_end_chunk` accepts.
    pub fn split_chunks(mut self, can_end_chunk: impl Fn(&[u8]) -> bool) -> Vec<Self> {
        let mut chunks = Vec::new();
        while !self.remaining().is_empty() {
            let start = self.offset;
            self.offset = self.text.len().min(start + CHUNK_BYTES);
            // Skip the partial line, so that only complete lines are tested.
            self.read_line();
            while !self.remaining().is_empty() && !can_end_chunk(self.read_line().trim_ascii()) {}
            chunks.push(Self { text: &self.text[..self.offset], offset: start });
        }
        chunks
    }
}
