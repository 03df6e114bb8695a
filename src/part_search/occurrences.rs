//! Finding the other occurrences of a probe on a model that has one.

use std::cell::OnceCell;

use glam::Vec3;

use super::coarse::{CoarseFit, Constraint, FIRST_STAGE, SECOND_STAGE};
use super::descriptor::RegionFrame;
use super::hypotheses::{Hypothesis, MAX_SCALE_ERROR, ProbeRegions, describe_equal_balls};
use super::index_layout::{IndexContents, PartIndex};
use super::locator::Locator;
use super::placed::Placed;
use super::tolerances::MAX_CHORD_ERROR;
use super::verify::{Evidence, Fit};
use crate::error::Result;
use crate::geometry::{Residual, Similarity, find_quantile};

/// The stored balls are too sparse to find every occurrence of a probe that covers less of a model.
const MAX_SMALL_FRACTION: f32 = 0.25;
/// The radius of the balls that then cover the model, in radii of the probe.
const COVER_RADIUS: f32 = 0.6;
/// The balls of that radius on the probe, and the keys under which each is looked up.
const PROBE_BALL_COUNT: usize = 512;
const PROBE_KEY_COUNT: usize = 12;
/// The balls, and the sample points, for each area of the probe's size.
const BALLS_PER_PROBE: f32 = 32.0;
const POINTS_PER_PROBE: f32 = 256.0;
/// The cover is complete for a probe with this fraction of the model's area.
const MIN_COVERED_FRACTION: f32 = 0.002;
/// The hypotheses that are registered on a model that needs no cover.
const HYPOTHESIS_COUNT: usize = 24;
/// A pose is verified if its residual exceeds the known one's by less than this. That admits a flange
/// whose bolt holes are not yet lined up.
const MAX_EXCESS_RESIDUAL: f32 = 0.02;
/// The steps between occurrences that are repeated, the shortest first.
const MAX_STEP_COUNT: usize = 6;
/// The points that test a repeated step.
const STEP_POINT_COUNT: usize = 48;

impl Locator<'_> {
    /// Adds the remaining occurrences to each placed model.
    pub fn find_all_occurrences(&mut self) -> Result<()> {
        let mut all_placed = std::mem::take(&mut self.placed);
        let cover_regions = OnceCell::new();
        for placed in all_placed.values_mut() {
            let known = placed.fits[0];
            if self.is_plain() && known.constraint == Constraint::Surface {
                continue;
            }
            let mut hypotheses = self.list_reflections(placed, &known);
            hypotheses.extend(self.propose_occurrences(placed, &known, &cover_regions)?);
            let candidates = self.select_candidates(placed, &known, &hypotheses);
            let poses = candidates.into_iter().map(|candidate| candidate.pose);
            self.create_aligner(known.constraint).add_occurrences(placed, poses, Evidence::Regions);
            self.complete_pattern(placed);
        }
        self.placed = all_placed;
        Ok(())
    }

    /// Occurrences often form a row, a grid or a ring, so the step from one to another, repeated
    /// from each of them, leads to the rest.
    fn complete_pattern(&self, placed: &mut Placed<'_>) {
        let [first, others @ ..] = &placed.fits[..] else { return };
        let aligner = self.create_aligner(first.constraint);
        let tolerance = first.tolerance + MAX_CHORD_ERROR;
        let mut poses: Vec<_> = others.iter().map(|fit| fit.pose).collect();
        let get_distance = |pose: &Similarity| pose.translation.distance(first.pose.translation);
        poses.sort_by(|a, b| get_distance(a).total_cmp(&get_distance(b)));
        let steps = poses.iter().take(MAX_STEP_COUNT).map(|pose| first.pose.inverse().then(pose));
        let mut steps: Vec<_> = steps.flat_map(|step| [step, step.inverse()]).collect();
        // A step that changes the size would go on without end.
        steps.retain(|step| step.scale.ln().abs() < MAX_SCALE_ERROR / 4.0);
        let guides = self.probe.select_guides(STEP_POINT_COUNT);
        let host = placed.host.clone();
        let lies_on_host = |pose: &Similarity| {
            host.get_surface(self.probe, pose).is_some_and(|surface| {
                let residuals = Residual::compute_all(&guides, &surface, pose, 0.0);
                find_quantile(residuals.iter().map(|residual| residual.distance), 0.8) < tolerance
            })
        };
        let mut fit_index = 0;
        while let Some(fit) = placed.fits.get(fit_index) {
            let poses = steps.iter().map(|step| fit.pose.then(step));
            let poses: Vec<_> = poses
                .filter(|pose| !aligner.is_known_occurrence(placed, pose) && lies_on_host(pose))
                .collect();
            aligner.add_occurrences(placed, poses.into_iter(), Evidence::Regions);
            fit_index += 1;
        }
    }

    /// Returns the pose's mirror images in the principal planes of the model and of the probe. If
    /// either is symmetric, a mirrored fit has a counterpart that is not mirrored.
    fn list_reflections(&self, placed: &Placed<'_>, known: &Fit) -> Vec<Hypothesis> {
        let points = placed.host.index.select_points(Vec3::ZERO, f32::INFINITY, 512);
        let RegionFrame { center, axes, .. } = RegionFrame::fit(&points);
        let mut poses = [0, 1, 2]
            .map(|axis| known.pose.then(&Similarity::reflection(center, axes.col(axis))))
            .to_vec();
        if known.pose.is_mirrored() {
            let probe_axes = self.probe.axes;
            poses.extend(
                probe_axes.map(|axis| Similarity::reflection(Vec3::ZERO, axis).then(&known.pose)),
            );
        }
        let model_index = placed.host.model_index;
        poses.into_iter().map(|pose| Hypothesis::new(model_index, pose)).collect()
    }

    fn propose_occurrences(
        &self,
        placed: &Placed<'_>,
        known: &Fit,
        cover_regions: &OnceCell<ProbeRegions>,
    ) -> Result<Vec<Hypothesis>> {
        let host = &placed.host;
        let radius = known.pose.scale as f32;
        let inner_count =
            host.index.select_points(known.pose.translation.as_vec3(), radius, usize::MAX).len();
        let fraction =
            (inner_count as f32 / host.index.get_point_count() as f32).max(MIN_COVERED_FRACTION);
        let mesh = host
            .mesh
            .as_ref()
            .filter(|_| fraction < MAX_SMALL_FRACTION && known.constraint == Constraint::Surface);
        let Some(mesh) = mesh else {
            let Some(regions) = self.regions.first() else { return Ok(Vec::new()) };
            return Ok(regions.propose_poses(
                self.probe,
                self.library,
                &[(host.model_index, &host.index)],
                HYPOTHESIS_COUNT,
            ));
        };
        let sample = mesh.sample((POINTS_PER_PROBE / fraction) as usize, 1);
        let balls = describe_equal_balls(
            &sample,
            COVER_RADIUS * radius,
            (BALLS_PER_PROBE / fraction) as usize,
        );
        let cover = IndexContents {
            to_model: host.index.to_model,
            regions: [balls, Vec::new()],
            points: Vec::new(),
            triangle_shapes: Vec::new(),
        };
        let bytes = cover.to_bytes();
        let index = PartIndex::parse(&bytes)?;
        let regions = cover_regions.get_or_init(|| {
            ProbeRegions::with_radius(self.probe, COVER_RADIUS, PROBE_BALL_COUNT, PROBE_KEY_COUNT)
        });
        let mut hypotheses =
            regions.propose_all_poses(self.probe, self.library, host.model_index, &index);
        hypotheses.retain(|hypothesis| {
            (hypothesis.pose.scale / known.pose.scale).ln().abs() < MAX_SCALE_ERROR
        });
        hypotheses.truncate(HYPOTHESIS_COUNT + (2.0 / fraction) as usize);
        hypotheses.iter_mut().for_each(|hypothesis| hypothesis.pose.scale = known.pose.scale);
        Ok(hypotheses)
    }

    /// Returns the `hypotheses` that fit about as well as the `known` pose does, best first.
    fn select_candidates(
        &self,
        placed: &Placed<'_>,
        known: &Fit,
        hypotheses: &[Hypothesis],
    ) -> Vec<CoarseFit> {
        let aligner = self.create_aligner(known.constraint);
        let is_new = |pose: &Similarity| !aligner.is_known_occurrence(placed, pose);
        let mut hypotheses: Vec<_> =
            hypotheses.iter().copied().filter(|hypothesis| is_new(&hypothesis.pose)).collect();
        // A probe that is too small for the stored points is registered on the mesh alone.
        if let Some(max_cost) =
            aligner.compute_max_cost(placed.host.model_index, known.pose, FIRST_STAGE)
        {
            let mut fits = aligner.register_all(&hypotheses, FIRST_STAGE, known.constraint);
            fits.retain(|fit| fit.get_cost(known.constraint) <= max_cost && is_new(&fit.pose));
            let distinct_fits = aligner.select_best(&fits, usize::MAX, usize::MAX);
            hypotheses = distinct_fits.iter().map(|fit| fit.to_hypothesis()).collect();
        }
        let known_hypothesis = Hypothesis::new(placed.host.model_index, known.pose);
        let known_fits = aligner.rank_on_host(&placed.host, &[known_hypothesis], 0);
        let max_residual = known_fits.first().map_or(0.0, |fit| fit.residual) + MAX_EXCESS_RESIDUAL;
        let mut fits =
            aligner.rank_on_host(&placed.host, &hypotheses, SECOND_STAGE.iteration_count);
        fits.retain(|fit| fit.residual <= max_residual && is_new(&fit.pose));
        aligner.select_best(&fits, usize::MAX, usize::MAX)
    }
}
