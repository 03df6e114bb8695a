//! One model: its description, its geometry and its thumbnail.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::archive::ModelDetails;
use crate::components::INSTANCE_COUNT;
use crate::database::StoredModel;
use crate::error::Result;
use crate::geometry::{compute_dimensions, compute_volume};
use crate::models::file_status::is_missing;
use crate::models::meshes::get_metres_per_unit;
use crate::models::metadata::{compute_mesh_attributes, get_number, is_recorded};
use crate::report::{ReportItem, insert_details};
use crate::viewer::context::Context;
use crate::viewer::drawing::{Drawing, Layer, Role};
use crate::viewer::endpoint::Reply;
use crate::viewer::error::ApiResult;
use crate::viewer::source::{Source, SourceId};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PatchParameters {
    source: SourceId,
    patches: Vec<[f64; 3]>,
}

pub fn describe_model(context: &Context, id: SourceId) -> ApiResult<Reply> {
    let snapshot = context.archive.snapshot()?;
    let source = id.resolve(context, &snapshot)?;
    Ok(Reply::Json(match &source {
        Source::Stored(model) => stored_model_to_json(model)?,
        Source::Upload(upload) => {
            let mesh = source.load_mesh(&snapshot)?;
            json!({
                "name": upload.name,
                "recorded": compute_mesh_attributes(&mesh),
                "dimensions": compute_dimensions(&mesh),
                "volume": compute_volume(&mesh),
                "metres_per_unit": mesh.metres_per_unit(),
                "has_mesh": true,
            })
        }
    }))
}

pub fn draw_model(context: &Context, id: SourceId) -> ApiResult<Reply> {
    let snapshot = context.archive.snapshot()?;
    let mesh = id.resolve(context, &snapshot)?.load_mesh(&snapshot)?;
    Ok(Reply::Drawing(Drawing::from_mesh(&mesh, &[])?))
}

pub fn render_thumbnail(context: &Context, id: SourceId) -> ApiResult<Reply> {
    let snapshot = context.archive.snapshot()?;
    let source = id.resolve(context, &snapshot)?;
    let mesh = source.load_mesh(&snapshot)?;
    Ok(Reply::Png(ReportItem::from_mesh(source.name(), &mesh)?.png))
}

pub fn draw_patches(context: &Context, parameters: PatchParameters) -> ApiResult<Reply> {
    let snapshot = context.archive.snapshot()?;
    let mesh = parameters.source.resolve(context, &snapshot)?.load_mesh(&snapshot)?;
    let patches = mesh.select_patches(&parameters.patches)?;
    let layers = vec![Layer::from_mesh(Role::Selected, &patches).without_edges()];
    Ok(Reply::Drawing(Drawing { header: json!({"area": patches.area()}), layers }))
}

/// Returns what the page shows of `model`, wherever it appears.
pub(super) fn stored_model_to_json(model: &StoredModel) -> Result<Value> {
    let mut recorded = model.attributes().clone();
    recorded.retain(|name, _| is_recorded(name) && !name.starts_with('_'));
    let mut object = json!({
        "key": model.key(),
        "recorded": recorded,
        "metres_per_unit": get_metres_per_unit(model.attributes()),
        "instance_count": get_number(model.attributes(), INSTANCE_COUNT),
        "has_mesh": Source::Stored(model.clone()).has_mesh(),
        "is_missing": is_missing(model),
    });
    insert_details(&mut object, &ModelDetails::read(model)?);
    Ok(object)
}
