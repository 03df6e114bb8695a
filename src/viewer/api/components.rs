//! The bill of materials of an assembly, and where each of its parts lies.

use serde::Deserialize;
use serde_json::json;

use crate::components::{ComponentId, is_same_size, load_component_mesh, read_assembly};
use crate::error::Error;
use crate::viewer::command::CommandLine;
use crate::viewer::context::Context;
use crate::viewer::drawing::{Drawing, Layer, Role};
use crate::viewer::endpoint::Reply;
use crate::viewer::error::ApiResult;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AssemblyParameters {
    key: String,
}

/// A row of a bill of materials.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InstanceParameters {
    key: String,
    component_key: String,
    scale: f64,
}

pub fn list_components(context: &Context, parameters: AssemblyParameters) -> ApiResult<Reply> {
    let model = context.archive.snapshot()?.get_model(&parameters.key)?;
    let bill = context.archive.list_components(model.key())?;
    let rows = bill.rows.iter().map(|row| {
        json!({
            "component": row.component,
            "instance_count": row.instance_count,
            "size": row.size,
            "matching_files": row.matching_files,
            "component_key": row.id.to_key(),
            "scale": row.scale,
        })
    });
    let mut command = CommandLine::for_archive("components", &context.archive);
    command.add_path(model.key());
    Ok(Reply::Json(json!({
        "rows": rows.collect::<Vec<_>>(),
        "missing_parts": bill.missing_parts,
        "command": command.to_shell_text(),
    })))
}

pub fn draw_instances(context: &Context, parameters: InstanceParameters) -> ApiResult<Reply> {
    let snapshot = context.archive.snapshot()?;
    let create_error = || Error::not_found("component", &parameters.component_key);
    let id = ComponentId::from_key(&parameters.component_key).ok_or_else(create_error)?;
    let mesh = load_component_mesh(&snapshot, id)?.ok_or_else(create_error)?;
    let assembly = read_assembly(&snapshot.get_model(&parameters.key)?)?.unwrap_or_default();
    let transforms = assembly
        .list_occurrences(id)
        .filter(|occurrence| is_same_size(occurrence.transform.scale / parameters.scale))
        .map(|occurrence| occurrence.transform.to_matrix());
    let layer = Layer::from_mesh(Role::Placed, &mesh).with_instances(transforms);
    Ok(Reply::Drawing(Drawing::from_layers(vec![layer])))
}
