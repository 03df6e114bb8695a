//! Keeping the user data under each hard link of a file after the links have diverged.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::input::Input;
use super::scan::Scan;
use super::survey::Survey;
use crate::archive::inheritance::PREVIOUS_FILES;
use crate::archive::rename::{Rename, rename_models};
use crate::archive::summary::{HARD_LINKS, read_hard_links};
use crate::codes::Attributes;
use crate::database::{Database, Snapshot, Transaction};
use crate::error::Result;
use crate::models::keys::key_to_path;

/// Bounds the size of [`HARD_LINKS`].
const MAX_LINK_COUNT: usize = 64;

/// An input without a model, whose path was a hard link to the file of the model `model_key`.
pub(super) struct DivergedLink<'a> {
    input: &'a Input,
    model_key: &'a str,
}

/// Records the scanned hard links of each input in its model.
pub(super) fn record_hard_links(database: &Database, inputs: &[Input]) -> Result<()> {
    if list_link_updates(&database.snapshot()?, inputs)?.is_empty() {
        return Ok(());
    }
    let mut transaction = database.write()?;
    for (key, links) in list_link_updates(transaction.base_snapshot(), inputs)? {
        transaction.update_attributes(key, |all| write_hard_links(all, &links))?;
    }
    transaction.commit()
}

fn list_link_updates<'a>(
    snapshot: &Snapshot,
    inputs: &'a [Input],
) -> Result<Vec<(&'a str, Vec<String>)>> {
    let mut updates = Vec::new();
    for input in inputs.iter().filter(|input| !input.aliases.is_empty()) {
        let Some(model) = snapshot.get(&input.key)? else { continue };
        let canonical_path = key_to_path(&input.key).canonicalize().ok();
        let old_links = read_hard_links(model.attributes());
        let keys: BTreeSet<_> = old_links.iter().chain(&input.aliases).collect();
        let links = keys.into_iter().filter(|key| {
            let path = key_to_path(key);
            !path.is_symlink() && path.canonicalize().is_ok_and(|path| Some(path) != canonical_path)
        });
        let links: Vec<_> = links.take(MAX_LINK_COUNT).cloned().collect();
        if links != old_links {
            updates.push((input.key.as_str(), links));
        }
    }
    Ok(updates)
}

fn write_hard_links(attributes: &mut Attributes, links: &[String]) {
    attributes.remove(HARD_LINKS);
    if !links.is_empty() {
        attributes.insert(HARD_LINKS.to_owned(), links.join("\0").into());
    }
}

pub(super) fn find_diverged_links<'a>(
    snapshot: &Snapshot,
    scan: &'a Scan,
    survey: &'a Survey,
) -> Result<Vec<DivergedLink<'a>>> {
    let scanned_models = survey.scanned_models.iter().flatten().map(|model| &model.summary);
    let models = scanned_models.chain(survey.unscanned_models.iter().map(|model| &model.summary));
    let mut model_key_by_link = HashMap::new();
    for model in models.filter(|model| model.has_user_data()) {
        model_key_by_link.extend(model.hard_links.iter().map(|link| (link.as_str(), &model.key)));
    }
    let mut links = Vec::new();
    for input in &scan.inputs {
        if let Some(&model_key) = input.list_keys().find_map(|key| model_key_by_link.get(key))
            && snapshot.get(&input.key)?.is_none()
        {
            links.push(DivergedLink { input, model_key });
        }
    }
    Ok(links)
}

/// Gives each of `links` a copy of its model.
pub(super) fn split_models(
    transaction: &mut Transaction,
    links: &[DivergedLink<'_>],
) -> Result<()> {
    for link in links {
        let model = transaction.base_snapshot().get_model(link.model_key)?;
        let rename = Rename { old_key: link.model_key.to_owned(), new_key: link.input.key.clone() };
        rename_models(transaction, &[rename])?;
        transaction.update_attributes(&link.input.key, |all| {
            all.remove(HARD_LINKS);
            all.remove(PREVIOUS_FILES);
        })?;
        transaction.copy(&model)?;
    }
    let split_keys: HashSet<_> = links.iter().flat_map(|link| link.input.list_keys()).collect();
    for link in links {
        transaction.update_attributes(link.model_key, |all| {
            let mut remaining = read_hard_links(all);
            remaining.retain(|key| !split_keys.contains(key.as_str()));
            write_hard_links(all, &remaining);
        })?;
    }
    Ok(())
}
