//! Adding, changing and removing the models of an archive.

use std::ffi::c_char;

use shapedb::archive::{ChannelSpec, IndexOptions, IndexReport};
use shapedb::describe::Preset;
use shapedb::{Mesh, run_fork_safe};

use super::failures::shapedb_failures;
use super::handle::shapedb_archive;
use super::mesh::shapedb_mesh;
use crate::arguments::{Growable, parse_flags, read_objects, read_optional_text, read_options};
use crate::arguments::{read_text, read_texts, require};
use crate::object::{Arena, return_struct, return_value};
use crate::region::shapedb_region;
use crate::snapshot::shapedb_snapshot;
use crate::status::{Result, run_call, shapedb_status};
use shapedb_index_flag::*;

/// The bits of shapedb_index_options.flags.
#[repr(C)]
pub enum shapedb_index_flag {
    /// Removes the models of deleted files below the given directories.
    SHAPEDB_INDEX_PRUNE = 1,
    /// A new archive stores no meshes, so it cannot retrain, verify copies or place parts.
    SHAPEDB_INDEX_NO_MESHES = 2,
}

/// The settings of indexing.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct shapedb_index_options {
    /// sizeof(shapedb_index_options).
    pub struct_size: usize,
    /// Optional: the descriptors of a new archive, "general" (the default), "accurate" or "nonrigid".
    pub preset: *const c_char,
    /// Optional: a new archive copies this one's codebooks and does not train, so the two can merge.
    pub codebook_source: *const shapedb_snapshot,
    /// Glob patterns of files and directories to skip.
    pub exclude_patterns: *const *const c_char,
    /// The number of `exclude_patterns`.
    pub exclude_count: usize,
    /// A combination of shapedb_index_flag.
    pub flags: u64,
}

// SAFETY: it has only numbers and raw pointers, and ends with a 64-bit field.
unsafe impl Growable for shapedb_index_options {}

/// What indexing did.
#[repr(C)]
pub struct shapedb_index_report {
    /// New models.
    pub added_count: usize,
    /// Models whose content had changed.
    pub updated_count: usize,
    /// Models whose content had not changed.
    pub unchanged_count: usize,
    /// Models whose files were moved or renamed.
    pub moved_count: usize,
    /// Models that were pruned.
    pub removed_count: usize,
    /// Directory entries that are no model files, or are excluded.
    pub skipped_count: usize,
    /// Inputs that cannot be used. They do not fail the call.
    pub failed: shapedb_failures,
    /// Models that lack a channel, or assemblies that lack a part.
    pub partial: shapedb_failures,
    /// Empty or unreadable directories, and dangling links. Their models are not pruned.
    pub offline: shapedb_failures,
    /// Models without a file that stay because of their attributes or regions.
    pub kept: shapedb_failures,
    /// The archive had outgrown its codebooks and has new ones, so every score has shifted.
    pub is_retrained: bool,
}

unsafe fn read_index_options(options: *const shapedb_index_options) -> Result<IndexOptions> {
    let options = read_options("options", options)?;
    let known_flags = [SHAPEDB_INDEX_PRUNE as u64, SHAPEDB_INDEX_NO_MESHES as u64];
    let [prune, no_meshes] = parse_flags(options.flags, known_flags)?;
    let preset =
        read_optional_text("preset", options.preset)?.map(Preset::from_name).transpose()?;
    let patterns = read_texts("exclude_patterns", options.exclude_patterns, options.exclude_count)?;
    Ok(IndexOptions {
        channels: preset.map(ChannelSpec::preset).unwrap_or_default(),
        codebook: options.codebook_source.as_ref().map(|snapshot| snapshot.0.clone()),
        exclude: patterns.into_iter().map(str::to_owned).collect(),
        prune,
        no_meshes,
        ..IndexOptions::default()
    })
}

fn convert_report(arena: &mut Arena, report: IndexReport) -> shapedb_index_report {
    shapedb_index_report {
        added_count: report.added,
        updated_count: report.updated,
        unchanged_count: report.unchanged,
        moved_count: report.moved,
        removed_count: report.removed,
        skipped_count: report.skipped.values().sum(),
        failed: shapedb_failures::new(arena, report.failed),
        partial: shapedb_failures::new(arena, report.partial),
        offline: shapedb_failures::new(arena, report.offline),
        kept: shapedb_failures::new(arena, report.kept),
        is_retrained: report.retrained,
    }
}

/// Adds the new and changed model files in `paths`, which are files or directories. A file's key is
/// its absolute path. It commits every few seconds, so a later call resumes an interrupted one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_archive_index_files(
    archive: Option<&shapedb_archive>,
    paths: *const *const c_char,
    path_count: usize,
    options: *const shapedb_index_options,
    report: *mut *mut shapedb_index_report,
) -> shapedb_status {
    return_struct(report, |arena| {
        let archive = &require("archive", archive)?.0;
        let paths = read_texts("paths", paths, path_count)?;
        let options = read_index_options(options)?;
        Ok(convert_report(arena, run_fork_safe(|| archive.index(&paths, &options))?))
    })
}

/// Adds or replaces `mesh_count` meshes, each under its element of `keys`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_archive_index_meshes(
    archive: Option<&shapedb_archive>,
    keys: *const *const c_char,
    meshes: *const *const shapedb_mesh,
    mesh_count: usize,
    options: *const shapedb_index_options,
    report: *mut *mut shapedb_index_report,
) -> shapedb_status {
    return_struct(report, |arena| {
        let archive = &require("archive", archive)?.0;
        let keys = read_texts("keys", keys, mesh_count)?.into_iter().map(str::to_owned);
        let meshes = read_objects("meshes", meshes, mesh_count, |mesh| Mesh::clone(&mesh.0))?;
        let options = read_index_options(options)?;
        Ok(convert_report(
            arena,
            run_fork_safe(|| archive.index_meshes(keys.zip(meshes), &options))?,
        ))
    })
}

/// Removes models in one commit. Each of `names` is a key, a path to a model's file, or a
/// directory. A name that matches no model is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_archive_remove(
    archive: Option<&shapedb_archive>,
    names: *const *const c_char,
    name_count: usize,
    removed_count: *mut usize,
) -> shapedb_status {
    return_value(removed_count, 0, || {
        Ok(require("archive", archive)?.0.remove(&read_texts("names", names, name_count)?)?.0)
    })
}

/// Stores `region` as `region_name` with a model, which `name` identifies by key or path.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_archive_put_region(
    archive: Option<&shapedb_archive>,
    name: *const c_char,
    region_name: *const c_char,
    region: Option<&shapedb_region>,
) -> shapedb_status {
    run_call(|| {
        let archive = &require("archive", archive)?.0;
        let region_name = read_text("region_name", region_name)?;
        archive.put_region(read_text("name", name)?, region_name, &require("region", region)?.0)?;
        Ok(())
    })
}

/// Adds the search data that models of an earlier release lack, and returns the models that still
/// lack some.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_archive_upgrade(
    archive: Option<&shapedb_archive>,
    failures: *mut *mut shapedb_failures,
) -> shapedb_status {
    return_struct(failures, |arena| {
        let archive = &require("archive", archive)?.0;
        Ok(shapedb_failures::new(arena, run_fork_safe(|| archive.upgrade())?.failed))
    })
}
