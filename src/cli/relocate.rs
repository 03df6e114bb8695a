//! `shapedb relocate`

use std::path::PathBuf;

use serde_json::json;

use super::index::failures_to_json;
use super::output::{CommandResult, ExitStatus, Output, pluralize, print_labelled_messages};
use crate::archive::Archive;

/// Update the paths of models whose files have moved, keeping their attributes and regions
#[derive(clap::Args)]
pub struct RelocateArgs {
    /// The database's directory
    db: PathBuf,
    /// The directory, or the file, that was indexed; it need not exist any more
    old_directory: PathBuf,
    /// Its current path
    new_directory: PathBuf,
}

impl RelocateArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        let report = Archive::open(self.db)?.relocate(self.old_directory, self.new_directory)?;
        print_labelled_messages("failed", &report.failed);
        let json = json!({
            "relocated": report.relocated,
            "failed": report.failed.len(),
            "failures": failures_to_json(&report.failed),
        });
        output.print_result(json, format!("relocated {}", pluralize(report.relocated, "model")))?;
        Ok(ExitStatus::from_counts(report.relocated, report.failed.len()))
    }
}
