//! Converting the Python arguments of an archive's methods.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use shapedb::Mesh;
use shapedb::archive::{ChannelSpec, ClassLabels};

use crate::arrays::Object;
use crate::descriptor::Descriptor;
use crate::errors::{Result, wrong_type_error};
use crate::mesh::extract_mesh;

/// Accepts one path or an iterable of paths. `parameter` names the argument in an error.
pub fn extract_paths(parameter: &str, value: &Object<'_>) -> Result<Vec<PathBuf>> {
    if let Ok(path) = value.extract() {
        return Ok(vec![path]);
    }
    let paths: PyResult<Vec<PathBuf>> =
        value.try_iter().and_then(|items| items.map(|item| item?.extract()).collect());
    paths.map_err(|_| wrong_type_error(parameter, "a path or some paths", value.get_type()))
}

/// Accepts one glob pattern or an iterable of patterns.
pub fn extract_patterns(exclude: Option<&Object<'_>>) -> Result<Vec<String>> {
    let patterns = exclude.map(|exclude| extract_paths("exclude", exclude)).transpose()?;
    Ok(patterns.iter().flatten().map(|pattern| pattern.to_string_lossy().into_owned()).collect())
}

/// Accepts a dict from key to mesh.
pub fn extract_meshes(meshes: &Bound<'_, PyDict>) -> Result<Vec<(String, Mesh)>> {
    meshes
        .iter()
        .map(|(key, mesh)| Ok((key.extract()?, Arc::unwrap_or_clone(extract_mesh(&mesh)?))))
        .collect()
}

/// Accepts a `Descriptor`, or the name of a built-in one.
pub fn extract_channel_spec(descriptor: &Object<'_>) -> Result<ChannelSpec> {
    if let Ok(descriptor) = descriptor.cast::<Descriptor>() {
        return Ok(descriptor.get().spec.clone());
    }
    match descriptor.cast::<PyString>() {
        Ok(name) => Ok(Descriptor::new(name.to_str()?, None, 1.0, None, None)?.spec),
        Err(_) => {
            Err(wrong_type_error("descriptors", "names or Descriptors", descriptor.get_type()))
        }
    }
}

/// Accepts a dict from model to class, or the path of a `.cla` file or a table.
pub fn extract_classes(classes: &Object<'_>) -> Result<ClassLabels> {
    if classes.is_instance_of::<PyDict>() {
        return Ok(classes.extract::<BTreeMap<String, String>>()?.into_iter().collect());
    }
    Ok(ClassLabels::read(classes.extract::<PathBuf>()?)?)
}
