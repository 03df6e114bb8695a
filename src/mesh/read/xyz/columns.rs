//! Which columns hold the coordinates.

use super::header::{self, AxisColumn, Confidence};
use crate::mesh::read::table::{Row, Table, WHITESPACE};
use crate::mesh::read::text;

/// Parses a coordinate, which an inline comment may follow.
pub fn parse_number(cell: &str) -> Option<f64> {
    text::parse_number(cell.as_bytes()).or_else(|| {
        let before_comment = cell.split('#').next()?.trim_end();
        text::parse_number(before_comment.replace('\u{2212}', "-").as_bytes())
    })
}

/// Returns the cells at `indices`. A missing cell is empty.
#[inline]
pub fn select_cells<'a>(row: &'a Row, indices: [usize; 3]) -> [&'a str; 3] {
    let mut selected = [""; 3];
    let [x_index, y_index, z_index] = indices;
    for (index, cell) in row.cells().enumerate() {
        if index == x_index {
            selected[0] = cell;
        } else if index == y_index {
            selected[1] = cell;
        } else if index == z_index {
            selected[2] = cell;
        }
        if index >= x_index && index >= y_index && index >= z_index {
            break;
        }
    }
    selected
}

/// Whether the values on `axis` look like point numbers: distinct integers that either ascend or
/// stand beside fractional coordinates.
pub fn is_point_number(points: &[[f64; 3]], axis: usize) -> bool {
    if points.len() < 3 || points.iter().any(|point| point[axis].fract() != 0.0) {
        return false;
    }
    let values: Vec<f64> = points.iter().map(|point| point[axis]).collect();
    let has_fractions = points.as_flattened().iter().any(|value| value.fract().abs() > 0.0);
    (has_fractions || values.is_sorted()) && are_distinct_integers(values)
}

fn are_distinct_integers(mut values: Vec<f64>) -> bool {
    values.sort_unstable_by(f64::total_cmp);
    values.iter().all(|value| value.fract() == 0.0) && values.is_sorted_by(|a, b| a < b)
}

/// The numbers in each column of the leading data rows.
pub struct Sample {
    columns: Vec<Vec<f64>>,
    /// The columns in which most rows have a number.
    pub numeric_indices: Vec<usize>,
    /// The median number of cells in a row, without trailing empty cells and inline comments.
    width: usize,
}

impl Sample {
    pub fn new(rows: &[&Row]) -> Self {
        let mut columns: Vec<Vec<f64>> = Vec::new();
        let mut widths = Vec::new();
        for row in rows {
            let mut width = 0;
            for (index, cell) in row.cells().take_while(|cell| *cell != "#").enumerate() {
                if columns.len() == index {
                    columns.push(Vec::new());
                }
                columns[index].extend(parse_number(cell));
                width = if cell.is_empty() { width } else { index + 1 };
            }
            widths.push(width);
        }
        widths.sort_unstable();
        let is_numeric = |&index: &usize| 2 * columns[index].len() >= rows.len();
        let numeric_indices = (0..columns.len()).filter(is_numeric).collect();
        Self { columns, numeric_indices, width: widths.get(widths.len() / 2).copied().unwrap_or(0) }
    }

    /// Whether the rows look like a scanner's `row column x y z`: two integers, then three
    /// fractional values that are too large to end in components of a normal.
    fn starts_with_grid_indices(&self) -> bool {
        let Some(indices) = self.numeric_indices.first_chunk::<5>() else { return false };
        let columns = indices.map(|index| &self.columns[index]);
        let is_fractional = columns.map(|column| column.iter().any(|value| value.fract() != 0.0));
        is_fractional == [false, false, true, true, true]
            && columns[3..].iter().any(|column| column.iter().any(|value| value.abs() > 1.0))
    }

    fn is_numeric(&self, index: usize) -> bool {
        self.numeric_indices.binary_search(&index).is_ok()
    }
}

/// A row that may name the columns.
pub struct Header {
    names: Vec<String>,
    axes: [Option<AxisColumn>; 3],
    /// Whether name `i` belongs to column `i`. Otherwise only the order of the axes is known.
    is_aligned: bool,
}

impl Header {
    pub fn parse(table: &Table, row: &Row, sample: &Sample) -> Self {
        let source = row.source();
        // CloudCompare writes `//X,Y,Z`, and scripts write `# columns: x y z`.
        let names_source = match source.rsplit_once(": ") {
            _ if !row.is_comment() => None,
            Some((_, names)) => Some(names),
            None => Some(source.trim_start_matches(['#', '/', '%', ' '])),
        };
        let mut reader = names_source
            .map(|names| table.slice(row.range.end - names.len()..row.range.end).read_rows());
        let names_row = reader.as_mut().and_then(|reader| reader.read_row().ok()?).unwrap_or(row);
        let is_whitespace_delimited = table.delimiter == WHITESPACE;
        let mut names: Vec<String> = names_row.cells().map(str::to_owned).collect();
        names.retain(|name| !(is_whitespace_delimited && name.starts_with(['(', '['])));
        while names.pop_if(|name| name.is_empty()).is_some() {}

        let axes = header::find_axis_columns(&names);
        let has_unnamed_labels = !sample.is_numeric(0)
            && names.len() < sample.width
            && axes.iter().flatten().any(|axis| axis.index == 0);
        let has_multiword_names = is_whitespace_delimited && names.len() > sample.width;
        let is_aligned = names.len() == sample.width
            || !(row.is_comment() || has_unnamed_labels || has_multiword_names);
        Self { names, axes, is_aligned }
    }

    /// Whether it names all three axes, or x and y in a way that prose would not.
    pub fn names_axes(&self) -> bool {
        match self.axes {
            [Some(_), Some(_), Some(_)] => true,
            [Some(x), Some(y), None] => x.confidence.max(y.confidence) <= Confidence::Survey,
            _ => false,
        }
    }

    fn names_identifier(&self, index: usize) -> bool {
        (self.is_aligned || index == 0)
            && self.names.get(index).is_some_and(|name| header::is_identifier_name(name))
    }
}

pub struct Columns {
    /// The column indices of x, y and z.
    pub indices: [usize; 3],
    /// The axis whose column may instead hold point numbers, which only the whole file can show.
    pub unconfirmed_axis: Option<usize>,
}

impl Columns {
    /// Selects columns by name if `header` names the axes, and otherwise by position.
    pub fn select(header: Option<&Header>, sample: &Sample) -> Option<Self> {
        match header {
            Some(header) if header.is_aligned && header.names_axes() => {
                Self::select_by_name(header, sample)
            }
            _ => Self::select_by_position(header, sample),
        }
    }

    /// Returns why the selected columns may not be the coordinates, if there is a reason.
    pub fn find_conflict(&self, header: Option<&Header>, sample: &Sample) -> Option<String> {
        let uses_first_column = self.indices.contains(&sample.numeric_indices[0]);
        if !header.is_some_and(Header::names_axes)
            && uses_first_column
            && sample.starts_with_grid_indices()
        {
            let cause = "the first two columns hold whole numbers, so they may be a row and a \
                column; add a header row that names every column, such as \"row column x y z\"";
            return Some(cause.to_owned());
        }
        let header =
            header.filter(|header| header.is_aligned && header.names.len() >= sample.width)?;
        let [x, y, z] = self.indices.map(|index| header.names.get(index).map(String::as_str));
        header::find_coordinate_conflict([x?, y?, z?])
    }

    fn select_by_name(header: &Header, sample: &Sample) -> Option<Self> {
        let [x, y, z] = header.axes.map(|axis| axis.map(|axis| axis.index));
        let last_named = x?.max(y?);
        let mut unnamed = sample.numeric_indices.iter().copied();
        let z = z.or_else(|| unnamed.find(|&i| i > last_named && !header.names_identifier(i)));
        let indices = [x?, y?, z?];
        // R omits the name of its column of row numbers.
        let may_omit_first_name = header.names.len() + 1 == sample.width;
        let first_axis = indices.iter().position(|&index| index == 0);
        Some(Self { indices, unconfirmed_axis: first_axis.filter(|_| may_omit_first_name) })
    }

    fn select_by_position(header: Option<&Header>, sample: &Sample) -> Option<Self> {
        let mut candidates = &sample.numeric_indices[..];
        while let [first, rest @ ..] = candidates
            && rest.len() >= 3
            && header.is_some_and(|header| header.names_identifier(*first))
            && are_distinct_integers(sample.columns[*first].clone())
        {
            candidates = rest;
        }
        let positions: [usize; 3] = *candidates.first_chunk()?;
        let mut axis_order = [0, 1, 2];
        if let Some(Header { axes: [Some(x), Some(y), Some(z)], .. }) = header {
            axis_order.sort_by_key(|&axis| [x, y, z][axis].index);
        }
        let mut indices = [0; 3];
        for (axis, position) in axis_order.into_iter().zip(positions) {
            indices[axis] = position;
        }
        Some(Self { indices, unconfirmed_axis: (candidates.len() > 3).then_some(axis_order[0]) })
    }
}
