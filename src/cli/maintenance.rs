//! `shapedb compact`, `backup`, `export`, `import` and `merge`: one library call each.

use std::io;
use std::path::{Path, PathBuf};

use indicatif::DecimalBytes;
use serde_json::json;

use super::output::{CliResult, CommandResult, ExitStatus, Output, pluralize};
use crate::archive::Archive;
use crate::database::Database;
use crate::error::Result;

/// The file name that stands for stdin or stdout.
const STANDARD_STREAM: &str = "-";

#[derive(clap::Subcommand)]
pub enum MaintenanceCommand {
    /// Reclaim the disk space of removed and replaced models
    Compact {
        /// The database's directory
        db: PathBuf,
    },
    /// Copy a database, even while it is being written
    Backup {
        /// The database's directory
        db: PathBuf,
        /// A new or empty directory
        #[arg(value_name = "DEST")]
        destination: PathBuf,
    },
    /// Write everything in a database as JSON, one object per line
    Export {
        /// The database's directory
        db: PathBuf,
        /// The file to write, or - for stdout
        #[arg(default_value = STANDARD_STREAM)]
        file: PathBuf,
    },
    /// Create a database from the output of `export`
    Import {
        /// A new or empty directory
        db: PathBuf,
        /// The file to read, or - for stdin
        file: PathBuf,
    },
    /// Copy the models of other databases into this one, creating it if there is none
    ///
    /// All of the databases must have the same training; see `index --codebook`.
    Merge {
        /// The database's directory
        db: PathBuf,
        /// The directories of the databases to copy from
        #[arg(required = true)]
        shards: Vec<PathBuf>,
    },
}

impl MaintenanceCommand {
    pub fn run(self, output: &mut Output) -> CommandResult {
        match self {
            Self::Compact { db } => run_compact(&db, output),
            Self::Backup { db, destination } => run_backup(&db, &destination, output),
            Self::Export { db, file } => run_export(&db, &file, output),
            Self::Import { db, file } => run_import(&db, &file, output),
            Self::Merge { db, shards } => run_merge(&db, &shards, output),
        }?;
        Ok(ExitStatus::Success)
    }
}

fn run_compact(directory: &Path, output: &mut Output) -> CliResult {
    let database = Database::open(directory)?;
    let bytes_before = database.snapshot()?.compute_stats()?.bytes.total;
    database.compact()?;
    let bytes_after = database.snapshot()?.compute_stats()?.bytes.total;
    Ok(output.print_result(
        json!({"bytes_before": bytes_before, "bytes_after": bytes_after}),
        format_args!("compacted {} to {}", DecimalBytes(bytes_before), DecimalBytes(bytes_after)),
    )?)
}

fn run_backup(directory: &Path, destination: &Path, output: &mut Output) -> CliResult {
    Database::open(directory)?.backup(destination)?;
    print_model_count("copied", Database::open(destination)?.snapshot()?.len(), output)
}

fn run_export(directory: &Path, file: &Path, output: &mut Output) -> CliResult {
    let snapshot = Database::open(directory)?.snapshot()?;
    if file == Path::new(STANDARD_STREAM) {
        snapshot.export(output.stdout())?;
        return Ok(());
    }
    snapshot.export_to_file(file)?;
    print_model_count("exported", snapshot.len(), output)
}

fn run_import(directory: &Path, file: &Path, output: &mut Output) -> CliResult {
    let database = if file == Path::new(STANDARD_STREAM) {
        Database::import(directory, io::stdin().lock())?
    } else {
        Database::import_from_file(directory, file)?
    };
    print_model_count("imported", database.snapshot()?.len(), output)
}

fn run_merge(directory: &Path, shards: &[PathBuf], output: &mut Output) -> CliResult {
    let snapshots: Vec<_> =
        shards.iter().map(|shard| Database::open(shard)?.snapshot()).collect::<Result<_>>()?;
    print_model_count("merged", Archive::new(directory).merge(&snapshots)?, output)
}

fn print_model_count(verb: &str, model_count: usize, output: &mut Output) -> CliResult {
    let text = format!("{verb} {}", pluralize(model_count, "model"));
    Ok(output.print_result(json!({"models": model_count}), text)?)
}
