//! Pose hypotheses. Each match of two regions proposes a pose, and matches that agree add their votes.

use glam::Vec3;

use super::balls::BallPlan;
use super::descriptor::{DescriptorOptions, Region, WHOLE_SURFACE, describe_regions};
use super::index_layout::PartIndex;
use super::library::Library;
use super::moment_table::Family;
use super::probe::Probe;
use super::region_matches::{MAX_DISTANCE, Neighbor, RegionTable};
use crate::describe::Ball;
use crate::geometry::{Similarity, find_quantile};
use crate::mesh::SurfacePoints;

/// More than a stored ball has, so that the query adds little sampling noise.
const POINTS_PER_BALL: usize = 160;
/// The balls of a probe. The smallest match the stored balls of a piece with 5% of a model's area.
const BALL_PLAN: BallPlan = BallPlan { count: 0, min_mass: 0.06, max_mass: 0.7, exponent: 0.4 };
/// Those that are compared with views. They are larger, so fewer of them cover the probe.
const VIEW_PLAN: BallPlan = BallPlan { count: 0, min_mass: 0.14, max_mass: 0.8, exponent: 0.1 };
/// About the difference between the orientation tensors of a scan and of its nearest stored view.
const VIEW_AXIS_JITTER: f32 = 0.03;
/// The neighbors of each region, of which the nearer half are matches. Views are less distinctive.
const BALL_NEIGHBOR_COUNT: usize = 8;
const VIEW_NEIGHBOR_COUNT: usize = 24;
const OCCURRENCE_NEIGHBOR_COUNT: usize = 64;
/// The distance of a typical chance match in a large archive, and that of an identical region.
const MAX_CHANCE_DISTANCE: u32 = 120;
const MIN_DISTANCE: u32 = 10;
/// The matches that are kept for each hypothesis that is requested. Weaker ones add few votes.
const MATCHES_PER_HYPOTHESIS: f32 = 8.0;
/// Other signs of the axes are also tried if they have this fraction of the best one's likelihood.
const MIN_RELATIVE_LIKELIHOOD: f32 = 0.4;
/// Matches agree if their poses are within this distance. A region's frame is off by about half of it.
const AGREEMENT_DISTANCE: f32 = 0.3;
/// The logarithm of the largest error in the scale of a hypothesis.
pub(super) const MAX_SCALE_ERROR: f64 = 0.2;

/// A pose that maps a probe to the local coordinates of a model.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hypothesis {
    pub model_index: usize,
    pub pose: Similarity,
    pub votes: f32,
}

/// The regions of a probe. Stored balls lie at random, so only a dense cover comes close to some.
pub(super) struct ProbeRegions {
    regions: Vec<Region>,
    table: RegionTable,
    pub family: Family,
}

/// The best match of one stored region.
struct RegionMatch {
    neighbor: Neighbor,
    query_index: usize,
    weight: f32,
}

impl Hypothesis {
    pub fn new(model_index: usize, pose: Similarity) -> Self {
        Self { model_index, pose, votes: 0.0 }
    }
}

impl Library<'_> {
    /// Returns the scale of a pose that keeps the physical size of `probe` on a model.
    pub fn get_rigid_scale(&self, probe: &Probe<'_>, model_index: usize) -> f64 {
        let model = &self.models[model_index];
        probe.to_query.scale * model.unit_ratio / model.index.to_model.scale
    }

    /// Applies the option `same_scale` to an approximate `pose`. Returns `None` if it is too far off.
    pub fn constrain_scale(
        &self,
        probe: &Probe<'_>,
        model_index: usize,
        pose: Similarity,
    ) -> Option<Similarity> {
        if !self.same_scale {
            return Some(pose);
        }
        let scale = self.get_rigid_scale(probe, model_index);
        ((pose.scale / scale).ln().abs() < MAX_SCALE_ERROR).then_some(Similarity { scale, ..pose })
    }
}

impl ProbeRegions {
    pub fn new(probe: &Probe<'_>, family: Family, ball_count: usize, key_count: usize) -> Self {
        let sample = SurfacePoints::from_oriented_points(&probe.points);
        let is_view = family == Family::View;
        let options = DescriptorOptions {
            family,
            point_count: if is_view { 2 * POINTS_PER_BALL } else { POINTS_PER_BALL },
            axis_jitter: if is_view { VIEW_AXIS_JITTER } else { 0.0 },
        };
        let plan = if is_view {
            BallPlan { count: ball_count / 4, ..VIEW_PLAN }
        } else {
            BallPlan { count: ball_count, ..BALL_PLAN }
        };
        // With jitter, each copy of the whole surface gets other axes.
        let whole_count = if is_view { plan.count / 16 } else { 1 };
        let mut balls = plan.select_balls(&sample.positions, 0);
        balls.extend(std::iter::repeat_n(WHOLE_SURFACE, whole_count));
        let regions = describe_regions(options, &sample, &[], &balls);
        Self { table: RegionTable::new(family, &regions, key_count), regions, family }
    }

    /// Covers `probe` with `ball_count` balls of one `radius`.
    pub fn with_radius(
        probe: &Probe<'_>,
        radius: f32,
        ball_count: usize,
        key_count: usize,
    ) -> Self {
        let sample = SurfacePoints::from_oriented_points(&probe.points);
        let regions = describe_equal_balls(&sample, radius, ball_count);
        Self {
            table: RegionTable::new(Family::Ball, &regions, key_count),
            regions,
            family: Family::Ball,
        }
    }

    /// Returns up to `max_count` hypotheses on `indexes`, which have their model's index, most votes first.
    pub fn propose_poses(
        &self,
        probe: &Probe<'_>,
        library: &Library<'_>,
        indexes: &[(usize, &PartIndex<'_>)],
        max_count: usize,
    ) -> Vec<Hypothesis> {
        let count =
            if self.family == Family::View { VIEW_NEIGHBOR_COUNT } else { BALL_NEIGHBOR_COUNT };
        let mut matches = self.find_matches(indexes, count);
        let fraction = 1.0 - MATCHES_PER_HYPOTHESIS * max_count as f32 / matches.len() as f32;
        let min_weight =
            find_quantile(matches.iter().map(|candidate| candidate.weight), fraction.max(0.0));
        matches.retain(|candidate| candidate.weight >= min_weight);
        let mut hypotheses = self.convert_matches(probe, library, indexes, matches);
        hypotheses.truncate(max_count);
        hypotheses
    }

    /// Like [`ProbeRegions::propose_poses`], for one model that may have many occurrences.
    pub fn propose_all_poses(
        &self,
        probe: &Probe<'_>,
        library: &Library<'_>,
        model_index: usize,
        index: &PartIndex<'_>,
    ) -> Vec<Hypothesis> {
        let indexes = &[(model_index, index)];
        self.convert_matches(
            probe,
            library,
            indexes,
            self.find_matches(indexes, OCCURRENCE_NEIGHBOR_COUNT),
        )
    }

    fn convert_matches(
        &self,
        probe: &Probe<'_>,
        library: &Library<'_>,
        indexes: &[(usize, &PartIndex<'_>)],
        matches: Vec<RegionMatch>,
    ) -> Vec<Hypothesis> {
        let mut hypotheses = Vec::new();
        for model_matches in
            matches.chunk_by(|a, b| a.neighbor.model_index == b.neighbor.model_index)
        {
            let model_index = model_matches[0].neighbor.model_index as usize;
            let index = indexes[indexes.partition_point(|entry| entry.0 < model_index)].1;
            let mut proposals = Vec::new();
            for RegionMatch { neighbor, query_index, weight } in model_matches {
                let region_index = neighbor.region_index as usize;
                let distances =
                    self.table.compute_distances(*query_index, &index.get_descriptor(region_index));
                let target = index.get_frame(region_index);
                for (axis_mask, distance) in distances.into_iter().enumerate() {
                    // A nearly symmetric region matches with several signs of its axes.
                    let likelihood = compute_likelihood_ratio(distance, neighbor.distance);
                    if likelihood < MIN_RELATIVE_LIKELIHOOD {
                        continue;
                    }
                    let pose = self.regions[*query_index].frame.compute_pose(&target, axis_mask);
                    let pose = library.constrain_scale(probe, model_index, pose);
                    let votes = weight * likelihood;
                    proposals.extend(pose.map(|pose| Hypothesis { model_index, pose, votes }));
                }
            }
            hypotheses.extend(merge_hypotheses(proposals, AGREEMENT_DISTANCE));
        }
        hypotheses.sort_by(|a, b| b.votes.total_cmp(&a.votes));
        hypotheses
    }

    /// Returns the matches in the order of their models.
    fn find_matches(&self, indexes: &[(usize, &PartIndex<'_>)], count: usize) -> Vec<RegionMatch> {
        let mut matches = Vec::new();
        for (query_index, neighbors) in
            self.table.find_neighbors(indexes, count).into_iter().enumerate()
        {
            // A match is evidence to the extent that it is nearer than chance matches are.
            let chance_distance = neighbors[count - 1].distance.min(MAX_CHANCE_DISTANCE);
            let size = self.regions[query_index].frame.size;
            let kept = neighbors.into_iter().take(count / 2);
            for neighbor in kept.filter(|neighbor| neighbor.distance < MAX_DISTANCE) {
                let weight = size * compute_likelihood_ratio(neighbor.distance, chance_distance);
                matches.push(RegionMatch { neighbor, query_index, weight });
            }
        }
        let get_region = |candidate: &RegionMatch| {
            (candidate.neighbor.model_index, candidate.neighbor.region_index)
        };
        matches.sort_by_key(|candidate| (get_region(candidate), candidate.neighbor.distance));
        matches.dedup_by_key(|candidate| get_region(candidate));
        matches
    }
}

/// Describes a ball of `radius` around each of the first `count` points of `sample`.
pub(super) fn describe_equal_balls(
    sample: &SurfacePoints,
    radius: f32,
    count: usize,
) -> Vec<Region> {
    let balls: Vec<_> =
        sample.positions.iter().take(count).map(|&center| Ball { center, radius }).collect();
    let options =
        DescriptorOptions { family: Family::Ball, point_count: POINTS_PER_BALL, axis_jitter: 0.0 };
    describe_regions(options, sample, &[], &balls)
}

/// Returns how much more likely a match at `distance` is to be true than one at `reference_distance`.
fn compute_likelihood_ratio(distance: u32, reference_distance: u32) -> f32 {
    ((reference_distance + MIN_DISTANCE) as f32 / (distance + MIN_DISTANCE) as f32).powi(3)
}

/// Returns about the largest distance, in radii of the probe, between its images under two poses.
pub(super) fn measure_pose_distance(first: &Similarity, second: &Similarity) -> f32 {
    let linear = first.rotation * first.scale - second.rotation * second.scale;
    let squared_norm: f64 = linear.to_cols_array().iter().map(|entry| entry * entry).sum();
    let squared_distance =
        squared_norm / 4.0 + first.translation.distance_squared(second.translation);
    (squared_distance.sqrt() / first.scale) as f32
}

/// Adds the votes of each of `proposals`, which are on one model, to the strongest proposal within
/// `max_distance` of it. Returns those, most votes first.
pub(super) fn merge_hypotheses(
    mut proposals: Vec<Hypothesis>,
    max_distance: f32,
) -> Vec<Hypothesis> {
    proposals.sort_by(|a, b| b.votes.total_cmp(&a.votes));
    let mut merged: Vec<Hypothesis> = Vec::new();
    // Comparing the centers first rejects most pairs.
    let mut centers: Vec<Vec3> = Vec::new();
    for proposal in proposals {
        let center = proposal.pose.translation.as_vec3();
        let limit = (max_distance * proposal.pose.scale as f32).powi(2);
        let leader = centers.iter().zip(&mut merged).find(|(other_center, other)| {
            other_center.distance_squared(center) < limit
                && measure_pose_distance(&proposal.pose, &other.pose) < max_distance
        });
        match leader {
            Some((_, leader)) => leader.votes += proposal.votes,
            None => {
                merged.push(proposal);
                centers.push(center);
            }
        }
    }
    merged.sort_by(|a, b| b.votes.total_cmp(&a.votes));
    merged
}
