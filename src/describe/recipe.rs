//! The table of built-in descriptors, and the [`Recipe`] enum that is generated from it.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::descriptor::{BuiltInDescriptor, Descriptor, Features};
use crate::codebook::TrainOptions;
use crate::codes::Metric;
use crate::error::{Error, Result};
use crate::mesh::Mesh;

/// Re-exports each listed descriptor, and defines [`Recipe`] with a variant of the same name.
macro_rules! define_recipe {
    ($($(#[$attribute:meta])* $module:ident::$descriptor:ident,)+) => {
        $(pub use super::$module::$descriptor;)+

        /// A built-in descriptor with all its parameters.
        ///
        /// A channel stores its recipe, so a query is described as the stored models were, even if
        /// the defaults change.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "descriptor", rename_all = "lowercase")]
        #[non_exhaustive]
        pub enum Recipe {
            $(
                #[doc = concat!("See [`", stringify!($descriptor), "`].")]
                $(#[$attribute])*
                $descriptor($descriptor),
            )+
        }

        impl Recipe {
            /// The names that [`Recipe::from_name`] accepts.
            pub const NAMES: &[&str] = &[$($descriptor::NAME),+];

            /// Returns the descriptor called `name`, with its default parameters.
            ///
            /// ```
            /// let recipe = shapedb::describe::Recipe::from_name("spin")?;
            /// assert_eq!(recipe.name(), "spin");
            /// # Ok::<(), shapedb::Error>(())
            /// ```
            pub fn from_name(name: &str) -> Result<Self> {
                $(if name == $descriptor::NAME {
                    return Ok(Self::$descriptor($descriptor::default()));
                })+
                let reason = format!("{name:?} is not one of {}", Self::NAMES.join(", "));
                Err(Error::invalid("descriptor", reason))
            }

            /// Returns the descriptor's name, which is also the name of its channel.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$descriptor(_) => $descriptor::NAME,)+
                }
            }

            /// Returns the version of the descriptor's algorithm, which each channel stores.
            pub fn algorithm_version(&self) -> u32 {
                match self {
                    $(Self::$descriptor(_) => $descriptor::ALGORITHM_VERSION,)+
                }
            }

            /// Returns the default codebook training options for these features.
            pub fn train_options(&self) -> TrainOptions {
                match self {
                    $(Self::$descriptor(descriptor) => descriptor.train_options(),)+
                }
            }

            /// Returns the minimum radius of a feature in the whole-model histogram, as a fraction
            /// of the model's largest feature radius.
            pub fn min_global_radius_ratio(&self) -> f64 {
                match self {
                    $(Self::$descriptor(descriptor) => descriptor.min_global_radius_ratio(),)+
                }
            }

            /// Returns whether histograms are compared by intersection instead of cosine.
            pub fn by_intersection(&self) -> bool {
                match self {
                    $(Self::$descriptor(_) => $descriptor::METRIC == Metric::Intersection,)+
                }
            }

            fn as_descriptor(&self) -> &dyn Descriptor {
                match self {
                    $(Self::$descriptor(descriptor) => descriptor,)+
                }
            }
        }
    };
}

// One line for each descriptor: `module::Type`. The JSON tag must equal the descriptor's `NAME`,
// so a type whose lowercase name differs from it needs a `serde` attribute.
define_recipe! {
    pod::Pod,
    spin::Spin,
    lsf::Lsf,
    rops::Rops,
    #[serde(rename = "dsift")] dsift::DenseSift,
    mo1sift::Mo1Sift,
    hks::Hks,
}

impl Descriptor for Recipe {
    fn describe(&self, mesh: &Mesh) -> Result<Features> {
        self.as_descriptor().describe(mesh)
    }

    fn describe_sample(&self, mesh: &Mesh, count: usize) -> Result<Array2<f32>> {
        self.as_descriptor().describe_sample(mesh, count)
    }
}
