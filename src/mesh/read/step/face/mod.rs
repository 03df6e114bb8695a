//! Triangulation of one face in the parameter space of its surface.
//!
//! `boundary` projects the loops to parameter space, and `region` closes them into polygons there.
//! `grid` rescales the parameters by curvature, `triangulation` builds a constrained Delaunay
//! triangulation, and `refinement` inserts vertices until the chord error is within tolerance.

mod band;
mod boundary;
mod grid;
mod patch;
mod refinement;
mod region;
mod relink;
mod triangulation;

use glam::DVec3;

pub use patch::{Face, OuterBoundary};

use super::geometry::bounds::{compute_vector_area, measure_extent};
use crate::mesh::read::error::ParseResult;

#[derive(Default)]
pub struct FaceMesh {
    pub triangles: Vec<[DVec3; 3]>,
    /// Whether the direction of the loops implies the opposite normal to the declared one.
    pub contradicts_loops: bool,
    /// The estimated area that comes from triangles tilted against the surface, or from chords of
    /// the boundary that cross. It is large where the face is thin relative to the chord error.
    pub excess_area: f64,
}

impl FaceMesh {
    pub fn compute_area(&self) -> f64 {
        self.triangles.iter().map(|corners| compute_vector_area(corners).length()).sum()
    }

    pub fn flip(&mut self) {
        self.triangles.iter_mut().for_each(|corners| corners.swap(1, 2));
    }
}

/// Triangulates the part of a surface that lies to the left of the closed `polygons`. Triangles are
/// counterclockwise in parameter space, and their boundary vertices are the polygons' points.
pub fn triangulate_face(face: Face, polygons: &[Vec<DVec3>]) -> ParseResult<FaceMesh> {
    let extent = measure_extent(polygons.iter().flatten().copied());
    let poles = face.find_poles(extent)?;
    let mut loops = Vec::new();
    for polygon in &relink::relink_polygons(face, &poles, polygons)? {
        loops.push(boundary::project_loop(face, &poles, polygon, extent)?);
    }
    let region = region::build_region(face, &poles, loops)?;
    let bounds = patch::compute_parameter_bounds(region.polygons.iter().flatten());
    if !bounds.iter().all(|axis| axis.is_bounded()) {
        return Err("the boundary has non-finite surface parameters".into());
    }
    if bounds.iter().any(|axis| axis.get_length() == 0.0) {
        return Ok(FaceMesh::default());
    }
    let face = face.adapt_deflection(bounds);
    let grid = grid::Grid::build(face, bounds)?;
    let mut mesh = triangulation::ParameterMesh::build(face, &grid, &region.polygons)?;
    if !face.surface.is_plane() {
        refinement::refine_mesh(&mut mesh, face, &grid)?;
    }
    let mut result = FaceMesh {
        triangles: mesh.list_triangles(),
        contradicts_loops: region.contradicts_loops,
        excess_area: 0.0,
    };
    result.excess_area = if face.surface.is_plane() {
        let enclosed_area: DVec3 =
            polygons.iter().map(|polygon| compute_vector_area(polygon)).sum();
        (result.compute_area() - enclosed_area.length()).max(0.0)
    } else {
        refinement::measure_excess_area(&mesh, face)?
    };
    Ok(result)
}
