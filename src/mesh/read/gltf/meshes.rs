//! Meshes and their primitives, with morph targets and skinning applied.

use std::collections::hash_map::{Entry, HashMap};
use std::convert::identity;
use std::rc::Rc;

use glam::DVec3;
use serde_json::Value;

use super::budget::{Budget, JSON_OBJECT_COST};
use super::buffers::Buffers;
use super::codecs::{DracoAttribute, DracoMesh};
use super::skins::{Influences, Skin};
use super::{accessors, json};
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::faces;
use crate::mesh::read::graph::MAX_ELEMENT_COUNT;
use crate::mesh::read::soup::Soup;
use crate::mesh::read::soup::check_vertex_indices;

// Primitive modes. Those between `POINTS` and `TRIANGLES` are lines, which have no surface.
const POINTS: usize = 0;
const TRIANGLES: usize = 4;
const TRIANGLE_STRIP: usize = 5;
const TRIANGLE_FAN: usize = 6;

/// How a node deforms its mesh.
pub struct Deformation<'a> {
    pub morph_weights: &'a [f64],
    pub skin: Option<&'a Skin>,
}

/// Decoded accessors by index. Many primitives may each use a little of one large accessor.
#[derive(Default)]
struct AccessorCache<const N: usize>(HashMap<usize, Rc<Vec<[f64; N]>>>);

impl<const N: usize> AccessorCache<N> {
    fn load_accessor(
        &mut self,
        source: &Source,
        index: usize,
        expected_count: Option<usize>,
    ) -> ParseResult<Rc<Vec<[f64; N]>>> {
        match self.0.entry(index) {
            Entry::Occupied(entry) => {
                let count = entry.get().len();
                accessors::check_count(index, count, expected_count.unwrap_or(count))?;
                Ok(entry.get().clone())
            }
            Entry::Vacant(entry) => {
                let values =
                    accessors::read_accessor(source.buffers, index, expected_count, identity)?;
                source.budget.consume_values::<[f64; N]>(values.len())?;
                Ok(entry.insert(Rc::new(values)).clone())
            }
        }
    }

    /// Loads a vertex attribute from the primitive's Draco stream, or else from its accessor.
    fn load_attribute(
        &mut self,
        source: &Source,
        semantic: &str,
        expected_count: Option<usize>,
    ) -> ParseResult<Option<Rc<Vec<[f64; N]>>>> {
        if let Some(draco) = &source.draco
            && let Some(values) = draco.read_attribute(semantic)?
        {
            source.budget.consume_values::<[f64; N]>(values.len())?;
            return Ok(Some(Rc::new(values)));
        }
        let index = json::get_optional(&source.primitive["attributes"], semantic)?;
        index.map(|index| self.load_accessor(source, index, expected_count)).transpose()
    }
}

/// A primitive, and where its data comes from.
struct Source<'a, 'document> {
    buffers: &'a Buffers<'document>,
    budget: &'a Budget,
    primitive: &'a Value,
    draco: Option<DracoMesh>,
}

pub struct MeshReader<'a, 'document> {
    buffers: &'a Buffers<'document>,
    budget: &'a Budget,
    vec3_accessors: AccessorCache<3>,
    vec4_accessors: AccessorCache<4>,
}

impl<'a, 'document> MeshReader<'a, 'document> {
    pub fn new(buffers: &'a Buffers<'document>, budget: &'a Budget) -> Self {
        let vec3_accessors = AccessorCache::default();
        let vec4_accessors = AccessorCache::default();
        Self { buffers, budget, vec3_accessors, vec4_accessors }
    }

    pub fn read_mesh(&mut self, mesh: &Value, deformation: &Deformation) -> ParseResult<Soup> {
        let mut merged = Soup::default();
        for primitive in json::get_list(&mesh["primitives"]) {
            let soup = self.read_primitive(primitive, deformation)?;
            self.budget.consume(JSON_OBJECT_COST + soup.vertices.len() + soup.triangles.len())?;
            merged.append(soup);
        }
        Ok(merged)
    }

    fn read_primitive(
        &mut self,
        primitive: &Value,
        deformation: &Deformation,
    ) -> ParseResult<Soup> {
        let mode = json::get_optional(primitive, "mode")?.unwrap_or(TRIANGLES);
        if (POINTS + 1..TRIANGLES).contains(&mode) {
            return Ok(Soup::default());
        }
        let draco = self.decode_draco(primitive)?;
        // Draco decodes strips to a list of triangles.
        let mode = if draco.is_some() { TRIANGLES } else { mode };
        let source = Source { buffers: self.buffers, budget: self.budget, primitive, draco };
        let Some(positions) = self.vec3_accessors.load_attribute(&source, "POSITION", None)? else {
            return Ok(Soup::default());
        };
        let mut indices = match (&source.draco, json::get_optional(primitive, "indices")?) {
            (Some(draco), _) => draco.read_indices()?,
            (None, Some(accessor)) => {
                accessors::read_accessor(self.buffers, accessor, None, |[i]| i as u32)?
            }
            (None, None) => (0..positions.len() as u32).collect(),
        };
        self.budget.consume(indices.len() / 12)?;
        check_vertex_indices(&indices, positions.len())?;
        // `Mesh::new` drops unused vertices, so they are removed here only where they may be many.
        let source_indices = if mode != POINTS && indices.len() >= 3 * positions.len() {
            (0..positions.len() as u32).collect()
        } else {
            compact_indices(&mut indices, positions.len())
        };
        let triangles = assemble_triangles(mode, &indices)?;
        if triangles.is_empty() && mode != POINTS {
            return Ok(Soup::default());
        }
        let vertices = source_indices.iter().map(|&index| positions[index as usize]).collect();
        let mut soup = Soup { vertices, triangles };

        let vertex_count = Some(positions.len());
        let targets = json::get_list(&primitive["targets"]);
        for (target, &weight) in targets.iter().zip(deformation.morph_weights) {
            self.budget.consume(1)?;
            if weight != 0.0
                && let Some(accessor) = json::get_optional(target, "POSITION")?
            {
                self.budget.consume(JSON_OBJECT_COST + source_indices.len() / 4)?;
                let offsets = self.vec3_accessors.load_accessor(&source, accessor, vertex_count)?;
                for (vertex, &index) in soup.vertices.iter_mut().zip(&source_indices) {
                    let offset = DVec3::from(offsets[index as usize]);
                    *vertex = (DVec3::from(*vertex) + weight * offset).into();
                }
            }
        }
        if let Some(skin) = deformation.skin {
            let influences = self.load_influences(&source, positions.len())?;
            self.budget.consume(influences.len() * (JSON_OBJECT_COST + source_indices.len()))?;
            skin.deform_mesh(&mut soup, &source_indices, &influences)?;
        }
        Ok(soup)
    }

    fn load_influences(
        &mut self,
        source: &Source,
        vertex_count: usize,
    ) -> ParseResult<Vec<Influences>> {
        let cache = &mut self.vec4_accessors;
        let mut influences = Vec::new();
        loop {
            let set = influences.len();
            let joints =
                cache.load_attribute(source, &format!("JOINTS_{set}"), Some(vertex_count))?;
            let weights =
                cache.load_attribute(source, &format!("WEIGHTS_{set}"), Some(vertex_count))?;
            match (joints, weights) {
                (Some(joints), Some(weights)) => influences.push(Influences { joints, weights }),
                (None, None) => return Ok(influences),
                _ => {
                    return Err(format!(
                        "a primitive has only one of JOINTS_{set} and WEIGHTS_{set}"
                    ));
                }
            }
        }
    }

    /// Decodes the positions and skinning attributes of a primitive that Draco compresses.
    fn decode_draco(&self, primitive: &Value) -> ParseResult<Option<DracoMesh>> {
        let extension = &primitive["extensions"]["KHR_draco_mesh_compression"];
        let unique_ids = extension["attributes"].as_object();
        let Some(unique_ids) = unique_ids.filter(|ids| ids.contains_key("POSITION")) else {
            return Ok(None);
        };
        let stream = self.buffers.load_view(json::get_required(extension, "bufferView")?)?.bytes;
        self.budget.consume(JSON_OBJECT_COST * unique_ids.len() + stream.len() / 8)?;
        let mut attributes = Vec::new();
        for (semantic, unique_id) in unique_ids {
            let is_skinning = semantic.starts_with("JOINTS_") || semantic.starts_with("WEIGHTS_");
            if (semantic == "POSITION" || is_skinning)
                && let Some(accessor) = json::get_optional(&primitive["attributes"], semantic)?
            {
                attributes.push(DracoAttribute {
                    semantic,
                    unique_id: json::parse_unsigned(unique_id)?,
                    is_normalized: self.buffers.document["accessors"][accessor]["normalized"]
                        == true,
                });
            }
        }
        if attributes.iter().all(|attribute| attribute.semantic != "POSITION") {
            return Ok(None);
        }
        let max_count = MAX_ELEMENT_COUNT.min(self.budget.remaining() / attributes.len());
        DracoMesh::decode(stream, &attributes, max_count).map(Some)
    }
}

fn assemble_triangles(mode: usize, indices: &[u32]) -> ParseResult<Vec<[u32; 3]>> {
    Ok(match mode {
        POINTS => Vec::new(),
        TRIANGLES => indices.as_chunks().0.to_vec(),
        TRIANGLE_STRIP => faces::triangulate_strip(indices).collect(),
        TRIANGLE_FAN => faces::triangulate_fan(indices).collect(),
        _ => return Err(format!("a primitive has the unknown mode {mode}")),
    })
}

/// Returns the distinct `indices` in ascending order, and renumbers `indices` to refer to that list.
fn compact_indices(indices: &mut [u32], vertex_count: usize) -> Vec<u32> {
    let mut used = indices.to_vec();
    used.sort_unstable();
    used.dedup();
    if used.len() < vertex_count {
        for index in indices {
            *index = used.partition_point(|other| other < index) as u32;
        }
    }
    used
}
