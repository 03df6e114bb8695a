//! What is stored under a key.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::codes::{Attributes, Encoded, SparseCodes, Value};

/// A model to store. Bare [`SparseCodes`] or [`Encoded`] convert to one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    /// The features of each channel, by name; `None` means the database's first channel.
    pub(super) channels: BTreeMap<Option<String>, Encoded>,
    pub(super) attributes: Attributes,
    pub(super) blobs: BTreeMap<String, Bytes>,
}

impl Model {
    /// A model with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the features of a channel.
    pub fn with_codes(mut self, channel: &str, codes: impl Into<Encoded>) -> Self {
        self.channels.insert(Some(channel.to_owned()), codes.into());
        self
    }

    /// Sets an attribute, which searches can filter on.
    pub fn with_attribute(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.attributes.insert(name.to_owned(), value.into());
        self
    }

    /// Sets several attributes.
    pub fn with_attributes(mut self, attributes: Attributes) -> Self {
        self.attributes.extend(attributes);
        self
    }

    /// Sets a blob: bytes that are kept with the model and read only when asked for.
    pub fn with_blob(mut self, name: &str, bytes: impl Into<Bytes>) -> Self {
        self.blobs.insert(name.to_owned(), bytes.into());
        self
    }
}

/// Features for the database's first channel.
impl From<Encoded> for Model {
    fn from(encoded: Encoded) -> Self {
        Self { channels: [(None, encoded)].into(), ..Self::default() }
    }
}

/// Codes without anchors for the database's first channel.
impl From<SparseCodes> for Model {
    fn from(codes: SparseCodes) -> Self {
        Encoded::from(codes).into()
    }
}
