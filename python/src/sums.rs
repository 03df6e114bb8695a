//! Histograms of codes, which Python calls sums.

use numpy::prelude::*;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use shapedb::Histogram;

use crate::arrays::{ANY_LENGTH, Object, extract_indices, to_array};
use crate::errors::Result;
use crate::pickling::{Reduced, reduce_to_method};

/// A histogram that counts how often each bit is set in the features of a model or a region.
///
/// `Sum(counts)` creates one from a count for every bit. Any sum can be a query.
#[pyclass(frozen, eq, module = "shapedb")]
#[derive(PartialEq)]
pub struct Sum {
    pub histogram: Histogram,
    pub bit_count: u32,
}

#[pymethods]
impl Sum {
    #[new]
    #[pyo3(signature = (counts, *, channel=None))]
    fn new(counts: &Object<'_>, channel: Option<&str>) -> Result<Self> {
        let counts = extract_indices("counts", counts, &[ANY_LENGTH])?;
        let bit_count = counts.len() as u32;
        let histogram = Histogram::from_counts((0..).zip(counts))?;
        Ok(Self { histogram: assign_channel(histogram, channel), bit_count })
    }

    /// The bits that are set, ascending.
    #[getter]
    fn bits<'py>(&self, py: Python<'py>) -> Object<'py> {
        Vec::from_iter(self.histogram.bins().iter().map(|&(bit, _)| bit))
            .into_pyarray(py)
            .into_any()
    }

    /// The count of each of those bits.
    #[getter]
    fn counts<'py>(&self, py: Python<'py>) -> Object<'py> {
        Vec::from_iter(self.histogram.bins().iter().map(|&(_, count)| count))
            .into_pyarray(py)
            .into_any()
    }

    /// The name of its channel, or None for the first.
    #[getter]
    fn channel(&self) -> Option<&str> {
        self.histogram.channel()
    }

    /// A count for every bit of the channel.
    fn to_dense<'py>(&self, py: Python<'py>) -> Object<'py> {
        self.histogram.to_dense(self.bit_count).into_pyarray(py).into_any()
    }

    /// A `scipy.sparse.csr_array` of one row.
    fn to_scipy<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        Sums { histograms: vec![self.histogram.clone()], bit_count: self.bit_count }.to_scipy(py)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<Reduced<'py>> {
        let codebook_id = self.histogram.codebook_id();
        let arguments =
            (self.bits(py), self.counts(py), self.bit_count, self.channel(), codebook_id);
        reduce_to_method::<Self>(py, "_restore", arguments)
    }

    #[staticmethod]
    fn _restore(
        bits: &Object<'_>,
        counts: &Object<'_>,
        bit_count: u32,
        channel: Option<&str>,
        codebook_id: Option<u64>,
    ) -> Result<Self> {
        let bits = extract_indices("bits", bits, &[ANY_LENGTH])?;
        let counts = extract_indices("counts", counts, &[ANY_LENGTH])?;
        let bins = bits.into_iter().zip(counts);
        let histogram = Histogram::from_counts(bins)?.with_codebook_id(codebook_id);
        Ok(Self { histogram: assign_channel(histogram, channel), bit_count })
    }

    fn __repr__(&self) -> String {
        format!("<Sum with {} of {} bits set>", self.histogram.bins().len(), self.bit_count)
    }
}

fn assign_channel(histogram: Histogram, channel: Option<&str>) -> Histogram {
    match channel {
        Some(name) => histogram.with_channel(name),
        None => histogram,
    }
}

/// A sequence of sums in one channel.
#[pyclass(frozen, sequence, module = "shapedb")]
pub struct Sums {
    pub histograms: Vec<Histogram>,
    pub bit_count: u32,
}

#[pymethods]
impl Sums {
    /// The counts, `[sums, bits]`.
    fn to_dense<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        let shape = [self.histograms.len(), self.bit_count as usize];
        // NumPy raises MemoryError where Rust would abort.
        let dense = py.import("numpy")?.call_method1("zeros", (shape, "uint32"))?;
        let dense = dense.cast_into::<numpy::PyArray2<u32>>().map_err(PyErr::from)?;
        for (mut row, sum) in
            dense.readwrite().as_array_mut().outer_iter_mut().zip(&self.histograms)
        {
            sum.bins().iter().for_each(|&(bit, count)| row[bit as usize] = count);
        }
        Ok(dense.into_any())
    }

    /// The counts as a `scipy.sparse.csr_array`, `[sums, bits]`.
    fn to_scipy<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        let mut row_offsets = vec![0];
        let mut bits = Vec::new();
        let mut counts = Vec::new();
        for sum in &self.histograms {
            bits.extend(sum.bins().iter().map(|&(bit, _)| i64::from(bit)));
            counts.extend(sum.bins().iter().map(|&(_, count)| count));
            row_offsets.push(bits.len() as i64);
        }
        let row_offsets = to_array(py, row_offsets, &[self.histograms.len() + 1])?;
        let csr_arrays = (counts.into_pyarray(py), bits.into_pyarray(py), row_offsets);
        let shape = (self.histograms.len(), self.bit_count);
        Ok(py.import("scipy.sparse")?.call_method1("csr_array", (csr_arrays, shape))?)
    }

    fn __len__(&self) -> usize {
        self.histograms.len()
    }

    fn __getitem__(&self, index: isize) -> PyResult<Sum> {
        let offset = if index < 0 {
            self.histograms.len().wrapping_add_signed(index)
        } else {
            index as usize
        };
        let Some(sum) = self.histograms.get(offset) else {
            let message =
                format!("index {index} is out of range for {} sums", self.histograms.len());
            return Err(PyIndexError::new_err(message));
        };
        Ok(Sum { histogram: sum.clone(), bit_count: self.bit_count })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<Reduced<'py>> {
        let sums = self
            .histograms
            .iter()
            .map(|sum| Sum { histogram: sum.clone(), bit_count: self.bit_count });
        reduce_to_method::<Self>(py, "_restore", (Vec::from_iter(sums), self.bit_count))
    }

    #[staticmethod]
    fn _restore(sums: Vec<Py<Sum>>, bit_count: u32) -> Self {
        Self { histograms: sums.iter().map(|sum| sum.get().histogram.clone()).collect(), bit_count }
    }

    fn __repr__(&self) -> String {
        format!("<{} sums of {} bits>", self.histograms.len(), self.bit_count)
    }
}
