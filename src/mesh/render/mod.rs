//! Depth images and shaded images of a model, rasterized on the CPU.

mod camera;
mod renderer;
mod splats;
#[cfg(test)]
mod tests;
mod viewpoints;

pub use camera::Camera;
pub use renderer::Renderer;
pub(crate) use splats::estimate_spacing;
pub use viewpoints::Viewpoints;
