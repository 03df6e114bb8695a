//! Part search registers a cropped piece on its source model.

use std::sync::LazyLock;

use glam::{DMat4, DVec3};
use shapedb::archive::{PartHit, Query, SearchKind, SearchRequest, UnplacedReason};
use shapedb::random::Random;
use shapedb::{Archive, Mesh, Region, Search};
use tempfile::TempDir;

use crate::shapes::{
    PARTS, build_archive, build_soup, get_part, list_vertices, random_similarity, revolve_profile,
    subdivide_mesh, transform_mesh,
};

static ARCHIVE: LazyLock<(Archive, TempDir)> = LazyLock::new(|| build_archive(PARTS.clone()));

/// Returns pieces that have a unique pose on their model.
fn crop_pieces() -> [(&'static str, Mesh); 2] {
    [("crank-2", [50.0, 0.0, 10.0], 32.0), ("crank-4", [15.0, 0.0, 0.0], 34.0)].map(
        |(name, center, radius)| {
            let query = Query::stored(name).within(Region::ball(center, radius).unwrap());
            (name, (*query.mesh(&ARCHIVE.0.snapshot().unwrap()).unwrap()).clone())
        },
    )
}

#[derive(Clone, Copy, PartialEq)]
enum ScaleMode {
    Any,
    Same,
}

fn search_piece(piece: &Mesh, scale_mode: ScaleMode) -> Vec<PartHit> {
    ARCHIVE.0.search_part(piece, &Search::default(), scale_mode == ScaleMode::Same).unwrap()
}

#[track_caller]
fn assert_registered(name: &str, piece: &Mesh, scale: f64, scale_mode: ScaleMode) {
    let query = transform_mesh(piece, random_similarity(scale.to_bits(), scale));
    let hits = search_piece(&query, scale_mode);
    assert!(hits[0].key == name && hits[0].placed, "{name} x{scale}: {hits:?}");
    assert!(hits.is_sorted_by(|a, b| a.placed >= b.placed && a.score >= b.score));
    let placement = hits[0].placement.unwrap();
    assert!(
        placement.mirrored == (scale < 0.0) && (placement.scale * scale.abs() - 1.0).abs() < 0.02,
        "{placement:?}"
    );
    let to_model = DMat4::from_cols_array_2d(&placement.transform).transpose();
    for (query_vertex, expected) in list_vertices(&query).into_iter().zip(list_vertices(piece)) {
        assert!(
            to_model.transform_point3(query_vertex).distance(expected) < 1.0,
            "{name} x{scale}"
        );
        assert!(expected.distance(placement.center.into()) < 1.05 * placement.radius);
    }
}

#[test]
fn part_search_recovers_rotation_scale_and_reflection() {
    for (name, piece) in crop_pieces() {
        [1.0, 0.04, -3.0]
            .into_iter()
            .for_each(|scale| assert_registered(name, &piece, scale, ScaleMode::Any));
    }
}

#[test]
fn part_search_registers_a_remeshed_piece_and_a_point_cloud() {
    for (name, piece) in crop_pieces() {
        assert_registered(name, &subdivide_mesh(&piece), 2.0, ScaleMode::Any);
        let points: Vec<_> =
            piece.sample(5000, 9).positions.iter().map(|&point| piece.to_model(point)).collect();
        assert_registered(name, &Mesh::from_points(&points).unwrap(), 1.0, ScaleMode::Same);
    }
}

#[test]
fn flat_absent_and_wrongly_scaled_pieces_are_not_registered() {
    let flat = build_soup(&revolve_profile(0.0, 20, &[[0.0, 0.0], [5.0, 0.0]]));
    let zigzag: Vec<_> =
        (0..9).map(|index| [3.0 + f64::from(index * index % 7), 2.0 * f64::from(index)]).collect();
    let doubled =
        transform_mesh(&crop_pieces()[0].1, glam::DAffine3::from_scale(DVec3::splat(2.0)));
    for (piece, same_scale, expected) in [
        (flat, false, UnplacedReason::TooPlain),
        (build_soup(&revolve_profile(0.0, 5, &zigzag)), false, UnplacedReason::Absent),
        (doubled, true, UnplacedReason::Absent),
    ] {
        let searcher =
            ARCHIVE.0.create_searcher(SearchRequest::new(SearchKind::Part { same_scale }, 10));
        let response = searcher.unwrap().search(&piece.into()).unwrap();
        assert_eq!(response.unplaced_reason, Some(expected));
        assert!(response.hits.iter().all(|hit| hit.placement().is_none() && hit.score() < 0.5));
    }
}

#[test]
fn noisy_cloud_with_stray_and_zero_points_is_registered() {
    let (name, piece) = &crop_pieces()[0];
    let mut random = Random::new(1);
    let positions = piece.sample(20_000, 9).positions;
    let add_noise = |&position| piece.to_model(position).map(|value| value + 0.3 * random.normal());
    let mut points: Vec<_> = positions.iter().map(add_noise).collect();
    points.extend([[0.0; 3]; 5000]);
    points.extend((0..200).map(|_| [(); 3].map(|()| 100.0 * random.normal())));
    let hits = search_piece(&Mesh::from_points(&points).unwrap(), ScaleMode::Any);
    let placement = hits[0].placement.unwrap();
    assert!(hits[0].key == *name && (placement.scale - 1.0).abs() < 0.03, "{:?}", hits[0]);
    assert!((0.6..2.0).contains(&placement.max_deviation), "{placement:?}");
}

#[test]
fn similar_hits_have_the_corresponding_region_of_the_other_mugs() {
    let handle = Query::stored("mug-2").within(Region::ball([58.0, 0.0, 47.0], 35.0).unwrap());
    let hits = search_piece(&handle.mesh(&ARCHIVE.0.snapshot().unwrap()).unwrap(), ScaleMode::Any);
    assert!(hits[0].key == "mug-2" && hits[0].placed);
    for hit in &hits[1..4] {
        let center = hit.region.unwrap().center;
        assert!(
            hit.key.starts_with("mug") && center[0] > 30.0 && center[1].abs() < 10.0,
            "{hit:?}"
        );
    }
}

#[test]
fn shallow_dish_is_not_registered_on_a_plane() {
    let dish =
        build_soup(&revolve_profile(0.0, 40, &[[0.0, 0.0], [7.0, 0.0], [10.0, 0.33], [10.0, 0.6]]));
    let hits = search_piece(&dish, ScaleMode::Any);
    assert!(hits.iter().all(|hit| !hit.placed), "{hits:?}");
}

#[test]
fn ball_search_finds_the_query_region_and_rejects_an_empty_one() {
    let handle = Region::ball([58.0, 0.0, 47.0], 35.0).unwrap();
    let hits =
        ARCHIVE.0.search_balls(&Query::from(get_part("mug-2").clone()).within(handle), 3).unwrap();
    assert!(hits[0].key == "mug-2" && hits[0].center[0] > 40.0, "{hits:?}");
    let empty_query = Query::stored("mug-2").within(Region::ball([1e4; 3], 1.0).unwrap());
    assert!(
        ARCHIVE.0.search_balls(&empty_query, 3).unwrap_err().to_string().contains("no features")
    );
}
