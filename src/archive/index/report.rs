//! What an `index` run did.

use std::collections::BTreeMap;

use crate::archive::failure::Failure;

/// What [`Archive::index`](crate::Archive::index) did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct IndexReport {
    /// New models.
    pub added: usize,
    /// Models whose files had changed.
    pub updated: usize,
    /// Models whose files had not.
    pub unchanged: usize,
    /// Models whose files were moved or renamed. They keep their regions and attributes.
    pub moved: usize,
    /// Models pruned.
    pub removed: usize,
    /// The number of skipped entries of each kind: other file types, links, trash, excluded.
    pub skipped: BTreeMap<String, usize>,
    /// Files that cannot be used. An earlier version of one stays in the archive.
    pub failed: Vec<Failure>,
    /// Models that lack a channel that cannot describe them, or assemblies that lack a part.
    pub partial: Vec<Failure>,
    /// The number of models that new codebooks were trained on, if any were.
    pub trained_on: Option<usize>,
    /// The archive had outgrown its codebooks, so every score has shifted.
    pub retrained: bool,
    /// Why the archive keeps codebooks that it has outgrown.
    pub not_retrained: Option<String>,
    /// Directories that are empty or unreadable, and dangling links. Their models are not pruned.
    pub offline: Vec<Failure>,
    /// Models without a file of their own that stay because of their attributes or regions.
    pub kept: Vec<Failure>,
}

impl IndexReport {
    /// Returns the number of inputs that are in the archive now.
    pub fn indexed(&self) -> usize {
        self.added + self.updated + self.unchanged + self.moved
    }
}
