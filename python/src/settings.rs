//! Keyword arguments that override the fields of an options struct.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::arrays::Object;
use crate::errors::{Result, invalid_argument_error};

/// Returns `options` with `settings` applied. A setting is named by the dotted path of its field in
/// the JSON form of `options`, such as "balls.features".
pub fn apply_settings<T: Serialize + DeserializeOwned>(
    mut options: T,
    settings: Option<&Bound<'_, PyDict>>,
) -> Result<T> {
    for (name, value) in settings.into_iter().flatten() {
        options = apply_setting(options, &name.to_string(), value)?;
    }
    Ok(options)
}

fn apply_setting<T: Serialize + DeserializeOwned>(
    options: T,
    name: &str,
    value: Object<'_>,
) -> Result<T> {
    // `json.dumps` rejects NumPy scalars and arrays.
    let value = value.call_method0("tolist").unwrap_or(value);
    let json: String = value.py().import("json")?.call_method1("dumps", (value,))?.extract()?;
    let mut fields =
        serde_json::to_value(options).map_err(|error| invalid_argument_error(name, error))?;
    let pointer = format!("/{}", name.replace('.', "/"));
    let field = fields
        .pointer_mut(&pointer)
        .ok_or_else(|| invalid_argument_error(name, "there is no such setting"))?;
    *field = serde_json::from_str(&json).map_err(|error| invalid_argument_error(name, error))?;
    serde_json::from_value(fields).map_err(|error| invalid_argument_error(name, error))
}
