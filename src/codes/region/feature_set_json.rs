//! Serializes a feature set as a list of feature indices.

use roaring::RoaringBitmap;
use serde::{Deserialize, Deserializer, Serializer};

pub fn serialize<S: Serializer>(set: &RoaringBitmap, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(set)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<RoaringBitmap, D::Error> {
    Ok(Vec::<u32>::deserialize(deserializer)?.into_iter().collect())
}
