//! PLY, text and binary.

use super::*;

#[derive(Clone, Copy)]
pub enum ByteOrder {
    LittleEndian,
    BigEndian,
}

fn format_header(format: &str, elements: &str) -> String {
    format!("ply\nformat {format} 1.0\ncomment end_header\n{elements}end_header\n")
}

fn declare_vertices(count: usize) -> String {
    format!("element vertex {count}\nproperty float x\nproperty float y\nproperty float z\n")
}

fn format_list(items: &[i64]) -> String {
    items.iter().fold(items.len().to_string(), |text, item| format!("{text} {item}"))
}

fn format_text(vertices: &[[f64; 3]], element: &str, rows: &[Vec<i64>]) -> String {
    let list =
        format!("element {element} {}\nproperty list uchar int vertex_indices\n", rows.len());
    format_header("ascii", &(declare_vertices(vertices.len()) + &list))
        + &format_lines(vertices, |[x, y, z]| format!("{x} {y} {z}"))
        + &format_lines(rows, |row| format_list(row))
}

pub fn format_box() -> String {
    format_text(&CORNERS, "face", &QUADS.map(|quad| quad.map(i64::from).to_vec()))
}

/// Encodes the box with its faces first, and with ignored properties of many types.
pub fn encode_box(byte_order: ByteOrder) -> Vec<u8> {
    let elements = "element face 6\nproperty uint16 flags\nproperty list int ushort vertex_index\n\
        property list uchar float texcoord\nelement nothing 4000000000\nelement vertex 8\n\
        property short z\nproperty uchar red\nproperty double x\nproperty float32 y\n";
    let format = match byte_order {
        ByteOrder::LittleEndian => "binary_little_endian",
        ByteOrder::BigEndian => "binary_big_endian",
    };
    let mut bytes = format_header(format, elements).into_bytes();
    let mut write_value = |value: &[u8]| match byte_order {
        ByteOrder::BigEndian => bytes.extend(value.iter().rev()),
        ByteOrder::LittleEndian => bytes.extend(value),
    };
    for quad in QUADS {
        write_value(b"\n\n");
        write_value(&4i32.to_le_bytes());
        quad.iter().for_each(|&index| write_value(&(index as u16).to_le_bytes()));
        write_value(&[2]);
        write_value(&[0; 8]);
    }
    for [x, y, z] in CORNERS {
        write_value(&(z as i16 - 7).to_le_bytes());
        write_value(&[255]);
        write_value(&x.to_le_bytes());
        write_value(&(y as f32).to_le_bytes());
    }
    bytes
}

#[test]
fn binary_is_read_in_both_byte_orders() {
    for bytes in [ByteOrder::LittleEndian, ByteOrder::BigEndian].map(encode_box) {
        assert_box(&parse_mesh("ply", &bytes));
        assert_error_contains(try_parse_mesh("ply", &bytes[..bytes.len() - 1]), "truncated");
        let body_offset = bytes.len() - 6 * 23 - 8 * 15;
        for terminator in ["\r\n", "\r"] {
            let header = String::from_utf8_lossy(&bytes[..body_offset]).replace('\n', terminator);
            assert_box(&parse_mesh("ply", [header.as_bytes(), &bytes[body_offset..]].concat()));
        }
    }
}

#[test]
fn text_rows_may_span_lines_or_have_extra_values() {
    assert_box(&parse_mesh("ply", format_box()));
    assert_box(&parse_mesh("ply", format_box().replace("\n4 ", "\n4.0\n")));
    assert_box(&parse_mesh("ply", format_box().replace(" 3\n", " 3 255\n")));
}

#[test]
fn inconsistent_headers_are_rejected() {
    assert_error_contains(
        try_parse_mesh("ply", format_box().replace("face 6", "face 2000000000")),
        "truncated",
    );
    assert_error_contains(
        try_parse_mesh("ply", format_box().replace("float z", "float w")),
        "x, y and z",
    );
    assert_error_contains(
        try_parse_mesh("ply", format_box().replace("vertex_indices", "other")),
        "vertex_indices",
    );
}

#[test]
fn strips_restart_and_keep_their_winding() {
    let strips =
        QUADS.into_iter().flat_map(|[a, b, c, d]| [a.into(), b.into(), d.into(), c.into(), -1]);
    assert_box(&parse_mesh("ply", format_text(&CORNERS, "tristrips", &[strips.collect()])));
}

#[test]
fn vertices_without_faces_are_a_point_cloud() {
    assert_eq!(
        parse_mesh("ply", format_text(&CORNERS, "face", &[])),
        Mesh::from_points(&CORNERS).unwrap()
    );
}

#[test]
fn large_text_is_read_in_chunks() {
    let Grid { vertices, triangles } = build_grid(260);
    let rows: Vec<_> = triangles.iter().map(|triangle| triangle.map(i64::from).to_vec()).collect();
    let text = format_text(&vertices, "face", &rows);
    assert!(text.len() > 3 << 20);
    assert!(parse_mesh("ply", text) == Mesh::new(&vertices, triangles).unwrap());
}
