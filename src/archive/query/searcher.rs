//! Answering queries on one snapshot.

use std::sync::Arc;

use rayon::prelude::*;

use super::matches::{BallMatch, Match, RegionMatch};
use super::request::{SearchKind, SearchRequest};
use super::response::{SearchHit, SearchResponse};
use super::source::{Query, QuerySource, Selection};
use crate::archive::components::{ComponentMatch, ComponentUpgrade, search_similar_components};
use crate::archive::handle::Archive;
use crate::archive::lookup::find_model;
use crate::archive::part::{has_part_channel, lacks_part_index, run_part_query};
use crate::database::Snapshot;
use crate::duplicates::{CopyFinder, ProportionIndex, QueryModel, RankedHit};
use crate::error::Result;
use crate::fork::run_fork_safe;
use crate::mesh::Mesh;
use crate::models::file_status::is_missing;
use crate::models::meshes::{compute_unit_ratio, get_metres_per_unit};
use crate::models::metadata::{self, SIZE};
use crate::part_search::{BallRegion, Goal, PartHit, PartQuery, PartResults};
use crate::search::{BallHit, Hit, RegionHit, Search};
use crate::storage::Scope;

/// Answers queries for one [`SearchRequest`]. All of them see the same snapshot, whatever is
/// committed in the meantime.
#[derive(Clone)]
pub struct Searcher<'a> {
    archive: &'a Archive,
    snapshot: Snapshot,
    kind: SearchKind,
    options: Search,
    /// Present in a search of whole models or of components.
    proportions: Option<Arc<ProportionIndex>>,
}

impl Archive {
    /// Validates `request`, and returns a searcher for it on the last commit.
    ///
    /// ```no_run
    /// use shapedb::archive::{Archive, Query, SearchKind, SearchRequest};
    ///
    /// let archive = Archive::open("parts.shapedb")?;
    /// let searcher = archive.create_searcher(SearchRequest::new(SearchKind::Models, 10))?;
    /// let queries = [Query::stored("models/bolt.stl"), Query::file("bracket.stl")?];
    /// for response in searcher.search_batch(&queries)? {
    ///     for hit in response?.hits {
    ///         println!("{:.3} {}", hit.score(), hit.key());
    ///     }
    /// }
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn create_searcher(&self, request: SearchRequest) -> Result<Searcher<'_>> {
        let (snapshot, options) = self.begin_search(request.options)?;
        log::debug!("searching {} models: {:?}, {options:?}", snapshot.len(), request.kind);
        let scope = match request.kind {
            SearchKind::Models => Some(Scope::Public),
            SearchKind::Components => Some(Scope::Internal),
            _ => None,
        };
        let proportions = scope
            .map(|scope| self.proportion_cache.get_or_build(&snapshot.with_scope(scope)))
            .transpose()?;
        Ok(Searcher { archive: self, snapshot, kind: request.kind, options, proportions })
    }

    /// Returns the models that are most similar to `query` as a whole.
    ///
    /// Verified copies come first, the closest first. One with the query's shape and size scores 1,
    /// in any pose. A scaled or mirrored copy scores 0.9999, a near copy between that and 0.9998,
    /// and every other model at most 0.9998.
    ///
    /// ```no_run
    /// use shapedb::archive::{Archive, Query};
    ///
    /// let matches = Archive::open("parts.shapedb")?.search(&Query::file("bracket.stl")?, 10)?;
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn search(&self, query: &Query, search: impl Into<Search>) -> Result<Vec<Match>> {
        self.create_searcher(SearchRequest::new(SearchKind::Models, search))?.search_models(query)
    }

    /// Returns the models that have a ball similar to `query`: first those that contain its surface,
    /// and then areas that are only alike. `search.rerank` must be false.
    pub fn search_balls(&self, query: &Query, search: impl Into<Search>) -> Result<Vec<BallMatch>> {
        self.create_searcher(SearchRequest::new(SearchKind::Balls, search))?.search_balls(query)
    }

    /// Returns the named regions that are most similar to `query`. `search.rerank` must be false.
    pub fn search_regions(
        &self,
        query: &Query,
        search: impl Into<Search>,
    ) -> Result<Vec<RegionMatch>> {
        self.create_searcher(SearchRequest::new(SearchKind::Regions, search))?.search_regions(query)
    }

    /// Returns the components of assemblies that are most similar to `query`, with the scores of
    /// [`Archive::search`]. A component has one hit for each assembly that uses it, and
    /// `search.filter` selects the assemblies.
    pub fn search_components(
        &self,
        query: &Query,
        search: impl Into<Search>,
    ) -> Result<Vec<ComponentMatch>> {
        self.create_searcher(SearchRequest::new(SearchKind::Components, search))?
            .search_components(query)
    }

    /// Validates the search options, and returns them with the snapshot to search.
    pub(crate) fn begin_search(&self, search: impl Into<Search>) -> Result<(Snapshot, Search)> {
        let search = search.into();
        search.validate()?;
        let snapshot = self.snapshot()?;
        let filter = self.resolve_filter(&snapshot, search.filter.as_ref())?;
        Ok((snapshot, Search { filter, ..search }))
    }
}

impl Searcher<'_> {
    /// Returns the snapshot that is searched. It contains the model of every hit.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Returns the number of models that lack the data which this kind of search uses. They are
    /// searched all the same, but [`Archive::upgrade`] makes that faster and more accurate.
    pub fn count_outdated_models(&self) -> Result<usize> {
        let uses_part_index =
            self.kind.has_placements() && has_part_channel(self.snapshot.channels());
        let uses_components = matches!(self.kind, SearchKind::Part { .. } | SearchKind::Components);
        if !uses_part_index && !uses_components {
            return Ok(0);
        }
        let counts = self.snapshot.models().map(|model| {
            let model = model?;
            let is_outdated = (uses_part_index && lacks_part_index(&model))
                || (uses_components && ComponentUpgrade::lacks_components(&model));
            Ok(usize::from(is_outdated))
        });
        counts.sum()
    }

    /// Sets the number of hits to the number of models in the snapshot.
    pub(in crate::archive) fn with_full_ranking(mut self) -> Self {
        self.options.k = self.snapshot.len();
        self
    }

    /// Answers one query.
    pub fn search(&self, query: &Query) -> Result<SearchResponse> {
        Ok(match self.kind {
            SearchKind::Models => {
                SearchResponse::from_hits(self.search_models(query)?, SearchHit::Model)
            }
            SearchKind::Balls => {
                SearchResponse::from_hits(self.search_balls(query)?, SearchHit::Ball)
            }
            SearchKind::Regions => {
                SearchResponse::from_hits(self.search_regions(query)?, SearchHit::Region)
            }
            SearchKind::Components => {
                SearchResponse::from_hits(self.search_components(query)?, SearchHit::Component)
            }
            SearchKind::Part { same_scale } => {
                let results = self.search_surfaces(query, Goal::Part, same_scale)?;
                SearchResponse::from_part_results(results, SearchHit::Part)
            }
            SearchKind::Scene { same_scale } => {
                let results = self.search_surfaces(query, Goal::Scene, same_scale)?;
                SearchResponse::from_part_results(results, SearchHit::Scene)
            }
        })
    }

    /// Answers `queries` in parallel, with the results that [`Searcher::search`] gives for each.
    /// Whole-model queries are ranked together, on the device of [`Archive::with_device`].
    ///
    /// A query that fails has its error at its index. The outer error is a failure of the shared
    /// ranking step, such as the loss of the device.
    pub fn search_batch(&self, queries: &[Query]) -> Result<Vec<Result<SearchResponse>>> {
        run_fork_safe(|| match self.kind {
            SearchKind::Models => self.rank_batch(queries, |query, ranking| {
                Ok(SearchResponse::from_hits(self.build_matches(query, ranking)?, SearchHit::Model))
            }),
            _ => Ok(queries.par_iter().with_max_len(1).map(|query| self.search(query)).collect()),
        })
    }

    fn search_models(&self, query: &Query) -> Result<Vec<Match>> {
        let histograms = self.archive.compute_query_histograms(&self.snapshot, query)?;
        self.build_matches(query, self.snapshot.search(&histograms, &self.options)?)
    }

    /// Returns the keys of the whole-model hits of each stored model in `query_keys`. It reads
    /// neither the attributes nor the file status of the hits, which a full ranking has many of.
    pub(in crate::archive) fn rank_stored_models(
        &self,
        query_keys: &[&str],
    ) -> Result<Vec<Vec<String>>> {
        let queries: Vec<_> = query_keys.iter().map(Query::stored).collect();
        run_fork_safe(|| {
            let rankings = self.rank_batch(&queries, |_, ranking| Ok(ranking))?;
            let keys = query_keys.par_iter().zip(rankings).map(|(key, ranking)| {
                let model = self.snapshot.get_model(key)?;
                let query = Some(&QueryModel::Stored(&model));
                let hits = self.promote_copies(query, ranking?)?;
                Ok(hits.into_iter().map(|hit| hit.key).collect())
            });
            keys.collect()
        })
    }

    /// Ranks all `queries` by histogram in one batch, and passes each ranking to `finish`.
    fn rank_batch<T: Send>(
        &self,
        queries: &[Query],
        finish: impl Fn(&Query, Vec<Hit>) -> Result<T> + Sync,
    ) -> Result<Vec<Result<T>>> {
        let histogram_results: Vec<_> = queries
            .par_iter()
            .map(|query| self.archive.compute_query_histograms(&self.snapshot, query))
            .collect();
        let histograms: Vec<_> = histogram_results.iter().flatten().collect();
        let rankings = self.snapshot.search_many_on_device(
            &self.archive.device,
            &histograms,
            &self.options,
        )?;
        debug_assert_eq!(rankings.len(), histograms.len());

        // Only the queries that have histograms have a ranking.
        let mut rankings = rankings.into_iter();
        let ranking_results: Vec<Result<Vec<Hit>>> = histogram_results
            .into_iter()
            .map(|result| result.map(|_| rankings.next().unwrap_or_default()))
            .collect();
        let pairs = queries.par_iter().zip(ranking_results);
        Ok(pairs.map(|(query, ranking)| finish(query, ranking?)).collect())
    }

    /// Merges the query's verified copies into `similar_hits`, its ranking by histogram, and adds
    /// each model's size ratio and file status.
    fn build_matches(&self, query: &Query, similar_hits: Vec<Hit>) -> Result<Vec<Match>> {
        let stored_model;
        let query_model = match (&query.source, &query.selection) {
            (QuerySource::Mesh(mesh), Selection::EntireModel) => {
                Some(QueryModel::Mesh { mesh, hash: query.file_hash.as_deref() })
            }
            (QuerySource::Stored(name), Selection::EntireModel) => {
                stored_model = find_model(&self.snapshot, name)?;
                Some(QueryModel::Stored(&stored_model))
            }
            _ => None,
        };
        let query_model = query_model.as_ref();
        let query_size = query_model.and_then(get_query_size);
        let query_unit = query_model.and_then(get_query_unit);
        let hits = self.promote_copies(query_model, similar_hits)?;
        let matches = hits.into_iter().map(|hit| {
            let model = self.snapshot.get_model(&hit.key)?;
            let unit_ratio =
                compute_unit_ratio(get_metres_per_unit(model.attributes()), query_unit);
            let sizes = metadata::get_number(model.attributes(), SIZE).zip(query_size);
            Ok(Match {
                key: hit.key,
                score: hit.score,
                size_ratio: sizes.map(|(size, query_size)| size * unit_ratio / query_size),
                relation: hit.copy.map(|copy| copy.relation),
                max_deviation: hit.copy.map(|copy| copy.max_deviation),
                is_missing: is_missing(&model),
            })
        });
        matches.collect()
    }

    fn search_surfaces(&self, query: &Query, goal: Goal, same_scale: bool) -> Result<PartResults> {
        let mesh = query.mesh(&self.snapshot)?;
        let part_query = PartQuery { mesh: &mesh, search: &self.options, same_scale, goal };
        run_part_query(&self.snapshot, part_query)
    }

    /// `query` is `None` for a region of a model, which has no copies.
    fn promote_copies(
        &self,
        query: Option<&QueryModel<'_>>,
        similar_hits: Vec<Hit>,
    ) -> Result<Vec<RankedHit>> {
        let Some((query, proportions)) = query.zip(self.proportions.as_deref()) else {
            return Ok(similar_hits.into_iter().map(RankedHit::from).collect());
        };
        let finder = CopyFinder { snapshot: &self.snapshot, proportions, search: &self.options };
        finder.rank_copies_first(query, similar_hits)
    }

    fn search_components(&self, query: &Query) -> Result<Vec<ComponentMatch>> {
        // A stored query is found among the files, and from then on by its key.
        let mut query = query.clone();
        if let QuerySource::Stored(name) = &mut query.source {
            *name = find_model(&self.snapshot, name)?.key().into();
        }
        search_similar_components(&self.snapshot, &self.options, |snapshot, options| {
            Self { snapshot, options, ..self.clone() }.search_models(&query)
        })
    }

    /// Returns the surface of `query` if part search can align it. Otherwise, as for a set of
    /// features or an archive without part indexes, a ball search compares histograms.
    fn get_alignable_surface(&self, query: &Query) -> Result<Option<Arc<Mesh>>> {
        if self.options.rerank || !has_part_channel(self.snapshot.channels()) {
            return Ok(None);
        }
        for model in self.snapshot.models() {
            if lacks_part_index(&model?) {
                return Ok(None);
            }
        }
        match query.mesh(&self.snapshot) {
            Err(error) if Query::is_cause_of(&error) => Ok(None),
            result => result.map(Some),
        }
    }

    fn search_balls(&self, query: &Query) -> Result<Vec<BallMatch>> {
        if let Some(mesh) = self.get_alignable_surface(query)? {
            let part_query = PartQuery {
                mesh: &mesh,
                search: &self.options,
                same_scale: false,
                goal: Goal::SimilarRegion,
            };
            let hits = run_part_query(&self.snapshot, part_query)?.hits.into_iter();
            let matches = hits.filter_map(|PartHit { key, score, region, is_missing, .. }| {
                let BallRegion { center, radius } = region?;
                Some(BallMatch { key, score, center, radius, is_missing })
            });
            return Ok(matches.collect());
        }
        let histogram = self.archive.compute_region_histogram(&self.snapshot, query)?;
        let hits = self.snapshot.search_balls(&histogram, &self.options)?;
        let matches = hits.into_iter().map(|BallHit { key, score, center, radius, .. }| {
            let is_missing = is_missing(&self.snapshot.get_model(&key)?);
            Ok(BallMatch { key, score, center, radius, is_missing })
        });
        matches.collect()
    }

    fn search_regions(&self, query: &Query) -> Result<Vec<RegionMatch>> {
        let histogram = self.archive.compute_region_histogram(&self.snapshot, query)?;
        let hits = self.snapshot.search_regions(&histogram, &self.options)?;
        let matches = hits.into_iter().map(|RegionHit { key, region, score }| {
            let is_missing = is_missing(&self.snapshot.get_model(&key)?);
            Ok(RegionMatch { key, region, score, is_missing })
        });
        matches.collect()
    }
}

fn get_query_size(query_model: &QueryModel<'_>) -> Option<f64> {
    match query_model {
        QueryModel::Mesh { mesh, .. } => Some(metadata::compute_size(mesh)),
        QueryModel::Stored(model) => metadata::get_number(model.attributes(), SIZE),
    }
}

/// Returns the query's declared unit, in metres.
fn get_query_unit(query_model: &QueryModel<'_>) -> Option<f64> {
    match query_model {
        QueryModel::Mesh { mesh, .. } => mesh.metres_per_unit(),
        QueryModel::Stored(model) => get_metres_per_unit(model.attributes()),
    }
}
