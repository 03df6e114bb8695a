//! Dividing a surface into small planar cells, over which areas and distances are integrated.

use glam::Vec3;

use crate::duplicates::surface::{PreparedSurface, Probe};
use crate::geometry::{OrientedPoint, SurfaceBvh};

/// The points that represent a point cloud.
const MAX_CLOUD_CELLS: usize = 50_000;
/// The area that a point of a random sample represents, in squares of its disc radius.
const AREA_PER_SQUARED_DISC_RADIUS: f32 = 1.05;

/// A convex quadrilateral within one triangle, or a point of a cloud, in local coordinates.
#[derive(Clone, Copy)]
pub(in crate::duplicates) struct Cell {
    /// In the winding order of the triangle. The first and last coincide in a triangular cell.
    pub corners: [Vec3; 4],
    /// The centroid.
    pub probe: Probe,
    pub area: f32,
}

impl Cell {
    fn new(corners: [Vec3; 4], normal: Vec3, triangle: u32) -> Self {
        let [a, b, c, d] = corners;
        let first_area = (b - a).cross(c - a).length() / 2.0;
        let second_area = (c - a).cross(d - a).length() / 2.0;
        let area = first_area + second_area;
        let position = (a + c + d.lerp(b, first_area / area.max(f32::MIN_POSITIVE))) / 3.0;
        Self { corners, probe: Probe { point: OrientedPoint { position, normal }, triangle }, area }
    }

    pub fn get_center(&self) -> Vec3 {
        self.probe.point.position
    }

    /// Returns the largest distance of a corner from the centroid.
    pub fn compute_radius(&self) -> f32 {
        let distances = self.corners.map(|corner| corner.distance_squared(self.get_center()));
        distances.into_iter().fold(0.0, f32::max).sqrt()
    }

    /// Halves the cell across its longer direction, so that a sliver is only cut into lengths.
    fn split(&self) -> [Self; 2] {
        let [a, b, c, d] = self.corners;
        let halves = if a.distance(b) + d.distance(c) >= a.distance(d) + b.distance(c) {
            [[a, a.midpoint(b), d.midpoint(c), d], [a.midpoint(b), b, c, d.midpoint(c)]]
        } else {
            [[a, b, b.midpoint(c), a.midpoint(d)], [a.midpoint(d), b.midpoint(c), c, d]]
        };
        halves.map(|corners| Self::new(corners, self.probe.point.normal, self.probe.triangle))
    }

    pub fn split_twice(&self) -> impl Iterator<Item = Self> + use<> {
        self.split().into_iter().flat_map(|half| half.split())
    }
}

/// Covers `surface` with a few times `target_count` cells, and at least one for each triangle.
pub(super) fn divide_surface(surface: &PreparedSurface<'_>, target_count: usize) -> Vec<Cell> {
    let mesh = surface.mesh;
    if mesh.is_point_cloud() {
        return divide_point_cloud(surface);
    }
    let max_area = (mesh.area() / mesh.scale().powi(2)) as f32 / target_count as f32;
    let triangles = mesh.triangle_vertices().map(start_at_longest_edge);
    let total_length: f32 = triangles.clone().map(|[a, b, _]| a.distance(b)).sum();
    let max_radius = max_area.sqrt().max(total_length / target_count as f32);
    let is_small = |cell: &Cell| cell.area <= max_area && cell.compute_radius() <= max_radius;
    let mut cells = Vec::new();
    let mut pending = Vec::new();
    let normals = &surface.tessellation.topology.normals;
    for (([a, b, c], &normal), triangle) in triangles.zip(normals).zip(0..) {
        let whole = Cell::new([a, b, c, a], normal, triangle);
        if normal == Vec3::ZERO {
            continue;
        } else if is_small(&whole) {
            cells.push(whole);
            continue;
        }
        // The altitude cuts the triangle into two right ones, which taper to `a` and to `b`.
        let foot = a + (c - a).project_onto(b - a);
        let halves = [[a, foot, c, a], [b, c, foot, b]];
        pending.extend(halves.map(|corners| Cell::new(corners, normal, triangle)));
        while let Some(cell) = pending.pop() {
            if is_small(&cell) { cells.push(cell) } else { pending.extend(cell.split()) }
        }
    }
    cells
}

fn divide_point_cloud(surface: &PreparedSurface<'_>) -> Vec<Cell> {
    let points = surface.mesh.sample(MAX_CLOUD_CELLS, 0).to_oriented_points();
    let radius = SurfaceBvh::from_points(&points).map_or(0.0, |bvh| bvh.get_disc_radius());
    let cells = points.into_iter().map(|point| Cell {
        corners: [point.position; 4],
        probe: Probe { point, triangle: 0 },
        area: AREA_PER_SQUARED_DISC_RADIUS * radius * radius,
    });
    cells.collect()
}

fn start_at_longest_edge([a, b, c]: [Vec3; 3]) -> [Vec3; 3] {
    let get_length = |[start, end, _]: [Vec3; 3]| start.distance_squared(end);
    [[b, c, a], [c, a, b]].into_iter().fold([a, b, c], |longest, corners| {
        if get_length(corners) > get_length(longest) { corners } else { longest }
    })
}
