//! The part of a stored model that is needed to recognize its file.

use serde::{Deserialize, Serialize};

use super::user_data::UserData;
use crate::codes::Attributes;
use crate::database::StoredModel;
use crate::error::Result;
use crate::models::file_identity::InodeRecord;
use crate::models::metadata::{
    self, BYTES, FileTimes, HASH, PATH, POSSIBLE_ORIGIN, get_number, get_text,
};

/// The attribute that holds the keys of the other hard links to a model's file, separated by NUL.
pub(super) const HARD_LINKS: &str = "_hard_links";

pub(super) fn read_hard_links(attributes: &Attributes) -> Vec<String> {
    let keys = get_text(attributes, HARD_LINKS).into_iter().flat_map(|keys| keys.split('\0'));
    keys.map(str::to_owned).collect()
}

/// What was recorded about a model's file when it was last indexed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct ModelSummary {
    pub key: String,
    pub hash: String,
    pub byte_count: u64,
    pub inode: InodeRecord,
    /// Known only for a model without a reader version, which has no inode record.
    pub times: Option<FileTimes>,
    /// False for a model of a release that did not look for moves in every run.
    pub has_reader_version: bool,
    /// See [`POSSIBLE_ORIGIN`].
    pub possible_origin: Option<String>,
    pub user_entry_count: usize,
    /// See [`HARD_LINKS`].
    #[serde(skip)]
    pub hard_links: Vec<String>,
}

impl ModelSummary {
    /// Returns `None` for a model that did not come from a file.
    pub fn read(model: &StoredModel) -> Result<Option<Self>> {
        let attributes = model.attributes();
        let (Some(_), Some(hash)) = (get_text(attributes, PATH), get_text(attributes, HASH)) else {
            return Ok(None);
        };
        let has_reader_version = metadata::get_reader_version(model).is_some();
        let stamps = get_text(attributes, metadata::STAMP).filter(|_| !has_reader_version);
        Ok(Some(Self {
            key: model.key().to_owned(),
            hash: hash.to_owned(),
            byte_count: get_number(attributes, BYTES).unwrap_or(0.0) as u64,
            inode: metadata::get_inode_record(attributes),
            times: stamps.and_then(FileTimes::parse),
            has_reader_version,
            possible_origin: get_text(attributes, POSSIBLE_ORIGIN).map(str::to_owned),
            user_entry_count: UserData::read(model)?.count_entries(),
            hard_links: read_hard_links(attributes),
        }))
    }

    pub fn has_user_data(&self) -> bool {
        self.user_entry_count > 0
    }

    /// Returns whether this model may be the destination of a move that has not been matched.
    pub fn has_unknown_origin(&self) -> bool {
        !self.has_reader_version || self.possible_origin.is_some()
    }
}
