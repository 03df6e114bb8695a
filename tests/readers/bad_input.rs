//! Format detection, and files that are corrupted or are not models.

use std::fs;

use shapedb::mesh::Format;
use shapedb::random::Random;

use super::*;

#[test]
fn extensions_select_formats_in_any_letter_case() {
    let get_format_name = |path| Format::from_path(Path::new(path)).map(Format::name);
    let paths =
        ["a.OFF", "a.obj", "a.b.Stl", "a.ply", "a.xyz", "a.GLB", "a.gltf", "a.3MF", "a.stp"];
    let expected_names = ["off", "obj", "stl", "ply", "xyz", "gltf", "gltf", "3mf", "step"];
    assert_eq!(paths.map(get_format_name), expected_names.map(Some));
    assert_eq!(["stl", "a.stl.txt"].map(get_format_name), [None; 2]);
}

#[test]
fn non_model_files_are_diagnosed() {
    for extension in ["off", "obj", "stl", "ply", "xyz", "pcd", "e57", "glb", "3mf", "step"] {
        assert_error_contains(try_parse_mesh(extension, ""), "empty");
        assert_error_contains(
            try_parse_mesh(extension, "version https://git-lfs.github.com/spec/v1\n"),
            "Git LFS",
        );
        assert_error_contains(
            try_parse_mesh(extension, "<!DOCTYPE html>\n<p>Not found"),
            "web page",
        );
    }
}

#[test]
fn only_regular_files_of_bounded_size_are_opened() {
    let temporary = tempfile::tempdir().unwrap();
    let directory = temporary.path();
    assert!(matches!(Mesh::read(directory.join("missing.stl")), Err(Error::Io { .. })));
    fs::create_dir(directory.join("directory.stl")).unwrap();
    assert_error_contains(Mesh::read(directory.join("directory.stl")), "not a regular file");
    fs::write(directory.join("notes.txt"), "").unwrap();
    assert_error_contains(Mesh::read(directory.join("notes.txt")), "extension");
    #[cfg(unix)]
    {
        fs::File::create(directory.join("sparse.stl")).unwrap().set_len(5 << 30).unwrap();
        assert_error_contains(Mesh::read(directory.join("sparse.stl")), "limit of 4 GiB");
        let status = std::process::Command::new("mkfifo").arg(directory.join("pipe.stl")).status();
        assert!(status.unwrap().success());
        assert_error_contains(Mesh::read(directory.join("pipe.stl")), "not a regular file");
    }
}

#[test]
fn corrupted_files_give_a_printable_error_or_a_valid_mesh() {
    let files: [(&str, Vec<u8>); 17] = [
        ("off", text::format_off().into()),
        ("obj", text::format_obj().into()),
        ("xyz", text::format_xyz(",").into()),
        ("stl", stl::format_text(&CORNERS, &box_triangles()).into()),
        ("stl", stl::encode_binary(&CORNERS, &box_triangles(), 12)),
        ("ply", ply::format_box().into()),
        ("ply", ply::encode_box(ply::ByteOrder::BigEndian)),
        ("glb", gltf::encode_glb(&gltf::build_document())),
        ("glb", fs::read(get_sample_path("draco.glb")).unwrap()),
        ("glb", fs::read(get_sample_path("meshopt.glb")).unwrap()),
        ("pcd", pcd::format_ascii().into()),
        ("pcd", pcd::encode_binary()),
        ("pcd", pcd::encode_compressed(0..5)),
        ("e57", e57::encode_scans(|xml| xml)),
        ("3mf", threemf::encode_box()),
        ("step", step::format_faceted_box(0).into()),
        ("step", fs::read(get_sample_path("sheet.step")).unwrap()),
    ];
    let mut random = Random::new(3);
    for (extension, file) in files {
        for _ in 0..300 {
            let mut bytes = file.clone();
            let offset = random.next_below(file.len());
            match random.next_below(4) {
                0 => bytes.truncate(offset),
                1 => _ = bytes.remove(offset),
                2 => bytes[offset] = random.next_u64() as u8,
                _ => bytes[offset] = file[random.next_below(file.len())],
            }
            match try_parse_mesh(extension, bytes) {
                Ok(mesh) => assert!(Mesh::from_bytes(&mesh.to_bytes()).unwrap() == mesh),
                Err(error) => assert!(!error.to_string().contains(char::is_control), "{error:?}"),
            }
        }
    }
}
