//! The type of an attribute column, inferred from all its cells.

use std::collections::HashMap;

use super::dates::{DateOrder, normalize_date};
use super::numbers::{parse_accounting_number, parse_number};
use super::rows::Row;
use crate::codes::Value;

pub(super) struct Column<'a> {
    index: usize,
    pub name: &'a str,
    /// Set if at least half of the cells are numbers, and each number has one spelling.
    decimal_mark: Option<char>,
    /// Set if most cells are dates.
    date_order: Option<DateOrder>,
}

/// A cell that is not empty.
struct Cell<'a> {
    line_number: usize,
    text: &'a str,
}

impl<'a> Column<'a> {
    pub fn infer(
        index: usize,
        name: &'a str,
        rows: &[&Row],
        delimiter: u8,
    ) -> Result<Self, String> {
        let cells =
            rows.iter().map(|row| Cell { line_number: row.line_number, text: row.get_cell(index) });
        let cells: Vec<Cell> = cells.filter(|cell| !cell.text.is_empty()).collect();
        let decimal_mark = infer_decimal_mark(&cells, delimiter)?;
        let decimal_mark = decimal_mark.filter(|&mark| has_unique_spellings(&cells, mark));
        let date_order = infer_date_order(&cells)?;
        Ok(Self { index, name, decimal_mark, date_order })
    }

    /// Returns `None` for an empty cell. A cell that is not of the column's type stays text.
    pub fn read_value(&self, row: &Row) -> Option<Value> {
        let cell = Some(row.get_cell(self.index)).filter(|cell| !cell.is_empty())?;
        let date = self.date_order.and_then(|order| normalize_date(cell, order));
        // `(1)` is a negative number only among other numbers, so it is no evidence for the type.
        let number = self.decimal_mark.and_then(|mark| {
            parse_number(cell, mark).or_else(|| parse_accounting_number(cell, mark))
        });
        Some(date.map(Value::from).or(number.map(Value::from)).unwrap_or_else(|| cell.into()))
    }
}

/// How the cells of a column parse under two competing conventions.
#[derive(Default)]
struct Evidence<'a> {
    /// The number of cells that are valid under each convention.
    valid_counts: [usize; 2],
    /// For each convention, the first cell that is valid under it alone.
    exclusive_cells: [Option<&'a Cell<'a>>; 2],
    /// The first cell that is valid under both, with different values.
    ambiguous_cell: Option<&'a Cell<'a>>,
}

impl<'a> Evidence<'a> {
    fn collect<T: PartialEq>(cells: &'a [Cell], parse: impl Fn(&str) -> [Option<T>; 2]) -> Self {
        let mut evidence = Self::default();
        for cell in cells {
            let values = parse(cell.text);
            for (count, value) in evidence.valid_counts.iter_mut().zip(&values) {
                *count += usize::from(value.is_some());
            }
            let first_cell = match values {
                [Some(_), None] => &mut evidence.exclusive_cells[0],
                [None, Some(_)] => &mut evidence.exclusive_cells[1],
                [Some(first), Some(second)] if first != second => &mut evidence.ambiguous_cell,
                _ => continue,
            };
            first_cell.get_or_insert(cell);
        }
        evidence
    }
}

fn infer_decimal_mark(cells: &[Cell], delimiter: u8) -> Result<Option<char>, String> {
    let evidence = Evidence::collect(cells, |text| ['.', ','].map(|mark| parse_number(text, mark)));
    let [point_count, comma_count] = evidence.valid_counts;
    // A few cells such as "n/a" leave the others numbers; a few numbers among names are names.
    if 2 * point_count.max(comma_count) < cells.len() {
        return Ok(None);
    }
    // Where both marks fit, a comma between cells means a point in numbers.
    if let Some(Cell { line_number, text }) = evidence.ambiguous_cell
        && point_count == comma_count
        && delimiter != b','
    {
        return Err(format!(
            "line {line_number}: {text:?} may hold a decimal or a thousands mark; format the column without thousands marks and with other than three decimals"
        ));
    }
    Ok(Some(if comma_count > point_count { ',' } else { '.' }))
}

/// Returns false if different cells parse to one number, as the revisions `1.1` and `1.10` do.
fn has_unique_spellings(cells: &[Cell], decimal_mark: char) -> bool {
    let mut spellings = HashMap::new();
    cells.iter().all(|cell| {
        parse_number(cell.text, decimal_mark).is_none_or(|number| {
            *spellings.entry(number.to_bits()).or_insert(cell.text) == cell.text
        })
    })
}

fn infer_date_order(cells: &[Cell]) -> Result<Option<DateOrder>, String> {
    const ORDERS: [DateOrder; 2] = [DateOrder::DayFirst, DateOrder::MonthFirst];
    let evidence = Evidence::collect(cells, |text| ORDERS.map(|order| normalize_date(text, order)));
    let [day_first_count, month_first_count] = evidence.valid_counts;
    if 2 * day_first_count.max(month_first_count) <= cells.len() {
        return Ok(None);
    }
    match (evidence.exclusive_cells, evidence.ambiguous_cell) {
        ([Some(day_first), Some(month_first)], _) => Err(format!(
            "line {}: {:?} starts with its day, but {:?} in line {} with its month; format dates as 2024-01-31",
            day_first.line_number, day_first.text, month_first.text, month_first.line_number
        )),
        ([None, None], Some(Cell { line_number, text })) => Err(format!(
            "line {line_number}: {text:?} may start with its day or its month; format dates as 2024-01-31"
        )),
        ([None, Some(_)], _) => Ok(Some(DateOrder::MonthFirst)),
        _ => Ok(Some(DateOrder::DayFirst)),
    }
}
