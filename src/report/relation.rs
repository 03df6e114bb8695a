//! The relation of two models in words, and the text and JSON forms of a comparison.

use serde_json::{Value, json};

use crate::duplicates::{MeshComparison, Relation};
use crate::duplicates::{find_unit_mismatch, format_deviation};
use crate::models::metadata::round_significant;

/// Describes a relation in words. `scale` is the model's size over that of the other.
///
/// ```
/// use shapedb::archive::Relation;
/// use shapedb::report::describe_relation;
///
/// assert_eq!(describe_relation(Relation::Scaled, 25.4, 0.0), "same shape, x25.4: inches?");
/// assert_eq!(describe_relation(Relation::NearCopy, 1.0, 2.004), "near copy within 2");
/// ```
pub fn describe_relation(relation: Relation, scale: f64, max_deviation: f64) -> String {
    let words = match relation {
        Relation::Identical => return "identical file".to_owned(),
        Relation::Unrelated => return "unrelated".to_owned(),
        Relation::SameShape | Relation::Scaled => "same shape",
        Relation::Mirrored => "mirror image",
        Relation::NearCopy => "near copy",
        Relation::Overlapping => "partly the same surface,",
    };
    let mut text = format!("{words}{}", format_deviation(max_deviation));
    let rounded_scale = round_significant(scale, 4);
    if rounded_scale != 1.0 && relation != Relation::SameShape {
        text += &format!(", x{rounded_scale}");
        text.extend(find_unit_mismatch(scale).map(|unit| format!(": {unit}?")));
    }
    text
}

/// Describes what B is to A in words.
pub fn describe_comparison(comparison: &MeshComparison) -> String {
    let Some(difference) = &comparison.difference else {
        return describe_relation(comparison.relation, 1.0, 0.0);
    };
    let text = describe_relation(comparison.relation, difference.scale, difference.max_deviation);
    let is_mirrored = difference.mirrored && comparison.relation != Relation::Mirrored;
    if is_mirrored { format!("mirrored {text}") } else { text }
}

/// Returns the lines of text that `shapedb compare` prints.
pub fn format_comparison(comparison: &MeshComparison) -> Vec<String> {
    let mut lines = vec![describe_comparison(comparison)];
    let Some(difference) = &comparison.difference else {
        lines.push("no pose was found in which the two share much of their surface".to_owned());
        return lines;
    };
    let figures = [
        ("largest deviation", difference.max_deviation),
        ("RMS deviation", difference.rms_deviation),
        ("added area", difference.added_area),
        ("removed area", difference.removed_area),
    ];
    lines.extend(figures.map(|(name, value)| format!("{name:19}{}", round_significant(value, 3))));
    // Rounded down, so that only equal surfaces read as 100%.
    let percentage = (1000.0 * difference.shared_fraction).floor() / 10.0;
    lines.push(format!("{:19}{percentage}%", "shared area"));
    for (label, row) in ["transform, A to B", "", ""].into_iter().zip(difference.transform) {
        // Adding zero turns -0.0 into 0.0.
        let cells = row.map(|value| (value * 1e6).round() / 1e6 + 0.0);
        let [x, y, z, translation] = cells;
        lines.push(format!("{label:19}{x:<10} {y:<10} {z:<10} {translation}"));
    }
    lines
}

/// Returns the JSON object that `shapedb compare` prints. The figures of unrelated models are null.
pub fn comparison_to_json(comparison: &MeshComparison) -> Value {
    let difference = comparison.difference.as_ref();
    json!({
        "relation": comparison.relation.name(),
        "description": describe_comparison(comparison),
        "transform": difference.map(|difference| difference.transform),
        "scale": difference.map(|difference| difference.scale),
        "mirrored": difference.map(|difference| difference.mirrored),
        "max_deviation": difference.map(|difference| difference.max_deviation),
        "rms_deviation": difference.map(|difference| difference.rms_deviation),
        "added_area": difference.map(|difference| difference.added_area),
        "removed_area": difference.map(|difference| difference.removed_area),
        "shared_fraction": difference.map(|difference| difference.shared_fraction),
    })
}
