//! A sparse Cholesky factor that solves for a block of vectors at once.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::SparseColMat;
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, SymbolicCholeskyRaw, SymmetricOrdering, factorize_symbolic_cholesky,
};
use faer::{Par, Side};

use crate::kernel::SimdLevel;

/// The number of vectors in a block. Each entry of the factor is read once for all of them.
pub(super) const BLOCK_SIZE: usize = 16;

/// One row of a block, aligned to a cache line.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(super) struct BlockRow(pub [f64; BLOCK_SIZE]);

/// The lower Cholesky factor, in compressed sparse column form, of a matrix that was permuted to
/// reduce fill-in.
pub(super) struct CholeskyFactor {
    /// The index in the permuted matrix of each original row.
    pub permutation: Vec<u32>,
    /// The offset of each column's first entry, which is on the diagonal.
    column_offsets: Vec<u32>,
    row_indices: Vec<u32>,
    values: Vec<f64>,
}

impl CholeskyFactor {
    /// Factors a positive definite matrix, or returns `None` if it is not one.
    pub fn new(upper_triangle: &SparseColMat<u32, f64>) -> Option<Self> {
        let parameters = CholeskySymbolicParams {
            supernodal_flop_ratio_threshold: SupernodalThreshold::FORCE_SIMPLICIAL,
            ..Default::default()
        };
        let side = Side::Upper;
        let ordering = SymmetricOrdering::Amd;
        let symbolic =
            factorize_symbolic_cholesky(upper_triangle.symbolic(), side, ordering, parameters)
                .ok()?;
        let mut values = vec![0.0; symbolic.len_val()];
        let scratch = symbolic.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default());
        let numeric = symbolic.factorize_numeric_llt(
            &mut values,
            upper_triangle.as_ref(),
            side,
            Default::default(),
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(scratch)),
            Default::default(),
        );
        numeric.ok()?;
        let SymbolicCholeskyRaw::Simplicial(pattern) = symbolic.raw() else { return None };
        Some(Self {
            permutation: symbolic.perm()?.arrays().1.to_vec(),
            column_offsets: pattern.col_ptr().to_vec(),
            row_indices: pattern.row_idx().to_vec(),
            values,
        })
    }

    /// Multiplies a block by the inverse of the permuted matrix, by forward and back substitution.
    pub fn solve(&self, block: &mut [BlockRow]) {
        SimdLevel::current().vectorize(
            #[inline(always)]
            || {
                for column in 0..block.len() {
                    let (inverse_diagonal, subdiagonal) = self.get_column(column);
                    let solution = block[column].0.map(|value| value * inverse_diagonal);
                    block[column].0 = solution;
                    for (&row, &entry) in subdiagonal {
                        subtract_scaled(&mut block[row as usize].0, entry, &solution);
                    }
                }
                for column in (0..block.len()).rev() {
                    let (inverse_diagonal, subdiagonal) = self.get_column(column);
                    let mut remainder = block[column].0;
                    for (&row, &entry) in subdiagonal {
                        subtract_scaled(&mut remainder, entry, &block[row as usize].0);
                    }
                    block[column].0 = remainder.map(|value| value * inverse_diagonal);
                }
            },
        );
    }

    /// Returns the reciprocal of a column's diagonal entry, and its subdiagonal rows and values.
    #[inline(always)]
    fn get_column(&self, column: usize) -> (f64, impl Iterator<Item = (&u32, &f64)>) {
        let start = self.column_offsets[column] as usize;
        let end = self.column_offsets[column + 1] as usize;
        let subdiagonal = self.row_indices[start + 1..end].iter().zip(&self.values[start + 1..end]);
        (self.values[start].recip(), subdiagonal)
    }
}

#[inline(always)]
fn subtract_scaled(target: &mut [f64; BLOCK_SIZE], scale: f64, values: &[f64; BLOCK_SIZE]) {
    for lane in 0..BLOCK_SIZE {
        target[lane] -= scale * values[lane];
    }
}
