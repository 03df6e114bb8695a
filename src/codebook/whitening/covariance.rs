//! The mean and covariance of samples, in parallel and independently of the number of threads.

use bytemuck::cast_slice_mut;
use faer::Mat;
use ndarray::{Array1, ArrayView1};
use rayon::prelude::*;

use crate::kernel::SimdLevel;
use crate::kernel::product::{PANEL_WIDTH, PanelRow, multiply_panel};

/// The samples whose products are summed in single precision.
pub(super) const SAMPLES_PER_CHUNK: usize = 512;
/// The memory for the products of the chunks that are multiplied at the same time.
const MAX_BUFFER_BYTES: usize = 64 << 20;

pub(super) fn compute_mean(rows: &[ArrayView1<f32>]) -> Vec<f32> {
    let zeros = Array1::<f64>::zeros(rows[0].len());
    let chunk_sums = rows.par_chunks(SAMPLES_PER_CHUNK).map(|rows| {
        let mut sum = zeros.clone();
        rows.iter().for_each(|row| sum.zip_mut_with(row, |sum, &value| *sum += f64::from(value)));
        sum
    });
    // Added in order, so that the result does not depend on the number of threads.
    let sum = chunk_sums.collect::<Vec<_>>().into_iter().fold(zeros, |sum, chunk| sum + chunk);
    sum.iter().map(|sum| (sum / rows.len() as f64) as f32).collect()
}

/// Returns the maximum absolute deviation of any value from `mean`, or 1 if that is 0. Dividing by
/// it keeps the products of the covariance within single precision.
pub(super) fn compute_scale(rows: &[ArrayView1<f32>], mean: &[f32]) -> f64 {
    let row_maxima = rows.par_iter().map(|row| {
        let deviations =
            row.iter().zip(mean).map(|(&x, &mean)| (f64::from(x) - f64::from(mean)).abs());
        deviations.fold(0.0, f64::max)
    });
    let max_deviation = row_maxima.reduce(|| 0.0, f64::max);
    if max_deviation > 0.0 { max_deviation } else { 1.0 }
}

/// Returns the lower triangle of the covariance of the rows divided by `scale`.
pub(super) fn compute_covariance(rows: &[ArrayView1<f32>], mean: &[f32], scale: f64) -> Mat<f64> {
    let input_count = mean.len();
    let mut sums = vec![vec![[0f64; PANEL_WIDTH]; input_count]; input_count.div_ceil(PANEL_WIDTH)];
    let chunk_bytes = size_of_val(mean) * input_count.max(SAMPLES_PER_CHUNK);
    let concurrent_chunks = (MAX_BUFFER_BYTES / chunk_bytes).max(1);
    for rows in rows.chunks(concurrent_chunks * SAMPLES_PER_CHUNK) {
        let chunks = rows.par_chunks(SAMPLES_PER_CHUNK);
        let products: Vec<_> = chunks.map(|rows| compute_scatter(rows, mean, scale)).collect();
        // Added in order, so that the result does not depend on the number of threads.
        sums.par_iter_mut().enumerate().for_each(|(panel_index, sums)| {
            let sums: &mut [f64] = cast_slice_mut(&mut sums[panel_index * PANEL_WIDTH..]);
            for panels in &products {
                for (sum, &product) in sums.iter_mut().zip(panels[panel_index].as_flattened()) {
                    *sum += f64::from(product);
                }
            }
        });
    }
    Mat::from_fn(input_count, input_count, |i, j| {
        sums[j / PANEL_WIDTH][i][j % PANEL_WIDTH] / rows.len() as f64
    })
}

/// Returns each panel of columns of the scatter matrix of `rows`, from its diagonal down.
fn compute_scatter(rows: &[ArrayView1<f32>], mean: &[f32], scale: f64) -> Vec<Vec<PanelRow>> {
    let input_count = mean.len();
    let mut transposed = vec![0f32; input_count * rows.len()];
    for (sample, row) in rows.iter().enumerate() {
        for (input, (&value, &mean)) in row.iter().zip(mean).enumerate() {
            let centered = (f64::from(value) - f64::from(mean)) * scale.recip();
            transposed[input * rows.len() + sample] = centered as f32;
        }
    }
    let panels = (0..input_count.div_ceil(PANEL_WIDTH)).into_par_iter().map(|panel_index| {
        let lower_rows = &transposed[panel_index * PANEL_WIDTH * rows.len()..];
        let mut panel = vec![[0.0; PANEL_WIDTH]; rows.len()];
        for (column, values) in lower_rows.chunks(rows.len()).take(PANEL_WIDTH).enumerate() {
            panel.iter_mut().zip(values).for_each(|(row, &value)| row[column] = value);
        }
        let mut products = vec![[0.0; PANEL_WIDTH]; input_count - panel_index * PANEL_WIDTH];
        multiply_panel(SimdLevel::current(), lower_rows, &panel, &mut products);
        products
    });
    panels.collect()
}
