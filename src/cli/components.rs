//! `shapedb components`

use std::path::PathBuf;

use serde_json::json;

use super::output::{CliResult, CommandResult, ExitStatus, Output};
use super::output::{pluralize, print_labelled_messages, print_message};
use crate::archive::{Archive, ComponentRow};
use crate::report::round_length;

const CSV_COLUMNS: [&str; 5] = ["component", "instance_count", "size", "area", "matching_files"];

/// List the distinct parts of an assembly: a bill of materials
///
/// Each row has the number of instances, the part's path of names, and its size. The indexed files
/// that are the same part follow it. A mirror image or another size is another part.
#[derive(clap::Args)]
pub struct ComponentsArgs {
    /// The database's directory
    db: PathBuf,
    /// The assembly's key (as `list` prints it) or path
    key: PathBuf,
    /// Print results as CSV
    #[arg(long)]
    csv: bool,
}

impl ComponentsArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        if self.csv {
            output.select_csv()?;
        }
        let bill = Archive::open(&self.db)?.list_components(&self.key)?;
        output.print_csv_row(CSV_COLUMNS.map(Into::into))?;
        for row in &bill.rows {
            print_row(row, output)?;
        }
        if bill.rows.is_empty() {
            print_message(format_args!("{} is a single part", self.key.display()));
        } else {
            let instance_count = bill.rows.iter().map(|row| row.instance_count).sum();
            let parts = pluralize(bill.rows.len(), "distinct part");
            output
                .print_text(format_args!("{parts}, {}", pluralize(instance_count, "instance")))?;
        }
        print_labelled_messages("incomplete", &bill.missing_parts);
        Ok(ExitStatus::from_counts(1, bill.missing_parts.len()))
    }
}

fn print_row(row: &ComponentRow, output: &mut Output) -> CliResult {
    let ComponentRow { component, instance_count, size, area, matching_files, .. } = row;
    output.print_text(format_args!(
        "{instance_count:6}  {component}  size {}",
        round_length(*size)
    ))?;
    for key in matching_files {
        output.print_text(format_args!("        = {key}"))?;
    }
    let mut object = json!({
        "component": component,
        "instance_count": instance_count,
        "size": size,
        "area": area,
        "matching_files": matching_files,
    });
    output.print_json(&object)?;
    object["matching_files"] = matching_files.join("\n").into();
    output.print_csv_row(CSV_COLUMNS.map(|column| object[column].take()))
}
