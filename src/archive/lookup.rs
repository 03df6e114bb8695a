//! Finding stored models from any path to their files or directories.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::database::{Snapshot, StoredModel};
use crate::error::{Error, Result};
use crate::mesh::read_metadata;
use crate::mesh::zip_file::has_zip_extension;
use crate::models::file_identity::{FileIdentity, FileIndex, InodeRecord};
use crate::models::keys::{
    canonicalize_path, escape_path, key_to_path, normalize_path, path_to_key,
};
use crate::models::metadata::{BYTES, INODE, PATH};
use crate::search::{Comparison, Filter};

/// Returns the model whose key is `name`, or whose file `name` leads to.
pub(super) fn find_model(snapshot: &Snapshot, name: &Path) -> Result<StoredModel> {
    if let Some(model) = get_by_key_or_path(snapshot, name)? {
        return Ok(model);
    }
    // The stored key may itself be a link, a hard link or another spelling.
    if let Ok(metadata) = read_metadata(name)
        && metadata.is_file()
    {
        let same_size = Filter::compare(BYTES, Comparison::Equal, metadata.len() as f64);
        let inode = InodeRecord::new(name, &metadata).inode;
        let same_inode =
            inode.map(|inode| Filter::compare(INODE, Comparison::Equal, inode.to_string()));
        let filter = Filter::any([same_size].into_iter().chain(same_inode))?;
        let files = FileIndex::new(&snapshot.keys_where(Some(&filter))?);
        if let Some(key) = files.get_key(&FileIdentity::new(name, &metadata)) {
            return snapshot.get_model(key);
        }
    }
    Err(Error::not_found("model", &path_to_key(name)?))
}

fn get_by_key_or_path(snapshot: &Snapshot, name: &Path) -> Result<Option<StoredModel>> {
    if let Some(key) = name.to_str()
        && let Some(model) = snapshot.get(key)?
    {
        return Ok(Some(model));
    }
    let path = normalize_path(name)?;
    match snapshot.get(&escape_path(&path))? {
        Some(model) => Ok(Some(model)),
        None => snapshot.get(&escape_path(&resolve_links(&path))),
    }
}

/// Resolves the symbolic links in the longest part of `path` that exists.
pub(super) fn resolve_links(path: &Path) -> PathBuf {
    let resolved = path.ancestors().find_map(|ancestor| {
        let mut resolved = canonicalize_path(ancestor).ok()?;
        resolved.extend(path.strip_prefix(ancestor).ok()?);
        Some(resolved)
    });
    resolved.unwrap_or_else(|| path.to_owned())
}

/// Lists the keys below a directory, whichever symbolic links the two paths go through.
pub(super) struct DirectoryIndex<'a> {
    /// Sorted. Each key is there as it is spelled, and with its directory's links resolved.
    entries: Vec<(PathBuf, &'a str)>,
}

/// A key, and the path of its file relative to a directory.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DirectoryEntry {
    pub key: String,
    pub relative_path: PathBuf,
}

impl<'a> DirectoryIndex<'a> {
    pub fn new(keys: &[&'a str]) -> Self {
        let mut resolved_directories = HashMap::new();
        let mut entries = Vec::new();
        for &key in keys {
            let path = key_to_path(key);
            let Some(directory) = path.parent().filter(|_| path.is_absolute()) else { continue };
            let resolved_directory: &PathBuf = resolved_directories
                .entry(directory.to_owned())
                .or_insert_with(|| resolve_links(directory));
            if resolved_directory != directory {
                entries.push((resolved_directory.join(path.file_name().unwrap_or_default()), key));
            }
            entries.push((path, key));
        }
        entries.sort();
        Self { entries }
    }

    /// Returns the keys at or below the absolute path `directory`, in order.
    pub fn list(&self, directory: &Path) -> Vec<DirectoryEntry> {
        let mut matches = Vec::new();
        for prefix in [directory, &resolve_links(directory)] {
            let start = self.entries.partition_point(|(path, _)| path.as_path() < prefix);
            matches.extend(self.entries[start..].iter().map_while(|(path, key)| {
                let relative_path = path.strip_prefix(prefix).ok()?.to_owned();
                Some(DirectoryEntry { key: (*key).to_owned(), relative_path })
            }));
        }
        matches.sort();
        matches.dedup_by(|a, b| a.key == b.key);
        matches
    }
}

/// Resolves many names of models and directories, reading each file's metadata at most once.
pub(super) struct ModelResolver<'a> {
    snapshot: &'a Snapshot,
    /// The keys of the models that came from files.
    file_keys: OnceCell<Vec<&'a str>>,
    files: OnceCell<FileIndex<'a>>,
    directories: OnceCell<DirectoryIndex<'a>>,
}

impl<'a> ModelResolver<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self {
            snapshot,
            file_keys: OnceCell::new(),
            files: OnceCell::new(),
            directories: OnceCell::new(),
        }
    }

    /// Returns the key of the model that `name` denotes: a key, or any path to its file.
    pub fn find_key(&self, name: &Path) -> Result<Option<String>> {
        if let Some(model) = get_by_key_or_path(self.snapshot, name)? {
            return Ok(Some(model.key().to_owned()));
        }
        let Some(identity) = FileIdentity::read(name) else { return Ok(None) };
        let file_keys = self.get_file_keys()?;
        let files = self.files.get_or_init(|| FileIndex::new(file_keys));
        Ok(files.get_key(&identity).map(str::to_owned))
    }

    /// Returns the model that `name` denotes, or else every model in the directory or ZIP file `name`.
    pub fn resolve(&self, name: &Path) -> Result<Vec<DirectoryEntry>> {
        if let Some(key) = self.find_key(name)? {
            return Ok(vec![DirectoryEntry { key, relative_path: PathBuf::new() }]);
        }
        if name.is_file() && !has_zip_extension(name) {
            return Ok(Vec::new());
        }
        let file_keys = self.get_file_keys()?;
        let directories = self.directories.get_or_init(|| DirectoryIndex::new(file_keys));
        Ok(directories.list(&normalize_path(name)?))
    }

    fn get_file_keys(&self) -> Result<&[&'a str]> {
        if let Some(keys) = self.file_keys.get() {
            return Ok(keys);
        }
        let keys = self.snapshot.keys_where(Some(&Filter::has(PATH)))?;
        Ok(self.file_keys.get_or_init(|| keys))
    }
}
