//! Devices and generated features.

use std::sync::LazyLock;

use ndarray::Array2;
use shapedb::random::Random;
use shapedb::{Device, GpuOptions};

pub static GPU: LazyLock<Device> = LazyLock::new(|| Device::gpu().unwrap());

/// Opens a device whose buffers are so small that every test input is split.
pub fn open_small_gpu(max_resident_bytes: u64) -> Device {
    let options =
        GpuOptions { max_buffer_bytes: 256 << 10, max_resident_bytes, ..Default::default() };
    Device::gpu_with_options(&options).unwrap()
}

/// Returns rows that are each a noisy mixture of two out of 40 fixed atoms.
pub fn generate_features(row_count: usize, column_count: usize, seed: u64) -> Array2<f32> {
    let mut atom_random = Random::new(0);
    let atoms = Array2::from_shape_simple_fn((40, column_count), || atom_random.normal() as f32);
    let mut random = Random::new(1 + seed);
    let mut features =
        Array2::from_shape_simple_fn((row_count, column_count), || 0.1 * random.normal() as f32);
    for mut row in features.rows_mut() {
        for _ in 0..2 {
            row.scaled_add(0.5 + random.next_f64() as f32, &atoms.row(random.next_below(40)));
        }
    }
    features
}
