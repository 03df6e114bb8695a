//! The read operations that a database and a snapshot share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use shapedb::{Database, Snapshot};

use crate::arrays::{Object, extract_floats, extract_points, to_array};
use crate::batch_search::search_in_batches;
use crate::channel::Channel;
use crate::codes::extract_sparse_codes;
use crate::device::open_device;
use crate::errors::{Result, closed_handle_error, invalid_argument_error, wrong_type_error};
use crate::query::{Query, get_channel};
use crate::region::{Ball, Region};
use crate::results::{build_search_options, parse_filter, record, to_dict};
use crate::stored::{Model, wrap_histogram};
use crate::sums::{Sum, Sums};
use crate::threads::{lock_ignoring_poison, run_without_gil};

/// What a [`Reader`] reads: the last commit of a database, or one fixed version.
#[derive(Clone)]
pub enum Source {
    Database(Database),
    Snapshot(Snapshot),
}

impl Source {
    fn into_snapshot(self) -> Result<Snapshot> {
        match self {
            Self::Database(database) => Ok(database.snapshot()?),
            Self::Snapshot(snapshot) => Ok(snapshot),
        }
    }
}

/// The read operations. A `Database` answers from its last commit, and a `Snapshot` from its own.
#[pyclass(frozen, subclass, module = "shapedb")]
pub struct Reader(Mutex<Option<Source>>);

impl Reader {
    pub fn from_source(source: Source) -> PyClassInitializer<Self> {
        Self(Mutex::new(Some(source))).into()
    }

    pub fn get_source(&self) -> Result<Source> {
        lock_ignoring_poison(&self.0)
            .clone()
            .ok_or_else(|| closed_handle_error("database or snapshot"))
    }

    pub fn get_snapshot(&self) -> Result<Snapshot> {
        self.get_source()?.into_snapshot()
    }

    /// Runs `operation` on the current snapshot, without the GIL.
    fn read<T: Send>(
        &self,
        py: Python<'_>,
        operation: impl FnOnce(&Snapshot) -> Result<T> + Send,
    ) -> Result<T> {
        // The mutex is locked only with the GIL held, so a forked child never inherits it locked.
        let source = self.get_source()?;
        run_without_gil(py, || operation(&source.into_snapshot()?))
    }

    fn sum_regions(
        &self,
        py: Python<'_>,
        key: &str,
        regions: &[shapedb::Region],
        channel: Option<&str>,
    ) -> Result<Sums> {
        self.read(py, |snapshot| {
            let channel = get_channel(snapshot, channel)?;
            let histograms = snapshot.get_model(key)?.sum_each_in(channel.name(), regions)?;
            Ok(Sums { histograms, bit_count: channel.bits() })
        })
    }
}

#[pymethods]
impl Reader {
    /// The exact best `k` models for codes, a `Sum`, or a list of one sum for each channel.
    ///
    /// `where` is a condition on attributes, such as "size < 50". `rerank` reorders by diffusion.
    /// `approximate` is faster in a large database, and may miss a few hits.
    /// `channel` searches that channel alone; a `Sum` of another channel is an error.
    #[pyo3(signature = (query, k=10, *, r#where=None, min_score=0.0, rerank=false, approximate=false, channel=None))]
    #[allow(clippy::too_many_arguments)]
    fn search<'py>(
        &self,
        query: &Object<'py>,
        k: i128,
        r#where: Option<&str>,
        min_score: f64,
        rerank: bool,
        approximate: bool,
        channel: Option<&str>,
    ) -> Result<Vec<Object<'py>>> {
        let py = query.py();
        let options =
            shapedb::Search { approximate, ..build_search_options(k, r#where, min_score, rerank)? };
        let query = Query::new(query)?;
        let hits = self.read(py, |snapshot| {
            Ok(snapshot.search(&query.into_histograms(snapshot, channel)?, options)?)
        })?;
        hits.into_iter().map(|hit| Ok(record!(py, "Hit", hit.key, hit.score))).collect()
    }

    /// `search` for many queries, on every core. Gives `keys` and `scores`, each `[queries, k]`;
    /// a shorter row ends in None and NaN. `device` is "cpu" or "gpu"; the results are the same,
    /// except that a GPU ignores `approximate`.
    #[pyo3(signature = (queries, k=10, *, r#where=None, min_score=0.0, rerank=false, approximate=false, channel=None, device="cpu"))]
    #[allow(clippy::too_many_arguments)]
    fn search_many<'py>(
        &self,
        queries: &Object<'py>,
        k: i128,
        r#where: Option<&str>,
        min_score: f64,
        rerank: bool,
        approximate: bool,
        channel: Option<&str>,
        device: &str,
    ) -> Result<Object<'py>> {
        let options =
            shapedb::Search { approximate, ..build_search_options(k, r#where, min_score, rerank)? };
        let device = open_device(queries.py(), device)?;
        search_in_batches(&self.get_snapshot()?, &device, queries, channel, &options)
    }

    /// The exact best `k` named regions.
    #[pyo3(signature = (query, k=10, *, r#where=None, min_score=0.0, channel=None))]
    fn search_regions<'py>(
        &self,
        query: &Object<'py>,
        k: i128,
        r#where: Option<&str>,
        min_score: f64,
        channel: Option<&str>,
    ) -> Result<Vec<Object<'py>>> {
        let py = query.py();
        let options = build_search_options(k, r#where, min_score, false)?;
        let query = Query::new(query)?;
        let hits = self.read(py, |snapshot| {
            Ok(snapshot.search_regions(&query.into_histogram(snapshot, channel)?, options)?)
        })?;
        hits.into_iter()
            .map(|hit| Ok(record!(py, "RegionHit", hit.key, hit.region, hit.score)))
            .collect()
    }

    /// The most similar ball of each shortlisted model. Approximate.
    #[pyo3(signature = (query, k=10, *, r#where=None, min_score=0.0, channel=None))]
    fn search_balls<'py>(
        &self,
        query: &Object<'py>,
        k: i128,
        r#where: Option<&str>,
        min_score: f64,
        channel: Option<&str>,
    ) -> Result<Vec<Object<'py>>> {
        let py = query.py();
        let options = build_search_options(k, r#where, min_score, false)?;
        let query = Query::new(query)?;
        let hits = self.read(py, |snapshot| {
            Ok(snapshot.search_balls(&query.into_histogram(snapshot, channel)?, options)?)
        })?;
        let mut records = Vec::with_capacity(hits.len());
        for shapedb::BallHit { key, score, center, radius, .. } in hits {
            let ball = Bound::new(py, Ball::from_center_and_radius(center, radius)?)?;
            records.push(record!(py, "BallHit", key, ball, score));
        }
        Ok(records)
    }

    /// The models with features whose codes equal some of these, and which features those are.
    #[pyo3(signature = (codes, k=10, *, r#where=None, channel=None))]
    fn search_features<'py>(
        &self,
        codes: &Object<'py>,
        k: i128,
        r#where: Option<&str>,
        channel: Option<&str>,
    ) -> Result<Vec<Object<'py>>> {
        let py = codes.py();
        let options = build_search_options(k, r#where, 0.0, false)?;
        let codes = extract_sparse_codes("codes", codes)?;
        let hits = self.read(py, |snapshot| {
            Ok(snapshot.search_features(get_channel(snapshot, channel)?.name(), &codes, options)?)
        })?;
        hits.into_iter().map(|hit| convert_feature_hit(py, hit)).collect()
    }

    /// The sum of a model's codes over a region, over the region of a name, or as a whole.
    #[pyo3(signature = (key, region=None, *, channel=None))]
    fn sum(
        &self,
        py: Python<'_>,
        key: &str,
        region: Option<&Object<'_>>,
        channel: Option<&str>,
    ) -> Result<Sum> {
        let Some(region) = region else {
            return self.read(py, |snapshot| {
                let channel = get_channel(snapshot, channel)?;
                wrap_histogram(
                    snapshot,
                    channel.sum(&snapshot.get_model(key)?.read_features(channel.name())?),
                )
            });
        };
        if let Ok(name) = region.extract::<String>() {
            return self.read(py, |snapshot| {
                let sum = snapshot.get_model(key)?.region_sum(&name)?;
                if let Some((requested, actual)) = channel.zip(sum.channel())
                    && requested != actual
                {
                    let cause = format!("region {name:?} is in {actual:?}, not in {requested:?}");
                    return Err(invalid_argument_error("channel", cause));
                }
                wrap_histogram(snapshot, sum)
            });
        }
        let Sums { mut histograms, bit_count } =
            self.sum_regions(py, key, &[extract_region(region)?], channel)?;
        Ok(Sum { histogram: histograms.remove(0), bit_count })
    }

    /// The sums over many regions of one model, sharing the work.
    #[pyo3(signature = (key, regions, *, channel=None))]
    fn sums(&self, key: &str, regions: &Object<'_>, channel: Option<&str>) -> Result<Sums> {
        let py = regions.py();
        let regions = regions.try_iter()?.map(|region| extract_region(&region?));
        self.sum_regions(py, key, &regions.collect::<Result<Vec<_>>>()?, channel)
    }

    /// `sums` for balls given as `centers`, `[balls, 3]`, and one radius or one for each.
    #[pyo3(signature = (key, centers, radii, *, channel=None))]
    fn sum_balls(
        &self,
        key: &str,
        centers: &Object<'_>,
        radii: &Object<'_>,
        channel: Option<&str>,
    ) -> Result<Sums> {
        let py = centers.py();
        let centers = extract_points("centers", centers)?;
        let radii = match radii.len() {
            Err(_) => vec![radii.extract::<f64>()?; centers.len()],
            Ok(_) => extract_floats("radii", radii, &[centers.len()])?,
        };
        let balls = centers
            .into_iter()
            .zip(radii)
            .map(|(center, radius)| shapedb::Region::ball(center, radius));
        self.sum_regions(py, key, &balls.collect::<shapedb::Result<Vec<_>>>()?, channel)
    }

    /// The keys in order: all, or those that match a condition.
    #[pyo3(signature = (*, r#where=None))]
    fn keys(&self, py: Python<'_>, r#where: Option<&str>) -> Result<Vec<String>> {
        let filter = parse_filter(r#where)?;
        self.read(py, |snapshot| {
            Ok(snapshot.keys_where(filter.as_ref())?.into_iter().map(String::from).collect())
        })
    }

    /// Returns the model with `key`, or None.
    fn get(&self, key: &str) -> Result<Option<Model>> {
        let snapshot = self.get_snapshot()?;
        Ok(snapshot.get(key)?.map(|stored| Model { stored, snapshot }))
    }

    /// The channels. The first is used wherever none is named.
    #[getter]
    fn channels(&self) -> Result<Vec<Channel>> {
        Ok(self.get_snapshot()?.channels().iter().cloned().map(Channel).collect())
    }

    /// What the application has stored about the database as a whole.
    #[getter]
    fn properties<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        to_dict(py, self.get_snapshot()?.properties())
    }

    /// The number of commits up to this version.
    #[getter]
    fn generation(&self) -> Result<u64> {
        Ok(self.get_snapshot()?.generation())
    }

    /// Counts models, features and bytes.
    fn info<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        let info = self.read(py, |snapshot| Ok(snapshot.compute_stats()?))?;
        let bytes = BTreeMap::from(info.bytes.by_name());
        Ok(record!(
            py,
            "DatabaseStats",
            info.models,
            info.features,
            info.regions,
            info.segments,
            bytes
        ))
    }

    /// Writes everything to a file of JSON Lines, atomically. The file has no wider
    /// permissions than the database.
    fn export(&self, py: Python<'_>, file: PathBuf) -> Result<()> {
        self.read(py, |snapshot| Ok(snapshot.export_to_file(file)?))
    }

    /// Releases the files. Any later call raises `ClosedError`.
    fn close(&self) {
        lock_ignoring_poison(&self.0).take();
    }

    fn __enter__(slf: Bound<'_, Self>) -> Bound<'_, Self> {
        slf
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Object<'_>) {
        self.close();
    }

    fn __len__(&self) -> Result<usize> {
        Ok(self.get_snapshot()?.len())
    }

    fn __contains__(&self, key: &str) -> Result<bool> {
        Ok(self.get(key)?.is_some())
    }

    fn __getitem__(&self, key: &str) -> Result<Model> {
        let snapshot = self.get_snapshot()?;
        Ok(Model { stored: snapshot.get_model(key)?, snapshot })
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        Ok(self.keys(py, None)?.into_pyobject(py)?.try_iter()?.into_any())
    }

    fn __repr__(&self) -> Result<String> {
        Ok(match self.get_source() {
            Ok(Source::Database(database)) => {
                format!("<Database {:?}: {} models>", database.path(), self.__len__()?)
            }
            Ok(Source::Snapshot(snapshot)) => format!("<Snapshot of {} models>", snapshot.len()),
            Err(_) => "<closed database>".to_owned(),
        })
    }
}

fn convert_feature_hit(py: Python<'_>, hit: shapedb::FeatureHit) -> Result<Object<'_>> {
    let pairs = hit.matches.iter().flat_map(|pair| [pair.query, pair.feature]).collect();
    let pairs = to_array(py, pairs, &[hit.matches.len(), 2])?;
    Ok(record!(py, "FeatureHit", hit.key, hit.score, pairs))
}

fn extract_region(value: &Object<'_>) -> Result<shapedb::Region> {
    let region = value
        .cast::<Region>()
        .map_err(|_| wrong_type_error("region", "a Region", value.get_type()))?;
    Ok(region.get().0.clone())
}

/// Returns the snapshot of a path, a `Database` or a `Snapshot`.
pub fn extract_snapshot(value: &Object<'_>) -> Result<Snapshot> {
    match value.cast::<Reader>() {
        Ok(reader) => reader.get().get_snapshot(),
        Err(_) => Ok(Database::open(value.extract::<PathBuf>()?)?.snapshot()?),
    }
}
