//! Descriptors: the built-in ones, and Python callables.

use std::sync::Arc;

use numpy::ndarray::Array2;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use shapedb::archive::ChannelSpec;
use shapedb::codebook::TrainOptions;
use shapedb::describe::{Descriptor as _, Features, Recipe};

use crate::anchors::extract_anchors;
use crate::arrays::{Object, extract_matrix, to_rows};
use crate::errors::{Result, invalid_argument_error, wrong_type_error};
use crate::mesh::{Mesh, extract_mesh};
use crate::settings::apply_settings;
use crate::threads::{CallbackChannel, run_without_gil};

/// One channel of an archive: a built-in descriptor by name, or your own `function`.
///
/// The function takes a `Mesh` and returns features, `[n, length]`, or `(features, positions)`, or
/// None if it cannot describe that mesh. It runs on the thread that called the archive.
/// `parameters` changes a built-in recipe, as in `{"balls.feature_count": 1000}`. The other settings are
/// those of `Codebook.train`.
#[pyclass(frozen, module = "shapedb")]
pub struct Descriptor {
    pub spec: ChannelSpec,
    pub function: Option<Arc<Py<PyAny>>>,
}

#[pymethods]
impl Descriptor {
    #[new]
    #[pyo3(signature = (name, function=None, *, weight=1.0, parameters=None, **settings))]
    pub fn new(
        name: &str,
        function: Option<Object<'_>>,
        weight: f64,
        parameters: Option<&Bound<'_, PyDict>>,
        settings: Option<&Bound<'_, PyDict>>,
    ) -> Result<Self> {
        let mut spec = match &function {
            None => ChannelSpec::new(apply_settings(Recipe::from_name(name)?, parameters)?, weight),
            Some(function) if !function.is_callable() => {
                return Err(wrong_type_error("function", "callable", function.get_type()));
            }
            Some(_) if parameters.is_some() || Recipe::NAMES.contains(&name) => {
                let cause = format!("{name:?} is built in or has parameters, so it takes none");
                return Err(invalid_argument_error("function", cause));
            }
            Some(_) => ChannelSpec::custom(name, weight, TrainOptions::default()),
        };
        spec.training = apply_settings(spec.training, settings)?;
        Ok(Self { spec, function: function.map(|function| Arc::new(function.unbind())) })
    }

    /// Returns the features of `mesh`, and their positions or None.
    fn describe<'py>(&self, mesh: &Object<'py>) -> Result<(Object<'py>, Option<Object<'py>>)> {
        let py = mesh.py();
        let mesh = extract_mesh(mesh)?;
        let features = match (&self.function, &self.spec.recipe) {
            (Some(function), _) => call_descriptor_function(function.bind(py), mesh)?,
            (None, recipe) => run_without_gil(py, || {
                Ok(recipe.as_ref().map(|recipe| recipe.describe(&mesh)).transpose()?)
            })?,
        };
        let Features { values, anchors } = features.ok_or_else(create_no_features_error)?;
        let positions = anchors.map(|anchors| to_rows(py, anchors.positions().collect()));
        Ok((values.into_pyarray(py).into_any(), positions.transpose()?))
    }

    /// The arguments that recreate this descriptor, for pickling.
    fn __getnewargs_ex__<'py>(&self, py: Python<'py>) -> Result<(Object<'py>, Object<'py>)> {
        let json = serde_json::to_string(&self.spec)
            .map_err(|error| invalid_argument_error("descriptor", error))?;
        let fields = py.import("json")?.call_method1("loads", (json,))?;
        let keywords = fields.get_item("training")?;
        keywords.set_item("weight", self.spec.weight)?;
        keywords.set_item("parameters", fields.get_item("recipe")?)?;
        let arguments = (&self.spec.name, self.function.as_deref()).into_pyobject(py)?;
        Ok((arguments.into_any(), keywords))
    }

    fn __repr__(&self) -> String {
        format!("Descriptor({:?}, weight={:?})", self.spec.name, self.spec.weight)
    }
}

/// The error for a mesh that a Python function declines. An archive then omits that channel.
fn create_no_features_error() -> shapedb::Error {
    shapedb::Error::InvalidMesh { cause: "the function returned None".into() }
}

/// Calls `function` on `mesh`, and converts its result.
fn call_descriptor_function(
    function: &Object<'_>,
    mesh: Arc<shapedb::Mesh>,
) -> Result<Option<Features>> {
    let returned = function.call1((Mesh(mesh),))?;
    if returned.is_none() {
        return Ok(None);
    }
    let (values, positions) = if returned.is_instance_of::<PyTuple>() {
        returned.extract::<(Object<'_>, Option<Object<'_>>)>()?
    } else {
        (returned, None)
    };
    let anchors = extract_anchors(positions.as_ref(), None, None, None)?;
    Ok(Some(Features { values: extract_matrix("features", &values)?, anchors }))
}

/// Adapts a Python callable to the descriptor trait, for the duration of one call on an archive.
pub struct PythonDescriptor {
    pub function: Arc<Py<PyAny>>,
    pub callback_channel: CallbackChannel,
}

impl shapedb::describe::Descriptor for PythonDescriptor {
    fn describe(&self, mesh: &shapedb::Mesh) -> shapedb::Result<Features> {
        let function = self.function.clone();
        let mesh = Arc::new(mesh.clone());
        self.callback_channel
            .run_callback(move |py| call_descriptor_function(function.bind(py), mesh))?
            .ok_or_else(create_no_features_error)
    }

    fn describe_sample(&self, mesh: &shapedb::Mesh, _count: usize) -> shapedb::Result<Array2<f32>> {
        self.describe(mesh).map(|features| features.values)
    }
}
