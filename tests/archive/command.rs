//! The `shapedb` executable, and the query path that it shares with the library.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use shapedb::archive::{Query, SearchHit, SearchKind, SearchRequest};

use crate::shapes::{
    build_archive, build_soup, get_part, list_vertices, random_similarity, revolve_profile,
    transform_mesh, write_obj, write_sample_files,
};

pub struct CommandOutput {
    exit_code: i32,
    pub stdout: String,
    stderr: String,
}

impl CommandOutput {
    pub fn parse_json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// Runs the command in `directory`. Spaces separate `arguments`, and `+` is a space within one.
pub fn run_command(directory: impl AsRef<Path>, arguments: &str) -> CommandOutput {
    let output = Command::new(env!("CARGO_BIN_EXE_shapedb"))
        .current_dir(directory)
        .args(arguments.split(' ').map(|argument| argument.replace('+', " ")))
        .output()
        .unwrap();
    CommandOutput {
        exit_code: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// Runs the command with `--json`, asserts that it succeeds, and returns its output.
#[track_caller]
fn run_json(directory: impl AsRef<Path>, arguments: &str) -> Vec<Value> {
    let output = run_command(directory, &format!("{arguments} --json"));
    assert_eq!(output.exit_code, 0, "{arguments}: {}", output.stderr);
    output.parse_json_lines()
}

#[track_caller]
fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in {text:?}");
}

#[test]
fn command_reference_matches_the_argument_parser() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/commands.md");
    let expected = shapedb::cli::render_command_reference();
    if std::env::var_os("SHAPEDB_UPDATE_DOCS").is_some_and(|value| value == "1") {
        fs::write(&path, &expected).unwrap();
    }
    let actual = fs::read_to_string(&path).unwrap_or_default();
    assert!(
        actual.lines().eq(expected.lines()),
        "docs/commands.md is out of date; rerun this test with SHAPEDB_UPDATE_DOCS=1"
    );
}

#[test]
fn demo_finds_a_similar_model_and_locates_a_part() {
    let lines = run_json(".", "demo");
    let model_search = &lines[1];
    let query_key = model_search["query"].as_str().unwrap();
    assert_eq!(model_search["hits"][1]["key"].as_str().unwrap()[..4], query_key[..4]);
    let part_search = &lines[2];
    let best_hit = &part_search["hits"][0];
    assert!(part_search["query"].as_str().unwrap().ends_with(best_hit["key"].as_str().unwrap()));
    assert!((best_hit["scale"].as_f64().unwrap() - 0.5).abs() < 0.01);
}

#[test]
fn exit_codes_distinguish_success_partial_failure_and_failure() {
    let (directory, models) = write_sample_files(&["bolt-1", "gear-1"]);
    assert_eq!(run_command(&directory, "search db models/bolt-1.obj").exit_code, 2);
    assert_eq!(run_command(&directory, "index models models").exit_code, 2);
    assert!(!directory.path().join("db").exists());
    assert_eq!(fs::read_dir(&models).unwrap().count(), 2);

    fs::write(models.join("flat.off"), "OFF\n3 1 0\n0 0 0\n1 0 0\n2 0 0\n3 0 1 2\n").unwrap();
    let index = run_command(&directory, "index db models");
    assert_eq!(index.exit_code, 1);
    assert_contains(&index.stderr, "flat.off: ");
    assert_contains(&index.stdout, "2 added");

    let arguments = "search db models/flat.off models/gear-1.obj -k 1 --json";
    let search = run_command(&directory, arguments);
    let lines = search.parse_json_lines();
    assert_eq!(search.exit_code, 1);
    assert!(lines[0]["error"].is_string());
    assert_eq!(lines[1]["hits"][0]["score"], 1.0);
    assert_eq!(run_command(&directory, &format!("{arguments} --threads 1")).stdout, search.stdout);
    assert_eq!(
        run_command(&directory, &format!("{arguments} --approximate")).stdout,
        search.stdout
    );

    let syntax_error = run_command(&directory, "list db --where size+>+>+3");
    assert_eq!(syntax_error.exit_code, 2);
    assert_contains(&syntax_error.stderr, "size > > 3\n         ^");
    let negative_radius = "search db --key models/gear-1.obj --ball 0,0,0,-1";
    assert_eq!(run_command(&directory, negative_radius).exit_code, 2);

    let entries = fs::read_dir(directory.path().join("db")).unwrap();
    let files = entries.map(|entry| entry.unwrap().path());
    let largest_file = files.max_by_key(|file| fs::metadata(file).unwrap().len()).unwrap();
    fs::write(&largest_file, &fs::read(&largest_file).unwrap()[1..]).unwrap();
    for arguments in ["verify db", "list db"] {
        let output = run_command(&directory, arguments);
        assert_eq!(output.exit_code, 2);
        assert_contains(&output.stderr, largest_file.file_name().unwrap().to_str().unwrap());
    }
}

#[test]
fn preset_merges_with_descriptors_and_verbose_logs_to_stderr() {
    let (directory, _) = write_sample_files(&["bolt-1"]);
    run_json(&directory, "index db models --preset general --descriptors pod");
    assert_eq!(run_json(&directory, "info db")[0]["channels"].as_array().unwrap().len(), 1);

    let quiet = run_command(&directory, "search db --key models/bolt-1.obj");
    let verbose = run_command(&directory, "search db --key models/bolt-1.obj -v");
    assert_eq!(quiet.stderr, "");
    assert_contains(&verbose.stderr, "[DEBUG shapedb::");
    assert_eq!(verbose.stdout, quiet.stdout);
}

#[test]
fn batch_search_matches_single_searches_and_isolates_a_failed_query() {
    let keys = ["bolt-1", "bolt-2", "gear-1"];
    let (archive, _directory) =
        build_archive(keys.map(|key| (key.to_owned(), get_part(key).clone())));
    let queries =
        [Query::stored("gear-1"), Query::stored("absent"), Query::from(get_part("bolt-2").clone())];
    let searcher = archive.create_searcher(SearchRequest::new(SearchKind::Models, 3)).unwrap();
    let expected = [&queries[0], &queries[2]].map(|query| {
        archive.search(query, 3).unwrap().into_iter().map(SearchHit::Model).collect::<Vec<_>>()
    });
    // The searcher keeps its snapshot, so it does not see this removal.
    assert_eq!(archive.remove(&["bolt-1"]).unwrap().0, 1);

    let responses = searcher.search_batch(&queries).unwrap();
    assert_eq!(responses[0].as_ref().unwrap().hits, expected[0]);
    assert!(matches!(responses[1], Err(shapedb::Error::NotFound { .. })));
    assert_eq!(responses[2].as_ref().unwrap().hits, expected[1]);
}

#[test]
fn part_and_scene_results_list_instances_or_the_reason_for_none() {
    let (directory, _) = write_sample_files(&["crank-2", "gear-1"]);
    let scan = transform_mesh(get_part("crank-2"), random_similarity(1, 2.0));
    write_obj(&scan, directory.path().join("scan.obj"));
    let disc = build_soup(&revolve_profile(0.0, 20, &[[0.0, 0.0], [5.0, 0.0]]));
    write_obj(&disc, directory.path().join("disc.obj"));
    run_json(&directory, "index db models");

    for mode in ["--part", "--scene"] {
        let lines = run_json(&directory, &format!("search db scan.obj disc.obj {mode}"));
        let hit = &lines[0]["hits"][0];
        assert_contains(hit["key"].as_str().unwrap(), "crank-2");
        assert_eq!(lines[0]["unplaced_reason"], Value::Null);
        assert_eq!(hit["instance_count"], hit["instances"].as_array().unwrap().len());
        for field in ["transform", "scale", "mirrored", "coverage", "max_deviation", "region"] {
            assert!(!hit[field].is_null() && hit[field] == hit["instances"][0][field], "{field}");
        }
        assert_eq!(lines[1]["unplaced_reason"], "too-plain");
        for hit in lines[1]["hits"].as_array().unwrap() {
            assert!(hit["region"]["radius"].is_number() && hit["instance_count"] == 0, "{hit}");
        }
    }

    // The scan is twice the model's size.
    let hit = &run_json(&directory, "search db scan.obj --scene")[0]["hits"][0];
    let [model_radius, scan_radius] =
        ["region", "scan_region"].map(|field| hit[field]["radius"].as_f64().unwrap());
    assert!((scan_radius / model_radius - 2.0).abs() < 0.04, "{hit}");
    let center = serde_json::from_value::<[f64; 3]>(hit["scan_region"]["center"].clone()).unwrap();
    let distances = list_vertices(&scan).into_iter().map(|vertex| vertex.distance(center.into()));
    assert!(distances.fold(0.0, f64::max) < 1.2 * scan_radius, "{hit}");

    let text = run_command(&directory, "search db scan.obj disc.obj --scene").stdout;
    assert_contains(&text, "in the scan at ball ");
    assert_contains(&text, "nothing placed: the query is too plain");
    let csv = run_command(&directory, "search db scan.obj --part --csv").stdout;
    assert_contains(&csv, ",is_missing,max_deviation,instance_count,instances,unplaced_reason,");
    assert_eq!(run_command(&directory, "search db scan.obj --part --scene").exit_code, 2);
    assert_eq!(run_command(&directory, "search db scan.obj --same-scale").exit_code, 2);
}

#[test]
fn maintenance_commands_preserve_models_and_regions() {
    let (directory, _) = write_sample_files(&["mug-1", "mug-2", "gear-1"]);
    for arguments in [
        "index db models",
        "region db add models/mug-2.obj handle --ball 58,0,47,35",
        "remove db models/gear-1.obj",
        "compact db",
        "backup db backup",
        "export db export.jsonl",
        "import imported export.jsonl",
        "merge merged db",
    ] {
        run_json(&directory, arguments);
    }
    let query = "--key models/mug-2.obj --region handle";
    let expected = run_json(&directory, &format!("search db {query}"));
    for database in ["backup", "imported", "merged"] {
        assert_eq!(run_json(&directory, &format!("search {database} {query}")), expected);
        assert_eq!(run_json(&directory, &format!("verify {database}"))[0]["models"], 2);
    }
    assert_eq!(run_json(&directory, "region db list")[0]["name"], "handle");
    let info = &run_json(&directory, "info db")[0];
    assert!(info["bytes"]["codes"].as_f64().unwrap() / info["features"].as_f64().unwrap() < 6.0);
    assert_eq!(
        run_json(&directory, "inspect models/mug-1.obj")[0]["triangles"],
        get_part("mug-1").triangles().len()
    );
}

#[test]
#[cfg(unix)]
fn names_and_attributes_are_escaped_in_html_csv_and_text() {
    let (directory, models) = write_sample_files(&["bolt-1"]);
    write_obj(
        &transform_mesh(get_part("bolt-1"), random_similarity(0, 1.0)),
        models.join("\"><script>\u{1b}[2J.obj"),
    );
    fs::write(directory.path().join("notes.csv"), "file,note\nbolt-1,=1+1\n").unwrap();
    run_json(&directory, "index db models --attributes notes.csv");
    for arguments in
        ["duplicates db", "search db models/bolt-1.obj", "search db models/bolt-1.obj --part"]
    {
        let stdout = run_command(&directory, &format!("{arguments} --html page.html")).stdout;
        assert_contains(&stdout, "\\u{1b}[2J");
        assert!(!stdout.contains('\u{1b}'), "{stdout}");
        let html = fs::read_to_string(directory.path().join("page.html")).unwrap();
        assert!(html.contains("&quot;&gt;&lt;script&gt;") && !html.contains("<script"));
        assert!(html.matches("src=\"data:image/png").count() >= 2 && !html.contains("http"));
    }
    assert_contains(&run_command(&directory, "list db --csv").stdout, ",'=1+1,");
}

/// Returns `is_missing` for each model of the database `db` in `directory`.
fn list_missing_flags(directory: impl AsRef<Path>) -> Vec<bool> {
    run_json(directory, "list db").iter().map(|row| row["is_missing"].as_bool().unwrap()).collect()
}

#[test]
fn offline_models_are_reported_and_can_be_relocated_and_removed() {
    let (directory, models) = write_sample_files(&["bolt-1"]);
    write_obj(get_part("gear-1"), models.join("mount/gear-1.obj"));
    write_obj(get_part("mug-1"), models.join("old/mug-1.obj"));
    assert_eq!(run_json(&directory, "index db models --exclude ./models/old")[0]["added"], 2);
    fs::rename(models.join("mount"), directory.path().join("drive")).unwrap();
    fs::create_dir(models.join("mount")).unwrap();

    let prune = "index db models --prune --exclude old";
    assert_contains(&run_command(&directory, prune).stderr, "offline: ");
    let report = &run_json(&directory, prune)[0];
    assert_eq!(report["removed"], 0);
    assert!(report["offline"][0]["path"].as_str().unwrap().ends_with("mount"));
    assert_eq!(list_missing_flags(&directory), [false, true]);

    assert_eq!(run_command(&directory, "relocate db absent drive").exit_code, 2);
    assert_eq!(run_json(&directory, "relocate db models/mount drive")[0]["relocated"], 1);
    assert_eq!(list_missing_flags(&directory), [false, false]);
    assert_eq!(run_command(&directory, "remove db drive absent").exit_code, 1);
    assert_eq!(list_missing_flags(&directory), [false]);
}
