//! The distinct file contents of a snapshot, and their index of candidate copies.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::candidates::{CandidateIndex, Invariants};
use super::file_state::{FileKind, FileState};
use super::form::Form;
use super::progress::{Phase, ProgressCallback, create_step_counter};
use super::surface::AnalyzedMesh;
use crate::database::Snapshot;
use crate::error::Result;
use crate::mesh::Mesh;
use crate::models::meshes::try_load_exact_mesh;
use crate::models::metadata::{HASH, SIZE, get_number, get_text};
use crate::search::Filter;

/// A model that could not be compared.
pub(crate) struct SkippedModel {
    pub key: String,
    pub cause: String,
}

/// The models whose files hold the same bytes.
pub(super) struct Content<'a> {
    /// The best choice for the first member of a group comes first.
    pub files: Vec<(FileKind, &'a str)>,
    pub form: Form,
    pub diameter: f64,
}

impl Content<'_> {
    pub fn load_mesh(&self, snapshot: &Snapshot) -> Result<Result<Mesh, String>> {
        try_load_exact_mesh(&snapshot.get_model(self.files[0].1)?)
    }

    pub fn create_failure(&self, cause: String) -> SkippedModel {
        SkippedModel { key: self.files[0].1.to_owned(), cause }
    }
}

/// Returns the contents in the order of their first files, with one name for each file.
pub(super) fn collect_contents<'a>(
    snapshot: &'a Snapshot,
    filter: Option<&Filter>,
    report_progress: &ProgressCallback<'_>,
    failed: &mut Vec<SkippedModel>,
) -> Result<Vec<Content<'a>>> {
    let keys = snapshot.keys_where(filter)?;
    let count_step = create_step_counter(report_progress, Phase::InspectingFiles, keys.len());
    let inspect = |key: &'a str| {
        count_step()?;
        let model = snapshot.get_model(key)?;
        let hash = get_text(model.attributes(), HASH).map(str::to_owned);
        let identity = Form::from_attributes(model.attributes()).zip(hash);
        let diameter = get_number(model.attributes(), SIZE).unwrap_or(0.0);
        Ok(identity.map(|(form, hash)| (FileState::inspect(&model), key, form, diameter, hash)))
    };
    let models = keys.into_par_iter().map(inspect).filter_map(Result::transpose);
    let mut models = models.collect::<Result<Vec<_>>>()?;
    models.sort_by_key(|(state, key, ..)| (state.kind, *key));

    let mut contents = Vec::<Content<'a>>::new();
    let mut content_indices = HashMap::new();
    let mut identities = HashSet::new();
    for (state, key, form, diameter, hash) in models {
        if state.has_changed {
            let cause = "the file has changed; index it again".into();
            failed.push(SkippedModel { key: key.to_owned(), cause });
        } else if state.identity.is_none_or(|identity| identities.insert(identity)) {
            let index = *content_indices.entry(hash).or_insert(contents.len());
            if index == contents.len() {
                contents.push(Content { files: Vec::new(), form, diameter });
            }
            contents[index].files.push((state.kind, key));
        }
    }
    Ok(contents)
}

/// Indexes the contents that share their proportions with another. Only their meshes are read.
pub(super) fn index_contents(
    snapshot: &Snapshot,
    contents: &[Content<'_>],
    report_progress: &ProgressCallback<'_>,
    failed: &mut Vec<SkippedModel>,
) -> Result<CandidateIndex> {
    let forms =
        contents.iter().map(|content| Some(Invariants { form: content.form, signature: None }));
    let form_index = CandidateIndex::new(forms.collect());
    let count_step = create_step_counter(report_progress, Phase::AnalyzingMeshes, contents.len());
    let compute_invariants = |(index, content): (usize, &Content<'_>)| {
        count_step()?;
        if !form_index.any_candidate(index, |_| true) {
            return Ok(Ok(None));
        }
        let form = content.form;
        Ok(content.load_mesh(snapshot)?.map(|mesh| {
            Some(Invariants { form, signature: AnalyzedMesh::new(&mesh, form).compute_signature() })
        }))
    };
    let results: Result<Vec<_>> = contents.par_iter().enumerate().map(compute_invariants).collect();
    let mut invariants = Vec::with_capacity(contents.len());
    for (content, result) in contents.iter().zip(results?) {
        invariants.push(result.unwrap_or_else(|cause| {
            failed.push(content.create_failure(cause));
            None
        }));
    }
    Ok(CandidateIndex::new(invariants))
}
