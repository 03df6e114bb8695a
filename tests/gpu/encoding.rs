//! The GPU gives the CPU's codes.

use ndarray::{Array2, Axis};
use rayon::prelude::*;
use shapedb::codebook::{Codebook, Encoder, TrainOptions};
use shapedb::{Device, Error, GpuOptions};

use crate::fixtures::{GPU, generate_features, open_small_gpu};

fn train_small_codebook(encoder: Encoder) -> Codebook {
    let options = TrainOptions { encoder, units: 150, epochs: 1, ..TrainOptions::default() };
    Codebook::train(generate_features(2000, 20, 0).view(), &options).unwrap()
}

fn assert_same_codes(codebook: &Codebook, device: &Device, features: &Array2<f32>) {
    let expected = codebook.encode(features.view()).unwrap();
    let actual = codebook.clone().with_device(device).unwrap().encode(features.view()).unwrap();
    assert!(actual == expected, "{} units, k = {}", codebook.bits(), codebook.k());
}

/// With 1 or 2 dimensions most units quantize to equal weights, so nearly every rank is a tie.
#[test]
fn codes_equal_the_cpu_codes_for_every_layout_ties_included() {
    let samples = generate_features(400, 260, 0);
    let features = generate_features(531, 260, 1);
    let layouts =
        [(1, 1, 1), (2, 3000, 3), (7, 17, 17), (64, 700, 3), (128, 333, 64), (256, 90, 9)];
    for (dimensions, units, k) in layouts {
        let options = TrainOptions { dimensions, units, k, epochs: 0, ..TrainOptions::default() };
        assert_same_codes(&Codebook::train(samples.view(), &options).unwrap(), &GPU, &features);
    }
    let options = TrainOptions { dimensions: 8, units: 65_536, epochs: 0, ..Default::default() };
    assert_same_codes(&Codebook::train(samples.view(), &options).unwrap(), &GPU, &features);
}

#[test]
fn input_larger_than_the_buffer_limit_is_split() {
    let device = open_small_gpu(0);
    for encoder in [Encoder::Ssb, Encoder::Fssb, Encoder::Hssb] {
        for row_count in [0, 1, 40_001] {
            let features = generate_features(row_count, 20, 1);
            assert_same_codes(&train_small_codebook(encoder), &device, &features);
        }
    }
}

#[test]
fn concurrent_callers_each_receive_their_own_codes() {
    let cpu_codebook = train_small_codebook(Encoder::Ssb);
    let gpu_codebook = cpu_codebook.clone().with_device(&GPU).unwrap();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(12).build().unwrap();
    pool.install(|| {
        (1..60).into_par_iter().with_max_len(1).for_each(|seed| {
            let features = generate_features(37 * seed, 20, seed as u64);
            let expected = cpu_codebook.encode(features.view()).unwrap();
            assert!(gpu_codebook.encode(features.view()).unwrap() == expected, "seed {seed}");
        });
    });
}

#[test]
fn large_input_equals_its_parts_and_reports_the_first_invalid_row() {
    let codebook = train_small_codebook(Encoder::Ssb).with_device(&GPU).unwrap();
    let mut features = generate_features(50_000, 20, 1);
    let codes = codebook.encode(features.view()).unwrap();
    let parts = features.axis_chunks_iter(Axis(0), 7000).map(|rows| codebook.encode(rows).unwrap());
    assert!(codes.iter().eq(parts.collect::<Vec<_>>().iter().flat_map(|part| part.iter())));
    features[[20_000, 3]] = f32::NAN;
    features[[49_000, 3]] = f32::NAN;
    let message = codebook.encode(features.view()).unwrap_err().to_string();
    assert!(message.contains("feature 20000 is not finite"), "{message}");
}

#[test]
fn unusable_device_is_an_error_and_not_a_fallback() {
    let options = GpuOptions { adapter_name: Some("absent".into()), ..GpuOptions::default() };
    let message = Device::gpu_with_options(&options).unwrap_err().to_string();
    assert!(message.contains("\"absent\"") && message.contains(GPU.name()), "{message}");
    assert!(train_small_codebook(Encoder::Bag).with_device(&GPU).is_err());

    let device = Device::gpu().unwrap();
    let codebook = train_small_codebook(Encoder::Ssb).with_device(&device).unwrap();
    device.close();
    let result = codebook.encode(generate_features(10, 20, 1).view());
    assert!(matches!(result, Err(Error::Device { .. })), "{result:?}");
}
