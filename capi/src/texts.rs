//! Lists of texts in results.

use std::ffi::c_char;

use crate::object::Arena;

/// A list of texts. This struct never grows.
#[repr(C)]
pub struct shapedb_texts {
    /// The number of `items`.
    pub count: usize,
    /// The texts.
    pub items: *const *const c_char,
}

impl shapedb_texts {
    pub(crate) fn new(arena: &mut Arena, texts: impl IntoIterator<Item = impl ToString>) -> Self {
        let items =
            Vec::from_iter(texts.into_iter().map(|text| arena.store_text(text.to_string())));
        Self { count: items.len(), items: arena.store_array(items) }
    }
}
