//! Finding a pose in which two surfaces coincide.
//!
//! A coarse test checks that each surface lies near the other. Each pose that fails it yields
//! outliers, and the next pose is the one that suits all outliers so far. A pose that passes goes
//! on to the [`FineTest`].

use super::fine_test::FineTest;
use super::poses::{Handedness, propose_rotations};
use super::projection::MAX_OUTLIERS;
use super::surface::{LEADING_PROBE_COUNT, PreparedSurface, UNIFORM_PROBE_COUNT, collect_points};
use super::tolerances::{NORMAL_WEIGHT, Tolerances};
use crate::geometry::{Icp, OrientedPoint, Residual, Scaling, Similarity};

const ICP_POINT_COUNT: usize = 2 * LEADING_PROBE_COUNT;
const ICP_ITERATIONS: usize = 12;
/// Probes are tested in batches of this size, so that a wrong pose is rejected early.
const BATCH_SIZE: usize = 128;
/// Exceeds [`NORMAL_WEIGHT`], so that a vertex on a rim matches the wall and not the end face.
const FINE_NORMAL_WEIGHT: f32 = 1.5;
/// The poses that are aligned in one search.
const MAX_ATTEMPTS: usize = 10;
/// The poses that may fail the fine test. For two copies of one tessellation it can tell apart all
/// four poses of a nearly symmetric part; otherwise a second failure means that the sizes differ.
const MAX_FINE_TESTS_SAME_MESH: usize = 4;
const MAX_FINE_TESTS_REMESHED: usize = 2;
/// The poses of an irregular mesh that are aligned again, with its chord errors taken into account.
const MAX_REALIGNMENTS: usize = 2;

/// How two surfaces coincide.
#[derive(Clone, Copy, Debug)]
pub(super) struct Congruence {
    /// The size of the fixed surface over that of the moving one.
    pub scale: f64,
    /// The largest distance between the aligned meshes, over the RMS radius.
    pub relative_deviation: f64,
    /// From the moving surface's local coordinates to the fixed one's.
    pub pose: Similarity,
}

/// A probe that a pose left off the other surface.
#[derive(Clone, Copy)]
struct Outlier {
    point: OrientedPoint,
    is_on_fixed: bool,
    cost: f32,
    /// Whether only its height is out of tolerance, and not its distance or its normal.
    is_near: bool,
}

struct Hypothesis {
    pose: Similarity,
    penalty: f32,
}

pub(super) struct CongruenceTest<'a> {
    pub moving: &'a PreparedSurface<'a>,
    pub fixed: &'a PreparedSurface<'a>,
}

impl CongruenceTest<'_> {
    pub fn run(&self, handedness: Handedness, scaling: Scaling) -> Option<Congruence> {
        let Self { moving, fixed } = *self;
        let radius_ratio = fixed.get_radius() / moving.get_radius();
        let rigid_scale = radius_ratio / moving.form.compute_size_ratio(&fixed.form);
        let scale = if scaling == Scaling::Free { radius_ratio } else { rigid_scale };
        let source = moving.moments.center.as_dvec3();
        let target = fixed.moments.center.as_dvec3();
        let rotations = propose_rotations(moving, fixed, handedness).into_iter();
        let poses =
            rotations.map(|rotation| Similarity::from_pivot(source, rotation, scale, target));
        let mut hypotheses: Vec<_> = poses.map(|pose| Hypothesis { pose, penalty: 0.0 }).collect();

        let tolerances = Tolerances::compute(moving, fixed);
        let icp = Icp {
            max_iterations: ICP_ITERATIONS,
            allows_scaling: scaling == Scaling::Free,
            precision: tolerances.flat,
            normal_weight: NORMAL_WEIGHT * tolerances.overall,
        };
        let fine_test = FineTest {
            moving,
            fixed,
            scaling,
            normal_weight: FINE_NORMAL_WEIGHT * tolerances.overall,
        };
        let icp_probes = moving.face_probes.chunks(ICP_POINT_COUNT).next()?;
        let mut icp_points = collect_points(icp_probes);
        let mut remaining_fine_tests = if moving.has_equal_triangle_count(fixed) {
            MAX_FINE_TESTS_SAME_MESH
        } else {
            MAX_FINE_TESTS_REMESHED
        };
        let is_irregular = moving.has_irregular_patch() || fixed.has_irregular_patch();
        let mut remaining_realignments = if is_irregular && !moving.has_equal_triangle_count(fixed)
        {
            MAX_REALIGNMENTS
        } else {
            0
        };
        for _ in 0..MAX_ATTEMPTS {
            let best = (0..hypotheses.len())
                .min_by(|&a, &b| hypotheses[a].penalty.total_cmp(&hypotheses[b].penalty))?;
            let mut pose = hypotheses.remove(best).pose;
            // Exact copies start in place, where ICP could only rotate a round part away.
            let mut outliers = self.find_outliers(&pose);
            if !outliers.is_empty() {
                pose = icp.refine(&icp_points, &fixed.nearest, pose);
                outliers = self.find_outliers(&pose);
            }
            let is_near = !outliers.is_empty() && outliers.iter().all(|outlier| outlier.is_near);
            if is_near && remaining_realignments > 0 {
                remaining_realignments -= 1;
                pose = fine_test.align_true_surfaces(pose);
                outliers = self.find_outliers(&pose);
            }
            if outliers.is_empty() {
                if let Some(fit) = fine_test.run(pose) {
                    let relative_deviation = f64::from(fit.max_deviation) / moving.get_radius();
                    return Some(Congruence {
                        scale: fit.pose.scale / rigid_scale,
                        relative_deviation,
                        pose: fit.pose,
                    });
                }
                remaining_fine_tests -= 1;
                if remaining_fine_tests == 0 {
                    break;
                }
            }
            for outlier in outliers {
                self.add_penalties(&mut hypotheses, outlier);
                if !outlier.is_on_fixed {
                    icp_points.extend([outlier.point; 4]);
                }
            }
        }
        None
    }

    /// Returns the worst outliers of the first surface found to have too many, or none.
    fn find_outliers(&self, pose: &Similarity) -> Vec<Outlier> {
        let Self { moving, fixed } = *self;
        let is_point_cloud = moving.mesh.is_point_cloud();
        let max_outliers = if is_point_cloud { UNIFORM_PROBE_COUNT / 100 } else { MAX_OUTLIERS };
        let directions = [(moving, fixed, *pose), (fixed, moving, pose.inverse())];
        let batch_count =
            moving.face_probes.len().max(fixed.face_probes.len()).div_ceil(BATCH_SIZE);
        let mut outliers: [Vec<Outlier>; 2] = Default::default();
        for (batch, side) in (0..batch_count).flat_map(|batch| [(batch, 0), (batch, 1)]) {
            let (source, target, pose) = &directions[side];
            let tolerances = Tolerances::compute(source, target);
            let probes = source.face_probes.chunks(BATCH_SIZE).nth(batch).unwrap_or_default();
            let normal_weight =
                if is_point_cloud { 0.0 } else { NORMAL_WEIGHT * tolerances.overall };
            let gaps = Residual::compute_all(
                &collect_points(probes),
                &target.nearest,
                pose,
                normal_weight,
            );
            for (probe, gap) in probes.iter().zip(gaps) {
                let chord_errors =
                    [source.get_chord_error(probe.triangle), target.get_chord_error(gap.triangle)];
                let costs =
                    tolerances.compute_costs(&gap, chord_errors, pose.scale as f32, normal_weight);
                let cost = costs.distance.max(costs.height);
                if cost > 1.0 || cost.is_nan() {
                    outliers[side].push(Outlier {
                        point: probe.point,
                        is_on_fixed: side == 1,
                        cost,
                        is_near: costs.distance <= 1.0,
                    });
                }
            }
            if outliers[side].len() > max_outliers {
                outliers[side].sort_by(|a, b| b.cost.total_cmp(&a.cost));
                return outliers[side][..MAX_OUTLIERS].to_vec();
            }
        }
        Vec::new()
    }

    /// Adds to each hypothesis the distance at which it leaves `outlier` from the other surface.
    fn add_penalties(&self, hypotheses: &mut [Hypothesis], outlier: Outlier) {
        let target = if outlier.is_on_fixed { self.moving } else { self.fixed };
        let transform_outlier = |Hypothesis { pose, .. }: &Hypothesis| {
            let pose = if outlier.is_on_fixed { pose.inverse() } else { *pose };
            pose.transform_points(&[outlier.point])[0]
        };
        let points: Vec<_> = hypotheses.iter().map(transform_outlier).collect();
        let radius = target.get_radius() as f32;
        // Normals distinguish rotations where all distances are small.
        let normal_weight = if target.mesh.is_point_cloud() { 0.0 } else { 0.05 * radius };
        let gaps =
            Residual::compute_all(&points, &target.nearest, &Similarity::IDENTITY, normal_weight);
        for (hypothesis, gap) in hypotheses.iter_mut().zip(gaps) {
            hypothesis.penalty += gap.compute_cost(normal_weight) / radius;
        }
    }
}
