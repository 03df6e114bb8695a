//! What a user entered for a model, which cannot be rebuilt from its file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::codes::{Attributes, Region};
use crate::components;
use crate::database::{StoredModel, Transaction};
use crate::error::{Error, Result};
use crate::models::meshes::MESH_BLOB;
use crate::models::metadata::{self, HASH, get_user_attributes};
use crate::part_search::BLOB_NAMES;

/// The attributes and named regions that a user gave a model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct UserData {
    attributes: Attributes,
    regions: BTreeMap<String, UserRegion>,
    /// Blobs and stale regions cannot be added to a stored model, so they stay with their own.
    #[serde(skip)]
    has_fixed_entries: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct UserRegion {
    channel: String,
    region: Region,
}

/// Whether two models were encoded from the same bytes, so that feature numbers correspond.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Same,
    Different,
}

impl Content {
    pub fn compare(first: &StoredModel, second: &StoredModel) -> Self {
        let is_same = first.attributes().get(HASH) == second.attributes().get(HASH)
            && metadata::get_reader_version(first) == metadata::get_reader_version(second);
        if is_same { Self::Same } else { Self::Different }
    }
}

impl UserData {
    pub fn read(model: &StoredModel) -> Result<Self> {
        let mut has_fixed_entries = list_user_blobs(model).next().is_some();
        let mut regions = BTreeMap::new();
        for named in model.read_regions()? {
            if named.stale {
                has_fixed_entries = true;
                continue;
            }
            regions.insert(named.name, UserRegion { channel: named.channel, region: named.region });
        }
        Ok(Self { attributes: get_user_attributes(model), regions, has_fixed_entries })
    }

    /// Returns the number of attributes and regions, counting all fixed entries as one.
    pub fn count_entries(&self) -> usize {
        self.attributes.len() + self.regions.len() + usize::from(self.has_fixed_entries)
    }

    /// Returns whether [`UserData::add_to`] reproduces all of it on a model of this `content`.
    pub fn is_transferable(&self, content: Content) -> bool {
        let has_feature_sets = self.regions.values().any(|entry| entry.region.has_feature_sets());
        !self.has_fixed_entries && (content == Content::Same || !has_feature_sets)
    }

    /// Returns the name of an attribute or region to which `other` gives another value.
    pub fn find_conflict(&self, other: &Self) -> Option<&str> {
        find_conflict(&self.attributes, &other.attributes)
            .or_else(|| find_conflict(&self.regions, &other.regions))
    }

    /// Returns whether this has a value for every attribute and region of `other`.
    pub fn supersedes(&self, other: &Self) -> bool {
        !other.has_fixed_entries
            && other.attributes.keys().all(|name| self.attributes.contains_key(name))
            && other.regions.keys().all(|name| self.regions.contains_key(name))
    }

    /// Drops the attributes and regions that `other` also names.
    pub fn subtract(&mut self, other: &Self) {
        self.attributes.retain(|name, _| !other.attributes.contains_key(name));
        self.regions.retain(|name, _| !other.regions.contains_key(name));
    }

    /// Drops the entries that cannot be added to a model of other content.
    pub fn retain_portable_entries(&mut self) {
        self.regions.retain(|_, entry| !entry.region.has_feature_sets());
        self.has_fixed_entries = false;
    }

    /// Removes from the model `key` the attributes and regions that still have these values.
    pub fn remove_from(&self, transaction: &mut Transaction, key: &str) -> Result<()> {
        transaction.update_attributes(key, |all| {
            all.retain(|name, value| self.attributes.get(name) != Some(&*value));
        })?;
        for (name, entry) in Self::read(&transaction.base_snapshot().get_model(key)?)?.regions {
            if self.regions.get(&name) == Some(&entry) {
                match transaction.remove_region(key, &name) {
                    // An earlier call in this transaction may have removed it.
                    Ok(()) | Err(Error::NotFound { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    /// Sets the attributes and regions on the model `key`.
    pub fn add_to(&self, transaction: &mut Transaction, key: &str) -> Result<()> {
        transaction.update_attributes(key, |all| all.extend(self.attributes.clone()))?;
        for (name, entry) in &self.regions {
            transaction.put_region_in(&entry.channel, key, name, &entry.region)?;
        }
        Ok(())
    }
}

fn find_conflict<'a, T: PartialEq>(
    first: &'a BTreeMap<String, T>,
    second: &BTreeMap<String, T>,
) -> Option<&'a str> {
    let mut entries = first.iter();
    let conflict =
        entries.find(|&(name, value)| second.get(name).is_some_and(|other| other != value));
    conflict.map(|(name, _)| name.as_str())
}

pub(super) fn list_user_blobs(model: &StoredModel) -> impl Iterator<Item = &str> {
    model.blob_names().filter(|&name| {
        name != MESH_BLOB && !is_derived_blob(name) && !components::BLOB_NAMES.contains(&name)
    })
}

/// Returns whether the blob `name` is computed from a model's geometry, and can be again.
pub(super) fn is_derived_blob(name: &str) -> bool {
    BLOB_NAMES.contains(&name)
}
