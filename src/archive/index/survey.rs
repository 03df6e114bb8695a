//! The stored models that a scan concerns, and the state of their files.

use std::collections::HashSet;

use rayon::prelude::*;

use super::input::{Input, InputFile};
use super::scan::Scan;
use crate::archive::summary::ModelSummary;
use crate::database::Snapshot;
use crate::error::Result;
use crate::mesh::read_metadata;
use crate::models::file_identity::{FileIdentity, InodeRecord};
use crate::models::file_status::is_not_found;
use crate::models::keys::{get_file_name, key_to_path};

/// Inputs and keys are looked up in batches of this size, since one lookup is short.
const MIN_BATCH_LENGTH: usize = 1024;

pub(super) struct Survey {
    /// For each input of the scan, the model under its key.
    pub scanned_models: Vec<Option<ScannedModel>>,
    /// The other models that are below a named directory or may be one of the inputs.
    pub unscanned_models: Vec<UnscannedModel>,
}

pub(super) struct ScannedModel {
    pub summary: ModelSummary,
    /// The file's stamp and inode are those that were recorded.
    pub is_unchanged: bool,
}

pub(super) struct UnscannedModel {
    pub summary: ModelSummary,
    pub presence: Presence,
    /// Another file is at its path.
    pub is_replaced: bool,
}

pub(super) enum Presence {
    Present(FileIdentity),
    Missing,
    /// The path cannot be examined, as in a directory without search permission.
    Inaccessible,
}

impl Survey {
    /// Examines the files of only those unscanned models that matter, since others may be on slow
    /// or unreachable drives. All of `required_keys` matter.
    pub fn new(snapshot: &Snapshot, scan: &Scan, required_keys: &HashSet<String>) -> Result<Self> {
        let scanned_models = scan.inputs.par_iter().with_min_len(MIN_BATCH_LENGTH);
        let scanned_models = scanned_models.map(|input| read_scanned_model(snapshot, input));
        let scanned_models = scanned_models.collect::<Result<Vec<_>>>()?;
        let traits = InputTraits::new(scan, &scanned_models);

        let mut keys = snapshot.keys()?;
        keys.retain(|key| scan.find_input(key).is_none());
        let summaries = keys.par_iter().with_min_len(MIN_BATCH_LENGTH).map(|&key| {
            let Some(summary) = ModelSummary::read(&snapshot.get_model(key)?)? else {
                return Ok(None);
            };
            let is_related = traits.matches(&summary)
                || required_keys.contains(key)
                || scan.is_below_root(&key_to_path(key));
            let is_namesake = traits.file_names.contains(get_file_name(key));
            Ok((is_related || is_namesake).then_some((summary, is_related)))
        });
        let summaries = summaries.filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
        let (related, namesakes): (Vec<_>, Vec<_>) = summaries
            .into_iter()
            .partition(|(summary, is_related)| *is_related || summary.has_user_data());

        let mut unscanned_models = examine_files(related);
        // A shared name alone identifies a file only within a directory that has moved.
        if unscanned_models.iter().any(|model| matches!(model.presence, Presence::Missing)) {
            unscanned_models.extend(examine_files(namesakes));
        }
        Ok(Self { scanned_models, unscanned_models })
    }
}

fn read_scanned_model(snapshot: &Snapshot, input: &Input) -> Result<Option<ScannedModel>> {
    let (Some(model), Some(file)) = (snapshot.get(&input.key)?, input.get_file()) else {
        return Ok(None);
    };
    let is_unchanged = file.is_recorded_by(&model);
    Ok(ModelSummary::read(&model)?.map(|summary| ScannedModel { summary, is_unchanged }))
}

fn examine_files(summaries: Vec<(ModelSummary, bool)>) -> Vec<UnscannedModel> {
    let models = summaries.into_par_iter().map(|(summary, _)| {
        let path = key_to_path(&summary.key);
        let metadata = read_metadata(&path);
        let is_replaced = metadata
            .as_ref()
            .is_ok_and(|metadata| summary.inode.contradicts(&InodeRecord::new(&path, metadata)));
        let presence = match metadata {
            Ok(metadata) if metadata.is_dir() => Presence::Missing,
            Ok(metadata) => Presence::Present(FileIdentity::new(&path, &metadata)),
            Err(error) if is_not_found(&error) => Presence::Missing,
            Err(_) => Presence::Inaccessible,
        };
        UnscannedModel { summary, presence, is_replaced }
    });
    models.collect()
}

/// What an unscanned model must share with an input to be the same file.
#[derive(Default)]
struct InputTraits<'a> {
    inodes: HashSet<u64>,
    aliases: HashSet<&'a str>,
    /// All keys of the inputs that have no model.
    new_keys: HashSet<&'a str>,
    /// Of the inputs that may have come from elsewhere, as are `file_names`.
    byte_counts: HashSet<u64>,
    file_names: HashSet<&'a str>,
}

impl<'a> InputTraits<'a> {
    fn new(scan: &'a Scan, scanned_models: &[Option<ScannedModel>]) -> Self {
        let mut traits = Self::default();
        for (input, model) in scan.inputs.iter().zip(scanned_models) {
            let Some(InputFile { inode, byte_count, .. }) = input.get_file() else { continue };
            traits.inodes.extend(inode.inode);
            traits.aliases.extend(input.aliases.iter().map(String::as_str));
            if model.is_none() {
                traits.new_keys.extend(input.list_keys());
            }
            if model
                .as_ref()
                .is_none_or(|model| !model.is_unchanged || model.summary.has_unknown_origin())
            {
                traits.byte_counts.insert(*byte_count);
                traits.file_names.insert(get_file_name(&input.key));
            }
        }
        traits
    }

    fn matches(&self, model: &ModelSummary) -> bool {
        model.inode.inode.is_some_and(|inode| self.inodes.contains(&inode))
            || self.byte_counts.contains(&model.byte_count)
            || self.aliases.contains(model.key.as_str())
            || model.hard_links.iter().any(|link| self.new_keys.contains(link.as_str()))
    }
}
