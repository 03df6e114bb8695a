//! The model, or region of a model, that an archive is searched with.

use std::ffi::c_char;

use shapedb::archive::Query;
use shapedb::run_fork_safe;

use super::mesh::shapedb_mesh;
use crate::arguments::{Growable, read_optional_text, read_struct};
use crate::region::shapedb_region;
use crate::status::{Failure, Result};

/// A model to search or compare with. Set exactly one of `mesh`, `path` and `key`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct shapedb_query {
    /// sizeof(shapedb_query).
    pub struct_size: usize,
    /// A mesh in memory.
    pub mesh: *const shapedb_mesh,
    /// A model file.
    pub path: *const c_char,
    /// A stored model, by its key or by any path to its file.
    pub key: *const c_char,
    /// Optional: restricts the query to this region, in the model's coordinates.
    pub region: *const shapedb_region,
    /// Optional, instead of `region`: a named region of the stored model.
    pub region_name: *const c_char,
}

// SAFETY: it has only pointer-sized numbers and raw pointers.
unsafe impl Growable for shapedb_query {}

pub(crate) unsafe fn read_query(name: &str, query: *const shapedb_query) -> Result<Query> {
    let fields = read_struct(name, query)?;
    let path = read_optional_text("path", fields.path)?;
    let query = match (fields.mesh.as_ref(), path, read_optional_text("key", fields.key)?) {
        (Some(mesh), None, None) => mesh.0.clone().into(),
        (None, Some(path), None) => run_fork_safe(|| Query::file(path))?,
        (None, None, Some(key)) => Query::stored(key),
        _ => return Err(Failure::invalid(name, "set exactly one of mesh, path and key")),
    };
    match (fields.region.as_ref(), read_optional_text("region_name", fields.region_name)?) {
        (None, None) => Ok(query),
        (Some(region), None) => Ok(query.within(region.0.clone())),
        (None, Some(region_name)) => Ok(query.region(region_name)),
        _ => Err(Failure::invalid(name, "set at most one of region and region_name")),
    }
}
