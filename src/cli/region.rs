//! `shapedb region`

use std::path::{Path, PathBuf};

use serde_json::json;

use super::options::BoundsArgs;
use super::output::{CliResult, CommandResult, ExitStatus, Output, pluralize};
use crate::archive::Archive;
use crate::codes::{Region, RegionKind};
use crate::database::{NamedRegion, StoredModel};
use crate::error::Result;
use crate::report::{format_ball, round_length};

/// Add, list and remove named regions: areas of a model that you can search with or for
#[derive(clap::Args)]
pub struct RegionArgs {
    /// The database's directory
    db: PathBuf,
    #[command(subcommand)]
    command: RegionCommand,
}

#[derive(clap::Subcommand)]
enum RegionCommand {
    /// Save a ball or a box of a model under a name, replacing any region of that name
    Add {
        /// The model's key, or a path to its file
        key: PathBuf,
        /// The region's name
        name: String,
        #[command(flatten)]
        bounds: Box<BoundsArgs>,
    },
    /// List the regions of one model, or of all models
    List {
        /// The model's key, or a path to its file
        key: Option<PathBuf>,
    },
    /// Remove a region
    Remove {
        /// The model's key, or a path to its file
        key: PathBuf,
        /// The region's name
        name: String,
    },
}

impl RegionArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        let archive = Archive::open(self.db)?;
        match self.command {
            RegionCommand::Add { key, name, bounds } => {
                let region = bounds.region().ok_or("give the region with --ball or --box")?;
                add_region(&archive, &key, &name, region, output)?;
            }
            RegionCommand::List { key: Some(key) } => {
                print_regions(&archive.get_model(key)?, output)?
            }
            RegionCommand::List { key: None } => {
                let snapshot = archive.snapshot()?;
                for key in snapshot.keys()? {
                    print_regions(&snapshot.get_model(key)?, output)?;
                }
            }
            RegionCommand::Remove { key, name } => remove_region(&archive, &key, &name, output)?,
        }
        Ok(ExitStatus::Success)
    }
}

fn add_region(
    archive: &Archive,
    key: &Path,
    name: &str,
    region: &Region,
    output: &mut Output,
) -> CliResult {
    let feature_count = archive.put_region(key, name, region)?;
    Ok(output.print_result(
        json!({"key": archive.get_model(key)?.key(), "name": name, "features": feature_count}),
        format_args!("saved {name}, which contains {}", pluralize(feature_count, "feature")),
    )?)
}

fn remove_region(archive: &Archive, key: &Path, name: &str, output: &mut Output) -> CliResult {
    let model = archive.get_model(key)?;
    let mut transaction = archive.database()?.write()?;
    transaction.remove_region(model.key(), name)?;
    transaction.commit()?;
    let json = json!({"key": model.key(), "name": name});
    Ok(output.print_result(json, format_args!("removed {name}"))?)
}

fn print_regions(model: &StoredModel, output: &mut Output) -> CliResult {
    let key = model.key();
    for NamedRegion { name, channel, region, stale, .. } in model.read_regions()? {
        let marker = if stale { "  (stale)" } else { "" };
        output.print_result(
            json!({"key": key, "name": name, "channel": channel, "region": region, "stale": stale}),
            format_args!("{key}  {name}  {}{marker}", format_region(&region)?),
        )?;
    }
    Ok(())
}

/// Formats `region` as `--ball` or `--box` takes it, or as JSON if neither can express it.
fn format_region(region: &Region) -> Result<String> {
    Ok(match *region.kind()? {
        RegionKind::Ball { center, radius } => format_ball(center, radius),
        RegionKind::Box { low, high, .. } if Region::aligned_box(low, high)? == *region => {
            let [x0, y0, z0] = low.map(round_length);
            let [x1, y1, z1] = high.map(round_length);
            format!("box {x0},{y0},{z0},{x1},{y1},{z1}")
        }
        _ => json!(region).to_string(),
    })
}
