//! What becomes a component, in each format.

use glam::{DAffine3, DVec3};
use serde_json::json;
use shapedb::Mesh;
use shapedb::mesh::Scene;

use super::files::*;
use super::fixture::*;
use crate::shapes::build_soup;

fn translate(triangles: &Triangles, x: f64) -> Triangles {
    transform_triangles(triangles, DAffine3::from_translation(x * DVec3::X))
}

#[test]
fn each_format_gives_names_and_counts_and_one_shape_is_stored_once() {
    let screw = build_screw(16.0, 16);
    let solids = [
        ("left", screw.clone()),
        ("wedge", translate(&build_wedge(14.0), 10.0)),
        ("right", translate(&screw, 30.0)),
    ];
    let mirrored = create_pose(1) * DAffine3::from_scale(DVec3::new(-1.0, 1.0, 1.0));
    let stretched = create_pose(2) * DAffine3::from_scale(DVec3::new(1.0, 1.0, 2.0));
    let nodes = [
        create_node("screw", create_pose(0)),
        create_node("mirrored", mirrored),
        create_node("long", stretched),
        json!({"name": "kit", "children": [0, 1, 2]}),
    ];
    let levels =
        [("row", vec![DVec3::ZERO, 9.0 * DVec3::X]), ("grid", vec![DVec3::ZERO, 9.0 * DVec3::Y])];
    let library = create_library(&[
        ("a.obj", format_obj("o", &solids).as_bytes()),
        ("b.obj", format_obj("g", &solids).as_bytes()),
        ("c.stp", format_step_part(r"Tr\X\E4ger", &solids).as_bytes()),
        ("d.gltf", format_gltf(&screw, &nodes).as_bytes()),
        ("e.3mf", &encode_3mf(&screw, &levels)),
    ]);
    assert_eq!(list_rows(&library, "lib/a.obj"), ["2 left", "1 wedge"]);
    assert_eq!(list_rows(&library, "lib/b.obj"), ["2 left", "1 wedge"]);
    assert_eq!(list_rows(&library, "lib/c.stp"), ["2 Träger/left", "1 Träger/wedge"]);
    assert_eq!(list_rows(&library, "lib/d.gltf"), ["2 kit/screw", "1 kit/long"]);
    assert_eq!(list_rows(&library, "lib/e.3mf"), ["4 grid/row/screw"]);
    assert_eq!(count_components(&library.archive), 3);

    let scene = Scene::read(library.get_path("lib/e.3mf")).unwrap();
    let positions = scene.instances().iter().map(|instance| instance.to_matrix().map(|row| row[3]));
    let expected = [[0.0, 0.0], [9.0, 0.0], [0.0, 9.0], [9.0, 9.0]].map(|[x, y]| [x, y, 0.0, 1.0]);
    assert_eq!((scene.meshes().len(), positions.collect::<Vec<_>>()), (1, expected.into()));
}

#[test]
fn single_parts_and_polygon_soups_have_no_components() {
    let block = build_block([0.0; 3], [10.0, 20.0, 30.0]);
    let cavity = build_block([2.0; 3], [5.0; 3]).into_iter().map(|[a, b, c]| [a, c, b]);
    let hollow: Triangles = block.iter().copied().chain(cavity).collect();
    let loose: Triangles = (0..200)
        .map(|index| translate(&block, 0.1 * f64::from(index))[4])
        .enumerate()
        .map(|(index, triangle)| triangle.map(|point| point + index as f64 * DVec3::Y))
        .collect();
    let legs = (0..4).flat_map(|index| {
        build_block([10.0 * f64::from(index) + 1.0, 1.0, -20.0], [3.0, 3.0, 22.0])
    });
    let table: Triangles = legs.chain(build_block([0.0; 3], [40.0, 20.0, 4.0])).collect();
    let faces: Vec<_> = block
        .chunks(2)
        .map(|face| ("face", transform_triangles(&face.to_vec(), create_pose(5))))
        .collect();
    let library = create_library(&[
        ("hollow.stl", &encode_stl(&hollow)),
        ("loose.stl", &encode_stl(&loose)),
        ("table.stl", &encode_stl(&table)),
        ("faces.obj", format_obj("g", &faces).as_bytes()),
    ]);
    for name in ["lib/hollow.stl", "lib/loose.stl", "lib/table.stl", "lib/faces.obj"] {
        assert_eq!(list_rows(&library, name), [""; 0], "{name}");
    }
    assert_eq!(count_components(&library.archive), 0);
}

#[test]
fn a_hundred_thousand_instances_are_not_flattened() {
    let screw = build_screw(16.0, 64);
    let create_offsets = |step: DVec3| (0..10).map(|index| f64::from(index) * step).collect();
    let steps = [8.0 * DVec3::X, 8.0 * DVec3::Y, 25.0 * DVec3::Z, 80.0 * DVec3::X, 80.0 * DVec3::Y];
    let file = encode_3mf(&screw, &steps.map(|step| ("level", create_offsets(step))));
    assert!(Mesh::parse(&file, "box.3mf".as_ref()).unwrap_err().to_string().contains("limit"));
    let library = create_library(&[("box.3mf", &file)]);
    assert_eq!(list_rows(&library, "lib/box.3mf"), ["100000 level/screw"]);
    let model = library.archive.get_model(library.get_path("lib/box.3mf")).unwrap();
    let area = model.attributes()["area"].as_number().unwrap();
    assert!((area / build_soup(&screw).area() / 1e5 - 1.0).abs() < 1e-5);
    assert_eq!(model.attributes()["triangles"], (1e5 * screw.len() as f64).into());
    assert!(library.archive.snapshot().unwrap().compute_stats().unwrap().bytes.blobs < 3 << 20);
}

#[test]
fn step_references_ignore_case_and_separators_and_stay_in_the_directory() {
    let wedge = format_step_part("wedge", &[("", build_wedge(14.0))]);
    let pair = format_step_assembly("pair", &[("wedge", r"..\PARTS\Wedge.STP", &[0.0, 20.0])]);
    let children: [(_, _, &[f64]); 3] = [
        ("pair", r"Sub\pair.stp", &[0.0, 100.0]),
        ("screw", r"C:\Users\cad\SCREW.stp", &[-50.0]),
        ("secret", "../outside.stp", &[-100.0]),
    ];
    let library = create_library(&[
        ("outside.stp", wedge.as_bytes()),
        ("top/parts/wedge.stp", wedge.as_bytes()),
        ("top/screw.stp", format_step_part("screw", &[("", build_screw(16.0, 12))]).as_bytes()),
    ]);
    write_file(&library, "top/sub/pair.stp", pair);
    write_file(&library, "top/top.stp", format_step_assembly("top", &children));
    let report = library.index(&["lib/top/top.stp"]);
    assert!(report.partial[0].cause.contains("\"../outside.stp\": the path is outside"));
    assert_eq!(list_rows(&library, "lib/top/top.stp"), ["4 top/pair/wedge", "1 top/screw"]);
    let hits = find_uses(&library.archive, &build_soup(&build_wedge(14.0)));
    let hit = hits.iter().find(|hit| hit.key.ends_with("top.stp")).unwrap();
    let expected =
        [0.0, 20.0, 100.0, 120.0].map(|x| [DVec3::new(x, 0.0, 0.0), DVec3::new(x, 5.0, 0.0)]);
    assert_poses(hit, [DVec3::ZERO, 5.0 * DVec3::Y], &expected, 1e-3);
}

#[test]
fn reference_cycles_and_deep_chains_are_refused() {
    let library = create_library(&[("a.stl", &encode_stl(&build_wedge(14.0)))]);
    for index in 0..40 {
        let next = format!("chain{}.stp", index + 1);
        write_file(
            &library,
            &format!("chain{index}.stp"),
            format_step_assembly("link", &[("next", &next, &[1.0])]),
        );
    }
    write_file(&library, "b.stp", format_step_assembly("b", &[("c", "c.stp", &[1.0])]));
    write_file(&library, "c.stp", format_step_assembly("c", &[("b", "B.STP", &[1.0])]));
    let report = library.index(&["lib/b.stp", "lib/chain0.stp", "lib/chain39.stp"]);
    let expected =
        ["a cycle through \"b.stp\"", "over 32 levels", "\"chain40.stp\": the file is not"];
    assert_eq!(report.failed.len(), expected.len());
    for (failure, message) in report.failed.iter().zip(expected) {
        assert!(failure.cause.contains(message), "{failure}");
    }
}
