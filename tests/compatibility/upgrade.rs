//! `upgrade` gives a released archive the derived data of a newly indexed one.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use shapedb::archive::{ChannelSpec, IndexOptions, MESH_BLOB, RetrainOptions};
use shapedb::{Archive, Bytes, Database, Error, Model, StoredModel};
use shapedb::{Mesh, Search};

use crate::{copy_fixture, run_command};

const MODEL_COUNT: usize = 5;
const USER_BLOB: &str = "drawing";

type Blobs = BTreeMap<String, Bytes>;

fn read_derived_blobs(model: &StoredModel) -> Blobs {
    let names = model.blob_names().filter(|name| ![MESH_BLOB, USER_BLOB].contains(name));
    names.map(|name| (name.to_owned(), model.blob(name).unwrap().unwrap())).collect()
}

/// Returns the derived blobs of every model, by the name of its file.
fn read_all_derived_blobs(archive: &Archive) -> BTreeMap<String, Blobs> {
    let snapshot = archive.snapshot().unwrap();
    let models = snapshot.models().map(Result::unwrap);
    let get_file_name = |key: &str| key.rsplit(['/', '\\']).next().unwrap().to_owned();
    models.map(|model| (get_file_name(model.key()), read_derived_blobs(&model))).collect()
}

/// Returns a POD channel that is quick to train.
fn create_small_channels() -> Vec<ChannelSpec> {
    let mut channels = ChannelSpec::from_names(&["pod"]).unwrap();
    channels[0].training.units = 100;
    channels[0].training.samples = 1000;
    channels
}

/// Indexes the fixture's files with this build. Derived blobs do not depend on the codebook.
fn index_fixture_files(directory: &Path, options: IndexOptions) -> Archive {
    let rebuilt = Archive::new(directory.join("rebuilt"));
    let options = IndexOptions { channels: create_small_channels(), ..options };
    assert_eq!(rebuilt.index(&[directory.join("models")], &options).unwrap().added, MODEL_COUNT);
    rebuilt
}

/// Returns the number of models for which indexing stores derived blobs.
fn count_models_with_blobs(blobs: &BTreeMap<String, Blobs>) -> usize {
    blobs.values().filter(|blobs| !blobs.is_empty()).count()
}

fn is_upgrade_suggested(directory: &Path) -> bool {
    let mut command = Command::new(env!("CARGO_BIN_EXE_shapedb"));
    let query = "queries/knob-part.stl";
    command.current_dir(directory).args(["search", "archive", query, query, "--part"]);
    let output = command.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("% of the query"));
    let note_count = String::from_utf8_lossy(&output.stderr).matches("shapedb upgrade").count();
    assert!(note_count <= 1);
    note_count == 1
}

#[test]
fn upgrade_adds_the_blobs_of_indexing_and_changes_nothing_else() {
    let fixture = copy_fixture();
    let expected = read_all_derived_blobs(&index_fixture_files(fixture.path(), Default::default()));
    let archive = Archive::open(fixture.path().join("archive")).unwrap();
    let mut transaction = archive.database().unwrap().write().unwrap();
    transaction.put_blob("/models/knob.stl", USER_BLOB, b"sheet 1").unwrap();
    transaction.commit().unwrap();
    let released = archive.snapshot().unwrap();
    assert_eq!(run_command(fixture.path(), "info archive")[0]["outdated_models"], MODEL_COUNT);
    assert!(is_upgrade_suggested(fixture.path()));

    let report = run_command(fixture.path(), "upgrade archive");
    assert_eq!(report[0]["upgraded"], MODEL_COUNT);
    assert_eq!(report[0]["unchanged"], 0);
    assert!(read_all_derived_blobs(&archive) == expected);
    for before in released.models().map(Result::unwrap) {
        let after = archive.get_model(before.key()).unwrap();
        assert!(before.attributes().iter().all(|(name, value)| after.attributes()[name] == *value));
        assert_eq!(after.read_regions().unwrap(), before.read_regions().unwrap());
        for name in before.blob_names() {
            assert!(after.blob(name).unwrap() == before.blob(name).unwrap(), "{name}");
        }
        for (channel, _) in before.channels() {
            let name = channel.name();
            assert!(
                after.read_features(name).unwrap() == before.read_features(name).unwrap(),
                "{name}"
            );
        }
    }
    assert!(Database::verify(archive.path()).unwrap().faults.is_empty());
    assert!(!is_upgrade_suggested(fixture.path()));

    let generation = archive.snapshot().unwrap().generation();
    assert_eq!(archive.upgrade().unwrap().unchanged, MODEL_COUNT);
    assert_eq!(archive.snapshot().unwrap().generation(), generation);
}

#[test]
fn interrupted_upgrade_keeps_its_finished_models() {
    let fixture = copy_fixture();
    let archive = Archive::open(fixture.path().join("archive")).unwrap();
    let outdated_count = archive.count_outdated_models().unwrap();
    let call_count = AtomicUsize::new(0);
    let interrupted =
        archive.clone().with_progress(move |_| call_count.fetch_add(1, Ordering::Relaxed) < 2);
    assert_eq!(matches!(interrupted.upgrade(), Err(Error::Interrupted)), outdated_count > 2);
    assert_eq!(archive.upgrade().unwrap().upgraded, outdated_count.saturating_sub(2));
    assert_eq!(archive.count_outdated_models().unwrap(), 0);
}

#[test]
fn models_without_meshes_are_upgraded_from_unchanged_files_only() {
    let fixture = copy_fixture();
    let options = IndexOptions { no_meshes: true, ..IndexOptions::default() };
    let archive = index_fixture_files(fixture.path(), options);
    let mut expected = read_all_derived_blobs(&archive);
    let mut transaction = archive.database().unwrap().write().unwrap();
    for model in archive.snapshot().unwrap().models().map(Result::unwrap) {
        let stripped =
            Model::from(model.encoded().unwrap()).with_attributes(model.attributes().clone());
        transaction.put(model.key(), stripped).unwrap();
    }
    transaction.commit().unwrap();
    let models = fixture.path().join("models");
    fs::copy(models.join("flange.stl"), models.join("knob.stl")).unwrap();
    let knob_blobs = expected.insert("knob.stl".into(), Blobs::new()).unwrap();

    let report = archive.upgrade().unwrap();
    assert_eq!(report.upgraded, count_models_with_blobs(&expected));
    assert_eq!(report.failed.len(), usize::from(!knob_blobs.is_empty()));
    for failure in report.failed {
        assert!(failure.key.ends_with("knob.stl") && failure.cause.contains("has changed"));
    }
    assert!(read_all_derived_blobs(&archive) == expected);
}

#[test]
fn derived_blobs_survive_maintenance_and_follow_a_changed_file() {
    let fixture = copy_fixture();
    let directory = fixture.path();
    run_command(directory, "backup archive outdated");
    run_command(directory, "upgrade archive");
    let open_archive = |name| Archive::open(directory.join(name)).unwrap();
    let mut expected = read_all_derived_blobs(&open_archive("archive"));
    for arguments in [
        "merge archive outdated",
        "merge outdated archive",
        "export archive export.jsonl",
        "import imported export.jsonl",
        "compact imported",
        "relocate imported /models models",
    ] {
        run_command(directory, arguments);
    }
    for name in ["archive", "outdated", "imported"] {
        assert!(read_all_derived_blobs(&open_archive(name)) == expected, "{name}");
        assert_eq!(open_archive(name).count_outdated_models().unwrap(), 0, "{name}");
    }

    let archive = open_archive("imported");
    let channels = create_small_channels();
    archive
        .retrain(&RetrainOptions { channels, remove_other_channels: true, encoder: None })
        .unwrap();
    assert!(read_all_derived_blobs(&archive) == expected);

    let models = directory.join("models");
    fs::copy(models.join("flange.stl"), models.join("knob.stl")).unwrap();
    archive.index(&[models], &IndexOptions::default()).unwrap();
    expected.insert("knob.stl".into(), expected["flange.stl"].clone());
    assert!(read_all_derived_blobs(&archive) == expected);
}

/// With many models that lack a part index, the released features choose those that get one.
#[test]
fn large_released_archive_places_a_piece_before_the_upgrade() {
    let fixture = copy_fixture();
    let archive = Archive::open(fixture.path().join("archive")).unwrap();
    let flange = archive.get_model("/models/flange.stl").unwrap();
    let copy = Model::new()
        .with_codes("pod", flange.read_features("pod").unwrap())
        .with_blob(MESH_BLOB, flange.blob(MESH_BLOB).unwrap().unwrap());
    let mut transaction = archive.database().unwrap().write().unwrap();
    for index in 0..30 {
        transaction.put(&format!("/copies/{index}"), copy.clone()).unwrap();
    }
    transaction.commit().unwrap();
    for query in ["knob-part.stl", "knob-points.ply"] {
        let piece = Mesh::read(fixture.path().join("queries").join(query)).unwrap();
        let hits = archive.search_part(&piece, &Search::default(), false).unwrap();
        assert!(hits[0].key == "/models/knob.stl" && hits[0].placed && !hits[1].placed, "{hits:?}");
    }
}
