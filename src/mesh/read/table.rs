//! Delimited text, as spreadsheets and scanners write it: attribute tables, class tables and XYZ.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Display;
use std::io::{Chain, Cursor, Read};
use std::ops::Range;

use super::error::ParseResult;
use super::text;

/// As a delimiter, a space stands for any run of spaces and tabs.
pub const WHITESPACE: u8 = b' ';
/// The number of leading rows, comments excluded, from which the delimiter is detected.
pub const SAMPLE_ROW_COUNT: usize = 200;

/// What one kind of table allows.
pub struct Syntax {
    /// In order of preference.
    pub delimiters: &'static [u8],
    /// A row is a comment if it starts with one of these.
    pub comment_prefixes: &'static [u8],
    /// Whether a row is evidence for the delimiter that it was split with.
    pub is_plausible_row: fn(&Row) -> bool,
}

/// A range of a text, and its delimiter.
#[derive(Clone)]
pub struct Table<'a> {
    /// The whole file, so that an error can name its line.
    text: &'a str,
    range: Range<usize>,
    syntax: &'static Syntax,
    pub delimiter: u8,
}

impl<'a> Table<'a> {
    /// Uses the delimiter that Excel's `sep=` line declares, or else the one that gives the most
    /// plausible rows the same number of cells.
    pub fn detect(text: &'a str, syntax: &'static Syntax) -> Self {
        // Files come padded with NULs and DOS end-of-file marks.
        let text = text.trim_end_matches(|character| character <= ' ');
        let table = Self { text, range: 0..text.len(), syntax, delimiter: syntax.delimiters[0] };
        let first_line = text.split(['\r', '\n']).next().unwrap_or_default();
        if let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter] =
            *first_line.trim_matches('"').as_bytes()
        {
            return Self { delimiter, range: first_line.len()..text.len(), ..table };
        }
        // `max_by_key` returns the last of equal candidates.
        let candidates =
            syntax.delimiters.iter().rev().map(|&delimiter| Self { delimiter, ..table.clone() });
        candidates.max_by_key(Self::count_consistent_rows).unwrap_or(table)
    }

    fn count_consistent_rows(&self) -> usize {
        let mut counts_by_width = HashMap::<usize, usize>::new();
        let mut reader = self.take_sample().read_rows();
        let mut row_count = 0;
        // An invalid quote is reported when the table is read, with the right delimiter.
        while row_count < SAMPLE_ROW_COUNT
            && let Some(row) = reader.read_unchecked_row()
        {
            row_count += usize::from(!row.is_comment());
            if (self.syntax.is_plausible_row)(row) {
                *counts_by_width.entry(row.cells().count()).or_default() += 1;
            }
        }
        counts_by_width.into_values().max().unwrap_or(0)
    }

    /// Returns the first chunk, which bounds the cost of looking at the leading rows.
    pub fn take_sample(&self) -> Self {
        self.slice(self.range.start..self.find_chunk_end(self.range.start))
    }

    /// Returns the table within a byte `range` of the text.
    pub fn slice(&self, range: Range<usize>) -> Self {
        Self { range, ..self.clone() }
    }

    /// Splits the rows from `offset` on into chunks that can be read in parallel.
    pub fn split_chunks(&self, mut offset: usize) -> Vec<Self> {
        let mut chunks = Vec::new();
        while offset < self.range.end {
            let end = self.find_chunk_end(offset);
            chunks.push(self.slice(offset..end));
            offset = end;
        }
        chunks
    }

    /// Finds a line break about one chunk after `start` that is not between quotes.
    fn find_chunk_end(&self, start: usize) -> usize {
        let bytes = &self.text.as_bytes()[start..self.range.end];
        let Some((head, tail)) = bytes.split_at_checked(text::CHUNK_BYTES) else {
            return self.range.end;
        };
        let mut is_quoted = memchr::memchr_iter(b'"', head).count() % 2 == 1;
        let tail_length = memchr::memchr3_iter(b'"', b'\r', b'\n', tail).find(|&offset| {
            is_quoted ^= tail[offset] == b'"';
            !is_quoted && tail[offset] != b'"'
        });
        start + head.len() + tail_length.unwrap_or(tail.len())
    }

    pub fn read_rows(&self) -> RowReader<'a> {
        let mut input = Cow::Borrowed(self.text[self.range.clone()].as_bytes());
        let has_quotes = memchr::memchr(b'"', &input).is_some();
        if self.delimiter == WHITESPACE && memchr::memchr(b'\t', &input).is_some() {
            input.to_mut().iter_mut().filter(|byte| **byte == b'\t').for_each(|byte| *byte = b' ');
        }
        // The final line break ends up inside a quoted cell that is never closed, which reveals it.
        let input = Cursor::new(input).chain(&b"\n"[..]);
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(self.delimiter).has_headers(false).flexible(true);
        RowReader {
            reader: builder.from_reader(input),
            has_quotes,
            row: Row { table: self.clone(), range: 0..0, record: csv::StringRecord::new() },
        }
    }

    /// Prefixes `cause` with the number of the line at byte `offset`.
    pub fn format_error(&self, offset: usize, cause: impl Display) -> String {
        text::add_line_number(&self.text.as_bytes()[..offset], cause)
    }
}

/// A table's bytes, followed by a line break.
type Input<'a> = Chain<Cursor<Cow<'a, [u8]>>, &'static [u8]>;

/// Reads the rows of a [`Table`] that are not blank, reusing one buffer.
pub struct RowReader<'a> {
    reader: csv::Reader<Input<'a>>,
    has_quotes: bool,
    row: Row<'a>,
}

impl<'a> RowReader<'a> {
    pub fn read_row(&mut self) -> ParseResult<Option<&Row<'a>>> {
        let has_quotes = self.has_quotes;
        let row = self.read_unchecked_row();
        if has_quotes && let Some(row) = row {
            row.check_quotes()?;
        }
        Ok(row)
    }

    fn read_unchecked_row(&mut self) -> Option<&Row<'a>> {
        let Row { table, range, record } = &mut self.row;
        loop {
            let start = table.range.start + self.reader.position().byte() as usize;
            // Reading flexible records of valid UTF-8 from memory cannot fail.
            if !self.reader.read_record(record).unwrap_or(false) {
                return None;
            }
            if !is_trimmed(record.as_slice()) && record.as_slice().trim_start().is_empty() {
                continue;
            }
            let end =
                table.range.end.min(table.range.start + self.reader.position().byte() as usize);
            // The reader's span includes preceding blank lines and the line terminator.
            let mut span = &table.text.as_bytes()[start..end];
            while let [b'\r' | b'\n', rest @ ..] = span {
                span = rest;
            }
            let start = end - span.len();
            while let [rest @ .., b'\r' | b'\n'] = span {
                span = rest;
            }
            *range = start..start + span.len();
            return Some(&self.row);
        }
    }
}

pub struct Row<'a> {
    table: Table<'a>,
    /// The bytes of the text that the row occupies.
    pub range: Range<usize>,
    record: csv::StringRecord,
}

impl<'a> Row<'a> {
    /// The cells, without their quotes and surrounding whitespace.
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        let keeps_empty_cells = self.table.delimiter != WHITESPACE;
        self.record.iter().filter(move |cell| keeps_empty_cells || !cell.is_empty()).map(trim_cell)
    }

    /// Copies the row without the spare capacity of the reader's buffer.
    pub fn to_compact(&self) -> Self {
        let record = self.record.iter().collect();
        Self { table: self.table.clone(), range: self.range.clone(), record }
    }

    /// The row as the file spells it.
    pub fn source(&self) -> &'a str {
        &self.table.text[self.range.clone()]
    }

    #[inline]
    pub fn is_comment(&self) -> bool {
        match self.table.text.as_bytes()[self.range.start..self.range.end].trim_ascii_start() {
            // Most rows of a large file start with a number.
            [] | [b'0'..=b'9' | b'-', ..] => false,
            [first_byte, ..] => self.table.syntax.comment_prefixes.contains(first_byte),
        }
    }

    /// Prefixes `cause` with the row's line number.
    pub fn format_error(&self, cause: impl Display) -> String {
        self.table.format_error(self.range.start, cause)
    }

    /// `csv` ends an unclosed cell at the next quote or at the end of the input, without an error.
    /// A cell that absorbed a delimiter or line break that way is not quoted in the source.
    fn check_quotes(&self) -> ParseResult<()> {
        let mut source = self.source();
        if !source.as_bytes().contains(&b'"') {
            return Ok(());
        }
        let is_prose = self.table.delimiter == WHITESPACE || self.is_comment();
        let delimiter = if is_prose { b'\n' } else { self.table.delimiter };
        for cell in &self.record {
            if memchr::memchr3(delimiter, b'\r', b'\n', cell.as_bytes()).is_none() {
                continue;
            }
            // Spaces after the closing quote become part of the cell.
            let escaped = cell.replace('"', "\"\"");
            let mut spellings = [&escaped, escaped.trim_end_matches(' ')].into_iter();
            match spellings.find_map(|inner| source.split_once(&format!("\"{inner}\""))) {
                Some((_, remainder)) => source = remainder,
                None => {
                    let first_line = cell.split(['\r', '\n']).next().unwrap_or_default();
                    let cause = format!(
                        "the quote before {} is not closed; close it, and double any quote inside the cell",
                        text::quote(first_line.as_bytes())
                    );
                    return Err(self.table.format_error(self.range.end - source.len(), cause));
                }
            }
        }
        Ok(())
    }
}

/// A fast test that holds for almost every cell of a large file.
#[inline]
fn is_trimmed(text: &str) -> bool {
    matches!(text.as_bytes(), [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'])
}

#[inline]
fn trim_cell(cell: &str) -> &str {
    if is_trimmed(cell) {
        return cell;
    }
    let trimmed = cell.trim();
    if !cell.starts_with(' ') {
        return trimmed;
    }
    // `csv` keeps the quotes of a cell in which a space precedes them.
    let unquoted = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    unquoted.map_or(trimmed, str::trim)
}
