//! Adding, re-encoding and removing channels in a transaction.

use std::collections::HashSet;
use std::sync::Arc;

use rayon::prelude::*;

use super::record_writer::{check_codes, write_codes};
use super::snapshot::Snapshot;
use super::stored::StoredModel;
use super::transaction::{Transaction, check_count};
use crate::codes::{Channel, Encoded};
use crate::error::{Error, Result};
use crate::fork::run_fork_safe;
use crate::storage::Scope;

const MAX_CHANNELS: usize = 64;
/// Models re-encoded in parallel for each thread: enough to balance slow ones, in bounded memory.
const RECODE_BATCH_SIZE: usize = 32;

impl Transaction {
    /// Adds or replaces channels and gives every model, of any [`Scope`], new codes in them.
    ///
    /// `reencode` runs on all cores and returns, for each channel, the model's features or `None`.
    /// Feature sets stay valid, so it must keep the features' order. Its error poisons the
    /// transaction.
    pub fn reencode(
        &mut self,
        channels: &[Channel],
        reencode: impl Fn(&StoredModel) -> Result<Vec<Option<Encoded>>> + Sync,
    ) -> Result<()> {
        let mut names = HashSet::new();
        if let Some(repeated) = channels.iter().find(|channel| !names.insert(channel.name())) {
            return Err(Error::invalid(
                "channels",
                format!("{:?} is given twice", repeated.name()),
            ));
        }
        let new_channels = channels.iter().filter(|channel| {
            self.pending_commit.version.find_channel(Some(channel.name())).is_err()
        });
        check_count(
            "channels",
            self.pending_commit.version.channels.len() + new_channels.count(),
            MAX_CHANNELS,
        )?;
        self.run_or_poison(|pending_commit| {
            pending_commit.flush()?;
            let previous =
                Snapshot::new(Arc::new(pending_commit.version.clone())).with_scope(Scope::All);
            let ids = channels.iter().map(|channel| pending_commit.put_channel(channel.clone()));
            let ids = ids.collect::<Result<Vec<_>>>()?;
            let thread_count = run_fork_safe::<_, Error>(|| Ok(rayon::current_num_threads()))?;
            for keys in previous.keys()?.chunks(RECODE_BATCH_SIZE * thread_count) {
                let recoded =
                    keys.par_iter().with_max_len(1).map(|key| reencode(&previous.get_model(key)?));
                let recoded = run_fork_safe(|| recoded.collect::<Result<Vec<_>>>())?;
                for (key, recoded) in keys.iter().zip(recoded) {
                    if recoded.len() != channels.len() {
                        let cause = format!(
                            "expected one entry for each of {} channels, got {}",
                            channels.len(),
                            recoded.len()
                        );
                        return Err(Error::invalid("codes", cause));
                    }
                    let mut record = pending_commit.take_record(key)?.unwrap_or_default();
                    for ((channel, &id), encoded) in channels.iter().zip(&ids).zip(&recoded) {
                        encoded.iter().try_for_each(|encoded| check_codes(channel, encoded))?;
                        write_codes(pending_commit, &mut record, id, encoded.as_ref())?;
                    }
                    pending_commit.insert_record(record)?;
                }
            }
            Ok(())
        })
    }

    /// Removes a channel with its codes and its named regions.
    pub fn remove_channel(&mut self, name: &str) -> Result<()> {
        let id = self.pending_commit.version.find_channel(Some(name))?.0;
        self.run_or_poison(|pending_commit| {
            pending_commit.flush()?;
            let previous =
                Snapshot::new(Arc::new(pending_commit.version.clone())).with_scope(Scope::All);
            pending_commit.remove_channel(id);
            previous.keys()?.into_iter().try_for_each(|key| {
                let mut record = pending_commit.take_record(key)?.unwrap_or_default();
                record.codes.retain(|entry| entry.channel != id);
                record.regions.retain(|_, entry| entry.channel != id);
                pending_commit.insert_record(record)
            })
        })
    }

    /// Adds a channel that no model has codes in yet.
    pub fn add_channel(&mut self, channel: Channel) -> Result<()> {
        if self.pending_commit.version.find_channel(Some(channel.name())).is_ok() {
            return Err(Error::invalid("channel", format!("{:?} exists already", channel.name())));
        }
        check_count("channels", self.pending_commit.version.channels.len() + 1, MAX_CHANNELS)?;
        self.run_or_poison(|pending_commit| pending_commit.put_channel(channel).map(drop))
    }
}
