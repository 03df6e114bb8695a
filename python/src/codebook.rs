//! Training and encoding on the caller's own features.

use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use shapedb::Device;
use shapedb::codebook::TrainOptions;

use crate::arrays::{Object, extract_matrix, with_matrix};
use crate::codes::to_padded;
use crate::device::open_device;
use crate::errors::{Result, convert_to_unsigned};
use crate::pickling::{Reduced, reduce_to_method};
use crate::settings::apply_settings;
use crate::threads::{run_interruptible, run_without_gil};

/// Turns real-valued features into sparse binary codes.
#[pyclass(frozen, module = "shapedb")]
pub struct Codebook(shapedb::codebook::Codebook);

#[pymethods]
impl Codebook {
    /// Trains a codebook on `features`, which has one feature in each row.
    ///
    /// The settings are `units` (8000), `k` (3), `dimensions` (64), `whitening` (1.0), `encoder`
    /// ("ssb", "hssb", "fssb" or "bag"), `training` ("autoencoder" or "kmeans"), `samples`,
    /// `epochs`, `landmarks` and `seed`. `device` is "cpu" or "gpu".
    #[staticmethod]
    #[pyo3(signature = (features, *, progress=None, device="cpu", **settings))]
    fn train(
        features: &Object<'_>,
        progress: Option<Py<PyAny>>,
        device: &str,
        settings: Option<&Bound<'_, PyDict>>,
    ) -> Result<Self> {
        let py = features.py();
        let options = apply_settings(TrainOptions::default(), settings)?;
        let device = open_device(py, device)?;
        with_matrix("features", features, |features| {
            run_interruptible(py, progress.as_ref(), |caller| {
                log::debug!("training a codebook on {} features", features.nrows());
                let trained = shapedb::codebook::Codebook::train_on_device(
                    &device,
                    features,
                    &options,
                    &|done_count, total_count| {
                        caller.report_progress("training", done_count, total_count)
                    },
                );
                Ok(Self(trained?.with_device(&Device::cpu())?))
            })
        })
    }

    /// The code of each row: bit positions, with -1 where a code is shorter.
    ///
    /// `device` is "cpu" or "gpu". The codes are the same on both.
    #[pyo3(signature = (features, *, device="cpu"))]
    fn encode<'py>(&self, features: &Object<'py>, device: &str) -> Result<Object<'py>> {
        let py = features.py();
        let device = open_device(py, device)?;
        let codes = with_matrix("features", features, |features| {
            run_without_gil(py, || Ok(self.0.clone().with_device(&device)?.encode(features)?))
        })?;
        to_padded(py, &codes)
    }

    /// The number of bit positions of a code.
    #[getter]
    fn bits(&self) -> u32 {
        self.0.bits()
    }

    /// The transform that is applied to features before encoding.
    #[getter]
    fn whitening(&self) -> Whitening {
        Whitening(self.0.whitening().clone())
    }

    /// Serializes the codebook in its stored format.
    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.0.to_bytes())
    }

    /// Deserializes the result of `to_bytes`.
    #[staticmethod]
    fn from_bytes(data: &[u8]) -> Result<Self> {
        Ok(Self(shapedb::codebook::Codebook::from_bytes(data.to_vec().into())?))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<(Object<'py>, (Bound<'py, PyBytes>,))> {
        Ok((py.get_type::<Self>().getattr("from_bytes")?, (self.to_bytes(py),)))
    }

    fn __repr__(&self) -> String {
        let encoder = self.0.encoder().name();
        let dimension_count = self.0.dimensions();
        format!(
            "<Codebook ({encoder}): {dimension_count} numbers to {} of {} bits>",
            self.0.k(),
            self.bits()
        )
    }
}

/// A projection onto the leading principal components. A `strength` of 1 equalizes their variances.
#[pyclass(frozen, module = "shapedb")]
pub struct Whitening(shapedb::codebook::Whitening);

#[pymethods]
impl Whitening {
    #[new]
    #[pyo3(signature = (features, dimensions=64, strength=1.0))]
    fn new(features: &Object<'_>, dimensions: i128, strength: f64) -> Result<Self> {
        let py = features.py();
        let dimensions = convert_to_unsigned("dimensions", dimensions)?;
        let features = extract_matrix("features", features)?;
        run_without_gil(py, || {
            Ok(Self(shapedb::codebook::Whitening::fit(features.view(), dimensions, strength)?))
        })
    }

    /// Projects each row of `features`.
    fn apply<'py>(&self, features: &Object<'py>) -> Result<Object<'py>> {
        let py = features.py();
        let features = extract_matrix("features", features)?;
        Ok(run_without_gil(py, || Ok(self.0.apply(features.view())?))?.into_pyarray(py).into_any())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<Reduced<'py>> {
        reduce_to_method::<Self>(py, "_restore", (PyBytes::new(py, &self.0.to_bytes()),))
    }

    #[staticmethod]
    fn _restore(data: &[u8]) -> Result<Self> {
        Ok(Self(shapedb::codebook::Whitening::from_bytes(data)?))
    }
}
