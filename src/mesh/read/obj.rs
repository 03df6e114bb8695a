//! Wavefront OBJ. Only vertices, polygonal faces and the names of objects and groups are read.

use super::error::ParseResult;
use super::faces::{self, Faces};
use super::graph::SceneGraph;
use super::soup::Section;
use super::text::{self, BYTE_ORDER_MARK, Cursor};

/// The largest magnitude of a vertex index in the file, so that a relative one fits in `i32`.
const MAX_VERTEX_INDEX: u32 = i32::MAX as u32;

/// A range of lines that one thread parses.
#[derive(Default)]
struct Chunk {
    faces: Faces,
    /// The positions in `faces.indices` of the indices that were negative in the file. Until they
    /// are resolved, those are signed offsets from the chunk's first vertex.
    relative_positions: Vec<usize>,
    /// The `g` statements. The `o` statements are the sections of `faces`.
    groups: Vec<Section>,
}

pub fn parse(bytes: &[u8]) -> ParseResult<SceneGraph> {
    let text = text::decode(bytes);
    let cursors = Cursor::new(text.as_bytes()).split_chunks(|line| !line.ends_with(b"\\"));
    let mut chunks = text::parse_chunks(cursors, Chunk::parse)?;
    let vertex_count: usize = chunks.iter().map(|chunk| chunk.faces.vertices.len()).sum();
    if vertex_count == 0 {
        return Err("the file has no vertices, so it is not a Wavefront OBJ model".into());
    }
    let mut first_vertex_index = 0;
    for chunk in &mut chunks {
        chunk.resolve_relative_indices(first_vertex_index as u32)?;
        chunk.check_vertex_indices(vertex_count)?;
        first_vertex_index += chunk.faces.vertices.len();
    }
    // Many exporters write each object as a group.
    if chunks.iter().map(|chunk| chunk.faces.sections.len()).sum::<usize>() < 2 {
        for chunk in &mut chunks {
            chunk.faces.sections = std::mem::take(&mut chunk.groups);
        }
    }
    let (soup, sections) =
        faces::triangulate_sections(chunks.into_iter().map(|chunk| chunk.faces).collect())?;
    Ok(SceneGraph::from_soup(soup, sections))
}

impl Chunk {
    fn parse(mut cursor: Cursor) -> ParseResult<Self> {
        let mut chunk = Self::default();
        while cursor.seek_token() {
            // Concatenated files have byte-order marks inside.
            cursor.skip_prefix(BYTE_ORDER_MARK);
            match cursor.read_token() {
                b"v" | b"V" => chunk.faces.vertices.push(cursor.read_point()?),
                b"f" | b"F" | b"fo" => chunk.read_face(&mut cursor)?,
                b"o" => chunk.faces.sections.push(chunk.read_section(&cursor)),
                b"g" => chunk.groups.push(chunk.read_section(&cursor)),
                b"surf" => {
                    let cause = "free-form surfaces are not supported; export polygons";
                    return Err(cursor.format_error(cause));
                }
                _ => {}
            }
            cursor.read_line();
        }
        Ok(chunk)
    }

    /// Returns a section that starts at the next face, and is named by the rest of the line.
    fn read_section(&self, cursor: &Cursor) -> Section {
        let name = String::from_utf8_lossy(cursor.clone().read_line()).into_owned();
        Section { name, first_triangle: self.faces.indices.len() }
    }

    fn read_face(&mut self, cursor: &mut Cursor) -> ParseResult<()> {
        let initial_index_count = self.faces.indices.len();
        let initial_relative_count = self.relative_positions.len();
        while cursor.seek_token_in_line() {
            self.read_face_vertex(cursor)?;
        }
        let vertex_count = self.faces.indices.len() - initial_index_count;
        if vertex_count < 3 {
            if cursor.remaining().is_empty() {
                return Err(cursor.format_expected("a vertex index"));
            }
            // `end_face` discards this face.
            self.relative_positions.truncate(initial_relative_count);
        }
        self.faces.end_face(vertex_count);
        Ok(())
    }

    /// Reads a token of the form `vertex[/texture[/normal]]`.
    #[inline(always)]
    fn read_face_vertex(&mut self, cursor: &mut Cursor) -> ParseResult<()> {
        let start = cursor.clone();
        let is_relative = !cursor.skip_prefix(b"+") && cursor.skip_prefix(b"-");
        let index = cursor.read_digits().filter(|index| (1..=MAX_VERTEX_INDEX).contains(index));
        let is_token_end = cursor.is_token_end();
        let Some(index) = index.filter(|_| is_token_end || cursor.remaining().starts_with(b"/"))
        else {
            return Err(start.format_expected("a vertex index, counting from 1"));
        };
        if !is_token_end {
            // Skip the indices of the texture coordinate and the normal.
            cursor.read_token();
        }
        if is_relative {
            self.relative_positions.push(self.faces.indices.len());
            self.faces.indices.push((self.faces.vertices.len() as u32).wrapping_sub(index));
        } else {
            self.faces.indices.push(index - 1);
        }
        Ok(())
    }

    /// Makes relative indices absolute, given the index in the file of the chunk's first vertex.
    fn resolve_relative_indices(&mut self, first_vertex_index: u32) -> ParseResult<()> {
        for &position in &self.relative_positions {
            let index = &mut self.faces.indices[position];
            *index = first_vertex_index
                .checked_add_signed(index.cast_signed())
                .ok_or("a negative vertex index points past the first vertex")?;
        }
        Ok(())
    }

    /// Anticipates mesh validation, so that the message counts from 1 as the file does.
    fn check_vertex_indices(&self, vertex_count: usize) -> ParseResult<()> {
        match self.faces.indices.iter().max() {
            Some(&max_index) if max_index as usize >= vertex_count => Err(format!(
                "a face uses vertex {} of only {vertex_count}",
                u64::from(max_index) + 1
            )),
            _ => Ok(()),
        }
    }
}
