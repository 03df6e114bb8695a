//! Checks reported poses by brute force. It uses only each hit's key and transforms.
//!
//! A pose is judged by the distance of the scanned points from the model, and not by comparison
//! with the true pose. So a symmetric pose is correct, and one on another model that has the same
//! surface is not false.

use std::time::Duration;

use glam::{DAffine3, DMat4, DVec3};
use shapedb::Mesh;
use shapedb::archive::PartHit;

use super::queries::ScannedObject;
use super::surface::{Triangle, compute_distance, list_triangles};

/// The number of an object's points that are tested.
const TEST_POINT_COUNT: usize = 100;
/// A point lies on a model within this fraction of the diameter of the object's points.
const DISTANCE_TOLERANCE: f64 = 0.02;
/// A pose is correct if this fraction of the points lies on the expected model, at the true scale.
const MIN_CORRECT_OVERLAP: f64 = 0.9;
const SCALE_TOLERANCE: f64 = 0.1;
/// A pose is false if no object has this fraction of its points on the reported model.
const MAX_FALSE_OVERLAP: f64 = 0.8;

#[derive(Debug, Default)]
pub struct Tally {
    pub expected_count: usize,
    /// The query and the key of each expected object that has no correct pose.
    pub misses: Vec<String>,
    pub pose_count: usize,
    /// The query and the reported key of each false pose.
    pub false_poses: Vec<String>,
    pub durations: Vec<Duration>,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.expected_count += other.expected_count;
        self.misses.extend(other.misses);
        self.pose_count += other.pose_count;
        self.false_poses.extend(other.false_poses);
        self.durations.extend(other.durations);
    }

    /// Scores the `hits` of a query that shows `objects`. `parts` has the mesh of every hit.
    pub(super) fn record_hits(
        &mut self,
        query_name: &str,
        objects: &[ScannedObject],
        hits: &[PartHit],
        parts: &[(String, Mesh)],
    ) {
        let mut is_found = vec![false; objects.len()];
        for hit in hits {
            let (_, mesh) = parts.iter().find(|(key, _)| *key == hit.key).expect("a part's key");
            let triangles = list_triangles(mesh, DAffine3::IDENTITY);
            for instance in &hit.instances {
                let pose = DMat4::from_cols_array_2d(&instance.placement.transform).transpose();
                let mut is_false = true;
                for (object, is_found) in objects.iter().zip(&mut is_found) {
                    let overlap = compute_overlap(&object.points, pose, &triangles);
                    is_false &= overlap < MAX_FALSE_OVERLAP;
                    *is_found |= overlap >= MIN_CORRECT_OVERLAP
                        && object.expected_key.as_ref() == Some(&hit.key)
                        && (pose.x_axis.length() / object.scale - 1.0).abs() <= SCALE_TOLERANCE;
                }
                self.pose_count += 1;
                self.false_poses.extend(is_false.then(|| format!("{query_name}: {}", hit.key)));
            }
        }
        for (object, is_found) in objects.iter().zip(is_found) {
            let Some(key) = &object.expected_key else { continue };
            self.expected_count += 1;
            self.misses.extend((!is_found).then(|| format!("{query_name}: {key}")));
        }
    }
}

/// Returns the fraction of `points` that `pose` puts on `triangles`.
fn compute_overlap(points: &[DVec3], pose: DMat4, triangles: &[Triangle]) -> f64 {
    let selected = points.iter().step_by(points.len().div_ceil(TEST_POINT_COUNT).max(1));
    let points: Vec<_> = selected.map(|&point| pose.transform_point3(point)).collect();
    let distances = points.iter().flat_map(|a| points.iter().map(|b| a.distance(*b)));
    let tolerance = DISTANCE_TOLERANCE * distances.fold(0.0, f64::max);
    let is_near = |point: DVec3, &[a, b, c]: &Triangle| {
        // The distance to the bounding box is a cheap lower bound.
        point.distance(point.clamp(a.min(b).min(c), a.max(b).max(c))) <= tolerance
            && compute_distance(point, [a, b, c]) <= tolerance
    };
    let near_points =
        points.iter().filter(|&&point| triangles.iter().any(|triangle| is_near(point, triangle)));
    near_points.count() as f64 / points.len().max(1) as f64
}
