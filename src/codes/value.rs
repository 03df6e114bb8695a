//! Keys, names and attributes, with their limits.

use std::collections::BTreeMap;
use std::fmt;

use crate::error::{Error, Result};

/// Four times the longest path on Linux, since a byte that is not UTF-8 is escaped in four.
const MAX_KEY_BYTES: usize = 16_384;
const MAX_NAME_BYTES: usize = 1024;
/// Attributes are copied by every merge; larger data belongs in a blob.
const MAX_ATTRIBUTE_BYTES: usize = 1 << 20;

/// A model's attributes, by name.
pub type Attributes = BTreeMap<String, Value>;

/// The value of an attribute.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "export", derive(serde::Serialize, serde::Deserialize), serde(untagged))]
pub enum Value {
    /// Any text.
    Text(String),
    /// A finite number.
    Number(f64),
}

impl Value {
    /// The text, if this is text.
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The number, if this is a number.
    pub fn as_number(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
        }
    }
}

pub(crate) fn check_key(key: &str) -> Result<()> {
    check_length("key", key, MAX_KEY_BYTES)
}

pub(crate) fn check_name(parameter: &'static str, name: &str) -> Result<()> {
    check_length(parameter, name, MAX_NAME_BYTES)
}

fn check_length(parameter: &'static str, text: &str, max_bytes: usize) -> Result<()> {
    let reason = match text.len() {
        0 => format!("the {parameter} is empty"),
        length if length > max_bytes => {
            format!("the length of {length} bytes exceeds the maximum of {max_bytes}")
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(parameter, reason))
}

pub(crate) fn check_attributes(attributes: &Attributes) -> Result<()> {
    let mut total_bytes = 0;
    for (name, value) in attributes {
        check_name("attribute name", name)?;
        if value.as_number().is_some_and(|number| !number.is_finite()) {
            let reason = format!("{name:?} is not a finite number: {value}");
            return Err(Error::invalid("attributes", reason));
        }
        total_bytes += name.len() + value.as_text().map_or(size_of::<f64>(), str::len);
    }
    if total_bytes > MAX_ATTRIBUTE_BYTES {
        let reason = format!(
            "the total of {total_bytes} bytes exceeds the maximum of {MAX_ATTRIBUTE_BYTES}"
        );
        return Err(Error::invalid("attributes", reason));
    }
    Ok(())
}
