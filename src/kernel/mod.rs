//! SIMD kernels with run-time dispatch. Every level gives the same bits as the portable level.
#![allow(unsafe_code)]

#[cfg(feature = "codebook")]
pub(crate) mod activate;
#[cfg(feature = "codebook")]
pub(crate) mod aligned;
#[cfg(feature = "geometry")]
pub(crate) mod axes;
#[cfg(feature = "geometry")]
pub(crate) mod closest;
#[cfg(feature = "codebook")]
#[cfg_attr(not(feature = "geometry"), allow(dead_code))]
pub(crate) mod lanes;
mod level;
mod prefetch;
#[cfg(feature = "codebook")]
pub(crate) mod product;
#[cfg(feature = "geometry")]
pub(crate) mod raster;
#[cfg(feature = "geometry")]
pub(crate) mod sad;
pub(crate) mod scan;
pub(crate) mod unpack;
#[cfg(all(feature = "codebook", target_arch = "x86_64"))]
mod zmm;

pub use level::SimdLevel;
pub(crate) use prefetch::prefetch;
