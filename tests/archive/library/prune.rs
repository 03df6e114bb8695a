//! What `index` skips, and what pruning removes.

use std::fs;
use std::os::unix::fs::symlink;

use shapedb::archive::{IndexOptions, is_missing, key_to_path, model_files_excluding};

use super::fixture::{Library, get_default_options};

#[test]
fn pruning_spares_empty_mount_points_and_dangling_links_at_any_depth() {
    let library = Library::new(&[
        ("lib/a.obj", 0, ""),
        ("lib/deleted/b.obj", 1, "steel"),
        ("lib/x/y/mount/parts/c.obj", 2, "brass"),
        ("lib/x/y/mount/d.obj", 3, ""),
        ("lib/x/e.obj", 4, ""),
        ("lib/link/f.obj", 5, ""),
    ]);
    library.delete("lib/deleted");
    library.rename("lib/x/y/mount", "drive");
    fs::create_dir(library.get_path("lib/x/y/mount")).unwrap();
    library.delete("lib/link");
    symlink(library.get_path("absent"), library.get_path("lib/link")).unwrap();
    let report = library.prune(&["lib"]);
    let offline: Vec<_> = report.offline.iter().map(|entry| key_to_path(&entry.key)).collect();
    assert_eq!(offline, ["lib/link", "lib/x/y/mount"].map(|name| library.get_path(name)));
    assert!(report.offline[1].cause.ends_with("kept its 2 models"));
    assert_eq!((report.removed, library.archive.snapshot().unwrap().len()), (1, 5));
    let model = library.archive.get_model(library.get_path("lib/x/y/mount/d.obj")).unwrap();
    assert!(is_missing(&model));
    library.rename("drive", "lib/x/y/mount");
    assert_eq!(library.prune(&["lib"]).unchanged, 4);
    assert!(!is_missing(&model));
}

#[test]
fn a_copy_of_one_offline_file_does_not_take_its_user_data() {
    let files = [("lib/m/a.obj", 0, "brass"), ("lib/m/b.obj", 1, ""), ("lib/c.obj", 2, "")];
    let library = Library::new(&files);
    library.copy("lib/m/a.obj", "lib/a.obj");
    library.rename("lib/m", "drive");
    fs::create_dir(library.get_path("lib/m")).unwrap();
    library.prune(&["lib"]);
    let others = [("lib/a.obj", ""), ("lib/m/b.obj", ""), ("lib/c.obj", "")];
    library.assert_models(&[&[("lib/m/a.obj", "brass")], &others[..]].concat());
}

#[test]
fn remove_discards_what_pruning_has_set_aside() {
    let library = Library::new(&[("lib/a.obj", 0, "brass"), ("lib/b.obj", 1, "")]);
    library.rename("lib/a.obj", "other/a.obj");
    assert_eq!(library.prune(&["lib"]).removed, 1);
    assert_eq!(library.archive.remove(&[library.get_path("lib/a.obj")]).unwrap(), (0, vec![]));
    library.index(&["other"]);
    library.assert_models(&[("other/a.obj", ""), ("lib/b.obj", "")]);
}

#[test]
fn trash_and_snapshot_directories_are_skipped_unless_named() {
    let library = Library::new(&[("lib/Trash/a.obj", 0, ""), ("lib/snapshot/b.obj", 1, "")]);
    let directories = "#recycle @Recycle $Recycle.Bin RECYCLER .Trash .trashes .Trash-1000 @eaDir \
        .local/share/Trash .snapshot .snapshots #snapshot ~SNAPSHOT x/.zfs/snapshot";
    for directory in directories.split(' ') {
        library.write(&format!("lib/{directory}/old/a.obj"), 0);
    }
    let report = library.index(&["lib"]);
    assert_eq!((report.added, report.skipped["trash or snapshot directory"]), (0, 14));
    assert_eq!(library.index(&["lib/#recycle", "lib/.snapshot/old"]).added, 2);
    assert_eq!(library.prune(&["lib"]).removed, 0);
}

#[test]
fn exclude_patterns_match_names_relative_paths_and_absolute_paths() {
    let names = ["lib/a.obj", "lib/a.bak.obj", "lib/old/b.obj", "lib/x/old/c.obj", "lib/x/d.obj"];
    let library = Library::new(&names.map(|name| (name, 0, "")));
    let absolute_pattern = format!("{}/*.obj", library.get_path("lib").display());
    for (pattern, expected) in [
        ("*.bak.obj", vec![1]),
        ("old/", vec![2, 3]),
        ("x/old", vec![3]),
        ("lib/old/*", vec![2]),
        ("**/x/**", vec![3, 4]),
        ("{b,d}.obj", vec![2, 4]),
        (&absolute_pattern, vec![0, 1]),
        ("ol", vec![]),
    ] {
        let (files, _) =
            model_files_excluding(&[library.get_path("lib")], &[pattern.into()]).unwrap();
        let excluded = (0..5).filter(|&index| !files.contains(&library.get_path(names[index])));
        assert_eq!(excluded.collect::<Vec<_>>(), expected, "{pattern}");
    }
    let options =
        IndexOptions { prune: true, exclude: vec!["old".into()], ..get_default_options() };
    let report = library.index_with(&["lib"], &options);
    assert_eq!((report.unchanged, report.removed, report.skipped["excluded"]), (3, 0, 2));
    let error = model_files_excluding(&["."], &["a[".into()]).unwrap_err();
    assert!(error.to_string().contains("exclude: pattern \"a[\""), "{error}");
}

#[test]
fn a_mount_point_that_holds_only_marker_files_is_offline() {
    let library = Library::new(&[("lib/a.obj", 0, ""), ("lib/mount/b.obj", 1, "")]);
    library.delete("lib/mount/b.obj");
    for name in [".DS_Store", ".keep", "thumbs.db", "desktop.ini", "lost+found/1"] {
        fs::write(library.prepare_path(&format!("lib/mount/{name}")), "x").unwrap();
    }
    fs::write(library.get_path("lib/mount/NOT_MOUNTED"), "").unwrap();
    let report = library.prune(&["lib"]);
    assert_eq!((report.offline.len(), report.removed), (1, 0));
    fs::write(library.get_path("lib/mount/drawing.pdf"), "x").unwrap();
    assert_eq!(library.prune(&["lib"]).removed, 1);
}
