//! The exact surface of a model that may contain the query.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use glam::Vec3;

use super::coarse::SUPPORT_RADIUS;
use super::index_layout::PartIndex;
use super::library::Library;
use super::probe::Probe;
use crate::error::Result;
use crate::geometry::{Similarity, SurfaceBvh, estimate_chord_errors};
use crate::mesh::Mesh;

/// After this many BVHs of parts of a mesh, one of the whole mesh is cheaper.
const MAX_PARTIAL_SURFACES: usize = 3;

/// A BVH that holds all of a model's surface within a ball.
struct PartialSurface {
    center: Vec3,
    radius: f32,
    bvh: Rc<SurfaceBvh>,
}

pub(super) struct Host<'a> {
    pub model_index: usize,
    pub index: PartIndex<'a>,
    /// Without it, the sample points of the index stand for the surface.
    pub mesh: Option<Mesh>,
    surfaces: RefCell<Vec<PartialSurface>>,
    chord_errors: OnceCell<Vec<f32>>,
}

impl<'a> Host<'a> {
    pub fn load(library: &Library<'a>, model_index: usize) -> Result<Self> {
        let index = library.models[model_index].index;
        // A file that another version of its reader parses may have other local coordinates.
        let mesh = (library.load_mesh)(model_index)?
            .filter(|mesh| Similarity::to_model(mesh) == index.to_model);
        Ok(Self {
            model_index,
            index,
            mesh,
            surfaces: RefCell::default(),
            chord_errors: OnceCell::new(),
        })
    }

    /// Returns the surface around `probe` in `pose`, or `None` if there is none.
    pub fn get_surface(&self, probe: &Probe<'_>, pose: &Similarity) -> Option<Rc<SurfaceBvh>> {
        self.get_surface_in_ball(
            pose.translation.as_vec3(),
            (SUPPORT_RADIUS - 1.0 + probe.extent) * pose.scale as f32,
        )
    }

    pub fn get_whole_surface(&self) -> Option<Rc<SurfaceBvh>> {
        self.get_surface_in_ball(Vec3::ZERO, f32::INFINITY)
    }

    fn get_surface_in_ball(&self, center: Vec3, radius: f32) -> Option<Rc<SurfaceBvh>> {
        let mut surfaces = self.surfaces.borrow_mut();
        if let Some(surface) = surfaces
            .iter()
            .find(|surface| surface.center.distance(center) + radius <= surface.radius)
        {
            return Some(surface.bvh.clone());
        }
        let is_partial = surfaces.len() < MAX_PARTIAL_SURFACES && radius < 1.0;
        // The margin lets the refined pose use the same BVH.
        let radius = if is_partial { 1.2 * radius } else { f32::INFINITY };
        let bvh = Rc::new(match &self.mesh {
            Some(mesh) => SurfaceBvh::from_mesh_in_ball(mesh, center, radius)?,
            None => SurfaceBvh::from_points(&self.index.select_points(center, radius, usize::MAX))?,
        });
        surfaces.push(PartialSurface { center, radius, bvh: bvh.clone() });
        Some(bvh)
    }

    /// Returns the chord error of each triangle; none without a mesh.
    pub fn get_chord_errors(&self) -> &[f32] {
        self.chord_errors
            .get_or_init(|| self.mesh.as_ref().map(estimate_chord_errors).unwrap_or_default())
    }
}
