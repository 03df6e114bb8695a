//! Serialization of codebooks.

use ndarray::{Array1, Array2, ArrayView1};
use shapedb::Bytes;
use shapedb::codebook::{Codebook, Encoder};
use shapedb::random::Random;

use crate::codebooks::{ENCODERS, create_small_options, generate_clustered_features};

// The sizes of the test codebook, and the byte offsets of its sections.
const INPUT_COUNT: usize = 25;
const DIMENSIONS: usize = 18;
const UNIT_COUNT: usize = 150;
const MEAN_OFFSET: usize = 64;
const MATRIX_OFFSET: usize = MEAN_OFFSET + 128;
const WEIGHTS_OFFSET: usize = MATRIX_OFFSET + INPUT_COUNT * 256;

fn train_and_serialize(encoder: Encoder) -> (Codebook, Bytes) {
    let codebook = Codebook::train(
        generate_clustered_features(300, 25, 0).view(),
        &create_small_options(encoder),
    )
    .unwrap();
    let bytes = codebook.to_bytes();
    (codebook, bytes)
}

#[test]
fn loading_preserves_codes_at_any_alignment() {
    let features = generate_clustered_features(200, 25, 1);
    for (codebook, bytes) in ENCODERS.map(train_and_serialize) {
        let misaligned = Bytes::from([&[0], &bytes[..]].concat()).slice(1..);
        for source in [bytes.clone(), misaligned] {
            let loaded = Codebook::from_bytes(source).unwrap();
            assert!(loaded.to_bytes() == bytes && loaded.encoder() == codebook.encoder());
            let codes =
                [&loaded, &codebook].map(|codebook| codebook.encode(features.view()).unwrap());
            assert_eq!(codes[0], codes[1]);
        }
    }
}

#[test]
fn opening_borrows_aligned_bytes_instead_of_copying_them() {
    let copy = train_and_serialize(Encoder::Fssb).1.to_vec();
    let mut padded = vec![0; copy.len() + 64];
    let start = padded.as_ptr().align_offset(64);
    padded[start..][..copy.len()].copy_from_slice(&copy);
    let bytes = Bytes::from(padded).slice(start..start + copy.len());
    let loaded = Codebook::from_bytes(bytes.clone()).unwrap();
    assert!(!bytes.is_unique());
    drop(loaded);
    assert!(bytes.is_unique());
}

fn read_f32(bytes: &[u8], offset: usize) -> f32 {
    f32::from_le_bytes(bytes[offset..offset + 4].try_into().unwrap())
}

fn whiten_from_bytes(bytes: &[u8], features: &Array2<f32>) -> Array2<f32> {
    let mean = Array1::from_shape_fn(INPUT_COUNT, |input| read_f32(bytes, MEAN_OFFSET + 4 * input));
    let matrix = Array2::from_shape_fn((INPUT_COUNT, DIMENSIONS), |(input, column)| {
        read_f32(bytes, MATRIX_OFFSET + 256 * input + 4 * column)
    });
    (features - mean).dot(&matrix)
}

/// Returns the words of a bag or the units of SSB, as rows.
fn read_weights(bytes: &[u8], encoder: Encoder) -> Array2<f32> {
    Array2::from_shape_fn((UNIT_COUNT, DIMENSIONS), |(unit, dimension)| {
        if encoder == Encoder::Bag {
            let panel_row = unit / 64 * (DIMENSIONS + 1) + dimension;
            return read_f32(bytes, WEIGHTS_OFFSET + 256 * panel_row + unit % 64 * 4);
        }
        let line = unit / 16 * DIMENSIONS.div_ceil(4) + dimension / 4;
        f32::from(bytes[WEIGHTS_OFFSET + 64 * line + unit % 16 * 4 + dimension % 4]) - 64.0
    })
}

fn compute_similarity(encoder: Encoder, unit: ArrayView1<f32>, feature: ArrayView1<f32>) -> f32 {
    match encoder {
        Encoder::Bag => -(&unit - &feature).mapv(|difference| difference * difference).sum(),
        _ => unit.dot(&feature),
    }
}

/// Reads the sections as the format specification defines them, and encodes in floating point.
#[test]
fn the_documented_layout_gives_the_strongest_unit_or_the_nearest_word() {
    let features = generate_clustered_features(200, 25, 1);
    for (codebook, bytes) in [Encoder::Ssb, Encoder::Bag].map(train_and_serialize) {
        let whitened = whiten_from_bytes(&bytes, &features);
        let weights = read_weights(&bytes, codebook.encoder());
        let codes = codebook.encode(features.view()).unwrap();
        for (feature, code) in whitened.outer_iter().zip(codes.iter()) {
            let similarities: Vec<_> = weights
                .outer_iter()
                .map(|unit| compute_similarity(codebook.encoder(), unit, feature))
                .collect();
            let expected = similarities.iter().copied().fold(f32::MIN, f32::max);
            let actual =
                code.iter().map(|&bit| similarities[bit as usize]).fold(f32::MIN, f32::max);
            assert!(expected - actual <= 0.005 * expected.abs(), "{expected}, {actual}");
        }
    }
}

#[test]
fn truncated_extended_foreign_and_newer_data_are_rejected() {
    for (_, bytes) in ENCODERS.map(train_and_serialize) {
        let get_load_error =
            |bytes: Vec<u8>| Codebook::from_bytes(bytes.into()).unwrap_err().to_string();
        for length in (0..bytes.len()).step_by(61) {
            assert!(get_load_error(bytes[..length].to_vec()).contains("truncated"));
        }
        assert!(get_load_error([&bytes[..], &[0]].concat()).contains("other bytes follow"));
        assert!(get_load_error(vec![7; 200]).contains("not a codebook"));
        assert!(get_load_error([&bytes[..8], &[2], &bytes[9..]].concat()).contains("version 2"));
    }
}

#[test]
fn corrupted_bytes_give_an_error_or_codes_in_range() {
    let features = generate_clustered_features(20, 25, 1);
    let mut random = Random::new(0);
    for (_, bytes) in ENCODERS.map(train_and_serialize) {
        let mut error_count = 0;
        for trial in 0..1500 {
            let mut corrupted = bytes.to_vec();
            // Every third flipped bit is in the used part of the header.
            let offset = random.next_below(if trial % 3 == 0 { 44 } else { corrupted.len() });
            corrupted[offset] ^= 1 << random.next_below(8);
            let encode =
                |codebook: Codebook| Ok((codebook.encode(features.view())?, codebook.bits()));
            match Codebook::from_bytes(corrupted.into()).and_then(encode) {
                Ok((codes, bits)) => assert!(codes.flat().iter().all(|&bit| bit < bits)),
                Err(_) => error_count += 1,
            }
        }
        assert!(error_count > 300, "{error_count}");
    }
}
