//! The lines before the first point: titles, a point count, column names and units.

use super::columns::{Columns, Header, Sample, parse_number, select_cells};
use super::header;
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::table::{Row, SAMPLE_ROW_COUNT, Syntax, Table, WHITESPACE};
use crate::mesh::read::text;

/// Commas come last, since beside any other delimiter they are decimal commas.
pub const SYNTAX: Syntax = Syntax {
    delimiters: &[b'\t', b';', b'|', WHITESPACE, b','],
    comment_prefixes: b"#/%",
    is_plausible_row: |row| has_three_numbers(row) || names_three_axes(row),
};

fn has_three_numbers(row: &Row) -> bool {
    !row.is_comment() && row.cells().filter_map(parse_number).nth(2).is_some()
}

fn names_three_axes(row: &Row) -> bool {
    let names: Vec<&str> = row.cells().collect();
    header::find_axis_columns(&names).iter().all(Option::is_some)
}

pub struct Layout {
    pub columns: Columns,
    /// The byte offset of the first point.
    pub data_offset: usize,
}

impl Layout {
    pub fn detect(table: &Table) -> ParseResult<Self> {
        let rows = read_leading_rows(table)?;
        let data_rows: Vec<&Row> = rows.iter().filter(|row| has_three_numbers(row)).collect();
        let sample = Sample::new(&data_rows);
        let Some(&leading_indices) = sample.numeric_indices.first_chunk::<3>() else {
            let malformed_row = rows.iter().find(|row| resembles_point(row, [0, 1, 2]));
            let cause = "the file has no rows with three numbers, x, y and z";
            return Err(malformed_row.map_or(cause.into(), format_row_error));
        };
        if leading_indices[0] == 1 && is_molecule(&rows, &data_rows) {
            return Err("the file lists the atoms of a molecule, not points".into());
        }
        let data_index = rows
            .iter()
            .position(|row| !row.is_comment() && count_numbers(row, leading_indices) == 3)
            .ok_or_else(|| format_row_error(data_rows[0]))?;
        // Of a long block of comments, only the end is searched for column names.
        let mut preamble: Vec<&Row> = rows[..data_index].iter().collect();
        let first_comment_index = data_index.saturating_sub(SAMPLE_ROW_COUNT);
        preamble.retain(|row| {
            !row.is_comment() || row.range.start >= rows[first_comment_index].range.start
        });

        let headers: Vec<Header> =
            preamble.iter().map(|row| Header::parse(table, row, &sample)).collect();
        let header_index = headers.iter().rposition(Header::names_axes);
        let header = header_index.map(|index| &headers[index]).or(headers.last());
        let columns = Columns::select(header, &sample)
            .ok_or_else(|| rows[data_index].format_error("the header names no z column"))?;
        if let Some(cause) = columns.find_conflict(header, &sample) {
            return Err(rows[data_index].format_error(cause));
        }
        if let [first_row, next_row, ..] = &rows[..]
            && is_column_numbering(first_row, next_row)
        {
            return Ok(Self { columns, data_offset: next_row.range.start });
        }

        // A row is skipped only if it is not a point with an error in it.
        let named_row_index = header_index.filter(|&index| !preamble[index].is_comment());
        let first_unchecked = named_row_index.map_or(0, |index| index + 1);
        for row in preamble[first_unchecked..].iter().filter(|row| !row.is_comment()) {
            if count_numbers(row, columns.indices) == 3 {
                return Ok(Self { columns, data_offset: row.range.start });
            }
            let is_malformed = match named_row_index {
                Some(_) => !is_header_continuation(row, columns.indices),
                None => resembles_point(row, columns.indices),
            };
            if is_malformed {
                return Err(format_row_error(row));
            }
        }
        Ok(Self { columns, data_offset: rows[data_index].range.start })
    }
}

fn read_leading_rows<'a>(table: &Table<'a>) -> ParseResult<Vec<Row<'a>>> {
    let mut reader = table.take_sample().read_rows();
    let mut rows = Vec::new();
    let mut non_comment_count = 0;
    while non_comment_count < SAMPLE_ROW_COUNT
        && let Some(row) = reader.read_row()?
    {
        non_comment_count += usize::from(!row.is_comment());
        rows.push(row.to_compact());
    }
    Ok(rows)
}

fn count_numbers(row: &Row, column_indices: [usize; 3]) -> usize {
    select_cells(row, column_indices).into_iter().filter_map(parse_number).count()
}

/// Whether `row` is the header `0,1,2` of a data frame without column names. A leading empty cell
/// heads its index; without one, the header differs from a point by having no decimals.
fn is_column_numbering(row: &Row, next_row: &Row) -> bool {
    let has_index_column = row.cells().next() == Some("");
    let mut cells = row.cells().skip(usize::from(has_index_column)).enumerate();
    let has_decimals = next_row.cells().all(|cell| cell.contains('.'));
    has_three_numbers(row)
        && cells.all(|(index, cell)| cell == index.to_string())
        && (has_index_column || has_decimals && row.source().contains(','))
}

fn is_count(row: &Row) -> bool {
    let mut cells = row.cells().filter(|cell| !cell.is_empty());
    cells.next().is_some_and(|cell| cell.parse::<u64>().is_ok()) && cells.next().is_none()
}

/// Chemistry's XYZ format has an atom count, a comment, and rows that start with an element.
fn is_molecule(rows: &[Row], data_rows: &[&Row]) -> bool {
    let label = data_rows.last().and_then(|row| row.cells().next()).unwrap_or_default();
    is_count(&rows[0]) && label.starts_with(char::is_alphabetic)
}

/// Whether a row between the column names and the first point holds units, a count or a rule.
fn is_header_continuation(row: &Row, column_indices: [usize; 3]) -> bool {
    let mut filled_cells = row.cells().filter(|cell| !cell.is_empty());
    is_count(row)
        || !row.source().contains(char::is_alphanumeric) && row.source().contains(['-', '='])
        || filled_cells.all(header::is_unit)
        || select_cells(row, column_indices).into_iter().all(header::is_unit)
}

/// Whether a row above the first valid point is more likely a malformed point than a title.
fn resembles_point(row: &Row, column_indices: [usize; 3]) -> bool {
    let source = row.source();
    let tokens: Vec<&str> = source
        .split(|character: char| !character.is_alphanumeric() && !".+-/:".contains(character))
        .filter(|token| !token.is_empty())
        .collect();
    let is_decimal = |token: &str| {
        token.trim_start_matches(['+', '-', '.']).starts_with(|digit: char| digit.is_ascii_digit())
            && token.trim_end_matches('.').contains('.')
    };
    let is_numeric = |token: &str| is_decimal(token) || parse_number(token).is_some();
    let first_token = tokens.first().copied().unwrap_or_default();
    let is_key_value_pair = !is_numeric(first_token) && source.contains([':', '=']);
    if row.is_comment() || is_count(row) || is_key_value_pair {
        return false;
    }
    let numeric_count = tokens.iter().filter(|token| is_numeric(token)).count();
    is_decimal(first_token)
        || 2 * numeric_count > tokens.len()
        || count_numbers(row, column_indices) >= 2
}

pub fn format_row_error(row: &Row) -> String {
    row.format_error(format_args!(
        "expected three numbers, x, y and z, found {}; correct the row, or start it with # to skip it",
        text::quote(row.source().as_bytes())
    ))
}
