//! Whitening, training and encoding, on generated features.

use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::{Array2, Axis, s};
use shapedb::codebook::{Codebook, Encoder, TrainOptions, Training, Whitening};
use shapedb::kernel::SimdLevel;
use shapedb::random::Random;
use shapedb::{Error, SparseCodes};

pub const ENCODERS: [Encoder; 4] = [Encoder::Ssb, Encoder::Fssb, Encoder::Bag, Encoder::Hssb];
const CLUSTER_COUNT: usize = 30;

/// Row `i` lies in cluster `i % CLUSTER_COUNT`. Columns have unequal scales, and are far from zero.
pub fn generate_clustered_features(
    row_count: usize,
    column_count: usize,
    seed: u64,
) -> Array2<f32> {
    let mut center_random = Random::new(0);
    let mut random = Random::new(1 + seed);
    let centers =
        Array2::from_shape_simple_fn((CLUSTER_COUNT, column_count), || center_random.normal());
    Array2::from_shape_fn((row_count, column_count), |(row, column)| {
        let value = centers[[row % CLUSTER_COUNT, column]] + 0.2 * random.normal();
        (100.0 + value * (1 + column % 4) as f64) as f32
    })
}

pub fn create_small_options(encoder: Encoder) -> TrainOptions {
    TrainOptions { encoder, units: 150, dimensions: 18, ..TrainOptions::default() }
}

fn train_codebook(options: &TrainOptions) -> Codebook {
    Codebook::train(generate_clustered_features(3000, 25, 0).view(), options).unwrap()
}

fn compute_covariance(rows: &Array2<f32>) -> Array2<f32> {
    rows.t().dot(rows) / rows.nrows() as f32
}

/// Counts the pairs of codes, `offset` rows apart, that have a bit in common.
fn count_overlapping_pairs(codes: &SparseCodes, offset: usize) -> usize {
    let pairs = codes.iter().zip(codes.iter().skip(offset));
    pairs.filter(|(a, b)| a.iter().any(|bit| b.contains(bit))).count()
}

#[test]
fn whitened_features_have_zero_mean_and_unit_covariance() {
    let samples = generate_clustered_features(4000, 90, 0);
    let whitened = Whitening::fit(samples.view(), 70, 1.0).unwrap().apply(samples.view()).unwrap();
    assert!(whitened.mean_axis(Axis(0)).unwrap().iter().all(|mean| mean.abs() < 1e-3));
    let errors = compute_covariance(&whitened) - Array2::<f32>::eye(70);
    assert!(errors.iter().all(|error| error.abs() < 2e-3));
}

#[test]
fn whitening_keeps_the_leading_components() {
    let mut random = Random::new(0);
    let scales = [0.1, 4.0, 0.1, 2.0, 0.1];
    let samples =
        Array2::from_shape_fn((20_000, 5), |(_, column)| scales[column] * random.normal() as f32);
    for (strength, lengths) in [(1.0, [0.25, 0.5]), (0.0, [0.25, 0.25])] {
        let whitening = Whitening::fit(samples.view(), 2, strength).unwrap();
        let images = whitening.apply(Array2::eye(5).view()).unwrap()
            - whitening.apply(Array2::zeros((5, 5)).view()).unwrap();
        for (image, expected) in images.outer_iter().zip([0.0, lengths[0], 0.0, lengths[1], 0.0]) {
            assert!((image.dot(&image).sqrt() - expected).abs() < 0.01, "{images}");
        }
    }
}

#[test]
fn codes_overlap_within_clusters_and_rarely_across_clusters() {
    let kmeans = TrainOptions { training: Training::KMeans, ..create_small_options(Encoder::Ssb) };
    for options in ENCODERS.map(create_small_options).into_iter().chain([kmeans]) {
        let codes = train_codebook(&options)
            .encode(generate_clustered_features(900, 25, 1).view())
            .unwrap();
        let within_count = count_overlapping_pairs(&codes, CLUSTER_COUNT);
        let across_count = count_overlapping_pairs(&codes, 1);
        assert!(within_count > 150, "{options:?}: {within_count}");
        assert!(across_count < within_count / 20, "{options:?}: {within_count}, {across_count}");
        assert!(codes.iter().all(|code| (1..=3).contains(&code.len())));
    }
}

/// With 16 leaves, a feature is compared with half of the units. Probing all the leaves, which the
/// stored header can request, is an exhaustive search of the same units.
#[test]
fn two_level_search_nearly_always_finds_the_strongest_unit() {
    let options = TrainOptions { units: 1020, k: 1, ..create_small_options(Encoder::Hssb) };
    let codebook = train_codebook(&options);
    let mut bytes = codebook.to_bytes().to_vec();
    let probe_count_offset = 40;
    assert_eq!(bytes[probe_count_offset], 8);
    bytes[probe_count_offset] = 16;
    let exhaustive = Codebook::from_bytes(bytes.into()).unwrap();
    let features = generate_clustered_features(2500, 25, 1);
    let actual = codebook.encode(features.view()).unwrap();
    let expected = exhaustive.encode(features.view()).unwrap();
    let equal_count = actual.iter().zip(expected.iter()).filter(|(a, b)| a == b).count();
    assert!(equal_count > 2475, "{equal_count}");
    let used_bits: std::collections::HashSet<_> = actual.iter().flatten().collect();
    assert!(used_bits.len() > 600, "{}", used_bits.len());
}

#[test]
fn every_kernel_level_and_memory_layout_gives_the_same_codes() {
    let features = generate_clustered_features(131, 300, 2);
    let column_major = features.t().as_standard_layout().into_owned().reversed_axes();
    for (dimensions, units, k) in [(1, 1, 1), (7, 17, 17), (64, 333, 3), (256, 40, 9)] {
        for encoder in ENCODERS {
            let options =
                TrainOptions { dimensions, units, k, epochs: 1, ..create_small_options(encoder) };
            let codebook =
                Codebook::train(generate_clustered_features(400, 300, 0).view(), &options).unwrap();
            let expected = codebook.encode(column_major.view()).unwrap();
            for level in SimdLevel::supported() {
                let codes = codebook.encode_with_simd_level(level, features.view()).unwrap();
                assert_eq!(codes, expected, "{} {options:?}", level.name());
            }
            let single_row_codes = codebook.encode(features.slice(s![130.., ..])).unwrap();
            assert_eq!(single_row_codes.get(0), expected.get(130));
        }
    }
}

#[test]
fn training_does_not_depend_on_the_number_of_threads() {
    for encoder in ENCODERS {
        let [sequential, parallel] = [1, 5].map(|thread_count| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
            pool.install(|| train_codebook(&create_small_options(encoder)).to_bytes())
        });
        assert!(sequential == parallel, "{encoder:?}");
    }
}

#[test]
fn fssb_gives_a_landmark_its_ssb_code() {
    let landmarks = generate_clustered_features(3000, 25, 0);
    let [exact, fast]: [SparseCodes; 2] = [Encoder::Ssb, Encoder::Fssb].map(|encoder| {
        train_codebook(&create_small_options(encoder)).encode(landmarks.view()).unwrap()
    });
    let equal_count = exact.iter().zip(fast.iter()).filter(|(a, b)| a == b).count();
    // Quantization can select a landmark that is nearly as close.
    assert!(equal_count > 2700, "{equal_count}");
}

#[test]
fn one_sample_or_identical_samples_are_enough_to_train() {
    for samples in [generate_clustered_features(1, 25, 0), Array2::ones((50, 25))] {
        for encoder in ENCODERS {
            let codebook = Codebook::train(samples.view(), &create_small_options(encoder)).unwrap();
            let codes = codebook.encode(samples.view()).unwrap();
            assert!(codes.len() == samples.nrows() && codes.iter().all(|code| !code.is_empty()));
            assert!(codebook.encode(Array2::zeros((0, 25)).view()).unwrap().is_empty());
        }
    }
}

#[test]
fn errors_name_the_invalid_feature_or_option() {
    let options = create_small_options(Encoder::Ssb);
    let mut features = generate_clustered_features(100, 25, 0);
    let codebook = train_codebook(&options);
    let get_training_error = |rows: &Array2<f32>, options: &TrainOptions| {
        Codebook::train(rows.view(), options).unwrap_err().to_string()
    };
    let get_encoding_error =
        |rows: &Array2<f32>| codebook.encode(rows.view()).unwrap_err().to_string();
    assert!(
        get_training_error(&features, &TrainOptions { units: 70_000, ..options }).contains("units")
    );
    assert!(get_training_error(&features, &TrainOptions { k: 0, ..options }).contains("k is 0"));
    assert!(get_training_error(&Array2::zeros((0, 25)), &options).contains("at least one"));
    assert!(get_encoding_error(&generate_clustered_features(3, 24, 0)).contains("takes 25"));
    features[[77, 3]] = f32::NAN;
    assert!(get_training_error(&features, &options).contains("feature 77 is not finite"));
    assert!(get_encoding_error(&features).contains("feature 77 is not finite"));
}

#[test]
fn progress_reaches_its_total_and_can_stop_training() {
    let samples = generate_clustered_features(500, 25, 0);
    for options in ENCODERS.map(create_small_options) {
        let remaining_steps = AtomicUsize::new(usize::MAX);
        // Stops training, which fails the test, if the number of remaining steps increases.
        let record_progress = |completed, total: usize| {
            remaining_steps.swap(total - completed, Ordering::Relaxed) >= total - completed
        };
        Codebook::train_with_progress(samples.view(), &options, &record_progress).unwrap();
        assert_eq!(remaining_steps.into_inner(), 0);
        let result =
            Codebook::train_with_progress(samples.view(), &options, &|completed, _| completed < 2);
        assert!(matches!(result, Err(Error::Interrupted)));
    }
}
