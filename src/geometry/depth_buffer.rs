//! Orthographic depth images of point samples, for visibility tests.

use std::f64::consts::TAU;

use glam::{Mat3, Vec2, Vec3, Vec3A};

use crate::random::sample_golden_ratio_sequence;

/// The longest side of an image. Larger extents get larger pixels.
const MAX_SIDE: usize = 256;

/// For each pixel, the depth of the point nearest to the viewer.
pub(crate) struct DepthBuffer {
    /// Maps a position to its column, its row and its depth, all in pixels.
    projection: glam::Affine3A,
    pixel_size: f32,
    side: usize,
    depths: Vec<f32>,
}

impl DepthBuffer {
    /// Creates an empty image of a ball, as seen looking along `direction`.
    pub fn new(center: Vec3, radius: f32, direction: Vec3, min_pixel_size: f32) -> Self {
        let pixel_size = min_pixel_size.max(2.0 * radius / (MAX_SIDE - 2) as f32);
        let side = ((2.0 * radius / pixel_size) as usize + 2).min(MAX_SIDE);
        let (right, up) = direction.any_orthonormal_pair();
        let linear = Mat3::from_cols(right, up, direction).transpose() / pixel_size;
        let translation = Vec2::splat(side as f32 / 2.0).extend(0.0) - linear * center;
        let projection = glam::Affine3A::from_mat3_translation(linear, translation);
        Self { projection, pixel_size, side, depths: vec![f32::INFINITY; side * side] }
    }

    /// Returns the pixel index and the depth of `position`. A position outside the ball is clamped
    /// to the image's border.
    #[inline]
    pub fn project(&self, position: Vec3) -> (usize, f32) {
        let projected = self.projection.transform_point3a(position.into());
        let pixel = projected.clamp(Vec3A::ZERO, Vec3A::splat((self.side - 1) as f32));
        (
            pixel.y as i32 as usize * self.side + pixel.x as i32 as usize,
            projected.z * self.pixel_size,
        )
    }

    /// Draws `positions`, and returns the pixel index and the depth of each.
    pub fn draw(&mut self, positions: impl Iterator<Item = Vec3>) -> Vec<(usize, f32)> {
        let projected: Vec<_> = positions.map(|position| self.project(position)).collect();
        for &(pixel, depth) in &projected {
            let nearest = &mut self.depths[pixel];
            *nearest = if depth < *nearest { depth } else { *nearest };
        }
        projected
    }

    /// Returns the smallest depth drawn in `pixel`, or infinity if it is empty.
    pub fn get_depth(&self, pixel: usize) -> f32 {
        self.depths[pixel]
    }
}

/// Returns direction `index` of the `count` directions of a spherical Fibonacci lattice.
pub(crate) fn get_lattice_direction(index: usize, count: usize) -> Vec3 {
    let height = 1.0 - (2 * index + 1) as f32 / count as f32;
    let azimuth = (TAU * sample_golden_ratio_sequence(index)) as f32;
    (Vec2::from_angle(azimuth) * (1.0 - height * height).sqrt()).extend(height).normalize()
}
