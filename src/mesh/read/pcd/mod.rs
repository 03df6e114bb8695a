//! The Point Cloud Library's format: text, binary and compressed.

mod header;

use header::{Encoding, Field, Header};

use super::error::ParseResult;
use super::faces::concatenate_lists;
use super::ply::{LittleEndianReader, ValueReader};
use super::soup::Soup;
use super::text::{self, Cursor};

/// The best case of LZF: a reference of 3 bytes that copies 264.
const MAX_COMPRESSION_RATIO: usize = 88;
/// The decompressor computes offsets as `i32`.
const MAX_DECOMPRESSED_BYTES: usize = i32::MAX as usize;

type Points = Vec<[f64; 3]>;

pub fn parse(bytes: &[u8]) -> ParseResult<Soup> {
    // Binary data must not pass through the text decoder.
    let is_binary = Header::read(&mut Cursor::new(bytes))
        .is_ok_and(|header| header.encoding != Encoding::Ascii);
    let vertices =
        if is_binary { read_points(bytes)? } else { read_points(text::decode(bytes).as_bytes())? };
    Ok(Soup { vertices, triangles: Vec::new() })
}

fn read_points(content: &[u8]) -> ParseResult<Points> {
    let mut cursor = Cursor::new(content);
    let header = Header::read(&mut cursor)?;
    match header.encoding {
        _ if header.point_count == 0 => Ok(Vec::new()),
        Encoding::Ascii => read_ascii(cursor, &header),
        Encoding::Binary => read_binary(cursor.remaining(), &header),
        Encoding::BinaryCompressed => read_compressed(cursor.remaining(), header),
    }
}

fn read_ascii(cursor: Cursor, header: &Header) -> ParseResult<Points> {
    let count_values = |fields: &[Field]| fields.iter().map(|field| field.value_count).sum();
    let columns = header.coordinate_indices.map(|index| count_values(&header.fields[..index]));
    let column_count = count_values(&header.fields);
    let chunks = cursor.split_chunks(|line| !line.ends_with(b"\\"));
    let chunks = text::parse_chunks(chunks, |chunk| read_lines(chunk, columns, column_count))?;
    let points = concatenate_lists(chunks);
    if points.len() != header.point_count {
        return Err(format!(
            "the file has {} points, but its header declares {}",
            points.len(),
            header.point_count
        ));
    }
    Ok(points)
}

/// Reads a point from each line of `column_count` values. `columns` are the indices of x, y and z.
fn read_lines(mut cursor: Cursor, columns: [usize; 3], column_count: usize) -> ParseResult<Points> {
    let mut points = Vec::new();
    while cursor.seek_token() {
        let mut point = [0.0; 3];
        for column in 0..column_count {
            if let Some(axis) = columns.iter().position(|&other| other == column) {
                point[axis] = cursor.read_number()?;
            } else if cursor.read_token().is_empty() {
                return Err(cursor.format_expected("another value"));
            }
        }
        points.push(point);
        cursor.read_line();
    }
    Ok(points)
}

/// Reads data in which the fields of each point are consecutive.
fn read_binary(data: &[u8], header: &Header) -> ParseResult<Points> {
    let point_size = count_bytes(&header.fields);
    let expected_size = point_size.saturating_mul(header.point_count);
    check_not_truncated(data, expected_size)?;
    let starts = header.coordinate_indices.map(|index| count_bytes(&header.fields[..index]));
    gather_points(data, header, starts, [point_size; 3])
}

/// Reads LZF-compressed data in which the values of each field are consecutive.
fn read_compressed(data: &[u8], mut header: Header) -> ParseResult<Points> {
    check_not_truncated(data, 8)?;
    let (sizes, data) = data.split_at(8);
    let [compressed_size, size] =
        [0, 1].map(|index| u32::from_le_bytes(sizes.as_chunks().0[index]) as usize);
    check_not_truncated(data, compressed_size)?;
    let max_size = MAX_DECOMPRESSED_BYTES.min(MAX_COMPRESSION_RATIO * compressed_size);
    if size > max_size {
        return Err(format!("the uncompressed size {size} exceeds the maximum of {max_size}"));
    }
    // PCL does not store the padding fields of compressed data; other writers do.
    if count_bytes(&header.fields).saturating_mul(header.point_count) != size {
        let padding = header.fields.iter_mut().filter(|field| field.is_padding);
        padding.for_each(|field| field.value_count = 0);
    }
    let expected_size = count_bytes(&header.fields).saturating_mul(header.point_count);
    if size != expected_size {
        return Err(format!(
            "the uncompressed size is {size}, but the points need {expected_size}"
        ));
    }
    let columns = lzf::decompress(&data[..compressed_size], size)
        .map_err(|error| format!("the compressed data is corrupted: {error}"))?;
    check_not_truncated(&columns, size)?;
    let indices = header.coordinate_indices;
    let starts = indices.map(|index| count_bytes(&header.fields[..index]) * header.point_count);
    let strides = indices.map(|index| header.fields[index].byte_count());
    gather_points(&columns, &header, starts, strides)
}

/// Reads each coordinate from its byte offset in `starts`, at the intervals in `strides`. The length
/// of `data` must have been checked.
fn gather_points(
    data: &[u8],
    header: &Header,
    starts: [usize; 3],
    strides: [usize; 3],
) -> ParseResult<Points> {
    let scalar_types = header.coordinate_indices.map(|index| header.fields[index].scalar_type);
    let mut points = vec![[0.0; 3]; header.point_count];
    for (index, point) in points.iter_mut().enumerate() {
        for (axis, coordinate) in point.iter_mut().enumerate() {
            let value = &data[starts[axis] + index * strides[axis]..];
            *coordinate = LittleEndianReader::new(value).read_number(scalar_types[axis])?;
        }
    }
    Ok(points)
}

fn count_bytes(fields: &[Field]) -> usize {
    fields.iter().map(Field::byte_count).sum()
}

fn check_not_truncated(data: &[u8], expected_size: usize) -> ParseResult<()> {
    if data.len() >= expected_size {
        return Ok(());
    }
    Err(format!("the file is truncated: it has {} of {expected_size} bytes of data", data.len()))
}
