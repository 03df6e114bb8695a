//! Copying the models of shards into an archive.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::channels::adopt_channels;
use super::components::{
    ComponentWriter, remove_unused_components, write_assembly, write_single_part,
};
use super::handle::Archive;
use super::inheritance::inherit_user_data;
use super::origins::PossibleOrigins;
use super::summary::ModelSummary;
use super::user_data::{Content, UserData, is_derived_blob};
use crate::components::{INSTANCE_COUNT, read_assembly};
use crate::database::{Model, Snapshot, StoredModel, Transaction};
use crate::error::{Error, Result};
use crate::models::details::{copy_measures, lacks_measures};
use crate::models::file_status::is_missing;
use crate::models::keys::path_to_key;
use crate::models::metadata::HASH;

impl Archive {
    /// Copies every model of `shards` in one commit, creating the archive if there is none, and
    /// returns how many. All must share one codebook.
    ///
    /// A later shard's model replaces an earlier one of its key. A model that is already in this
    /// archive takes the shard's geometry, and keeps its own attributes and regions.
    pub fn merge(&self, shards: &[Snapshot]) -> Result<usize> {
        self.merge_selected(shards, &|_| true)
    }

    /// [`Archive::merge`] for only those models of `shards` that `keys` name, by key or by path.
    pub fn merge_keys(&self, shards: &[Snapshot], keys: &[impl AsRef<str>]) -> Result<usize> {
        let keys = keys.iter().map(|name| resolve_shard_key(shards, name.as_ref()));
        let keys = keys.collect::<Result<HashSet<_>>>()?;
        self.merge_selected(shards, &|key| keys.contains(key))
    }

    fn merge_selected(
        &self,
        shards: &[Snapshot],
        is_selected: &dyn Fn(&str) -> bool,
    ) -> Result<usize> {
        let mut model_count = 0;
        let mut shard_by_key = BTreeMap::new();
        for shard in shards {
            for key in shard.keys()?.into_iter().filter(|key| is_selected(key)) {
                shard_by_key.insert(key, shard);
                model_count += 1;
            }
        }
        match (self.open_if_exists()?, shards.first()) {
            (Some(database), _) => {
                let mut transaction = database.write()?;
                check_codebooks(transaction.base_snapshot(), shards)?;
                merge_models(self, &mut transaction, &shard_by_key)?;
                transaction.commit()?;
                remove_unused_components(database)?;
            }
            (None, None) => return Err(Error::invalid("shards", "there are none")),
            (None, Some(first)) => {
                check_codebooks(first, shards)?;
                self.create_database(|transaction| {
                    transaction.update_properties(|all| all.clone_from(first.properties()))?;
                    adopt_channels(transaction, first)?;
                    merge_models(self, transaction, &shard_by_key)
                })?;
            }
        }
        Ok(model_count)
    }
}

/// Returns the key of the model that `name`, a key or a path, names in any of `shards`.
fn resolve_shard_key(shards: &[Snapshot], name: &str) -> Result<String> {
    for key in [name.to_owned(), path_to_key(Path::new(name))?] {
        for shard in shards {
            if shard.get(&key)?.is_some() {
                return Ok(key);
            }
        }
    }
    Err(Error::not_found("model", name))
}

fn check_codebooks(expected: &Snapshot, shards: &[Snapshot]) -> Result<()> {
    for channel in shards.iter().flat_map(Snapshot::channels) {
        if !expected.channel(channel.name()).is_ok_and(|stored| stored.shares_codes_with(channel)) {
            return Err(Error::CodebookMismatch { channel: channel.name().into() });
        }
    }
    Ok(())
}

fn merge_models(
    archive: &Archive,
    transaction: &mut Transaction,
    shard_by_key: &BTreeMap<&str, &Snapshot>,
) -> Result<()> {
    let destination = transaction.base_snapshot().clone();
    let origins = collect_possible_origins(&destination)?;
    let mut component_writer = ComponentWriter::new(archive);
    for (&key, shard) in shard_by_key {
        let model = shard.get_model(key)?;
        let old_model = destination.get(key)?;
        // A shard that has not been upgraded does not undo the upgrade of this archive.
        let same_model =
            old_model.as_ref().filter(|old| Content::compare(old, &model) == Content::Same);
        let assembly = match read_assembly(&model)? {
            Some(assembly) => {
                Some(component_writer.import_assembly(transaction, shard, assembly)?)
            }
            None => same_model.map(read_assembly).transpose()?.flatten(),
        };
        let is_examined = same_model.is_some_and(|old| {
            [old, &model].iter().any(|either| either.attributes().contains_key(INSTANCE_COUNT))
        });
        match old_model {
            // Without a hash it holds an application's own codes, and all of it is replaced.
            Some(old_model) if old_model.attributes().contains_key(HASH) => {
                update_model(transaction, &old_model, &model)?;
            }
            Some(_) => transaction.copy(&model)?,
            None => {
                transaction.copy(&model)?;
                transaction.update_attributes(key, |all| origins.mark_new_model(key, all))?;
            }
        }
        if let Some(assembly) = assembly {
            write_assembly(transaction, key, &assembly)?;
        } else if is_examined {
            write_single_part(transaction, key)?;
        }
    }
    Ok(())
}

fn collect_possible_origins(snapshot: &Snapshot) -> Result<PossibleOrigins> {
    let mut origins = PossibleOrigins::default();
    for model in snapshot.models() {
        let model = model?;
        match ModelSummary::read(&model)?.filter(ModelSummary::has_user_data) {
            Some(summary) if is_missing(&model) => origins.add_missing(&summary),
            Some(summary) => origins.add_existing(&summary),
            None => {}
        }
    }
    Ok(origins)
}

/// Gives `old_model` the geometry of `new_model`, and the user data that it does not have yet.
fn update_model(
    transaction: &mut Transaction,
    old_model: &StoredModel,
    new_model: &StoredModel,
) -> Result<()> {
    let old_data = UserData::read(old_model)?;
    let content = Content::compare(old_model, new_model);
    if old_data.count_entries() == 0 {
        transaction.copy(new_model)?;
        return add_derived_data(transaction, new_model, old_model, content);
    }
    let has_same_channels = old_model.channels().eq(new_model.channels());
    if content == Content::Different || !has_same_channels {
        let mut replacement = Model::new().with_attributes(new_model.attributes().clone());
        for (channel, _) in new_model.channels() {
            let codes = new_model.read_features(channel.name())?;
            replacement = replacement.with_codes(channel.name(), codes);
        }
        for name in new_model.blob_names() {
            replacement = replacement.with_blob(name, new_model.blob(name)?.unwrap_or_default());
        }
        transaction.put(old_model.key(), inherit_user_data(replacement, old_model)?)?;
        add_derived_data(transaction, new_model, old_model, content)?;
    } else {
        add_derived_data(transaction, old_model, new_model, content)?;
    }
    let mut new_data = UserData::read(new_model)?;
    new_data.subtract(&old_data);
    new_data.add_to(transaction, old_model.key())
}

/// Gives the model that has the blobs of `kept` the derived data that only `discarded` has, so that
/// a merge does not undo an upgrade of either side.
fn add_derived_data(
    transaction: &mut Transaction,
    kept: &StoredModel,
    discarded: &StoredModel,
    content: Content,
) -> Result<()> {
    if content == Content::Different {
        return Ok(());
    }
    for name in discarded.blob_names().filter(|name| is_derived_blob(name)) {
        if kept.get_blob_size(name).is_none() {
            transaction.put_blob(kept.key(), name, &discarded.blob(name)?.unwrap_or_default())?;
        }
    }
    if lacks_measures(kept) && !lacks_measures(discarded) {
        transaction
            .update_attributes(kept.key(), |attributes| copy_measures(discarded, attributes))?;
    }
    Ok(())
}
