//! Compression, line wrapping and malformed text.

use std::io::{Cursor, Write};

use super::builder::StepBuilder;
use crate::*;

fn write_box() -> String {
    let mut builder = StepBuilder::default();
    let solid = builder.add_box();
    builder.finish_part(&[&solid])
}

fn compress_gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn compress_zip(names: &[&str], text: &str) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in names {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn compressed_files_are_read() {
    let text = write_box();
    assert_box(&parse_mesh("stpZ", compress_gzip(&text)));
    assert_box(&parse_mesh("stp", compress_gzip(&text)));
    assert_box(&parse_mesh("stpz", compress_zip(&["readme.txt", "part.STEP"], &text)));
    assert_box(&parse_mesh("stpz", compress_zip(&["part"], &text)));
    assert_error_contains(
        try_parse_mesh("stpz", compress_zip(&["a.stp", "b.stp"], &text)),
        "has 2 STEP files",
    );
    assert_error_contains(
        try_parse_mesh("stpz", &compress_gzip(&text)[..200]),
        "compressed data is corrupt",
    );
}

#[test]
fn decompression_has_an_expansion_limit() {
    let text = write_box() + &" ".repeat(4 << 20);
    assert_error_contains(
        try_parse_mesh("stpz", compress_gzip(&text)),
        "200 times the compressed size",
    );
    assert_error_contains(
        try_parse_mesh("stpz", compress_zip(&["a.stp"], &text)),
        "200 times the compressed size",
    );
}

#[test]
fn lines_can_wrap_inside_any_token() {
    let text = write_box().replace('\n', "");
    for width in [1, 7, 72] {
        let lines: Vec<&[u8]> = text.as_bytes().chunks(width).collect();
        assert_box(&parse_mesh("step", lines.join(&b"\r\n"[..])));
    }
}

#[test]
fn names_do_not_affect_geometry() {
    for name in ["'it''s'", "'plumber's clamp'", "'a;b /* (#1'", "/* it's */ 'é' /* ; */", "$"] {
        assert_box(&parse_mesh(
            "step",
            write_box().replace("POLY_LOOP(''", &format!("poly_loop({name}")),
        ));
    }
    assert_box(&parse_mesh("step", write_box().replace("'part','part'", "'pipe 5'','pipe")));
}

#[test]
fn incomplete_text_is_rejected() {
    let text = write_box();
    assert_error_contains(
        try_parse_mesh("step", &text[..text.rfind("ENDSEC").unwrap()]),
        "truncated",
    );
    assert_error_contains(
        try_parse_mesh("step", text.replacen("POLY_LOOP('',(", "POLY_LOOP('',(?", 1)),
        "POLY_LOOP #5",
    );
    let nested = format!("POLY_LOOP('',{}", "(".repeat(100_000));
    assert_error_contains(
        try_parse_mesh("step", text.replacen("POLY_LOOP('',", &nested, 1)),
        "POLY_LOOP #5",
    );
}
