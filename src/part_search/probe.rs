//! A probe: the surface of a query, prepared once for every stage of a search.

use std::sync::OnceLock;

use glam::Vec3;

use super::gaps::Gaps;
use super::rim::sample_rim;
use crate::geometry::{
    CloudSurface, Freedom, OrientedPoint, Similarity, SurfaceBvh, compute_point_axes,
    estimate_chord_errors, find_closest_points, find_quantile,
};
use crate::mesh::Mesh;
use crate::random::Random;

/// The points that represent the surface.
const SAMPLE_COUNT: usize = 4096;
/// Those of a mesh that are verified. A missing hole with 0.3% of the area has six of them.
pub(super) const MEASURED_POINT_COUNT: usize = 2048;
/// The radius contains this fraction of the surface, so that stray points do not enlarge it.
const RADIUS_QUANTILE: f32 = 0.98;
/// The salient points are the eighth of this many points whose normals are rarest.
const SALIENT_POOL_SIZE: usize = 1024;
/// The rarity of a normal is judged against this many points.
const NORMAL_SAMPLE_COUNT: usize = 256;
/// Normals within about 25 degrees count as the same.
const MIN_SAME_NORMAL_COSINE: f32 = 0.9;
/// A mesh whose edges are shorter than this, in radii, may be a sampled form of a surface, like a
/// meshed scan, and not only a tessellation of it.
const MAX_SAMPLED_EDGE_LENGTH: f32 = 0.12;
/// A flat surface lies within this distance of its plane, in radii.
const MAX_FLAT_HEIGHT: f32 = 0.03;
/// The chords that are tested for leaving a flat surface. A hole with 0.4% of the area takes four.
const CHORD_COUNT: usize = 1024;

/// How the query's surface is given.
pub(super) enum Source<'a> {
    Mesh(&'a Mesh),
    /// The distinct points.
    Cloud(Vec<OrientedPoint>),
}

/// A connected or disconnected surface to search for, centered on the origin and of radius 1.
pub(super) struct Probe<'a> {
    /// In the local coordinates of the query.
    pub source: Source<'a>,
    /// From the probe's coordinates to those local coordinates, and to the query's own.
    pub to_local: Similarity,
    pub to_query: Similarity,
    /// Every prefix is spread evenly by area.
    pub points: Vec<OrientedPoint>,
    /// Points that face in a rare direction, like the wall of a hole in a plate. They stop the
    /// surface from sliding, and tell a plate with holes from a plain one.
    pub salient_points: Vec<OrientedPoint>,
    /// The principal axes, longest first.
    pub axes: [Vec3; 3],
    /// The largest distance of a point from the origin.
    pub extent: f32,
    /// The standard deviation of a cloud along its normals; 0 for a mesh.
    pub noise: f32,
    /// Whether that noise is independent from one point to the next.
    pub has_white_noise: bool,
    /// The spacing of a cloud or of a finely sampled mesh; 0 for any other mesh.
    pub resolution: f32,
    /// The variance that the noise adds to each tangential component of a normal.
    normal_variance: f32,
    surface: OnceLock<Option<SurfaceBvh>>,
    sample_surface: OnceLock<Option<SurfaceBvh>>,
    gaps: OnceLock<Gaps>,
    chord_errors: OnceLock<Vec<f32>>,
    rim: OnceLock<Vec<OrientedPoint>>,
}

impl<'a> Probe<'a> {
    pub fn from_mesh(mesh: &'a Mesh) -> Self {
        // Not the seed of the stored sample: a whole model must not fit better than a piece of it.
        let points = mesh.sample(SAMPLE_COUNT, u64::MAX).to_oriented_points();
        let mut probe = Self::new(Source::Mesh(mesh), &points, Similarity::to_model(mesh));
        let edge_length = measure_edge_length(mesh) / probe.to_local.scale as f32;
        if edge_length < MAX_SAMPLED_EDGE_LENGTH {
            probe.resolution = edge_length;
        }
        probe
    }

    /// `cloud` is in the local coordinates of the query, which `local_to_query` maps to its own.
    pub fn from_cloud(cloud: CloudSurface, local_to_query: Similarity) -> Self {
        let points = cloud.resample(SAMPLE_COUNT);
        let mut probe = Self::new(Source::Cloud(cloud.points), &points, local_to_query);
        probe.noise = cloud.noise / probe.to_local.scale as f32;
        probe.resolution = cloud.spacing / probe.to_local.scale as f32;
        probe.has_white_noise = cloud.has_white_noise;
        probe.normal_variance = cloud.normal_variance;
        probe
    }

    fn new(source: Source<'a>, points: &[OrientedPoint], local_to_query: Similarity) -> Self {
        let positions = points.iter().map(|point| point.position);
        let center = positions.clone().sum::<Vec3>() / points.len() as f32;
        let radius =
            find_quantile(positions.map(|position| position.distance(center)), RADIUS_QUANTILE);
        let scale = f64::from(radius.max(f32::EPSILON));
        let to_local = Similarity { scale, translation: center.into(), ..Similarity::IDENTITY };
        let points = to_local.inverse().transform_points(points);
        Self {
            source,
            to_local,
            to_query: to_local.then(&local_to_query),
            salient_points: select_salient_points(&points),
            extent: points.iter().map(|point| point.position.length()).fold(1.0, f32::max),
            axes: compute_point_axes(points.iter().map(|point| point.position)),
            points,
            noise: 0.0,
            has_white_noise: false,
            resolution: 0.0,
            normal_variance: 0.0,
            surface: OnceLock::new(),
            sample_surface: OnceLock::new(),
            gaps: OnceLock::new(),
            chord_errors: OnceLock::new(),
            rim: OnceLock::new(),
        }
    }

    pub fn is_point_cloud(&self) -> bool {
        matches!(self.source, Source::Cloud(_))
    }

    /// Returns about `count` points to align by: two evenly spread ones for each salient one.
    pub fn select_guides(&self, count: usize) -> Vec<OrientedPoint> {
        let salient_points = self.salient_points.iter().take(count / 3);
        self.points.iter().take(count - count / 3).chain(salient_points).copied().collect()
    }

    /// Returns the salient points; of a plate, only those on walls, if it has any.
    pub fn select_feature_points(&self) -> Vec<OrientedPoint> {
        let mut points = self.salient_points.clone();
        if self.is_plate() && points.iter().any(|point| !self.is_parallel_to_plane(point)) {
            points.retain(|point| !self.is_parallel_to_plane(point));
        }
        points
    }

    /// Returns the BVH of the source, in the query's local coordinates.
    pub fn get_surface(&self) -> Option<&SurfaceBvh> {
        let build = || match &self.source {
            Source::Mesh(mesh) => SurfaceBvh::from_mesh_in_ball(mesh, Vec3::ZERO, f32::INFINITY),
            Source::Cloud(points) => SurfaceBvh::from_points(points),
        };
        self.surface.get_or_init(build).as_ref()
    }

    /// Returns the BVH of a small sample, in the probe's coordinates.
    pub fn get_sample_surface(&self) -> Option<&SurfaceBvh> {
        self.sample_surface
            .get_or_init(|| SurfaceBvh::from_points(&self.points[..SALIENT_POOL_SIZE]))
            .as_ref()
    }

    /// Returns the chord error of a mesh at each of its first [`MEASURED_POINT_COUNT`] points, and
    /// then at each salient point. A cloud has none.
    pub fn get_chord_errors(&self) -> &[f32] {
        self.chord_errors.get_or_init(|| {
            let (Source::Mesh(mesh), Some(surface)) = (&self.source, self.get_surface()) else {
                return Vec::new();
            };
            let errors = estimate_chord_errors(mesh);
            let points = [&self.points[..MEASURED_POINT_COUNT], &self.salient_points].concat();
            let (_, triangles) = find_closest_points(&points, surface, &self.to_local, 0.0);
            triangles
                .into_iter()
                .map(|triangle| errors[triangle as usize] / self.to_local.scale as f32)
                .collect()
        })
    }

    /// Returns points of the boundary of a flat mesh, facing outward. Any other probe has none.
    pub fn get_rim(&self) -> &[OrientedPoint] {
        self.rim.get_or_init(|| match (&self.source, self.get_surface()) {
            (Source::Mesh(mesh), Some(surface)) if self.is_flat() => {
                self.to_local.inverse().transform_points(&sample_rim(mesh, surface))
            }
            _ => Vec::new(),
        })
    }

    pub fn get_gaps(&self) -> &Gaps {
        self.gaps.get_or_init(|| {
            let find = |surface| Gaps::find(&self.points, surface, &self.to_local, self.noise);
            self.get_surface().map(find).unwrap_or_default()
        })
    }

    /// Returns whether nearly all of the surface lies in one plane.
    pub fn is_flat(&self) -> bool {
        let heights = self.points.iter().map(|point| point.position.dot(self.axes[2]).abs());
        find_quantile(heights, 0.9) < MAX_FLAT_HEIGHT + 2.0 * self.noise
    }

    /// Returns whether three quarters of the surface is parallel to one plane.
    pub fn is_plate(&self) -> bool {
        let points = self.points.iter().take(NORMAL_SAMPLE_COUNT);
        4 * points.filter(|point| self.is_parallel_to_plane(point)).count()
            > 3 * NORMAL_SAMPLE_COUNT
    }

    /// Returns whether the surface is one plane, without the walls that a thin plate has.
    pub fn is_sheet(&self) -> bool {
        self.salient_points.iter().all(|point| self.is_parallel_to_plane(point)) && self.is_flat()
    }

    /// Returns whether the surface at `point` is parallel to the plane of the two long axes.
    fn is_parallel_to_plane(&self, point: &OrientedPoint) -> bool {
        point.normal.dot(self.axes[2]).abs() > MIN_SAME_NORMAL_COSINE
    }

    /// Returns whether a flat surface has no holes and no concave corners, like a disc or a rectangle.
    pub fn is_convex(&self) -> bool {
        let Some(surface) = self.get_surface() else { return true };
        let normal = self.axes[2];
        // Any fixed pairing of a low-discrepancy sample gives chords that avoid some areas.
        let mut random = Random::new(0);
        let chord_points = self.points.iter().take(CHORD_COUNT).map(|start| {
            let end = self.points[random.next_below(self.points.len())];
            OrientedPoint { position: start.position.lerp(end.position, 0.3), normal }
        });
        let chord_points: Vec<_> = chord_points.collect();
        let (targets, _) = find_closest_points(&chord_points, surface, &self.to_local, 0.0);
        let offsets = chord_points.iter().zip(targets).map(|(point, target)| {
            (point.position - target.position).reject_from_normalized(normal)
        });
        let tolerance = (MAX_FLAT_HEIGHT / 3.0)
            .max(surface.get_disc_radius() / self.to_local.scale as f32 * 0.8);
        offsets.filter(|offset| offset.length() > tolerance).count() < CHORD_COUNT / 256
    }

    /// Returns the motions under which the probe stays on its own surface.
    pub fn compute_freedom(&self) -> Freedom {
        Freedom::compute(&self.points[..SALIENT_POOL_SIZE], self.normal_variance)
    }
}

fn select_salient_points(points: &[OrientedPoint]) -> Vec<OrientedPoint> {
    let [xs, ys, zs] = [0, 1, 2].map(|axis| {
        Vec::from_iter(points.iter().take(NORMAL_SAMPLE_COUNT).map(|point| point.normal[axis]))
    });
    let count_similar_normals = |point: &OrientedPoint| {
        let normals = xs.iter().zip(&ys).zip(&zs).map(|((&x, &y), &z)| Vec3::new(x, y, z));
        normals
            .map(|normal| u32::from(normal.dot(point.normal).abs() > MIN_SAME_NORMAL_COSINE))
            .sum()
    };
    let pool = points.iter().take(SALIENT_POOL_SIZE);
    let mut ranked: Vec<(u32, usize)> = pool.map(count_similar_normals).zip(0..).collect();
    ranked.sort_unstable();
    ranked.truncate(ranked.len().div_ceil(8));
    // In the order of the sample, every prefix is spread over all of them.
    ranked.sort_unstable_by_key(|&(_, index)| index);
    ranked.into_iter().map(|(_, index)| points[index]).collect()
}

/// Returns the root mean square, by area, of the longest side of each triangle.
fn measure_edge_length(mesh: &Mesh) -> f32 {
    let mut total_area = 0.0;
    let mut weighted_sum = 0.0;
    for [a, b, c] in mesh.triangle_vertices() {
        let area = f64::from((b - a).cross(c - a).length());
        let squared_length =
            a.distance_squared(b).max(b.distance_squared(c)).max(c.distance_squared(a));
        total_area += area;
        weighted_sum += area * f64::from(squared_length);
    }
    (weighted_sum / total_area).sqrt() as f32
}
