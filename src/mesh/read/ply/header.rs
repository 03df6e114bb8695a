//! The text header of a PLY file, which declares its elements and their properties.

use crate::mesh::read::error::ParseResult;
use crate::mesh::read::text::{self, BYTE_ORDER_MARK, Cursor};

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Ascii,
    LittleEndian,
    BigEndian,
}

impl Encoding {
    fn read(cursor: &mut Cursor) -> ParseResult<Self> {
        match &cursor.read_token().to_ascii_lowercase()[..] {
            b"ascii" => Ok(Self::Ascii),
            b"binary_little_endian" => Ok(Self::LittleEndian),
            b"binary_big_endian" => Ok(Self::BigEndian),
            name => Err(format!("the PLY format {} is unknown", text::quote(name))),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum ScalarType {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

impl ScalarType {
    fn read(cursor: &mut Cursor) -> ParseResult<Self> {
        let start = cursor.clone();
        Ok(match &cursor.read_token().to_ascii_lowercase()[..] {
            b"char" | b"int8" => Self::I8,
            b"uchar" | b"uint8" => Self::U8,
            b"short" | b"int16" => Self::I16,
            b"ushort" | b"uint16" => Self::U16,
            b"int" | b"int32" => Self::I32,
            b"uint" | b"uint32" => Self::U32,
            b"int64" => Self::I64,
            b"uint64" => Self::U64,
            b"float" | b"float32" => Self::F32,
            b"double" | b"float64" => Self::F64,
            _ => return Err(start.format_expected("a property type")),
        })
    }

    pub fn byte_count(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }
}

/// The type of a list property, which is stored as a length followed by that many items.
#[derive(Clone, Copy, PartialEq)]
pub struct ListType {
    pub length_type: ScalarType,
    pub item_type: ScalarType,
}

/// A column of an element, classified by its meaning for the geometry.
#[derive(Clone, Copy, PartialEq)]
pub enum Property {
    Coordinate { axis: usize, scalar_type: ScalarType },
    Polygon(ListType),
    TriangleStrips(ListType),
    IgnoredScalar(ScalarType),
    IgnoredList(ListType),
}

impl Property {
    /// Reads a declaration that follows the keyword `property`.
    fn read(cursor: &mut Cursor, element_name: &[u8]) -> ParseResult<Self> {
        cursor.seek_token_in_line();
        if cursor.skip_prefix(b"list") {
            let length_type = ScalarType::read(cursor)?;
            let item_type = ScalarType::read(cursor)?;
            let list_type = ListType { length_type, item_type };
            // Both `vertex_indices` and `vertex_index` are in use.
            let is_index_list = cursor.read_token().to_ascii_lowercase().starts_with(b"vertex_ind");
            return Ok(match element_name {
                b"face" if is_index_list => Self::Polygon(list_type),
                b"tristrips" if is_index_list => Self::TriangleStrips(list_type),
                _ => Self::IgnoredList(list_type),
            });
        }
        let scalar_type = ScalarType::read(cursor)?;
        Ok(match cursor.read_token().to_ascii_lowercase()[..] {
            [letter @ b'x'..=b'z'] if element_name == b"vertex" => {
                Self::Coordinate { axis: usize::from(letter - b'x'), scalar_type }
            }
            _ => Self::IgnoredScalar(scalar_type),
        })
    }
}

/// A table of the body, such as the vertices or the faces.
pub struct Element {
    name: Vec<u8>,
    pub row_count: usize,
    pub properties: Vec<Property>,
}

impl Element {
    pub fn is_vertex(&self) -> bool {
        self.name == b"vertex"
    }

    fn has_coordinate(&self, expected_axis: usize) -> bool {
        self.properties.iter().any(
            |property| matches!(*property, Property::Coordinate { axis, .. } if axis == expected_axis),
        )
    }

    fn has_polygon(&self) -> bool {
        self.properties.iter().any(|property| matches!(property, Property::Polygon(_)))
    }

    fn check_properties(&self) -> ParseResult<()> {
        if self.is_vertex() && !(0..3).all(|axis| self.has_coordinate(axis)) {
            Err("the vertex element lacks one of the properties x, y and z".into())
        } else if self.name == b"face" && !self.has_polygon() {
            Err("the face element lacks the list property vertex_indices".into())
        } else {
            Ok(())
        }
    }
}

pub struct Header {
    pub encoding: Encoding,
    /// The elements that have data in the body, in file order.
    pub elements: Vec<Element>,
}

impl Header {
    /// Reads up to and including the token `end_header`.
    pub fn read(cursor: &mut Cursor) -> ParseResult<Self> {
        // .NET writers put a byte-order mark before the header of a binary file too.
        cursor.skip_prefix(BYTE_ORDER_MARK);
        if !(cursor.seek_token() && cursor.skip_prefix(b"ply")) {
            return Err("the file does not begin with \"ply\", so it is not a PLY file".into());
        }
        let mut encoding = None;
        let mut elements = Vec::<Element>::new();
        loop {
            cursor.read_line();
            if !cursor.seek_token() {
                return Err(cursor.format_expected("end_header"));
            }
            match &cursor.read_token().to_ascii_lowercase()[..] {
                b"format" => encoding = Some(Encoding::read(cursor)?),
                b"element" => {
                    let name = cursor.read_token().to_ascii_lowercase();
                    let row_count = cursor.read_unsigned()? as usize;
                    elements.push(Element { name, row_count, properties: Vec::new() });
                }
                b"property" => {
                    let Some(element) = elements.last_mut() else {
                        return Err(cursor.format_error("a property precedes the first element"));
                    };
                    element.properties.push(Property::read(cursor, &element.name)?);
                }
                b"end_header" => break,
                // Comments, which some exporters write without the keyword.
                _ => {}
            }
        }
        elements.retain(|element| element.row_count > 0);
        elements.iter().try_for_each(Element::check_properties)?;
        elements.retain(|element| !element.properties.is_empty());
        Ok(Self { encoding: encoding.ok_or("the header has no format line")?, elements })
    }
}
