//! What a model inherits when the file at its path is replaced.
//!
//! The new file is taken for a new version. The previous file may instead have moved to a directory
//! that is indexed later, so the model records that file's identity and user data.

use serde::{Deserialize, Serialize};

use super::summary::HARD_LINKS;
use super::user_data::{UserData, list_user_blobs};
use crate::codes::Attributes;
use crate::database::{Model, StoredModel};
use crate::error::Result;
use crate::models::file_identity::InodeRecord;
use crate::models::keys::key_to_path;
use crate::models::metadata::{POSSIBLE_ORIGIN, get_inode_record, get_text, get_user_attributes};

/// The attribute that holds a model's [`PreviousFile`]s as JSON, oldest first.
pub(super) const PREVIOUS_FILES: &str = "_previous_files";
const MAX_PREVIOUS_FILE_COUNT: usize = 4;
const MAX_JSON_BYTES: usize = 32 << 10;

/// A file that a model's path used to lead to, and the model's user data at that time.
#[derive(Serialize, Deserialize)]
pub(super) struct PreviousFile {
    pub inode: InodeRecord,
    pub user_data: UserData,
}

/// Adds the user's attributes and blobs of `old_model` to its replacement.
/// [`Transaction::put`](crate::Transaction::put) keeps the regions.
pub(super) fn inherit_user_data(replacement: Model, old_model: &StoredModel) -> Result<Model> {
    let mut attributes = get_user_attributes(old_model);
    for name in [POSSIBLE_ORIGIN, HARD_LINKS, PREVIOUS_FILES] {
        let value = old_model.attributes().get(name);
        attributes.extend(value.map(|value| (name.to_owned(), value.clone())));
    }
    let inode = get_inode_record(old_model.attributes());
    let path = key_to_path(old_model.key());
    if let Ok(metadata) = path.metadata()
        && inode.contradicts(&InodeRecord::new(&path, &metadata))
    {
        add_previous_file(&mut attributes, inode, UserData::read(old_model)?);
    }
    let mut replacement = replacement.with_attributes(attributes);
    for name in list_user_blobs(old_model) {
        replacement = replacement.with_blob(name, old_model.blob(name)?.unwrap_or_default());
    }
    Ok(replacement)
}

pub(super) fn read_previous_files(attributes: &Attributes) -> Vec<PreviousFile> {
    let json = get_text(attributes, PREVIOUS_FILES);
    json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

pub(super) fn add_previous_file(
    attributes: &mut Attributes,
    inode: InodeRecord,
    mut user_data: UserData,
) {
    user_data.retain_portable_entries();
    if user_data.count_entries() > 0 {
        let mut files = read_previous_files(attributes);
        files.push(PreviousFile { inode, user_data });
        write_previous_files(attributes, &files);
    }
}

/// Stores the newest of `files` that fit the limits.
pub(super) fn write_previous_files(attributes: &mut Attributes, files: &[PreviousFile]) {
    let starts = files.len().saturating_sub(MAX_PREVIOUS_FILE_COUNT)..files.len();
    let mut encodings = starts.filter_map(|start| serde_json::to_string(&files[start..]).ok());
    match encodings.find(|json| json.len() <= MAX_JSON_BYTES) {
        Some(json) => attributes.insert(PREVIOUS_FILES.to_owned(), json.into()),
        None => attributes.remove(PREVIOUS_FILES),
    };
}
