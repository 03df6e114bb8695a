//! The autoencoder's gradient step on the GPU. The weights stay on the device between steps.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use wgpu::{Buffer, BufferSlice};

use super::context::{Context, Dispatch, Readback, record_dispatches, slice_words};
use super::top_k::TopKKernel;
use crate::device::backend::{
    ADAGRAD_EPSILON, AutoencoderTrainer, EpochStatistics, LEARNING_RATE, TRAINING_BATCH_SIZE,
};
use crate::device::quantize::compute_max_unit_scale;
use crate::device::samples::NormalizedSamples;
use crate::error::Result;
use crate::kernel::activate::{GROUP_SIZE, WEIGHT_ZERO};

const WORKGROUP_SIZE: usize = 256;
/// The fixed-point scale of gradients. The residuals of a least-squares fit have a mean length of
/// at most 1 and each adds at most twice its length, so a batch's sum stays within `i32`.
const GRADIENT_SCALE: usize = (1 << 30) / (2 * TRAINING_BATCH_SIZE);
/// The host runs this far ahead of the device, which bounds the memory of the uploaded samples.
const MAX_STEPS_IN_FLIGHT: usize = 8;

/// The bindings of `trainer.wgsl`, in the order of their indices.
#[derive(Clone, Copy)]
enum Binding {
    Samples,
    TopKeys,
    Units,
    Reconstructions,
    Products,
    Scalars,
    Gradients,
    SquaredErrors,
    IsUnitUsed,
    AdagradAccumulators,
    QuantizedUnits,
}

const BINDING_COUNT: usize = Binding::QuantizedUnits as usize + 1;

/// The sizes that determine the length of each buffer.
#[derive(Clone, Copy)]
struct Layout {
    dimensions: usize,
    quad_count: usize,
    unit_count: usize,
    k: usize,
}

impl Layout {
    /// Returns the length of each [`Binding`] for a batch of `sample_count`.
    fn count_words(self, sample_count: usize) -> [usize; BINDING_COUNT] {
        let row_words = 4 * self.quad_count;
        let mut counts = [0; BINDING_COUNT];
        counts[Binding::Samples as usize] = sample_count * self.quad_count;
        counts[Binding::TopKeys as usize] = sample_count * self.k;
        counts[Binding::Units as usize] = self.unit_count * row_words;
        counts[Binding::Reconstructions as usize] = sample_count * row_words;
        counts[Binding::Products as usize] = sample_count * 2;
        counts[Binding::Scalars as usize] = 2;
        counts[Binding::Gradients as usize] = self.unit_count * row_words;
        counts[Binding::SquaredErrors as usize] = sample_count;
        counts[Binding::IsUnitUsed as usize] = self.unit_count;
        counts[Binding::AdagradAccumulators as usize] = self.unit_count;
        counts[Binding::QuantizedUnits as usize] =
            self.unit_count.next_multiple_of(GROUP_SIZE) * self.quad_count;
        counts
    }

    /// Returns the threads that share one row.
    fn lane_count(self) -> usize {
        self.quad_count.next_power_of_two()
    }
}

pub(super) struct GpuTrainer<'a> {
    context: Arc<Context>,
    samples: &'a NormalizedSamples,
    layout: Layout,
    buffers: [Buffer; BINDING_COUNT],
    /// The kernels that compute gradients, for each batch size seen so far.
    gradient_dispatches: Vec<(usize, [Dispatch; 4])>,
    /// The kernels that apply the gradients and quantize the units.
    update_dispatches: Vec<Dispatch>,
    /// The host has written units that are not quantized yet.
    has_new_units: bool,
    steps_in_flight: VecDeque<Readback>,
    squared_errors: Vec<f32>,
}

impl<'a> GpuTrainer<'a> {
    pub fn new(
        context: Arc<Context>,
        samples: &'a NormalizedSamples,
        units: &[f32],
        k: usize,
    ) -> Result<Self> {
        use Binding::*;
        context.check_usable()?;
        let dimensions = samples.dimensions();
        let unit_count = units.len() / dimensions;
        let layout = Layout { dimensions, quad_count: samples.quad_count(), unit_count, k };
        let word_counts = layout.count_words(TRAINING_BATCH_SIZE);
        let mut trainer = Self {
            buffers: word_counts.map(|word_count| context.create_buffer(word_count)),
            context,
            samples,
            layout,
            gradient_dispatches: Vec::new(),
            update_dispatches: Vec::new(),
            has_new_units: true,
            steps_in_flight: VecDeque::new(),
            squared_errors: Vec::new(),
        };
        let update = [Units, Scalars, Gradients, AdagradAccumulators];
        let quantize = [Units, Scalars, QuantizedUnits];
        trainer.update_dispatches = vec![
            trainer.bind("update_units", &update, 0, unit_count * layout.lane_count())?,
            trainer.bind("quantize_units", &quantize, 0, word_counts[QuantizedUnits as usize])?,
        ];
        trainer.write_units(units);
        Ok(trainer)
    }

    fn buffer(&self, binding: Binding) -> &Buffer {
        &self.buffers[binding as usize]
    }

    fn slice(&self, binding: Binding, sample_count: usize) -> BufferSlice<'_> {
        slice_words(self.buffer(binding), self.layout.count_words(sample_count)[binding as usize])
    }

    fn bind(
        &self,
        entry_point: &'static str,
        bindings: &[Binding],
        sample_count: usize,
        thread_count: usize,
    ) -> Result<Dispatch> {
        let constants = [
            ("QUAD_COUNT", self.layout.quad_count as f64),
            ("LANE_COUNT", self.layout.lane_count() as f64),
            ("WORKGROUP_SIZE", WORKGROUP_SIZE as f64),
            ("K", self.layout.k as f64),
            ("WEIGHT_ZERO", WEIGHT_ZERO.into()),
            ("MAX_UNIT_SCALE", compute_max_unit_scale(self.layout.dimensions).into()),
            ("GRADIENT_SCALE", GRADIENT_SCALE as f64),
            ("LEARNING_RATE", LEARNING_RATE.into()),
            ("ADAGRAD_EPSILON", ADAGRAD_EPSILON.into()),
        ];
        let pipeline =
            self.context.compile(include_str!("trainer.wgsl"), entry_point, &constants)?;
        let arguments: Vec<_> = (bindings.iter())
            .map(|&binding| (binding as u32, self.slice(binding, sample_count)))
            .collect();
        Ok(self.context.bind(&pipeline, &arguments, [thread_count.div_ceil(WORKGROUP_SIZE), 1]))
    }

    fn bind_gradient_kernels(&self, sample_count: usize) -> Result<[Dispatch; 4]> {
        use Binding::*;
        let top_k = TopKKernel::compile(&self.context, self.layout.quad_count, self.layout.k)?;
        let [samples, units, top_keys] = [Samples, QuantizedUnits, TopKeys].map(|b| self.buffer(b));
        let inputs = [Samples, TopKeys, Units, Reconstructions];
        let reconstruct = [&inputs[..], &[Products]].concat();
        let accumulate = [&inputs[..], &[Scalars, Gradients, SquaredErrors, IsUnitUsed]].concat();
        let thread_count = sample_count * self.layout.lane_count();
        Ok([
            top_k.bind(&self.context, samples, sample_count, units, top_keys),
            self.bind("reconstruct_samples", &reconstruct, sample_count, thread_count)?,
            self.bind("fit_gain", &[Products, Scalars], sample_count, WORKGROUP_SIZE)?,
            self.bind("accumulate_gradients", &accumulate, sample_count, thread_count)?,
        ])
    }

    /// Uploads all the units, padding each row to whole quads.
    fn write_units(&mut self, weights: &[f32]) {
        let row_words = 4 * self.layout.quad_count;
        let mut padded = Vec::with_capacity(weights.len() / self.layout.dimensions * row_words);
        for row in weights.chunks(self.layout.dimensions) {
            padded.extend_from_slice(row);
            padded.resize(padded.len().next_multiple_of(row_words), 0.0);
        }
        self.context.write_buffer(self.buffer(Binding::Units), &padded);
        self.has_new_units = true;
    }

    /// Waits until at most `remaining_count` steps are in flight, and collects their errors.
    fn wait_for_steps(&mut self, remaining_count: usize) -> Result<()> {
        while self.steps_in_flight.len() > remaining_count
            && let Some(step) = self.steps_in_flight.pop_front()
        {
            self.context.wait_for(step, |errors| self.squared_errors.extend_from_slice(errors))?;
        }
        Ok(())
    }

    fn download<T: bytemuck::Pod>(&self, binding: Binding) -> Result<Vec<T>> {
        let readback =
            self.context.submit(self.context.create_encoder(), self.slice(binding, 0))?;
        self.context.wait_for(readback, <[T]>::to_vec)
    }
}

impl AutoencoderTrainer for GpuTrainer<'_> {
    fn apply_gradient_step(&mut self, batch: Range<usize>) -> Result<()> {
        let sample_count = batch.len();
        debug_assert!((1..=TRAINING_BATCH_SIZE).contains(&sample_count));
        if self.gradient_dispatches.iter().all(|(count, _)| *count != sample_count) {
            self.gradient_dispatches
                .push((sample_count, self.bind_gradient_kernels(sample_count)?));
        }
        let quantized_samples = self.samples.quantized_rows(batch);
        self.context.write_buffer(self.buffer(Binding::Samples), quantized_samples);
        let mut encoder = self.context.create_encoder();
        if mem::take(&mut self.has_new_units) {
            record_dispatches(&mut encoder, &self.update_dispatches);
        }
        encoder.clear_buffer(self.buffer(Binding::TopKeys), 0, None);
        let matching = self.gradient_dispatches.iter().filter(|(count, _)| *count == sample_count);
        let gradient_dispatches = matching.flat_map(|(_, dispatches)| dispatches);
        record_dispatches(&mut encoder, gradient_dispatches.chain(&self.update_dispatches));
        let step =
            self.context.submit(encoder, self.slice(Binding::SquaredErrors, sample_count))?;
        self.steps_in_flight.push_back(step);
        self.wait_for_steps(MAX_STEPS_IN_FLIGHT)
    }

    fn finish_epoch(&mut self) -> Result<EpochStatistics> {
        let use_flags: Vec<u32> = self.download(Binding::IsUnitUsed)?;
        self.wait_for_steps(0)?;
        self.context.write_buffer(self.buffer(Binding::IsUnitUsed), &vec![0u32; use_flags.len()]);
        Ok(EpochStatistics {
            squared_errors: mem::take(&mut self.squared_errors),
            is_unit_used: use_flags.iter().map(|&flag| flag != 0).collect(),
        })
    }

    fn replace_units(&mut self, indices: &[usize], weights: &[f32]) -> Result<()> {
        if indices.is_empty() {
            return Ok(());
        }
        // One round trip of all the units is faster than thousands of small writes.
        let dimensions = self.layout.dimensions;
        let mut units = self.read_units()?;
        let mut accumulators: Vec<f32> = self.download(Binding::AdagradAccumulators)?;
        for (&index, unit) in indices.iter().zip(weights.chunks(dimensions)) {
            units[index * dimensions..][..dimensions].copy_from_slice(unit);
            accumulators[index] = 0.0;
        }
        self.write_units(&units);
        self.context.write_buffer(self.buffer(Binding::AdagradAccumulators), &accumulators);
        Ok(())
    }

    fn read_units(&mut self) -> Result<Vec<f32>> {
        let padded: Vec<f32> = self.download(Binding::Units)?;
        let rows = padded.chunks(4 * self.layout.quad_count);
        Ok(rows.map(|row| &row[..self.layout.dimensions]).collect::<Vec<_>>().concat())
    }
}
