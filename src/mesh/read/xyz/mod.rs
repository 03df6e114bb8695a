//! Point lists: a row for each point, as scanners and spreadsheets write them.

mod columns;
mod header;
mod layout;

use layout::Layout;

use super::error::ParseResult;
use super::faces::concatenate_lists;
use super::soup::Soup;
use super::table::{Row, Table};
use super::text;

/// Labels of the summary rows that spreadsheets add below a table.
const SUMMARY_LABELS: [&str; 5] = ["total", "totals", "sum", "average", "mean"];

pub fn parse(bytes: &[u8]) -> ParseResult<Soup> {
    let text = text::decode(bytes);
    let table = Table::detect(&text, &layout::SYNTAX);
    let layout = Layout::detect(&table)?;
    let chunks = table.split_chunks(layout.data_offset);
    let chunks = text::parse_chunks(chunks, |chunk| read_chunk(&chunk, layout.columns.indices))?;

    let point_offset = chunks.iter().find_map(|chunk| chunk.decimal_point_offset);
    let comma_offset = chunks.iter().find_map(|chunk| chunk.decimal_comma_offset);
    if let (Some(point_offset), Some(comma_offset)) = (point_offset, comma_offset) {
        let cause = "the coordinates contain both commas and points, so one may separate \
            thousands; save the file with one decimal mark and no thousands separators";
        return Err(table.format_error(point_offset.max(comma_offset), cause));
    }
    let vertices = concatenate_lists(chunks.into_iter().map(|chunk| chunk.points).collect());
    if let Some(axis) = layout.columns.unconfirmed_axis
        && columns::is_point_number(&vertices, axis)
    {
        let cause = format!(
            "column {} holds distinct whole numbers, so it may be a point number or a coordinate; \
            add a header row that names every column, such as \"id x y z\" or \"x y z intensity\"",
            layout.columns.indices[axis] + 1
        );
        return Err(table.format_error(layout.data_offset, cause));
    }
    Ok(Soup { vertices, triangles: Vec::new() })
}

#[derive(Default)]
struct Chunk {
    points: Vec<[f64; 3]>,
    /// The byte offset of the first row with a decimal point in a coordinate.
    decimal_point_offset: Option<usize>,
    /// The byte offset of the first row with a decimal comma in a coordinate.
    decimal_comma_offset: Option<usize>,
}

fn read_chunk(table: &Table, column_indices: [usize; 3]) -> ParseResult<Chunk> {
    let mut chunk = Chunk::default();
    let mut reader = table.read_rows();
    let has_label_column = !column_indices.contains(&0);
    while let Some(row) = reader.read_row()? {
        if row.is_comment() || has_label_column && is_summary_row(row) {
            continue;
        }
        let cells = columns::select_cells(row, column_indices);
        let mut point = [0.0; 3];
        for (coordinate, cell) in point.iter_mut().zip(cells) {
            *coordinate = match fast_float2::parse(cell) {
                Ok(value) => value,
                Err(_) => {
                    if cell.trim_end_matches(',').contains(',') {
                        chunk.decimal_comma_offset.get_or_insert(row.range.start);
                    }
                    columns::parse_number(cell).ok_or_else(|| layout::format_row_error(row))?
                }
            };
            if chunk.decimal_point_offset.is_none() && coordinate.is_finite() && cell.contains('.')
            {
                chunk.decimal_point_offset = Some(row.range.start);
            }
        }
        chunk.points.push(point);
    }
    Ok(chunk)
}

fn is_summary_row(row: &Row) -> bool {
    let label = row.cells().next().unwrap_or_default();
    SUMMARY_LABELS.iter().any(|summary| label.eq_ignore_ascii_case(summary))
}
