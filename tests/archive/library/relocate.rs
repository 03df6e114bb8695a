//! Remounts, `relocate`, removing a directory, and merging into an archive with user data.

use shapedb::{Archive, Error};

use super::fixture::{Library, get_counts, get_default_options};

const FILES: [(&str, u32, &str); 4] = [
    ("lib/brass/w.obj", 0, "brass"),
    ("lib/nylon/w.obj", 0, "nylon"),
    ("lib/a.obj", 1, "steel"),
    ("lib/b.obj", 2, ""),
];
const REMOUNTED: [(&str, &str); 4] = [
    ("new/brass/w.obj", "brass"),
    ("new/nylon/w.obj", "nylon"),
    ("new/a.obj", "steel"),
    ("new/b.obj", ""),
];

fn copy_library(library: &Library) {
    FILES.iter().zip(REMOUNTED).for_each(|(old, new)| library.copy(old.0, new.0));
}

#[test]
fn a_remount_carries_user_data_over_even_to_an_edited_file() {
    let library = Library::new(&FILES);
    copy_library(&library);
    library.write("new/a.obj", 3);
    library.delete("lib");
    std::fs::create_dir(library.get_path("lib")).unwrap();
    assert_eq!(get_counts(&library.index(&["new"])), [0, 0, 0, 4, 0]);
    library.assert_models(&REMOUNTED);
}

#[test]
fn a_library_that_an_old_archive_holds_twice_is_combined() {
    let library = Library::new(&FILES);
    copy_library(&library);
    library.add_duplicate_model("new");
    library.downgrade();
    library.delete("lib");
    library.index(&["new"]);
    library.assert_models(&REMOUNTED);
}

#[test]
fn relocate_moves_keys_whether_or_not_the_new_directory_was_indexed() {
    for is_indexed in [false, true] {
        let library = Library::new(&FILES);
        copy_library(&library);
        if is_indexed {
            library.index(&["new"]);
        }
        let report =
            library.archive.relocate(library.get_path("lib"), library.get_path("new")).unwrap();
        assert_eq!((report.relocated, report.failed.len()), (4, 0));
        library.assert_models(&REMOUNTED);
        // The old files still exist, and are other files now.
        assert_eq!(get_counts(&library.index(&["lib", "new"])), [4, 0, 4, 0, 0]);
        let old_models = FILES.map(|file| (file.0, ""));
        library.assert_models(&[REMOUNTED, old_models].concat());
    }
}

#[test]
fn relocate_reports_conflicts_and_absent_files_and_refuses_unknown_directories() {
    let library = Library::new(&FILES);
    copy_library(&library);
    library.delete("new/b.obj");
    library.index(&["new"]);
    library.set_material("new/a.obj", "copper");
    let relocate =
        |old, new| library.archive.relocate(library.get_path(old), library.get_path(new));
    assert!(matches!(relocate("li", "new"), Err(Error::NotFound { .. })));
    assert!(matches!(relocate("lib", "typo"), Err(Error::Io { .. })));
    let report = relocate("lib", "new").unwrap();
    assert_eq!((report.relocated, report.failed.len()), (2, 2));
    let unmoved = [("lib/a.obj", "steel"), ("lib/b.obj", ""), ("new/a.obj", "copper")];
    library.assert_models(&[&REMOUNTED[..2], &unmoved].concat());
}

#[test]
fn relocate_moves_a_directory_into_itself_and_back() {
    let files = [("lib/a.obj", 0, "brass"), ("lib/x/a.obj", 1, "nylon")];
    let library = Library::new(&files);
    library.rename("lib", "t");
    library.rename("t", "lib/x");
    library.archive.relocate(library.get_path("lib"), library.get_path("lib/x")).unwrap();
    library.assert_models(&[("lib/x/a.obj", "brass"), ("lib/x/x/a.obj", "nylon")]);
    library.rename("lib/x", "t");
    library.rename("t", "lib");
    library.archive.relocate(library.get_path("lib/x"), library.get_path("lib")).unwrap();
    library.assert_models(&files.map(|file| (file.0, file.2)));
}

#[test]
fn remove_takes_whole_directories_that_need_not_exist() {
    let library =
        Library::new(&[("lib/a/1.obj", 0, "m"), ("lib/a/x/2.obj", 1, ""), ("lib/ab/3.obj", 2, "")]);
    library.delete("lib/a");
    let (removed_count, unknown) =
        library.archive.remove(&["lib/a/", "lib/c"].map(|name| library.get_path(name))).unwrap();
    assert_eq!((removed_count, unknown.len()), (2, 1));
    library.assert_models(&[("lib/ab/3.obj", "")]);
}

#[test]
fn merging_takes_the_shards_geometry_and_keeps_the_archives_user_data() {
    let library = Library::new(&FILES);
    library.write("lib/a.obj", 3);
    let shard = Archive::new(library.get_path("shard"));
    shard.index(&[library.get_path("lib")], &get_default_options()).unwrap();
    assert_eq!(library.archive.merge(&[shard.snapshot().unwrap()]).unwrap(), 4);
    library.assert_models(&FILES.map(|file| (file.0, file.2)));
    let [merged, expected] = [&library.archive, &shard]
        .map(|archive| archive.get_model(library.get_path("lib/a.obj")).unwrap());
    assert!(merged.encoded().unwrap() == expected.encoded().unwrap());
    assert_eq!(merged.attributes()["hash"], expected.attributes()["hash"]);
}
