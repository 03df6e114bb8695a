//! The smallest eigenpairs of a sparse matrix, by block Lanczos on a power of its inverse.
//!
//! Orthogonalizing the basis costs far more than a solve with the Cholesky factor. Several solves
//! in each step separate the requested eigenvalues, so a basis of about twice their number
//! suffices, and the iteration never restarts.

use bytemuck::cast_slice_mut;
use faer::linalg::matmul::matmul;
use faer::linalg::solvers::DenseSolveCore;
use faer::sparse::SparseColMat;
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};

use super::cholesky::{BLOCK_SIZE, BlockRow, CholeskyFactor};
use crate::random::Random;

/// The power of the inverse. More solves would cost more than the shorter basis saves.
const SOLVES_PER_STEP: usize = 4;
/// The maximum residual norm relative to the eigenvalue. The eigenvalue's relative error is about
/// the square of this.
const RESIDUAL_TOLERANCE: f64 = 1e-6;
/// Cholesky QR is accurate while the smallest pivot exceeds this fraction of the largest.
const MIN_PIVOT_RATIO: f64 = 1e-4;

pub(super) struct Eigenpairs {
    pub values: Vec<f64>,
    /// One unit eigenvector in each column.
    pub vectors: Mat<f64>,
}

/// The blocks that one step adds to the block tridiagonal projection.
struct LanczosStep {
    diagonal: Mat<f64>,
    subdiagonal: Mat<f64>,
}

/// Returns the `count` smallest eigenpairs of a positive definite matrix in ascending order, or
/// `None` if they do not converge.
pub(super) fn find_smallest_eigenpairs(
    upper_triangle: &SparseColMat<u32, f64>,
    count: usize,
) -> Option<Eigenpairs> {
    let size = upper_triangle.nrows();
    let expected_basis_size = count * 8 / 5 + 8 * BLOCK_SIZE;
    if size <= expected_basis_size + expected_basis_size / 2 {
        return solve_dense(upper_triangle, count);
    }
    let factor = CholeskyFactor::new(upper_triangle)?;
    let max_basis_size = (4 * expected_basis_size).min(size - BLOCK_SIZE) / BLOCK_SIZE * BLOCK_SIZE;
    let mut random = Random::new(0);
    let mut block: Vec<_> =
        (0..size).map(|_| BlockRow([0; BLOCK_SIZE].map(|_| random.next_f64() - 0.5))).collect();
    apply_inverse_power(&factor, &mut block);
    orthonormalize(as_matrix(&mut block));
    let mut basis = Mat::with_capacity(size, max_basis_size);
    let mut steps = Vec::new();
    let mut next_check_size = expected_basis_size;
    for basis_size in (BLOCK_SIZE..=max_basis_size).step_by(BLOCK_SIZE) {
        basis.resize_with(size, basis_size, |row, column| block[row].0[column % BLOCK_SIZE]);
        steps.push(compute_next_block(&factor, basis.as_ref(), &mut block));
        if basis_size < next_check_size.min(max_basis_size) {
            continue;
        }
        if let Some(ritz_pairs) = find_converged_ritz_pairs(&steps, count) {
            let exponent = -1.0 / SOLVES_PER_STEP as f64;
            let values = ritz_pairs.values.iter().map(|value| value.powf(exponent)).collect();
            let permuted_vectors = &basis * ritz_pairs.vectors;
            let vectors = Mat::from_fn(size, count, |row, column| {
                permuted_vectors[(factor.permutation[row] as usize, column)]
            });
            return Some(Eigenpairs { values, vectors });
        }
        next_check_size = basis_size + basis_size / 8;
    }
    None
}

fn solve_dense(upper_triangle: &SparseColMat<u32, f64>, count: usize) -> Option<Eigenpairs> {
    let decomposition = upper_triangle.to_dense().self_adjoint_eigen(Side::Upper).ok()?;
    let values = decomposition.S().column_vector().iter().take(count).copied().collect();
    Some(Eigenpairs { values, vectors: decomposition.U().subcols(0, count).to_owned() })
}

fn apply_inverse_power(factor: &CholeskyFactor, block: &mut [BlockRow]) {
    for _ in 0..SOLVES_PER_STEP {
        factor.solve(block);
    }
}

/// Replaces `block`, a copy of the last block of `basis`, by the next block of the Krylov basis.
fn compute_next_block(
    factor: &CholeskyFactor,
    basis: MatRef<f64>,
    block: &mut [BlockRow],
) -> LanczosStep {
    apply_inverse_power(factor, block);
    // In exact arithmetic, the new block is already orthogonal to all but the last two blocks.
    let last_two_blocks = basis.get(.., basis.ncols().saturating_sub(2 * BLOCK_SIZE)..);
    let coefficients = project_out(last_two_blocks, as_matrix(block));
    let first_triangle = orthonormalize(as_matrix(block));
    // Full reorthogonalization removes the rounding errors.
    project_out(basis, as_matrix(block));
    let subdiagonal = orthonormalize(as_matrix(block)) * first_triangle;
    let diagonal = coefficients.get(coefficients.nrows() - BLOCK_SIZE.., ..).to_owned();
    LanczosStep { diagonal, subdiagonal }
}

fn as_matrix(block: &mut [BlockRow]) -> MatMut<'_, f64> {
    let row_count = block.len();
    MatMut::from_row_major_slice_mut(cast_slice_mut(block), row_count, BLOCK_SIZE)
}

/// Subtracts from `block` its projection on an orthonormal `basis`, and returns the coefficients.
fn project_out(basis: MatRef<f64>, block: MatMut<f64>) -> Mat<f64> {
    let coefficients = (block.as_ref().transpose() * basis).transpose().to_owned();
    matmul(block, Accum::Add, basis, &coefficients, -1.0, Par::Seq);
    coefficients
}

/// Replaces `block` by the Q of its QR decomposition, and returns R. Uses Cholesky QR if the block
/// is well conditioned, and Householder QR otherwise.
fn orthonormalize(mut block: MatMut<f64>) -> Mat<f64> {
    if let Ok(gram_factor) = (block.as_ref().transpose() * block.as_ref()).llt(Side::Lower) {
        let pivots = gram_factor.L().diagonal().column_vector();
        if pivots.min() > pivots.max().map(|max_pivot| max_pivot * MIN_PIVOT_RATIO) {
            let triangle = gram_factor.L().transpose().to_owned();
            let q_transposed =
                triangle.partial_piv_lu().inverse().transpose() * block.as_ref().transpose();
            block.copy_from(q_transposed.transpose());
            return triangle;
        }
    }
    let qr = block.as_ref().qr();
    block.copy_from(qr.compute_thin_Q());
    qr.thin_R().to_owned()
}

/// Returns the `count` largest eigenpairs of the block tridiagonal projection in descending order,
/// if every residual is within the tolerance.
fn find_converged_ritz_pairs(steps: &[LanczosStep], count: usize) -> Option<Eigenpairs> {
    let size = steps.len() * BLOCK_SIZE;
    let lower_triangle = Mat::from_fn(size, size, |row, column| {
        let step = &steps[column / BLOCK_SIZE];
        let index = (row % BLOCK_SIZE, column % BLOCK_SIZE);
        match (row / BLOCK_SIZE).checked_sub(column / BLOCK_SIZE) {
            Some(0) => step.diagonal[index],
            Some(1) => step.subdiagonal[index],
            _ => 0.0,
        }
    });
    let decomposition = lower_triangle.self_adjoint_eigen(Side::Lower).ok()?;
    let values: Vec<f64> =
        decomposition.S().column_vector().iter().rev().take(count).copied().collect();
    let vectors = decomposition.U().reverse_cols().subcols(0, count);
    let residuals = &steps.last()?.subdiagonal * vectors.get(size - BLOCK_SIZE.., ..);
    let has_converged = residuals
        .col_iter()
        .zip(&values)
        .all(|(residual, value)| residual.norm_l2() < RESIDUAL_TOLERANCE * value);
    has_converged.then(|| Eigenpairs { values, vectors: vectors.to_owned() })
}
