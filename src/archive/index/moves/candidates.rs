//! The sources and targets of possible moves.

use std::collections::HashMap;

use rayon::prelude::*;

use crate::archive::index::directories::{DirectoryState, DirectoryStates};
use crate::archive::index::input::InputFile;
use crate::archive::index::scan::Scan;
use crate::archive::index::survey::{Presence, Survey};
use crate::archive::summary::ModelSummary;
use crate::archive::tombstones::Tombstone;
use crate::error::Result;
use crate::models::keys::key_to_path;

pub(in crate::archive::index) struct Candidates<'a> {
    pub sources: Vec<Source<'a>>,
    /// One for each input of the scan, in the same order.
    pub targets: Vec<Target<'a>>,
    /// The unscanned models whose files are still in place.
    pub stationary_models: Vec<&'a ModelSummary>,
}

pub(in crate::archive::index) struct Source<'a> {
    pub model: &'a ModelSummary,
    pub kind: SourceKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::archive::index) enum SourceKind {
    /// Its file is gone.
    Missing,
    /// Its file is gone, but may be on a drive that is not mounted.
    Offline,
    /// The file at its path has changed, and may be another file.
    Replaced { target_index: usize },
    /// Another file is at its path, which was not scanned. It is also a stationary model.
    ReplacedUnscanned,
    /// It was pruned.
    Pruned,
}

pub(in crate::archive::index) struct Target<'a> {
    pub key: &'a str,
    pub file: &'a InputFile,
    /// The model under `key`.
    pub model: Option<&'a ModelSummary>,
    /// Unknown for a new or changed file whose size is that of no source.
    pub hash: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TargetKind {
    /// It has no model.
    New,
    /// Its content is not that of its model.
    Changed,
    /// Its model is up to date, but may have been added as a source's moved copy.
    UnknownOrigin,
    /// Its model is up to date.
    Settled,
}

impl Source<'_> {
    /// Returns whether nothing is at its path.
    pub fn is_vacated(&self) -> bool {
        !matches!(self.kind, SourceKind::Replaced { .. } | SourceKind::ReplacedUnscanned)
    }
}

impl Target<'_> {
    pub(super) fn get_kind(&self) -> TargetKind {
        match self.model {
            None => TargetKind::New,
            Some(model) if self.hash.as_ref() != Some(&model.hash) => TargetKind::Changed,
            Some(model) if model.has_unknown_origin() => TargetKind::UnknownOrigin,
            Some(_) => TargetKind::Settled,
        }
    }
}

impl<'a> Candidates<'a> {
    pub fn new(
        scan: &'a Scan,
        survey: &'a Survey,
        tombstones: &'a [Tombstone],
        directories: &mut DirectoryStates,
        report_step: &(dyn Fn() -> Result<()> + Sync),
    ) -> Result<Self> {
        let mut sources = Vec::new();
        let mut stationary_models = Vec::new();
        for other in &survey.unscanned_models {
            if !matches!(other.presence, Presence::Missing) {
                stationary_models.push(&other.summary);
                if other.is_replaced {
                    let kind = SourceKind::ReplacedUnscanned;
                    sources.push(Source { model: &other.summary, kind });
                }
                continue;
            }
            let path = key_to_path(&other.summary.key);
            // A removable drive's mount point disappears with the drive.
            let is_offline = directories.find_offline_path(&path).is_some()
                || directories.get_parent_state(&path) == DirectoryState::Deleted
                    && !scan.is_below_root(&path);
            let kind = if is_offline { SourceKind::Offline } else { SourceKind::Missing };
            sources.push(Source { model: &other.summary, kind });
        }
        for tombstone in tombstones {
            sources.push(Source { model: &tombstone.model, kind: SourceKind::Pruned });
        }
        for (target_index, scanned) in survey.scanned_models.iter().enumerate() {
            if let Some(scanned) = scanned.as_ref().filter(|scanned| !scanned.is_unchanged) {
                let kind = SourceKind::Replaced { target_index };
                sources.push(Source { model: &scanned.summary, kind });
            }
        }
        let targets = list_targets(scan, survey, &sources, report_step)?;
        Ok(Self { sources, targets, stationary_models })
    }
}

/// Hashes only the files that have the size of another path's source.
fn list_targets<'a>(
    scan: &'a Scan,
    survey: &'a Survey,
    sources: &[Source<'_>],
    report_step: &(dyn Fn() -> Result<()> + Sync),
) -> Result<Vec<Target<'a>>> {
    let mut source_counts = HashMap::<u64, usize>::new();
    for source in sources {
        *source_counts.entry(source.model.byte_count).or_default() += 1;
    }
    let inputs = scan.inputs.par_iter().zip(&survey.scanned_models);
    let files = inputs.filter_map(|(input, scanned)| Some((input, input.get_file()?, scanned)));
    let targets = files.map(|(input, file, scanned)| {
        let model = scanned.as_ref().map(|scanned| &scanned.summary);
        let own_count = usize::from(model.is_some_and(|model| model.byte_count == file.byte_count));
        let source_count = source_counts.get(&file.byte_count).copied().unwrap_or(0);
        let hash = match scanned {
            Some(scanned) if scanned.is_unchanged => Some(scanned.summary.hash.clone()),
            _ if source_count > own_count => {
                report_step()?;
                input.compute_hash()
            }
            _ => None,
        };
        Ok(Target { key: &input.key, file, model, hash })
    });
    let targets = targets.collect::<Result<Vec<_>>>()?;
    debug_assert_eq!(targets.len(), scan.inputs.len());
    Ok(targets)
}
