//! Range queries that return a few hundred evenly spread points for a ball of any radius.
//!
//! The surface sample is divided into layers, each as large as all earlier layers together. Every
//! prefix of the sample is evenly spread, so a query adds whole layers until it has enough points.
//! Within a layer, 16 nearby points form a block and 16 blocks form a node. One vector operation
//! tests the bounding boxes of all the blocks in a node.

use glam::Vec3A;

use crate::codes::Frame;
use crate::kernel::SimdLevel;
use crate::kernel::axes::{SymmetricMatrix3, compute_principal_axes};
use crate::kernel::lanes::{AlignedF32x16, LANES, Lanes};
use crate::mesh::SurfacePoints;

/// The number of points in a node, which is also the size of the first layer.
const POINTS_PER_NODE: usize = LANES * LANES;
/// The coordinate of padding points: outside every ball, but finite when squared.
const PADDING_COORDINATE: f32 = 1e12;
/// Adding 2^23 to a small `f32` rounds it to an integer in the low bits of the mantissa.
pub(super) const INTEGER_ROUNDING_BIAS: f32 = 8_388_608.0;

/// A ball, in the coordinates of the sampled points.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Ball {
    pub center: [f32; 3],
    pub radius: f32,
}

/// The bounding boxes of the 16 blocks of a node.
#[derive(Clone)]
struct NodeBounds {
    min: [AlignedF32x16; 3],
    max: [AlignedF32x16; 3],
}

/// A spatial index over the surface sample. A slot is a point's position in the index's order.
pub(crate) struct ProgressivePointIndex {
    /// The `x`, `y` and `z` coordinates of each block's points.
    blocks: Vec<[AlignedF32x16; 3]>,
    nodes: Vec<NodeBounds>,
    /// The sample point in each slot, or `u32::MAX` for padding. The last slot is always padding.
    pub point_by_slot: Vec<u32>,
    min_neighbors: usize,
}

/// The points in one ball. Its buffers are reused between queries.
#[derive(Default)]
pub(crate) struct Neighborhood {
    /// The `x`, `y` and `z` offsets from the ball's center, then the slots. The last vector is
    /// padded with zero offsets in a padding slot.
    columns: [Vec<f32>; 4],
    pub point_count: usize,
    /// The indices of the blocks whose bounding boxes intersect the ball.
    candidate_blocks: Vec<f32>,
}

/// The mean of a neighborhood's offsets, and their covariance.
struct Moments {
    mean: [f32; 3],
    covariance: SymmetricMatrix3,
}

impl ProgressivePointIndex {
    pub(crate) fn new(points: &SurfacePoints, min_neighbors: usize) -> Self {
        let mut point_by_slot = sort_layers_in_morton_order(&points.positions);
        let slot_count = point_by_slot.len().next_multiple_of(POINTS_PER_NODE);
        point_by_slot.resize(slot_count + 1, u32::MAX);
        let padding = [AlignedF32x16([PADDING_COORDINATE; LANES]); 3];
        let mut blocks = vec![padding; slot_count / LANES];
        let mut nodes =
            vec![NodeBounds { min: padding, max: padding }; slot_count / POINTS_PER_NODE];
        let points_by_block = point_by_slot[..points.positions.len()].chunks(LANES);
        for (block_index, block_points) in points_by_block.enumerate() {
            let mut min = Vec3A::INFINITY;
            let mut max = Vec3A::NEG_INFINITY;
            for (lane, &point) in block_points.iter().enumerate() {
                let position = points.positions[point as usize];
                for (line, coordinate) in blocks[block_index].iter_mut().zip(position) {
                    line.0[lane] = coordinate;
                }
                min = min.min(position.into());
                max = max.max(position.into());
            }
            let node = &mut nodes[block_index / LANES];
            for axis in 0..3 {
                node.min[axis].0[block_index % LANES] = min[axis];
                node.max[axis].0[block_index % LANES] = max[axis];
            }
        }
        Self { blocks, nodes, point_by_slot, min_neighbors }
    }

    /// Fills `neighborhood` with the points in `ball`, from the fewest layers that have enough.
    #[inline(always)]
    pub(crate) fn find_neighbors<L: Lanes>(&self, ball: Ball, neighborhood: &mut Neighborhood) {
        let center = L::splat3(ball.center);
        let radius_squared = L::splat(ball.radius * ball.radius);
        let lane_indices = L::load(&std::array::from_fn(|lane| lane as f32));
        let Neighborhood { columns, candidate_blocks, .. } = neighborhood;
        candidate_blocks.resize(self.blocks.len() + LANES, 0.0);
        let mut point_count = 0;
        let mut layer = 0..self.nodes.len().min(1);
        loop {
            // Select the layer's blocks whose bounding boxes intersect the ball.
            let mut candidate_count = 0;
            for (node_index, node) in layer.clone().zip(&self.nodes[layer.clone()]) {
                let offset = node.compute_offsets_from::<L>(center);
                let mask = L::dot(offset, offset).less_than_mask(radius_squared);
                let block_indices = lane_indices + L::splat((node_index * LANES) as f32);
                block_indices.compress(mask, get_vector_mut(candidate_blocks, candidate_count));
                candidate_count += mask.count_ones() as usize;
            }

            // Append those blocks' points that are inside the ball.
            let capacity = point_count + (candidate_count + 1) * LANES;
            if columns[0].len() < capacity {
                columns.iter_mut().for_each(|column| column.resize(2 * capacity, 0.0));
            }
            let [xs, ys, zs, slots] = columns.each_mut().map(|column| &mut column[..capacity]);
            for &block_index in &candidate_blocks[..candidate_count] {
                let [x, y, z] = &self.blocks[convert_to_index(block_index)];
                let offset = [
                    L::load(&x.0) - center[0],
                    L::load(&y.0) - center[1],
                    L::load(&z.0) - center[2],
                ];
                let mask = L::dot(offset, offset).less_than_mask(radius_squared);
                offset[0].compress(mask, get_vector_mut(xs, point_count));
                offset[1].compress(mask, get_vector_mut(ys, point_count));
                offset[2].compress(mask, get_vector_mut(zs, point_count));
                let block_slots = lane_indices + L::splat(block_index * LANES as f32);
                block_slots.compress(mask, get_vector_mut(slots, point_count));
                point_count += mask.count_ones() as usize;
            }

            layer = layer.end..self.nodes.len().min(2 * layer.end);
            if point_count >= self.min_neighbors || layer.is_empty() {
                break;
            }
        }
        let padding_slot = self.point_by_slot.len() - 1;
        for (column, padding) in columns.iter_mut().zip([0, 0, 0, padding_slot]) {
            *get_vector_mut(column, point_count) = [padding as f32; LANES];
        }
        neighborhood.point_count = point_count;
    }

    /// Finds the neighborhoods of up to 16 balls, and returns their local reference frames.
    ///
    /// The axes are the principal axes, each directed from the center toward the points' mean. A
    /// mirror image therefore gets the mirrored frame, and the same feature.
    #[inline(always)]
    pub(super) fn find_neighborhoods_and_frames<L: Lanes>(
        &self,
        level: SimdLevel,
        balls: &[Ball],
        neighborhoods: &mut [Neighborhood; LANES],
    ) -> [Frame; LANES] {
        debug_assert!(balls.len() <= LANES);
        let mut means = [[0.0; 3]; LANES];
        let mut covariances = [[0.0; 6]; LANES];
        for (lane, (&ball, neighborhood)) in balls.iter().zip(neighborhoods).enumerate() {
            self.find_neighbors::<L>(ball, neighborhood);
            let moments = neighborhood.compute_moments::<L>();
            means[lane] = moments.mean;
            covariances[lane] = moments.covariance;
        }
        let mut frames = compute_principal_axes(level, &covariances);
        for (frame, mean) in frames.iter_mut().zip(means) {
            for axis in frame {
                let sign = 1f32.copysign(axis[0] * mean[0] + axis[1] * mean[1] + axis[2] * mean[2]);
                *axis = axis.map(|component| component * sign);
            }
        }
        frames
    }
}

impl NodeBounds {
    /// Returns the offset from `point` to the nearest point of each block's bounding box.
    #[inline(always)]
    fn compute_offsets_from<L: Lanes>(&self, point: [L; 3]) -> [L; 3] {
        let mut offsets = point;
        for (axis, offset) in offsets.iter_mut().enumerate() {
            let nearest =
                point[axis].max(L::load(&self.min[axis].0)).min(L::load(&self.max[axis].0));
            *offset = nearest - point[axis];
        }
        offsets
    }
}

impl Neighborhood {
    /// Returns the points' offsets from the ball's center, 16 at a time.
    #[inline(always)]
    pub(crate) fn offsets(&self) -> impl Iterator<Item = [&[f32; LANES]; 3]> {
        let points = self.column(0).iter().zip(self.column(1)).zip(self.column(2));
        points.map(|((x, y), z)| [x, y, z])
    }

    /// Returns the points' slots, which index [`ProgressivePointIndex::point_by_slot`].
    #[inline(always)]
    pub(crate) fn slots(&self) -> &[[f32; LANES]] {
        self.column(3)
    }

    #[inline(always)]
    fn column(&self, index: usize) -> &[[f32; LANES]] {
        &self.columns[index].as_chunks().0[..self.point_count.div_ceil(LANES)]
    }

    #[inline(always)]
    fn compute_moments<L: Lanes>(&self) -> Moments {
        let mut sums = [L::splat(0.0); 9];
        for offset in self.offsets() {
            let [x, y, z] = load_vector3::<L>(offset);
            let terms = [x, y, z, x * x, y * y, z * z, x * y, x * z, y * z];
            for (sum, term) in sums.iter_mut().zip(terms) {
                *sum = *sum + term;
            }
        }
        let inverse_count = 1.0 / self.point_count.max(1) as f32;
        let mut means = [0.0; 9];
        for (mean, sum) in means.iter_mut().zip(sums) {
            *mean = sum.sum() * inverse_count;
        }
        let [x, y, z, xx, yy, zz, xy, xz, yz] = means;
        Moments {
            mean: [x, y, z],
            covariance: [xx - x * x, yy - y * y, zz - z * z, xy - x * y, xz - x * z, yz - y * z],
        }
    }
}

#[inline(always)]
pub(crate) fn load_vector3<L: Lanes>([x, y, z]: [&[f32; LANES]; 3]) -> [L; 3] {
    [L::load(x), L::load(y), L::load(z)]
}

/// Converts an integral value below 2^23 without the range checks of a cast.
#[inline(always)]
fn convert_to_index(value: f32) -> usize {
    ((value + INTEGER_ROUNDING_BIAS).to_bits() & 0x7f_ffff) as usize
}

#[inline(always)]
fn get_vector_mut(column: &mut [f32], start: usize) -> &mut [f32; LANES] {
    &mut column[start..start + LANES].as_chunks_mut().0[0]
}

/// Returns the point indices, with each layer sorted along a Morton (Z-order) curve.
fn sort_layers_in_morton_order(positions: &[[f32; 3]]) -> Vec<u32> {
    let positions = positions.iter().map(|&position| Vec3A::from(position));
    let min = positions.clone().fold(Vec3A::INFINITY, Vec3A::min);
    let max = positions.clone().fold(Vec3A::NEG_INFINITY, Vec3A::max);
    let scale = 255.0 / (max - min).max_element();
    // Each byte, with two zero bits inserted between its bits.
    let dilated_bytes: [u64; 256] =
        std::array::from_fn(|byte| (0..8).map(|bit| (byte as u64 >> bit & 1) << (3 * bit)).sum());
    let mut keys: Vec<u64> = positions
        .zip(0u64..)
        .map(|(position, point)| {
            let cell = ((position - min) * scale).to_array();
            let [x, y, z] = cell.map(|coordinate| dilated_bytes[usize::from(coordinate as u8)]);
            (x | y << 1 | z << 2) << 32 | point
        })
        .collect();
    let mut layer = 0..POINTS_PER_NODE.min(keys.len());
    while !layer.is_empty() {
        keys[layer.clone()].sort_unstable();
        layer = layer.end..keys.len().min(2 * layer.end);
    }
    keys.into_iter().map(|key| key as u32).collect()
}
