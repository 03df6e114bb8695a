//! One descriptor and codebook, evaluated on a collection.

use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;
use serde_json::{Value, json};
use shapedb::Mesh;
use shapedb::codebook::{Codebook, TrainOptions};
use shapedb::describe::{Descriptor, Preset, Recipe};

use crate::cache::Cache;
use crate::collection::Collection;
use crate::timing::{Stopwatch, Timings};
use crate::{Result, score};

pub struct Channel {
    recipe: Recipe,
    train_options: TrainOptions,
    /// The exponent of the inverse-document-frequency bit weights: the setting `rarity`.
    idf_exponent: f32,
    /// The weight in a fusion of channels.
    pub weight: f64,
}

pub struct ChannelResult {
    /// The score of every mesh against every mesh.
    pub scores: Array2<f32>,
    pub timings: Timings,
}

#[derive(Default)]
struct Stopwatches {
    describe: Stopwatch,
    encode: Stopwatch,
    train: Stopwatch,
}

impl Channel {
    /// Parses a preset name, or channels separated by " + ".
    pub fn parse_run(run: &str) -> Result<Vec<Self>> {
        let Ok(preset) = Preset::from_name(run) else {
            return run.split(" + ").map(Self::parse).collect();
        };
        let channels = preset.channels().into_iter().map(|(recipe, weight)| Self {
            train_options: recipe.train_options(),
            recipe,
            idf_exponent: 1.0,
            weight,
        });
        Ok(channels.collect())
    }

    /// Parses a descriptor name followed by `name=value` settings.
    fn parse(text: &str) -> Result<Self> {
        let mut tokens = text.split_whitespace();
        let recipe = Recipe::from_name(tokens.next().unwrap_or_default())?;
        let mut setting_groups =
            [json!(recipe), json!(recipe.train_options()), json!({"weight": 1, "rarity": 1})];
        for setting in tokens {
            let (name, value) =
                setting.split_once('=').ok_or(format!("setting {setting:?} must be NAME=VALUE"))?;
            let pointer = format!("/{}", name.replace('.', "/"));
            let field = setting_groups
                .iter_mut()
                .find_map(|group| group.pointer_mut(&pointer))
                .ok_or(format!("descriptor {} has no setting {name:?}", recipe.name()))?;
            *field = serde_json::from_str(value).unwrap_or_else(|_| Value::from(value));
        }
        let [recipe, train_options, mut scoring] = setting_groups;
        Ok(Self {
            recipe: serde_json::from_value(recipe)?,
            train_options: serde_json::from_value(train_options)?,
            idf_exponent: serde_json::from_value(scoring["rarity"].take())?,
            weight: serde_json::from_value(scoring["weight"].take())?,
        })
    }

    /// Returns a string of all the settings that the channel's scores depend on.
    pub fn cache_key(&self) -> String {
        json!([self.recipe, self.train_options, self.idf_exponent]).to_string()
    }

    pub fn evaluate(&self, collection: &Collection, cache: &Cache) -> Result<ChannelResult> {
        let stopwatches = Stopwatches::default();
        let key = json!([self.recipe, self.train_options]).to_string();
        let histograms = cache
            .get_or_compute(&key, || self.compute_histograms(collection, cache, &stopwatches))?;
        let scores = if self.recipe.by_intersection() {
            score::compute_intersection_scores(histograms)
        } else {
            score::compute_cosine_scores(&histograms, self.idf_exponent)
        };
        let timings = Timings {
            describe_milliseconds: 1e3 * stopwatches.describe.into_median_seconds(),
            encode_milliseconds: 1e3 * stopwatches.encode.into_median_seconds(),
            train_seconds: stopwatches.train.into_median_seconds(),
        };
        Ok(ChannelResult { scores, timings })
    }

    /// Trains a codebook, and returns one row of bit counts for each mesh.
    fn compute_histograms(
        &self,
        collection: &Collection,
        cache: &Cache,
        stopwatches: &Stopwatches,
    ) -> Result<Array2<f32>> {
        let samples =
            self.collect_training_samples(&collection.meshes[..collection.classes.len()], cache)?;
        let codebook =
            stopwatches.train.measure(|| Codebook::train(samples.view(), &self.train_options))?;
        drop(samples);
        let histograms: Vec<_> = collection
            .meshes
            .par_iter()
            .enumerate()
            .map(|(index, mesh)| {
                let key = json!([self.recipe, index]).to_string();
                match cache
                    .get_or_compute(&key, || self.describe_with_mask(mesh, &stopwatches.describe))
                {
                    Ok(features) => pool_features(&features, &codebook, &stopwatches.encode),
                    Err(error) => {
                        eprintln!("model {index} has no {} features: {error}", self.recipe.name());
                        Ok(Array1::zeros(codebook.bits() as usize))
                    }
                }
            })
            .collect::<Result<_>>()?;
        let rows: Vec<_> = histograms.iter().map(|histogram| histogram.view()).collect();
        Ok(ndarray::stack(Axis(0), &rows)?)
    }

    /// Skips meshes that cannot be described, and fails only if none can.
    fn collect_training_samples(&self, meshes: &[Mesh], cache: &Cache) -> Result<Array2<f32>> {
        let samples_per_mesh = self.train_options.samples.div_ceil(meshes.len());
        cache.get_or_compute(&json!([self.recipe, "sample", samples_per_mesh]).to_string(), || {
            let mut results: Vec<_> = meshes
                .par_iter()
                .map(|mesh| self.recipe.describe_sample(mesh, samples_per_mesh))
                .collect();
            let samples: Vec<_> = results.iter().flatten().map(|rows| rows.view()).collect();
            if samples.is_empty() {
                // Every result is an error; report the first.
                return Ok(results.swap_remove(0)?);
            }
            Ok(ndarray::concatenate(Axis(0), &samples)?)
        })
    }

    /// Returns a model's features after a mask column, which is 1 for the features that enter the
    /// whole-model histogram and 0 for the others.
    fn describe_with_mask(&self, mesh: &Mesh, stopwatch: &Stopwatch) -> Result<Array2<f32>> {
        let features = stopwatch.measure(|| self.recipe.describe(mesh))?;
        let mut matrix = Array2::ones((features.values.nrows(), features.values.ncols() + 1));
        matrix.slice_mut(ndarray::s![.., 1..]).assign(&features.values);
        if let Some(anchors) = features.anchors {
            let min_radius =
                self.recipe.min_global_radius_ratio() * anchors.radii().fold(0.0, f64::max);
            for (mask, radius) in matrix.column_mut(0).iter_mut().zip(anchors.radii()) {
                *mask = f32::from(radius >= min_radius);
            }
        }
        Ok(matrix)
    }
}

/// Encodes the result of [`Channel::describe_with_mask`], and counts the bits of the selected rows.
fn pool_features(
    masked_features: &Array2<f32>,
    codebook: &Codebook,
    stopwatch: &Stopwatch,
) -> Result<Array1<f32>> {
    let (mask, features) = masked_features.view().split_at(Axis(1), 1);
    let features = features.as_standard_layout();
    let codes = stopwatch.measure(|| codebook.encode(features.view()))?;
    let mut histogram = Array1::zeros(codebook.bits() as usize);
    for (code, weight) in codes.iter().zip(mask) {
        for &bit in code {
            histogram[bit as usize] += weight;
        }
    }
    Ok(histogram)
}
