//! Inferring from moved files that a whole directory has moved, as in a remount.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::is_separator;

use crate::archive::index::directories::{DirectoryState, DirectoryStates};
use crate::archive::index::scan::Scan;
use crate::database::Snapshot;
use crate::error::Result;
use crate::models::keys::{get_file_name, key_to_path};

pub(super) struct MovedFile<'a> {
    pub old_key: &'a str,
    pub new_key: &'a str,
}

/// Key prefixes, each ending with a separator, by the prefix that they replace.
pub(super) struct DirectoryMoves {
    destinations: HashMap<String, Destination>,
}

pub(super) struct Destination {
    pub key: String,
    /// The number of moved files that show the directory's move.
    pub support_count: usize,
}

impl DirectoryMoves {
    /// A directory has moved if most of the files that would be found at its destination were.
    pub fn infer(
        moved_files: &[MovedFile<'_>],
        snapshot: &Snapshot,
        scan: &Scan,
        directories: &mut DirectoryStates,
    ) -> Result<Self> {
        let mut support_counts = BTreeMap::<_, usize>::new();
        for file in moved_files.iter().filter(|file| has_lost_directory(file.old_key, directories))
        {
            for prefixes in BTreeSet::from([file.strip_file_name(), file.strip_common_suffix()]) {
                *support_counts.entry(prefixes).or_default() += 1;
            }
        }
        let mut destinations = HashMap::<String, Destination>::new();
        for ((old_prefix, new_prefix), support_count) in support_counts {
            if destinations.get(old_prefix).is_none_or(|best| best.support_count < support_count) {
                let destination = Destination { key: new_prefix.to_owned(), support_count };
                destinations.insert(old_prefix.to_owned(), destination);
            }
        }
        let keys = if destinations.is_empty() { Vec::new() } else { snapshot.keys()? };
        destinations.retain(|old_prefix, destination| {
            let start = keys.partition_point(|&key| key < old_prefix.as_str());
            let old_keys = keys[start..].iter().take_while(|key| key.starts_with(old_prefix));
            let expected_keys = old_keys.filter(|old_key| {
                let new_key = format!("{}{}", destination.key, &old_key[old_prefix.len()..]);
                scan.is_in_scope(&key_to_path(&new_key)) && has_lost_directory(old_key, directories)
            });
            2 * destination.support_count > expected_keys.count()
        });
        Ok(Self { destinations })
    }

    /// Returns where the file `old_key` is, if its directory has moved.
    pub fn find_destination(
        &self,
        old_key: &str,
        directories: &mut DirectoryStates,
    ) -> Option<Destination> {
        let mut destinations = old_key.rmatch_indices(is_separator).filter_map(|(index, _)| {
            let (old_prefix, relative_path) = old_key.split_at(index + 1);
            let Destination { key, support_count } = self.destinations.get(old_prefix)?;
            Some(Destination {
                key: format!("{key}{relative_path}"),
                support_count: *support_count,
            })
        });
        // The innermost directory decides, and outer ones that agree with it add their support.
        let mut destination = destinations.next()?;
        for outer in destinations {
            if outer.key == destination.key {
                destination.support_count = destination.support_count.max(outer.support_count);
            }
        }
        has_lost_directory(old_key, directories).then_some(destination)
    }
}

impl<'a> MovedFile<'a> {
    /// Returns the old and the new directory.
    fn strip_file_name(&self) -> (&'a str, &'a str) {
        self.strip_suffix(get_file_name(self.old_key).len())
    }

    fn strip_suffix(&self, length: usize) -> (&'a str, &'a str) {
        (&self.old_key[..self.old_key.len() - length], &self.new_key[..self.new_key.len() - length])
    }

    /// Returns the old and the new key without the components that both end with.
    fn strip_common_suffix(&self) -> (&'a str, &'a str) {
        let old_components = self.old_key.split_inclusive(is_separator).skip(1);
        let new_components = self.new_key.split_inclusive(is_separator).skip(1);
        let old_components: Vec<_> = old_components.collect();
        let new_components: Vec<_> = new_components.collect();
        let pairs = old_components.iter().rev().zip(new_components.iter().rev());
        let common_components = pairs.take_while(|(old, new)| old == new);
        self.strip_suffix(common_components.map(|(old, _)| old.len()).sum())
    }
}

fn has_lost_directory(key: &str, directories: &mut DirectoryStates) -> bool {
    directories.get_parent_state(&key_to_path(key)) != DirectoryState::Online
}
