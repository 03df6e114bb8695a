//! Choosing the camera of a thumbnail.

use glam::{DVec3, Mat3, Vec3, Vec3Swizzles};
use ndarray::Array2;

use crate::error::Result;
use crate::geometry::{Moments, OrientedPoint};
use crate::mesh::{Camera, Mesh, Renderer};

/// The side of an image in pixels: twice its size on a page, so that edges look smooth.
const IMAGE_SIZE: usize = 320;
/// The direction to the eye in a model's principal frame. It shows the broad side and some of the
/// other two.
const EYE_DIRECTION: Vec3 = Vec3::new(0.45, 0.55, 1.0);
/// The view's radius over the model's, which leaves a small margin.
const VIEW_RADIUS_RATIO: f32 = 1.02;
/// A point this far behind the rendered surface, as a fraction of the view's depth, is visible. It
/// is two pixels, for the slope of the surface within one.
const DEPTH_TOLERANCE: f32 = 2.0 / IMAGE_SIZE as f32;
/// The first view that shows this fraction of the best view's area is taken, so that most
/// thumbnails keep the default view.
const MIN_VISIBLE_RATIO: f32 = 0.75;
/// The number of surface samples from which the skewness along each axis is estimated.
const SKEWNESS_SAMPLE_COUNT: usize = 4096;
/// A cloud's bulk is this fraction of its surface, nearest to the centroid.
const BULK_FRACTION: f32 = 0.95;
/// Points this many times farther out than the bulk may lie outside the view.
const MAX_RADIUS_OVER_BULK: f32 = 1.5;
const BULK_SAMPLE_COUNT: usize = 4096;

/// A mesh's principal axes, and the ball that every view of it shows.
pub(super) struct Framing {
    axes: Mat3,
    pub center: Vec3,
    pub radius: f32,
}

impl Framing {
    pub fn new(mesh: &Mesh) -> Self {
        let Some(bulk) = remove_scattered_points(mesh) else { return Self::fit_all(mesh) };
        // The model coordinates of `bulk` are the local ones of `mesh`.
        let Self { axes, center, radius } = Self::fit_all(&bulk);
        let center = DVec3::from(bulk.to_model(center.into())).as_vec3();
        Self { axes, center, radius: radius * bulk.scale() as f32 }
    }

    fn fit_all(mesh: &Mesh) -> Self {
        let axes = compute_principal_frame(mesh);
        let vertices = mesh.local_vertices().iter().map(|&vertex| Vec3::from(vertex));
        let frame_vertices = vertices.clone().map(|vertex| axes.transpose() * vertex);
        let min_corner = frame_vertices.clone().fold(Vec3::MAX, Vec3::min);
        let max_corner = frame_vertices.fold(Vec3::MIN, Vec3::max);
        let center = axes * min_corner.midpoint(max_corner);
        let radius = vertices.map(|vertex| vertex.distance(center)).fold(0.0, f32::max);
        Self { axes, center, radius: VIEW_RADIUS_RATIO * radius }
    }

    /// Widens the view to show `points` too.
    pub fn include(&mut self, points: &[OrientedPoint]) {
        let distances = points.iter().map(|point| point.position.distance(self.center));
        self.radius = self.radius.max(VIEW_RADIUS_RATIO * distances.fold(0.0, f32::max));
    }

    /// Returns a camera that sees much of the surface that `points` sample, or the default camera
    /// if there are no points.
    pub fn select_camera(&self, renderer: &Renderer, points: &[OrientedPoint]) -> Result<Camera> {
        if points.is_empty() {
            return self.create_camera(EYE_DIRECTION);
        }
        let mut views = Vec::new();
        for direction in list_eye_directions() {
            let camera = self.create_camera(direction)?;
            let depth = renderer.depth(&camera);
            let eye_direction = (self.axes * direction).normalize();
            let visible = points.iter().filter(|point| is_visible(point.position, &camera, &depth));
            let area: f32 = visible.map(|point| point.normal.dot(eye_direction).abs()).sum();
            views.push((camera, area));
        }
        let max_area = views.iter().map(|&(_, area)| area).fold(0.0, f32::max);
        let selected = views.iter().find(|(_, area)| *area >= MIN_VISIBLE_RATIO * max_area);
        Ok(selected.unwrap_or(&views[0]).0)
    }

    /// `eye_direction` is in the principal frame.
    fn create_camera(&self, eye_direction: Vec3) -> Result<Camera> {
        let eye_direction = (self.axes * eye_direction).into();
        let up = self.axes.y_axis.into();
        Camera::new(self.center.into(), self.radius, eye_direction, up, IMAGE_SIZE)
    }
}

/// Returns the camera of a thumbnail of `mesh` that shows the surface that `focus` samples.
#[cfg(feature = "viewer")]
pub(crate) fn select_thumbnail_camera(mesh: &Mesh, focus: &[OrientedPoint]) -> Result<Camera> {
    Framing::new(mesh).select_camera(&Renderer::new(mesh), focus)
}

/// Returns samples of a point cloud without the few that are scattered far from its bulk, or `None`
/// if it has no such points or is a triangle mesh.
fn remove_scattered_points(cloud: &Mesh) -> Option<Mesh> {
    if !cloud.is_point_cloud() {
        return None;
    }
    let samples = cloud.sample(BULK_SAMPLE_COUNT, 0).positions;
    let centroid = samples.iter().copied().map(Vec3::from).sum::<Vec3>() / samples.len() as f32;
    let get_distance = |point: &[f32; 3]| centroid.distance((*point).into());
    let mut distances: Vec<f32> = samples.iter().map(get_distance).collect();
    distances.sort_unstable_by(f32::total_cmp);
    let bulk_radius = distances.get((BULK_FRACTION * distances.len() as f32) as usize)?;
    let max_distance = MAX_RADIUS_OVER_BULK * bulk_radius;
    if cloud.local_vertices().iter().all(|point| get_distance(point) <= max_distance) {
        return None;
    }
    let kept = samples.iter().filter(|point| get_distance(point) <= max_distance);
    Mesh::from_points(&kept.map(|point| point.map(f64::from)).collect::<Vec<_>>()).ok()
}

/// Returns whether no surface in the `depth` image of `camera` occludes `position`.
pub(super) fn is_visible(position: Vec3, camera: &Camera, depth: &Array2<f32>) -> bool {
    let [column, row, point_depth] = camera.project(position.into());
    let surface_depth = depth.get((row as usize, column as usize));
    surface_depth.is_some_and(|surface_depth| point_depth <= surface_depth + DEPTH_TOLERANCE)
}

/// Returns 24 directions around a model, starting with `EYE_DIRECTION` and its reflections.
fn list_eye_directions() -> impl Iterator<Item = Vec3> {
    [EYE_DIRECTION, EYE_DIRECTION.xzy(), EYE_DIRECTION.zyx()].into_iter().flat_map(|direction| {
        (0..8).map(move |sign_bits| {
            direction
                * Vec3::from([1, 2, 4].map(|bit| if sign_bits & bit == 0 { 1.0 } else { -1.0 }))
        })
    })
}

/// Returns the principal axes as columns, each signed by the surface's skewness along it. The frame
/// is right-handed, so a mirror image still looks mirrored.
fn compute_principal_frame(mesh: &Mesh) -> Mat3 {
    let Moments { center, axes, .. } = Moments::compute(mesh);
    let points = mesh.sample(SKEWNESS_SAMPLE_COUNT, 0).positions;
    let skewness = [0, 1, 2].map(|axis| compute_skewness(&points, center, axes.col(axis)));
    let skewness = Vec3::from(skewness);
    // The axis that is most nearly symmetric takes whichever sign keeps the frame right-handed.
    let mut signs = skewness.signum();
    signs[skewness.abs().min_position()] *= signs.element_product();
    axes.mul_diagonal_scale(signs)
}

/// Returns the third moment of `points` along `axis` over the absolute one, from -1 to 1.
fn compute_skewness(points: &[[f32; 3]], center: Vec3, axis: Vec3) -> f32 {
    let offsets = points.iter().map(|&point| (Vec3::from(point) - center).dot(axis));
    let absolute_moment: f32 = offsets.clone().map(|offset| offset.abs().powi(3)).sum();
    let signed_moment: f32 = offsets.map(|offset| offset.powi(3)).sum();
    signed_moment / absolute_moment.max(f32::MIN_POSITIVE)
}
