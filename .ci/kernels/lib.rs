//! The kernels of shapedb, with the two modules that they use.
#![allow(dead_code, unused_imports)]

#[path = "../../src/error.rs"]
mod error;
#[path = "../../src/kernel/mod.rs"]
mod kernel;
#[path = "../../src/random.rs"]
mod random;

/// The other tests cover whichever levels are detected, so they would pass with none.
#[test]
fn emulated_processor_has_the_expected_level() {
    assert_eq!(std::env::var("EXPECTED_LEVEL").as_deref(), Ok(kernel::SimdLevel::current().name()));
}
