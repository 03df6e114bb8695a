//! Missing models whose user data may belong to an existing file, though to none for certain.

use std::collections::HashMap;

use super::candidates::{Candidates, SourceKind, Target, TargetKind};
use super::matching::Matching;
use crate::archive::failure::Failure;
use crate::archive::user_data::UserData;
use crate::database::Snapshot;
use crate::error::Result;
use crate::models::keys::get_file_name;

/// What a target may share with a source.
#[derive(PartialEq, Eq, Hash)]
enum Trait<'a> {
    Hash(&'a str),
    FileName(&'a str),
}

/// Returns the key of each such model, with a file that may be its own.
pub(in crate::archive::index) fn find_unresolved_sources(
    candidates: &Candidates<'_>,
    matching: &Matching,
    snapshot: &Snapshot,
) -> Result<Vec<Failure>> {
    let sources = candidates.sources.iter().zip(&matching.target_indices);
    let sources: Vec<_> = sources
        .filter(|(source, target_index)| {
            let is_missing = matches!(source.kind, SourceKind::Missing | SourceKind::Offline);
            is_missing && target_index.is_none() && source.model.has_user_data()
        })
        .map(|(source, _)| source.model)
        .collect();
    if sources.is_empty() {
        return Ok(Vec::new());
    }

    // Of the targets that share a trait, the one with the least user data is the most likely.
    let count_entries = |target: &Target<'_>| target.model.map_or(0, |m| m.user_entry_count);
    let mut target_by_trait = HashMap::new();
    for (target, _) in candidates.targets.iter().zip(&matching.has_source).filter(|pair| !pair.1) {
        for shared_trait in list_traits(target) {
            let best = target_by_trait.entry(shared_trait).or_insert(target);
            if count_entries(target) < count_entries(best) {
                *best = target;
            }
        }
    }

    let mut unresolved = Vec::new();
    for source in sources {
        let source_data = UserData::read(&snapshot.get_model(&source.key)?)?;
        let traits = [Trait::Hash(&source.hash), Trait::FileName(get_file_name(&source.key))];
        for target in traits.iter().filter_map(|shared_trait| target_by_trait.get(shared_trait)) {
            if let Some(model) = target.model.filter(|_| target.get_kind() != TargetKind::Changed)
                && UserData::read(&snapshot.get_model(&model.key)?)?.supersedes(&source_data)
            {
                continue;
            }
            let cause = format!(
                "its file is missing, and its attributes and regions may belong to {}; \
                 `relocate` or `remove` it",
                target.key
            );
            unresolved.push(Failure { key: source.key.clone(), cause });
            break;
        }
    }
    Ok(unresolved)
}

fn list_traits<'a>(target: &'a Target<'_>) -> Vec<Trait<'a>> {
    let kind = target.get_kind();
    let possible_origin = target.model.and_then(|model| model.possible_origin.as_deref());
    let mut traits = Vec::from_iter(possible_origin.map(Trait::Hash));
    if kind != TargetKind::Settled {
        traits.extend(target.hash.as_deref().map(Trait::Hash));
    }
    if kind == TargetKind::New || possible_origin.is_some() {
        traits.push(Trait::FileName(get_file_name(target.key)));
    }
    traits
}
