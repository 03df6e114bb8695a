//! Coarse registration, against the sample points in a model's part index. Lengths are in radii of
//! the probe.

use rayon::prelude::*;

use super::gaps::{find_overhangs, measure_overhang};
use super::hypotheses::{Hypothesis, measure_pose_distance};
use super::library::Library;
use super::probe::Probe;
use crate::geometry::{Icp, OrientedPoint, Residual, Similarity, SurfaceBvh};

/// The radius of the model's surface that a probe is aligned with. It leaves room for the probe to move.
pub(super) const SUPPORT_RADIUS: f32 = 1.3;
/// In choosing correspondences, perpendicular normals count as this distance.
pub(super) const NORMAL_WEIGHT: f32 = 0.1;
/// Residuals are truncated here, so that a missing part costs no more than a misplaced one.
pub(super) const MAX_RESIDUAL: f32 = 0.1;
/// The cost of an outline that the model overhangs everywhere.
const OVERHANG_COST: f32 = 0.06;
/// About the error of a sample of points as a surface. ICP need not be more precise.
pub(super) const COARSE_PRECISION: f32 = 0.03;
/// Fewer points of a model do not fix a pose.
const MIN_TARGET_COUNT: usize = 16;
/// The logarithm of the largest change of scale. A probe that shrinks more has found a flat patch.
pub(super) const MAX_SCALE_DRIFT: f64 = 0.3;
/// Poses that are nearer to each other than this are the same.
pub(super) const SAME_POSE_DISTANCE: f32 = 0.1;

/// What fixes the pose of a probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Constraint {
    /// Its surface lies on the model's.
    Surface,
    /// The model's surface also ends where the probe's does, as in a scan of a whole object.
    Outline,
}

/// The size of one registration.
#[derive(Clone, Copy)]
pub(super) struct Stage {
    pub guide_count: usize,
    /// The maximum number of the model's points.
    pub target_count: usize,
    pub iteration_count: usize,
}

pub(super) const FIRST_STAGE: Stage =
    Stage { guide_count: 32, target_count: 128, iteration_count: 3 };
pub(super) const SECOND_STAGE: Stage =
    Stage { guide_count: 96, target_count: 768, iteration_count: 6 };

#[derive(Clone, Copy, Debug)]
pub(super) struct CoarseFit {
    pub model_index: usize,
    pub pose: Similarity,
    /// The mean of the truncated residuals, in radii of the probe.
    pub residual: f32,
    /// The fraction of the probe's outline at which the model's surface continues.
    pub overhang: f32,
}

impl CoarseFit {
    pub fn get_cost(&self, constraint: Constraint) -> f32 {
        match constraint {
            Constraint::Surface => self.residual,
            Constraint::Outline => self.residual + OVERHANG_COST * self.overhang,
        }
    }

    /// Returns the highest cost of another fit that may be as good as this one. The costs of exact
    /// fits differ by that much, since each model has its own random sample.
    pub fn get_max_rival_cost(&self, constraint: Constraint) -> f32 {
        1.5 * self.get_cost(constraint) + COARSE_PRECISION / 4.0
    }

    pub fn from_hypothesis(hypothesis: &Hypothesis) -> Self {
        Self {
            model_index: hypothesis.model_index,
            pose: hypothesis.pose,
            residual: 0.0,
            overhang: 0.0,
        }
    }

    pub fn to_hypothesis(self) -> Hypothesis {
        Hypothesis::new(self.model_index, self.pose)
    }
}

/// Aligns a probe with surfaces.
#[derive(Clone, Copy)]
pub(super) struct Aligner<'a> {
    pub probe: &'a Probe<'a>,
    pub library: &'a Library<'a>,
    pub constraint: Constraint,
}

impl Aligner<'_> {
    /// Runs ICP from `pose` until its steps are small against `precision`.
    pub fn align(
        &self,
        guides: &[OrientedPoint],
        surface: &SurfaceBvh,
        pose: Similarity,
        max_iterations: usize,
        precision: f32,
    ) -> Similarity {
        let allows_scaling = !self.library.same_scale;
        let icp = Icp { max_iterations, allows_scaling, precision, normal_weight: NORMAL_WEIGHT };
        if self.constraint == Constraint::Surface {
            return icp.refine(guides, surface, pose);
        }
        let gaps = &self.probe.get_gaps().outline;
        let gaps = &gaps[..gaps.len().min(guides.len() / 2)];
        let rim = self.probe.get_rim().iter().take(guides.len());
        let guides: Vec<_> = guides.iter().chain(rim).copied().collect();
        icp.refine_with_extra_pairs(&guides, surface, pose, |pose| {
            find_overhangs(gaps, surface, pose)
        })
    }

    /// Refines each of `hypotheses`. The overhang is measured only if `measured` is the outline.
    pub fn register_all(
        &self,
        hypotheses: &[Hypothesis],
        stage: Stage,
        measured: Constraint,
    ) -> Vec<CoarseFit> {
        let guides = self.probe.select_guides(stage.guide_count);
        let gaps =
            if measured == Constraint::Outline { &self.probe.get_gaps().outline[..] } else { &[] };
        let gaps = &gaps[..gaps.len().min(stage.guide_count)];
        let fits = hypotheses.par_iter().with_min_len(8).filter_map(
            |&Hypothesis { model_index, pose, .. }| {
                let index = &self.library.models[model_index].index;
                let radius = SUPPORT_RADIUS * pose.scale as f32;
                let targets =
                    index.select_points(pose.translation.as_vec3(), radius, stage.target_count);
                if targets.len() < MIN_TARGET_COUNT {
                    return None;
                }
                let surface = SurfaceBvh::from_points(&targets)?;
                let aligned =
                    self.align(&guides, &surface, pose, stage.iteration_count, COARSE_PRECISION);
                if (aligned.scale / pose.scale).ln().abs() > MAX_SCALE_DRIFT {
                    return None;
                }
                let residual = measure_residual(&guides, &surface, &aligned);
                let overhang = measure_overhang(gaps, &surface, &aligned);
                residual.is_finite().then_some(CoarseFit {
                    model_index,
                    pose: aligned,
                    residual,
                    overhang,
                })
            },
        );
        fits.collect()
    }

    /// Returns the highest cost in `stage` of a pose that is as good as the verified `pose`.
    pub fn compute_max_cost(
        &self,
        model_index: usize,
        pose: Similarity,
        stage: Stage,
    ) -> Option<f32> {
        let fits = self.register_all(&[Hypothesis::new(model_index, pose)], stage, self.constraint);
        Some(fits.first()?.get_max_rival_cost(self.constraint))
    }

    /// Returns the `count` best of `fits` that have distinct poses, at most `max_per_model` on a model.
    pub fn select_best(
        &self,
        fits: &[CoarseFit],
        count: usize,
        max_per_model: usize,
    ) -> Vec<CoarseFit> {
        let mut ranked: Vec<_> = fits.iter().collect();
        ranked.sort_by(|a, b| a.get_cost(self.constraint).total_cmp(&b.get_cost(self.constraint)));
        let mut selected: Vec<CoarseFit> = Vec::new();
        for fit in ranked {
            if selected.len() == count {
                break;
            }
            let mut rivals = selected.iter().filter(|other| other.model_index == fit.model_index);
            if rivals.clone().count() < max_per_model
                && rivals
                    .all(|other| measure_pose_distance(&fit.pose, &other.pose) > SAME_POSE_DISTANCE)
            {
                selected.push(*fit);
            }
        }
        selected
    }
}

/// Returns the mean of the truncated residuals of `guides`, to which differing normals add.
pub(super) fn measure_residual(
    guides: &[OrientedPoint],
    surface: &SurfaceBvh,
    pose: &Similarity,
) -> f32 {
    let residuals = Residual::compute_all(guides, surface, pose, NORMAL_WEIGHT);
    let costs = residuals
        .iter()
        .map(|residual| residual.compute_cost(NORMAL_WEIGHT / 2.0).min(MAX_RESIDUAL));
    costs.sum::<f32>() / guides.len() as f32
}
