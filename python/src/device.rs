//! The `device` argument.

use std::sync::Mutex;

use pyo3::prelude::*;
use shapedb::Device;

use crate::errors::Result;
use crate::threads::lock_ignoring_poison;

/// Returns the device named "cpu" or "gpu". The GPU is opened once for each process.
///
/// `_gil` proves that the GIL is held, so a forked child never inherits the mutex locked.
pub fn open_device(_gil: Python<'_>, name: &str) -> Result<Device> {
    static GPU: Mutex<Option<Device>> = Mutex::new(None);
    if name != "gpu" {
        return Ok(name.parse()?);
    }
    let mut gpu = lock_ignoring_poison(&GPU);
    let device = gpu.clone().map_or_else(Device::gpu, Ok)?;
    Ok(gpu.insert(device).clone())
}
