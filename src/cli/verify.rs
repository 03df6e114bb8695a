//! `shapedb verify`

use std::path::{Path, PathBuf};

use indicatif::DecimalBytes;
use serde_json::json;

use super::output::{CommandResult, ExitStatus, Output, pluralize, print_message};
use crate::database::Database;
use crate::error::Error;

/// Check a database for corruption: every checksum, and the search index against the stored data
#[derive(clap::Args)]
pub struct VerifyArgs {
    /// The database's directory
    db: PathBuf,
    /// Rebuild a damaged database from what can be read, keeping the damaged files
    #[arg(long)]
    repair: bool,
}

impl VerifyArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        if self.repair { run_repair(&self.db, output) } else { run_verify(&self.db, output) }
    }
}

fn run_verify(directory: &Path, output: &mut Output) -> CommandResult {
    let report = Database::verify(directory)?;
    let errors = print_errors(&report.faults);
    let is_valid = errors.is_empty();
    let text = if is_valid {
        let models = pluralize(report.models, "model");
        format!("sound: {models}, {}; no errors", DecimalBytes(report.bytes))
    } else {
        format!("damaged: {}", pluralize(errors.len(), "file"))
    };
    let json = json!({
        "sound": is_valid,
        "models": report.models,
        "bytes": report.bytes,
        "faults": errors,
    });
    output.print_result(json, text)?;
    Ok(if is_valid { ExitStatus::Success } else { ExitStatus::Failure })
}

fn run_repair(directory: &Path, output: &mut Output) -> CommandResult {
    let report = Database::repair(directory)?;
    let errors = print_errors(&report.faults);
    for key in &report.lost {
        output.print_text(format_args!("lost: {key}"))?;
    }
    for warning in &report.notes {
        output.print_text(format_args!("note: {warning}"))?;
    }
    let saved_models = pluralize(report.saved, "model");
    let lost_count = report.lost.len();
    let quarantine_directory = report.originals.as_ref().map(|path| path.to_string_lossy());
    let text = match &quarantine_directory {
        _ if errors.is_empty() => format!("sound: {saved_models}; nothing to repair"),
        Some(path) => format!(
            "repaired: {saved_models} saved, {lost_count} lost; the damaged files are in {path}"
        ),
        None => format!("repaired: {saved_models} saved, {lost_count} lost"),
    };
    let json = json!({
        "faults": errors,
        "saved": report.saved,
        "lost": report.lost,
        "notes": report.notes,
        "originals": quarantine_directory,
    });
    output.print_result(json, text)?;
    Ok(if lost_count == 0 { ExitStatus::Success } else { ExitStatus::PartialFailure })
}

/// Prints `errors` on stderr, and returns their messages.
fn print_errors(errors: &[Error]) -> Vec<String> {
    errors.iter().for_each(print_message);
    errors.iter().map(Error::to_string).collect()
}
