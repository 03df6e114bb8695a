//! Ordering items by recursive median splits, as the leaves of a k-d tree are ordered.

use std::cmp::Ordering;

/// Where a range of items is divided.
#[derive(Clone, Copy)]
pub(crate) enum SplitRule {
    /// After half of the items, rounded down.
    #[cfg(feature = "geometry")]
    Half,
    /// At the largest power of two below the length, so that no SIMD block spans a split.
    PowerOfTwo,
}

impl SplitRule {
    /// Returns the length of the lower part of a range of `length` items.
    pub fn compute_lower_length(self, length: usize) -> usize {
        match self {
            #[cfg(feature = "geometry")]
            Self::Half => length / 2,
            Self::PowerOfTwo => length.next_power_of_two() / 2,
        }
    }
}

/// Partitions `items` recursively, until no range is longer than `leaf_size`. Each range is divided
/// along the axis that `select_axis` returns for it, in the order of `compare_on_axis`.
pub(crate) fn sort_by_median_splits<T>(
    items: &mut [T],
    leaf_size: usize,
    rule: SplitRule,
    select_axis: &impl Fn(&[T]) -> usize,
    compare_on_axis: &impl Fn(&T, &T, usize) -> Ordering,
) {
    debug_assert!(leaf_size > 0);
    if items.len() <= leaf_size {
        return;
    }
    let axis = select_axis(items);
    let lower_length = rule.compute_lower_length(items.len());
    items.select_nth_unstable_by(lower_length, |a, b| compare_on_axis(a, b, axis));
    let (lower, upper) = items.split_at_mut(lower_length);
    sort_by_median_splits(lower, leaf_size, rule, select_axis, compare_on_axis);
    sort_by_median_splits(upper, leaf_size, rule, select_axis, compare_on_axis);
}
