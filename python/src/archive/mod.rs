//! The `Archive` class, which indexes and searches model files.

mod arguments;
mod class;
mod comparison;
mod methods;
mod reports;
mod search;

use std::path::PathBuf;

use arguments::{extract_paths, extract_patterns};
pub use class::Archive;
pub use comparison::{ComparisonRenderer, compare};
use pyo3::prelude::*;
use reports::convert_failures;
use shapedb::archive::model_files_excluding;

use crate::arrays::Object;
use crate::errors::Result;
use crate::threads::run_without_gil;

/// Returns the model files that `Archive.index` would find under `paths`, and the paths that could
/// not be read.
#[pyfunction]
#[pyo3(signature = (paths, *, exclude=None))]
pub fn model_files<'py>(
    paths: &Object<'py>,
    exclude: Option<&Object<'_>>,
) -> Result<(Vec<PathBuf>, Vec<Object<'py>>)> {
    let py = paths.py();
    let paths = extract_paths("paths", paths)?;
    let exclude = extract_patterns(exclude)?;
    let (files, failures) = run_without_gil(py, || Ok(model_files_excluding(&paths, &exclude)?))?;
    Ok((files, convert_failures(py, &failures)?))
}
