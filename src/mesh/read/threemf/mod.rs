//! The 3D Manufacturing Format: everything in the build, in millimetres.

mod extensions;
mod model;
mod package;
mod slicers;
mod xml;

use std::collections::hash_map::{Entry, HashMap};

use model::{Model, Reference};
use package::{Package, normalize_part_name};

use super::error::ParseResult;
use super::graph::{Part, Placement, SceneGraph};
use super::soup::Soup;
use super::text;

/// The package part that lists the root model.
const RELATIONSHIPS_PART: &str = "_rels/.rels";
/// The conventional name of the root model, normalized.
const DEFAULT_ROOT_PART: &str = "3d/3dmodel.model";

/// Identifies an object. Each model document of a package has its own ids.
#[derive(Clone, PartialEq, Eq, Hash)]
struct ObjectKey {
    part_name: String,
    id: u32,
}

/// The objects that are reachable from the build, indexed in the order of their first reference.
#[derive(Default)]
struct ObjectIndex {
    keys: Vec<ObjectKey>,
    indices: HashMap<ObjectKey, usize>,
}

impl ObjectIndex {
    /// Converts the `references` of the document `source_part` to placements.
    fn resolve_references(
        &mut self,
        references: Vec<Reference>,
        source_part: &str,
    ) -> Vec<Placement> {
        let placements = references.into_iter().map(|reference| {
            let part_name = reference.part_name.unwrap_or_else(|| source_part.to_owned());
            let part_index = self.get_or_insert_index(ObjectKey { part_name, id: reference.id });
            Placement { part_index, transform: reference.transform }
        });
        placements.collect()
    }

    fn get_or_insert_index(&mut self, key: ObjectKey) -> usize {
        *self.indices.entry(key).or_insert_with_key(|key| {
            self.keys.push(key.clone());
            self.keys.len() - 1
        })
    }
}

pub fn parse(bytes: &[u8]) -> ParseResult<SceneGraph> {
    let mut package = Package::open(bytes)?;
    let root_part = find_root_part(&mut package)?;
    let Model { mut objects, build, unit } = Model::read(&mut package, &root_part, 1.0)?;
    if build.is_empty() {
        return Err("the build is empty, as in a sliced file that holds only G-code".into());
    }
    slicers::mark_helper_volumes(&mut package, &mut objects)?;
    let mut object_index = ObjectIndex::default();
    let roots = object_index.resolve_references(build, &root_part);
    let mut documents = HashMap::from([(root_part, objects)]);
    let mut parts = Vec::new();
    let mut auxiliary_meshes = Vec::new();
    let mut has_helper_volumes = false;
    while let Some(ObjectKey { part_name, id }) = object_index.keys.get(parts.len()).cloned() {
        let objects = match documents.entry(part_name.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(Model::read(&mut package, &part_name, unit)?.objects)
            }
        };
        let mut object =
            objects.remove(&id).ok_or_else(|| format!("object {id} is not defined"))?;
        has_helper_volumes |= slicers::remove_helper_volumes(&mut object);
        if let Some(kind) = object.unsupported {
            return Err(format!(
                "object {id} is {kind}, which is not supported; export it as a mesh"
            ));
        }
        // 3MF has no point clouds.
        let mut soup = if object.soup.triangles.is_empty() { Soup::default() } else { object.soup };
        if object.is_auxiliary && !soup.triangles.is_empty() {
            auxiliary_meshes.push((parts.len(), std::mem::take(&mut soup)));
        }
        parts.push(Part {
            name: object.name,
            soup,
            sections: Vec::new(),
            children: object_index.resolve_references(object.components, &part_name),
        });
    }
    if parts.iter().all(|part| part.soup.triangles.is_empty()) {
        if has_helper_volumes && auxiliary_meshes.is_empty() {
            return Err("the build contains only slicer helper volumes, such as modifiers".into());
        }
        // A support structure that is saved alone is the model.
        for (part_index, soup) in auxiliary_meshes {
            parts[part_index].soup = soup;
        }
    }
    Ok(SceneGraph::new(parts, roots))
}

/// Returns the name of the model part that the package's relationships declare, or else the default.
fn find_root_part(package: &mut Package) -> ParseResult<String> {
    let mut root_part = None;
    if package.has_part(RELATIONSHIPS_PART) {
        package.visit_elements(RELATIONSHIPS_PART, |element, _| {
            if root_part.is_none()
                && element.get_attribute("Type").is_some_and(|uri| uri.ends_with("/3dmodel"))
            {
                root_part = element.get_attribute("Target").map(|uri| normalize_part_name(&uri));
            }
            Ok(true)
        })?;
    }
    let root_part = root_part.unwrap_or_else(|| DEFAULT_ROOT_PART.into());
    if !package.has_part(&root_part) {
        return Err(format!(
            "the archive has no 3D model at {}",
            text::quote(root_part.as_bytes())
        ));
    }
    Ok(root_part)
}
