//! Reading a stored model.

use std::ffi::{c_char, c_void};

use shapedb::{Snapshot, StoredModel};

use crate::arguments::{read_text, require};
use crate::attributes::{shapedb_attribute, store_attributes};
use crate::channel::find_channel;
use crate::features::shapedb_features;
use crate::histogram::{shapedb_histogram, shapedb_histograms};
use crate::object::{return_handle, return_struct};
use crate::region::{read_regions, shapedb_region};
use crate::snapshot::shapedb_snapshot;
use crate::status::{Failure, shapedb_status};
use crate::texts::shapedb_texts;

/// A model as one snapshot holds it.
pub struct shapedb_model {
    pub(crate) stored: StoredModel,
    pub(crate) snapshot: Snapshot,
}

/// A region that is stored with its model.
#[repr(C)]
pub struct shapedb_named_region {
    /// Unique within the model.
    pub name: *const c_char,
    /// The channel whose features it sums.
    pub channel: *const c_char,
    /// Its geometry.
    pub region: *const shapedb_region,
    /// The model was replaced and the region no longer applies, so it has no histogram.
    pub is_stale: bool,
}

/// What a model has.
#[repr(C)]
pub struct shapedb_model_info {
    /// The model's key.
    pub key: *const c_char,
    /// The number of `attributes`.
    pub attribute_count: usize,
    /// In order of name.
    pub attributes: *const shapedb_attribute,
    /// The channels in which it has features.
    pub channel_names: shapedb_texts,
    /// The names of its blobs.
    pub blob_names: shapedb_texts,
    /// The number of `regions`.
    pub region_count: usize,
    /// In order of name.
    pub regions: *const *const shapedb_named_region,
}

/// Bytes that are mapped from the database.
#[repr(C)]
pub struct shapedb_blob {
    /// Aligned to 64 bytes; NULL if `size` is 0.
    pub data: *const c_void,
    /// The number of bytes.
    pub size: usize,
}

/// Returns the model under `key`, or SHAPEDB_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_snapshot_get_model(
    snapshot: Option<&shapedb_snapshot>,
    key: *const c_char,
    model: *mut *mut shapedb_model,
) -> shapedb_status {
    return_handle(model, || {
        let snapshot = require("snapshot", snapshot)?.0.clone();
        Ok(shapedb_model { stored: snapshot.get_model(read_text("key", key)?)?, snapshot })
    })
}

/// Returns the model's attributes and named regions, and the names of its channels and blobs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_model_get_info(
    model: Option<&shapedb_model>,
    info: *mut *mut shapedb_model_info,
) -> shapedb_status {
    return_struct(info, |arena| {
        let model = &require("model", model)?.stored;
        let regions = model.read_regions()?;
        let channel_names = model.channels().map(|(channel, _)| channel.name());
        Ok(shapedb_model_info {
            key: arena.store_text(model.key()),
            attribute_count: model.attributes().len(),
            attributes: store_attributes(arena, model.attributes()),
            channel_names: shapedb_texts::new(arena, channel_names),
            blob_names: shapedb_texts::new(arena, model.blob_names()),
            region_count: regions.len(),
            regions: arena.store_list(regions, |arena, named| shapedb_named_region {
                name: arena.store_text(named.name),
                channel: arena.store_text(named.channel),
                region: arena.store_array(vec![shapedb_region(named.region)]),
                is_stale: named.stale,
            }),
        })
    })
}

/// Returns the codes, each in ascending order, and the anchors as they were stored. `channel` is
/// NULL for the database's first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_model_read_features(
    model: Option<&shapedb_model>,
    channel: *const c_char,
    features: *mut *mut shapedb_features,
) -> shapedb_status {
    return_struct(features, |arena| {
        let model = require("model", model)?;
        let channel = find_channel(&model.snapshot, channel)?.name();
        Ok(shapedb_features::from_encoded(arena, channel, &model.stored.read_features(channel)?))
    })
}

/// Returns the blob called `name`, or SHAPEDB_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_model_read_blob(
    model: Option<&shapedb_model>,
    name: *const c_char,
    blob: *mut *mut shapedb_blob,
) -> shapedb_status {
    return_struct(blob, |arena| {
        let name = read_text("name", name)?;
        let bytes = require("model", model)?.stored.blob(name)?;
        let bytes = bytes.ok_or_else(|| Failure::not_found("blob", name))?;
        Ok(shapedb_blob { size: bytes.len(), data: arena.store_buffer::<u8>(bytes).cast() })
    })
}

/// Returns the whole model's histogram in each of its channels: the model as a query.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_model_read_histograms(
    model: Option<&shapedb_model>,
    histograms: *mut *mut shapedb_histograms,
) -> shapedb_status {
    return_struct(histograms, |arena| {
        Ok(shapedb_histograms::new(arena, require("model", model)?.stored.read_histograms()?))
    })
}

/// Returns the stored histogram of the named region `name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_model_read_region_histogram(
    model: Option<&shapedb_model>,
    name: *const c_char,
    histogram: *mut *mut shapedb_histogram,
) -> shapedb_status {
    return_handle(histogram, || {
        Ok(shapedb_histogram(require("model", model)?.stored.region_sum(read_text("name", name)?)?))
    })
}

/// Computes the histogram of each of `regions`, sharing the work. `channel` is NULL for the
/// database's first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_model_sum_regions(
    model: Option<&shapedb_model>,
    channel: *const c_char,
    regions: *const *const shapedb_region,
    region_count: usize,
    histograms: *mut *mut shapedb_histograms,
) -> shapedb_status {
    return_struct(histograms, |arena| {
        let model = require("model", model)?;
        let channel = find_channel(&model.snapshot, channel)?.name();
        let regions = read_regions("regions", regions, region_count)?;
        Ok(shapedb_histograms::new(arena, model.stored.sum_each_in(channel, &regions)?))
    })
}
