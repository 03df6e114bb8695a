//! The meaning of column names.

/// Words that qualify a coordinate's name without changing its meaning, longest spelling first.
const QUALIFIERS: [&str; 12] = [
    "coordinates",
    "coordinate",
    "coords",
    "coord",
    "position",
    "pos",
    "location",
    "cartesian",
    "vertex",
    "points",
    "point",
    "utm",
];
const UNITS: [&str; 18] = [
    "m", "mm", "cm", "km", "um", "µm", "μm", "in", "inch", "inches", "ft", "feet", "usft", "meter",
    "meters", "metre", "metres", "deg",
];
/// Words that name a vector other than the position, as in `normal_x`.
const OTHER_VECTORS: [&str; 14] = [
    "n",
    "normal",
    "normals",
    "norm",
    "dir",
    "direction",
    "vel",
    "velocity",
    "dev",
    "deviation",
    "error",
    "sigma",
    "std",
    "rotation",
];
const IDENTIFIERS: [&str; 22] = [
    "id",
    "index",
    "idx",
    "i",
    "n",
    "no",
    "nr",
    "num",
    "number",
    "p",
    "pid",
    "pnt",
    "point",
    "pt",
    "punkt",
    "name",
    "label",
    "node",
    "row",
    "station",
    "time",
    "timestamp",
];

/// Words that name a measured property of a point, and never a coordinate.
const PROPERTIES: [&str; 12] = [
    "intensity",
    "reflectance",
    "time",
    "timestamp",
    "laser",
    "ring",
    "range",
    "red",
    "green",
    "blue",
    "classification",
    "temperature",
];
const ANGLES: [&str; 6] = ["longitude", "lon", "lng", "latitude", "lat", "deg"];

/// How surely a name denotes an axis, from most to least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confidence {
    /// `x`, `PosX`, `x (mm)`.
    Cartesian,
    /// `Easting`.
    Survey,
    /// `E` or `north`, which can also mean other things.
    Abbreviated,
    /// `x` as one word of a longer name.
    Partial,
}

#[derive(Clone, Copy)]
pub struct AxisColumn {
    pub index: usize,
    pub confidence: Confidence,
}

/// Splits a name into lower-case words, without the unit that may follow in brackets.
fn split_words(name: &str) -> Vec<String> {
    let name = name.split(['(', '[', '\u{ff08}']).next().unwrap_or_default();
    let words = name.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// Returns the axis that a column name denotes.
fn parse_axis_name(name: &str) -> Option<(usize, Confidence)> {
    let mut words = split_words(name);
    if words.len() > 1 {
        words.retain(|word| !UNITS.contains(&word.as_str()));
    }
    let joined = words.concat();
    // ParaView numbers the axes.
    let axis_number = joined.strip_prefix("points").map(|rest| rest.trim_start_matches("xyz"));
    if let Some(axis) = ["0", "1", "2"].iter().position(|number| Some(*number) == axis_number) {
        return Some((axis, Confidence::Cartesian));
    }
    let stem = QUALIFIERS.iter().fold(joined.as_str(), |stem, qualifier| {
        stem.strip_prefix(qualifier).or_else(|| stem.strip_suffix(qualifier)).unwrap_or(stem)
    });
    // A unit may follow the axis without a separator, as in `Xmm`. `Xin` is rather an input.
    let has_unit_suffix = matches!(stem.get(1..), Some("m" | "mm" | "cm" | "ft"));
    let stem = if has_unit_suffix && stem.starts_with(['x', 'y', 'z']) { &stem[..1] } else { stem };
    Some(match stem {
        "x" => (0, Confidence::Cartesian),
        "y" => (1, Confidence::Cartesian),
        "z" => (2, Confidence::Cartesian),
        "easting" | "eastings" | "rechtswert" | "longitude" | "lon" => (0, Confidence::Survey),
        "northing" | "northings" | "hochwert" | "latitude" | "lat" => (1, Confidence::Survey),
        "elevation" | "elev" | "height" | "altitude" | "höhe" | "hoehe" => (2, Confidence::Survey),
        "e" | "east" | "ost" | "long" | "lng" => (0, Confidence::Abbreviated),
        "n" | "north" | "nord" => (1, Confidence::Abbreviated),
        "h" | "el" | "alt" | "rl" | "level" | "up" | "depth" => (2, Confidence::Abbreviated),
        _ if words.iter().any(|word| OTHER_VECTORS.contains(&word.as_str())) => return None,
        _ => {
            let axis = words.iter().find_map(|word| {
                match word.trim_end_matches(|character: char| character.is_ascii_digit()) {
                    "x" | "easting" => Some(0),
                    "y" | "northing" => Some(1),
                    "z" | "elevation" | "height" => Some(2),
                    _ => None,
                }
            });
            (axis?, Confidence::Partial)
        }
    })
}

/// Finds the column that `names` assigns to each of x, y and z.
pub fn find_axis_columns(names: &[impl AsRef<str>]) -> [Option<AxisColumn>; 3] {
    let mut columns: [Option<AxisColumn>; 3] = [None; 3];
    for (index, name) in names.iter().enumerate() {
        if let Some((axis, confidence)) = parse_axis_name(name.as_ref())
            && columns[axis].is_none_or(|best| confidence < best.confidence)
        {
            columns[axis] = Some(AxisColumn { index, confidence });
        }
    }
    columns
}

/// Whether a column name denotes a point's number or label. Data frames leave that name empty.
pub fn is_identifier_name(name: &str) -> bool {
    split_words(name).iter().all(|word| {
        let suffix = word.strip_prefix("point").filter(|suffix| !suffix.is_empty());
        IDENTIFIERS.contains(&suffix.unwrap_or(word))
    })
}

/// Returns why the columns called `names` cannot be Cartesian coordinates in one unit, if so.
pub fn find_coordinate_conflict(names: [&str; 3]) -> Option<String> {
    let find_word = |name: &str, vocabulary: &[&str]| {
        let words = name.split(|character: char| !character.is_alphanumeric());
        words.map(str::to_lowercase).find(|word| vocabulary.contains(&word.as_str()))
    };
    if let Some(name) = names.iter().find(|name| find_word(name, &ANGLES).is_some()) {
        return Some(format!(
            "column {name:?} holds an angle, not a length; project the points to a grid such as UTM"
        ));
    }
    let is_property =
        |name: &&&str| parse_axis_name(name).is_none() && find_word(name, &PROPERTIES).is_some();
    if let Some(name) = names.iter().find(is_property) {
        return Some(format!(
            "column {name:?} is not a coordinate; name the coordinate columns x, y and z"
        ));
    }
    let units: Vec<_> = names.iter().filter_map(|name| find_word(name, &UNITS)).collect();
    let has_mixed_units = units.iter().any(|unit| *unit != units[0]);
    has_mixed_units.then(|| format!("columns {names:?} have different units; convert them to one"))
}

/// Whether a cell holds only a unit, such as `mm` or `[m]`, or a dash in place of one.
pub fn is_unit(cell: &str) -> bool {
    let unit = cell.trim_matches(['(', ')', '[', ']']).to_lowercase();
    unit == "-" || UNITS.contains(&unit.as_str())
}
