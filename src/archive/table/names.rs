//! Finding the model that a table's cell names.

use std::path::Path;
use std::sync::OnceLock;

use crate::database::Snapshot;
use crate::error::{Error, Result};
use crate::models::file_identity::{FileIdentity, FileIndex};
use crate::models::keys::path_to_key;

/// Finds models by key, by a path from the table's directory, or by the end of their path.
pub(in crate::archive) struct Names<'a> {
    keys: Vec<&'a str>,
    exact_suffixes: SuffixIndex<'a>,
    /// Built on first use, as are `files`.
    lowercase_suffixes: OnceLock<SuffixIndex<'a>>,
    files: OnceLock<FileIndex<'a>>,
    table_directory: &'a Path,
}

impl<'a> Names<'a> {
    pub fn new(snapshot: &'a Snapshot, table: &'a Path) -> Result<Self> {
        let keys = snapshot.keys()?;
        Ok(Self {
            exact_suffixes: SuffixIndex::new(&keys, str::to_owned),
            lowercase_suffixes: OnceLock::new(),
            files: OnceLock::new(),
            table_directory: table.parent().unwrap_or(Path::new("")),
            keys,
        })
    }

    /// Returns the models that `name` may mean: at most two, which shows that it is ambiguous.
    pub fn candidates(&self, name: &str) -> Vec<&'a str> {
        let suffix = name.replace('\\', "/");
        let path = self.table_directory.join(&suffix);
        if let Some(key) = self.get_key(name).or_else(|| self.get_key_of_file(&path)) {
            return vec![key];
        }
        let suffix = suffix.trim_start_matches("./");
        let exact_matches = self.exact_suffixes.find_keys(suffix);
        if !exact_matches.is_empty() {
            return exact_matches;
        }
        // Letter case counts only where it tells two models apart.
        let lowercase_suffixes =
            self.lowercase_suffixes.get_or_init(|| SuffixIndex::new(&self.keys, str::to_lowercase));
        lowercase_suffixes.find_keys(&suffix.to_lowercase())
    }

    /// Returns the one model that `name` means, if there is any.
    pub fn find(&self, name: &str) -> Result<Option<&'a str>> {
        match self.candidates(name)[..] {
            [first, second, ..] => {
                let cause =
                    format!("{name:?} may mean {first:?} or {second:?}; give more of its path");
                Err(Error::invalid("table", cause))
            }
            ref keys => Ok(keys.first().copied()),
        }
    }

    fn get_key(&self, key: &str) -> Option<&'a str> {
        self.keys.binary_search(&key).ok().map(|index| self.keys[index])
    }

    fn get_key_of_file(&self, path: &Path) -> Option<&'a str> {
        self.get_key(&path_to_key(path).ok()?).or_else(|| {
            let identity = FileIdentity::read(path)?;
            self.files.get_or_init(|| FileIndex::new(&self.keys)).get_key(&identity)
        })
    }
}

/// The keys, with and without their extensions, sorted from the last byte to the first. Those that
/// share a suffix are adjacent.
struct SuffixIndex<'a> {
    entries: Vec<(Vec<u8>, &'a str)>,
}

impl<'a> SuffixIndex<'a> {
    fn new(keys: &[&'a str], normalize: fn(&str) -> String) -> Self {
        let mut entries = Vec::with_capacity(2 * keys.len());
        for &key in keys {
            let path = normalize(key).replace('\\', "/");
            entries.push((reverse_path(&path), key));
            if let Some((stem, extension)) = path.rsplit_once('.')
                && !extension.contains('/')
            {
                entries.push((reverse_path(stem), key));
            }
        }
        entries.sort_unstable();
        Self { entries }
    }

    /// Returns up to two keys whose last components are those of `suffix`.
    fn find_keys(&self, suffix: &str) -> Vec<&'a str> {
        let prefix = reverse_path(suffix);
        let start = self.entries.partition_point(|(reversed, _)| *reversed < prefix);
        let matches = self.entries[start..].iter().take(2);
        let matches = matches.filter(|(reversed, _)| reversed.starts_with(&prefix));
        matches.map(|&(_, key)| key).collect()
    }
}

/// Returns the bytes of `path` in reverse, then a separator, so that only whole components match.
fn reverse_path(path: &str) -> Vec<u8> {
    path.bytes().rev().chain([b'/']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn suffix_lookup_agrees_with_a_linear_scan() {
        let mut random = Random::new(4);
        let mut generate_path = || {
            let names = ["a", "ba", "a.obj", "a.b", "a.b.obj"];
            let components =
                (0..=random.next_below(3)).map(|_| names[random.next_below(names.len())]);
            components.collect::<Vec<_>>().join("/")
        };
        let keys = std::collections::BTreeSet::from_iter((0..40).map(|_| generate_path()));
        let keys: Vec<_> = keys.iter().map(String::as_str).collect();
        let index = SuffixIndex::new(&keys, str::to_owned);
        for suffix in (0..300).map(|_| generate_path()) {
            let mut expected = keys.clone();
            expected.retain(|key| {
                let path = Path::new(key);
                path.ends_with(&suffix) || path.with_extension("").ends_with(&suffix)
            });
            let actual = index.find_keys(&suffix);
            assert_eq!(actual.len(), expected.len().min(2), "{suffix}");
            assert!(actual.iter().all(|key| expected.contains(key)), "{suffix}");
        }
    }
}
