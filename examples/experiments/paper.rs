//! The papers' tables and figures, as lists of runs.

use shapedb::describe::Recipe;

const TABLE_NAMES: [&str; 5] = ["encoders", "units", "k", "landmarks", "selections"];
const ENCODERS: [&str; 5] = ["bag", "ssb training=kmeans", "ssb", "fssb", "hssb"];
const UNIT_COUNTS: [usize; 4] = [500, 2000, 8000, 32_000];

/// Replaces each table name by the table's runs. An empty list stands for all the tables.
pub fn expand_table_names(runs: &[String]) -> Vec<String> {
    let default_runs = TABLE_NAMES.map(String::from);
    let runs = if runs.is_empty() { &default_runs } else { runs };
    runs.iter().flat_map(|run| list_table_runs(run).unwrap_or_else(|| vec![run.clone()])).collect()
}

fn list_table_runs(table_name: &str) -> Option<Vec<String>> {
    Some(match table_name {
        "encoders" => Recipe::NAMES
            .iter()
            .filter(|&&name| name != "hks")
            .flat_map(|name| sweep_setting(&format!("{name} k=3 encoder"), &ENCODERS))
            .collect(),
        "units" => [
            sweep_setting("pod encoder=ssb units", &UNIT_COUNTS),
            sweep_setting("pod encoder=fssb units", &UNIT_COUNTS),
        ]
        .concat(),
        "k" => sweep_setting("pod encoder=ssb k", &[1, 2, 3, 5, 10]),
        "landmarks" => {
            sweep_setting("pod encoder=fssb landmarks", &[10_000, 50_000, 100_000, 250_000])
        }
        "selections" => {
            sweep_setting("hks selection", &["statistics", "every5", "every10", "every20"])
        }
        _ => return None,
    })
}

/// Returns the run `prefix=value` for each value.
fn sweep_setting(prefix: &str, values: &[impl std::fmt::Display]) -> Vec<String> {
    values.iter().map(|value| format!("{prefix}={value}")).collect()
}
