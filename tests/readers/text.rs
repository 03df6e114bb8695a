//! OFF and OBJ, and the behaviour that all text formats share.

use shapedb::random::Random;

use super::*;

pub fn format_off() -> String {
    let vertices = format_lines(CORNERS, |[x, y, z]| format!("{x} {y} {z}"));
    format!(
        "OFF\n8 6 12\n{vertices}{}",
        format_lines(QUADS, |[a, b, c, d]| format!("4 {a} {b} {c} {d}"))
    )
}

fn format_obj_vertices() -> String {
    format_lines(CORNERS, |[x, y, z]| format!("v {x} {y} {z}"))
}

fn format_obj_faces(format_index: impl Fn(u32) -> String) -> String {
    format_lines(QUADS, |quad| format!("f {}", quad.map(&format_index).join(" ")))
}

pub fn format_obj() -> String {
    format_obj_vertices() + &format_obj_faces(|index| (index + 1).to_string())
}

pub fn format_xyz(separator: &str) -> String {
    format_lines(CORNERS, |point| point.map(|value| value.to_string()).join(separator))
}

fn encode_utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn encoding_whitespace_and_number_notation_do_not_change_the_mesh() {
    let stl = stl::format_text(&CORNERS, &box_triangles());
    let files = [
        ("off", format_off()),
        ("obj", format_obj()),
        ("xyz", format_xyz(" ")),
        ("stl", stl),
        ("ply", ply::format_box()),
    ];
    for (extension, text) in files {
        let variants: [Vec<u8>; 12] = [
            text.replace('\n', "\r\n").into(),
            text.replace('\n', "\r").into(),
            text.replace('\n', " \n\n\t").into(),
            text.replace(' ', " \t ").into(),
            text.replace("1.5", "1,5").into(),
            text.replace("1.5", "+15E-1").into(),
            text.replace("1.5", "0.15D+01").into(),
            text.trim_end().into(),
            format!("\u{feff}{text}").into(),
            format!("{text}\x1a\0\0").into(),
            encode_utf16(&text, u16::to_le_bytes),
            encode_utf16(&text, u16::to_be_bytes),
        ];
        for variant in variants {
            assert_eq!(
                parse_mesh(extension, &variant),
                parse_mesh(extension, &text),
                "{}",
                variant.escape_ascii()
            );
        }
    }
}

#[test]
fn off_header_variants_and_colours_are_accepted() {
    for header in ["OFF8 6 12", "8 6", "# a\nOFF # b\n\n8 6 0", "nOFF\n3\n8 6 0", "OFF\n8\n6\n12"] {
        assert_box(&parse_mesh("off", format_off().replace("OFF\n8 6 12", header)));
    }
    assert_box(&parse_mesh(
        "off",
        format_off().replace('\n', " 9 9 9 1\n").replace("OFF 9 9 9 1", "COFF"),
    ));
    assert_box(&parse_mesh("off", format_off().replace("\n4 ", "\n4\n")));
    let homogeneous = parse_mesh("off", "4OFF\n3 1 0\n0 0 0 1\n4 0 0 2\n0 9 0 3\n3 0 1 2\n");
    assert_near(homogeneous.area(), 3.0, 1e-6);
}

#[test]
fn binary_off_is_read() {
    let vertices = CORNERS.as_flattened().iter().map(|&value| (value as f32).to_bits());
    let faces = QUADS.into_iter().flat_map(|[a, b, c, d]| [4, a, b, c, d, 1, 77]);
    let words = [8, 6, 0].into_iter().chain(vertices).chain(faces).flat_map(u32::to_be_bytes);
    assert_box(&parse_mesh(
        "off",
        b"OFF BINARY\n".iter().copied().chain(words).collect::<Vec<_>>(),
    ));
}

#[test]
fn obj_index_notations_are_read_and_other_statements_ignored() {
    for text in [
        format_obj_vertices() + &format_obj_faces(|index| format!("{}/1/2", index + 1)),
        format_obj_vertices() + &format_obj_faces(|index| format!("{}//2", i64::from(index) - 8)),
        format_obj_vertices() + &format_obj_faces(|index| format!("{} \\\r\n", index + 1)),
        format_obj_faces(|index| (index + 1).to_string()) + &format_obj_vertices(),
        format!(
            "mtllib C:\\a\\\nvn 1.#QNAN 0 0\ng f 1 2\n{}v 99 99 99\nl 1 9\nf 1 9\n",
            format_obj()
        ),
        format_obj().replace('\n', "# note\n"),
    ] {
        assert_box(&parse_mesh("obj", text));
    }
    assert_eq!(parse_mesh("obj", format_obj_vertices()), Mesh::from_points(&CORNERS).unwrap());
}

#[test]
fn large_obj_keeps_order_and_relative_indices_across_chunks() {
    let Grid { vertices, triangles } = build_grid(250);
    let mut text = String::new();
    let mut written_count = 0;
    for triangle in &triangles {
        while written_count <= *triangle.iter().max().unwrap() as usize {
            let [x, y, z] = vertices[written_count];
            text += &format!("v {x} {y} {z}\n");
            written_count += 1;
        }
        let [a, b, c] = triangle.map(|index| i64::from(index) - written_count as i64);
        text += &format!("f {a} \\\n {b} \\\n {c}\n");
    }
    assert!(text.len() > 3 << 20);
    assert!(parse_mesh("obj", &text) == Mesh::new(&vertices, triangles).unwrap());
    let line_number = text.lines().count() + 1;
    assert_error_contains(
        try_parse_mesh("obj", text + "v 1 2 x\n"),
        &format!("line {line_number}: expected a number"),
    );
}

#[test]
fn concave_polygons_keep_their_area_and_winding_far_from_the_origin() {
    let mut random = Random::new(1);
    for count in 4..150 {
        let normal = DVec3::new(random.normal(), random.normal(), random.normal()).normalize();
        let (u, v) = normal.any_orthonormal_pair();
        let step = std::f64::consts::TAU / count as f64;
        let radii: Vec<f64> = (0..count).map(|_| 0.1 + random.next_f64()).collect();
        let area = (0..count)
            .map(|index| radii[index] * radii[(index + 1) % count] * step.sin() / 2.0)
            .sum();
        let vertices = format_lines(0..count, |index| {
            let (sin, cos) = (step * index as f64).sin_cos();
            let point = DVec3::splat(5e6) + (u * cos + v * sin) * radii[index];
            format!("{} {} {}", point.x, point.y, point.z)
        });
        let polygon = format_lines(0..count, |index| index.to_string());
        let mesh = parse_mesh("off", format!("OFF {count} 1 0\n{vertices}{count} {polygon}"));
        assert_near(mesh.area(), area, 1e-5);
        let signed_areas = collect_triangles(&mesh)
            .into_iter()
            .map(|[a, b, c]| (b - a).cross(c - a).dot(u.cross(v)));
        assert_near(signed_areas.sum::<f64>() / 2.0, area, 1e-5);
    }
}

#[test]
fn latin1_names_and_comments_are_ignored() {
    let stl = stl::format_text(&CORNERS, &box_triangles());
    for (extension, text, marker, replacement) in [
        ("off", format_off(), "OFF\n", "OFF\n# Größe\n"),
        ("obj", format_obj(), "v ", "o Größe é\nv "),
        ("xyz", format_xyz(" "), "0", "Größe in µm\n# é\n0"),
        ("stl", stl, "solid", "solid Größe é"),
        ("ply", ply::format_box(), "element", "comment Größe é\nelement"),
    ] {
        let edited = text.replacen(marker, replacement, 1);
        let latin1: Vec<u8> = edited.chars().map(|character| character as u8).collect();
        assert!(str::from_utf8(&latin1).is_err());
        assert_eq!(parse_mesh(extension, latin1), parse_mesh(extension, &text), "{extension}");
    }
}

#[test]
fn binary_ply_body_is_not_decoded_as_text() {
    assert_box(&parse_mesh(
        "ply",
        ["\u{feff}".as_bytes(), &ply::encode_box(ply::ByteOrder::BigEndian)].concat(),
    ));
}

#[test]
fn malformed_text_is_rejected_with_the_cause() {
    for (extension, text, cause) in [
        ("off", "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 3\n", "vertex 3 of only 3"),
        ("off", "OFF\n4000000000 4000000000 0\n0 0 0\n", "truncated"),
        (
            "off",
            "OFF\r\n3 1 0\r\n0 0 0\r\n1 \x7f 0\r\n",
            "line 4: expected a number, found \"\\u{7f}\"",
        ),
        ("off", "OFF\n3 1 0\n0 0 0\n1 0 0\n2 0 0\n3 0 1 2\n", "zero area"),
        ("obj", "v 0 0 0\nv 1 0 nan\nv 0 1 0\nv 1 1 0\nf 1 2 3 4\n", "not a finite number"),
        ("obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 4\n", "vertex 4 of only 3"),
        ("obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 0 1 2\n", "counting from 1"),
        ("obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf -1 -2 -4\n", "past the first vertex"),
        ("obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\nf 1 2", "truncated"),
        ("obj", "v 0 0 0\nv 1 0 0\nsurf 0 1 0 1 1 2\n", "free-form"),
        ("xyz", "1 2\n3 4\n", "line 1: expected three numbers"),
        ("xyz", "1 2 3\n4 5 6\n7 8", "line 3: expected three numbers"),
        ("xyz", "2\nhydrogen\nH 0 0 0\nH 0 0 0.74\n", "molecule"),
        ("xyz", "nan nan nan\n", "finite"),
    ] {
        assert_error_contains(try_parse_mesh(extension, text), cause);
    }
}
