//! The node hierarchy: scene roots, transforms, visibility and morph weights.

use glam::{DAffine3, DMat4, DQuat, DVec3, DVec4};
use serde_json::Value;

use super::json;
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::graph::Placement;

/// Returns the root nodes of the default scene, or of the first. With no scene, returns the nodes
/// that have no parent.
pub fn find_scene_roots(document: &Value) -> ParseResult<Vec<Placement>> {
    if json::get_list(&document["scenes"]).is_empty() {
        return find_parentless_nodes(document);
    }
    let scene_index = json::get_optional(document, "scene")?.unwrap_or(0);
    read_placements(document, &json::get_entry(document, "scenes", scene_index)?["nodes"])
}

fn find_parentless_nodes(document: &Value) -> ParseResult<Vec<Placement>> {
    let nodes = json::get_list(&document["nodes"]);
    let mut is_root = vec![true; nodes.len()];
    for node in nodes {
        for child in read_placements(document, &node["children"])? {
            is_root[child.part_index] = false;
        }
    }
    let root_indices = (0..nodes.len()).filter(|&index| is_root[index]);
    root_indices
        .map(|index| Ok(Placement { part_index: index, transform: read_transform(&nodes[index])? }))
        .collect()
}

/// Pairs each of the `node_indices` with that node's local transform.
pub fn read_placements(document: &Value, node_indices: &Value) -> ParseResult<Vec<Placement>> {
    let placements = json::get_list(node_indices).iter().map(|index| {
        let index = json::parse_unsigned(index)?;
        let transform = read_transform(json::get_entry(document, "nodes", index)?)?;
        Ok(Placement { part_index: index, transform })
    });
    placements.collect()
}

/// Returns the global transform of each node, or `None` for a node that no root reaches because
/// its ancestors form a cycle.
pub fn compute_global_transforms(document: &Value) -> ParseResult<Vec<Option<DAffine3>>> {
    let nodes = json::get_list(&document["nodes"]);
    let mut transforms = vec![None; nodes.len()];
    let mut pending = find_parentless_nodes(document)?;
    while let Some(Placement { part_index: index, transform }) = pending.pop() {
        if transforms[index].is_none() {
            transforms[index] = Some(transform);
            let children = read_placements(document, &nodes[index]["children"])?;
            pending.extend(
                children
                    .into_iter()
                    .map(|child| Placement { transform: transform * child.transform, ..child }),
            );
        }
    }
    Ok(transforms)
}

/// Returns the name of a node, or else that of its mesh.
pub fn read_name<'a>(document: &'a Value, node: &'a Value) -> &'a str {
    let mesh = node["mesh"].as_u64().map(|index| &document["meshes"][index as usize]);
    node["name"].as_str().or_else(|| mesh?["name"].as_str()).unwrap_or_default()
}

/// Whether `KHR_node_visibility` hides the node, and with it all its descendants.
pub fn is_hidden(node: &Value) -> bool {
    node["extensions"]["KHR_node_visibility"]["visible"] == false
}

/// Reads the default morph weights of a node or a mesh, if it has any.
pub fn read_morph_weights(owner: &Value) -> ParseResult<Option<Vec<f64>>> {
    let weights = json::get_list(&owner["weights"]);
    if weights.is_empty() {
        return Ok(None);
    }
    let weights: Option<Vec<f64>> = weights.iter().map(Value::as_f64).collect();
    weights.map(Some).ok_or_else(|| "a morph weight is not a number".into())
}

fn read_transform(node: &Value) -> ParseResult<DAffine3> {
    Ok(match json::get_numbers(node, "matrix")? {
        // Some exporters write an identity matrix beside the real translation and rotation.
        Some(matrix) if matrix != DMat4::IDENTITY.to_cols_array() => convert_matrix(matrix),
        _ => compose_transform(
            json::get_numbers(node, "translation")?,
            json::get_numbers(node, "rotation")?,
            json::get_numbers(node, "scale")?,
        ),
    })
}

/// Converts a column-major 4 x 4 matrix.
pub fn convert_matrix(elements: [f64; 16]) -> DAffine3 {
    DAffine3::from_mat4(DMat4::from_cols_array(&elements))
}

/// Builds the transform that scales, then rotates, then translates.
pub fn compose_transform(
    translation: Option<[f64; 3]>,
    rotation: Option<[f64; 4]>,
    scale: Option<[f64; 3]>,
) -> DAffine3 {
    let rotation = rotation.and_then(|rotation| DVec4::from(rotation).try_normalize());
    DAffine3::from_scale_rotation_translation(
        scale.map_or(DVec3::ONE, DVec3::from),
        rotation.map_or(DQuat::IDENTITY, DQuat::from_vec4),
        translation.map_or(DVec3::ZERO, DVec3::from),
    )
}
