//! SIFT of large windows, from gradients that are first pooled in square blocks of pixels.
//!
//! Each pixel is visited once for each image, and each window then reads only the blocks. The
//! blocks have twice SIFT's orientation bins, so they serve every rotation by a multiple of half a
//! bin with no further error.

use std::f32::consts::TAU;

use super::gradients::{GradientWeighting, compute_row_gradients};
use super::histogram::{CELLS_PER_SIDE, Normalization, ORIENTATION_BINS, SiftDescriptor, Window};
use super::histogram::{SUPPORT_RADIUS_IN_CELLS, normalize_descriptor};
use super::image::Image;
use crate::kernel::SimdLevel;
use crate::kernel::lanes::{AlignedF32x16, LANES, Lanes, SimdKernel};

/// The orientation bins of a block, which is also the number of rotations that it serves.
pub(crate) const BLOCK_ORIENTATION_BINS: usize = LANES;
/// The cells along a side, with a border that receives the weights outside the window.
const PADDED_CELLS_PER_SIDE: usize = CELLS_PER_SIDE + 2;

/// The orientation histograms of the blocks that have a gradient.
pub(crate) struct GradientBlocks {
    /// The angle of bin 0.
    reference_turns: f32,
    /// Each block's column and row, in pixels.
    centers: Vec<[f32; 2]>,
    histograms: Vec<AlignedF32x16>,
}

impl GradientBlocks {
    /// Pools the gradients of `image` in blocks whose side is `block_size` pixels. Their angles are
    /// measured from `reference_turns`, which is from 0 to 1.
    pub(super) fn compute(
        image: &Image,
        weighting: GradientWeighting,
        block_size: usize,
        reference_turns: f32,
    ) -> Self {
        let size = image.size;
        let mut blocks = Self { reference_turns, centers: Vec::new(), histograms: Vec::new() };
        let block_by_column: Vec<_> = (0..size).map(|column| column / block_size).collect();
        let mut strip = vec![AlignedF32x16::default(); size.div_ceil(block_size)];
        let mut weights = vec![0.0; size];
        let mut angles = vec![0.0; size];
        let spans = image.find_gradient_spans();
        for (strip_index, strip_spans) in spans.chunks(block_size).enumerate() {
            let rows = (strip_index * block_size..).zip(strip_spans);
            for (row, columns) in rows.filter(|(_, columns)| !columns.is_empty()) {
                let weights = &mut weights[columns.clone()];
                let angles = &mut angles[columns.clone()];
                compute_row_gradients(image, [columns.start, row], weighting, weights, angles);
                let pixels = block_by_column[columns.clone()].iter().zip(&*weights).zip(&*angles);
                for ((&block, &weight), &angle_turns) in pixels {
                    add_gradient(&mut strip[block], weight, angle_turns + (1.0 - reference_turns));
                }
            }
            for (block, histogram) in strip.iter_mut().enumerate() {
                if histogram.0.iter().fold(false, |is_used, &sum| is_used | (sum > 0.0)) {
                    let compute_center =
                        |index| (index * block_size) as f32 + (block_size - 1) as f32 / 2.0;
                    blocks.centers.push([block, strip_index].map(compute_center));
                    blocks.histograms.push(std::mem::take(histogram));
                }
            }
        }
        blocks
    }

    /// Returns the descriptor of `window`, whose angle must differ from the reference angle by a
    /// whole number of the blocks' bins.
    pub(crate) fn compute_descriptor(
        &self,
        window: Window,
        normalization: Normalization,
    ) -> SiftDescriptor {
        SimdLevel::current().run(BlockKernel { blocks: self, window, normalization })
    }
}

/// Divides `weight` between the two bins nearest to `angle_turns`, which is not negative.
#[inline(always)]
fn add_gradient(histogram: &mut AlignedF32x16, weight: f32, angle_turns: f32) {
    let fixed_point_bin = (angle_turns * (BLOCK_ORIENTATION_BINS << 16) as f32) as i32 as u32;
    let lower_bin = fixed_point_bin as usize >> 16;
    let upper_weight = weight * (f32::from(fixed_point_bin as u16) / 65_536.0);
    histogram.0[lower_bin % BLOCK_ORIENTATION_BINS] += weight - upper_weight;
    histogram.0[(lower_bin + 1) % BLOCK_ORIENTATION_BINS] += upper_weight;
}

struct BlockKernel<'a> {
    blocks: &'a GradientBlocks,
    window: Window,
    normalization: Normalization,
}

impl SimdKernel for BlockKernel<'_> {
    type Output = SiftDescriptor;

    #[inline(always)]
    fn run<L: Lanes>(self) -> SiftDescriptor {
        let cells = accumulate_blocks::<L>(self.blocks, self.window);
        let relative_turns = self.window.angle_turns - self.blocks.reference_turns;
        let first_bin = (relative_turns * BLOCK_ORIENTATION_BINS as f32).round() as usize;
        let mut bins = [L::splat(0.0); ORIENTATION_BINS];
        for (index, bin) in bins.iter_mut().enumerate() {
            let center_bin = first_bin + 2 * index + BLOCK_ORIENTATION_BINS;
            *bin = L::load(&std::array::from_fn(|cell| {
                let sums = &cells[cell / CELLS_PER_SIDE + 1][cell % CELLS_PER_SIDE + 1].0;
                let [lower, center, upper] = [center_bin - 1, center_bin, center_bin + 1];
                sums[center % LANES] + 0.5 * (sums[lower % LANES] + sums[upper % LANES])
            }));
        }
        normalize_descriptor(bins, self.normalization)
    }
}

/// Distributes each block's histogram over the padded cells by bilinear interpolation.
#[inline(always)]
fn accumulate_blocks<L: Lanes>(
    blocks: &GradientBlocks,
    window: Window,
) -> [[AlignedF32x16; PADDED_CELLS_PER_SIDE]; PADDED_CELLS_PER_SIDE] {
    let (sin, cos) = (TAU * window.angle_turns).sin_cos();
    let mut cells = [[AlignedF32x16::default(); PADDED_CELLS_PER_SIDE]; PADDED_CELLS_PER_SIDE];
    let inverse_cell_size = window.cell_size.recip();
    for (center, histogram) in blocks.centers.iter().zip(&blocks.histograms) {
        let offset_x = (center[0] - window.center[0]) * inverse_cell_size;
        let offset_y = (center[1] - window.center[1]) * inverse_cell_size;
        // In cells, from the center of the first padding cell.
        let x = offset_x * cos + offset_y * sin + SUPPORT_RADIUS_IN_CELLS;
        let y = offset_y * cos - offset_x * sin + SUPPORT_RADIUS_IN_CELLS;
        let support = 0.0..2.0 * SUPPORT_RADIUS_IN_CELLS;
        if !(support.contains(&x) && support.contains(&y)) {
            continue;
        }
        let squared_distance = offset_x * offset_x + offset_y * offset_y;
        let sums = L::load(&histogram.0) * L::splat(approximate_window_weight(squared_distance));
        let column = x as i32;
        let row = y as i32;
        let next_row_sums = sums * L::splat(y - row as f32);
        for (row, sums) in [(row, sums - next_row_sums), (row + 1, next_row_sums)] {
            let next_column_sums = sums * L::splat(x - column as f32);
            for (column, sums) in
                [(column, sums - next_column_sums), (column + 1, next_column_sums)]
            {
                let cell = &mut cells[row as usize][column as usize].0;
                *cell = (L::load(cell) + sums).to_array();
            }
        }
    }
    cells
}

/// Approximates SIFT's Gaussian window, whose standard deviation is 2 cells, by `(1 - x / 16)^16`.
#[inline(always)]
fn approximate_window_weight(squared_distance_in_cells: f32) -> f32 {
    let base = 1.0 - squared_distance_in_cells / (8.0 * 16.0);
    (0..4).fold(base, |power, _| power * power)
}
