//! Rotation hypotheses for aligning one whole surface with another about their centroids.

use std::f64::consts::TAU;

use glam::{DMat3, DVec3, Vec3};

use super::surface::PreparedSurface;
use crate::geometry::Moments;

/// Spreads that differ by less than this fraction do not determine their axes.
const MIN_SPREAD_DIFFERENCE: f64 = 0.06;
/// The rotations that are tried about an axis of symmetry; ICP does the rest.
const ANGLE_COUNT: usize = 180;
/// The axes that are tried for a part that spreads equally in all directions.
const MAX_AXIS_COUNT: usize = 12;
/// Corresponding triangles lie within this fraction of the RMS radius of each other.
const MAX_CORRESPONDENCE_ERROR: f64 = 0.01;

/// Whether a transform keeps or reverses orientation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Handedness {
    Same,
    Mirrored,
}

impl Handedness {
    fn to_reflection(self) -> DMat3 {
        let sign = if self == Self::Mirrored { -1.0 } else { 1.0 };
        DMat3::from_diagonal(DVec3::new(sign, 1.0, 1.0))
    }
}

/// Returns rotations from `moving` to `fixed`, the likeliest first. Principal axes leave four, or a
/// circle of them for a round part.
pub(super) fn propose_rotations(
    moving: &PreparedSurface<'_>,
    fixed: &PreparedSurface<'_>,
    handedness: Handedness,
) -> Vec<DMat3> {
    let mut rotations =
        Vec::from_iter(match_triangle_order(moving, fixed, handedness.to_reflection()));
    let principal = propose_principal_rotations(&moving.moments, &fixed.moments, handedness);
    rotations.extend(principal.unwrap_or_else(|| {
        let source = find_extreme_vertex_frames(moving)[0];
        list_rotations(source, &find_extreme_vertex_frames(fixed), ANGLE_COUNT, handedness)
    }));
    rotations
}

/// Returns the rotations that align the principal axes, or `None` if `moving` spreads equally in
/// all directions.
pub(super) fn propose_principal_rotations(
    moving: &Moments,
    fixed: &Moments,
    handedness: Handedness,
) -> Option<Vec<DMat3>> {
    let [has_equal_major_axes, has_equal_minor_axes] =
        compute_spread_ratios(moving).map(are_spreads_equal);
    if has_equal_major_axes && has_equal_minor_axes {
        return None;
    }
    // The third axis of each frame is the one to rotate about.
    let get_principal_frame = |moments: &Moments| {
        let axes = moments.axes.as_dmat3();
        let DMat3 { x_axis, y_axis, z_axis } = axes;
        if has_equal_minor_axes { DMat3::from_cols(y_axis, z_axis, x_axis) } else { axes }
    };
    let target = get_principal_frame(fixed);
    let targets = [target, target * DMat3::from_diagonal(DVec3::new(1.0, -1.0, -1.0))];
    let angle_count = if has_equal_major_axes || has_equal_minor_axes { ANGLE_COUNT } else { 2 };
    Some(list_rotations(get_principal_frame(moving), &targets, angle_count, handedness))
}

/// Returns the angle, in radians, by which the best of [`propose_principal_rotations`] may be
/// wrong if each of the two meshes has second moments with the relative error `error`.
///
/// To first order, that error rotates two axes whose spreads have the ratio `r` by
/// `error * r / (1 - r²)`.
pub(super) fn compute_max_rotation_error(moving: &Moments, error: f64) -> f64 {
    let angles = compute_spread_ratios(moving).map(|ratio| match are_spreads_equal(ratio) {
        true => TAU / ANGLE_COUNT as f64 / 2.0,
        false => 2.0 * error * ratio / (1.0 - ratio * ratio),
    });
    angles[0].hypot(angles[1])
}

/// Returns the second spread over the first, and the third over the second.
pub(super) fn compute_spread_ratios(moments: &Moments) -> [f64; 2] {
    let spreads = moments.standard_deviations;
    [spreads.y / spreads.x, spreads.z / spreads.y]
}

fn are_spreads_equal(ratio: f64) -> bool {
    ratio > 1.0 - MIN_SPREAD_DIFFERENCE
}

/// Returns the rotations from the frame `source` to each of `targets`, at `angle_count` angles
/// about their third axes.
pub(super) fn list_rotations(
    source: DMat3,
    targets: &[DMat3],
    angle_count: usize,
    handedness: Handedness,
) -> Vec<DMat3> {
    let mut rotations = Vec::new();
    for index in 0..angle_count {
        let spin = DMat3::from_rotation_z(TAU * index as f64 / angle_count as f64);
        let from_source = spin * handedness.to_reflection() * source.transpose();
        rotations.extend(targets.iter().map(|&target| target * from_source));
    }
    rotations
}

/// Returns frames whose third axes point to the farthest vertices, in distinct directions.
fn find_extreme_vertex_frames(surface: &PreparedSurface<'_>) -> Vec<DMat3> {
    let vertices = surface.mesh.local_vertices().iter();
    let mut offsets: Vec<_> = vertices.map(|&vertex| surface.center_point(vertex.into())).collect();
    offsets.sort_by(|a, b| b.length_squared().total_cmp(&a.length_squared()));
    let min_length = 0.98 * offsets[0].length();
    let mut frames = Vec::<DMat3>::new();
    for offset in offsets.iter().take_while(|offset| offset.length() >= min_length) {
        let axis = offset.normalize_or(DVec3::X);
        if frames.len() < MAX_AXIS_COUNT && frames.iter().all(|frame| frame.z_axis.dot(axis) < 0.99)
        {
            let x_axis = axis.any_orthonormal_vector();
            frames.push(DMat3::from_cols(x_axis, axis.cross(x_axis), axis));
        }
    }
    frames
}

/// Returns the rotation that maps each triangle to the one with the same index, if there is one.
/// Most tools keep the order of triangles, and this is exact however symmetric the part is.
fn match_triangle_order(
    moving: &PreparedSurface<'_>,
    fixed: &PreparedSurface<'_>,
    reflection: DMat3,
) -> Option<DMat3> {
    let list_elements = |surface: &PreparedSurface<'_>| -> Vec<DVec3> {
        let normalize = |point| surface.center_point(point) / surface.get_radius();
        if surface.mesh.is_point_cloud() {
            return surface.mesh.local_vertices().iter().map(|&p| normalize(p.into())).collect();
        }
        surface
            .mesh
            .triangle_vertices()
            .map(|corners| normalize(corners.iter().sum::<Vec3>() / 3.0))
            .collect()
    };
    let sources = list_elements(moving);
    let targets = list_elements(fixed);
    if sources.len() != targets.len() {
        return None;
    }
    let find_farthest = |measure: &dyn Fn(DVec3) -> f64| {
        (0..sources.len()).max_by(|&a, &b| measure(sources[a]).total_cmp(&measure(sources[b])))
    };
    let first = find_farthest(&DVec3::length_squared)?;
    let second = find_farthest(&|point| point.cross(sources[first]).length_squared())?;
    let build_frame = |points: &[DVec3]| {
        let y_axis = points[first].try_normalize()?;
        let x_axis = y_axis.cross(points[second]).try_normalize()?;
        Some(DMat3::from_cols(x_axis, y_axis, x_axis.cross(y_axis)))
    };
    let rotation = build_frame(&targets)? * reflection * build_frame(&sources)?.transpose();
    let mut pairs = sources.iter().zip(&targets);
    let is_match = pairs
        .all(|(&source, &target)| target.distance(rotation * source) < MAX_CORRESPONDENCE_ERROR);
    is_match.then_some(rotation)
}
