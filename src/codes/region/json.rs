//! Serializes a region as its shape.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::tree::{Region, RegionKind};

impl Serialize for Region {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.kind().map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Region {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(RegionKind::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
