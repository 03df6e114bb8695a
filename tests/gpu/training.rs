//! Training on the GPU against training on the CPU.

use ndarray::Array2;
use shapedb::Device;
use shapedb::codebook::{Codebook, Encoder, TrainOptions, Training};

use crate::fixtures::{GPU, generate_features};

fn train(device: &Device, samples: &Array2<f32>, options: &TrainOptions) -> Codebook {
    Codebook::train_on_device(device, samples.view(), options, &|_, _| true).unwrap()
}

/// Returns the fraction of `features` to which both codebooks give the same code.
fn measure_agreement(first: &Codebook, second: &Codebook, features: &Array2<f32>) -> f64 {
    let [first, second] = [first, second].map(|codebook| codebook.encode(features.view()).unwrap());
    first.iter().zip(second.iter()).filter(|(a, b)| a == b).count() as f64 / first.len() as f64
}

#[test]
fn kmeans_gives_the_same_codebook_on_both_devices() {
    let samples = generate_features(3000, 30, 0);
    for encoder in [Encoder::Ssb, Encoder::Fssb, Encoder::Hssb] {
        let options =
            TrainOptions { encoder, training: Training::KMeans, units: 100, ..Default::default() };
        let expected = train(&Device::cpu(), &samples, &options).to_bytes();
        assert!(train(&GPU, &samples, &options).to_bytes() == expected, "{encoder:?}");
    }
}

/// The sample count gives one full batch and one partial batch an epoch.
#[test]
fn autoencoder_follows_the_cpu_trajectory_and_is_reproducible() {
    let samples = generate_features(9001, 70, 0);
    let held_out = generate_features(2000, 70, 1);
    for (dimensions, units, k) in [(64, 50, 3), (22, 37, 2)] {
        let options =
            TrainOptions { dimensions, units, k, whitening: 0.5, epochs: 2, ..Default::default() };
        let expected = train(&Device::cpu(), &samples, &options);
        let untrained = train(&GPU, &samples, &TrainOptions { epochs: 0, ..options });
        let actual = train(&GPU, &samples, &options);
        let agreement = measure_agreement(&actual, &expected, &held_out);
        let untrained_agreement = measure_agreement(&untrained, &expected, &held_out);
        assert!(
            agreement > 0.95 && untrained_agreement < 0.7,
            "{agreement}, {untrained_agreement}"
        );
        assert!(train(&GPU, &samples, &options).to_bytes() == actual.to_bytes());
    }
}

/// With many more units than samples, most are unused after an epoch and are restarted.
#[test]
fn dead_units_are_restarted_as_on_the_cpu() {
    let samples = generate_features(30, 24, 0);
    let options = TrainOptions { units: 600, k: 1, epochs: 2, ..TrainOptions::default() };
    let [cpu, gpu] = [&Device::cpu(), &GPU].map(|device| {
        let one_epoch = train(device, &samples, &TrainOptions { epochs: 1, ..options });
        let two_epochs = train(device, &samples, &options);
        measure_agreement(&one_epoch, &two_epochs, &generate_features(2000, 24, 1))
    });
    assert!(cpu < 0.5 && (gpu - cpu).abs() < 0.1, "CPU {cpu}, GPU {gpu}");
}
