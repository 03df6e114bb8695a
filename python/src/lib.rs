//! The native part of the `shapedb` package: conversions around the Rust API, and nothing else.

mod anchors;
mod archive;
mod arrays;
mod batch_search;
mod channel;
mod codebook;
mod codes;
mod database;
mod descriptor;
mod device;
mod errors;
mod gallery;
mod imports;
mod logging;
mod mesh;
mod pickling;
mod query;
mod reader;
mod region;
mod results;
mod settings;
mod stored;
mod sums;
mod threads;
mod transaction;

use pyo3::prelude::*;
use pyo3::types::PyDict;

/// Registers the functions that keep the module usable in a child of `os.fork`.
fn register_fork_hooks(py: Python<'_>) -> PyResult<()> {
    if cfg!(unix) {
        let hooks = PyDict::new(py);
        hooks.set_item("before", wrap_pyfunction!(imports::initialize_numpy_cells, py)?)?;
        hooks
            .set_item("after_in_child", wrap_pyfunction!(logging::replace_queue_after_fork, py)?)?;
        py.import("os")?.call_method("register_at_fork", (), Some(&hooks))?;
    }
    Ok(())
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::archive::{Archive, ComparisonRenderer, compare, model_files};
    #[pymodule_export]
    use crate::channel::Channel;
    #[pymodule_export]
    use crate::codebook::{Codebook, Whitening};
    #[pymodule_export]
    use crate::codes::Codes;
    #[pymodule_export]
    use crate::database::{Database, Snapshot};
    #[pymodule_export]
    use crate::descriptor::Descriptor;
    #[pymodule_export]
    use crate::gallery::Gallery;
    #[pymodule_export]
    use crate::mesh::{Mesh, read_scene, sample_parts};
    #[pymodule_export]
    use crate::reader::Reader;
    #[pymodule_export]
    use crate::region::{Ball, BoxRegion, FeatureSet, HalfSpace, Region};
    #[pymodule_export]
    use crate::stored::Model;
    #[pymodule_export]
    use crate::sums::{Sum, Sums};
    #[pymodule_export]
    use crate::transaction::Transaction;
    use pyo3::prelude::*;

    /// Runs a command line and returns its exit code.
    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| shapedb::cli::run(arguments))
    }

    #[pymodule_init]
    fn initialize_module(module: &Bound<'_, PyModule>) -> PyResult<()> {
        super::register_fork_hooks(module.py())?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
