//! A spatial index of one model's features. The time to compute a region's histogram is
//! proportional to the number of features near the region.

use kiddo::{ImmutableKdTree, SquaredEuclidean};

use super::anchors::Anchors;
use super::bit_mask::{BLOCK_SIZE, build_mask, iter_set_bits};
use super::histogram::Histogram;
use super::membership::FeatureBlock;
use super::region::Region;
use super::sparse::SparseCodes;
use super::vector3::{Ball, distance, subtract};
use crate::error::Result;
use crate::kernel::SimdLevel;
use crate::median_split::{SplitRule, sort_by_median_splits};

/// The factor on search radii. Bounding balls only select candidate blocks, so this is far larger
/// than any rounding error.
const RADIUS_MARGIN: f64 = 1.001;
/// Median splits continue inside a block down to this many features, so that the features of a
/// region form long runs.
const MAX_UNSPLIT_FEATURES: usize = 4;

pub(super) struct RegionIndex {
    /// The features in spatial order.
    blocks: Vec<FeatureBlock>,
    /// A ball around each block's anchors.
    block_bounds: Vec<Ball>,
    /// The centers of `block_bounds`.
    center_tree: Option<ImmutableKdTree<f64, 3>>,
    max_block_radius: f64,
    /// The bits that any code sets, in ascending order. An index into this list is a slot.
    used_bits: Vec<u32>,
    /// The codes in the order of `blocks`, with slots for bits.
    slot_codes: SparseCodes,
}

/// The buffers that one thread reuses between regions.
pub(super) struct ScratchBuffers {
    /// A counter for each slot; all zero between calls.
    slot_counts: Vec<[u32; BLOCK_SIZE]>,
    selected_slots: Vec<u32>,
}

struct IndexedPoint {
    position: [f64; 3],
    feature_index: u32,
}

impl RegionIndex {
    pub fn new(codes: &SparseCodes, anchors: Option<&Anchors>) -> Self {
        let points = (0..codes.len()).map(|index| IndexedPoint {
            position: anchors.map_or([0.0; 3], |anchors| anchors.get_support(index).center),
            feature_index: index as u32,
        });
        let mut points: Vec<_> = points.collect();
        sort_by_median_splits(
            &mut points,
            MAX_UNSPLIT_FEATURES,
            SplitRule::PowerOfTwo,
            &find_longest_axis,
            &|a, b, axis| a.position[axis].total_cmp(&b.position[axis]),
        );
        let order: Vec<u32> = points.iter().map(|point| point.feature_index).collect();
        let blocks = order.chunks(BLOCK_SIZE).map(|indices| FeatureBlock::new(indices, anchors));
        let block_bounds: Vec<_> = points.chunks(BLOCK_SIZE).map(compute_bounding_ball).collect();
        let centers: Vec<_> = block_bounds.iter().map(|ball| ball.center).collect();
        let used_bits: Vec<u32> = Histogram::of(codes).bins().iter().map(|&(bit, _)| bit).collect();
        let slot_codes = codes
            .gather_and_remap(&order, |bit| used_bits.partition_point(|&used| used < bit) as u32);
        Self {
            blocks: blocks.collect(),
            center_tree: ImmutableKdTree::new_from_slice(&centers).ok(),
            max_block_radius: block_bounds.iter().map(|ball| ball.radius).fold(0.0, f64::max),
            block_bounds,
            used_bits,
            slot_codes,
        }
    }

    pub fn allocate_scratch(&self) -> ScratchBuffers {
        ScratchBuffers {
            slot_counts: vec![[0; BLOCK_SIZE]; self.used_bits.len().div_ceil(BLOCK_SIZE)],
            selected_slots: Vec::new(),
        }
    }

    pub fn compute_histogram(
        &self,
        region: &Region,
        scratch: &mut ScratchBuffers,
    ) -> Result<Histogram> {
        let ScratchBuffers { slot_counts, selected_slots } = scratch;
        self.collect_slots(region, selected_slots)?;
        // With fewer slots than blocks of counters, a scan of the counters would dominate.
        if selected_slots.len() < slot_counts.len() {
            selected_slots.iter_mut().for_each(|slot| *slot = self.used_bits[*slot as usize]);
            return Ok(Histogram::from_bits(selected_slots));
        }
        Ok(self.count_slots(selected_slots, slot_counts))
    }

    /// Replaces `slots` with the concatenated codes of the features in `region`.
    fn collect_slots(&self, region: &Region, slots: &mut Vec<u32>) -> Result<()> {
        slots.clear();
        for block_index in self.find_candidate_blocks(region) {
            let mask = self.blocks[block_index].compute_membership_mask(region)?;
            // Each run of set bits starts after a clear bit and ends before one.
            let run_starts = iter_set_bits(mask & !(mask << 1));
            let run_ends = iter_set_bits(mask & !(mask >> 1));
            for (first_lane, last_lane) in run_starts.zip(run_ends) {
                let first_feature = BLOCK_SIZE * block_index + first_lane;
                let run_length = last_lane + 1 - first_lane;
                slots.extend_from_slice(self.slot_codes.get_run(first_feature, run_length));
            }
        }
        Ok(())
    }

    /// Counts `slots` in `slot_counts`, and leaves those zero again.
    fn count_slots(&self, slots: &[u32], slot_counts: &mut [[u32; BLOCK_SIZE]]) -> Histogram {
        let mut bins = Vec::with_capacity(slots.len().min(self.used_bits.len()));
        SimdLevel::current().vectorize(
            #[inline(always)]
            || {
                let flat_counts = slot_counts.as_flattened_mut();
                for &slot in slots {
                    flat_counts[slot as usize] += 1;
                }
                for (counts, bits) in slot_counts.iter_mut().zip(self.used_bits.chunks(BLOCK_SIZE))
                {
                    let nonzero_lanes = iter_set_bits(build_mask(|lane| counts[lane] > 0));
                    bins.extend(nonzero_lanes.map(|lane| (bits[lane], counts[lane % BLOCK_SIZE])));
                    *counts = [0; BLOCK_SIZE];
                }
            },
        );
        bins.shrink_to_fit();
        Histogram::from_bins(bins)
    }

    /// Returns the indices of the blocks that may intersect `region`.
    fn find_candidate_blocks(&self, region: &Region) -> Vec<usize> {
        region
            .compute_bounding_ball()
            .and_then(|ball| self.find_blocks_near(ball))
            .unwrap_or_else(|| (0..self.blocks.len()).collect())
    }

    /// Returns `None` if there is no tree, or if a squared radius underflows or overflows.
    fn find_blocks_near(&self, Ball { center, radius }: Ball) -> Option<Vec<usize>> {
        let tree = self.center_tree.as_ref()?;
        let squared_limit = |block_radius: f64| (RADIUS_MARGIN * (radius + block_radius)).powi(2);
        let max_squared_distance = squared_limit(self.max_block_radius);
        if !max_squared_distance.is_normal() || !(radius * radius).is_normal() {
            return None;
        }
        let query = tree.query(&center).within::<SquaredEuclidean<f64>>(max_squared_distance);
        let neighbors = query.unsorted().execute();
        let intersecting = neighbors.iter().filter(|neighbor| {
            neighbor.distance <= squared_limit(self.block_bounds[neighbor.item as usize].radius)
        });
        Some(intersecting.map(|neighbor| neighbor.item as usize).collect())
    }
}

/// Returns the minimum and the maximum corner.
fn compute_bounding_box(points: &[IndexedPoint]) -> [[f64; 3]; 2] {
    [f64::min, f64::max].map(|select: fn(f64, f64) -> f64| {
        [0, 1, 2].map(|axis| points.iter().map(|point| point.position[axis]).fold(f64::NAN, select))
    })
}

fn compute_bounding_ball(points: &[IndexedPoint]) -> Ball {
    let [low, high] = compute_bounding_box(points);
    let center = [0, 1, 2].map(|axis| low[axis].midpoint(high[axis]));
    let radius = points.iter().map(|point| distance(point.position, center)).fold(0.0, f64::max);
    Ball { center, radius }
}

fn find_longest_axis(points: &[IndexedPoint]) -> usize {
    let [low, high] = compute_bounding_box(points);
    let extent = subtract(high, low);
    (1..3).fold(0, |best, axis| if extent[axis] > extent[best] { axis } else { best })
}
