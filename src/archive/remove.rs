//! Removing models by key, file or directory.

use std::collections::HashSet;
use std::path::Path;

use super::components::remove_unused_components;
use super::handle::Archive;
use super::lookup::ModelResolver;
use super::tombstones::{read_tombstones, write_tombstones};
use crate::error::Result;
use crate::models::keys::{escape_path, key_to_path, normalize_path};

impl Archive {
    /// Removes models with their attributes and regions, in one commit. Each of `names` is a key,
    /// a path to a model's file, or a directory, which need not exist, and means all models below.
    ///
    /// Returns the number of removed models, and the names that match none.
    pub fn remove(&self, names: &[impl AsRef<Path>]) -> Result<(usize, Vec<String>)> {
        let mut transaction = self.database()?.write()?;
        let snapshot = transaction.base_snapshot().clone();
        let resolver = ModelResolver::new(&snapshot);
        let mut removed_count = 0;
        let mut unmatched_paths = Vec::new();
        let mut paths = HashSet::new();
        for name in names {
            let path = normalize_path(name.as_ref())?;
            let entries = resolver.resolve(name.as_ref())?;
            for entry in &entries {
                removed_count += usize::from(transaction.remove(&entry.key)?);
            }
            if entries.is_empty() {
                unmatched_paths.push(path.clone());
            }
            paths.insert(path);
        }

        let mut pruned_paths = HashSet::new();
        let mut tombstones = read_tombstones(&snapshot)?;
        tombstones.retain(|tombstone| {
            let path = key_to_path(&tombstone.model.key);
            let named_paths: Vec<_> = path.ancestors().filter_map(|path| paths.get(path)).collect();
            pruned_paths.extend(named_paths.iter().copied());
            named_paths.is_empty()
        });
        if !pruned_paths.is_empty() {
            write_tombstones(&mut transaction, &tombstones, &[])?;
        }
        transaction.commit()?;
        remove_unused_components(self.database()?)?;
        let unknown_paths = unmatched_paths.iter().filter(|path| !pruned_paths.contains(path));
        Ok((removed_count, unknown_paths.map(|path| escape_path(path)).collect()))
    }
}
