//! Attributes in both directions.

use std::ffi::c_char;

use shapedb::{Attributes, Value};

use crate::arguments::{read_array, read_optional_text, read_text};
use crate::object::Arena;
use crate::status::{Failure, Result};

/// A named text or number. This struct never grows.
#[repr(C)]
pub struct shapedb_attribute {
    /// 1 to 1024 bytes.
    pub name: *const c_char,
    /// NULL if the value is `number`.
    pub text: *const c_char,
    /// Must be finite.
    pub number: f64,
}

impl shapedb_attribute {
    pub(crate) unsafe fn read<'a>(&self) -> Result<(&'a str, Value)> {
        let name = read_text("attribute name", self.name)?;
        let text = read_optional_text("attribute text", self.text)?;
        Ok((name, text.map_or(Value::Number(self.number), Value::from)))
    }
}

pub(crate) unsafe fn read_attributes(
    start: *const shapedb_attribute,
    count: usize,
) -> Result<Attributes> {
    let mut attributes = Attributes::new();
    for attribute in read_array("attributes", start, count)? {
        let (name, value) = attribute.read()?;
        if attributes.insert(name.to_owned(), value).is_some() {
            return Err(Failure::invalid("attributes", format_args!("{name:?} is given twice")));
        }
    }
    Ok(attributes)
}

pub(crate) fn store_attributes(
    arena: &mut Arena,
    attributes: &Attributes,
) -> *const shapedb_attribute {
    let converted = attributes.iter().map(|(name, value)| shapedb_attribute {
        name: arena.store_text(name),
        text: arena.store_optional_text(value.as_text()),
        number: value.as_number().unwrap_or(f64::NAN),
    });
    let converted = converted.collect();
    arena.store_array(converted)
}
