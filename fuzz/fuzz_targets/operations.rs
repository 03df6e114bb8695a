//! Any sequence of operations gives the answers of a plain map.

#![no_main]
#![allow(dead_code)]

#[path = "../../tests/storage/disk.rs"]
mod disk;
#[path = "../../tests/storage/reference_model.rs"]
mod reference_model;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&style, steps)) = bytes.split_first() else { return };
    let mut reference = reference_model::ReferenceModel::new(style);
    for &[operation, seed] in steps.as_chunks().0.iter().take(64) {
        reference.step(operation, seed.into());
    }
});
