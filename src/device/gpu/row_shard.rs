//! Stored vectors in the compressed sparse row layout of `scorer.wgsl`, split to fit buffers.

use std::ops::Range;

use rayon::prelude::*;
use wgpu::Buffer;

use super::context::Context;
use crate::codes::Channel;
use crate::device::scoring::{RowSource, SparseVector};
use crate::error::Result;

/// An entry has its bit position in these low bits, and its value in the others.
pub(super) const POSITION_BITS: u32 = Channel::MAX_BITS.ilog2();
const MAX_ENTRY_VALUE: u32 = u32::MAX >> POSITION_BITS;
/// The rows that are decoded in parallel before the size of the shard is checked.
const DECODE_BLOCK_ROWS: usize = 1024;

struct PackedVector {
    /// The value of one step of an entry.
    scale: f32,
    /// Padded with zeros to whole `vec4`s.
    entries: Vec<[u32; 4]>,
}

impl PackedVector {
    /// Rounds every value up, so that scores computed from the entries are upper bounds.
    fn from_sparse(vector: &SparseVector) -> Self {
        let max_value = vector.iter().map(|&(_, value)| value).fold(f32::MIN_POSITIVE, f32::max);
        let scale = max_value / (MAX_ENTRY_VALUE - 1) as f32;
        let mut entries = vec![[0; 4]; vector.len().div_ceil(4)];
        for (entry, &(position, value)) in entries.as_flattened_mut().iter_mut().zip(vector) {
            let steps = ((value / scale) as u32 + 1).min(MAX_ENTRY_VALUE);
            *entry = steps << POSITION_BITS | position;
        }
        Self { scale, entries }
    }
}

/// One channel of consecutive rows, in host memory.
struct PackedChannel {
    offsets: Vec<u32>,
    scales: Vec<f32>,
    entries: Vec<[u32; 4]>,
}

/// Consecutive rows in host memory.
pub(super) struct PackedShard {
    pub rows: Range<usize>,
    channels: Vec<PackedChannel>,
}

/// One channel of consecutive rows, in device memory.
#[derive(Clone)]
pub(super) struct ChannelBuffers {
    pub offsets: Buffer,
    pub scales: Buffer,
    pub entries: Buffer,
}

#[derive(Clone)]
pub(super) struct RowShard {
    pub rows: Range<usize>,
    pub channels: Vec<ChannelBuffers>,
}

impl PackedShard {
    /// Packs the longest prefix of `rows` with at most `max_vectors` `vec4`s in each channel, but at
    /// least one row.
    pub fn read(source: &dyn RowSource, rows: Range<usize>, max_vectors: usize) -> Result<Self> {
        let create_channel =
            |_| PackedChannel { offsets: vec![0], scales: Vec::new(), entries: Vec::new() };
        let channels = source.channels().iter().map(create_channel).collect();
        let mut shard = Self { rows: rows.start..rows.start, channels };
        while shard.rows.end < rows.end {
            let block = shard.rows.end..rows.end.min(shard.rows.end + DECODE_BLOCK_ROWS);
            let packed_rows = block.into_par_iter().map(|row| pack_row(source, row));
            for vectors in packed_rows.collect::<Result<Vec<_>>>()? {
                let is_full = (shard.channels.iter().zip(&vectors)).any(|(channel, vector)| {
                    channel.entries.len() + vector.entries.len() > max_vectors
                });
                if is_full && !shard.rows.is_empty() {
                    return Ok(shard);
                }
                shard.push_row(vectors);
            }
        }
        Ok(shard)
    }

    fn push_row(&mut self, vectors: Vec<PackedVector>) {
        for (channel, vector) in self.channels.iter_mut().zip(vectors) {
            channel.entries.extend(vector.entries);
            channel.offsets.push(channel.entries.len() as u32);
            channel.scales.push(vector.scale);
        }
        self.rows.end += 1;
    }

    pub fn byte_count(&self) -> u64 {
        let channel_bytes = self.channels.iter().map(|channel| {
            size_of_val(&*channel.entries)
                + size_of_val(&*channel.offsets)
                + size_of_val(&*channel.scales)
        });
        channel_bytes.sum::<usize>() as u64
    }

    pub fn upload(&self, context: &Context) -> RowShard {
        let channels = self.channels.iter().map(|channel| ChannelBuffers {
            offsets: context.upload(&channel.offsets),
            scales: context.upload(&channel.scales),
            entries: context.upload(&channel.entries),
        });
        RowShard { rows: self.rows.clone(), channels: channels.collect() }
    }
}

fn pack_row(source: &dyn RowSource, row: usize) -> Result<Vec<PackedVector>> {
    (0..source.channels().len())
        .map(|channel_index| {
            Ok(PackedVector::from_sparse(&source.read_vector(row, channel_index)?))
        })
        .collect()
}
