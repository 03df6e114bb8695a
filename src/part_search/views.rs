//! The surface of a model as a range sensor sees it from one direction.

use glam::Vec3;

use crate::geometry::{DepthBuffer, OrientedPoint, get_lattice_direction};
use crate::mesh::SurfacePoints;

/// Surface that faces the viewer less than this is sampled sparsely by a sensor, or not at all.
const MIN_FULL_COSINE: f32 = 0.5;
/// The directions in which a surface of radius 1 is tested for hiding itself, and the size of a pixel.
const DIRECTION_COUNT: usize = 32;
const PIXEL_SIZE: f32 = 0.05;
/// A point is hidden if another in its pixel is this many pixels nearer. Less is a steep slope.
const MIN_HIDDEN_DEPTH: f32 = 3.0;
/// One view hides less than this fraction of itself, in the nearest of those directions.
const MAX_HIDDEN_FRACTION: f32 = 0.12;

/// The nearest point in each pixel of a depth image.
pub(super) struct View {
    pub points: SurfacePoints,
    /// The area that each point represents, in pixels.
    pub weights: Vec<f32>,
}

impl View {
    /// Renders `sample` into the empty `image`, whose viewer looks along `direction`.
    pub fn render(sample: &SurfacePoints, mut image: DepthBuffer, direction: Vec3) -> Self {
        let projected = image.draw(sample.positions.iter().map(|&position| position.into()));
        let mut view = Self { points: SurfacePoints::default(), weights: Vec::new() };
        for (index, (pixel, depth)) in projected.into_iter().enumerate() {
            if depth == image.get_depth(pixel) {
                let normal = sample.normals[index];
                view.points.positions.push(sample.positions[index]);
                view.points.normals.push(normal);
                view.weights.push(direction.dot(normal.into()).abs().max(MIN_FULL_COSINE).recip());
            }
        }
        view
    }
}

/// Returns whether some direction shows nearly all of `points`, which lie within `extent` of the origin.
pub(super) fn is_one_view(points: &[OrientedPoint], extent: f32) -> bool {
    (0..DIRECTION_COUNT).any(|index| {
        let direction = get_lattice_direction(index, DIRECTION_COUNT);
        let mut image = DepthBuffer::new(Vec3::ZERO, extent, direction, PIXEL_SIZE);
        let projected = image.draw(points.iter().map(|point| point.position));
        let is_hidden = |&(pixel, depth): &(usize, f32)| {
            depth > image.get_depth(pixel) + MIN_HIDDEN_DEPTH * PIXEL_SIZE
        };
        (projected.into_iter().filter(is_hidden).count() as f32)
            < MAX_HIDDEN_FRACTION * points.len() as f32
    })
}
