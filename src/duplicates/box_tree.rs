//! A bounding-volume hierarchy of axis-aligned boxes in a few dimensions.

use crate::geometry::find_quantile;
use crate::median_split::{SplitRule, sort_by_median_splits};

const SPLIT_RULE: SplitRule = SplitRule::Half;
/// The boxes that a leaf tests one by one.
const LEAF_SIZE: usize = 8;

/// The lower and upper bound in each dimension; either may be infinite.
pub(super) type Bounds<const N: usize> = [[f32; 2]; N];

pub(super) struct BoxTree<const N: usize> {
    bounds: Bounds<N>,
    node: Node<N>,
}

enum Node<const N: usize> {
    Leaf(Vec<(Bounds<N>, usize)>),
    Branch(Box<[BoxTree<N>; 2]>),
}

impl<const N: usize> BoxTree<N> {
    /// Builds the tree of `items`, each a box and its identifier.
    pub fn new(mut items: Vec<(Bounds<N>, usize)>) -> Self {
        sort_by_median_splits(&mut items, LEAF_SIZE, SPLIT_RULE, &select_axis, &|a, b, axis| {
            a.0[axis][0].total_cmp(&b.0[axis][0])
        });
        Self::from_sorted_items(&items)
    }

    fn from_sorted_items(items: &[(Bounds<N>, usize)]) -> Self {
        let bounds = std::array::from_fn(|axis| {
            let intervals = items.iter().map(|(bounds, _)| bounds[axis]);
            let empty = [f32::INFINITY, f32::NEG_INFINITY];
            intervals.fold(empty, |a, b| [a[0].min(b[0]), a[1].max(b[1])])
        });
        if items.len() <= LEAF_SIZE {
            return Self { bounds, node: Node::Leaf(items.to_vec()) };
        }
        let (lower, upper) = items.split_at(SPLIT_RULE.compute_lower_length(items.len()));
        Self { bounds, node: Node::Branch(Box::new([lower, upper].map(Self::from_sorted_items))) }
    }

    /// Returns whether `predicate` holds for the identifier of a box that intersects `query`.
    /// It stops at the first one.
    pub fn any_intersecting(
        &self,
        query: &Bounds<N>,
        predicate: &mut impl FnMut(usize) -> bool,
    ) -> bool {
        let intersects = |bounds: &Bounds<N>| {
            bounds.iter().zip(query).all(|(a, b)| a[0] <= b[1] && b[0] <= a[1])
        };
        intersects(&self.bounds)
            && match &self.node {
                Node::Leaf(items) => {
                    items.iter().any(|(bounds, id)| intersects(bounds) && predicate(*id))
                }
                Node::Branch(children) => {
                    children.iter().any(|child| child.any_intersecting(query, predicate))
                }
            }
    }
}

/// Returns the axis along which the boxes are best separated.
fn select_axis<const N: usize>(items: &[(Bounds<N>, usize)]) -> usize {
    let separations: [f32; N] = std::array::from_fn(|axis| measure_separation(items, axis));
    (0..N).max_by(|&a, &b| separations[a].total_cmp(&separations[b])).unwrap_or(0)
}

/// Returns the range of the lower bounds along `axis` over the median width of a box.
fn measure_separation<const N: usize>(items: &[(Bounds<N>, usize)], axis: usize) -> f32 {
    let lows = items.iter().map(|(bounds, _)| bounds[axis][0]);
    let range = lows.clone().fold(f32::MIN, f32::max) - lows.fold(f32::MAX, f32::min);
    let widths = items.iter().map(|(bounds, _)| bounds[axis][1] - bounds[axis][0]);
    let median_width = find_quantile(widths, 0.5);
    // `max` replaces the NaN of 0 / 0.
    (range / median_width).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn intersections_match_brute_force() {
        let mut random = Random::new(1);
        let mut sample_box = |_| -> Bounds<3> {
            [0.0, 0.1, 0.3].map(|width| {
                let low = (20.0 * random.next_f64() as f32).floor() / 20.0;
                [low, if random.next_below(50) == 0 { f32::INFINITY } else { low + width }]
            })
        };
        let boxes: Vec<_> = (0..500).map(&mut sample_box).collect();
        let tree = BoxTree::new(boxes.iter().copied().zip(0..).collect());
        for query in &boxes {
            let mut actual = Vec::new();
            tree.any_intersecting(query, &mut |id| {
                actual.push(id);
                false
            });
            actual.sort_unstable();
            let overlaps = |&id: &usize| {
                (0..3).all(|axis| {
                    let [low, high] = boxes[id][axis];
                    low.max(query[axis][0]) <= high.min(query[axis][1])
                })
            };
            assert_eq!(actual, Vec::from_iter((0..boxes.len()).filter(overlaps)));
        }
    }
}
