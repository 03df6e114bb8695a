//! The settings of a channel: its descriptor, its codebook and its part index.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::codebook::{Codebook, Encoder, TrainOptions};
use crate::codes::{Channel, GlobalPooling, Metric};
use crate::describe::{Preset, Recipe};
use crate::error::{Error, Result};

/// The settings from which a channel is trained.
///
/// ```
/// use shapedb::archive::{ChannelSpec, IndexOptions};
///
/// let mut channels = ChannelSpec::from_names(&["pod", "spin"])?;
/// channels[1].weight = 0.5;
/// let options = IndexOptions { channels, ..IndexOptions::default() };
/// # Ok::<(), shapedb::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChannelSpec {
    /// The channel's name.
    #[serde(skip)]
    pub name: String,
    /// The channel's weight in the fused score.
    #[serde(skip)]
    pub weight: f64,
    /// A built-in descriptor, or `None` for one that
    /// [`Archive::with_descriptor`](crate::Archive::with_descriptor) supplies.
    pub recipe: Option<Recipe>,
    /// The settings of the codebook.
    pub training: TrainOptions,
    /// Whether each model also gets the index that part search needs. Without it, indexing is faster
    /// and the archive is smaller.
    #[serde(alias = "clues", deserialize_with = "deserialize_flag", default)]
    pub has_part_index: bool,
}

/// The JSON that a channel stores about its descriptor. The field names are part of the format.
#[derive(Serialize, Deserialize)]
struct StoredSpec {
    #[serde(flatten)]
    spec: ChannelSpec,
    /// Absent for an application's descriptor. For a built-in one, absent means version 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    algorithm_version: Option<u32>,
}

/// Reads a boolean, or the settings or the null that the first release stored in its place.
fn deserialize_flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    let value = Value::deserialize(deserializer)?;
    Ok(value.as_bool().unwrap_or(!value.is_null()))
}

impl StoredSpec {
    fn parse(channel: &Channel) -> Result<Self> {
        let name = channel.name();
        let mut stored: Self = serde_json::from_str(channel.recipe()).map_err(|error| {
            let reason = match channel.recipe() {
                "" => "its codes were supplied by an application".to_owned(),
                _ => error.to_string(),
            };
            Error::invalid("archive", format!("channel {name:?} cannot describe a mesh: {reason}"))
        })?;
        stored.spec.name = name.to_owned();
        stored.spec.weight = channel.weight();
        Ok(stored)
    }

    /// Fails unless this build describes a mesh as the channel's stored models were described.
    fn check_algorithm_version(&self) -> Result<()> {
        let Some(recipe) = &self.spec.recipe else { return Ok(()) };
        let stored_version = self.algorithm_version.unwrap_or(1);
        let current_version = recipe.algorithm_version();
        if stored_version == current_version {
            return Ok(());
        }
        let reason = format!(
            "channel {:?} was described by version {stored_version} of {}, but this build has \
             version {current_version}; run `shapedb retrain` to describe the models again",
            self.spec.name,
            recipe.name(),
        );
        Err(Error::invalid("archive", reason))
    }
}

impl ChannelSpec {
    /// Creates a channel of a built-in descriptor, with the descriptor's name.
    pub fn new(recipe: Recipe, weight: f64) -> Self {
        Self {
            name: recipe.name().to_owned(),
            weight,
            training: recipe.train_options(),
            has_part_index: matches!(recipe, Recipe::Pod(_)),
            recipe: Some(recipe),
        }
    }

    /// Creates a channel of the descriptor that
    /// [`Archive::with_descriptor`](crate::Archive::with_descriptor) supplies under `name`.
    pub fn custom(name: &str, weight: f64, training: TrainOptions) -> Self {
        Self { name: name.to_owned(), weight, recipe: None, training, has_part_index: false }
    }

    /// Returns the channels of `preset`.
    pub fn preset(preset: Preset) -> Vec<Self> {
        preset.channels().into_iter().map(|(recipe, weight)| Self::new(recipe, weight)).collect()
    }

    /// Returns the channels of `preset` followed by `descriptors`. A descriptor replaces the
    /// preset's channel of the same name.
    pub fn combine(preset: Option<Preset>, descriptors: Vec<Self>) -> Vec<Self> {
        let mut channels = preset.map(Self::preset).unwrap_or_default();
        let preset_count = channels.len();
        for descriptor in descriptors {
            match channels[..preset_count].iter_mut().find(|spec| spec.name == descriptor.name) {
                Some(spec) => *spec = descriptor,
                None => channels.push(descriptor),
            }
        }
        channels
    }

    /// Returns channels of equal weight for the built-in descriptors with the given names.
    pub fn from_names(descriptors: &[impl AsRef<str>]) -> Result<Vec<Self>> {
        descriptors
            .iter()
            .map(|name| Ok(Self::new(Recipe::from_name(name.as_ref())?, 1.0)))
            .collect()
    }

    /// Returns the settings that the stored `channel` was trained with.
    pub fn from_channel(channel: &Channel) -> Result<Self> {
        Ok(StoredSpec::parse(channel)?.spec)
    }

    /// Returns the settings of `channel`, if this build's descriptor gives compatible features.
    pub(super) fn parse_for_encoding(channel: &Channel) -> Result<Self> {
        let stored = StoredSpec::parse(channel)?;
        stored.check_algorithm_version()?;
        Ok(stored.spec)
    }

    /// Switches to `encoder`, unless the descriptor requires a bag of features.
    pub(super) fn set_encoder(&mut self, encoder: Option<Encoder>) {
        if let Some(encoder) = encoder.filter(|_| !self.requires_bag()) {
            self.training.encoder = encoder;
        }
    }

    pub(super) fn requires_bag(&self) -> bool {
        self.recipe.as_ref().is_some_and(|recipe| recipe.train_options().encoder == Encoder::Bag)
    }

    /// Builds the channel for `codebook`, with all bit weights equal to 1.
    pub(super) fn build_channel(&self, codebook: &Codebook) -> Result<Channel> {
        let recipe = self.recipe.as_ref();
        let algorithm_version = recipe.map(Recipe::algorithm_version);
        let stored = StoredSpec { spec: self.clone(), algorithm_version };
        let json =
            serde_json::to_string(&stored).map_err(|error| Error::invalid("recipe", error))?;
        let pooling = recipe.map_or(GlobalPooling::All, |recipe| {
            GlobalPooling::MinRadiusRatio(recipe.min_global_radius_ratio())
        });
        let uses_intersection = recipe.is_some_and(Recipe::by_intersection);
        let metric = if uses_intersection { Metric::Intersection } else { Metric::Cosine };
        Ok(Channel::new(&self.name, codebook.bits())?
            .with_weight(self.weight)?
            .with_global_pooling(pooling)?
            .with_metric(metric)
            .with_codebook(&json, codebook.to_bytes()))
    }
}

/// Fails unless `specs` is not empty and has distinct valid names and valid weights.
pub(super) fn validate_specs(specs: &[ChannelSpec]) -> Result<()> {
    if specs.is_empty() {
        return Err(Error::invalid("descriptors", "at least one descriptor is required"));
    }
    for (index, spec) in specs.iter().enumerate() {
        Channel::new(&spec.name, 1)?.with_weight(spec.weight)?;
        if specs[..index].iter().any(|earlier| earlier.name == spec.name) {
            return Err(Error::invalid("descriptors", format!("{:?} is given twice", spec.name)));
        }
    }
    Ok(())
}
