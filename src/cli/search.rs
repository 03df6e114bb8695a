//! `shapedb search`

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::json;

use super::hits::{print_csv_header, print_response};
use super::options::{BoundsArgs, FilterArgs, ShowArgs, parse_numbers};
use super::output::{CliResult, CommandResult, ExitStatus, Output};
use super::output::{print_message, write_html_report};
use crate::archive::{Archive, Query, SearchKind, SearchRequest, SearchResponse, Searcher};
use crate::database::Snapshot;
use crate::error::{Error, Result};
use crate::report::{HtmlReport, ReportItem, format_upgrade_note, render_search_row};
use crate::search::Search;

/// The queries that each thread answers before their results are printed: enough to keep the
/// threads busy, and few enough that output starts early.
const QUERIES_PER_THREAD: usize = 64;

/// Find the models that are most similar to a query, that contain it, or that appear in it
///
/// Each hit has a score from 0 to 1; higher is more similar. "size x2.000" means that the model is
/// twice as large as the query. With --part, "contains 98% of the query within 0.02" is the fraction
/// of the query's surface that coincides with the model and its largest deviation, and
/// "ball X,Y,Z,R" is where it does. Each occurrence has its own ball.
#[derive(clap::Args)]
pub struct SearchArgs {
    /// The database's directory
    db: PathBuf,
    /// Model files to search with
    #[arg(value_name = "QUERY", required_unless_present = "keys")]
    files: Vec<PathBuf>,
    /// Search with an indexed model, given by its key (as `list` prints it) or path; may be repeated
    #[arg(long = "key", value_name = "KEY")]
    keys: Vec<PathBuf>,
    /// The maximum number of hits for each query
    #[arg(short, default_value_t = 10, value_name = "N")]
    k: usize,
    /// Omit hits with a lower score; scores range from 0 to 1
    #[arg(long, default_value_t = 0.0, value_name = "S")]
    min_score: f64,
    #[command(flatten)]
    filter: FilterArgs,
    /// Reorder hits by their similarity to each other: slower, but finds more of a whole category
    #[arg(long, conflicts_with_all = ["ball", "box", "patches", "region", "regions"])]
    rerank: bool,
    /// Skip unlikely models: faster in a large database, but may miss a few hits. Scores stay exact
    #[arg(long)]
    approximate: bool,
    #[command(flatten)]
    bounds: BoundsArgs,
    /// Use only the smooth patch of faces, up to its sharp edges, at this point; may be repeated
    #[arg(long = "patch", value_name = "X,Y,Z", allow_hyphen_values = true)]
    #[arg(value_parser = parse_numbers::<3>, conflicts_with_all = ["ball", "box", "region"])]
    patches: Vec<[f64; 3]>,
    /// Use only the region of the indexed model that `region add` saved under this name
    #[arg(long, value_name = "NAME", conflicts_with_all = ["ball", "box"])]
    region: Option<String>,
    /// Search the saved regions instead of whole models
    #[arg(long)]
    regions: bool,
    /// Search the components of assemblies instead of whole models
    #[arg(long, conflicts_with_all = ["placement", "regions"])]
    components: bool,
    /// Treat the query as a part of a model: find the models that contain it, and where
    #[arg(long, group = "placement", conflicts_with_all = ["rerank", "regions"])]
    part: bool,
    /// Treat the query as a scan of several objects: find the models that appear in it, and where
    #[arg(long, group = "placement", conflicts_with_all = ["rerank", "regions"])]
    scene: bool,
    /// With --part or --scene: match only at the same size, in declared units if both files have them
    #[arg(long, requires = "placement")]
    same_scale: bool,
    #[command(flatten)]
    show: ShowArgs,
    /// Also write an HTML page with thumbnails of each query and its hits
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print results as CSV
    #[arg(long)]
    csv: bool,
}

/// A query as the command line names it.
#[derive(Clone, Copy)]
enum QueryArgument<'a> {
    File(&'a Path),
    Key(&'a Path),
}

impl<'a> QueryArgument<'a> {
    fn path(self) -> &'a Path {
        let (Self::File(path) | Self::Key(path)) = self;
        path
    }
}

struct QueryOutput {
    response: SearchResponse,
    /// Present with `--html`.
    report_row: Option<Vec<ReportItem>>,
}

impl SearchArgs {
    pub fn run(self, output: &mut Output) -> CommandResult {
        if self.csv {
            output.select_csv()?;
        }
        let archive = Archive::open(&self.db)?;
        let request = self.build_request()?;
        let kind = request.kind;
        let searcher = archive.create_searcher(request)?;
        if let Some(note) = format_upgrade_note(&searcher, &self.db)? {
            print_message(format_args!("note: {note}"));
        }
        let files = self.files.iter().map(|file| QueryArgument::File(file));
        let keys = self.keys.iter().map(|key| QueryArgument::Key(key));
        let queries: Vec<_> = files.chain(keys).collect();

        let formatter = self.show.create_formatter(searcher.snapshot())?;
        print_csv_header(kind, formatter, output)?;
        let mut failure_count = 0;
        let mut report = HtmlReport::default();
        for batch in queries.chunks(QUERIES_PER_THREAD * rayon::current_num_threads()) {
            for (query, result) in batch.iter().zip(self.run_queries(&searcher, batch)) {
                let query_name = query.path().to_string_lossy();
                match result {
                    Ok(QueryOutput { response, report_row }) => {
                        if queries.len() > 1 {
                            output.print_text(&query_name)?;
                        }
                        print_response(&query_name, kind, &response, formatter, output)?;
                        report.rows.extend(report_row);
                    }
                    Err(error) if is_query_error(&error, &archive) => {
                        failure_count += 1;
                        report.rows.push(vec![ReportItem::new(&query_name).with_note(&error)]);
                        print_query_error(&query_name, &error, output)?;
                    }
                    Err(error) => return Err(error.into()),
                }
            }
        }
        if let Some(path) = &self.html {
            report.rows.iter_mut().try_for_each(|row| formatter.annotate_items(row))?;
            let title = match kind {
                SearchKind::Part { .. } => "Models that contain each part",
                SearchKind::Scene { .. } => "Models that appear in each scan",
                SearchKind::Components => "Similar components",
                _ => "Similar models",
            };
            write_html_report(path, &report, title)?;
        }
        Ok(ExitStatus::from_counts(queries.len() - failure_count, failure_count))
    }

    fn build_request(&self) -> Result<SearchRequest> {
        let kind = if self.part {
            SearchKind::Part { same_scale: self.same_scale }
        } else if self.scene {
            SearchKind::Scene { same_scale: self.same_scale }
        } else if self.components {
            SearchKind::Components
        } else if self.regions {
            SearchKind::Regions
        } else if self.region.is_some()
            || self.bounds.region().is_some()
            || !self.patches.is_empty()
        {
            SearchKind::Balls
        } else {
            SearchKind::Models
        };
        let filter = self.filter.parse_filter()?;
        let options = Search {
            k: self.k,
            min_score: self.min_score,
            filter,
            rerank: self.rerank,
            approximate: self.approximate,
        };
        Ok(SearchRequest::new(kind, options))
    }

    /// Runs `queries` in parallel. Unlike [`Searcher::search_batch`], which takes loaded queries,
    /// this frees each file's mesh as soon as its query has been answered.
    fn run_queries(
        &self,
        searcher: &Searcher<'_>,
        queries: &[QueryArgument<'_>],
    ) -> Vec<Result<QueryOutput>> {
        queries.par_iter().with_max_len(1).map(|&query| self.run_query(searcher, query)).collect()
    }

    fn run_query(
        &self,
        searcher: &Searcher<'_>,
        argument: QueryArgument<'_>,
    ) -> Result<QueryOutput> {
        let query = self.load_query(argument, searcher.snapshot())?;
        let response = searcher.search(&query)?;
        let mut report_row = None;
        if self.html.is_some() {
            let query_name = argument.path().to_string_lossy();
            let snapshot = searcher.snapshot();
            report_row = Some(render_search_row(snapshot, &query_name, &query, &response.hits)?);
        }
        Ok(QueryOutput { response, report_row })
    }

    fn load_query(&self, argument: QueryArgument<'_>, snapshot: &Snapshot) -> Result<Query> {
        // Only a stored model has named regions, so a file argument names its stored model here.
        if let Some(region_name) = &self.region {
            return Ok(Query::stored(argument.path()).region(region_name));
        }
        let query = match argument {
            QueryArgument::File(path) => Query::file(path)?,
            QueryArgument::Key(key) => Query::stored(key),
        };
        if !self.patches.is_empty() {
            return Ok(query.mesh(snapshot)?.select_patches(&self.patches)?.into());
        }
        Ok(match self.bounds.region() {
            Some(region) => query.within(region.clone()),
            None => query,
        })
    }
}

/// Returns whether `error` affects one query only, so that the remaining queries should still run.
fn is_query_error(error: &Error, archive: &Archive) -> bool {
    match error {
        Error::Io { path, .. } => !path.starts_with(archive.path()),
        _ => Query::is_cause_of(error),
    }
}

fn print_query_error(query_name: &str, error: &Error, output: &mut Output) -> CliResult {
    match error {
        // These messages start with the file's path already.
        Error::InvalidFile { .. } | Error::Io { .. } => {
            print_message(format_args!("failed: {error}"));
        }
        _ => print_message(format_args!("failed: {query_name}: {error}")),
    }
    Ok(output.print_json(&json!({"query": query_name, "hits": [], "error": error.to_string()}))?)
}
