//! Comparing two models.

use glam::DVec3;
use serde::Deserialize;

use crate::archive::DeviationMap;
use crate::geometry::Similarity;
use crate::mesh::{Mesh, SurfacePoints};
use crate::report::comparison_to_json;
use crate::viewer::command::CommandLine;
use crate::viewer::context::Context;
use crate::viewer::drawing::{Drawing, Layer, Role, compute_view};
use crate::viewer::endpoint::Reply;
use crate::viewer::error::ApiResult;
use crate::viewer::source::{Source, SourceId};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ComparisonParameters {
    a: SourceId,
    b: SourceId,
}

/// Draws both models in the coordinates of the second, unless they are unrelated.
pub fn draw_comparison(context: &Context, parameters: ComparisonParameters) -> ApiResult<Reply> {
    let snapshot = context.archive.snapshot()?;
    let a = parameters.a.resolve(context, &snapshot)?;
    let b = parameters.b.resolve(context, &snapshot)?;
    let mesh_a = a.load_mesh(&snapshot)?;
    let mesh_b = b.load_mesh(&snapshot)?;
    let comparison = context.archive.compare(&a.to_query(), &b.to_query())?;

    let layer_a = Layer::from_mesh(Role::AlignedSurface, &mesh_a);
    let mut drawing = if let Some(difference) = &comparison.difference {
        let [surface_a, surface_b] = &difference.surfaces;
        let removed = draw_deviations(Role::Removed, surface_a, &mesh_b);
        let added = draw_deviations(Role::Added, surface_b, &mesh_b);
        let focus = [removed.list_centroids(), added.list_centroids()].concat();
        let mut drawing = Drawing::from_mesh(&mesh_b, &focus)?;
        drawing.layers.extend([layer_a.with_instances([difference.transform]), removed, added]);
        drawing
    } else {
        let mut drawing = Drawing::from_mesh(&mesh_b, &[])?;
        drawing.layers.push(layer_a);
        drawing.header["view_a"] = compute_view(&mesh_a, &[])?;
        drawing
    };
    drawing.header["comparison"] = comparison_to_json(&comparison);
    drawing.header["command"] = build_command(context, [&a, &b]).to_shell_text().into();
    Ok(Reply::Drawing(drawing))
}

/// Returns the surface of `map` that deviates. `map` is in the model coordinates of `mesh`.
fn draw_deviations(role: Role, map: &DeviationMap, mesh: &Mesh) -> Layer {
    let model_to_local = Similarity::to_model(mesh).inverse();
    let get_position = |index: usize| {
        model_to_local.transform_point(DVec3::from(map.vertices[index])).as_vec3().to_array()
    };
    let indices = (0..map.deviations.len()).filter(|&index| map.deviations[index] > 0.0);
    if map.triangles.is_empty() {
        let positions = indices.map(get_position).collect();
        return Layer::from_points(role, mesh, SurfacePoints { positions, normals: Vec::new() });
    }
    let triangles =
        indices.map(|index| map.triangles[index].map(|vertex| get_position(vertex as usize)));
    Layer::from_triangles(role, mesh, triangles.collect())
}

fn build_command(context: &Context, sources: [&Source; 2]) -> CommandLine {
    let mut command = CommandLine::new("compare");
    for source in sources {
        command.add_path(source.name());
    }
    if sources.iter().any(|source| matches!(source, Source::Stored(_))) {
        command.add_option("--db", context.archive.path().display());
    }
    command
}
