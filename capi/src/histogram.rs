//! Histograms, and lists of them.

use std::ffi::c_char;
use std::mem::offset_of;
use std::ptr::null;

use shapedb::Histogram;

use crate::arguments::{read_array, read_optional_text, read_struct, require};
use crate::features::shapedb_features;
use crate::object::{Arena, return_handle, return_value};
use crate::status::shapedb_status::SHAPEDB_OK;
use crate::status::{Result, shapedb_status};

/// How often each bit is set in some features: the description of a model or region, and a query.
pub struct shapedb_histogram(pub(crate) Histogram);

/// One bit of a histogram. This struct never grows.
#[repr(C)]
pub struct shapedb_bin {
    /// The bit position.
    pub bit: u32,
    /// The number of features that have it.
    pub count: u32,
}

const _: () = assert!(offset_of!((u32, u32), 1) == offset_of!(shapedb_bin, count));

/// A list of histograms.
#[repr(C)]
pub struct shapedb_histograms {
    /// The number of `items`.
    pub count: usize,
    /// The histograms.
    pub items: *const *const shapedb_histogram,
}

impl shapedb_histograms {
    pub(crate) fn new(arena: &mut Arena, histograms: Vec<Histogram>) -> Self {
        let count = histograms.len();
        Self { count, items: arena.store_list(histograms, |_, item| shapedb_histogram(item)) }
    }
}

unsafe fn assign_channel(
    histogram: Histogram,
    channel: *const c_char,
) -> Result<shapedb_histogram> {
    Ok(shapedb_histogram(match read_optional_text("channel", channel)? {
        Some(channel) => histogram.with_channel(channel),
        None => histogram,
    }))
}

/// Sums all codes of `features`, for searching their channel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_histogram_from_features(
    features: *const shapedb_features,
    histogram: *mut *mut shapedb_histogram,
) -> shapedb_status {
    return_handle(histogram, || {
        let features = read_struct("features", features)?;
        assign_channel(Histogram::of(&features.read_codes()?), features.channel)
    })
}

/// Collects `bins` in any order, adding the counts of a repeated bit. `channel` is NULL for the
/// database's first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_histogram_from_bins(
    channel: *const c_char,
    bins: *const shapedb_bin,
    bin_count: usize,
    histogram: *mut *mut shapedb_histogram,
) -> shapedb_status {
    return_handle(histogram, || {
        let counts = read_array("bins", bins, bin_count)?.iter().map(|bin| (bin.bit, bin.count));
        assign_channel(Histogram::from_counts(counts)?, channel)
    })
}

/// Returns the bins whose count is not 0, in ascending order of bits. They belong to `histogram`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_histogram_get_bins(
    histogram: Option<&shapedb_histogram>,
    bins: *mut *const shapedb_bin,
    bin_count: *mut usize,
) -> shapedb_status {
    let get_bins = || require("histogram", histogram).map(|histogram| histogram.0.bins());
    let count_status = return_value(bin_count, 0, || Ok(get_bins()?.len()));
    let status = return_value(bins, null(), || Ok(get_bins()?.as_ptr().cast()));
    if status == SHAPEDB_OK { count_status } else { status }
}
