//! Models inside ZIP files.

use shapedb::archive::{Query, is_missing};

use super::files::*;
use super::fixture::*;
use crate::library::fixture::{format_obj, get_counts};

#[test]
fn members_are_indexed_refreshed_moved_and_pruned_like_files() {
    let [first, second, third] = [0, 1, 2].map(|shape| format_obj(shape).into_bytes());
    let members = [
        ("files/a.obj", &first[..]),
        (r"files\b.obj", &second),
        ("README.txt", b"text"),
        ("__MACOSX/._a.obj", b""),
    ];
    let library = create_library(&[("kit.ZIP", &encode_zip(&members)), ("loose.obj", &first)]);
    library.set_material("lib/kit.ZIP/files/a.obj", "steel");
    assert_eq!(get_counts(&library.prune(&["lib"])), [0, 0, 3, 0, 0]);
    let groups = library.archive.duplicates(None).unwrap().groups;
    assert!(
        groups[0][0].key.ends_with("loose.obj")
            && groups[0][1].key.ends_with("kit.ZIP/files/a.obj")
    );
    let query = Query::file(library.get_path("lib/kit.ZIP/files/b.obj")).unwrap();
    let hit = &library.archive.search(&query, 1).unwrap()[0];
    assert!(hit.key.ends_with("b.obj") && hit.score == 1.0 && !hit.is_missing);

    library.rename("lib/kit.ZIP", "lib/new.zip");
    assert_eq!(get_counts(&library.prune(&["lib"])), [0, 0, 1, 2, 0]);
    library.assert_models(&[
        ("lib/loose.obj", ""),
        ("lib/new.zip/files/a.obj", "steel"),
        ("lib/new.zip/files/b.obj", ""),
    ]);

    // A download in progress loses nothing.
    write_file(&library, "new.zip", &encode_zip(&members)[..100]);
    let report = library.prune(&["lib"]);
    assert_eq!((report.failed.len(), report.removed), (1, 0));

    write_file(&library, "new.zip", encode_zip(&[("files/a.obj", &third)]));
    assert!(is_missing(
        &library.archive.get_model(library.get_path("lib/new.zip/files/b.obj")).unwrap()
    ));
    assert_eq!(get_counts(&library.prune(&["lib/new.zip"])), [0, 1, 0, 0, 1]);
    library.rename("lib/new.zip", "other/kit.zip");
    library
        .archive
        .relocate(library.get_path("lib/new.zip"), library.get_path("other/kit.zip"))
        .unwrap();
    library.assert_models(&[("lib/loose.obj", ""), ("other/kit.zip/files/a.obj", "steel")]);
    assert_eq!(get_counts(&library.index(&["other/kit.zip/files/a.obj"])), [0, 0, 1, 0, 0]);
    assert_eq!(library.archive.remove(&[library.get_path("other/kit.zip")]).unwrap().0, 1);
}

#[test]
fn assembly_in_a_zip_file_finds_its_parts_there() {
    let assembly = format_step_assembly("top", &[("wedge", r"Parts\WEDGE.stp", &[0.0, 20.0])]);
    let wedge = format_step_part("wedge", &[("", build_wedge(14.0))]);
    let members = [("cad/top.stp", assembly.as_bytes()), ("cad/parts/wedge.stp", wedge.as_bytes())];
    let library = create_library(&[("kit.zip", &encode_zip(&members))]);
    let bill =
        library.archive.list_components(library.get_path("lib/kit.zip/cad/top.stp")).unwrap();
    assert_eq!(bill.rows[0].instance_count, 2);
    assert!(bill.rows[0].matching_files[0].ends_with("kit.zip/cad/parts/wedge.stp"));
    assert_eq!(get_counts(&library.index(&["lib"])), [0, 0, 2, 0, 0]);
}

#[test]
fn unsafe_members_are_refused_and_the_others_are_indexed() {
    let model = format_obj(0).into_bytes();
    let library = create_library(&[("loose.obj", &model)]);
    let inner = encode_zip(&[("a.obj", &model)]);
    let members = [
        ("encrypted.obj", &model[..]),
        ("../parent.obj", &model),
        ("/absolute.obj", &model),
        ("bomb.obj", &vec![b' '; 17 << 20]),
        ("inner.zip", &inner),
        ("valid.obj", &model),
    ];
    let mut bytes = encode_zip(&members);
    // Bit 0 of the flags, at offset 8 of a central directory header, marks an encrypted member.
    let header_offset = bytes.windows(4).enumerate().filter(|(_, window)| window == b"PK\x01\x02");
    let header_offset = header_offset.rev().nth(members.len() - 1).unwrap().0;
    bytes[header_offset + 8] |= 1;
    write_file(&library, "kit.zip", bytes);
    let report = library.index(&["lib"]);
    let expected =
        ["contains `..`", "is absolute", "200 times", "is encrypted", "inside a ZIP file"];
    assert_eq!(report.failed.len(), expected.len());
    for (failure, message) in report.failed.iter().zip(expected) {
        assert!(failure.cause.contains(message) && failure.key.contains("kit.zip/"), "{failure}");
    }
    library.assert_models(&[("lib/kit.zip/valid.obj", ""), ("lib/loose.obj", "")]);
}
