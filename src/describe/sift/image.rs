//! Square grayscale images: Gaussian blur and downsampling.

use std::ops::Range;

use crate::kernel::SimdLevel;

/// The radius of the blur kernel, in standard deviations.
const KERNEL_RADIUS_IN_SIGMAS: f32 = 3.0;
/// The minimum standard deviation in pixels, which avoids dividing by zero when there is no blur.
const MIN_SIGMA: f32 = 0.1;

/// An image in row-major order. Pixels outside it are treated as 0.
#[derive(Clone, Debug)]
pub(crate) struct Image {
    pub size: usize,
    pub pixels: Vec<f32>,
}

impl Image {
    /// Returns the convolution with a Gaussian whose standard deviation is `sigma` pixels.
    pub fn blur(&self, sigma: f32) -> Self {
        let size = self.size;
        let radius = (KERNEL_RADIUS_IN_SIGMAS * sigma).round() as usize;
        let kernel = build_gaussian_kernel(sigma, radius);
        let mut pixels = vec![0.0; size * size];
        let mut padded_row = vec![0.0; size + 2 * radius];
        SimdLevel::current().vectorize(
            #[inline(always)]
            || {
                // Separable convolution: a vertical pass into `padded_row`, then a horizontal one.
                for (row, output_row) in pixels.chunks_mut(size).enumerate() {
                    padded_row.fill(0.0);
                    let input_rows = self.pixels[row.saturating_sub(radius) * size..].chunks(size);
                    for (input_row, &weight) in
                        input_rows.zip(&kernel[radius.saturating_sub(row)..])
                    {
                        add_scaled(&mut padded_row[radius..], weight, input_row);
                    }
                    for (offset, &weight) in kernel.iter().enumerate() {
                        add_scaled(output_row, weight, &padded_row[offset..]);
                    }
                }
            },
        );
        Self { size, pixels }
    }

    /// Returns an image of half the size, by averaging blocks of 2 x 2 pixels.
    pub fn downsample(&self) -> Self {
        let size = self.size / 2;
        let mut pixels = Vec::with_capacity(size * size);
        for row_pair in self.pixels.chunks_exact(2 * self.size) {
            let (upper_row, lower_row) = row_pair.split_at(self.size);
            let blocks = upper_row.as_chunks().0.iter().zip(lower_row.as_chunks().0);
            pixels.extend(blocks.map(|([a, b], [c, d])| (a + b + (c + d)) / 4.0));
        }
        Self { size, pixels }
    }

    /// Returns the column and row of each pixel that is not background.
    pub fn find_foreground_pixels(&self) -> Vec<[f32; 2]> {
        let mut coordinates = Vec::new();
        for (row, pixels) in self.pixels.chunks(self.size).enumerate() {
            let foreground = pixels.iter().enumerate().filter(|(_, pixel)| **pixel > 0.0);
            coordinates.extend(foreground.map(|(column, _)| [column as f32, row as f32]));
        }
        coordinates
    }

    /// Returns for each row a range of interior columns, outside which its gradients are 0.
    pub fn find_gradient_spans(&self) -> Vec<Range<usize>> {
        let rows = self.pixels.chunks(self.size);
        let foreground_spans: Vec<_> = rows.map(find_foreground_span).collect();
        let mut spans = vec![0..0; self.size];
        for (span, neighbors) in spans[1..].iter_mut().zip(foreground_spans.windows(3)) {
            let neighbors = neighbors.iter().flatten().cloned();
            if let Some(union) = neighbors.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) {
                *span = union.start.max(2) - 1..(union.end + 1).min(self.size - 1);
            }
        }
        spans
    }

    /// Returns the sums of 1, x, y, x², y² and xy over the pixels that are not background.
    pub fn compute_silhouette_moments(&self) -> [f64; 6] {
        let mut moments = [0.0; 6];
        SimdLevel::current().vectorize(
            #[inline(always)]
            || {
                for (row, pixels) in self.pixels.chunks(self.size).enumerate() {
                    let mut sums = [0u32; 3];
                    for (column, &pixel) in (0..self.size as u32).zip(pixels) {
                        let x = if pixel > 0.0 { column } else { 0 };
                        sums[0] = sums[0].wrapping_add(u32::from(pixel > 0.0));
                        sums[1] = sums[1].wrapping_add(x);
                        sums[2] = sums[2].wrapping_add(x.wrapping_mul(x));
                    }
                    let [count, x, xx] = sums.map(f64::from);
                    let y = row as f64;
                    let terms = [count, x, y * count, xx, y * y * count, x * y];
                    moments.iter_mut().zip(terms).for_each(|(moment, term)| *moment += term);
                }
            },
        );
        moments
    }
}

/// Returns a range of columns that contains the foreground of `row`, if it has any.
fn find_foreground_span(row: &[f32]) -> Option<Range<usize>> {
    const CHUNK_SIZE: usize = 8;
    let has_foreground =
        |chunk: &[f32]| chunk.iter().fold(0, |union, pixel| union | pixel.to_bits()) != 0;
    let first_chunk = row.chunks(CHUNK_SIZE).position(has_foreground)?;
    let last_chunk = row.chunks(CHUNK_SIZE).rposition(has_foreground)?;
    Some(first_chunk * CHUNK_SIZE..(last_chunk + 1) * CHUNK_SIZE)
}

/// Returns `2 * radius + 1` Gaussian weights that sum to 1.
fn build_gaussian_kernel(sigma: f32, radius: usize) -> Vec<f32> {
    let weights = (0..=2 * radius)
        .map(|index| (-0.5 * (index.abs_diff(radius) as f32 / sigma.max(MIN_SIGMA)).powi(2)).exp());
    let total_weight: f32 = weights.clone().sum();
    weights.map(|weight| weight / total_weight).collect()
}

#[inline(always)]
fn add_scaled(sums: &mut [f32], scale: f32, values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
}
