//! Creating and opening a database.

use std::ffi::c_char;
use std::time::Duration;

use shapedb::{Database, OpenOptions};

use crate::arguments::{Growable, read_options, read_structs, read_text};
use crate::channel::shapedb_channel;
use crate::object::return_handle;
use crate::status::{Failure, Result, shapedb_status};

/// A directory of models. One writer and any number of readers can use it at once, in any threads
/// and processes.
pub struct shapedb_database(pub(crate) Database);

/// The settings for opening a database.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct shapedb_open_options {
    /// sizeof(shapedb_open_options).
    pub struct_size: usize,
    /// How long to wait for another writer before SHAPEDB_BUSY; 0 for 5000.
    pub lock_timeout_ms: u64,
}

// SAFETY: it has only numbers, and ends with a 64-bit field.
unsafe impl Growable for shapedb_open_options {}

pub(crate) fn build_open_options(lock_timeout_ms: u64) -> OpenOptions {
    let mut options = OpenOptions::default();
    if lock_timeout_ms != 0 {
        options.lock_timeout = Duration::from_millis(lock_timeout_ms);
    }
    options
}

pub(crate) unsafe fn read_open_options(
    options: *const shapedb_open_options,
) -> Result<OpenOptions> {
    Ok(build_open_options(read_options("options", options)?.lock_timeout_ms))
}

/// Creates a database with 1 to 64 `channels`, in the new or empty directory `path`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_database_create(
    path: *const c_char,
    channels: *const shapedb_channel,
    channel_count: usize,
    options: *const shapedb_open_options,
    database: *mut *mut shapedb_database,
) -> shapedb_status {
    return_handle(database, || {
        let path = read_text("path", path)?;
        let channels = read_structs("channels", channels, channel_count)?.into_iter();
        let channels = channels.map(|channel| channel.to_channel()).collect::<Result<Vec<_>>>()?;
        if channels.is_empty() {
            return Err(Failure::invalid("channel_count", "a database needs at least 1 channel"));
        }
        let database = read_open_options(options)?.create_with(path, |transaction| {
            channels.into_iter().try_for_each(|channel| transaction.add_channel(channel))
        });
        Ok(shapedb_database(database?))
    })
}

/// Opens the database in the directory `path`. It writes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_database_open(
    path: *const c_char,
    options: *const shapedb_open_options,
    database: *mut *mut shapedb_database,
) -> shapedb_status {
    return_handle(database, || {
        Ok(shapedb_database(read_open_options(options)?.open(read_text("path", path)?)?))
    })
}
