//! Assemblies and their components in a database. A component is an internal model, which any
//! number of assemblies refer to by its id.

use std::collections::HashSet;

use super::assembly::{Assembly, ComponentId};
use super::record::{INSTANCES_BLOB, SUMMARY_BLOB, Summary};
use crate::database::{Snapshot, StoredModel};
use crate::error::{Error, Result};
use crate::mesh::Mesh;
use crate::models::meshes::load_mesh;
use crate::search::{Comparison, Filter};
use crate::storage::Scope;

/// The attribute that holds a model's number of component instances. It is 0 for a single part, and
/// absent if the model has not been examined.
pub(crate) const INSTANCE_COUNT: &str = "_instance_count";
/// An attribute that only components have.
pub(crate) const IS_COMPONENT: &str = "_is_component";
/// An attribute of the components on which fragments are registered.
pub(crate) const HAS_PART_INDEX: &str = "_has_part_index";

/// A stored assembly whose instances have not been read.
pub(crate) struct StoredAssembly {
    pub model: StoredModel,
    pub summary: Summary,
}

impl StoredAssembly {
    /// Returns `None` if `model` is not an assembly.
    fn read(model: StoredModel) -> Result<Option<Self>> {
        let Some(bytes) = model.blob(SUMMARY_BLOB)? else { return Ok(None) };
        let summary = Summary::decode(&bytes).ok_or_else(|| create_decode_error(&model))?;
        Ok(Some(Self { model, summary }))
    }

    pub fn has_part(&self, id: ComponentId) -> bool {
        self.summary.parts.iter().any(|part| part.id == id)
    }

    pub fn read_instances(&self) -> Result<Assembly> {
        let bytes = self.model.blob(INSTANCES_BLOB)?.unwrap_or_default();
        Assembly::decode(&self.summary, &bytes).ok_or_else(|| create_decode_error(&self.model))
    }
}

fn create_decode_error(model: &StoredModel) -> Error {
    let key = model.key();
    Error::invalid("assembly", format!("the components of {key:?} are malformed; remove the model"))
}

/// Returns `None` if `model` is not an assembly.
pub(crate) fn read_assembly(model: &StoredModel) -> Result<Option<Assembly>> {
    StoredAssembly::read(model.clone())?.map(|stored| stored.read_instances()).transpose()
}

/// Returns the assemblies that `filter` admits, by key.
pub(crate) fn list_assemblies(
    snapshot: &Snapshot,
    filter: Option<&Filter>,
) -> Result<Vec<StoredAssembly>> {
    if snapshot.with_scope(Scope::Internal).is_empty() {
        return Ok(Vec::new());
    }
    let has_instances = Filter::compare(INSTANCE_COUNT, Comparison::GreaterOrEqual, 1.0);
    let filter = Filter::all([has_instances].into_iter().chain(filter.cloned()))?;
    let keys = snapshot.keys_where(Some(&filter))?.into_iter();
    keys.map(|key| StoredAssembly::read(snapshot.get_model(key)?))
        .filter_map(Result::transpose)
        .collect()
}

/// Returns the keys of the components that no assembly refers to.
pub(crate) fn list_unused_components(snapshot: &Snapshot) -> Result<Vec<String>> {
    let assemblies = list_assemblies(snapshot, None)?;
    let parts = assemblies.iter().flat_map(|assembly| &assembly.summary.parts);
    let used_ids: HashSet<_> = parts.map(|part| part.id).collect();
    let components = snapshot.with_scope(Scope::Internal);
    let mut keys = components.keys()?;
    keys.retain(|key| ComponentId::from_key(key).is_some_and(|id| !used_ids.contains(&id)));
    Ok(keys.into_iter().map(str::to_owned).collect())
}

/// Returns `None` if the component is absent, as after an assembly was copied without it.
pub(crate) fn load_component_mesh(snapshot: &Snapshot, id: ComponentId) -> Result<Option<Mesh>> {
    snapshot.get(&id.to_key())?.as_ref().map(load_mesh).transpose()
}
