//! Geomview's Object File Format, text and binary.

use super::error::ParseResult;
use super::faces::{self, Faces};
use super::soup::Soup;
use super::text::{self, Cursor};

const KEYWORD: &[u8] = b"OFF";
/// The keyword prefixes for texture coordinates, colour and normal, and the values that each adds
/// to a vertex.
const ATTRIBUTE_PREFIXES: [(u8, usize); 3] = [(b'T', 2), (b'C', 4), (b'N', 3)];

/// The vertex layout that the prefixes of the keyword, `[ST][C][N][4][n]OFF`, declare.
#[derive(Default)]
struct Layout {
    /// The number of values that follow the position.
    attribute_count: usize,
    /// Whether the position has a fourth coordinate that divides the others.
    is_homogeneous: bool,
    /// Whether the dimension precedes the element counts.
    has_dimension: bool,
}

struct ElementCounts {
    vertex_count: u32,
    face_count: u32,
}

impl Layout {
    /// Reads the keyword, which is optional.
    fn read_keyword(cursor: &mut Cursor) -> Self {
        cursor.seek_token();
        let token = cursor.clone().read_token();
        let mut windows = token.windows(KEYWORD.len());
        let Some(offset) = windows.position(|window| window.eq_ignore_ascii_case(KEYWORD)) else {
            return Self::default();
        };
        // ModelNet writes the vertex count directly after the keyword, in the same token.
        cursor.skip_prefix(&token[..offset + KEYWORD.len()]);
        let prefix = &token[..offset];
        let attributes = ATTRIBUTE_PREFIXES.iter().filter(|(letter, _)| prefix.contains(letter));
        Self {
            attribute_count: attributes.map(|(_, value_count)| value_count).sum(),
            is_homogeneous: prefix.contains(&b'4'),
            has_dimension: prefix.ends_with(b"n"),
        }
    }

    fn read_position(
        &self,
        mut read_number: impl FnMut() -> ParseResult<f64>,
    ) -> ParseResult<[f64; 3]> {
        let position = [read_number()?, read_number()?, read_number()?];
        if !self.is_homogeneous {
            return Ok(position);
        }
        let weight = read_number()?;
        Ok(position.map(|coordinate| coordinate / weight))
    }

    fn read_counts(
        &self,
        mut read_unsigned: impl FnMut() -> ParseResult<u32>,
    ) -> ParseResult<ElementCounts> {
        if self.has_dimension {
            let dimension = read_unsigned()?;
            if dimension != 3 {
                return Err(format!("the vertex dimension is {dimension}; expected 3"));
            }
        }
        Ok(ElementCounts { vertex_count: read_unsigned()?, face_count: read_unsigned()? })
    }
}

pub fn parse(bytes: &[u8]) -> ParseResult<Soup> {
    // A binary body must not pass through the text decoder.
    let mut cursor = Cursor::new(bytes);
    let layout = Layout::read_keyword(&mut cursor);
    if cursor.seek_token_in_line() && cursor.skip_prefix(b"BINARY") {
        cursor.read_line();
        return faces::triangulate_chunks(vec![parse_binary(cursor.remaining(), &layout)?]);
    }
    let text = text::decode(bytes);
    let mut cursor = Cursor::new(text.as_bytes());
    let layout = Layout::read_keyword(&mut cursor);
    faces::triangulate_chunks(vec![parse_text(cursor, &layout)?])
}

fn parse_text(mut cursor: Cursor, layout: &Layout) -> ParseResult<Faces> {
    let counts = layout.read_counts(|| cursor.read_unsigned())?;
    skip_edge_count(&mut cursor);
    let mut faces = Faces::default();
    for _ in 0..counts.vertex_count {
        faces.vertices.push(layout.read_position(|| {
            cursor.seek_token();
            cursor.read_number()
        })?);
        cursor.read_line();
    }
    for _ in 0..counts.face_count {
        let index_count = cursor.read_unsigned()?;
        for _ in 0..index_count {
            faces.indices.push(cursor.read_unsigned()?);
        }
        faces.end_face(index_count as usize);
        // A colour may follow.
        cursor.read_line();
    }
    Ok(faces)
}

/// Skips the edge count, which may end the current line, be alone on the next one, or be missing.
fn skip_edge_count(cursor: &mut Cursor) {
    cursor.read_line();
    let mut lookahead = cursor.clone();
    let is_lone_integer = lookahead.read_unsigned().is_ok() && !lookahead.seek_token_in_line();
    if is_lone_integer && lookahead.seek_token() && lookahead.clone().read_point().is_ok() {
        *cursor = lookahead;
    }
}

/// The binary form stores the same values as big-endian 32-bit words, with a component count before
/// each face's colour.
fn parse_binary(body: &[u8], layout: &Layout) -> ParseResult<Faces> {
    let mut words = body.as_chunks().0.iter().copied().map(u32::from_be_bytes);
    let mut read_word = || words.next().ok_or_else(|| "the file is truncated".to_owned());
    let counts = layout.read_counts(&mut read_word)?;
    let _edge_count = read_word()?;
    let mut faces = Faces::default();
    for _ in 0..counts.vertex_count {
        faces.vertices.push(layout.read_position(|| Ok(f32::from_bits(read_word()?).into()))?);
        for _ in 0..layout.attribute_count {
            read_word()?;
        }
    }
    for _ in 0..counts.face_count {
        let index_count = read_word()?;
        for _ in 0..index_count {
            faces.indices.push(read_word()?);
        }
        faces.end_face(index_count as usize);
        let colour_component_count = read_word()?;
        for _ in 0..colour_component_count {
            read_word()?;
        }
    }
    Ok(faces)
}
