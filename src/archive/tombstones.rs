//! The user data of pruned models. A file that seemed deleted may have been moved to a directory
//! that is indexed later.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::summary::ModelSummary;
use super::user_data::UserData;
use crate::database::{Snapshot, Transaction};
use crate::error::{Error, Result};
use crate::models::metadata::get_text;

/// The property that holds all tombstones, oldest first: JSON, compressed with zstd, in Base64.
const TOMBSTONES: &str = "archive.pruned";
/// With the failure cache and [`PRUNED_KEYS`], this stays below the 1 MiB limit on properties.
const MAX_ENCODED_BYTES: usize = 672 << 10;
/// Bounds the memory that decoding needs.
const MAX_JSON_BYTES: usize = 64 << 20;

/// The property that `shapedb.dask` sets on an archive that it merges into, and empties after each
/// merge. It holds the CRC-32 of each key that was pruned since, as 8 hexadecimal digits, so that
/// the next merge can distinguish a pruned model from a removed one.
const PRUNED_KEYS: &str = "archive.pruned_keys";
const MAX_PRUNED_KEYS_BYTES: usize = 8 * 4096;

/// What is kept of a pruned model.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tombstone {
    pub model: ModelSummary,
    pub user_data: UserData,
}

/// Returns the tombstones, oldest first.
pub(super) fn read_tombstones(snapshot: &Snapshot) -> Result<Vec<Tombstone>> {
    let Some(encoded) = get_text(snapshot.properties(), TOMBSTONES) else { return Ok(Vec::new()) };
    let compressed = BASE64_STANDARD.decode(encoded).map_err(to_property_error)?;
    let json = zstd::bulk::decompress(&compressed, MAX_JSON_BYTES).map_err(to_property_error)?;
    serde_json::from_slice(&json).map_err(to_property_error)
}

/// Stores the `earlier` and `added` tombstones, and returns how many of `added` fit. The oldest
/// of `earlier` are evicted to make room.
pub(super) fn write_tombstones(
    transaction: &mut Transaction,
    mut earlier: &[Tombstone],
    mut added: &[Tombstone],
) -> Result<usize> {
    let encoded = loop {
        if earlier.is_empty() && added.is_empty() {
            break None;
        }
        let tombstones: Vec<_> = earlier.iter().chain(added).collect();
        let json = serde_json::to_vec(&tombstones).map_err(to_property_error)?;
        let compressed = zstd::bulk::compress(&json, 0).map_err(to_property_error)?;
        let encoded = BASE64_STANDARD.encode(compressed);
        if json.len() <= MAX_JSON_BYTES && encoded.len() <= MAX_ENCODED_BYTES {
            break Some(encoded);
        }
        let excess_count = tombstones.len().div_ceil(8);
        if earlier.is_empty() {
            added = &added[..added.len() - excess_count];
        } else {
            earlier = &earlier[excess_count.min(earlier.len())..];
        }
    };
    transaction.update_properties(|properties| {
        properties.remove(TOMBSTONES);
        properties.extend(encoded.map(|encoded| (TOMBSTONES.to_owned(), encoded.into())));
    })?;
    Ok(added.len())
}

/// Appends `keys` to [`PRUNED_KEYS`], if the archive has that property. The oldest are evicted.
pub(super) fn record_pruned_keys<'a>(
    transaction: &mut Transaction,
    keys: impl Iterator<Item = &'a str>,
) -> Result<()> {
    transaction.update_properties(|properties| {
        let Some(mut digits) = get_text(properties, PRUNED_KEYS).map(str::to_owned) else { return };
        digits.extend(keys.map(|key| format!("{:08x}", crc32fast::hash(key.as_bytes()))));
        let newest = digits.get(digits.len().saturating_sub(MAX_PRUNED_KEYS_BYTES)..);
        properties.insert(PRUNED_KEYS.to_owned(), newest.unwrap_or_default().into());
    })
}

fn to_property_error(error: impl std::fmt::Display) -> Error {
    Error::invalid("archive", format!("property {TOMBSTONES:?} is malformed: {error}"))
}
