//! Searching, and drawing the hits of a search.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::model::stored_model_to_json;
use crate::archive::{Query, SearchHit, SearchKind, SearchRequest};
use crate::codes::Region;
use crate::database::Snapshot;
use crate::error::Result;
use crate::mesh::Mesh;
use crate::report::{HitHighlights, QuerySamples, describe_hit, get_focus};
use crate::report::{format_hit_details, format_score, format_upgrade_note, hit_to_json};
use crate::search::{Filter, Search};
use crate::viewer::command::CommandLine;
use crate::viewer::context::{CompletedSearch, Context};
use crate::viewer::drawing::{Drawing, Role};
use crate::viewer::endpoint::Reply;
use crate::viewer::error::{ApiError, ApiResult};
use crate::viewer::overlay::build_overlay;
use crate::viewer::source::{Source, SourceId};

/// The page shows all hits at once.
const MAX_HIT_COUNT: usize = 1000;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Similar,
    Part,
    Scene,
    Components,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Selection {
    /// The center and the radius.
    Ball([f64; 4]),
    /// A point on each patch.
    Patches(Vec<[f64; 3]>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SearchParameters {
    source: SourceId,
    mode: Mode,
    selection: Option<Selection>,
    k: usize,
    filter: Option<String>,
    #[serde(default)]
    same_scale: bool,
}

#[derive(Deserialize)]
pub struct HitId {
    search: u64,
    index: usize,
}

impl SearchParameters {
    fn build_request(&self) -> ApiResult<SearchRequest> {
        let Self { k, same_scale, .. } = *self;
        if k > MAX_HIT_COUNT {
            return Err(ApiError::bad_request(format!("k is {k}; the maximum is {MAX_HIT_COUNT}")));
        }
        let kind = match self.mode {
            Mode::Similar if self.selection.is_some() => SearchKind::Balls,
            Mode::Similar => SearchKind::Models,
            Mode::Part => SearchKind::Part { same_scale },
            Mode::Scene => SearchKind::Scene { same_scale },
            Mode::Components => SearchKind::Components,
        };
        let filter = self.filter.as_deref().map(Filter::parse).transpose()?;
        Ok(SearchRequest::new(kind, Search { k, filter, ..Search::default() }))
    }

    fn build_query(&self, source: &Source, snapshot: &Snapshot) -> ApiResult<Query> {
        Ok(match self.selection {
            None => source.to_query(),
            Some(Selection::Ball([x, y, z, radius])) => {
                source.to_query().within(Region::ball([x, y, z], radius)?)
            }
            Some(Selection::Patches(ref points)) => {
                source.load_mesh(snapshot)?.select_patches(points)?.into()
            }
        })
    }

    fn build_command(&self, context: &Context, source: &Source) -> CommandLine {
        let mut command = CommandLine::for_archive("search", &context.archive);
        match source {
            Source::Stored(model) => command.add_option("--key", model.key()),
            Source::Upload(upload) => command.add_path(&upload.name),
        }
        match &self.selection {
            Some(Selection::Ball(numbers)) => command.add_numbers("--ball", numbers),
            Some(Selection::Patches(points)) => {
                points.iter().for_each(|point| command.add_numbers("--patch", point));
            }
            None => {}
        }
        match self.mode {
            Mode::Similar => {}
            Mode::Part => command.add_word("--part"),
            Mode::Scene => command.add_word("--scene"),
            Mode::Components => command.add_word("--components"),
        }
        if self.same_scale && matches!(self.mode, Mode::Part | Mode::Scene) {
            command.add_word("--same-scale");
        }
        if self.k != Search::default().k {
            command.add_option("-k", self.k);
        }
        command.add_filter(self.filter.as_deref());
        command
    }
}

pub fn run_search(context: &Context, parameters: SearchParameters) -> ApiResult<Reply> {
    let searcher = context.archive.create_searcher(parameters.build_request()?)?;
    let snapshot = searcher.snapshot().clone();
    let source = parameters.source.resolve(context, &snapshot)?;
    let query = parameters.build_query(&source, &snapshot)?;
    let response = searcher.search(&query)?;
    let hits = response.hits.par_iter().map(|hit| build_hit_object(&snapshot, hit));
    let mut reply = json!({
        "hits": hits.collect::<Result<Vec<_>>>()?,
        "unplaced_reason": response.unplaced_reason.map(|reason| reason.to_string()),
        "note": format_upgrade_note(&searcher, context.archive.path())?,
        "command": parameters.build_command(context, &source).to_shell_text(),
    });
    let is_placed = response.hits.iter().any(|hit| hit.placement().is_some());
    let query_mesh = (is_placed && source.has_mesh()).then(|| query.mesh(&snapshot)).transpose()?;
    let search = CompletedSearch {
        snapshot,
        hits: response.hits,
        query_mesh,
        query_samples: OnceLock::new(),
    };
    reply["search"] = context.state.searches.insert(search).into();
    Ok(Reply::Json(reply))
}

fn build_hit_object(snapshot: &Snapshot, hit: &SearchHit) -> Result<Value> {
    let mut object = hit_to_json(hit);
    object["score_text"] = format_score(hit.score()).into();
    let relation = describe_hit(hit).filter(|_| matches!(hit, SearchHit::Model(_)));
    object["summary"] = relation.unwrap_or_else(|| format_hit_details(hit)).into();
    object["model"] = stored_model_to_json(&snapshot.get_model(hit.key())?)?;
    Ok(object)
}

pub fn render_thumbnail(context: &Context, id: HitId) -> ApiResult<Reply> {
    let HighlightedHit { mesh, highlights, .. } = highlight_hit(context, &id)?;
    Ok(Reply::Png(highlights.render_thumbnail(&mesh)?))
}

/// Draws the hit's model with its matching surface, and the matching surface of the query.
pub fn draw_hit(context: &Context, id: HitId) -> ApiResult<Reply> {
    let HighlightedHit { search, mesh, highlights } = highlight_hit(context, &id)?;
    let mut drawing = Drawing::from_mesh(&mesh, get_focus(&highlights.on_model))?;
    // The page tints a similar region itself, since that is a ball.
    if highlights.is_placed() {
        drawing.layers.push(build_overlay(Role::Placed, &mesh, &highlights.on_model));
        if let Some(query_mesh) = &search.query_mesh {
            drawing.layers.push(build_overlay(Role::PlacedQuery, query_mesh, &highlights.on_query));
        }
    }
    Ok(Reply::Drawing(drawing))
}

struct HighlightedHit {
    search: Arc<CompletedSearch>,
    mesh: Arc<Mesh>,
    highlights: HitHighlights,
}

fn highlight_hit(context: &Context, id: &HitId) -> ApiResult<HighlightedHit> {
    let create_error = || ApiError::not_found("this hit has expired; run the search again");
    let search = context.state.searches.get(id.search).ok_or_else(create_error)?;
    let hit = search.hits.get(id.index).ok_or_else(create_error)?;
    let snapshot = &search.snapshot;
    let mesh = Source::Stored(snapshot.get_model(hit.key())?).load_mesh(snapshot)?;
    let query_mesh = search.query_mesh.as_deref();
    let samples =
        query_mesh.map(|mesh| search.query_samples.get_or_init(|| QuerySamples::new(mesh)));
    let highlights = HitHighlights::compute(snapshot, hit, &mesh, samples)?;
    Ok(HighlightedHit { search, mesh, highlights })
}
