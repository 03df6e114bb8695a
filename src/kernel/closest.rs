//! Closest-point queries on a 16-ary bounding volume hierarchy (BVH) of triangles or discs.

use glam::Vec3;

use super::lanes::{AlignedF32x16, LANES, Lanes, SimdKernel};
use super::level::SimdLevel;

/// The extra weight of the squared distance from a disc's plane, so that a point matches the side
/// of a thin wall that it lies on.
const PLANE_DISTANCE_WEIGHT: f32 = 3.0;

/// The minimum and the maximum corners of sixteen boxes.
pub(crate) type BoxPacket = [[AlignedF32x16; 3]; 2];
/// The three vertices and the unit normal of sixteen triangles.
pub(crate) type TrianglePacket = [[AlignedF32x16; 3]; 4];
/// The center and the unit normal of sixteen discs.
pub(crate) type DiscPacket = [[AlignedF32x16; 3]; 2];

/// Sixteen surface primitives.
pub(crate) trait Leaf {
    /// Returns the offset of `point` from each primitive, and a cost of at least its squared norm.
    fn compute_offsets_and_costs<L: Lanes>(&self, point: [L; 3]) -> ([L; 3], L);
    fn normals(&self) -> &[AlignedF32x16; 3];
}

impl Leaf for DiscPacket {
    #[inline(always)]
    fn compute_offsets_and_costs<L: Lanes>(&self, point: [L; 3]) -> ([L; 3], L) {
        let offset = subtract(point, L::load3(&self[0]));
        let height = L::dot(offset, L::load3(&self[1]));
        (offset, L::dot(offset, offset) + L::splat(PLANE_DISTANCE_WEIGHT) * height * height)
    }

    #[inline(always)]
    fn normals(&self) -> &[AlignedF32x16; 3] {
        &self[1]
    }
}

impl Leaf for TrianglePacket {
    #[inline(always)]
    fn compute_offsets_and_costs<L: Lanes>(&self, point: [L; 3]) -> ([L; 3], L) {
        let zero = L::splat(0.0);
        let one = L::splat(1.0);
        let normal = L::load3(&self[3]);
        // The closest point on the boundary.
        let mut min_offset = point;
        let mut min_squared_distance = L::splat(f32::INFINITY);
        // Positive if the projection of `point` is on the inner side of every edge.
        let mut min_edge_function = one;
        for (start_vertex, end_vertex) in [(0, 1), (1, 2), (2, 0)] {
            let start = L::load3(&self[start_vertex]);
            let edge = subtract(L::load3(&self[end_vertex]), start);
            let start_offset = subtract(point, start);
            let parameter = (L::dot(start_offset, edge) / L::dot(edge, edge)).max(zero).min(one);
            let offset = subtract(start_offset, scale(edge, parameter));
            let squared_distance = L::dot(offset, offset);
            min_offset = select_if_less(squared_distance, min_squared_distance, offset, min_offset);
            min_squared_distance = squared_distance.min(min_squared_distance);
            min_edge_function = min_edge_function.min(L::dot(cross(edge, start_offset), normal));
        }
        let height = L::dot(min_offset, normal);
        let offset = select_if_less(zero, min_edge_function, scale(normal, height), min_offset);
        (offset, zero.select_if_less(min_edge_function, height * height, min_squared_distance))
    }

    #[inline(always)]
    fn normals(&self) -> &[AlignedF32x16; 3] {
        &self[3]
    }
}

/// For each query `[position, normal]`, returns the `[closest point, normal]` of the primitive with
/// the lowest cost, and that primitive's index in `leaves` (16 for each leaf).
///
/// Perpendicular normals add `normal_weight` squared to the cost. `nodes_by_height` starts with the
/// boxes of the leaves and ends with the root.
pub(crate) fn find_closest_points<T: Leaf>(
    level: SimdLevel,
    nodes_by_height: &[Vec<BoxPacket>],
    leaves: &[T],
    queries: impl Iterator<Item = [Vec3; 2]>,
    normal_weight: f32,
) -> Vec<([Vec3; 2], usize)> {
    level.run(BvhTraversal { nodes_by_height, leaves, queries, normal_weight })
}

/// A depth-first traversal that visits the nearest child first.
struct BvhTraversal<'a, T, Q> {
    nodes_by_height: &'a [Vec<BoxPacket>],
    leaves: &'a [T],
    queries: Q,
    normal_weight: f32,
}

#[derive(Clone, Copy)]
struct StackEntry<L> {
    node_index: usize,
    /// The squared distance to each child's box; infinite once that child was visited.
    child_distances: L,
}

impl<L: Lanes> StackEntry<L> {
    #[inline(always)]
    fn new(nodes: &[BoxPacket], node_index: usize, point: [L; 3]) -> Self {
        Self { node_index, child_distances: compute_squared_distances(&nodes[node_index], point) }
    }

    /// Marks the nearest unvisited child as visited, and returns its index.
    #[inline(always)]
    fn pop_nearest_child(&mut self, lane_indices: L) -> usize {
        let (lane, _) = find_min_lane(self.child_distances);
        let lane_offsets = (lane_indices - L::splat(lane as f32)).abs();
        self.child_distances = lane_offsets.select_if_less(
            L::splat(1.0),
            L::splat(f32::INFINITY),
            self.child_distances,
        );
        self.node_index * LANES + lane
    }
}

impl<T: Leaf, Q: Iterator<Item = [Vec3; 2]>> SimdKernel for BvhTraversal<'_, T, Q> {
    type Output = Vec<([Vec3; 2], usize)>;

    #[inline(always)]
    fn run<L: Lanes>(self) -> Self::Output {
        let Self { nodes_by_height, leaves, queries, normal_weight } = self;
        let root_height = nodes_by_height.len() - 1;
        let squared_normal_weight = L::splat(normal_weight * normal_weight);
        let empty_entry = StackEntry { node_index: 0, child_distances: L::splat(f32::INFINITY) };
        let mut stack = vec![empty_entry; nodes_by_height.len()];
        let lane_indices = L::load(&std::array::from_fn(|lane| lane as f32));
        let mut results = Vec::with_capacity(queries.size_hint().0);
        for [position, normal] in queries {
            let point = L::splat3(position.into());
            let query_normal = L::splat3(normal.into());
            let mut min_cost = f32::INFINITY;
            let mut result = ([Vec3::INFINITY, normal], 0);
            let mut height = root_height;
            stack[height] = StackEntry::new(&nodes_by_height[height], 0, point);
            while let Some(entry) = stack.get_mut(height) {
                if entry.child_distances.less_than_mask(L::splat(min_cost)) == 0 {
                    height += 1;
                    continue;
                }
                let child_index = entry.pop_nearest_child(lane_indices);
                if height > 0 {
                    height -= 1;
                    stack[height] = StackEntry::new(&nodes_by_height[height], child_index, point);
                    continue;
                }
                let leaf = &leaves[child_index];
                let ([x, y, z], distance_costs) = leaf.compute_offsets_and_costs(point);
                let cosine = L::dot(L::load3(leaf.normals()), query_normal);
                let costs =
                    distance_costs + squared_normal_weight * (L::splat(1.0) - cosine * cosine);
                if costs.less_than_mask(L::splat(min_cost)) != 0 {
                    let (lane, cost) = find_min_lane(costs);
                    let offset =
                        Vec3::new(x.to_array()[lane], y.to_array()[lane], z.to_array()[lane]);
                    let normal = leaf.normals().each_ref().map(|components| components.0[lane]);
                    min_cost = cost;
                    result = ([position - offset, normal.into()], child_index * LANES + lane);
                }
            }
            results.push(result);
        }
        results
    }
}

/// Returns the first lane with the minimum value, and that value.
#[inline(always)]
fn find_min_lane<L: Lanes>(values: L) -> (usize, f32) {
    // `min` replaces NaN with infinity.
    let minimum = values.min(L::splat(f32::INFINITY)).reduce_min();
    (L::splat(minimum).less_than_mask(values).trailing_ones() as usize % LANES, minimum)
}

/// Returns the squared distance from `point` to each box.
#[inline(always)]
fn compute_squared_distances<L: Lanes>([low, high]: &BoxPacket, point: [L; 3]) -> L {
    let mut offset = point;
    for (axis, value) in offset.iter_mut().enumerate() {
        *value = value.max(L::load(&low[axis].0)).min(L::load(&high[axis].0)) - *value;
    }
    L::dot(offset, offset)
}

#[inline(always)]
fn subtract<L: Lanes>(a: [L; 3], b: [L; 3]) -> [L; 3] {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

#[inline(always)]
fn scale<L: Lanes>([x, y, z]: [L; 3], factor: L) -> [L; 3] {
    [x * factor, y * factor, z * factor]
}

#[inline(always)]
fn cross<L: Lanes>(a: [L; 3], b: [L; 3]) -> [L; 3] {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

#[inline(always)]
fn select_if_less<L: Lanes>(a: L, b: L, then: [L; 3], otherwise: [L; 3]) -> [L; 3] {
    [
        a.select_if_less(b, then[0], otherwise[0]),
        a.select_if_less(b, then[1], otherwise[1]),
        a.select_if_less(b, then[2], otherwise[2]),
    ]
}
