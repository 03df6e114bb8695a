//! Giving the models of moved files their new keys.

use std::collections::HashSet;

use super::candidates::{Candidates, Source, SourceKind, Target, TargetKind};
use super::matching::Matching;
use crate::archive::failure::Failure;
use crate::archive::rename::{Rename, combine_models, rename_models};
use crate::archive::summary::ModelSummary;
use crate::database::Transaction;
use crate::error::Result;

#[derive(Default)]
pub(in crate::archive::index) struct AppliedMoves {
    /// The new keys.
    pub moved_keys: Vec<String>,
    /// Models that stay without a file, so that their user data is not lost.
    pub kept: Vec<Failure>,
    /// The number of models without user data that were dropped because of a move over a file.
    pub removed_count: usize,
}

pub(in crate::archive::index) fn apply_moves(
    transaction: &mut Transaction,
    candidates: &Candidates<'_>,
    matching: &Matching,
) -> Result<AppliedMoves> {
    let pairs = candidates.sources.iter().zip(&matching.target_indices);
    let pairs = pairs.filter(|(source, _)| source.kind != SourceKind::Pruned);
    let pairs: Vec<_> =
        pairs.filter_map(|(source, &index)| Some((source, &candidates.targets[index?]))).collect();
    let mut leaving_keys: HashSet<_> = pairs.iter().map(|pair| pair.0.model.key.as_str()).collect();
    let mut applied = AppliedMoves::default();

    // A model that cannot be combined stays under its key, so those moves are decided first.
    let mut certain_pairs = Vec::new();
    let mut staying_keys = Vec::new();
    for (source, target) in pairs {
        match target.model.filter(|occupant| !leaving_keys.contains(occupant.key.as_str())) {
            Some(occupant) if is_same_file(occupant, source, target) => {
                let snapshot = transaction.base_snapshot();
                let models =
                    [snapshot.get_model(target.key)?, snapshot.get_model(&source.model.key)?];
                match combine_models(transaction, &models, target.key)?.pop() {
                    None => applied.moved_keys.push(target.key.to_owned()),
                    Some(conflict) => {
                        let cause = format!("its file has moved, but {}", conflict.reason);
                        applied.kept.push(Failure { key: conflict.key, cause });
                        staying_keys.push(source.model.key.as_str());
                    }
                }
            }
            // Renaming a file without user data over one with some is a way to save a new version.
            Some(occupant) if occupant.has_user_data() && !source.model.has_user_data() => {
                applied.removed_count += usize::from(transaction.remove(&source.model.key)?);
            }
            _ => certain_pairs.push((source, target)),
        }
    }
    for key in staying_keys {
        leaving_keys.remove(key);
    }

    let mut renames = Vec::new();
    for (source, target) in certain_pairs {
        match target.model.filter(|occupant| !leaving_keys.contains(occupant.key.as_str())) {
            Some(occupant) if occupant.has_user_data() => {
                let generation = transaction.base_snapshot().generation();
                let new_key = format!("{} (overwritten {generation})", occupant.key);
                let cause = format!("its file was overwritten by {}", source.model.key);
                applied.kept.push(Failure { key: new_key.clone(), cause });
                renames.push(Rename { old_key: occupant.key.clone(), new_key });
            }
            _ if leaving_keys.contains(target.key) => {}
            _ => applied.removed_count += usize::from(transaction.remove(target.key)?),
        }
        renames.push(Rename { old_key: source.model.key.clone(), new_key: target.key.to_owned() });
        applied.moved_keys.push(target.key.to_owned());
    }
    for Rename { old_key, new_key } in &renames {
        log::debug!("moving {old_key} to {new_key}");
    }
    rename_models(transaction, &renames)?;
    Ok(applied)
}

/// Returns whether `occupant`, the model under the key of `target`, was indexed from the file that
/// is there now.
fn is_same_file(occupant: &ModelSummary, source: &Source<'_>, target: &Target<'_>) -> bool {
    let id = occupant.inode.get_persistent_id();
    id.is_some() && id == source.model.inode.get_persistent_id()
        || target.get_kind() != TargetKind::Changed
            && !occupant.inode.contradicts(&target.file.inode)
}
