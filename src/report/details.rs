//! The text, JSON and CSV forms of a model's details, and of the attributes that `--show` names.

use serde_json::{Value, json};

use super::html::ReportItem;
use crate::database::{Snapshot, StoredModel};
use crate::error::Result;
use crate::models::details::{MEASURE_NAMES, ModelDetails};
use crate::models::metadata::round_significant;

/// The user's attributes that a caption shows if none are named.
const MAX_CAPTION_ATTRIBUTES: usize = 4;
/// The length of the date at the start of an RFC 3339 time.
const DATE_LENGTH: usize = 10;

/// Adds `attributes`, `dimensions`, `volume` and `modified` to the JSON `object` of a hit or member.
pub fn insert_details(object: &mut Value, details: &ModelDetails) {
    object["attributes"] = json!(details.attributes);
    object["dimensions"] = json!(details.dimensions);
    object["volume"] = details.volume.into();
    object["modified"] = details.modified.as_deref().into();
}

/// Describes the dimensions, the volume and the date, as in `40 x 12 x 8, volume 3102, 2024-05-17`.
pub fn format_details(details: &ModelDetails) -> String {
    list_detail_texts(details).join(", ")
}

fn list_detail_texts(details: &ModelDetails) -> Vec<String> {
    let dimensions = details.dimensions.map(|sides| {
        let [length, width, height] = sides.map(|side| round_significant(side, 4));
        format!("{length} x {width} x {height}")
    });
    let volume = details.volume.map(|volume| format!("volume {}", round_significant(volume, 4)));
    let date = details.modified.as_ref().and_then(|time| time.get(..DATE_LENGTH));
    dimensions.into_iter().chain(volume).chain(date.map(str::to_owned)).collect()
}

/// Formats the details of the models of one snapshot, with some of their attributes.
#[derive(Clone, Copy)]
pub struct DetailFormatter<'a> {
    /// The snapshot that has the models.
    pub snapshot: &'a Snapshot,
    /// The attributes to show in text, CSV and HTML. JSON has all of the user's.
    pub shown_names: &'a [String],
}

impl DetailFormatter<'_> {
    /// Returns the shown attributes of the model `key`, followed by [`format_details`].
    pub fn format_text(&self, key: &str) -> Result<String> {
        let model = self.snapshot.get_model(key)?;
        let mut texts = format_attributes(&model, self.shown_names);
        texts.extend(list_detail_texts(&ModelDetails::read(&model)?));
        Ok(texts.join(", "))
    }

    /// Returns the JSON `object` of a hit or member with the details of the model `key`.
    pub fn extend_json(&self, key: &str, mut object: Value) -> Result<Value> {
        let model = self.snapshot.get_model(key)?;
        insert_details(&mut object, &ModelDetails::read(&model)?);
        for name in self.shown_names {
            if let Some(value) = model.attributes().get(name) {
                object["attributes"][name] = json!(value);
            }
        }
        Ok(object)
    }

    /// Returns the names of the columns of [`DetailFormatter::get_csv_cells`].
    pub fn get_csv_columns(&self) -> Vec<&str> {
        let mut columns = [&MEASURE_NAMES[..], &["modified"]].concat();
        for name in self.shown_names {
            if !columns.contains(&name.as_str()) && !["key", "dimensions"].contains(&name.as_str())
            {
                columns.push(name);
            }
        }
        columns
    }

    /// Returns the cells of the model `key`. A shown attribute replaces the measure of its name.
    pub fn get_csv_cells(&self, key: &str) -> Result<Vec<Value>> {
        let model = self.snapshot.get_model(key)?;
        let measures = ModelDetails::read(&model)?.get_measures();
        let cells = self.get_csv_columns().into_iter().enumerate().map(|(index, name)| {
            let is_shown = self.shown_names.iter().any(|shown| shown == name);
            match (model.attributes().get(name), measures.get(index)) {
                (Some(value), measure) if is_shown || measure.is_none() => json!(value),
                (_, measure) => json!(measure),
            }
        });
        Ok(cells.collect())
    }

    /// Adds the details to the caption of each of `items` that names a stored model. Without shown
    /// names, a caption has the first few of the user's attributes.
    pub fn annotate_items(&self, items: &mut [ReportItem]) -> Result<()> {
        for item in items {
            let Some(model) = self.snapshot.get(&item.name)? else { continue };
            let details = ModelDetails::read(&model)?;
            let mut names = self.shown_names.to_vec();
            if names.is_empty() {
                names.extend(details.attributes.keys().take(MAX_CAPTION_ATTRIBUTES).cloned());
            }
            item.notes.extend(format_attributes(&model, &names));
            item.notes.extend(list_detail_texts(&details));
        }
        Ok(())
    }
}

/// Returns `name: value` for each of `names` that `model` has.
fn format_attributes(model: &StoredModel, names: &[String]) -> Vec<String> {
    let texts =
        names.iter().filter_map(|name| Some(format!("{name}: {}", model.attributes().get(name)?)));
    texts.collect()
}
