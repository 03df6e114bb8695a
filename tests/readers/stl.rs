//! STL, text and binary.

use super::*;

pub fn format_text(vertices: &[[f64; 3]], triangles: &[[u32; 3]]) -> String {
    let facets = format_lines(triangles, |triangle| {
        let positions = triangle.map(|index| vertices[index as usize]);
        let vertex_lines = format_lines(positions, |[x, y, z]| format!("vertex {x} {y} {z}"));
        format!("facet normal 0 0 0\nouter loop\n{vertex_lines}endloop\nendfacet")
    });
    format!("solid part\n{facets}endsolid part\n")
}

pub fn encode_binary(
    vertices: &[[f64; 3]],
    triangles: &[[u32; 3]],
    declared_count: usize,
) -> Vec<u8> {
    let mut bytes = format!("{:80}", "solid part\nfacet vertex").into_bytes();
    bytes.extend((declared_count as u32).to_le_bytes());
    for triangle in triangles {
        bytes.extend([0; 12]);
        let values = triangle.iter().flat_map(|&index| vertices[index as usize]);
        bytes.extend(values.flat_map(|value| (value as f32).to_le_bytes()));
        bytes.extend([0xFF; 2]);
    }
    bytes
}

fn encode_box(declared_count: usize) -> Vec<u8> {
    encode_binary(&CORNERS, &box_triangles(), declared_count)
}

#[test]
fn text_variants_of_exporters_are_read() {
    let text = format_text(&CORNERS, &box_triangles());
    for text in [
        text.to_uppercase(),
        text.replace('\n', " "),
        text.replace("part", "a vertex facet part"),
        text.replace("part", &"\0".repeat(90)),
        text.replace("end", "end "),
        text.replace("normal 0 0 0", "normal -1.#IND00 nan 0"),
        text.replace("endsolid part\n", ""),
        text.replace("endfacet\n", "endfacet\nendsolid\nsolid next\ncolor 1 0 0\n"),
        text.replacen("vertex 0", "vertex -0", 3),
    ] {
        let mesh = parse_mesh("stl", text);
        assert_box(&mesh);
        assert_eq!(mesh.local_vertices().len(), 8);
    }
    assert_error_contains(
        try_parse_mesh("stl", &text[..text.rfind("vertex").unwrap()]),
        "truncated",
    );
    assert_error_contains(
        try_parse_mesh("stl", text.replacen("vertex 0 0 0\n", "", 1)),
        "fewer than three",
    );
}

#[test]
fn binary_tolerates_low_counts_and_padding_but_not_truncation() {
    for declared_count in [12, 0, 5] {
        assert_box(&parse_mesh("stl", encode_box(declared_count)));
    }
    for padding in [&[0; 50][..], &[b' '; 100], b"endsolid"] {
        assert_eq!(
            parse_mesh("stl", [&encode_box(12), padding].concat()),
            parse_mesh("stl", encode_box(12))
        );
    }
    assert_error_contains(try_parse_mesh("stl", encode_box(2_000_000_000)), "12 of its 2000000000");
}

#[test]
fn large_files_are_welded_across_chunks_with_any_thread_count() {
    let Grid { vertices, triangles } = build_grid(150);
    let expected = Mesh::new(&vertices, triangles.clone()).unwrap();
    let bytes = encode_binary(&vertices, &triangles, triangles.len());
    let mesh = parse_mesh("stl", &bytes);
    assert_eq!(mesh.local_vertices().len(), vertices.len());
    assert!(collect_triangles(&mesh) == collect_triangles(&expected));
    for thread_count in [1, 3] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        assert!(pool.install(|| parse_mesh("stl", format_text(&vertices, &triangles))) == mesh);
    }
}
