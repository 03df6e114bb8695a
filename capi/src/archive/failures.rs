//! Errors that concern one input and do not end a call.

use std::ffi::c_char;

use shapedb::archive::Failure;

use crate::object::Arena;

/// An input that was not fully processed. This struct never grows.
#[repr(C)]
pub struct shapedb_failure {
    /// The input's key; for a file, its path.
    pub key: *const c_char,
    /// The error message.
    pub cause: *const c_char,
}

/// A list of failures. This struct never grows.
#[repr(C)]
pub struct shapedb_failures {
    /// The number of `items`.
    pub count: usize,
    /// The failures.
    pub items: *const shapedb_failure,
}

impl shapedb_failures {
    pub(crate) fn new(arena: &mut Arena, failures: Vec<Failure>) -> Self {
        let items = Vec::from_iter(failures.into_iter().map(|failure| shapedb_failure {
            key: arena.store_text(failure.key),
            cause: arena.store_text(failure.cause.replace('\0', "\\0")),
        }));
        Self { count: items.len(), items: arena.store_array(items) }
    }
}
