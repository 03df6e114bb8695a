//! Expansion of a scene graph to a [`Scene`], which copies transforms but no geometry.

use std::sync::Arc;

use glam::DAffine3;

use super::error::ParseResult;
use super::graph::{Part, Placement, SceneGraph, SubtreeSize};
use super::text;
use crate::mesh::{Mesh, Scene, SceneInstance, SceneNode};

/// The limit on the instances of a scene, which then take about 250 MB.
pub const MAX_INSTANCE_COUNT: usize = 1_000_000;
/// Nodes without geometry position the others.
const MAX_NODE_COUNT: usize = 4 * MAX_INSTANCE_COUNT;

/// A part with its names decoded and its meshes added to the scene.
#[derive(Clone)]
struct ConvertedPart {
    name: Arc<str>,
    /// The name and the mesh index of each section that has an area.
    sections: Arc<[(Arc<str>, usize)]>,
}

struct Expander<'a> {
    parts: &'a [Part],
    converted_parts: Vec<Option<ConvertedPart>>,
    metres_per_unit: Option<f64>,
    scene: Scene,
}

/// Lists every instance of `graph`, whose validated totals are `size`.
pub fn expand_graph(
    graph: &SceneGraph,
    size: SubtreeSize,
    metres_per_unit: Option<f64>,
) -> ParseResult<Scene> {
    if size.instance_count > MAX_INSTANCE_COUNT || size.placement_count > MAX_NODE_COUNT {
        return Err(format!(
            "the scene exceeds the limit of {MAX_INSTANCE_COUNT} instances or {MAX_NODE_COUNT} nodes"
        ));
    }
    let mut expander = Expander {
        parts: &graph.parts,
        converted_parts: vec![None; graph.parts.len()],
        metres_per_unit,
        scene: Scene { missing_parts: graph.missing_parts.clone(), ..Scene::default() },
    };
    for &root in &graph.roots {
        expander.add_subtree(root, None);
    }
    Ok(expander.scene)
}

impl Expander<'_> {
    /// The transform of `placement` leads to the scene's coordinates.
    fn add_subtree(&mut self, placement: Placement, parent_index: Option<usize>) {
        let Placement { part_index, transform } = placement;
        let converted = self.convert_part(part_index);
        let node_index = self.add_node(converted.name, parent_index);
        for (name, mesh_index) in converted.sections.iter().cloned() {
            let has_own_node = converted.sections.len() > 1;
            let node_index =
                if has_own_node { self.add_node(name, Some(node_index)) } else { node_index };
            self.add_instance(node_index, mesh_index, transform);
        }
        for child in &self.parts[part_index].children {
            let child = Placement { transform: transform * child.transform, ..*child };
            self.add_subtree(child, Some(node_index));
        }
    }

    fn add_node(&mut self, name: Arc<str>, parent_index: Option<usize>) -> usize {
        self.scene.nodes.push(SceneNode { name, parent_index });
        self.scene.nodes.len() - 1
    }

    /// Omits an instance that its transform collapses, as exporters do to hide one.
    fn add_instance(&mut self, node_index: usize, mesh_index: usize, transform: DAffine3) {
        if transform.is_finite() && transform.matrix3.determinant().is_normal() {
            self.scene.instances.push(SceneInstance { node_index, mesh_index, transform });
        }
    }

    fn convert_part(&mut self, part_index: usize) -> ConvertedPart {
        if let Some(converted) = &self.converted_parts[part_index] {
            return converted.clone();
        }
        let part = &self.parts[part_index];
        let mut sections = Vec::new();
        for (name, triangles) in part.list_sections() {
            let triangles = triangles.iter().copied();
            if let Ok(mesh) = Mesh::from_selected_triangles(&part.soup.vertices, triangles) {
                sections.push((convert_name(name), self.scene.meshes.len()));
                self.scene.meshes.push(mesh.with_metres_per_unit(self.metres_per_unit));
            }
        }
        let converted = ConvertedPart { name: convert_name(&part.name), sections: sections.into() };
        self.converted_parts[part_index].insert(converted).clone()
    }
}

/// Names are printed, so they are truncated and have no control characters.
fn convert_name(name: &str) -> Arc<str> {
    text::sanitize_message(name.trim()).into()
}
