//! Rebuilding a corrupted database from its readable models.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::catalogue::{self, Catalogue};
use super::directory::{CATALOGUE, CATALOGUE_LOCK, Directory, FORMAT_FILE, FileKind};
use super::lock::Lock;
use super::manifest::{FileEntry, Manifest};
use super::merge::MergeMode;
use super::paged::PagedFile;
use super::pending_commit::PendingCommit;
use super::salvage::salvage_models;
use super::scope::Scope;
use super::store::{commit, remove_unlisted_files};
use super::verify::{VerifyReport, verify_pinned};
use super::version::Version;
use crate::error::{Error, Result};

/// What [`Database::repair`](crate::Database::repair) did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct RepairReport {
    /// The damage that was found. If there was none, nothing was changed.
    pub faults: Vec<Error>,
    /// The models that the database holds now.
    pub saved: usize,
    /// The keys of the models that could not be saved.
    pub lost: Vec<String>,
    /// What else was lost, and what cannot be known.
    pub notes: Vec<String>,
    /// The directory that keeps the damaged originals.
    pub originals: Option<PathBuf>,
}

pub(crate) fn repair(directory: &Directory) -> Result<RepairReport> {
    let directory = &Arc::new(directory.pin_for_writing()?);
    // Before the lock, so that a directory which is no database gains no lock file.
    directory.check_format().or_else(|error| VerifyReport::default().record_corruption(error))?;
    let mut lock = Lock::acquire_writer(directory)?;
    let verification = verify_pinned(directory)?;
    let mut report = RepairReport {
        saved: verification.models,
        faults: verification.faults,
        ..RepairReport::default()
    };
    if report.faults.is_empty() {
        return Ok(report);
    }
    log::info!("repairing {} corrupted files in {}", report.faults.len(), directory.path.display());
    let (manifest, source) = match catalogue::read_manifest(directory, |manifest, _| Ok(manifest)) {
        Ok((_, manifest)) => (manifest, ManifestSource::Catalogue),
        Err(Error::Corrupted { .. }) => {
            (find_latest_manifest_copy(directory, &mut report.notes)?, ManifestSource::SegmentFile)
        }
        Err(error) => return Err(error),
    };
    // Verification has reported these errors, and the salvage reports what they cost.
    let mut skipped = VerifyReport::default();
    let corrupted = Version::empty(directory.clone())
        .load_from_manifest(&manifest, |error| skipped.record_corruption(error))?;
    let present_files = directory.list_data_files()?.into_iter().map(|(number, _)| number);
    let listed_files = manifest.files.iter().map(|file| file.number);
    let last_file = present_files.chain(listed_files).max().unwrap_or(0);
    let mut pending_commit =
        PendingCommit::new(Version::empty(directory.clone()), last_file.saturating_add(1));
    let losses = salvage_models(&manifest, &corrupted, &mut pending_commit)?;
    report.lost = losses.keys;
    report.notes.extend(losses.warnings);
    // Writing comes first: if the disk is full, the database is left unchanged.
    pending_commit.flush()?;
    lock.check_not_replaced(directory)?;

    report.originals = Some(quarantine_files(&corrupted, &report.faults, source, last_file)?);
    if let Err(error) = directory.check_format() {
        log::info!("rewriting the format file: {error}");
        directory.remove_file(&directory.get_path(FORMAT_FILE))?;
        directory.write_file(&directory.get_path(FORMAT_FILE), &Directory::format_line())?;
    }
    if source == ManifestSource::SegmentFile {
        log::info!("recreating {CATALOGUE} from generation {}", manifest.generation);
        directory.remove_file(&directory.get_path(CATALOGUE))?;
        directory.remove_file(&directory.get_path(CATALOGUE_LOCK))?;
    }
    commit(
        &mut pending_commit,
        &mut Catalogue::open(directory)?,
        &mut lock,
        MergeMode::Incremental,
    )?;
    directory.sync()?;
    remove_unlisted_files(&pending_commit.version)?;
    report.saved = pending_commit.version.model_count(Scope::Public);
    report.lost.sort();
    report.notes.iter().for_each(|warning| log::warn!("{warning}"));
    log::info!("repair recovered {} models and lost {}", report.saved, report.lost.len());
    Ok(report)
}

/// Where repair read the manifest.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ManifestSource {
    Catalogue,
    /// The catalogue is corrupted, so a segment file's copy was used.
    SegmentFile,
}

/// The newest copy of the manifest that a segment file holds.
fn find_latest_manifest_copy(directory: &Directory, notes: &mut Vec<String>) -> Result<Manifest> {
    let mut files = directory.list_data_files()?;
    files.sort_by_key(|&(number, _)| std::cmp::Reverse(number));
    for (number, kind) in files.into_iter().filter(|&(_, kind)| kind == FileKind::Segment) {
        let path = directory.get_data_file_path(number, kind);
        let copy = PagedFile::open(&*directory.fs, &path).and_then(|file| {
            Ok((Manifest::from_bytes(file.read_table_of_contents()?, &path)?, file.file_checksum))
        });
        match copy {
            Ok((mut manifest, file_checksum)) => {
                manifest.files.push(FileEntry {
                    number,
                    live_bytes: 0,
                    file_checksum,
                    kind: kind as u32,
                });
                notes.push(format!(
                    "the catalogue was rebuilt as of commit {}, from {}; whether that commit was \
                     acknowledged, and any later change or removal, cannot be known",
                    manifest.generation,
                    path.display()
                ));
                return Ok(manifest);
            }
            Err(Error::Corrupted { .. }) => {
                notes.push(format!(
                    "{} belongs to no whole commit and was set aside",
                    path.display()
                ));
            }
            Err(error) => return Err(error),
        }
    }
    Err(Error::invalid("repair", "no segment file holds a copy of the catalogue; restore a backup"))
}

/// Copies the corrupted files to a subdirectory, with those that a rebuilt catalogue does not list.
/// Files numbered above `last_file` are the repair's own output.
fn quarantine_files(
    version: &Version,
    errors: &[Error],
    source: ManifestSource,
    last_file: u64,
) -> Result<PathBuf> {
    let directory = &version.directory;
    let mut paths = BTreeSet::new();
    for error in errors {
        if let Error::Corrupted { path, .. } = error {
            paths.insert(path.clone());
        }
    }
    for (number, kind) in directory.list_data_files()? {
        let should_quarantine = number <= last_file
            && match version.files.get(&number) {
                Some(file) => file.mapped.check_all().is_err(),
                None => source == ManifestSource::SegmentFile,
            };
        if should_quarantine {
            paths.insert(directory.get_data_file_path(number, kind));
        }
    }
    let quarantine = directory.get_subdirectory(&format!("damaged-{last_file:08}"));
    directory.fs.create_directory(&quarantine.path).map_err(Error::io(&quarantine.path))?;
    for path in paths {
        let bytes = match directory.fs.map(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                log::info!("{} is missing and cannot be quarantined", path.display());
                continue;
            }
            result => result.map_err(Error::io(&path))?,
        };
        let target = quarantine.path.join(path.file_name().map_or(Path::new("file"), Path::new));
        log::info!("copying {} to {}", path.display(), target.display());
        quarantine.remove_file(&target)?;
        quarantine.write_file(&target, &bytes)?;
    }
    quarantine.sync()?;
    Ok(quarantine.path)
}
