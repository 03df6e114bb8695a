//! A dense `f32` matrix product with a fixed order of summation.

use super::lanes::{LANES, Lanes, SimdKernel};
use super::level::SimdLevel;

/// The number of columns in one panel of the right-hand matrix.
pub(crate) const PANEL_WIDTH: usize = 64;
/// The rows of the left-hand matrix that share each load from the panel.
const TILE_HEIGHT: usize = 4;
const VECTORS_PER_PANEL_ROW: usize = PANEL_WIDTH / LANES;

/// One row of a panel, or of a product with a panel.
pub(crate) type PanelRow = [f32; PANEL_WIDTH];

/// Sets `output` to `left` times `panel`. `left` is row-major, with `panel.len()` columns.
pub(crate) fn multiply_panel(
    level: SimdLevel,
    left: &[f32],
    panel: &[PanelRow],
    output: &mut [PanelRow],
) {
    debug_assert_eq!(left.len(), output.len() * panel.len());
    level.run(PanelProduct { left, panel, output });
}

struct PanelProduct<'a> {
    left: &'a [f32],
    panel: &'a [PanelRow],
    output: &'a mut [PanelRow],
}

impl SimdKernel for PanelProduct<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes>(self) {
        let row_length = self.panel.len();
        let left_tiles = self.left.chunks(TILE_HEIGHT * row_length);
        for (left, output) in left_tiles.zip(self.output.chunks_mut(TILE_HEIGHT)) {
            // A short last tile repeats its last row.
            let last_row = output.len() - 1;
            let rows =
                std::array::from_fn(|row| &left[row.min(last_row) * row_length..][..row_length]);
            if L::HAS_32_REGISTERS {
                multiply_tile::<L, VECTORS_PER_PANEL_ROW>(rows, self.panel, 0, output);
            } else {
                for first_vector in 0..VECTORS_PER_PANEL_ROW {
                    multiply_tile::<L, 1>(rows, self.panel, first_vector, output);
                }
            }
        }
    }
}

/// Computes `VECTOR_COUNT` vectors of each output row, with the sums in registers.
#[inline(always)]
fn multiply_tile<L: Lanes, const VECTOR_COUNT: usize>(
    [a, b, c, d]: [&[f32]; TILE_HEIGHT],
    panel: &[PanelRow],
    first_vector: usize,
    output: &mut [PanelRow],
) {
    let mut row_sums = [[L::splat(0.0); VECTOR_COUNT]; TILE_HEIGHT];
    for ((((panel_row, a), b), c), d) in panel.iter().zip(a).zip(b).zip(c).zip(d) {
        for (sums, left) in row_sums.iter_mut().zip([a, b, c, d]) {
            let vectors = &panel_row.as_chunks().0[first_vector..first_vector + VECTOR_COUNT];
            for (sum, right) in sums.iter_mut().zip(vectors) {
                *sum = *sum + L::splat(*left) * L::load(right);
            }
        }
    }
    for (output_row, sums) in output.iter_mut().zip(row_sums) {
        for (vector, sum) in output_row.as_chunks_mut().0[first_vector..].iter_mut().zip(sums) {
            *vector = sum.to_array();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    fn multiply_row(row: &[f32], panel: &[PanelRow]) -> PanelRow {
        std::array::from_fn(|column| row.iter().zip(panel).map(|(a, b)| a * b[column]).sum())
    }

    #[test]
    fn every_level_matches_scalar_sums_exactly() {
        let mut random = Random::new(0);
        let left: Vec<f32> = (0..7 * 13).map(|_| random.normal() as f32).collect();
        let panel = [0; 13].map(|_| [0; PANEL_WIDTH].map(|_| random.normal() as f32));
        let expected: Vec<_> = left.chunks(13).map(|row| multiply_row(row, &panel)).collect();
        for level in SimdLevel::supported() {
            let mut output = vec![[0.0; PANEL_WIDTH]; 7];
            multiply_panel(level, &left, &panel, &mut output);
            assert_eq!(output, expected, "{level:?}");
        }
    }
}
