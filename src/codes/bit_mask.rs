//! 64-bit masks, with one bit for each element of a block.

/// The number of elements in a block.
pub(super) const BLOCK_SIZE: usize = 64;

/// Returns the mask of the lanes for which `predicate` is true.
#[inline(always)]
pub(super) fn build_mask(predicate: impl Fn(usize) -> bool) -> u64 {
    // One byte for each lane first, because that loop vectorizes.
    let mut flags = [[0u8; 8]; 8];
    for (lane, flag) in flags.as_flattened_mut().iter_mut().enumerate() {
        *flag = predicate(lane).into();
    }
    let mut mask = 0;
    for (byte_index, byte_flags) in flags.into_iter().enumerate() {
        // The product gathers each byte's lowest bit in the top byte.
        let byte = u64::from_le_bytes(byte_flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        mask |= byte << (8 * byte_index);
    }
    mask
}

/// Returns the positions of the set bits of `mask`, in ascending order.
#[inline(always)]
pub(super) fn iter_set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    (0..mask.count_ones()).map(move |_| {
        let position = mask.trailing_zeros() as usize;
        mask &= mask - 1;
        position
    })
}
