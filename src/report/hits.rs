//! The text, JSON and CSV forms of a search hit.

use serde_json::{Value, json};

use super::relation::describe_relation;
use crate::archive::{SearchHit, SearchKind};
use crate::duplicates::{Relation, find_unit_mismatch, format_deviation};
use crate::models::metadata::round_significant;
use crate::part_search::{BallRegion, Instance, PartHit, Placement};

const MODEL_COLUMNS: &[&str] =
    &["key", "score", "size_ratio", "relation", "max_deviation", "is_missing"];
const COMPONENT_COLUMNS: &[&str] = &["component", "instance_count"];
const BALL_COLUMNS: &[&str] = &[
    "key",
    "score",
    "region/center/0",
    "region/center/1",
    "region/center/2",
    "region/radius",
    "is_missing",
];
const REGION_COLUMNS: &[&str] = &["key", "score", "region", "is_missing"];
const PART_COLUMNS: &[&str] = &[
    "key",
    "score",
    "placed",
    "scale",
    "mirrored",
    "coverage",
    "region/center/0",
    "region/center/1",
    "region/center/2",
    "region/radius",
    "is_missing",
    "max_deviation",
    "instance_count",
    "instances",
];
/// These follow `PART_COLUMNS` in a scene search.
const SCAN_REGION_COLUMNS: &[&str] =
    &["scan_region/center/0", "scan_region/center/1", "scan_region/center/2", "scan_region/radius"];

/// Formats `score` with three decimals, rounded down so that only a perfect score reads as 1.
///
/// ```
/// assert_eq!(shapedb::report::format_score(0.9999), "0.999");
/// ```
pub fn format_score(score: f64) -> String {
    format!("{:.3}", (score * 1000.0).floor() / 1000.0)
}

/// Rounds a length or an area to five significant digits.
pub fn round_length(value: f64) -> f64 {
    round_significant(value, 5)
}

/// Formats a ball as `ball X,Y,Z,R`, with the numbers as the command's `--ball` option takes them.
pub fn format_ball(center: [f64; 3], radius: f64) -> String {
    let [x, y, z] = center.map(round_length);
    format!("ball {x},{y},{z},{}", round_length(radius))
}

/// Describes what `hit` has beside its key and score, as in `size x1.000, same-shape within 0.012`.
pub fn format_hit_details(hit: &SearchHit) -> String {
    match hit {
        SearchHit::Model(hit) => format_similarity(hit.size_ratio, hit.relation, hit.max_deviation),
        SearchHit::Component(hit) => {
            let similarity = format_similarity(hit.size_ratio, hit.relation, hit.max_deviation);
            format!("{} x {}; {similarity}", hit.instance_count, hit.component)
        }
        SearchHit::Ball(hit) => format_ball(hit.center, hit.radius),
        SearchHit::Region(hit) => format!("region {}", hit.region),
        SearchHit::Part(hit) => format_part_hit(hit, format_part_placement),
        SearchHit::Scene(hit) => format_part_hit(hit, format_scene_placement),
    }
}

fn format_similarity(
    size_ratio: Option<f64>,
    relation: Option<Relation>,
    max_deviation: Option<f64>,
) -> String {
    let size = size_ratio.map(|ratio| format!("size x{ratio:.3}"));
    let deviation = format_deviation(max_deviation.unwrap_or(0.0));
    let unit = size_ratio.and_then(find_unit_mismatch).map(|unit| format!(" ({unit}?)"));
    let relation = relation
        .map(|relation| format!("{}{}{deviation}", relation.name(), unit.unwrap_or_default()));
    size.into_iter().chain(relation).collect::<Vec<_>>().join(", ")
}

/// Returns a line for each occurrence of a part or scene hit that has several. A single one is
/// described by [`format_hit_details`].
pub fn format_instance_lines(hit: &SearchHit) -> Vec<String> {
    let (instances, format_placement): (_, PlacementFormatter) = match hit {
        SearchHit::Part(hit) if hit.instances.len() > 1 => (&hit.instances, format_part_placement),
        SearchHit::Scene(hit) if hit.instances.len() > 1 => {
            (&hit.instances, format_scene_placement)
        }
        _ => return Vec::new(),
    };
    instances.iter().map(|instance| format_instance(instance, format_placement)).collect()
}

/// The two parts of a placement's description.
struct PlacementText {
    fit: String,
    location: String,
}

type PlacementFormatter = fn(&Placement) -> PlacementText;

fn format_part_hit(hit: &PartHit, format_placement: PlacementFormatter) -> String {
    match (hit.instances.as_slice(), hit.region) {
        ([], None) => "not placed".to_owned(),
        ([], Some(region)) => format!("not placed; similar at {}", format_region(region)),
        ([instance], _) => format_instance(instance, format_placement),
        ([best, ..], _) => {
            let fit = format_placement(&best.placement).fit;
            format!("{fit}; {} occurrences", hit.instances.len())
        }
    }
}

fn format_instance(instance: &Instance, format_placement: PlacementFormatter) -> String {
    let PlacementText { fit, location } = format_placement(&instance.placement);
    match &instance.component {
        Some(component) => format!("{fit}; {location}; component {component}"),
        None => format!("{fit}; {location}"),
    }
}

fn format_part_placement(placement: &Placement) -> PlacementText {
    let percentage = 100.0 * placement.coverage;
    PlacementText {
        fit: format!("contains {percentage:.0}% of the query{}", format_fit_suffix(placement)),
        location: format_region(placement.region()),
    }
}

fn format_scene_placement(placement: &Placement) -> PlacementText {
    let percentage = 100.0 * placement.coverage;
    PlacementText {
        fit: format!("matches {percentage:.0}%{}", format_fit_suffix(placement)),
        location: format!("in the scan at {}", format_region(placement.compute_query_region())),
    }
}

/// Formats the deviation, the scale and any reflection, as in ` within 0.012, scale x1.000`.
fn format_fit_suffix(placement: &Placement) -> String {
    let deviation = format_deviation(placement.max_deviation);
    let mirrored = if placement.mirrored { ", mirrored" } else { "" };
    format!("{deviation}, scale x{:.3}{mirrored}", placement.scale)
}

fn format_region(region: BallRegion) -> String {
    format_ball(region.center, region.radius)
}

/// Returns `hit` as the JSON object that the command prints.
pub fn hit_to_json(hit: &SearchHit) -> Value {
    let mut object = json!({"key": hit.key(), "score": hit.score()});
    match hit {
        SearchHit::Model(hit) => object["size_ratio"] = hit.size_ratio.into(),
        SearchHit::Component(hit) => {
            object["component"] = hit.component.as_str().into();
            object["instance_count"] = hit.instance_count.into();
            object["size_ratio"] = hit.size_ratio.into();
        }
        SearchHit::Ball(hit) => object["region"] = ball_to_json(hit.center, hit.radius),
        SearchHit::Region(hit) => object["region"] = hit.region.as_str().into(),
        SearchHit::Part(hit) => insert_part_fields(&mut object, hit, insert_placement_fields),
        SearchHit::Scene(hit) => {
            insert_part_fields(&mut object, hit, insert_scene_placement_fields)
        }
    }
    object["is_missing"] = hit.is_missing().into();
    if let Some((relation, _, max_deviation)) = get_verified_relation(hit) {
        object["relation"] = relation.name().into();
        object["max_deviation"] = max_deviation.into();
        object["description"] = describe_hit(hit).into();
    }
    object
}

/// Describes in words what a verified copy or near copy is to the query, as in
/// `same shape, x25.4: inches?`. Returns `None` for any other hit.
pub fn describe_hit(hit: &SearchHit) -> Option<String> {
    let (relation, size_ratio, max_deviation) = get_verified_relation(hit)?;
    // A near copy has the query's scale, whatever the change did to its diameter.
    let scale = if relation == Relation::NearCopy { 1.0 } else { size_ratio };
    Some(describe_relation(relation, scale, max_deviation))
}

/// Returns the relation, the size ratio and the largest deviation.
fn get_verified_relation(hit: &SearchHit) -> Option<(Relation, f64, f64)> {
    let (relation, size_ratio, max_deviation) = match hit {
        SearchHit::Model(hit) => (hit.relation, hit.size_ratio, hit.max_deviation),
        SearchHit::Component(hit) => (hit.relation, hit.size_ratio, hit.max_deviation),
        _ => return None,
    };
    Some((relation?, size_ratio.unwrap_or(1.0), max_deviation?))
}

fn insert_part_fields(
    object: &mut Value,
    hit: &PartHit,
    insert_placement: fn(&mut Value, &Placement),
) {
    object["placed"] = hit.placed.into();
    if let Some(placement) = &hit.placement {
        insert_placement(object, placement);
    } else if let Some(region) = hit.region {
        object["region"] = ball_to_json(region.center, region.radius);
    }
    let instances = hit.instances.iter().map(|instance| {
        let mut instance_object = json!({});
        insert_placement(&mut instance_object, &instance.placement);
        instance_object["component"] = instance.component.as_deref().into();
        instance_object
    });
    object["instance_count"] = hit.instances.len().into();
    object["instances"] = instances.collect();
}

fn insert_placement_fields(object: &mut Value, placement: &Placement) {
    object["transform"] = json!(placement.transform);
    object["scale"] = placement.scale.into();
    object["mirrored"] = placement.mirrored.into();
    object["coverage"] = placement.coverage.into();
    object["max_deviation"] = placement.max_deviation.into();
    object["region"] = ball_to_json(placement.center, placement.radius);
}

fn insert_scene_placement_fields(object: &mut Value, placement: &Placement) {
    insert_placement_fields(object, placement);
    let region = placement.compute_query_region();
    object["scan_region"] = ball_to_json(region.center, region.radius);
}

fn ball_to_json(center: [f64; 3], radius: f64) -> Value {
    json!({"center": center, "radius": radius})
}

/// Returns the CSV columns for the hits of a `kind` search. Each is a JSON pointer into
/// [`hit_to_json`], without the leading slash.
pub fn get_csv_columns(kind: SearchKind) -> Vec<&'static str> {
    match kind {
        SearchKind::Models => [MODEL_COLUMNS, &["description"]].concat(),
        SearchKind::Components => [MODEL_COLUMNS, COMPONENT_COLUMNS, &["description"]].concat(),
        SearchKind::Balls => BALL_COLUMNS.to_vec(),
        SearchKind::Regions => REGION_COLUMNS.to_vec(),
        SearchKind::Part { .. } => PART_COLUMNS.to_vec(),
        SearchKind::Scene { .. } => [PART_COLUMNS, SCAN_REGION_COLUMNS].concat(),
    }
}

/// Returns the value of `hit` in each of `columns`. A field that the hit lacks is null.
pub fn hit_to_csv_cells(hit: &SearchHit, columns: &[&str]) -> Vec<Value> {
    let object = hit_to_json(hit);
    let cells = columns.iter().map(|column| object.pointer(&format!("/{column}")).cloned());
    cells.map(Option::unwrap_or_default).collect()
}
