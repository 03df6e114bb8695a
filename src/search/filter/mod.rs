//! Conditions on a model's attributes.

mod expression;
mod parse;
mod value_set;

pub use expression::{Comparison, Filter};
