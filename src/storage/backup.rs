//! Copying the live contents of a database to a new one.

use super::directory::Directory;
use super::scope::Scope;
use super::store::Store;
use super::version::Version;
use crate::error::Result;

/// The range of distances from a source's last file number to its backup's first. The numbers of
/// a first backup keep eight digits.
const FILE_NUMBER_OFFSETS: std::ops::Range<u64> = 10_000_000..90_000_000;

/// Writes each live record again, so that the backup holds no byte of what was removed or replaced.
pub(crate) fn write_backup(source: &Version, target: &Directory) -> Result<()> {
    let first_file = choose_first_file_number(source)?;
    Store::create(target, Some(source.get_copy_permissions()), |mut pending_commit| {
        source.files.values().try_for_each(|file| file.mapped.check_all())?;
        pending_commit.next_file = first_file;
        pending_commit.copy_settings(source)?;
        // The commit increments it to the source's.
        pending_commit.version.generation = source.generation.saturating_sub(1);
        for record in source.records(Scope::All) {
            let mut record = record?.decode()?;
            pending_commit.copy_extents(source, &mut record)?;
            pending_commit.insert_record(record)?;
        }
        Ok(pending_commit)
    })
}

/// Picks file numbers that neither the source nor its other backups are likely to use, so that
/// copying the backup's files into the source's directory overwrites no mapped file.
fn choose_first_file_number(source: &Version) -> Result<u64> {
    let last_file = source.files.keys().next_back().copied().unwrap_or(0);
    let manifest_hash = u64::from(source.to_manifest().compute_checksum()?);
    let offset_count = FILE_NUMBER_OFFSETS.end - FILE_NUMBER_OFFSETS.start;
    Ok(last_file + FILE_NUMBER_OFFSETS.start + manifest_hash % offset_count)
}
