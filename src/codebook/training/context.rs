//! The state of a training run.

use crate::codebook::options::{Encoder, ProgressCallback, TrainOptions};
use crate::device::backend::Backend;
use crate::error::{Error, Result};
use crate::random::Random;

/// The iterations of k-means that find the leaves of a tree.
pub(super) const TREE_ITERATIONS: usize = 6;

/// The state that the stages of one training run share.
pub(super) struct TrainingContext<'a> {
    pub backend: &'a dyn Backend,
    pub random: Random,
    progress: &'a ProgressCallback<'a>,
    completed_steps: usize,
    total_steps: usize,
}

impl<'a> TrainingContext<'a> {
    pub fn new(
        backend: &'a dyn Backend,
        options: &TrainOptions,
        progress: &'a ProgressCallback<'a>,
    ) -> Self {
        let has_tree = matches!(options.encoder, Encoder::Fssb | Encoder::Hssb);
        let tree_steps = if has_tree { TREE_ITERATIONS } else { 0 };
        // Whitening is one step, and each epoch another.
        let total_steps = options.epochs.saturating_add(1 + tree_steps);
        Self {
            backend,
            random: Random::new(options.seed),
            progress,
            completed_steps: 0,
            total_steps,
        }
    }

    /// Reports `step_count` more steps as done, and fails if the caller asks to stop.
    pub fn report_steps(&mut self, step_count: usize) -> Result<()> {
        self.completed_steps += step_count;
        let should_continue = (self.progress)(self.completed_steps, self.total_steps);
        if should_continue { Ok(()) } else { Err(Error::Interrupted) }
    }
}
