//! Channels: the kinds of code that a database stores, and how each is scored.

use numpy::prelude::*;
use pyo3::prelude::*;
use shapedb::{GlobalPooling, Metric};

use crate::arrays::{ANY_LENGTH, Object, extract_floats};
use crate::errors::{Result, convert_to_unsigned, invalid_argument_error};
use crate::pickling::{Reduced, reduce_to_method};
use crate::query::Query;
use crate::sums::Sum;

/// A pickled channel's weight, metric, rule and feature limit for whole sums, and feature postings.
type Settings = (f64, Metric, GlobalPooling, u32, bool);

/// One kind of code that models may have.
///
/// `weight` is its weight in a fused score, and `metric` is "cosine" or "intersection". Features
/// whose radius is under `min_radius` stay out of whole-model sums. `feature_postings` allows
/// `search_features`. `recipe` and `codebook` are stored for the application; a sum made with another
/// codebook is refused.
#[pyclass(frozen, eq, module = "shapedb")]
#[derive(PartialEq)]
pub struct Channel(pub shapedb::Channel);

#[pymethods]
impl Channel {
    #[new]
    #[pyo3(signature = (name, bits, *, weight=1.0, bit_weights=None, metric="cosine",
        min_radius=None, feature_postings=false, recipe="", codebook=None))]
    #[allow(clippy::too_many_arguments)]
    fn new(
        name: &str,
        bits: i128,
        weight: f64,
        bit_weights: Option<&Object<'_>>,
        metric: &str,
        min_radius: Option<f64>,
        feature_postings: bool,
        recipe: &str,
        codebook: Option<&[u8]>,
    ) -> Result<Self> {
        let metric: Metric = serde_json::from_value(metric.into())
            .map_err(|error| invalid_argument_error("metric", error))?;
        let channel = shapedb::Channel::new(name, convert_to_unsigned("bits", bits)?)?
            .with_weight(weight)?
            .with_metric(metric)
            .with_global_pooling(min_radius.map_or(GlobalPooling::All, GlobalPooling::MinRadius))?
            .with_feature_postings(feature_postings)
            .with_codebook(recipe, codebook.unwrap_or_default().to_vec().into());
        Ok(Self(match bit_weights {
            Some(weights) => {
                channel.with_bit_weights(&extract_floats("bit_weights", weights, &[ANY_LENGTH])?)?
            }
            None => channel,
        }))
    }

    /// The channel's name.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// The number of bit positions.
    #[getter]
    fn bits(&self) -> u32 {
        self.0.bits()
    }

    /// Its weight in a fused score.
    #[getter]
    fn weight(&self) -> f64 {
        self.0.weight()
    }

    /// The weight of each bit, or None if all are 1.
    #[getter]
    fn bit_weights<'py>(&self, py: Python<'py>) -> Option<Object<'py>> {
        self.0.bit_weights().map(|weights| weights.to_pyarray(py).into_any())
    }

    /// The stored description of how features are computed.
    #[getter]
    fn recipe(&self) -> &str {
        self.0.recipe()
    }

    /// The stored codebook's bytes.
    #[getter]
    fn codebook(&self) -> &[u8] {
        self.0.codebook()
    }

    /// Returns the whole-model sum of `codes`, as the database would compute it.
    fn sum(&self, codes: &Object<'_>) -> Result<Sum> {
        let histogram = Query::new(codes)?.sum_in_channel(&self.0)?;
        // Scoring checks that every bit is in range.
        self.0.score(&histogram, &histogram)?;
        Ok(Sum { histogram, bit_count: self.0.bits() })
    }

    /// Returns the score of two sums or arrays of codes, as a search would compute it.
    fn score(&self, a: &Object<'_>, b: &Object<'_>) -> Result<f64> {
        let histogram_a = Query::new(a)?.sum_in_channel(&self.0)?;
        let histogram_b = Query::new(b)?.sum_in_channel(&self.0)?;
        Ok(self.0.score(&histogram_a, &histogram_b)?)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<Reduced<'py>> {
        let channel = &self.0;
        let settings: Settings = (
            channel.weight(),
            channel.metric(),
            channel.global_pooling(),
            channel.global_feature_limit(),
            channel.has_feature_postings(),
        );
        let settings = serde_json::to_string(&settings)
            .map_err(|error| invalid_argument_error("channel", error))?;
        let bit_weights = channel.bit_weights();
        let arguments =
            (self.name(), self.bits(), settings, bit_weights, self.recipe(), self.codebook());
        reduce_to_method::<Self>(py, "_restore", arguments)
    }

    /// The constructor cannot express all the settings of an archive's channels.
    #[staticmethod]
    fn _restore(
        name: &str,
        bits: u32,
        settings: &str,
        bit_weights: Option<Vec<f64>>,
        recipe: &str,
        codebook: &[u8],
    ) -> Result<Self> {
        let (weight, metric, whole, whole_features, feature_postings): Settings =
            serde_json::from_str(settings)
                .map_err(|error| invalid_argument_error("settings", error))?;
        let channel = shapedb::Channel::new(name, bits)?
            .with_weight(weight)?
            .with_metric(metric)
            .with_global_pooling(whole)?
            .with_global_feature_limit(whole_features)
            .with_feature_postings(feature_postings)
            .with_codebook(recipe, codebook.to_vec().into());
        Ok(Self(match bit_weights {
            Some(weights) => channel.with_bit_weights(&weights)?,
            None => channel,
        }))
    }

    fn __repr__(&self) -> String {
        format!("Channel({:?}, {}, weight={:?})", self.name(), self.bits(), self.weight())
    }
}
