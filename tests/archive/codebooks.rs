//! The life cycle of an archive's codebooks.

use std::fs;

use shapedb::archive::{ChannelSpec, IndexOptions, Query, RetrainOptions};
use shapedb::describe::Recipe;
use shapedb::{Archive, Error, Region};

use crate::shapes::{PARTS, build_archive, fast_index_options, get_part, write_sample_files};

#[test]
fn an_archive_retrains_as_it_grows_and_keeps_anchors_and_regions() {
    let (archive, _directory) = build_archive(PARTS[..1].to_vec());
    let ball = Region::ball([0.0; 3], 9.0).unwrap();
    archive.put_region("bolt-1", "head", &ball).unwrap();
    let old = archive.get_model("bolt-1").unwrap();
    assert!(!archive.index_meshes(PARTS[..2].to_vec(), &fast_index_options()).unwrap().retrained);
    let grown = archive.index_meshes(PARTS[..9].to_vec(), &fast_index_options()).unwrap();
    assert_eq!((grown.retrained, grown.trained_on), (true, Some(9)));

    let new = archive.get_model("bolt-1").unwrap();
    assert_eq!(new.encoded().unwrap().anchors(), old.encoded().unwrap().anchors());
    assert_eq!(new.region_sum("head").unwrap(), new.sum(&ball).unwrap());
    let stale = archive.database().unwrap().search(&old.read_histograms().unwrap(), 1);
    assert!(matches!(stale, Err(Error::CodebookMismatch { .. })));
    let (expected, _expected_directory) = build_archive(PARTS[..9].to_vec());
    assert_eq!(
        expected.get_model("bolt-1").unwrap().read_histograms().unwrap(),
        new.read_histograms().unwrap()
    );
}

#[test]
fn codes_depend_on_neither_names_nor_threads() {
    let encode_models = |thread_count, names: [&str; 3]| {
        let meshes = ["bolt-1", "gear-1", "mug-1"].map(get_part).into_iter().cloned();
        let named: Vec<_> = names.map(String::from).into_iter().zip(meshes).collect();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        let (archive, _directory) = pool.install(|| build_archive(named));
        names.map(|name| archive.get_model(name).unwrap().encoded().unwrap())
    };
    assert!(encode_models(1, ["a", "b", "c"]) == encode_models(3, ["z", "x", "y"]));
}

#[test]
fn query_histograms_equal_the_stored_histograms() {
    let (archive, _directory) = build_archive(PARTS.clone());
    for (name, mesh) in PARTS.iter() {
        let stored = archive.get_model(name).unwrap().read_histograms().unwrap();
        assert!(
            archive.compute_histograms(&Query::from(mesh.clone())).unwrap() == stored,
            "{name}"
        );
    }
}

#[test]
fn shards_with_a_copied_codebook_merge_into_the_same_archive() {
    let (unsharded, _unsharded_directory) = build_archive(PARTS[..8].to_vec());
    let directory = tempfile::tempdir().unwrap();
    let options = IndexOptions { codebook: unsharded.snapshot().ok(), ..IndexOptions::default() };
    let shards = [("a", 0..1), ("a", 1..5), ("b", 5..8)].map(|(name, range)| {
        let shard = Archive::new(directory.path().join(name));
        assert!(!shard.index_meshes(PARTS[range].to_vec(), &options).unwrap().retrained);
        shard.snapshot().unwrap()
    });
    let merged = Archive::new(directory.path().join("merged"));
    assert_eq!(merged.merge(&shards[1..]).unwrap(), 8);
    let query = Query::from(get_part("gear-4").clone());
    assert_eq!(merged.search(&query, 8).unwrap(), unsharded.search(&query, 8).unwrap());
}

#[test]
fn retraining_adds_a_channel_and_without_meshes_needs_every_file() {
    let (directory, models) = write_sample_files(&["bolt-1", "gear-1"]);
    let archive = Archive::new(directory.path().join("db"));
    archive.index(&[&models], &IndexOptions { no_meshes: true, ..fast_index_options() }).unwrap();
    let mut channels = ChannelSpec::from_names(&["spin"]).unwrap();
    channels[0].training.units = 500;
    let options = RetrainOptions { channels, ..RetrainOptions::default() };
    archive.retrain(&options).unwrap();
    assert_eq!(
        archive.get_model(models.join("gear-1.obj")).unwrap().read_histograms().unwrap().len(),
        2
    );

    let old_generation = archive.snapshot().unwrap().generation();
    fs::write(models.join("gear-1.obj"), "changed").unwrap();
    assert!(archive.retrain(&options).unwrap_err().to_string().contains("has changed"));
    assert_eq!(archive.snapshot().unwrap().generation(), old_generation);
}

#[test]
fn index_refuses_settings_that_the_archive_does_not_have() {
    let (archive, _directory) = build_archive(PARTS[..1].to_vec());
    let mut channels = [(); 3].map(|()| fast_index_options().channels.remove(0));
    channels[0].training.units = 77;
    channels[1].weight = 0.5;
    let Some(Recipe::Pod(pod)) = &mut channels[2].recipe else { panic!("expected POD") };
    pod.balls.feature_count = 77;
    let settings = ["units = ", "weight = 1.0 in this archive, not 0.5", "balls.features = "];
    for (channel, setting) in channels.iter().zip(settings) {
        let options = IndexOptions { channels: vec![channel.clone()], ..fast_index_options() };
        let error = archive.index_meshes(PARTS[..2].to_vec(), &options).unwrap_err();
        assert!(error.to_string().contains(setting), "{error}");
    }
    let options = RetrainOptions { channels: channels[2..].to_vec(), ..RetrainOptions::default() };
    let error = archive.retrain(&options).unwrap_err();
    assert!(error.to_string().contains(settings[2]), "{error}");

    let mut options = fast_index_options();
    options.channels = ChannelSpec::from_names(&["pod"]).unwrap();
    assert_eq!(archive.index_meshes(PARTS[..2].to_vec(), &options).unwrap().added, 1);
}

#[test]
fn merging_an_unknown_key_is_an_error() {
    let (shard, directory) = build_archive(PARTS[..2].to_vec());
    let shards = [shard.snapshot().unwrap()];
    let merged = Archive::new(directory.path().join("merged"));
    assert!(matches!(merged.merge_keys(&shards, &["absent"]), Err(Error::NotFound { .. })));
    assert_eq!(merged.merge_keys(&shards, &["bolt-2"]).unwrap(), 1);
}
