//! Finding the model files under some paths.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::{DirEntry, WalkDir};

use super::exclusions::Exclusions;
use super::input::{Input, InputFile, Origin};
use super::name_rank::{NameStatus, rank_name};
use crate::archive::failure::Failure;
use crate::error::{Error, Result};
use crate::mesh::zip_file::{ZipMember, find_member, has_zip_extension};
use crate::mesh::zip_file::{list_members, split_member_path};
use crate::mesh::{Format, Mesh};
use crate::models::file_status::is_trash_directory;
use crate::models::keys::{escape_path, key_to_path, normalize_path};

#[derive(Default)]
pub(super) struct Scan {
    /// Sorted by key, one for each file.
    pub inputs: Vec<Input>,
    /// The number of skipped entries of each kind.
    pub skipped: BTreeMap<String, usize>,
    pub failed: Vec<Failure>,
    /// The named directories.
    pub roots: HashSet<PathBuf>,
    /// Those of `roots` in which model files were found.
    pub populated_roots: HashSet<PathBuf>,
    /// The parent directories of the named files.
    named_file_directories: HashSet<PathBuf>,
}

/// Returns the model files that [`Archive::index`](crate::Archive::index) would find under `paths`,
/// in order, and the paths that cannot be read.
pub fn model_files(paths: &[impl AsRef<Path>]) -> Result<(Vec<PathBuf>, Vec<Failure>)> {
    model_files_excluding(paths, &[])
}

/// [`model_files`] without the entries that match a glob pattern in `exclude`. See
/// [`IndexOptions::exclude`](super::IndexOptions::exclude).
pub fn model_files_excluding(
    paths: &[impl AsRef<Path>],
    exclude: &[String],
) -> Result<(Vec<PathBuf>, Vec<Failure>)> {
    let scan = Scan::from_paths(paths, exclude, &|| Ok(()))?;
    Ok((scan.inputs.iter().map(|input| key_to_path(&input.key)).collect(), scan.failed))
}

impl Scan {
    pub fn from_paths(
        paths: &[impl AsRef<Path>],
        exclude: &[String],
        report_step: &dyn Fn() -> Result<()>,
    ) -> Result<Self> {
        let exclusions = Exclusions::new(exclude)?;
        let mut scan = Self::default();
        for path in paths {
            scan.walk(normalize_path(path.as_ref())?, &exclusions, report_step)?;
        }
        scan.sort_inputs();
        scan.inputs.dedup_by(|a, b| a.key == b.key);
        scan.group_aliases();
        Ok(scan)
    }

    pub fn from_meshes(meshes: impl IntoIterator<Item = (String, Mesh)>) -> Result<Self> {
        let inputs =
            meshes.into_iter().map(|(key, mesh)| Input::new(key, Origin::Mesh(Arc::new(mesh))));
        let mut scan = Self { inputs: inputs.collect(), ..Self::default() };
        scan.sort_inputs();
        match scan.inputs.windows(2).find(|pair| pair[0].key == pair[1].key) {
            Some(pair) => Err(Error::invalid("key", format!("{:?} is given twice", pair[0].key))),
            None => Ok(scan),
        }
    }

    pub fn sort_inputs(&mut self) {
        self.inputs.sort_by(|a, b| a.key.cmp(&b.key));
    }

    /// Returns the index in `inputs` of the input `key`.
    pub fn find_input(&self, key: &str) -> Option<usize> {
        self.inputs.binary_search_by_key(&key, |input| &input.key).ok()
    }

    /// Returns whether `path` is below a named directory.
    pub fn is_below_root(&self, path: &Path) -> bool {
        path.ancestors().any(|ancestor| self.roots.contains(ancestor))
    }

    /// Returns whether `path` is below a named directory, or beside a named file.
    pub fn is_in_scope(&self, path: &Path) -> bool {
        self.is_below_root(path)
            || path.parent().is_some_and(|parent| self.named_file_directories.contains(parent))
    }

    fn walk(
        &mut self,
        root: PathBuf,
        exclusions: &Exclusions,
        report_step: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        if let Some((zip_path, name)) = split_member_path(&root) {
            let members = find_member(zip_path, name).map(|member| vec![member]);
            self.add_members(zip_path, members, &root, exclusions);
            self.named_file_directories.extend(root.parent().map(Path::to_owned));
            return Ok(());
        }
        let earlier_count = self.inputs.len();
        let mut entries = WalkDir::new(&root).follow_links(true).into_iter();
        while let Some(entry) = entries.next() {
            report_step()?;
            let path = entry.as_ref().map_or_else(walkdir::Error::path, |entry| Some(entry.path()));
            let path = path.unwrap_or(&root);
            let is_directory = entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir());
            let is_trash = path != root && is_trash_directory(path) && path.is_dir();
            if is_trash || exclusions.matches(&root, path) {
                self.count_skipped(if is_trash {
                    "trash or snapshot directory"
                } else {
                    "excluded"
                });
                if is_directory {
                    entries.skip_current_dir();
                }
                continue;
            }
            match entry {
                Ok(_) if is_directory => {}
                Ok(entry)
                    if has_zip_extension(entry.path()) && !is_macos_metadata(entry.path()) =>
                {
                    self.add_members(entry.path(), list_members(entry.path()), &root, exclusions);
                }
                Ok(entry) => self.add_file(entry),
                Err(error) => self.add_error(&error),
            }
        }
        if root.is_dir() || has_zip_extension(&root) {
            if self.inputs.len() > earlier_count {
                self.populated_roots.insert(root.clone());
            }
            self.roots.insert(root);
        } else {
            self.named_file_directories.extend(root.parent().map(Path::to_owned));
        }
        Ok(())
    }

    fn add_file(&mut self, entry: DirEntry) {
        if let Some(kind) = classify_skipped_file(entry.path()) {
            return self.count_skipped(&kind);
        }
        match entry.metadata() {
            Ok(metadata) => {
                let mut file = InputFile::new(entry.path(), &metadata);
                file.is_named = entry.depth() == 0;
                self.inputs
                    .push(Input::new(escape_path(entry.path()), Origin::File(Box::new(file))));
            }
            Err(error) => self.add_error(&error),
        }
    }

    /// Adds `members` of a ZIP file that is, or is below, the named path `root`, or that `root` is in.
    fn add_members(
        &mut self,
        zip_path: &Path,
        members: std::io::Result<Vec<ZipMember>>,
        root: &Path,
        exclusions: &Exclusions,
    ) {
        let (members, metadata) =
            match members.and_then(|members| Ok((members, zip_path.metadata()?))) {
                Ok(listing) => listing,
                Err(error) => {
                    let key = escape_path(if root.starts_with(zip_path) { root } else { zip_path });
                    return self.failed.push(Failure { key, cause: error.to_string() });
                }
            };
        for ZipMember { name, byte_count, rejection, .. } in members {
            let path = zip_path.join(name);
            let mut inner_paths = path.ancestors().take_while(|&ancestor| ancestor != zip_path);
            let is_nested_zip = has_zip_extension(&path) && !is_macos_metadata(&path);
            if inner_paths.any(|inner_path| exclusions.matches(root, inner_path)) {
                self.count_skipped("excluded");
            } else if let Some(kind) = classify_skipped_file(&path).filter(|_| !is_nested_zip) {
                self.count_skipped(&kind);
            } else if let Some(cause) = rejection {
                self.failed.push(Failure { key: escape_path(&path), cause });
            } else {
                let mut file = InputFile::new(&path, &metadata);
                file.byte_count = byte_count;
                file.is_named = path == root;
                self.inputs.push(Input::new(escape_path(&path), Origin::File(Box::new(file))));
            }
        }
    }

    fn add_error(&mut self, error: &walkdir::Error) {
        let path = error.path().unwrap_or(Path::new(""));
        let Some(cause) = error.io_error() else { return self.count_skipped("link loop") };
        if error.depth() > 0
            && path.is_symlink()
            && Format::from_path(path).is_none()
            && !path.exists()
        {
            self.count_skipped("broken link");
        } else {
            self.failed.push(Failure { key: escape_path(path), cause: cause.to_string() });
        }
    }

    /// Replaces the inputs that lead to one file by a single input with all their keys.
    fn group_aliases(&mut self) {
        let mut index_by_identity = HashMap::new();
        for input in std::mem::take(&mut self.inputs) {
            let Some(file) = input.get_file() else { continue };
            let next_index = self.inputs.len();
            let index = *index_by_identity.entry(file.identity.clone()).or_insert(next_index);
            if index == next_index {
                self.inputs.push(input);
            } else {
                self.count_skipped("link to another input");
                self.inputs[index].aliases.push(input.key);
            }
        }
        for input in self.inputs.iter_mut().filter(|input| !input.aliases.is_empty()) {
            let best_key = input.list_keys().min_by_key(|key| rank_name(key, NameStatus::New));
            if let Some(best_key) = best_key.map(str::to_owned) {
                input.set_key(best_key);
            }
        }
        self.sort_inputs();
    }

    fn count_skipped(&mut self, kind: &str) {
        *self.skipped.entry(kind.to_owned()).or_default() += 1;
    }
}

/// macOS leaves such a file beside each one that it copies to a foreign disk or to a ZIP file.
fn is_macos_metadata(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"))
}

/// Returns the kind of entry that `path` is counted as, unless it is a model file.
fn classify_skipped_file(path: &Path) -> Option<String> {
    if is_macos_metadata(path) {
        return Some("macOS metadata".to_owned());
    }
    Format::from_path(path).is_none().then(|| match path.extension().map(OsStr::to_string_lossy) {
        Some(extension) => format!(".{extension}").to_lowercase(),
        None => "no extension".to_owned(),
    })
}
