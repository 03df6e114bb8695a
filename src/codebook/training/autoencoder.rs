//! The training loop of the k-sparse autoencoder (Makhzani and Frey, *k-Sparse Autoencoders*).
//!
//! A feature `x` of length 1 activates its `k` strongest units, `h = W x`, and is reconstructed as
//! `gain W' h`. The weights are tied and every unit keeps length 1, which replaces weight decay:
//! otherwise a few long units win every feature and the others are never updated.

use super::context::TrainingContext;
use super::kmeans::{initialize_unit, initialize_units};
use crate::codebook::options::TrainOptions;
use crate::device::backend::{AutoencoderTrainer, EpochStatistics, TRAINING_BATCH_SIZE};
use crate::device::samples::NormalizedSamples;
use crate::error::Result;
use crate::random::Random;

/// Returns the trained units, as consecutive rows of length 1.
pub(super) fn train(
    samples: &NormalizedSamples,
    options: &TrainOptions,
    context: &mut TrainingContext<'_>,
) -> Result<Vec<f32>> {
    let units = initialize_units(samples, options.units, &mut context.random);
    let mut trainer = context.backend.create_trainer(samples, units, options.k)?;
    for epoch in 1..=options.epochs {
        for start in (0..samples.len()).step_by(TRAINING_BATCH_SIZE) {
            trainer.apply_gradient_step(start..samples.len().min(start + TRAINING_BATCH_SIZE))?;
            context.report_steps(0)?;
        }
        let statistics = trainer.finish_epoch()?;
        if epoch < options.epochs {
            reinitialize_dead_units(&mut *trainer, samples, &statistics, &mut context.random)?;
        }
        context.report_steps(1)?;
    }
    trainer.read_units()
}

/// Restarts each unit that a whole epoch left unused, at the worse reconstructed of two random
/// samples.
fn reinitialize_dead_units(
    trainer: &mut dyn AutoencoderTrainer,
    samples: &NormalizedSamples,
    statistics: &EpochStatistics,
    random: &mut Random,
) -> Result<()> {
    let EpochStatistics { squared_errors, is_unit_used } = statistics;
    debug_assert_eq!(squared_errors.len(), samples.len());
    let dead_units: Vec<_> = (0..is_unit_used.len()).filter(|&unit| !is_unit_used[unit]).collect();
    let mut weights = vec![0.0; dead_units.len() * samples.dimensions()];
    for unit in weights.chunks_mut(samples.dimensions()) {
        let first = random.next_below(samples.len());
        let second = random.next_below(samples.len());
        let worse = if squared_errors[first] > squared_errors[second] { first } else { second };
        initialize_unit(unit, samples.row(worse), random);
    }
    trainer.replace_units(&dead_units, &weights)
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::device::Device;
    use crate::device::quantize::dot;

    /// Each sample is a mixture of two out of 24 hidden atoms.
    #[test]
    fn training_lowers_the_held_out_error_and_recovers_hidden_atoms() -> Result<()> {
        let random = &mut Random::new(0);
        let atoms = Array2::from_shape_simple_fn((24, 32), || random.normal() as f32);
        let mut generate_mixtures = |count| {
            let mut coefficients = Array2::zeros((count, 24));
            for mut row in coefficients.rows_mut() {
                (0..2).for_each(|_| row[random.next_below(24)] += 0.5 + random.next_f64() as f32);
            }
            NormalizedSamples::new(coefficients.dot(&atoms))
        };
        let samples = generate_mixtures(20_000);
        let held_out = generate_mixtures(1000);
        let atoms = NormalizedSamples::new(atoms);
        let device = Device::cpu();
        let evaluate = |epochs| -> Result<(f32, usize)> {
            let options = TrainOptions { units: 32, k: 2, epochs, seed: 1, ..Default::default() };
            let mut context = TrainingContext::new(device.backend(), &options, &|_, _| true);
            let units = train(&samples, &options, &mut context)?;
            let is_recovered = |atom: &&[f32]| units.chunks(32).any(|unit| dot(unit, atom) > 0.95);
            let recovered_count = atoms.rows().filter(is_recovered).count();
            let mut trainer = device.backend().create_trainer(&held_out, units, 2)?;
            trainer.apply_gradient_step(0..held_out.len())?;
            Ok((trainer.finish_epoch()?.squared_errors.iter().sum(), recovered_count))
        };
        let (initial_error, initially_recovered) = evaluate(0)?;
        let (final_error, finally_recovered) = evaluate(20)?;
        assert!(final_error < initial_error / 3.0, "{initial_error} to {final_error}");
        assert!(initially_recovered < 12 && finally_recovered >= 20);
        Ok(())
    }
}
