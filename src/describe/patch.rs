//! Scalar access to the points in each ball, for descriptors that are histograms over them.

use glam::Vec3;
use ndarray::Array2;

use super::balls::BallFeatures;
use super::neighborhood::{Ball, Neighborhood, ProgressivePointIndex};
use crate::codes::Frame;
use crate::kernel::SimdLevel;
use crate::kernel::lanes::{LANES, Lanes, SimdKernel};
use crate::mesh::SurfacePoints;

/// The surface within one ball.
pub(super) struct Patch<'a> {
    /// Each point's offset from the center, divided by the radius.
    pub offsets: &'a [Vec3],
    /// The normal at the center. Winding is unreliable in a triangle soup, so the normal is
    /// directed away from the points' mean.
    pub normal: Vec3,
    /// The principal axes.
    pub frame: Frame,
    slots: &'a [f32],
    normals_by_slot: &'a [Vec3],
}

impl Patch<'_> {
    /// Returns each point's normal, with an arbitrary sign.
    pub(super) fn normals(&self) -> impl Iterator<Item = Vec3> {
        self.slots.iter().map(|&slot| self.normals_by_slot[slot as usize])
    }
}

/// Calls `compute_feature` for each non-empty ball, with a row of `feature_length` zeros to fill.
pub(super) fn describe_patches(
    points: &SurfacePoints,
    balls: &[Ball],
    min_neighbors: usize,
    feature_length: usize,
    mut compute_feature: impl FnMut(&Patch, &mut [f32]),
) -> BallFeatures {
    let level = SimdLevel::current();
    let index = &ProgressivePointIndex::new(points, min_neighbors);
    let normals_by_slot: &Vec<Vec3> = &index
        .point_by_slot
        .iter()
        .map(|&point| Vec3::from(points.normals.get(point as usize).copied().unwrap_or_default()))
        .collect();
    let mut values = Array2::zeros((balls.len(), feature_length));
    let mut frames = Vec::new();
    let rows = values.rows_mut().into_iter().filter_map(|row| row.into_slice());
    let mut rows_and_normals = rows.zip(points.normals.iter().cycle());
    let neighborhoods = &mut Default::default();
    let mut offsets = Vec::new();
    for batch in balls.chunks(LANES) {
        let batch_frames = level.run(NeighborhoodKernel { level, index, batch, neighborhoods });
        for ((lane, ball), (row, &normal)) in batch.iter().enumerate().zip(&mut rows_and_normals) {
            let neighborhood = &neighborhoods[lane];
            let frame = batch_frames[lane];
            frames.push(frame);
            if neighborhood.point_count == 0 {
                continue;
            }
            copy_scaled_offsets(neighborhood, ball.radius.recip(), &mut offsets);
            let normal = Vec3::from(normal);
            let normal = normal * -normal.dot(offsets.iter().sum()).signum();
            let slots = &neighborhood.slots().as_flattened()[..neighborhood.point_count];
            compute_feature(
                &Patch { offsets: &offsets, normal, frame, slots, normals_by_slot },
                row,
            );
        }
    }
    BallFeatures { values, frames }
}

fn copy_scaled_offsets(neighborhood: &Neighborhood, scale: f32, offsets: &mut Vec<Vec3>) {
    offsets.clear();
    for [x, y, z] in neighborhood.offsets() {
        offsets.extend((0..LANES).map(|lane| Vec3::new(x[lane], y[lane], z[lane]) * scale));
    }
    offsets.truncate(neighborhood.point_count);
}

/// Replaces each count by the square root of its relative frequency, which makes the sampling noise
/// equal in every bin.
pub(super) fn apply_hellinger_normalization(counts: &mut [f32], total_count: usize) {
    let inverse_total = (total_count as f32).recip();
    for count in counts {
        *count = (*count * inverse_total).sqrt();
    }
}

struct NeighborhoodKernel<'a> {
    level: SimdLevel,
    index: &'a ProgressivePointIndex,
    batch: &'a [Ball],
    neighborhoods: &'a mut [Neighborhood; LANES],
}

impl SimdKernel for NeighborhoodKernel<'_> {
    type Output = [Frame; LANES];

    #[inline(always)]
    fn run<L: Lanes>(self) -> Self::Output {
        self.index.find_neighborhoods_and_frames::<L>(self.level, self.batch, self.neighborhoods)
    }
}
