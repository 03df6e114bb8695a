//! Compacting, copying, verifying and repairing a database.

use std::ffi::c_char;

use crate::arguments::{read_text, require};
use crate::database::{read_open_options, shapedb_database, shapedb_open_options};
use crate::object::return_struct;
use crate::status::{run_call, shapedb_status};
use crate::texts::shapedb_texts;

/// What shapedb_database_repair did.
#[repr(C)]
pub struct shapedb_repair_report {
    /// The number of models that the database has now.
    pub saved_count: usize,
    /// The corruption that was found. If there was none, nothing was changed.
    pub faults: shapedb_texts,
    /// The keys of the models that could not be saved.
    pub lost_keys: shapedb_texts,
    /// What else was lost, and what cannot be known.
    pub notes: shapedb_texts,
    /// The directory that keeps the corrupted files, or NULL.
    pub originals_directory: *const c_char,
}

/// Rewrites the database without what was removed. It needs space for a second copy.
#[unsafe(no_mangle)]
pub extern "C" fn shapedb_database_compact(database: Option<&shapedb_database>) -> shapedb_status {
    run_call(|| Ok(require("database", database)?.0.compact()?))
}

/// Copies the last commit to the new or empty directory `target_path`. Writers continue.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_database_backup(
    database: Option<&shapedb_database>,
    target_path: *const c_char,
) -> shapedb_status {
    run_call(|| {
        Ok(require("database", database)?.0.backup(read_text("target_path", target_path)?)?)
    })
}

/// Checks the database at `path`. `faults` has a message for each corrupted file, and is empty if
/// there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_database_verify(
    path: *const c_char,
    options: *const shapedb_open_options,
    faults: *mut *mut shapedb_texts,
) -> shapedb_status {
    return_struct(faults, |arena| {
        let report = read_open_options(options)?.verify(read_text("path", path)?)?;
        Ok(shapedb_texts::new(arena, report.faults))
    })
}

/// Rebuilds the corrupted database at `path` from what can still be read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_database_repair(
    path: *const c_char,
    options: *const shapedb_open_options,
    report: *mut *mut shapedb_repair_report,
) -> shapedb_status {
    return_struct(report, |arena| {
        let report = read_open_options(options)?.repair(read_text("path", path)?)?;
        let originals = report.originals.as_ref().map(|path| path.to_string_lossy());
        Ok(shapedb_repair_report {
            saved_count: report.saved,
            faults: shapedb_texts::new(arena, report.faults),
            lost_keys: shapedb_texts::new(arena, report.lost),
            notes: shapedb_texts::new(arena, report.notes),
            originals_directory: arena.store_optional_text(originals),
        })
    })
}
