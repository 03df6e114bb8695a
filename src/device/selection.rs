//! The public handle that selects a backend.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::backend::Backend;
use super::cpu::CpuBackend;
use super::options::GpuOptions;
use crate::error::{Error, Result};

/// The processor that encodes features, trains codebooks and scores batches of queries.
///
/// Codes and search results are identical on every device. Clones share one connection to the
/// device; opening a GPU is slow, so open it once.
///
/// ```
/// use shapedb::Device;
///
/// let device: Device = "cpu".parse()?;
/// assert!(!device.is_gpu());
/// # Ok::<(), shapedb::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    backend: Arc<dyn Backend>,
}

impl Device {
    /// The names that [`Device::from_str`] accepts.
    pub const NAMES: &[&str] = &["cpu", "gpu"];

    /// Returns the CPU, which is the default.
    pub fn cpu() -> Self {
        Self { backend: Arc::new(CpuBackend) }
    }

    /// Opens the first discrete GPU, or else the first other hardware GPU.
    ///
    /// Returns [`Error::Device`] if there is none, or if the crate was built without the `gpu`
    /// feature. It never falls back to the CPU.
    pub fn gpu() -> Result<Self> {
        Self::gpu_with_options(&GpuOptions::default())
    }

    /// [`Device::gpu`] with a chosen adapter or memory limits.
    #[cfg(feature = "gpu")]
    pub fn gpu_with_options(options: &GpuOptions) -> Result<Self> {
        Ok(Self { backend: Arc::new(super::gpu::GpuBackend::open(options)?) })
    }

    /// [`Device::gpu`] with a chosen adapter or memory limits.
    #[cfg(not(feature = "gpu"))]
    pub fn gpu_with_options(_options: &GpuOptions) -> Result<Self> {
        Err(Error::device("this build has no GPU support; rebuild with the cargo feature `gpu`"))
    }

    /// Returns `cpu`, or the name of the GPU adapter.
    pub fn name(&self) -> &str {
        self.backend.name()
    }

    /// Returns whether this is a GPU.
    pub fn is_gpu(&self) -> bool {
        self.backend.bound_scorer().is_some()
    }

    /// Frees a GPU's memory now. Calls in progress and later calls return [`Error::Device`], as
    /// they do when the driver loses the device. It has no effect on the CPU.
    pub fn close(&self) {
        self.backend.close();
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.backend
    }
}

impl Default for Device {
    fn default() -> Self {
        Self::cpu()
    }
}

impl FromStr for Device {
    type Err = Error;

    /// Opens the device named `cpu` or `gpu`.
    fn from_str(name: &str) -> Result<Self> {
        match name {
            "cpu" => Ok(Self::cpu()),
            "gpu" => Self::gpu(),
            _ => {
                let reason = format!("{name:?} is not one of {}", Self::NAMES.join(", "));
                Err(Error::invalid("device", reason))
            }
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Device").field(&self.name()).finish()
    }
}
