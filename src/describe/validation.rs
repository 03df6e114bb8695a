//! Range checks for descriptor parameters.

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::error::{Error, Result};

/// Fails unless `value` is within `range`. `parameter` is the name in a stored recipe.
pub(super) fn validate_range<T: PartialOrd + Display>(
    parameter: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    let (min, max) = range.into_inner();
    let reason = format!("{parameter} is {value}, but must be from {min} to {max}");
    Err(Error::invalid("recipe", reason))
}

/// Fails unless the two bounds are in ascending order and within `range`.
pub(super) fn validate_interval<T: PartialOrd + Display>(
    parameter: &str,
    [lower, upper]: [T; 2],
    range: RangeInclusive<T>,
) -> Result<()> {
    if range.contains(&lower) && range.contains(&upper) && lower <= upper {
        return Ok(());
    }
    let (min, max) = range.into_inner();
    let reason =
        format!("{parameter} is [{lower}, {upper}], but must be ascending and from {min} to {max}");
    Err(Error::invalid("recipe", reason))
}
