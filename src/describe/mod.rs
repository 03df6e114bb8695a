//! Descriptors: algorithms that compute the local features of a mesh.
//!
//! Each implements [`Descriptor`]. [`Recipe`] holds any built-in one together with its parameters,
//! and a [`Preset`] is a weighted set of recipes.

// To add a built-in descriptor, write a module that implements `Descriptor` and
// `BuiltInDescriptor` (`spin.rs` is the shortest), and add a line to the table in `recipe.rs`.

mod balls;
mod descriptor;
mod dsift;
mod hks;
mod lsf;
mod mo1sift;
mod neighborhood;
mod patch;
mod pod;
mod preset;
mod recipe;
mod rops;
mod sift;
mod spin;
mod validation;
mod views;

pub use balls::NeighborhoodSampling;
pub use descriptor::{Descriptor, Features};
pub use hks::{HksTimeSelection, Spectrum};
pub use preset::Preset;
// `Recipe`, and every descriptor in its table.
pub(crate) use neighborhood::{Ball, Neighborhood, ProgressivePointIndex, load_vector3};
pub(crate) use pod::PodSurface;
pub use recipe::*;
pub use sift::Sift;
pub use views::Views;
