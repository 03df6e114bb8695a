//! `shapedb remove`

use std::path::PathBuf;

use serde_json::json;

use super::output::{CommandResult, ExitStatus, Output, pluralize, print_message};
use crate::archive::Archive;

/// Remove models with their attributes and regions; their files are not deleted
#[derive(clap::Args)]
pub struct RemoveArgs {
    /// The database's directory
    db: PathBuf,
    /// Keys, paths to the models' files, or directories, to remove every model below them
    #[arg(required = true, value_name = "KEY|DIRECTORY")]
    keys: Vec<PathBuf>,
}

impl RemoveArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        let (removed_count, unknown_keys) = Archive::open(self.db)?.remove(&self.keys)?;
        for key in &unknown_keys {
            print_message(format_args!("failed: no model named {key:?}"));
        }
        output.print_result(
            json!({"removed": removed_count, "unknown": unknown_keys}),
            format_args!("removed {}", pluralize(removed_count, "model")),
        )?;
        Ok(ExitStatus::from_counts(removed_count, unknown_keys.len()))
    }
}
