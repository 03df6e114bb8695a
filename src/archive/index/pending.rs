//! Selecting the inputs that must be read.

use rayon::prelude::*;

use super::failure_cache::lookup_failure;
use super::input::Input;
use super::reconcile::Reconciliation;
use super::report::IndexReport;
use crate::archive::failure::Failure;
use crate::database::{Database, Snapshot};
use crate::error::Result;
use crate::models::metadata;

#[derive(Clone, Copy, PartialEq, Eq)]
enum InputState {
    Pending,
    Current,
    /// Current, but recorded by the first release: without an inode record or a reader version.
    CurrentWithoutInode,
}

/// Returns the inputs that may be new or changed, and counts the others in `report`.
pub(super) fn select_pending_inputs<'a>(
    database: &Database,
    inputs: &'a [Input],
    reconciliation: &Reconciliation,
    report: &mut IndexReport,
) -> Result<Vec<&'a Input>> {
    let snapshot = database.snapshot()?;
    let states = inputs.par_iter().with_min_len(4096).map(|input| get_state(&snapshot, input));
    let states = states.collect::<Result<Vec<_>>>()?;
    let mut pending = Vec::new();
    let mut inputs_without_inode = Vec::new();
    for (input, state) in inputs.iter().zip(states) {
        if state == InputState::CurrentWithoutInode {
            inputs_without_inode.push(input);
        }
        if state != InputState::Pending {
            report.unchanged += usize::from(!reconciliation.moved_keys.contains(&input.key));
        } else if let Some(cause) = lookup_failure(snapshot.properties(), input) {
            report.failed.push(Failure { key: input.key.clone(), cause: cause.to_owned() });
        } else {
            pending.push(input);
        }
    }
    if !inputs_without_inode.is_empty() {
        record_inodes(database, &inputs_without_inode, reconciliation)?;
    }
    Ok(pending)
}

fn get_state(snapshot: &Snapshot, input: &Input) -> Result<InputState> {
    let (Some(model), Some(file)) = (snapshot.get(&input.key)?, input.get_file()) else {
        return Ok(InputState::Pending);
    };
    Ok(if !file.is_recorded_by(&model) || metadata::has_outdated_reader(&model) {
        InputState::Pending
    } else if metadata::get_reader_version(&model).is_none() {
        InputState::CurrentWithoutInode
    } else {
        InputState::Current
    })
}

/// Completes the models of `inputs` without reading their files, so that later moves are followed.
fn record_inodes(
    database: &Database,
    inputs: &[&Input],
    reconciliation: &Reconciliation,
) -> Result<()> {
    let mut transaction = database.write()?;
    for input in inputs {
        // Another writer may have changed the model in the meantime.
        if let Some(file) = input.get_file()
            && get_state(transaction.base_snapshot(), input)? == InputState::CurrentWithoutInode
        {
            transaction.update_attributes(&input.key, |attributes| {
                reconciliation.origins.mark_old_model(attributes);
                metadata::set_inode_record(attributes, &file.inode);
                metadata::set_reader_version(attributes);
            })?;
        }
    }
    transaction.commit()
}
