//! A model's codes with their anchors.

use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyList, PyTuple};
use rayon::prelude::*;
use shapedb::{Anchor, Anchors, Encoded, SparseCodes};

use crate::anchors::extract_anchors;
use crate::arrays::{
    ANY_LENGTH, Object, check_shape, extract_floats, extract_numeric_array, to_array, to_rows,
};
use crate::arrays::{convert_to_u32, copy_values, has_masked_entries, with_slice};
use crate::errors::{Result, invalid_argument_error};
use crate::pickling::{Reduced, reduce_with_keywords};
use crate::threads::run_without_gil;

/// A model's features in one channel: a code for each and, optionally, its position.
///
/// `codes` holds bit positions, `[features, k]`, with -1 or a masked entry where a code is
/// shorter; lists may differ in length. `positions` and `normals` are `[features, 3]`, `radii` is
/// `[features]` and `frames` is `[features, 3, 3]`.
#[pyclass(frozen, module = "shapedb")]
pub struct Codes(pub Encoded);

#[pymethods]
impl Codes {
    #[new]
    #[pyo3(signature = (codes, positions=None, *, radii=None, normals=None, frames=None))]
    pub fn new(
        codes: &Object<'_>,
        positions: Option<&Object<'_>>,
        radii: Option<&Object<'_>>,
        normals: Option<&Object<'_>>,
        frames: Option<&Object<'_>>,
    ) -> Result<Self> {
        let anchors = extract_anchors(positions, radii, normals, frames)?;
        if let (Ok(existing), None) = (codes.cast::<Self>(), &anchors) {
            return Ok(Self(existing.get().0.clone()));
        }
        let codes = extract_sparse_codes("codes", codes)?;
        match anchors.as_ref().map(Anchors::len).filter(|&count| count != codes.len()) {
            Some(count) => Err(invalid_argument_error(
                "positions",
                format!("{count} rows for {} codes", codes.len()),
            )),
            None => Ok(Self(Encoded::new(codes, anchors)?)),
        }
    }

    /// The bit positions, `[features, k]`: ascending in each row, then -1.
    #[getter]
    fn codes<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        to_padded(py, self.0.codes())
    }

    /// The position of each feature, or None.
    #[getter]
    fn positions<'py>(&self, py: Python<'py>) -> Result<Option<Object<'py>>> {
        self.collect_anchor_field(|anchor| Some(anchor.position))
            .map(|rows| to_rows(py, rows))
            .transpose()
    }

    /// The radius of each feature's support, or None.
    #[getter]
    fn radii<'py>(&self, py: Python<'py>) -> Option<Object<'py>> {
        self.collect_anchor_field(|anchor| anchor.radius)
            .map(|radii| radii.into_pyarray(py).into_any())
    }

    /// The surface's normal at each feature, or None.
    #[getter]
    fn normals<'py>(&self, py: Python<'py>) -> Result<Option<Object<'py>>> {
        self.collect_anchor_field(|anchor| anchor.normal).map(|rows| to_rows(py, rows)).transpose()
    }

    /// Each feature's local reference frame, one axis in each row, or None.
    #[getter]
    fn frames<'py>(&self, py: Python<'py>) -> Result<Option<Object<'py>>> {
        let frames = self.collect_anchor_field(|anchor| anchor.frame);
        let shape = [self.__len__(), 3, 3];
        frames
            .map(|frames| to_array(py, frames.into_flattened().into_flattened(), &shape))
            .transpose()
    }

    /// Returns the indices of the features in `region`.
    fn select<'py>(&self, region: &Bound<'py, crate::region::Region>) -> Result<Object<'py>> {
        Ok(self.0.select(&region.get().0)?.into_pyarray(region.py()).into_any())
    }

    fn __len__(&self) -> usize {
        self.0.codes().len()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<Reduced<'py>> {
        let arguments = (self.codes(py)?, self.positions(py)?);
        let mut keywords = Vec::new();
        // Without features, the getters cannot tell which of these fields are present.
        if self.__len__() > 0 {
            keywords.push(("radii", self.radii(py)));
            keywords.push(("normals", self.normals(py)?));
            keywords.push(("frames", self.frames(py)?));
        }
        reduce_with_keywords(
            py.get_type::<Self>().into_any(),
            arguments,
            &keywords.into_py_dict(py)?,
        )
    }

    fn __repr__(&self) -> String {
        let preposition = if self.0.anchors().is_some() { "with" } else { "without" };
        format!("<Codes of {} features, {preposition} positions>", self.__len__())
    }
}

impl Codes {
    /// Returns one field of every anchor, or `None` if the anchors lack that field.
    fn collect_anchor_field<T>(&self, get_field: impl Fn(Anchor) -> Option<T>) -> Option<Vec<T>> {
        self.0.anchors()?.iter().map(get_field).collect()
    }
}

/// Converts argument `name`: a `Codes`, a padded array, or a list of rows of any lengths.
pub fn extract_sparse_codes(name: &str, value: &Object<'_>) -> Result<SparseCodes> {
    if let Ok(existing) = value.cast::<Codes>() {
        return Ok(existing.get().0.codes().clone());
    }
    let value = &fill_masked_bits(value)?;
    match extract_numeric_array(name, value) {
        Err(_) if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() => {
            convert_ragged_rows(name, value)
        }
        array => convert_padded_array(name, &array?),
    }
}

fn convert_ragged_rows(name: &str, rows: &Object<'_>) -> Result<SparseCodes> {
    let mut codes = SparseCodes::new();
    for row in rows.try_iter()? {
        let row = extract_floats(name, &fill_masked_bits(&row?)?, &[ANY_LENGTH])?;
        codes.push(&collect_bits(name, row)?)?;
    }
    Ok(codes)
}

fn convert_padded_array(name: &str, array: &Bound<'_, PyUntypedArray>) -> Result<SparseCodes> {
    check_shape(name, array, &[ANY_LENGTH, ANY_LENGTH])?;
    let width = array.shape().get(1).copied().unwrap_or(0);
    // Contiguous arrays of the common integer types are read without a conversion to f64.
    let fast_path_result = match (array.dtype().kind(), array.dtype().itemsize()) {
        (b'i', 8) => with_slice(array, |bits: &[i64]| SparseCodes::from_padded(bits, width)),
        (b'i', 4) => with_slice(array, |bits: &[i32]| SparseCodes::from_padded(bits, width)),
        (b'u', 4) => with_slice(array, |bits: &[u32]| SparseCodes::from_padded(bits, width)),
        (b'i', 2) => with_slice(array, |bits: &[i16]| SparseCodes::from_padded(bits, width)),
        (b'u', 2) => with_slice(array, |bits: &[u16]| SparseCodes::from_padded(bits, width)),
        _ => None,
    };
    if let Some(codes) = fast_path_result.filter(|_| width > 0) {
        return Ok(codes?);
    }
    let values: Vec<f64> = copy_values(array)?;
    let mut codes = SparseCodes::new();
    for row_index in 0..array.shape()[0] {
        let row = &values[row_index * width..][..width];
        codes.push(&collect_bits(name, row.iter().copied())?)?;
    }
    Ok(codes)
}

/// Replaces the masked entries of a masked array of numbers with the padding value, -1.
fn fill_masked_bits<'py>(codes: &Object<'py>) -> Result<Object<'py>> {
    if !has_masked_entries(codes, 0)? {
        return Ok(codes.clone());
    }
    extract_numeric_array("codes", &codes.getattr("data")?)?;
    // Unsigned types cannot hold -1.
    Ok(codes.call_method1("astype", ("float64",))?.call_method1("filled", (-1,))?)
}

/// Returns the bit positions in `row`, without its padding.
fn collect_bits(name: &str, row: impl IntoIterator<Item = f64>) -> Result<Vec<u32>> {
    row.into_iter().filter(|&bit| bit != -1.0).map(|bit| convert_to_u32(name, bit)).collect()
}

/// Returns an int64 array with one code in each row, padded with -1 to the longest code.
pub fn to_padded<'py>(py: Python<'py>, codes: &SparseCodes) -> Result<Object<'py>> {
    /// Fewer rows are padded faster than another thread wakes.
    const MIN_JOB_ROWS: usize = 16_384;
    let (padded, width) = run_without_gil(py, || {
        let row_indices = (0..codes.len()).into_par_iter().with_min_len(MIN_JOB_ROWS);
        let lengths = row_indices.map(|index| codes.get(index).unwrap_or_default().len());
        let width = lengths.max().unwrap_or(0);
        let mut padded = vec![0i64; codes.len() * width];
        let rows = padded.par_chunks_mut(width.max(1)).with_min_len(MIN_JOB_ROWS);
        rows.enumerate().for_each(|(index, row)| {
            let code = codes.get(index).unwrap_or_default();
            let bits = code.iter().map(|&bit| i64::from(bit)).chain(std::iter::repeat(-1));
            row.iter_mut().zip(bits).for_each(|(slot, bit)| *slot = bit);
        });
        Ok((padded, width))
    })?;
    to_array(py, padded, &[codes.len(), width])
}
