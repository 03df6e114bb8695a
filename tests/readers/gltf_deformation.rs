//! glTF morph targets and skins, against positions computed in the test.

use std::fs;

use glam::{DMat4, DQuat};
use serde_json::{Value, json};
use shapedb::random::Random;

use super::gltf::{build_document, encode_glb, parse_edited_box, to_f32_bytes};
use super::*;

/// Appends `bytes` as an embedded buffer, and returns the index of a view of it.
fn add_view(document: &mut Value, bytes: &[u8]) -> usize {
    let uri = bytes.iter().fold("data:,".to_owned(), |uri, byte| uri + &format!("%{byte:02x}"));
    let buffer = append(&mut document["buffers"], json!({"uri": uri, "byteLength": bytes.len()}));
    append(&mut document["bufferViews"], json!({"buffer": buffer, "byteLength": bytes.len()}))
}

fn append(list: &mut Value, item: Value) -> usize {
    let list = list.as_array_mut().unwrap();
    list.push(item);
    list.len() - 1
}

fn add_float_accessor<const N: usize>(document: &mut Value, values: &[[f64; N]]) -> usize {
    let view = add_view(document, &to_f32_bytes(values.as_flattened()));
    let element_type = if N == 16 { "MAT4".into() } else { format!("VEC{N}") };
    let accessor = json!({"bufferView": view, "componentType": 5126, "count": values.len(), "type": element_type});
    append(&mut document["accessors"], accessor)
}

/// Adds `JOINTS_n` and `WEIGHTS_n` for `n = set` to the first primitive.
fn add_influences(document: &mut Value, set: usize, joints: &[[u8; 4]], weights: &[[f64; 4]]) {
    let view = add_view(document, joints.as_flattened());
    let accessor =
        json!({"bufferView": view, "componentType": 5121, "count": joints.len(), "type": "VEC4"});
    let joints = append(&mut document["accessors"], accessor);
    let weights = add_float_accessor(document, weights);
    let attributes = &mut document["meshes"][0]["primitives"][0]["attributes"];
    attributes[format!("JOINTS_{set}")] = json!(joints);
    attributes[format!("WEIGHTS_{set}")] = json!(weights);
}

#[track_caller]
fn assert_vertices(mesh: &Mesh, expected: &[DVec3]) {
    assert_eq!(mesh.local_vertices().len(), expected.len());
    for (&vertex, &expected) in mesh.local_vertices().iter().zip(expected) {
        let actual = DVec3::from(mesh.to_model(vertex));
        assert!(actual.abs_diff_eq(expected, 1e-4), "{actual} is not {expected}");
    }
}

#[test]
fn node_weights_override_mesh_weights_for_dense_and_sparse_targets() {
    let mesh = parse_edited_box(|document| {
        let sparse = json!({
            "count": 1,
            "indices": {"bufferView": add_view(document, &[7]), "componentType": 5121},
            "values": {"bufferView": add_view(document, &to_f32_bytes(&[0.0, 0.0, 4.0]))},
        });
        let zeros = json!({"componentType": 5126, "count": 8, "type": "VEC3"});
        let zero_target = append(&mut document["accessors"], zeros.clone());
        let sparse_target = append(&mut document["accessors"], zeros);
        document["accessors"][sparse_target]["sparse"] = sparse;
        document["meshes"][0]["primitives"][0]["targets"] = json!([
            {"POSITION": 0}, {"NORMAL": 0}, {"POSITION": zero_target}, {"POSITION": sparse_target},
        ]);
        document["meshes"][0]["weights"] = json!([1, 1, 1, 0]);
        document["nodes"] = json!([{"mesh": 0}, {"mesh": 0, "weights": [-0.5, 0, 0, 0.25]}]);
        document["scenes"][0]["nodes"] = json!([0, 1]);
    });
    let mut expected: Vec<DVec3> = [2.0, 0.5]
        .iter()
        .flat_map(|scale| CORNERS.map(|corner| scale * DVec3::from(corner)))
        .collect();
    expected[15].z += 1.0;
    assert_vertices(&mesh.unwrap(), &expected);
}

#[test]
fn skinning_follows_morphing_and_ignores_the_mesh_node() {
    let mut random = Random::new(5);
    for _ in 0..20 {
        let mut sample_vector = || DVec3::new(random.normal(), random.normal(), random.normal());
        let [root, first, second, first_bind, second_bind] = std::array::from_fn(|_| {
            let rotation = DQuat::from_scaled_axis(sample_vector());
            DMat4::from_scale_rotation_translation(
                sample_vector().abs() + 0.5,
                rotation,
                sample_vector(),
            )
        });
        let weights: [f64; 8] = std::array::from_fn(|_| random.next_f64());
        let mesh = parse_edited_box(|document| {
            add_influences(
                document,
                0,
                &[[9, 0, 9, 9]; 8],
                &weights.map(|weight| [0.0, weight, 0.0, 0.0]),
            );
            add_influences(
                document,
                1,
                &[[1, 0, 0, 0]; 8],
                &weights.map(|weight| [1.0 - weight, 0.0, 0.0, 0.0]),
            );
            let matrices = add_float_accessor(
                document,
                &[first_bind, second_bind].map(|matrix| matrix.to_cols_array()),
            );
            document["skins"] = json!([{"joints": [2, 3], "inverseBindMatrices": matrices}]);
            document["meshes"][0]["primitives"][0]["targets"] = json!([{"POSITION": 0}]);
            let hidden = json!({"KHR_node_visibility": {"visible": false}});
            document["nodes"] = json!([
                {"matrix": root.to_cols_array(), "children": [1, 2]},
                {"mesh": 0, "skin": 0, "scale": [7, 8, 9], "weights": [0.5]},
                {"matrix": first.to_cols_array(), "children": [3], "extensions": hidden},
                {"matrix": second.to_cols_array()},
            ]);
        });
        let expected: [DVec3; 8] = std::array::from_fn(|index| {
            let morphed = 1.5 * DVec3::from(CORNERS[index]);
            let by_first = (root * first * first_bind).transform_point3(morphed);
            let by_second = (root * first * second * second_bind).transform_point3(morphed);
            by_second.lerp(by_first, weights[index])
        });
        assert_vertices(&mesh.unwrap(), &expected);
    }
}

/// The box, bound to one joint that has the given `scale`.
fn build_skinned_document(scale: [f64; 3]) -> Value {
    let mut document = build_document();
    add_influences(&mut document, 0, &[[0; 4]; 8], &[[1.0, 0.0, 0.0, 0.0]; 8]);
    document["skins"] = json!([{"joints": [1]}]);
    document["nodes"] = json!([{"mesh": 0, "skin": 0}, {"scale": scale}]);
    document
}

#[test]
fn mirroring_joint_keeps_triangles_facing_outwards() {
    assert_box(&parse_mesh("glb", encode_glb(&build_skinned_document([-1.0, 1.0, 1.0]))));
}

#[test]
fn mesh_without_joint_weights_uses_its_node_transform() {
    let mesh = parse_edited_box(|document| {
        document["skins"] = json!([{"joints": [1]}]);
        document["nodes"] = json!([{"mesh": 0, "skin": 0, "scale": [2, 2, 2]}, {}]);
    });
    assert_measures(&mesh.unwrap(), 108.0, [3.0, 4.0, 6.0], 1e-6);
}

#[test]
fn inconsistent_skins_and_targets_are_rejected() {
    for (pointer, value, cause) in [
        ("/skins/0/joints", json!([]), "uses joint 0, but its skin has 0 joints"),
        ("/skins/0/joints", json!([5]), "node 5 is missing"),
        ("/nodes/1", json!({"children": [1]}), "form a cycle"),
        ("/nodes/0/skin", json!(3), "skins[3]"),
        ("/accessors/4/count", json!(7), "has 7 elements, but its primitive has 8 vertices"),
    ] {
        let mut document = build_skinned_document([1.0; 3]);
        *document.pointer_mut(pointer).unwrap() = value;
        assert_error_contains(try_parse_mesh("glb", encode_glb(&document)), cause);
    }
    let short_target = parse_edited_box(|document| {
        document["meshes"][0]["primitives"][0]["targets"] = json!([{"POSITION": 2}]);
        document["meshes"][0]["weights"] = json!([1]);
    });
    assert_error_contains(short_target, "has 2 elements, but its primitive has 8 vertices");
}

/// Reads the sample GLB `name` after `edit` has changed its JSON.
fn read_edited_sample(name: &str, edit: impl FnOnce(&mut Value)) -> Mesh {
    let bytes = fs::read(get_sample_path(name)).unwrap();
    let json_length = u32::from_le_bytes(bytes[12..16].try_into().unwrap()) as usize;
    let (json, binary_chunk) = bytes[20..].split_at(json_length);
    let mut document: Value = serde_json::from_slice(json).unwrap();
    edit(&mut document);
    let json = document.to_string().into_bytes();
    parse_mesh(
        "glb",
        [&bytes[..12], &(json.len() as u32).to_le_bytes(), b"JSON", &json, binary_chunk].concat(),
    )
}

#[test]
fn morph_targets_apply_to_compressed_meshes() {
    let draco_mesh = Mesh::read(get_sample_path("draco.glb")).unwrap();
    let positions: Vec<_> =
        draco_mesh.local_vertices().iter().map(|&vertex| draco_mesh.to_model(vertex)).collect();
    let draco = read_edited_sample("draco.glb", |document| {
        let target = add_float_accessor(document, &positions);
        document["meshes"][0]["primitives"][0]["targets"] = json!([{"POSITION": target}]);
        document["meshes"][0]["weights"] = json!([1]);
    });
    let meshopt = read_edited_sample("meshopt.glb", |document| {
        let primitive = &mut document["meshes"][0]["primitives"][0];
        primitive["targets"] = json!([{"POSITION": primitive["attributes"]["POSITION"]}]);
        document["meshes"][0]["weights"] = json!([1]);
    });
    for mesh in [draco, meshopt] {
        assert_measures(&mesh, 88.0, [2.0, 4.0, 6.0], 1e-5);
    }
}

/// The file holds a box of 1 x 2 x 3 whose joints and weights are in the Draco stream. Its top
/// vertices are bound half to a fixed joint and half to one that is raised by 4.
#[test]
fn skin_attributes_are_read_from_a_draco_stream() {
    assert_measures(
        &Mesh::read(get_sample_path("draco_skin.glb")).unwrap(),
        34.0,
        [1.0, 2.0, 5.0],
        1e-3,
    );
}
