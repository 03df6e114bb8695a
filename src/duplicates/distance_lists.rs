//! Bounds on the distances among a set of points, invariant to pose, scale and point order.
//!
//! Sorting is 1-Lipschitz, so the sorted intervals of two copies overlap.

use glam::DVec3;

/// The lists: each point's distance to the center, and its mean and largest distance to a point.
pub(super) const LIST_COUNT: usize = 3;
/// Each point is compared with every other one only up to this many points.
const MAX_PAIRWISE_POINTS: usize = 256;

/// Lower and upper bound, in units of the RMS radius.
pub(super) type Interval = [f32; 2];

/// A point whose true position is within `error` of `position`.
#[derive(Clone, Copy)]
pub(super) struct BoundedPoint {
    pub position: DVec3,
    pub error: f64,
}

impl BoundedPoint {
    fn bound_distance(&self, other: &Self) -> [f64; 2] {
        let distance = self.position.distance(other.position);
        let error = self.error + other.error;
        [distance - error, distance + error]
    }
}

pub(super) struct DistanceLists([Vec<Interval>; LIST_COUNT]);

impl DistanceLists {
    /// `radius` is the unit of the distances, and has the same error as `center`.
    pub fn compute(points: &[BoundedPoint], center: BoundedPoint, radius: f64) -> Self {
        let normalize = |[low, high]: [f64; 2]| {
            [low.max(0.0) / (radius + center.error), high / (radius - center.error).max(0.0)]
                .map(|bound| bound as f32)
        };
        let mut lists: [Vec<Interval>; LIST_COUNT] = Default::default();
        for point in points {
            lists[0].push(normalize(point.bound_distance(&center)));
            if points.len() <= MAX_PAIRWISE_POINTS {
                let distances = points.iter().map(|other| point.bound_distance(other));
                let sums = distances.clone().fold([0.0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]);
                let maxima = distances.fold([0f64; 2], |a, b| [a[0].max(b[0]), a[1].max(b[1])]);
                lists[1].push(normalize(sums.map(|sum| sum / points.len() as f64)));
                lists[2].push(normalize(maxima));
            }
        }
        Self(lists.map(sort_bounds))
    }

    pub fn get_point_count(&self) -> usize {
        self.0[0].len()
    }

    /// Returns whether the sets have equally many points and are certain to differ.
    pub fn excludes(&self, other: &Self) -> bool {
        let mut pairs = self.0.iter().flatten().zip(other.0.iter().flatten());
        self.get_point_count() == other.get_point_count()
            && pairs.any(|(a, b)| a[0] > b[1] || b[0] > a[1])
    }

    /// Returns the mean interval of each list. Those of two copies overlap.
    pub fn compute_mean_intervals(&self) -> [Interval; LIST_COUNT] {
        self.0.each_ref().map(|list| {
            let count = list.len().max(1) as f32;
            [0, 1].map(|bound| list.iter().map(|interval| interval[bound]).sum::<f32>() / count)
        })
    }
}

/// Sorts lower and upper bounds separately: interval `k` then bounds the `k`-th smallest value.
fn sort_bounds(intervals: Vec<Interval>) -> Vec<Interval> {
    let [lows, highs] = [0, 1].map(|bound| {
        let mut bounds: Vec<f32> = intervals.iter().map(|interval| interval[bound]).collect();
        bounds.sort_unstable_by(f32::total_cmp);
        bounds
    });
    lows.into_iter().zip(highs).map(Interval::from).collect()
}
