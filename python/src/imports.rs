//! Cached lookups of Python objects that are safe across `fork`.
//!
//! `PyOnceLock::get_or_init` releases the GIL while its cell is locked. A child that is forked
//! at that moment inherits the locked cell without the thread that would unlock it.

use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

/// Returns `module.name`, and caches it in `cell` without releasing the GIL meanwhile.
pub fn import_cached<'py>(
    py: Python<'py>,
    cell: &PyOnceLock<Py<PyAny>>,
    module: &str,
    name: &str,
) -> PyResult<Bound<'py, PyAny>> {
    if let Some(cached) = cell.get(py) {
        return Ok(cached.bind(py).clone());
    }
    let object = py.import(module)?.getattr(name)?;
    // Another thread may have stored the same object during the import.
    let _ = cell.set(py, object.clone().unbind());
    Ok(object)
}

/// Fills the cells of the `numpy` crate, or waits for the thread that is filling them. Runs
/// before each `os.fork`.
#[pyfunction]
pub fn initialize_numpy_cells(py: Python<'_>) -> PyResult<()> {
    if py.import("sys")?.getattr("modules")?.contains("numpy")? {
        let array = vec![0u32].into_pyarray(py);
        array.try_readonly()?;
        array.dtype().itemsize();
    }
    Ok(())
}
