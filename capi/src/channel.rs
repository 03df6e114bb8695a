//! A channel's settings in both directions.

use std::ffi::{c_char, c_void};

use shapedb::{Bytes, Channel, GlobalPooling, Metric, Snapshot};

use crate::arguments::{Growable, parse_enum, parse_flags};
use crate::arguments::{read_array, read_optional_array, read_optional_text};
use crate::object::Arena;
use crate::status::{Failure, Result};
use shapedb_channel_flag::*;
use shapedb_metric::*;
use shapedb_pooling::*;

/// How two histograms are compared. Scores are from 0 to 1.
#[repr(C)]
pub enum shapedb_metric {
    /// The cosine of the weighted square roots of the counts.
    SHAPEDB_METRIC_COSINE = 0,
    /// The overlap of the counts, scaled to sum to 1. It ignores bit weights.
    SHAPEDB_METRIC_INTERSECTION = 1,
}

/// Which features enter a model's whole histogram. Features without a radius always do.
#[repr(C)]
pub enum shapedb_pooling {
    /// All of them.
    SHAPEDB_POOLING_ALL = 0,
    /// Those whose radius is at least `pooling_threshold`.
    SHAPEDB_POOLING_MIN_RADIUS = 1,
    /// Those whose radius is at least `pooling_threshold` times the model's largest.
    SHAPEDB_POOLING_MIN_RADIUS_RATIO = 2,
}

/// The bits of shapedb_channel.flags.
#[repr(C)]
pub enum shapedb_channel_flag {
    /// Enables shapedb_snapshot_search_features, for about 5 bytes a feature.
    SHAPEDB_CHANNEL_FEATURE_POSTINGS = 1,
}

/// One kind of code that models may have. Only `bit_count` is required.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct shapedb_channel {
    /// sizeof(shapedb_channel).
    pub struct_size: usize,
    /// NULL for "default".
    pub name: *const c_char,
    /// The number of bit positions: 1 to 2^20.
    pub bit_count: u32,
    /// A shapedb_metric.
    pub metric: u32,
    /// A shapedb_pooling.
    pub pooling: u32,
    /// How many of a model's first features can enter its whole histogram; 0 for all.
    pub pooled_feature_limit: u32,
    /// See shapedb_pooling.
    pub pooling_threshold: f64,
    /// The channel's weight in a fused score, 1e-6 to 1e6; 0 for 1.
    pub weight: f64,
    /// `bit_count` weights, each 0 or 1e-6 to 1e6; NULL for all 1.
    pub bit_weights: *const f64,
    /// Optional: the application's description of how it computes features.
    pub recipe: *const c_char,
    /// Optional: the application's codebook. Histograms of another codebook are refused.
    pub codebook: *const c_void,
    /// The size of `codebook` in bytes.
    pub codebook_size: usize,
    /// A combination of shapedb_channel_flag.
    pub flags: u64,
}

// SAFETY: it has only numbers and raw pointers, and ends with a 64-bit field.
unsafe impl Growable for shapedb_channel {}

impl shapedb_channel {
    pub(crate) unsafe fn to_channel(self) -> Result<Channel> {
        let metrics = [
            (SHAPEDB_METRIC_COSINE as u32, Metric::Cosine),
            (SHAPEDB_METRIC_INTERSECTION as u32, Metric::Intersection),
        ];
        let threshold = self.pooling_threshold;
        let poolings = [
            (SHAPEDB_POOLING_ALL as u32, GlobalPooling::All),
            (SHAPEDB_POOLING_MIN_RADIUS as u32, GlobalPooling::MinRadius(threshold)),
            (SHAPEDB_POOLING_MIN_RADIUS_RATIO as u32, GlobalPooling::MinRadiusRatio(threshold)),
        ];
        let [has_postings] = parse_flags(self.flags, [SHAPEDB_CHANNEL_FEATURE_POSTINGS as u64])?;
        let name = read_optional_text("channel name", self.name)?.unwrap_or(Channel::DEFAULT);
        let recipe = read_optional_text("recipe", self.recipe)?.unwrap_or_default();
        let codebook = read_array("codebook", self.codebook.cast(), self.codebook_size)?;
        let mut channel = Channel::new(name, self.bit_count)?
            .with_metric(parse_enum("metric", self.metric, &metrics)?)
            .with_global_pooling(parse_enum("pooling", self.pooling, &poolings)?)?
            .with_feature_postings(has_postings)
            .with_codebook(recipe, Bytes::copy_from_slice(codebook));
        if self.weight != 0.0 {
            channel = channel.with_weight(self.weight)?;
        }
        if self.pooled_feature_limit != 0 {
            channel = channel.with_global_feature_limit(self.pooled_feature_limit);
        }
        match read_optional_array("bit_weights", self.bit_weights, self.bit_count as usize)? {
            Some(weights) => Ok(channel.with_bit_weights(weights)?),
            None => Ok(channel),
        }
    }

    pub(crate) fn from_channel(arena: &mut Arena, channel: &Channel) -> Self {
        let (pooling, pooling_threshold) = match channel.global_pooling() {
            GlobalPooling::All => (SHAPEDB_POOLING_ALL, 0.0),
            GlobalPooling::MinRadius(radius) => (SHAPEDB_POOLING_MIN_RADIUS, radius),
            GlobalPooling::MinRadiusRatio(ratio) => (SHAPEDB_POOLING_MIN_RADIUS_RATIO, ratio),
        };
        let metric = match channel.metric() {
            Metric::Cosine => SHAPEDB_METRIC_COSINE,
            Metric::Intersection => SHAPEDB_METRIC_INTERSECTION,
        };
        let feature_limit = channel.global_feature_limit();
        Self {
            struct_size: size_of::<Self>(),
            name: arena.store_text(channel.name()),
            bit_count: channel.bits(),
            metric: metric as u32,
            pooling: pooling as u32,
            pooled_feature_limit: if feature_limit == u32::MAX { 0 } else { feature_limit },
            pooling_threshold,
            weight: channel.weight(),
            bit_weights: arena.store_array(channel.bit_weights().unwrap_or_default().to_vec()),
            recipe: arena.store_text(channel.recipe()),
            codebook: arena.store_buffer::<u8>(channel.codebook().clone()).cast(),
            codebook_size: channel.codebook().len(),
            flags: u64::from(channel.has_feature_postings())
                * SHAPEDB_CHANNEL_FEATURE_POSTINGS as u64,
        }
    }
}

/// Returns the channel called `name`, or the first if that is NULL.
pub(crate) unsafe fn find_channel(snapshot: &Snapshot, name: *const c_char) -> Result<&Channel> {
    match read_optional_text("channel", name)? {
        Some(name) => Ok(snapshot.channel(name)?),
        None => {
            let first_channel = snapshot.channels().first();
            first_channel.ok_or_else(|| Failure::invalid("channel", "the database has no channels"))
        }
    }
}
