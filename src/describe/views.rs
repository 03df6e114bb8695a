//! Renders the depth images that the view-based descriptors take as input.

use glam::{Mat3, Vec3};
use serde::{Deserialize, Serialize};

use super::sift::Image;
use super::validation::validate_range;
use crate::error::Result;
use crate::geometry::compute_point_axes;
use crate::mesh::{Camera, Mesh, Renderer, Viewpoints};

/// The number of surface points from which the center, radius and axes are estimated.
const POSE_SAMPLE_COUNT: usize = 4096;
/// The view radius over the sampled radius. The margin contains the silhouette's gradients and
/// extremities that the sample misses.
const RADIUS_MARGIN: f32 = 1.05;
/// A thinner axis is stretched as if it had this fraction of the largest spread, so that the noise
/// of a flat model is not magnified.
const MIN_SPREAD_RATIO: f32 = 0.02;

/// How a model is rendered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Views {
    /// The number of viewpoints: 12 or 42.
    pub count: usize,
    /// The side of an image, from 16 to 1,024 pixels.
    pub size: usize,
    /// Whether viewpoints follow the model's principal axes, which makes the images invariant to
    /// its rotation.
    pub aligned: bool,
    /// How far the model is stretched along its principal axes, from 0, which keeps its proportions,
    /// to 1, which makes its spread the same along each. Thin models then fill more of a view.
    #[serde(default)]
    pub stretch: f32,
}

impl Default for Views {
    fn default() -> Self {
        Self { count: 42, size: 128, aligned: true, stretch: 0.0 }
    }
}

impl Views {
    /// Passes each depth image to `on_image`. Nearer surfaces are brighter; the background is 0.
    pub(super) fn render_each(&self, mesh: &Mesh, mut on_image: impl FnMut(Image)) -> Result<()> {
        let directions = Viewpoints::with_count(self.count)?.directions();
        validate_range("views.size", self.size, 16..=1024)?;
        validate_range("views.stretch", self.stretch, 0.0..=1.0)?;
        let mut points: Vec<_> =
            mesh.sample(POSE_SAMPLE_COUNT, 0).positions.into_iter().map(Vec3::from).collect();
        let mut pose = Pose::estimate(&points);
        let mut renderer = Renderer::new(mesh);
        if self.stretch > 0.0 {
            let matrix = pose.compute_stretch(&points, self.stretch);
            renderer.transform(matrix);
            points.iter_mut().for_each(|point| *point = matrix * *point);
            pose = Pose { axes: pose.axes, ..Pose::estimate(&points) };
        }
        let axes = if self.aligned { pose.axes } else { Mat3::IDENTITY };
        // One pass renders a viewpoint and its opposite.
        for &direction in &directions[..self.count / 2] {
            // With a principal axis as the up vector, negating an axis only flips images, so the
            // signs of the axes do not matter.
            let up = axes.col(Vec3::from(direction).abs().min_position());
            let eye_direction = axes * Vec3::from(direction);
            let camera = Camera::new(
                pose.center.into(),
                pose.radius,
                eye_direction.into(),
                up.into(),
                self.size,
            )?;
            let [mut front, mut back] = renderer.render_depth_range(&camera);
            front.iter_mut().for_each(|depth| *depth = (1.0 - *depth).max(0.0));
            back.iter_mut().for_each(|depth| *depth = depth.max(0.0));
            back.chunks_mut(self.size).for_each(<[f32]>::reverse);
            on_image(Image { size: self.size, pixels: front });
            on_image(Image { size: self.size, pixels: back });
        }
        Ok(())
    }
}

/// The bounding sphere to render, and the surface's principal axes.
struct Pose {
    center: Vec3,
    radius: f32,
    axes: Mat3,
}

impl Pose {
    fn estimate(points: &[Vec3]) -> Self {
        let positions = points.iter().copied();
        let center = positions.clone().sum::<Vec3>() / points.len().max(1) as f32;
        let offsets = positions.map(|position| position - center);
        let radius = offsets.clone().map(Vec3::length).fold(1e-4, f32::max);
        let [x_axis, y_axis, z_axis] = compute_point_axes(offsets);
        Self {
            center,
            radius: RADIUS_MARGIN * radius,
            axes: Mat3::from_cols(x_axis, y_axis, z_axis),
        }
    }

    /// Returns the map that scales each axis by the largest spread of `points` over that axis's
    /// spread, to the power `strength`.
    fn compute_stretch(&self, points: &[Vec3], strength: f32) -> Mat3 {
        let to_axes = self.axes.transpose();
        let offsets = points.iter().map(|&point| to_axes * (point - self.center));
        let squares = offsets.map(|offset| offset * offset).sum::<Vec3>() + f32::MIN_POSITIVE;
        let ratios = (squares / squares.max_element()).max(Vec3::splat(MIN_SPREAD_RATIO.powi(2)));
        self.axes * Mat3::from_diagonal(ratios.powf(-strength / 2.0)) * to_axes
    }
}
