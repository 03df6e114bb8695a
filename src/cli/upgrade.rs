//! `shapedb upgrade`

use std::path::PathBuf;

use serde_json::json;

use super::index::failures_to_json;
use super::output::{CommandResult, ExitStatus, Output, print_labelled_messages};
use super::progress::run_with_progress;
use crate::archive::{Archive, UpgradeReport};

/// Add the search data that models indexed by an earlier release lack
///
/// It is computed from the stored meshes, or else from the unchanged files. Attributes, regions and
/// whole-model scores do not change. An interrupted run resumes, and a second run does nothing.
#[derive(clap::Args)]
pub struct UpgradeArgs {
    /// The database's directory
    db: PathBuf,
}

impl UpgradeArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        let archive = Archive::open(self.db)?;
        let UpgradeReport { upgraded, unchanged, failed } =
            run_with_progress(&archive, Archive::upgrade)?;
        print_labelled_messages("failed", &failed);
        let json = json!({
            "upgraded": upgraded,
            "unchanged": unchanged,
            "failed": failed.len(),
            "failures": failures_to_json(&failed),
        });
        let text = format!("{upgraded} upgraded, {unchanged} unchanged, {} failed", failed.len());
        output.print_result(json, text)?;
        Ok(ExitStatus::from_counts(upgraded + unchanged, failed.len()))
    }
}
