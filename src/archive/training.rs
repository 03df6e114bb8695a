//! Training codebooks and bit weights on a sample of an archive's models.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::{Array2, Axis};
use rayon::prelude::*;

use super::channel_spec::{ChannelSpec, validate_specs};
use super::channels::{ChannelEncoder, ChannelEncodings, separate_model_error};
use super::handle::{Archive, Stage};
use crate::codebook::Codebook;
use crate::codes::{Channel, Metric};
use crate::describe::{Descriptor, Features};
use crate::error::{Error, Result};
use crate::mesh::Mesh;

/// More training models than this do not improve accuracy.
pub(super) const MAX_TRAINING_MODELS: usize = 512;
/// An archive that was trained on fewer models is retrained when it has grown by this factor.
const RETRAINING_GROWTH_FACTOR: usize = 3;
/// The size limit of each cache that avoids reading or describing a training model twice.
const MAX_CACHE_BYTES: usize = 256 << 20;

/// Returns whether an archive of `model_count` models has outgrown codebooks that were trained on
/// `training_model_count` models.
pub(super) fn needs_retraining(training_model_count: usize, model_count: usize) -> bool {
    training_model_count < MAX_TRAINING_MODELS
        && model_count >= RETRAINING_GROWTH_FACTOR * training_model_count.max(1)
}

/// Returns up to [`MAX_TRAINING_MODELS`] evenly spaced elements of `items`.
pub(super) fn sample_evenly<T: Clone>(items: &[T]) -> Vec<T> {
    let indices = compute_even_indices(items.len(), MAX_TRAINING_MODELS);
    indices.map(|index| items[index].clone()).collect()
}

/// Returns up to `max_count` evenly spaced indices below `length`.
fn compute_even_indices(length: usize, max_count: usize) -> impl Iterator<Item = usize> {
    let count = length.min(max_count);
    (0..count).map(move |rank| rank * length / count)
}

/// Counts the bytes of a cache against [`MAX_CACHE_BYTES`].
#[derive(Default)]
pub(super) struct MemoryBudget {
    reserved_bytes: AtomicUsize,
}

impl MemoryBudget {
    /// Reserves `byte_count` bytes, or returns false if they exceed the remaining capacity.
    pub fn try_reserve(&self, byte_count: usize) -> bool {
        self.reserved_bytes
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |reserved| {
                Some(reserved + byte_count).filter(|&total| total <= MAX_CACHE_BYTES)
            })
            .is_ok()
    }
}

/// Returns the mesh of the training model with a given index, or `None` if it is unreadable.
pub(super) type MeshLoader<'a> = &'a (dyn Fn(usize) -> Result<Option<Arc<Mesh>>> + Sync);

/// The training data from one model for one channel.
struct ModelSample {
    rows: Array2<f32>,
    /// All the model's features, if the descriptor is an application's and so may be slow.
    cached_features: Option<Features>,
}

/// A model's sample for each channel, or why that channel cannot describe the model.
type ChannelSamples = Vec<Result<ModelSample, String>>;

/// Features that were sampled from the training models, for each channel.
pub(super) struct TrainingSet<'a> {
    archive: &'a Archive,
    specs: &'a [ChannelSpec],
    descriptors: Vec<Arc<dyn Descriptor>>,
    load_mesh: MeshLoader<'a>,
    /// By model; empty for an unreadable one.
    samples: Vec<ChannelSamples>,
}

pub(super) struct TrainedChannels {
    pub encoders: Vec<ChannelEncoder>,
    /// By training model; `None` for an unreadable one.
    pub encodings: Vec<Option<ChannelEncodings>>,
}

impl<'a> TrainingSet<'a> {
    /// Samples features from each of `model_count` models, in parallel.
    pub fn collect(
        archive: &'a Archive,
        specs: &'a [ChannelSpec],
        model_count: usize,
        load_mesh: MeshLoader<'a>,
    ) -> Result<Self> {
        validate_specs(specs)?;
        let descriptors = specs.iter().map(|spec| archive.resolve_descriptor(spec));
        let descriptors = descriptors.collect::<Result<Vec<_>>>()?;
        log::debug!("sampling features of {model_count} models for {} channels", specs.len());
        let report_step = archive.make_progress_counter(Stage::Sampling, model_count);
        let budget = MemoryBudget::default();
        let samples = (0..model_count).into_par_iter().with_max_len(1).map(|model_index| {
            report_step()?;
            let Some(mesh) = load_mesh(model_index)? else { return Ok(Vec::new()) };
            let channel_samples = specs.iter().zip(&descriptors).map(|(spec, descriptor)| {
                separate_model_error(sample_model(
                    spec,
                    descriptor.as_ref(),
                    &mesh,
                    model_count,
                    &budget,
                ))
            });
            channel_samples.collect()
        });
        let samples = samples.collect::<Result<_>>()?;
        Ok(Self { archive, specs, descriptors, load_mesh, samples })
    }

    pub fn count_readable_models(&self) -> usize {
        self.samples.iter().filter(|channel_samples| !channel_samples.is_empty()).count()
    }

    /// Trains each codebook, encodes the training models, and derives the bit weights from them.
    pub fn train(mut self) -> Result<TrainedChannels> {
        let encoders = (0..self.specs.len()).map(|channel_index| self.train_channel(channel_index));
        let mut encoders = encoders.collect::<Result<Vec<_>>>()?;

        let report_step = self.archive.make_progress_counter(Stage::Encoding, self.samples.len());
        let samples = self.samples.into_par_iter().with_max_len(1).enumerate();
        let encodings = samples.map(|(model_index, channel_samples)| {
            report_step()?;
            if channel_samples.is_empty() {
                return Ok(None);
            }
            let mesh = (self.load_mesh)(model_index)?;
            mesh.map(|mesh| encode_training_model(&encoders, channel_samples, &mesh)).transpose()
        });
        let encodings = encodings.collect::<Result<Vec<_>>>()?;

        for (channel_index, encoder) in encoders.iter_mut().enumerate() {
            encoder.channel = apply_idf_weights(encoder, channel_index, &encodings)?;
        }
        Ok(TrainedChannels { encoders, encodings })
    }

    fn train_channel(&mut self, channel_index: usize) -> Result<ChannelEncoder> {
        let spec = &self.specs[channel_index];
        let matrix = stack_blocks(spec, self.take_blocks(channel_index)?)?;
        log::info!("training channel {:?} on {} features", spec.name, matrix.nrows());
        let report_progress =
            |done, total| self.archive.report_progress(Stage::Training, done, total).is_ok();
        let device = self.archive.select_device(spec);
        let codebook =
            Codebook::train_on_device(&device, matrix.view(), &spec.training, &report_progress)?;
        Ok(ChannelEncoder {
            channel: spec.build_channel(&codebook)?,
            descriptor: self.descriptors[channel_index].clone(),
            codebook,
        })
    }

    /// Removes and returns each model's rows for one channel. Fails if no model has any.
    fn take_blocks(&mut self, channel_index: usize) -> Result<Vec<Array2<f32>>> {
        let mut blocks = Vec::new();
        let mut first_error = None;
        for channel_samples in &mut self.samples {
            match channel_samples.get_mut(channel_index) {
                Some(Ok(sample)) => blocks.push(std::mem::take(&mut sample.rows)),
                Some(Err(error)) => first_error = first_error.or(Some(error.as_str())),
                None => {}
            }
        }
        blocks.retain(|block| !block.is_empty());
        if blocks.is_empty() {
            let cause = first_error.unwrap_or("the descriptor gives no features");
            let reason = format!("describes none of the models: {cause}");
            return Err(descriptor_error(&self.specs[channel_index], &reason));
        }
        Ok(blocks)
    }
}

/// Returns the training rows that `mesh` contributes, as one of `model_count` models.
fn sample_model(
    spec: &ChannelSpec,
    descriptor: &dyn Descriptor,
    mesh: &Mesh,
    model_count: usize,
    budget: &MemoryBudget,
) -> Result<ModelSample> {
    let row_count = spec.training.samples.div_ceil(model_count);
    if spec.recipe.is_some() {
        let rows = descriptor.describe_sample(mesh, row_count)?;
        return Ok(ModelSample { rows, cached_features: None });
    }
    let features = descriptor.describe(mesh)?;
    let indices: Vec<_> = compute_even_indices(features.values.nrows(), row_count).collect();
    let rows = features.values.select(Axis(0), &indices).as_standard_layout().into_owned();
    let is_cached = budget.try_reserve(size_of::<f32>() * features.values.len());
    Ok(ModelSample { rows, cached_features: is_cached.then_some(features) })
}

/// Concatenates `blocks` in the order of their hashes, so that the codebook does not depend on the
/// names of the files.
fn stack_blocks(spec: &ChannelSpec, mut blocks: Vec<Array2<f32>>) -> Result<Array2<f32>> {
    debug_assert!(!blocks.is_empty());
    blocks.sort_by_cached_key(|block| {
        let values = block.as_slice_memory_order().unwrap_or_default();
        *blake3::hash(bytemuck::cast_slice(values)).as_bytes()
    });
    let column_count = blocks[0].ncols();
    let row_count = blocks.iter().map(Array2::nrows).sum();
    let mut matrix = Array2::zeros((0, column_count));
    matrix
        .reserve_rows(row_count)
        .map_err(|_| descriptor_error(spec, &format!("gives too many features: {row_count}")))?;
    for block in blocks {
        matrix.append(Axis(0), block.view()).map_err(|_| {
            let reason =
                format!("gives features of both {column_count} and {} numbers", block.ncols());
            descriptor_error(spec, &reason)
        })?;
    }
    Ok(matrix)
}

fn descriptor_error(spec: &ChannelSpec, reason: &str) -> Error {
    Error::invalid("descriptors", format!("{:?} {reason}", spec.name))
}

fn encode_training_model(
    encoders: &[ChannelEncoder],
    channel_samples: ChannelSamples,
    mesh: &Mesh,
) -> Result<ChannelEncodings> {
    let encodings = encoders.iter().zip(channel_samples).map(|(encoder, sample)| {
        separate_model_error(match sample.ok().and_then(|sample| sample.cached_features) {
            Some(features) => encoder.encode_features(features),
            None => encoder.encode(mesh),
        })
    });
    encodings.collect()
}

/// Returns the channel of `encoder` with each bit weighted by its inverse document frequency (IDF)
/// in `encodings`. The bits after the codebook's serve only part search, and get weight 0.
fn apply_idf_weights(
    encoder: &ChannelEncoder,
    channel_index: usize,
    encodings: &[Option<ChannelEncodings>],
) -> Result<Channel> {
    let channel = encoder.channel.clone();
    if channel.metric() != Metric::Cosine {
        return Ok(channel);
    }
    let mut document_frequencies = vec![0.0; channel.bits() as usize];
    let mut model_count = 0.0f64;
    for model_encodings in encodings.iter().flatten() {
        let Ok(encoded) = &model_encodings[channel_index] else { continue };
        for &(bit, _) in channel.sum(encoded).bins() {
            document_frequencies[bit as usize] += 1.0;
        }
        model_count += 1.0;
    }
    let mut weights: Vec<_> = document_frequencies
        .iter()
        .map(|frequency: &f64| (model_count.max(1.0) / (1.0 + frequency)).ln_1p())
        .collect();
    weights[encoder.codebook.bits() as usize..].fill(0.0);
    channel.with_bit_weights(&weights)
}
