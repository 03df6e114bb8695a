//! What a mesh's triangles reveal about its accuracy.

use super::form::Form;
use super::precision::{VertexErrors, estimate_vertex_errors};
use crate::geometry::{ChordError, compute_chord_errors};
use crate::geometry::{Components, Topology};
use crate::mesh::Mesh;

/// The error model of a mesh. Lengths are in its local units.
pub(super) struct Tessellation<'a> {
    pub topology: Topology<'a>,
    pub patches: Components,
    /// One for each triangle.
    pub chord_errors: Vec<ChordError>,
    /// How far rounding may have moved a vertex.
    pub rounding_error: f32,
    /// How far a vertex may lie from the true surface.
    pub precision: f32,
}

impl<'a> Tessellation<'a> {
    pub fn analyze(mesh: &'a Mesh, form: &Form) -> Self {
        let topology = Topology::new(mesh);
        let VertexErrors { rounding_error, precision } = estimate_vertex_errors(&topology, form);
        let patches = topology.find_patches();
        Self {
            chord_errors: compute_chord_errors(&topology, &patches),
            patches,
            rounding_error,
            precision,
            topology,
        }
    }
}
