//! `duplicates` never presents the only real file as a copy.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use shapedb::archive::{Query, path_to_key};
use shapedb::{Archive, Region, Search};
use tempfile::TempDir;

use super::list_group_keys;
use crate::shapes::{fast_index_options, get_part, random_similarity, transform_mesh, write_obj};

/// Indexes one file for each name. The last is a rotated copy of the others, which are identical.
fn index_copies<const N: usize>(names: [&str; N]) -> (Archive, [PathBuf; N], TempDir) {
    let directory = tempfile::tempdir().unwrap();
    let paths = names.map(|name| directory.path().canonicalize().unwrap().join(name));
    for path in &paths[..N - 1] {
        write_obj(get_part("crank-1"), path);
    }
    write_obj(&transform_mesh(get_part("crank-1"), random_similarity(1, 1.0)), &paths[N - 1]);
    let archive = Archive::new(directory.path().join("db"));
    assert_eq!(archive.index(&paths, &fast_index_options()).unwrap().added, N);
    (archive, paths, directory)
}

fn list_keys<const N: usize>(paths: [&PathBuf; N]) -> Vec<String> {
    paths.into_iter().map(|path| path_to_key(path).unwrap()).collect()
}

fn run_command(subcommand: &str, database: &Path, arguments: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_shapedb"));
    let output = command.arg(subcommand).arg(database).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_real_file_precedes_trash_and_missing_copies() {
    let (archive, [trash, missing, real], _directory) =
        index_copies(["#recycle/a.obj", "b.obj", "c.obj"]);
    fs::remove_file(&missing).unwrap();
    assert_eq!(list_group_keys(&archive), [list_keys([&real, &trash, &missing])]);

    let csv = run_command("duplicates", archive.path(), &["--csv"]);
    let rows: Vec<Vec<_>> = csv.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(rows[0][..6], ["group", "key", "relation", "scale", "max_deviation", "is_missing"]);
    let cells = Vec::from_iter(rows[1..].iter().map(|row| (row[2], row[5])));
    assert_eq!(cells, [("reference", "false"), ("same-shape", "false"), ("same-shape", "true")]);
    let text = run_command("duplicates", archive.path(), &[]);
    let last_line = text.lines().last().unwrap();
    assert!(last_line.contains("b.obj  [") && last_line.ends_with("]  (missing)"), "{text}");

    fs::remove_file(&trash).unwrap();
    assert!(list_group_keys(&archive).is_empty());
}

#[test]
fn a_file_that_changed_since_indexing_is_reported_and_not_grouped() {
    let (archive, [changed, first, second], _directory) = index_copies(["a.obj", "b.obj", "c.obj"]);
    write_obj(get_part("mug-1"), &changed);
    assert_eq!(list_group_keys(&archive), [list_keys([&first, &second])]);
    assert_eq!(archive.duplicates(None).unwrap().failed[0].key, path_to_key(changed).unwrap());
}

#[cfg(unix)]
#[test]
fn names_of_one_file_are_not_duplicates_of_each_other() {
    let (archive, [symbolic, real, hard, rotated], _directory) =
        index_copies(["a.obj", "b.obj", "c.obj", "d.obj"]);
    fs::remove_file(&symbolic).unwrap();
    fs::remove_file(&hard).unwrap();
    std::os::unix::fs::symlink(&real, &symbolic).unwrap();
    fs::hard_link(&real, &hard).unwrap();
    assert_eq!(list_group_keys(&archive), [list_keys([&real, &rotated])]);
    fs::remove_file(&rotated).unwrap();
    assert!(list_group_keys(&archive).is_empty());
}

#[test]
fn every_kind_of_hit_says_whether_its_file_is_missing() {
    let (archive, [missing, present], _directory) = index_copies(["a.obj", "b.obj"]);
    let ball = Region::ball([0.0; 3], 1e4).unwrap();
    for path in [&missing, &present] {
        archive.put_region(path, "all", &ball).unwrap();
    }
    fs::remove_file(&missing).unwrap();
    let query = Query::stored(&present);
    macro_rules! check_hits {
        ($hits:expr) => {
            let mut actual: Vec<_> =
                $hits.unwrap().into_iter().map(|hit| (hit.key, hit.is_missing)).collect();
            actual.sort();
            assert_eq!(
                actual,
                Vec::from_iter(list_keys([&missing, &present]).into_iter().zip([true, false]))
            );
        };
    }
    check_hits!(archive.search(&query, 2));
    check_hits!(archive.search_balls(&query, 2));
    check_hits!(archive.search_regions(&query, 2));
    check_hits!(archive.search_part(get_part("crank-1"), &Search::default(), false));

    let output = run_command("search", archive.path(), &[present.to_str().unwrap(), "--json"]);
    let output: serde_json::Value = serde_json::from_str(&output).unwrap();
    for (index, relation, is_missing) in [(0, "identical", false), (1, "same-shape", true)] {
        let hit = &output["hits"][index];
        assert!(hit["relation"] == relation && hit["is_missing"] == is_missing, "{hit}");
        assert_eq!(hit["max_deviation"], 0.0);
    }
}
