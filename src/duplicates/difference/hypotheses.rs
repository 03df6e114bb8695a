//! Pose hypotheses for two surfaces that differ in part, so that their moments agree only roughly.

use glam::{DMat3, DVec3};

use super::sampled_surface::ShapeSummary;
use crate::duplicates::poses::{Handedness, compute_spread_ratios, list_rotations};
use crate::geometry::Similarity;

/// A local change can rotate two principal axes into each other if their spreads have a higher ratio.
const MIN_AMBIGUOUS_RATIO: f64 = 0.75;
/// The rotations about an ambiguous axis from which ICP starts, 15 degrees apart.
const COARSE_ANGLE_COUNT: usize = 24;
/// The rotations that are tried about an axis of symmetry once it is aligned, 3 degrees apart.
const FINE_ANGLE_COUNT: usize = 120;
/// Two pairs of directions correspond if the cosines of their angles differ by less than this.
const MAX_COSINE_DIFFERENCE: f64 = 0.08;
/// Surfaces whose lengths differ by more than this fraction are also aligned at each end.
const MIN_LENGTH_DIFFERENCE: f32 = 0.05;

/// Returns poses from `moving` to `fixed` that align their principal axes or their largest faces.
pub(super) fn propose_initial_poses(
    moving: &ShapeSummary<'_>,
    fixed: &ShapeSummary<'_>,
    handedness: Handedness,
    scale: f64,
) -> Vec<Similarity> {
    let mut rotations = match_principal_axes(moving, fixed, handedness, COARSE_ANGLE_COUNT);
    rotations.extend(match_dominant_directions(moving, fixed, handedness));
    let moving_axis = moving.moments.axes.x_axis;
    let fixed_axis = fixed.moments.axes.x_axis;
    let moving_extent = moving.compute_extent(moving_axis).map(|offset| offset * scale as f32);
    let [low, high] = fixed.compute_extent(fixed_axis);
    let length_ratio = (moving_extent[1] - moving_extent[0]) / (high - low);
    let mut poses = Vec::new();
    for rotation in rotations {
        let mut offsets = vec![0.0];
        let cosine = (rotation.as_mat3() * moving_axis).dot(fixed_axis);
        if (length_ratio - 1.0).abs() > MIN_LENGTH_DIFFERENCE && cosine.abs() > 0.9 {
            let [first, second] = moving_extent.map(|offset| offset * cosine.signum());
            offsets.extend([low - first.min(second), high - first.max(second)]);
        }
        poses.extend(offsets.into_iter().map(|offset| {
            let target = fixed.get_center() + (offset * fixed_axis).as_dvec3();
            Similarity::from_pivot(moving.get_center(), rotation, scale, target)
        }));
    }
    poses
}

/// Returns the poses that differ from `pose` by a rotation under which most of either surface may
/// be symmetric. Only small features can tell them apart.
pub(super) fn propose_symmetric_poses(
    moving: &ShapeSummary<'_>,
    fixed: &ShapeSummary<'_>,
    pose: &Similarity,
) -> Vec<Similarity> {
    // A change perturbs the axes of one surface, and the other is then the rounder one.
    let is_moving_rounder = compute_roundness(moving) >= compute_roundness(fixed);
    let angle_counts = match is_moving_rounder {
        true => [FINE_ANGLE_COUNT, 4],
        false => [4, FINE_ANGLE_COUNT],
    };
    let before = list_symmetries(moving, angle_counts[0]).map(|symmetry| symmetry.then(pose));
    let after = list_symmetries(fixed, angle_counts[1]).map(|symmetry| pose.then(&symmetry));
    before.chain(after).collect()
}

fn compute_roundness(surface: &ShapeSummary<'_>) -> f64 {
    let [major_ratio, minor_ratio] = compute_spread_ratios(&surface.moments);
    major_ratio.max(minor_ratio)
}

fn list_symmetries(
    surface: &ShapeSummary<'_>,
    angle_count: usize,
) -> impl Iterator<Item = Similarity> {
    let mut rotations = match_principal_axes(surface, surface, Handedness::Same, angle_count);
    rotations.extend(match_dominant_directions(surface, surface, Handedness::Same));
    let center = surface.get_center();
    rotations.into_iter().map(move |rotation| Similarity::from_pivot(center, rotation, 1.0, center))
}

/// Returns the four rotations that align the principal axes, or `angle_count` about each axis
/// whose other two are ambiguous.
fn match_principal_axes(
    moving: &ShapeSummary<'_>,
    fixed: &ShapeSummary<'_>,
    handedness: Handedness,
    angle_count: usize,
) -> Vec<DMat3> {
    let moving_ratios = compute_spread_ratios(&moving.moments);
    let fixed_ratios = compute_spread_ratios(&fixed.moments);
    let is_ambiguous =
        [0, 1].map(|pair| moving_ratios[pair].max(fixed_ratios[pair]) > MIN_AMBIGUOUS_RATIO);
    let (axis_pairs, angle_count): (&[[usize; 2]], _) = match is_ambiguous {
        [false, false] => (&[[2, 2]], 2),
        [true, false] => (&[[2, 2]], angle_count),
        [false, true] => (&[[0, 0]], angle_count),
        [true, true] => (&[[0, 0], [2, 2], [0, 2], [2, 0]], angle_count),
    };
    let rotations = axis_pairs.iter().flat_map(|&[moving_axis, fixed_axis]| {
        let target = get_principal_frame(fixed, fixed_axis);
        let targets = [target, target * DMat3::from_diagonal(DVec3::new(1.0, -1.0, -1.0))];
        list_rotations(get_principal_frame(moving, moving_axis), &targets, angle_count, handedness)
    });
    rotations.collect()
}

/// Returns the right-handed principal frame whose third column is axis number `axis`.
fn get_principal_frame(surface: &ShapeSummary<'_>, axis: usize) -> DMat3 {
    let axes = surface.moments.axes.as_dmat3();
    let first = axes.col((axis + 1) % 3);
    create_frame(axes.col(axis).normalize(), first)
}

/// Returns the rotations that map the two most dominant directions of `moving` to two of `fixed`.
/// They hold for a cube, whose principal axes are arbitrary.
fn match_dominant_directions(
    moving: &ShapeSummary<'_>,
    fixed: &ShapeSummary<'_>,
    handedness: Handedness,
) -> Vec<DMat3> {
    let [first, second, ..] = moving.directions[..] else { return Vec::new() };
    let signed: Vec<DVec3> =
        fixed.directions.iter().flat_map(|&direction| [direction, -direction]).collect();
    let mut targets = Vec::new();
    for (first_index, &first_target) in signed.iter().enumerate() {
        for (second_index, &second_target) in signed.iter().enumerate() {
            let difference = first_target.dot(second_target) - first.dot(second);
            if first_index / 2 != second_index / 2 && difference.abs() < MAX_COSINE_DIFFERENCE {
                targets.push(create_frame(first_target, second_target));
            }
        }
    }
    list_rotations(create_frame(first, second), &targets, 1, handedness)
}

/// Returns the frame whose third axis is `z_axis`, and whose second leans toward `direction`.
fn create_frame(z_axis: DVec3, direction: DVec3) -> DMat3 {
    let x_axis = direction.cross(z_axis).normalize();
    DMat3::from_cols(x_axis, z_axis.cross(x_axis), z_axis)
}
