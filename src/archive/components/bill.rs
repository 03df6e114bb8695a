//! The bill of materials of an assembly.

use std::path::Path;

use rayon::prelude::*;

use super::upgrade::ComponentUpgrade;
use crate::archive::handle::Archive;
use crate::archive::lookup::find_model;
use crate::components::{Assembly, ComponentId, is_same_size, load_component_mesh, read_assembly};
use crate::database::StoredModel;
use crate::duplicates::{CopyFinder, QueryModel, Relation, TRANSFORMED_COPY_SCORE};
use crate::error::{Error, Result};
use crate::fork::run_fork_safe;
use crate::models::meshes::{MESH_BLOB, get_metres_per_unit};
use crate::models::metadata::{compute_size, list_missing_parts};
use crate::search::Search;

/// What [`Archive::list_components`] returns.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct BillOfMaterials {
    /// One for each distinct part, the most frequent first. Empty if the model is a single part.
    pub rows: Vec<ComponentRow>,
    /// The name of each referenced part that could not be read, and the cause.
    pub missing_parts: Vec<String>,
}

/// A distinct part of an assembly. A mirror image or another size is another part.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ComponentRow {
    /// The path of names of its first instance.
    pub component: String,
    /// The number of its instances.
    pub instance_count: usize,
    /// Its diameter, in the assembly's coordinates.
    pub size: f64,
    /// The surface area of one instance.
    pub area: f64,
    /// The keys of the other models that are this part: verified copies of its size and handedness.
    pub matching_files: Vec<String>,
    pub(crate) id: ComponentId,
    /// The factor by which its instances enlarge the component `id`.
    pub(crate) scale: f64,
}

impl Archive {
    /// Returns the distinct parts of the model `name`, which is a key or a path to its file.
    ///
    /// ```no_run
    /// let archive = shapedb::Archive::open("parts.shapedb")?;
    /// for row in archive.list_components("gearbox.step")?.rows {
    ///     println!("{} x {}", row.instance_count, row.component);
    /// }
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn list_components(&self, name: impl AsRef<Path>) -> Result<BillOfMaterials> {
        let snapshot = self.snapshot()?;
        let model = find_model(&snapshot, name.as_ref())?;
        check_examined(&model)?;
        let assembly = read_assembly(&model)?.unwrap_or_default();
        let proportions = &self.proportion_cache.get_or_build(&snapshot)?;
        let search = &Search { min_score: TRANSFORMED_COPY_SCORE, ..Search::from(snapshot.len()) };
        let finder = CopyFinder { snapshot: &snapshot, proportions, search };
        let part_indices = (0..assembly.parts.len()).into_par_iter().with_max_len(1);
        let rows = part_indices.map(|index| list_part_rows(&finder, &model, &assembly, index));
        let mut rows = run_fork_safe(|| rows.collect::<Result<Vec<_>>>())?.concat();
        rows.sort_by_key(|row| std::cmp::Reverse(row.instance_count));
        Ok(BillOfMaterials { rows, missing_parts: list_missing_parts(model.attributes()) })
    }
}

fn check_examined(model: &StoredModel) -> Result<()> {
    let cause = if ComponentUpgrade::lacks_components(model) {
        "was indexed by an earlier release; `shapedb upgrade` adds its components"
    } else if model.get_blob_size(MESH_BLOB).is_none() {
        "is stored without its mesh, and so without components"
    } else {
        return Ok(());
    };
    Err(Error::invalid("model", format!("{:?} {cause}", model.key())))
}

/// Returns a row for each size at which `assembly`, which is that of `model`, has one part.
fn list_part_rows(
    finder: &CopyFinder<'_>,
    model: &StoredModel,
    assembly: &Assembly,
    part_index: usize,
) -> Result<Vec<ComponentRow>> {
    let id = assembly.parts[part_index].id;
    let mesh = load_component_mesh(finder.snapshot, id)?.ok_or_else(|| {
        let key = model.key();
        Error::invalid(
            "model",
            format!("{key:?} was copied without its components; remove it and index it again"),
        )
    })?;
    let mesh = mesh.with_metres_per_unit(get_metres_per_unit(model.attributes()));
    let query = QueryModel::Mesh { mesh: &mesh, hash: None };
    let copies = finder.rank_copies_first(&query, Vec::new())?;
    let size = compute_size(&mesh);
    let area = mesh.area();
    let rows = assembly.count_by_scale(id).into_iter().map(|(first, instance_count)| {
        let scale = first.transform.scale;
        let matches = copies.iter().filter(|hit| {
            let copy = hit.copy.filter(|copy| copy.relation != Relation::Mirrored);
            hit.key != model.key() && copy.is_some_and(|copy| is_same_size(copy.scale / scale))
        });
        ComponentRow {
            component: assembly.format_name_path(first.node_index),
            instance_count,
            size: size * scale,
            area: area * scale * scale,
            matching_files: matches.map(|hit| hit.key.clone()).collect(),
            id,
            scale,
        }
    });
    Ok(rows.collect())
}
