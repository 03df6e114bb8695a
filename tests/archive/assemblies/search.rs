//! Where-used search and search for similar components.

use glam::{DAffine3, DVec3};
use shapedb::archive::{Query, Relation};
use shapedb::{Filter, Search};

use super::files::*;
use super::fixture::*;
use crate::command::run_command;
use crate::shapes::{build_archive, build_soup, random_similarity};

/// The tip and the top of a screw of length 16.
const SCREW_ENDS: [DVec3; 2] = [DVec3::new(0.0, 0.0, -16.0), DVec3::new(0.0, 0.0, 3.0)];

#[test]
fn whole_part_is_found_at_every_pose_when_remeshed_scaled_or_sampled() {
    let screw = build_screw(16.0, 32);
    let plate = encode_plate(&[&screw, &build_screw(20.0, 32), &screw, &screw]);
    let library = create_library(&[("plate.stl", &plate)]);
    let expected =
        [0, 2, 3].map(|index| SCREW_ENDS.map(|end| create_pose(index).transform_point3(end)));
    for (side_count, scale, is_sampled) in
        [(32, 1.0, false), (48, 1.0, false), (32, 1.0 / 25.4, false), (32, 1.0, true)]
    {
        let pose = random_similarity(9, scale);
        let triangles = transform_triangles(&build_screw(16.0, side_count), pose);
        let query =
            if is_sampled { sample_point_cloud(&triangles, 5000) } else { build_soup(&triangles) };
        let hits = find_uses(&library.archive, &query);
        assert_eq!(hits.len(), 1);
        assert_poses(&hits[0], SCREW_ENDS.map(|end| pose.transform_point3(end)), &expected, 0.05);
        let placement = hits[0].placement.unwrap();
        assert!((placement.scale * scale - 1.0).abs() < 0.005 && !placement.mirrored);
        let mut names: Vec<_> =
            hits[0].instances.iter().map(|found| found.component.as_deref().unwrap()).collect();
        names.sort_unstable();
        assert_eq!(names, ["body 1", "body 3", "body 4"]);
    }
}

#[test]
fn screw_of_another_length_is_not_reported() {
    let screw = build_screw(20.0, 32);
    let plate = shapedb::Mesh::parse(&encode_plate(&[&screw, &screw]), "plate.stl".as_ref());
    let (archive, _directory) = build_archive([("plate.stl".to_owned(), plate.unwrap())]);
    assert_eq!(count_uses(&archive, &build_soup(&screw)), ["2 plate.stl"]);
    for length in [8.0, 16.0, 25.0] {
        let other = build_screw(length, 32);
        assert_eq!(count_uses(&archive, &build_soup(&other)), [""; 0], "{length}");
        assert_eq!(count_uses(&archive, &sample_point_cloud(&other, 5000)), [""; 0], "{length}");
    }
}

#[test]
fn revision_with_a_slightly_shifted_face_is_found_with_its_deviation() {
    let screw = build_screw(80.0, 32);
    let library = create_library(&[("plate.stl", &encode_plate(&[&screw, &screw]))]);
    let mut revision = screw.clone();
    // The head's lower face moves by 1.5% of the screw's RMS radius.
    let head_vertices = revision.as_flattened_mut().iter_mut().filter(|vertex| vertex.z == 0.0);
    head_vertices.for_each(|vertex| vertex.z = 0.38);
    let hits = find_uses(&library.archive, &build_soup(&revision));
    assert_eq!(hits[0].instances.len(), 2);
    let max_deviation = hits[0].placement.unwrap().max_deviation;
    assert!(hits[0].score < 1.0 && (0.3..0.4).contains(&max_deviation), "{hits:?}");
}

#[test]
fn mirror_image_is_another_part_and_is_reported_as_mirrored() {
    let wedge = build_wedge(14.0);
    let mirrored = transform_triangles(&wedge, DAffine3::from_scale(DVec3::new(-1.0, 1.0, 1.0)));
    let library = create_library(&[("plate.stl", &encode_plate(&[&mirrored, &wedge, &wedge]))]);
    assert_eq!(list_rows(&library, "lib/plate.stl"), ["2 body 2", "1 body 1", "1 body 4"]);
    for query in [build_soup(&wedge), sample_point_cloud(&wedge, 5000)] {
        let hits = find_uses(&library.archive, &query);
        let flags: Vec<_> =
            hits[0].instances.iter().map(|found| found.placement.mirrored).collect();
        assert_eq!(flags, [false, false, true]);
    }
}

#[test]
fn part_of_several_bodies_is_found_as_a_whole() {
    let beside =
        transform_triangles(&build_wedge(14.0), DAffine3::from_translation(5.0 * DVec3::X));
    let pair = [build_screw(16.0, 24), beside].concat();
    let library =
        create_library(&[("plate.stl", &encode_plate(&[&pair, &build_wedge(14.0), &pair]))]);
    let expected =
        [0, 2].map(|index| SCREW_ENDS.map(|end| create_pose(index).transform_point3(end)));
    for query in [build_soup(&pair), sample_point_cloud(&pair, 8000)] {
        assert_poses(&find_uses(&library.archive, &query)[0], SCREW_ENDS, &expected, 0.05);
    }
}

#[test]
fn units_filters_and_same_scale_select_the_assemblies() {
    let screw = build_screw(16.0, 24);
    let in_metres = DAffine3::from_scale(DVec3::splat(0.001));
    let nodes = [0, 1].map(|index| create_node("screw", in_metres * create_pose(index)));
    let doubled = transform_triangles(&screw, DAffine3::from_scale(DVec3::splat(2.0)));
    let library = create_library(&[
        ("a.stl", &encode_plate(&[&doubled])),
        ("b.gltf", format_gltf(&screw, &nodes).as_bytes()),
        ("c.stl", &encode_plate(&[&screw, &doubled, &screw, &screw])),
    ]);
    let part = format_step_part("screw", &[("", screw)]);
    let query = shapedb::Mesh::parse(part.as_bytes(), "screw.stp".as_ref()).unwrap();
    assert_eq!(count_uses(&library.archive, &query), ["2 b.gltf", "3 c.stl", "1 a.stl"]);
    assert_eq!(library.archive.search_part(&query, &Search::default(), true).unwrap().len(), 2);
    let filter = Filter::parse("format = stl").unwrap();
    let search = Search { k: 1, filter: Some(filter), ..Search::default() };
    let hits = library.archive.search_part(&query, &search, false).unwrap();
    assert!(hits.len() == 1 && hits[0].key.ends_with("c.stl"));
}

#[test]
fn similar_components_are_ranked_and_other_commands_deal_in_files() {
    let screw = build_screw(16.0, 24);
    let plate = encode_plate(&[&screw, &build_wedge(14.0), &screw, &build_screw(20.0, 24)]);
    let library = create_library(&[("plate.stl", &plate), ("screw.stl", &encode_stl(&screw))]);
    let query = Query::from(build_soup(&screw));
    let hits = library.archive.search_components(&query, 2).unwrap();
    let rows: Vec<_> =
        hits.iter().map(|hit| (&*hit.component, hit.instance_count, hit.relation)).collect();
    assert_eq!(
        rows,
        [("body 1", 2, Some(Relation::SameShape)), ("body 4", 1, Some(Relation::NearCopy))]
    );

    assert_eq!(library.archive.search(&query, 10).unwrap().len(), 2);
    assert_eq!(library.archive.duplicates(None).unwrap().groups.len(), 0);
    let run = |arguments| run_command(library.get_path(""), arguments);
    assert_eq!(run("list db").stdout.lines().count(), 2);
    let rows = run("components db lib/plate.stl --json").parse_json_lines();
    assert_eq!((rows.len(), &rows[0]["instance_count"]), (4, &2.into()));
    assert!(rows[0]["matching_files"][0].as_str().unwrap().ends_with("lib/screw.stl"));
    assert!(rows[1..].iter().all(|row| row["matching_files"] == serde_json::json!([])), "{rows:?}");
    let csv = run("components db lib/plate.stl --csv").stdout;
    assert!(
        csv.starts_with("component,instance_count,size,area,matching_files")
            && csv.contains("\nbody 1,2,")
    );
    let response = &run("search db lib/screw.stl --components --json").parse_json_lines()[0];
    assert_eq!(response["hits"][0]["component"], "body 1");
    assert_eq!(response["hits"][0]["instance_count"], 2);
}
