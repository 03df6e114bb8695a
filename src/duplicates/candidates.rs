//! Finding the pairs of models that may be copies, without testing every pair.

use super::box_tree::{Bounds, BoxTree};
use super::distance_lists::LIST_COUNT;
use super::form::Form;
use super::signature::Signature;

/// Three proportions, the patch count, and the means of the signature's lists.
const DIMENSIONS: usize = PATCH_COUNT_AXIS + 1 + LIST_COUNT;
const PATCH_COUNT_AXIS: usize = 3;
const UNBOUNDED: [f32; 2] = [f32::NEG_INFINITY, f32::INFINITY];

/// What the index knows about a model.
pub(super) struct Invariants {
    pub form: Form,
    pub signature: Option<Signature>,
}

impl Invariants {
    /// Returns false only if the two models cannot be copies.
    pub fn may_match(&self, other: &Self) -> bool {
        let signatures = self.signature.as_ref().zip(other.signature.as_ref());
        self.form.matches_proportions(&other.form)
            && !signatures.is_some_and(|(own, other)| own.excludes(other))
    }

    /// A model without a signature has the patch count 0.
    fn compute_bounds(&self) -> Bounds<DIMENSIONS> {
        let mut bounds = [[0.0; 2]; DIMENSIONS];
        let proportions =
            self.form.proportions.into_iter().zip(self.form.compute_proportion_errors());
        for (interval, (value, error)) in bounds.iter_mut().zip(proportions) {
            *interval = [(value - error) as f32, (value + error) as f32];
        }
        if let Some(signature) = &self.signature {
            bounds[PATCH_COUNT_AXIS] = [signature.patch_count as f32; 2];
            bounds[PATCH_COUNT_AXIS + 1..].copy_from_slice(&signature.compute_mean_intervals());
        }
        bounds
    }
}

/// An index of models by their invariants. Models are identified by their position in the input.
pub(super) struct CandidateIndex {
    /// `None` for a model that takes no part.
    invariants: Vec<Option<Invariants>>,
    tree: BoxTree<DIMENSIONS>,
}

impl CandidateIndex {
    pub fn new(invariants: Vec<Option<Invariants>>) -> Self {
        let items = invariants.iter().zip(0..);
        let items = items.filter_map(|(model, id)| Some((model.as_ref()?.compute_bounds(), id)));
        Self { tree: BoxTree::new(items.collect()), invariants }
    }

    /// Returns whether `predicate` holds for any other model that may be a copy of model `id`.
    pub fn any_candidate(&self, id: usize, mut predicate: impl FnMut(usize) -> bool) -> bool {
        let Some(model) = &self.invariants[id] else { return false };
        let mut is_accepted = |other_id: usize| {
            let other = self.invariants[other_id].as_ref();
            other_id != id
                && other.is_some_and(|other| model.may_match(other))
                && predicate(other_id)
        };
        // Signatures constrain only the models with the same patch count.
        let bounds = model.compute_bounds();
        let [patch_count, _] = bounds[PATCH_COUNT_AXIS];
        let other_counts = [[0.0, patch_count - 0.5], [patch_count + 0.5, f32::INFINITY]];
        let other_bounds = other_counts.map(|counts| {
            let mut bounds = bounds;
            bounds[PATCH_COUNT_AXIS] = counts;
            bounds[PATCH_COUNT_AXIS + 1..].fill(UNBOUNDED);
            bounds
        });
        let mut queries = [bounds].into_iter().chain(other_bounds);
        queries.any(|query| self.tree.any_intersecting(&query, &mut is_accepted))
    }

    /// Returns the other models that may be copies of model `id`.
    pub fn find_candidates(&self, id: usize) -> Vec<usize> {
        let mut candidates = Vec::new();
        self.any_candidate(id, |candidate| {
            candidates.push(candidate);
            false
        });
        candidates
    }
}
