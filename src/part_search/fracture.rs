//! Recognizing a piece that was broken off a model.

use glam::Vec3;

use super::comparison::Comparison;
use crate::geometry::{OrientedPoint, compute_point_axes, find_quantile, is_inside};

/// Normals that differ by fewer radians belong to one machined face.
const MAX_PLANAR_ANGLE: f32 = 0.005;
/// Three quarters of the surface that lies on the model has at least this cosine with it.
const MIN_INLIER_COSINE: f32 = 0.95;
/// A fracture face has at least this fraction of a cloud's points.
const MIN_CLOUD_FRACTURE_FRACTION: f32 = 0.15;
/// The points whose normals are compared, and those that are tested for lying inside the model.
const NORMAL_COUNT: usize = 128;
const INTERIOR_POINT_COUNT: usize = 12;

/// Returns whether the part of the probe that is not within `tolerance` is a fracture face: an
/// irregular surface inside the model. A flat cut is not, as it cannot be told from a shorter part.
pub(super) fn has_fracture_face(comparison: &Comparison<'_>, tolerance: f32) -> bool {
    let Some(mesh) = comparison.host.mesh.as_ref().filter(|mesh| !mesh.is_point_cloud()) else {
        return false;
    };
    let [_, outliers] = comparison.partition_points(tolerance);
    // Much of a noisy cloud lies in any thicket, but not with the same normals.
    let inlier_cosines = comparison
        .residuals
        .iter()
        .filter(|residual| residual.distance <= tolerance)
        .map(|residual| residual.cosine);
    if find_quantile(inlier_cosines, 0.25) < MIN_INLIER_COSINE
        || !is_irregular(&outliers)
        || comparison.probe.is_point_cloud()
            && !is_fracture_of_cloud(comparison, &outliers, tolerance)
    {
        return false;
    }
    let tested =
        comparison.pose.transform_points(&outliers[..outliers.len().min(INTERIOR_POINT_COUNT)]);
    // Points at the rim of the face may lie just outside.
    tested.iter().filter(|point| !is_inside(mesh, point.position)).nth(tested.len() / 4).is_none()
}

/// The normals of a cloud scatter even on a plane. So this tests the positions of the `outliers`, and
/// that they are too many for a feature that the model lacks.
fn is_fracture_of_cloud(
    comparison: &Comparison<'_>,
    outliers: &[OrientedPoint],
    tolerance: f32,
) -> bool {
    let points = &outliers[..outliers.len().min(NORMAL_COUNT)];
    let count_coplanar = |origin: &OrientedPoint| {
        let heights =
            points.iter().map(|point| (point.position - origin.position).dot(origin.normal));
        heights.filter(|height| height.abs() < tolerance).count()
    };
    outliers.len() as f32 > MIN_CLOUD_FRACTURE_FRACTION * comparison.residuals.len() as f32
        && points.iter().all(|origin| 4 * count_coplanar(origin) < points.len())
}

/// Returns whether `points` have scattered normals, unlike planes and extrusions.
fn is_irregular(points: &[OrientedPoint]) -> bool {
    let normals: Vec<Vec3> = points.iter().take(NORMAL_COUNT).map(|point| point.normal).collect();
    let count_parallel = |normal: &Vec3| {
        normals.iter().filter(|other| other.cross(*normal).length() < MAX_PLANAR_ANGLE).count()
    };
    let largest_plane = normals.iter().map(count_parallel).max().unwrap_or(0);
    let [.., axis] = compute_point_axes(normals.iter().copied());
    let is_extrusion =
        find_quantile(normals.iter().map(|normal| normal.dot(axis).abs()), 0.7) < MAX_PLANAR_ANGLE;
    3 * largest_plane < normals.len() && !is_extrusion
}
