//! Parametric curves and surfaces: decoding, evaluation, projection and sampling.
//!
//! Lengths are in the file's unit, and angles in radians.

pub mod bounds;
pub mod curve;
pub mod curve_reader;
pub mod interval;
pub mod parameter_curve;
pub mod projection;
mod revolution;
pub mod sampling;
mod spline;
mod spline_reader;
pub mod surface;
pub mod surface_reader;

use glam::DVec3;

use crate::mesh::read::error::ParseResult;
use crate::mesh::read::guard::WorkBudget;

/// Receives triangles whose corners are counterclockwise as seen from outside.
pub type TriangleSink<'a> = &'a mut dyn FnMut([DVec3; 3]) -> ParseResult<()>;

/// What decoding a curve or surface needs besides its entity.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub radians_per_unit: f64,
    /// For a face on a surface of revolution, a value of v on its boundary, if the file gives one.
    pub profile_parameter: Option<f64>,
    /// The distance of a face's boundary from the surface being read, if that is an offset's basis.
    pub boundary_offset: f64,
    pub budget: &'a WorkBudget,
}

impl Context<'_> {
    /// Returns the error of a boundary point that is at `distance` from the surface being read.
    fn compute_fit_error(self, distance: f64) -> f64 {
        (distance - self.boundary_offset.abs()).abs()
    }
}
