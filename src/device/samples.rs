//! Training samples, in the two forms that the kernels read.

use std::ops::Range;
use std::slice::Chunks;

use ndarray::Array2;
use rayon::prelude::*;

use super::quantize::{BLOCK_ROWS, quantize_features};
use crate::kernel::SimdLevel;
use crate::kernel::activate::Quad;

/// Whitened training features scaled to length 1, and their 8-bit quantization.
pub(crate) struct NormalizedSamples {
    dimensions: usize,
    values: Vec<f32>,
    quantized: Vec<Quad>,
}

impl NormalizedSamples {
    /// `whitened` must have the standard layout.
    pub fn new(whitened: Array2<f32>) -> Self {
        debug_assert!(whitened.is_standard_layout());
        let (sample_count, dimensions) = whitened.dim();
        let quad_count = dimensions.div_ceil(4);
        let mut values = whitened.into_raw_vec_and_offset().0;
        let mut quantized = vec![[0; 4]; sample_count * quad_count];
        let level = SimdLevel::current();
        let blocks = values.par_chunks_mut(BLOCK_ROWS * dimensions);
        let outputs = quantized.par_chunks_mut(BLOCK_ROWS * quad_count);
        blocks.zip(outputs).for_each(|(rows, output)| {
            quantize_features(level, rows, dimensions, output);
        });
        Self { dimensions, values, quantized }
    }

    pub fn len(&self) -> usize {
        self.values.len() / self.dimensions
    }

    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    pub fn quad_count(&self) -> usize {
        self.dimensions.div_ceil(4)
    }

    pub fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.dimensions..][..self.dimensions]
    }

    pub fn rows(&self) -> Chunks<'_, f32> {
        self.values.chunks(self.dimensions)
    }

    pub fn quantized_rows(&self, range: Range<usize>) -> &[Quad] {
        &self.quantized[range.start * self.quad_count()..range.end * self.quad_count()]
    }
}
