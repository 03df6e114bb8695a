//! Objects that the caller owns. Each is preceded by its destructor, so one function frees all.

use std::any::Any;
use std::ffi::{CString, c_char, c_void};
use std::mem::offset_of;
use std::ptr::{NonNull, null, null_mut};

use crate::arguments::require;
use crate::status::shapedb_status::SHAPEDB_UNREPRESENTABLE;
use crate::status::{Failure, Result, run_call, shapedb_status};

#[repr(C, align(16))]
struct Header {
    destructor: unsafe fn(*mut Header),
}

#[repr(C)]
struct Allocation<T, Owner> {
    header: Header,
    object: T,
    /// Owns what `object` points to.
    owner: Owner,
}

/// Owns the text and the arrays that a result struct points to. They never move.
#[derive(Default)]
pub(crate) struct Arena {
    texts: Vec<CString>,
    values: Vec<Box<dyn Any>>,
    /// Set by the first text that C cannot represent, which fails the call.
    failure: Option<Failure>,
}

impl Arena {
    pub fn store_text(&mut self, text: impl Into<String>) -> *const c_char {
        match CString::new(text.into()) {
            Ok(text) => self.texts.push(text),
            Err(error) => {
                let text = String::from_utf8_lossy(&error.into_vec()).into_owned();
                let message = format!("the stored text {text:?} contains a NUL character");
                self.failure.get_or_insert(Failure::new(SHAPEDB_UNREPRESENTABLE, message));
            }
        }
        self.texts.last().map_or(null(), |text| text.as_ptr())
    }

    pub fn store_optional_text(&mut self, text: Option<impl Into<String>>) -> *const c_char {
        text.map_or(null(), |text| self.store_text(text))
    }

    /// Returns NULL for an empty array.
    pub fn store_array<T: 'static>(&mut self, array: Vec<T>) -> *const T {
        self.store_buffer(array)
    }

    /// [`Arena::store_array`] for any `buffer` whose elements stay in place when it is moved.
    pub fn store_buffer<T>(&mut self, buffer: impl AsRef<[T]> + 'static) -> *const T {
        if buffer.as_ref().is_empty() {
            return null();
        }
        let start = buffer.as_ref().as_ptr();
        self.values.push(Box::new(buffer));
        start
    }

    /// Converts `items`, and returns an array of pointers to the results. Unlike an array of
    /// structs, it keeps its layout when the struct grows.
    pub fn store_list<Item, T: 'static>(
        &mut self,
        items: impl IntoIterator<Item = Item>,
        mut convert: impl FnMut(&mut Self, Item) -> T,
    ) -> *const *const T {
        let structs = Vec::from_iter(items.into_iter().map(|item| convert(self, item)));
        let count = structs.len();
        let start = self.store_array(structs);
        self.store_array((0..count).map(|index| start.wrapping_add(index)).collect())
    }
}

/// Runs a call that returns a handle, which owns all its data, through `output`.
pub(crate) unsafe fn return_handle<T: Send + Sync>(
    output: *mut *mut T,
    create: impl FnOnce() -> Result<T>,
) -> shapedb_status {
    return_value(output, null_mut(), || Ok(allocate_object(create()?, ())))
}

/// Runs a call that returns a struct, which points into an arena, through `output`.
pub(crate) unsafe fn return_struct<T>(
    output: *mut *mut T,
    create: impl FnOnce(&mut Arena) -> Result<T>,
) -> shapedb_status {
    return_value(output, null_mut(), || {
        let mut arena = Arena::default();
        let object = create(&mut arena)?;
        arena.failure.take().map_or_else(|| Ok(allocate_object(object, arena)), Err)
    })
}

/// Runs a call that sets `output` to its result, or to `failure_value`.
pub(crate) unsafe fn return_value<T>(
    output: *mut T,
    failure_value: T,
    compute: impl FnOnce() -> Result<T>,
) -> shapedb_status {
    let mut value = failure_value;
    let status = run_call(|| {
        require("output parameter", NonNull::new(output))?;
        value = compute()?;
        Ok(())
    });
    // Written last, because the output may also be an element of an input array.
    if !output.is_null() {
        output.write_unaligned(value);
    }
    status
}

fn allocate_object<T, Owner>(object: T, owner: Owner) -> *mut T {
    unsafe fn destroy<T, Owner>(header: *mut Header) {
        drop(Box::from_raw(header.cast::<Allocation<T, Owner>>()));
    }
    const { assert!(offset_of!(Allocation<T, Owner>, object) == size_of::<Header>()) };
    let header = Header { destructor: destroy::<T, Owner> };
    let allocation = Box::into_raw(Box::new(Allocation { header, object, owner }));
    allocation.wrapping_byte_add(size_of::<Header>()).cast()
}

/// Releases any object that shapedb returned. NULL is ignored. Freeing a transaction before its
/// commit rolls it back.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_free(object: *mut c_void) {
    if !object.is_null() {
        let header = object.cast::<Header>().sub(1);
        run_call(|| {
            ((*header).destructor)(header);
            Ok(())
        });
    }
}
