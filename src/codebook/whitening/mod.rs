//! PCA whitening.

mod covariance;

use bytemuck::cast_slice;
use bytes::Bytes;
use faer::{Mat, Side};
use ndarray::{Array2, ArrayView1, ArrayView2, Axis};
use rayon::prelude::*;

use super::options::{MAX_DIMENSIONS, MAX_INPUTS};
use crate::error::{Error, Result};
use crate::kernel::SimdLevel;
use crate::kernel::aligned::copy_aligned;
use crate::kernel::product::{PANEL_WIDTH, PanelRow, multiply_panel};
use crate::random::Random;
use covariance::{SAMPLES_PER_CHUNK, compute_covariance, compute_mean, compute_scale};

/// More samples than this do not improve the covariance.
const MAX_SAMPLES: usize = 65_536;
/// Added to every variance, as a fraction of the largest, so that rounding noise is not amplified.
const VARIANCE_FLOOR: f64 = 1e-6;
/// The rows that are centered and multiplied at a time, which stay in cache.
const CHUNK_ROWS: usize = 32;

/// An affine map onto the leading principal components, scaled to equal variance.
///
/// The components are then mixed by a random rotation. That changes no angle or distance, and
/// spreads each feature over all dimensions, which reduces the error of 8-bit quantization.
#[derive(Clone, Debug)]
pub struct Whitening {
    pub(super) input_count: usize,
    pub(super) dimensions: usize,
    /// `input_count` values of `f32`.
    pub(super) mean: Bytes,
    /// The `input_count` x `dimensions` matrix of `f32`, in panels of 64 columns.
    pub(super) panels: Bytes,
}

impl Whitening {
    /// Fits the rows of `samples`, and keeps up to `dimensions` components. A `strength` of 1 makes
    /// their variances equal, and 0 keeps their ratios.
    ///
    /// ```
    /// let samples = ndarray::array![[0.0, 1.0, 5.0], [2.0, 0.0, 4.0], [1.0, 3.0, 0.0]];
    /// let whitening = shapedb::codebook::Whitening::fit(samples.view(), 2, 1.0)?;
    /// assert_eq!(whitening.apply(samples.view())?.dim(), (3, 2));
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn fit(samples: ArrayView2<f32>, dimensions: usize, strength: f64) -> Result<Self> {
        SimdLevel::check_environment()?;
        check_fit_arguments(samples, dimensions, strength)?;
        let input_count = samples.ncols();
        let dimensions = dimensions.min(input_count);
        let mut random = Random::new(0);
        let mut permutation: Vec<_> = (0..samples.nrows()).collect();
        random.shuffle(&mut permutation);
        let rows: Vec<_> =
            permutation.iter().take(MAX_SAMPLES).map(|&index| samples.row(index)).collect();
        let mean = compute_mean(&rows);
        let components = compute_scaled_components(&rows, &mean, dimensions, strength)?;
        let rotation = Mat::from_fn(dimensions, dimensions, |_, _| random.normal()).qr();
        let panels = pack_panels(&(components * rotation.compute_Q()));
        if !panels.as_flattened().iter().all(|value| value.is_finite()) {
            let reason =
                "the variance of the features is too small for single precision; scale them up";
            return Err(Error::invalid("features", reason));
        }
        Ok(Self {
            input_count,
            dimensions,
            mean: copy_aligned(&mean),
            panels: copy_aligned(panels.as_flattened()),
        })
    }

    /// The length of an input feature.
    pub fn inputs(&self) -> usize {
        self.input_count
    }

    /// The length of a whitened feature.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// Whitens each row.
    pub fn apply(&self, features: ArrayView2<f32>) -> Result<Array2<f32>> {
        self.apply_from_row(features, 0)
    }

    /// Whitens each row. Error messages number the rows from `first_row`.
    pub(super) fn apply_from_row(
        &self,
        features: ArrayView2<f32>,
        first_row: usize,
    ) -> Result<Array2<f32>> {
        let mut whitened = Array2::zeros((features.nrows(), self.dimensions));
        self.apply_into(features, first_row, whitened.as_slice_mut().unwrap_or_default())?;
        Ok(whitened)
    }

    /// [`Whitening::apply_from_row`] into the row-major `output`.
    pub(super) fn apply_into(
        &self,
        features: ArrayView2<f32>,
        first_row: usize,
        output: &mut [f32],
    ) -> Result<()> {
        self.for_each_whitened_chunk(SimdLevel::current(), features, first_row, |row, values| {
            output[row * self.dimensions..][..values.len()].copy_from_slice(values);
        })
    }

    /// Calls `consume` for each chunk of rows, with the index of its first row and its whitened
    /// values in row-major order. Error messages number the rows from `first_row`.
    pub(super) fn for_each_whitened_chunk(
        &self,
        level: SimdLevel,
        features: ArrayView2<f32>,
        first_row: usize,
        mut consume: impl FnMut(usize, &mut [f32]),
    ) -> Result<()> {
        if features.ncols() != self.input_count {
            let reason = format!(
                "each feature has {} values, but the codebook takes {}",
                features.ncols(),
                self.input_count
            );
            return Err(Error::invalid("features", reason));
        }
        let mut centered = vec![0.0; CHUNK_ROWS * self.input_count];
        let mut products = [[0.0; PANEL_WIDTH]; CHUNK_ROWS];
        let mut whitened = vec![0.0; CHUNK_ROWS * self.dimensions];
        for (chunk_index, chunk) in features.axis_chunks_iter(Axis(0), CHUNK_ROWS).enumerate() {
            let chunk_start = chunk_index * CHUNK_ROWS;
            let centered = &mut centered[..chunk.len()];
            let whitened = &mut whitened[..chunk.nrows() * self.dimensions];
            let is_finite = level.vectorize(
                #[inline(always)]
                || {
                    self.subtract_mean(chunk, centered);
                    self.project(level, centered, &mut products[..chunk.nrows()], whitened);
                    are_all_finite(whitened)
                },
            );
            if !is_finite {
                check_finite(chunk, first_row + chunk_start)?;
                let rows = whitened.chunks(self.dimensions);
                let row = chunk_start + rows.take_while(|row| are_all_finite(row)).count();
                let reason = format!("feature {} is too large", first_row + row);
                return Err(Error::invalid("features", reason));
            }
            consume(chunk_start, whitened);
        }
        Ok(())
    }

    /// Multiplies `centered` with the matrix. `products` is scratch space of one panel row a feature.
    #[inline(always)]
    fn project(
        &self,
        level: SimdLevel,
        centered: &[f32],
        products: &mut [PanelRow],
        output: &mut [f32],
    ) {
        let panels: &[PanelRow] = cast_slice(&self.panels);
        for (panel_index, panel) in panels.chunks(self.input_count).enumerate() {
            multiply_panel(level, centered, panel, products);
            let first_column = panel_index * PANEL_WIDTH;
            let width = PANEL_WIDTH.min(self.dimensions - first_column);
            for (row, product) in output.chunks_mut(self.dimensions).zip(&*products) {
                row[first_column..][..width].copy_from_slice(&product[..width]);
            }
        }
    }

    /// Writes the centered `features` to the front of `output`, in row-major order.
    #[inline(always)]
    fn subtract_mean(&self, features: ArrayView2<f32>, output: &mut [f32]) {
        let mean: &[f32] = cast_slice(&self.mean);
        let features = features.as_standard_layout();
        let rows = features.as_slice().unwrap_or_default().chunks(self.input_count);
        for (output_row, row) in output.chunks_mut(self.input_count).zip(rows) {
            for ((centered, value), mean) in output_row.iter_mut().zip(row).zip(mean) {
                *centered = value - mean;
            }
        }
    }
}

#[inline(always)]
fn are_all_finite(values: &[f32]) -> bool {
    // A fold without an early exit vectorizes.
    values.iter().fold(true, |is_finite, value| is_finite & value.is_finite())
}

fn check_fit_arguments(samples: ArrayView2<f32>, dimensions: usize, strength: f64) -> Result<()> {
    let (sample_count, input_count) = samples.dim();
    if sample_count == 0 || !(1..=MAX_INPUTS).contains(&input_count) {
        let reason = format!(
            "training needs at least one feature of 1 to {MAX_INPUTS} values, but got \
             {sample_count} features of {input_count} values"
        );
        return Err(Error::invalid("features", reason));
    }
    if !(1..=MAX_DIMENSIONS).contains(&dimensions) {
        let reason = format!("dimensions is {dimensions}, but must be from 1 to {MAX_DIMENSIONS}");
        return Err(Error::invalid("whitening", reason));
    }
    if !(0.0..=1.0).contains(&strength) {
        let reason = format!("strength is {strength}, but must be from 0 to 1");
        return Err(Error::invalid("whitening", reason));
    }
    let chunks: Vec<_> = samples.axis_chunks_iter(Axis(0), SAMPLES_PER_CHUNK).collect();
    let results = chunks
        .par_iter()
        .enumerate()
        .map(|(index, chunk)| check_finite(chunk.view(), index * SAMPLES_PER_CHUNK));
    results.find_first(Result::is_err).unwrap_or(Ok(()))
}

/// Fails for the first row with a value that is not finite. Rows are numbered from `first_row`.
fn check_finite(features: ArrayView2<f32>, first_row: usize) -> Result<()> {
    for (index, row) in features.outer_iter().enumerate() {
        if !row.fold(true, |is_finite, value| is_finite & value.is_finite()) {
            let reason = format!("feature {} is not finite", first_row + index);
            return Err(Error::invalid("features", reason));
        }
    }
    Ok(())
}

/// Returns the leading eigenvectors of the covariance as columns, each divided by its standard
/// deviation to the power `strength`, relative to that of the first.
fn compute_scaled_components(
    rows: &[ArrayView1<f32>],
    mean: &[f32],
    dimensions: usize,
    strength: f64,
) -> Result<Mat<f64>> {
    let scale = compute_scale(rows, mean);
    let eigen =
        compute_covariance(rows, mean, scale).self_adjoint_eigen(Side::Lower).map_err(|_| {
            Error::invalid("features", "the eigendecomposition of the covariance did not converge")
        })?;
    // Eigenvalues are in ascending order.
    let last_index = mean.len() - 1;
    let max_variance = Some(eigen.S()[last_index]).filter(|&value| value > 0.0).unwrap_or(1.0);
    Ok(Mat::from_fn(mean.len(), dimensions, |input, rank| {
        let relative_variance =
            eigen.S()[last_index - rank].max(0.0) / max_variance + VARIANCE_FLOOR;
        let deviation = relative_variance.powf(strength / 2.0) * max_variance.sqrt() * scale;
        eigen.U()[(input, last_index - rank)] / deviation
    }))
}

/// Converts `matrix` to single precision, in panels whose unused columns are zero.
fn pack_panels(matrix: &Mat<f64>) -> Vec<PanelRow> {
    let row_count = matrix.nrows();
    let mut panels = vec![[0.0; PANEL_WIDTH]; matrix.ncols().div_ceil(PANEL_WIDTH) * row_count];
    for (row, column) in ndarray::indices((row_count, matrix.ncols())) {
        panels[column / PANEL_WIDTH * row_count + row][column % PANEL_WIDTH] =
            matrix[(row, column)] as f32;
    }
    panels
}
