//! Drawing two compared models side by side, with their differences in colour.

use glam::Vec3;
use ndarray::Array2;
use quick_xml::escape::escape;

use super::html::{ReportItem, STYLE, wrap_document};
use super::relation::format_comparison;
use super::thumbnail::{Tint, draw_circle, encode_png, get_palette_index};
use super::viewpoint::Framing;
use crate::duplicates::{DeviationMap, Difference, MeshComparison};
use crate::error::Result;
use crate::geometry::{OrientedPoint, Similarity};
use crate::mesh::{Camera, Mesh, Renderer};

/// The side of an image in pixels: twice its size on the page.
const IMAGE_SIZE: usize = 800;
const COMPARISON_STYLE: &str = "<style>.shapedb.comparison figure{width:400px}\
.shapedb.comparison img{width:400px;height:400px}</style>";
/// The samples of each changed surface from which the view is chosen.
const FOCUS_SAMPLE_COUNT: usize = 512;
/// A change gets a close-up if its radius is below this fraction of the view's.
const MAX_CLOSE_UP_FRACTION: f32 = 0.2;
/// The radius of a close-up over that of the change, and its least fraction of the whole view.
const CLOSE_UP_MARGIN: f32 = 1.6;
const MIN_CLOSE_UP_FRACTION: f32 = 0.002;
/// A changed pixel is in front if it is at most this far behind the surface, in pixels.
const DEPTH_TOLERANCE: f32 = 0.5;
/// The radius in pixels of the smallest circle that marks a close-up.
const MIN_CIRCLE_RADIUS: f32 = 14.0;

/// One model, and its surface that the other lacks.
struct Side<'a> {
    name: &'a str,
    whole: Mesh,
    changed: Option<Mesh>,
    /// For the changed surface where it is in front, and where it is hidden.
    tints: [Tint; 2],
    legend: &'static str,
}

/// A ball in the local coordinates of B.
#[derive(Clone, Copy)]
struct Ball {
    center: Vec3,
    radius: f32,
}

/// Returns a complete page with the figures of `comparison` and both models, A and then B. It has
/// no scripts and loads no other resource.
pub fn render_comparison_page(
    comparison: &MeshComparison,
    names: [&str; 2],
    meshes: [&Mesh; 2],
) -> Result<String> {
    Ok(wrap_document("Comparison", &render_comparison_fragment(comparison, names, meshes)?))
}

/// [`render_comparison_page`] as HTML to embed in another page, such as a notebook.
pub fn render_comparison_fragment(
    comparison: &MeshComparison,
    names: [&str; 2],
    meshes: [&Mesh; 2],
) -> Result<String> {
    let (class, rows) = match &comparison.difference {
        Some(difference) => ("shapedb comparison", render_differences(difference, names)?),
        None => {
            let [a, b] = [0, 1].map(|side| ReportItem::from_mesh(names[side], meshes[side]));
            ("shapedb", vec![[a?, b?]])
        }
    };
    let text = escape(format_comparison(comparison).join("\n"));
    let mut html = format!("{STYLE}{COMPARISON_STYLE}<div class=\"{class}\"><pre>{text}</pre>");
    for [a, b] in rows {
        html += &format!("<section>{}{}</section>\n", a.to_html(), b.to_html());
    }
    Ok(html + "</div>")
}

/// Returns a view of both models in one pose, followed by a close-up if the change is small.
fn render_differences(difference: &Difference, names: [&str; 2]) -> Result<Vec<[ReportItem; 2]>> {
    let [a, b] = &difference.surfaces;
    let sides = [
        Side::new(names[0], a, [Tint::Removed, Tint::HiddenRemoved], "A: removed surface is red")?,
        Side::new(names[1], b, [Tint::Added, Tint::HiddenAdded], "B: added surface is green")?,
    ];
    let frame = &sides[1].whole;
    let focus: Vec<_> = sides.iter().flat_map(|side| side.sample_changes(frame)).collect();
    let mut framing = Framing::new(frame);
    framing.include(&sample_in_frame(&sides[0].whole, frame));
    // The view is chosen for B's changes if it has any, since they hide those of A.
    let visible_side = sides.iter().rfind(|side| side.changed.is_some()).unwrap_or(&sides[1]);
    let renderer = Renderer::new(&visible_side.whole).into_frame(&visible_side.whole, frame);
    let camera = framing.select_camera(&renderer, &visible_side.sample_changes(frame))?;
    let overview = camera.reframe(framing.center.into(), framing.radius, IMAGE_SIZE)?;
    let close_up = find_close_up(&focus, framing.radius);
    let mut rows = vec![sides.each_ref().map(|side| side.render(frame, &overview, close_up))];
    if let Some(Ball { center, radius }) = close_up {
        let camera = camera.reframe(center.into(), radius, IMAGE_SIZE)?;
        rows.push(
            sides.each_ref().map(|side| side.render(frame, &camera, None).with_note("close-up")),
        );
    }
    Ok(rows)
}

fn find_close_up(points: &[OrientedPoint], view_radius: f32) -> Option<Ball> {
    let positions = points.iter().map(|point| point.position);
    let center =
        positions.clone().reduce(Vec3::min)?.midpoint(positions.clone().reduce(Vec3::max)?);
    let radius = positions.map(|position| position.distance(center)).fold(0.0, f32::max);
    (radius < MAX_CLOSE_UP_FRACTION * view_radius).then(|| Ball {
        center,
        radius: (CLOSE_UP_MARGIN * radius).max(MIN_CLOSE_UP_FRACTION * view_radius),
    })
}

/// Returns samples of `mesh` in the local coordinates of `frame`.
fn sample_in_frame(mesh: &Mesh, frame: &Mesh) -> Vec<OrientedPoint> {
    let to_frame = Similarity::to_model(mesh).then(&Similarity::to_model(frame).inverse());
    to_frame.transform_points(&mesh.sample(FOCUS_SAMPLE_COUNT, 0).to_oriented_points())
}

impl<'a> Side<'a> {
    fn new(
        name: &'a str,
        map: &DeviationMap,
        tints: [Tint; 2],
        legend: &'static str,
    ) -> Result<Self> {
        let whole = select_surface(map, |_| true)?;
        let changed = select_surface(map, |deviation| deviation > 0.0).ok();
        Ok(Self { name, whole, changed, tints, legend })
    }

    fn sample_changes(&self, frame: &Mesh) -> Vec<OrientedPoint> {
        self.changed.iter().flat_map(|changed| sample_in_frame(changed, frame)).collect()
    }

    /// Draws the changed surface in colour, paler where it is hidden, and a circle around `mark`.
    fn render(&self, frame: &Mesh, camera: &Camera, mark: Option<Ball>) -> ReportItem {
        let renderer = Renderer::new(&self.whole).into_frame(&self.whole, frame);
        let depth = renderer.depth(camera);
        let shading = renderer.shaded(camera);
        let changed = self.changed.as_ref();
        let changed_depth =
            changed.map(|mesh| Renderer::new(mesh).into_frame(mesh, frame).depth(camera));
        let mut image = Array2::from_shape_fn(depth.dim(), |pixel| {
            let changed_depth = changed_depth.as_ref().map(|depth| depth[pixel]);
            let tint = match changed_depth.filter(|depth| depth.is_finite()) {
                Some(changed_depth) => {
                    let is_hidden =
                        changed_depth > depth[pixel] + DEPTH_TOLERANCE / IMAGE_SIZE as f32;
                    self.tints[usize::from(is_hidden)]
                }
                None => Tint::Plain,
            };
            get_palette_index(tint, shading[pixel])
        });
        if let Some(Ball { center, radius }) = mark {
            let center = Vec3::from(camera.project(center.into())).truncate();
            let radius = (radius * camera.pixels_per_unit()).max(MIN_CIRCLE_RADIUS);
            draw_circle(&mut image, center, radius, self.tints[0]);
        }
        let item = ReportItem { png: encode_png(&image), ..ReportItem::new(self.name) };
        item.with_note(format_args!("{}, and pale where it is hidden", self.legend))
    }
}

/// Returns the triangles or points of `map` whose deviations are selected. It fails if none are.
fn select_surface(map: &DeviationMap, is_selected: impl Fn(f32) -> bool) -> Result<Mesh> {
    let indices = (0..map.deviations.len()).filter(|&index| is_selected(map.deviations[index]));
    if map.triangles.is_empty() {
        return Mesh::from_points(&indices.map(|index| map.vertices[index]).collect::<Vec<_>>());
    }
    Mesh::from_selected_triangles(&map.vertices, indices.map(|index| map.triangles[index]))
}
