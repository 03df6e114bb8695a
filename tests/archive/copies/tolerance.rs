//! The tolerance follows each mesh's own rounding and chord error.

use std::f64::consts::PI;

use glam::{DAffine3, DVec3};
use shapedb::Mesh;
use shapedb::archive::Relation::SameShape;

use super::{create_drilled_plate, is_copy, list_group_keys, named, screw};
use crate::shapes::{
    build_archive, build_soup, list_vertices, random_similarity, revolve_profile, subdivide_mesh,
    transform_mesh,
};

/// Outer diameter, inner diameter and length.
type Dimensions = [f64; 3];

fn create_tube([outer, inner, length]: Dimensions, side_count: usize) -> Mesh {
    let profile = [[inner, 0.0], [outer, 0.0], [outer, length], [inner, length], [inner, 0.0]];
    build_soup(&revolve_profile(
        0.0,
        side_count,
        &profile.map(|[diameter, height]| [diameter / 2.0, height]),
    ))
}

#[test]
fn round_parts_of_nearly_equal_size_differ_at_any_mesh_density() {
    let parts: [Dimensions; 10] = [
        [88.9, 80.9, 350.0],
        [89.2, 81.2, 350.0],
        [88.9, 81.1, 350.0],
        [6.0, 0.0, 400.0],
        [6.04, 0.0, 400.0],
        [6.0, 0.0, 400.4],
        [18.0, 10.0, 20.0],
        [18.0, 10.03, 20.0],
        [70.0, 69.4, 90.0],
        [70.2, 69.6, 90.0],
    ];
    let stored = parts.map(|dimensions| (format!("{dimensions:?}"), create_tube(dimensions, 36)));
    let (archive, _directory) = build_archive(stored);
    for (dimensions, seed) in parts.into_iter().zip(0..) {
        for side_count in [[14, 48], [36, 53]][seed as usize % 2] {
            let query =
                transform_mesh(&create_tube(dimensions, side_count), random_similarity(seed, 1.0));
            let hits = archive.search(&query.into(), 2).unwrap();
            assert_eq!(hits[0].key, format!("{dimensions:?}"), "{side_count} sides: {hits:?}");
            assert_eq!(hits[0].relation, Some(SameShape), "{side_count} sides: {hits:?}");
            assert!(!is_copy(&hits[1]), "{side_count} sides: {hits:?}");
        }
    }
}

#[test]
fn copies_are_ranked_by_a_deviation_that_equals_their_chord_error() {
    let dimensions = [40.0, 20.0, 70.0];
    let side_counts = [16, 24, 48, 240];
    let tubes = side_counts.map(|count| (format!("{count:03}"), create_tube(dimensions, count)));
    let (archive, _directory) = build_archive(tubes);
    let query = transform_mesh(&create_tube(dimensions, 240), random_similarity(3, 1.0));
    let hits = archive.search(&query.into(), 4).unwrap();
    assert_eq!((hits[0].key.as_str(), hits[0].max_deviation), ("240", Some(0.0)));
    for (hit, side_count) in hits[1..].iter().zip([48.0, 24.0, 16.0]) {
        let expected = 20.0 * (1.0 - (PI / side_count).cos());
        assert!((hit.max_deviation.unwrap() / expected - 1.0).abs() < 0.05, "{hit:?}: {expected}");
    }
}

#[test]
fn a_slightly_longer_rod_is_not_a_scaled_copy() {
    let rods =
        [1000.0, 1000.5].map(|length| (format!("{length}"), create_tube([10.0, 0.0, length], 24)));
    let (archive, _directory) = build_archive(rods);
    assert_eq!(list_group_keys(&archive), Vec::<Vec<String>>::new());
}

#[test]
fn slender_boxes_match_only_their_own_dimensions() {
    let half_diagonal = 0.5f64.sqrt();
    let profile = [[0.0, 0.0], [half_diagonal, 0.0], [half_diagonal, 1.0], [0.0, 1.0]];
    let cube = transform_mesh(
        &build_soup(&revolve_profile(0.0, 4, &profile)),
        DAffine3::from_rotation_z(PI / 4.0),
    );
    let create_box = |size: [f64; 3]| transform_mesh(&cube, DAffine3::from_scale(size.into()));
    let (archive, _directory) = build_archive(named([
        ("bar", create_box([20.0, 20.0, 3000.0])),
        ("bar longer", create_box([20.0, 20.0, 3001.0])),
        (
            "bar rotated",
            transform_mesh(&create_box([20.0, 20.0, 3000.0]), random_similarity(1, 1.0)),
        ),
        ("sheet", create_box([2500.0, 1250.0, 0.5])),
        (
            "sheet rotated",
            transform_mesh(&create_box([2500.0, 1250.0, 0.5]), random_similarity(2, 1.0)),
        ),
        ("sheet thicker", create_box([2500.0, 1250.0, 0.55])),
        ("wire", create_box([8.0, 8.0, 6000.0])),
        ("wire longer", create_box([8.0, 8.0, 6010.0])),
    ]));
    assert_eq!(list_group_keys(&archive), [["bar", "bar rotated"], ["sheet", "sheet rotated"]]);
}

#[test]
fn rounded_and_quantized_files_are_copies() {
    let round = |mesh: &Mesh, step: f64| {
        let points =
            list_vertices(mesh).into_iter().map(|point| ((point / step).round() * step).into());
        Mesh::new(&points.collect::<Vec<_>>(), mesh.triangles().to_vec()).unwrap()
    };
    for original in [screw(31.37, 32), create_drilled_plate([11.337, 7.771], 24)] {
        let original = transform_mesh(&original, DAffine3::from_scale(DVec3::splat(1.01234)));
        let longest_side = original.extents().into_iter().fold(0.0, f64::max);
        let (archive, _directory) = build_archive(named([
            ("a", original.clone()),
            ("decimal", round(&original, 0.01)),
            ("quantized", round(&original, longest_side / 16383.0)),
            ("rotated", round(&transform_mesh(&original, random_similarity(1, 1.0)), 0.001)),
            (
                "subdivided",
                subdivide_mesh(&transform_mesh(
                    &round(&original, 0.001),
                    random_similarity(2, 1.0),
                )),
            ),
        ]));
        assert_eq!(
            list_group_keys(&archive),
            [["a", "decimal", "quantized", "rotated", "subdivided"]]
        );
    }
}
