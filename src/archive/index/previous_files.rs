//! Returning user data to a file that is found after another file has taken over its model.

use std::collections::HashMap;

use super::backups::is_backup;
use super::input::Input;
use super::restore::add_missing_user_data;
use crate::archive::failure::Failure;
use crate::archive::inheritance::{PREVIOUS_FILES, PreviousFile};
use crate::archive::inheritance::{read_previous_files, write_previous_files};
use crate::archive::user_data::UserData;
use crate::database::{Database, Snapshot, Transaction};
use crate::error::Result;
use crate::models::file_identity::InodeRecord;
use crate::search::Filter;

/// A scanned file that is a previous file of the model `successor_key`.
struct Rediscovery<'a> {
    key: &'a str,
    inode: &'a InodeRecord,
    successor_key: String,
    previous: PreviousFile,
}

/// Gives each input that is a model's previous file the user data that it had. Returns the inputs
/// for which that failed.
pub(super) fn return_user_data(database: &Database, inputs: &[Input]) -> Result<Vec<Failure>> {
    let mut failures = Vec::new();
    if find_previous_files(&database.snapshot()?, inputs)?.is_empty() {
        return Ok(failures);
    }
    let mut transaction = database.write()?;
    for rediscovery in find_previous_files(transaction.base_snapshot(), inputs)? {
        failures.extend(transfer_user_data(&mut transaction, &rediscovery)?);
    }
    transaction.commit().map(|()| failures)
}

fn find_previous_files<'a>(
    snapshot: &Snapshot,
    inputs: &'a [Input],
) -> Result<Vec<Rediscovery<'a>>> {
    let mut previous_by_id = HashMap::new();
    for key in snapshot.keys_where(Some(&Filter::has(PREVIOUS_FILES)))? {
        for previous in read_previous_files(snapshot.get_model(key)?.attributes()) {
            previous_by_id
                .extend(previous.inode.get_persistent_id().map(|id| (id, (key, previous))));
        }
    }
    let mut rediscoveries = Vec::new();
    for input in inputs {
        if let Some(file) = input.get_file()
            && let Some(id) = file.inode.get_persistent_id()
            && let Some((successor_key, previous)) = previous_by_id.remove(&id)
            && snapshot.get(&input.key)?.is_some()
        {
            rediscoveries.push(Rediscovery {
                key: &input.key,
                inode: &file.inode,
                successor_key: successor_key.to_owned(),
                previous,
            });
        }
    }
    Ok(rediscoveries)
}

/// The successor keeps the data too if the previous file is its backup or was a hard link.
fn transfer_user_data(
    transaction: &mut Transaction,
    rediscovery: &Rediscovery<'_>,
) -> Result<Option<Failure>> {
    let Rediscovery { key, inode, successor_key, previous } = rediscovery;
    if *key != successor_key {
        let failure = add_missing_user_data(transaction, &previous.user_data, successor_key, key)?;
        if failure.is_some() {
            return Ok(failure);
        }
        if !previous.inode.has_hard_links && !is_backup(successor_key, key, inode) {
            let existing = UserData::read(&transaction.base_snapshot().get_model(key)?)?;
            let mut transferred = previous.user_data.clone();
            if transferred.find_conflict(&existing).is_some() {
                transferred.subtract(&existing);
            }
            transferred.remove_from(transaction, successor_key)?;
        }
    }
    transaction.update_attributes(successor_key, |all| {
        let mut files = read_previous_files(all);
        files.retain(|file| file.inode.contradicts(inode));
        write_previous_files(all, &files);
    })?;
    Ok(None)
}
