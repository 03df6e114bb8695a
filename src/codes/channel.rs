//! One kind of code, and how its histograms are compared.

use std::sync::Arc;

use bytes::Bytes;

use super::bin_sums::{sum_counts, sum_terms};
use super::encoded::Encoded;
use super::histogram::Histogram;
use super::value::check_name;
use crate::error::{Error, Result};

/// Keeps every product of weights and counts well inside single precision.
const WEIGHT_RANGE: std::ops::RangeInclusive<f64> = 1e-6..=1e6;

/// How two histograms are compared. Both scores lie in `[0, 1]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(
    feature = "export",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
pub enum Metric {
    /// The cosine of the weighted square roots of the counts.
    #[default]
    Cosine,
    /// The overlap of the counts scaled to sum to 1, which is `1 - L1 / 2`. Ignores bit weights.
    Intersection,
}

/// Which features enter a model's global histogram, which describes the whole model. Features
/// without a radius always do.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(
    feature = "export",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
pub enum GlobalPooling {
    /// All of them.
    #[default]
    All,
    /// Those with at least this radius.
    #[cfg_attr(feature = "export", serde(rename = "radius"))]
    MinRadius(f64),
    /// Those with at least this fraction of the model's largest radius.
    #[cfg_attr(feature = "export", serde(rename = "share"))]
    MinRadiusRatio(f64),
}

/// One kind of code that models may have: its width, its weights and its codebook.
#[derive(Clone, Debug, PartialEq)]
pub struct Channel {
    name: Arc<str>,
    bits: u32,
    bit_weights: Option<Arc<[f64]>>,
    weight: f64,
    global_pooling: GlobalPooling,
    global_feature_limit: u32,
    feature_postings: bool,
    metric: Metric,
    recipe: Arc<str>,
    codebook: Bytes,
    /// The codebook's length in the high 32 bits, and its CRC-32 in the low 32 bits.
    codebook_id: u64,
}

impl Channel {
    /// The maximum number of bit positions.
    pub const MAX_BITS: u32 = 1 << 20;
    /// The name of the one channel that [`Database::create`](crate::Database::create) makes.
    pub const DEFAULT: &'static str = "default";

    /// A channel of codes with `bits` positions, all of weight 1, scored by cosine.
    ///
    /// ```
    /// use shapedb::{Channel, Metric};
    ///
    /// let channel = Channel::new("shape", 8000)?.with_metric(Metric::Intersection);
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn new(name: &str, bits: u32) -> Result<Self> {
        check_name("channel name", name)?;
        if !(1..=Self::MAX_BITS).contains(&bits) {
            return Err(Error::invalid(
                "bits",
                format!("{bits} is not in the range 1 to {}", Self::MAX_BITS),
            ));
        }
        Ok(Self {
            name: name.into(),
            bits,
            bit_weights: None,
            weight: 1.0,
            global_pooling: GlobalPooling::All,
            global_feature_limit: u32::MAX,
            feature_postings: false,
            metric: Metric::Cosine,
            recipe: "".into(),
            codebook: Bytes::new(),
            codebook_id: 0,
        })
    }

    /// Sets one weight for each bit: 0, or 1e-6 to 1e6.
    pub fn with_bit_weights(self, weights: &[f64]) -> Result<Self> {
        if weights.len() != self.bits as usize {
            let reason = format!("there are {} weights for {} bits", weights.len(), self.bits);
            return Err(Error::invalid("bit weights", reason));
        }
        if let Some(weight) =
            weights.iter().find(|&&weight| weight != 0.0 && !WEIGHT_RANGE.contains(&weight))
        {
            return Err(Error::invalid(
                "bit weights",
                format!("{weight} is neither 0 nor in the range 1e-6 to 1e6"),
            ));
        }
        Ok(Self { bit_weights: Some(weights.into()), ..self })
    }

    /// Sets the channel's weight in a fused score: 1e-6 to 1e6.
    pub fn with_weight(self, weight: f64) -> Result<Self> {
        if !WEIGHT_RANGE.contains(&weight) {
            return Err(Error::invalid(
                "weight",
                format!("{weight} is not in the range 1e-6 to 1e6"),
            ));
        }
        Ok(Self { weight, ..self })
    }

    /// Sets which features enter a model's global histogram.
    pub fn with_global_pooling(self, global_pooling: GlobalPooling) -> Result<Self> {
        match global_pooling {
            GlobalPooling::MinRadius(limit) | GlobalPooling::MinRadiusRatio(limit)
                if !(limit.is_finite() && limit >= 0.0) =>
            {
                Err(Error::invalid("radius", format!("{limit} is negative or not finite")))
            }
            _ => Ok(Self { global_pooling, ..self }),
        }
    }

    /// Limits a model's global histogram to its first `count` features.
    pub fn with_global_feature_limit(self, count: u32) -> Self {
        Self { global_feature_limit: count, ..self }
    }

    /// Sets whether single features can be looked up by their code, for about 5 bytes each. See
    /// [`Snapshot::search_features`](crate::Snapshot::search_features).
    pub fn with_feature_postings(self, feature_postings: bool) -> Self {
        Self { feature_postings, ..self }
    }

    /// Sets how histograms are compared.
    pub fn with_metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// Stores with the channel how its features are computed and encoded. The database reads
    /// neither, but rejects histograms that were made with another codebook.
    pub fn with_codebook(self, recipe: &str, codebook: Bytes) -> Self {
        let codebook_id = (codebook.len() as u64) << 32 | u64::from(crc32fast::hash(&codebook));
        Self { recipe: recipe.into(), codebook, codebook_id, ..self }
    }

    /// The channel's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of bit positions.
    pub fn bits(&self) -> u32 {
        self.bits
    }

    /// The weight of each bit, unless all are 1.
    pub fn bit_weights(&self) -> Option<&[f64]> {
        self.bit_weights.as_deref()
    }

    /// The channel's weight in a fused score.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// Which features enter a model's global histogram.
    pub fn global_pooling(&self) -> GlobalPooling {
        self.global_pooling
    }

    /// How many of a model's first features can enter its global histogram; `u32::MAX` for all.
    pub fn global_feature_limit(&self) -> u32 {
        self.global_feature_limit
    }

    /// Whether single features can be looked up by their code.
    pub fn has_feature_postings(&self) -> bool {
        self.feature_postings
    }

    /// How histograms are compared.
    pub fn metric(&self) -> Metric {
        self.metric
    }

    /// The stored description of how features are computed; empty if none was given.
    pub fn recipe(&self) -> &str {
        &self.recipe
    }

    /// The stored codebook; empty if none was given.
    pub fn codebook(&self) -> &Bytes {
        &self.codebook
    }

    /// Returns the global histogram of `model`, as the database would compute it.
    pub fn sum(&self, model: &Encoded) -> Histogram {
        let anchors = model.anchors().filter(|anchors| anchors.has_radii());
        let max_features = self.global_feature_limit as usize;
        let min_radius = match (anchors, self.global_pooling) {
            (Some(_), GlobalPooling::MinRadius(min_radius)) => min_radius,
            (Some(anchors), GlobalPooling::MinRadiusRatio(ratio)) => {
                ratio * anchors.radii().take(max_features).fold(0.0, f64::max)
            }
            _ if model.codes().len() <= max_features => {
                return self.tag_histogram(Histogram::of(model.codes()));
            }
            _ => 0.0,
        };
        let mut radii = anchors.map(|anchors| anchors.radii());
        let mut bits = Vec::with_capacity(model.codes().flat().len());
        for code in model.codes().iter().take(max_features) {
            let radius = radii.as_mut().and_then(Iterator::next);
            if radius.is_none_or(|radius| radius >= min_radius) {
                code.iter().for_each(|&bit| bits.push(bit));
            }
        }
        self.tag_histogram(Histogram::from_bits(&bits))
    }

    /// Tags `histogram` with this channel's name and codebook.
    pub fn tag_histogram(&self, mut histogram: Histogram) -> Histogram {
        histogram.channel = Some(self.name.clone());
        histogram.codebook_id = Some(self.codebook_id);
        histogram
    }

    /// Whether the codes and histograms of `other` are valid in this channel.
    pub fn shares_codes_with(&self, other: &Self) -> bool {
        self.bits == other.bits
            && self.codebook_id == other.codebook_id
            && self.global_pooling == other.global_pooling
            && self.recipe == other.recipe
            && self.global_feature_limit == other.global_feature_limit
    }

    #[inline]
    pub(crate) fn squared_weight(&self, bit: u32) -> f64 {
        self.bit_weights.as_ref().map_or(1.0, |weights| weights[bit as usize].powi(2))
    }

    /// The squared length of the vector that cosine compares.
    pub(crate) fn squared_norm(&self, bins: &[(u32, u32)]) -> f64 {
        match self.bit_weights() {
            Some(weights) => {
                sum_terms(bins, |bit, count| weights[bit as usize].powi(2) * f64::from(count))
            }
            None => sum_counts(bins),
        }
    }

    /// Fails if `histogram` comes from another codebook, or has a bit that is out of range.
    pub(super) fn check_histogram(&self, histogram: &Histogram) -> Result<()> {
        if histogram.codebook_id.is_some_and(|id| id != self.codebook_id) {
            return Err(Error::CodebookMismatch { channel: self.name.to_string() });
        }
        histogram.bins().last().map_or(Ok(()), |&(bit, _)| self.check_bit(bit))
    }

    pub(crate) fn check_bit(&self, bit: u32) -> Result<()> {
        if bit < self.bits {
            return Ok(());
        }
        let reason =
            format!("bit {bit} is out of range: channel {:?} has {} bits", self.name, self.bits);
        Err(Error::invalid("codes", reason))
    }
}
