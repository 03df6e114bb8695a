//! The header of a PCD file.

use crate::mesh::read::error::ParseResult;
use crate::mesh::read::ply::ScalarType;
use crate::mesh::read::text::{Cursor, quote};
use crate::mesh::shape::MAX_ELEMENTS;

/// Far above the few dozen of any point type.
const MAX_FIELD_COUNT: usize = 1024;
/// The name of the fields that only align a C++ struct.
const PADDING_NAME: &[u8] = b"_";

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Ascii,
    Binary,
    BinaryCompressed,
}

pub struct Field {
    pub scalar_type: ScalarType,
    /// The number of values in each point.
    pub value_count: usize,
    pub is_padding: bool,
}

pub struct Header {
    pub encoding: Encoding,
    pub fields: Vec<Field>,
    /// The indices in `fields` of x, y and z.
    pub coordinate_indices: [usize; 3],
    pub point_count: usize,
}

/// The header's lines, before they are checked against each other.
#[derive(Default)]
struct Entries<'a> {
    names: Vec<&'a [u8]>,
    types: Vec<&'a [u8]>,
    sizes: Vec<u32>,
    counts: Option<Vec<u32>>,
    width: Option<u32>,
    height: Option<u32>,
    points: Option<u32>,
}

impl Field {
    pub fn byte_count(&self) -> usize {
        self.value_count * self.scalar_type.byte_count()
    }
}

impl Header {
    /// Reads the header, and leaves `cursor` at the first byte of the data.
    pub fn read(cursor: &mut Cursor) -> ParseResult<Self> {
        let mut entries = Entries::default();
        loop {
            cursor.seek_token();
            let line_start = cursor.clone();
            match &cursor.read_token().to_ascii_uppercase()[..] {
                // The viewpoint is the sensor's pose, and does not transform the points.
                b"VERSION" | b"VIEWPOINT" => {}
                b"FIELDS" | b"COLUMNS" => entries.names = read_list(cursor, read_name)?,
                b"TYPE" => entries.types = read_list(cursor, read_name)?,
                b"SIZE" => entries.sizes = read_list(cursor, Cursor::read_unsigned)?,
                b"COUNT" => entries.counts = Some(read_list(cursor, Cursor::read_unsigned)?),
                b"WIDTH" => entries.width = Some(cursor.read_unsigned()?),
                b"HEIGHT" => entries.height = Some(cursor.read_unsigned()?),
                b"POINTS" => entries.points = Some(cursor.read_unsigned()?),
                b"DATA" => return entries.build_header(read_encoding(cursor)?),
                _ => return Err(line_start.format_expected("a PCD keyword such as FIELDS or DATA")),
            }
            cursor.read_line();
        }
    }
}

fn read_name<'a>(cursor: &mut Cursor<'a>) -> ParseResult<&'a [u8]> {
    Ok(cursor.read_token())
}

/// Reads the rest of a line that has one item for each field.
fn read_list<'a, T>(
    cursor: &mut Cursor<'a>,
    read_item: impl Fn(&mut Cursor<'a>) -> ParseResult<T>,
) -> ParseResult<Vec<T>> {
    let mut items = Vec::new();
    while cursor.seek_token_in_line() {
        if items.len() == MAX_FIELD_COUNT {
            let cause = format!("the field count exceeds the maximum of {MAX_FIELD_COUNT}");
            return Err(cursor.format_error(cause));
        }
        items.push(read_item(cursor)?);
    }
    Ok(items)
}

fn read_encoding(cursor: &mut Cursor) -> ParseResult<Encoding> {
    let start = cursor.clone();
    let encoding = match &cursor.read_token().to_ascii_lowercase()[..] {
        b"ascii" => Encoding::Ascii,
        b"binary" => Encoding::Binary,
        b"binary_compressed" => Encoding::BinaryCompressed,
        _ => return Err(start.format_expected("ascii, binary or binary_compressed")),
    };
    cursor.read_line();
    Ok(encoding)
}

impl Entries<'_> {
    fn build_header(self, encoding: Encoding) -> ParseResult<Header> {
        let coordinate_indices =
            [self.find_field("x")?, self.find_field("y")?, self.find_field("z")?];
        let fields = self.build_fields()?;
        if coordinate_indices.iter().any(|&index| fields[index].value_count != 1) {
            return Err("the fields x, y and z must each have COUNT 1".into());
        }
        Ok(Header { encoding, fields, coordinate_indices, point_count: self.count_points()? })
    }

    fn find_field(&self, name: &str) -> ParseResult<usize> {
        let index = self.names.iter().position(|other| other.eq_ignore_ascii_case(name.as_bytes()));
        index.ok_or_else(|| {
            format!("the field {name} is missing; FIELDS is {}", quote(&self.names.join(&b' ')))
        })
    }

    fn build_fields(&self) -> ParseResult<Vec<Field>> {
        let field_count = self.names.len();
        let counts = self.counts.clone().unwrap_or_else(|| vec![1; field_count]);
        for (keyword, length) in
            [("SIZE", self.sizes.len()), ("TYPE", self.types.len()), ("COUNT", counts.len())]
        {
            if length != field_count {
                return Err(format!("{keyword} has {length} values, but FIELDS has {field_count}"));
            }
        }
        let fields = (0..field_count).map(|index| {
            Ok(Field {
                scalar_type: select_scalar_type(self.types[index], self.sizes[index])?,
                value_count: counts[index] as usize,
                is_padding: self.names[index] == PADDING_NAME,
            })
        });
        fields.collect()
    }

    fn count_points(&self) -> ParseResult<usize> {
        let grid_size = self.width.map(|width| width as usize * self.height.unwrap_or(1) as usize);
        let point_count = self.points.map(|count| count as usize).or(grid_size);
        match point_count.ok_or("the header has neither POINTS nor WIDTH")? {
            count @ 0..=MAX_ELEMENTS => Ok(count),
            count => Err(format!("point count {count} exceeds the maximum of {MAX_ELEMENTS}")),
        }
    }
}

fn select_scalar_type(letter: &[u8], size: u32) -> ParseResult<ScalarType> {
    Ok(match (letter, size) {
        (b"I", 1) => ScalarType::I8,
        (b"I", 2) => ScalarType::I16,
        (b"I", 4) => ScalarType::I32,
        (b"I", 8) => ScalarType::I64,
        (b"U", 1) => ScalarType::U8,
        (b"U", 2) => ScalarType::U16,
        (b"U", 4) => ScalarType::U32,
        (b"U", 8) => ScalarType::U64,
        (b"F", 4) => ScalarType::F32,
        (b"F", 8) => ScalarType::F64,
        _ => return Err(format!("TYPE {} with SIZE {size} is not a number type", quote(letter))),
    })
}
