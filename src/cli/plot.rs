//! The precision-recall plot, as SVG.

use crate::evaluation::{Evaluation, RetrievalMetrics};

// The plotting area, in pixels of the 570 x 440 image.
const LEFT: f64 = 60.0;
const TOP: f64 = 44.0;
const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 340.0;
const GRID_INTERVAL_COUNT: u32 = 5;

const HEADER: &str = r#"<svg xmlns="http://www.w3.org/2000/svg" width="570" height="440" viewBox="0 0 570 440" font-family="sans-serif" font-size="13" text-anchor="middle">
<rect width="570" height="440" fill="white"/>
"#;
const FOOTER: &str = r#"<text x="300" y="426">Recall</text>
<text transform="translate(20 214) rotate(-90)">Precision</text></svg>
"#;
const CLASS_CURVE_STYLE: &str = r#"stroke="slategray" stroke-opacity="0.2""#;
const OVERALL_CURVE_STYLE: &str = r#"stroke="mediumblue" stroke-width="3""#;

/// Renders the overall curve over a faint one for each class. No text in the plot comes from the
/// user, so nothing needs escaping.
pub fn render_precision_recall_plot(evaluation: &Evaluation) -> String {
    let mut svg = HEADER.to_owned();
    for index in 0..=GRID_INTERVAL_COUNT {
        svg += &render_grid_lines(f64::from(index) / f64::from(GRID_INTERVAL_COUNT));
    }
    for measures in evaluation.by_class.values() {
        svg += &render_curve(measures, CLASS_CURVE_STYLE);
    }
    svg += &render_curve(&evaluation.overall, OVERALL_CURVE_STYLE);
    let title = format!(
        "MAP {:.1} over {} queries; each class in grey",
        100.0 * evaluation.overall.map,
        evaluation.overall.queries
    );
    svg += &format!("<text x=\"300\" y=\"26\" font-size=\"15\">{title}</text>\n");
    svg + FOOTER
}

/// Renders the vertical and the horizontal line at `value`, with their axis labels.
fn render_grid_lines(value: f64) -> String {
    let x = recall_to_x(value);
    let y = precision_to_y(value);
    let bottom = TOP + HEIGHT;
    format!(
        r#"<path d="M{x:.1} {TOP}v{HEIGHT}M{LEFT} {y:.1}h{WIDTH}" stroke="gainsboro"/>
<text x="{x:.1}" y="{bottom}" dy="18">{value}</text>
<text x="{LEFT}" y="{y:.1}" dx="-8" dy="4" text-anchor="end">{value}</text>
"#
    )
}

fn render_curve(measures: &RetrievalMetrics, style: &str) -> String {
    let mut points = String::new();
    for (level, &precision) in (1..).zip(&measures.precision) {
        let recall = f64::from(level) / measures.precision.len() as f64;
        points += &format!("{:.1},{:.1} ", recall_to_x(recall), precision_to_y(precision));
    }
    format!("<polyline fill=\"none\" {style} points=\"{points}\"/>\n")
}

fn recall_to_x(recall: f64) -> f64 {
    LEFT + WIDTH * recall
}

fn precision_to_y(precision: f64) -> f64 {
    TOP + HEIGHT * (1.0 - precision)
}
