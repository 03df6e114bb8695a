//! Giving models new keys, and combining two models of one file, without losing user data.

use super::user_data::{Content, UserData};
use crate::database::{StoredModel, Transaction};
use crate::error::Result;
use crate::models::metadata::{self, POSSIBLE_ORIGIN};

/// A change of key.
pub(super) struct Rename {
    pub old_key: String,
    pub new_key: String,
}

/// Applies all `renames` at once, so that they may form chains and cycles.
pub(super) fn rename_models(transaction: &mut Transaction, renames: &[Rename]) -> Result<()> {
    // No path contains NUL, so these keys are free.
    let temporary_key = |index: usize| format!("\0{index}");
    for (index, rename) in renames.iter().enumerate() {
        transaction.rename(&rename.old_key, &temporary_key(index))?;
    }
    for (index, rename) in renames.iter().enumerate() {
        transaction.rename(&temporary_key(index), &rename.new_key)?;
        transaction.update_attributes(&rename.new_key, |attributes| {
            metadata::record_move(attributes, &rename.new_key);
        })?;
    }
    Ok(())
}

/// Replaces `models`, which all stand for one file, by one model under `key` that has the user data
/// of all. `key` is that of the first of `models`, or is free.
///
/// A model whose data cannot be combined with that of the earlier ones is left as it is, and is
/// returned with the reason.
pub(super) fn combine_models(
    transaction: &mut Transaction,
    models: &[StoredModel],
    key: &str,
) -> Result<Vec<Conflict>> {
    let Some((first, others)) = models.split_first() else { return Ok(Vec::new()) };
    let mut survivor = first;
    let mut combined = vec![(first, UserData::read(first)?)];
    let mut conflicts = Vec::new();
    for model in others {
        let data = UserData::read(model)?;
        let conflict = combined.iter().find_map(|(_, earlier)| data.find_conflict(earlier));
        let can_survive = |candidate: &StoredModel| {
            let mut entries = combined.iter().map(|(owner, data)| (*owner, data));
            let is_kept = |(owner, data): (&StoredModel, &UserData)| {
                owner.key() == candidate.key()
                    || data.is_transferable(Content::compare(owner, candidate))
            };
            is_kept((model, &data)) && entries.all(is_kept)
        };
        let next_survivor = [survivor, model].into_iter().find(|candidate| can_survive(candidate));
        let reason = match (conflict, next_survivor) {
            (None, Some(next_survivor)) => {
                survivor = next_survivor;
                combined.push((model, data));
                continue;
            }
            (Some(name), _) => format!("{key} has another value for {name:?}"),
            (None, None) => format!("its blobs or feature sets cannot be added to those of {key}"),
        };
        conflicts.push(Conflict { key: model.key().to_owned(), reason });
    }
    for (model, data) in combined.iter().filter(|(model, _)| model.key() != survivor.key()) {
        data.add_to(transaction, survivor.key())?;
        transaction.remove(model.key())?;
    }
    if combined.len() > 1 {
        transaction.update_attributes(survivor.key(), |attributes| {
            attributes.remove(POSSIBLE_ORIGIN);
        })?;
    }
    if survivor.key() != key {
        let rename = Rename { old_key: survivor.key().to_owned(), new_key: key.to_owned() };
        rename_models(transaction, &[rename])?;
    }
    Ok(conflicts)
}

/// A model that [`combine_models`] left as it was.
pub(super) struct Conflict {
    pub key: String,
    pub reason: String,
}
