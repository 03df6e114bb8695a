//! Following files that were moved or renamed.
//!
//! A *source* is a model whose file may have left its path. A *target* is a scanned file. They are
//! paired only on evidence that singles out one of each.

mod apply;
mod candidates;
mod directory_moves;
mod matching;
mod unresolved;

pub(super) use apply::apply_moves;
pub(super) use candidates::{Candidates, SourceKind};
pub(super) use matching::{Matching, match_moves};
pub(super) use unresolved::find_unresolved_sources;
