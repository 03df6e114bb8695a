//! Validating and reading the caller's pointers. Each `name` is the parameter's name in errors.

use std::ffi::{CStr, c_char};

use crate::status::{Failure, Result};

/// No input of the library is longer, and a negative `int` that was cast to `size_t` is.
const MAX_ELEMENT_COUNT: u64 = 1 << 28;
const MAX_BYTE_COUNT: u64 = 1 << 40;
/// A larger `struct_size` is an uninitialized one.
const MAX_STRUCT_SIZE: usize = 4096;

/// A struct that starts with its `struct_size`, and to which later releases append fields.
///
/// # Safety
/// Every bit pattern must be a valid value. There must be no padding after the last field, where
/// an appended field would not change the size.
pub(crate) unsafe trait Growable: Copy {
    /// The size in the first release. Replace the default when appending a field.
    const MIN_SIZE: usize = size_of::<Self>();
}

pub(crate) fn require<T>(name: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Failure::invalid(name, "the pointer is NULL"))
}

pub(crate) unsafe fn read_text<'a>(name: &str, text: *const c_char) -> Result<&'a str> {
    require(name, read_optional_text(name, text)?)
}

pub(crate) unsafe fn read_optional_text<'a>(
    name: &str,
    text: *const c_char,
) -> Result<Option<&'a str>> {
    let text = (!text.is_null()).then(|| CStr::from_ptr(text).to_str()).transpose();
    text.map_err(|error| {
        Failure::invalid(
            name,
            format_args!("the text is not UTF-8 at byte {}", error.valid_up_to()),
        )
    })
}

pub(crate) unsafe fn read_array<'a, T>(
    name: &str,
    start: *const T,
    count: usize,
) -> Result<&'a [T]> {
    let limit = if size_of::<T>() == 1 { MAX_BYTE_COUNT } else { MAX_ELEMENT_COUNT };
    let limit = limit.min((isize::MAX as usize / size_of::<T>()) as u64);
    let cause = match count as u64 {
        0 => return Ok(&[]),
        count if count > limit => format!("the count {count} exceeds the maximum of {limit}"),
        _ if start.is_null() => format!("the pointer is NULL, but the count is {count}"),
        _ if !start.is_aligned() => format!("the pointer is not aligned to {}", align_of::<T>()),
        _ => return Ok(std::slice::from_raw_parts(start, count)),
    };
    Err(Failure::invalid(name, cause))
}

pub(crate) unsafe fn read_optional_array<'a, T>(
    name: &str,
    start: *const T,
    count: usize,
) -> Result<Option<&'a [T]>> {
    (!start.is_null()).then(|| read_array(name, start, count)).transpose()
}

pub(crate) unsafe fn read_texts<'a>(
    name: &str,
    start: *const *const c_char,
    count: usize,
) -> Result<Vec<&'a str>> {
    read_array(name, start, count)?.iter().map(|&text| read_text(name, text)).collect()
}

/// Reads three coordinates.
pub(crate) unsafe fn read_vector(name: &str, start: *const f64) -> Result<[f64; 3]> {
    let coordinates = read_array(name, start, 3)?;
    Ok(std::array::from_fn(|axis| coordinates[axis]))
}

/// Reads an array of pointers to objects, and converts each object with `convert`.
pub(crate) unsafe fn read_objects<'a, T: 'a, U>(
    name: &str,
    start: *const *const T,
    count: usize,
    convert: impl Fn(&'a T) -> U,
) -> Result<Vec<U>> {
    let pointers = read_array(name, start, count)?;
    let mut objects = Vec::with_capacity(count);
    for (index, pointer) in pointers.iter().enumerate() {
        let null_error = || Failure::invalid(name, format_args!("element {index} is NULL"));
        objects.push(convert(pointer.as_ref().ok_or_else(null_error)?));
    }
    Ok(objects)
}

/// Copies a struct of any release. Fields that the caller lacks are zero, as all are for NULL.
pub(crate) unsafe fn read_options<T: Growable>(name: &str, source: *const T) -> Result<T> {
    let mut value: T = std::mem::zeroed();
    if source.is_null() {
        return Ok(value);
    }
    let size = source.cast::<usize>().read_unaligned();
    if !(T::MIN_SIZE..=MAX_STRUCT_SIZE).contains(&size) {
        let cause =
            format!("struct_size is {size}; set it to the struct's size, {}", size_of::<T>());
        return Err(Failure::invalid(name, cause));
    }
    let known_size = size.min(size_of::<T>());
    let unknown_bytes = read_array(name, source.cast::<u8>().add(known_size), size - known_size)?;
    if unknown_bytes.iter().any(|&byte| byte != 0) {
        let cause = format!("a field after byte {known_size} is set, which needs a later release");
        return Err(Failure::invalid(name, cause));
    }
    source.cast::<u8>().copy_to_nonoverlapping((&raw mut value).cast(), known_size);
    Ok(value)
}

/// [`read_options`] for a struct that must not be NULL.
pub(crate) unsafe fn read_struct<T: Growable>(name: &str, source: *const T) -> Result<T> {
    read_options(name, require(name, Some(source).filter(|source| !source.is_null()))?)
}

/// Copies an array of structs, whose stride is the caller's `struct_size`.
pub(crate) unsafe fn read_structs<T: Growable>(
    name: &str,
    start: *const T,
    count: usize,
) -> Result<Vec<T>> {
    let mut source = start;
    let mut structs = Vec::new();
    for _ in read_array(name, start.cast::<usize>(), count)? {
        structs.push(read_options(name, source)?);
        source = source.byte_add(source.cast::<usize>().read_unaligned());
    }
    Ok(structs)
}

/// Returns the variant that is paired with the enumerator `value`.
pub(crate) fn parse_enum<T: Copy>(name: &str, value: u32, variants: &[(u32, T)]) -> Result<T> {
    let variant = variants.iter().find(|(enumerator, _)| *enumerator == value);
    let unknown_error = || Failure::invalid(name, format_args!("{value} is not an enumerator"));
    variant.map(|&(_, variant)| variant).ok_or_else(unknown_error)
}

/// Returns whether each of `known_flags` is set in `flags`. Any other bit is an error.
pub(crate) fn parse_flags<const N: usize>(flags: u64, known_flags: [u64; N]) -> Result<[bool; N]> {
    match known_flags.iter().fold(flags, |remaining, flag| remaining & !flag) {
        0 => Ok(known_flags.map(|flag| flags & flag != 0)),
        unknown => Err(Failure::invalid("flags", format_args!("{unknown:#x} does not apply here"))),
    }
}
