//! Storing each distinct component once, and removing those that no assembly uses.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::encoder::ComponentEncoder;
use crate::archive::handle::Archive;
use crate::components::{Assembly, Catalog, CatalogEntry, ComponentId};
use crate::components::{ExtractedAssembly, INSTANCE_COUNT, list_unused_components};
use crate::database::{Database, Snapshot, Transaction};
use crate::error::Result;
use crate::fork::run_fork_safe;
use crate::geometry::Similarity;
use crate::mesh::Mesh;
use crate::models::meshes::load_mesh;

/// The components that each thread encodes before they are written, which bounds the memory.
const COMPONENTS_PER_THREAD: usize = 16;

/// Adds components to the transactions of one archive. Nothing is loaded before the first.
pub(in crate::archive) struct ComponentWriter {
    archive: Archive,
    encoder: Option<ComponentEncoder>,
    /// The catalog, and the generation of the base of the transaction that last used it.
    catalog: Option<(Catalog, u64)>,
    /// The result for each component of another archive that has been imported.
    imported_entries: HashMap<ComponentId, CatalogEntry>,
}

impl ComponentWriter {
    pub fn new(archive: &Archive) -> Self {
        Self {
            archive: archive.clone(),
            encoder: None,
            catalog: None,
            imported_entries: HashMap::new(),
        }
    }

    /// Stores the parts of `extracted` that the archive lacks, and returns assemblies that refer to
    /// stored components. The first occurrence of a shape, in the given order, is the one stored.
    pub fn add_assemblies(
        &mut self,
        transaction: &mut Transaction,
        extracted: Vec<ExtractedAssembly>,
        check_interruption: &(dyn Fn() -> Result<()> + Sync),
    ) -> Result<Vec<Assembly>> {
        let catalog = self.get_catalog(transaction.base_snapshot())?;
        let mut new_components = Vec::new();
        let mut assemblies = Vec::new();
        for ExtractedAssembly { mut assembly, meshes, metres_per_unit } in extracted {
            let mut replacements = Vec::new();
            for (part, mesh) in assembly.parts.iter().zip(meshes) {
                let entry = catalog.find_or_add(&mesh, part.form)?;
                if entry.is_new {
                    new_components.push((entry.part.id, mesh, metres_per_unit));
                }
                replacements.push((entry.part, entry.transform));
            }
            assembly.replace_parts(&replacements);
            assemblies.push(assembly);
        }
        if !new_components.is_empty() {
            self.store_components(transaction, &new_components, check_interruption)?;
        }
        Ok(assemblies)
    }

    /// Copies the components of `assembly` from `source`, except for shapes that the archive has, and
    /// returns the assembly as it refers to those. All calls must be for one transaction.
    pub fn import_assembly(
        &mut self,
        transaction: &mut Transaction,
        source: &Snapshot,
        mut assembly: Assembly,
    ) -> Result<Assembly> {
        let mut replacements = Vec::new();
        for &part in &assembly.parts {
            let key = part.id.to_key();
            if !self.imported_entries.contains_key(&part.id)
                && !transaction.contains(&key)?
                && let Some(component) = source.get(&key)?
            {
                let mesh = Arc::new(load_mesh(&component)?);
                let entry =
                    self.get_catalog(transaction.base_snapshot())?.find_or_add(&mesh, part.form)?;
                if entry.is_new {
                    transaction.copy(&component)?;
                }
                self.imported_entries.insert(part.id, entry);
            }
            let entry = self.imported_entries.get(&part.id);
            replacements.push(
                entry.map_or((part, Similarity::IDENTITY), |entry| (entry.part, entry.transform)),
            );
        }
        assembly.replace_parts(&replacements);
        Ok(assembly)
    }

    fn get_catalog(&mut self, base: &Snapshot) -> Result<&mut Catalog> {
        let catalog = match self.catalog.take() {
            Some((mut catalog, generation)) => {
                // Another writer may have removed components between two transactions.
                if generation != base.generation() {
                    catalog.set_snapshot(base);
                }
                catalog
            }
            None => Catalog::read(base)?,
        };
        Ok(&mut self.catalog.insert((catalog, base.generation())).0)
    }

    /// Each of `components` is an id, a mesh and its declared unit.
    fn store_components(
        &mut self,
        transaction: &mut Transaction,
        components: &[(ComponentId, Arc<Mesh>, Option<f64>)],
        check_interruption: &(dyn Fn() -> Result<()> + Sync),
    ) -> Result<()> {
        let encoder = match self.encoder.take() {
            Some(encoder) => encoder,
            None => ComponentEncoder::load(&self.archive, transaction.base_snapshot().channels())?,
        };
        let encoder = &*self.encoder.insert(encoder);
        log::debug!("encoding {} new components", components.len());
        for batch in components.chunks(COMPONENTS_PER_THREAD * rayon::current_num_threads()) {
            let models = batch.par_iter().with_max_len(1).map(|(_, mesh, metres_per_unit)| {
                check_interruption()?;
                encoder.build_model(&Mesh::clone(mesh).with_metres_per_unit(*metres_per_unit))
            });
            let models = run_fork_safe(|| models.collect::<Result<Vec<_>>>())?;
            for ((id, ..), model) in batch.iter().zip(models) {
                transaction.put(&id.to_key(), model)?;
            }
        }
        Ok(())
    }
}

/// Makes the model `key` the given `assembly`, whose components are stored.
pub(in crate::archive) fn write_assembly(
    transaction: &mut Transaction,
    key: &str,
    assembly: &Assembly,
) -> Result<()> {
    for (name, bytes) in assembly.to_blobs() {
        transaction.put_blob(key, name, &bytes)?;
    }
    transaction.update_attributes(key, |attributes| {
        attributes.insert(INSTANCE_COUNT.into(), (assembly.occurrences.len() as f64).into());
    })
}

/// Records that the model `key` has been examined, and is not an assembly.
pub(in crate::archive) fn write_single_part(
    transaction: &mut Transaction,
    key: &str,
) -> Result<()> {
    transaction.update_attributes(key, |attributes| {
        attributes.insert(INSTANCE_COUNT.into(), 0.0.into());
    })
}

/// Takes the writer's lock only if there is something to remove. An unused component is never
/// reported, so this can follow the commit that removed its last assembly.
pub(in crate::archive) fn remove_unused_components(database: &Database) -> Result<()> {
    if list_unused_components(&database.snapshot()?)?.is_empty() {
        return Ok(());
    }
    let mut transaction = database.write()?;
    for key in list_unused_components(transaction.base_snapshot())? {
        transaction.remove(&key)?;
    }
    transaction.commit()
}
