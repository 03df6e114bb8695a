//! An assembly as an archive keeps it: distinct parts, and where each occurs.

use std::collections::{BTreeMap, HashMap};

use crate::duplicates::Form;
use crate::geometry::Similarity;
use crate::mesh::{Mesh, SceneNode, format_name_path};
use crate::storage::INTERNAL_KEY_PREFIX;

/// The hash of a component's mesh. Equal ids mean equal coordinates, in any archive.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, bytemuck::Pod, bytemuck::Zeroable,
)]
#[repr(transparent)]
pub(crate) struct ComponentId([u8; 16]);

/// Occurrences are counted together if their scales round to one multiple of this logarithm.
const SCALE_STEP: f64 = 2e-3;
const KEY_DIRECTORY: &str = "component/";

impl ComponentId {
    pub fn from_mesh(mesh: &Mesh) -> Self {
        let [x, y, z] = mesh.to_model([0.0; 3]);
        let mut hasher = blake3::Hasher::new();
        hasher.update(bytemuck::cast_slice(&[
            x,
            y,
            z,
            mesh.scale(),
            mesh.triangles().len() as f64,
        ]));
        hasher.update(bytemuck::cast_slice(mesh.local_vertices()));
        hasher.update(bytemuck::cast_slice(mesh.triangles()));
        let mut id = [0; 16];
        hasher.finalize_xof().fill(&mut id);
        Self(id)
    }

    /// Returns `None` if `key` is not that of a component.
    pub fn from_key(key: &str) -> Option<Self> {
        let digits = key.strip_prefix(INTERNAL_KEY_PREFIX)?.strip_prefix(KEY_DIRECTORY)?;
        Some(Self(u128::from_str_radix(digits, 16).ok()?.to_be_bytes()))
    }

    /// Returns the key of the component's internal model.
    pub fn to_key(self) -> String {
        format!("{INTERNAL_KEY_PREFIX}{KEY_DIRECTORY}{:032x}", u128::from_be_bytes(self.0))
    }
}

/// A distinct shape of an assembly.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub id: ComponentId,
    pub form: Form,
}

/// One instance of a part.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Occurrence {
    pub node_index: usize,
    pub part_index: usize,
    /// From the component's coordinates to the assembly's. It never mirrors: a mirror image is
    /// another part.
    pub transform: Similarity,
}

/// Occurrences that a query may consist of, such as a subassembly or a part with several bodies.
#[derive(Clone, Debug)]
pub(crate) struct Group {
    /// In the assembly's coordinates.
    pub form: Form,
    /// The node that consists of exactly these occurrences, or else that of the first of them.
    pub node_index: usize,
    /// Ascending indices into [`Assembly::occurrences`].
    pub members: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Assembly {
    pub parts: Vec<Part>,
    pub nodes: Vec<SceneNode>,
    pub occurrences: Vec<Occurrence>,
    pub groups: Vec<Group>,
}

impl Assembly {
    pub fn format_name_path(&self, node_index: usize) -> String {
        format_name_path(&self.nodes, node_index)
    }

    /// Iterates over the occurrences of the component `id`.
    pub fn list_occurrences(&self, id: ComponentId) -> impl Iterator<Item = &Occurrence> {
        self.occurrences.iter().filter(move |occurrence| self.parts[occurrence.part_index].id == id)
    }

    /// Returns the first occurrence and the number of occurrences of `id` at each scale, ascending.
    pub fn count_by_scale(&self, id: ComponentId) -> Vec<(&Occurrence, usize)> {
        let mut counts = BTreeMap::new();
        for occurrence in self.list_occurrences(id) {
            let step = (occurrence.transform.scale.ln() / SCALE_STEP).round() as i64;
            counts.entry(step).or_insert((occurrence, 0)).1 += 1;
        }
        counts.into_values().collect()
    }

    /// Replaces each part by the congruent one at its index in `replacements`, given with the
    /// transform from the replacement's coordinates to the part's.
    pub fn replace_parts(&mut self, replacements: &[(Part, Similarity)]) {
        debug_assert_eq!(replacements.len(), self.parts.len());
        self.parts.clear();
        let mut index_by_id = HashMap::new();
        for (part, _) in replacements {
            index_by_id.entry(part.id).or_insert_with(|| {
                self.parts.push(*part);
                self.parts.len() - 1
            });
        }
        for occurrence in &mut self.occurrences {
            let (part, transform) = &replacements[occurrence.part_index];
            occurrence.part_index = index_by_id[&part.id];
            occurrence.transform = transform.then(&occurrence.transform);
        }
    }
}
