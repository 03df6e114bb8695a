//! The principal axes of one point set or covariance matrix.

use glam::{DMat3, Vec3};

use crate::kernel::SimdLevel;
use crate::kernel::axes::{SymmetricMatrix3, compute_principal_axes, compute_scatter_matrix};

/// Returns the unit principal axes of points, given as `offsets` from their center, in descending
/// order of variance. The frame may be left-handed.
pub(crate) fn compute_point_axes(offsets: impl Iterator<Item = Vec3>) -> [Vec3; 3] {
    compute_eigenvectors(compute_scatter_matrix(offsets))
}

/// Returns the unit eigenvectors of `covariance`, in descending order of eigenvalue. The frame may
/// be left-handed.
pub(super) fn compute_covariance_axes(covariance: DMat3) -> [Vec3; 3] {
    let [[xx, xy, xz], [_, yy, yz], [_, _, zz]] = covariance.as_mat3().to_cols_array_2d();
    compute_eigenvectors([xx, yy, zz, xy, xz, yz])
}

fn compute_eigenvectors(matrix: SymmetricMatrix3) -> [Vec3; 3] {
    // The kernel solves one matrix in each lane.
    compute_principal_axes(SimdLevel::current(), &[matrix; _])[0].map(Vec3::from)
}
