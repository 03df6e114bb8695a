//! Comparing two files or stored models.

use super::handle::Archive;
use super::query::{LoadedModel, Query};
use crate::duplicates::{MeshComparison, Relation, compare_meshes};
use crate::error::Result;

impl LoadedModel {
    /// [`compare_meshes`] with this model as A. Files with the same bytes are
    /// [`Relation::Identical`].
    pub fn compare(&self, b: &Self) -> Result<MeshComparison> {
        let mut comparison = compare_meshes(&self.mesh, &b.mesh)?;
        if self.file_hash.is_some() && self.file_hash == b.file_hash {
            comparison.relation = Relation::Identical;
        }
        Ok(comparison)
    }
}

impl Archive {
    /// Aligns `a` with `b` on the surface that they share, and measures how they differ. Each is a
    /// file, a mesh or a stored model, or a region of one.
    ///
    /// ```no_run
    /// use shapedb::archive::{Archive, Query};
    ///
    /// let archive = Archive::open("parts.shapedb")?;
    /// let original = Query::stored("models/bracket.stl");
    /// let comparison = archive.compare(&original, &Query::file("bracket-b.stl")?)?;
    /// println!("{}", comparison.relation.name());
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn compare(&self, a: &Query, b: &Query) -> Result<MeshComparison> {
        let snapshot = self.snapshot()?;
        a.load(Some(&snapshot))?.compare(&b.load(Some(&snapshot))?)
    }
}
