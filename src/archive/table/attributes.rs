//! Attributes from a table: one row a model, one column an attribute.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::columns::Column;
use super::layout::Layout;
use super::names::Names;
use super::rows::{Row, Sheet, read_text, to_file_error};
use crate::archive::handle::Archive;
use crate::error::Result;
use crate::models::metadata::is_recorded;

/// What [`Archive::import_attributes`] did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AttributeReport {
    /// The models that the table names.
    pub models: usize,
    /// The attributes that it sets.
    pub columns: Vec<String>,
    /// The names in it that match no stored model.
    pub unmatched: Vec<String>,
}

impl Archive {
    /// Sets attributes from a CSV file, in one commit. One column names the models, and the header
    /// names the attributes. An empty cell removes one.
    pub fn import_attributes(&self, table: impl AsRef<Path>) -> Result<AttributeReport> {
        let path = table.as_ref();
        let to_error = to_file_error(path);
        let sheet = Sheet::parse(&read_text(path)?).map_err(to_error)?;
        let mut transaction = self.database()?.write()?;
        let base = transaction.base_snapshot().clone();
        let names = Names::new(&base, path)?;
        let layout = Layout::detect(&sheet, &names).map_err(to_error)?;
        let rows = layout.select_data_rows(&sheet, &names).map_err(to_error)?;
        let columns = read_columns(&sheet, &layout, &rows).map_err(to_error)?;
        let mut report = AttributeReport::default();
        let mut rows_by_key = HashMap::<_, &Row>::new();
        for row in rows {
            let Some(key) = names.find(row.get_cell(layout.model_column))? else {
                let mut cells = row.cells.iter().skip(layout.model_column);
                report.unmatched.extend(cells.find(|cell| !cell.is_empty()).cloned());
                continue;
            };
            if let Some(earlier) = rows_by_key.insert(key, row)
                && columns.iter().any(|column| column.read_value(earlier) != column.read_value(row))
            {
                return Err(to_error(format!(
                    "lines {} and {} disagree on {key:?}",
                    earlier.line_number, row.line_number
                )));
            }
            transaction.update_attributes(key, |attributes| {
                for column in &columns {
                    match column.read_value(row) {
                        Some(value) => attributes.insert(column.name.to_owned(), value),
                        None => attributes.remove(column.name),
                    };
                }
            })?;
        }
        report.models = rows_by_key.len();
        report.columns.extend(columns.iter().map(|column| column.name.to_owned()));
        transaction.commit().map(|()| report)
    }
}

/// Returns the columns that hold attributes, each with the format of its values.
fn read_columns<'a>(
    sheet: &'a Sheet,
    layout: &Layout,
    rows: &[&Row],
) -> Result<Vec<Column<'a>>, String> {
    let header_index =
        layout.header_index.ok_or("it needs a header row that names the attributes")?;
    let mut columns = Vec::new();
    let mut seen_names = HashSet::new();
    for (index, name) in sheet.rows[header_index].cells.iter().enumerate() {
        if index == layout.model_column || name.is_empty() {
            continue;
        } else if is_recorded(name) || name == "key" {
            return Err(format!("the archive sets {name:?} itself; rename that column"));
        } else if !seen_names.insert(name) {
            return Err(format!("two columns are named {name:?}"));
        }
        columns.push(Column::infer(index, name, rows, sheet.delimiter)?);
    }
    Ok(columns)
}
