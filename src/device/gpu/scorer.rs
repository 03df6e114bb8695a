//! Batch scoring on the GPU: bounds for every row, reduced on the device to a list for each query.

use std::any::Any;
use std::mem;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use rayon::prelude::*;
use wgpu::{Buffer, ComputePipeline};

use super::context::{Context, MAX_WORKGROUP_COUNT, Readback, record_dispatches, slice_words};
use super::row_shard::{POSITION_BITS, PackedShard, RowShard};
use crate::codes::Metric;
use crate::device::scoring::{
    BoundScorer, CandidateList, CandidateRequest, ChannelLayout, ChannelVector, RowSource,
};
use crate::error::Result;

/// The queries whose values for one bit position fill a 128-byte cache line.
const TILE_QUERIES: usize = 64;
/// Bounds the work of one dispatch, as desktop drivers stop one that runs for two seconds.
const MAX_PASS_QUERIES: usize = 1024;
const WORKGROUP_SIZE: usize = 256;
/// The histogram bins between the bounds 0 and 1. A power of two, so that bin edges are exact.
const BIN_COUNT: usize = 2048;

pub(super) struct GpuScorer {
    context: Arc<Context>,
    max_resident_bytes: u64,
    resident_rows: Mutex<Option<ResidentRows>>,
}

/// The first shards of the most recently searched rows.
struct ResidentRows {
    identity: Weak<dyn Any + Send + Sync>,
    shards: Vec<RowShard>,
    /// Zero once a shard has not fitted.
    remaining_bytes: u64,
}

/// One channel of a run of queries, in device memory.
struct QueryTable {
    values: Buffer,
    weights: Buffer,
}

/// A run of queries that is being scored against one shard.
struct Pass {
    first_row: usize,
    readback: Readback,
}

impl GpuScorer {
    pub fn new(context: Arc<Context>, max_resident_bytes: u64) -> Self {
        Self { context, max_resident_bytes, resident_rows: Mutex::new(None) }
    }

    fn compile(&self, entry_point: &'static str, metric: Metric) -> Result<ComputePipeline> {
        let constants = [
            ("TILE_QUERIES", TILE_QUERIES as f64),
            ("WORKGROUP_SIZE", WORKGROUP_SIZE as f64),
            ("BIN_COUNT", BIN_COUNT as f64),
            ("POSITION_BITS", POSITION_BITS.into()),
            ("IS_INTERSECTION", u8::from(metric == Metric::Intersection).into()),
        ];
        self.context.compile(include_str!("scorer.wgsl"), entry_point, &constants)
    }

    /// Calls `access` on the resident shards of `source`, discarding those of any other rows.
    fn with_resident_rows<T>(
        &self,
        source: &dyn RowSource,
        access: impl FnOnce(&mut ResidentRows) -> T,
    ) -> T {
        let identity = Arc::downgrade(&source.identity());
        let mut resident = self.resident_rows.lock().unwrap_or_else(PoisonError::into_inner);
        resident.take_if(|resident| !resident.identity.ptr_eq(&identity));
        let remaining_bytes = self.max_resident_bytes;
        access(resident.get_or_insert(ResidentRows {
            identity,
            shards: Vec::new(),
            remaining_bytes,
        }))
    }

    /// Returns the shard that starts at `first_row`, uploading it unless it is resident.
    fn load_shard(&self, source: &dyn RowSource, first_row: usize) -> Result<RowShard> {
        let cached = self.with_resident_rows(source, |resident| {
            resident.shards.iter().find(|shard| shard.rows.start == first_row).cloned()
        });
        if let Some(shard) = cached {
            return Ok(shard);
        }
        let rows = first_row..source.row_count().min(first_row + self.count_max_shard_rows());
        let packed = PackedShard::read(source, rows, self.context.count_items_per_buffer(16))?;
        let uploaded = self.context.try_allocate(|| packed.upload(&self.context));
        self.with_resident_rows(source, |resident| {
            match (&uploaded, resident.remaining_bytes.checked_sub(packed.byte_count())) {
                (Some(shard), Some(remaining_bytes)) => {
                    resident.shards.push(shard.clone());
                    resident.remaining_bytes = remaining_bytes;
                }
                (Some(_), None) => resident.remaining_bytes = 0,
                // The device is full: free half of the resident shards for the working buffers.
                (None, _) => {
                    resident.shards.truncate(resident.shards.len() / 2);
                    resident.remaining_bytes = 0;
                }
            }
        });
        Ok(uploaded.unwrap_or_else(|| packed.upload(&self.context)))
    }

    /// Uploads one channel of `queries`, and records the kernel that makes it a dense table.
    fn upload_queries(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        queries: &[Vec<ChannelVector>],
        channel_index: usize,
        layout: ChannelLayout,
    ) -> Result<QueryTable> {
        let padded_count = queries.len().next_multiple_of(TILE_QUERIES);
        let tile_length = layout.bit_count as usize * TILE_QUERIES;
        let entries = queries.par_iter().enumerate().flat_map_iter(|(index, query)| {
            let start = index / TILE_QUERIES * tile_length + index % TILE_QUERIES;
            query[channel_index].values.iter().map(move |&(position, value)| {
                let bfloat16_rounded_up = (value.to_bits() >> 16) + 1;
                [(start + position as usize * TILE_QUERIES) as u32, bfloat16_rounded_up]
            })
        });
        let entries: Vec<[u32; 2]> = entries.collect();
        let mut weights = vec![0.0; padded_count];
        for (weight, query) in weights.iter_mut().zip(queries) {
            let vector = &query[channel_index];
            // Covers the single-precision rounding of each term of the sum, and of fusing channels.
            *weight = vector.weight * (1.0 + (vector.values.len() + 128) as f32 * f32::EPSILON);
        }
        let values = self.context.create_buffer(padded_count * layout.bit_count as usize / 2);
        let scatter = self.compile("scatter_queries", Metric::Cosine)?;
        // A tile of queries with every bit set has four times the table's bytes in entries.
        for entries in entries.chunks(self.context.count_items_per_buffer(8)) {
            let buffer = self.context.upload(entries);
            let arguments = [(0, slice_words(&buffer, 2 * entries.len())), (1, values.slice(..))];
            let workgroup_count = entries.len().div_ceil(WORKGROUP_SIZE).min(MAX_WORKGROUP_COUNT);
            let dispatch = self.context.bind(&scatter, &arguments, [workgroup_count, 1]);
            record_dispatches(encoder, [&dispatch]);
        }
        Ok(QueryTable { values, weights: self.context.upload(&weights) })
    }

    /// Scores the queries of `request` against `shard`, and starts reading their candidate lists.
    fn submit_pass(
        &self,
        mut encoder: wgpu::CommandEncoder,
        layouts: &[ChannelLayout],
        tables: &[QueryTable],
        shard: &RowShard,
        request: &CandidateRequest<'_>,
    ) -> Result<Readback> {
        let row_count = shard.rows.len();
        let query_count = request.queries.len();
        let tile_count = query_count.div_ceil(TILE_QUERIES);
        let bounds = self.context.create_buffer(tile_count * TILE_QUERIES * row_count);
        let mut dispatches = Vec::new();
        for ((layout, table), rows) in layouts.iter().zip(tables).zip(&shard.channels) {
            let arguments = [
                (2, table.values.slice(..)),
                (3, table.weights.slice(..)),
                (4, rows.offsets.slice(..)),
                (5, slice_words(&rows.scales, row_count)),
                (6, rows.entries.slice(..)),
                (7, bounds.slice(..)),
            ];
            let row_workgroups = (row_count * TILE_QUERIES / 8).div_ceil(WORKGROUP_SIZE);
            let pipeline = self.compile("add_bounds", layout.metric)?;
            dispatches.push(self.context.bind(&pipeline, &arguments, [row_workgroups, tile_count]));
        }
        let is_row_allowed = request.is_row_allowed[shard.rows.clone()].iter();
        let mask =
            self.context.upload(&Vec::from_iter(is_row_allowed.map(|&flag| u32::from(flag))));
        let list_words = 2 * query_count * (1 + request.capacity.min(row_count));
        let lists = self.context.create_buffer(list_words);
        let output = slice_words(&lists, list_words);
        let arguments = [(7, bounds.slice(..)), (8, slice_words(&mask, row_count)), (9, output)];
        let pipeline = self.compile("select_candidates", Metric::Cosine)?;
        dispatches.push(self.context.bind(&pipeline, &arguments, [query_count, 1]));
        record_dispatches(&mut encoder, &dispatches);
        self.context.submit(encoder, output)
    }

    /// Appends the candidates of `pass` to the lists of its queries.
    fn finish_pass(&self, pass: Pass, lists: &mut [CandidateList]) -> Result<()> {
        self.context.wait_for(pass.readback, |pairs: &[[u32; 2]]| {
            let shard_lists = pairs.chunks(pairs.len() / lists.len());
            for (list, pairs) in lists.iter_mut().zip(shard_lists) {
                let [candidate_count, cutoff_bin] = pairs[0].map(|word| word as usize);
                let candidates = pairs[1..].iter().take(candidate_count);
                list.candidates.extend(
                    candidates.map(|&[row, bound]| {
                        (pass.first_row + row as usize, f32::from_bits(bound))
                    }),
                );
                // The last bin also holds the bounds above 1.
                let is_overfull = cutoff_bin == BIN_COUNT;
                let cutoff =
                    if is_overfull { f32::INFINITY } else { cutoff_bin as f32 / BIN_COUNT as f32 };
                list.cutoff = list.cutoff.max(cutoff);
            }
        })
    }

    /// Returns the most rows in a shard, so that the bounds of a pass fit in one buffer.
    fn count_max_shard_rows(&self) -> usize {
        self.context.count_items_per_buffer(4 * MAX_PASS_QUERIES)
    }

    /// Returns how many queries one pass takes, so that its tables and lists fit in buffers.
    fn count_pass_queries(&self, layouts: &[ChannelLayout], capacity: usize) -> usize {
        let table_bytes = layouts.iter().map(|layout| 2 * layout.bit_count as usize);
        let list_bytes = 8 * (1 + capacity.min(self.count_max_shard_rows()));
        let query_bytes = table_bytes.fold(list_bytes, usize::max);
        let tile_count = self.context.count_items_per_buffer(query_bytes * TILE_QUERIES);
        (tile_count * TILE_QUERIES).min(MAX_PASS_QUERIES)
    }

    /// Scores at most one pass of queries against every shard.
    fn score_all_shards(
        &self,
        source: &dyn RowSource,
        request: &CandidateRequest<'_>,
    ) -> Result<Vec<CandidateList>> {
        let layouts = source.channels();
        let mut encoder = self.context.create_encoder();
        let mut tables = Vec::new();
        for (index, &layout) in layouts.iter().enumerate() {
            tables.push(self.upload_queries(&mut encoder, request.queries, index, layout)?);
        }
        let mut lists = vec![CandidateList::default(); request.queries.len()];
        let mut previous_pass = None;
        let mut first_row = 0;
        // The device scores one shard while the host reads the lists of the previous one.
        while first_row < source.row_count() {
            let shard = self.load_shard(source, first_row)?;
            let encoder = mem::replace(&mut encoder, self.context.create_encoder());
            let readback = self.submit_pass(encoder, layouts, &tables, &shard, request)?;
            if let Some(pass) = previous_pass.replace(Pass { first_row, readback }) {
                self.finish_pass(pass, &mut lists)?;
            }
            first_row = shard.rows.end;
        }
        previous_pass.map_or(Ok(()), |pass| self.finish_pass(pass, &mut lists))?;
        Ok(lists)
    }
}

impl BoundScorer for GpuScorer {
    fn count_candidates(&self, source: &dyn RowSource, capacity: usize) -> usize {
        let shard_count = source.row_count().div_ceil(self.count_max_shard_rows());
        shard_count.saturating_mul(capacity).min(source.row_count()).max(1)
    }

    fn select_candidates(
        &self,
        source: &dyn RowSource,
        request: &CandidateRequest<'_>,
    ) -> Result<Vec<CandidateList>> {
        self.context.check_usable()?;
        let pass_size = self.count_pass_queries(source.channels(), request.capacity);
        let mut lists = Vec::new();
        for queries in request.queries.chunks(pass_size) {
            lists.extend(self.score_all_shards(source, &CandidateRequest { queries, ..*request })?);
        }
        Ok(lists)
    }
}
