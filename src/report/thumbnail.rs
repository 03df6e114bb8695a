//! Rendering meshes as small indexed-colour PNG images.

use glam::{Vec2, Vec3};
use ndarray::Array2;

use super::highlight::Highlight;
use super::viewpoint::{Framing, is_visible};
use crate::error::Result;
use crate::geometry::OrientedPoint;
use crate::mesh::{Camera, Mesh, Renderer};

/// The RGB factors of each [`Tint`].
const TINT_COLOURS: [[f32; 3]; 7] = [
    [0.86, 0.93, 1.0],
    [1.13, 0.52, 0.12],
    [0.36, 0.9, 0.62],
    [1.25, 0.2, 0.2],
    [1.1, 0.7, 0.74],
    [0.1, 0.95, 0.3],
    [0.6, 1.0, 0.72],
];
/// The number of palette entries for each tint. One more entry follows them, for the background.
const SHADE_COUNT: usize = 36;
/// The brightness of the darkest shade, out of 255, so that unlit faces are not black.
const MIN_BRIGHTNESS: f32 = 62.0;
/// The brightness added by each shade, which takes the last one to about 255.
const BRIGHTNESS_STEP: f32 = 5.55;
/// A highlight gets a circular outline if its radius is smaller than this, in pixels.
const MIN_OUTLINE_RADIUS: f32 = 9.0;
/// It also gets one if less than this fraction of it is visible.
const MIN_VISIBLE_FRACTION: f32 = 0.1;
/// The outline's width in pixels, and its grey level.
const OUTLINE_WIDTH: f32 = 2.0;
const OUTLINE_GREY: u8 = 160;

/// What a pixel shows. The value is an index into `TINT_COLOURS`.
#[derive(Clone, Copy)]
pub(super) enum Tint {
    Plain = 0,
    /// Surface on which the query is placed.
    Placed = 1,
    /// Surface that only resembles the query.
    Similar = 2,
    /// Surface that only the first of two compared models has, in front and behind other surface.
    Removed = 3,
    HiddenRemoved = 4,
    /// Surface that only the second has.
    Added = 5,
    HiddenAdded = 6,
}

/// A rendered surface, which can be encoded with any highlights.
pub(super) struct Thumbnail {
    camera: Camera,
    depth: Array2<f32>,
    shading: Array2<u8>,
}

impl Thumbnail {
    /// Renders `mesh` from a side that shows the surface that `focus` samples. Without `focus`, the
    /// view is fixed in the principal frame, so that copies look alike in any pose.
    pub fn render(mesh: &Mesh, focus: &[OrientedPoint]) -> Result<Self> {
        let renderer = Renderer::new(mesh);
        let camera = Framing::new(mesh).select_camera(&renderer, focus)?;
        Ok(Self { camera, depth: renderer.depth(&camera), shading: renderer.shaded(&camera) })
    }

    /// Returns a PNG file in which each pixel whose surface point is in any of `highlights` has `tint`.
    pub fn encode(&self, highlights: &[Highlight], tint: Tint) -> Vec<u8> {
        let pixel_to_local = self.camera.compute_inverse_projection();
        let mut image = Array2::from_shape_fn(self.depth.dim(), |pixel| {
            let position = get_pixel_center(pixel).extend(self.depth[pixel]);
            let is_highlighted = position.is_finite() && {
                let position: Vec3 = pixel_to_local.transform_point3(position);
                highlights.iter().any(|highlight| highlight.contains(position))
            };
            get_palette_index(if is_highlighted { tint } else { Tint::Plain }, self.shading[pixel])
        });
        for highlight in highlights {
            self.draw_outline_if_needed(&mut image, highlight, tint);
        }
        encode_png(&image)
    }

    /// Draws a circle around a `highlight` that is too small to notice, or is occluded.
    fn draw_outline_if_needed(&self, image: &mut Array2<u8>, highlight: &Highlight, tint: Tint) {
        let radius = highlight.radius * self.camera.pixels_per_unit();
        let points = highlight.points.iter();
        let visible = points.filter(|point| is_visible(point.position, &self.camera, &self.depth));
        let min_visible_count = MIN_VISIBLE_FRACTION * highlight.points.len() as f32;
        if radius >= MIN_OUTLINE_RADIUS && visible.count() as f32 >= min_visible_count {
            return;
        }
        let center = Vec3::from(self.camera.project(highlight.center.into())).truncate();
        draw_circle(image, center, radius.max(MIN_OUTLINE_RADIUS), tint);
    }
}

/// `center` and `radius` are in pixels.
pub(super) fn draw_circle(image: &mut Array2<u8>, center: Vec2, radius: f32, tint: Tint) {
    for (pixel, palette_index) in image.indexed_iter_mut() {
        if (radius..radius + OUTLINE_WIDTH).contains(&get_pixel_center(pixel).distance(center)) {
            *palette_index = get_palette_index(tint, OUTLINE_GREY);
        }
    }
}

fn get_pixel_center((row, column): (usize, usize)) -> Vec2 {
    Vec2::new(column as f32, row as f32) + 0.5
}

/// Renders `mesh` without highlights, as a PNG file.
pub(super) fn render_model(mesh: &Mesh) -> Result<Vec<u8>> {
    render_highlights(mesh, &[], Tint::Plain)
}

/// Renders `mesh` with `highlights`, from a side that shows the first of them, as a PNG file.
pub(super) fn render_highlights(
    mesh: &Mesh,
    highlights: &[Highlight],
    tint: Tint,
) -> Result<Vec<u8>> {
    Ok(Thumbnail::render(mesh, get_focus(highlights))?.encode(highlights, tint))
}

/// Returns the samples of the first of `highlights`, by which the view is chosen.
pub(crate) fn get_focus(highlights: &[Highlight]) -> &[OrientedPoint] {
    highlights.first().map_or(&[], |highlight| &highlight.points)
}

pub(super) fn get_palette_index(tint: Tint, grey: u8) -> u8 {
    if grey == Renderer::BACKGROUND {
        return (TINT_COLOURS.len() * SHADE_COUNT) as u8;
    }
    (tint as usize * SHADE_COUNT + usize::from(grey) * SHADE_COUNT / 256) as u8
}

/// Returns the RGB bytes of every shade of every tint, followed by white.
fn build_palette() -> Vec<u8> {
    let mut palette = Vec::new();
    for colour in TINT_COLOURS {
        for shade in 0..SHADE_COUNT {
            let brightness = MIN_BRIGHTNESS + BRIGHTNESS_STEP * shade as f32;
            palette.extend(colour.map(|factor| (factor * brightness) as u8));
        }
    }
    palette.extend([u8::MAX; 3]);
    palette
}

pub(super) fn encode_png(palette_indices: &Array2<u8>) -> Vec<u8> {
    let (height, width) = palette_indices.dim();
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, height as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(build_palette());
    encoder.set_filter(png::Filter::NoFilter);
    let pixels: Vec<u8> = palette_indices.iter().copied().collect();
    let result = encoder.write_header().and_then(|mut writer| writer.write_image_data(&pixels));
    result.expect("the image has the size that its header declares");
    bytes
}
