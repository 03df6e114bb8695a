//! Plain values to and from Python: the named tuples of `shapedb.results`, and attributes.

use std::collections::BTreeMap;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use shapedb::archive::ModelDetails;
use shapedb::{Attributes, Filter, Search, Snapshot, Value};

use crate::arrays::Object;
use crate::errors::{Result, convert_to_unsigned, invalid_argument_error, wrong_type_error};

/// Creates the named tuple `shapedb.results.$name` from its fields, in order.
macro_rules! record {
    ($py:expr, $name:literal $(, $field:expr)+ $(,)?) => {{
        static CLASS: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
        $crate::imports::import_cached($py, &CLASS, "shapedb.results", $name)?.call1(($($field,)+))?
    }};
}
pub(crate) use record;

/// Parses the `where` argument.
pub fn parse_filter(condition: Option<&str>) -> Result<Option<Filter>> {
    Ok(condition.map(Filter::parse).transpose()?)
}

/// Converts the Python arguments that every search shares.
pub fn build_search_options(
    k: i128,
    condition: Option<&str>,
    min_score: f64,
    rerank: bool,
) -> Result<Search> {
    Ok(Search {
        k: convert_to_unsigned("k", k)?,
        min_score,
        filter: parse_filter(condition)?,
        rerank,
        ..Search::default()
    })
}

/// Copies attributes or properties to a dict.
pub fn to_dict<'py>(py: Python<'py>, attributes: &Attributes) -> Result<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for (name, value) in attributes {
        match value {
            Value::Text(text) => dict.set_item(name, text)?,
            Value::Number(number) => dict.set_item(name, number)?,
        }
    }
    Ok(dict)
}

/// Sets the details of the model `key` as attributes of `object`, a hit or a group's member.
pub fn set_model_details(object: &Object<'_>, snapshot: &Snapshot, key: &str) -> Result<()> {
    let details = ModelDetails::read(&snapshot.get_model(key)?)?;
    object.setattr("attributes", to_dict(object.py(), &details.attributes)?)?;
    object.setattr("dimensions", details.dimensions.map(<(f64, f64, f64)>::from))?;
    object.setattr("volume", details.volume)?;
    Ok(object.setattr("modified", details.modified)?)
}

/// Attributes to set, and those to remove, whose value is `None`.
pub struct AttributeChanges(BTreeMap<String, Option<Value>>);

impl AttributeChanges {
    /// Converts the dict `values`. `argument` is its name in error messages.
    pub fn new(argument: &str, values: BTreeMap<String, Object<'_>>) -> Result<Self> {
        let mut changes = BTreeMap::new();
        for (name, value) in values {
            let value = extract_attribute_value(&format!("{argument}[{name:?}]"), &value)?;
            changes.insert(name, value);
        }
        Ok(Self(changes))
    }

    pub fn apply(self, attributes: &mut Attributes) {
        for (name, value) in self.0 {
            match value {
                Some(value) => attributes.insert(name, value),
                None => attributes.remove(&name),
            };
        }
    }
}

fn extract_attribute_value(argument: &str, value: &Object<'_>) -> Result<Option<Value>> {
    if value.is_none() {
        return Ok(None);
    }
    if value.is_instance_of::<PyString>() {
        return Ok(Some(value.extract::<String>()?.into()));
    }
    let number: f64 = value
        .extract()
        .map_err(|_| wrong_type_error(argument, "text or a number", value.get_type()))?;
    if let Ok(integer) = value.extract::<i128>()
        && integer != number as i128
    {
        let cause = format!("{integer} has too many digits for a 64-bit float; store it as text");
        return Err(invalid_argument_error(argument, cause));
    }
    Ok(Some(number.into()))
}
