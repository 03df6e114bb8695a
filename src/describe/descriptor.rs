//! The traits that a descriptor implements.

use ndarray::Array2;

use crate::codebook::{Encoder, TrainOptions};
use crate::codes::{Anchors, Metric};
use crate::error::Result;
use crate::mesh::Mesh;

/// The local features of one model.
#[derive(Clone, Debug, PartialEq)]
pub struct Features {
    /// The feature matrix, with one feature in each row.
    pub values: Array2<f32>,
    /// The position that each row describes, in model coordinates. `None` for features of views.
    pub anchors: Option<Anchors>,
}

/// An algorithm that computes the local features of a mesh.
///
/// A call uses one thread, and its result depends only on the mesh and the parameters.
pub trait Descriptor: Send + Sync {
    /// Computes all the features of a model.
    ///
    /// ```no_run
    /// use shapedb::describe::{Descriptor, Pod};
    ///
    /// let mesh = shapedb::Mesh::read("bracket.stl")?;
    /// let features = Pod::default().describe(&mesh)?;
    /// assert_eq!(features.values.nrows(), 3000);
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    fn describe(&self, mesh: &Mesh) -> Result<Features>;

    /// Computes about `count` features as samples for codebook training, or fewer if the whole
    /// model has fewer.
    fn describe_sample(&self, mesh: &Mesh, count: usize) -> Result<Array2<f32>>;
}

/// Returns the training options from which those of the built-in descriptors are derived.
pub(super) fn create_default_train_options() -> TrainOptions {
    TrainOptions { encoder: Encoder::Hssb, ..TrainOptions::default() }
}

/// The properties that `Recipe` needs from each descriptor in its table.
pub(super) trait BuiltInDescriptor: Descriptor + Default {
    /// The name on the command line, in stored recipes, and of the descriptor's channel.
    const NAME: &'static str;

    /// Increment this with any change to the features, so that a query is never compared with
    /// models that another algorithm described.
    const ALGORITHM_VERSION: u32;

    /// The metric that compares histograms of the encoded features.
    const METRIC: Metric = Metric::Cosine;

    /// Returns the default codebook training options for these features.
    fn train_options(&self) -> TrainOptions {
        create_default_train_options()
    }

    /// Returns the minimum radius of a feature in the whole-model histogram, as a fraction of the
    /// model's largest feature radius.
    fn min_global_radius_ratio(&self) -> f64 {
        0.0
    }
}
