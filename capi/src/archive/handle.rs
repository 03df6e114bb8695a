//! Opening an archive.

use std::ffi::{c_char, c_int, c_void};
use std::sync::{Mutex, PoisonError};

use shapedb::archive::Progress;
use shapedb::{Archive, Device};

use crate::arguments::{Growable, parse_flags, read_options, read_text, require};
use crate::database::{build_open_options, shapedb_database};
use crate::library::UserData;
use crate::model::shapedb_model;
use crate::object::return_handle;
use crate::status::{format_message, shapedb_status};

/// A database of meshes and model files. It computes their features, and trains its own codebooks.
pub struct shapedb_archive(pub(crate) Archive);

/// Receives the progress of a long call: the name of its stage, such as "training", and the stage's
/// completed and total steps. The total is 0 if unknown. It runs on any thread, one call at a time,
/// and must not use the archive. Returning other than 0 cancels the call with SHAPEDB_INTERRUPTED.
pub type shapedb_progress_callback = Option<
    unsafe extern "C" fn(
        user_data: *mut c_void,
        stage: *const c_char,
        done_count: usize,
        total_count: usize,
    ) -> c_int,
>;

/// The bits of shapedb_archive_options.flags.
#[repr(C)]
pub enum shapedb_archive_flag {
    /// Trains and encodes on a GPU. The library must be built with the feature `gpu`.
    SHAPEDB_ARCHIVE_GPU = 1,
}

/// The settings for opening an archive.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct shapedb_archive_options {
    /// sizeof(shapedb_archive_options).
    pub struct_size: usize,
    /// Optional. It must stay valid until the archive is freed.
    pub progress_callback: shapedb_progress_callback,
    /// Passed to `progress_callback`.
    pub user_data: *mut c_void,
    /// How long to wait for another writer before SHAPEDB_BUSY; 0 for 5000.
    pub lock_timeout_ms: u64,
    /// A combination of shapedb_archive_flag.
    pub flags: u64,
}

// SAFETY: it has only numbers and nullable pointers, and ends with a 64-bit field.
unsafe impl Growable for shapedb_archive_options {}

/// Returns a handle for the directory `path`, without any I/O. If there is no archive yet, indexing
/// creates it, and other calls return SHAPEDB_NO_DATABASE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_archive_open(
    path: *const c_char,
    options: *const shapedb_archive_options,
    archive: *mut *mut shapedb_archive,
) -> shapedb_status {
    return_handle(archive, || {
        let options = read_options("options", options)?;
        let open_options = build_open_options(options.lock_timeout_ms);
        let mut archive = Archive::with_options(read_text("path", path)?, open_options);
        if parse_flags(options.flags, [shapedb_archive_flag::SHAPEDB_ARCHIVE_GPU as u64])? == [true]
        {
            archive = archive.with_device(Device::gpu()?);
        }
        if let Some(callback) = options.progress_callback {
            let user_data = Mutex::new(UserData(options.user_data));
            archive = archive.with_progress(move |Progress { stage, done, total, .. }| {
                let user_data = user_data.lock().unwrap_or_else(PoisonError::into_inner);
                callback(user_data.0, format_message(stage).as_ptr(), done, total) == 0
            });
        }
        Ok(shapedb_archive(archive))
    })
}

/// Returns the archive's database, for listing, attributes and maintenance.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_archive_get_database(
    archive: Option<&shapedb_archive>,
    database: *mut *mut shapedb_database,
) -> shapedb_status {
    return_handle(database, || {
        Ok(shapedb_database(require("archive", archive)?.0.database()?.clone()))
    })
}

/// Returns the model that `name` identifies: a key, or any path to its file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_archive_get_model(
    archive: Option<&shapedb_archive>,
    name: *const c_char,
    model: *mut *mut shapedb_model,
) -> shapedb_status {
    return_handle(model, || {
        let archive = &require("archive", archive)?.0;
        let stored = archive.get_model(read_text("name", name)?)?;
        Ok(shapedb_model { stored, snapshot: archive.snapshot()? })
    })
}
