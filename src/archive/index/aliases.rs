//! One file is one model, however many paths lead to it.

use std::collections::{BTreeMap, HashMap};

use super::name_rank::{NameStatus, rank_name};
use super::scan::Scan;
use super::survey::{Presence, Survey};
use crate::archive::failure::Failure;
use crate::archive::rename::combine_models;
use crate::database::Transaction;
use crate::error::Result;

/// A scanned file that is stored under a key other than the scan's.
pub(super) struct AliasGroup {
    pub input_index: usize,
    /// The key that the file is to have.
    pub key: String,
    /// The keys of its models, best first.
    stored_keys: Vec<String>,
}

pub(super) fn find_alias_groups(scan: &Scan, survey: &Survey) -> Vec<AliasGroup> {
    let mut keys_by_identity = HashMap::<_, Vec<_>>::new();
    for other in &survey.unscanned_models {
        if let Presence::Present(identity) = &other.presence {
            keys_by_identity.entry(identity).or_default().push(other.summary.key.as_str());
        }
    }
    let groups = scan.inputs.iter().enumerate().filter_map(|(input_index, input)| {
        let mut stored_keys = keys_by_identity.remove(&input.get_file()?.identity)?;
        if survey.scanned_models[input_index].is_some() {
            stored_keys.push(&input.key);
        }
        let mut statuses: BTreeMap<_, _> =
            input.list_keys().map(|key| (key, NameStatus::New)).collect();
        for &key in &stored_keys {
            let is_respelled = !statuses.contains_key(key)
                && input.list_keys().any(|scanned| scanned.to_lowercase() == key.to_lowercase());
            let status = if is_respelled { NameStatus::Respelled } else { NameStatus::Stored };
            statuses.insert(key, status);
        }
        stored_keys.sort_by_cached_key(|&key| rank_name(key, statuses[key]));
        let (key, _) = statuses.iter().min_by_key(|&(key, &status)| rank_name(key, status))?;
        let stored_keys = stored_keys.into_iter().map(str::to_owned).collect();
        Some(AliasGroup { input_index, key: (*key).to_owned(), stored_keys })
    });
    groups.collect()
}

impl AliasGroup {
    /// Returns whether the archive must change to hold the file as one model under `self.key`.
    pub fn needs_write(&self) -> bool {
        self.stored_keys != [self.key.as_str()]
    }

    /// Returns whether no model has `self.key` yet.
    pub fn has_new_key(&self) -> bool {
        self.stored_keys.first() != Some(&self.key)
    }

    /// Combines the file's models, and returns those that are kept because their data conflicts.
    pub fn combine(&self, transaction: &mut Transaction) -> Result<Vec<Failure>> {
        let models = self.stored_keys.iter().map(|key| transaction.base_snapshot().get_model(key));
        let models = models.collect::<Result<Vec<_>>>()?;
        let conflicts = combine_models(transaction, &models, &self.key)?.into_iter();
        let failures = conflicts.map(|conflict| Failure {
            key: conflict.key,
            cause: format!("it is another path to {}, but {}", self.key, conflict.reason),
        });
        Ok(failures.collect())
    }
}
