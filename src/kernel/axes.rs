//! Principal axes of sixteen point sets at once, by the cyclic Jacobi eigenvalue method.

use super::lanes::{LANES, Lanes, SimdKernel};
use super::level::SimdLevel;

/// Four sweeps bring any 3 x 3 matrix to single precision.
const SWEEP_COUNT: usize = 4;
/// Smaller entries, as a fraction of the trace, are flushed to zero, because arithmetic on
/// subnormal numbers is very slow.
const MIN_RELATIVE_ENTRY: f32 = 1e-9;

/// A symmetric matrix as `xx, yy, zz, xy, xz, yz`.
pub(crate) type SymmetricMatrix3 = [f32; 6];

/// Returns the scatter matrix: the sum of the outer products of `offsets`.
pub(crate) fn compute_scatter_matrix(
    offsets: impl Iterator<Item = glam::Vec3>,
) -> SymmetricMatrix3 {
    offsets.fold([0.0; 6], |sums, glam::Vec3 { x, y, z }| {
        let products = [x * x, y * y, z * z, x * y, x * z, y * z];
        std::array::from_fn(|entry| sums[entry] + products[entry])
    })
}

/// Returns the unit eigenvectors of each covariance matrix, largest eigenvalue first.
pub(crate) fn compute_principal_axes(
    level: SimdLevel,
    covariances: &[SymmetricMatrix3; LANES],
) -> [[[f32; 3]; 3]; LANES] {
    level.run(JacobiSolver { covariances })
}

struct JacobiSolver<'a> {
    covariances: &'a [SymmetricMatrix3; LANES],
}

impl SimdKernel for JacobiSolver<'_> {
    type Output = [[[f32; 3]; 3]; LANES];

    #[inline(always)]
    fn run<L: Lanes>(self) -> Self::Output {
        let mut state = JacobiState::<L>::new(self.covariances);
        for _ in 0..SWEEP_COUNT {
            state.rotate([0, 1, 2]);
            state.rotate([0, 2, 1]);
            state.rotate([1, 2, 0]);
        }
        state.sort_descending();
        let mut frames = [[[0.0; 3]; 3]; LANES];
        for (index, entry) in state.eigenvectors.as_flattened().iter().enumerate() {
            for (frame, value) in frames.iter_mut().zip(entry.to_array()) {
                frame[index / 3][index % 3] = value;
            }
        }
        frames
    }
}

/// One partly diagonalized matrix in each lane.
struct JacobiState<L> {
    diagonal: [L; 3],
    /// Indexed by the axis that the entry does not involve: `yz, xz, xy`.
    off_diagonal: [L; 3],
    eigenvectors: [[L; 3]; 3],
}

impl<L: Lanes> JacobiState<L> {
    /// Loads the matrices, each scaled to trace 1.
    #[inline(always)]
    fn new(matrices: &[SymmetricMatrix3; LANES]) -> Self {
        let zero = L::splat(0.0);
        let one = L::splat(1.0);
        let mut entries = [zero; 6];
        for (index, entry) in entries.iter_mut().enumerate() {
            *entry = L::load(&std::array::from_fn(|lane| matrices[lane][index]));
        }
        let [xx, yy, zz, xy, xz, yz] = entries;
        let scale = one / (xx + yy + zz).max(L::splat(1e-30));
        Self {
            diagonal: [xx * scale, yy * scale, zz * scale],
            off_diagonal: [yz * scale, xz * scale, xy * scale],
            eigenvectors: [[one, zero, zero], [zero, one, zero], [zero, zero, one]],
        }
    }

    /// Applies the rotation that zeroes the entry between axes `p` and `q`. `r` is the third axis.
    #[inline(always)]
    fn rotate(&mut self, [p, q, r]: [usize; 3]) {
        let Self { diagonal, off_diagonal, eigenvectors } = self;
        let zero = L::splat(0.0);
        let one = L::splat(1.0);
        let min_entry = L::splat(MIN_RELATIVE_ENTRY);
        let entry = off_diagonal[r].abs().select_if_less(min_entry, zero, off_diagonal[r]);
        let difference = diagonal[q] - diagonal[p];
        let twice_entry = entry + entry;
        let root = (difference * difference + twice_entry * twice_entry).sqrt().max(min_entry);
        let tangent =
            twice_entry / difference.select_if_less(zero, difference - root, difference + root);
        let cos = one / (one + tangent * tangent).sqrt();
        let sin = tangent * cos;
        diagonal[p] = diagonal[p] - tangent * entry;
        diagonal[q] = diagonal[q] + tangent * entry;
        let entry_pr = off_diagonal[q];
        let entry_qr = off_diagonal[p];
        off_diagonal[q] = cos * entry_pr - sin * entry_qr;
        off_diagonal[p] = sin * entry_pr + cos * entry_qr;
        off_diagonal[r] = zero;
        let vector_p = eigenvectors[p];
        let vector_q = eigenvectors[q];
        for i in 0..3 {
            eigenvectors[p][i] = cos * vector_p[i] - sin * vector_q[i];
            eigenvectors[q][i] = sin * vector_p[i] + cos * vector_q[i];
        }
    }

    /// Orders the eigenpairs by descending eigenvalue, with a sorting network.
    #[inline(always)]
    fn sort_descending(&mut self) {
        for (p, q) in [(0, 1), (1, 2), (0, 1)] {
            let value_p = self.diagonal[p];
            let value_q = self.diagonal[q];
            let vector_p = self.eigenvectors[p];
            let vector_q = self.eigenvectors[q];
            self.diagonal[p] = value_p.max(value_q);
            self.diagonal[q] = value_p.min(value_q);
            for i in 0..3 {
                self.eigenvectors[p][i] = value_p.select_if_less(value_q, vector_q[i], vector_p[i]);
                self.eigenvectors[q][i] = value_p.select_if_less(value_q, vector_p[i], vector_q[i]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use glam::{Mat3, Quat, Vec3};

    use super::*;
    use crate::random::Random;

    fn generate_rotation(random: &mut Random) -> Mat3 {
        Mat3::from_quat(Quat::from_array([0; 4].map(|_| random.normal() as f32)).normalize())
    }

    #[test]
    fn every_level_recovers_known_eigenvectors() {
        let mut random = Random::new(0);
        let rotations = [0; LANES].map(|_| generate_rotation(&mut random));
        let covariances = rotations.map(|rotation| {
            let m =
                rotation * Mat3::from_diagonal(Vec3::new(3e-4, 1e-4, 0.0)) * rotation.transpose();
            [m.x_axis.x, m.y_axis.y, m.z_axis.z, m.x_axis.y, m.x_axis.z, m.y_axis.z]
        });
        let portable_frames = compute_principal_axes(SimdLevel::supported()[0], &covariances);
        for (frame, rotation) in portable_frames.iter().zip(rotations) {
            assert!(
                (0..3).all(|axis| rotation.col(axis).cross(frame[axis].into()).length() < 1e-4)
            );
        }
        for level in SimdLevel::supported() {
            assert_eq!(compute_principal_axes(level, &covariances), portable_frames, "{level:?}");
        }
    }
}
