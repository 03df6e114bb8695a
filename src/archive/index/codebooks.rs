//! The codebooks that an `index` run encodes with: trained, copied, kept or retrained.

use std::collections::HashSet;
use std::sync::Arc;

use super::input::Input;
use super::options::IndexOptions;
use super::report::IndexReport;
use crate::archive::channel_spec::ChannelSpec;
use crate::archive::channels::{ChannelEncoder, adopt_channels};
use crate::archive::handle::Archive;
use crate::archive::training::{MAX_TRAINING_MODELS, MemoryBudget, TrainedChannels, TrainingSet};
use crate::archive::training::{needs_retraining, sample_evenly};
use crate::database::{Database, Snapshot, Transaction};
use crate::describe::Preset;
use crate::error::{Error, Result};
use crate::models::meshes::load_mesh;
use crate::models::metadata::{KEEPS_CODEBOOK, NO_MESHES, TRAINED_ON, get_number};

/// A model that retraining may use.
#[derive(Clone, Copy)]
enum TrainingSource<'a> {
    /// The key of a stored model.
    Stored(&'a str),
    Pending(&'a Input),
}

impl Archive {
    /// Creates or retrains the archive as needed, and returns an encoder for each channel. Returns
    /// `None` if there is no archive, and no readable input to create one from.
    pub(super) fn prepare_codebooks(
        &self,
        pending: &[&Input],
        options: &IndexOptions,
        report: &mut IndexReport,
    ) -> Result<Option<Vec<ChannelEncoder>>> {
        match (self.open_if_exists()?, &options.codebook) {
            (Some(database), _) => match self.retrain_if_needed(database, pending, report) {
                // Only the file of a model without a stored mesh causes this error.
                Err(error @ Error::InvalidFile { .. }) => {
                    log::warn!("keeping the outgrown codebooks: {error}");
                    report.not_retrained = Some(error.to_string());
                }
                result => result?,
            },
            (None, Some(source)) => {
                // Fail before creating the archive if a channel cannot encode.
                self.load_encoders(source.channels())?;
                log::info!("creating {} with copied codebooks", self.path().display());
                self.create_archive(options, |transaction| adopt_channels(transaction, source))?;
            }
            (None, None) => self.train_initial_codebooks(pending, options, report)?,
        }
        let snapshot = self.open_if_exists()?.map(Database::snapshot).transpose()?;
        snapshot.map(|snapshot| self.load_encoders(snapshot.channels())).transpose()
    }

    fn create_archive(
        &self,
        options: &IndexOptions,
        add_channels: impl FnOnce(&mut Transaction) -> Result<()>,
    ) -> Result<()> {
        self.create_database(|transaction| {
            let no_meshes = options.no_meshes.then(|| (NO_MESHES.to_owned(), 1.0.into()));
            transaction.update_properties(|properties| properties.extend(no_meshes))?;
            add_channels(transaction)
        })
    }

    /// Trains on `pending` and creates the archive, unless every input is unreadable.
    fn train_initial_codebooks(
        &self,
        pending: &[&Input],
        options: &IndexOptions,
        report: &mut IndexReport,
    ) -> Result<()> {
        let mut specs = options.channels.clone();
        if specs.is_empty() {
            specs = ChannelSpec::preset(Preset::default());
        }
        for spec in &mut specs {
            spec.set_encoder(options.encoder);
        }
        let budget = MemoryBudget::default();
        // Each iteration excludes the inputs that the previous ones found unreadable.
        loop {
            let inputs = sample_evenly(&list_usable_inputs(pending));
            if inputs.is_empty() {
                return Ok(());
            }
            let load_mesh = |index: usize| Ok(inputs[index].load_training_mesh(&budget));
            let training_set = TrainingSet::collect(self, &specs, inputs.len(), &load_mesh)?;
            let readable_count = training_set.count_readable_models();
            if readable_count == 0 {
                log::debug!("all {} sampled inputs are unreadable; sampling again", inputs.len());
                continue;
            }
            let TrainedChannels { encoders, encodings } = training_set.train()?;
            report.trained_on = Some(encodings.iter().flatten().count());
            for (input, input_encodings) in inputs.iter().zip(encodings) {
                input.cache_encodings(input_encodings);
            }
            log::info!("creating {}, trained on {readable_count} models", self.path().display());
            let model_count = compute_effective_model_count(readable_count, inputs.len());
            return self.create_archive(options, |transaction| {
                self.reencode_models(transaction, &encoders, std::iter::empty(), model_count)?;
                Ok(())
            });
        }
    }

    /// Retrains on the stored and the pending models together, if they outgrow the codebooks.
    fn retrain_if_needed(
        &self,
        database: &Database,
        pending: &[&Input],
        report: &mut IndexReport,
    ) -> Result<()> {
        // This upper bound on the model count usually avoids taking the writer's lock.
        let snapshot = database.snapshot()?;
        if !is_outgrown(&snapshot, snapshot.len() + pending.len()) {
            return Ok(());
        }
        let mut transaction = database.write()?;
        let snapshot = transaction.base_snapshot().clone();
        let candidates = list_training_sources(&snapshot, pending)?;
        if !is_outgrown(&snapshot, candidates.len()) {
            return Ok(());
        }

        let specs = snapshot
            .channels()
            .iter()
            .map(ChannelSpec::from_channel)
            .collect::<Result<Vec<_>>>()?;
        let sources = sample_evenly(&candidates);
        let budget = MemoryBudget::default();
        let load_mesh = |index: usize| match sources[index] {
            TrainingSource::Stored(key) => {
                Ok(Some(Arc::new(load_mesh(&snapshot.get_model(key)?)?)))
            }
            TrainingSource::Pending(input) => Ok(input.load_training_mesh(&budget)),
        };
        let training_set = TrainingSet::collect(self, &specs, sources.len(), &load_mesh)?;
        let readable_count = training_set.count_readable_models();
        if !is_outgrown(&snapshot, candidates.len() * readable_count / sources.len()) {
            log::debug!("not retraining: {readable_count} of {} are readable", sources.len());
            return Ok(());
        }

        log::info!("the archive has outgrown its codebooks; retraining on {readable_count} models");
        let TrainedChannels { encoders, mut encodings } = training_set.train()?;
        let stored_encodings =
            sources.iter().zip(&mut encodings).filter_map(|(source, encodings)| match *source {
                TrainingSource::Stored(key) => Some((key, encodings.take())),
                TrainingSource::Pending(_) => None,
            });
        let model_count = compute_effective_model_count(readable_count, sources.len());
        let channel_errors =
            self.reencode_models(&mut transaction, &encoders, stored_encodings, model_count)?;
        report.partial.extend(channel_errors);
        transaction.commit()?;
        for (source, input_encodings) in sources.iter().zip(encodings) {
            if let TrainingSource::Pending(input) = source {
                input.cache_encodings(input_encodings);
            }
        }
        report.trained_on = Some(readable_count);
        report.retrained = true;
        Ok(())
    }
}

/// Returns whether `model_count` models call for retraining. Copied codebooks are never outgrown.
fn is_outgrown(snapshot: &Snapshot, model_count: usize) -> bool {
    let properties = snapshot.properties();
    !properties.contains_key(KEEPS_CODEBOOK)
        && get_number(properties, TRAINED_ON)
            .is_some_and(|training_count| needs_retraining(training_count as usize, model_count))
}

/// Returns the stored models that `pending` does not replace, followed by the usable inputs.
fn list_training_sources<'a>(
    snapshot: &'a Snapshot,
    pending: &[&'a Input],
) -> Result<Vec<TrainingSource<'a>>> {
    let replaced_keys: HashSet<_> = pending.iter().map(|input| input.key.as_str()).collect();
    let retained_keys = snapshot.keys()?.into_iter().filter(|key| !replaced_keys.contains(key));
    let inputs = list_usable_inputs(pending).into_iter().map(TrainingSource::Pending);
    Ok(retained_keys.map(TrainingSource::Stored).chain(inputs).collect())
}

/// Returns the training model count to record. A full sample counts as full if most of it was
/// readable, so that a few unreadable files do not cause another retraining.
fn compute_effective_model_count(readable_count: usize, sampled_count: usize) -> usize {
    let is_full = sampled_count == MAX_TRAINING_MODELS && 2 * readable_count > sampled_count;
    if is_full { sampled_count } else { readable_count }
}

/// Returns the `inputs` that are not known to be unreadable, ordered by size and so not by name.
fn list_usable_inputs<'a>(inputs: &[&'a Input]) -> Vec<&'a Input> {
    let mut usable: Vec<_> = inputs.iter().copied().filter(|input| !input.has_failed()).collect();
    usable.sort_by_key(|input| input.get_byte_count());
    usable
}
