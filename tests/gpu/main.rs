//! The GPU backend against the CPU. Without a GPU, install Mesa's software Vulkan driver and set
//! `SHAPEDB_GPU=llvmpipe`.

#![allow(clippy::unwrap_used)]

mod archive;
mod encoding;
mod fixtures;
mod scoring;
mod training;
