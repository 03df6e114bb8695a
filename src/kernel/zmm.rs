//! Bit casts between plain data and AVX-512 (ZMM) registers.

use std::arch::x86_64::__m512i;

use bytemuck::{Pod, cast};

/// Reinterprets 64 bytes as a register.
#[inline(always)]
pub(super) fn to_register<T: Pod>(values: T) -> __m512i {
    // SAFETY: both types are 64 bytes, and every bit pattern is valid for both.
    unsafe { std::mem::transmute(cast::<T, [i32; 16]>(values)) }
}

/// Reinterprets a register as 64 bytes.
#[inline(always)]
pub(super) fn from_register<T: Pod>(register: __m512i) -> T {
    // SAFETY: both types are 64 bytes, and every bit pattern is valid for both.
    cast(unsafe { std::mem::transmute::<__m512i, [i32; 16]>(register) })
}
