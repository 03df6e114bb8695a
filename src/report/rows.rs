//! Rendering search results and duplicate groups as the rows of an HTML report.

use rayon::prelude::*;

use super::highlight::{Highlight, QuerySamples};
use super::hit_highlights::HitHighlights;
use super::hits::{format_hit_details, format_score};
use super::html::ReportItem;
use super::thumbnail::{Thumbnail, Tint};
use crate::archive::{Query, SearchHit};
use crate::clusters::ClusterMember;
use crate::database::Snapshot;
use crate::duplicates::DuplicateEntry;
use crate::error::Result;

struct RenderedHit {
    item: ReportItem,
    /// The query's surface that lies on the model, for each instance.
    query_highlights: Vec<Highlight>,
}

/// Renders `query` followed by its `hits`. If the query's mesh cannot be loaded, its item has the
/// reason and no thumbnail.
///
/// A model's own surface is highlighted where the query is placed, or where it is similar. A model
/// that appears in a scene is followed by a second item, which shows where it is in the scan.
pub fn render_search_row(
    snapshot: &Snapshot,
    query_name: &str,
    query: &Query,
    hits: &[SearchHit],
) -> Result<Vec<ReportItem>> {
    let mut query_item = ReportItem::new(query_name);
    let query_mesh = match query.mesh(snapshot) {
        Ok(mesh) => Some(mesh),
        Err(error) if Query::is_cause_of(&error) => {
            query_item = query_item.with_note(error);
            None
        }
        Err(error) => return Err(error),
    };
    let is_placed = hits.iter().any(|hit| hit.placement().is_some());
    let samples = query_mesh.as_deref().filter(|_| is_placed).map(QuerySamples::new);
    let rendered_hits = hits.par_iter().map(|hit| render_hit(snapshot, hit, samples.as_ref()));
    let rendered_hits = rendered_hits.collect::<Result<Vec<_>>>()?;

    // This turns a scan so that its objects are in front of the table.
    let highlights = rendered_hits.iter().filter_map(|hit| hit.query_highlights.first());
    let focus: Vec<_> = highlights.flat_map(|highlight| &highlight.points).copied().collect();
    let query_thumbnail = query_mesh.map(|mesh| Thumbnail::render(&mesh, &focus)).transpose()?;
    if let Some(thumbnail) = &query_thumbnail {
        query_item.png = thumbnail.encode(&[], Tint::Plain);
    }
    let mut items = vec![query_item];
    for (hit, RenderedHit { item, query_highlights }) in hits.iter().zip(rendered_hits) {
        let is_in_scene = matches!(hit, SearchHit::Scene(_)) && !query_highlights.is_empty();
        let scan_thumbnail = query_thumbnail.as_ref().filter(|_| is_in_scene);
        let scan_item = scan_thumbnail.map(|thumbnail| ReportItem {
            png: thumbnail.encode(&query_highlights, Tint::Placed),
            ..ReportItem::new(&item.name).with_note("in the scan")
        });
        items.push(item);
        items.extend(scan_item);
    }
    Ok(items)
}

fn render_hit(
    snapshot: &Snapshot,
    hit: &SearchHit,
    samples: Option<&QuerySamples>,
) -> Result<RenderedHit> {
    let mut query_highlights = Vec::new();
    let item = ReportItem::render_stored_model(&snapshot.get_model(hit.key())?, |mesh| {
        let highlights = HitHighlights::compute(snapshot, hit, mesh, samples)?;
        let png = highlights.render_thumbnail(mesh)?;
        query_highlights = highlights.on_query;
        Ok(png)
    })?;
    let item = item
        .with_note(format_args!("score {}", format_score(hit.score())))
        .with_note(format_hit_details(hit));
    Ok(RenderedHit { item, query_highlights })
}

/// Renders a group of duplicates. Each member after the first is captioned with its relation to the
/// first.
pub fn render_group_row(snapshot: &Snapshot, group: &[DuplicateEntry]) -> Result<Vec<ReportItem>> {
    let items = group.par_iter().enumerate().map(|(index, member)| {
        let item = ReportItem::from_model(&snapshot.get_model(&member.key)?, None)?;
        Ok(if index == 0 { item } else { item.with_note(member) })
    });
    items.collect()
}

/// Renders a cluster. Each member after the first is captioned with its score against the first.
pub fn render_cluster_row(
    snapshot: &Snapshot,
    cluster: &[ClusterMember],
) -> Result<Vec<ReportItem>> {
    let items = cluster.par_iter().enumerate().map(|(index, member)| {
        let item = ReportItem::from_model(&snapshot.get_model(&member.key)?, None)?;
        Ok(item.with_note(match index {
            0 => "most typical".to_owned(),
            _ => format!("score {}", format_score(member.score)),
        }))
    });
    items.collect()
}
