//! Searching an archive.

use shapedb::archive::{Instance, Relation, SearchHit, SearchKind, SearchRequest, UnplacedReason};
use shapedb::run_fork_safe;

use super::handle::shapedb_archive;
use super::query::{read_query, shapedb_query};
use crate::arguments::{parse_enum, require};
use crate::histogram::shapedb_histograms;
use crate::hits::shapedb_relation::{self, *};
use crate::hits::shapedb_unplaced_reason::*;
use crate::hits::{shapedb_hit, shapedb_hits, shapedb_instance};
use crate::object::{Arena, return_struct};
use crate::search::shapedb_search_flag::SHAPEDB_SEARCH_SAME_SCALE;
use crate::search::{read_search_with_flag, shapedb_search_options};
use crate::status::{Failure, shapedb_status};
use shapedb_search_kind::*;

/// What shapedb_archive_search finds.
#[repr(C)]
pub enum shapedb_search_kind {
    /// Similar whole models. Verified copies of the query rank first.
    SHAPEDB_FIND_MODELS = 0,
    /// The models that contain the query, with its poses; then models with a similar region.
    SHAPEDB_FIND_PART = 1,
    /// The models that appear in the query, which is a scan of several objects.
    SHAPEDB_FIND_SCENE = 2,
    /// Similar components of assemblies.
    SHAPEDB_FIND_COMPONENTS = 3,
    /// Similar named regions.
    SHAPEDB_FIND_REGIONS = 4,
    /// The most similar ball of each model.
    SHAPEDB_FIND_BALLS = 5,
}

pub(super) fn convert_relation(relation: Option<Relation>) -> shapedb_relation {
    match relation {
        Some(Relation::Identical) => SHAPEDB_RELATION_IDENTICAL,
        Some(Relation::SameShape) => SHAPEDB_RELATION_SAME_SHAPE,
        Some(Relation::Scaled) => SHAPEDB_RELATION_SCALED,
        Some(Relation::Mirrored) => SHAPEDB_RELATION_MIRRORED,
        Some(Relation::NearCopy) => SHAPEDB_RELATION_NEAR_COPY,
        Some(Relation::Overlapping) => SHAPEDB_RELATION_OVERLAPPING,
        _ => SHAPEDB_RELATION_NONE,
    }
}

fn convert_instance(arena: &mut Arena, instance: Instance) -> shapedb_instance {
    let placement = instance.placement;
    shapedb_instance {
        transform: placement.transform,
        scale: placement.scale,
        coverage: placement.coverage,
        max_deviation: placement.max_deviation,
        center: placement.center,
        radius: placement.radius,
        component: arena.store_optional_text(instance.component),
        is_mirrored: placement.mirrored,
    }
}

fn convert_hit(arena: &mut Arena, hit: SearchHit) -> shapedb_hit {
    let base = shapedb_hit {
        is_missing: hit.is_missing(),
        ..shapedb_hit::new(arena, hit.key(), hit.score())
    };
    match hit {
        SearchHit::Model(hit) => shapedb_hit {
            size_ratio: hit.size_ratio.unwrap_or(f64::NAN),
            max_deviation: hit.max_deviation.unwrap_or(f64::NAN),
            relation: convert_relation(hit.relation),
            ..base
        },
        SearchHit::Component(hit) => shapedb_hit {
            size_ratio: hit.size_ratio.unwrap_or(f64::NAN),
            max_deviation: hit.max_deviation.unwrap_or(f64::NAN),
            relation: convert_relation(hit.relation),
            component: arena.store_text(hit.component),
            component_count: hit.instance_count,
            ..base
        },
        SearchHit::Ball(hit) => shapedb_hit { center: hit.center, radius: hit.radius, ..base },
        SearchHit::Region(hit) => shapedb_hit { region_name: arena.store_text(hit.region), ..base },
        SearchHit::Part(hit) | SearchHit::Scene(hit) => shapedb_hit {
            center: hit.region.map_or(base.center, |ball| ball.center),
            radius: hit.region.map_or(base.radius, |ball| ball.radius),
            instance_count: hit.instances.len(),
            instances: arena.store_list(hit.instances, convert_instance),
            ..base
        },
    }
}

/// Returns the `k` best hits of the shapedb_search_kind `kind`, in the last commit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_archive_search(
    archive: Option<&shapedb_archive>,
    kind: u32,
    query: *const shapedb_query,
    k: usize,
    options: *const shapedb_search_options,
    hits: *mut *mut shapedb_hits,
) -> shapedb_status {
    return_struct(hits, |arena| {
        let archive = &require("archive", archive)?.0;
        let (search, same_scale) =
            read_search_with_flag(k, options, Some(SHAPEDB_SEARCH_SAME_SCALE))?;
        let kinds = [
            (SHAPEDB_FIND_MODELS as u32, SearchKind::Models),
            (SHAPEDB_FIND_PART as u32, SearchKind::Part { same_scale }),
            (SHAPEDB_FIND_SCENE as u32, SearchKind::Scene { same_scale }),
            (SHAPEDB_FIND_COMPONENTS as u32, SearchKind::Components),
            (SHAPEDB_FIND_REGIONS as u32, SearchKind::Regions),
            (SHAPEDB_FIND_BALLS as u32, SearchKind::Balls),
        ];
        let kind = parse_enum("kind", kind, &kinds)?;
        if same_scale && !kind.has_placements() {
            let cause = "SHAPEDB_SEARCH_SAME_SCALE requires a part or scene search";
            return Err(Failure::invalid("flags", cause));
        }
        let query = read_query("query", query)?;
        let request = SearchRequest::new(kind, search);
        let response = run_fork_safe(|| archive.create_searcher(request)?.search(&query))?;
        let unplaced_reason = match response.unplaced_reason {
            None => SHAPEDB_UNPLACED_NONE,
            Some(UnplacedReason::TooPlain) => SHAPEDB_UNPLACED_TOO_PLAIN,
            Some(_) => SHAPEDB_UNPLACED_ABSENT,
        };
        Ok(shapedb_hits { unplaced_reason, ..shapedb_hits::new(arena, response.hits, convert_hit) })
    })
}

/// Returns the histograms of `query`, which can search any database with this archive's codebooks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_archive_compute_histograms(
    archive: Option<&shapedb_archive>,
    query: *const shapedb_query,
    histograms: *mut *mut shapedb_histograms,
) -> shapedb_status {
    return_struct(histograms, |arena| {
        let archive = &require("archive", archive)?.0;
        let query = read_query("query", query)?;
        Ok(shapedb_histograms::new(arena, run_fork_safe(|| archive.compute_histograms(&query))?))
    })
}
