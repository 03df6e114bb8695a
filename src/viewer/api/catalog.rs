//! The archive as a whole: its status, its attributes and pages of its models.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use rayon::prelude::*;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::model::stored_model_to_json;
use super::upload::MAX_UPLOAD_BYTES;
use crate::codes::Value;
use crate::database::{Snapshot, StoredModel};
use crate::error::Result;
use crate::mesh::Format;
use crate::models::details::{MEASURE_NAMES, ModelDetails};
use crate::models::metadata::{NO_MESHES, is_recorded};
use crate::search::Filter;
use crate::viewer::command::CommandLine;
use crate::viewer::context::Context;
use crate::viewer::endpoint::Reply;
use crate::viewer::error::ApiResult;

/// Several screens of thumbnails.
const PAGE_LENGTH: usize = 60;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListParameters {
    /// Words, each of which must occur in the key or in one of the user's attributes.
    text: String,
    filter: Option<String>,
    /// An attribute. Without one, models are in the order of their keys.
    sort: Option<String>,
    is_descending: bool,
    offset: usize,
}

/// The page polls this, so it reads no model.
pub fn get_status(context: &Context, _: IgnoredAny) -> ApiResult<Reply> {
    let snapshot = context.archive.snapshot()?;
    let progress = context.state.get_progress().map(|progress| {
        json!({"stage": progress.stage.to_string(), "done": progress.done, "total": progress.total})
    });
    Ok(Reply::Json(json!({
        "path": context.archive.path().to_string_lossy(),
        "generation": snapshot.generation(),
        "model_count": snapshot.len(),
        "has_meshes": !snapshot.properties().contains_key(NO_MESHES),
        "extensions": Format::list_extensions(),
        "max_upload_bytes": MAX_UPLOAD_BYTES,
        "progress": progress,
    })))
}

/// Lists the names of the user's attributes.
pub fn list_attribute_names(context: &Context, _: IgnoredAny) -> ApiResult<Reply> {
    Ok(Reply::Json(json!(collect_user_attribute_names(&context.archive.snapshot()?)?)))
}

pub fn list_models(context: &Context, parameters: ListParameters) -> ApiResult<Reply> {
    let snapshot = context.archive.snapshot()?;
    let expression = build_expression(&snapshot, &parameters)?;
    let filter = expression.as_deref().map(Filter::parse).transpose()?;
    let filter = context.archive.resolve_filter(&snapshot, filter.as_ref())?;
    let mut keys = snapshot.keys_where(filter.as_ref())?;
    sort_keys(&snapshot, &mut keys, &parameters)?;
    let page = keys.par_iter().skip(parameters.offset).take(PAGE_LENGTH);
    let models = page.map(|key| stored_model_to_json(&snapshot.get_model(key)?));
    let mut command = CommandLine::for_archive("list", &context.archive);
    command.add_filter(expression.as_deref());
    Ok(Reply::Json(json!({
        "generation": snapshot.generation(),
        "total": keys.len(),
        "models": models.collect::<Result<Vec<_>>>()?,
        "command": command.to_shell_text(),
    })))
}

fn collect_user_attribute_names(snapshot: &Snapshot) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for model in snapshot.models() {
        names.extend(model?.attributes().keys().filter(|name| !is_recorded(name)).cloned());
    }
    Ok(names)
}

/// Combines the words and the filter of `parameters` into one `--where` expression.
fn build_expression(snapshot: &Snapshot, parameters: &ListParameters) -> Result<Option<String>> {
    if let Some(filter) = &parameters.filter {
        // A syntax error is reported in the user's own text.
        Filter::parse(filter)?;
    }
    if parameters.text.trim().is_empty() {
        return Ok(parameters.filter.clone());
    }
    let attribute_names = collect_user_attribute_names(snapshot)?;
    let conditions = parameters.text.split_whitespace().map(|word| {
        let literal = quote_text(word);
        let mut condition = format!("key contains {literal}");
        for name in &attribute_names {
            // `contains` applies to text only, and a part number may be stored as a number.
            let name = quote_text(name);
            condition += &format!(" or {name} contains {literal}");
            if word.parse::<f64>().is_ok() {
                condition += &format!(" or {name} = {literal}");
            }
        }
        condition
    });
    let conditions: Vec<_> = conditions.chain(parameters.filter.clone()).collect();
    Ok(Some(match conditions.as_slice() {
        [condition] => condition.clone(),
        _ => format!("({})", conditions.join(") and (")),
    }))
}

fn quote_text(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

/// Models that lack the attribute come last, in either direction.
fn sort_keys(snapshot: &Snapshot, keys: &mut Vec<&str>, parameters: &ListParameters) -> Result<()> {
    let Some(name) = &parameters.sort else {
        if parameters.is_descending {
            keys.reverse();
        }
        return Ok(());
    };
    let values = keys.par_iter().map(|key| read_sort_value(&snapshot.get_model(key)?, name));
    let values = values.collect::<Result<Vec<_>>>()?;
    let mut rows = Vec::new();
    let mut keys_without_value = Vec::new();
    for (key, value) in keys.drain(..).zip(values) {
        match value {
            Some(value) => rows.push((value, key)),
            None => keys_without_value.push(key),
        }
    }
    rows.sort_by(|(a, _), (b, _)| {
        if parameters.is_descending { compare_values(b, a) } else { compare_values(a, b) }
    });
    keys.extend(rows.into_iter().map(|(_, key)| key).chain(keys_without_value));
    Ok(())
}

/// Returns the attribute `name` of `model`, or else its measure of that name.
fn read_sort_value(model: &StoredModel, name: &str) -> Result<Option<Value>> {
    let measure_index = MEASURE_NAMES.iter().position(|measure| *measure == name);
    Ok(match (model.attributes().get(name), measure_index) {
        (None, Some(index)) => ModelDetails::read(model)?.get_measures()[index].map(Value::from),
        (value, _) => value.cloned(),
    })
}

/// Numbers precede text.
fn compare_values(a: &Value, b: &Value) -> Ordering {
    match (a.as_number(), b.as_number()) {
        (Some(a), Some(b)) => a.total_cmp(&b),
        _ => a.as_text().cmp(&b.as_text()),
    }
}
