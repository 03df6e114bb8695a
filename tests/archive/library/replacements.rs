//! Another file takes the path of a file that has user data.

use super::fixture::Library;

#[test]
fn a_moved_file_keeps_its_user_data_when_its_path_is_reused() {
    for runs in [["lib", "other"], ["other", "lib"]] {
        let library = Library::new(&[("lib/a.obj", 0, "brass")]);
        if !library.has_birth_times() {
            return;
        }
        library.rename("lib/a.obj", "other/a.obj");
        library.write("lib/a.obj", 1);
        library.index(&runs[..1]);
        let key = if runs[0] == "lib" { "lib/a.obj" } else { "other/a.obj" };
        library.edit_attributes(key, |all| drop(all.insert("supplier".into(), "North".into())));
        library.index(&runs[1..]);
        library.assert_models(&[("other/a.obj", "brass"), ("lib/a.obj", "")]);
        let model = library.archive.get_model(library.get_path(key)).unwrap();
        assert_eq!(model.attributes()["supplier"], "North".into());
    }
}

#[test]
fn a_rename_whose_path_is_reused_before_the_next_run_is_followed() {
    let library = Library::new(&[("lib/a.obj", 0, "brass")]);
    library.rename("lib/a.obj", "lib/b.obj");
    library.write("lib/a.obj", 1);
    library.index(&["lib"]);
    library.assert_models(&[("lib/b.obj", "brass"), ("lib/a.obj", "")]);
}

#[test]
fn a_save_with_a_backup_keeps_the_user_data_of_the_working_file() {
    for backup in ["lib/a.bak.obj", "lib/a (1).obj", "lib/Copy of a.obj", "lib/OldVersions/a.obj"] {
        let library = Library::new(&[("lib/a.obj", 0, "brass")]);
        if !library.has_birth_times() {
            return;
        }
        for shape in [1, 2] {
            library.rename("lib/a.obj", backup);
            library.write("lib/a.obj", shape);
            library.index(&["lib"]);
            library.assert_models(&[("lib/a.obj", "brass"), (backup, "brass")]);
        }
    }
}

#[test]
fn a_file_at_a_pruned_path_has_its_user_data_until_the_original_is_found() {
    let library = Library::new(&[("lib/a.obj", 0, "brass"), ("lib/b.obj", 1, "")]);
    library.rename("lib/a.obj", "other/a.obj");
    assert_eq!(library.prune(&["lib"]).removed, 1);
    library.write("lib/a.obj", 2);
    library.index(&["lib"]);
    library.assert_models(&[("lib/a.obj", "brass"), ("lib/b.obj", "")]);
    if library.has_birth_times() {
        library.index(&["other"]);
        library.assert_models(&[("other/a.obj", "brass"), ("lib/a.obj", ""), ("lib/b.obj", "")]);
    }
}
