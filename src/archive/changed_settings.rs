//! Refusing requested channel settings that a run would otherwise ignore.
//!
//! A setting at its default value is no request, so naming a descriptor alone is always accepted.

use serde_json::{Value, json};

use super::channel_spec::ChannelSpec;
use crate::codebook::TrainOptions;
use crate::describe::{Preset, Recipe};
use crate::error::{Error, Result};

/// Fails if `requested` changes the weight or a training setting of the channel `stored`.
pub(super) fn check_retrainable_settings(
    requested: &ChannelSpec,
    stored: &ChannelSpec,
) -> Result<()> {
    let to_json =
        |spec: &ChannelSpec| add_field(json!(spec.training), "weight", json!(spec.weight));
    check_settings(requested, stored, to_json, "`retrain` changes that")
}

/// Fails if `requested` changes a descriptor parameter or the part index of the channel `stored`.
/// A preset's parameters are accepted, since retraining to a preset keeps those of the archive.
pub(super) fn check_descriptor_parameters(
    requested: &ChannelSpec,
    stored: &ChannelSpec,
) -> Result<()> {
    for name in Preset::NAMES {
        let channels = ChannelSpec::preset(Preset::from_name(name)?);
        if channels.iter().any(|spec| format_parameters(spec) == format_parameters(requested)) {
            return Ok(());
        }
    }
    check_settings(requested, stored, format_parameters, "index into a new archive to change that")
}

fn format_parameters(spec: &ChannelSpec) -> Value {
    add_field(json!(spec.recipe), "has_part_index", json!(spec.has_part_index))
}

/// `object` may also be null.
fn add_field(mut object: Value, name: &str, value: Value) -> Value {
    object[name] = value;
    object
}

fn check_settings(
    requested: &ChannelSpec,
    stored: &ChannelSpec,
    to_json: impl Fn(&ChannelSpec) -> Value,
    remedy: &str,
) -> Result<()> {
    let requested_settings = to_json(requested);
    let stored_settings = to_json(stored);
    let default_settings = to_json(&create_default_spec(requested)?);
    let change = find_change("", &requested_settings, &stored_settings, &default_settings);
    change.map_or(Ok(()), |change| {
        Err(Error::invalid("descriptors", format!("channel {:?} {change}; {remedy}", stored.name)))
    })
}

fn create_default_spec(spec: &ChannelSpec) -> Result<ChannelSpec> {
    Ok(match &spec.recipe {
        Some(recipe) => ChannelSpec::new(Recipe::from_name(recipe.name())?, 1.0),
        None => ChannelSpec::custom(&spec.name, 1.0, TrainOptions::default()),
    })
}

/// Describes the first setting at or below `path` whose `requested` value is neither the `stored`
/// nor the `default` one.
fn find_change(path: &str, requested: &Value, stored: &Value, default: &Value) -> Option<String> {
    if requested == stored || requested == default {
        return None;
    }
    let Value::Object(fields) = requested else {
        return Some(format!("has {path} = {stored} in this archive, not {requested}"));
    };
    fields.iter().find_map(|(name, value)| {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        find_change(&path, value, &stored[name], &default[name])
    })
}
