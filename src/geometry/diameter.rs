//! The diameter of a point set: the largest distance between two of its points.

use glam::Vec3;

/// The number of outermost points that are tried as one end of the diameter.
const MAX_ENDPOINT_CANDIDATES: usize = 512;
/// The other end is searched among at most this many points, which bounds the time for a sphere.
const MAX_OPPOSITE_CANDIDATES: usize = 8 * MAX_ENDPOINT_CANDIDATES;

#[derive(Clone, Copy)]
struct Candidate {
    position: Vec3,
    /// The distance from the midpoint of the initial chord.
    radius: f32,
}

/// Returns the diameter of `points`. It is exact unless more than [`MAX_ENDPOINT_CANDIDATES`] of
/// them could end a longer chord than the initial estimate; it is then a close lower bound.
pub(crate) fn compute_diameter(points: &[[f32; 3]]) -> f32 {
    let chord_start = find_farthest_point(points, find_farthest_point(points, Vec3::ZERO));
    let chord_end = find_farthest_point(points, chord_start);
    let midpoint = chord_start.midpoint(chord_end);
    let chord_length = chord_start.distance(chord_end);

    let mut candidates: Vec<_> = points
        .iter()
        .map(|&point| Vec3::from(point))
        .map(|position| Candidate { position, radius: position.distance(midpoint) })
        .collect();
    let max_radius = candidates.iter().fold(0.0, |radius, candidate| candidate.radius.max(radius));
    // By the triangle inequality, no other point ends a longer chord.
    candidates.retain(|candidate| candidate.radius + max_radius > chord_length);
    if candidates.len() > MAX_ENDPOINT_CANDIDATES {
        candidates
            .select_nth_unstable_by(MAX_ENDPOINT_CANDIDATES, |a, b| b.radius.total_cmp(&a.radius));
    }

    let endpoints = &candidates[..candidates.len().min(MAX_ENDPOINT_CANDIDATES)];
    let stride = candidates.len().div_ceil(MAX_OPPOSITE_CANDIDATES).max(1);
    let mut max_distance_squared = chord_length * chord_length;
    // A longer chord has an end outside the ball that has the initial chord as its diameter.
    for endpoint in endpoints.iter().filter(|endpoint| 2.0 * endpoint.radius > chord_length) {
        max_distance_squared = candidates
            .iter()
            .step_by(stride)
            .map(|opposite| opposite.position.distance_squared(endpoint.position))
            .fold(max_distance_squared, f32::max);
    }
    max_distance_squared.sqrt()
}

fn find_farthest_point(points: &[[f32; 3]], origin: Vec3) -> Vec3 {
    let mut farthest_point = origin;
    let mut max_distance_squared = 0.0;
    for point in points.iter().map(|&point| Vec3::from(point)) {
        let distance_squared = point.distance_squared(origin);
        if distance_squared > max_distance_squared {
            max_distance_squared = distance_squared;
            farthest_point = point;
        }
    }
    farthest_point
}
