//! A whole database as JSON Lines. `docs/upkeep.md` describes the format.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;

use super::export_json::{ChannelJson, Header, ModelJson};
use super::handle::{Database, OpenOptions};
use super::snapshot::Snapshot;
use super::transaction::Transaction;
use crate::error::{Error, Result};
use crate::fork::run_fork_safe;
use crate::storage::fs::{AtomicFile, Permissions};
use crate::storage::{CopyPermissions, Scope};

const EXPORT_VERSION: u32 = 1;
/// The number of lines that are serialized or parsed in parallel.
const BATCH_SIZE: usize = 32;

impl Snapshot {
    /// Writes everything as JSON Lines: a header, then one line a model, in key order.
    pub fn export(&self, output: impl Write) -> Result<()> {
        self.write_export(output, Path::new("the export"))
    }

    /// [`Snapshot::export`] to an [`AtomicFile`] that has no wider permissions than the database.
    /// It replaces an earlier export or an empty file, but no other file.
    pub fn export_to_file(&self, path: impl AsRef<Path>) -> Result<()> {
        check_replaceable(path.as_ref())?;
        let permissions = self.version.get_copy_permissions().file;
        let mut file = AtomicFile::create_restricted(path.as_ref(), Some(permissions))?;
        self.write_export(&mut file, path.as_ref())?;
        file.commit()
    }

    /// `output_path` names `output` in errors.
    fn write_export(&self, mut output: impl Write, output_path: &Path) -> Result<()> {
        let io_error = || Error::io(output_path);
        let all_models = self.with_scope(Scope::All);
        let header = Header {
            shapedb_export: EXPORT_VERSION,
            models: all_models.len(),
            channels: self.channels().iter().map(ChannelJson::from_channel).collect(),
            properties: self.properties().clone(),
        };
        output.write_all(&serialize_line(&header)?).map_err(io_error())?;
        for keys in all_models.keys()?.chunks(BATCH_SIZE) {
            let lines = keys
                .par_iter()
                .map(|key| serialize_line(&ModelJson::from_model(&self.get_model(key)?)?));
            let lines = run_fork_safe(|| lines.collect::<Result<Vec<_>>>())?;
            output.write_all(&lines.concat()).map_err(io_error())?;
        }
        output.flush().map_err(io_error())
    }
}

impl Database {
    /// Makes a database from an export, in a new or empty directory. If it fails, there is none.
    pub fn import(path: impl AsRef<Path>, input: impl BufRead) -> Result<Self> {
        OpenOptions::default().import(path, input)
    }

    /// [`Database::import`] from a file. The database has no wider permissions than the file.
    pub fn import_from_file(path: impl AsRef<Path>, file: impl AsRef<Path>) -> Result<Self> {
        let input = File::open(&file).map_err(Error::io(file.as_ref()))?;
        let metadata = input.metadata().map_err(Error::io(file.as_ref()))?;
        let permissions = Permissions::from_metadata(&metadata).filter(|_| metadata.is_file());
        let permissions = permissions.map(CopyPermissions::from_file);
        OpenOptions::default().import_restricted(path.as_ref(), permissions, BufReader::new(input))
    }
}

impl OpenOptions {
    /// See [`Database::import`].
    pub fn import(&self, path: impl AsRef<Path>, input: impl BufRead) -> Result<Database> {
        self.import_restricted(path.as_ref(), None, input)
    }

    fn import_restricted(
        &self,
        path: &Path,
        permissions: Option<CopyPermissions>,
        input: impl BufRead,
    ) -> Result<Database> {
        let numbered = (1..).zip(input.lines());
        let mut lines = numbered
            .map(|(line_number, text)| {
                Ok((line_number, text.map_err(|error| line_error(line_number, error))?))
            })
            .filter(|line: &Result<_>| !matches!(line, Ok((_, text)) if text.trim().is_empty()));
        let (line_number, text) =
            lines.next().unwrap_or(Err(Error::invalid("export", "the file is empty")))?;
        let header = parse_header(text.trim_start_matches('\u{feff}'))
            .map_err(|error| line_error(line_number, error))?;
        self.create_restricted(path, permissions, |transaction| {
            for channel in header.channels {
                let added = channel.build().and_then(|channel| transaction.add_channel(channel));
                added.map_err(|error| add_line_context(line_number, error))?;
            }
            transaction.update_properties(|properties| *properties = header.properties)?;
            let mut model_count = 0;
            while let batch @ [_, ..] =
                &lines.by_ref().take(BATCH_SIZE).collect::<Result<Vec<_>>>()?[..]
            {
                import_batch(transaction, batch)?;
                model_count += batch.len();
            }
            let cause = format!(
                "the file holds {model_count} models, but its header says {}",
                header.models
            );
            if model_count == header.models { Ok(()) } else { Err(Error::invalid("export", cause)) }
        })
    }
}

/// Fails if `path` is a file with other contents than an export, such as a model or a catalogue.
fn check_replaceable(path: &Path) -> Result<()> {
    const SIGNATURE: &[u8] = b"{\"shapedb_export\"";
    if !path.is_file() {
        return Ok(());
    }
    let mut prefix = Vec::new();
    let file = File::open(path).map_err(Error::io(path))?;
    file.take(SIGNATURE.len() as u64).read_to_end(&mut prefix).map_err(Error::io(path))?;
    if SIGNATURE.starts_with(&prefix) {
        return Ok(());
    }
    let cause = format!("{} exists and is not an export; choose another file", path.display());
    Err(Error::invalid("export", cause))
}

fn parse_header(text: &str) -> Result<Header, String> {
    let header: serde_json::Value =
        serde_json::from_str(text).map_err(|error| error.to_string())?;
    match header["shapedb_export"].as_u64() {
        Some(version) if version == u64::from(EXPORT_VERSION) => {
            serde_json::from_value(header).map_err(|error| error.to_string())
        }
        Some(version) => {
            Err(format!("the export has version {version}, but this build reads {EXPORT_VERSION}"))
        }
        None => Err("this is not the header of a shapedb export".to_owned()),
    }
}

fn serialize_line(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value).map_err(|error| Error::invalid("export", error))?;
    line.push(b'\n');
    Ok(line)
}

fn line_error(line_number: usize, cause: impl std::fmt::Display) -> Error {
    Error::invalid("export", format!("line {line_number}: {cause}"))
}

/// Adds the line number to an error that the line's contents caused, but not to an I/O error.
fn add_line_context(line_number: usize, error: Error) -> Error {
    match error {
        Error::NotFound { .. } => line_error(line_number, error),
        _ if error.is_invalid_argument() => line_error(line_number, error),
        other => other,
    }
}

/// Parses numbered lines in parallel, and stores their models in order.
fn import_batch(transaction: &mut Transaction, lines: &[(usize, String)]) -> Result<()> {
    let models = lines.par_iter().map(|(_, text)| serde_json::from_str::<ModelJson>(text));
    let models = run_fork_safe::<_, Error>(|| Ok(models.collect::<Vec<_>>()))?;
    for (&(line_number, _), model) in lines.iter().zip(models) {
        let model = model.map_err(|error| line_error(line_number, error))?;
        model.put(transaction).map_err(|error| add_line_context(line_number, error))?;
    }
    Ok(())
}
