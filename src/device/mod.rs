//! The processors that encode, train and score, behind one backend trait.

pub(crate) mod assignment;
pub(crate) mod backend;
mod cpu;
#[cfg(feature = "gpu")]
mod gpu;
mod options;
pub(crate) mod quantize;
pub(crate) mod samples;
pub(crate) mod scoring;
mod selection;

pub(crate) use cpu::CpuUnits;
pub use options::GpuOptions;
pub use selection::Device;
