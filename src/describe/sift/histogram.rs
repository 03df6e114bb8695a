//! The 128-value SIFT descriptor of a window, and its rotations and reflections.

use std::f32::consts::TAU;

use super::gaussian_window::GaussianWindow;
use super::gradients::Gradients;
use crate::kernel::SimdLevel;
use crate::kernel::lanes::{AlignedF32x16, LANES, Lanes, SimdKernel};

pub(super) const ORIENTATION_BINS: usize = 8;
/// The number of cells along a window's side. The 16 cells fill one SIMD vector.
pub(crate) const CELLS_PER_SIDE: usize = 4;
pub(crate) const DESCRIPTOR_LENGTH: usize = ORIENTATION_BINS * LANES;
/// Bilinear interpolation gives weight to pixels up to this many cells from the window's center.
pub(super) const SUPPORT_RADIUS_IN_CELLS: f32 = 2.5;
/// Lowe's threshold, at which the values of a unit-length descriptor are clipped.
const MAX_NORMALIZED_VALUE: f32 = 0.2;
/// A window edge at a smaller sine to the image rows is treated as parallel and clips no row.
const MIN_EDGE_SINE: f32 = 1e-2;

/// For each orientation bin, the cells in row-major order.
pub(crate) type SiftDescriptor = [f32; DESCRIPTOR_LENGTH];

/// The rotated square that a descriptor covers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    /// A column and a row. Pixel centers have integer coordinates.
    pub center: [f32; 2],
    /// The side of a cell, in pixels.
    pub cell_size: f32,
    pub angle_turns: f32,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Normalization {
    /// Normalize, clip and normalize again.
    Lowe,
    /// The same, with a square root after clipping.
    RootSift,
}

/// Returns the descriptor of `window`: of unit length, or all zeros if it contains no gradient.
pub(crate) fn compute_descriptor(
    gradients: &Gradients,
    window: Window,
    normalization: Normalization,
) -> SiftDescriptor {
    SimdLevel::current().run(DescriptorKernel { gradients, window, normalization })
}

pub(super) struct DescriptorKernel<'a> {
    pub gradients: &'a Gradients,
    pub window: Window,
    pub normalization: Normalization,
}

impl SimdKernel for DescriptorKernel<'_> {
    type Output = SiftDescriptor;

    #[inline(always)]
    fn run<L: Lanes>(self) -> SiftDescriptor {
        normalize_descriptor(
            accumulate_gradients::<L>(self.gradients, self.window),
            self.normalization,
        )
    }
}

/// `bins` has one vector for each orientation bin, with one lane for each cell.
#[inline(always)]
pub(super) fn normalize_descriptor<L: Lanes>(
    mut bins: [L; ORIENTATION_BINS],
    normalization: Normalization,
) -> SiftDescriptor {
    normalize_length(&mut bins);
    for bin in &mut bins {
        *bin = bin.min(L::splat(MAX_NORMALIZED_VALUE));
        if normalization == Normalization::RootSift {
            *bin = bin.sqrt();
        }
    }
    normalize_length(&mut bins);
    let mut descriptor = [[0.0; LANES]; ORIENTATION_BINS];
    for (cells, bin) in descriptor.iter_mut().zip(bins) {
        *cells = bin.to_array();
    }
    bytemuck::cast(descriptor)
}

/// Distributes each gradient over cells and orientation bins by trilinear interpolation. Returns
/// one vector for each orientation bin, with one lane for each cell.
#[inline(always)]
fn accumulate_gradients<L: Lanes>(gradients: &Gradients, window: Window) -> [L; ORIENTATION_BINS] {
    let Window { center, cell_size, angle_turns } = window;
    let (sin, cos) = (TAU * angle_turns).sin_cos();
    let sigma = cell_size * CELLS_PER_SIDE as f32 / 2.0;
    let radius = SUPPORT_RADIUS_IN_CELLS * cell_size * (sin.abs() + cos.abs());
    let columns = GaussianWindow::new(center[0], sigma, radius, gradients.image_size);
    let rows = GaussianWindow::new(center[1], sigma, radius, gradients.image_size);
    // From here on, the rotation also converts pixels to cells.
    let sin = sin / cell_size;
    let cos = cos / cell_size;
    let cell_x = L::load(&std::array::from_fn(|lane| compute_cell_center(lane % CELLS_PER_SIDE)));
    let cell_y = L::load(&std::array::from_fn(|lane| compute_cell_center(lane / CELLS_PER_SIDE)));
    let zeros = L::splat(0.0);
    let ones = L::splat(1.0);
    // Adjacent pixels usually share a bin. Separate sums for even and odd columns shorten the
    // dependency chain.
    let mut sums_by_parity = [[AlignedF32x16::default(); ORIENTATION_BINS]; 2];
    for row in rows.support {
        // The window coordinates of the row's column 0.
        let row_offset = row as f32 - center[1];
        let origin_x = row_offset * sin - center[0] * cos;
        let origin_y = row_offset * cos + center[0] * sin;

        // Clip the row to the rotated window.
        let mut start_column = columns.support.start as f32;
        let mut end_column = columns.support.end as f32;
        for (origin, slope) in [(origin_x, cos), (origin_y, -sin)] {
            if slope.abs() * cell_size > MIN_EDGE_SINE {
                let center_column = -origin / slope;
                let half_width = SUPPORT_RADIUS_IN_CELLS / slope.abs();
                start_column = start_column.max(center_column - half_width);
                end_column = end_column.min(center_column + half_width + 1.0);
            }
        }

        let x = L::splat(origin_x) - cell_x;
        let y = L::splat(origin_y) - cell_y;
        let row_weight = rows.weights[row];
        for gradient in gradients.get_row_span(row, start_column as usize..end_column as usize) {
            let column = L::splat(gradient.column as i32 as f32);
            let weight_x = (ones - (x + column * L::splat(cos)).abs()).max(zeros);
            let weight_y = (ones - (y - column * L::splat(sin)).abs()).max(zeros);
            let window_weight = row_weight * columns.weights[gradient.column as usize];
            let cell_weights = weight_x * weight_y * L::splat(window_weight * gradient.weight);
            // The relative angle in bins, as 16.16 fixed point. Adding two turns keeps it positive.
            let relative_angle = gradient.angle_turns + (2.0 - angle_turns);
            let fixed_point_bin = (relative_angle * (ORIENTATION_BINS << 16) as f32) as u32;
            let lower_bin = fixed_point_bin as usize >> 16;
            let upper_weights =
                cell_weights * L::splat(f32::from(fixed_point_bin as u16) / 65_536.0);
            let lower_weights = cell_weights - upper_weights;
            let sums = &mut sums_by_parity[gradient.column as usize % 2];
            for (bin, weights) in [(lower_bin, lower_weights), (lower_bin + 1, upper_weights)] {
                let sum = &mut sums[bin % ORIENTATION_BINS].0;
                *sum = (L::load(sum) + weights).to_array();
            }
        }
    }
    let mut bins = [zeros; ORIENTATION_BINS];
    for (index, bin) in bins.iter_mut().enumerate() {
        *bin = L::load(&sums_by_parity[0][index].0) + L::load(&sums_by_parity[1][index].0);
    }
    bins
}

#[inline(always)]
fn normalize_length<L: Lanes>(bins: &mut [L; ORIENTATION_BINS]) {
    let mut squares = L::splat(0.0);
    for &bin in bins.iter() {
        squares = squares + bin * bin;
    }
    let scale = L::splat(squares.sum().max(f32::MIN_POSITIVE).sqrt().recip());
    for bin in bins {
        *bin = *bin * scale;
    }
}

/// Returns the offset of a cell's center from the window's center along one axis, in cells.
#[inline(always)]
fn compute_cell_center(cell_index: usize) -> f32 {
    cell_index as f32 - (CELLS_PER_SIDE - 1) as f32 / 2.0
}

/// Returns the descriptor of the same window rotated by a further 90 degrees.
pub(crate) fn rotate_quarter_turn(descriptor: &SiftDescriptor) -> SiftDescriptor {
    permute_values(descriptor, |bin, row, column| {
        [bin + ORIENTATION_BINS / 4, column, CELLS_PER_SIDE - 1 - row]
    })
}

/// Reflects a descriptor about its window's x axis if its centroid has a negative y coordinate.
pub(super) fn canonicalize_mirror(descriptor: &SiftDescriptor) -> SiftDescriptor {
    let y_moment: f32 = descriptor
        .iter()
        .enumerate()
        .map(|(index, value)| value * compute_cell_center(index % LANES / CELLS_PER_SIDE))
        .sum();
    if y_moment >= 0.0 {
        return *descriptor;
    }
    permute_values(descriptor, |bin, row, column| {
        [ORIENTATION_BINS - bin, CELLS_PER_SIDE - 1 - row, column]
    })
}

/// `locate_source` maps each output's orientation bin, row and column to those of its input.
fn permute_values(
    descriptor: &SiftDescriptor,
    locate_source: impl Fn(usize, usize, usize) -> [usize; 3],
) -> SiftDescriptor {
    std::array::from_fn(|index| {
        let [bin, row, column] =
            locate_source(index / LANES, index % LANES / CELLS_PER_SIDE, index % CELLS_PER_SIDE);
        descriptor[bin % ORIENTATION_BINS * LANES + row * CELLS_PER_SIDE + column]
    })
}
