//! `shapedb compare`

use std::path::{Path, PathBuf};

use super::output::{CommandResult, ExitStatus, Output, write_file};
use crate::archive::{Archive, LoadedModel, Query};
use crate::database::Snapshot;
use crate::error::{Error, Result};
use crate::mesh::is_file;
use crate::report::{comparison_to_json, format_comparison, render_comparison_page};

/// Align two models on the surface that they share, and measure how they differ
///
/// Prints what B is to A, their largest and root-mean-square deviation, the area that B adds and
/// the area of A that it removes, and the transform from A to B. All are in B's coordinates.
#[derive(clap::Args)]
pub struct CompareArgs {
    /// The original: a model file or, with --db, an indexed model's key or path
    a: PathBuf,
    /// The revision, given in the same way
    b: PathBuf,
    /// Use the models as this database stores them; a file that it lacks is read from disk
    #[arg(long, value_name = "DB")]
    db: Option<PathBuf>,
    /// Also write an HTML page that shows the differences in colour
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl CompareArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        let snapshot = self.db.as_ref().map(|db| Archive::open(db)?.snapshot()).transpose()?;
        let load = |name| load_model(snapshot.as_ref(), name);
        let (a, b) = rayon::join(|| load(&self.a), || load(&self.b));
        let [a, b] = [a?, b?];
        let comparison = a.compare(&b)?;
        output.print_json(&comparison_to_json(&comparison))?;
        for line in format_comparison(&comparison) {
            output.print_text(line)?;
        }
        if let Some(path) = &self.html {
            let names = [&self.a, &self.b].map(|name| name.to_string_lossy());
            let names = [&*names[0], &*names[1]];
            write_file(path, &render_comparison_page(&comparison, names, [&a.mesh, &b.mesh])?)?;
        }
        Ok(ExitStatus::Success)
    }
}

fn load_model(snapshot: Option<&Snapshot>, name: &Path) -> Result<LoadedModel> {
    if snapshot.is_some() {
        match Query::stored(name).load(snapshot) {
            Err(Error::NotFound { .. }) if is_file(name) => {}
            result => return result,
        }
    }
    Query::file(name)?.load(None)
}
