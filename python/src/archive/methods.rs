//! The Python methods of `Archive`.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use shapedb::archive::{IndexOptions, RetrainOptions, SearchKind, SearchRequest, check_filter};
use shapedb::codebook::Encoder;
use shapedb::report::format_upgrade_note;

use super::arguments::{extract_classes, extract_meshes, extract_paths, extract_patterns};
use super::class::Archive;
use super::comparison::compare_queries;
use super::reports::{
    convert_bill_of_materials, convert_clusters, convert_duplicates, convert_evaluation,
};
use super::reports::{convert_failures, convert_index_report};
use super::search::NamedQuery;
use crate::arrays::Object;
use crate::database::Database;
use crate::descriptor::Descriptor;
use crate::errors::{Result, invalid_argument_error};
use crate::reader::extract_snapshot;
use crate::region::Region;
use crate::results::{build_search_options, parse_filter, record};
use crate::stored::{Model, wrap_histogram};
use crate::sums::Sum;
use crate::threads::{lock_ignoring_poison, run_without_gil};

#[pymethods]
impl Archive {
    #[new]
    #[pyo3(signature = (path, *, descriptors=None, progress=None, shard=false))]
    fn new(
        path: PathBuf,
        descriptors: Option<Vec<Py<Descriptor>>>,
        progress: Option<Py<PyAny>>,
        shard: bool,
    ) -> Self {
        let archive = shapedb::Archive::new(path);
        let inner =
            Mutex::new(Some(if shard { archive.allow_unknown_attributes() } else { archive }));
        let descriptors = descriptors.unwrap_or_default();
        // The caller that searches many shards warns once for all of them.
        Self { inner, descriptors, progress, has_checked_upgrade: AtomicBool::new(shard) }
    }

    /// Adds the new and changed model files under some paths, or a dict of meshes by key.
    ///
    /// A new archive takes its channels from `preset` ("general", "accurate" or "nonrigid") and
    /// `descriptors`, or copies those of the database `codebook`. `prune` removes the models of
    /// deleted files, and `exclude` skips what matches its glob patterns. A moved file keeps its
    /// attributes and regions. Files that cannot be used are listed in the report. `device`
    /// is "cpu" or "gpu".
    #[pyo3(signature = (paths, *, preset=None, descriptors=None, encoder=None, codebook=None,
        prune=false, exclude=None, no_meshes=false, device="cpu"))]
    #[allow(clippy::too_many_arguments)]
    fn index<'py>(
        &self,
        paths: &Object<'py>,
        preset: Option<&str>,
        descriptors: Option<Vec<Object<'_>>>,
        encoder: Option<&str>,
        codebook: Option<&Object<'_>>,
        prune: bool,
        exclude: Option<&Object<'_>>,
        no_meshes: bool,
        device: &str,
    ) -> Result<Object<'py>> {
        let py = paths.py();
        let codebook = codebook.map(extract_snapshot).transpose()?;
        let is_new = self.get_handle()?.database().is_err();
        let channels = if preset.is_some() || descriptors.is_some() {
            self.select_channels(preset, descriptors)?
        } else if codebook.is_some() {
            Vec::new()
        } else {
            self.select_channels(
                is_new.then_some(shapedb::describe::Preset::default().name()),
                None,
            )?
        };
        let encoder = encoder.map(Encoder::from_name).transpose()?;
        let exclude = extract_patterns(exclude)?;
        let options = IndexOptions { channels, encoder, codebook, prune, exclude, no_meshes };
        let report = if let Ok(meshes) = paths.cast::<PyDict>() {
            let meshes = extract_meshes(meshes)?;
            self.run_on_device(py, device, |archive| Ok(archive.index_meshes(meshes, &options)?))?
        } else {
            let paths = extract_paths("paths", paths)?;
            self.run_on_device(py, device, |archive| Ok(archive.index(&paths, &options)?))?
        };
        convert_index_report(py, report)
    }

    /// Returns the models most similar to a mesh or file, or to the stored model `key`.
    ///
    /// With `part`, the hits are the models that contain the query, each with its poses, and with
    /// `scene` the models that appear in the query. `region` crops the query, or names a saved
    /// region of `key`; without either, the hits are then each model's most similar ball.
    /// With `components`, the hits are the similar components of assemblies.
    #[pyo3(signature = (query=None, k=10, *, key=None, region=None, part=false, scene=false,
        components=false, same_scale=false, r#where=None, min_score=0.0, rerank=false,
        approximate=false))]
    #[allow(clippy::too_many_arguments)]
    fn search<'py>(
        &self,
        py: Python<'py>,
        query: Option<&Object<'py>>,
        k: i128,
        key: Option<PathBuf>,
        region: Option<&Object<'py>>,
        part: bool,
        scene: bool,
        components: bool,
        same_scale: bool,
        r#where: Option<&str>,
        min_score: f64,
        rerank: bool,
        approximate: bool,
    ) -> Result<Object<'py>> {
        if part && scene {
            return Err(invalid_argument_error("scene", "give either part=True or scene=True"));
        }
        if components && (part || scene) {
            let reason = "components=True cannot be combined with part=True or scene=True";
            return Err(invalid_argument_error("components", reason));
        }
        if same_scale && !part && !scene {
            let reason = "same_scale=True requires part=True or scene=True";
            return Err(invalid_argument_error("same_scale", reason));
        }
        let kind = match region {
            _ if part => SearchKind::Part { same_scale },
            _ if scene => SearchKind::Scene { same_scale },
            _ if components => SearchKind::Components,
            Some(_) => SearchKind::Balls,
            None => SearchKind::Models,
        };
        let query = NamedQuery::from_arguments(query, key, region)?;
        let options = build_search_options(k, r#where, min_score, rerank)?;
        let request = SearchRequest::new(kind, shapedb::Search { approximate, ..options });
        if (kind.has_placements() || components)
            && !self.has_checked_upgrade.swap(true, Ordering::Relaxed)
        {
            let note = self.run_without_gil(py, |archive| {
                Ok(format_upgrade_note(&archive.create_searcher(request.clone())?, archive.path())?)
            })?;
            if let Some(note) = note {
                let category = py.import("shapedb.errors")?.getattr("OutdatedArchiveWarning")?;
                py.import("warnings")?.call_method1("warn", (note, category))?;
            }
        }
        self.run_query(py, |archive| query.search(archive, request))?.into_results(py)
    }

    /// Returns the named regions most similar to a query, which is given as for `search`.
    #[pyo3(signature = (query=None, k=10, *, key=None, region=None, r#where=None, min_score=0.0))]
    #[allow(clippy::too_many_arguments)]
    fn search_regions<'py>(
        &self,
        py: Python<'py>,
        query: Option<&Object<'py>>,
        k: i128,
        key: Option<PathBuf>,
        region: Option<&Object<'py>>,
        r#where: Option<&str>,
        min_score: f64,
    ) -> Result<Object<'py>> {
        let query = NamedQuery::from_arguments(query, key, region)?;
        let options = build_search_options(k, r#where, min_score, false)?;
        let request = SearchRequest::new(SearchKind::Regions, options);
        self.run_query(py, |archive| query.search(archive, request))?.into_results(py)
    }

    /// Returns a query's histograms, one per channel, for any database with the same codebooks.
    #[pyo3(signature = (query=None, *, key=None, region=None))]
    fn describe(
        &self,
        py: Python<'_>,
        query: Option<&Object<'_>>,
        key: Option<PathBuf>,
        region: Option<&Object<'_>>,
    ) -> Result<Vec<Sum>> {
        let query = NamedQuery::from_arguments(query, key, region)?.query;
        self.run_query(py, |archive| {
            let histograms = archive.compute_histograms(&query)?;
            let snapshot = archive.snapshot()?;
            histograms.into_iter().map(|histogram| wrap_histogram(&snapshot, histogram)).collect()
        })
    }

    /// Returns the distinct parts of the assembly `key`: its bill of materials.
    fn list_components<'py>(&self, py: Python<'py>, key: PathBuf) -> Result<Object<'py>> {
        convert_bill_of_materials(
            py,
            self.run_query(py, |archive| Ok(archive.list_components(&key)?))?,
        )
    }

    /// Compares two models, each a stored model's key or path, another file, or a mesh.
    fn compare<'py>(&self, a: &Object<'py>, b: &Object<'py>) -> Result<Object<'py>> {
        let archive = self.get_handle()?;
        let [first, second] = [a, b].map(|source| match source.extract::<PathBuf>() {
            Ok(name) if !name.is_file() || archive.get_model(&name).is_ok() => {
                NamedQuery::from_arguments(None, Some(name), None)
            }
            _ => NamedQuery::load(source),
        });
        compare_queries(a.py(), [first?, second?], Some(&archive.snapshot()?))
    }

    /// Returns the groups of copies. Each is a list of members that starts with its reference.
    #[pyo3(signature = (*, tolerance=0.0, r#where=None))]
    fn duplicates<'py>(
        &self,
        py: Python<'py>,
        tolerance: f64,
        r#where: Option<&str>,
    ) -> Result<Object<'py>> {
        let filter = parse_filter(r#where)?;
        let duplicates = self.run_with_callbacks(py, |archive| {
            Ok(archive.duplicates_within(tolerance, filter.as_ref())?)
        })?;
        convert_duplicates(py, duplicates, self.get_handle()?.snapshot()?)
    }

    /// Returns the families of similar models. Each is a list that starts with its most typical one.
    #[pyo3(signature = (*, r#where=None))]
    fn clusters<'py>(&self, py: Python<'py>, r#where: Option<&str>) -> Result<Object<'py>> {
        let filter = parse_filter(r#where)?;
        let clusters =
            self.run_with_callbacks(py, |archive| Ok(archive.clusters(filter.as_ref())?))?;
        convert_clusters(py, clusters, self.get_handle()?.snapshot()?)
    }

    /// Measures retrieval against a `.cla` file, a table, or a dict from model to class.
    #[pyo3(signature = (classes, *, rerank=false, device="cpu"))]
    fn evaluate<'py>(
        &self,
        classes: &Object<'py>,
        rerank: bool,
        device: &str,
    ) -> Result<Object<'py>> {
        let py = classes.py();
        let classes = extract_classes(classes)?;
        let evaluation =
            self.run_on_device(py, device, |archive| Ok(archive.evaluate(&classes, rerank)?))?;
        convert_evaluation(py, evaluation)
    }

    /// Trains new codebooks and encodes every model again, in one commit. `descriptors` and the
    /// archive's custom ones are added, and `preset` replaces the other channels.
    #[pyo3(signature = (*, preset=None, descriptors=None, encoder=None, device="cpu"))]
    fn retrain<'py>(
        &self,
        py: Python<'py>,
        preset: Option<&str>,
        descriptors: Option<Vec<Object<'_>>>,
        encoder: Option<&str>,
        device: &str,
    ) -> Result<Object<'py>> {
        let options = RetrainOptions {
            channels: self.select_channels(preset, descriptors)?,
            remove_other_channels: preset.is_some(),
            encoder: encoder.map(Encoder::from_name).transpose()?,
        };
        let report = self.run_on_device(py, device, |archive| Ok(archive.retrain(&options)?))?;
        Ok(record!(py, "RetrainReport", report.models, convert_failures(py, &report.partial)?))
    }

    /// Adds to each model the search data that it lacks because an earlier release indexed it.
    fn upgrade<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        let report = self.run_with_callbacks(py, |archive| Ok(archive.upgrade()?))?;
        let failed = convert_failures(py, &report.failed)?;
        Ok(record!(py, "UpgradeReport", report.upgraded, report.unchanged, failed))
    }

    /// Returns the number of models to which `upgrade` would add data.
    fn count_outdated_models(&self, py: Python<'_>) -> Result<usize> {
        self.run_without_gil(py, |archive| Ok(archive.count_outdated_models()?))
    }

    /// Names a region of a model, and returns the number of features in it.
    fn put_region(
        &self,
        py: Python<'_>,
        key: PathBuf,
        name: &str,
        region: &Region,
    ) -> Result<usize> {
        self.run_without_gil(py, |archive| Ok(archive.put_region(key, name, &region.0)?))
    }

    /// Sets attributes from a CSV file in which one column names the models.
    fn import_attributes<'py>(&self, py: Python<'py>, table: PathBuf) -> Result<Object<'py>> {
        let report = self.run_without_gil(py, |archive| Ok(archive.import_attributes(table)?))?;
        Ok(record!(py, "AttributeReport", report.models, report.columns, report.unmatched))
    }

    /// Removes models by key, path or directory. Returns the count, and the unmatched names.
    fn remove(&self, keys: &Object<'_>) -> Result<(usize, Vec<String>)> {
        let py = keys.py();
        let keys = extract_paths("keys", keys)?;
        self.run_without_gil(py, |archive| Ok(archive.remove(&keys)?))
    }

    /// Moves the models below `old_directory` to the same relative paths below `new_directory`,
    /// with their attributes and regions.
    fn relocate<'py>(
        &self,
        py: Python<'py>,
        old_directory: PathBuf,
        new_directory: PathBuf,
    ) -> Result<Object<'py>> {
        let report = self
            .run_without_gil(py, |archive| Ok(archive.relocate(old_directory, new_directory)?))?;
        Ok(record!(py, "RelocateReport", report.relocated, convert_failures(py, &report.failed)?))
    }

    /// Copies the models of some shards, all or those of `keys`, creating the archive if there is
    /// none; returns their count. A model that is already stored keeps its attributes and regions.
    #[pyo3(signature = (shards, *, keys=None))]
    fn merge(
        &self,
        py: Python<'_>,
        shards: Vec<Object<'_>>,
        keys: Option<Vec<String>>,
    ) -> Result<usize> {
        let shards = shards.iter().map(extract_snapshot).collect::<Result<Vec<_>>>()?;
        self.run_without_gil(py, |archive| match keys {
            Some(keys) => Ok(archive.merge_keys(&shards, &keys)?),
            None => Ok(archive.merge(&shards)?),
        })
    }

    /// Raises `InvalidError` if `condition` names an attribute that no model of `shards` has.
    #[staticmethod]
    fn _check_condition(py: Python<'_>, shards: Vec<Object<'_>>, condition: &str) -> Result<()> {
        let shards = shards.iter().map(extract_snapshot).collect::<Result<Vec<_>>>()?;
        run_without_gil(py, || Ok(check_filter(&shards, &shapedb::Filter::parse(condition)?)?))
    }

    /// Returns the path of the file that `key` names.
    #[staticmethod]
    fn _key_to_path(key: &str) -> PathBuf {
        shapedb::archive::key_to_path(key)
    }

    /// Returns whether the file that `key` names exists. It may be a member of a ZIP file.
    #[staticmethod]
    fn _has_file(key: &str) -> bool {
        shapedb::mesh::is_file(&shapedb::archive::key_to_path(key))
    }

    /// Returns the arguments that reopen the archive, for pickling.
    fn __getnewargs_ex__<'py>(&self, py: Python<'py>) -> Result<((PathBuf,), Bound<'py, PyDict>)> {
        let archive = self.get_handle()?;
        let keywords = PyDict::new(py);
        keywords.set_item("descriptors", &self.descriptors)?;
        keywords.set_item("progress", &self.progress)?;
        keywords.set_item("shard", archive.allows_unknown_attributes())?;
        Ok(((archive.path().to_owned(),), keywords))
    }

    /// The storage layer, for listing, attributes, regions and maintenance.
    #[getter]
    fn database<'py>(&self, py: Python<'py>) -> Result<Bound<'py, Database>> {
        Database::wrap(py, self.get_handle()?.database()?.clone())
    }

    /// The archive's directory.
    #[getter]
    fn path(&self) -> Result<PathBuf> {
        Ok(self.get_handle()?.path().to_owned())
    }

    /// Releases the files. Any later call raises `ClosedError`.
    fn close(&self) {
        lock_ignoring_poison(&self.inner).take();
    }

    fn __enter__(slf: Bound<'_, Self>) -> Bound<'_, Self> {
        slf
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Object<'_>) {
        self.close();
    }

    fn __len__(&self) -> Result<usize> {
        match self.get_handle()?.snapshot() {
            Err(shapedb::Error::NoDatabase { .. }) => Ok(0),
            snapshot => Ok(snapshot?.len()),
        }
    }

    fn __contains__(&self, key: PathBuf) -> Result<bool> {
        match self.get_handle()?.get_model(key) {
            Err(shapedb::Error::NoDatabase { .. } | shapedb::Error::NotFound { .. }) => Ok(false),
            result => Ok(result.map(|_| true)?),
        }
    }

    fn __getitem__(&self, key: PathBuf) -> Result<Model> {
        let archive = self.get_handle()?;
        Ok(Model { stored: archive.get_model(key)?, snapshot: archive.snapshot()? })
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        Ok(self.database(py)?.try_iter()?.into_any())
    }

    fn __repr__(&self) -> Result<String> {
        let Ok(path) = self.path() else { return Ok("<closed archive>".to_owned()) };
        Ok(format!("<Archive {path:?}: {} models>", self.__len__()?))
    }
}
