//! Projection, shading and rasterization of a model.

use std::borrow::Cow;

use glam::{DVec3, Mat3, Vec3};
use ndarray::Array2;

use super::camera::Camera;
use super::splats::Splats;
use crate::error::Result;
use crate::kernel::SimdLevel;
use crate::kernel::raster::DepthBuffer;
use crate::mesh::Mesh;

/// The grey level of a face that is parallel to the light.
const MIN_GREY: f32 = 45.0;
/// The grey level of a face that is perpendicular to the light. It stands out from the background.
const MAX_GREY: f32 = 225.0;
/// The light is offset to the left of the eye and above it, so that the faces of a cube differ.
/// Both offsets are tangents of an angle.
const LIGHT_OFFSET_RIGHT: f32 = -0.25;
const LIGHT_OFFSET_UP: f32 = 0.4;

// The planes of a rasterized image. The second holds shades if any were given, and otherwise the
// maximum depth.
const MIN_DEPTH_PLANE: usize = 0;
const MAX_DEPTH_PLANE: usize = 1;
const SHADE_PLANE: usize = 1;

/// Renders both sides of a mesh's faces, or a point cloud as splats, on the calling thread.
///
/// ```
/// use shapedb::mesh::{Mesh, Renderer, Viewpoints};
///
/// let vertices = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
/// let mesh = Mesh::new(&vertices, vec![[0, 1, 2]])?;
/// let renderer = Renderer::new(&mesh);
/// for direction in Viewpoints::Icosahedron.directions() {
///     let camera = renderer.camera(direction, [0.0, 1.0, 0.0], 224)?;
///     assert_eq!(renderer.shaded(&camera).dim(), (224, 224));
/// }
/// # Ok::<(), shapedb::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Renderer<'a> {
    vertices: Cow<'a, [[f32; 3]]>,
    triangles: Cow<'a, [[u32; 3]]>,
}

impl<'a> Renderer<'a> {
    /// The grey level of a shaded image where there is no surface. No surface has this level.
    pub const BACKGROUND: u8 = u8::MAX;

    /// Prepares a model for any number of views.
    pub fn new(mesh: &'a Mesh) -> Self {
        if mesh.is_point_cloud() {
            let Splats { vertices, triangles } = Splats::from_point_cloud(mesh);
            return Self { vertices: vertices.into(), triangles: triangles.into() };
        }
        Self { vertices: mesh.local_vertices().into(), triangles: mesh.triangles().into() }
    }

    /// Applies a linear map to the model.
    pub(crate) fn transform(&mut self, matrix: Mat3) {
        for vertex in self.vertices.to_mut() {
            *vertex = (matrix * Vec3::from(*vertex)).to_array();
        }
    }

    /// Converts this renderer of `mesh` to the local coordinates of `frame`, so that the two meshes
    /// can share a camera.
    pub(crate) fn into_frame(self, mesh: &Mesh, frame: &Mesh) -> Self {
        let origin = DVec3::from(frame.to_model([0.0; 3]));
        let vertices = self.vertices.iter().map(|&vertex| {
            ((DVec3::from(mesh.to_model(vertex)) - origin) / frame.scale()).as_vec3().to_array()
        });
        Self { vertices: vertices.collect(), ..self }
    }

    /// Returns a camera that shows the whole model, at the same scale from every direction. See
    /// [`Camera::new`].
    pub fn camera(&self, eye_direction: [f32; 3], up: [f32; 3], size: usize) -> Result<Camera> {
        let squared_norms = self.vertices.iter().map(|&vertex| Vec3::from(vertex).length_squared());
        let radius = squared_norms.fold(1.0, f32::max).sqrt();
        Camera::new([0.0; 3], radius, eye_direction, up, size)
    }

    /// Renders the depth of the nearest surface, as [`Camera::project`] defines it, indexed by row and
    /// column. The depth is infinite where there is no surface.
    pub fn depth(&self, camera: &Camera) -> Array2<f32> {
        to_image(camera, self.rasterize(camera, None).read_plane(MIN_DEPTH_PLANE))
    }

    /// Renders the minimum and maximum depth of each pixel in row-major order, which gives two opposite
    /// views in one pass. Where there is no surface they are infinity and negative infinity.
    pub(crate) fn render_depth_range(&self, camera: &Camera) -> [Vec<f32>; 2] {
        let buffer = self.rasterize(camera, None);
        [buffer.read_plane(MIN_DEPTH_PLANE), buffer.read_plane(MAX_DEPTH_PLANE)]
    }

    /// Renders a flat-shaded greyscale image on [`Renderer::BACKGROUND`], indexed by row and column.
    pub fn shaded(&self, camera: &Camera) -> Array2<u8> {
        let right = camera.up.cross(camera.eye_direction);
        let light = camera.eye_direction + right * LIGHT_OFFSET_RIGHT + camera.up * LIGHT_OFFSET_UP;
        let light_direction = light.normalize().as_dvec3();
        let shades: Vec<f32> = self
            .triangles
            .iter()
            .map(|triangle| self.compute_shade(triangle, light_direction))
            .collect();
        to_image(camera, self.rasterize(camera, Some(&shades)).read_plane(SHADE_PLANE))
            .mapv(|shade| if shade < 0.0 { Self::BACKGROUND } else { shade as u8 })
    }

    /// Returns the grey level of `triangle` under two-sided Lambertian lighting.
    fn compute_shade(&self, triangle: &[u32; 3], light_direction: DVec3) -> f32 {
        let [a, b, c] = triangle.map(|index| Vec3::from(self.vertices[index as usize]).as_dvec3());
        let normal = (b - a).cross(c - a).normalize_or_zero();
        MIN_GREY + (MAX_GREY - MIN_GREY) * normal.dot(light_direction).abs() as f32
    }

    fn rasterize(&self, camera: &Camera, shades: Option<&[f32]>) -> DepthBuffer {
        // The rasterizer has pixel centres at integer coordinates.
        let projected = self.vertices.iter().map(|&vertex| {
            let [x, y, depth] = camera.project(vertex);
            [x - 0.5, y - 0.5, depth]
        });
        let points: Vec<_> = projected.collect();
        DepthBuffer::rasterize(
            SimdLevel::current(),
            camera.size(),
            &points,
            &self.triangles,
            shades,
        )
    }
}

fn to_image(camera: &Camera, pixels: Vec<f32>) -> Array2<f32> {
    Array2::from_shape_vec([camera.size(); 2], pixels).expect("the plane has the camera's size")
}
