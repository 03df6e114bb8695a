//! The components of an archive's assemblies: storing them, listing them and searching them.

mod bill;
mod encoder;
mod part_hits;
mod similar;
mod upgrade;
mod writer;

pub use bill::{BillOfMaterials, ComponentRow};
pub(super) use part_hits::search_part_with_components;
pub use similar::ComponentMatch;
pub(super) use similar::search_similar_components;
pub(super) use upgrade::ComponentUpgrade;
pub(super) use writer::{
    ComponentWriter, remove_unused_components, write_assembly, write_single_part,
};
