//! The Stanford polygon format, text and binary.

mod header;
mod values;

use std::ops::Range;

pub(super) use header::ScalarType;
use header::{Element, Encoding, Header, ListType, Property};
use rayon::prelude::*;
use values::{AsciiReader, BigEndianReader, RowLayout};
pub(super) use values::{LittleEndianReader, ValueReader};

use super::error::ParseResult;
use super::faces::{self, Faces};
use super::soup::Soup;
use super::text::{self, Cursor};

/// Stands for the index -1, which starts a new triangle strip.
const STRIP_RESTART: u32 = u32::MAX;

pub fn parse(bytes: &[u8]) -> ParseResult<Soup> {
    // A binary body must not pass through the text decoder.
    let is_binary = Header::read(&mut Cursor::new(bytes))
        .is_ok_and(|header| header.encoding != Encoding::Ascii);
    if is_binary { parse_content(bytes) } else { parse_content(text::decode(bytes).as_bytes()) }
}

fn parse_content(content: &[u8]) -> ParseResult<Soup> {
    let mut cursor = Cursor::new(content);
    let Header { encoding, elements } = Header::read(&mut cursor)?;
    // Where lines end with a lone CR, an LF after the header is the first byte of the body.
    let has_cr_terminators = content.starts_with(b"ply\r") && !content.starts_with(b"ply\r\n");
    if !(has_cr_terminators && cursor.skip_prefix(b"\r")) {
        cursor.read_line();
    }
    let row_count = elements.iter().map(|element| element.row_count).fold(0, usize::saturating_add);
    let body = cursor.remaining();
    faces::triangulate_chunks(match encoding {
        Encoding::LittleEndian => {
            vec![read_rows(LittleEndianReader::new(body), &elements, 0..row_count)?]
        }
        Encoding::BigEndian => {
            vec![read_rows(BigEndianReader::new(body), &elements, 0..row_count)?]
        }
        Encoding::Ascii => read_ascii_body(cursor, &elements, row_count)?,
    })
}

/// Reads in parallel if each line is one row, as is usual: line counts then give the rows of each
/// chunk.
fn read_ascii_body(
    cursor: Cursor,
    elements: &[Element],
    row_count: usize,
) -> ParseResult<Vec<Faces>> {
    let chunks = cursor.clone().split_chunks(|line| !line.ends_with(b"\\"));
    let line_counts: Vec<usize> = chunks.par_iter().cloned().map(count_data_lines).collect();
    if line_counts.iter().sum::<usize>() != row_count {
        let reader = AsciiReader { cursor, row_layout: RowLayout::FreeForm };
        return Ok(vec![read_rows(reader, elements, 0..row_count)?]);
    }
    let mut tasks = Vec::with_capacity(chunks.len());
    let mut first_row = 0;
    for (mut cursor, line_count) in chunks.into_iter().zip(line_counts) {
        cursor.seek_token();
        let reader = AsciiReader { cursor, row_layout: RowLayout::OnePerLine };
        tasks.push((reader, first_row..first_row + line_count));
        first_row += line_count;
    }
    text::parse_chunks(tasks, |(reader, row_range)| read_rows(reader, elements, row_range))
}

/// Counts the lines that are neither blank nor comments.
fn count_data_lines(mut cursor: Cursor) -> usize {
    let mut line_count = 0;
    while cursor.seek_token() {
        cursor.read_line();
        line_count += 1;
    }
    line_count
}

/// Reads the rows in `row_range`, which are numbered consecutively through all `elements`.
fn read_rows(
    mut reader: impl ValueReader,
    elements: &[Element],
    row_range: Range<usize>,
) -> ParseResult<Faces> {
    let mut faces = Faces::default();
    let mut element_start = 0usize;
    for element in elements {
        let element_end = element_start.saturating_add(element.row_count);
        let is_vertex = element.is_vertex();
        for _ in element_start.max(row_range.start)..element_end.min(row_range.end) {
            let position = read_row(&mut reader, &element.properties, &mut faces)?;
            if is_vertex {
                faces.vertices.push(position);
            }
        }
        element_start = element_end;
    }
    Ok(faces)
}

/// Adds the faces of one row to `faces`, and returns its coordinates, which only a vertex has.
#[inline(always)]
fn read_row(
    reader: &mut impl ValueReader,
    properties: &[Property],
    faces: &mut Faces,
) -> ParseResult<[f64; 3]> {
    let mut position = [0.0; 3];
    for &property in properties {
        match property {
            Property::Coordinate { axis, scalar_type } => {
                position[axis] = reader.read_number(scalar_type)?;
            }
            Property::Polygon(list) => {
                let length = to_unsigned(reader.read_integer(list.length_type)?)?;
                for _ in 0..length {
                    faces.indices.push(to_unsigned(reader.read_integer(list.item_type)?)?);
                }
                faces.end_face(length as usize);
            }
            Property::TriangleStrips(list) => read_strips(reader, list, faces)?,
            Property::IgnoredScalar(scalar_type) => reader.skip_values(scalar_type, 1)?,
            Property::IgnoredList(list) => {
                let length = to_unsigned(reader.read_integer(list.length_type)?)?;
                reader.skip_values(list.item_type, length as usize)?;
            }
        }
    }
    reader.end_row();
    Ok(position)
}

fn read_strips(
    reader: &mut impl ValueReader,
    list: ListType,
    faces: &mut Faces,
) -> ParseResult<()> {
    let length = to_unsigned(reader.read_integer(list.length_type)?)?;
    let mut indices = Vec::new();
    for _ in 0..length {
        indices.push(match reader.read_integer(list.item_type)? {
            -1 => STRIP_RESTART,
            index => to_unsigned(index)?,
        });
    }
    for strip in indices.split(|&index| index == STRIP_RESTART) {
        faces::triangulate_strip(strip).for_each(|triangle| faces.push_triangle(triangle));
    }
    Ok(())
}

#[inline]
fn to_unsigned(value: i64) -> ParseResult<u32> {
    u32::try_from(value).map_err(|_| format!("{value} is not a valid count or vertex index"))
}
