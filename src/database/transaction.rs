//! Atomic changes to a database.

use std::fmt;
use std::sync::Arc;

use super::model::Model;
use super::record_writer::{check_codes, write_codes};
use super::snapshot::Snapshot;
use super::stored::StoredModel;
use crate::codes::{Attributes, Channel, Encoded, Region, check_attributes, check_key, check_name};
use crate::error::{Error, Result};
use crate::storage::{
    ChannelId, Extent, FileKind, MergeMode, PendingCommit, Record, RegionEntry, Scope, Writer,
};
use crate::storage::{pack_histogram, pack_region};

/// Each search of a model's regions reads its list of them.
const MAX_REGIONS: usize = 1 << 16;
const MAX_BLOBS: usize = 1 << 10;

/// A stale region is stored without a histogram, and is not searched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RegionStatus {
    Current,
    Stale,
}

/// The one writer's changes. Nothing is visible or durable before [`Transaction::commit`], and
/// dropping it changes nothing. It spills to disk, so it may be far larger than memory.
///
/// A call that refuses its arguments leaves the transaction as it was. After a failure to write,
/// every later call gives [`Error::Poisoned`]. In a forked child process every call gives
/// [`Error::Forked`], and dropping it does not affect the parent.
pub struct Transaction {
    /// Before `writer`, so that its files are removed while the lock is still held.
    pub(super) pending_commit: PendingCommit,
    /// None while a new database is being filled.
    writer: Option<Writer>,
    base: Snapshot,
    has_changes: bool,
    is_poisoned: bool,
}

impl Transaction {
    pub(super) fn new(pending_commit: PendingCommit, writer: Option<Writer>) -> Self {
        let base = Snapshot::new(Arc::new(pending_commit.version.clone()));
        Self { pending_commit, writer, base, has_changes: false, is_poisoned: false }
    }

    /// The database as it was when the transaction began.
    pub fn base_snapshot(&self) -> &Snapshot {
        &self.base
    }

    /// Whether a model is present, with the changes so far.
    pub fn contains(&self, key: &str) -> Result<bool> {
        self.check_usable()?;
        Ok(self.pending_commit.get_record(key)?.is_some())
    }

    /// Stores a model, replacing any under the key. The old model's geometric regions are summed
    /// again, and its feature sets become stale.
    pub fn put(&mut self, key: &str, model: impl Into<Model>) -> Result<()> {
        let Model { channels, attributes, blobs } = model.into();
        check_key(key)?;
        check_attributes(&attributes)?;
        blobs.keys().try_for_each(|name| check_name("blob name", name))?;
        check_count("blobs", blobs.len(), MAX_BLOBS)?;
        let mut features: Vec<(ChannelId, Encoded)> = Vec::new();
        for (name, encoded) in channels {
            let (id, channel) = self.pending_commit.version.find_channel(name.as_deref())?;
            check_codes(channel, &encoded)?;
            if features.iter().any(|&(other, _)| other == id) {
                let cause =
                    format!("two sets of codes were given for channel {:?}", channel.name());
                return Err(Error::invalid("model", cause));
            }
            features.push((id, encoded));
        }
        self.run_or_poison(|pending_commit| {
            let mut regions = pending_commit.take_record(key)?.unwrap_or_default().regions;
            regions.values_mut().for_each(|region| region.histogram = Extent::default());
            let mut record = Record { key: key.into(), attributes, regions, ..Record::default() };
            for (id, encoded) in &features {
                write_codes(pending_commit, &mut record, *id, Some(encoded))?;
            }
            for (name, bytes) in blobs {
                record.blobs.insert(name, pending_commit.append(FileKind::Blobs, &bytes)?);
            }
            pending_commit.insert_record(record)
        })
    }

    /// Removes a model with its regions, and returns whether there was one.
    pub fn remove(&mut self, key: &str) -> Result<bool> {
        Ok(self.contains(key)?
            && self.run_or_poison(|pending_commit| pending_commit.take_record(key))?.is_some())
    }

    /// Gives a model a key that is not in use. Its codes are not written again.
    pub fn rename(&mut self, key: &str, new_key: &str) -> Result<()> {
        check_key(new_key)?;
        if key != new_key && self.contains(new_key)? {
            return Err(Error::invalid("key", format!("{new_key:?} is in use")));
        }
        self.edit_record(key, |_, record| {
            record.key = new_key.to_owned();
            Ok(())
        })
    }

    /// Changes a model's attributes. Its codes are not written again.
    pub fn update_attributes(
        &mut self,
        key: &str,
        update: impl FnOnce(&mut Attributes),
    ) -> Result<()> {
        let old_attributes = self.get_existing_record(key)?.attributes.clone();
        let mut attributes = old_attributes.clone();
        update(&mut attributes);
        check_attributes(&attributes)?;
        if attributes == old_attributes {
            return Ok(());
        }
        self.edit_record(key, |_, record| {
            record.attributes = attributes;
            Ok(())
        })
    }

    /// Stores a blob with the model `key`, replacing any called `name`. The model's codes are not
    /// written again.
    pub fn put_blob(&mut self, key: &str, name: &str, bytes: &[u8]) -> Result<()> {
        check_name("blob name", name)?;
        let record = self.get_existing_record(key)?;
        let count = record.blobs.len() + usize::from(!record.blobs.contains_key(name));
        check_count("blobs", count, MAX_BLOBS)?;
        self.edit_record(key, |pending_commit, record| {
            record.blobs.insert(name.to_owned(), pending_commit.append(FileKind::Blobs, bytes)?);
            Ok(())
        })
    }

    /// Stores a named region of a model in the first channel, replacing any of that name.
    pub fn put_region(&mut self, key: &str, name: &str, region: &Region) -> Result<()> {
        self.store_region(key, name, None, region, RegionStatus::Current)
    }

    /// Stores a named region of a model in a channel, replacing any of that name.
    pub fn put_region_in(
        &mut self,
        channel: &str,
        key: &str,
        name: &str,
        region: &Region,
    ) -> Result<()> {
        self.store_region(key, name, Some(channel), region, RegionStatus::Current)
    }

    pub(super) fn store_region(
        &mut self,
        key: &str,
        name: &str,
        channel: Option<&str>,
        region: &Region,
        status: RegionStatus,
    ) -> Result<()> {
        check_name("region name", name)?;
        let channel = self.pending_commit.version.find_channel(channel)?.0;
        let record = self.get_existing_record(key)?;
        let count = record.regions.len() + usize::from(!record.regions.contains_key(name));
        check_count("regions", count, MAX_REGIONS)?;
        let entry = record.get_codes_entry(channel).copied();
        let mut shape = Vec::new();
        let mut histogram = Vec::new();
        pack_region(region, &mut shape)?;
        if status == RegionStatus::Current {
            let encoded =
                entry.map(|entry| self.pending_commit.read_features(&entry)).transpose()?;
            histogram = pack_histogram(encoded.unwrap_or_default().sum(region)?.bins());
        }
        self.edit_record(key, |pending_commit, record| {
            let shape = pending_commit.append(FileKind::Segment, &shape)?;
            let histogram = pending_commit.append(FileKind::Segment, &histogram)?;
            record.regions.insert(name.to_owned(), RegionEntry { channel, shape, histogram });
            Ok(())
        })
    }

    /// Removes a named region, which must exist.
    pub fn remove_region(&mut self, key: &str, name: &str) -> Result<()> {
        if !self.get_existing_record(key)?.regions.contains_key(name) {
            return Err(Error::not_found("region", name));
        }
        self.edit_record(key, |_, record| {
            record.regions.remove(name);
            Ok(())
        })
    }

    /// Copies a model from any snapshot as it is, with its regions, replacing any under its key.
    /// Each of its channels must be here with the same codebook and settings.
    pub fn copy(&mut self, model: &StoredModel) -> Result<()> {
        let mut record = model.record.clone();
        let codes = record.codes.iter_mut().map(|entry| &mut entry.channel);
        for id in codes.chain(record.regions.values_mut().map(|entry| &mut entry.channel)) {
            *id = self.find_compatible_channel(model.version.channel_by_id(*id)?)?;
        }
        self.run_or_poison(|pending_commit| {
            pending_commit.take_record(&record.key)?;
            pending_commit.copy_extents(&model.version, &mut record)?;
            pending_commit.insert_record(record)
        })
    }

    /// [`Database::merge`](crate::Database::merge) as part of this transaction.
    pub fn merge(&mut self, shards: &[Snapshot]) -> Result<()> {
        for channel in shards.iter().flat_map(Snapshot::channels) {
            self.find_compatible_channel(channel)?;
        }
        shards.iter().try_for_each(|shard| {
            shard.with_scope(Scope::All).models().try_for_each(|model| self.copy(&model?))
        })
    }

    /// Returns this database's channel that has the name and the codebook of `other`.
    fn find_compatible_channel(&self, other: &Channel) -> Result<ChannelId> {
        match self.pending_commit.version.find_channel(Some(other.name())) {
            Ok((id, channel)) if channel.shares_codes_with(other) => Ok(id),
            _ => Err(Error::CodebookMismatch { channel: other.name().into() }),
        }
    }

    /// Changes what the application stores about the database as a whole.
    pub fn update_properties(&mut self, update: impl FnOnce(&mut Attributes)) -> Result<()> {
        self.check_usable()?;
        let mut properties = self.pending_commit.version.properties.clone();
        update(&mut properties);
        check_attributes(&properties)?;
        self.has_changes |= properties != self.pending_commit.version.properties;
        self.pending_commit.version.properties = properties;
        Ok(())
    }

    /// Makes the changes durable and visible. After an I/O error they are all there or none is.
    ///
    /// It gives [`Error::Replaced`] if the database is no longer the one at its path.
    pub fn commit(self) -> Result<()> {
        self.finish(MergeMode::Incremental)
    }

    pub(super) fn finish(mut self, merge_mode: MergeMode) -> Result<()> {
        self.check_usable()?;
        match self.writer.as_mut().filter(|_| self.has_changes || merge_mode == MergeMode::Full) {
            Some(writer) => writer.commit(&mut self.pending_commit, merge_mode),
            None => Ok(()),
        }
    }

    pub(super) fn check_usable(&self) -> Result<()> {
        self.pending_commit.version.directory.check_not_inherited()?;
        if self.is_poisoned { Err(Error::Poisoned) } else { Ok(()) }
    }

    fn get_existing_record(&self, key: &str) -> Result<std::borrow::Cow<'_, Record>> {
        self.check_usable()?;
        self.pending_commit.get_record(key)?.ok_or_else(|| Error::not_found("model", key))
    }

    /// Runs steps that cannot be undone if one of them fails or panics.
    pub(super) fn run_or_poison<T>(
        &mut self,
        steps: impl FnOnce(&mut PendingCommit) -> Result<T>,
    ) -> Result<T> {
        self.check_usable()?;
        self.has_changes = true;
        self.is_poisoned = true;
        steps(&mut self.pending_commit).inspect(|_| self.is_poisoned = false)
    }

    fn edit_record(
        &mut self,
        key: &str,
        edit: impl FnOnce(&mut PendingCommit, &mut Record) -> Result<()>,
    ) -> Result<()> {
        self.get_existing_record(key)?;
        self.run_or_poison(|pending_commit| {
            let mut record = pending_commit.take_record(key)?.unwrap_or_default();
            edit(pending_commit, &mut record)?;
            pending_commit.insert_record(record)
        })
    }
}

pub(super) fn check_count(parameter: &'static str, count: usize, limit: usize) -> Result<()> {
    if count <= limit {
        return Ok(());
    }
    Err(Error::invalid(parameter, format!("the count is {count}, but the limit is {limit}")))
}

impl fmt::Debug for Transaction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Transaction").field("base", &self.base).finish_non_exhaustive()
    }
}
