//! PCD files, as generated here and as Open3D writes them.

use std::fs;

use super::*;

/// Coordinates of three types, out of order, between a vector field and padding.
const FIELDS: &str = "FIELDS normal z _ x y\nSIZE 4 2 1 8 4\nTYPE F I U F F\nCOUNT 3 1 2 1 1";
const PADDING_INDEX: usize = 2;

/// Returns the box's corners and two pixels without a depth: an organized cloud of 5 x 2.
fn list_pixels() -> Vec<[f64; 3]> {
    let mut pixels = CORNERS.to_vec();
    pixels.insert(3, [f64::NAN, f64::NAN, 0.0]);
    pixels.push([f64::NAN, f64::NAN, 0.0]);
    pixels
}

fn format_header(encoding: &str) -> String {
    format!(
        "# .PCD v0.7\nVERSION 0.7\n{FIELDS}\nWIDTH 5\nHEIGHT 2\nVIEWPOINT 9 9 9 0 1 0 0\n\
         POINTS 10\nDATA {encoding}\n"
    )
}

pub fn format_ascii() -> String {
    format_header("ascii")
        + &format_lines(list_pixels(), |[x, y, z]| format!("7 7 7 {z} 0 0 {x} {y}"))
}

fn encode_fields([x, y, z]: [f64; 3]) -> [Vec<u8>; 5] {
    [
        vec![0xff; 12],
        (z as i16).to_le_bytes().into(),
        vec![0; 2],
        x.to_le_bytes().into(),
        (y as f32).to_le_bytes().into(),
    ]
}

pub fn encode_binary() -> Vec<u8> {
    let data = list_pixels().into_iter().flat_map(encode_fields).flatten();
    format_header("binary").bytes().chain(data).collect()
}

/// Stores the fields of `field_indices`, one after the other.
pub fn encode_compressed(field_indices: impl Iterator<Item = usize>) -> Vec<u8> {
    let pixels: Vec<_> = list_pixels().into_iter().map(encode_fields).collect();
    let columns = field_indices.flat_map(|index| pixels.iter().map(move |fields| &fields[index]));
    let data: Vec<u8> = columns.flatten().copied().collect();
    let compressed = lzf::compress(&data).unwrap();
    let sizes = [compressed.len(), data.len()].map(|size| (size as u32).to_le_bytes());
    [format_header("binary_compressed").as_bytes(), sizes.as_flattened(), &compressed].concat()
}

#[test]
fn every_encoding_gives_the_finite_points_of_an_organized_cloud() {
    for bytes in [
        format_ascii().into_bytes(),
        format!("\u{feff}{}", format_ascii().replace('\n', "\r\n")).into_bytes(),
        format_ascii().replace("POINTS 10\n", "").into_bytes(),
        encode_binary(),
        [encode_binary(), vec![0; 4000]].concat(),
        encode_compressed(0..5),
        encode_compressed((0..5).filter(|&index| index != PADDING_INDEX)),
    ] {
        let mesh = parse_mesh("pcd", bytes);
        assert_points(&mesh, CORNERS, 1e-6);
        assert_eq!(mesh.metres_per_unit(), None);
    }
}

/// The files have colours and normals, and the points of [`list_helix_points`].
#[test]
fn files_of_open3d_are_read() {
    for name in ["open3d_ascii.pcd", "open3d_binary.pcd", "open3d_compressed.pcd"] {
        let mesh = parse_mesh("pcd", fs::read(get_sample_path(name)).unwrap());
        assert_points(&mesh, list_helix_points(), 1e-5);
    }
}

#[test]
fn inconsistent_headers_and_data_are_refused() {
    for (old, new, expected) in [
        ("POINTS 10", "POINTS 11", "has 10 points, but its header declares 11"),
        ("POINTS 10", "POINTS 4000000000", "exceeds the maximum"),
        ("_ x y", "_ u y", "the field x is missing"),
        ("SIZE 4 2 1 8 4", "SIZE 4 2 1 8", "SIZE has 4 values, but FIELDS has 5"),
        ("SIZE 4 2 1 8 4", "SIZE 4 2 1 8 3", "\"F\" with SIZE 3"),
        ("COUNT 3 1", "COUNT 3 2", "COUNT 1"),
        ("COUNT 3 1", "COUNT 4000000000 1", "line 12: expected another value"),
        ("DATA ascii", "DATA zip", "line 11: expected ascii, binary"),
    ] {
        assert_error_contains(try_parse_mesh("pcd", format_ascii().replace(old, new)), expected);
    }
    for bytes in [encode_binary(), encode_compressed(0..5)] {
        assert_error_contains(try_parse_mesh("pcd", &bytes[..bytes.len() - 1]), "truncated");
    }
    assert_error_contains(try_parse_mesh("pcd", encode_compressed(0..4)), "the points need 260");
    let mut oversized = encode_compressed(0..5);
    oversized[format_header("binary_compressed").len() + 7] = 0x7f;
    assert_error_contains(try_parse_mesh("pcd", oversized), "exceeds the maximum");
}
