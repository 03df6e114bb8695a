//! Byte buffers that start on a cache line, as the kernels require of their weights.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use bytes::Bytes;

use super::lanes::AlignedF32x16;

pub(crate) const ALIGNMENT: usize = size_of::<AlignedF32x16>();

struct CacheLines(Vec<AlignedF32x16>);

impl AsRef<[u8]> for CacheLines {
    fn as_ref(&self) -> &[u8] {
        cast_slice(&self.0)
    }
}

/// Concatenates `sections`, padding each with zeros to a multiple of [`ALIGNMENT`].
pub(crate) fn concatenate_aligned(sections: &[&[u8]]) -> Bytes {
    let line_count = sections.iter().map(|section| section.len().div_ceil(ALIGNMENT)).sum();
    let mut lines = vec![AlignedF32x16::default(); line_count];
    let mut first_line = 0;
    for section in sections {
        cast_slice_mut(&mut lines[first_line..])[..section.len()].copy_from_slice(section);
        first_line += section.len().div_ceil(ALIGNMENT);
    }
    Bytes::from_owner(CacheLines(lines))
}

/// Copies `values` to memory that starts on a cache line.
pub(crate) fn copy_aligned<T: Pod>(values: &[T]) -> Bytes {
    concatenate_aligned(&[cast_slice(values)]).slice(..size_of_val(values))
}
