//! Doubly curved and irregularly meshed parts match their own size and no other.

use std::f64::consts::{PI, TAU};

use glam::{DAffine3, DVec3};
use shapedb::Mesh;
use shapedb::archive::Relation::SameShape;

use super::is_copy;
use crate::shapes::{
    build_archive, build_soup, list_triangles, random_similarity, revolve_profile, transform_mesh,
};

fn create_ring(tube_radius: f64, side_count: usize) -> Mesh {
    let profile = (0..=side_count).map(|index| {
        let (sin, cos) = (TAU * (index % side_count) as f64 / side_count as f64).sin_cos();
        [15.0 + tube_radius * cos, tube_radius * sin]
    });
    build_soup(&revolve_profile(0.0, side_count, &Vec::from_iter(profile)))
}

/// A ball whose rings of vertices are rotated against each other by `twist` segments, so that no
/// two triangles are coplanar unless `twist` is 0.
fn create_ball(radius: f64, side_count: usize, twist: f64) -> Mesh {
    let ring_count = side_count / 2;
    let get_vertex = |ring: usize, side: usize| {
        let (ring_sin, ring_cos) = (PI * ring as f64 / ring_count as f64).sin_cos();
        let segment = (side % side_count) as f64 + twist * ring as f64;
        let (sin, cos) = (TAU * segment / side_count as f64).sin_cos();
        let ring_radius = if ring == ring_count { 0.0 } else { ring_sin };
        radius * DVec3::new(ring_radius * cos, ring_radius * sin, ring_cos)
    };
    let mut faces = Vec::new();
    for ring in 0..ring_count {
        for side in 0..side_count {
            let [a, b, c, d] = [(0, 0), (1, 0), (1, 1), (0, 1)]
                .map(|(ring_step, side_step)| get_vertex(ring + ring_step, side + side_step));
            faces.extend([[a, b, c], [a, c, d]]);
        }
    }
    build_soup(&faces)
}

/// Checks that the query of each size is a copy of the stored model of that size, and of no other.
fn assert_sizes_differ(
    sizes: [f64; 2],
    create_stored: impl Fn(f64) -> Mesh,
    create_query: impl Fn(f64, DAffine3) -> Mesh,
) {
    let (archive, _directory) =
        build_archive(sizes.map(|size| (size.to_string(), create_stored(size))));
    for (size, seed) in sizes.into_iter().zip(0..) {
        let query = create_query(size, random_similarity(seed, 1.0));
        let hits = archive.search(&query.into(), 2).unwrap();
        assert_eq!(hits[0].key, size.to_string(), "{hits:?}");
        assert_eq!(hits[0].relation, Some(SameShape), "{hits:?}");
        assert!(!is_copy(&hits[1]), "{hits:?}");
    }
}

#[test]
fn rings_whose_tubes_differ_by_less_than_the_chord_error_differ() {
    // Far from the origin, six printed digits would not resolve the difference.
    let create_query = |size, pose| {
        transform_mesh(
            &create_ring(size, 20),
            DAffine3 { translation: DVec3::splat(100.0), ..pose },
        )
    };
    assert_sizes_differ([1.75, 1.765], |size| create_ring(size, 64), create_query);
}

#[test]
fn a_coarse_irregular_ball_matches_its_own_size() {
    assert_sizes_differ(
        [5.0, 5.02],
        |size| create_ball(size, 64, 0.0),
        |size, pose| transform_mesh(&create_ball(size, 14, 0.3), pose),
    );
}

#[test]
fn a_flat_on_an_irregularly_meshed_ball_is_not_chord_error() {
    let ball = create_ball(5.0, 20, 0.3);
    let flatten = |corners: [DVec3; 3]| corners.map(|corner| corner.with_z(corner.z.min(4.4)));
    let flattened = build_soup(&Vec::from_iter(list_triangles(&ball).into_iter().map(flatten)));
    let (archive, _directory) = build_archive([("ball".to_owned(), create_ball(5.0, 48, 0.0))]);
    assert_eq!(archive.search(&ball.into(), 1).unwrap()[0].relation, Some(SameShape));
    assert!(!is_copy(&archive.search(&flattened.into(), 1).unwrap()[0]));
}
