//! Giving the user data of pruned models back to their files.

use std::collections::HashMap;

use crate::archive::failure::Failure;
use crate::archive::inheritance::add_previous_file;
use crate::archive::summary::ModelSummary;
use crate::archive::tombstones::{Tombstone, read_tombstones, write_tombstones};
use crate::archive::user_data::UserData;
use crate::database::Transaction;
use crate::error::{Error, Result};
use crate::models::metadata::{HASH, get_inode_record, get_text};

/// Restores the tombstone of each pruned model in `restorations` on the model of the key that it is
/// listed under. Returns the models on which that failed; their tombstones stay.
pub(super) fn restore_user_data(
    transaction: &mut Transaction,
    restorations: &HashMap<String, ModelSummary>,
) -> Result<Vec<Failure>> {
    let new_keys: HashMap<_, _> =
        restorations.iter().map(|(new_key, old_model)| (old_model, new_key)).collect();
    let mut remaining = Vec::new();
    let mut failures = Vec::new();
    for tombstone in read_tombstones(transaction.base_snapshot())? {
        let Some(&key) = new_keys.get(&tombstone.model) else {
            remaining.push(tombstone);
            continue;
        };
        if let Some(failure) = restore_tombstone(transaction, &tombstone, key)? {
            failures.push(failure);
            remaining.push(tombstone);
        }
    }
    write_tombstones(transaction, &remaining, &[])?;
    Ok(failures)
}

fn restore_tombstone(
    transaction: &mut Transaction,
    tombstone: &Tombstone,
    key: &str,
) -> Result<Option<Failure>> {
    let Tombstone { model, user_data } = tombstone;
    let failure = add_missing_user_data(transaction, user_data, &model.key, key)?;
    if failure.is_none() && model.key == key {
        transaction.update_attributes(key, |all| {
            if get_text(all, HASH) != Some(&model.hash)
                && model.inode.contradicts(&get_inode_record(all))
            {
                add_previous_file(all, model.inode.clone(), user_data.clone());
            }
        })?;
    }
    Ok(failure)
}

/// Adds the `user_data` of `old_key` to the model `key`, whose own entries are newer and win.
/// Returns a failure if the model does not exist or rejects the data.
pub(super) fn add_missing_user_data(
    transaction: &mut Transaction,
    user_data: &UserData,
    old_key: &str,
    key: &str,
) -> Result<Option<Failure>> {
    let result = transaction.base_snapshot().get_model(key).and_then(|model| {
        let mut missing_data = user_data.clone();
        missing_data.subtract(&UserData::read(&model)?);
        missing_data.add_to(transaction, key)
    });
    match result {
        Err(error) if error.is_invalid_argument() || matches!(error, Error::NotFound { .. }) => {
            let cause = format!("cannot restore the user data of {old_key}: {error}");
            Ok(Some(Failure { key: key.to_owned(), cause }))
        }
        result => result.map(|()| None),
    }
}
