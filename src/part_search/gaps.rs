//! Gaps: the points where a query's surface would continue, but does not.
//!
//! They lie beyond its boundary and over its holes. A model that has surface at a gap has something
//! that the query lacks, so testing the gaps verifies a pose in the direction from model to query.

use std::f32::consts::TAU;

use glam::{Vec2, Vec3};

use crate::geometry::{
    OrientedPoint, Similarity, SurfaceBvh, compute_point_axes, find_closest_points,
};
use crate::random::Random;

/// The steps that are taken along the tangent plane, each from another point of the surface.
pub(super) const STEP_COUNT: usize = 2048;
/// The longest step, in radii of the query.
const MAX_STEP_LENGTH: f32 = 0.25;
/// A step has left the surface if it ends this far beyond it, in radii of the query.
const MIN_WIDTH: f32 = 0.015;
/// A sensor sees the surface whose normal is within about 50 degrees of the main normal reliably.
const MIN_FRONTAL_COSINE: f32 = 0.65;
/// Two points are on one sheet if their normals are within 45 degrees, and if the line between them
/// rises from the tangent plane by less than this slope.
const MIN_SHEET_COSINE: f32 = 0.7;
const MAX_SHEET_SLOPE: f32 = 0.4;
/// The points of the surface that are tested for surrounding a gap.
const ENCLOSURE_POINT_COUNT: usize = 512;

#[derive(Clone, Copy)]
pub(super) struct Gap {
    /// The position, and the normal that the surface would have.
    pub point: OrientedPoint,
    /// The nearest point of the surface.
    pub boundary: OrientedPoint,
}

/// Each list is in random order.
#[derive(Default)]
pub(super) struct Gaps {
    /// The gaps beside the surface that faces a sensor. They trace the outline of a scan.
    pub outline: Vec<Gap>,
    /// The gaps that the surface surrounds.
    pub holes: Vec<Gap>,
}

impl Gaps {
    /// `points` sample `surface`, to whose coordinates `to_surface` maps them.
    pub fn find(
        points: &[OrientedPoint],
        surface: &SurfaceBvh,
        to_surface: &Similarity,
        noise: f32,
    ) -> Self {
        let mut random = Random::new(0);
        let take_step = |&OrientedPoint { position, normal }: &OrientedPoint| {
            let (first_tangent, second_tangent) = normal.any_orthonormal_pair();
            let direction = Vec2::from_angle(TAU * random.next_f64() as f32);
            let step = direction * MAX_STEP_LENGTH * (random.next_f64() as f32).sqrt();
            OrientedPoint {
                position: position + first_tangent * step.x + second_tangent * step.y,
                normal,
            }
        };
        let ends: Vec<_> = points.iter().take(STEP_COUNT).map(take_step).collect();
        let (boundaries, _) = find_closest_points(&ends, surface, to_surface, 0.0);
        let [main_normal, ..] = compute_point_axes(points.iter().map(|point| point.normal));
        let min_width =
            MIN_WIDTH + noise + 0.5 * surface.get_disc_radius() / to_surface.scale as f32;

        let mut gaps = Self::default();
        for (point, boundary) in ends.into_iter().zip(boundaries) {
            let offset = point.position - boundary.position;
            // A step from a curved surface ends above it, and not beyond its boundary.
            let overhang = offset.reject_from_normalized(boundary.normal).length();
            let slope = offset.dot(point.normal).abs() / offset.length();
            if overhang < min_width || slope > MIN_SHEET_COSINE {
                continue;
            }
            let gap = Gap { point, boundary };
            if point.normal.dot(main_normal).abs() > MIN_FRONTAL_COSINE {
                gaps.outline.push(gap);
            }
            if is_surrounded(&point, points) {
                gaps.holes.push(gap);
            }
        }
        gaps
    }
}

/// Returns a gap just inside each point of `rim` that is on a hole of the flat surface of `points`.
/// Random steps miss holes this small.
pub(super) fn find_rim_holes(
    rim: &[OrientedPoint],
    points: &[OrientedPoint],
    normal: Vec3,
) -> Vec<Gap> {
    let gaps = rim.iter().map(|rim_point| Gap {
        point: OrientedPoint {
            position: rim_point.position + MIN_WIDTH * rim_point.normal,
            normal,
        },
        boundary: OrientedPoint { position: rim_point.position, normal },
    });
    gaps.filter(|gap| is_surrounded(&gap.point, points)).collect()
}

/// Returns whether the sheet of `center` has one of `points` in each octant around it.
fn is_surrounded(center: &OrientedPoint, points: &[OrientedPoint]) -> bool {
    let (first_tangent, second_tangent) = center.normal.any_orthonormal_pair();
    let octants = points.iter().take(ENCLOSURE_POINT_COUNT).fold(0, |octants, point| {
        let offset = point.position - center.position;
        let Vec3 { x, y, z } = Vec3::new(
            offset.dot(first_tangent),
            offset.dot(second_tangent),
            offset.dot(center.normal),
        );
        let is_on_sheet = (z * z < (MAX_SHEET_SLOPE / 2.0).powi(2) * (x * x + y * y))
            & (point.normal.dot(center.normal).abs() > MIN_SHEET_COSINE);
        let octant =
            u32::from(x < 0.0) | u32::from(y < 0.0) << 1 | u32::from(x.abs() < y.abs()) << 2;
        octants | u32::from(is_on_sheet) << octant
    });
    octants == 0xff
}

/// Returns the `gaps` at which `surface` continues under `pose`, each as the query's boundary point
/// and the point of `surface` beyond it, in the query's coordinates.
pub(super) fn find_overhangs(
    gaps: &[Gap],
    surface: &SurfaceBvh,
    pose: &Similarity,
) -> Vec<[OrientedPoint; 2]> {
    let points: Vec<_> = gaps.iter().map(|gap| gap.point).collect();
    let (targets, _) = find_closest_points(&points, surface, pose, 0.0);
    let overhangs = gaps.iter().zip(targets).filter(|(Gap { point, boundary }, target)| {
        let is_parallel = point.normal.dot(target.normal).abs() > MIN_SHEET_COSINE;
        let distance = target.position.distance(point.position);
        is_parallel
            && distance
                < MAX_SHEET_SLOPE * boundary.position.distance(point.position) + MIN_WIDTH / 4.0
    });
    overhangs.map(|(gap, target)| [gap.boundary, target]).collect()
}

/// Returns the fraction of `gaps` at which `surface` continues under `pose`; 0 if there are none.
pub(super) fn measure_overhang(gaps: &[Gap], surface: &SurfaceBvh, pose: &Similarity) -> f32 {
    find_overhangs(gaps, surface, pose).len() as f32 / gaps.len().max(1) as f32
}
