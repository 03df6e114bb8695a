//! Archives that are written on the GPU.

use std::sync::atomic::{AtomicUsize, Ordering};

use shapedb::archive::{ChannelSpec, IndexOptions, Query, Stage, sample_parts};
use shapedb::{Archive, Database, Device, Error, Mesh};

use crate::fixtures::GPU;

fn generate_models(model_count: usize) -> Vec<(String, Mesh)> {
    sample_parts().unwrap().into_iter().step_by(3).take(model_count).collect()
}

fn create_fast_options() -> IndexOptions {
    let mut channels = ChannelSpec::from_names(&["pod"]).unwrap();
    channels[0].training.units = 400;
    channels[0].training.samples = 4000;
    IndexOptions { channels, ..IndexOptions::default() }
}

#[test]
fn archive_written_on_the_gpu_has_the_codes_that_the_cpu_computes() {
    let directory = tempfile::tempdir().unwrap();
    let gpu_archive = Archive::new(directory.path().join("gpu")).with_device(GPU.clone());
    gpu_archive.index_meshes(generate_models(4), &create_fast_options()).unwrap();
    let cpu_archive = Archive::new(directory.path().join("cpu"));
    let options = IndexOptions { codebook: gpu_archive.snapshot().ok(), ..IndexOptions::default() };
    cpu_archive.index_meshes(generate_models(4), &options).unwrap();
    let reopened = Archive::open(gpu_archive.path()).unwrap();
    for (key, mesh) in generate_models(4) {
        let expected = cpu_archive.get_model(&key).unwrap().encoded().unwrap();
        assert!(reopened.get_model(&key).unwrap().encoded().unwrap() == expected, "{key}");
        assert_eq!(reopened.search(&Query::from(mesh), 1).unwrap()[0].key, key);
    }
}

#[test]
fn device_loss_leaves_a_valid_archive_that_another_run_completes() {
    let directory = tempfile::tempdir().unwrap();
    let archive = Archive::new(directory.path());
    archive.index_meshes(generate_models(3), &create_fast_options()).unwrap();
    let device = Device::gpu().unwrap();
    let started_count = AtomicUsize::new(0);
    let failing = archive.clone().with_device(device.clone()).with_progress(move |progress| {
        if progress.stage == Stage::Indexing && started_count.fetch_add(1, Ordering::Relaxed) == 6 {
            device.close();
        }
        true
    });
    let result = failing.index_meshes(generate_models(8), &IndexOptions::default());
    assert!(matches!(result, Err(Error::Device { .. })), "{result:?}");
    assert!(Database::verify(directory.path()).unwrap().faults.is_empty());
    assert!((3..8).contains(&archive.snapshot().unwrap().len()));
    let report = archive.index_meshes(generate_models(8), &IndexOptions::default()).unwrap();
    assert_eq!((report.indexed(), report.failed.len()), (8, 0));
}
