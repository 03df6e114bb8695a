//! Registering two surfaces on the part that they share, and measuring the rest.

mod cells;
mod hypotheses;
mod matching;
mod measurement;
mod near_copy;
mod registration;
mod sampled_surface;
mod screening;

pub(super) use measurement::{MeasuredSurface, Measurement, Resolution};
pub(super) use near_copy::{find_best_overlap, find_near_copy};
pub(super) use sampled_surface::SampledSurface;
pub(super) use screening::Screen;
