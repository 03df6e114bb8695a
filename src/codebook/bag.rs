//! The plain bag of features: a feature's code is its nearest word by Euclidean distance.

use ndarray::{Array2, ArrayView2, Axis, s};

use crate::device::quantize::dot;
use crate::kernel::SimdLevel;
use crate::kernel::product::{PANEL_WIDTH, PanelRow, multiply_panel};

/// The features that are multiplied with each panel of words while it is in cache.
pub(super) const CHUNK_ROWS: usize = 64;

/// Lays out `words` as columns, and appends minus half its squared norm to each. The nearest word
/// then has the largest dot product with a feature to which 1 is appended.
pub(super) fn pack_words(words: &[f32], dimensions: usize) -> Vec<PanelRow> {
    let mut panels = Vec::new();
    for panel_words in words.chunks(PANEL_WIDTH * dimensions) {
        let mut panel = vec![[0.0; PANEL_WIDTH]; dimensions];
        // Padding columns keep this bias, so they are never the nearest.
        panel.push([f32::MIN; PANEL_WIDTH]);
        for (column, word) in panel_words.chunks(dimensions).enumerate() {
            let values = word.iter().copied().chain([-dot(word, word) / 2.0]);
            panel.iter_mut().zip(values).for_each(|(row, value)| row[column] = value);
        }
        panels.extend(panel);
    }
    panels
}

#[derive(Clone, Copy)]
struct NearestWord {
    product: f32,
    index: u32,
}

impl NearestWord {
    /// Updates the maximum with the `products` of one panel, which starts at word `first_word`.
    #[inline]
    fn update(&mut self, products: &PanelRow, first_word: usize) {
        // This test vectorizes, and is false for most panels.
        if products.iter().fold(false, |is_better, &product| is_better | (product > self.product)) {
            for (&product, index) in products.iter().zip(first_word..) {
                if product > self.product {
                    *self = Self { product, index: index as u32 };
                }
            }
        }
    }
}

/// Returns the index of the nearest word for each row of `whitened`. The lowest index wins a tie.
pub(super) fn find_nearest_words(
    level: SimdLevel,
    panels: &[PanelRow],
    whitened: ArrayView2<f32>,
) -> Vec<u32> {
    let dimensions = whitened.ncols();
    let mut augmented = Array2::ones((CHUNK_ROWS, dimensions + 1));
    let mut products = vec![[0.0; PANEL_WIDTH]; CHUNK_ROWS];
    let mut word_indices = Vec::new();
    for chunk in whitened.axis_chunks_iter(Axis(0), CHUNK_ROWS) {
        augmented.slice_mut(s![..chunk.nrows(), ..dimensions]).assign(&chunk);
        let mut nearest_words = vec![NearestWord { product: f32::MIN, index: 0 }; chunk.nrows()];
        for (panel_index, panel) in panels.chunks(dimensions + 1).enumerate() {
            multiply_panel(level, augmented.as_slice().unwrap_or_default(), panel, &mut products);
            for (nearest, products) in nearest_words.iter_mut().zip(&products) {
                nearest.update(products, panel_index * PANEL_WIDTH);
            }
        }
        word_indices.extend(nearest_words.iter().map(|nearest| nearest.index));
    }
    word_indices
}
