//! Sizes are compared in declared units when both models have one.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use shapedb::archive::Relation::{SameShape, Scaled};
use shapedb::archive::{Query, load_mesh};
use shapedb::{Archive, Mesh, Region, Search};

use crate::shapes::{fast_index_options, get_part, list_triangles};

/// Writes a mesh that is in millimetres as glTF, in metres.
fn write_gltf(mesh: &Mesh, path: &Path) {
    let corners = list_triangles(mesh).concat();
    let coordinates = corners.iter().flat_map(|corner| (*corner / 1000.0).as_vec3().to_array());
    let bytes: Vec<u8> = coordinates.flat_map(f32::to_le_bytes).collect();
    let uri = format!("data:application/octet-stream;base64,{}", BASE64_STANDARD.encode(&bytes));
    let document = json!({
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": corners.len(), "type": "VEC3"}],
        "bufferViews": [{"buffer": 0, "byteLength": bytes.len()}],
        "buffers": [{"uri": uri, "byteLength": bytes.len()}],
    });
    std::fs::write(path, document.to_string()).unwrap();
}

#[test]
fn a_part_in_metres_has_the_size_of_its_twin_in_millimetres() {
    let directory = tempfile::tempdir().unwrap();
    let step_path = Path::new("tests/readers/files/assembly.step");
    let gltf_path = directory.path().join("assembly.gltf");
    let step_mesh = Mesh::read(step_path).unwrap();
    write_gltf(&step_mesh, &gltf_path);
    let archive = Archive::new(directory.path().join("db"));
    archive.index(&[step_path, &gltf_path], &fast_index_options()).unwrap();

    let check_relations = || {
        let member = &archive.duplicates(None).unwrap().groups[0][1];
        assert_eq!((member.relation, member.scale), (SameShape, 1.0));
        for query in [Query::file(&gltf_path).unwrap(), Query::stored(step_path)] {
            let hit = &archive.search(&query, 2).unwrap()[1];
            assert!(hit.score == 1.0 && (hit.size_ratio.unwrap() - 1.0).abs() < 1e-4, "{hit:?}");
        }
    };
    check_relations();
    // A model without a recorded unit has that of its format.
    let mut transaction = archive.database().unwrap().write().unwrap();
    for key in archive.snapshot().unwrap().keys().unwrap() {
        let remove_unit = |attributes: &mut shapedb::Attributes| {
            assert!(attributes.remove("_form.metres_per_unit").is_some());
        };
        transaction.update_attributes(key, remove_unit).unwrap();
    }
    transaction.commit().unwrap();
    check_relations();
    assert_eq!(
        load_mesh(&archive.get_model(&gltf_path).unwrap()).unwrap().metres_per_unit(),
        Some(1.0)
    );
    assert_eq!(Mesh::from_bytes(&step_mesh.to_bytes()).unwrap(), step_mesh);

    // Without a unit, the numbers themselves are compared.
    let hits =
        archive.search(&crate::shapes::build_soup(&list_triangles(&step_mesh)).into(), 2).unwrap();
    assert_eq!([hits[0].relation, hits[1].relation], [Some(SameShape), Some(Scaled)]);
}

#[test]
fn same_scale_part_search_converts_between_units() {
    let directory = tempfile::tempdir().unwrap();
    let gltf_path = directory.path().join("crank.gltf");
    write_gltf(get_part("crank-2"), &gltf_path);
    // The packed form of a mesh ends with its unit.
    let unit_frame = [[0x50, 0x2a, 0x4d, 0x18, 8, 0, 0, 0], 0.001f64.to_le_bytes()].concat();
    let in_millimetres =
        Mesh::from_bytes(&[get_part("crank-2").to_bytes(), unit_frame].concat()).unwrap();
    let (archive, _archive_directory) =
        crate::shapes::build_archive([("crank".into(), in_millimetres)]);
    let query =
        Query::file(gltf_path).unwrap().within(Region::ball([0.05, 0.0, 0.01], 0.032).unwrap());
    let piece = query.mesh(&archive.snapshot().unwrap()).unwrap();
    let placement =
        archive.search_part(&piece, &Search::default(), true).unwrap()[0].placement.unwrap();
    assert!((placement.scale - 1.0).abs() < 1e-6, "{placement:?}");
    assert!((placement.transform[0][0] - 1000.0).abs() < 1.0, "{placement:?}");
}
