//! Thumbnails highlight the model's own surface. The hits have poses that are set here.

use std::f64::consts::PI;
use std::io::Cursor;
use std::sync::LazyLock;

use glam::{DMat4, DVec2, DVec3};
use shapedb::archive::{PartHit, Query, SearchHit};
use shapedb::random::Random;
use shapedb::report::{ReportItem, render_search_row};
use shapedb::{Archive, Mesh, Search};
use tempfile::TempDir;

use crate::shapes::{build_archive, build_soup, get_part, revolve_profile};

const PLATE_RADIUS: f64 = 50.0;
const PLATE_THICKNESS: f64 = 2.0;
const RING_RADII: [f64; 2] = [8.0, 16.0];

/// An archive with a round plate that has no holes, and a placed hit to copy.
static FIXTURE: LazyLock<(Archive, PartHit, TempDir)> = LazyLock::new(|| {
    let profile = [[0.0, 0.0], [PLATE_RADIUS, 0.0], [PLATE_RADIUS, PLATE_THICKNESS]];
    let profile = [&profile[..], &[[0.0, PLATE_THICKNESS]]].concat();
    let plate = build_soup(&revolve_profile(0.0, 64, &profile));
    let crank = get_part("crank-1");
    let (archive, directory) =
        build_archive([("plate".to_owned(), plate), ("crank".to_owned(), crank.clone())]);
    let hit = archive.search_part(crank, &Search::default(), false).unwrap().remove(0);
    (archive, hit, directory)
});

/// Returns a flat ring around the origin, a table below it, and stray points in its hole.
fn build_scan() -> Query {
    let mut random = Random::new(1);
    let mut points = Vec::new();
    for _ in 0..8000 {
        let point = 40.0 * DVec2::new(random.next_f64(), random.next_f64()) - 20.0;
        let is_on_ring = (RING_RADII[0]..RING_RADII[1]).contains(&point.length());
        points.push([point.x, point.y, if is_on_ring { 0.0 } else { -9.0 }]);
    }
    points.extend([[0.0; 3], [3.0, 0.0, 0.0], [0.0, -3.0, 0.0]]);
    Mesh::from_points(&points).unwrap().into()
}

/// Returns a hit on the plate that has the scan's ring at each of `centers`.
fn build_hit(centers: &[DVec3]) -> PartHit {
    let mut hit = FIXTURE.1.clone();
    let instances = centers.iter().map(|&center| {
        let mut instance = hit.instances[0].clone();
        instance.placement.transform =
            DMat4::from_translation(center).transpose().to_cols_array_2d();
        instance.placement.center = center.into();
        instance.placement.radius = RING_RADII[1];
        instance.placement.max_deviation = 0.2;
        instance
    });
    hit.instances = instances.collect();
    hit.placement = hit.instances.first().map(|instance| instance.placement);
    hit.key = "plate".to_owned();
    hit
}

/// The fractions of a thumbnail's surface pixels that have each highlight colour.
#[derive(Debug)]
struct Coverage {
    orange: f64,
    green: f64,
    surface_pixel_count: usize,
}

fn measure_coverage(png: &[u8]) -> Coverage {
    let mut decoder = png::Decoder::new(Cursor::new(png));
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut bytes).unwrap();
    let pixels: Vec<_> = bytes.as_chunks::<3>().0.iter().filter(|rgb| **rgb != [255; 3]).collect();
    let compute_fraction = |is_selected: fn([u8; 3]) -> bool| {
        pixels.iter().filter(|rgb| is_selected(***rgb)).count() as f64 / pixels.len() as f64
    };
    Coverage {
        orange: compute_fraction(|[red, _, blue]| red > blue),
        green: compute_fraction(|[red, green, blue]| green > red && green > blue),
        surface_pixel_count: pixels.len(),
    }
}

/// Returns the coverage of each item after the query's.
fn render_hit(hit: SearchHit) -> Vec<Coverage> {
    let snapshot = FIXTURE.0.snapshot().unwrap();
    let items = render_search_row(&snapshot, "scan", &build_scan(), &[hit]).unwrap();
    items[1..].iter().map(|item| measure_coverage(&item.png)).collect()
}

#[track_caller]
fn assert_fraction(actual: f64, expected: f64) {
    assert!((actual / expected - 1.0).abs() < 0.2, "{actual} is not {expected}");
}

fn compute_ring_area() -> f64 {
    PI * (RING_RADII[1].powi(2) - RING_RADII[0].powi(2))
}

#[test]
fn every_instance_is_highlighted_on_either_side_without_the_table() {
    let ring_fraction = compute_ring_area() / (PI * PLATE_RADIUS.powi(2));
    for height in [0.0, PLATE_THICKNESS] {
        let centers = [-22.0, 22.0].map(|x| DVec3::new(x, 0.0, height));
        for count in 1..=2 {
            let coverages = render_hit(SearchHit::Part(build_hit(&centers[..count])));
            assert_eq!(coverages.len(), 1);
            assert_fraction(coverages[0].orange, count as f64 * ring_fraction);
        }
    }
}

#[test]
fn similar_hit_highlights_its_ball() {
    let mut hit = build_hit(&[]);
    let region = hit.region.as_mut().unwrap();
    region.center = [10.0, 0.0, 0.0];
    region.radius = PLATE_RADIUS / 2.0;
    let coverage = &render_hit(SearchHit::Part(hit))[0];
    assert_fraction(coverage.green, 0.25);
    assert_eq!(coverage.orange, 0.0);
}

#[test]
fn scene_hit_is_also_highlighted_in_the_scan() {
    let coverages = render_hit(SearchHit::Scene(build_hit(&[DVec3::ZERO])));
    assert_eq!(coverages.len(), 2);
    // The ring occludes some of the table, so it has more than its 38% of the scan's area.
    assert!((0.3..0.6).contains(&coverages[1].orange), "{coverages:?}");
}

#[test]
fn scattered_points_do_not_shrink_a_scan() {
    let crank = get_part("crank-1");
    let samples = crank.sample(5000, 0).positions;
    let mut points: Vec<_> = samples.iter().map(|&point| crank.to_model(point)).collect();
    let count_pixels = |points: &[[f64; 3]]| {
        let item = ReportItem::from_mesh("scan", &Mesh::from_points(points).unwrap()).unwrap();
        measure_coverage(&item.png).surface_pixel_count as f64
    };
    let expected = count_pixels(&points);
    let mut random = Random::new(2);
    points.extend((0..60).map(|_| [(); 3].map(|()| 120.0 * random.normal())));
    // The view may be 1.5 times as wide as the scan, and the scattered points are 6 times as wide.
    let ratio = count_pixels(&points) / expected;
    assert!(ratio > 0.4, "{ratio}");
}
