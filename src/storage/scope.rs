//! Internal models: records that an application keeps for itself, apart from its users' models.

use std::ops::Range;

/// A model whose key starts with this is internal. See [`Scope`].
pub const INTERNAL_KEY_PREFIX: &str = "\0internal/";

/// The models that a snapshot counts, lists and searches. A lookup by key finds a model of any
/// scope, and an export, a backup or a merge copies all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// The models whose keys do not start with [`INTERNAL_KEY_PREFIX`].
    #[default]
    Public,
    /// The models whose keys do.
    Internal,
    /// Both.
    All,
}

impl Scope {
    /// `internal_rows` are those of the segment of `row`.
    #[inline]
    pub(super) fn includes_row(self, row: u32, internal_rows: &Range<u32>) -> bool {
        self == Self::All || internal_rows.contains(&row) == (self == Self::Internal)
    }
}
