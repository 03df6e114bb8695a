//! Converting the arguments and the hits of a search.

use std::path::PathBuf;

use pyo3::prelude::*;
use shapedb::Snapshot;
use shapedb::archive::{BallRegion, Instance, PartHit, Placement, Query, Relation};
use shapedb::archive::{SearchHit, SearchRequest, SearchResponse, UnplacedReason};
use shapedb::report::describe_hit;

use crate::arrays::{Object, to_array};
use crate::errors::{Result, invalid_argument_error, wrong_type_error};
use crate::gallery::{Gallery, GalleryContent};
use crate::mesh::extract_mesh;
use crate::region::{Ball, Region};
use crate::results::{record, set_model_details};
use crate::threads::run_without_gil;

/// A query with the name that captions its thumbnail.
pub struct NamedQuery {
    pub name: String,
    pub query: Query,
}

/// A finished search, which is converted to Python objects once the GIL is held again.
pub struct CompletedSearch {
    query: NamedQuery,
    snapshot: Snapshot,
    response: SearchResponse,
}

impl NamedQuery {
    /// Builds a query from the Python arguments `query` (a path or a mesh), `key` and `region`.
    pub fn from_arguments(
        source: Option<&Object<'_>>,
        key: Option<PathBuf>,
        region: Option<&Object<'_>>,
    ) -> Result<Self> {
        let mut named = match (source, key) {
            (Some(source), None) => Self::load(source)?,
            (None, Some(key)) => {
                Self { name: key.to_string_lossy().into_owned(), query: Query::stored(key) }
            }
            _ => return Err(invalid_argument_error("query", "give either a query or a key")),
        };
        if let Some(region) = region {
            named.query = restrict_to_region(named.query, region)?;
        }
        Ok(named)
    }

    pub fn load(source: &Object<'_>) -> Result<Self> {
        let Ok(path) = source.extract::<PathBuf>() else {
            return Ok(Self { name: "query".to_owned(), query: extract_mesh(source)?.into() });
        };
        let query = run_without_gil(source.py(), || Ok(Query::file(&path)?))?;
        Ok(Self { name: path.to_string_lossy().into_owned(), query })
    }

    pub fn search(
        self,
        archive: &shapedb::Archive,
        request: SearchRequest,
    ) -> Result<CompletedSearch> {
        let searcher = archive.create_searcher(request)?;
        let response = searcher.search(&self.query)?;
        Ok(CompletedSearch { query: self, snapshot: searcher.snapshot().clone(), response })
    }
}

fn restrict_to_region(query: Query, region: &Object<'_>) -> Result<Query> {
    if let Ok(region) = region.cast::<Region>() {
        return Ok(query.within(region.get().0.clone()));
    }
    match region.extract::<String>() {
        Ok(name) => Ok(query.region(&name)),
        Err(_) => Err(wrong_type_error("region", "a Region or a name", region.get_type())),
    }
}

impl CompletedSearch {
    pub fn into_results(self, py: Python<'_>) -> Result<Object<'_>> {
        let SearchResponse { hits, unplaced_reason, .. } = self.response;
        let items =
            hits.iter().map(|hit| convert_hit(py, hit, &self.snapshot)).collect::<Result<_>>()?;
        let content = GalleryContent::Search {
            query_name: self.query.name,
            query: Box::new(self.query.query),
            hits,
        };
        let results = Gallery { snapshot: self.snapshot, content }.into_results(py, items)?;
        results.setattr("unplaced_reason", unplaced_reason.map(UnplacedReason::name))?;
        Ok(results)
    }
}

fn convert_hit<'py>(py: Python<'py>, hit: &SearchHit, snapshot: &Snapshot) -> Result<Object<'py>> {
    let object = match hit {
        SearchHit::Model(hit) => {
            let object = record!(py, "Match", &hit.key, hit.score, hit.size_ratio);
            object.setattr("relation", hit.relation.map(Relation::name))?;
            object.setattr("max_deviation", hit.max_deviation)?;
            object
        }
        SearchHit::Component(hit) => record!(
            py,
            "ComponentHit",
            &hit.key,
            hit.score,
            &hit.component,
            hit.instance_count,
            hit.size_ratio,
            hit.relation.map(Relation::name),
            hit.max_deviation
        ),
        SearchHit::Ball(hit) => {
            let ball = Bound::new(py, Ball::from_center_and_radius(hit.center, hit.radius)?)?;
            record!(py, "BallHit", &hit.key, ball, hit.score)
        }
        SearchHit::Region(hit) => record!(py, "RegionHit", &hit.key, &hit.region, hit.score),
        SearchHit::Part(hit) => convert_part_hit(py, hit, |_| None)?,
        SearchHit::Scene(hit) => {
            convert_part_hit(py, hit, |placement| Some(placement.compute_query_region()))?
        }
    };
    object.setattr("is_missing", hit.is_missing())?;
    object.setattr("description", describe_hit(hit))?;
    set_model_details(&object, snapshot, hit.key())?;
    Ok(object)
}

fn convert_part_hit<'py>(
    py: Python<'py>,
    hit: &PartHit,
    get_scan_region: fn(&Placement) -> Option<BallRegion>,
) -> Result<Object<'py>> {
    let placement = hit.placement.as_ref();
    let object = record!(
        py,
        "PartHit",
        &hit.key,
        hit.score,
        hit.placed,
        placement.map(|placement| convert_transform(py, placement)).transpose()?,
        placement.map(|placement| placement.scale),
        placement.map(|placement| placement.mirrored),
        placement.map(|placement| placement.coverage),
        convert_region(py, hit.region)?
    );
    let instances = hit
        .instances
        .iter()
        .map(|instance| convert_instance(py, instance, get_scan_region(&instance.placement)));
    object.setattr("max_deviation", placement.map(|placement| placement.max_deviation))?;
    object.setattr("instances", instances.collect::<Result<Vec<_>>>()?)?;
    Ok(object)
}

fn convert_instance<'py>(
    py: Python<'py>,
    instance: &Instance,
    scan_region: Option<BallRegion>,
) -> Result<Object<'py>> {
    let placement = &instance.placement;
    Ok(record!(
        py,
        "Instance",
        convert_transform(py, placement)?,
        placement.scale,
        placement.mirrored,
        placement.coverage,
        placement.max_deviation,
        convert_region(py, Some(placement.region()))?,
        instance.component.as_deref(),
        convert_region(py, scan_region)?
    ))
}

fn convert_transform<'py>(py: Python<'py>, placement: &Placement) -> Result<Object<'py>> {
    to_array(py, placement.transform.as_flattened().to_vec(), &[4, 4])
}

fn convert_region(py: Python<'_>, region: Option<BallRegion>) -> Result<Option<Bound<'_, Ball>>> {
    let Some(region) = region else { return Ok(None) };
    Ok(Some(Bound::new(py, Ball::from_center_and_radius(region.center, region.radius)?)?))
}
