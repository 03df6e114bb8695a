//! Where a table has its header, and which column names the models.

use std::cmp::Reverse;
use std::path::Path;

use super::names::Names;
use super::rows::{Row, Sheet};
use crate::mesh::Format;

/// The number of rows, from the first that names a stored model, that select the model column.
const SAMPLE_ROW_COUNT: usize = 1000;
/// Titles and notes may fill this many rows above the header.
const MAX_TITLE_ROW_COUNT: usize = 1000;

/// Headers that denote the model column even if another column matches more models.
const PATH_HEADERS: [&str; 7] =
    ["path", "file", "filename", "filepath", "key", "modelpath", "modelfile"];
/// Headers that denote it unless its cells are unlike the names of models.
const NAME_HEADERS: [&str; 5] = ["model", "modelname", "mesh", "name", "part"];

/// Reduces a header to lower-case letters and digits, so that `File name` equals `file_name`.
pub(super) fn normalize_header(cell: &str) -> String {
    cell.chars()
        .filter(|character| character.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

pub(super) fn is_model_header(cell: &str) -> bool {
    let header = normalize_header(cell);
    PATH_HEADERS.contains(&&*header) || NAME_HEADERS.contains(&&*header)
}

pub(super) struct Layout {
    /// The index of the row above the first stored model that is most like a header.
    pub header_index: Option<usize>,
    pub model_column: usize,
}

impl Layout {
    pub fn detect(sheet: &Sheet, names: &Names<'_>) -> Result<Self, String> {
        let rows = &sheet.rows;
        // A header such as `model` would match a stored `model.obj`.
        let is_model = |cell: &str| {
            !cell.is_empty() && !is_model_header(cell) && !names.candidates(cell).is_empty()
        };
        let first_match = rows.iter().position(|row| row.cells.iter().any(|cell| is_model(cell)));
        let first_match = first_match.ok_or("no column of it names a stored model")?;
        let mut match_counts: Vec<usize> = Vec::new();
        for row in rows[first_match..].iter().take(SAMPLE_ROW_COUNT) {
            match_counts.resize(match_counts.len().max(row.cells.len()), 0);
            for (count, cell) in match_counts.iter_mut().zip(&row.cells) {
                *count += usize::from(is_model(cell));
            }
        }
        let matched_columns = || (0..match_counts.len()).filter(|&index| match_counts[index] > 0);
        let best_column = matched_columns().min_by_key(|&index| Reverse(match_counts[index]));
        let best_column = best_column.unwrap_or_default();

        // Titles and notes above the header fill fewer cells, and unmatched rows below it no more.
        let preceding_rows = rows.iter().take_while(|row| !is_model(row.get_cell(best_column)));
        let names_model_file =
            |row: &Row| Format::from_path(Path::new(row.get_cell(best_column))).is_some();
        let candidates = preceding_rows.take(MAX_TITLE_ROW_COUNT).enumerate();
        let header = candidates
            .filter(|(_, row)| row.count_filled_cells() > 1 && !names_model_file(row))
            .min_by_key(|(_, row)| {
                let is_named = matched_columns().any(|index| is_model_header(row.get_cell(index)));
                Reverse((is_named, row.count_filled_cells()))
            });
        let sample = &rows[first_match..rows.len().min(first_match + SAMPLE_ROW_COUNT)];
        let columns = ColumnMatches { sample, match_counts: &match_counts, best_column };
        let model_column = columns.select_model_column(header.map(|(_, row)| row), names)?;
        Ok(Self { header_index: header.map(|(index, _)| index), model_column })
    }

    /// Returns the rows below the header, without repetitions of it, and checks their cells.
    pub fn select_data_rows<'a>(
        &self,
        sheet: &'a Sheet,
        names: &Names<'_>,
    ) -> Result<Vec<&'a Row>, String> {
        let header = self.header_index.map(|index| &sheet.rows[index]);
        let rows = sheet.rows[self.header_index.map_or(0, |index| index + 1)..].iter();
        let rows: Vec<&Row> =
            rows.filter(|row| header.is_none_or(|header| header.cells != row.cells)).collect();
        for row in &rows {
            self.check_merged_rows(row, sheet.delimiter, names)?;
            // Data frames write their row numbers under no name, before the other columns.
            let unnamed_column = (self.model_column + 1..row.cells.len()).find(|&index| {
                !row.cells[index].is_empty()
                    && header.is_some_and(|header| header.get_cell(index).is_empty())
            });
            if let Some(index) = unnamed_column {
                return Err(format!("line {}: cell {} has no header", row.line_number, index + 1));
            }
        }
        Ok(rows)
    }

    /// An unclosed quote and an inch mark in a later row form a valid multi-line cell. It is
    /// recognized by containing the complete row of another stored model.
    fn check_merged_rows(&self, row: &Row, delimiter: u8, names: &Names<'_>) -> Result<(), String> {
        if !row.cells.iter().any(|cell| cell.contains(['\r', '\n'])) {
            return Ok(());
        }
        let delimiter = char::from(delimiter);
        let source = row.cells.join(&delimiter.to_string());
        let model_rows = source.split(['\r', '\n']).filter(|line| {
            let cells: Vec<&str> = line.split(delimiter).collect();
            cells.len() == row.cells.len()
                && cells
                    .get(self.model_column)
                    .is_some_and(|name| !names.candidates(name.trim()).is_empty())
        });
        if model_rows.count() < 2 {
            return Ok(());
        }
        Err(format!(
            "line {}: a quote is not closed, so its cell includes the row of another model",
            row.line_number
        ))
    }
}

/// How many cells of each column name a stored model.
struct ColumnMatches<'a> {
    sample: &'a [Row],
    match_counts: &'a [usize],
    /// The first column with the most matches.
    best_column: usize,
}

impl ColumnMatches<'_> {
    /// A column such as `Replaces` names models too, and may match more, so headers decide first.
    fn select_model_column(
        &self,
        header: Option<&Row>,
        names: &Names<'_>,
    ) -> Result<usize, String> {
        let get_name = |index: usize| header.map_or("", |row| row.get_cell(index));
        let max_count = self.match_counts[self.best_column];
        let rank_column = |index: usize| {
            let count = self.match_counts[index];
            let is_named = is_model_header(get_name(index));
            let is_path = PATH_HEADERS.contains(&&*normalize_header(get_name(index)));
            let is_candidate = 2 * count >= max_count
                || is_path && count > 0
                || is_named && self.resembles_best_column(index);
            let mut cells = self.sample.iter().map(|row| Path::new(row.get_cell(index)));
            let has_extensions = cells.any(|cell| Format::from_path(cell).is_some());
            is_candidate.then_some((is_path, is_named, has_extensions))
        };
        let ranks: Vec<_> = (0..self.match_counts.len()).map(rank_column).collect();
        let best_rank = ranks.iter().max();
        let tied: Vec<_> =
            (0..ranks.len()).filter(|&index| Some(&ranks[index]) == best_rank).collect();
        let selected = tied.iter().copied().min_by_key(|&index| Reverse(self.match_counts[index]));
        let selected = selected.unwrap_or(self.best_column);
        let is_conflicting = |&index: &usize| {
            self.sample.iter().any(|row| {
                let [first, second] = [index, selected].map(|i| names.candidates(row.get_cell(i)));
                !first.is_empty() && first != second
            })
        };
        match tied.into_iter().take_while(|&index| index < selected).find(is_conflicting) {
            Some(index) => Err(format!(
                "the models may be in column {} or column {}; name exactly one column \"file\" in a header row",
                index + 1,
                selected + 1
            )),
            None => Ok(selected),
        }
    }

    /// Returns whether a cell of column `index` has the format of the best column's cell in its
    /// row, as the number of a part that is not indexed yet does.
    fn resembles_best_column(&self, index: usize) -> bool {
        let to_pattern = |cell: &str| cell.replace(|character: char| character.is_numeric(), "0");
        self.sample.iter().any(|row| {
            let cell = row.get_cell(index);
            !cell.is_empty() && to_pattern(cell) == to_pattern(row.get_cell(self.best_column))
        })
    }
}
