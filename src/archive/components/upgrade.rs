//! Finding the components of the models that an earlier release indexed.

use std::sync::{Arc, Mutex, PoisonError};

use super::writer::{ComponentWriter, write_assembly, write_single_part};
use crate::archive::handle::Archive;
use crate::components::{ExtractedAssembly, INSTANCE_COUNT, extract_assembly};
use crate::database::{StoredModel, Transaction};
use crate::error::Result;
use crate::mesh::{Format, ModelGeometry};
use crate::models::keys::key_to_path;
use crate::models::meshes::{MESH_BLOB, load_mesh, read_unchanged_file};
use crate::models::metadata::HASH;

/// Upgrades the models of one transaction.
#[derive(Clone)]
pub(in crate::archive) struct ComponentUpgrade {
    writer: Arc<Mutex<ComponentWriter>>,
}

impl ComponentUpgrade {
    pub fn new(archive: &Archive) -> Self {
        Self { writer: Arc::new(Mutex::new(ComponentWriter::new(archive))) }
    }

    /// A model that is stored without its mesh has no components either.
    pub fn lacks_components(model: &StoredModel) -> bool {
        !model.attributes().contains_key(INSTANCE_COUNT)
            && model.attributes().contains_key(HASH)
            && model.get_blob_size(MESH_BLOB).is_some()
    }

    /// Takes names and instances from the file if it is unchanged, and otherwise divides the stored
    /// mesh into its bodies.
    pub fn extract_components(model: &StoredModel) -> Result<Option<ExtractedAssembly>> {
        let has_structure =
            Format::from_path(&key_to_path(model.key())).is_some_and(Format::has_structure);
        let geometry = match has_structure.then(|| read_unchanged_file(model).ok()).flatten() {
            Some(geometry) => geometry,
            None => ModelGeometry::from(Arc::new(load_mesh(model)?)),
        };
        Ok(extract_assembly(&geometry).unwrap_or_else(|cause| {
            log::warn!("{} has no components: {cause}", model.key());
            None
        }))
    }

    pub fn write_components(
        &self,
        transaction: &mut Transaction,
        key: &str,
        extracted: Option<ExtractedAssembly>,
    ) -> Result<()> {
        let Some(extracted) = extracted else {
            return write_single_part(transaction, key);
        };
        let mut writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        let assemblies = writer.add_assemblies(transaction, vec![extracted], &|| Ok(()))?;
        write_assembly(transaction, key, &assemblies[0])
    }
}
