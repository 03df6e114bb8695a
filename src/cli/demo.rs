//! `shapedb demo`

use std::io;
use std::path::PathBuf;

use tempfile::TempDir;

use super::hits::print_response;
use super::index::print_index_report;
use super::output::{CliResult, CommandResult, Output, OutputFormat};
use super::progress::run_with_progress;
use crate::archive::{Archive, IndexOptions, Query, SearchKind, SearchRequest, sample_parts};
use crate::codes::Region;
use crate::database::Snapshot;
use crate::error::Result;
use crate::mesh::Mesh;
use crate::report::DetailFormatter;

const HIT_COUNT: usize = 5;

/// Index some models in a temporary database, then show a similarity search and a part search
///
/// The database is kept in the system's temporary directory, so that `serve` can open it. With
/// --json it is deleted.
#[derive(clap::Args)]
pub struct DemoArgs {
    /// A directory of model files [default: generated sample models]
    #[arg(value_name = "DIR")]
    directory: Option<PathBuf>,
}

impl DemoArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        let database_directory = create_private_directory()?;
        let archive = Archive::new(database_directory.path());
        let options = IndexOptions::default();
        let report = run_with_progress(&archive, |archive| match &self.directory {
            Some(directory) => archive.index(&[directory], &options),
            None => archive.index_meshes(sample_parts()?, &options),
        })?;
        let status = print_index_report(&report, output)?;
        if report.indexed() == 0 {
            return Err("found no usable model file".into());
        }
        let snapshot = archive.snapshot()?;
        let keys = snapshot.keys()?;

        let query_key = keys[keys.len() / 2];
        output.print_text("")?;
        output.print_text(format_args!("Models shaped like {query_key}:"))?;
        run_search(&archive, SearchKind::Models, query_key, &Query::stored(query_key), output)?;

        let source_key = keys[keys.len() / 4];
        let part = Query::from(create_transformed_part(&snapshot, source_key)?);
        output.print_text("")?;
        output.print_text(format_args!(
            "Models that contain a piece of {source_key}, rotated, moved and doubled in size:"
        ))?;
        let kind = SearchKind::Part { same_scale: false };
        run_search(&archive, kind, &format!("a piece of {source_key}"), &part, output)?;

        output.print_text("")?;
        output.print_text(
            "For your own files: shapedb index parts.db DIRECTORY, then shapedb search parts.db FILE",
        )?;
        if cfg!(feature = "viewer") && output.format() == OutputFormat::Text {
            output.print_text(format_args!(
                "To see these models in a browser: shapedb serve {}",
                database_directory.keep().display()
            ))?;
        }
        Ok(status)
    }
}

/// Creates a temporary directory that other users cannot read.
fn create_private_directory() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("shapedb-demo-").tempdir()
}

fn run_search(
    archive: &Archive,
    kind: SearchKind,
    query_name: &str,
    query: &Query,
    output: &mut Output,
) -> CliResult {
    let response = archive.create_searcher(SearchRequest::new(kind, HIT_COUNT))?.search(query)?;
    let formatter = DetailFormatter { snapshot: &archive.snapshot()?, shown_names: &[] };
    print_response(query_name, kind, &response, formatter, output)
}

/// Crops the model `key` to a ball around its last vertex, and transforms the result.
fn create_transformed_part(snapshot: &Snapshot, key: &str) -> Result<Mesh> {
    let model = Query::stored(key).mesh(snapshot)?;
    let center = model.to_model(model.local_vertices()[model.local_vertices().len() - 1]);
    let part = Query::stored(key).within(Region::ball(center, model.scale())?).mesh(snapshot)?;
    let vertices = part.local_vertices().iter();
    let vertices: Vec<_> = vertices.map(|&vertex| transform_point(part.to_model(vertex))).collect();
    if part.is_point_cloud() {
        Mesh::from_points(&vertices)
    } else {
        Mesh::new(&vertices, part.triangles().to_vec())
    }
}

/// Applies a fixed rotation, a scale of 2 and a translation.
fn transform_point([x, y, z]: [f64; 3]) -> [f64; 3] {
    [1.2 * y + 1.6 * z, 1.2 * z - 1.6 * y, 2.0 * x + 100.0]
}
