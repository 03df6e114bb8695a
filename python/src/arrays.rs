//! NumPy arrays and nested lists, checked by type and shape.

use numpy::ndarray::{Array2, ArrayView2};
use numpy::prelude::*;
use numpy::{Element, PyArray2, PyArrayDyn, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyList, PyTuple};

use crate::errors::{Result, invalid_argument_error, wrong_type_error};
use crate::imports::import_cached;

/// Any Python object.
pub type Object<'py> = Bound<'py, PyAny>;

/// In an expected shape, an axis of any length.
pub const ANY_LENGTH: usize = 0;

/// The maximum number of axes of an array argument; `frames` has three.
const MAX_DIMENSIONS: usize = 3;

/// Whether `value` is a masked array with a masked entry, or a list or tuple that has one within
/// `depth` levels. `numpy.asarray` would discard the mask.
pub fn has_masked_entries(value: &Object<'_>, depth: usize) -> PyResult<bool> {
    static IS_MASKED: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        for item in value.try_iter()?.take_while(|_| depth > 0) {
            if has_masked_entries(&item?, depth - 1)? {
                return Ok(true);
            }
        }
    } else if value.is_instance_of::<PyUntypedArray>()
        && !value.is_exact_instance_of::<PyUntypedArray>()
        && value.hasattr("mask")?
    {
        let is_masked = import_cached(value.py(), &IS_MASKED, "numpy.ma", "is_masked")?;
        return is_masked.call1((value,))?.is_truthy();
    }
    Ok(false)
}

/// Converts argument `name` to an array of integers or floats, keeping its dtype.
pub fn extract_numeric_array<'py>(
    name: &str,
    value: &Object<'py>,
) -> Result<Bound<'py, PyUntypedArray>> {
    static AS_ARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let array = match value.cast_exact::<PyUntypedArray>() {
        Ok(array) => array.clone(),
        Err(_) if has_masked_entries(value, MAX_DIMENSIONS)? => {
            return Err(invalid_argument_error(
                name,
                "the array has masked entries; remove or fill them first",
            ));
        }
        Err(_) => {
            let as_array = import_cached(value.py(), &AS_ARRAY, "numpy", "asarray")?;
            let converted = as_array.call1((value,));
            let converted =
                converted.map_err(|error| invalid_argument_error(name, error.value(value.py())))?;
            converted.cast_into().map_err(PyErr::from)?
        }
    };
    match array.dtype().kind() {
        b'i' | b'u' | b'f' => Ok(array),
        _ if array.ndim() == 0 => {
            Err(wrong_type_error(name, "an array of numbers", value.get_type()))
        }
        _ => Err(wrong_type_error(
            name,
            "an array of numbers",
            format!("an array of {}", array.dtype()),
        )),
    }
}

/// Checks that each axis has the length in `expected_shape`, which may be [`ANY_LENGTH`].
pub fn check_shape(
    name: &str,
    array: &Bound<'_, PyUntypedArray>,
    expected_shape: &[usize],
) -> Result<()> {
    let shape = array.shape();
    if matches_shape(shape, expected_shape) {
        return Ok(());
    }
    let expected = expected_shape.iter().map(format_axis_length).collect::<Vec<_>>().join(", ");
    Err(invalid_argument_error(name, format!("the shape must be [{expected}], not {shape:?}")))
}

fn matches_shape(shape: &[usize], expected_shape: &[usize]) -> bool {
    // An empty list has shape [0], whatever the shape of its rows would be.
    if shape == [0] && expected_shape[0] == ANY_LENGTH {
        return true;
    }
    let mut lengths = shape.iter().zip(expected_shape);
    shape.len() == expected_shape.len()
        && lengths.all(|(&actual, &expected)| expected == ANY_LENGTH || expected == actual)
}

fn format_axis_length(&length: &usize) -> String {
    if length == ANY_LENGTH { "any".to_owned() } else { length.to_string() }
}

/// Passes the elements to `read`, or returns `None` unless `array` is C-contiguous with dtype `T`.
pub fn with_slice<T: Element, R>(array: &Object<'_>, read: impl FnOnce(&[T]) -> R) -> Option<R> {
    let array = array.cast::<PyArrayDyn<T>>().ok().filter(|array| array.is_c_contiguous())?;
    array.try_readonly().ok()?.as_slice().ok().map(read)
}

/// Copies the elements in row-major order, converted to the floating-point type `T`.
pub fn copy_values<T: Element + Copy>(array: &Bound<'_, PyUntypedArray>) -> Result<Vec<T>> {
    if let Some(values) = with_slice(array, <[T]>::to_vec) {
        return Ok(values);
    }
    let converted = array.call_method1("astype", (numpy::dtype::<T>(array.py()), "C"))?;
    with_slice(&converted, <[T]>::to_vec)
        .ok_or_else(|| invalid_argument_error("array", "the converted array cannot be borrowed"))
}

/// Returns the elements of argument `name` in row-major order, after checking its shape.
pub fn extract_floats<T: Element + Copy>(
    name: &str,
    value: &Object<'_>,
    expected_shape: &[usize],
) -> Result<Vec<T>> {
    let array = extract_numeric_array(name, value)?;
    check_shape(name, &array, expected_shape)?;
    copy_values(&array)
}

/// Extracts an array of shape `[any, 3]`.
pub fn extract_points(name: &str, value: &Object<'_>) -> Result<Vec<[f64; 3]>> {
    Ok(extract_floats(name, value, &[ANY_LENGTH, 3])?.as_chunks().0.to_vec())
}

/// Extracts an array of shape `[3]`.
pub fn extract_point(name: &str, value: &Object<'_>) -> Result<[f64; 3]> {
    Ok(extract_floats(name, value, &[3])?.as_chunks().0[0])
}

/// Passes `value` to `read` as a matrix with one feature a row, without copying it if it is already
/// a C-contiguous float32 array.
pub fn with_matrix<T>(
    name: &str,
    value: &Object<'_>,
    read: impl FnOnce(ArrayView2<'_, f32>) -> Result<T>,
) -> Result<T> {
    let array = extract_numeric_array(name, value)?;
    let borrowed = array.cast::<PyArray2<f32>>().ok().and_then(|array| array.try_readonly().ok());
    match borrowed.filter(|array| array.is_c_contiguous() && array.as_slice().is_ok()) {
        Some(array) => read(array.as_array()),
        None => read(extract_matrix(name, &array)?.view()),
    }
}

/// Copies a two-dimensional array with one feature in each row.
pub fn extract_matrix(name: &str, value: &Object<'_>) -> Result<Array2<f32>> {
    let array = extract_numeric_array(name, value)?;
    check_shape(name, &array, &[ANY_LENGTH, ANY_LENGTH])?;
    let shape = [array.shape()[0], array.shape().get(1).copied().unwrap_or(0)];
    Array2::from_shape_vec(shape, copy_values(&array)?)
        .map_err(|error| invalid_argument_error(name, error))
}

/// Converts an element of argument `name`, if the conversion is exact.
pub fn convert_to_u32(name: &str, value: f64) -> Result<u32> {
    let integer = value as u32;
    if f64::from(integer) != value {
        return Err(invalid_argument_error(
            name,
            format!("{value} is not an integer from 0 to 2^32 - 1"),
        ));
    }
    Ok(integer)
}

/// [`extract_floats`] for an array whose elements must be integers in the range of `u32`.
pub fn extract_indices(
    name: &str,
    value: &Object<'_>,
    expected_shape: &[usize],
) -> Result<Vec<u32>> {
    extract_floats(name, value, expected_shape)?
        .into_iter()
        .map(|value| convert_to_u32(name, value))
        .collect()
}

/// Moves `values`, which are in row-major order, into a NumPy array.
pub fn to_array<'py, T: Element + Copy>(
    py: Python<'py>,
    values: Vec<T>,
    shape: &[usize],
) -> Result<Object<'py>> {
    Ok(values.into_pyarray(py).reshape(shape)?.into_any())
}

/// Moves `rows` into a NumPy array of shape `[rows, 3]`.
pub fn to_rows<T: Element + Copy>(py: Python<'_>, rows: Vec<[T; 3]>) -> Result<Object<'_>> {
    let row_count = rows.len();
    to_array(py, rows.into_flattened(), &[row_count, 3])
}
