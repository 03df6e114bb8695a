//! Surface sampling, descriptors and codebooks, on generated shapes.
#![allow(clippy::unwrap_used)]

mod codebooks;
mod grid_shapes;
mod hks;
mod point_sets;
mod recipes;
mod sampling;
mod shapes;
mod sift;
mod stored;
