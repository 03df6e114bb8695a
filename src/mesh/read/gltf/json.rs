//! Typed access to the fields of a glTF document.

use serde_json::Value;

use crate::mesh::read::error::ParseResult;
use crate::mesh::read::text;

/// Returns the items of an array, or none if `value` is absent.
pub fn get_list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Parses an index, count or offset, which JSON may write as `4.0`.
pub fn parse_unsigned(value: &Value) -> ParseResult<usize> {
    match value.as_f64() {
        Some(number) if f64::from(number as u32) == number => Ok(number as usize),
        _ => Err(format!(
            "expected an integer from 0 to {}, found {}",
            u32::MAX,
            text::sanitize_message(&value.to_string())
        )),
    }
}

/// Returns the unsigned integer field `key`, if `object` has it.
pub fn get_optional(object: &Value, key: &str) -> ParseResult<Option<usize>> {
    match &object[key] {
        Value::Null => Ok(None),
        value => parse_unsigned(value).map(Some).map_err(|cause| format!("field {key:?}: {cause}")),
    }
}

/// Returns the unsigned integer field `key`.
pub fn get_required(object: &Value, key: &str) -> ParseResult<usize> {
    get_optional(object, key)?.ok_or_else(|| format!("the required field {key:?} is missing"))
}

/// Returns an entry of one of the document's top-level arrays.
pub fn get_entry<'a>(document: &'a Value, key: &str, index: usize) -> ParseResult<&'a Value> {
    document[key].get(index).ok_or_else(|| format!("{key}[{index}] is referenced but not defined"))
}

/// Returns the array of `N` numbers in the field `key`, if `node` has it.
pub fn get_numbers<const N: usize>(node: &Value, key: &str) -> ParseResult<Option<[f64; N]>> {
    let Some(items) = node[key].as_array() else { return Ok(None) };
    let numbers: Option<Vec<f64>> = items.iter().map(Value::as_f64).collect();
    let numbers = numbers.and_then(|numbers| numbers.try_into().ok());
    numbers.map(Some).ok_or_else(|| format!("a node's {key} is not an array of {N} numbers"))
}
