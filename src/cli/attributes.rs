//! `shapedb attributes`

use std::path::{Path, PathBuf};

use serde_json::json;

use super::output::{CommandResult, ExitStatus, Output, pluralize, print_unmatched_names};
use crate::archive::Archive;

/// Attach your own attributes to models from a CSV file, for --where and --show
#[derive(clap::Args)]
pub struct AttributesArgs {
    /// The database's directory
    db: PathBuf,
    /// A table with a header and one row per model; one column has file names or paths
    csv: PathBuf,
}

impl AttributesArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        import_attributes(&Archive::open(self.db)?, &self.csv, output)
    }
}

pub fn import_attributes(archive: &Archive, table: &Path, output: &mut Output) -> CommandResult {
    let report = archive.import_attributes(table)?;
    print_unmatched_names(&report.unmatched);
    output.print_result(
        json!({"models": report.models, "columns": report.columns, "unmatched": report.unmatched}),
        format_args!("set {} of {}", report.columns.join(", "), pluralize(report.models, "model")),
    )?;
    Ok(ExitStatus::from_counts(report.models, report.unmatched.len()))
}
