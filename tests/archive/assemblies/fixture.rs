//! A library of assembly files, and assertions on its components.

use glam::{DAffine3, DMat4, DVec3};
use shapedb::archive::PartHit;
use shapedb::{Archive, Mesh, Scope, Search};

use super::files::{Triangles, build_block, encode_stl, transform_triangles};
use crate::library::fixture::Library;
use crate::shapes::random_similarity;

/// Writes `files` below `lib`, and indexes them.
pub fn create_library(files: &[(&str, &[u8])]) -> Library {
    let library = Library::new_empty();
    for (name, bytes) in files {
        write_file(&library, name, bytes);
    }
    assert_eq!(library.index(&["lib"]).failed, []);
    library
}

pub fn write_file(library: &Library, name: &str, bytes: impl AsRef<[u8]>) {
    std::fs::write(library.prepare_path(&format!("lib/{name}")), bytes).unwrap();
}

/// Returns a random rotation at grid position `index`, far from the other positions.
pub fn create_pose(index: u64) -> DAffine3 {
    let translation = DVec3::new(60.0 * (index % 4) as f64, 60.0 * (index / 4) as f64, 40.0);
    DAffine3 { translation, ..random_similarity(index + 1, 1.0) }
}

/// Returns an STL file of a base plate and `parts`, each at the pose of its index.
pub fn encode_plate(parts: &[&Triangles]) -> Vec<u8> {
    let placed = parts
        .iter()
        .zip(0..)
        .flat_map(|(part, index)| transform_triangles(part, create_pose(index)));
    encode_stl(
        &placed.chain(build_block([-30.0, -30.0, 0.0], [250.0, 200.0, 2.0])).collect::<Vec<_>>(),
    )
}

/// Returns each row of the bill of materials as `count path`.
pub fn list_rows(library: &Library, name: &str) -> Vec<String> {
    let bill = library.archive.list_components(library.get_path(name)).unwrap();
    bill.rows.iter().map(|row| format!("{} {}", row.instance_count, row.component)).collect()
}

pub fn count_components(archive: &Archive) -> usize {
    archive.snapshot().unwrap().with_scope(Scope::Internal).len()
}

/// Returns the placed hits.
pub fn find_uses(archive: &Archive, query: &Mesh) -> Vec<PartHit> {
    let mut hits = archive.search_part(query, &Search::default(), false).unwrap();
    hits.retain(|hit| hit.placed);
    hits
}

/// Returns each placed hit as `count file name`.
pub fn count_uses(archive: &Archive, query: &Mesh) -> Vec<String> {
    let hits = find_uses(archive, query).into_iter();
    hits.map(|hit| format!("{} {}", hit.instances.len(), hit.key.rsplit('/').next().unwrap()))
        .collect()
}

/// Asserts that the instances of `hit` map the `query_points` to each of `expected` once.
#[track_caller]
pub fn assert_poses(
    hit: &PartHit,
    query_points: [DVec3; 2],
    expected: &[[DVec3; 2]],
    tolerance: f64,
) {
    assert_eq!(hit.instances.len(), expected.len());
    for expected_points in expected {
        let matching = hit.instances.iter().filter(|instance| {
            let matrix = DMat4::from_cols_array_2d(&instance.placement.transform).transpose();
            let mut pairs = query_points.iter().zip(expected_points);
            pairs.all(|(&point, &target)| {
                matrix.transform_point3(point).distance(target) < tolerance
            })
        });
        assert_eq!(matching.count(), 1, "{expected_points:?} in {hit:?}");
    }
}
