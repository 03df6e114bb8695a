//! One file is one model, and any path to it names that model.

use std::fs::{self, hard_link};
use std::os::unix::fs::symlink;

use shapedb::archive::Query;
use shapedb::{Filter, Search};

use super::fixture::{Library, get_counts};

fn add_links(library: &Library) -> [&'static str; 3] {
    symlink(library.get_path("lib/m/a.obj"), library.prepare_path("links/0.obj")).unwrap();
    symlink(library.get_path("lib/m"), library.get_path("links/directory")).unwrap();
    hard_link(library.get_path("lib/m/a.obj"), library.get_path("links/z.obj")).unwrap();
    ["links/0.obj", "links/directory/a.obj", "links/z.obj"]
}

#[test]
fn links_add_no_model_in_the_same_run_or_a_later_one() {
    let library = Library::new(&[("lib/m/a.obj", 0, "brass")]);
    let links = add_links(&library);
    for roots in [&["links"][..], &["links", "lib"], &["links/0.obj"], &["lib"]] {
        assert_eq!(get_counts(&library.prune(roots)), [0, 0, 1, 0, 0]);
        library.assert_models(&[("lib/m/a.obj", "brass")]);
    }
    library.write("lib/m/a.obj", 1);
    assert_eq!(get_counts(&library.index(&["links"])), [0, 1, 0, 0, 0]);
    for link in links {
        assert!(
            library.archive.get_model(library.get_path(link)).unwrap().key().ends_with("m/a.obj")
        );
        fs::write(library.get_path("table.csv"), format!("file,note\n{link},x\n")).unwrap();
        assert_eq!(
            library.archive.import_attributes(library.get_path("table.csv")).unwrap().models,
            1
        );
    }
    assert_eq!(library.archive.remove(&[library.get_path("links/z.obj")]).unwrap().0, 1);
}

#[test]
fn a_model_that_was_indexed_through_a_link_takes_the_real_path() {
    let library = Library::new(&[("lib/b.obj", 1, "")]);
    library.write("real/a.obj", 0);
    symlink(library.get_path("real/a.obj"), library.get_path("lib/link.obj")).unwrap();
    library.index(&["lib"]);
    library.set_material("real/a.obj", "brass");
    library.assert_models(&[("lib/link.obj", "brass"), ("lib/b.obj", "")]);
    assert_eq!(get_counts(&library.index(&["real"])), [0, 0, 0, 1, 0]);
    library.index(&["lib"]);
    library.assert_models(&[("real/a.obj", "brass"), ("lib/b.obj", "")]);
}

#[test]
fn models_of_one_file_in_an_old_archive_are_combined_unless_they_conflict() {
    let library = Library::new(&[("lib/m/a.obj", 0, "")]);
    let links = add_links(&library);
    links.iter().for_each(|link| library.add_duplicate_model(link));
    library.set_material(links[0], "nylon");
    library.set_material(links[1], "brass");
    library.edit_attributes(links[2], |all| drop(all.insert("supplier".into(), "North".into())));
    library.downgrade();
    let report = library.prune(&["lib"]);
    library.assert_models(&[("lib/m/a.obj", "brass"), (links[0], "nylon")]);
    assert!(report.kept[0].cause.contains("\"material\""), "{:?}", report.kept);
    let model = library.archive.get_model(library.get_path(links[2])).unwrap();
    assert_eq!(model.attributes()["supplier"], "North".into());
}

/// On a case-insensitive drive, the old spelling still leads to the file but is not listed.
#[test]
fn a_change_of_letter_case_renames_the_model() {
    let library = Library::new(&[("lib/parts/a.obj", 0, "brass")]);
    library.rename("lib/parts", "lib/PARTS");
    if !library.get_path("lib/parts").exists() {
        symlink("PARTS", library.get_path("lib/parts")).unwrap();
    }
    assert_eq!(get_counts(&library.index(&["lib/PARTS"])), [0, 0, 0, 1, 0]);
    library.assert_models(&[("lib/PARTS/a.obj", "brass")]);
}

#[test]
fn replacing_one_of_two_hard_links_keeps_the_user_data_at_both_paths() {
    for replaced in ["lib/parts/a.obj", "lib/backup/a.obj"] {
        let library = Library::new(&[("lib/b.obj", 2, "")]);
        library.write("lib/parts/a.obj", 0);
        hard_link(library.get_path("lib/parts/a.obj"), library.prepare_path("lib/backup/a.obj"))
            .unwrap();
        library.index(&["lib"]);
        library.set_material("lib/parts/a.obj", "brass");
        let expected = [("lib/b.obj", ""), ("lib/parts/a.obj", "brass")];
        library.assert_models(&expected);
        library.write("lib/a.tmp", 1);
        library.rename("lib/a.tmp", replaced);
        library.index(&["lib"]);
        library.assert_models(&[&expected[..], &[("lib/backup/a.obj", "brass")]].concat());
        library.delete("lib/backup");
        library.prune(&["lib"]);
        library.assert_models(&expected);
    }
}

#[test]
fn pruning_through_a_link_to_the_directory_removes_deleted_files() {
    let library = Library::new(&[("lib/a.obj", 0, ""), ("lib/b.obj", 1, "")]);
    symlink("lib", library.get_path("link")).unwrap();
    library.delete("lib/b.obj");
    assert_eq!(get_counts(&library.prune(&["link"])), [0, 0, 1, 0, 1]);
}

#[test]
fn a_filter_on_the_key_accepts_relative_paths_and_links() {
    let library = Library::new(&[("lib/m/a.obj", 0, ""), ("lib/b.obj", 1, "")]);
    let [symbolic_link, _, hard_link] = add_links(&library).map(|name| library.get_path(name));
    let depth = std::env::current_dir().unwrap().components().count() - 1;
    let relative_path =
        format!("{}.{}", "../".repeat(depth), library.get_path("lib/m/a.obj").display());
    for path in [relative_path.into(), symbolic_link, hard_link] {
        for (template, expected) in [
            ("key = PATH", vec!["a.obj"]),
            ("path in (PATH, '', absent.obj)", vec!["a.obj"]),
            ("key != PATH", vec!["b.obj"]),
            ("size > 0 and not key = PATH", vec!["b.obj"]),
            ("format = PATH", vec![]),
        ] {
            let condition = template.replace("PATH", &format!("'{}'", path.display()));
            let search =
                Search { filter: Some(Filter::parse(&condition).unwrap()), ..Search::default() };
            let query = Query::stored(library.get_path("lib/b.obj"));
            let hits = library.archive.search(&query, search).unwrap();
            let names: Vec<_> = hits.iter().filter_map(|hit| hit.key.rsplit('/').next()).collect();
            assert_eq!(names, expected, "{condition}");
        }
    }
}
