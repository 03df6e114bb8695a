//! A stored model.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use shapedb::archive::load_mesh;

use crate::arrays::Object;
use crate::codes::Codes;
use crate::errors::Result;
use crate::mesh::Mesh;
use crate::pickling::{Reduced, reduce_to_method};
use crate::query::get_channel;
use crate::region::Region;
use crate::results::{record, to_dict};
use crate::sums::Sum;
use crate::threads::run_without_gil;

/// A model as of one snapshot. Calls that name no channel use the first.
#[pyclass(frozen, module = "shapedb")]
pub struct Model {
    pub stored: shapedb::StoredModel,
    pub snapshot: shapedb::Snapshot,
}

#[pymethods]
impl Model {
    /// The model's key.
    #[getter]
    fn key(&self) -> &str {
        self.stored.key()
    }

    /// A copy of its attributes.
    #[getter]
    fn attributes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        to_dict(py, self.stored.attributes())
    }

    /// The names of its blobs.
    #[getter]
    fn blob_names(&self) -> Vec<&str> {
        self.stored.blob_names().collect()
    }

    /// Returns the blob called `name`, or None.
    fn blob<'py>(&self, py: Python<'py>, name: &str) -> Result<Option<Bound<'py, PyBytes>>> {
        Ok(self.stored.blob(name)?.map(|bytes| PyBytes::new(py, &bytes)))
    }

    /// Its codes and anchors.
    #[pyo3(signature = (channel=None))]
    fn codes(&self, channel: Option<&str>) -> Result<Codes> {
        Ok(Codes(self.stored.read_features(get_channel(&self.snapshot, channel)?.name())?))
    }

    /// Its whole sum in each channel that it has: the model as a query.
    fn sums(&self) -> Result<Vec<Sum>> {
        self.stored
            .read_histograms()?
            .into_iter()
            .map(|sum| wrap_histogram(&self.snapshot, sum))
            .collect()
    }

    /// Its named regions, by name.
    fn regions<'py>(&self, py: Python<'py>) -> Result<Vec<Object<'py>>> {
        let mut records = Vec::new();
        for shapedb::NamedRegion { name, channel, region, stale, .. } in
            self.stored.read_regions()?
        {
            records.push(record!(py, "NamedRegion", name, Region(region), channel, stale));
        }
        Ok(records)
    }

    /// The mesh that an archive indexed under this key.
    fn mesh(&self, py: Python<'_>) -> Result<Mesh> {
        run_without_gil(py, || Ok(Mesh(load_mesh(&self.stored)?.into())))
    }

    /// Pickles by value, with the channels, so the copy does not depend on the database's files.
    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<Reduced<'py>> {
        reduce_to_method::<Self>(py, "_restore", (PyBytes::new(py, &self.stored.to_bytes()?),))
    }

    #[staticmethod]
    fn _restore(data: &[u8]) -> Result<Self> {
        let (stored, snapshot) = shapedb::StoredModel::from_bytes(data)?;
        Ok(Self { stored, snapshot })
    }

    fn __repr__(&self) -> String {
        let feature_count: usize = self.stored.channels().map(|(_, count)| count).sum();
        format!("<Model {:?} with {feature_count} features>", self.key())
    }
}

/// Wraps `histogram` with the bit count of its channel in `snapshot`.
pub fn wrap_histogram(snapshot: &shapedb::Snapshot, histogram: shapedb::Histogram) -> Result<Sum> {
    let bit_count = get_channel(snapshot, histogram.channel())?.bits();
    Ok(Sum { histogram, bit_count })
}
