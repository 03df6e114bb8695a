//! An archive written by a released version keeps its contents and its results.
//!
//! `write_fixture.py` writes each `format-N` directory with the command of that release.

#![allow(clippy::unwrap_used)]

mod upgrade;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Map, Value, json};
use shapedb::archive::{ChannelSpec, IndexOptions, Query, RetrainOptions, load_mesh};
use shapedb::describe::{Descriptor, Recipe};
use shapedb::{Anchors, Archive, Database, Mesh};
use tempfile::TempDir;

const FIXTURE_DIRECTORY: &str = "tests/compatibility/format-1";
/// The HKS eigensolver rounds differently on each processor, which changes a few codes.
const SCORE_TOLERANCE: f64 = 0.005;

/// Copies the fixture, so that no test modifies the committed files.
fn copy_fixture() -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for directory in ["archive", "models", "queries"] {
        fs::create_dir(copy.path().join(directory)).unwrap();
        for entry in fs::read_dir(Path::new(FIXTURE_DIRECTORY).join(directory)).unwrap() {
            let entry = entry.unwrap();
            fs::copy(entry.path(), copy.path().join(directory).join(entry.file_name())).unwrap();
        }
    }
    copy
}

fn run_command(working_directory: &Path, arguments: &str) -> Value {
    let mut command = Command::new(env!("CARGO_BIN_EXE_shapedb"));
    command.current_dir(working_directory).args(arguments.split(' ')).arg("--json");
    let output = command.output().unwrap();
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().flatten().collect()
}

/// Asserts that `actual` has every field of `expected`. Later releases may add fields.
fn assert_json_contains(actual: &Value, expected: &Value, json_path: &str) {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            for (name, value) in fields {
                assert_json_contains(&actual[name], value, &format!("{json_path}.{name}"));
            }
        }
        (Value::Array(actual), Value::Array(expected)) => {
            assert_eq!(actual.len(), expected.len(), "{json_path}: {actual:?}");
            for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
                assert_json_contains(actual, expected, &format!("{json_path}[{index}]"));
            }
        }
        (Value::Number(actual), Value::Number(expected)) => {
            let error = (actual.as_f64().unwrap() - expected.as_f64().unwrap()).abs();
            assert!(error <= SCORE_TOLERANCE, "{json_path}: {actual}, expected {expected}");
        }
        _ => assert_eq!(actual, expected, "{json_path}"),
    }
}

/// Asserts that the hits are in descending score order, then sorts them by key, since rounding can
/// swap two nearly equal scores.
fn sort_hits_by_key(output: &mut Value) {
    let Some(Value::Array(hits)) = output[0].get_mut("hits") else { return };
    assert!(hits.is_sorted_by(|a, b| a["score"].as_f64() >= b["score"].as_f64()), "{hits:?}");
    hits.sort_by_key(|hit| hit["key"].to_string());
}

/// Keeps what a part search determines: the placed models, and the scale and handedness of each.
fn keep_placed_hits(output: &mut Value) {
    let hits = output[0]["hits"].as_array_mut().unwrap();
    hits.retain(|hit| hit["placed"] == true);
    assert!(!hits.is_empty());
    for hit in hits {
        let scale = (hit["scale"].as_f64().unwrap() * 20.0).round();
        *hit = json!({"key": hit["key"], "scale": scale, "mirrored": hit["mirrored"]});
    }
}

#[test]
fn released_archive_returns_the_released_results() {
    let fixture = copy_fixture();
    let expected = fs::read(Path::new(FIXTURE_DIRECTORY).join("expected.json")).unwrap();
    let expected: Map<String, Value> = serde_json::from_slice(&expected).unwrap();
    assert_eq!(expected.len(), 8);
    for (arguments, mut expected) in expected {
        let mut actual = run_command(fixture.path(), &arguments);
        // The released sums of named regions include features that only its part search had.
        if arguments.contains("--regions") {
            assert!(actual[0]["hits"][0]["score"].as_f64().unwrap() > 0.8, "{actual}");
            for hit in expected[0]["hits"].as_array_mut().unwrap() {
                hit.as_object_mut().unwrap().remove("score");
            }
            assert_json_contains(&actual, &expected, &arguments);
            continue;
        }
        if arguments.contains("--part") {
            keep_placed_hits(&mut actual);
            keep_placed_hits(&mut expected);
        }
        sort_hits_by_key(&mut actual);
        sort_hits_by_key(&mut expected);
        // The released version scored a near copy by its histograms, as any other model.
        for (index, hit) in actual[0]["hits"].as_array().into_iter().flatten().enumerate() {
            if hit["relation"] == "near-copy" {
                assert!(arguments.contains("long-bracket"), "{arguments}: {hit}");
                assert!(hit["key"].as_str().unwrap().contains("bracket"), "{arguments}: {hit}");
                expected[0]["hits"][index]["score"] = 0.9998.into();
            }
        }
        assert_json_contains(&actual, &expected, &arguments);
    }
}

#[test]
fn released_archive_keeps_attributes_and_regions() {
    let fixture = copy_fixture();
    let archive_path = fixture.path().join("archive");
    assert!(Database::verify(&archive_path).unwrap().faults.is_empty());
    let knob = Archive::open(archive_path).unwrap().get_model("/models/knob.stl").unwrap();
    assert_eq!(knob.attributes()["supplier"], "North".into());
    assert_eq!(knob.attributes()["mass"], 41.0.into());
    let expected_region = shapedb::Region::ball([0.0, 0.0, 24.0], 14.0).unwrap();
    assert_eq!(knob.read_region("head").unwrap().region, expected_region);
}

#[test]
fn indexing_reproduces_the_released_meshes_and_codes() {
    let fixture = copy_fixture();
    let released = Archive::open(fixture.path().join("archive")).unwrap().snapshot().unwrap();
    let rebuilt = Archive::new(fixture.path().join("rebuilt"));
    let options = IndexOptions { codebook: Some(released.clone()), ..IndexOptions::default() };
    let models_directory = fixture.path().join("models");
    assert_eq!(rebuilt.index(&[&models_directory], &options).unwrap().added, 5);
    for expected in released.models().map(Result::unwrap) {
        let key = PathBuf::from(expected.key());
        let actual = rebuilt.get_model(models_directory.join(key.file_name().unwrap())).unwrap();
        assert_eq!(load_mesh(&actual).unwrap(), load_mesh(&expected).unwrap(), "{key:?}");
        for channel in ["pod", "mo1sift"] {
            let [actual, expected] =
                [&actual, &expected].map(|model| model.read_features(channel).unwrap());
            // The released POD features are followed by those of its part search.
            let feature_count = released.channel(channel).unwrap().global_feature_limit();
            let [actual, expected] = [&actual, &expected].map(|features| {
                let rows = features.codes().iter().zip(
                    features
                        .anchors()
                        .into_iter()
                        .flat_map(Anchors::iter)
                        .map(Some)
                        .chain(std::iter::repeat(None)),
                );
                rows.take(feature_count as usize).collect::<Vec<_>>()
            });
            let is_equal = actual == expected;
            assert!(is_equal, "{key:?}: the features of channel {channel} changed");
        }
        let hks = released.channel("hks").unwrap();
        let [actual, expected] =
            [actual, expected].map(|model| hks.sum(&model.read_features("hks").unwrap()));
        let score = hks.score(&actual, &expected).unwrap();
        assert!(score >= 1.0 - 3.0 * SCORE_TOLERANCE, "{key:?}: HKS score {score}");
    }
}

/// The descriptors that the fixture has no channel for. The expected values are each feature
/// matrix's length and its projection on a fixed pseudo-random vector, from version 1.
#[test]
fn other_descriptors_reproduce_their_released_features() {
    let mesh = Mesh::read(Path::new(FIXTURE_DIRECTORY).join("models/knob.stl")).unwrap();
    for (name, expected_norm, expected_projection) in [
        ("spin", 54.772, -13.951),
        ("lsf", 54.772, -21.439),
        ("rops", 1070.767, -276.638),
        ("dsift", 112.250, -20.168),
    ] {
        let recipe = Recipe::from_name(name).unwrap();
        assert_eq!(recipe.algorithm_version(), 1, "{name}");
        let values = recipe.describe(&mesh).unwrap().values.mapv(f64::from);
        let weights = (0u32..).map(|index| index.wrapping_pow(2).wrapping_mul(2_654_435_761));
        let weights = weights.map(|weight| f64::from(weight) / 2f64.powi(32) - 0.5);
        let projection: f64 =
            values.iter().zip(weights).map(|(value, weight)| value * weight).sum();
        let norm = values.pow2().sum().sqrt();
        let error = (norm - expected_norm).abs() + (projection - expected_projection).abs();
        assert!(error < 1e-3 * expected_norm, "{name}: {norm}, {projection}");
    }
}

#[test]
fn channel_of_another_algorithm_version_refuses_queries_until_retrained() {
    let directory = tempfile::tempdir().unwrap();
    let archive = Archive::new(directory.path());
    let mesh = Mesh::read(Path::new(FIXTURE_DIRECTORY).join("models/knob.stl")).unwrap();
    let mut channels = ChannelSpec::from_names(&["pod"]).unwrap();
    channels[0].training.units = 100;
    channels[0].training.samples = 1000;
    let options = IndexOptions { channels, ..IndexOptions::default() };
    archive.index_meshes([("knob".to_owned(), mesh.clone())], &options).unwrap();

    let channel = archive.snapshot().unwrap().channels()[0].clone();
    let recipe = channel.recipe().replace("\"algorithm_version\":1", "\"algorithm_version\":99");
    let channel = channel.clone().with_codebook(&recipe, channel.codebook().clone());
    let mut transaction = archive.database().unwrap().write().unwrap();
    transaction.reencode(&[channel], |model| Ok(vec![Some(model.encoded()?)])).unwrap();
    transaction.commit().unwrap();

    let query = Query::from(mesh);
    let message = archive.search(&query, 1).unwrap_err().to_string();
    assert!(message.contains("version 99 of pod"), "{message}");
    archive.retrain(&RetrainOptions::default()).unwrap();
    assert_eq!(archive.search(&query, 1).unwrap()[0].key, "knob");
}

#[test]
fn portable_kernels_return_the_same_hits_and_unknown_kernels_are_refused() {
    let fixture = copy_fixture();
    let search_with_kernels = |name: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_shapedb"));
        command.current_dir(&fixture).env("SHAPEDB_KERNELS", name);
        command.args(["search", "archive", "--key", "/models/knob.stl", "--json"]).output().unwrap()
    };
    let widest = search_with_kernels("");
    assert!(widest.status.success());
    assert_eq!(search_with_kernels("portable").stdout, widest.stdout);
    let refused = search_with_kernels("avx");
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("SHAPEDB_KERNELS: \"avx\""));
}
