//! Conservative bounding balls of regions.

use super::tree::{Region, RegionKind};
use crate::codes::vector3::{Ball, distance, dot, norm, subtract};

impl Region {
    /// Returns a ball around every anchor that the region can contain, or `None` if the region is
    /// unbounded or selects features by index.
    pub(in crate::codes) fn compute_bounding_ball(&self) -> Option<Ball> {
        match *self.kind().ok()? {
            RegionKind::Ball { center, radius } => Some(Ball { center, radius }),
            RegionKind::Box { origin, axes, low, high } => Some(bound_box(origin, axes, low, high)),
            RegionKind::Union(ref members) => bound_union(members),
            RegionKind::Intersection(ref members) => {
                let balls = members.iter().filter_map(Self::compute_bounding_ball);
                balls.min_by(|a, b| a.radius.total_cmp(&b.radius))
            }
            RegionKind::Difference(ref members) => members[0].compute_bounding_ball(),
            RegionKind::WholeSupport(ref inner) => inner.compute_bounding_ball(),
            RegionKind::HalfSpace { .. } | RegionKind::Features(_) => None,
        }
    }
}

fn bound_box(origin: [f64; 3], axes: [[f64; 3]; 3], low: [f64; 3], high: [f64; 3]) -> Ball {
    /// Half the diagonal, plus 2% for axes that are only approximately orthonormal.
    const RADIUS_PER_DIAGONAL: f64 = 0.51;

    let local_center = [0, 1, 2].map(|axis| (low[axis] + high[axis]) / 2.0);
    let center = [0, 1, 2].map(|i| origin[i] + dot(local_center, axes.map(|axis| axis[i])));
    // Skewed axes displace the center in proportion to its distance from the origin.
    let is_axis_aligned = axes.as_flattened().iter().all(|value| value.fract() == 0.0);
    let max_skew = if is_axis_aligned { 1e-12 } else { 1e-2 };
    let lever_arm = norm(local_center) + 1e-9 * norm(origin);
    Ball { center, radius: RADIUS_PER_DIAGONAL * norm(subtract(high, low)) + max_skew * lever_arm }
}

/// Grows the first member's ball until it contains those of the other members.
fn bound_union(members: &[Region]) -> Option<Ball> {
    let mut ball = members[0].compute_bounding_ball()?;
    for member in &members[1..] {
        let Ball { center, radius } = member.compute_bounding_ball()?;
        ball.radius = ball.radius.max(distance(center, ball.center) + radius);
    }
    Some(ball)
}
