//! `shapedb list`

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::json;

use super::options::FilterArgs;
use super::output::{CliResult, CommandResult, ExitStatus, Output, OutputFormat, print_message};
use crate::archive::{Archive, ModelDetails};
use crate::codes::Attributes;
use crate::database::{Snapshot, StoredModel};
use crate::models::file_status::is_missing;
use crate::models::metadata::is_incomplete;

/// List the keys of the indexed models; --json and --csv add their attributes
///
/// A key identifies a model. For a model that was read from a file, it is the absolute path.
#[derive(clap::Args)]
pub struct ListArgs {
    /// The database's directory
    db: PathBuf,
    #[command(flatten)]
    filter: FilterArgs,
    /// Print results as CSV
    #[arg(long)]
    csv: bool,
}

impl ListArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        if self.csv {
            output.select_csv()?;
        }
        let archive = Archive::open(self.db)?;
        let filter = self.filter.parse_filter()?;
        let snapshot = archive.snapshot()?;
        let filter = archive.resolve_filter(&snapshot, filter.as_ref())?;
        let keys = snapshot.keys_where(filter.as_ref())?;
        match output.format() {
            OutputFormat::Text => print_list_text(&snapshot, &keys, output)?,
            OutputFormat::Json => print_list_json(&snapshot, &keys, output)?,
            OutputFormat::Csv => print_list_csv(&snapshot, &keys, output)?,
        }
        Ok(ExitStatus::Success)
    }
}

fn print_list_text(snapshot: &Snapshot, keys: &[&str], output: &mut Output) -> CliResult {
    for key in keys {
        let model = snapshot.get_model(key)?;
        output.print_text(key)?;
        // On stderr, so that each line of stdout stays a key that a script can pass on.
        if is_missing(&model) {
            print_message(format_args!("missing: {key}"));
        }
        if is_incomplete(&model) {
            print_message(format_args!("incomplete: {key}"));
        }
    }
    Ok(())
}

fn print_list_json(snapshot: &Snapshot, keys: &[&str], output: &mut Output) -> CliResult {
    for key in keys {
        let model = snapshot.get_model(key)?;
        let details = ModelDetails::read(&model)?;
        output.print_json(&json!({
            "key": key,
            "attributes": get_public_attributes(&model),
            "is_missing": is_missing(&model),
            "is_incomplete": is_incomplete(&model),
            "dimensions": details.dimensions,
            "volume": details.volume,
        }))?;
    }
    Ok(())
}

fn print_list_csv(snapshot: &Snapshot, keys: &[&str], output: &mut Output) -> CliResult {
    let mut attribute_names = BTreeSet::new();
    for key in keys {
        attribute_names.extend(get_public_attributes(&snapshot.get_model(key)?).into_keys());
    }
    let columns = attribute_names.iter().map(String::as_str);
    output
        .print_csv_row(["key"].into_iter().chain(columns).chain(["is_missing"]).map(Into::into))?;
    for &key in keys {
        let model = snapshot.get_model(key)?;
        let values = attribute_names.iter().map(|name| json!(model.attributes().get(name)));
        let cells = [key.into()].into_iter().chain(values).chain([is_missing(&model).into()]);
        output.print_csv_row(cells)?;
    }
    Ok(())
}

/// Returns the attributes without the internal ones, whose names start with an underscore.
fn get_public_attributes(model: &StoredModel) -> Attributes {
    let mut attributes = model.attributes().clone();
    attributes.retain(|name, _| !name.starts_with('_'));
    attributes
}
