//! The gradients of a depth image, stored sparsely because most of the image is background.

use std::f32::consts::TAU;
use std::ops::Range;

use super::image::Image;
use crate::kernel::SimdLevel;

/// Smaller gradient magnitudes, for depths that span 0 to 1, are rounding noise.
const MIN_GRADIENT_MAGNITUDE: f32 = 1e-4;

/// The weight of a gradient in a histogram.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum GradientWeighting {
    Magnitude,
    RootMagnitude,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Gradient {
    pub column: u32,
    pub weight: f32,
    pub angle_turns: f32,
}

/// The non-zero gradients of an image, in row-major order.
pub(crate) struct Gradients {
    pub(super) image_size: usize,
    /// For each pixel, the number of entries that precede it.
    entry_offsets: Vec<u32>,
    entries: Vec<Gradient>,
}

impl Gradients {
    /// Computes central differences. Border pixels have no gradient.
    pub(super) fn compute(image: &Image, weighting: GradientWeighting) -> Self {
        let size = image.size;
        let mut entry_offsets = vec![0; size * size + 1];
        let mut entries = Vec::new();
        let mut weights = vec![0.0; size];
        let mut angles = vec![0.0; size];
        let mut row_entries = vec![Gradient::default(); size];
        for (row, row_offsets) in entry_offsets.chunks_mut(size).enumerate() {
            let row_start = entries.len();
            if !(1..size - 1).contains(&row) {
                row_offsets.fill(row_start as u32);
                continue;
            }
            compute_row_gradients(
                image,
                [1, row],
                weighting,
                &mut weights[1..size - 1],
                &mut angles[1..],
            );
            // Branch-free compaction: an entry of weight 0 is overwritten by the next one.
            let mut entry_count = 0;
            let pixels = row_offsets.iter_mut().zip(&weights).zip(&angles);
            for (column, ((offset, &weight), &angle_turns)) in (0..).zip(pixels) {
                *offset = (row_start + entry_count) as u32;
                row_entries[entry_count] = Gradient { column, weight, angle_turns };
                entry_count += usize::from(weight > 0.0);
            }
            entries.extend_from_slice(&row_entries[..entry_count]);
        }
        Self { image_size: size, entry_offsets, entries }
    }

    /// Returns the non-zero gradients in `columns` of `row`.
    #[inline(always)]
    pub(super) fn get_row_span(&self, row: usize, columns: Range<usize>) -> &[Gradient] {
        let row_offsets = &self.entry_offsets[row * self.image_size..];
        let start = row_offsets[columns.start.min(columns.end)] as usize;
        let end = row_offsets[columns.end] as usize;
        &self.entries[start..end]
    }
}

/// Writes the weight and the angle of `weights.len()` interior pixels of `row`, from `column` on.
#[inline(always)]
pub(super) fn compute_row_gradients(
    image: &Image,
    [column, row]: [usize; 2],
    weighting: GradientWeighting,
    weights: &mut [f32],
    angles: &mut [f32],
) {
    let size = image.size;
    let [previous_row, current_row, next_row] =
        [row - 1, row, row + 1].map(|row| &image.pixels[row * size + column - 1..]);
    let horizontal_pairs = current_row[2..].iter().zip(current_row);
    let vertical_pairs = next_row[1..].iter().zip(&previous_row[1..]);
    let outputs = weights.iter_mut().zip(angles);
    let takes_root = weighting == GradientWeighting::RootMagnitude;
    SimdLevel::current().vectorize(
        #[inline(always)]
        || {
            let inputs = horizontal_pairs.zip(vertical_pairs);
            for ((weight, angle), ((right, left), (below, above))) in outputs.zip(inputs) {
                let x = right - left;
                let y = below - above;
                let magnitude = (x * x + y * y).sqrt();
                let magnitude = if magnitude > MIN_GRADIENT_MAGNITUDE { magnitude } else { 0.0 };
                *weight = if takes_root { magnitude.sqrt() } else { magnitude };
                *angle = approximate_atan2_turns(y, x);
            }
        },
    );
}

/// Returns `atan2(y, x)` in turns from 0 to 1, accurate to 0.01 degrees, in a form that vectorizes.
#[inline(always)]
fn approximate_atan2_turns(y: f32, x: f32) -> f32 {
    let is_steep = y.abs() > x.abs();
    let numerator = if is_steep { x.abs() } else { y.abs() };
    let denominator = if is_steep { y.abs() } else { x.abs() };
    let ratio = numerator / (denominator + f32::MIN_POSITIVE);
    let square = ratio * ratio;
    let polynomial = 0.999_215 + square * (-0.321_182 + square * (0.146_277 - square * 0.038_993));
    let angle = ratio * polynomial * TAU.recip();
    let angle = if is_steep { 0.25 - angle } else { angle };
    let angle = if x < 0.0 { 0.5 - angle } else { angle };
    if y < 0.0 { 1.0 - angle } else { angle }
}
