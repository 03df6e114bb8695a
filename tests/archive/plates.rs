//! Part search tells plates apart by their holes, and finds each occurrence of a pattern.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use glam::{DVec2, DVec3};
use shapedb::archive::{PartHit, Query};
use shapedb::random::Random;
use shapedb::{Archive, Mesh, Region, Search};
use tempfile::TempDir;

use crate::shapes::{build_archive, build_soup, list_triangles, random_similarity, transform_mesh};

/// A plate is a grid of square tiles of this side, each with at most one hole.
const TILE_SIDE: f64 = 16.0;
/// The tile of the bore of the first pattern. Each pattern has a bolt hole in the four diagonal tiles.
const FIRST_BORE: [usize; 2] = [2, 2];
/// The plates that have the pattern. It is 6% of "large", which shares no triangles with it.
const HOSTS: [&str; 4] = ["finer", "large", "source", "twice"];

#[derive(Clone, Copy)]
struct Plate {
    tile_counts: [usize; 2],
    thickness: f64,
    bores: &'static [[usize; 2]],
    bolt_radius: f64,
    /// A multiple of 8, so that the corners of a tile are vertices.
    side_count: usize,
}

const SOURCE: Plate = Plate {
    tile_counts: [6, 5],
    thickness: 3.0,
    bores: &[FIRST_BORE],
    bolt_radius: 1.5,
    side_count: 32,
};

static ARCHIVE: LazyLock<(Archive, TempDir)> = LazyLock::new(|| {
    let plates = [
        ("source", SOURCE),
        ("finer", Plate { tile_counts: [7, 5], side_count: 56, ..SOURCE }),
        ("large", Plate { tile_counts: [14, 12], side_count: 40, ..SOURCE }),
        (
            "twice",
            Plate { tile_counts: [11, 6], bores: &[FIRST_BORE, [7, 3]], side_count: 48, ..SOURCE },
        ),
        ("no-bolt-holes", Plate { bolt_radius: 0.0, ..SOURCE }),
        ("wider-bolt-holes", Plate { bolt_radius: 2.0, ..SOURCE }),
        ("thicker", Plate { thickness: 5.0, ..SOURCE }),
    ];
    build_archive(plates.map(|(key, plate)| (key.to_owned(), plate.build_mesh())))
});

fn get_tile_center(tile: [usize; 2]) -> DVec2 {
    TILE_SIDE * (DVec2::from(tile.map(|index| index as f64)) + 0.5)
}

impl Plate {
    fn get_hole_radius(&self, tile: [usize; 2]) -> f64 {
        let radii = self.bores.iter().map(|bore| {
            match [0, 1].map(|axis| bore[axis].abs_diff(tile[axis])) {
                [0, 0] => 7.0,
                [1, 1] => self.bolt_radius,
                _ => 0.0,
            }
        });
        radii.fold(0.0, f64::max)
    }

    fn build_mesh(&self) -> Mesh {
        let mut quads = Vec::new();
        let build_wall = |a: DVec2, b: DVec2| {
            [a.extend(0.0), b.extend(0.0), b.extend(self.thickness), a.extend(self.thickness)]
        };
        let [column_count, row_count] = self.tile_counts;
        for tile in
            (0..column_count).flat_map(|column| (0..row_count).map(move |row| [column, row]))
        {
            let radius = self.get_hole_radius(tile);
            let side_count = if radius > 0.0 { self.side_count } else { 8 };
            for side in 0..side_count {
                let directions = [side, side + 1].map(|side| {
                    DVec2::from_angle(TAU * (side % side_count) as f64 / side_count as f64)
                });
                let [a, b] = directions.map(|direction| get_tile_center(tile) + radius * direction);
                let [d, c] = directions.map(|direction| {
                    get_tile_center(tile)
                        + TILE_SIDE / 2.0 * direction / direction.abs().max_element()
                });
                quads.push([a, b, c, d].map(|corner| corner.extend(0.0)));
                quads.push([d, c, b, a].map(|corner| corner.extend(self.thickness)));
                quads.push(build_wall(b, a));
            }
        }
        let size = get_tile_center(self.tile_counts) - TILE_SIDE / 2.0;
        let corners = [DVec2::ZERO, size.with_y(0.0), size, size.with_x(0.0)];
        quads.extend((0..4).map(|side| build_wall(corners[side], corners[(side + 1) % 4])));
        build_soup(&Vec::from_iter(
            quads.into_iter().flat_map(|[a, b, c, d]| [[a, b, c], [a, c, d]]),
        ))
    }
}

fn select_pattern() -> Query {
    let center = get_tile_center(FIRST_BORE).extend(1.5);
    Query::stored("source").within(Region::ball(center.into(), 28.0).unwrap())
}

fn crop_pattern() -> Mesh {
    (*select_pattern().mesh(&ARCHIVE.0.snapshot().unwrap()).unwrap()).clone()
}

fn search_moved(piece: &Mesh, same_scale: bool) -> Vec<PartHit> {
    let moved = transform_mesh(piece, random_similarity(3, 1.0));
    ARCHIVE.0.search_part(&moved, &Search::default(), same_scale).unwrap()
}

fn list_placed_keys(hits: &[PartHit]) -> Vec<&str> {
    let mut keys: Vec<_> =
        hits.iter().filter(|hit| hit.placed).map(|hit| hit.key.as_str()).collect();
    keys.sort_unstable();
    keys
}

#[test]
fn bolt_pattern_is_placed_once_on_each_of_its_occurrences_and_on_no_other_plate() {
    for same_scale in [false, true] {
        let hits = search_moved(&crop_pattern(), same_scale);
        assert_eq!(list_placed_keys(&hits), HOSTS);
        for hit in hits.iter().filter(|hit| hit.placed) {
            let bores: &[_] =
                if hit.key == "twice" { &[FIRST_BORE, [7, 3]] } else { &[FIRST_BORE] };
            assert_eq!(hit.instances.len(), bores.len(), "{hit:?}");
            for &bore in bores {
                let center = get_tile_center(bore).extend(1.5);
                let mut placements = hit.instances.iter().map(|instance| instance.placement);
                let placement = placements
                    .find(|placement| center.distance(placement.center.into()) < 0.5)
                    .unwrap();
                assert!(placement.max_deviation < 0.1 && !placement.mirrored, "{placement:?}");
            }
        }
    }
}

#[test]
fn cloud_of_a_bolt_pattern_is_placed_only_on_plates_that_have_it() {
    let pattern = crop_pattern();
    let points: Vec<_> =
        pattern.sample(20_000, 1).positions.iter().map(|&point| pattern.to_model(point)).collect();
    let hits = search_moved(&Mesh::from_points(&points).unwrap(), false);
    let keys = list_placed_keys(&hits);
    assert!(keys.contains(&"source") && keys.contains(&"finer"), "{keys:?}");
    assert!(keys.iter().all(|key| HOSTS.contains(key)), "{keys:?}");
}

#[test]
fn noisy_cloud_is_not_placed_on_a_plate_that_lacks_its_holes() {
    let plates = [("no-bolt-holes".to_owned(), Plate { bolt_radius: 0.0, ..SOURCE }.build_mesh())];
    let (archive, _directory) = build_archive(plates);
    let pattern = crop_pattern();
    let mut random = Random::new(1);
    let add_noise = |&point| pattern.to_model(point).map(|value| value + 0.1 * random.normal());
    let points: Vec<_> = pattern.sample(8000, 1).positions.iter().map(add_noise).collect();
    let cloud = Mesh::from_points(&points).unwrap();
    let hits = archive.search_part(&cloud, &Search::default(), true).unwrap();
    assert_eq!(list_placed_keys(&hits), [""; 0]);
    assert!(list_placed_keys(&search_moved(&cloud, true)).contains(&"source"));
}

#[test]
fn flat_face_is_placed_by_its_outline_and_holes() {
    // The first has the triangles of no stored plate, and the second shares most with "no-bolt-holes".
    for side_count in [64, SOURCE.side_count] {
        let plate = Plate { side_count, ..SOURCE }.build_mesh();
        let is_on_top = |triangle: &[DVec3; 3]| triangle.iter().all(|vertex| vertex.z > 1.0);
        let face =
            build_soup(&Vec::from_iter(list_triangles(&plate).into_iter().filter(is_on_top)));
        let hits = search_moved(&face, false);
        let keys = list_placed_keys(&hits);
        assert!(keys.contains(&"source") && !keys.contains(&"no-bolt-holes"), "{keys:?}");
        // The thicker plate has the same top face.
        assert!(
            side_count == SOURCE.side_count
                || keys.iter().all(|key| ["source", "thicker"].contains(key)),
            "{keys:?}"
        );
    }
}

#[test]
fn ball_search_ranks_a_plate_without_bolt_holes_below_those_with_them() {
    let hits = ARCHIVE.0.search_balls(&select_pattern(), 10).unwrap();
    let get_rank = |key: &str| hits.iter().position(|hit| hit.key == key).unwrap();
    assert!(HOSTS.iter().all(|key| get_rank(key) < HOSTS.len()), "{hits:?}");
    assert!(get_rank("thicker") < get_rank("no-bolt-holes"), "{hits:?}");
    assert!(hits[get_rank("no-bolt-holes")].score < 0.5, "{hits:?}");
}
