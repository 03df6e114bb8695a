//! Describing, encoding and training, on generated shapes.
#![allow(missing_docs)]

#[path = "../tests/describe/shapes.rs"]
mod shapes;

use std::cell::LazyCell;
use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use ndarray::{Array2, Axis};
use shapedb::codebook::{Codebook, Encoder, TrainOptions};
use shapedb::describe::{Descriptor, Pod, Recipe};
use shapedb::kernel::SimdLevel;

use shapes::Shape;

/// The number of models that provide the 250,000 training samples of the default options.
const TRAINING_MODEL_COUNT: u64 = 84;

fn compute_features(seeds: std::ops::Range<u64>) -> Array2<f32> {
    let features_by_model: Vec<_> = seeds
        .map(|seed| Shape::random_blob(seed).to_mesh())
        .map(|mesh| Pod::default().describe(&mesh).expect("a generated mesh has features"))
        .collect();
    let views: Vec<_> = features_by_model.iter().map(|features| features.values.view()).collect();
    ndarray::concatenate(Axis(0), &views).expect("features have equal lengths")
}

fn train_codebook(samples: &Array2<f32>, options: &TrainOptions) -> Codebook {
    Codebook::train(samples.view(), options).expect("the options are valid")
}

fn bench_describe(criterion: &mut Criterion) {
    let mesh = Shape::random_blob(0).to_mesh();
    for name in ["pod", "spin", "lsf", "rops"] {
        let recipe = Recipe::from_name(name).expect("the name is known");
        criterion.bench_function(&format!("describe/{name}"), |bencher| {
            bencher.iter(|| recipe.describe(&mesh));
        });
    }
}

/// Times whitening and encoding one model's 3,000 features, and opening a stored codebook.
fn bench_encode(criterion: &mut Criterion) {
    let samples = LazyCell::new(|| compute_features(1..1 + TRAINING_MODEL_COUNT));
    let query = compute_features(0..1);
    for encoder in [Encoder::Ssb, Encoder::Fssb, Encoder::Hssb] {
        for units in [2000, 8000, 32_000] {
            // The time to encode does not depend on how long the units were trained.
            let options = TrainOptions { encoder, units, epochs: 1, ..TrainOptions::default() };
            let codebook = LazyCell::new(|| train_codebook(&samples, &options));
            let name = format!("{}/{units}", encoder.name());
            for level in SimdLevel::supported() {
                criterion.bench_function(&format!("encode/{name}/{}", level.name()), |bencher| {
                    let codebook = &*codebook;
                    bencher.iter(|| codebook.encode_with_simd_level(level, query.view()));
                });
            }
            criterion.bench_function(&format!("open/{name}"), |bencher| {
                let bytes = codebook.to_bytes();
                bencher.iter(|| Codebook::from_bytes(bytes.clone()));
            });
        }
    }
}

fn bench_train(criterion: &mut Criterion) {
    for model_count in [1, 5, TRAINING_MODEL_COUNT] {
        let samples = LazyCell::new(|| compute_features(0..model_count));
        criterion.bench_function(&format!("train/{model_count} models"), |bencher| {
            let samples = &*samples;
            bencher.iter(|| train_codebook(samples, &TrainOptions::default()));
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1));
    targets = bench_describe, bench_encode, bench_train
}
criterion_main!(benches);
