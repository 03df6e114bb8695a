//! Ranking a query's verified copies and near copies ahead of the models that only resemble it.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::candidates::Invariants;
use super::form::Form;
use super::prefilter::Prefilter;
use super::proportion_index::ProportionIndex;
use super::relation::{Relation, VerifiedCopy, classify_pair};
use super::revisions::{NearCopy, NearCopyVerifier};
use super::surface::{AnalyzedMesh, PreparedSurface};
use crate::database::{Snapshot, StoredModel};
use crate::error::Result;
use crate::mesh::Mesh;
use crate::models::meshes::try_load_exact_mesh;
use crate::models::metadata::{HASH, get_text};
use crate::search::{Hit, Search};

/// The score of a scaled or mirrored copy. As a minimum score, it excludes near copies.
pub(crate) const TRANSFORMED_COPY_SCORE: f64 = 0.9999;
/// The highest score of a model that is not a copy.
const MAX_NON_COPY_SCORE: f64 = 0.9998;
/// A near copy scores up to this much above [`MAX_NON_COPY_SCORE`], by how little has changed.
const NEAR_COPY_SCORE_RANGE: f64 = 9e-5;
/// The distinct files with the nearest moments that are tested as near copies, and the largest
/// distance between those moments, which allows for a part that is about 15% longer.
const NEAR_CANDIDATE_COUNT: usize = 10;
const MAX_MOMENT_DISTANCE: f32 = 0.2;
/// Candidates are verified in parallel batches of this size, until `k` exact copies are known.
const BATCH_SIZE: usize = 32;

/// A whole model as a query.
pub(crate) enum QueryModel<'a> {
    /// `hash` is that of the mesh's file, if it came from one.
    Mesh {
        mesh: &'a Mesh,
        hash: Option<&'a str>,
    },
    Stored(&'a StoredModel),
}

pub(crate) struct RankedHit {
    pub key: String,
    pub score: f64,
    pub copy: Option<VerifiedCopy>,
}

/// The stored models whose files hold the same bytes.
struct Candidate<'a> {
    /// In ascending order.
    keys: Vec<&'a str>,
    form: Form,
    is_identical: bool,
}

impl QueryModel<'_> {
    /// Returns `None` if a stored model's exact surface is unavailable.
    fn load_mesh(&self) -> Result<Option<Cow<'_, Mesh>>> {
        Ok(match *self {
            Self::Mesh { mesh, .. } => Some(Cow::Borrowed(mesh)),
            Self::Stored(model) => try_load_exact_mesh(model)?.ok().map(Cow::Owned),
        })
    }
}

impl From<Hit> for RankedHit {
    fn from(Hit { key, score }: Hit) -> Self {
        Self { key, score, copy: None }
    }
}

/// Finds the copies of a query among the models of `snapshot` that `search` admits.
pub(crate) struct CopyFinder<'a> {
    pub snapshot: &'a Snapshot,
    /// The index of `snapshot`.
    pub proportions: &'a ProportionIndex,
    pub search: &'a Search,
}

impl CopyFinder<'_> {
    /// Returns the best `search.k` models: the verified copies, the near copies, and then the rest.
    /// `similar_hits` is the result of [`Snapshot::search`] for the query's histograms.
    pub fn rank_copies_first(
        &self,
        query: &QueryModel<'_>,
        similar_hits: Vec<Hit>,
    ) -> Result<Vec<RankedHit>> {
        let mut hits = self.find_verified_hits(query)?;
        let copy_keys: HashSet<_> = hits.iter().map(|hit| hit.key.clone()).collect();
        for hit in similar_hits.into_iter().filter(|hit| !copy_keys.contains(&hit.key)) {
            hits.push(RankedHit {
                key: hit.key,
                score: hit.score.min(MAX_NON_COPY_SCORE),
                copy: None,
            });
        }
        hits.retain(|hit| hit.score >= self.search.min_score);
        let get_copy_rank = |hit: &RankedHit| {
            // The bits of non-negative floats have the order of their values.
            let copy = hit.copy?;
            Some((copy.relation != Relation::Identical, copy.relative_deviation.to_bits()))
        };
        hits.sort_by(|a, b| {
            let by_score = b.score.total_cmp(&a.score);
            by_score.then(get_copy_rank(a).cmp(&get_copy_rank(b))).then_with(|| a.key.cmp(&b.key))
        });
        hits.truncate(self.search.k);
        Ok(hits)
    }

    fn find_verified_hits(&self, query: &QueryModel<'_>) -> Result<Vec<RankedHit>> {
        let (form, hash) = match *query {
            QueryModel::Mesh { mesh, hash } => (Some(Form::compute(mesh)), hash),
            QueryModel::Stored(model) => {
                (Form::from_attributes(model.attributes()), get_text(model.attributes(), HASH))
            }
        };
        let Some(form) = form else { return Ok(Vec::new()) };
        let mut hits = self.find_copies(query, form, hash)?;
        if hits.len() < self.search.k && self.search.min_score < TRANSFORMED_COPY_SCORE {
            hits.extend(self.find_near_copies(query, form, &hits)?);
        }
        Ok(hits)
    }

    /// Returns the near copies among the models with the most similar moments, other than `copies`.
    fn find_near_copies(
        &self,
        query: &QueryModel<'_>,
        form: Form,
        copies: &[RankedHit],
    ) -> Result<Vec<RankedHit>> {
        let copy_keys: HashSet<&str> = copies.iter().map(|hit| &*hit.key).collect();
        let mut keys = self.proportions.find_nearest_keys(&form, MAX_MOMENT_DISTANCE);
        keys.retain(|key| !copy_keys.contains(key));
        let candidates = self.group_by_content(keys, NEAR_CANDIDATE_COUNT, None, |other| {
            form.compute_size_ratio(other).ln().abs() <= f64::from(MAX_MOMENT_DISTANCE)
        })?;
        if candidates.is_empty() {
            return Ok(Vec::new());
        }
        let Some(mesh) = query.load_mesh()? else { return Ok(Vec::new()) };
        let Some(verifier) = NearCopyVerifier::new(&mesh, form) else { return Ok(Vec::new()) };
        let hits = candidates.par_iter().map(|candidate| {
            let mesh = candidate.load_mesh(self.snapshot)?;
            let near_copy = mesh.and_then(|mesh| verifier.verify(&mesh, candidate.form));
            Ok(near_copy.map_or_else(Vec::new, |NearCopy { copy, dissimilarity }| {
                let score = MAX_NON_COPY_SCORE + NEAR_COPY_SCORE_RANGE * (1.0 - dissimilarity);
                candidate.create_scored_hits(copy, score)
            }))
        });
        Ok(hits.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Returns all copies that can be among the best `search.k`. Histograms play no part, since
    /// those of a copy can differ widely where local frames are ambiguous, as on a flat sheet.
    fn find_copies(
        &self,
        query: &QueryModel<'_>,
        form: Form,
        hash: Option<&str>,
    ) -> Result<Vec<RankedHit>> {
        let keys = self.proportions.find_keys(&form);
        let candidates =
            self.group_by_content(keys, usize::MAX, hash, |other| form.matches_proportions(other))?;
        let (identical, candidates): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|candidate| candidate.is_identical);
        let mut hits: Vec<_> = identical
            .iter()
            .flat_map(|candidate| candidate.create_hits(VerifiedCopy::IDENTICAL))
            .collect();
        if candidates.is_empty() || hits.len() >= self.search.k {
            return Ok(hits);
        }

        let Some(mesh) = query.load_mesh()? else { return Ok(hits) };
        let mesh = &*mesh;
        let verifier = Verifier {
            mesh,
            form,
            prefilter: Prefilter::new(mesh, &form),
            reference: OnceCell::new(),
        };
        let (same_size, other_size): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|candidate| form.matches_size(&candidate.form));
        for batch in same_size.chunks(BATCH_SIZE) {
            // Candidates are in key order, so no later one outranks an exact copy with a smaller key.
            let is_final = |hit: &&RankedHit| {
                let is_exact =
                    hit.score == 1.0 && hit.copy.is_some_and(|copy| copy.max_deviation == 0.0);
                let is_identical =
                    hit.copy.is_some_and(|copy| copy.relation == Relation::Identical);
                is_identical || (is_exact && hit.key.as_str() < batch[0].keys[0])
            };
            if hits.iter().filter(is_final).count() >= self.search.k {
                break;
            }
            hits.extend(verifier.verify_batch(self.snapshot, batch)?);
        }
        let same_shape_count = hits.iter().filter(|hit| hit.score == 1.0).count();
        if same_shape_count < self.search.k && self.search.min_score <= TRANSFORMED_COPY_SCORE {
            for batch in other_size.chunks(BATCH_SIZE) {
                hits.extend(verifier.verify_batch(self.snapshot, batch)?);
            }
        }
        Ok(hits)
    }

    /// Returns the first `max_count` distinct files of `keys` that the filter admits, and that have
    /// `query_hash` or an accepted form.
    fn group_by_content<'k>(
        &self,
        keys: Vec<&'k str>,
        max_count: usize,
        query_hash: Option<&str>,
        is_accepted: impl Fn(&Form) -> bool,
    ) -> Result<Vec<Candidate<'k>>> {
        let mut candidates = Vec::<Candidate<'k>>::new();
        let mut indices_by_hash = HashMap::new();
        for key in keys {
            if let Some(filter) = &self.search.filter
                && !self.snapshot.matches_filter(key, filter)?
            {
                continue;
            }
            let model = self.snapshot.get_model(key)?;
            let Some(form) = Form::from_attributes(model.attributes()) else { continue };
            let hash = get_text(model.attributes(), HASH).unwrap_or(key);
            let is_identical = Some(hash) == query_hash;
            if is_identical || is_accepted(&form) {
                let index = *indices_by_hash.entry(hash.to_owned()).or_insert(candidates.len());
                if index == max_count {
                    break;
                } else if index == candidates.len() {
                    candidates.push(Candidate { keys: Vec::new(), form, is_identical });
                }
                candidates[index].keys.push(key);
            }
        }
        Ok(candidates)
    }
}

/// Compares candidates with the mesh of a query.
struct Verifier<'a> {
    mesh: &'a Mesh,
    form: Form,
    prefilter: Option<Prefilter<'a>>,
    /// Prepared when the first candidate passes `prefilter`. `None` if it cannot be compared.
    reference: OnceCell<Option<Reference<'a>>>,
}

struct Reference<'a> {
    invariants: Invariants,
    surface: PreparedSurface<'a>,
}

impl Verifier<'_> {
    /// Returns a hit for each key of the candidates in `batch` that are copies.
    fn verify_batch(&self, snapshot: &Snapshot, batch: &[Candidate<'_>]) -> Result<Vec<RankedHit>> {
        let prefilter = self.prefilter.as_ref();
        let meshes = batch.par_iter().map(|candidate| {
            let is_excluded = |mesh: &Mesh| {
                prefilter.is_some_and(|prefilter| {
                    Prefilter::new(mesh, &candidate.form)
                        .is_some_and(|other| prefilter.excludes(&other))
                })
            };
            Ok(candidate.load_mesh(snapshot)?.filter(|mesh| !is_excluded(mesh)))
        });
        let meshes: Vec<Option<Mesh>> = meshes.collect::<Result<_>>()?;
        if meshes.iter().all(Option::is_none) {
            return Ok(Vec::new());
        }
        let Some(reference) = self.reference.get_or_init(|| Reference::new(self.mesh, self.form))
        else {
            return Ok(Vec::new());
        };
        let hits = batch.par_iter().zip(meshes).filter_map(|(candidate, mesh)| {
            Some(candidate.create_hits(reference.classify(&mesh?, candidate.form)?))
        });
        Ok(hits.flatten_iter().collect())
    }
}

impl<'a> Reference<'a> {
    fn new(mesh: &'a Mesh, form: Form) -> Option<Self> {
        let analyzed = AnalyzedMesh::new(mesh, form);
        let invariants = Invariants { form, signature: analyzed.compute_signature() };
        Some(Self { invariants, surface: analyzed.prepare().ok()? })
    }

    /// Returns how `mesh` is a copy of the query, if it is one.
    fn classify(&self, mesh: &Mesh, form: Form) -> Option<VerifiedCopy> {
        let analyzed = AnalyzedMesh::new(mesh, form);
        let invariants = Invariants { form, signature: analyzed.compute_signature() };
        if !self.invariants.may_match(&invariants) {
            return None;
        }
        classify_pair(&self.surface, &analyzed.prepare().ok()?)
    }
}

impl Candidate<'_> {
    /// Without stored meshes, only some of the files may still be readable.
    fn load_mesh(&self, snapshot: &Snapshot) -> Result<Option<Mesh>> {
        let mut meshes = self.keys.iter().map(|key| try_load_exact_mesh(&snapshot.get_model(key)?));
        meshes.find_map(|mesh| mesh.map(Result::ok).transpose()).transpose()
    }

    fn create_hits(&self, copy: VerifiedCopy) -> Vec<RankedHit> {
        let is_congruent = matches!(copy.relation, Relation::Identical | Relation::SameShape);
        let score = if is_congruent { 1.0 } else { TRANSFORMED_COPY_SCORE };
        self.create_scored_hits(copy, score)
    }

    fn create_scored_hits(&self, copy: VerifiedCopy, score: f64) -> Vec<RankedHit> {
        self.keys
            .iter()
            .map(|&key| RankedHit { key: key.to_owned(), score, copy: Some(copy) })
            .collect()
    }
}
