//! The autoencoder's gradient step on the CPU.

use std::mem;
use std::ops::Range;

use rayon::prelude::*;

use crate::device::assignment::find_top_units;
use crate::device::backend::{
    ADAGRAD_EPSILON, AutoencoderTrainer, Backend, EpochStatistics, LEARNING_RATE,
};
use crate::device::quantize::{add_scaled, dot, normalize};
use crate::device::samples::NormalizedSamples;
use crate::error::Result;
use crate::kernel::activate::Activation;

pub(super) struct CpuTrainer<'a> {
    backend: &'a dyn Backend,
    samples: &'a NormalizedSamples,
    k: usize,
    units: Vec<f32>,
    /// Each unit's sum of squared gradient lengths.
    adagrad_accumulators: Vec<f32>,
    statistics: EpochStatistics,
}

fn create_statistics(unit_count: usize) -> EpochStatistics {
    EpochStatistics { squared_errors: Vec::new(), is_unit_used: vec![false; unit_count] }
}

impl<'a> CpuTrainer<'a> {
    pub fn new(
        backend: &'a dyn Backend,
        samples: &'a NormalizedSamples,
        units: Vec<f32>,
        k: usize,
    ) -> Self {
        let unit_count = units.len() / samples.dimensions();
        let adagrad_accumulators = vec![0.0; unit_count];
        let statistics = create_statistics(unit_count);
        Self { backend, samples, k, units, adagrad_accumulators, statistics }
    }

    /// Returns each sample minus its reconstruction, at the least-squares gain of the batch.
    fn compute_residuals(&self, first_sample: usize, activations: &[Activation]) -> Vec<f32> {
        let dimensions = self.samples.dimensions();
        let mut decoded = vec![0.0; activations.len() / self.k * dimensions];
        let rows = decoded.par_chunks_mut(dimensions).zip(activations.par_chunks(self.k));
        let products: Vec<[f32; 2]> = rows
            .enumerate()
            .map(|(index, (decoded, activations))| {
                let sample = self.samples.row(first_sample + index);
                for activation in activations.iter().filter(|activation| activation.value() > 0) {
                    let unit = &self.units[activation.unit() * dimensions..][..dimensions];
                    add_scaled(decoded, dot(unit, sample), unit);
                }
                [dot(decoded, sample), dot(decoded, decoded)]
            })
            .collect();
        let correlation: f32 = products.iter().map(|[correlation, _]| correlation).sum();
        let energy: f32 = products.iter().map(|[_, energy]| energy).sum();
        let gain = correlation / energy.max(f32::MIN_POSITIVE);
        let samples = self.samples.rows().skip(first_sample);
        for (decoded, sample) in decoded.chunks_mut(dimensions).zip(samples) {
            for (value, sample_value) in decoded.iter_mut().zip(sample) {
                *value = sample_value - gain * *value;
            }
        }
        decoded
    }
}

impl AutoencoderTrainer for CpuTrainer<'_> {
    fn apply_gradient_step(&mut self, batch: Range<usize>) -> Result<()> {
        let dimensions = self.samples.dimensions();
        let first_sample = batch.start;
        let activations = find_top_units(self.backend, self.samples, batch, &self.units, self.k)?;
        let residuals = self.compute_residuals(first_sample, &activations);
        let mut samples_by_unit = vec![Vec::new(); self.adagrad_accumulators.len()];
        for (index, activation) in activations.iter().enumerate() {
            if activation.value() > 0 {
                samples_by_unit[activation.unit()].push(index / self.k);
                self.statistics.is_unit_used[activation.unit()] = true;
            }
        }
        let units = self.units.par_chunks_mut(dimensions).zip(&mut self.adagrad_accumulators);
        units.zip(&samples_by_unit).filter(|(_, indices)| !indices.is_empty()).for_each_with(
            vec![0.0; dimensions],
            |descent, ((unit, accumulator), sample_indices)| {
                descent.fill(0.0);
                for &index in sample_indices {
                    let sample = self.samples.row(first_sample + index);
                    let residual = &residuals[index * dimensions..][..dimensions];
                    // The weights are tied: one term for the decoder, one for the encoder.
                    add_scaled(descent, dot(unit, sample), residual);
                    add_scaled(descent, dot(unit, residual), sample);
                }
                let radial_component = dot(descent, unit);
                add_scaled(descent, -radial_component, unit);
                *accumulator += dot(descent, descent);
                add_scaled(unit, LEARNING_RATE / (*accumulator + ADAGRAD_EPSILON).sqrt(), descent);
                normalize(unit);
            },
        );
        let squared_errors = residuals.chunks(dimensions).map(|residual| dot(residual, residual));
        self.statistics.squared_errors.extend(squared_errors);
        Ok(())
    }

    fn finish_epoch(&mut self) -> Result<EpochStatistics> {
        let empty = create_statistics(self.adagrad_accumulators.len());
        Ok(mem::replace(&mut self.statistics, empty))
    }

    fn replace_units(&mut self, indices: &[usize], weights: &[f32]) -> Result<()> {
        let dimensions = self.samples.dimensions();
        for (&index, unit) in indices.iter().zip(weights.chunks(dimensions)) {
            self.units[index * dimensions..][..dimensions].copy_from_slice(unit);
            self.adagrad_accumulators[index] = 0.0;
        }
        Ok(())
    }

    fn read_units(&mut self) -> Result<Vec<f32>> {
        Ok(self.units.clone())
    }
}
