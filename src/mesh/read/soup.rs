//! The output of every reader.

use super::error::ParseResult;

/// Unvalidated geometry in the file's coordinates. With no triangles it is a point cloud.
#[derive(Default)]
pub struct Soup {
    pub vertices: Vec<[f64; 3]>,
    pub triangles: Vec<[u32; 3]>,
}

/// The start of a named run of a soup's triangles, such as a solid or an object.
#[derive(Clone)]
pub struct Section {
    pub name: String,
    pub first_triangle: usize,
}

impl Soup {
    /// Checks that every triangle refers to existing vertices.
    pub fn check_vertex_indices(&self) -> ParseResult<()> {
        check_vertex_indices(self.triangles.as_flattened(), self.vertices.len())
    }

    /// Appends the geometry of `other`, whose vertex indices must have been checked.
    pub fn append(&mut self, other: Self) {
        if self.vertices.is_empty() {
            *self = other;
            return;
        }
        let index_offset = self.vertices.len() as u32;
        self.vertices.extend(other.vertices);
        self.triangles.extend(
            other.triangles.iter().map(|triangle| triangle.map(|index| index_offset + index)),
        );
    }
}

/// Checks that all `indices` are below `vertex_count`. Call it before merging meshes, which can
/// turn an index that is out of range into one that refers to another mesh.
pub fn check_vertex_indices(indices: &[u32], vertex_count: usize) -> ParseResult<()> {
    match indices.iter().copied().max() {
        Some(max_index) if max_index as usize >= vertex_count => {
            Err(format!("a face uses vertex {max_index} of only {vertex_count}"))
        }
        _ => Ok(()),
    }
}
