//! `compare_meshes` against closed forms, and near copies in searches and groups.

use std::f64::consts::PI;

use glam::{DAffine3, DMat4, DVec3};
use shapedb::Mesh;
use shapedb::archive::{DeviationMap, Difference, Query, Relation, compare_meshes};

use super::{named, screw};
use crate::command::run_command;
use crate::shapes::{build_archive, build_soup, get_part, list_vertices, random_similarity};
use crate::shapes::{revolve_profile, subdivide_mesh, transform_mesh, write_obj};

/// A stepped shaft whose top face, of radius 12 at height 20, continues inward along `center`.
fn create_shaft(center: &[[f64; 2]], side_count: usize) -> Mesh {
    let body = [[0.0, -30.0], [6.0, -30.0], [6.0, 0.0], [12.0, 0.0], [12.0, 20.0]];
    build_soup(&revolve_profile(0.0, side_count, &[&body, center].concat()))
}

fn create_plain_shaft(side_count: usize) -> Mesh {
    create_shaft(&[[0.0, 20.0]], side_count)
}

/// A positive `height` adds a boss, and a negative one a blind hole.
fn create_revised_shaft(radius: f64, height: f64) -> Mesh {
    create_shaft(&[[radius, 20.0], [radius, 20.0 + height], [0.0, 20.0 + height]], 90)
}

#[track_caller]
fn compare_near_copies(a: &Mesh, b: &Mesh) -> Difference {
    let comparison = compare_meshes(a, b).unwrap();
    assert_eq!(comparison.relation, Relation::NearCopy);
    comparison.difference.unwrap()
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, relative_error: f64) {
    assert!((actual / expected - 1.0).abs() <= relative_error, "{actual} is not {expected}");
}

fn sum_changed_area(map: &DeviationMap) -> f64 {
    let changed = map.triangles.iter().zip(&map.deviations).filter(|(_, value)| **value > 0.0);
    let areas = changed.map(|(triangle, _)| {
        let [a, b, c] = triangle.map(|index| DVec3::from(map.vertices[index as usize]));
        (b - a).cross(c - a).length() / 2.0
    });
    areas.sum()
}

#[test]
fn a_hole_or_boss_on_a_remeshed_part_has_its_closed_form_deviation_and_areas() {
    let original = create_plain_shaft(48);
    for (seed, (radius, height)) in (0..).zip([(3.0, 4.0), (0.3, -2.0), (4.0, -1.0)]) {
        let revision = create_revised_shaft(radius, height);
        let revision = transform_mesh(&revision, random_similarity(seed, 1.0));
        let difference = compare_near_copies(&original, &revision);
        let disc_area = PI * radius * radius;
        assert_close(difference.max_deviation, height.abs(), 0.02);
        assert_close(difference.added_area, disc_area + 2.0 * PI * radius * height.abs(), 0.05);
        assert_close(difference.removed_area, disc_area, 0.05);
        assert_close(sum_changed_area(&difference.surfaces[0]), difference.removed_area, 0.01);
        assert_close(sum_changed_area(&difference.surfaces[1]), difference.added_area, 0.01);
        assert_eq!((difference.scale, difference.mirrored), (1.0, false));
    }
}

#[test]
fn a_longer_screw_is_aligned_at_its_head_and_socket() {
    let pose = random_similarity(3, 1.0);
    let difference = compare_near_copies(&screw(30.0, 40), &transform_mesh(&screw(32.0, 64), pose));
    assert_close(difference.max_deviation, 2.0, 0.02);
    assert_close(difference.added_area, PI * (16.0 + 2.0 * 4.0 * 2.0), 0.05);
    assert_close(difference.removed_area, PI * 16.0, 0.05);
    let transform = DMat4::from_cols_array_2d(&difference.transform).transpose();
    let head = DVec3::new(0.0, 0.0, 8.0);
    assert!(transform.transform_point3(head).distance(pose.transform_point3(head)) < 0.02);
}

#[test]
fn a_revision_in_other_units_has_its_scale_and_figures_in_its_own_coordinates() {
    let revision = transform_mesh(&create_revised_shaft(3.0, 4.0), random_similarity(1, 25.4));
    let difference = compare_near_copies(&create_plain_shaft(90), &revision);
    assert_close(difference.scale, 25.4, 0.002);
    assert_close(difference.max_deviation, 4.0 * 25.4, 0.02);
    assert_close(difference.removed_area, PI * 9.0 * 25.4 * 25.4, 0.05);
}

#[test]
fn a_scan_of_a_revision_shows_its_boss() {
    let revision = create_revised_shaft(5.0, 6.0);
    let samples = revision.sample(30_000, 7).positions;
    let points: Vec<_> = samples.into_iter().map(|point| revision.to_model(point)).collect();
    let scan = transform_mesh(&Mesh::from_points(&points).unwrap(), random_similarity(2, 1.0));
    let difference = compare_near_copies(&create_plain_shaft(90), &scan);
    assert_close(difference.max_deviation, 6.0, 0.05);
    assert_close(difference.added_area, PI * (25.0 + 60.0), 0.3);
}

#[test]
fn copies_have_no_changed_area_and_unrelated_models_have_no_pose() {
    let crank = get_part("crank-1");
    for (scale, expected) in
        [(1.0, Relation::SameShape), (2.0, Relation::Scaled), (-1.0, Relation::Mirrored)]
    {
        let pose: DAffine3 = random_similarity(5, scale);
        let comparison =
            compare_meshes(crank, &transform_mesh(&subdivide_mesh(crank), pose)).unwrap();
        assert_eq!(comparison.relation, expected);
        let difference = comparison.difference.unwrap();
        assert_eq!([difference.added_area, difference.removed_area], [0.0; 2]);
        let transform = DMat4::from_cols_array_2d(&difference.transform).transpose();
        let vertex = list_vertices(crank)[0];
        assert!(transform.transform_point3(vertex).distance(pose.transform_point3(vertex)) < 0.02);
    }
    for [a, b] in [["crank-1", "mug-1"], ["gear-1", "bolt-2"], ["spring-1", "elbow-1"]] {
        let comparison = compare_meshes(get_part(a), get_part(b)).unwrap();
        assert_eq!(
            (comparison.relation, comparison.difference),
            (Relation::Unrelated, None),
            "{a}"
        );
    }
}

#[test]
fn near_copies_rank_by_their_change_and_are_grouped_within_a_tolerance() {
    let (archive, _directory) = build_archive(named([
        ("a-plain", create_plain_shaft(48)),
        ("b-large-boss", create_revised_shaft(6.0, 3.0)),
        (
            "c-small-hole",
            transform_mesh(&create_revised_shaft(1.0, -1.0), random_similarity(1, 1.0)),
        ),
        ("d-twice", transform_mesh(&create_plain_shaft(48), random_similarity(2, 2.0))),
        ("e-bolt", get_part("bolt-1").clone()),
    ]));
    let hits = archive.search(&Query::stored("a-plain"), 5).unwrap();
    let actual: Vec<_> = hits.iter().map(|hit| (hit.key.as_str(), hit.relation)).collect();
    let expected = [
        ("a-plain", Some(Relation::SameShape)),
        ("d-twice", Some(Relation::Scaled)),
        ("c-small-hole", Some(Relation::NearCopy)),
        ("b-large-boss", Some(Relation::NearCopy)),
        ("e-bolt", None),
    ];
    assert_eq!(actual[1..], expected[1..]);
    assert_close(hits[2].max_deviation.unwrap(), 1.0, 0.03);
    assert_close(hits[3].max_deviation.unwrap(), 3.0, 0.03);

    for (tolerance, expected) in [
        (0.9, &["a-plain", "d-twice"][..]),
        (1.1, &["a-plain", "d-twice", "c-small-hole"]),
        (3.1, &["a-plain", "d-twice", "b-large-boss", "c-small-hole"]),
    ] {
        let groups = archive.duplicates_within(tolerance, None).unwrap().groups;
        assert_eq!(groups.len(), 1);
        assert_eq!(Vec::from_iter(groups[0].iter().map(|member| member.key.as_str())), expected);
    }
    for tolerance in [-1.0, f64::NAN, f64::INFINITY] {
        let message = archive.duplicates_within(tolerance, None).unwrap_err().to_string();
        assert!(message.contains("tolerance"), "{message}");
    }
}

#[test]
fn the_command_compares_files_and_draws_the_difference() {
    let directory = tempfile::tempdir().unwrap();
    write_obj(&create_plain_shaft(48), directory.path().join("a.obj"));
    write_obj(&create_revised_shaft(1.0, 2.0), directory.path().join("b&<i>.obj"));
    write_obj(get_part("mug-1"), directory.path().join("mug.obj"));
    let output = run_command(&directory, "compare a.obj b&<i>.obj --json --html page.html");
    let result = &output.parse_json_lines()[0];
    assert_eq!(result["description"], "near copy within 2");
    assert_close(result["added_area"].as_f64().unwrap(), 5.0 * PI, 0.05);
    let page = std::fs::read_to_string(directory.path().join("page.html")).unwrap();
    assert_eq!(page.matches("<img").count(), 4, "an overview and a close-up of each model");
    assert!(page.contains("b&amp;&lt;i&gt;.obj") && !page.contains("<i>"));

    assert!(run_command(&directory, "compare a.obj a.obj").stdout.starts_with("identical file"));
    let unrelated = &run_command(&directory, "compare a.obj mug.obj --json").parse_json_lines()[0];
    assert_eq!(unrelated["relation"], "unrelated");
    assert!(unrelated["max_deviation"].is_null() && unrelated["transform"].is_null());
}
