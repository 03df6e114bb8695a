//! Building filters.

use std::ffi::c_char;

use shapedb::{Comparison, Filter};

use crate::arguments::{parse_enum, read_objects, read_text, require};
use crate::attributes::shapedb_attribute;
use crate::object::return_handle;
use crate::status::shapedb_status;
use shapedb_filter_comparison::*;

/// A condition on a model's attributes, nested at most 64 deep. The name `key` is the model's key.
/// A comparison with an attribute that a model lacks is false.
pub struct shapedb_filter(pub(crate) Filter);

/// How a filter compares an attribute with a value.
#[repr(C)]
#[allow(missing_docs)]
pub enum shapedb_filter_comparison {
    SHAPEDB_EQUAL = 0,
    SHAPEDB_NOT_EQUAL = 1,
    SHAPEDB_LESS = 2,
    SHAPEDB_LESS_OR_EQUAL = 3,
    SHAPEDB_GREATER = 4,
    SHAPEDB_GREATER_OR_EQUAL = 5,
    /// The attribute's text contains the value, in upper or lower case.
    SHAPEDB_CONTAINS = 6,
}

/// Parses a condition such as "material in (steel, brass) and not mass > 2".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_filter_parse(
    condition: *const c_char,
    filter: *mut *mut shapedb_filter,
) -> shapedb_status {
    return_handle(filter, || Ok(shapedb_filter(Filter::parse(read_text("condition", condition)?)?)))
}

/// Compares the attribute `operand->name` with the value of `operand`, by a
/// shapedb_filter_comparison. The value is not parsed, so it can be a user's text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_filter_create_comparison(
    comparison: u32,
    operand: Option<&shapedb_attribute>,
    filter: *mut *mut shapedb_filter,
) -> shapedb_status {
    let comparisons = [
        (SHAPEDB_EQUAL as u32, Comparison::Equal),
        (SHAPEDB_NOT_EQUAL as u32, Comparison::NotEqual),
        (SHAPEDB_LESS as u32, Comparison::Less),
        (SHAPEDB_LESS_OR_EQUAL as u32, Comparison::LessOrEqual),
        (SHAPEDB_GREATER as u32, Comparison::Greater),
        (SHAPEDB_GREATER_OR_EQUAL as u32, Comparison::GreaterOrEqual),
        (SHAPEDB_CONTAINS as u32, Comparison::Contains),
    ];
    return_handle(filter, || {
        let comparison = parse_enum("comparison", comparison, &comparisons)?;
        let (name, value) = require("operand", operand)?.read()?;
        Ok(shapedb_filter(Filter::compare(name, comparison, value)))
    })
}

/// Matches the models that have the attribute `name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_filter_create_has(
    name: *const c_char,
    filter: *mut *mut shapedb_filter,
) -> shapedb_status {
    return_handle(filter, || Ok(shapedb_filter(Filter::has(read_text("name", name)?))))
}

/// Matches the models that all of `members` match.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_filter_create_all(
    members: *const *const shapedb_filter,
    member_count: usize,
    filter: *mut *mut shapedb_filter,
) -> shapedb_status {
    return_handle(filter, || {
        let members = read_objects("members", members, member_count, |member| member.0.clone())?;
        Ok(shapedb_filter(Filter::all(members)?))
    })
}

/// Matches the models that any of `members` matches.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_filter_create_any(
    members: *const *const shapedb_filter,
    member_count: usize,
    filter: *mut *mut shapedb_filter,
) -> shapedb_status {
    return_handle(filter, || {
        let members = read_objects("members", members, member_count, |member| member.0.clone())?;
        Ok(shapedb_filter(Filter::any(members)?))
    })
}

/// Matches the models that `operand` does not match.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_filter_create_not(
    operand: Option<&shapedb_filter>,
    filter: *mut *mut shapedb_filter,
) -> shapedb_status {
    return_handle(filter, || Ok(shapedb_filter(require("operand", operand)?.0.clone().negated()?)))
}
