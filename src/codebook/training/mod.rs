//! Training a codebook: whitening, then the units or words of the chosen encoder.

mod autoencoder;
mod context;
mod kmeans;
mod landmark_tree;
mod unit_tree;
mod vocabulary;

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;

use super::model::{Codebook, EncoderWeights};
use super::options::{Encoder, ProgressCallback, TrainOptions, Training};
use super::whitening::Whitening;
use crate::device::Device;
use crate::device::quantize::quantize_units;
use crate::device::samples::NormalizedSamples;
use crate::error::Result;
use crate::kernel::aligned::copy_aligned;
use crate::random::Random;
use context::TrainingContext;

/// The training features that one thread whitens at a time.
const WHITENING_JOB_ROWS: usize = 1024;

impl Codebook {
    /// Learns from `samples`, one feature in each row, on every core. The result does not depend on
    /// the number of threads.
    ///
    /// ```no_run
    /// use shapedb::codebook::{Codebook, TrainOptions};
    ///
    /// # fn example(samples: ndarray::Array2<f32>) -> shapedb::Result<()> {
    /// let options = TrainOptions { units: 1000, ..TrainOptions::default() };
    /// let codebook = Codebook::train(samples.view(), &options)?;
    /// # Ok(()) }
    /// ```
    pub fn train(samples: ArrayView2<f32>, options: &TrainOptions) -> Result<Self> {
        Self::train_with_progress(samples, options, &|_, _| true)
    }

    /// Trains, calling `progress` with the steps done and their total. If it returns false,
    /// training stops with [`Error::Interrupted`](crate::Error::Interrupted).
    pub fn train_with_progress(
        samples: ArrayView2<f32>,
        options: &TrainOptions,
        progress: &ProgressCallback<'_>,
    ) -> Result<Self> {
        Self::train_on_device(&Device::cpu(), samples, options, progress)
    }

    /// [`Codebook::train_with_progress`] on a chosen device, on which the result then encodes.
    ///
    /// k-means gives the same codebook on every device. The autoencoder's gradients are rounded
    /// differently on a GPU, so its units differ slightly from the CPU's.
    pub fn train_on_device(
        device: &Device,
        samples: ArrayView2<f32>,
        options: &TrainOptions,
        progress: &ProgressCallback<'_>,
    ) -> Result<Self> {
        options.validate()?;
        options.encoder.check_device(device)?;
        let mut context = TrainingContext::new(device.backend(), options, progress);
        let whitening = Whitening::fit(samples, options.dimensions, options.whitening)?;
        let whitened = whiten_shuffled(&whitening, samples, options.samples, &mut context.random)?;
        context.report_steps(1)?;
        let weights = train_weights(whitened, options, &mut context)?;
        let k = if options.encoder == Encoder::Bag { 1 } else { options.k };
        Self { whitening, unit_count: options.units, k, weights, gpu_units: None }
            .with_device(device)
    }
}

fn train_weights(
    whitened: Array2<f32>,
    options: &TrainOptions,
    context: &mut TrainingContext<'_>,
) -> Result<EncoderWeights> {
    if options.encoder == Encoder::Bag {
        return Ok(EncoderWeights::Bag(copy_aligned(&vocabulary::train(
            whitened.view(),
            options,
            context,
        )?)));
    }
    let samples = &NormalizedSamples::new(whitened);
    if options.encoder == Encoder::Hssb {
        return Ok(EncoderWeights::UnitTree(unit_tree::train(samples, options, context)?));
    }
    let units = match options.training {
        Training::Autoencoder => autoencoder::train(samples, options, context)?,
        Training::KMeans => kmeans::cluster_spherical(
            samples,
            samples.len(),
            options.units,
            options.epochs,
            context,
        )?,
    };
    if options.encoder == Encoder::Fssb {
        return Ok(EncoderWeights::Landmarks(landmark_tree::build(
            samples, &units, options, context,
        )?));
    }
    Ok(EncoderWeights::Units(copy_aligned(&quantize_units(&units, samples.dimensions()))))
}

/// Whitens at most `max_count` of `samples`, in random order.
fn whiten_shuffled(
    whitening: &Whitening,
    samples: ArrayView2<f32>,
    max_count: usize,
    random: &mut Random,
) -> Result<Array2<f32>> {
    let mut permutation: Vec<usize> = (0..samples.nrows()).collect();
    random.shuffle(&mut permutation);
    permutation.truncate(max_count);
    let dimensions = whitening.dimensions;
    let mut whitened = Array2::zeros((permutation.len(), dimensions));
    let values = whitened.as_slice_mut().unwrap_or_default();
    let outputs = values.par_chunks_mut(WHITENING_JOB_ROWS * dimensions);
    outputs.zip(permutation.par_chunks(WHITENING_JOB_ROWS)).try_for_each(|(output, indices)| {
        // `select` is several times slower, as it appends one row at a time.
        let mut rows = Array2::zeros((indices.len(), samples.ncols()));
        for (mut row, &index) in rows.outer_iter_mut().zip(indices) {
            row.assign(&samples.row(index));
        }
        whitening.apply_into(rows.view(), 0, output)
    })?;
    Ok(whitened)
}
