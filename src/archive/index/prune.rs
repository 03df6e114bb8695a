//! Removing the models of deleted files.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::directories::{DirectoryStates, OfflinePath, UNREADABLE_DIRECTORY};
use super::scan::Scan;
use super::survey::{Presence, UnscannedModel};
use crate::archive::failure::Failure;
use crate::archive::lookup::DirectoryIndex;
use crate::archive::summary::ModelSummary;
use crate::archive::tombstones::{Tombstone, record_pruned_keys, write_tombstones};
use crate::archive::user_data::{Content, UserData};
use crate::database::{Snapshot, Transaction};
use crate::error::Result;
use crate::models::keys::{escape_path, key_to_path};

/// Returns the unscanned keys below the named directories in which model files were found.
pub(super) fn list_prunable_keys(snapshot: &Snapshot, scan: &Scan) -> Result<HashSet<String>> {
    let mut keys = snapshot.keys()?;
    keys.retain(|key| scan.find_input(key).is_none());
    let directories = DirectoryIndex::new(&keys);
    let entries = scan.populated_roots.iter().flat_map(|root| directories.list(root));
    Ok(entries.map(|entry| entry.key).collect())
}

/// The models below the named directories whose files were not found.
#[derive(Default)]
pub(super) struct AbsentModels<'a> {
    /// Those of the prunable keys whose files were deleted.
    pub deleted: Vec<&'a ModelSummary>,
    /// The number of models below each offline path.
    offline_counts: BTreeMap<OfflinePath, usize>,
}

impl<'a> AbsentModels<'a> {
    pub fn classify(
        models: impl Iterator<Item = &'a UnscannedModel>,
        scan: &Scan,
        prunable_keys: &HashSet<String>,
        directories: &mut DirectoryStates,
    ) -> Self {
        let mut absent = Self::default();
        for UnscannedModel { summary, presence, .. } in models {
            let path = key_to_path(&summary.key);
            let is_prunable = prunable_keys.contains(&summary.key);
            if !is_prunable && !scan.is_below_root(&path) {
                continue;
            }
            let offline_path = match presence {
                Presence::Present(_) => continue,
                Presence::Missing => directories
                    .find_offline_path(&path)
                    .or_else(|| find_unpopulated_root(&path, scan).filter(|_| !is_prunable)),
                Presence::Inaccessible => {
                    let directory = path.ancestors().find(|ancestor| ancestor.is_dir());
                    let path = directory.unwrap_or(&path).to_owned();
                    Some(OfflinePath { path, reason: UNREADABLE_DIRECTORY })
                }
            };
            match offline_path {
                Some(offline_path) => *absent.offline_counts.entry(offline_path).or_default() += 1,
                None if is_prunable => absent.deleted.push(summary),
                None => {}
            }
        }
        absent
    }

    pub fn list_offline_paths(&self) -> Vec<Failure> {
        let failures = self.offline_counts.iter().map(|(offline, &model_count)| {
            let noun = if model_count == 1 { "model" } else { "models" };
            let cause = format!("{}; kept its {model_count} {noun}", offline.reason);
            Failure { key: escape_path(&offline.path), cause }
        });
        failures.collect()
    }
}

fn find_unpopulated_root(path: &Path, scan: &Scan) -> Option<OfflinePath> {
    if path.ancestors().any(|ancestor| scan.populated_roots.contains(ancestor)) {
        return None;
    }
    let root = path.ancestors().find(|&ancestor| scan.roots.contains(ancestor))?;
    Some(OfflinePath { path: root.to_owned(), reason: "the directory contains no model file" })
}

/// Removes `models`, leaving a tombstone for each that has user data. Returns those that stay
/// because no tombstone can hold their data.
pub(super) fn prune_models(
    transaction: &mut Transaction,
    models: &[&ModelSummary],
    earlier_tombstones: &[Tombstone],
) -> Result<Vec<Failure>> {
    let mut kept = Vec::new();
    let mut keep = |key: &str, reason: &str| {
        let cause = format!("its file is missing, but {reason}; `remove` it if it was deleted");
        kept.push(Failure { key: key.to_owned(), cause });
    };
    let mut tombstones = Vec::new();
    for &model in models {
        if !model.has_user_data() {
            transaction.remove(&model.key)?;
            continue;
        }
        let user_data = UserData::read(&transaction.base_snapshot().get_model(&model.key)?)?;
        if user_data.is_transferable(Content::Different) {
            tombstones.push(Tombstone { model: model.clone(), user_data });
        } else {
            keep(&model.key, "its blobs or feature sets could not be restored after a move");
        }
    }
    if !tombstones.is_empty() {
        let stored_count = write_tombstones(transaction, earlier_tombstones, &tombstones)?;
        for tombstone in &tombstones[..stored_count] {
            transaction.remove(&tombstone.model.key)?;
        }
        for tombstone in &tombstones[stored_count..] {
            keep(&tombstone.model.key, "one run cannot set aside the user data of more models");
        }
    }
    let kept_keys: HashSet<_> = kept.iter().map(|failure| failure.key.as_str()).collect();
    let keys = models.iter().map(|model| model.key.as_str());
    record_pruned_keys(transaction, keys.filter(|key| !kept_keys.contains(key)))?;
    Ok(kept)
}
