//! The directions in which the largest flat faces of a surface point.

use glam::Vec3;

use super::oriented_point::OrientedPoint;

const MAX_DIRECTION_COUNT: usize = 4;
/// Normals within 3 degrees vote for each other.
const MIN_VOTE_COSINE: f32 = 0.9986;
/// Dominant directions are at least 20 degrees apart.
const MAX_DIRECTION_COSINE: f32 = 0.94;

/// Returns the unsigned normals that the most of `points` have, in descending order of that count.
pub(crate) fn find_dominant_directions(points: &[OrientedPoint]) -> Vec<Vec3> {
    let count_votes = |normal: Vec3| {
        points.iter().filter(|point| point.normal.dot(normal).abs() > MIN_VOTE_COSINE).count()
    };
    let mut normals: Vec<Vec3> = points.iter().map(|point| point.normal).collect();
    normals.sort_by_cached_key(|&normal| std::cmp::Reverse(count_votes(normal)));
    let mut directions = Vec::<Vec3>::new();
    for normal in normals {
        let is_new = directions.iter().all(|other| other.dot(normal).abs() < MAX_DIRECTION_COSINE);
        if is_new && directions.len() < MAX_DIRECTION_COUNT {
            directions.push(normal);
        }
    }
    directions
}
