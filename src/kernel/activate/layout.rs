//! The data layout that every implementation of the activation kernel shares.

/// The number of units in a group.
pub(crate) const GROUP_SIZE: usize = 16;
/// The zero point of weights. They are stored unsigned in 7 bits, so that the pairwise sums of
/// AVX2's `vpmaddubsw` cannot saturate.
pub(crate) const WEIGHT_ZERO: u8 = 64;
/// The number of features that the first pass handles together.
pub(super) const TILE_SIZE: usize = 64;

/// Four consecutive dimensions of a quantized feature.
pub(crate) type Quad = [i8; 4];
/// The same four dimensions of each unit in a group. A group has one for each quad of a feature.
pub(crate) type UnitQuads = [[u8; 4]; GROUP_SIZE];

/// One value for each feature of a tile.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct TileRow<T>(pub [T; TILE_SIZE]);

/// An activation and its unit, packed as the key `value << 16 | (65535 - unit)`. Keys order by
/// value, and among equal values the lower unit is greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Activation(pub(super) i32);

impl Activation {
    /// Less than every real activation.
    pub(crate) const NONE: Self = Self(i32::MIN);

    #[inline(always)]
    pub(super) fn new(value: i32, unit: usize) -> Self {
        Self(value << 16 | i32::from(!(unit as u16)))
    }

    #[cfg(feature = "gpu")]
    pub(crate) fn from_key(key: i32) -> Self {
        Self(key)
    }

    #[inline(always)]
    pub(crate) fn value(self) -> i32 {
        self.0 >> 16
    }

    #[inline(always)]
    pub(crate) fn unit(self) -> usize {
        usize::from(!(self.0 as u16))
    }
}

/// Up to 65,536 quantized units. Every dot product of a unit and a feature must fit in `i16`.
#[derive(Clone, Copy)]
pub(crate) struct QuantizedMatrix<'a> {
    pub groups: &'a [UnitQuads],
    /// The length of a feature, in quads.
    pub quad_count: usize,
}

impl<'a> QuantizedMatrix<'a> {
    #[inline(always)]
    pub(super) fn group_count(self) -> usize {
        self.groups.len() / self.quad_count
    }

    /// Returns the index and the weights of each group.
    #[inline(always)]
    pub(super) fn enumerate_groups(self) -> impl Iterator<Item = (usize, &'a [UnitQuads])> {
        self.groups.chunks_exact(self.quad_count).enumerate()
    }
}

/// Inserts one group into each feature's descending list of groups, by a branchless insertion sort.
/// An entry of `top_groups` is an [`Activation`] key with a group index for its unit.
#[inline(always)]
pub(super) fn insert_group(
    top_groups: &mut [TileRow<i32>],
    mut maxima: [i32; TILE_SIZE],
    group_index: usize,
) {
    maxima.iter_mut().for_each(|value| *value = Activation::new(*value, group_index).0);
    for row in top_groups {
        exchange_keys(&mut row.0, &mut maxima);
    }
}

/// Leaves the larger key of each lane in `keys`, and the smaller one in `carried_keys`.
#[inline(always)]
pub(super) fn exchange_keys<const N: usize>(keys: &mut [i32; N], carried_keys: &mut [i32; N]) {
    for (key, carried_key) in keys.iter_mut().zip(carried_keys) {
        let larger = (*key).max(*carried_key);
        *carried_key = (*key).min(*carried_key);
        *key = larger;
    }
}
