//! SIFT against OpenCV's descriptors and against its own symmetries.

use std::f32::consts::TAU;

use super::histogram::{DescriptorKernel, ORIENTATION_BINS};
use super::*;
use crate::kernel::SimdLevel;
use crate::kernel::lanes::LANES;

const IMAGE_SIZE: usize = 96;

/// A textured disc under a slanted bar, as in `opencv_reference.py`.
fn sample_reference_image(x: i32, y: i32) -> f32 {
    if (2 * x - y - 70).abs() < 14 && (y - 50).abs() < 30 {
        (250 - y) as f32 / 255.0
    } else if (x - 40).pow(2) + (y - 44).pow(2) < 500 {
        (40 + 2 * x + x * y % 23) as f32 / 255.0
    } else {
        0.0
    }
}

fn compute_lowe_gradients(get_brightness: impl Fn(i32, i32) -> f32) -> Gradients {
    let pixels = (0..IMAGE_SIZE * IMAGE_SIZE)
        .map(|index| get_brightness((index % IMAGE_SIZE) as i32, (index / IMAGE_SIZE) as i32))
        .collect();
    // OpenCV blurs to 1.6 pixels, and assumes that the input already has a blur of 0.5.
    let blur = (1.6f32 * 1.6 - 0.25).sqrt();
    let sift = Sift { blur, root_gradients: false, root_values: false, ignore_mirroring: false };
    sift.compute_gradients(&Image { size: IMAGE_SIZE, pixels })
}

fn assert_close(actual: &SiftDescriptor, expected: &SiftDescriptor, tolerance: f32) {
    let max_error = actual.iter().zip(expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
    assert!(max_error < tolerance, "a value differs by {max_error}");
}

#[test]
fn every_simd_level_matches_opencv() {
    let gradients = &compute_lowe_gradients(sample_reference_image);
    let normalization = Normalization::Lowe;
    let lines: Vec<_> = include_str!("opencv_reference.txt").lines().collect();
    assert_eq!(lines.len(), 5);
    for line in lines {
        let numbers: Vec<f32> = line.split(' ').map(|token| token.parse().unwrap()).collect();
        let (&[x, y, size, degrees], values) = numbers.split_first_chunk().unwrap();
        let window = Window { center: [x, y], cell_size: 1.5 * size, angle_turns: degrees / 360.0 };
        // OpenCV stores each cell's orientations together, in the opposite direction, and rounds
        // to multiples of 1/512.
        let expected = std::array::from_fn(|index| {
            let bin = (ORIENTATION_BINS - index / LANES) % ORIENTATION_BINS;
            values[index % LANES * ORIENTATION_BINS + bin] / 512.0
        });
        let actual = compute_descriptor(gradients, window, normalization);
        assert_close(&actual, &expected, 1.0 / 512.0);
        for level in SimdLevel::supported() {
            assert_eq!(level.run(DescriptorKernel { gradients, window, normalization }), actual);
        }
    }
}

#[test]
fn permuting_a_descriptor_equals_rotating_or_mirroring_its_window() {
    let original = compute_lowe_gradients(sample_reference_image);
    let mirrored =
        compute_lowe_gradients(|x, y| sample_reference_image(x, IMAGE_SIZE as i32 - 1 - y));
    let [descriptor, rotated_descriptor, mirrored_descriptor] =
        [(&original, 0.1), (&original, 0.35), (&mirrored, 0.9)].map(|(gradients, angle_turns)| {
            let window = Window { center: [45.0, 47.5], cell_size: 9.0, angle_turns };
            compute_descriptor(gradients, window, Normalization::Lowe)
        });
    assert_close(&rotate_quarter_turn(&descriptor), &rotated_descriptor, 1e-3);
    assert_close(
        &canonicalize_mirror(&descriptor),
        &canonicalize_mirror(&mirrored_descriptor),
        1e-3,
    );
}

#[test]
fn dominant_orientation_of_a_ramp_is_its_gradient_direction() {
    for expected in [0.0, 0.07, 0.3, 0.56, 0.81] {
        let (sin, cos) = f32::sin_cos(TAU * expected);
        let ramp = compute_lowe_gradients(|x, y| (x as f32 * cos + y as f32 * sin) / 100.0);
        let error = find_dominant_orientation(&ramp, [48.0, 48.0], 5.0) - expected;
        let tolerance = 0.5 / orientation::BIN_COUNT as f32;
        assert!((error - error.round()).abs() < tolerance, "{expected}: {error}");
    }
}
