//! Grouping the copies in a snapshot.

use std::collections::HashSet;
use std::fmt;

use rayon::prelude::*;

use super::candidates::CandidateIndex;
use super::contents::{Content, SkippedModel, collect_contents, index_contents};
use super::file_state::FileKind;
use super::progress::{Phase, ProgressCallback};
use super::relation::{Relation, VerifiedCopy, classify_pair};
use super::relation::{find_unit_mismatch, format_deviation};
use super::revisions::NearCopyVerifier;
use super::size_index::SizeIndex;
use super::surface::AnalyzedMesh;
use crate::database::Snapshot;
use crate::error::Result;
use crate::mesh::Mesh;
use crate::models::metadata::round_significant;
use crate::search::Filter;

/// A model's candidate near copies are tested in batches of this size, the most similar first, until
/// a whole batch fails. This bounds the work in a dense family.
const NEAR_BATCH_SIZE: usize = 8;

/// A model in a group of copies.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DuplicateEntry {
    /// The model's key.
    pub key: String,
    /// What it is to the group's first model.
    pub relation: Relation,
    /// Its size over that model's, in declared units if both have one.
    pub scale: f64,
    /// The largest distance between the two aligned meshes, in this model's coordinates.
    pub max_deviation: f64,
    /// Whether its file no longer exists.
    pub is_missing: bool,
}

/// The relation, the scale unless it is 1, and the deviation unless it is 0.
impl fmt::Display for DuplicateEntry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.relation.name())?;
        if self.scale != 1.0 {
            write!(out, " x{}", round_significant(self.scale, 4))?;
            if let Some(unit) = find_unit_mismatch(self.scale) {
                write!(out, " ({unit}?)")?;
            }
        }
        out.write_str(&format_deviation(self.max_deviation))
    }
}

#[derive(Default)]
pub(crate) struct Grouping {
    /// In the order of their first keys.
    pub groups: Vec<Vec<DuplicateEntry>>,
    /// The number of pairs whose surfaces were compared.
    pub compared_count: usize,
    /// A model may be listed more than once.
    pub failed: Vec<SkippedModel>,
}

/// A representative content and the later ones that may be its copies, by index.
struct Task {
    representative: usize,
    candidates: Vec<usize>,
    /// Those that may be within the tolerance, the most similar first.
    near_candidates: Vec<usize>,
}

#[derive(Default)]
struct TaskResult {
    copies: Vec<(usize, VerifiedCopy)>,
    compared_count: usize,
    failed: Vec<SkippedModel>,
}

/// Groups the copies among the models of `snapshot` that `filter` admits. A positive `tolerance` also
/// groups near copies. It is in millimetres, or in the coordinates of a model without a unit.
pub(crate) fn group_copies(
    snapshot: &Snapshot,
    filter: Option<&Filter>,
    tolerance: f64,
    report_progress: &ProgressCallback<'_>,
) -> Result<Grouping> {
    let mut result = Grouping::default();
    let contents = collect_contents(snapshot, filter, report_progress, &mut result.failed)?;
    let index = index_contents(snapshot, &contents, report_progress, &mut result.failed)?;
    let size_index = (tolerance > 0.0).then(|| SizeIndex::new(&contents, tolerance));
    let mut is_assigned = vec![false; contents.len()];
    // Each kind of file takes its copies before a worse kind can represent any.
    let mut start = 0;
    for tier in contents.chunk_by(|a, b| a.files[0].0 == b.files[0].0) {
        let mut pending: Vec<usize> = (start..start + tier.len()).collect();
        start += tier.len();
        loop {
            pending.retain(|&content| !is_assigned[content]);
            if pending.is_empty() {
                break;
            }
            let tasks = schedule_tasks(&index, size_index.as_ref(), &pending, &mut is_assigned);
            let run = |task| {
                report_progress(Phase::Comparing, start - pending.len(), contents.len())?;
                run_task(snapshot, &contents, task, tolerance)
            };
            let task_results: Result<Vec<_>> = tasks.par_iter().with_max_len(1).map(run).collect();
            for (task, TaskResult { mut copies, compared_count, failed }) in
                tasks.iter().zip(task_results?)
            {
                copies.retain(|&(copy, _)| !std::mem::replace(&mut is_assigned[copy], true));
                result.groups.extend(build_group(&contents, task.representative, copies));
                result.compared_count += compared_count;
                result.failed.extend(failed);
            }
        }
    }
    result.groups.sort_by(|a, b| a[0].key.cmp(&b[0].key));
    Ok(result)
}

/// Assigns representatives that cannot be copies of one another, so that they can run in parallel.
fn schedule_tasks(
    index: &CandidateIndex,
    size_index: Option<&SizeIndex>,
    pending: &[usize],
    is_assigned: &mut [bool],
) -> Vec<Task> {
    let mut deferred = HashSet::new();
    let mut tasks = Vec::new();
    for &representative in pending {
        if !deferred.contains(&representative) {
            is_assigned[representative] = true;
            let mut candidates = index.find_candidates(representative);
            candidates.retain(|&candidate| !is_assigned[candidate]);
            let near_candidates = size_index.map_or_else(Vec::new, |size_index| {
                size_index.find_candidates(representative, |other| !is_assigned[other])
            });
            deferred.extend(candidates.iter().chain(&near_candidates).copied());
            tasks.push(Task { representative, candidates, near_candidates });
        }
    }
    tasks
}

fn run_task(
    snapshot: &Snapshot,
    contents: &[Content<'_>],
    task: &Task,
    tolerance: f64,
) -> Result<TaskResult> {
    let mut result = TaskResult::default();
    if task.candidates.is_empty() && task.near_candidates.is_empty() {
        return Ok(result);
    }
    let representative = &contents[task.representative];
    match representative.load_mesh(snapshot)? {
        Ok(mesh) => {
            add_copies(snapshot, contents, task, &mesh, &mut result)?;
            add_near_copies(snapshot, contents, task, &mesh, tolerance, &mut result)?;
        }
        Err(cause) => result.failed.push(representative.create_failure(cause)),
    }
    Ok(result)
}

/// `mesh` is that of the task's representative.
fn add_copies(
    snapshot: &Snapshot,
    contents: &[Content<'_>],
    task: &Task,
    mesh: &Mesh,
    result: &mut TaskResult,
) -> Result<()> {
    if task.candidates.is_empty() {
        return Ok(());
    }
    let representative = &contents[task.representative];
    let reference = match AnalyzedMesh::new(mesh, representative.form).prepare() {
        Ok(reference) => reference,
        Err(cause) => {
            result.failed.push(representative.create_failure(cause));
            return Ok(());
        }
    };
    let compare = |&candidate: &usize| {
        let content = &contents[candidate];
        Ok(content.load_mesh(snapshot)?.and_then(|mesh| {
            let surface = AnalyzedMesh::new(&mesh, content.form).prepare()?;
            Ok(classify_pair(&reference, &surface))
        }))
    };
    result.record(contents, &task.candidates, task.candidates.par_iter().map(compare).collect())
}

fn add_near_copies(
    snapshot: &Snapshot,
    contents: &[Content<'_>],
    task: &Task,
    mesh: &Mesh,
    tolerance: f64,
    result: &mut TaskResult,
) -> Result<()> {
    let copies: HashSet<usize> = result.copies.iter().map(|&(copy, _)| copy).collect();
    let mut candidates = task.near_candidates.clone();
    candidates.retain(|candidate| !copies.contains(candidate));
    let form = contents[task.representative].form;
    let verifier = (!candidates.is_empty()).then(|| NearCopyVerifier::new(mesh, form));
    let Some(verifier) = verifier.flatten() else { return Ok(()) };
    let compare = |&candidate: &usize| {
        let content = &contents[candidate];
        let tolerance = tolerance / content.form.get_millimetres_per_unit();
        Ok(content.load_mesh(snapshot)?.map(|mesh| {
            verifier.verify_within(&mesh, content.form, tolerance).map(|near_copy| near_copy.copy)
        }))
    };
    for batch in candidates.chunks(NEAR_BATCH_SIZE) {
        let previous_count = result.copies.len();
        result.record(contents, batch, batch.par_iter().map(compare).collect())?;
        if result.copies.len() == previous_count {
            break;
        }
    }
    Ok(())
}

impl TaskResult {
    /// Adds the outcome of comparing each of `candidates`: a copy or not, or the cause of a failure.
    fn record(
        &mut self,
        contents: &[Content<'_>],
        candidates: &[usize],
        outcomes: Result<Vec<Result<Option<VerifiedCopy>, String>>>,
    ) -> Result<()> {
        self.compared_count += candidates.len();
        for (&candidate, outcome) in candidates.iter().zip(outcomes?) {
            match outcome {
                Ok(copy) => self.copies.extend(copy.map(|copy| (candidate, copy))),
                Err(cause) => self.failed.push(contents[candidate].create_failure(cause)),
            }
        }
        Ok(())
    }
}

fn build_group(
    contents: &[Content<'_>],
    representative: usize,
    copies: Vec<(usize, VerifiedCopy)>,
) -> Option<Vec<DuplicateEntry>> {
    let mut members = Vec::new();
    for (content, copy) in [(representative, VerifiedCopy::IDENTICAL)].into_iter().chain(copies) {
        members.extend(contents[content].files.iter().map(|&(kind, key)| DuplicateEntry {
            key: key.to_owned(),
            relation: copy.relation,
            scale: copy.scale,
            max_deviation: copy.max_deviation,
            is_missing: kind == FileKind::Missing,
        }));
    }
    members[1..].sort_by(|a, b| (a.relation, &a.key).cmp(&(b.relation, &b.key)));
    let present_count = members.iter().filter(|member| !member.is_missing).count();
    (members.len() > 1 && present_count != 1).then_some(members)
}
