//! Generated parts, and helpers that transform, write and index them.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use glam::{DAffine3, DQuat, DVec3};
use shapedb::archive::{ChannelSpec, IndexOptions, sample_parts};
use shapedb::random::Random;
use shapedb::{Archive, Mesh};
use tempfile::TempDir;

pub static PARTS: LazyLock<Vec<(String, Mesh)>> = LazyLock::new(|| sample_parts().unwrap());

pub fn get_part(name: &str) -> &'static Mesh {
    &PARTS.iter().find(|(part_name, _)| part_name == name).unwrap().1
}

/// Returns options with a codebook that is small enough to train quickly.
pub fn fast_index_options() -> IndexOptions {
    let mut channels = ChannelSpec::from_names(&["pod"]).unwrap();
    channels[0].training.encoder = shapedb::codebook::Encoder::Ssb;
    channels[0].training.units = 2000;
    channels[0].training.samples = 12_000;
    IndexOptions { channels, ..IndexOptions::default() }
}

pub fn build_archive(meshes: impl IntoIterator<Item = (String, Mesh)>) -> (Archive, TempDir) {
    let directory = tempfile::tempdir().unwrap();
    let archive = Archive::new(directory.path());
    assert!(archive.index_meshes(meshes, &fast_index_options()).unwrap().failed.is_empty());
    (archive, directory)
}

pub fn list_vertices(mesh: &Mesh) -> Vec<DVec3> {
    mesh.local_vertices().iter().map(|&vertex| mesh.to_model(vertex).into()).collect()
}

/// Returns a random rotation and translation with `scale`. A negative `scale` mirrors.
pub fn random_similarity(seed: u64, scale: f64) -> DAffine3 {
    let mut random = Random::new(seed);
    let rotation = DQuat::from_array([(); 4].map(|()| random.normal())).normalize();
    let translation = DVec3::from([(); 3].map(|()| 300.0 * random.normal()));
    DAffine3::from_scale_rotation_translation(DVec3::splat(scale), rotation, translation)
}

pub fn transform_mesh(mesh: &Mesh, transform: DAffine3) -> Mesh {
    let points: Vec<_> = list_vertices(mesh)
        .iter()
        .map(|&vertex| transform.transform_point3(vertex).into())
        .collect();
    match mesh.is_point_cloud() {
        true => Mesh::from_points(&points).unwrap(),
        false => Mesh::new(&points, mesh.triangles().to_vec()).unwrap(),
    }
}

pub fn build_soup(triangles: &[[DVec3; 3]]) -> Mesh {
    let positions: Vec<_> = triangles.as_flattened().iter().map(DVec3::to_array).collect();
    let indices =
        (0..triangles.len() as u32).map(|index| [3 * index, 3 * index + 1, 3 * index + 2]);
    Mesh::new(&positions, indices.collect()).unwrap()
}

pub fn list_triangles(mesh: &Mesh) -> Vec<[DVec3; 3]> {
    let points = list_vertices(mesh);
    mesh.triangles().iter().map(|indices| indices.map(|index| points[index as usize])).collect()
}

/// Returns the same surface with each triangle divided into three.
pub fn subdivide_mesh(mesh: &Mesh) -> Mesh {
    let divide_triangle = |[a, b, c]: [DVec3; 3]| {
        let interior_point = 0.5 * a + 0.3 * b + 0.2 * c;
        [[a, b, interior_point], [b, c, interior_point], [c, a, interior_point]]
    };
    build_soup(
        &list_triangles(mesh).into_iter().rev().flat_map(divide_triangle).collect::<Vec<_>>(),
    )
}

/// Revolves a `profile` of radii and heights about the line parallel to the z axis at `axis_x`.
pub fn revolve_profile(axis_x: f64, side_count: usize, profile: &[[f64; 2]]) -> Vec<[DVec3; 3]> {
    let get_vertex = |[radius, height]: [f64; 2], side: usize| {
        let (sin, cos) =
            (std::f64::consts::TAU * (side % side_count) as f64 / side_count as f64).sin_cos();
        DVec3::new(axis_x + radius * cos, radius * sin, height)
    };
    let build_band = |pair: &[[f64; 2]]| -> Vec<_> {
        let get_quad = |side| {
            [(0, side), (0, side + 1), (1, side + 1), (1, side)]
                .map(|(ring, side)| get_vertex(pair[ring], side))
        };
        (0..side_count).map(get_quad).flat_map(|[a, b, c, d]| [[a, b, c], [a, c, d]]).collect()
    };
    profile.windows(2).flat_map(build_band).collect()
}

pub fn write_obj(mesh: &Mesh, path: impl AsRef<Path>) -> PathBuf {
    let mut text = String::new();
    for DVec3 { x, y, z } in list_vertices(mesh) {
        writeln!(text, "v {x} {y} {z}").unwrap();
    }
    for [a, b, c] in mesh.triangles() {
        writeln!(text, "f {} {} {}", a + 1, b + 1, c + 1).unwrap();
    }
    std::fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    std::fs::write(&path, text).unwrap();
    path.as_ref().to_owned()
}

/// Returns a temporary directory, and its subdirectory `models` with the named parts as OBJ files.
pub fn write_sample_files(names: &[&str]) -> (TempDir, PathBuf) {
    let directory = tempfile::tempdir().unwrap();
    let models = directory.path().join("models");
    for name in names {
        write_obj(get_part(name), models.join(format!("{name}.obj")));
    }
    (directory, models)
}
