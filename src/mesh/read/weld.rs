//! Vertex welding: merging of vertices that have equal coordinates.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::soup::Soup;

/// Indexes distinct points in the order of their first appearance, whatever the hash seed.
#[derive(Default)]
pub struct Welder {
    pub vertices: Vec<[f64; 3]>,
    /// Indices into `vertices`, hashed by coordinates.
    indices: HashTable<u32>,
    hasher: RandomState,
}

impl Welder {
    pub fn with_capacity(vertex_count: usize) -> Self {
        Self {
            vertices: Vec::with_capacity(vertex_count),
            indices: HashTable::with_capacity(vertex_count),
            hasher: RandomState::default(),
        }
    }

    /// Returns the index of `point` in `vertices`, appending the point if it is new.
    #[inline]
    pub fn get_or_insert_index(&mut self, point: [f64; 3]) -> u32 {
        let Self { vertices, indices, hasher } = self;
        // Adding zero converts -0 to +0.
        let point = point.map(|coordinate| coordinate + 0.0);
        let entry = indices.entry(
            hasher.hash_one(to_key(point)),
            |&index| to_key(vertices[index as usize]) == to_key(point),
            |&index| hasher.hash_one(to_key(vertices[index as usize])),
        );
        let next_index = vertices.len() as u32;
        let index = *entry.or_insert(next_index).get();
        if index == next_index {
            vertices.push(point);
        }
        index
    }
}

/// Returns the bits of the coordinates, as a tuple because an array would also hash its length.
#[inline]
fn to_key(point: [f64; 3]) -> (u64, u64, u64) {
    point.map(f64::to_bits).into()
}

/// Welds `chunks` to each other. Each must have been welded internally, which is faster because a
/// chunk fits in the cache.
pub fn merge_chunks(mut chunks: Vec<Soup>) -> Soup {
    if chunks.len() <= 1 {
        return chunks.pop().unwrap_or_default();
    }
    let mut welder = Welder::with_capacity(chunks.iter().map(|chunk| chunk.vertices.len()).sum());
    let mut triangles = Vec::with_capacity(chunks.iter().map(|chunk| chunk.triangles.len()).sum());
    for chunk in chunks {
        let index_map: Vec<u32> =
            chunk.vertices.iter().map(|&point| welder.get_or_insert_index(point)).collect();
        triangles.extend(
            chunk.triangles.iter().map(|triangle| triangle.map(|index| index_map[index as usize])),
        );
    }
    Soup { vertices: welder.vertices, triangles }
}
