//! Components stay right as files and archives change.

use shapedb::archive::RetrainOptions;
use shapedb::{Archive, Database, Model, Scope};

use super::files::*;
use super::fixture::*;
use crate::library::fixture::{Library, get_counts, get_default_options};
use crate::shapes::build_soup;

/// Returns two plates that share the screw and the base plate, and the screw.
fn create_plates() -> (Library, shapedb::Mesh) {
    let screw = build_screw(16.0, 16);
    let first = encode_plate(&[&build_wedge(14.0), &screw, &screw]);
    let library = create_library(&[("a.stl", &first), ("b.stl", &encode_plate(&[&screw]))]);
    assert_eq!(count_components(&library.archive), 3);
    (library, build_soup(&screw))
}

#[test]
fn component_is_removed_with_the_last_assembly_that_uses_it() {
    let (library, screw) = create_plates();
    library.set_material("lib/a.stl", "steel");
    write_file(&library, "a.stl", encode_plate(&[&build_screw(16.0, 16); 3]));
    library.index(&["lib"]);
    assert_eq!(count_components(&library.archive), 2);
    assert_eq!(count_uses(&library.archive, &screw), ["3 a.stl", "1 b.stl"]);

    library.rename("lib", "new");
    library.archive.relocate(library.get_path("lib"), library.get_path("new")).unwrap();
    library.assert_models(&[("new/a.stl", "steel"), ("new/b.stl", "")]);
    library.delete("new/a.stl");
    assert_eq!(get_counts(&library.prune(&["new"])), [0, 0, 1, 0, 1]);
    assert_eq!(count_uses(&library.archive, &screw), ["1 b.stl"]);
    library.archive.remove(&[library.get_path("new")]).unwrap();
    assert_eq!(count_components(&library.archive), 0);
}

#[test]
fn merge_stores_a_shared_shape_once_and_copies_only_used_components() {
    let (library, screw) = create_plates();
    let shards = ["a", "b"].map(|name| {
        let shard = Archive::new(library.get_path(name));
        shard
            .index(&[library.get_path(&format!("lib/{name}.stl"))], &get_default_options())
            .unwrap();
        shard.snapshot().unwrap()
    });
    let merged = Archive::new(library.get_path("merged"));
    assert_eq!(merged.merge(&shards).unwrap(), 2);
    assert_eq!(count_components(&merged), 3);
    let ends = [-16.0, 3.0].map(|z| z * glam::DVec3::Z);
    let expected = ends.map(|end| create_pose(0).transform_point3(end));
    assert_poses(&find_uses(&merged, &screw)[1], ends, &[expected], 1e-3);

    let partial = Archive::new(library.get_path("partial"));
    let key = library.get_path("lib/b.stl").display().to_string();
    partial.merge_keys(&[library.archive.snapshot().unwrap()], &[key]).unwrap();
    assert_eq!(count_components(&partial), 2);
}

#[test]
fn export_backup_and_retraining_keep_components() {
    let (library, screw) = create_plates();
    let mut export = Vec::new();
    library.archive.snapshot().unwrap().export(&mut export).unwrap();
    Database::import(library.get_path("imported"), &export[..]).unwrap();
    library.archive.database().unwrap().backup(library.get_path("backup")).unwrap();
    assert_eq!(library.archive.retrain(&RetrainOptions::default()).unwrap().models, 2);
    library.archive.database().unwrap().compact().unwrap();
    for name in ["imported", "backup", "db"] {
        let archive = Archive::open(library.get_path(name)).unwrap();
        assert_eq!(Database::verify(archive.path()).unwrap().models, 2);
        assert_eq!(count_uses(&archive, &screw), ["2 a.stl", "1 b.stl"], "{name}");
        let similar =
            archive.search_components(&build_soup(&build_screw(18.0, 16)).into(), 1).unwrap();
        assert_eq!((&*similar[0].component, similar[0].instance_count), ("body 2", 2), "{name}");
    }
}

#[test]
fn upgrade_adds_named_components_and_keeps_user_data() {
    let screw = build_screw(16.0, 16);
    let objects = [0, 1].map(|index| ("screw", transform_triangles(&screw, create_pose(index))));
    let library = create_library(&[
        ("a.obj", format_obj("o", &objects).as_bytes()),
        ("b.stl", &encode_plate(&[&screw])),
    ]);
    // Store the models as the first release did.
    let mut transaction = library.archive.database().unwrap().write().unwrap();
    let snapshot = transaction.base_snapshot().clone();
    for key in snapshot.with_scope(Scope::Internal).keys().unwrap() {
        transaction.remove(key).unwrap();
    }
    for model in snapshot.models().map(Result::unwrap) {
        let mut attributes = model.attributes().clone();
        attributes.remove("_instance_count").unwrap();
        let old_model =
            Model::from(model.read_features("pod").unwrap()).with_attributes(attributes);
        transaction
            .put(model.key(), old_model.with_blob("mesh", model.blob("mesh").unwrap().unwrap()))
            .unwrap();
    }
    transaction.commit().unwrap();
    library.set_material("lib/a.obj", "steel");
    let error = library.archive.list_components(library.get_path("lib/a.obj")).unwrap_err();
    assert!(error.to_string().contains("shapedb upgrade"));

    library.delete("lib/b.stl");
    assert_eq!(library.archive.upgrade().unwrap().upgraded, 2);
    assert_eq!(list_rows(&library, "lib/a.obj"), ["2 screw"]);
    assert_eq!(count_uses(&library.archive, &build_soup(&screw)), ["2 a.obj", "1 b.stl"]);
    assert_eq!(count_components(&library.archive), 2);
    library.assert_models(&[("lib/a.obj", "steel"), ("lib/b.stl", "")]);
    assert_eq!(library.archive.upgrade().unwrap().upgraded, 0);
}

#[test]
fn part_files_refresh_their_assemblies_and_incomplete_ones_are_no_duplicates() {
    let format_wedge = |height| format_step_part("wedge", &[("", build_wedge(height))]);
    let assembly = format_step_assembly(
        "top",
        &[("wedge", "wedge.stp", &[0.0, 20.0]), ("pin", "pin.stp", &[50.0])],
    );
    let library = create_library(&[
        ("top.stp", assembly.as_bytes()),
        ("copy.stp", assembly.as_bytes()),
        ("wedge.stp", format_wedge(14.0).as_bytes()),
    ]);
    let report = library.index(&["lib"]);
    assert_eq!((get_counts(&report), report.partial.len()), ([0, 0, 3, 0, 0], 2));
    assert!(report.partial[0].cause.contains("\"pin.stp\""));
    assert_eq!(list_rows(&library, "lib/top.stp"), ["2 top/wedge"]);
    assert_eq!(library.archive.duplicates(None).unwrap().groups.len(), 0);

    write_file(&library, "pin.stp", "not a model");
    assert!(
        library.index(&["lib"]).partial[0].cause.contains("\"pin.stp\": the file does not begin")
    );
    write_file(&library, "pin.stp", format_step_part("pin", &[("", build_screw(16.0, 12))]));
    let report = library.index(&["lib"]);
    assert_eq!((get_counts(&report), report.partial.len()), ([1, 2, 1, 0, 0], 0));
    assert_eq!(library.archive.duplicates(None).unwrap().groups.len(), 1);

    write_file(&library, "wedge.stp", format_wedge(17.0));
    assert_eq!(get_counts(&library.index(&["lib/top.stp"])), [0, 1, 0, 0, 0]);
    let uses = count_uses(&library.archive, &build_soup(&build_wedge(17.0)));
    assert_eq!(uses, ["2 top.stp"]);
}
