//! Pointing models at another directory, as after a remount.

use std::collections::HashSet;
use std::path::Path;

use super::components::remove_unused_components;
use super::failure::Failure;
use super::handle::Archive;
use super::lookup::ModelResolver;
use super::rename::{Rename, combine_models, rename_models};
use crate::database::Transaction;
use crate::error::{Error, Result};
use crate::mesh::{is_file, read_metadata};
use crate::models::file_identity::InodeRecord;
use crate::models::keys::{escape_path, key_to_path, normalize_path};
use crate::models::metadata;

/// What [`Archive::relocate`] did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RelocateReport {
    /// The number of models that have a new key.
    pub relocated: usize,
    /// Models that keep their key: there is no file at the new path, or a model of that path has
    /// conflicting attributes or regions.
    pub failed: Vec<Failure>,
}

impl Archive {
    /// Moves the models below `old_directory` to the same relative paths below `new_directory`, in
    /// one commit. They keep their codes, attributes and regions, and no model file is parsed.
    ///
    /// A model that was already indexed at its new path is combined with the old one. The two
    /// arguments may also be the old and the new path of one file.
    pub fn relocate(
        &self,
        old_directory: impl AsRef<Path>,
        new_directory: impl AsRef<Path>,
    ) -> Result<RelocateReport> {
        let old_directory = old_directory.as_ref();
        let new_directory = normalize_path(new_directory.as_ref())?;
        read_metadata(&new_directory).map_err(Error::io(&new_directory))?;
        let mut transaction = self.database()?.write()?;
        let entries = ModelResolver::new(transaction.base_snapshot()).resolve(old_directory)?;
        if entries.is_empty() {
            let old_key = escape_path(&normalize_path(old_directory)?);
            return Err(Error::not_found("model or directory of models", &old_key));
        }

        let mut report = RelocateReport::default();
        let mut renames = Vec::new();
        let mut new_keys = HashSet::new();
        for entry in entries {
            let mut new_path = new_directory.clone();
            new_path.extend(&entry.relative_path);
            let new_key = escape_path(&new_path);
            let old_path = key_to_path(&entry.key);
            if !is_file(&new_path) {
                // When `new_directory` is inside `old_directory`, some models are there already.
                if !old_path.starts_with(&new_directory) || !is_file(&old_path) {
                    let cause = format!("there is no file at {new_key}");
                    report.failed.push(Failure { key: entry.key, cause });
                }
            } else if !new_keys.insert(new_key.clone()) {
                let cause = format!("another model is relocated to {new_key}");
                report.failed.push(Failure { key: entry.key, cause });
            } else if new_key != entry.key {
                renames.push(Rename { old_key: entry.key, new_key });
            }
        }
        apply_renames(&mut transaction, renames, &mut report)?;
        transaction.commit()?;
        remove_unused_components(self.database()?)?;
        report.failed.sort();
        Ok(report)
    }
}

fn apply_renames(
    transaction: &mut Transaction,
    mut renames: Vec<Rename>,
    report: &mut RelocateReport,
) -> Result<()> {
    // When one directory is inside the other, a model's new key may be another's old key. This
    // order vacates each key before it is needed.
    renames.sort_by_key(|rename| {
        let length = rename.old_key.len().cast_signed();
        if rename.new_key.len() > rename.old_key.len() { -length } else { length }
    });
    let snapshot = transaction.base_snapshot().clone();
    for rename in renames {
        let new_key = rename.new_key.clone();
        if transaction.contains(&new_key)? {
            let models = [snapshot.get_model(&new_key)?, snapshot.get_model(&rename.old_key)?];
            if let Some(conflict) = combine_models(transaction, &models, &new_key)?.pop() {
                report.failed.push(Failure { key: conflict.key, cause: conflict.reason });
                continue;
            }
        } else {
            rename_models(transaction, &[rename])?;
        }
        // The old file may still exist, and must not be taken for this one any more.
        let new_path = key_to_path(&new_key);
        let metadata = read_metadata(&new_path).map_err(Error::io(&new_path))?;
        transaction.update_attributes(&new_key, |attributes| {
            metadata::set_inode_record(attributes, &InodeRecord::new(&new_path, &metadata));
        })?;
        report.relocated += 1;
    }
    Ok(())
}
