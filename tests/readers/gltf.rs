//! glTF scenes, primitives, buffers and extensions.

use std::fs;

use serde_json::{Value, json};

use super::*;

pub fn to_f32_bytes(values: &[f64]) -> Vec<u8> {
    values.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect()
}

/// Returns the box's vertices and indices, then two positions and one index for sparse accessors.
fn build_buffer() -> Vec<u8> {
    let mut bytes = to_f32_bytes(CORNERS.as_flattened());
    bytes.extend(box_triangles().as_flattened().iter().map(|&index| index as u8));
    bytes.extend(to_f32_bytes(&[0.0, 0.0, 0.0, 10.0, 0.0, 0.0]));
    bytes.push(1);
    bytes
}

fn build_view(offset: usize, length: usize) -> Value {
    json!({"buffer": 0, "byteOffset": offset, "byteLength": length})
}

pub fn build_document() -> Value {
    json!({
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}]}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 8.0, "type": "VEC3"},
            {"bufferView": 1, "componentType": 5121, "count": 36, "type": "SCALAR"},
            {"bufferView": 2, "componentType": 5126, "count": 2, "type": "VEC3"},
        ],
        "bufferViews": [build_view(0, 96), build_view(96, 36), build_view(132, 24), build_view(156, 1)],
        "buffers": [{"byteLength": 157}],
    })
}

pub fn encode_glb(document: &Value) -> Vec<u8> {
    let json = document.to_string().into_bytes();
    let binary = build_buffer();
    let mut bytes = b"glTF".to_vec();
    bytes.extend(2u32.to_le_bytes());
    bytes.extend(((28 + json.len() + binary.len()) as u32).to_le_bytes());
    for (chunk_type, data) in [(b"JSON", json), (b"BIN\0", binary)] {
        bytes.extend((data.len() as u32).to_le_bytes());
        bytes.extend(chunk_type);
        bytes.extend(data);
    }
    bytes
}

/// Parses the box after `edit` has changed its document.
pub fn parse_edited_box(edit: impl FnOnce(&mut Value)) -> shapedb::Result<Mesh> {
    let mut document = build_document();
    edit(&mut document);
    try_parse_mesh("glb", encode_glb(&document))
}

#[test]
fn default_scene_is_read_or_else_all_nodes_or_all_meshes() {
    assert_box(&parse_mesh("glb", encode_glb(&build_document())));
    assert_box(&parse_edited_box(|document| document["scenes"] = Value::Null).unwrap());
    let without_nodes = parse_edited_box(|document| {
        document["scenes"] = Value::Null;
        document["nodes"] = Value::Null;
    });
    assert_box(&without_nodes.unwrap());
    let second_scene = parse_edited_box(|document| {
        document["nodes"] = json!([{"mesh": 99}, {"mesh": 0}]);
        document["scenes"] = json!([{"nodes": [0]}, {"nodes": [1]}]);
        document["scene"] = json!(1);
    });
    assert_box(&second_scene.unwrap());
}

#[test]
fn transforms_compose_and_reflections_keep_outward_winding() {
    let mesh = parse_edited_box(|document| {
        let sqrt_half = 0.5f64.sqrt();
        let matrix = [-2, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 5, 0, 0, 1];
        document["nodes"] = json!([
            {"rotation": [0, 0, sqrt_half, sqrt_half], "translation": [1, 0, 0], "children": [1]},
            {"matrix": matrix, "mesh": 0},
        ]);
    });
    let mesh = mesh.unwrap();
    assert_measures(&mesh, 42.0, [2.0, 3.0, 3.0], 1e-6);
    assert_near(compute_volume(&mesh), 18.0, 1e-6);
    assert!(DVec3::from(mesh.to_model([0.0; 3])).abs_diff_eq([0.0, 3.5, 1.5].into(), 1e-9));
}

#[test]
fn instances_are_read_from_a_sparse_accessor() {
    let mesh = parse_edited_box(|document| {
        document["nodes"][0]["extensions"]["EXT_mesh_gpu_instancing"]["attributes"]["TRANSLATION"] =
            json!(2);
        document["accessors"][2]["bufferView"] = Value::Null;
        document["accessors"][2]["sparse"] = json!({
            "count": 1,
            "indices": {"bufferView": 3, "componentType": 5121},
            "values": {"bufferView": 2, "byteOffset": 12},
        });
    });
    assert_measures(&mesh.unwrap(), 54.0, [11.5, 2.0, 3.0], 1e-6);
}

#[test]
fn points_strips_and_fans_are_read_and_lines_ignored() {
    let parse_with_mode = |mode: u32| {
        parse_edited_box(|document| {
            document["accessors"][0]["count"] = json!(4);
            document["meshes"][0]["primitives"][0] =
                json!({"attributes": {"POSITION": 0}, "mode": mode});
        })
    };
    let cloud = parse_with_mode(0).unwrap();
    assert!(cloud.is_point_cloud());
    assert_eq!(cloud.local_vertices(), Mesh::from_points(&CORNERS[..4]).unwrap().local_vertices());
    assert_eq!(parse_with_mode(5).unwrap().triangles(), [[0, 1, 2], [2, 1, 3]]);
    assert_eq!(parse_with_mode(6).unwrap().triangles(), [[0, 1, 2], [0, 2, 3]]);
    assert_error_contains(parse_with_mode(1), "no geometry");
}

/// Both files hold a box of 1 x 2 x 3, compressed by the codecs' reference encoders.
#[test]
fn draco_and_quantized_meshopt_are_decoded() {
    for name in ["draco.glb", "meshopt.glb"] {
        let mesh = Mesh::read(get_sample_path(name)).unwrap();
        assert_measures(&mesh, 22.0, [1.0, 2.0, 3.0], 1e-5);
        assert_near(compute_volume(&mesh), 6.0, 1e-5);
    }
}

#[test]
fn buffers_are_confined_to_the_model_directory() {
    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().join("model");
    let outside_path = parent.path().join("outside.bin");
    fs::create_dir_all(directory.join("data")).unwrap();
    fs::write(directory.join("data/a b.bin"), build_buffer()).unwrap();
    fs::write(&outside_path, build_buffer()).unwrap();
    let parse_with_uri = |uri: &str| {
        let mut document = build_document();
        document["buffers"][0]["uri"] = json!(uri);
        Mesh::parse(document.to_string().as_bytes(), &directory.join("model.gltf"))
    };
    let embedded =
        build_buffer().iter().fold("data:,".into(), |uri, byte| format!("{uri}%{byte:02x}"));
    for uri in ["data/a%20b.bin", "./data\\a b.bin", &embedded] {
        assert_box(&parse_with_uri(uri).unwrap());
    }
    assert_error_contains(parse_with_uri("missing.bin"), "buffer \"missing.bin\": ");
    let absolute = outside_path.to_str().unwrap();
    for uri in ["../outside.bin", "%2e%2e%2foutside.bin", absolute, &format!("file://{absolute}")] {
        assert_error_contains(parse_with_uri(uri), "outside the model's directory");
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(parent.path(), directory.join("link")).unwrap();
        assert_error_contains(parse_with_uri("link/outside.bin"), "outside the model's directory");
    }
}

#[test]
fn cycles_oversized_scenes_and_wrong_counts_are_rejected() {
    let parse_chain = |length: usize, child_count: usize| {
        let links = (1..length).map(move |next| json!({"children": vec![next; child_count]}));
        parse_edited_box(|document| document["nodes"] = links.chain([json!({"mesh": 0})]).collect())
    };
    assert_box(&parse_chain(200, 1).unwrap());
    assert_error_contains(parse_chain(5000, 1), "nested over");
    assert_error_contains(parse_chain(100, 2), "scene exceeds the limit");
    assert_error_contains(
        parse_edited_box(|document| document["nodes"][0]["children"] = json!([0])),
        "contains itself",
    );
    assert_error_contains(
        parse_edited_box(|document| document["accessors"][0]["count"] = json!(20_000_000)),
        "does not fit",
    );
    assert_error_contains(
        parse_edited_box(|document| document["accessors"][0]["count"] = json!(7)),
        "vertex 7 of only 7",
    );
    assert_error_contains(
        parse_edited_box(|document| document["asset"]["version"] = json!("1.0")),
        "glTF 1",
    );
}

#[test]
fn hidden_nodes_and_their_descendants_are_omitted() {
    let visibility = |is_visible| json!({"KHR_node_visibility": {"visible": is_visible}});
    let mesh = parse_edited_box(|document| {
        document["extensionsRequired"] = json!(["KHR_node_visibility"]);
        document["nodes"] = json!([
            {"mesh": 0, "children": [1], "extensions": visibility(true)},
            {"mesh": 0, "translation": [9, 0, 0], "children": [2], "extensions": visibility(false)},
            {"mesh": 0, "translation": [9, 0, 0], "extensions": visibility(true)},
        ]);
    });
    assert_box(&mesh.unwrap());
}

#[test]
fn required_extensions_are_rejected_only_if_they_may_change_geometry() {
    let parse_requiring =
        |name: &str| parse_edited_box(|document| document["extensionsRequired"] = json!([name]));
    for name in
        ["KHR_materials_unlit", "EXT_texture_webp", "KHR_lights_punctual", "KHR_xmp_json_ld"]
    {
        assert_box(&parse_requiring(name).unwrap());
    }
    for name in ["WEB3D_quantized_attributes", "ACME_materials_displacement", "ACME_nurbs"] {
        assert_error_contains(parse_requiring(name), name);
        assert_box(
            &parse_edited_box(|document| document["extensionsUsed"] = json!([name])).unwrap(),
        );
    }
}
