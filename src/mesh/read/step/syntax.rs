//! Parser for the clear-text encoding of ISO 10303-21.

use std::collections::HashMap;
use std::ops::Range;

use foldhash::fast::RandomState;

use crate::mesh::read::error::ParseResult;
use crate::mesh::read::text;

/// Limit on the nesting of lists, and of entities that are defined in terms of other entities.
pub const MAX_NESTING_DEPTH: usize = 256;

/// A range of the text, values or records of a [`StepFile`].
#[derive(Clone, Copy, Default)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn to_range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// An attribute value. A typed value such as `LENGTH_MEASURE(1.)` is stored without its type.
#[derive(Clone, Copy)]
pub enum Value {
    Unset,
    Number(f64),
    Reference(u64),
    Text(Span),
    Enumeration(Span),
    List(Span),
}

/// One `KEYWORD(values)` group. A simple instance has one record, and a complex instance has one
/// for each of its types.
#[derive(Clone, Copy)]
pub struct Record {
    pub keyword: Span,
    pub values: Span,
}

pub struct Instance {
    pub id: u64,
    /// The keyword of the first record that has values other than the name.
    pub kind: Span,
    pub records: Span,
    /// The values of all records: the name first, then by keyword in alphabetical order. For the
    /// types in use, this is the attribute order of the equivalent simple instance.
    pub values: Span,
}

#[derive(Default)]
pub struct StepFile {
    pub text: String,
    pub values: Vec<Value>,
    pub records: Vec<Record>,
    pub instances: Vec<Instance>,
    pub index_by_id: HashMap<u64, usize, RandomState>,
}

impl StepFile {
    pub fn parse(text: &str) -> ParseResult<Self> {
        // Line breaks have no meaning in the encoding, so writers may wrap lines inside a token.
        let text = text.split(|character| character < ' ').collect();
        let file = Self { text, ..Self::default() };
        let mut parser = Parser { file, offset: 0, pending_values: Vec::new() };
        parser.parse_statements()?;
        Ok(parser.file)
    }

    pub fn get_text(&self, span: Span) -> &str {
        &self.text[span.to_range()]
    }
}

struct Parser {
    file: StepFile,
    offset: usize,
    /// The elements of the lists that are still open.
    pending_values: Vec<Value>,
}

impl Parser {
    fn get_remaining(&self) -> &[u8] {
        &self.file.text.as_bytes()[self.offset..]
    }

    /// Advances past the next occurrence of `delimiter`, or to the end of the text.
    fn skip_past(&mut self, delimiter: &[u8]) {
        let remaining = self.get_remaining();
        let position = memchr::memmem::find(remaining, delimiter);
        self.offset += position.map_or(remaining.len(), |position| position + delimiter.len());
    }

    /// Skips spaces and comments, and returns the next byte.
    fn peek_byte(&mut self) -> Option<u8> {
        loop {
            match self.get_remaining() {
                [b' ', ..] => self.offset += 1,
                [b'/', b'*', ..] => {
                    self.offset += 2;
                    self.skip_past(b"*/");
                }
                remaining => return remaining.first().copied(),
            }
        }
    }

    fn accept_byte(&mut self, expected: u8) -> Option<()> {
        (self.peek_byte()? == expected).then(|| self.offset += 1)
    }

    fn read_keyword(&mut self) -> Option<Span> {
        self.peek_byte()?;
        let is_keyword_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-!".contains(byte);
        let start = self.offset;
        self.offset += self.get_remaining().iter().take_while(is_keyword_byte).count();
        self.file.text.get_mut(start..self.offset)?.make_ascii_uppercase();
        (self.offset > start).then(|| Span::new(start, self.offset))
    }

    fn read_id(&mut self) -> Option<u64> {
        self.accept_byte(b'#')?;
        let digits = self.read_keyword()?;
        self.file.get_text(digits).parse().ok()
    }

    fn parse_statements(&mut self) -> ParseResult<()> {
        let signature = self.read_keyword().unwrap_or_default();
        if self.file.get_text(signature) != "ISO-10303-21" {
            return Err("the file does not begin with the STEP signature ISO-10303-21".into());
        }
        // The header has no geometry, and is where writers most often leave invalid strings.
        self.skip_past(b"ENDSEC");
        let mut is_section_closed = false;
        while let Some(byte) = self.peek_byte() {
            if byte == b'#' {
                self.parse_instance()?;
                is_section_closed = false;
                continue;
            }
            let keyword = self.read_keyword().unwrap_or_default();
            match self.file.get_text(keyword) {
                "END-ISO-10303-21" => return Ok(()),
                "ENDSEC" => is_section_closed = true,
                "DATA" => {}
                "REFERENCE" => return Err("the file references instances in other files".into()),
                "ANCHOR" => self.skip_past(b"ENDSEC"),
                "" if byte == b';' => {}
                _ if is_section_closed || self.get_remaining().is_empty() => break,
                _ => return Err(self.describe_syntax_error()),
            }
            self.skip_past(b";");
        }
        if is_section_closed {
            Ok(())
        } else {
            Err("the file is truncated: ENDSEC is missing".into())
        }
    }

    fn describe_syntax_error(&self) -> String {
        match self.get_remaining() {
            [] => "the file is truncated inside an instance".into(),
            remaining => format!("invalid STEP syntax at {}", text::quote(remaining)),
        }
    }

    fn parse_instance(&mut self) -> ParseResult<()> {
        let id = self.read_id().filter(|_| self.accept_byte(b'=').is_some());
        let id = id.ok_or_else(|| self.describe_syntax_error())?;
        let start = self.offset;
        let mut records = Vec::new();
        self.pending_values.clear();
        if self.parse_records(&mut records).is_none() {
            // A malformed simple instance keeps its type and loses its attributes, so it is an
            // error only if the geometry depends on it.
            let error = format!("instance #{id}: {}", self.describe_syntax_error());
            self.offset = start;
            let keyword = self.read_keyword().ok_or(error)?;
            records = vec![Record { keyword, values: Span::default() }];
            self.skip_to_next_instance();
        }
        self.store_instance(id, records);
        Ok(())
    }

    fn skip_to_next_instance(&mut self) {
        loop {
            self.skip_past(b";");
            let is_instance = matches!(self.peek_byte(), None | Some(b'#'));
            if is_instance || self.get_remaining().starts_with(b"ENDSEC") {
                return;
            }
        }
    }

    /// Parses an instance's records, whose value spans then index `pending_values`.
    fn parse_records(&mut self, records: &mut Vec<Record>) -> Option<()> {
        let is_complex = self.accept_byte(b'(').is_some();
        loop {
            let keyword = self.read_keyword()?;
            let start = self.pending_values.len();
            self.parse_elements(0)?;
            records.push(Record { keyword, values: Span::new(start, self.pending_values.len()) });
            if !is_complex || self.accept_byte(b')').is_some() {
                return self.accept_byte(b';');
            }
        }
    }

    fn store_instance(&mut self, id: u64, mut records: Vec<Record>) {
        let file = &mut self.file;
        let is_name = |record: &Record| file.get_text(record.keyword) == "REPRESENTATION_ITEM";
        records.sort_by_key(|record| (!is_name(record), file.get_text(record.keyword)));
        let main_record =
            records.iter().find(|record| !is_name(record) && !record.values.to_range().is_empty());
        let kind = main_record.unwrap_or(&records[0]).keyword;
        let first_value = file.values.len();
        let first_record = file.records.len();
        for Record { keyword, values } in records {
            let start = file.values.len();
            file.values.extend_from_slice(&self.pending_values[values.to_range()]);
            file.records.push(Record { keyword, values: Span::new(start, file.values.len()) });
        }
        let records = Span::new(first_record, file.records.len());
        let values = Span::new(first_value, file.values.len());
        file.index_by_id.insert(id, file.instances.len());
        file.instances.push(Instance { id, kind, records, values });
    }

    /// Parses a parenthesized list, and appends its elements to `pending_values`.
    fn parse_elements(&mut self, depth: usize) -> Option<()> {
        self.accept_byte(b'(').filter(|()| depth <= MAX_NESTING_DEPTH)?;
        while self.accept_byte(b')').is_none() {
            let value = self.parse_value(depth)?;
            self.pending_values.push(value);
            if self.peek_byte()? != b')' {
                self.accept_byte(b',')?;
            }
        }
        Some(())
    }

    fn parse_value(&mut self, depth: usize) -> Option<Value> {
        let first_pending = self.pending_values.len();
        let byte = self.peek_byte()?;
        let next_byte = *self.get_remaining().get(1)?;
        match byte {
            b'#' => self.read_id().map(Value::Reference),
            b'\'' => self.read_string().map(Value::Text),
            b',' => Some(Value::Unset),
            b'$' | b'*' => self.accept_byte(byte).map(|()| Value::Unset),
            b'"' => {
                self.offset += 1;
                self.read_keyword();
                self.accept_byte(b'"').map(|()| Value::Unset)
            }
            b'.' if !next_byte.is_ascii_digit() => {
                self.offset += 1;
                let keyword = self.read_keyword()?;
                self.accept_byte(b'.').map(|()| Value::Enumeration(keyword))
            }
            b'0'..=b'9' | b'+' | b'-' | b'.' => {
                let (number, length) = fast_float2::parse_partial(self.get_remaining()).ok()?;
                self.offset += length;
                Some(Value::Number(number))
            }
            b'(' => {
                self.parse_elements(depth + 1)?;
                let start = self.file.values.len();
                self.file.values.extend(self.pending_values.drain(first_pending..));
                Some(Value::List(Span::new(start, self.file.values.len())))
            }
            _ => {
                self.read_keyword()?;
                self.parse_elements(depth + 1)?;
                Some(self.pending_values.drain(first_pending..).next().unwrap_or(Value::Unset))
            }
        }
    }

    /// Reads a string. Writers often leave apostrophes unescaped, so one ends the string only if a
    /// delimiter follows it.
    fn read_string(&mut self) -> Option<Span> {
        self.offset += 1;
        let start = self.offset;
        loop {
            let end = self.offset + memchr::memchr2(b'\'', b';', self.get_remaining())?;
            self.offset = end + 1;
            if self.file.text.as_bytes()[end] == b';' {
                // An unterminated string must not absorb the instances that follow it.
                if self.is_at_instance() {
                    return None;
                }
            } else if self.get_remaining().starts_with(b"'") {
                self.offset += 1;
            } else if let [b',' | b')', ..] | [b'/', b'*', ..] =
                self.get_remaining().trim_ascii_start()
            {
                return Some(Span::new(start, end));
            }
        }
    }

    fn is_at_instance(&self) -> bool {
        let [b'#', rest @ ..] = self.get_remaining().trim_ascii_start() else { return false };
        rest.iter().find(|byte| !byte.is_ascii_digit() && **byte != b' ') == Some(&b'=')
    }
}
