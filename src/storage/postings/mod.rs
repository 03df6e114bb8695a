//! The inverted index of a segment. It gives an upper bound on every row's score, never a score.
//!
//! Rows are partitioned into stripes. Within a stripe each count is rounded up to one of 15 levels,
//! and each bit has a dense column of levels or, if it is rare, a list of the rows that have it.

mod bound;
mod build;
mod check;
mod features;
mod layout;
mod levels;

pub(crate) use bound::{LevelGain, QueryTerms};
pub(super) use build::{should_build_postings, write_postings};
pub(super) use check::check_postings;
pub(crate) use features::{FeatureTable, compute_code_key};
pub(crate) use layout::{RowKind, Stripe};
pub(crate) use levels::FRACTION_STEPS;
