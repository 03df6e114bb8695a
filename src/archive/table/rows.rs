//! A table file, loaded into memory.

use std::path::Path;

use crate::error::{Error, Result};
use crate::mesh::table::{Syntax, Table};
use crate::mesh::text;

/// Forty times a table of a million paths.
const MAX_BYTES: u64 = 2 << 30;

const SYNTAX: Syntax = Syntax {
    delimiters: b"\t;,|",
    comment_prefixes: &[],
    is_plausible_row: |row| row.cells().nth(1).is_some(),
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::archive) struct Row {
    pub line_number: usize,
    pub cells: Vec<String>,
}

/// The rows that are not blank, with their cells trimmed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::archive) struct Sheet {
    pub rows: Vec<Row>,
    pub delimiter: u8,
}

/// Returns a function that reports a cause as an error in the file at `path`.
pub(in crate::archive) fn to_file_error(path: &Path) -> impl Fn(String) -> Error + Copy {
    move |cause| Error::InvalidFile { path: path.to_owned(), cause }
}

pub(in crate::archive) fn read_text(path: &Path) -> Result<String> {
    if path.metadata().map_err(Error::io(path))?.len() > MAX_BYTES {
        return Err(to_file_error(path)("it is over the limit of 2 GiB".into()));
    }
    let bytes = std::fs::read(path).map_err(Error::io(path))?;
    Ok(text::decode_strict(&bytes).map_err(to_file_error(path))?.into_owned())
}

impl Row {
    /// A missing cell is empty.
    pub fn get_cell(&self, column_index: usize) -> &str {
        self.cells.get(column_index).map_or("", String::as_str)
    }

    pub fn count_filled_cells(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

impl Sheet {
    pub fn parse(text: &str) -> Result<Self, String> {
        let table = Table::detect(text, &SYNTAX);
        let mut reader = table.read_rows();
        let mut rows = Vec::new();
        let mut line_number = 1;
        let mut offset = 0;
        while let Some(row) = reader.read_row()? {
            line_number += text::count_line_breaks(&text.as_bytes()[offset..row.range.start]);
            offset = row.range.start;
            rows.push(Row { line_number, cells: row.cells().map(str::to_owned).collect() });
        }
        Ok(Self { rows, delimiter: table.delimiter })
    }
}
