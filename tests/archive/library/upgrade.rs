//! Archives that an earlier release or reader wrote.

use std::fs;

use shapedb::archive::{MESH_BLOB, load_mesh};
use shapedb::{Model, Region};

use super::fixture::{Library, get_counts};

fn write_points(library: &Library, name: &str, height: u32) {
    let rows =
        (0..400).map(|index| format!("{} {} {}\n", index % 20, index / 20, index * index % height));
    fs::write(library.get_path(name), rows.collect::<String>()).unwrap();
}

#[test]
fn a_rename_that_an_old_archive_holds_twice_is_combined() {
    let library = Library::new(&[("lib/a.obj", 0, "brass"), ("lib/b.obj", 1, "")]);
    library.rename("lib/a.obj", "lib/c.obj");
    std::thread::sleep(std::time::Duration::from_millis(25));
    library.add_duplicate_model("lib/c.obj");
    library.downgrade();
    let report = library.prune(&["lib"]);
    if library.has_birth_times() {
        library.assert_models(&[("lib/c.obj", "brass"), ("lib/b.obj", "")]);
    } else {
        assert_eq!(report.kept.len(), 1);
    }
}

#[test]
fn unchanged_files_of_a_corrected_reader_are_read_again() {
    let library = Library::new(&[("lib/a.obj", 0, "")]);
    write_points(&library, "lib/misread.xyz", 7);
    write_points(&library, "lib/same.xyz", 11);
    library.index(&["lib"]);
    let get_model = |name| library.archive.get_model(library.get_path(name)).unwrap();
    let correct = get_model("lib/misread.xyz");
    let wrong = get_model("lib/a.obj");
    let misread = Model::from(wrong.encoded().unwrap())
        .with_attributes(correct.attributes().clone())
        .with_blob(MESH_BLOB, wrong.blob(MESH_BLOB).unwrap().unwrap());
    let mut transaction = library.archive.database().unwrap().write().unwrap();
    transaction.put(correct.key(), misread).unwrap();
    // Encoding the model again would make this region stale.
    transaction
        .put_region(get_model("lib/same.xyz").key(), "set", &Region::features([0, 1]))
        .unwrap();
    transaction.commit().unwrap();
    library.set_material("lib/misread.xyz", "brass");
    library.downgrade();

    assert_eq!(get_counts(&library.index(&["lib"])), [0, 1, 2, 0, 0]);
    let corrected = get_model("lib/misread.xyz");
    assert!(load_mesh(&corrected).unwrap().is_point_cloud());
    assert!(corrected.encoded().unwrap() == correct.encoded().unwrap());
    assert_eq!(corrected.attributes()["material"], "brass".into());
    assert!(!corrected.read_region("brass").unwrap().stale);
    assert!(!get_model("lib/same.xyz").read_region("set").unwrap().stale);
    let generation = library.archive.snapshot().unwrap().generation();
    library.index(&["lib"]);
    assert_eq!(library.archive.snapshot().unwrap().generation(), generation);
}

#[test]
fn point_clouds_of_the_first_release_are_read_again_in_every_format() {
    let library = Library::new(&[("lib/a.obj", 0, "")]);
    let rows: Vec<_> = (0..400)
        .map(|index| format!("{} {} {}\n", index % 20, index / 20, index * index % 7))
        .collect();
    let ply_header = "ply\nformat ascii 1.0\nelement vertex 400\n\
                      property float x\nproperty float y\nproperty float z\nend_header\n";
    let files = [
        ("lib/scan.obj", format!("v {}", rows.join("v "))),
        ("lib/scan.off", format!("OFF\n400 0 0\n{}", rows.concat())),
        ("lib/scan.ply", format!("{ply_header}{}", rows.concat())),
    ];
    for (name, text) in &files {
        fs::write(library.get_path(name), text).unwrap();
    }
    library.index(&["lib"]);
    let get_model = |name: &str| library.archive.get_model(library.get_path(name)).unwrap();
    let correct = get_model("lib/scan.ply");
    let wrong = get_model("lib/a.obj");
    for (name, _) in &files {
        let model = get_model(name);
        let misread = Model::from(wrong.encoded().unwrap())
            .with_attributes(model.attributes().clone())
            .with_blob(MESH_BLOB, wrong.blob(MESH_BLOB).unwrap().unwrap());
        let mut transaction = library.archive.database().unwrap().write().unwrap();
        transaction.put(model.key(), misread).unwrap();
        transaction.commit().unwrap();
        library.set_material(name, "brass");
    }
    library.downgrade();

    assert_eq!(get_counts(&library.index(&["lib"])), [0, 3, 1, 0, 0]);
    for (name, _) in &files {
        let corrected = get_model(name);
        assert_eq!(load_mesh(&corrected).unwrap(), load_mesh(&correct).unwrap());
        assert_eq!(corrected.attributes()["material"], "brass".into());
        assert!(!corrected.read_region("brass").unwrap().stale);
    }
    assert_eq!(get_counts(&library.index(&["lib"])), [0, 0, 4, 0, 0]);
}

#[test]
fn parse_errors_are_cached_and_the_first_releases_entries_are_discarded() {
    let library = Library::new(&[("lib/a.obj", 0, "")]);
    let edit_properties = |edit: fn(&mut shapedb::Attributes)| {
        let mut transaction = library.archive.database().unwrap().write().unwrap();
        transaction.update_properties(edit).unwrap();
        transaction.commit().unwrap();
    };
    edit_properties(|properties| {
        drop(properties.insert("archive.refused.0".into(), "too slow".into()))
    });
    fs::write(library.get_path("lib/empty.stl"), "").unwrap();
    assert_eq!(library.index(&["lib"]).failed[0].cause, "the file is empty");
    assert!(!library.archive.snapshot().unwrap().properties().contains_key("archive.refused.0"));
    edit_properties(|properties| {
        let entries =
            properties.iter_mut().filter(|(name, _)| name.starts_with("archive.failure."));
        entries.for_each(|(_, cause)| *cause = "cached".into());
    });
    assert_eq!(library.index(&["lib"]).failed[0].cause, "cached");
    assert_eq!(library.index(&["lib/empty.stl"]).failed[0].cause, "the file is empty");
}

#[test]
fn the_time_of_modification_is_in_whole_seconds_of_utc() {
    let library = Library::new(&[("lib/a.obj", 0, "")]);
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_millis(951_782_400_999);
    fs::File::open(library.get_path("lib/a.obj")).unwrap().set_modified(time).unwrap();
    library.index(&["lib"]);
    let model = library.archive.get_model(library.get_path("lib/a.obj")).unwrap();
    assert_eq!(model.attributes()["modified"], "2000-02-29T00:00:00Z".into());
}
