//! Stray points change neither what a scan matches nor its precision.

use glam::{DAffine3, DVec3};
use shapedb::Mesh;
use shapedb::random::Random;

use super::{list_group_keys, named};
use crate::shapes::{build_archive, build_soup, list_vertices, revolve_profile, transform_mesh};

const SITE: DVec3 = DVec3::new(512_345.0, 5_412_345.0, 310.0);

fn create_box() -> Mesh {
    build_soup(&revolve_profile(0.0, 4, &[[0.0, 0.0], [1.0, 0.0], [1.0, 2.0], [0.0, 2.0]]))
}

fn create_cone() -> Mesh {
    build_soup(&revolve_profile(0.0, 40, &[[0.0, 0.0], [1.0, 0.0], [0.0, 2.0]]))
}

fn sample_scan(mesh: &Mesh, offset: DVec3) -> Vec<[f64; 3]> {
    let positions = mesh.sample(3000, 1).positions.into_iter();
    positions.map(|position| (DVec3::from(mesh.to_model(position)) + offset).into()).collect()
}

#[test]
fn a_scan_with_strays_equals_the_clean_scan() {
    let clean = sample_scan(&create_box(), SITE);
    let mut random = Random::new(1);
    let mut scatter = |center: DVec3, spread: f64, count: usize| -> Vec<[f64; 3]> {
        let direction = |_| DVec3::from([(); 3].map(|()| random.normal())).normalize();
        (0..count).map(direction).map(|direction| (center + spread * direction).into()).collect()
    };
    for strays in [
        vec![[0.0; 3]],
        vec![[0.0; 3]; 9000],
        vec![[-9999.0; 3], [1e30, 0.0, 0.0], [0.0; 3], (SITE + 40.0).into()],
        scatter(SITE, 8.0, 20),
        scatter(DVec3::ZERO, 0.01, 300),
    ] {
        let points = [&clean[..1000], &strays, &clean[1000..]].concat();
        let is_equal = Mesh::from_points(&points).unwrap() == Mesh::from_points(&clean).unwrap();
        assert!(is_equal, "{} strays, the first at {:?}", strays.len(), strays[0]);
    }
}

#[test]
fn a_small_separate_object_is_kept() {
    let marker = sample_scan(
        &transform_mesh(&create_cone(), DAffine3::from_scale(DVec3::splat(0.1))),
        SITE + 9.0,
    );
    let points = [&sample_scan(&create_box(), SITE), &marker[..40]].concat();
    assert_eq!(Mesh::from_points(&points).unwrap().local_vertices().len(), points.len());
}

#[test]
fn a_sparsely_sampled_structure_is_kept() {
    for point_count in [12, 50] {
        let mut points = sample_scan(&create_box(), SITE);
        let heights = (0..point_count).map(|index| 6.0 * f64::from(index) / f64::from(point_count));
        points.extend(heights.map(|height| (SITE + DVec3::new(10.0, 0.0, height)).to_array()));
        assert_eq!(Mesh::from_points(&points).unwrap().local_vertices().len(), points.len());
    }
}

#[test]
fn triangles_that_reach_a_stray_vertex_are_dropped_and_a_ground_plane_is_kept() {
    let clean = transform_mesh(&create_cone(), DAffine3::from_translation(SITE));
    let points: Vec<[f64; 3]> = list_vertices(&clean).into_iter().map(Into::into).collect();
    let extend = |extra_points: &[[f64; 3]], triangle: [u32; 3]| {
        let triangles = [clean.triangles(), &[triangle]].concat();
        Mesh::new(&[&points, extra_points].concat(), triangles).unwrap()
    };
    let next = points.len() as u32;
    assert_eq!(extend(&[[0.0; 3]], [1, 2, next]).triangles(), clean.triangles());
    let ground = [DVec3::X, DVec3::Y, -DVec3::X].map(|corner| (SITE + 1e4 * corner).to_array());
    assert_eq!(
        extend(&ground, [next, next + 1, next + 2]).triangles().len(),
        clean.triangles().len() + 1
    );
}

#[test]
fn distant_points_do_not_make_different_scans_copies() {
    let create_scan = |mesh: &Mesh, extra_points: &[[f64; 3]]| {
        Mesh::from_points(&[&sample_scan(mesh, SITE), extra_points].concat()).unwrap()
    };
    let second_site = sample_scan(&create_cone(), DVec3::ZERO);
    let (archive, _directory) = build_archive(named([
        ("box", create_scan(&create_box(), &[])),
        ("box with a stray", create_scan(&create_box(), &[[0.0; 3]])),
        ("box with a second site", create_scan(&create_box(), &second_site)),
        ("cone with a stray", create_scan(&create_cone(), &[[0.0; 3]])),
        ("cone with a second site", create_scan(&create_cone(), &second_site)),
    ]));
    assert_eq!(list_group_keys(&archive), [["box", "box with a stray"]]);
}
