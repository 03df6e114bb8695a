//! Caching which files fail to parse, since finding out can take as long as indexing the rest.

use super::input::Input;
use crate::codes::Attributes;
use crate::mesh::READER_VERSION;

const PREFIX: &str = "archive.failure.";
/// The first release cached timeouts too, so its entries are discarded.
const OBSOLETE_PREFIX: &str = "archive.refused.";
/// Every commit rewrites the properties, which also hold the tombstones.
const MAX_ENTRY_COUNT: usize = 1000;
const MAX_CAUSE_BYTES: usize = 240;

/// Returns the name of the property for the current state of a file and of the reader.
fn get_property_name(input: &Input) -> Option<String> {
    let stamp = input.get_file()?.stamp.as_deref()?;
    let identity = format!("{READER_VERSION}\0{}\0{stamp}", input.key);
    Some(format!("{PREFIX}{}", &blake3::hash(identity.as_bytes()).to_hex()[..24]))
}

/// Returns why `input` failed, if it has not changed since. A file named by itself is tried again.
pub(super) fn lookup_failure<'a>(properties: &'a Attributes, input: &Input) -> Option<&'a str> {
    if input.get_file()?.is_named {
        return None;
    }
    properties.get(&get_property_name(input)?)?.as_text()
}

pub(super) fn cache_failure(properties: &mut Attributes, input: &Input, cause: &str) {
    let Some(name) = get_property_name(input) else { return };
    let mut names = properties.keys().filter(|name| name.starts_with(PREFIX));
    // Names are hashes, so this evicts a random entry.
    if let Some(evicted) = names.nth(MAX_ENTRY_COUNT - 1).cloned() {
        properties.remove(&evicted);
    }
    let mut ends = cause.char_indices().map(|(index, _)| index);
    let cause = match ends.find(|&end| end > MAX_CAUSE_BYTES) {
        Some(end) => format!("{}...", &cause[..end]),
        None => cause.to_owned(),
    };
    properties.insert(name, cause.into());
}

pub(super) fn remove_obsolete_entries(properties: &mut Attributes) {
    properties.retain(|name, _| !name.starts_with(OBSOLETE_PREFIX));
}
