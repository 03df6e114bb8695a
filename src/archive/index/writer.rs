//! Encoding inputs on every core, and committing them in batches.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::failure_cache::{cache_failure, remove_obsolete_entries};
use super::input::{Input, InputError};
use super::options::IndexOptions;
use super::prepare::{Change, InputEncoder};
use super::reconcile::Reconciliation;
use super::report::IndexReport;
use crate::archive::channels::ChannelEncoder;
use crate::archive::components::{ComponentWriter, write_assembly};
use crate::archive::failure::Failure;
use crate::archive::handle::{Archive, Stage};
use crate::archive::inheritance::inherit_user_data;
use crate::archive::part::has_part_channel;
use crate::codes::Attributes;
use crate::components::Assembly;
use crate::database::{Database, Snapshot, Transaction};
use crate::error::{Error, Result};
use crate::models::metadata::{self, NO_MESHES};

/// The maximum work that is lost if the process is killed. A commit takes about 1% of this.
pub(in crate::archive) const BATCH_DURATION: Duration = Duration::from_secs(2);
/// Assemblies are held back for up to this long, and then written in input order. So the occurrence
/// of a shape that is stored does not depend on which thread finishes first.
const MAX_DEFERRAL_DURATION: Duration = Duration::from_secs(5);

/// The assemblies that are encoded but not written.
#[derive(Default)]
struct DeferredAssemblies {
    /// Each with the index of its input.
    changes: Vec<(usize, Change)>,
    start: Option<Instant>,
}

struct BatchWriter<'a> {
    database: &'a Database,
    encoders: &'a [ChannelEncoder],
    reconciliation: &'a Reconciliation,
    /// The base of the first batch.
    first_snapshot: Option<Snapshot>,
    open_batch: Option<(Transaction, Instant)>,
    report: &'a mut IndexReport,
}

pub(super) fn write_inputs(
    archive: &Archive,
    encoders: &[ChannelEncoder],
    inputs: &[&Input],
    options: &IndexOptions,
    reconciliation: &Reconciliation,
    report: &mut IndexReport,
) -> Result<()> {
    let database = archive.database()?;
    let mut writer = BatchWriter {
        database,
        encoders,
        reconciliation,
        first_snapshot: None,
        open_batch: None,
        report,
    };
    let transaction = writer.get_transaction()?;
    transaction.update_properties(remove_obsolete_entries)?;
    let snapshot = transaction.base_snapshot().clone();
    let stores_meshes = !options.no_meshes && !snapshot.properties().contains_key(NO_MESHES);
    let stores_part_index = has_part_channel(snapshot.channels());
    let encoder = InputEncoder { encoders, snapshot, stores_meshes, stores_part_index };

    let mut component_writer = ComponentWriter::new(archive);
    let started_count = AtomicUsize::new(0);
    let report_progress = |done| archive.report_progress(Stage::Indexing, done, inputs.len());
    let mut remaining_inputs = inputs.iter().enumerate();
    while remaining_inputs.len() > 0 {
        let shared_writer = Mutex::new(&mut writer);
        let deferred = Mutex::new(DeferredAssemblies::default());
        let has_write_failed = AtomicBool::new(false);
        let round = std::iter::from_fn(|| {
            let start = deferred.lock().unwrap_or_else(PoisonError::into_inner).start;
            start
                .is_none_or(|start| start.elapsed() < MAX_DEFERRAL_DURATION)
                .then(|| remaining_inputs.next())?
        });
        // Writing uses no other thread, so a thread that holds the lock never picks up another input.
        let outcome = round.fuse().par_bridge().try_for_each(|(index, input)| {
            report_progress(started_count.fetch_add(1, Ordering::Relaxed))?;
            let change = encoder.prepare_change(input)?;
            if matches!(change, Change::Encoded { assembly: Some(_), .. }) {
                let mut deferred = deferred.lock().unwrap_or_else(PoisonError::into_inner);
                deferred.start.get_or_insert_with(Instant::now);
                deferred.changes.push((index, change));
                return Ok(());
            }
            let mut writer = shared_writer.lock().unwrap_or_else(PoisonError::into_inner);
            // After a failure to write, the first error is the one to report.
            if has_write_failed.load(Ordering::Relaxed) {
                return Ok(());
            }
            let result =
                writer.apply_change(input, change, None).and_then(|()| writer.commit_if_due());
            result.inspect_err(|_| has_write_failed.store(true, Ordering::Relaxed))
        });
        if has_write_failed.into_inner() {
            return outcome;
        }
        writer.commit().and(outcome)?;
        let mut changes = deferred.into_inner().unwrap_or_else(PoisonError::into_inner).changes;
        changes.sort_by_key(|&(index, _)| index);
        let changes = changes.into_iter().map(|(index, change)| (inputs[index], change)).collect();
        let last_started = started_count.load(Ordering::Relaxed).saturating_sub(1);
        writer
            .write_assemblies(&mut component_writer, changes, &|| report_progress(last_started))?;
    }
    Ok(())
}

impl BatchWriter<'_> {
    fn get_transaction(&mut self) -> Result<&mut Transaction> {
        let open_batch = match self.open_batch.take() {
            Some(open_batch) => open_batch,
            None => {
                let transaction = self.database.write()?;
                let base = transaction.base_snapshot();
                base.check_same_database(self.first_snapshot.get_or_insert_with(|| base.clone()))?;
                let channels = self.encoders.iter().map(|encoder| &encoder.channel);
                // Another writer has retrained the archive between two batches.
                if !base.channels().iter().eq(channels) {
                    return Err(Error::LockTimeout { path: self.database.path().to_owned() });
                }
                (transaction, Instant::now())
            }
        };
        Ok(&mut self.open_batch.insert(open_batch).0)
    }

    /// Commits `changes`, each of which has an assembly, together with their new components.
    fn write_assemblies(
        &mut self,
        component_writer: &mut ComponentWriter,
        mut changes: Vec<(&Input, Change)>,
        check_interruption: &(dyn Fn() -> Result<()> + Sync),
    ) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let extracted = changes.iter_mut().filter_map(|(_, change)| match change {
            Change::Encoded { assembly, .. } => assembly.take().map(|assembly| *assembly),
            _ => None,
        });
        let transaction = self.get_transaction()?;
        let assemblies = component_writer.add_assemblies(
            transaction,
            extracted.collect(),
            check_interruption,
        )?;
        debug_assert_eq!(assemblies.len(), changes.len());
        for ((input, change), assembly) in changes.into_iter().zip(&assemblies) {
            self.apply_change(input, change, Some(assembly))?;
        }
        self.commit()
    }

    fn apply_change(
        &mut self,
        input: &Input,
        change: Change,
        assembly: Option<&Assembly>,
    ) -> Result<()> {
        let key = input.key.as_str();
        let origins = &self.reconciliation.origins;
        // A moved file has been counted already.
        let increment = usize::from(!self.reconciliation.moved_keys.contains(key));
        let transaction = self.get_transaction()?;
        let old_model = transaction.base_snapshot().get(key)?;
        match change {
            Change::Failed(InputError { cause, is_permanent }) => {
                log::debug!("cannot index {key}: {cause}");
                if is_permanent {
                    transaction
                        .update_properties(|properties| cache_failure(properties, input, &cause))?;
                }
                self.report.failed.push(Failure { key: key.to_owned(), cause });
            }
            Change::Unchanged(mut attributes) => {
                let missing_parts = old_model
                    .iter()
                    .flat_map(|model| describe_missing_parts(key, model.attributes()));
                let missing_parts: Vec<_> = missing_parts.collect();
                if old_model.is_some_and(|model| metadata::get_reader_version(&model).is_none()) {
                    origins.mark_old_model(&mut attributes);
                }
                transaction.update_attributes(key, |stored_attributes| {
                    metadata::replace_file_attributes(stored_attributes, attributes)
                })?;
                self.report.unchanged += increment;
                self.report.partial.extend(missing_parts);
            }
            Change::Encoded { mut model, mut attributes, mut errors, .. } => {
                errors.extend(describe_missing_parts(key, &attributes));
                if let Some(old_model) = &old_model {
                    if metadata::get_reader_version(old_model).is_none() {
                        origins.mark_old_model(&mut attributes);
                    }
                    model = inherit_user_data(model.with_attributes(attributes), old_model)?;
                } else {
                    origins.mark_new_model(key, &mut attributes);
                    model = model.with_attributes(attributes);
                }
                transaction.put(key, model)?;
                if let Some(assembly) = assembly {
                    write_assembly(transaction, key, assembly)?;
                }
                match old_model {
                    Some(_) => self.report.updated += increment,
                    None => self.report.added += increment,
                }
                self.report.partial.extend(errors);
            }
        }
        Ok(())
    }

    fn commit_if_due(&mut self) -> Result<()> {
        let batch_age = self.open_batch.as_ref().map(|(_, start)| start.elapsed());
        if batch_age >= Some(BATCH_DURATION) { self.commit() } else { Ok(()) }
    }

    fn commit(&mut self) -> Result<()> {
        let Some((transaction, start)) = self.open_batch.take() else { return Ok(()) };
        log::debug!("committing a batch after {:.1?}", start.elapsed());
        transaction.commit()
    }
}

fn describe_missing_parts(key: &str, attributes: &Attributes) -> Vec<Failure> {
    let parts = metadata::list_missing_parts(attributes).into_iter();
    parts
        .map(|part| Failure { key: key.to_owned(), cause: format!("incomplete: {part}") })
        .collect()
}
