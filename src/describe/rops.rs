//! Rotational projection statistics (Guo, Sohel, Bennamoun, Lu and Wan).
//!
//! The points are rotated about each axis of their local reference frame and projected onto three
//! planes. Each projection is binned, and gives four central moments and an entropy.

use std::f32::consts::FRAC_1_SQRT_2;

use glam::{Mat3A, Vec3A};
use serde::{Deserialize, Serialize};

use super::balls::{BallDescriptor, BallFeatures, NeighborhoodSampling, impl_descriptor_for_balls};
use super::descriptor::BuiltInDescriptor;
use super::neighborhood::{Ball, INTEGER_ROUNDING_BIAS};
use super::patch::{Patch, describe_patches};
use crate::codes::Frame;
use crate::error::Result;
use crate::mesh::SurfacePoints;

/// The conventional number of bins along each side of a projection.
const BIN_COUNT: usize = 5;
/// The cosine and sine of each rotation angle: 22.5, 45 and 67.5 degrees.
const ROTATIONS: [[f32; 2]; 3] =
    [[0.923_879_5, 0.382_683_43], [FRAC_1_SQRT_2, FRAC_1_SQRT_2], [0.382_683_43, 0.923_879_5]];
const VALUES_PER_PROJECTION: usize = 5;
const VALUES_PER_ROTATION: usize = 3 * VALUES_PER_PROJECTION;
const FEATURE_LENGTH: usize = 3 * ROTATIONS.len() * VALUES_PER_ROTATION;
/// The minimum side of the binned box, in ball radii, so that a flat patch does not magnify noise.
const MIN_BOX_THICKNESS: f32 = 0.01;

/// The point counts of a 2D projection.
type Projection = [[u32; BIN_COUNT]; BIN_COUNT];

/// RoPS features. Invariant to translation, rotation, scale, reflection and winding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rops {
    /// The surface sample and the support of each feature.
    pub balls: NeighborhoodSampling,
}

impl Default for Rops {
    fn default() -> Self {
        Self {
            balls: NeighborhoodSampling {
                radius_range: [0.3, 1.1],
                ..NeighborhoodSampling::default()
            },
        }
    }
}

impl BuiltInDescriptor for Rops {
    const NAME: &'static str = "rops";
    const ALGORITHM_VERSION: u32 = 1;
}

impl_descriptor_for_balls!(Rops);

impl BallDescriptor for Rops {
    fn balls(&self) -> &NeighborhoodSampling {
        &self.balls
    }

    fn describe_balls(&self, points: &SurfacePoints, balls: &[Ball]) -> Result<BallFeatures> {
        let log_table: Vec<f32> =
            (0..=points.positions.len()).map(|count| (count as f64).max(1.0).ln() as f32).collect();
        let mut rotated_points = Vec::new();
        Ok(describe_patches(
            points,
            balls,
            self.balls.min_neighbors,
            FEATURE_LENGTH,
            |patch, row| {
                compute_feature(patch, &log_table, &mut rotated_points, row);
            },
        ))
    }
}

/// Writes the feature of `patch` to `row`. `rotated_points` is a scratch buffer.
fn compute_feature(
    patch: &Patch,
    log_table: &[f32],
    rotated_points: &mut Vec<Vec3A>,
    row: &mut [f32],
) {
    for (index, values) in row.chunks_mut(VALUES_PER_ROTATION).enumerate() {
        let axis = index / ROTATIONS.len();
        let rotation = build_rotation(patch.frame, axis, ROTATIONS[index % ROTATIONS.len()]);
        rotated_points.clear();
        rotated_points.extend(patch.offsets.iter().map(|&offset| rotation * Vec3A::from(offset)));
        let statistics = project_points(rotated_points)
            .map(|projection| compute_statistics(&projection, log_table));
        values.copy_from_slice(statistics.as_flattened());
    }
}

/// Returns the matrix that maps offsets into `frame` rotated about its axis number `axis`.
fn build_rotation(frame: Frame, axis: usize, [cos, sin]: [f32; 2]) -> Mat3A {
    let [fixed_axis, u, v] = [0, 1, 2].map(|step| Vec3A::from(frame[(axis + step) % 3]));
    Mat3A::from_cols(fixed_axis, cos * u - sin * v, sin * u + cos * v).transpose()
}

/// Bins the points in their bounding box, and sums the 3D histogram along each axis.
fn project_points(points: &[Vec3A]) -> [Projection; 3] {
    const CENTER_BIN: f32 = (BIN_COUNT / 2) as f32;
    let mut min = Vec3A::INFINITY;
    let mut max = Vec3A::NEG_INFINITY;
    for &point in points {
        min = min.min(point);
        max = max.max(point);
    }
    let scale = BIN_COUNT as f32 / (max - min).max(Vec3A::splat(MIN_BOX_THICKNESS));
    let center = (min + max) / 2.0;
    // With sides of 8, taking the low three bits both extracts the bin and avoids bounds checks.
    let mut counts = [[[0; 8]; 8]; 8];
    for &point in points {
        let position =
            ((point - center) * scale).clamp(Vec3A::splat(-CENTER_BIN), Vec3A::splat(CENTER_BIN));
        let rounded = position + (INTEGER_ROUNDING_BIAS + CENTER_BIN);
        let [x, y, z] = rounded.to_array().map(|bin| bin.to_bits() as usize % 8);
        counts[x][y][z] += 1;
    }
    let mut projections = [Projection::default(); 3];
    for (x, y, z) in ndarray::indices((BIN_COUNT, BIN_COUNT, BIN_COUNT)) {
        projections[0][x][y] += counts[x][y][z];
        projections[1][x][z] += counts[x][y][z];
        projections[2][y][z] += counts[x][y][z];
    }
    projections
}

/// Returns the coordinates and the count of each bin.
fn iterate_bins(projection: &Projection) -> impl Iterator<Item = ([f32; 2], u32)> {
    (0u8..).zip(projection.as_flattened()).map(|(index, &count)| {
        ([f32::from(index / BIN_COUNT as u8), f32::from(index % BIN_COUNT as u8)], count)
    })
}

/// Returns the central moments of orders (1, 1), (2, 1), (1, 2) and (2, 2), and the entropy.
fn compute_statistics(projection: &Projection, log_table: &[f32]) -> [f32; VALUES_PER_PROJECTION] {
    let total_count: u32 = projection.as_flattened().iter().sum();
    let inverse_total = (total_count as f32).recip();
    let mut coordinate_sums = [0.0; 2];
    for ([x, y], count) in iterate_bins(projection) {
        coordinate_sums[0] += x * count as f32;
        coordinate_sums[1] += y * count as f32;
    }
    let mean = coordinate_sums.map(|sum| sum * inverse_total);
    let mut sums = [0.0; VALUES_PER_PROJECTION];
    for (coordinates, count) in iterate_bins(projection) {
        let x = coordinates[0] - mean[0];
        let y = coordinates[1] - mean[1];
        let information = log_table[total_count as usize] - log_table[count as usize];
        let terms = [x * y, x * x * y, x * y * y, x * x * y * y, information];
        for (sum, term) in sums.iter_mut().zip(terms) {
            *sum += count as f32 * term;
        }
    }
    sums.map(|sum| sum * inverse_total)
}
