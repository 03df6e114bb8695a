//! `shapedb index`

use std::cmp::Reverse;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::attributes::import_attributes;
use super::options::{DescriptorArgs, DeviceArgs};
use super::output::{CommandResult, ExitStatus, Output};
use super::output::{pluralize, print_labelled_messages, print_message};
use super::progress::run_with_progress;
use crate::archive::{Archive, Failure, IndexOptions, IndexReport};
use crate::database::Database;

/// The summary names this many types of skipped file, so that it fits on a line.
const MAX_SKIPPED_TYPES: usize = 6;

/// Add new and changed model files, creating the database if there is none
///
/// A new database first learns from a sample of your models how to store their shapes compactly.
/// The result of this training is called its codebook.
#[derive(clap::Args)]
pub struct IndexArgs {
    /// The database's directory
    db: PathBuf,
    /// Model files, or directories of them: OFF, OBJ, STL, PLY, XYZ, PCD, E57, glTF, GLB, 3MF and STEP
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    descriptors: DescriptorArgs,
    #[command(flatten)]
    device: DeviceArgs,
    /// Reuse the training of another database and never retrain, so that the two can be merged
    #[arg(long, value_name = "DB", conflicts_with_all = ["preset", "descriptors", "encoder"])]
    codebook: Option<PathBuf>,
    /// Remove the models of files that were deleted from these directories
    #[arg(long)]
    prune: bool,
    /// Skip files and directories that match, as in '*.bak.stl' or 'drafts/old'; may be repeated
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Save space by storing no geometry; retraining, thumbnails and duplicates then read the files
    #[arg(long)]
    no_meshes: bool,
    /// After indexing, set attributes from a table, as `shapedb attributes` does
    #[arg(long, value_name = "CSV")]
    attributes: Option<PathBuf>,
}

impl IndexArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        let options = IndexOptions {
            channels: self.descriptors.parse_channels()?,
            encoder: self.descriptors.parse_encoder()?,
            codebook: self.codebook.map(|path| Database::open(path)?.snapshot()).transpose()?,
            prune: self.prune,
            exclude: self.exclude,
            no_meshes: self.no_meshes,
        };
        let archive = Archive::new(&self.db).with_device(self.device.open_device()?);
        let report = run_with_progress(&archive, |archive| archive.index(&self.paths, &options))?;
        let index_status = print_index_report(&report, output)?;
        if report.indexed() == 0 && archive.database().is_err() {
            return Err("found no usable model file, so no database was created".into());
        }
        let Some(table) = self.attributes else { return Ok(index_status) };
        let import_status = import_attributes(&archive, &table, output)?;
        Ok(if index_status == ExitStatus::Success { import_status } else { index_status })
    }
}

pub fn print_index_report(report: &IndexReport, output: &mut Output) -> CommandResult {
    print_labelled_messages("failed", &report.failed);
    print_labelled_messages("note", &report.partial);
    print_labelled_messages("offline", &report.offline);
    print_labelled_messages("kept", &report.kept);
    print_training_messages(report);
    let json = json!({
        "added": report.added,
        "updated": report.updated,
        "unchanged": report.unchanged,
        "moved": report.moved,
        "removed": report.removed,
        "failed": report.failed.len(),
        "skipped": count_skipped_files(report),
        "skipped_by_type": report.skipped,
        "failures": failures_to_json(&report.failed),
        "partial": failures_to_json(&report.partial),
        "trained_on": report.trained_on,
        "retrained": report.retrained,
        "offline": reasons_to_json(&report.offline),
        "kept": reasons_to_json(&report.kept),
    });
    output.print_result(json, format_summary(report))?;
    Ok(ExitStatus::from_counts(report.indexed(), report.failed.len()))
}

fn print_training_messages(report: &IndexReport) {
    match report.trained_on.map(|model_count| pluralize(model_count, "model")) {
        Some(models) if report.retrained => print_message(format_args!(
            "the database has grown: retrained on {models}, so search scores have changed"
        )),
        Some(models) => print_message(format_args!("trained on {models}")),
        None => {}
    }
    if let Some(reason) = &report.not_retrained {
        print_message(format_args!(
            "the database has grown enough to need retraining, but cannot be retrained: {reason}"
        ));
    }
}

fn format_summary(report: &IndexReport) -> String {
    let IndexReport { added, updated, unchanged, moved, removed, .. } = report;
    let mut summary = format!("{added} added, {updated} updated, {unchanged} unchanged, ");
    if moved + removed > 0 {
        summary += &format!("{moved} moved, {removed} removed, ");
    }
    let skipped_count = count_skipped_files(report);
    summary += &format!("{} failed, {skipped_count} skipped", report.failed.len());
    if skipped_count > 0 {
        summary += &format!(" ({})", format_skipped_types(report));
    }
    summary
}

fn count_skipped_files(report: &IndexReport) -> usize {
    report.skipped.values().sum()
}

/// Lists the most frequent types of skipped file with their counts.
fn format_skipped_types(report: &IndexReport) -> String {
    let mut counts: Vec<_> = report.skipped.iter().collect();
    counts.sort_by_key(|&(_, file_count)| Reverse(file_count));
    let mut entries: Vec<_> = counts
        .iter()
        .take(MAX_SKIPPED_TYPES)
        .map(|(file_type, file_count)| format!("{file_count} {file_type}"))
        .collect();
    if counts.len() > MAX_SKIPPED_TYPES {
        entries.push("...".to_owned());
    }
    entries.join(", ")
}

pub fn failures_to_json(failures: &[Failure]) -> Value {
    failures.iter().map(|failure| json!({"path": failure.key, "error": failure.cause})).collect()
}

fn reasons_to_json(entries: &[Failure]) -> Value {
    entries.iter().map(|entry| json!({"path": entry.key, "reason": entry.cause})).collect()
}
