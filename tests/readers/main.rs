//! The model readers, tested on shapes of known area, volume and extents.

#![cfg(feature = "geometry")]
#![allow(clippy::unwrap_used)]

mod bad_input;
mod e57;
mod gltf;
mod gltf_deformation;
mod packed;
mod pcd;
mod ply;
mod step;
mod stl;
mod text;
mod threemf;
mod xyz;

use std::path::{Path, PathBuf};

use glam::DVec3;
use shapedb::{Error, Mesh};

/// The vertices of a box of 1.5 x 2 x 3.
const CORNERS: [[f64; 3]; 8] = [
    [0.0, 0.0, 0.0],
    [0.0, 0.0, 3.0],
    [0.0, 2.0, 0.0],
    [0.0, 2.0, 3.0],
    [1.5, 0.0, 0.0],
    [1.5, 0.0, 3.0],
    [1.5, 2.0, 0.0],
    [1.5, 2.0, 3.0],
];
/// The faces of the box, counterclockwise from outside.
const QUADS: [[u32; 4]; 6] =
    [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]];

fn box_triangles() -> Vec<[u32; 3]> {
    QUADS.iter().flat_map(|&[a, b, c, d]| [[a, b, c], [a, c, d]]).collect()
}

struct Grid {
    vertices: Vec<[f64; 3]>,
    triangles: Vec<[u32; 3]>,
}

/// Builds a height field of `size` x `size` cells whose coordinates are exact in single precision.
fn build_grid(size: u32) -> Grid {
    let stride = size + 1;
    let mut grid = Grid { vertices: Vec::new(), triangles: Vec::new() };
    for y in 0..=size {
        for x in 0..=size {
            grid.vertices.push([x.into(), y.into(), f64::from(x * y % 7) / 8.0]);
            if x < size && y < size {
                let index = y * stride + x;
                grid.triangles.push([index, index + 1, index + stride + 1]);
                grid.triangles.push([index, index + stride + 1, index + stride]);
            }
        }
    }
    grid
}

fn format_lines<T>(
    items: impl IntoIterator<Item = T>,
    format_line: impl Fn(T) -> String,
) -> String {
    items.into_iter().map(|item| format_line(item) + "\n").collect()
}

fn get_sample_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/readers/files").join(name)
}

fn try_parse_mesh(extension: &str, bytes: impl AsRef<[u8]>) -> shapedb::Result<Mesh> {
    Mesh::parse(bytes.as_ref(), &Path::new("model").with_extension(extension))
}

#[track_caller]
fn parse_mesh(extension: &str, bytes: impl AsRef<[u8]>) -> Mesh {
    try_parse_mesh(extension, bytes).unwrap()
}

#[track_caller]
fn assert_error_contains(result: shapedb::Result<Mesh>, expected: &str) {
    match result {
        Err(Error::InvalidFile { cause, .. }) => assert!(cause.contains(expected), "{cause}"),
        result => panic!("expected {expected:?}, got {:?}", result.map(|mesh| mesh.area())),
    }
}

/// Returns the vertices of each triangle in model coordinates.
fn collect_triangles(mesh: &Mesh) -> Vec<[DVec3; 3]> {
    let vertices: Vec<DVec3> =
        mesh.local_vertices().iter().map(|&vertex| mesh.to_model(vertex).into()).collect();
    mesh.triangles().iter().map(|triangle| triangle.map(|index| vertices[index as usize])).collect()
}

/// Returns the signed volume, which is positive if the triangles face outwards.
fn compute_volume(mesh: &Mesh) -> f64 {
    collect_triangles(mesh).iter().map(|[a, b, c]| a.dot(b.cross(*c)) / 6.0).sum()
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, relative_tolerance: f64) {
    assert!(
        (actual - expected).abs() <= relative_tolerance * expected.abs(),
        "{actual} is not {expected}"
    );
}

/// Returns the points of the sample PCD and E57 files.
fn list_helix_points() -> impl Iterator<Item = [f64; 3]> {
    (0..20).map(f64::from).map(|angle| [angle.cos(), 2.0 * angle.sin(), angle / 4.0])
}

#[track_caller]
fn assert_points(mesh: &Mesh, expected: impl IntoIterator<Item = [f64; 3]>, tolerance: f64) {
    let expected: Vec<_> = expected.into_iter().collect();
    assert!(mesh.is_point_cloud());
    assert_eq!(mesh.local_vertices().len(), expected.len());
    for (&vertex, expected) in mesh.local_vertices().iter().zip(expected) {
        let actual = DVec3::from(mesh.to_model(vertex));
        assert!(actual.distance(expected.into()) <= tolerance, "{actual} is not {expected:?}");
    }
}

#[track_caller]
fn assert_measures(mesh: &Mesh, area: f64, extents: [f64; 3], relative_tolerance: f64) {
    assert_near(mesh.area(), area, relative_tolerance);
    for (actual, expected) in mesh.extents().into_iter().zip(extents) {
        assert_near(actual, expected, relative_tolerance);
    }
}

#[track_caller]
fn assert_box(mesh: &Mesh) {
    assert_measures(mesh, 27.0, [1.5, 2.0, 3.0], 1e-6);
    assert_near(compute_volume(mesh), 9.0, 1e-6);
}
