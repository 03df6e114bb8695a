//! Named sets of channels.

use super::hks::Hks;
use super::mo1sift::Mo1Sift;
use super::pod::Pod;
use super::recipe::Recipe;
use crate::error::{Error, Result};

/// The largest POD radius for non-rigid models, as a fraction of the model's radius. Only small
/// neighborhoods keep their shape when a model bends.
const MAX_NONRIGID_RADIUS: f64 = 0.4;

/// A set of descriptors for one kind of archive. Each includes POD, which part search needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Preset {
    /// POD alone, which is the fastest.
    General,
    /// POD and MO1SIFT, the most accurate fusion for rigid models.
    #[default]
    Accurate,
    /// Small-radius POD and HKS, for models that bend.
    Nonrigid,
}

impl Preset {
    /// The names that [`Preset::from_name`] accepts.
    pub const NAMES: &[&str] = &["general", "accurate", "nonrigid"];

    /// Returns the preset called `name`.
    pub fn from_name(name: &str) -> Result<Self> {
        match name {
            "general" => Ok(Self::General),
            "accurate" => Ok(Self::Accurate),
            "nonrigid" => Ok(Self::Nonrigid),
            _ => {
                let reason = format!("{name:?} is not one of {}", Self::NAMES.join(", "));
                Err(Error::invalid("preset", reason))
            }
        }
    }

    /// Returns the name that [`Preset::from_name`] accepts.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// Returns each channel's recipe and its weight in the fused score.
    ///
    /// ```
    /// for (recipe, weight) in shapedb::describe::Preset::Accurate.channels() {
    ///     println!("{} has weight {weight}", recipe.name());
    /// }
    /// ```
    pub fn channels(self) -> Vec<(Recipe, f64)> {
        match self {
            Self::General => vec![(create_rigid_pod(), 1.0)],
            Self::Accurate => vec![(create_rigid_pod(), 1.0), (create_fast_mo1sift(), 1.5)],
            Self::Nonrigid => {
                let mut pod = Pod::default();
                pod.balls.radius_range[1] = MAX_NONRIGID_RADIUS;
                vec![(Recipe::Pod(pod), 1.0), (Recipe::Hks(Hks::default()), 3.0)]
            }
        }
    }
}

/// Half the paper's balls with twice the points in each: more accurate, in less time and space.
fn create_rigid_pod() -> Recipe {
    let mut pod = Pod::default();
    pod.balls.feature_count = 1500;
    pod.balls.min_neighbors = 256;
    pod.balls.has_oriented_anchors = false;
    Recipe::Pod(pod)
}

/// Smaller views and pooled gradients take a third of the time, and stretching adds accuracy.
fn create_fast_mo1sift() -> Recipe {
    let mut mo1sift = Mo1Sift { window: 3.1, block_size: Some(4), ..Mo1Sift::default() };
    mo1sift.views.size = 128;
    mo1sift.views.stretch = 0.3;
    mo1sift.sift.blur = 0.0;
    Recipe::Mo1Sift(mo1sift)
}
