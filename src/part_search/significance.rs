//! Telling a rough fit of a scan from the best of many chance fits.
//!
//! Among a thousand models, some resemble any blurred scan. Those fit about equally well, whereas
//! the scan's own model stands out from them.

use super::coarse::{CoarseFit, Constraint};
use super::probe::Probe;
use super::verify::{Fit, Grade};

/// The model of this rank fits by chance, even if the archive has several variants of the true one.
const CHANCE_RANK: usize = 10;
/// The coarse cost of a rough fit, over that of chance, if the outline agrees and if it does not.
const MAX_OUTLINE_RATIO: f32 = 0.8;
const MAX_SURFACE_RATIO: f32 = 0.55;
/// A whole scan with a lower cost agrees closely.
const MAX_CERTAIN_COST: f32 = 0.022;
/// In that cost, the overhang counts this much more: a chance fit seldom has the right outline.
const OVERHANG_WEIGHT: f32 = 0.1;
/// Below this mean cosine, a cloud's noise includes its thin parts, so an exact fit proves less.
const MIN_CERTAIN_COSINE: f32 = 0.8;
/// A smooth cloud whose noise needs a wider tolerance is too coarse for its shape, and fits many.
const MAX_CERTAIN_TOLERANCE: f32 = 0.035;
/// A precise fit has this coverage, and this mean cosine between the normals.
const MIN_PRECISE_COVERAGE: f32 = 0.99;
const MIN_PRECISE_COSINE: f32 = 0.95;

/// Returns the cost that a model reaches by chance, or infinity if there are too few to tell.
/// `candidates` are in ascending order of cost.
pub(super) fn estimate_chance_cost(candidates: &[CoarseFit], constraint: Constraint) -> f32 {
    let mut model_indices = Vec::new();
    for candidate in candidates {
        if !model_indices.contains(&candidate.model_index) {
            if model_indices.len() == CHANCE_RANK {
                return candidate.get_cost(constraint);
            }
            model_indices.push(candidate.model_index);
        }
    }
    f32::INFINITY
}

/// Returns whether the `fit` of a sampled surface is unlikely to be a chance one. `cost_ratio` is its coarse
/// cost over [`estimate_chance_cost`].
pub(super) fn is_significant(probe: &Probe<'_>, fit: &Fit, cost_ratio: f32) -> bool {
    match (fit.grade, fit.constraint) {
        (Grade::Exact, _) if fit.mean_cosine <= MIN_CERTAIN_COSINE => {
            cost_ratio < MAX_OUTLINE_RATIO
        }
        (Grade::Exact, _) if probe.has_white_noise || fit.tolerance < MAX_CERTAIN_TOLERANCE => true,
        (_, Constraint::Outline) => agrees_closely(fit) || cost_ratio < MAX_OUTLINE_RATIO,
        // The coarse cost of a fragment is mostly that of its fracture face.
        (_, Constraint::Surface) => fit.coverage < 0.9 || cost_ratio < MAX_SURFACE_RATIO,
    }
}

/// Returns whether the `fit` of a whole scan is too good for chance, whatever the other models are.
pub(super) fn agrees_closely(fit: &Fit) -> bool {
    fit.cost + OVERHANG_WEIGHT * fit.overhang < MAX_CERTAIN_COST
}

/// Returns whether all of a probe lies on the model, within a noise that is too low for a chance fit.
pub(super) fn is_precise(fit: &Fit) -> bool {
    fit.grade == Grade::Exact
        && fit.constraint == Constraint::Surface
        && fit.tolerance < MAX_CERTAIN_TOLERANCE
        && fit.coverage > MIN_PRECISE_COVERAGE
        && fit.mean_cosine > MIN_PRECISE_COSINE
}
