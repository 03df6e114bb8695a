//! What a result tells about a model: the user's attributes, its dimensions, volume and date.

use rayon::prelude::*;

use super::meshes::try_load_mesh;
use super::metadata::{DIMENSIONS, MODIFIED, SIZE, VOLUME, compute_solid_attributes};
use super::metadata::{get_number, get_text, get_user_attributes};
use crate::codes::Attributes;
use crate::database::{Snapshot, StoredModel};
use crate::error::Result;
use crate::search::Filter;

/// The names by which filters and results refer to the dimensions and the volume.
pub(crate) const MEASURE_NAMES: [&str; 4] = ["length", "width", "height", "volume"];
/// The attributes that hold them. They are internal, since a user's attribute may have such a name.
const MEASURE_ATTRIBUTES: [&str; 4] = [DIMENSIONS[0], DIMENSIONS[1], DIMENSIONS[2], VOLUME];

/// What a result tells about a stored model.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ModelDetails {
    /// The attributes that the user gave it.
    pub attributes: Attributes,
    /// Its length, width and height: the sides of a tight box in any pose, in descending order.
    pub dimensions: Option<[f64; 3]>,
    /// The volume that it encloses. `None` for an open surface or a point cloud.
    pub volume: Option<f64>,
    /// When its file was last modified before it was indexed, in RFC 3339 format.
    pub modified: Option<String>,
}

impl ModelDetails {
    /// Reads the details of `model`. If an earlier release indexed it, this measures its mesh.
    pub fn read(model: &StoredModel) -> Result<Self> {
        let [length, width, height, volume] = read_measures(model)?;
        Ok(Self {
            attributes: get_user_attributes(model),
            dimensions: length.zip(width).zip(height).map(|((a, b), c)| [a, b, c]),
            volume,
            modified: get_text(model.attributes(), MODIFIED).map(str::to_owned),
        })
    }

    /// Returns the values that [`MEASURE_NAMES`] name.
    pub(crate) fn get_measures(&self) -> [Option<f64>; 4] {
        let [length, width, height] = [0, 1, 2].map(|axis| Some(self.dimensions?[axis]));
        [length, width, height, self.volume]
    }
}

/// Returns whether an archive stored `model` before it recorded dimensions.
pub(crate) fn lacks_measures(model: &StoredModel) -> bool {
    model.attributes().contains_key(SIZE) && !model.attributes().contains_key(DIMENSIONS[0])
}

/// Adds the stored measures of `model` to `attributes`.
pub(crate) fn copy_measures(model: &StoredModel, attributes: &mut Attributes) {
    for name in MEASURE_ATTRIBUTES {
        attributes
            .extend(model.attributes().get(name).map(|value| (name.to_owned(), value.clone())));
    }
}

fn read_measures(model: &StoredModel) -> Result<[Option<f64>; 4]> {
    let get_values = |attributes| MEASURE_ATTRIBUTES.map(|name| get_number(attributes, name));
    if !lacks_measures(model) {
        return Ok(get_values(model.attributes()));
    }
    let computed = try_load_mesh(model)?.map(|mesh| compute_solid_attributes(&mesh));
    Ok(get_values(&computed.unwrap_or_default()))
}

/// Makes each of [`MEASURE_NAMES`] in `filter` refer to that measure, unless some model has a user's
/// attribute of that name. The models that lack stored measures are measured now.
pub(crate) fn resolve_measures(snapshot: &Snapshot, mut filter: Filter) -> Result<Filter> {
    let mut used_indices = Vec::new();
    for (index, name) in MEASURE_NAMES.into_iter().enumerate() {
        if filter.names().contains(&name) && !snapshot.any_matches(&Filter::has(name))? {
            used_indices.push(index);
        }
    }
    if used_indices.is_empty() {
        return Ok(filter);
    }
    let outdated_keys = snapshot.keys_where(Some(&Filter::has(DIMENSIONS[0]).negated()?))?;
    let measures = outdated_keys.par_iter().map(|key| read_measures(&snapshot.get_model(key)?));
    let measures = measures.collect::<Result<Vec<_>>>()?;
    for index in used_indices {
        let rows = outdated_keys.iter().zip(&measures);
        let values: Vec<_> = rows.filter_map(|(&key, row)| Some((key, row[index]?))).collect();
        filter =
            filter.redirect_attribute(MEASURE_NAMES[index], MEASURE_ATTRIBUTES[index], &values)?;
    }
    Ok(filter)
}
