//! `shapedb clusters`

use std::path::PathBuf;

use rayon::prelude::*;
use serde_json::{Value, json};

use super::hits::format_model_suffix;
use super::options::{FilterArgs, ShowArgs};
use super::output::{CliResult, CommandResult, ExitStatus, Output, OutputFormat};
use super::output::{pluralize, print_message, write_html_report};
use super::progress::run_with_progress;
use crate::archive::{Archive, ClusterMember};
use crate::error::Result;
use crate::report::{DetailFormatter, HtmlReport, format_score, render_cluster_row};

const CSV_COLUMNS: [&str; 4] = ["cluster", "key", "score", "is_missing"];

/// Group the models into families of similar shape, such as all lengths of one screw
///
/// The number of families follows from the data. The largest comes first. Each starts with its most
/// typical model, and the scores are similarities to that one. A model that resembles no other is
/// not listed.
#[derive(clap::Args)]
pub struct ClustersArgs {
    /// The database's directory
    db: PathBuf,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    show: ShowArgs,
    /// Also write an HTML page with thumbnails of each family
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print results as CSV
    #[arg(long)]
    csv: bool,
}

impl ClustersArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        if self.csv {
            output.select_csv()?;
        }
        let archive = Archive::open(&self.db)?;
        let filter = self.filter.parse_filter()?;
        self.show.create_formatter(&archive.snapshot()?)?;
        let result = run_with_progress(&archive, |archive| archive.clusters(filter.as_ref()))?;
        let snapshot = archive.snapshot()?;
        let formatter = self.show.create_formatter(&snapshot)?;
        let columns = CSV_COLUMNS.into_iter().chain(formatter.get_csv_columns());
        output.print_csv_row(columns.map(Value::from))?;
        for (number, cluster) in (1..).zip(&result.clusters) {
            match output.format() {
                OutputFormat::Text => print_cluster_text(number, cluster, formatter, output)?,
                OutputFormat::Json => output.print_json(&formatter.cluster_to_json(cluster)?)?,
                OutputFormat::Csv => print_cluster_csv(number, cluster, formatter, output)?,
            }
        }
        let summary = format!(
            "{} in {}",
            pluralize(result.clusters.iter().map(Vec::len).sum(), "model"),
            pluralize(result.clusters.len(), "cluster")
        );
        print_message(format_args!("{summary}; {} in none", result.unclustered.len()));
        if let Some(path) = &self.html {
            let rows = result.clusters.par_iter().map(|cluster| {
                let mut row = render_cluster_row(&snapshot, cluster)?;
                formatter.annotate_items(&mut row).map(|()| row)
            });
            let report = HtmlReport { rows: rows.collect::<Result<_>>()? };
            write_html_report(path, &report, &format!("Clusters: {summary}"))?;
        }
        Ok(ExitStatus::Success)
    }
}

fn print_cluster_text(
    number: usize,
    cluster: &[ClusterMember],
    formatter: DetailFormatter<'_>,
    output: &mut Output,
) -> CliResult {
    output.print_text(format_args!("cluster {number}: {}", pluralize(cluster.len(), "model")))?;
    for ClusterMember { key, score, is_missing } in cluster {
        let suffix = format_model_suffix(formatter, key, *is_missing)?;
        output.print_text(format_args!("  {}  {key}{suffix}", format_score(*score)))?;
    }
    Ok(())
}

fn print_cluster_csv(
    number: usize,
    cluster: &[ClusterMember],
    formatter: DetailFormatter<'_>,
    output: &mut Output,
) -> CliResult {
    for ClusterMember { key, score, is_missing } in cluster {
        let cells = [json!(number), json!(key), json!(score), json!(is_missing)];
        output.print_csv_row(cells.into_iter().chain(formatter.get_csv_cells(key)?))?;
    }
    Ok(())
}
