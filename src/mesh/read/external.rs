//! Locating the files that a model refers to, within the model's directory tree.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::error::ParseResult;
use super::file::get_disk_path;
use super::zip_file::{list_members, split_member_path};

pub const OUTSIDE_DIRECTORY_MESSAGE: &str =
    "the path is outside the model's directory, so it is not read";

/// Fails if `path` is outside `directory` once symbolic links are resolved. A path that cannot be
/// resolved passes: it cannot be opened either, and opening it reports the cause.
pub fn check_confinement(path: &Path, directory: &Path) -> ParseResult<()> {
    let Ok(real_path) = get_disk_path(path).canonicalize() else { return Ok(()) };
    let any_entry = directory.join("any");
    let boundary = split_member_path(&any_entry).map(|(zip_path, _)| zip_path.to_owned());
    let boundary = boundary.unwrap_or_else(|| directory.join("."));
    let real_directory = boundary.canonicalize().map_err(|error| error.to_string())?;
    if real_path.starts_with(real_directory) {
        Ok(())
    } else {
        Err(OUTSIDE_DIRECTORY_MESSAGE.into())
    }
}

/// Resolves references that were written on another system, which ignores letter case.
pub struct FileLocator {
    root_directory: PathBuf,
    /// The entries of each directory that has been searched.
    entry_names: HashMap<PathBuf, BTreeSet<OsString>>,
}

impl FileLocator {
    /// Confines all references to the directory of `model_path`.
    pub fn new(model_path: &Path) -> Self {
        let root_directory = model_path.parent().unwrap_or(model_path).to_owned();
        Self { root_directory, entry_names: HashMap::new() }
    }

    /// Returns the existing file that `reference` in the file at `referrer_path` denotes. An
    /// absolute path, or one whose directory does not exist, denotes a file beside the referrer.
    pub fn locate_file(&mut self, reference: &str, referrer_path: &Path) -> ParseResult<PathBuf> {
        let reference = reference.replace('\\', "/");
        let segments: Vec<&str> =
            reference.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
        let directory = referrer_path.parent().unwrap_or(referrer_path);
        let is_absolute = reference.starts_with('/') || reference.contains(':');
        let mut path = if is_absolute { None } else { self.follow_segments(directory, &segments)? };
        if path.is_none() {
            path =
                self.follow_segments(directory, &segments[segments.len().saturating_sub(1)..])?;
        }
        let path = path.ok_or("the file is not in the assembly's directory")?;
        check_confinement(&path, &self.root_directory)?;
        Ok(path)
    }

    fn follow_segments(
        &mut self,
        directory: &Path,
        segments: &[&str],
    ) -> ParseResult<Option<PathBuf>> {
        let mut path = directory.to_owned();
        for &segment in segments {
            if segment == ".." {
                if path == self.root_directory || !path.pop() {
                    return Err(OUTSIDE_DIRECTORY_MESSAGE.into());
                }
                continue;
            }
            let Some(name) = self.find_entry(&path, segment) else { return Ok(None) };
            path.push(name);
        }
        Ok(Some(path))
    }

    /// Prefers the entry that is spelled exactly as `name`.
    fn find_entry(&mut self, directory: &Path, name: &str) -> Option<OsString> {
        let entries = self.entry_names.entry(directory.to_owned());
        let entries = entries.or_insert_with(|| list_entry_names(directory));
        let lowercase_name = name.to_lowercase();
        let entry = entries.get(std::ffi::OsStr::new(name)).or_else(|| {
            entries.iter().find(|entry| entry.to_string_lossy().to_lowercase() == lowercase_name)
        });
        entry.cloned()
    }
}

/// Returns nothing for a directory that cannot be read.
fn list_entry_names(directory: &Path) -> BTreeSet<OsString> {
    let any_entry = directory.join("any");
    let Some((zip_path, name)) = split_member_path(&any_entry) else {
        let entries = Path::new(".").join(directory).read_dir().into_iter().flatten();
        return entries.flatten().map(|entry| entry.file_name()).collect();
    };
    let prefix = name.parent().unwrap_or(name);
    let members = list_members(zip_path).into_iter().flatten();
    let names = members.filter_map(|member| {
        Some(member.name.strip_prefix(prefix).ok()?.iter().next()?.to_owned())
    });
    names.collect()
}
