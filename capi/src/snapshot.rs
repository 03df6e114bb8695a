//! One version of a database.

use shapedb::Snapshot;

use crate::arguments::require;
use crate::attributes::{shapedb_attribute, store_attributes};
use crate::channel::shapedb_channel;
use crate::database::shapedb_database;
use crate::filter::shapedb_filter;
use crate::object::{return_handle, return_struct};
use crate::status::shapedb_status;
use crate::texts::shapedb_texts;

/// A view of a database that no later commit changes. It holds no lock.
pub struct shapedb_snapshot(pub(crate) Snapshot);

/// What a snapshot holds.
#[repr(C)]
pub struct shapedb_snapshot_info {
    /// The number of models.
    pub model_count: usize,
    /// The number of commits that led to this version.
    pub generation: u64,
    /// The number of `channels`.
    pub channel_count: usize,
    /// The first is used wherever none is named.
    pub channels: *const *const shapedb_channel,
    /// The number of `properties`.
    pub property_count: usize,
    /// What the application has stored about the database as a whole, in order of name.
    pub properties: *const shapedb_attribute,
}

/// Returns a snapshot of the last commit by any process.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_snapshot_open(
    database: Option<&shapedb_database>,
    snapshot: *mut *mut shapedb_snapshot,
) -> shapedb_status {
    return_handle(snapshot, || Ok(shapedb_snapshot(require("database", database)?.0.snapshot()?)))
}

/// Returns the model count, the channels and the properties.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_snapshot_get_info(
    snapshot: Option<&shapedb_snapshot>,
    info: *mut *mut shapedb_snapshot_info,
) -> shapedb_status {
    return_struct(info, |arena| {
        let snapshot = &require("snapshot", snapshot)?.0;
        Ok(shapedb_snapshot_info {
            model_count: snapshot.len(),
            generation: snapshot.generation(),
            channel_count: snapshot.channels().len(),
            channels: arena.store_list(snapshot.channels(), shapedb_channel::from_channel),
            property_count: snapshot.properties().len(),
            properties: store_attributes(arena, snapshot.properties()),
        })
    })
}

/// Returns the keys, in order, of the models that match the optional `filter`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_snapshot_list_keys(
    snapshot: Option<&shapedb_snapshot>,
    filter: Option<&shapedb_filter>,
    keys: *mut *mut shapedb_texts,
) -> shapedb_status {
    return_struct(keys, |arena| {
        let keys = require("snapshot", snapshot)?.0.keys_where(filter.map(|filter| &filter.0))?;
        Ok(shapedb_texts::new(arena, keys))
    })
}
