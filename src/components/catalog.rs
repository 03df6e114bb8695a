//! Recognizing a shape among known ones, so that each is stored once.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use glam::{DMat3, DVec3};

use super::assembly::{ComponentId, Part};
use super::store::load_component_mesh;
use crate::database::Snapshot;
use crate::duplicates::{Aligner, Form};
use crate::error::Result;
use crate::geometry::Similarity;
use crate::mesh::Mesh;
use crate::storage::Scope;

/// No two meshes of one part differ in their RMS radius by more than this factor.
const MAX_LENGTH_RATIO: f64 = 1.08;
/// The known shapes, the most similar first, that are compared vertex by vertex...
const MAX_VERTEX_COMPARISONS: usize = 16;
/// ...and then surface to surface, which takes several milliseconds.
const MAX_SURFACE_COMPARISONS: usize = 4;
/// Corresponding vertices agree within this fraction of the RMS radius...
const VERTEX_TOLERANCE: f64 = 2e-5;
/// ...plus this fraction of their coordinates, which files round to six or seven digits...
const COORDINATE_TOLERANCE: f64 = 1e-5;
/// ...and in any case within this fraction of the RMS radius.
const MAX_VERTEX_TOLERANCE: f64 = 2e-3;

/// A set of distinct shapes.
#[derive(Default)]
pub(crate) struct Catalog {
    /// By the bits of the RMS radius, which have the order of its value, and then by id.
    forms: BTreeMap<(u64, ComponentId), Form>,
    /// The meshes that have been added or loaded.
    meshes: HashMap<ComponentId, Arc<Mesh>>,
    /// Holds the other meshes.
    snapshot: Option<Snapshot>,
}

/// The shape in a catalog that a mesh is congruent to.
#[derive(Clone, Copy)]
pub(crate) struct CatalogEntry {
    pub part: Part,
    /// From the coordinates of `part` to those of the mesh.
    pub transform: Similarity,
    /// Whether `part` is the mesh itself, which has just been added.
    pub is_new: bool,
}

impl Catalog {
    /// Returns a catalog of the components of `snapshot`.
    pub fn read(snapshot: &Snapshot) -> Result<Self> {
        let mut catalog = Self { snapshot: Some(snapshot.clone()), ..Self::default() };
        for model in snapshot.with_scope(Scope::Internal).models() {
            let model = model?;
            let id = ComponentId::from_key(model.key());
            if let Some((id, form)) = id.zip(Form::from_attributes(model.attributes())) {
                catalog.forms.insert((form.length.to_bits(), id), form.without_unit());
            }
        }
        Ok(catalog)
    }

    /// Frees the meshes. From now on, a shape is known only if `snapshot` has its component.
    pub fn set_snapshot(&mut self, snapshot: &Snapshot) {
        self.meshes.clear();
        self.snapshot = Some(snapshot.clone());
    }

    /// Returns the known shape that `mesh` is congruent to, after adding it if there is none.
    pub fn find_or_add(&mut self, mesh: &Arc<Mesh>, form: Form) -> Result<CatalogEntry> {
        let mut candidates = Vec::new();
        for part in self.list_candidates(form) {
            let Some(known_mesh) = self.load_mesh(part.id)? else { continue };
            if let Some(transform) = match_vertices(&known_mesh, mesh, form.length) {
                return Ok(CatalogEntry { part, transform, is_new: false });
            }
            candidates.push((part, known_mesh));
        }
        candidates.truncate(MAX_SURFACE_COMPARISONS);
        if !candidates.is_empty()
            && let Some(aligner) = Aligner::new(mesh, form)
        {
            for (part, known_mesh) in candidates {
                if let Some(alignment) = aligner.align_rigid_copy(&known_mesh, part.form) {
                    let transform = alignment.transform.inverse();
                    return Ok(CatalogEntry { part, transform, is_new: false });
                }
            }
        }
        let part = Part { id: ComponentId::from_mesh(mesh), form };
        self.forms.insert((form.length.to_bits(), part.id), form);
        self.meshes.insert(part.id, mesh.clone());
        Ok(CatalogEntry { part, transform: Similarity::IDENTITY, is_new: true })
    }

    /// Returns the shapes whose size and proportions allow a match, the most similar first.
    fn list_candidates(&self, form: Form) -> Vec<Part> {
        let [start, end] = [form.length / MAX_LENGTH_RATIO, form.length * MAX_LENGTH_RATIO]
            .map(|length| (length.to_bits(), bytemuck::Zeroable::zeroed()));
        let entries = self.forms.range(start..end).filter(|(_, known)| {
            form.is_near(known) && form.matches_proportions(known) && form.matches_size(known)
        });
        let mut parts: Vec<_> = entries.map(|(&(_, id), &form)| Part { id, form }).collect();
        let compute_distance = |part: &Part| {
            form.compute_distance(&part.form) + form.compute_size_ratio(&part.form).ln().abs()
        };
        parts.sort_by(|a, b| compute_distance(a).total_cmp(&compute_distance(b)));
        parts.truncate(MAX_VERTEX_COMPARISONS);
        parts
    }

    fn load_mesh(&mut self, id: ComponentId) -> Result<Option<Arc<Mesh>>> {
        if !self.meshes.contains_key(&id)
            && let Some(snapshot) = &self.snapshot
            && let Some(mesh) = load_component_mesh(snapshot, id)?
        {
            self.meshes.insert(id, Arc::new(mesh));
        }
        Ok(self.meshes.get(&id).cloned())
    }
}

/// Returns the rigid transform that maps each vertex of `source` to the vertex of `target` with the
/// same index, if both have the same triangles. `radius` is their RMS radius.
fn match_vertices(source: &Mesh, target: &Mesh, radius: f64) -> Option<Similarity> {
    if source.triangles() != target.triangles() {
        return None;
    }
    let [source_points, target_points] = [source, target].map(list_model_vertices);
    let [source_center, target_center] = [&source_points, &target_points]
        .map(|points| points.iter().sum::<DVec3>() / points.len() as f64);
    let find_farthest = |measure: &dyn Fn(DVec3) -> f64| {
        let values = source_points.iter().map(|&point| measure(point - source_center));
        values.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    };
    let first = find_farthest(&DVec3::length_squared)?;
    let first_offset = source_points[first] - source_center;
    let second = find_farthest(&|offset| offset.cross(first_offset).length_squared())?;
    let build_frame = |points: &[DVec3], center: DVec3| {
        let x_axis = (*points.get(first)? - center).try_normalize()?;
        let z_axis = x_axis.cross(*points.get(second)? - center).try_normalize()?;
        Some(DMat3::from_cols(x_axis, z_axis.cross(x_axis), z_axis))
    };
    let rotation = build_frame(&target_points, target_center)?
        * build_frame(&source_points, source_center)?.transpose();
    let transform = Similarity::from_pivot(source_center, rotation, 1.0, target_center);
    let magnitude = source_center.length().max(target_center.length());
    let tolerance = VERTEX_TOLERANCE * radius + COORDINATE_TOLERANCE * magnitude;
    let tolerance = tolerance.min(MAX_VERTEX_TOLERANCE * radius);
    let mut pairs = source_points.iter().zip(&target_points);
    pairs
        .all(|(&source, &target)| transform.transform_point(source).distance(target) <= tolerance)
        .then_some(transform)
}

fn list_model_vertices(mesh: &Mesh) -> Vec<DVec3> {
    mesh.local_vertices().iter().map(|&vertex| mesh.to_model(vertex).into()).collect()
}
