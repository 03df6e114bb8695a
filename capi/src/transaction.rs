//! Atomic changes to a database.

use std::ffi::{c_char, c_void};
use std::sync::{Mutex, MutexGuard};

use shapedb::{Attributes, Model, Transaction};

use crate::arguments::{read_array, read_objects, read_optional_text, read_struct, read_structs};
use crate::arguments::{read_text, read_texts, require};
use crate::attributes::{read_attributes, shapedb_attribute};
use crate::channel::shapedb_channel;
use crate::database::shapedb_database;
use crate::features::shapedb_features;
use crate::object::{return_handle, return_value};
use crate::region::shapedb_region;
use crate::snapshot::shapedb_snapshot;
use crate::status::shapedb_status::SHAPEDB_MISUSE;
use crate::status::{Failure, Result, run_call, shapedb_status};

/// The one writer's changes, which nobody sees before the commit. They spill to disk, so they can
/// be larger than memory. A call that refuses its arguments leaves the transaction usable. Calls
/// from several threads run one at a time.
pub struct shapedb_transaction(Mutex<Option<Transaction>>);

fn lock_transaction(
    handle: Option<&shapedb_transaction>,
) -> Result<MutexGuard<'_, Option<Transaction>>> {
    Ok(require("transaction", handle)?.0.lock().map_err(|_| shapedb::Error::Poisoned)?)
}

fn create_finished_error() -> Failure {
    Failure::new(SHAPEDB_MISUSE, "the transaction has ended with its commit; begin another")
}

fn use_transaction<T>(
    handle: Option<&shapedb_transaction>,
    operation: impl FnOnce(&mut Transaction) -> Result<T>,
) -> Result<T> {
    operation(lock_transaction(handle)?.as_mut().ok_or_else(create_finished_error)?)
}

fn run_edit(
    handle: Option<&shapedb_transaction>,
    edit: impl FnOnce(&mut Transaction) -> Result<()>,
) -> shapedb_status {
    run_call(|| use_transaction(handle, edit))
}

unsafe fn build_model(channels: &[shapedb_features]) -> Result<Model> {
    let mut model = Model::new();
    let mut names = Vec::with_capacity(channels.len());
    for features in channels {
        let name = read_optional_text("channel", features.channel)?;
        if names.contains(&name) {
            return Err(Failure::invalid("features", "two elements have the same channel"));
        }
        names.push(name);
        match name {
            Some(name) => model = model.with_codes(name, features.to_encoded()?),
            None if names.len() == 1 => model = features.to_encoded()?.into(),
            None => {
                return Err(Failure::invalid("features", "only element 0 can omit its channel"));
            }
        }
    }
    Ok(model)
}

unsafe fn read_attribute_update(
    attributes: *const shapedb_attribute,
    attribute_count: usize,
    removed_names: *const *const c_char,
    removed_count: usize,
) -> Result<impl FnOnce(&mut Attributes)> {
    let new_attributes = read_attributes(attributes, attribute_count)?;
    let removed_names = read_texts("removed_names", removed_names, removed_count)?;
    Ok(move |attributes: &mut Attributes| {
        for name in removed_names {
            attributes.remove(name);
        }
        attributes.extend(new_attributes);
    })
}

/// Begins a transaction, waiting up to the lock timeout for another writer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_transaction_begin(
    database: Option<&shapedb_database>,
    transaction: *mut *mut shapedb_transaction,
) -> shapedb_status {
    return_handle(transaction, || {
        Ok(shapedb_transaction(Mutex::new(Some(require("database", database)?.0.write()?))))
    })
}

/// Makes all changes durable and visible. Even if it fails, it ends the transaction and releases
/// the writer lock; later calls return SHAPEDB_MISUSE. The handle must still be freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_transaction_commit(
    transaction: *mut shapedb_transaction,
) -> shapedb_status {
    run_call(|| {
        let transaction = lock_transaction(transaction.as_ref())?.take();
        Ok(transaction.ok_or_else(create_finished_error)?.commit()?)
    })
}

/// Stores a model under `key`, replacing any that is there. `features` has one element for each
/// channel that the model has; only the first can omit its channel's name. A replaced model's
/// geometric regions are summed again, and its regions of feature indices become stale.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_transaction_put(
    transaction: *mut shapedb_transaction,
    key: *const c_char,
    features: *const shapedb_features,
    channel_count: usize,
    attributes: *const shapedb_attribute,
    attribute_count: usize,
) -> shapedb_status {
    run_call(|| {
        let key = read_text("key", key)?;
        let model = build_model(&read_structs("features", features, channel_count)?)?;
        let model = model.with_attributes(read_attributes(attributes, attribute_count)?);
        use_transaction(transaction.as_ref(), |transaction| Ok(transaction.put(key, model)?))
    })
}

/// Returns whether there is a model under `key`, with the changes so far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_transaction_contains(
    transaction: Option<&shapedb_transaction>,
    key: *const c_char,
    is_present: *mut bool,
) -> shapedb_status {
    return_value(is_present, false, || {
        use_transaction(
            transaction,
            |transaction| Ok(transaction.contains(read_text("key", key)?)?),
        )
    })
}

/// Removes a model with its regions, or returns SHAPEDB_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_transaction_remove(
    transaction: *mut shapedb_transaction,
    key: *const c_char,
) -> shapedb_status {
    run_edit(transaction.as_ref(), |transaction| {
        let key = read_text("key", key)?;
        if transaction.remove(key)? { Ok(()) } else { Err(Failure::not_found("model", key)) }
    })
}

/// Gives a model a `new_key` that is not in use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_transaction_rename(
    transaction: *mut shapedb_transaction,
    key: *const c_char,
    new_key: *const c_char,
) -> shapedb_status {
    run_edit(transaction.as_ref(), |transaction| {
        Ok(transaction.rename(read_text("key", key)?, read_text("new_key", new_key)?)?)
    })
}

/// Removes the attributes `removed_names` from a model, and then sets `attributes`. Others stay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_transaction_update_attributes(
    transaction: *mut shapedb_transaction,
    key: *const c_char,
    attributes: *const shapedb_attribute,
    attribute_count: usize,
    removed_names: *const *const c_char,
    removed_count: usize,
) -> shapedb_status {
    run_edit(transaction.as_ref(), |transaction| {
        let update =
            read_attribute_update(attributes, attribute_count, removed_names, removed_count)?;
        Ok(transaction.update_attributes(read_text("key", key)?, update)?)
    })
}

/// shapedb_transaction_update_attributes for the properties of the database as a whole.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_transaction_update_properties(
    transaction: *mut shapedb_transaction,
    properties: *const shapedb_attribute,
    property_count: usize,
    removed_names: *const *const c_char,
    removed_count: usize,
) -> shapedb_status {
    run_edit(transaction.as_ref(), |transaction| {
        let update =
            read_attribute_update(properties, property_count, removed_names, removed_count)?;
        Ok(transaction.update_properties(update)?)
    })
}

/// Stores `size` bytes with the model `key`, replacing any blob called `name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_transaction_put_blob(
    transaction: *mut shapedb_transaction,
    key: *const c_char,
    name: *const c_char,
    data: *const c_void,
    size: usize,
) -> shapedb_status {
    run_edit(transaction.as_ref(), |transaction| {
        let data = read_array("data", data.cast(), size)?;
        Ok(transaction.put_blob(read_text("key", key)?, read_text("name", name)?, data)?)
    })
}

/// Stores a named region of the model `key`, replacing any called `name`. `channel` is NULL for
/// the database's first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_transaction_put_region(
    transaction: *mut shapedb_transaction,
    key: *const c_char,
    name: *const c_char,
    channel: *const c_char,
    region: Option<&shapedb_region>,
) -> shapedb_status {
    run_edit(transaction.as_ref(), |transaction| {
        let key = read_text("key", key)?;
        let name = read_text("name", name)?;
        let region = &require("region", region)?.0;
        Ok(match read_optional_text("channel", channel)? {
            Some(channel) => transaction.put_region_in(channel, key, name, region),
            None => transaction.put_region(key, name, region),
        }?)
    })
}

/// Removes a named region of the model `key`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_transaction_remove_region(
    transaction: *mut shapedb_transaction,
    key: *const c_char,
    name: *const c_char,
) -> shapedb_status {
    run_edit(transaction.as_ref(), |transaction| {
        Ok(transaction.remove_region(read_text("key", key)?, read_text("name", name)?)?)
    })
}

/// Adds a channel in which no model has codes yet.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_transaction_add_channel(
    transaction: *mut shapedb_transaction,
    channel: *const shapedb_channel,
) -> shapedb_status {
    run_edit(transaction.as_ref(), |transaction| {
        Ok(transaction.add_channel(read_struct("channel", channel)?.to_channel()?)?)
    })
}

/// Removes a channel with its codes and its named regions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_transaction_remove_channel(
    transaction: *mut shapedb_transaction,
    name: *const c_char,
) -> shapedb_status {
    run_edit(transaction.as_ref(), |transaction| {
        Ok(transaction.remove_channel(read_text("name", name)?)?)
    })
}

/// Copies every model of `shards`, which are snapshots of databases with the same channels. A
/// later model replaces an earlier one of its key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_transaction_merge(
    transaction: *mut shapedb_transaction,
    shards: *const *const shapedb_snapshot,
    shard_count: usize,
) -> shapedb_status {
    run_edit(transaction.as_ref(), |transaction| {
        Ok(transaction
            .merge(&read_objects("shards", shards, shard_count, |shard| shard.0.clone())?)?)
    })
}
