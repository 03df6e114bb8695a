//! STL, binary and text. Vertices with equal coordinates are welded.

use glam::Vec3;
use rayon::prelude::*;

use super::error::ParseResult;
use super::faces::{self, Faces};
use super::soup::Soup;
use super::text::{self, Cursor};
use super::weld::{self, Welder};

/// The free text at the start of a binary file.
const COMMENT_BYTES: usize = 80;
/// The comment and the facet count.
const HEADER_BYTES: usize = COMMENT_BYTES + size_of::<u32>();
/// The prefix that is examined to tell text from binary. It spans several text facets.
const DETECTION_BYTES: usize = 2048;
/// The vertices of this many facets are welded within the second-level cache.
const FACETS_PER_CHUNK: usize = 1 << 15;
/// How far the length of a normal may be from 1. It allows for normals rounded to a few digits.
const NORMAL_LENGTH_TOLERANCE: f32 = 0.01;

/// A binary facet: a normal, three vertices and two attribute bytes.
type Facet = [u8; 50];

pub fn parse(bytes: &[u8]) -> ParseResult<Soup> {
    if let Some((header, body)) = bytes.split_first_chunk::<HEADER_BYTES>() {
        let [.., byte_0, byte_1, byte_2, byte_3] = *header;
        let declared_count = u32::from_le_bytes([byte_0, byte_1, byte_2, byte_3]) as usize;
        if declared_count.checked_mul(size_of::<Facet>()) == Some(body.len()) || !is_text(bytes) {
            return parse_binary(declared_count, body);
        }
    }
    let text = text::decode(bytes);
    let chunks =
        Cursor::new(text.as_bytes()).split_chunks(|line| line.eq_ignore_ascii_case(b"endfacet"));
    Ok(weld::merge_chunks(text::parse_chunks(chunks, parse_text_chunk)?))
}

/// Many binary files also begin with `solid`, so only the bytes after the comment are evidence.
fn is_text(bytes: &[u8]) -> bool {
    let prefix = text::decode(&bytes[..bytes.len().min(DETECTION_BYTES)]).to_ascii_lowercase();
    let body_offset =
        prefix.char_indices().nth(COMMENT_BYTES).map_or(prefix.len(), |(offset, _)| offset);
    let body = &prefix.as_bytes()[body_offset..];
    body.iter().all(|&byte| byte >= b'\t') || memchr::memmem::find(body, b"vertex").is_some()
}

/// Returns the normal and the three vertices.
fn decode_facet(facet: &Facet) -> [[f32; 3]; 4] {
    let values = facet.as_chunks().0;
    std::array::from_fn(|row| {
        std::array::from_fn(|axis| f32::from_le_bytes(values[row * 3 + axis]))
    })
}

/// Distinguishes a facet from trailing padding or text.
fn is_plausible_facet(facet: &Facet) -> bool {
    let [normal, a, b, c] = decode_facet(facet).map(Vec3::from);
    let is_normal_valid =
        normal == Vec3::ZERO || (normal.length() - 1.0).abs() < NORMAL_LENGTH_TOLERANCE;
    is_normal_valid && (a != b || a != c)
}

fn parse_binary(declared_count: usize, body: &[u8]) -> ParseResult<Soup> {
    let facets: &[Facet] = body.as_chunks().0;
    let Some(extra_facets) = facets.get(declared_count..) else {
        return Err(format!(
            "the file is truncated: it has {} of its {declared_count} triangles",
            facets.len()
        ));
    };
    // Exporters that stream their output leave the count at zero or too low.
    let is_count_too_low = body.len().is_multiple_of(size_of::<Facet>())
        && (declared_count == 0 || extra_facets.iter().all(is_plausible_facet));
    let facets = if is_count_too_low { facets } else { &facets[..declared_count] };
    if facets.len() != declared_count {
        log::debug!("the STL header declares {declared_count} triangles; reading {}", facets.len());
    }
    Ok(weld::merge_chunks(facets.par_chunks(FACETS_PER_CHUNK).map(weld_facets).collect()))
}

fn weld_facets(facets: &[Facet]) -> Soup {
    let mut welder = Welder::with_capacity(facets.len());
    let triangles = facets.iter().map(|facet| {
        let [_normal, vertices @ ..] = decode_facet(facet);
        vertices.map(|vertex| welder.get_or_insert_index(vertex.map(f64::from)))
    });
    Soup { triangles: triangles.collect(), vertices: welder.vertices }
}

#[inline(always)]
fn is_keyword(token: &[u8], keyword: &str) -> bool {
    token.eq_ignore_ascii_case(keyword.as_bytes())
}

/// Whether `token` ends the current facet. Exporters omit or split some of the closing keywords.
#[inline(always)]
fn ends_facet(token: &[u8]) -> bool {
    is_keyword(token, "endloop")
        || is_keyword(token, "endfacet")
        || is_keyword(token, "end")
        || is_keyword(token, "facet")
        || is_keyword(token, "endsolid")
}

fn parse_text_chunk(mut cursor: Cursor) -> ParseResult<Soup> {
    let mut welder = Welder::default();
    let mut faces = Faces::default();
    // `None` between facets.
    let mut facet_vertex_count: Option<usize> = None;
    while cursor.seek_token() {
        let start = cursor.clone();
        let token = cursor.read_token();
        if is_keyword(token, "vertex") {
            faces.indices.push(welder.get_or_insert_index(cursor.read_point()?));
            *facet_vertex_count.get_or_insert(0) += 1;
        } else if ends_facet(token) {
            match facet_vertex_count.take() {
                Some(0..3) => {
                    return Err(start.format_error("a facet has fewer than three vertices"));
                }
                Some(vertex_count) => faces.end_face(vertex_count),
                None => {}
            }
            if is_keyword(token, "endsolid") {
                skip_solid_name(&mut cursor);
            } else if is_keyword(token, "facet")
                && cursor.seek_token_in_line()
                && cursor.skip_prefix(b"normal")
            {
                facet_vertex_count = Some(0);
            }
        } else if facet_vertex_count.is_none()
            && !is_keyword(token, "loop")
            && !is_keyword(token, "outer")
        {
            // `solid`, or a line that an exporter has added, such as `color`.
            skip_solid_name(&mut cursor);
        }
    }
    if facet_vertex_count.is_some() {
        return Err(cursor.format_expected("the end of a facet"));
    }
    faces.vertices = welder.vertices;
    faces::triangulate_chunks(vec![faces])
}

/// Skips to the end of the line, or to the start of a facet on it: a name may contain keywords, but
/// a file may also be written on a single line.
fn skip_solid_name(cursor: &mut Cursor) {
    while cursor.seek_token_in_line() {
        let mut lookahead = cursor.clone();
        if is_keyword(lookahead.read_token(), "facet")
            && is_keyword(lookahead.read_token(), "normal")
            && lookahead.read_point().is_ok()
        {
            return;
        }
        cursor.read_token();
    }
}
