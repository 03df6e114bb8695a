//! Moved and renamed files keep their user data, and no other file gets it.

use shapedb::archive::{Query, load_mesh};
use shapedb::random::Random;

use super::fixture::{Library, get_counts};

type MoveFunction = fn(&Library, &str, &str);
const MOVE_FUNCTIONS: [MoveFunction; 2] = [Library::rename, Library::move_by_copying];

#[test]
fn a_renamed_file_keeps_its_user_data_with_or_without_pruning() {
    for move_file in MOVE_FUNCTIONS {
        let library = Library::new(&[("lib/a.obj", 0, "brass"), ("lib/b.obj", 1, "")]);
        move_file(&library, "lib/a.obj", "lib/sub/c.obj");
        assert_eq!(get_counts(&library.index(&["lib"])), [0, 0, 1, 1, 0]);
        assert_eq!(get_counts(&library.prune(&["lib"])), [0, 0, 2, 0, 0]);
        library.assert_models(&[("lib/sub/c.obj", "brass"), ("lib/b.obj", "")]);
        move_file(&library, "lib/sub/c.obj", "lib/d.obj");
        library.write("lib/sub/e.obj", 2);
        assert_eq!(get_counts(&library.prune(&["lib"])), [1, 0, 1, 1, 0]);
        library.assert_models(&[("lib/d.obj", "brass"), ("lib/b.obj", ""), ("lib/sub/e.obj", "")]);
    }
}

#[test]
fn a_move_to_another_directory_is_followed_in_either_order_of_runs() {
    for move_file in MOVE_FUNCTIONS {
        for runs in [["lib", "other"], ["other", "lib"]] {
            let library = Library::new(&[("lib/a.obj", 0, "brass"), ("lib/b.obj", 1, "")]);
            move_file(&library, "lib/a.obj", "other/a.obj");
            runs.iter().for_each(|directory| drop(library.prune(&[directory])));
            library.assert_models(&[("other/a.obj", "brass"), ("lib/b.obj", "")]);
        }
    }
}

#[test]
fn identical_files_are_told_apart_by_name_and_relative_path() {
    let library = Library::new(&[
        ("lib/brass/washer.obj", 0, "brass"),
        ("lib/nylon/washer.obj", 0, "nylon"),
        ("lib/a.obj", 0, "steel"),
        ("lib/b.obj", 0, "copper"),
    ]);
    library.move_by_copying("lib/brass/washer.obj", "lib/z/brass/washer.obj");
    library.move_by_copying("lib/nylon/washer.obj", "lib/y/nylon/washer.obj");
    library.move_by_copying("lib/b.obj", "lib/x/b.obj");
    library.delete("lib/a.obj");
    assert_eq!(get_counts(&library.prune(&["lib"])), [0, 0, 0, 3, 1]);
    library.assert_models(&[
        ("lib/z/brass/washer.obj", "brass"),
        ("lib/y/nylon/washer.obj", "nylon"),
        ("lib/x/b.obj", "copper"),
    ]);
}

#[test]
fn an_ambiguous_move_keeps_the_data_until_the_user_resolves_it() {
    let library = Library::new(&[("lib/a.obj", 0, "brass"), ("lib/b.obj", 0, "nylon")]);
    library.move_by_copying("lib/a.obj", "lib/d.obj");
    library.move_by_copying("lib/b.obj", "lib/c.obj");
    for _ in 0..2 {
        let report = library.prune(&["lib"]);
        assert_eq!((report.kept.len(), report.moved, report.removed), (2, 0, 0));
        library.write("lib/c.obj", 1);
    }
    let old_models = [("lib/a.obj", "brass"), ("lib/b.obj", "nylon")];
    library.assert_models(&[old_models, [("lib/c.obj", ""), ("lib/d.obj", "")]].concat());
    library.archive.relocate(library.get_path("lib/a.obj"), library.get_path("lib/d.obj")).unwrap();
    library.assert_models(&[("lib/d.obj", "brass"), ("lib/b.obj", "nylon"), ("lib/c.obj", "")]);
}

#[test]
fn deleting_one_of_two_identical_files_gives_the_other_nothing() {
    for is_old_archive in [false, true] {
        let library = Library::new(&[("lib/a/w.obj", 0, "nylon"), ("lib/b/w.obj", 0, "")]);
        if is_old_archive {
            library.downgrade();
            library.index(&["lib"]);
        }
        library.delete("lib/a");
        assert_eq!(library.prune(&["lib"]).removed, 1);
        library.index(&["lib"]);
        library.assert_models(&[("lib/b/w.obj", "")]);
    }
}

#[test]
fn a_copy_whose_original_is_deleted_later_keeps_the_original_model() {
    let library = Library::new(&[("lib/a.obj", 0, "brass")]);
    library.copy("lib/a.obj", "lib/b.obj");
    library.index(&["lib"]);
    library.delete("lib/a.obj");
    assert!(library.prune(&["lib"]).kept[0].cause.contains("b.obj"));
    library.assert_models(&[("lib/a.obj", "brass"), ("lib/b.obj", "")]);
    library.set_material("lib/b.obj", "brass");
    assert_eq!(library.prune(&["lib"]).removed, 1);
}

#[test]
fn a_moved_and_edited_file_is_followed_by_its_inode_and_never_by_its_name_alone() {
    let library = Library::new(&[("lib/a.obj", 0, "brass"), ("lib/b.obj", 1, "nylon")]);
    library.write("lib/sub/b.obj", 2);
    library.delete("lib/b.obj");
    assert_eq!(library.prune(&["lib"]).kept.len(), 1);
    if library.has_birth_times() {
        library.rename("lib/a.obj", "lib/c.obj");
        library.write("lib/c.obj", 3);
        assert_eq!(get_counts(&library.prune(&["lib"])), [0, 0, 1, 1, 0]);
        library.assert_models(&[
            ("lib/c.obj", "brass"),
            ("lib/b.obj", "nylon"),
            ("lib/sub/b.obj", ""),
        ]);
        let model = library.archive.get_model(library.get_path("lib/c.obj")).unwrap();
        assert!((load_mesh(&model).unwrap().extents()[2] - 121.0).abs() < 1e-3);
    }
}

#[test]
fn a_move_is_followed_when_its_destination_was_merged_and_has_an_outdated_stamp() {
    for shape in [0, 1] {
        let library = Library::new(&[("lib/a.obj", 0, "brass")]);
        library.rename("lib/a.obj", "lib/b.obj");
        library.add_duplicate_model("lib/b.obj");
        library.edit_attributes("lib/b.obj", |attributes| drop(attributes.remove("_stamp")));
        library.write("lib/b.obj", shape);
        library.index(&["lib"]);
        if library.has_birth_times() {
            library.assert_models(&[("lib/b.obj", "brass")]);
        } else {
            library.assert_models(&[("lib/a.obj", "brass"), ("lib/b.obj", "")]);
        }
    }
}

#[test]
fn swapped_and_shifted_names_are_followed() {
    for move_file in MOVE_FUNCTIONS {
        let library = Library::new(&[("lib/a.obj", 0, "brass"), ("lib/b.obj", 1, "nylon")]);
        move_file(&library, "lib/a.obj", "lib/t.obj");
        move_file(&library, "lib/b.obj", "lib/a.obj");
        move_file(&library, "lib/t.obj", "lib/b.obj");
        assert_eq!(get_counts(&library.index(&["lib"])), [0, 0, 0, 2, 0]);
        library.assert_models(&[("lib/b.obj", "brass"), ("lib/a.obj", "nylon")]);
        move_file(&library, "lib/b.obj", "lib/c.obj");
        move_file(&library, "lib/a.obj", "lib/b.obj");
        library.prune(&["lib"]);
        library.assert_models(&[("lib/c.obj", "brass"), ("lib/b.obj", "nylon")]);
        let query = Query::file(library.get_path("lib/c.obj")).unwrap();
        assert!(library.archive.search(&query, 1).unwrap()[0].key.ends_with("c.obj"));
    }
}

#[test]
fn a_new_version_keeps_the_user_data_of_its_path() {
    let library = Library::new(&[("lib/a.obj", 0, "brass"), ("lib/draft.obj", 1, "")]);
    library.copy("lib/a.obj", "lib/backup.obj");
    library.write("lib/a.tmp", 2);
    library.rename("lib/a.tmp", "lib/a.obj");
    assert_eq!(get_counts(&library.index(&["lib"])), [1, 1, 1, 0, 0]);
    library.rename("lib/draft.obj", "lib/a.obj");
    library.prune(&["lib"]);
    library.assert_models(&[("lib/a.obj", "brass"), ("lib/backup.obj", "")]);
}

#[test]
fn a_move_over_another_file_loses_the_user_data_of_neither() {
    let library = Library::new(&[("lib/a.obj", 0, "brass"), ("lib/b.obj", 1, "nylon")]);
    library.rename("lib/a.obj", "lib/b.obj");
    let report = library.prune(&["lib"]);
    let overwritten = format!("lib/{}", report.kept[0].key.rsplit('/').next().unwrap());
    library.assert_models(&[("lib/b.obj", "brass"), (&overwritten, "nylon")]);
}

#[test]
fn random_renames_and_edits_never_separate_a_file_from_its_user_data() {
    let materials = ["m0", "m1", "m2", "m3", "m4"];
    let mut names: Vec<_> =
        (0..8).map(|index| format!("lib/{}/{}.obj", index % 4, index / 4)).collect();
    let files = (0..5).map(|index| (names[index].as_str(), index as u32 % 2, materials[index]));
    let library = Library::new(&files.collect::<Vec<_>>());
    if !library.has_birth_times() {
        return;
    }
    let mut random = Random::new(3);
    for round in 0..20 {
        // The first five names are in use, by the file of the material of the same index.
        for _ in 0..3 {
            let (file, free) = (random.next_below(5), 5 + random.next_below(3));
            library.rename(&names[file], &names[free]);
            names.swap(file, free);
        }
        library.write(&names[random.next_below(5)], random.next_below(3) as u32);
        let report = if round % 2 == 0 { library.index(&["lib"]) } else { library.prune(&["lib"]) };
        assert_eq!((report.indexed(), report.added, report.removed), (5, 0, 0));
        let expected: Vec<_> = names.iter().map(String::as_str).zip(materials).collect();
        library.assert_models(&expected);
    }
}
