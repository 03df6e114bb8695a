//! The orthographic camera.

use glam::{Affine3A, DVec3, Mat3, Vec3};

use crate::error::{Error, Result};

/// The largest image side in pixels, at which rendering takes about a gigabyte.
const MAX_IMAGE_SIZE: usize = 8192;
/// With [`MAX_RADIUS`], keeps pixel coordinates and their products within single precision.
const MIN_RADIUS: f32 = 1e-6;
/// Also bounds each coordinate of the centre. In local units.
const MAX_RADIUS: f32 = 1e6;
/// `up` is parallel to the line of sight if the sine of their angle is at most this.
const PARALLEL_TOLERANCE: f64 = 1e-6;

/// An orthographic view of a ball that is inscribed in a square image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    size: usize,
    /// The unit vector from the centre to the eye.
    pub(super) eye_direction: Vec3,
    /// The unit vector that points up in the image.
    pub(super) up: Vec3,
    /// From local coordinates to column, row and depth.
    projection: Affine3A,
}

impl Camera {
    /// Views a ball, given in a mesh's local coordinates, from the side that `eye_direction` points
    /// to. `size` is the side of the image, from 1 to 8,192 pixels.
    ///
    /// `up` points up in the image. If it is parallel to `eye_direction`, an arbitrary perpendicular
    /// direction replaces it.
    ///
    /// ```
    /// use shapedb::mesh::Camera;
    ///
    /// let camera = Camera::new([0.0; 3], 1.0, [0.0, 0.0, 1.0], [0.0, 1.0, 0.0], 64)?;
    /// assert_eq!(camera.project([0.0; 3]), [32.0, 32.0, 0.5]);
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn new(
        center: [f32; 3],
        radius: f32,
        eye_direction: [f32; 3],
        up: [f32; 3],
        size: usize,
    ) -> Result<Self> {
        check_ranges(center, radius, size).map_err(|cause| Error::invalid("camera", cause))?;
        let eye_direction = normalize_direction("eye direction", eye_direction)?;
        let up = normalize_direction("up direction", up)?;
        let mut right = up.cross(eye_direction);
        if right.length() <= PARALLEL_TOLERANCE {
            right = eye_direction.any_orthonormal_pair().0;
        }
        let right = right.normalize();
        let up = eye_direction.cross(right).as_vec3();
        let right = right.as_vec3();
        let eye_direction = eye_direction.as_vec3();

        let side = size as f32;
        let rows = Mat3::from_cols(right * side, -up * side, -eye_direction) / (2.0 * radius);
        let projection = Affine3A::from_translation(Vec3::new(side, side, 1.0) / 2.0)
            * Affine3A::from_mat3(rows.transpose())
            * Affine3A::from_translation(-Vec3::from(center));
        Ok(Self { size, eye_direction, up, projection })
    }

    /// Returns a camera that views another ball from the same side.
    pub(crate) fn reframe(&self, center: [f32; 3], radius: f32, size: usize) -> Result<Self> {
        Self::new(center, radius, self.eye_direction.into(), self.up.into(), size)
    }

    /// The side of the image, in pixels.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Maps a point in local coordinates to pixels from the image's left edge, pixels from its top
    /// edge, and a depth that runs from 0 at the front of the ball to 1 at its back.
    #[inline]
    pub fn project(&self, local: [f32; 3]) -> [f32; 3] {
        self.projection.transform_point3a(local.into()).into()
    }

    /// Returns the inverse of [`Camera::project`].
    pub(crate) fn compute_inverse_projection(&self) -> Affine3A {
        self.projection.inverse()
    }

    /// The number of pixels that one local unit spans.
    pub fn pixels_per_unit(&self) -> f32 {
        self.projection.matrix3.row(0).length()
    }
}

fn check_ranges(center: [f32; 3], radius: f32, size: usize) -> Result<(), String> {
    if !(1..=MAX_IMAGE_SIZE).contains(&size) {
        Err(format!("size is {size}; expected 1 to {MAX_IMAGE_SIZE} pixels"))
    } else if !(MIN_RADIUS..=MAX_RADIUS).contains(&radius) {
        Err(format!("radius is {radius:?}; expected {MIN_RADIUS:e} to {MAX_RADIUS:e}"))
    } else if !center.iter().all(|coordinate| coordinate.abs() <= MAX_RADIUS) {
        Err(format!("center is {center:?}; expected coordinates within {MAX_RADIUS:e} of 0"))
    } else {
        Ok(())
    }
}

fn normalize_direction(name: &str, direction: [f32; 3]) -> Result<DVec3> {
    Vec3::from(direction).as_dvec3().try_normalize().ok_or_else(|| {
        Error::invalid("camera", format!("{name} {direction:?} is zero or not finite"))
    })
}
