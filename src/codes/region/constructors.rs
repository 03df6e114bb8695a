//! The constructors of regions, and the validation of their parameters.

use super::tree::{Region, RegionKind};
use crate::codes::vector3::dot;
use crate::error::{Error, Result};

const IDENTITY: [[f64; 3]; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
/// The error allowed in a dot product of two box axes, which accepts axes with four decimals.
const ORTHONORMAL_TOLERANCE: f64 = 1e-3;

impl Region {
    /// Validates `shape` and creates a region from it.
    pub fn new(shape: RegionKind) -> Result<Self> {
        if let Some(reason) = describe_invalid_parameter(&shape) {
            return Err(Error::invalid_region(reason));
        }
        let region = Self::from_valid_shape(shape);
        region.kind()?;
        Ok(region)
    }

    /// A closed ball.
    pub fn ball(center: [f64; 3], radius: f64) -> Result<Self> {
        Self::new(RegionKind::Ball { center, radius })
    }

    /// The axis-aligned box between two corners.
    pub fn aligned_box(low: [f64; 3], high: [f64; 3]) -> Result<Self> {
        Self::new(RegionKind::Box { origin: [0.0; 3], axes: IDENTITY, low, high })
    }

    /// The box that extends `half_sides` from `center` along three orthonormal `axes`.
    pub fn oriented_box(
        center: [f64; 3],
        axes: [[f64; 3]; 3],
        half_sides: [f64; 3],
    ) -> Result<Self> {
        let low = half_sides.map(|half| -half);
        Self::new(RegionKind::Box { origin: center, axes, low, high: half_sides })
    }

    /// The points `p` with `normal · p <= offset`.
    pub fn half_space(normal: [f64; 3], offset: f64) -> Result<Self> {
        Self::new(RegionKind::HalfSpace { normal, offset })
    }

    /// Features by their index in the model's codes.
    pub fn features(indices: impl IntoIterator<Item = u32>) -> Self {
        Self::from_valid_shape(RegionKind::Features(indices.into_iter().collect()))
    }

    /// Contains a feature only if the entire support ball lies in this region: in one member
    /// of a union, and outside the regions that a difference subtracts.
    pub fn whole_support(self) -> Self {
        Self::from_valid_shape(RegionKind::WholeSupport(Box::new(self)))
    }
}

fn describe_invalid_parameter(shape: &RegionKind) -> Option<String> {
    Some(match *shape {
        RegionKind::Ball { radius, .. } if !(radius.is_finite() && radius >= 0.0) => {
            format!("the radius {radius} is negative or not finite")
        }
        RegionKind::Ball { center, .. } if !are_finite(&[center]) => {
            format!("the center {center:?} is not finite")
        }
        RegionKind::Box { origin, low, high, .. } if !are_finite(&[origin, low, high]) => {
            format!("the box from {low:?} to {high:?} with origin {origin:?} is not finite")
        }
        RegionKind::Box { low, high, .. } if (0..3).any(|axis| low[axis] > high[axis]) => {
            format!("the box is inverted: low {low:?} must not exceed high {high:?} on any axis")
        }
        RegionKind::Box { axes, .. } if !is_orthonormal(axes) => {
            format!("the box axes {axes:?} are not orthonormal")
        }
        RegionKind::HalfSpace { normal, offset } if !are_finite(&[normal, [offset; 3]]) => {
            format!("the half-space with normal {normal:?} and offset {offset} is not finite")
        }
        RegionKind::HalfSpace { normal, .. } if normal == [0.0; 3] => {
            "the half-space's normal is zero".to_owned()
        }
        RegionKind::Union(ref members)
        | RegionKind::Intersection(ref members)
        | RegionKind::Difference(ref members)
            if members.is_empty() =>
        {
            "a union, intersection or difference has no members".to_owned()
        }
        _ => return None,
    })
}

fn are_finite(vectors: &[[f64; 3]]) -> bool {
    vectors.as_flattened().iter().all(|value| value.is_finite())
}

fn is_orthonormal(axes: [[f64; 3]; 3]) -> bool {
    (0..3).all(|i| {
        (0..3).all(|j| (dot(axes[i], axes[j]) - IDENTITY[i][j]).abs() < ORTHONORMAL_TOLERANCE)
    })
}
