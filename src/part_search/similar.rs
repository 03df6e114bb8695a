//! The regions that resemble a probe, on the models that do not contain it.
//!
//! A leg alone is only a rod, and resembles many things. So if the probe's own model is known, the
//! regions of the models that resemble it as a whole count for more, and the region in the same
//! place on such a model counts most.

use std::collections::BTreeMap;

use super::coarse::{
    Aligner, COARSE_PRECISION, Constraint, FIRST_STAGE, MAX_RESIDUAL, MAX_SCALE_DRIFT,
    NORMAL_WEIGHT, SECOND_STAGE, Stage,
};
use super::host::Host;
use super::hypotheses::Hypothesis;
use super::locator::Locator;
use super::outcome::SimilarMatch;
use super::placed::Placed;
use super::results::BallRegion;
use super::tolerances::MAX_CHORD_ERROR;
use super::whole_model::WholeModel;
use crate::error::Result;
use crate::geometry::{OrientedPoint, Residual, Similarity, find_quantile};

/// What a whole-model score of 1 takes off the cost of a region, which is at most [`MAX_RESIDUAL`].
const RELATED_MODEL_BONUS: f32 = 0.05;
/// What the same place on a model takes off. It falls to 0 as the residual of the two models rises
/// to [`MAX_ALIGNMENT_RESIDUAL`].
const SAME_PLACE_BONUS: f32 = 0.02;
const MAX_ALIGNMENT_RESIDUAL: f32 = 0.25;
/// The related models that are examined at most.
const MAX_RELATED_COUNT: usize = 16;
/// The poses that are tried on each model.
const POSES_PER_MODEL: usize = 3;
/// The reported ball holds this fraction of the probe. A larger one holds mostly other parts.
const REGION_QUANTILE: f32 = 0.8;
/// The weight of the salient points in a comparison on the mesh.
const SALIENT_WEIGHT: f32 = 0.8;

/// How similar regions are compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ranking {
    /// On the sample points of the part indexes.
    Coarse,
    /// The best of those again on their meshes, which also shows small features.
    Fine,
}

/// A pose of the probe on a model that does not contain it.
#[derive(Clone, Copy)]
struct Candidate {
    model_index: usize,
    pose: Similarity,
    residual: f32,
    bonus: f32,
}

impl Candidate {
    fn get_cost(&self) -> f32 {
        self.residual - self.bonus
    }
}

impl Locator<'_> {
    /// Returns up to `count` models that are not placed, each with its most similar region.
    pub fn find_similar(&self, ranking: Ranking, count: usize) -> Result<Vec<SimilarMatch>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        let coarse_fits = self.coarse_fits.iter();
        let mut candidates: Vec<_> = coarse_fits
            .map(|fit| Candidate {
                model_index: fit.model_index,
                pose: fit.pose,
                residual: fit.residual,
                bonus: 0.0,
            })
            .collect();
        let rejected: Vec<_> = self
            .rejected_fits
            .iter()
            .map(|&(model_index, fit)| Hypothesis::new(model_index, fit.pose))
            .collect();
        candidates.extend(self.register_candidates(
            &rejected,
            Stage { iteration_count: 0, ..FIRST_STAGE },
            0.0,
        ));
        let host = self.placed.values().min_by(|a, b| a.get_cost().total_cmp(&b.get_cost()));
        if let Some(host) = host {
            self.add_related_models(host, count, &mut candidates)?;
        }
        candidates.retain(|candidate| self.can_be_similar(candidate.model_index));
        candidates.sort_by(|a, b| a.get_cost().total_cmp(&b.get_cost()));
        let mut best = take_per_model(&candidates, 1, |candidate| candidate.model_index);
        if ranking == Ranking::Fine {
            best.truncate(count.saturating_mul(2));
            for candidate in &mut best {
                self.refine_candidate(candidate, &candidates, &rejected)?;
            }
            best.sort_by(|a, b| a.get_cost().total_cmp(&b.get_cost()));
        }
        let radius = find_quantile(
            self.probe.points.iter().map(|point| point.position.length()),
            REGION_QUANTILE,
        );
        let matches = best.iter().take(count).map(|candidate| {
            let pose =
                candidate.pose.then(&self.library.models[candidate.model_index].index.to_model);
            let cost_range = MAX_RESIDUAL + RELATED_MODEL_BONUS + SAME_PLACE_BONUS;
            SimilarMatch {
                model_index: candidate.model_index,
                score: f64::from((MAX_RESIDUAL - candidate.get_cost()) / cost_range)
                    .clamp(0.0, 1.0),
                region: BallRegion {
                    center: pose.translation.into(),
                    radius: f64::from(radius) * pose.scale,
                },
            }
        });
        Ok(matches.collect())
    }

    fn can_be_similar(&self, model_index: usize) -> bool {
        !self.placed.contains_key(&model_index) && !self.library.models[model_index].is_component
    }

    fn register_candidates(
        &self,
        hypotheses: &[Hypothesis],
        stage: Stage,
        bonus: f32,
    ) -> impl Iterator<Item = Candidate> + use<> {
        let fits = self.create_aligner(Constraint::Surface).register_all(
            hypotheses,
            stage,
            Constraint::Surface,
        );
        fits.into_iter().map(move |fit| Candidate {
            model_index: fit.model_index,
            pose: fit.pose,
            residual: fit.residual,
            bonus,
        })
    }

    /// Adds candidates on the models that resemble `host`, and raises the bonus of all on them.
    fn add_related_models(
        &self,
        host: &Placed<'_>,
        count: usize,
        candidates: &mut Vec<Candidate>,
    ) -> Result<()> {
        let related_count = count.saturating_add(count / 2).min(MAX_RELATED_COUNT);
        let mut scores =
            BTreeMap::from_iter((self.library.find_related)(host.host.model_index, related_count)?);
        scores.retain(|model_index, _| self.can_be_similar(*model_index));
        let indexes: Vec<_> =
            scores.keys().map(|&index| (index, &self.library.models[index].index)).collect();
        let source = WholeModel::new(&host.host.index);
        for &(model_index, index) in &indexes {
            let Some((alignment, residual)) = source.align(&WholeModel::new(index)) else {
                continue;
            };
            let hypothesis = Hypothesis::new(model_index, host.fits[0].pose.then(&alignment));
            let bonus = SAME_PLACE_BONUS * (1.0 - residual / MAX_ALIGNMENT_RESIDUAL).max(0.0);
            candidates.extend(self.register_candidates(&[hypothesis], FIRST_STAGE, bonus));
        }
        if let Some(regions) = self.regions.first() {
            let hypotheses = regions.propose_poses(
                self.probe,
                self.library,
                &indexes,
                4 * POSES_PER_MODEL * indexes.len(),
            );
            let hypotheses =
                take_per_model(&hypotheses, POSES_PER_MODEL, |hypothesis| hypothesis.model_index);
            candidates.extend(self.register_candidates(&hypotheses, FIRST_STAGE, 0.0));
        }
        for candidate in candidates {
            candidate.bonus += RELATED_MODEL_BONUS
                * scores.get(&candidate.model_index).copied().unwrap_or(0.0) as f32;
        }
        Ok(())
    }

    /// Replaces `best` by the best pose on its model's mesh, starting from the first of `candidates`
    /// and of the `rejected` poses on that model.
    fn refine_candidate(
        &self,
        best: &mut Candidate,
        candidates: &[Candidate],
        rejected: &[Hypothesis],
    ) -> Result<()> {
        let model_index = best.model_index;
        let host = Host::load(self.library, model_index)?;
        let own =
            candidates.iter().copied().filter(|candidate| candidate.model_index == model_index);
        let verified = rejected.iter().filter(|hypothesis| hypothesis.model_index == model_index);
        let verified = verified.map(|hypothesis| Candidate { pose: hypothesis.pose, ..*best });
        let refined = own.take(POSES_PER_MODEL).chain(verified.take(POSES_PER_MODEL)).filter_map(
            |candidate| {
                let (residual, pose) = self
                    .create_aligner(Constraint::Surface)
                    .compare_features(&host, candidate.pose)?;
                Some(Candidate { pose, residual, ..candidate })
            },
        );
        *best = refined.min_by(|a, b| a.get_cost().total_cmp(&b.get_cost())).unwrap_or(*best);
        Ok(())
    }
}

impl Aligner<'_> {
    /// Refines `pose` on the mesh of `host`, and returns it with a residual in which the salient
    /// points count most: a plate with the same holes is more similar than one of the same thickness.
    fn compare_features(&self, host: &Host<'_>, pose: Similarity) -> Option<(f32, Similarity)> {
        let surface = &*host.get_surface(self.probe, &pose)?;
        let measure = |points: &[OrientedPoint], pose: &Similarity| {
            let residuals = Residual::compute_all(points, surface, pose, NORMAL_WEIGHT);
            let costs = residuals
                .iter()
                .map(|residual| residual.compute_cost(NORMAL_WEIGHT).min(MAX_RESIDUAL));
            costs.sum::<f32>() / points.len() as f32
        };
        let guides = self.probe.select_guides(SECOND_STAGE.guide_count);
        let align = |pose| {
            self.align(&guides, surface, pose, SECOND_STAGE.iteration_count, COARSE_PRECISION)
        };
        let aligned = align(pose);
        let rotated = self.rotate_about_axis(surface, aligned, MAX_CHORD_ERROR).map(align);
        let poses = [pose, aligned]
            .into_iter()
            .chain(rotated)
            .filter(|other| (other.scale / pose.scale).ln().abs() < MAX_SCALE_DRIFT);
        let salient_points = &self.probe.select_feature_points();
        let fits = poses.map(|pose| {
            let even_residual =
                measure(&self.probe.points[..self.probe.salient_points.len()], &pose);
            (
                SALIENT_WEIGHT * measure(salient_points, &pose)
                    + (1.0 - SALIENT_WEIGHT) * even_residual,
                pose,
            )
        });
        fits.min_by(|a, b| a.0.total_cmp(&b.0))
    }
}

/// Returns the first `count` of `items` on each model, in their order.
fn take_per_model<T: Copy>(
    items: &[T],
    count: usize,
    get_model_index: impl Fn(&T) -> usize,
) -> Vec<T> {
    let mut counts = BTreeMap::<usize, usize>::new();
    let selected = items.iter().filter(|item| {
        let model_count = counts.entry(get_model_index(item)).or_default();
        *model_count += 1;
        *model_count <= count
    });
    selected.copied().collect()
}
