//! Marking new models that may be moved copies of models with user data.

use std::collections::HashSet;

use super::summary::ModelSummary;
use crate::codes::Attributes;
use crate::models::keys::get_file_name;
use crate::models::metadata::{HASH, POSSIBLE_ORIGIN, get_text};

/// The hashes and file names of the models from which a new file may have come.
#[derive(Default)]
pub(super) struct PossibleOrigins {
    existing_hashes: HashSet<String>,
    missing_hashes: HashSet<String>,
    missing_file_names: HashSet<String>,
}

impl PossibleOrigins {
    /// Adds a model whose file exists. A copy of it becomes a move if the original is deleted.
    pub fn add_existing(&mut self, model: &ModelSummary) {
        if model.has_user_data() {
            self.existing_hashes.insert(model.hash.clone());
        }
    }

    /// Adds a model whose file is missing. A file of its name may be that file, moved and edited.
    pub fn add_missing(&mut self, model: &ModelSummary) {
        if model.has_user_data() {
            self.missing_hashes.insert(model.hash.clone());
            self.missing_file_names.insert(get_file_name(&model.key).to_owned());
        }
    }

    /// Sets [`POSSIBLE_ORIGIN`] in the `attributes` of the new model `key`, if it has one.
    pub fn mark_new_model(&self, key: &str, attributes: &mut Attributes) {
        let Some(hash) = get_text(attributes, HASH) else { return };
        if self.existing_hashes.contains(hash)
            || self.missing_hashes.contains(hash)
            || self.missing_file_names.contains(get_file_name(key))
        {
            attributes.insert(POSSIBLE_ORIGIN.to_owned(), hash.into());
        }
    }

    /// Sets [`POSSIBLE_ORIGIN`] in the `attributes` of a model that an earlier release added, if
    /// a missing model has its content.
    pub fn mark_old_model(&self, attributes: &mut Attributes) {
        if let Some(hash) = get_text(attributes, HASH).filter(|&h| self.missing_hashes.contains(h))
        {
            attributes.insert(POSSIBLE_ORIGIN.to_owned(), hash.into());
        }
    }
}
