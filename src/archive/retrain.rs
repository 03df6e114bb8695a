//! Replacing the codebooks of an existing archive.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::changed_settings::check_descriptor_parameters;
use super::channel_spec::ChannelSpec;
use super::channels::{ChannelEncoder, ChannelEncodings, encode_in_channels};
use super::failure::Failure;
use super::handle::{Archive, Stage};
use super::training::{TrainedChannels, TrainingSet, sample_evenly};
use crate::codebook::Encoder;
use crate::database::{Snapshot, StoredModel, Transaction};
use crate::error::{Error, Result};
use crate::models::meshes::load_mesh;
use crate::models::metadata::{KEEPS_CODEBOOK, TRAINED_ON};
use crate::storage::{INTERNAL_KEY_PREFIX, Scope};

/// What [`Archive::retrain`] changes besides the codebooks.
#[derive(Clone, Debug, Default)]
pub struct RetrainOptions {
    /// Channels to add. An existing channel takes the weight and the training settings, but keeps
    /// its descriptor's parameters, so that its anchors and regions do not change. Requesting other
    /// parameters than those, the defaults or a preset's is an error.
    pub channels: Vec<ChannelSpec>,
    /// Removes the channels that are not in `channels`, unless they have named regions.
    pub remove_other_channels: bool,
    /// The encoder to switch to.
    pub encoder: Option<Encoder>,
}

/// The result of [`Archive::retrain`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RetrainReport {
    /// The number of models that were encoded again.
    pub models: usize,
    /// Models that some channel cannot describe. They keep their other channels.
    pub partial: Vec<Failure>,
}

/// The effect of [`RetrainOptions`] on the channels of one archive.
#[derive(Default)]
struct ChannelPlan {
    /// The channels to train.
    specs: Vec<ChannelSpec>,
    removed_names: Vec<String>,
}

impl Archive {
    /// Trains new codebooks on the stored models and encodes them all again, in one commit.
    ///
    /// Models without a stored mesh are read from their files. If such a file is missing or has
    /// changed, the call fails and nothing is changed.
    ///
    /// ```no_run
    /// use shapedb::archive::{Archive, ChannelSpec, RetrainOptions};
    ///
    /// let channels = ChannelSpec::from_names(&["spin"])?;
    /// let options = RetrainOptions { channels, ..RetrainOptions::default() };
    /// Archive::open("parts.shapedb")?.retrain(&options)?;
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn retrain(&self, options: &RetrainOptions) -> Result<RetrainReport> {
        let mut transaction = self.database()?.write()?;
        let snapshot = transaction.base_snapshot().clone();
        let plan = ChannelPlan::new(options, &snapshot)?;
        let models = select_training_models(&snapshot)?;
        if models.is_empty() {
            return Err(Error::invalid("archive", "there are no models to train on"));
        }
        log::info!("retraining on {} of {} models", models.len(), snapshot.len());
        let load_mesh = |index: usize| Ok(Some(Arc::new(load_mesh(&models[index])?)));
        let TrainedChannels { encoders, encodings } =
            TrainingSet::collect(self, &plan.specs, models.len(), &load_mesh)?.train()?;

        for name in &plan.removed_names {
            log::info!("removing channel {name:?}");
            transaction.remove_channel(name)?;
        }
        let cached_encodings = models.iter().map(StoredModel::key).zip(encodings);
        let partial =
            self.reencode_models(&mut transaction, &encoders, cached_encodings, models.len())?;
        transaction.update_properties(|properties| {
            properties.remove(KEEPS_CODEBOOK);
        })?;
        transaction.commit()?;
        Ok(RetrainReport { models: snapshot.len(), partial })
    }

    /// Installs the channels of `encoders`, and encodes every model that `cached_encodings` lacks.
    /// Returns the sorted errors of single channels.
    pub(super) fn reencode_models<'a>(
        &self,
        transaction: &mut Transaction,
        encoders: &[ChannelEncoder],
        cached_encodings: impl Iterator<Item = (&'a str, Option<ChannelEncodings>)>,
        training_model_count: usize,
    ) -> Result<Vec<Failure>> {
        let cached_encodings: HashMap<_, _> = cached_encodings.collect();
        let channels: Vec<_> = encoders.iter().map(|encoder| encoder.channel.clone()).collect();
        let model_count = transaction.base_snapshot().with_scope(Scope::All).len();
        log::debug!("encoding {model_count} stored models in {} channels", channels.len());
        let report_step = self.make_progress_counter(Stage::Encoding, model_count);
        let channel_errors = Mutex::new(Vec::new());
        transaction.reencode(&channels, |model| {
            report_step()?;
            let encodings = match cached_encodings.get(model.key()) {
                Some(Some(encodings)) => encodings.clone(),
                _ => encode_in_channels(encoders, &load_mesh(model)?)?,
            };
            let errors = Failure::collect_channel_errors(model.key(), encoders, &encodings);
            channel_errors.lock().unwrap_or_else(PoisonError::into_inner).extend(errors);
            Ok(encodings.into_iter().map(Result::ok).collect())
        })?;
        transaction.update_properties(|properties| {
            properties.insert(TRAINED_ON.into(), (training_model_count as f64).into());
        })?;
        let mut errors = channel_errors.into_inner().unwrap_or_else(PoisonError::into_inner);
        errors.retain(|error| !error.key.starts_with(INTERNAL_KEY_PREFIX));
        errors.sort();
        Ok(errors)
    }
}

fn select_training_models(snapshot: &Snapshot) -> Result<Vec<StoredModel>> {
    sample_evenly(&snapshot.keys()?).into_iter().map(|key| snapshot.get_model(key)).collect()
}

impl ChannelPlan {
    fn new(options: &RetrainOptions, snapshot: &Snapshot) -> Result<Self> {
        let mut plan = Self::default();
        for channel in snapshot.channels() {
            let stored = ChannelSpec::from_channel(channel)?;
            match options.channels.iter().find(|requested| requested.name == stored.name) {
                Some(requested) => {
                    check_descriptor_parameters(requested, &stored)?;
                    plan.specs.push(ChannelSpec {
                        recipe: stored.recipe,
                        has_part_index: stored.has_part_index,
                        ..requested.clone()
                    });
                }
                None if options.remove_other_channels
                    && !has_named_regions(snapshot, &stored.name)? =>
                {
                    plan.removed_names.push(stored.name);
                }
                None => plan.specs.push(stored),
            }
        }
        let added = options.channels.iter().filter(|spec| snapshot.channel(&spec.name).is_err());
        plan.specs.extend(added.cloned());
        for spec in &mut plan.specs {
            spec.set_encoder(options.encoder);
        }
        Ok(plan)
    }
}

fn has_named_regions(snapshot: &Snapshot, channel_name: &str) -> Result<bool> {
    for model in snapshot.models() {
        if model?.read_regions()?.iter().any(|region| region.channel == channel_name) {
            return Ok(true);
        }
    }
    Ok(false)
}
