//! Regions of a model.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use shapedb::RegionKind;

use crate::arrays::{ANY_LENGTH, Object, extract_floats, extract_indices, extract_point};
use crate::errors::{Result, invalid_argument_error};
use crate::pickling::{Reduced, reduce_with_keywords};

/// A part of a model: the features whose position lies in it. Combine regions with `|`, `&` and `-`.
#[pyclass(frozen, subclass, eq, module = "shapedb")]
#[derive(PartialEq)]
pub struct Region(pub shapedb::Region);

#[pymethods]
impl Region {
    /// Parses the result of `to_json`.
    #[new]
    fn new(json: &str) -> Result<Self> {
        serde_json::from_str(json).map(Self).map_err(|error| invalid_argument_error("json", error))
    }

    /// Returns the region's definition in the JSON format of an export.
    fn to_json(&self) -> Result<String> {
        serde_json::to_string(&self.0).map_err(|error| invalid_argument_error("region", error))
    }

    /// Returns a region that contains a feature only if its entire support ball is in this region.
    fn whole_support(&self) -> Self {
        Self(self.0.clone().whole_support())
    }

    fn __or__(&self, other: &Self) -> Self {
        Self(self.0.clone() | other.0.clone())
    }

    fn __and__(&self, other: &Self) -> Self {
        Self(self.0.clone() & other.0.clone())
    }

    fn __sub__(&self, other: &Self) -> Self {
        Self(self.0.clone() - other.0.clone())
    }

    /// A ball, box, half-space or feature set is rebuilt as its own class.
    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<Reduced<'py>> {
        let (class, arguments) = match self.0.kind()? {
            RegionKind::Ball { center, radius } => {
                (py.get_type::<Ball>(), (center, radius).into_pyobject(py)?)
            }
            RegionKind::Box { origin, axes, low, high } => {
                let keywords = PyDict::new(py);
                keywords.set_item("axes", axes)?;
                keywords.set_item("origin", origin)?;
                let class = py.get_type::<BoxRegion>().into_any();
                return reduce_with_keywords(class, (low, high), &keywords);
            }
            RegionKind::HalfSpace { normal, offset } => {
                (py.get_type::<HalfSpace>(), (normal, offset).into_pyobject(py)?)
            }
            RegionKind::Features(set) => {
                (py.get_type::<FeatureSet>(), (Vec::from_iter(set),).into_pyobject(py)?)
            }
            _ => (py.get_type::<Self>(), (self.to_json()?,).into_pyobject(py)?),
        };
        Ok((class.into_any(), arguments))
    }

    fn __repr__(&self) -> Result<String> {
        Ok(format!("Region('{}')", self.to_json()?))
    }
}

/// Initializes a subclass of `Region` together with its base.
fn create_subclass<T: pyo3::PyClass<BaseType = Region>>(
    subclass: T,
    region: shapedb::Result<shapedb::Region>,
) -> PyResult<PyClassInitializer<T>> {
    let region = region.map_err(crate::errors::BindingError::from)?;
    Ok(PyClassInitializer::from(Region(region)).add_subclass(subclass))
}

/// A closed ball.
#[pyclass(frozen, extends = Region, get_all, module = "shapedb")]
pub struct Ball {
    /// Its centre.
    center: (f64, f64, f64),
    /// Its radius.
    radius: f64,
}

#[pymethods]
impl Ball {
    #[new]
    fn new(center: &Object<'_>, radius: f64) -> PyResult<PyClassInitializer<Self>> {
        Self::from_center_and_radius(extract_point("center", center)?, radius)
    }

    fn __repr__(&self) -> String {
        format!("Ball({:?}, {:?})", self.center, self.radius)
    }
}

impl Ball {
    pub fn from_center_and_radius(
        center: [f64; 3],
        radius: f64,
    ) -> PyResult<PyClassInitializer<Self>> {
        create_subclass(
            Self { center: center.into(), radius },
            shapedb::Region::ball(center, radius),
        )
    }
}

/// The closed box between two corners. With `axes` (three orthonormal rows) and `origin`, the
/// corners are offsets from the origin along those axes.
#[pyclass(frozen, extends = Region, name = "Box", module = "shapedb")]
pub struct BoxRegion;

#[pymethods]
impl BoxRegion {
    #[new]
    #[pyo3(signature = (low, high, *, axes=None, origin=None))]
    fn new(
        low: &Object<'_>,
        high: &Object<'_>,
        axes: Option<&Object<'_>>,
        origin: Option<&Object<'_>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let low = extract_point("low", low)?;
        let high = extract_point("high", high)?;
        let origin = origin.map_or(Ok([0.0; 3]), |origin| extract_point("origin", origin))?;
        let axes = match axes {
            Some(axes) => extract_floats("axes", axes, &[3, 3])?.as_chunks().0.as_chunks().0[0],
            None => [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]],
        };
        create_subclass(Self, shapedb::Region::new(RegionKind::Box { origin, axes, low, high }))
    }
}

/// The points `p` with `normal @ p <= offset`.
#[pyclass(frozen, extends = Region, module = "shapedb")]
pub struct HalfSpace;

#[pymethods]
impl HalfSpace {
    #[new]
    fn new(normal: &Object<'_>, offset: f64) -> PyResult<PyClassInitializer<Self>> {
        create_subclass(Self, shapedb::Region::half_space(extract_point("normal", normal)?, offset))
    }
}

/// Features by their indices in the model's codes.
#[pyclass(frozen, extends = Region, module = "shapedb")]
pub struct FeatureSet;

#[pymethods]
impl FeatureSet {
    #[new]
    fn new(numbers: &Object<'_>) -> PyResult<PyClassInitializer<Self>> {
        create_subclass(
            Self,
            Ok(shapedb::Region::features(extract_indices("numbers", numbers, &[ANY_LENGTH])?)),
        )
    }
}
