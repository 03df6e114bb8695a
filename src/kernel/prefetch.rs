//! Software prefetching.

const CACHE_LINE_BYTES: usize = 64;
/// The first 4 kB. After that, the hardware prefetcher has detected a longer sequential read.
const MAX_PREFETCHED_LINES: usize = 64;

/// Starts loading `values` into the cache, without waiting for them.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T]) {
    let start = values.as_ptr().cast::<i8>();
    for offset in (0..size_of_val(values)).step_by(CACHE_LINE_BYTES).take(MAX_PREFETCHED_LINES) {
        let _address = start.wrapping_add(offset);
        // SAFETY: every x86-64 processor has SSE, and a prefetch never faults.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T1>(_address);
        }
        // SAFETY: a prefetch never faults, and changes no memory.
        #[cfg(target_arch = "aarch64")]
        unsafe {
            std::arch::asm!("prfm pldl2keep, [{}]", in(reg) _address, options(readonly, nostack, preserves_flags));
        }
    }
}
