//! Pairing sources with targets, from the strongest evidence to the weakest.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::path::is_separator;

use super::candidates::{Candidates, Source, SourceKind, Target, TargetKind};
use super::directory_moves::{DirectoryMoves, MovedFile};
use crate::archive::index::backups::is_backup;
use crate::archive::index::directories::DirectoryStates;
use crate::archive::index::scan::Scan;
use crate::database::Snapshot;
use crate::error::Result;
use crate::models::keys::get_file_name;
use crate::models::metadata::{FileTimes, MIN_STAMP_AGE_NANOSECONDS};

/// The moves that were recognized.
pub(in crate::archive::index) struct Matching {
    /// For each source, the index of its target.
    pub target_indices: Vec<Option<usize>>,
    /// For each target, whether it has a source.
    pub has_source: Vec<bool>,
}

#[derive(Clone, Copy)]
struct Pair {
    source_index: usize,
    target_index: usize,
}

struct Matcher<'a> {
    candidates: &'a Candidates<'a>,
    matching: Matching,
}

pub(in crate::archive::index) fn match_moves(
    candidates: &Candidates<'_>,
    snapshot: &Snapshot,
    scan: &Scan,
    directories: &mut DirectoryStates,
) -> Result<Matching> {
    let matching = Matching {
        target_indices: vec![None; candidates.sources.len()],
        has_source: vec![false; candidates.targets.len()],
    };
    if candidates.sources.is_empty() {
        return Ok(matching);
    }
    log::debug!(
        "matching {} sources with {} targets",
        candidates.sources.len(),
        candidates.targets.len()
    );
    let mut matcher = Matcher { candidates, matching };
    matcher.match_by_inode();
    log::debug!("{} pairs after matching by inode", matcher.count_pairs());
    matcher.match_by_file_times();
    log::debug!("{} pairs after matching by file times", matcher.count_pairs());
    let tentative_pairs = matcher.match_by_hash_and_path();
    log::debug!("{} pairs after matching by hash and path", matcher.count_pairs());
    let moved_files = matcher.list_moved_files();
    let directory_moves = DirectoryMoves::infer(&moved_files, snapshot, scan, directories)?;
    for pair in tentative_pairs {
        matcher.remove(pair);
    }
    matcher.match_by_directory(&directory_moves, scan, directories);
    log::debug!("{} pairs after matching by directory", matcher.count_pairs());
    matcher.match_pruned_by_key(scan);
    matcher.unmatch_backups();
    Ok(matcher.matching)
}

impl<'a> Matcher<'a> {
    /// A rename within a file system keeps the inode, even if the file is edited in place later.
    fn match_by_inode(&mut self) {
        // A model of the file's current path is no source, or it would make the ID ambiguous.
        let sources = self.list_free_sources().filter(|(_, source)| !self.has_same_file(source));
        let sources = sources.filter_map(|(index, source)| {
            // Saving through a temporary file leaves the old inode with the other hard links.
            let is_reliable = source.is_vacated() || !source.model.inode.has_hard_links;
            let id = source.model.inode.get_persistent_id().filter(|_| is_reliable)?;
            Some((id, Some(index)))
        });
        let targets = self
            .list_free_targets()
            .filter_map(|(index, target)| Some((target.file.inode.get_persistent_id()?, index)));
        for pair in pair_unique(sources, targets) {
            self.add(pair);
        }
    }

    /// Returns whether the file at the path of `source` has the recorded inode and birth time: it
    /// was edited in place, or was indexed too soon after a change to get a stamp.
    fn has_same_file(&self, source: &Source<'_>) -> bool {
        let SourceKind::Replaced { target_index } = source.kind else { return false };
        let id = source.model.inode.get_persistent_id();
        id.is_some() && id == self.candidates.targets[target_index].file.inode.get_persistent_id()
    }

    /// For a model without an inode record: a renamed file has the same content and time of
    /// modification, existed before the model was recorded, and had a change of status after that.
    fn match_by_file_times(&mut self) {
        let sources = self.list_free_sources().filter_map(|(index, source)| {
            Some(((source.model.hash.as_str(), source.model.times?.modified), Some(index)))
        });
        let targets = self.list_free_targets().filter_map(|(index, target)| {
            Some(((target.hash.as_deref()?, get_times_on_arrival(target)?.modified), index))
        });
        for pair in pair_unique(sources, targets) {
            let source = &self.candidates.sources[pair.source_index];
            let target = &self.candidates.targets[pair.target_index];
            if let Some(recorded) = source.model.times
                && target
                    .file
                    .inode
                    .birth_time
                    .is_some_and(|time| i128::from(time) <= recorded.changed)
                && get_times_on_arrival(target).is_some_and(|times| {
                    times.changed > recorded.changed.saturating_add(MIN_STAMP_AGE_NANOSECONDS / 2)
                })
                && source.model.key != target.key
            {
                self.add(pair);
            }
        }
    }

    /// Pairs a source and a target of one hash if the last components of their paths, or the hash
    /// alone, single out the source among all models and the target among the unmatched files.
    ///
    /// Returns the pairs that hold only if their whole directory has moved.
    fn match_by_hash_and_path(&mut self) -> Vec<Pair> {
        let Candidates { sources, targets, stationary_models } = self.candidates;
        let source_hashes: HashSet<_> =
            sources.iter().map(|source| source.model.hash.as_str()).collect();
        let mut arrivals = Vec::new();
        for (index, target) in self.list_free_targets() {
            if let Some(hash) = target.hash.as_deref().filter(|hash| source_hashes.contains(hash))
                && target.get_kind() != TargetKind::Settled
            {
                arrivals.push((hash, target.key, index));
            }
        }
        let hashes: HashSet<_> = arrivals.iter().map(|&(hash, ..)| hash).collect();
        let inodes_without_birth_time: HashSet<_> = arrivals
            .iter()
            .map(|&(hash, _, index)| (hash, &targets[index].file.inode))
            .filter(|(_, record)| record.birth_time.is_none())
            .filter_map(|(hash, record)| Some((hash, record.inode?)))
            .collect();

        // Models without an index cannot move, but make the suffixes of their paths ambiguous.
        let mut models: Vec<_> = stationary_models.iter().map(|&model| (model, None)).collect();
        let settled_targets =
            targets.iter().filter(|target| target.get_kind() == TargetKind::Settled);
        models.extend(settled_targets.filter_map(|target| Some((target.model?, None))));
        for (index, source) in sources.iter().enumerate() {
            let SourceKind::Replaced { target_index } = source.kind else {
                if source.is_vacated() {
                    models.push((source.model, Some(index)));
                }
                continue;
            };
            // A file that was edited stays, even if a backup of its old content appears.
            let replacement = &targets[target_index];
            if replacement.get_kind() == TargetKind::Changed {
                let is_overwritten = self.matching.has_source[target_index]
                    && !self.has_same_file(source)
                    || replacement.hash.as_deref().is_some_and(|hash| source_hashes.contains(hash));
                // An inode number may be reused, so it only shows that the content has left.
                let is_renamed = source.model.inode.inode.is_some_and(|inode| {
                    !source.model.inode.has_hard_links
                        && inodes_without_birth_time.contains(&(source.model.hash.as_str(), inode))
                });
                let is_displaced = is_overwritten || is_renamed;
                models.push((source.model, is_displaced.then_some(index)));
            }
        }
        models.retain(|(model, _)| hashes.contains(model.hash.as_str()));

        let depths = arrivals.iter().map(|(_, key, _)| key.matches(is_separator).count());
        let mut tentative_pairs = Vec::new();
        for depth in (0..=depths.max().unwrap_or(0)).rev() {
            let departures = models.iter().filter_map(|&(model, index)| {
                let free_index =
                    index.filter(|&index| self.matching.target_indices[index].is_none());
                Some(((model.hash.as_str(), get_suffix(&model.key, depth)?), free_index))
            });
            let free_arrivals = arrivals.iter().filter(|entry| !self.matching.has_source[entry.2]);
            let free_arrivals = free_arrivals
                .filter_map(|&(hash, key, index)| Some(((hash, get_suffix(key, depth)?), index)));
            for pair in pair_unique(departures, free_arrivals) {
                let source_kind = sources[pair.source_index].kind;
                if depth == 0 && source_kind == SourceKind::Pruned {
                    continue;
                }
                self.add(pair);
                if source_kind == SourceKind::Offline
                    || targets[pair.target_index].get_kind() == TargetKind::UnknownOrigin
                {
                    tentative_pairs.push(pair);
                }
            }
        }
        tentative_pairs
    }

    /// Returns the matched files that kept their names.
    fn list_moved_files(&self) -> Vec<MovedFile<'a>> {
        let pairs = self.candidates.sources.iter().zip(&self.matching.target_indices);
        let moved_files = pairs.filter_map(|(source, &target_index)| {
            let old_key = source.model.key.as_str();
            let new_key = self.candidates.targets[target_index?].key;
            let has_same_name = get_file_name(old_key) == get_file_name(new_key);
            (source.is_vacated() && has_same_name).then_some(MovedFile { old_key, new_key })
        });
        moved_files.collect()
    }

    /// Within a directory that has moved, the relative path identifies a file, edited or not.
    fn match_by_directory(
        &mut self,
        directory_moves: &DirectoryMoves,
        scan: &Scan,
        directories: &mut DirectoryStates,
    ) {
        let sources = self.list_free_sources().filter(|(_, source)| source.is_vacated());
        let sources = sources.filter_map(|(index, source)| {
            let destination = directory_moves.find_destination(&source.model.key, directories)?;
            let target_index = scan.find_input(&destination.key)?;
            let is_supported = match self.candidates.targets[target_index].get_kind() {
                TargetKind::New => true,
                // One identical file is no evidence: it may have been there all along.
                TargetKind::UnknownOrigin => destination.support_count > 1,
                TargetKind::Changed | TargetKind::Settled => false,
            };
            is_supported.then_some((target_index, Some(index)))
        });
        let targets = self.list_free_targets().map(|(index, _)| (index, index));
        for pair in pair_unique(sources, targets) {
            self.add(pair);
        }
    }

    /// A file at the path of a pruned model is a new version of it, as it is without pruning.
    fn match_pruned_by_key(&mut self, scan: &Scan) {
        let sources = self.list_free_sources().filter(|(_, s)| s.kind == SourceKind::Pruned);
        let sources = sources
            .filter_map(|(index, source)| Some((scan.find_input(&source.model.key)?, Some(index))));
        let targets = self.list_free_targets().filter(|(_, t)| t.get_kind() == TargetKind::New);
        for pair in pair_unique(sources, targets.map(|(index, _)| (index, index))) {
            self.add(pair);
        }
    }

    /// A model whose file became a backup stays with the new version at its path, unless that is
    /// another model's file with user data of its own.
    fn unmatch_backups(&mut self) {
        let Candidates { sources, targets, .. } = self.candidates;
        let pairs = self.matching.target_indices.iter().enumerate();
        let pairs: Vec<_> = pairs
            .filter(|&(source_index, _)| sources[source_index].model.has_user_data())
            .filter_map(|(source_index, &index)| Some(Pair { source_index, target_index: index? }))
            .collect();
        let new_keys: HashSet<_> =
            pairs.iter().map(|pair| targets[pair.target_index].key).collect();
        for pair in pairs {
            let source = &sources[pair.source_index];
            let target = &targets[pair.target_index];
            if !source.is_vacated()
                && !new_keys.contains(source.model.key.as_str())
                && is_backup(&source.model.key, target.key, &target.file.inode)
            {
                self.remove(pair);
            }
        }
    }

    fn remove(&mut self, pair: Pair) {
        self.matching.target_indices[pair.source_index] = None;
        self.matching.has_source[pair.target_index] = false;
    }

    fn list_free_sources(&self) -> impl Iterator<Item = (usize, &'a Source<'a>)> {
        let sources = self.candidates.sources.iter().enumerate();
        sources.filter(|&(index, _)| self.matching.target_indices[index].is_none())
    }

    fn list_free_targets(&self) -> impl Iterator<Item = (usize, &'a Target<'a>)> {
        let targets = self.candidates.targets.iter().enumerate();
        targets.filter(|&(index, _)| !self.matching.has_source[index])
    }

    fn count_pairs(&self) -> usize {
        self.matching.target_indices.iter().flatten().count()
    }

    fn add(&mut self, pair: Pair) {
        debug_assert!(self.matching.target_indices[pair.source_index].is_none());
        debug_assert!(!self.matching.has_source[pair.target_index]);
        self.matching.target_indices[pair.source_index] = Some(pair.target_index);
        self.matching.has_source[pair.target_index] = true;
    }
}

/// Returns the times that the file of `target` had when it was first seen at its path.
fn get_times_on_arrival(target: &Target<'_>) -> Option<FileTimes> {
    match target.get_kind() {
        TargetKind::New | TargetKind::Changed => target.file.times,
        TargetKind::UnknownOrigin | TargetKind::Settled => target.model?.times,
    }
}

/// Returns the last `depth` components of `key`, if it has more than that.
fn get_suffix(key: &str, depth: usize) -> Option<&str> {
    let Some(skipped_count) = depth.checked_sub(1) else { return Some("") };
    let (start, _) = key.rmatch_indices(is_separator).nth(skipped_count)?;
    Some(&key[start..])
}

/// Pairs the source and the target of each key that exactly one source and one target have. A
/// source without an index counts, but is never paired.
fn pair_unique<K: Eq + Hash>(
    sources: impl Iterator<Item = (K, Option<usize>)>,
    targets: impl Iterator<Item = (K, usize)>,
) -> Vec<Pair> {
    let mut source_indices = HashMap::new();
    for (key, index) in sources {
        source_indices.entry(key).and_modify(|unique| *unique = None).or_insert(index);
    }
    let mut target_indices = HashMap::new();
    for (key, index) in targets {
        if let Some(&Some(source_index)) = source_indices.get(&key) {
            let entry = target_indices.entry(source_index);
            entry.and_modify(|unique| *unique = None).or_insert(Some(index));
        }
    }
    let pairs = target_indices.into_iter().filter_map(|(source_index, target_index)| {
        Some(Pair { source_index, target_index: target_index? })
    });
    pairs.collect()
}
