//! The kernels that each device implements. Everything around them is written once.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::samples::NormalizedSamples;
use super::scoring::BoundScorer;
use crate::error::Result;
use crate::kernel::activate::{Activation, Quad};

/// The samples in one gradient step: enough that quantizing the units after it costs little.
pub(crate) const TRAINING_BATCH_SIZE: usize = 8192;
/// The length of a unit's first AdaGrad step.
pub(super) const LEARNING_RATE: f32 = 0.2;
/// Added to AdaGrad's accumulator, so that a zero gradient gives a zero step.
pub(super) const ADAGRAD_EPSILON: f32 = 1e-3;

pub(crate) trait Backend: Send + Sync {
    fn name(&self) -> &str;

    /// Prepares to find the `k` largest activations among quantized `units`, which have the layout
    /// of [`crate::kernel::activate::QuantizedMatrix`].
    fn load_units(&self, units: Bytes, quad_count: usize, k: usize) -> Result<Arc<dyn UnitMatrix>>;

    /// Prepares to train `units`, which are rows of length 1.
    fn create_trainer<'a>(
        &self,
        samples: &'a NormalizedSamples,
        units: Vec<f32>,
        k: usize,
    ) -> Result<Box<dyn AutoencoderTrainer + 'a>>;

    /// Returns `None` for the CPU, where the postings bound the scores of one query at a time.
    fn bound_scorer(&self) -> Option<&dyn BoundScorer>;

    fn close(&self);
}

/// Blocks until the `k` largest activations of each feature are available, in descending order.
pub(crate) type PendingTopK = Box<dyn FnOnce() -> Result<Vec<Activation>> + Send>;

/// Quantized units in a device's memory.
pub(crate) trait UnitMatrix: Debug + Send + Sync {
    /// Starts the 8-bit product of `features` with the units.
    fn submit(&self, features: &[Quad]) -> Result<PendingTopK>;
}

/// The weights and optimizer state of a k-sparse autoencoder in a device's memory.
pub(crate) trait AutoencoderTrainer {
    /// Applies one AdaGrad step, for at most [`TRAINING_BATCH_SIZE`] samples.
    fn apply_gradient_step(&mut self, batch: Range<usize>) -> Result<()>;

    /// Returns the statistics of the steps since the previous call.
    fn finish_epoch(&mut self) -> Result<EpochStatistics>;

    /// Replaces the units at `indices` with the rows of `weights`, and resets their accumulators.
    fn replace_units(&mut self, indices: &[usize], weights: &[f32]) -> Result<()>;

    fn read_units(&mut self) -> Result<Vec<f32>>;
}

pub(crate) struct EpochStatistics {
    /// Each sample's squared reconstruction error, before the step that used it.
    pub squared_errors: Vec<f32>,
    /// Whether each unit had a positive activation among any sample's top `k`.
    pub is_unit_used: Vec<bool>,
}
