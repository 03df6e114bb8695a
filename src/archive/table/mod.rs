//! Tables that say something about each model, as spreadsheets save them.

mod attributes;
mod classes;
mod columns;
mod dates;
mod layout;
mod names;
mod numbers;
mod rows;

pub use attributes::AttributeReport;
pub(super) use classes::read_labels;
pub(super) use names::Names;
pub(super) use rows::{Sheet, read_text, to_file_error};
