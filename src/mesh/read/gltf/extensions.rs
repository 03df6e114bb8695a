//! The glTF extensions that a document may require.

use serde_json::Value;

use super::json;
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::text;

const IMPLEMENTED: [&str; 6] = [
    "EXT_mesh_gpu_instancing",
    "EXT_meshopt_compression",
    "KHR_draco_mesh_compression",
    "KHR_mesh_quantization",
    "KHR_meshopt_compression",
    "KHR_node_visibility",
];

/// Extensions that add behaviour, metadata or a global offset, and leave the shape unchanged.
const SHAPE_PRESERVING: [&str; 15] = [
    "CESIUM_RTC",
    "CESIUM_primitive_outline",
    "EXT_instance_features",
    "EXT_mesh_features",
    "EXT_mesh_manifold",
    "EXT_mesh_primitive_edge_visibility",
    "EXT_structural_metadata",
    "KHR_blend",
    "KHR_collision_shapes",
    "KHR_gaussian_splatting",
    "KHR_implicit_shapes",
    "KHR_interactivity",
    "KHR_node_hoverability",
    "KHR_node_selectability",
    "MSFT_lod",
];

/// An extension is named `VENDOR_scope_feature`. These scopes do not cover geometry.
const NON_GEOMETRY_SCOPES: [&str; 13] = [
    "animation",
    "audio",
    "environment",
    "image",
    "lightmap",
    "lights",
    "materials",
    "packing",
    "physics",
    "technique",
    "techniques",
    "texture",
    "xmp",
];

/// Fails if the document requires an extension without which its geometry could be misread.
pub fn check_required(document: &Value) -> ParseResult<()> {
    let mut names =
        json::get_list(&document["extensionsRequired"]).iter().filter_map(Value::as_str);
    match names.find(|name| !is_accepted(name)) {
        Some(name) => Err(format!(
            "the file requires the unsupported extension {}; export it without that extension",
            text::sanitize_message(name)
        )),
        None => Ok(()),
    }
}

fn is_accepted(name: &str) -> bool {
    let scope = name.split('_').nth(1).unwrap_or_default();
    // Displacement is declared on materials, but moves the surface.
    let is_non_geometry = NON_GEOMETRY_SCOPES.contains(&scope) && !name.contains("displacement");
    is_non_geometry || IMPLEMENTED.contains(&name) || SHAPE_PRESERVING.contains(&name)
}
