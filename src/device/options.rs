//! Adapter selection and memory limits of the GPU backend.

/// The settings of [`Device::gpu_with_options`](crate::Device::gpu_with_options).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GpuOptions {
    /// Selects the adapter whose name contains this text, in any letter case. It is the only way to
    /// select a software driver. The default is the environment variable `SHAPEDB_GPU`.
    pub adapter_name: Option<String>,
    /// Inputs are split so that each working buffer has about this size. The default is 64 MiB.
    pub max_buffer_bytes: usize,
    /// The device memory in which stored histograms stay between batch searches. Histograms that do
    /// not fit are uploaded again for each batch. The default is 4 GiB.
    pub max_resident_bytes: u64,
}

impl Default for GpuOptions {
    fn default() -> Self {
        Self {
            adapter_name: std::env::var("SHAPEDB_GPU").ok().filter(|name| !name.is_empty()),
            max_buffer_bytes: 64 << 20,
            max_resident_bytes: 4 << 30,
        }
    }
}
