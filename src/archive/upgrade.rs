//! Adding derived data to the models that an earlier release indexed.

use std::iter;
use std::time::Instant;

use rayon::prelude::*;

use super::components::ComponentUpgrade;
use super::failure::Failure;
use super::handle::{Archive, Stage};
use super::index::BATCH_DURATION;
use super::part::{has_part_channel, lacks_part_index};
use crate::database::{Snapshot, StoredModel, Transaction};
use crate::error::Result;
use crate::models::details::lacks_measures;
use crate::models::meshes::try_load_mesh;
use crate::models::metadata::compute_solid_attributes;
use crate::part_search::build_blobs;

/// The result of [`Archive::upgrade`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct UpgradeReport {
    /// The number of models that received all the data that they lacked.
    pub upgraded: usize,
    /// The number of models that lacked nothing.
    pub unchanged: usize,
    /// The models that still lack data, in key order.
    pub failed: Vec<Failure>,
}

/// Writes the data that a step has computed for one model.
pub(super) type ModelEdit = Box<dyn FnOnce(&mut Transaction) -> Result<()> + Send>;

/// Adds one kind of derived data. [`list_steps`] has every implementation.
pub(super) trait UpgradeStep: Sync {
    /// Returns whether `model` lacks the data. It is called for every model, so it does no I/O.
    fn is_pending(&self, model: &StoredModel) -> bool;

    /// Computes the data, on any thread. The inner error is why this model cannot be upgraded,
    /// and the outer one ends the run.
    fn prepare_edit(&self, model: &StoredModel) -> Result<Result<ModelEdit, String>>;
}

/// Returns the steps that apply to the archive of `snapshot`.
fn list_steps(archive: &Archive, snapshot: &Snapshot) -> Vec<Box<dyn UpgradeStep>> {
    let mut steps: Vec<Box<dyn UpgradeStep>> = Vec::new();
    if has_part_channel(snapshot.channels()) {
        steps.push(Box::new(PartIndexStep));
    }
    steps.push(Box::new(MeasuresStep));
    steps.push(Box::new(ComponentUpgrade::new(archive)));
    steps
}

struct PartIndexStep;

impl UpgradeStep for PartIndexStep {
    fn is_pending(&self, model: &StoredModel) -> bool {
        lacks_part_index(model)
    }

    fn prepare_edit(&self, model: &StoredModel) -> Result<Result<ModelEdit, String>> {
        let key = model.key().to_owned();
        Ok(try_load_mesh(model)?.map(|mesh| {
            let blobs = build_blobs(&mesh);
            Box::new(move |transaction: &mut Transaction| {
                blobs.iter().try_for_each(|(name, bytes)| transaction.put_blob(&key, name, bytes))
            }) as ModelEdit
        }))
    }
}

struct MeasuresStep;

impl UpgradeStep for MeasuresStep {
    fn is_pending(&self, model: &StoredModel) -> bool {
        lacks_measures(model)
    }

    fn prepare_edit(&self, model: &StoredModel) -> Result<Result<ModelEdit, String>> {
        let key = model.key().to_owned();
        Ok(try_load_mesh(model)?.map(|mesh| {
            let measures = compute_solid_attributes(&mesh);
            Box::new(move |transaction: &mut Transaction| {
                transaction.update_attributes(&key, |attributes| attributes.extend(measures))
            }) as ModelEdit
        }))
    }
}

impl UpgradeStep for ComponentUpgrade {
    fn is_pending(&self, model: &StoredModel) -> bool {
        Self::lacks_components(model)
    }

    fn prepare_edit(&self, model: &StoredModel) -> Result<Result<ModelEdit, String>> {
        let key = model.key().to_owned();
        let extracted = Self::extract_components(model)?;
        let step = self.clone();
        Ok(Ok(Box::new(move |transaction| step.write_components(transaction, &key, extracted))))
    }
}

/// The outcome of each pending step for one model.
struct PreparedModel<'a> {
    key: &'a str,
    edits: Vec<Result<ModelEdit, String>>,
}

impl Archive {
    /// Adds to each model the derived data that it lacks because an earlier release indexed it.
    ///
    /// The data is computed from the stored mesh, or else from the model's file if that is
    /// unchanged. Keys, attributes, regions, blobs and codes are kept. The work is committed every
    /// few seconds, so a call that was interrupted resumes when it is repeated.
    ///
    /// ```no_run
    /// let report = shapedb::Archive::open("parts.shapedb")?.upgrade()?;
    /// println!("{} upgraded, {} failed", report.upgraded, report.failed.len());
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn upgrade(&self) -> Result<UpgradeReport> {
        let snapshot = self.snapshot()?;
        let keys = list_outdated_keys(self, &snapshot)?;
        log::info!("upgrading {} of {} models", keys.len(), snapshot.len());
        let mut report =
            UpgradeReport { unchanged: snapshot.len() - keys.len(), ..UpgradeReport::default() };
        let report_step = self.make_progress_counter(Stage::Upgrading, keys.len());
        let mut remaining_keys = keys.iter();
        while remaining_keys.len() > 0 {
            let mut transaction = self.database()?.write()?;
            let base = transaction.base_snapshot().clone();
            base.check_same_database(&snapshot)?;
            let steps = list_steps(self, &base);
            let start = Instant::now();
            let mut progress_result = Ok(());
            let batch = iter::from_fn(|| {
                let key = (start.elapsed() < BATCH_DURATION).then(|| remaining_keys.next())??;
                progress_result = report_step();
                progress_result.is_ok().then_some(key)
            });
            let prepared = batch.fuse().par_bridge().map(|key| prepare_model(&base, &steps, key));
            let mut prepared = prepared.collect::<Result<Vec<_>>>()?;
            prepared.sort_by_key(|model| model.key);
            for model in prepared {
                apply_edits(&mut transaction, model, &mut report)?;
            }
            transaction.commit()?;
            progress_result?;
        }
        Ok(report)
    }

    /// Returns the number of models to which [`Archive::upgrade`] would add data.
    pub fn count_outdated_models(&self) -> Result<usize> {
        Ok(list_outdated_keys(self, &self.snapshot()?)?.len())
    }
}

/// Returns the sorted keys of the models for which any step is pending.
fn list_outdated_keys(archive: &Archive, snapshot: &Snapshot) -> Result<Vec<String>> {
    let steps = list_steps(archive, snapshot);
    let mut keys = Vec::new();
    for model in snapshot.models() {
        let model = model?;
        if steps.iter().any(|step| step.is_pending(&model)) {
            keys.push(model.key().to_owned());
        }
    }
    keys.sort();
    Ok(keys)
}

fn prepare_model<'a>(
    snapshot: &Snapshot,
    steps: &[Box<dyn UpgradeStep>],
    key: &'a str,
) -> Result<PreparedModel<'a>> {
    let mut edits = Vec::new();
    // Another writer may have removed or replaced the model since the keys were listed.
    if let Some(model) = snapshot.get(key)? {
        for step in steps.iter().filter(|step| step.is_pending(&model)) {
            edits.push(step.prepare_edit(&model)?);
        }
    }
    Ok(PreparedModel { key, edits })
}

/// Applies the steps that succeeded, even if another one failed for the same model.
fn apply_edits(
    transaction: &mut Transaction,
    model: PreparedModel<'_>,
    report: &mut UpgradeReport,
) -> Result<()> {
    if model.edits.is_empty() {
        report.unchanged += 1;
        return Ok(());
    }
    let mut causes = Vec::new();
    for edit in model.edits {
        match edit {
            Ok(apply_edit) => apply_edit(transaction)?,
            Err(cause) => causes.push(cause),
        }
    }
    causes.dedup();
    if causes.is_empty() {
        report.upgraded += 1;
    } else {
        report.failed.push(Failure { key: model.key.to_owned(), cause: causes.join("; ") });
    }
    Ok(())
}
