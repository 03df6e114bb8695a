//! The geometry of stored models, and its unit.

use std::path::Path;
use std::sync::Arc;

use super::keys::key_to_path;
use super::metadata::{HASH, IS_SAMPLED, PATH, get_number, get_text, read_file};
use crate::codes::Attributes;
use crate::database::StoredModel;
use crate::error::{Error, Result};
use crate::mesh::{Format, Mesh, ModelGeometry};

/// The name of the blob in which an archive keeps a model's [`Mesh::to_bytes`].
pub const MESH_BLOB: &str = "mesh";
/// The attribute that holds a model's declared unit, in metres.
pub(crate) const UNIT_ATTRIBUTE: &str = "_form.metres_per_unit";

/// Returns the mesh of `model` as it was indexed: the stored mesh, or else that of its file if the
/// file is unchanged.
pub fn load_mesh(model: &StoredModel) -> Result<Mesh> {
    if let Some(packed) = model.blob(MESH_BLOB)? {
        let mesh = Mesh::from_bytes(&packed)?;
        return Ok(mesh.with_metres_per_unit(get_metres_per_unit(model.attributes())));
    }
    Ok(Arc::unwrap_or_clone(read_unchanged_file(model)?.mesh))
}

/// Parses the file of `model`. It fails unless the file is as it was indexed.
pub(crate) fn read_unchanged_file(model: &StoredModel) -> Result<ModelGeometry> {
    let unreadable_error = |cause: &str| Error::InvalidFile {
        path: key_to_path(model.key()),
        cause: format!("the mesh is not stored, and {cause}"),
    };
    let path = get_text(model.attributes(), PATH).map(key_to_path);
    let path = path.ok_or_else(|| unreadable_error("the model did not come from a file"))?;
    let (bytes, file_attributes) = read_file(&path)
        .map_err(|error| unreadable_error(&format!("reading the file failed: {error}")))?;
    if file_attributes.get(HASH) != model.attributes().get(HASH) {
        return Err(unreadable_error("the file has changed; index it again"));
    }
    ModelGeometry::parse(&bytes, &path)
}

/// Returns a model's mesh, or the reason why its file cannot supply it. Only a failure of the
/// database is an error.
pub(crate) fn try_load_mesh(model: &StoredModel) -> Result<Result<Mesh, String>> {
    match load_mesh(model) {
        Err(Error::InvalidFile { cause, .. }) => Ok(Err(cause)),
        result => result.map(Ok),
    }
}

/// [`try_load_mesh`] for verifying a copy, which a sample of an assembly's instances cannot do.
pub(crate) fn try_load_exact_mesh(model: &StoredModel) -> Result<Result<Mesh, String>> {
    if model.attributes().contains_key(IS_SAMPLED) {
        return Ok(Err("the assembly has too many instances to compare its surface".into()));
    }
    try_load_mesh(model)
}

/// Returns a stored model's declared unit. If none was recorded, its file format implies it.
pub(crate) fn get_metres_per_unit(attributes: &Attributes) -> Option<f64> {
    get_number(attributes, UNIT_ATTRIBUTE).or_else(|| {
        let file_name = format!("model.{}", get_text(attributes, "format")?);
        Format::from_path(Path::new(&file_name))?.metres_per_unit()
    })
}

/// Returns the factor that converts lengths from one declared unit to another. It is 1 unless both
/// are known, so the numbers themselves are then compared.
pub(crate) fn compute_unit_ratio(source_unit: Option<f64>, target_unit: Option<f64>) -> f64 {
    source_unit.zip(target_unit).map_or(1.0, |(source, target)| source / target)
}
