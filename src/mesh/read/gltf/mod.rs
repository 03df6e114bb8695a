//! glTF 2 and GLB: the default scene as a viewer shows it before any animation plays.

mod accessors;
mod budget;
mod buffers;
mod codecs;
mod component;
mod container;
mod extensions;
mod json;
mod meshes;
mod nodes;
mod skins;

use std::collections::HashMap;
use std::convert::identity;
use std::path::{Path, PathBuf};

use budget::Budget;
use buffers::Buffers;
use container::Container;
use glam::DAffine3;
use meshes::{Deformation, MeshReader};
use serde_json::Value;
use skins::{Skin, SkinLoader};

use super::error::ParseResult;
use super::file::is_file;
use super::graph::{Part, Placement, SceneGraph};

pub fn parse(bytes: &[u8], path: &Path) -> ParseResult<SceneGraph> {
    let container = Container::parse(bytes)?;
    read_scene(&Buffers::new(&container, path))
}

/// Returns the buffer files that a model names. A missing file is included only if the geometry
/// needs it, which a meshopt fallback or an animation's buffer does not.
pub fn list_external_files(bytes: &[u8], path: &Path) -> Vec<PathBuf> {
    let Ok(container) = Container::parse(bytes) else { return Vec::new() };
    let uris = json::get_list(&container.document["buffers"])
        .iter()
        .filter_map(|buffer| buffer["uri"].as_str());
    let file_uris = uris.filter(|uri| !uri.starts_with("data:"));
    let (mut files, missing_files): (Vec<_>, Vec<_>) = file_uris
        .filter_map(|uri| buffers::resolve_uri(uri, path).ok())
        .partition(|file| is_file(file));
    if !missing_files.is_empty() {
        let buffers = Buffers::new(&container, path);
        if read_scene(&buffers).is_err() {
            files.extend(buffers.unreadable_file.into_inner());
        }
    }
    files.sort();
    files.dedup();
    files
}

/// Reads only the nodes and meshes that the scene shows. The graph has one part for each node, at
/// the node's index, followed by the meshes in use.
fn read_scene(buffers: &Buffers) -> ParseResult<SceneGraph> {
    let document = buffers.document;
    extensions::check_required(document)?;
    let node_count = json::get_list(&document["nodes"]).len();
    let budget = Budget::new();
    let mut reader = SceneReader {
        buffers,
        budget: &budget,
        meshes: MeshReader::new(buffers, &budget),
        skins: SkinLoader::default(),
        shared_parts: HashMap::new(),
        scene: SceneGraph::new((0..node_count).map(|_| Part::default()).collect(), Vec::new()),
    };
    if node_count == 0 {
        for mesh_index in 0..json::get_list(&document["meshes"]).len() {
            let part_index = reader.add_mesh(mesh_index, None, None)?;
            reader.scene.roots.push(Placement { part_index, transform: DAffine3::IDENTITY });
        }
        return Ok(reader.scene);
    }
    reader.scene.roots = nodes::find_scene_roots(document)?;
    let mut pending: Vec<usize> = reader.scene.roots.iter().map(|root| root.part_index).collect();
    let mut is_visited = vec![false; node_count];
    while let Some(node_index) = pending.pop() {
        let node = &document["nodes"][node_index];
        if std::mem::replace(&mut is_visited[node_index], true) || nodes::is_hidden(node) {
            continue;
        }
        let children = nodes::read_placements(document, &node["children"])?;
        pending.extend(children.iter().map(|child| child.part_index));
        reader.scene.parts[node_index].children = children;
        reader.scene.parts[node_index].name = nodes::read_name(document, node).to_owned();
        reader.add_node_mesh(node_index)?;
    }
    Ok(reader.scene)
}

struct SceneReader<'a, 'document> {
    buffers: &'a Buffers<'document>,
    budget: &'a Budget,
    meshes: MeshReader<'a, 'document>,
    skins: SkinLoader,
    /// The part index of each mesh, by mesh index, for nodes with no weights or skin of their own.
    shared_parts: HashMap<usize, usize>,
    scene: SceneGraph,
}

impl SceneReader<'_, '_> {
    fn add_node_mesh(&mut self, node_index: usize) -> ParseResult<()> {
        let node = &self.buffers.document["nodes"][node_index];
        let Some(mesh_index) = json::get_optional(node, "mesh")? else { return Ok(()) };
        let skin = self.skins.load_skin(self.buffers, self.budget, node_index)?;
        let node_weights = nodes::read_morph_weights(node)?;
        let part_index = self.add_mesh(mesh_index, node_weights, skin.as_ref())?;
        let instances = self.read_instances(&node["extensions"]["EXT_mesh_gpu_instancing"])?;
        // Joints alone position a skinned mesh: the transforms of its node and ancestors are ignored.
        let placements = match skin {
            Some(_) => &mut self.scene.roots,
            None => &mut self.scene.parts[node_index].children,
        };
        placements
            .extend(instances.into_iter().map(|transform| Placement { part_index, transform }));
        Ok(())
    }

    /// Returns the index of the part that holds the deformed mesh. `node_weights` override the
    /// mesh's default morph weights.
    fn add_mesh(
        &mut self,
        mesh_index: usize,
        node_weights: Option<Vec<f64>>,
        skin: Option<&Skin>,
    ) -> ParseResult<usize> {
        let new_index = self.scene.parts.len();
        if node_weights.is_none() && skin.is_none() {
            let part_index = *self.shared_parts.entry(mesh_index).or_insert(new_index);
            if part_index != new_index {
                return Ok(part_index);
            }
        }
        let mesh = json::get_entry(self.buffers.document, "meshes", mesh_index)?;
        let morph_weights = match node_weights {
            Some(weights) => weights,
            None => nodes::read_morph_weights(mesh)?.unwrap_or_default(),
        };
        self.budget.consume(morph_weights.len())?;
        let soup =
            self.meshes.read_mesh(mesh, &Deformation { morph_weights: &morph_weights, skin })?;
        self.scene.parts.push(Part { soup, ..Part::default() });
        Ok(new_index)
    }

    /// Returns the transform of each instance; without the extension, the identity alone.
    fn read_instances(&self, extension: &Value) -> ParseResult<Vec<DAffine3>> {
        let translations = self.read_instance_attribute(extension, "TRANSLATION")?;
        let rotations = self.read_instance_attribute(extension, "ROTATION")?;
        let scales = self.read_instance_attribute(extension, "SCALE")?;
        let count = translations.len().max(rotations.len()).max(scales.len()).max(1);
        self.budget.consume_values::<Placement>(count)?;
        let transforms = (0..count).map(|index| {
            nodes::compose_transform(
                translations.get(index).copied(),
                rotations.get(index).copied(),
                scales.get(index).copied(),
            )
        });
        Ok(transforms.collect())
    }

    fn read_instance_attribute<const N: usize>(
        &self,
        extension: &Value,
        semantic: &str,
    ) -> ParseResult<Vec<[f64; N]>> {
        match json::get_optional(&extension["attributes"], semantic)? {
            Some(accessor) => accessors::read_accessor(self.buffers, accessor, None, identity),
            None => Ok(Vec::new()),
        }
    }
}
