//! Building a bounding volume hierarchy (BVH) with one child in each SIMD lane.

use glam::Vec3;

use crate::kernel::closest::BoxPacket;
use crate::kernel::lanes::{AlignedF32x16, LANES};
use crate::median_split::{SplitRule, sort_by_median_splits};

/// The longest axis of a node is estimated from about this many of its primitives.
const SPLIT_SAMPLE_COUNT: usize = 32;

/// The minimum and maximum corners of an axis-aligned box.
pub(super) type BoundingBox = [Vec3; 2];

/// Primitives of `N` vectors each, grouped into leaves of [`LANES`].
pub(super) struct LeafLayout<const N: usize> {
    pub leaves: Vec<[[AlignedF32x16; 3]; N]>,
    /// The bounding box of each leaf.
    pub boxes: Vec<BoundingBox>,
    /// The index of the primitive in each lane of the leaves.
    pub primitive_indices: Vec<u32>,
}

struct SortEntry {
    /// The sum of the primitive's vertices, which sorts as its centroid does.
    vertex_sum: Vec3,
    primitive_index: u32,
}

/// Groups nearby `primitives` into leaves. A primitive is `N - 1` vertices followed by a normal.
pub(super) fn build_leaves<const N: usize>(primitives: &[[Vec3; N]]) -> LeafLayout<N> {
    let entries =
        sort_spatially(primitives.iter().map(|primitive| primitive[..N - 1].iter().sum()));
    let (leaves, boxes) =
        entries.chunks(LANES).map(|members| build_leaf(primitives, members)).unzip();
    let primitive_indices = entries.iter().map(|entry| entry.primitive_index).collect();
    LeafLayout { leaves, boxes, primitive_indices }
}

/// Returns the indices of `positions`, in an order in which every aligned run is compact.
pub(super) fn order_spatially(positions: impl Iterator<Item = Vec3>) -> Vec<usize> {
    sort_spatially(positions).iter().map(|entry| entry.primitive_index as usize).collect()
}

fn sort_spatially(vertex_sums: impl Iterator<Item = Vec3>) -> Vec<SortEntry> {
    let entries = vertex_sums
        .zip(0..)
        .map(|(vertex_sum, primitive_index)| SortEntry { vertex_sum, primitive_index });
    let mut entries: Vec<_> = entries.collect();
    sort_by_median_splits(
        &mut entries,
        LANES,
        SplitRule::PowerOfTwo,
        &estimate_longest_axis,
        &|a, b, axis| a.vertex_sum.as_ref()[axis].total_cmp(&b.vertex_sum.as_ref()[axis]),
    );
    entries
}

fn build_leaf<const N: usize>(
    primitives: &[[Vec3; N]],
    members: &[SortEntry],
) -> ([[AlignedF32x16; 3]; N], BoundingBox) {
    // A partial leaf repeats its last primitive.
    let get_primitive =
        |lane: usize| &primitives[members[lane.min(members.len() - 1)].primitive_index as usize];
    let leaf = std::array::from_fn(|field| transpose_to_lanes(|lane| get_primitive(lane)[field]));
    let vertices = (0..members.len()).flat_map(|lane| &get_primitive(lane)[..N - 1]);
    (leaf, compute_bounding_box(vertices))
}

fn estimate_longest_axis(entries: &[SortEntry]) -> usize {
    let sample = entries.iter().step_by(entries.len().div_ceil(SPLIT_SAMPLE_COUNT));
    let [min, max] = compute_bounding_box(sample.map(|entry| &entry.vertex_sum));
    (max - min).max_position()
}

/// Returns the levels of inner nodes above the leaves' `boxes`, lowest first, or `None` if there
/// are no leaves.
pub(super) fn build_levels(mut boxes: Vec<BoundingBox>) -> Option<Vec<Vec<BoxPacket>>> {
    if boxes.is_empty() {
        return None;
    }
    let mut levels = Vec::new();
    while levels.is_empty() || boxes.len() > 1 {
        levels.push(boxes.chunks(LANES).map(build_node).collect());
        boxes = boxes
            .chunks(LANES)
            .map(|children| compute_bounding_box(children.as_flattened().iter()))
            .collect();
    }
    Some(levels)
}

/// A missing child is a box at infinity.
fn build_node(children: &[BoundingBox]) -> BoxPacket {
    [0, 1].map(|corner| {
        transpose_to_lanes(|lane| children.get(lane).map_or(Vec3::INFINITY, |child| child[corner]))
    })
}

fn compute_bounding_box<'a>(points: impl Iterator<Item = &'a Vec3>) -> BoundingBox {
    points.fold([Vec3::INFINITY, Vec3::NEG_INFINITY], |[min, max], &point| {
        [min.min(point), max.max(point)]
    })
}

/// Returns the x, y and z coordinates of one vector in each lane.
fn transpose_to_lanes(get_vector: impl Fn(usize) -> Vec3) -> [AlignedF32x16; 3] {
    let vectors: [Vec3; LANES] = std::array::from_fn(get_vector);
    [0, 1, 2].map(|axis| AlignedF32x16(vectors.map(|vector| vector[axis])))
}
