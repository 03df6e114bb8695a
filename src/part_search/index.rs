//! Building the part index of a model.

use glam::Vec3;

use super::balls::BallPlan;
use super::descriptor::{DescriptorOptions, Region, WHOLE_SURFACE, describe_regions};
use super::index_layout::IndexContents;
use super::moment_table::Family;
use super::triangles::select_shapes;
use super::views::View;
use crate::geometry::{DepthBuffer, Similarity, SurfaceBvh, get_lattice_direction};
use crate::mesh::{Mesh, SurfacePoints};

/// The name of the blob that holds a model's part index. Another layout needs another name, so
/// that `Archive::upgrade` builds it.
pub(super) const INDEX_BLOB: &str = "_part_index.1";
/// The names of the blobs that [`build_blobs`] returns.
pub(crate) const BLOB_NAMES: &[&str] = &[INDEX_BLOB];

/// A piece with 2% of a file's area contains a few of its smallest balls, 50 of its points and about
/// ten of its triangle shapes.
const FILE_PLAN: IndexPlan = IndexPlan {
    balls: BallPlan { count: 1000, min_mass: 0.003, max_mass: 0.4, exponent: 0.6 },
    point_count: 2560,
    shape_count: 512,
};
/// An assembly has many components, so each is indexed for pieces with 5% of its area.
const COMPONENT_PLAN: IndexPlan = IndexPlan {
    balls: BallPlan { count: 400, min_mass: 0.0075, ..FILE_PLAN.balls },
    point_count: 1024,
    shape_count: 256,
};
/// The further balls that are tried for each featureless one, at most.
const MAX_BALL_OVERSAMPLING: usize = 6;
/// Every direction is within about 16 degrees of a view.
const VIEW_COUNT: usize = 80;
/// The parts of each view.
const VIEW_PLAN: BallPlan = BallPlan { count: 4, min_mass: 0.16, max_mass: 0.6, exponent: 0.6 };
/// The surface sample, which gives the smallest ball about [`POINTS_PER_BALL`] points.
const SAMPLE_COUNT: usize = 16_384;
const POINTS_PER_BALL: usize = 96;
/// The area of the model over that of a pixel. A view then has 200 to 500 pixels.
const PIXELS_PER_AREA: f32 = 1600.0;
/// The sample points that are rendered: about five for each pixel of each layer of surface.
const RENDERED_POINT_COUNT: usize = 8192;

/// How densely a surface is indexed.
#[derive(Clone, Copy)]
struct IndexPlan {
    balls: BallPlan,
    /// The points that are stored for coarse registration.
    point_count: usize,
    shape_count: usize,
}

/// Returns a blob for each of [`BLOB_NAMES`], in that order.
pub(crate) fn build_blobs(mesh: &Mesh) -> Vec<(&'static str, Vec<u8>)> {
    vec![(INDEX_BLOB, build_index(mesh))]
}

/// Like [`build_blobs`], for a component of an assembly.
pub(crate) fn build_component_blobs(mesh: &Mesh) -> Vec<(&'static str, Vec<u8>)> {
    vec![(INDEX_BLOB, build_planned_index(mesh, COMPONENT_PLAN))]
}

pub(super) fn build_index(mesh: &Mesh) -> Vec<u8> {
    build_planned_index(mesh, FILE_PLAN)
}

fn build_planned_index(mesh: &Mesh, plan: IndexPlan) -> Vec<u8> {
    let mut sample = mesh.sample(SAMPLE_COUNT, 0);
    let balls = describe_balls(&sample, plan.balls);

    sample.positions.truncate(RENDERED_POINT_COUNT);
    sample.normals.truncate(RENDERED_POINT_COUNT);
    let mut points = sample.to_oriented_points();
    let area = match SurfaceBvh::from_points(if mesh.is_point_cloud() { &points } else { &[] }) {
        Some(discs) => points.len() as f32 * discs.get_disc_radius().powi(2),
        None => (mesh.area() / mesh.scale().powi(2)) as f32,
    };
    let regions = [balls, describe_views(&sample, area)];
    points.truncate(plan.point_count);
    let triangle_shapes = select_shapes(mesh, plan.shape_count);
    let to_model = Similarity::to_model(mesh);
    IndexContents { to_model, regions, points, triangle_shapes }.to_bytes()
}

/// Replaces the balls that are featureless with further ones, so that a plate's few holes get many.
fn describe_balls(sample: &SurfacePoints, plan: BallPlan) -> Vec<Region> {
    let options =
        DescriptorOptions { family: Family::Ball, point_count: POINTS_PER_BALL, axis_jitter: 0.0 };
    let mut regions =
        describe_regions(options, sample, &[], &plan.select_balls(&sample.positions, 0));
    let featureless_count = plan.count - regions.len();
    if 10 * featureless_count > plan.count {
        let count =
            featureless_count * plan.count / regions.len().max(plan.count / MAX_BALL_OVERSAMPLING);
        let balls = BallPlan { count, ..plan }.select_balls(&sample.positions, plan.count);
        regions.extend(
            describe_regions(options, sample, &[], &balls).into_iter().take(featureless_count),
        );
    }
    regions
}

/// Describes each view as a whole, for a complete scan, and in parts, for an incomplete one.
fn describe_views(sample: &SurfacePoints, area: f32) -> Vec<Region> {
    let squared_radii =
        sample.positions.iter().map(|&position| Vec3::from(position).length_squared());
    let radius = squared_radii.fold(0.0, f32::max).sqrt();
    let pixel_size = (area / PIXELS_PER_AREA).sqrt();
    let options =
        DescriptorOptions { family: Family::View, point_count: usize::MAX, axis_jitter: 0.0 };
    let mut regions = Vec::new();
    for view_index in 0..VIEW_COUNT {
        let direction = get_lattice_direction(view_index, VIEW_COUNT);
        let image = DepthBuffer::new(Vec3::ZERO, radius, direction, pixel_size);
        let View { points, weights } = View::render(sample, image, direction);
        let mut balls = VIEW_PLAN.select_balls(&points.positions, view_index * VIEW_PLAN.count);
        balls.push(WHOLE_SURFACE);
        regions.extend(describe_regions(options, &points, &weights, &balls));
    }
    regions
}
