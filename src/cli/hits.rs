//! Printing the hits of a query.

use serde_json::{Value, json};

use super::output::{CliResult, Output, OutputFormat, print_message};
use crate::archive::{SearchHit, SearchKind, SearchResponse, UnplacedReason};
use crate::report::{DetailFormatter, format_hit_details, format_instance_lines, format_score};
use crate::report::{get_csv_columns, hit_to_csv_cells, hit_to_json};

/// Follows the key of a model whose file no longer exists.
const MISSING_MARKER: &str = "  (missing)";
/// The JSON field and the CSV column that tell why a part or scene search placed nothing.
const UNPLACED_REASON: &str = "unplaced_reason";

/// Returns what follows a model's key and relation on a line of text.
pub fn format_model_suffix(
    formatter: DetailFormatter<'_>,
    key: &str,
    is_missing: bool,
) -> CliResult<String> {
    let details = formatter.format_text(key)?;
    let marker = if is_missing { MISSING_MARKER } else { "" };
    Ok(if details.is_empty() { marker.to_owned() } else { format!("  [{details}]{marker}") })
}

pub fn print_csv_header(
    kind: SearchKind,
    formatter: DetailFormatter<'_>,
    output: &mut Output,
) -> CliResult {
    let columns = ["query", "rank"].into_iter().chain(get_csv_columns(kind));
    let reason_column = kind.has_placements().then_some(UNPLACED_REASON);
    output.print_csv_row(
        columns.chain(reason_column).chain(formatter.get_csv_columns()).map(Value::from),
    )
}

/// Prints the `response` of a `kind` search in the output's format.
pub fn print_response(
    query_name: &str,
    kind: SearchKind,
    response: &SearchResponse,
    formatter: DetailFormatter<'_>,
    output: &mut Output,
) -> CliResult {
    let SearchResponse { hits, unplaced_reason } = response;
    let reason_value: Option<Value> =
        kind.has_placements().then(|| unplaced_reason.map(UnplacedReason::name).into());
    match output.format() {
        OutputFormat::Text => {
            if let Some(reason) = unplaced_reason {
                output.print_text(format_args!("   nothing placed: {reason}"))?;
            }
            print_hit_table(hits, formatter, output)?;
        }
        OutputFormat::Json => {
            let mut object = json!({"query": query_name});
            let hits = hits.iter().map(|hit| formatter.extend_json(hit.key(), hit_to_json(hit)));
            object["hits"] = hits.collect::<Result<Value, _>>()?;
            if let Some(reason_value) = reason_value {
                object[UNPLACED_REASON] = reason_value;
            }
            output.print_json(&object)?;
        }
        OutputFormat::Csv => {
            let columns = get_csv_columns(kind);
            for (rank, hit) in (1..).zip(hits) {
                let cells = hit_to_csv_cells(hit, &columns).into_iter().chain(reason_value.clone());
                let cells = cells.chain(formatter.get_csv_cells(hit.key())?);
                output.print_csv_row([query_name.into(), rank.into()].into_iter().chain(cells))?;
            }
            // Without a hit there is no row that could hold the reason.
            if let Some(reason) = unplaced_reason.filter(|_| hits.is_empty()) {
                print_message(format_args!("nothing placed: {query_name}: {reason}"));
            }
        }
    }
    Ok(())
}

fn print_hit_table(
    hits: &[SearchHit],
    formatter: DetailFormatter<'_>,
    output: &mut Output,
) -> CliResult {
    if hits.is_empty() {
        output.print_text("   no hits")?;
    }
    let key_width = hits.iter().map(|hit| hit.key().chars().count()).max().unwrap_or(0);
    for (rank, hit) in (1..).zip(hits) {
        let score = format_score(hit.score());
        let details = format_hit_details(hit);
        let suffix = format_model_suffix(formatter, hit.key(), hit.is_missing())?;
        let line = format!("{rank:4}  {score}  {:key_width$}  {details}{suffix}", hit.key());
        output.print_text(line.trim_end())?;
        for instance_line in format_instance_lines(hit) {
            output.print_text(format_args!("{:15}{instance_line}", ""))?;
        }
    }
    Ok(())
}
