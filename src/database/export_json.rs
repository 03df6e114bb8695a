//! The JSON objects of an export.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::model::Model;
use super::stored::{NamedRegion, StoredModel};
use super::transaction::{RegionStatus, Transaction};
use crate::codes::{Anchor, Anchors, Attributes, Channel, Encoded, Frame, Metric};
use crate::codes::{GlobalPooling, Region, SparseCodes};
use crate::error::{Error, Result};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Header {
    pub shapedb_export: u32,
    /// The model count, which distinguishes a truncated file from a complete one.
    pub models: usize,
    pub channels: Vec<ChannelJson>,
    #[serde(default)]
    pub properties: Attributes,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ChannelJson {
    name: String,
    bits: u32,
    weight: Option<f64>,
    #[serde(default)]
    metric: Metric,
    #[serde(default)]
    whole: GlobalPooling,
    whole_features: Option<u32>,
    #[serde(default)]
    feature_postings: bool,
    bit_weights: Option<Vec<f64>>,
    #[serde(default)]
    recipe: String,
    #[serde(default)]
    codebook: Base64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ModelJson {
    key: String,
    #[serde(default)]
    attributes: Attributes,
    #[serde(default)]
    regions: Vec<RegionJson>,
    #[serde(default)]
    channels: BTreeMap<String, FeaturesJson>,
    #[serde(default)]
    blobs: BTreeMap<String, Base64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RegionJson {
    name: String,
    channel: String,
    #[serde(default)]
    stale: bool,
    region: Region,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct FeaturesJson {
    codes: Vec<Vec<u32>>,
    positions: Option<Vec<[f64; 3]>>,
    radii: Option<Vec<f64>>,
    normals: Option<Vec<[f32; 3]>>,
    frames: Option<Vec<Frame>>,
    /// Anchors on a grid, as `format.md` gives them; they replace the four lists above.
    snapped: Option<Base64>,
}

#[derive(Default)]
struct Base64(Bytes);

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        Ok(Self(bytes.map_err(serde::de::Error::custom)?.into()))
    }
}

impl ChannelJson {
    pub fn from_channel(channel: &Channel) -> Self {
        Self {
            name: channel.name().to_owned(),
            bits: channel.bits(),
            weight: Some(channel.weight()),
            metric: channel.metric(),
            whole: channel.global_pooling(),
            whole_features: Some(channel.global_feature_limit()).filter(|&count| count < u32::MAX),
            feature_postings: channel.has_feature_postings(),
            bit_weights: channel.bit_weights().map(<[f64]>::to_vec),
            recipe: channel.recipe().to_owned(),
            codebook: Base64(channel.codebook().clone()),
        }
    }

    pub fn build(self) -> Result<Channel> {
        let channel = Channel::new(&self.name, self.bits)?
            .with_weight(self.weight.unwrap_or(1.0))?
            .with_metric(self.metric)
            .with_global_pooling(self.whole)?
            .with_global_feature_limit(self.whole_features.unwrap_or(u32::MAX))
            .with_feature_postings(self.feature_postings)
            .with_codebook(&self.recipe, self.codebook.0);
        match self.bit_weights {
            Some(weights) => channel.with_bit_weights(&weights),
            None => Ok(channel),
        }
    }
}

impl ModelJson {
    pub fn from_model(model: &StoredModel) -> Result<Self> {
        let features = |(channel, _): (&Channel, _)| {
            Ok((
                channel.name().to_owned(),
                FeaturesJson::from_encoded(&model.read_features(channel.name())?),
            ))
        };
        let blob =
            |name: &str| Ok((name.to_owned(), Base64(model.blob(name)?.unwrap_or_default())));
        let regions = model.read_regions()?.into_iter().map(|named| {
            let NamedRegion { name, channel, region, stale } = named;
            RegionJson { name, channel, stale, region }
        });
        Ok(Self {
            key: model.key().to_owned(),
            attributes: model.attributes().clone(),
            regions: regions.collect(),
            channels: model.channels().map(features).collect::<Result<_>>()?,
            blobs: model.blob_names().map(blob).collect::<Result<_>>()?,
        })
    }

    pub fn put(self, transaction: &mut Transaction) -> Result<()> {
        if transaction.contains(&self.key)? {
            return Err(Error::invalid("key", format!("{:?} comes twice", self.key)));
        }
        let mut model = Model::new().with_attributes(self.attributes);
        for (channel, features) in self.channels {
            model = model.with_codes(&channel, features.build()?);
        }
        model.blobs = self.blobs.into_iter().map(|(name, bytes)| (name, bytes.0)).collect();
        transaction.put(&self.key, model)?;
        self.regions.iter().try_for_each(|RegionJson { name, channel, stale, region }| {
            let status = if *stale { RegionStatus::Stale } else { RegionStatus::Current };
            transaction.store_region(&self.key, name, Some(channel), region, status)
        })
    }
}

impl FeaturesJson {
    fn from_encoded(encoded: &Encoded) -> Self {
        let mut json = Self::default();
        json.codes.extend(encoded.codes().iter().map(<[u32]>::to_vec));
        let Some(anchors) = encoded.anchors() else { return json };
        json.positions = Some(anchors.positions().collect());
        json.radii = anchors.has_radii().then(|| anchors.radii().collect());
        if anchors.is_quantized() {
            json.snapped = Some(Base64(Bytes::copy_from_slice(anchors.as_bytes())));
        } else if !anchors.is_empty() {
            json.normals = anchors.iter().map(|anchor| anchor.normal).collect();
            json.frames = anchors.iter().map(|anchor| anchor.frame).collect();
        }
        json
    }

    fn build(self) -> Result<Encoded> {
        fn get_element<T: Copy>(list: &Option<Vec<T>>, index: usize) -> Option<T> {
            list.as_ref().map(|list| list[index])
        }
        let count = self.positions.as_ref().map(Vec::len);
        let lengths = [
            ("radii", self.radii.as_ref().map(Vec::len)),
            ("normals", self.normals.as_ref().map(Vec::len)),
            ("frames", self.frames.as_ref().map(Vec::len)),
        ];
        if let Some((name, Some(length))) =
            lengths.into_iter().find(|(_, length)| length.is_some() && *length != count)
        {
            let cause =
                format!("{name} has {length} entries, but positions has {}", count.unwrap_or(0));
            return Err(Error::invalid("anchors", cause));
        }
        let anchor = |(index, &position)| Anchor {
            position,
            radius: get_element(&self.radii, index),
            normal: get_element(&self.normals, index),
            frame: get_element(&self.frames, index),
        };
        let anchors = match (&self.snapped, &self.positions) {
            (Some(bytes), _) => {
                let malformed = || Error::invalid("anchors", "`snapped` is malformed");
                Some(Anchors::from_bytes(bytes.0.clone()).ok_or_else(malformed)?)
            }
            (None, Some(positions)) => {
                Some(Anchors::new(&positions.iter().enumerate().map(anchor).collect::<Vec<_>>())?)
            }
            (None, None) => None,
        };
        Encoded::new(SparseCodes::from_rows(&self.codes)?, anchors)
    }
}
