//! The models that a search considers.

use super::index_layout::PartIndex;
use crate::error::Result;
use crate::mesh::Mesh;

/// The hosts that are looked for beyond the requested hits, since the caller rejects or merges some.
const SPARE_HOST_COUNT: usize = 32;

/// Loads the mesh of the model with an index, or returns `None` if it is not available.
pub(super) type MeshLoader<'a> = dyn Fn(usize) -> Result<Option<Mesh>> + Sync + 'a;

/// Returns up to a number of models that resemble the model with an index, each with its score.
pub(super) type RelatedModelFinder<'a> =
    dyn Fn(usize, usize) -> Result<Vec<(usize, f64)>> + Sync + 'a;

#[derive(Clone, Copy)]
pub(super) struct LibraryModel<'a> {
    pub index: PartIndex<'a>,
    /// The length of one unit of the query's coordinates, in the model's.
    pub unit_ratio: f64,
    /// A component of an assembly can be placed, but is not a similar hit.
    pub is_component: bool,
}

/// The models, and the options that apply to all of them.
#[derive(Clone, Copy)]
pub(super) struct Library<'a> {
    pub models: &'a [LibraryModel<'a>],
    pub load_mesh: &'a MeshLoader<'a>,
    pub find_related: &'a RelatedModelFinder<'a>,
    /// Whether the query has the size that it has in the models.
    pub same_scale: bool,
    /// The number of hits that the caller asks for.
    pub max_hit_count: usize,
}

impl Library<'_> {
    /// Returns the number of hosts after which a search may stop.
    pub fn get_max_host_count(&self) -> usize {
        self.max_hit_count.saturating_add(SPARE_HOST_COUNT)
    }
}
