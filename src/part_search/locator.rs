//! The stages of a search for one probe: match, register coarsely, verify.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::coarse::{
    Aligner, CoarseFit, Constraint, FIRST_STAGE, SAME_POSE_DISTANCE, SECOND_STAGE, Stage,
};
use super::comparison::is_plain;
use super::host::Host;
use super::hypotheses::{ProbeRegions, measure_pose_distance};
use super::library::Library;
use super::moment_table::Family;
use super::placed::Placed;
use super::probe::Probe;
use super::significance::{agrees_closely, estimate_chance_cost, is_significant};
use super::verify::{Evidence, Fit, Grade, MIN_NEAR_MISS_COVERAGE};
use crate::error::Result;

/// The amount of work in one pass over the regions.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    ball_count: usize,
    /// The keys under which each ball is looked up.
    key_count: usize,
    /// The hypotheses of each family that are registered. A tenth are registered again, more finely.
    hypothesis_count: usize,
    /// The pass ends after this many failed verifications.
    failure_count: usize,
}

/// Looks for further hosts, whose regions match as closely as those of a known one.
pub(super) const LIGHT_EFFORT: Effort =
    Effort { ball_count: 400, key_count: 3, hypothesis_count: 48, failure_count: 2 };
pub(super) const NORMAL_EFFORT: Effort =
    Effort { ball_count: 1200, key_count: 8, hypothesis_count: 250, failure_count: 3 };
/// Runs only if the normal effort has not settled the search.
pub(super) const THOROUGH_EFFORT: Effort =
    Effort { ball_count: 4096, key_count: 24, hypothesis_count: 1600, failure_count: 12 };

/// Among this few models, verifying more candidates costs little, so no pass is light.
const MAX_SMALL_LIBRARY: usize = 16;
/// An inexact fit with more than this multiple of the lowest cost is on the wrong model.
const MAX_COST_RATIO: f32 = 1.3;
/// A rough fit with a higher cost is seldom the true one, so the search goes on.
const MAX_SETTLED_COST: f32 = 0.032;
/// Costs that differ by less are equal, whatever their ratio.
const COST_RESOLUTION: f32 = 0.001;
/// The poses on one model that each stage passes on.
const MAX_POSES_PER_MODEL: usize = 4;
/// The poses that are ranked on the mesh of a plate that nearly fits.
const RETRIED_POSE_COUNT: usize = 48;

pub(super) struct Locator<'a> {
    pub probe: &'a Probe<'a>,
    pub library: &'a Library<'a>,
    /// Whether the surface alone is too plain to identify a model.
    is_plain: bool,
    /// Whether the outline could identify one.
    has_outline: bool,
    /// Whether triangles have placed it.
    pub has_triangle_match: bool,
    /// For each model that shares triangle shapes with the probe: how many, relative to the most.
    pub triangle_evidence: BTreeMap<usize, f32>,
    /// By the index of the model.
    pub placed: BTreeMap<usize, Placed<'a>>,
    /// The registered poses that were not placed, from which similar regions are chosen.
    pub coarse_fits: Vec<CoarseFit>,
    pub rejected_fits: Vec<(usize, Fit)>,
    /// Those of the last pass, for each family that it used. Balls come first.
    pub regions: Vec<ProbeRegions>,
    /// The candidates that were verified, which a later pass would propose again.
    verified: Vec<(Constraint, CoarseFit)>,
    /// The models on which the poses of a family of regions have been ranked again.
    retried: BTreeSet<(usize, Family)>,
    /// The models that the current pass has loaded.
    hosts: BTreeMap<usize, Rc<Host<'a>>>,
}

impl<'a> Locator<'a> {
    pub fn new(probe: &'a Probe<'a>, library: &'a Library<'a>) -> Self {
        let is_plain = is_plain(probe.compute_freedom(), library.same_scale);
        let has_outline =
            if is_plain && probe.is_flat() { !probe.is_convex() } else { probe.resolution > 0.0 };
        Self {
            probe,
            library,
            is_plain,
            has_outline,
            has_triangle_match: false,
            triangle_evidence: BTreeMap::new(),
            placed: BTreeMap::new(),
            coarse_fits: Vec::new(),
            rejected_fits: Vec::new(),
            regions: Vec::new(),
            verified: Vec::new(),
            retried: BTreeSet::new(),
            hosts: BTreeMap::new(),
        }
    }

    pub fn get_grade(&self) -> Grade {
        self.placed.values().map(Placed::get_grade).max().unwrap_or(Grade::Rejected)
    }

    pub fn create_aligner(&self, constraint: Constraint) -> Aligner<'a> {
        Aligner { probe: self.probe, library: self.library, constraint }
    }

    /// Returns whether the probe's surface, apart from its outline, identifies no model.
    pub fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// Returns whether only triangles could place the probe.
    pub fn is_featureless(&self) -> bool {
        self.is_plain && !self.has_outline
    }

    /// Returns whether a more thorough pass is unlikely to find a better fit.
    pub fn is_settled(&self) -> bool {
        let min_cost = self.get_min_cost();
        let rivals =
            self.placed.values().filter(|placed| placed.get_cost() <= MAX_COST_RATIO * min_cost);
        self.has_triangle_match
            || self.get_grade() == Grade::Exact
            || min_cost < MAX_SETTLED_COST && !self.probe.has_white_noise && rivals.count() == 1
    }

    /// Returns whether not even the other family of regions is likely to give a better fit.
    fn is_certain(&self) -> bool {
        let mut fits = self.placed.values().flat_map(|placed| &placed.fits);
        self.is_settled()
            && fits.any(|fit| {
                fit.grade == Grade::Exact
                    || fit.constraint == Constraint::Surface
                    || agrees_closely(fit)
            })
    }

    /// Returns whether a rough scan has been identified as one whole model. No other surface can then
    /// be verified more closely.
    pub fn has_identified_object(&self) -> bool {
        let mut fits = self.placed.values().flat_map(|placed| &placed.fits);
        self.get_grade() == Grade::Approximate
            && self.is_settled()
            && fits.any(|fit| fit.constraint == Constraint::Outline && agrees_closely(fit))
    }

    /// Returns the lowest cost among the fits of the best grade.
    pub fn get_min_cost(&self) -> f32 {
        let grade = self.get_grade();
        let best = self.placed.values().filter(|placed| placed.get_grade() == grade);
        best.map(Placed::get_cost).fold(f32::INFINITY, f32::min)
    }

    /// Drops the fits that a better one shows to be wrong: the probe is more accurate than they are.
    pub fn drop_inferior_fits(&mut self) {
        let grade = self.get_grade();
        let min_cost = self.get_min_cost();
        let is_exact_mesh = grade == Grade::Exact && !self.probe.is_point_cloud();
        let max_cost =
            if is_exact_mesh { f32::INFINITY } else { MAX_COST_RATIO * min_cost + COST_RESOLUTION };
        for (&model_index, placed) in &mut self.placed {
            let inferior =
                placed.fits.extract_if(.., |fit| fit.grade < grade || fit.cost > max_cost);
            self.rejected_fits.extend(inferior.map(|fit| (model_index, fit)));
        }
        self.placed.retain(|_, placed| !placed.fits.is_empty());
    }

    /// Places the probe on the models that have regions like its own.
    pub fn search_regions(&mut self, mut effort: Effort) -> Result<()> {
        self.regions.clear();
        let is_small = self.has_small_library();
        if is_small && effort.ball_count < THOROUGH_EFFORT.ball_count {
            effort = Effort { failure_count: THOROUGH_EFFORT.failure_count, ..NORMAL_EFFORT };
        }
        let uses_views = self.uses_outline();
        // A cloud is most often a view, and a mesh a piece.
        let mut families =
            [(Family::Ball, !self.is_plain || !uses_views), (Family::View, uses_views)];
        if self.probe.is_point_cloud() {
            families.reverse();
        }
        for (family, _) in families.into_iter().filter(|&(_, is_used)| is_used) {
            let regions =
                ProbeRegions::new(self.probe, family, effort.ball_count, effort.key_count);
            let mut exact_count = self.count_exact_hosts();
            self.run_pass(&regions, effort)?;
            // The regions of a few hosts can fill the lists of neighbors, so the pass is repeated without them.
            let (min_new_count, repeat_effort) =
                if is_small { (1, effort) } else { (2, LIGHT_EFFORT) };
            while (exact_count + min_new_count..self.library.get_max_host_count())
                .contains(&self.count_exact_hosts())
            {
                exact_count = self.count_exact_hosts();
                self.run_pass(&regions, repeat_effort)?;
            }
            self.regions
                .insert(if family == Family::Ball { 0 } else { self.regions.len() }, regions);
            if self.has_identified_object() {
                break;
            }
            if self.is_certain() && !is_small {
                effort = LIGHT_EFFORT;
            }
        }
        self.hosts.clear();
        Ok(())
    }

    fn has_small_library(&self) -> bool {
        self.library.models.len() <= MAX_SMALL_LIBRARY
    }

    fn count_exact_hosts(&self) -> usize {
        self.placed.values().filter(|placed| placed.get_grade() == Grade::Exact).count()
    }

    /// The outline is not needed once the surface alone has fitted exactly.
    fn uses_outline(&self) -> bool {
        let mut fits = self.placed.values().flat_map(|placed| &placed.fits);
        self.has_outline
            && (self.is_plain
                || !fits
                    .any(|fit| fit.grade == Grade::Exact && fit.constraint == Constraint::Surface))
    }

    fn run_pass(&mut self, regions: &ProbeRegions, effort: Effort) -> Result<()> {
        let indexes = self.library.models.iter().map(|model| &model.index).enumerate();
        let is_open = |model_index: &usize| {
            self.placed.get(model_index).is_none_or(|placed| placed.get_grade() < Grade::Exact)
        };
        let indexes: Vec<_> = indexes.filter(|(model_index, _)| is_open(model_index)).collect();
        let hypotheses =
            regions.propose_poses(self.probe, self.library, &indexes, effort.hypothesis_count);
        log::debug!("registering {} hypotheses on {} models", hypotheses.len(), indexes.len());
        let measured = if self.uses_outline() { Constraint::Outline } else { Constraint::Surface };
        let first_fits = self.create_aligner(Constraint::Surface).register_all(
            &hypotheses,
            FIRST_STAGE,
            measured,
        );
        for constraint in [Constraint::Surface, Constraint::Outline] {
            let old_rejected_count = self.rejected_fits.len();
            let is_useful = if constraint == Constraint::Surface {
                !self.is_plain
            } else {
                self.uses_outline()
            };
            if !is_useful {
                continue;
            }
            let aligner = self.create_aligner(constraint);
            let count =
                (effort.hypothesis_count / 10).max(self.library.max_hit_count.saturating_add(6));
            let mut best = aligner.select_best(&first_fits, count, MAX_POSES_PER_MODEL);
            let max_cost = self.compute_max_cost(FIRST_STAGE, constraint);
            best.retain(|fit| fit.get_cost(constraint) <= max_cost);
            let mut best: Vec<_> = best.iter().map(|fit| fit.to_hypothesis()).collect();
            // The first stage is too coarse for a cluttered model, which many votes then vouch for.
            if self.get_grade() < Grade::Exact {
                best.extend(hypotheses.iter().take(effort.hypothesis_count / 40));
            }
            let second_fits = aligner.register_all(&best, SECOND_STAGE, constraint);
            let candidates = aligner.select_best(&second_fits, usize::MAX, MAX_POSES_PER_MODEL - 1);
            self.verify_candidates(&candidates, constraint, effort.failure_count)?;
            if self.probe.is_plate() {
                self.retry_near_misses(regions, constraint, old_rejected_count)?;
            }
        }
        self.coarse_fits.extend(first_fits);
        Ok(())
    }

    /// The stored points of a plate do not show its holes, so its coarse fits are in no useful order.
    /// This ranks more poses on the mesh of each model that most of the probe has lain on, in the
    /// rejected fits from `first_index` on.
    fn retry_near_misses(
        &mut self,
        regions: &ProbeRegions,
        constraint: Constraint,
        first_index: usize,
    ) -> Result<()> {
        let near_misses = self.rejected_fits[first_index..]
            .iter()
            .filter(|(_, fit)| fit.coverage >= MIN_NEAR_MISS_COVERAGE);
        let model_indices: BTreeSet<_> = near_misses.map(|&(model_index, _)| model_index).collect();
        let aligner = self.create_aligner(constraint);
        for model_index in model_indices {
            if self.placed.contains_key(&model_index)
                || !self.retried.insert((model_index, regions.family))
            {
                continue;
            }
            let indexes = [(model_index, &self.library.models[model_index].index)];
            let hypotheses =
                regions.propose_poses(self.probe, self.library, &indexes, RETRIED_POSE_COUNT);
            let fits = aligner.rank_on_host(
                &*self.load_host(model_index)?,
                &hypotheses,
                SECOND_STAGE.iteration_count,
            );
            let candidates = aligner.select_best(&fits, MAX_POSES_PER_MODEL, MAX_POSES_PER_MODEL);
            self.verify_candidates(&candidates, constraint, MAX_POSES_PER_MODEL)?;
        }
        Ok(())
    }

    fn load_host(&mut self, model_index: usize) -> Result<Rc<Host<'a>>> {
        Ok(match self.hosts.entry(model_index) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => {
                entry.insert(Rc::new(Host::load(self.library, model_index)?)).clone()
            }
        })
    }

    /// Returns the highest coarse cost at which another model could fit as well as a known host.
    fn compute_max_cost(&self, stage: Stage, constraint: Constraint) -> f32 {
        let grade = self.get_grade();
        let best = self.placed.values().find(|placed| {
            placed.get_grade() == grade
                && (grade == Grade::Exact || placed.fits[0].constraint == Constraint::Outline)
        });
        let best = best.filter(|_| !self.has_small_library());
        let aligner = self.create_aligner(constraint);
        let limit = best.and_then(|placed| {
            aligner.compute_max_cost(placed.host.model_index, placed.fits[0].pose, stage)
        });
        limit.unwrap_or(f32::INFINITY)
    }

    fn verify_candidates(
        &mut self,
        candidates: &[CoarseFit],
        constraint: Constraint,
        max_failure_count: usize,
    ) -> Result<()> {
        let mut failure_count = 0;
        let mut max_cost = if candidates.is_empty() {
            0.0
        } else {
            self.compute_max_cost(SECOND_STAGE, constraint)
        };
        let mut near_misses = Vec::new();
        let chance_cost = estimate_chance_cost(candidates, constraint);
        for candidate in candidates {
            let cost = candidate.get_cost(constraint);
            if failure_count == max_failure_count || cost > max_cost {
                break;
            }
            let model_index = candidate.model_index;
            let old_grade =
                self.placed.get(&model_index).map_or(Grade::Rejected, Placed::get_grade);
            let is_repeat = |(old_constraint, old): &(Constraint, CoarseFit)| {
                *old_constraint == constraint
                    && old.model_index == model_index
                    && measure_pose_distance(&old.pose, &candidate.pose) < SAME_POSE_DISTANCE / 2.0
            };
            if old_grade == Grade::Exact
                || near_misses.iter().filter(|&&index| index == model_index).count() == 2
                || self.verified.iter().any(is_repeat)
            {
                continue;
            }
            self.verified.push((constraint, *candidate));
            let host = self.load_host(model_index)?;
            let Some(mut fit) =
                self.create_aligner(constraint).verify(&host, candidate.pose, Evidence::Regions)
            else {
                failure_count += 1;
                continue;
            };
            if self.probe.resolution > 0.0 && !is_significant(self.probe, &fit, cost / chance_cost)
            {
                fit.grade = Grade::Rejected;
            }
            // Variants of the probe's model must not end the search before its other hosts are reached.
            if fit.is_near_miss() && near_misses.len() / 2 < self.library.get_max_host_count() {
                near_misses.push(model_index);
            } else if fit.grade < Grade::Exact {
                failure_count += 1;
            }
            if fit.grade == Grade::Rejected {
                self.rejected_fits.push((model_index, fit));
                continue;
            }
            if !self.has_small_library()
                && (fit.grade == Grade::Exact || constraint == Constraint::Outline)
            {
                max_cost = max_cost.min(candidate.get_max_rival_cost(constraint));
            }
            if self
                .placed
                .get(&model_index)
                .is_none_or(|old| fit.grade > old_grade || fit.cost < old.get_cost())
            {
                self.placed.insert(model_index, Placed { host, fits: vec![fit] });
            }
        }
        Ok(())
    }
}
