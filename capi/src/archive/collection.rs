//! Groups of copies, and bills of materials.

use std::ffi::c_char;

use shapedb::archive::DuplicateEntry;
use shapedb::run_fork_safe;

use super::failures::shapedb_failures;
use super::handle::shapedb_archive;
use super::search::convert_relation;
use crate::arguments::{read_text, require};
use crate::filter::shapedb_filter;
use crate::hits::{shapedb_hit, shapedb_hits};
use crate::object::{Arena, return_struct};
use crate::status::shapedb_status;
use crate::texts::shapedb_texts;

/// The groups of copies in an archive.
#[repr(C)]
pub struct shapedb_duplicates {
    /// The number of `groups`.
    pub group_count: usize,
    /// Each member has its `relation`, `size_ratio` and `max_deviation` to the group's first.
    pub groups: *const *const shapedb_hits,
    /// The models that could not be compared.
    pub failed: shapedb_failures,
}

/// A distinct part of an assembly.
#[repr(C)]
pub struct shapedb_component {
    /// The path of names of its first instance.
    pub name: *const c_char,
    /// The number of its instances.
    pub instance_count: usize,
    /// Its diameter, in the assembly's coordinates.
    pub size: f64,
    /// The surface area of one instance.
    pub area: f64,
    /// The keys of the other models that are this part.
    pub matching_keys: shapedb_texts,
}

/// The bill of materials of an assembly.
#[repr(C)]
pub struct shapedb_components {
    /// The number of `items`; 0 if the model is a single part.
    pub count: usize,
    /// The most frequent first.
    pub items: *const *const shapedb_component,
    /// The name of each referenced part that could not be read, and the cause.
    pub missing_parts: shapedb_texts,
}

fn convert_group(arena: &mut Arena, group: Vec<DuplicateEntry>) -> shapedb_hits {
    shapedb_hits::new(arena, group, |arena, member| shapedb_hit {
        relation: convert_relation(Some(member.relation)),
        size_ratio: member.scale,
        max_deviation: member.max_deviation,
        is_missing: member.is_missing,
        ..shapedb_hit::new(arena, member.key, f64::NAN)
    })
}

/// Groups the models that are copies of one another, among those that match the optional `filter`.
/// A `tolerance` above 0 also groups near copies that deviate by at most that length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_archive_find_duplicates(
    archive: Option<&shapedb_archive>,
    filter: Option<&shapedb_filter>,
    tolerance: f64,
    duplicates: *mut *mut shapedb_duplicates,
) -> shapedb_status {
    return_struct(duplicates, |arena| {
        let archive = &require("archive", archive)?.0;
        let duplicates =
            run_fork_safe(|| archive.duplicates_within(tolerance, filter.map(|filter| &filter.0)))?;
        Ok(shapedb_duplicates {
            group_count: duplicates.groups.len(),
            groups: arena.store_list(duplicates.groups, convert_group),
            failed: shapedb_failures::new(arena, duplicates.failed),
        })
    })
}

/// Returns the distinct parts of the assembly `name`, which is a key or a path to its file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_archive_list_components(
    archive: Option<&shapedb_archive>,
    name: *const c_char,
    components: *mut *mut shapedb_components,
) -> shapedb_status {
    return_struct(components, |arena| {
        let bill = require("archive", archive)?.0.list_components(read_text("name", name)?)?;
        Ok(shapedb_components {
            count: bill.rows.len(),
            items: arena.store_list(bill.rows, |arena, row| shapedb_component {
                name: arena.store_text(row.component),
                instance_count: row.instance_count,
                size: row.size,
                area: row.area,
                matching_keys: shapedb_texts::new(arena, row.matching_files),
            }),
            missing_parts: shapedb_texts::new(arena, bill.missing_parts),
        })
    })
}
