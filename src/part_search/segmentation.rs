//! Separating the objects in a scan from the table or floor that they stand on, and from each other.

use std::collections::HashMap;
use std::f32::consts::TAU;
use std::ops::Range;

use foldhash::fast::FixedState;
use glam::{IVec3, Vec3};

use crate::geometry::{CloudSurface, OrientedPoint, compute_point_axes, find_quantile, find_root};

/// The points that propose a plane, and those that vote on it.
const PLANE_PROPOSAL_COUNT: usize = 48;
const PLANE_VOTER_COUNT: usize = 1024;
/// The largest planes that are examined. The top face of an object can be larger than its support.
const EXAMINED_PLANE_COUNT: usize = 3;
/// A support has at least this fraction of the points.
const MIN_SUPPORT_FRACTION: f32 = 0.1;
/// At most this fraction of the other points lie behind a support.
const MAX_BEHIND_FRACTION: f32 = 0.1;
/// The points within this many standard deviations of a plane belong to it.
const PLANE_DEVIATIONS: f32 = 3.5;

/// The directions along a plane in which its extent is compared with that of the objects.
const DIRECTION_COUNT: usize = 16;
/// A support is wider in this many of them, or at least may be one if it is wider in a third of those.
const MIN_CERTAIN_SIDE_COUNT: usize = 12;
/// The normal of a point on a plane is within about 25 degrees of the plane's.
const MIN_PLANE_COSINE: f32 = 0.9;

/// A plane that objects stand on.
#[derive(Clone, Copy, Debug)]
pub(super) struct SupportPlane {
    /// A point of the plane, and the normal toward the objects.
    pub origin: OrientedPoint,
    /// The plane's own points lie within this distance of it.
    pub thickness: f32,
    /// Their standard deviation from it.
    pub deviation: f32,
    /// Whether it extends beyond the objects on most sides. Otherwise it may be a face of an object.
    pub is_certain: bool,
}

impl SupportPlane {
    pub fn get_height(&self, position: Vec3) -> f32 {
        (position - self.origin.position).dot(self.origin.normal)
    }

    /// Returns whether `position` is on the side of the objects, and not on the plane or behind it.
    pub fn is_in_front(&self, position: Vec3) -> bool {
        self.get_height(position) > self.thickness
    }

    /// Returns the largest plane that has the other points on one side, and extends beyond them.
    pub fn find(cloud: &CloudSurface) -> Option<Self> {
        let voters = &cloud.points[..cloud.points.len().min(PLANE_VOTER_COUNT)];
        let mut remaining = voters[..voters.len().min(PLANE_VOTER_COUNT)].to_vec();
        let min_count = MIN_SUPPORT_FRACTION * remaining.len() as f32;
        let mut supports = Vec::new();
        for _ in 0..EXAMINED_PLANE_COUNT {
            let Some(mut plane) = Self::find_largest(&remaining, cloud) else { break };
            let old_count = remaining.len();
            remaining.retain(|point| plane.get_height(point.position).abs() > plane.thickness);
            if ((old_count - remaining.len()) as f32) < min_count {
                break;
            }
            if plane.orient_toward_objects(voters) {
                supports.push(plane);
            }
        }
        supports.into_iter().min_by_key(|plane| !plane.is_certain)
    }

    /// Runs RANSAC with one oriented point for each proposal, and then least squares.
    fn find_largest(points: &[OrientedPoint], cloud: &CloudSurface) -> Option<Self> {
        let band = 2.0 * cloud.spacing + PLANE_DEVIATIONS * cloud.noise;
        let list_inliers = |origin: OrientedPoint| {
            points.iter().filter(move |point| {
                ((point.position - origin.position).dot(origin.normal).abs() < band)
                    & (point.normal.dot(origin.normal).abs() > MIN_PLANE_COSINE)
            })
        };
        let proposals = points.iter().copied().take(PLANE_PROPOSAL_COUNT);
        let mut origin = proposals.max_by_key(|&origin| list_inliers(origin).count())?;
        for _ in 0..4 {
            let positions: Vec<_> = list_inliers(origin).map(|point| point.position).collect();
            if positions.len() < 3 {
                return None;
            }
            let position = positions.iter().sum::<Vec3>() / positions.len() as f32;
            let [.., normal] = compute_point_axes(positions.iter().map(|&other| other - position));
            origin = OrientedPoint { position, normal };
        }
        let heights = list_inliers(origin)
            .map(|point| (point.position - origin.position).dot(origin.normal).abs());
        // The median absolute deviation of a normal distribution is 0.6745 standard deviations.
        let deviation = find_quantile(heights, 0.5) / 0.6745;
        Some(Self {
            origin,
            thickness: (PLANE_DEVIATIONS * deviation).max(0.2 * cloud.spacing),
            deviation,
            is_certain: false,
        })
    }

    /// Directs the normal toward most of `points`, and returns whether the plane supports them.
    fn orient_toward_objects(&mut self, points: &[OrientedPoint]) -> bool {
        let positions = points.iter().map(|point| point.position);
        let count_beyond = |plane: &Self, sign: f32| {
            positions
                .clone()
                .filter(|&position| sign * plane.get_height(position) > 2.0 * plane.thickness)
                .count()
        };
        if count_beyond(self, -1.0) > count_beyond(self, 1.0) {
            self.origin.normal = -self.origin.normal;
        }
        let above_count = count_beyond(self, 1.0);
        if above_count < 8
            || count_beyond(self, -1.0) as f32 > MAX_BEHIND_FRACTION * above_count as f32
        {
            return false;
        }
        // A support extends beyond the objects on most sides. Their shadow may hide the others.
        let (first_tangent, second_tangent) = self.origin.normal.any_orthonormal_pair();
        let extends_beyond = |direction_index: &usize| {
            let (sine, cosine) = (TAU * *direction_index as f32 / DIRECTION_COUNT as f32).sin_cos();
            let direction = first_tangent * cosine + second_tangent * sine;
            let measure_extent = |heights: Range<f32>| {
                let selected = positions
                    .clone()
                    .filter(|&position| heights.contains(&self.get_height(position)));
                find_quantile(selected.map(|position| position.dot(direction)), 0.97)
            };
            measure_extent(-self.thickness..self.thickness)
                > measure_extent(2.0 * self.thickness..f32::INFINITY) + self.thickness
        };
        let side_count = (0..DIRECTION_COUNT).filter(extends_beyond).count();
        self.is_certain = side_count >= MIN_CERTAIN_SIDE_COUNT;
        side_count >= MIN_CERTAIN_SIDE_COUNT / 3
    }
}

/// Groups `positions` that lie in adjacent cells of a grid, and returns the groups, largest first.
/// Each keeps the order of `positions`.
pub(super) fn find_clusters(positions: &[Vec3], cell_size: f32) -> Vec<Vec<Vec3>> {
    let mut cell_indices = HashMap::<IVec3, usize, FixedState>::default();
    let mut cells = Vec::new();
    let mut get_cell_index = |position: &Vec3| {
        let cell = (*position / cell_size).floor().as_ivec3();
        *cell_indices.entry(cell).or_insert_with(|| {
            cells.push(cell);
            cells.len() - 1
        })
    };
    let labels: Vec<usize> = positions.iter().map(&mut get_cell_index).collect();
    let mut parents: Vec<usize> = (0..cells.len()).collect();
    for (cell_index, cell) in cells.iter().enumerate() {
        // The other 13 neighbors have this cell among theirs.
        for offset in (0..13).map(|index| IVec3::new(index % 3, index / 3 % 3, index / 9) - 1) {
            if let Some(&neighbor_index) = cell_indices.get(&cell.saturating_add(offset)) {
                let root = find_root(&mut parents, cell_index);
                parents[root] = find_root(&mut parents, neighbor_index);
            }
        }
    }
    let mut clusters = vec![Vec::new(); cells.len()];
    for (&position, label) in positions.iter().zip(labels) {
        clusters[find_root(&mut parents, label)].push(position);
    }
    clusters.retain(|cluster| !cluster.is_empty());
    clusters.sort_by_key(|cluster| std::cmp::Reverse(cluster.len()));
    clusters
}

/// Splits `positions` into two compact halves, by Lloyd's algorithm.
pub(super) fn bisect_cluster(positions: &[Vec3]) -> [Vec<Vec3>; 2] {
    let compute_mean =
        |positions: &[Vec3]| positions.iter().sum::<Vec3>() / positions.len().max(1) as f32;
    let mut origin = compute_mean(positions);
    let [mut normal, ..] = compute_point_axes(positions.iter().map(|&position| position - origin));
    let mut halves = [Vec::new(), Vec::new()];
    for _ in 0..6 {
        halves =
            positions.iter().partition(|&&position| (position - origin).dot(normal) < 0.0).into();
        let [first, second] = halves.each_ref().map(|half| compute_mean(half));
        origin = first.midpoint(second);
        normal = second - first;
    }
    halves
}
