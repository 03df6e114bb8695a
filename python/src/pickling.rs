//! Building the results of `__reduce__`.

use pyo3::PyTypeInfo;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::arrays::Object;
use crate::errors::Result;

/// A callable, and the arguments with which it rebuilds an object.
pub type Reduced<'py> = (Object<'py>, Bound<'py, PyTuple>);

/// Rebuilds an object with the static method `method_name` of class `T`.
pub fn reduce_to_method<'py, T: PyTypeInfo>(
    py: Python<'py>,
    method_name: &str,
    arguments: impl IntoPyObject<'py, Output = Bound<'py, PyTuple>, Error = PyErr>,
) -> Result<Reduced<'py>> {
    Ok((py.get_type::<T>().getattr(method_name)?, arguments.into_pyobject(py)?))
}

/// Rebuilds an object with `callable(*arguments, **keywords)`.
pub fn reduce_with_keywords<'py>(
    callable: Object<'py>,
    arguments: impl IntoPyObject<'py, Output = Bound<'py, PyTuple>, Error = PyErr>,
    keywords: &Bound<'py, PyDict>,
) -> Result<Reduced<'py>> {
    let py = callable.py();
    let partial = py.import("functools")?.call_method("partial", (callable,), Some(keywords))?;
    Ok((partial, arguments.into_pyobject(py)?))
}
