//! Presenting results: the text, JSON and CSV forms of a hit, thumbnails, and HTML reports.
//! The command and the Python package both use this module, so their output agrees.

mod details;
mod differences;
mod groups;
mod highlight;
mod hit_highlights;
mod hits;
mod html;
mod notes;
mod relation;
mod rows;
mod thumbnail;
mod viewpoint;

pub use details::{DetailFormatter, format_details, insert_details};
pub use differences::{render_comparison_fragment, render_comparison_page};
pub use groups::describe_group_member;
pub use hits::describe_hit;
pub use hits::{
    format_ball, format_hit_details, format_instance_lines, format_score, round_length,
};
pub use hits::{get_csv_columns, hit_to_csv_cells, hit_to_json};
pub use html::{HtmlReport, ReportItem};
pub use notes::format_upgrade_note;
pub use relation::{comparison_to_json, describe_comparison, describe_relation, format_comparison};
pub use rows::{render_cluster_row, render_group_row, render_search_row};
#[cfg(feature = "viewer")]
pub(crate) use {
    highlight::{Highlight, QuerySamples},
    hit_highlights::HitHighlights,
    thumbnail::get_focus,
    viewpoint::select_thumbnail_camera,
};
