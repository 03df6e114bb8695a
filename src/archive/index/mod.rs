//! Bringing an archive up to date with some files.

mod aliases;
mod backups;
mod codebooks;
mod directories;
mod exclusions;
mod failure_cache;
mod hard_links;
mod input;
mod moves;
mod name_rank;
mod options;
mod pending;
mod prepare;
mod previous_files;
mod prune;
mod reconcile;
mod report;
mod restore;
mod scan;
mod survey;
mod writer;

use std::path::Path;

use hard_links::record_hard_links;
use input::Input;
pub use options::IndexOptions;
use pending::select_pending_inputs;
use previous_files::return_user_data;
use reconcile::{Reconciliation, reconcile};
pub use report::IndexReport;
use restore::restore_user_data;
use scan::Scan;
pub use scan::{model_files, model_files_excluding};
pub(super) use writer::BATCH_DURATION;

use super::components::remove_unused_components;
use super::failure::Failure;
use super::handle::{Archive, Stage};
use crate::database::Database;
use crate::error::{Error, Result};
use crate::mesh::Mesh;

impl Archive {
    /// Adds the new and changed model files under `paths`, creating the archive with the first.
    ///
    /// A file that was moved or renamed keeps its model, with its attributes and regions. It commits
    /// every few seconds, so after any failure another call does only what is left. A file that
    /// cannot be used is listed in the report, and the run continues.
    ///
    /// ```no_run
    /// use shapedb::archive::{Archive, IndexOptions};
    ///
    /// let report = Archive::new("parts.shapedb").index(&["models"], &IndexOptions::default())?;
    /// println!("{} added, {} failed", report.added, report.failed.len());
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn index(&self, paths: &[impl AsRef<Path>], options: &IndexOptions) -> Result<IndexReport> {
        self.check_options(options)?;
        let report_step = self.make_progress_counter(Stage::Scanning, 0);
        let mut scan = Scan::from_paths(paths, &options.exclude, &report_step)?;
        log::info!("found {} model files under {} paths", scan.inputs.len(), paths.len());
        let mut report = IndexReport {
            skipped: std::mem::take(&mut scan.skipped),
            failed: std::mem::take(&mut scan.failed),
            ..IndexReport::default()
        };
        let reconciliation = match self.open_if_exists()? {
            Some(database) => reconcile(database, &mut scan, options, &report_step, &mut report)?,
            None => Reconciliation::default(),
        };
        self.index_inputs(&scan.inputs, options, &reconciliation, report)
    }

    /// [`Archive::index`] for meshes in memory, each under its own key.
    pub fn index_meshes(
        &self,
        meshes: impl IntoIterator<Item = (String, Mesh)>,
        options: &IndexOptions,
    ) -> Result<IndexReport> {
        if options.prune || !options.exclude.is_empty() {
            let cause = "prune and exclude apply to files, not to meshes in memory";
            return Err(Error::invalid("options", cause));
        }
        self.check_options(options)?;
        let scan = Scan::from_meshes(meshes)?;
        scan.inputs.iter().try_for_each(|input| Database::check_key(&input.key))?;
        self.index_inputs(&scan.inputs, options, &Reconciliation::default(), IndexReport::default())
    }

    fn index_inputs(
        &self,
        inputs: &[Input],
        options: &IndexOptions,
        reconciliation: &Reconciliation,
        mut report: IndexReport,
    ) -> Result<IndexReport> {
        report.moved = reconciliation.moved_keys.len();
        let pending = match self.open_if_exists()? {
            Some(database) => select_pending_inputs(database, inputs, reconciliation, &mut report)?,
            None => inputs.iter().collect(),
        };
        log::debug!("{} of {} inputs may be new or changed", pending.len(), inputs.len());
        if !pending.is_empty() {
            match self.prepare_codebooks(&pending, options, &mut report)? {
                Some(encoders) => {
                    writer::write_inputs(
                        self,
                        &encoders,
                        &pending,
                        options,
                        reconciliation,
                        &mut report,
                    )?;
                }
                None => report.failed.extend(pending.iter().filter_map(|input| {
                    Some(Failure { key: input.key.clone(), cause: input.load().err()?.cause })
                })),
            }
            if report.not_retrained.take().is_some() {
                // The changed files that prevented retraining may have just been indexed.
                self.prepare_codebooks(&[], options, &mut report)?;
            }
        }
        if !reconciliation.restorations.is_empty() {
            let mut transaction = self.database()?.write()?;
            report
                .partial
                .extend(restore_user_data(&mut transaction, &reconciliation.restorations)?);
            transaction.commit()?;
        }
        if let Some(database) = self.open_if_exists()? {
            remove_unused_components(database)?;
            record_hard_links(database, inputs)?;
            report.partial.extend(return_user_data(database, inputs)?);
        }
        report.failed.sort();
        report.kept.sort();
        report.partial.sort();
        report.partial.dedup();
        log::info!(
            "indexed {}: {} added, {} updated, {} unchanged, {} moved, {} removed, {} failed",
            self.path().display(),
            report.added,
            report.updated,
            report.unchanged,
            report.moved,
            report.removed,
            report.failed.len()
        );
        Ok(report)
    }
}
