//! `shapedb duplicates`

use std::path::PathBuf;

use rayon::prelude::*;
use serde_json::{Value, json};

use super::hits::format_model_suffix;
use super::options::{FilterArgs, ShowArgs};
use super::output::{CliResult, CommandResult, ExitStatus, Output, OutputFormat};
use super::output::{pluralize, print_labelled_messages, print_message, write_html_report};
use super::progress::run_with_progress;
use crate::archive::Archive;
use crate::duplicates::DuplicateEntry;
use crate::error::Result;
use crate::report::{DetailFormatter, HtmlReport, describe_group_member, render_group_row};

const CSV_COLUMNS: [&str; 7] =
    ["group", "key", "relation", "scale", "max_deviation", "is_missing", "description"];
/// The `relation` of a group's first row in CSV, so that selecting copies by relation never
/// selects the model that they are copies of.
const REFERENCE_RELATION: &str = "reference";
/// The minimum width of the relation column in characters, so that most groups align.
const MIN_RELATION_WIDTH: usize = 18;

/// Group the models that are copies of each other: identical, same shape, scaled or mirrored
///
/// Each group starts with its reference model. "scaled x2 within 0.01" means that a copy is twice as
/// large as the reference, and that the aligned surfaces are at most 0.01 of its units apart.
#[derive(clap::Args)]
pub struct DuplicatesArgs {
    /// The database's directory
    db: PathBuf,
    /// Also group near copies, which deviate from the reference by at most this length: millimetres,
    /// or the file's own units if it declares none
    #[arg(long, default_value_t = 0.0, value_name = "LENGTH", allow_negative_numbers = true)]
    tolerance: f64,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    show: ShowArgs,
    /// Also write an HTML page with thumbnails of each group
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print results as CSV
    #[arg(long)]
    csv: bool,
}

impl DuplicatesArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        if self.csv {
            output.select_csv()?;
        }
        let archive = Archive::open(&self.db)?;
        let filter = self.filter.parse_filter()?;
        self.show.create_formatter(&archive.snapshot()?)?;
        let duplicates = run_with_progress(&archive, |archive| {
            archive.duplicates_within(self.tolerance, filter.as_ref())
        })?;
        print_labelled_messages("not compared", &duplicates.failed);
        let groups = &duplicates.groups;
        let snapshot = archive.snapshot()?;
        let formatter = self.show.create_formatter(&snapshot)?;
        let columns = CSV_COLUMNS.into_iter().chain(formatter.get_csv_columns());
        output.print_csv_row(columns.map(Value::from))?;
        for (group_number, group) in (1..).zip(groups) {
            match output.format() {
                OutputFormat::Text => print_group_text(group, formatter, output)?,
                OutputFormat::Json => output.print_json(&formatter.group_to_json(group)?)?,
                OutputFormat::Csv => print_group_csv(group_number, group, formatter, output)?,
            }
        }
        let model_count = groups.iter().map(Vec::len).sum();
        let summary =
            format!("{} in {}", pluralize(model_count, "model"), pluralize(groups.len(), "group"));
        print_message(format_args!(
            "{summary}; {} compared",
            pluralize(duplicates.compared, "pair")
        ));
        if let Some(path) = &self.html {
            let rows = groups.par_iter().map(|group| {
                let mut row = render_group_row(&snapshot, group)?;
                formatter.annotate_items(&mut row).map(|()| row)
            });
            let report = HtmlReport { rows: rows.collect::<Result<_>>()? };
            write_html_report(path, &report, &format!("Duplicates: {summary}"))?;
        }
        let is_complete = duplicates.failed.is_empty();
        Ok(if is_complete { ExitStatus::Success } else { ExitStatus::PartialFailure })
    }
}

fn print_group_csv(
    group_number: usize,
    group: &[DuplicateEntry],
    formatter: DetailFormatter<'_>,
    output: &mut Output,
) -> CliResult {
    for (index, member) in group.iter().enumerate() {
        let relation = if index == 0 { REFERENCE_RELATION } else { member.relation.name() };
        let cells = [
            json!(group_number),
            json!(member.key),
            json!(relation),
            json!(member.scale),
            json!(member.max_deviation),
            json!(member.is_missing),
            json!(describe_group_member(index, member)),
        ];
        output.print_csv_row(cells.into_iter().chain(formatter.get_csv_cells(&member.key)?))?;
    }
    Ok(())
}

fn print_group_text(
    group: &[DuplicateEntry],
    formatter: DetailFormatter<'_>,
    output: &mut Output,
) -> CliResult {
    let descriptions: Vec<_> = group.iter().map(DuplicateEntry::to_string).collect();
    let width = descriptions.iter().map(String::len).fold(MIN_RELATION_WIDTH, usize::max);
    for (index, (member, description)) in group.iter().zip(descriptions).enumerate() {
        let prefix = if index == 0 { String::new() } else { format!("  {description:width$}  ") };
        let suffix = format_model_suffix(formatter, &member.key, member.is_missing)?;
        output.print_text(format_args!("{prefix}{}{suffix}", member.key))?;
    }
    Ok(())
}
