//! The components of assemblies. `docs/assemblies.md` describes the method.
//!
//! `extraction` turns a model file's geometry into an `assembly`: distinct parts and their
//! instances. A `catalog` matches those parts with the components that are stored already, as the
//! internal models of `store`. `where_used` finds a whole part among them.

mod assembly;
mod bodies;
mod catalog;
mod extraction;
mod groups;
mod partition;
mod patches;
mod radial_profile;
mod record;
mod solid;
mod store;
mod variants;
mod where_used;

pub(crate) use assembly::{Assembly, ComponentId, Occurrence};
pub(crate) use catalog::{Catalog, CatalogEntry};
pub(crate) use extraction::{ExtractedAssembly, extract_assembly};
pub(crate) use record::BLOB_NAMES;
pub(crate) use store::{
    HAS_PART_INDEX, INSTANCE_COUNT, IS_COMPONENT, StoredAssembly, list_assemblies,
    list_unused_components, load_component_mesh, read_assembly,
};
pub(crate) use variants::VariantTest;
pub(crate) use where_used::{
    WholePartQuery, compute_bounding_ball, create_placement, is_same_size,
};
