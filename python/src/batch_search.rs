//! `Reader.search_many`: searching in batches, and collecting the hits in arrays.

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyString;
use rayon::prelude::*;
use shapedb::{Device, Hit, Search, Snapshot};

use crate::arrays::{Object, to_array};
use crate::errors::Result;
use crate::query::{Query, get_channel};
use crate::results::record;
use crate::threads::run_without_gil;

/// The number of queries that the CPU answers between two checks for Ctrl-C.
const CPU_BATCH_SIZE: usize = 128;
/// The same on the GPU, where each batch has a fixed cost.
const GPU_BATCH_SIZE: usize = 1024;

/// Searches for each item of the iterable `queries`, and returns a `HitTable`.
pub fn search_in_batches<'py>(
    snapshot: &Snapshot,
    device: &Device,
    queries: &Object<'py>,
    channel: Option<&str>,
    options: &Search,
) -> Result<Object<'py>> {
    let py = queries.py();
    let batch_size = if device.is_gpu() { GPU_BATCH_SIZE } else { CPU_BATCH_SIZE };
    let mut queries = queries.try_iter()?.peekable();
    // An unknown channel is an error even if there are no queries.
    get_channel(snapshot, channel)?;
    let mut table = HitTableBuilder::new(options.k.min(snapshot.len()));
    while queries.peek().is_some() {
        py.check_signals()?;
        let batch = queries.by_ref().take(batch_size).map(|query| Query::new(&query?));
        let batch = batch.collect::<Result<Vec<_>>>()?;
        let hits_by_query = run_without_gil(py, || {
            let histograms = batch
                .into_par_iter()
                .map(|query| query.into_histograms(snapshot, channel))
                .collect::<Result<Vec<_>>>()?;
            Ok(snapshot.search_many_on_device(device, &histograms, options)?)
        })?;
        for hits in hits_by_query {
            table.push_row(py, &hits);
        }
    }
    table.build(py)
}

/// Keys and scores in row-major order, one row for each query.
struct HitTableBuilder {
    keys: Vec<Py<PyAny>>,
    scores: Vec<f64>,
    row_count: usize,
    column_count: usize,
}

impl HitTableBuilder {
    fn new(column_count: usize) -> Self {
        Self { keys: Vec::new(), scores: Vec::new(), row_count: 0, column_count }
    }

    /// Appends `hits`, padded with None and NaN.
    fn push_row(&mut self, py: Python<'_>, hits: &[Hit]) {
        debug_assert!(hits.len() <= self.column_count);
        self.row_count += 1;
        let cell_count = self.row_count * self.column_count;
        self.keys.extend(hits.iter().map(|hit| PyString::new(py, &hit.key).into_any().unbind()));
        self.keys.resize_with(cell_count, || py.None());
        self.scores.extend(hits.iter().map(|hit| hit.score));
        self.scores.resize(cell_count, f64::NAN);
    }

    fn build(self, py: Python<'_>) -> Result<Object<'_>> {
        let shape = [self.row_count, self.column_count];
        let keys = PyArray1::from_vec(py, self.keys).call_method1("reshape", (shape,))?;
        Ok(record!(py, "HitTable", keys, to_array(py, self.scores, &shape)?))
    }
}
