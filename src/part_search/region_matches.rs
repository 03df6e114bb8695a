//! Finding the stored regions that are nearest to each region of a query.
//!
//! The query's regions are put in a hash table, under the keys of their nearest cells. One pass
//! over the stored keys then selects the few pairs whose descriptors are compared.

use rayon::prelude::*;

use super::descriptor::Region;
use super::index_layout::PartIndex;
use super::moment_table::{DESCRIPTOR_LENGTH, Descriptor, Family};
use super::region_key::list_probe_keys;
use crate::kernel::SimdLevel;
use crate::kernel::sad::compute_sad;

/// A key of more regions than this is that of a plain shape, which a sample of them represents.
const MAX_BUCKET_LENGTH: u32 = 48;
/// The number of ways to choose the signs of three axes.
const AXIS_MASK_COUNT: usize = 8;
/// No region is a neighbor at this distance: three times that of a typical true match.
pub(super) const MAX_DISTANCE: u32 = 200;
/// The models of one parallel task, which has its own lists of neighbors.
const MIN_MODELS_PER_TASK: usize = 256;
/// The selected regions ahead of the current one that are being loaded from memory.
const PREFETCH_DISTANCE: usize = 16;

/// Unsigned bytes, padded to the width of a vector register.
type Bytes = [u8; 32];

/// A stored region near a region of the query. The order of the fields breaks ties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Neighbor {
    /// The L1 distance of the descriptors, with the best signs of the axes.
    pub distance: u32,
    pub model_index: u32,
    pub region_index: u32,
}

/// In ascending order, and padded with entries at [`MAX_DISTANCE`].
pub(super) type Neighbors = Vec<Neighbor>;

/// The regions of a query, indexed by key.
pub(super) struct RegionTable {
    family: Family,
    /// A bit for each key that has entries. Unlike `starts`, it fits in the L1 cache.
    key_bits: Box<[u64; 1 << (u16::BITS - 6)]>,
    /// For each key, the start of its entries in `members`; then their total number.
    starts: Vec<u32>,
    members: Vec<u32>,
    /// The distance between magnitudes is a lower bound for every choice of signs.
    magnitudes: Vec<Bytes>,
    /// For each region, its descriptor under each axis mask.
    variants: Vec<[Bytes; AXIS_MASK_COUNT]>,
}

impl RegionTable {
    /// Enters each of `regions` under `key_count` keys.
    pub fn new(family: Family, regions: &[Region], key_count: usize) -> Self {
        let mut entries = Vec::with_capacity(regions.len() * key_count);
        for (region, region_index) in regions.iter().zip(0u32..) {
            entries.extend(
                list_probe_keys(family, &region.descriptor, key_count)
                    .map(|key| (key, region_index)),
            );
        }
        // A counting sort by key, which fills each bucket from its end.
        let mut starts = vec![0u32; (1 << u16::BITS) + 1];
        entries.iter().for_each(|&(key, _)| starts[usize::from(key)] += 1);
        for key in 1..starts.len() {
            starts[key] += starts[key - 1];
        }
        let mut members = vec![0; entries.len()];
        let mut key_bits = Box::new([0; _]);
        for (key, region_index) in entries {
            key_bits[usize::from(key / 64)] |= 1 << (key % 64);
            starts[usize::from(key)] -= 1;
            members[starts[usize::from(key)] as usize] = region_index;
        }
        let descriptors = regions.iter().map(|region| &region.descriptor);
        let list_variants = |descriptor| {
            std::array::from_fn(|mask| to_offset_binary(&family.reverse_axes(descriptor, mask)))
        };
        Self {
            family,
            key_bits,
            starts,
            members,
            magnitudes: descriptors.clone().map(to_magnitudes).collect(),
            variants: descriptors.map(list_variants).collect(),
        }
    }

    /// Returns `count` neighbors of each region among `indexes`, which have their model's index.
    pub fn find_neighbors(
        &self,
        indexes: &[(usize, &PartIndex<'_>)],
        count: usize,
    ) -> Vec<Neighbors> {
        let padding = Neighbor { distance: MAX_DISTANCE, model_index: 0, region_index: 0 };
        let create_lists = || vec![vec![padding; count]; self.variants.len()];
        let task_length =
            indexes.len().div_ceil(rayon::current_num_threads()).max(MIN_MODELS_PER_TASK);
        let lists_by_task = indexes.par_chunks(task_length).map(|indexes| {
            let mut lists = create_lists();
            SimdLevel::current().vectorize(
                #[inline(always)]
                || self.scan_models(indexes, &mut lists),
            );
            lists
        });
        let merged = lists_by_task.reduce_with(|mut lists, other_lists| {
            for (list, other_list) in lists.iter_mut().zip(other_lists) {
                other_list.into_iter().for_each(|neighbor| insert_neighbor(list, neighbor));
            }
            lists
        });
        merged.unwrap_or_else(create_lists)
    }

    /// Returns the distance from a region to a stored descriptor, under each axis mask.
    #[inline(always)]
    pub fn compute_distances(
        &self,
        region_index: usize,
        stored: &Descriptor,
    ) -> [u32; AXIS_MASK_COUNT] {
        let stored = to_offset_binary(stored);
        let mut distances = [0; AXIS_MASK_COUNT];
        for (distance, variant) in distances.iter_mut().zip(&self.variants[region_index]) {
            *distance = compute_sad(variant, &stored);
        }
        distances
    }

    #[inline(always)]
    fn scan_models(&self, indexes: &[(usize, &PartIndex<'_>)], lists: &mut [Neighbors]) {
        let mut limits = vec![MAX_DISTANCE; lists.len()];
        let mut selected = Vec::new();
        for &(model_index, index) in indexes {
            // Selecting the non-empty buckets without a branch avoids a misprediction for each key.
            let range = index.get_range(self.family);
            selected.resize(range.len() + 1, 0);
            let mut selected_count = 0;
            for (&key, region_index) in index.keys[range.clone()].iter().zip(range.start as u32..) {
                let key = u16::from_le_bytes(key);
                selected[selected_count] = region_index;
                selected_count += (self.key_bits[usize::from(key / 64)] >> (key % 64) & 1) as usize;
            }
            let selected = &selected[..selected_count];
            for (position, &region_index) in selected.iter().enumerate() {
                index.prefetch_region(
                    selected[(position + PREFETCH_DISTANCE).min(selected_count - 1)] as usize,
                );
                let key = usize::from(u16::from_le_bytes(index.keys[region_index as usize]));
                let start = self.starts[key];
                let end = self.starts[key + 1].min(start + MAX_BUCKET_LENGTH);
                let stored = index.get_descriptor(region_index as usize);
                let magnitudes = to_magnitudes(&stored);
                for &member in &self.members[start as usize..end as usize] {
                    let member = member as usize;
                    if compute_sad(&self.magnitudes[member], &magnitudes) >= limits[member] {
                        continue;
                    }
                    let distance = self
                        .compute_distances(member, &stored)
                        .into_iter()
                        .fold(u32::MAX, u32::min);
                    let neighbor =
                        Neighbor { distance, model_index: model_index as u32, region_index };
                    insert_neighbor(&mut lists[member], neighbor);
                    limits[member] = lists[member].last().map_or(0, |farthest| farthest.distance);
                }
            }
        }
    }
}

/// Inserts `neighbor` if it is among the nearest, and not yet in `list`.
#[inline(always)]
fn insert_neighbor(list: &mut Neighbors, neighbor: Neighbor) {
    let last = list.len() - 1;
    if neighbor < list[last]
        && let Err(position) = list.binary_search(&neighbor)
    {
        list.copy_within(position..last, position + 1);
        list[position] = neighbor;
    }
}

#[inline(always)]
fn to_magnitudes(descriptor: &Descriptor) -> Bytes {
    let mut bytes = Bytes::default();
    bytes[..DESCRIPTOR_LENGTH].copy_from_slice(&descriptor.map(i8::unsigned_abs));
    bytes
}

#[inline(always)]
fn to_offset_binary(descriptor: &Descriptor) -> Bytes {
    let mut bytes = Bytes::default();
    bytes[..DESCRIPTOR_LENGTH]
        .copy_from_slice(&descriptor.map(|value| value.cast_unsigned() ^ 0x80));
    bytes
}
