//! Class labels from a table: one column names the models, and one their classes.

use std::collections::{BTreeSet, HashMap};

use super::layout::{Layout, is_model_header, normalize_header};
use super::names::Names;
use super::numbers::fold_to_ascii;
use super::rows::{Row, Sheet};

/// Headers of the class column. The second group applies only if none of the first is present.
const CLASS_HEADERS: [&[&str]; 2] =
    [&["class", "classes", "classname", "classlabel"], &["label", "category", "classid"]];

/// Returns the model name and the class of each row that has both.
pub(in crate::archive) fn read_labels(
    sheet: &Sheet,
    names: &Names<'_>,
) -> Result<Vec<(String, String)>, String> {
    let mut layout = Layout::detect(sheet, names)?;
    let model_column = layout.model_column;
    layout.header_index.take_if(|&mut index| !is_header(&sheet.rows[index], model_column));
    let header = layout.header_index.map(|index| &sheet.rows[index]);
    let mut rows = layout.select_data_rows(sheet, names)?;
    rows.retain(|row| !row.get_cell(model_column).is_empty());
    let class_column = find_class_column(header, &rows, model_column)?;
    rows.retain(|row| !row.get_cell(class_column).is_empty());
    check_spellings(&rows, class_column)?;
    let labels = rows
        .iter()
        .map(|row| (row.get_cell(model_column).to_owned(), row.get_cell(class_column).to_owned()));
    Ok(labels.collect())
}

/// Tells a header from the row of a model that is not stored, whose name has an extension or digit.
fn is_header(row: &Row, model_column: usize) -> bool {
    let name = row.get_cell(model_column);
    is_model_header(name)
        || !name.contains(|character: char| character == '.' || character.is_numeric())
        || !find_named_columns(row, CLASS_HEADERS[0]).is_empty()
}

fn find_named_columns(header: &Row, names: &[&str]) -> Vec<usize> {
    let indices = 0..header.cells.len();
    indices.filter(|&index| names.contains(&&*normalize_header(&header.cells[index]))).collect()
}

/// Returns the column with a class header, or else the only column beside `model_column`.
fn find_class_column(
    header: Option<&Row>,
    rows: &[&Row],
    model_column: usize,
) -> Result<usize, String> {
    let named_columns = header.and_then(|header| {
        let mut groups = CLASS_HEADERS.iter().map(|names| find_named_columns(header, names));
        groups.find(|columns| !columns.is_empty())
    });
    let mut candidates = named_columns.unwrap_or_else(|| {
        let filled_cells = rows.iter().flat_map(|row| row.cells.iter().enumerate());
        let indices = filled_cells.filter(|(_, cell)| !cell.is_empty()).map(|(index, _)| index);
        indices.collect::<BTreeSet<_>>().into_iter().collect()
    });
    candidates.retain(|&index| index != model_column);
    let describe_column = |index: usize| match header.map(|header| header.get_cell(index)) {
        Some(name) if !name.is_empty() => format!("column {} ({name:?})", index + 1),
        _ => format!("column {}", index + 1),
    };
    match candidates[..] {
        [] => Err("it has no class column beside the column of models".into()),
        [index] => Ok(index),
        [first, second, ..] => Err(format!(
            "the class may be in {} or {}; name exactly one column \"class\" in a header row",
            describe_column(first),
            describe_column(second)
        )),
    }
}

/// Fails if two labels differ only in letter case, width, spacing or a final period, since treating them
/// as two classes would change every score.
fn check_spellings(rows: &[&Row], class_column: usize) -> Result<(), String> {
    let mut first_rows = HashMap::new();
    for row in rows {
        let label = row.get_cell(class_column);
        // Letter case does distinguish the classes of a set of glyphs.
        if label.chars().nth(1).is_none() {
            continue;
        }
        let folded = fold_to_ascii(label);
        let words: Vec<&str> = folded.trim_end_matches('.').split_whitespace().collect();
        let first_row = first_rows.entry(words.join(" ").to_lowercase()).or_insert(row);
        let first_label = first_row.get_cell(class_column);
        if first_label != label {
            return Err(format!(
                "lines {} and {} spell a class as {first_label:?} and {label:?}; use one spelling, or distinct names",
                first_row.line_number, row.line_number
            ));
        }
    }
    Ok(())
}
