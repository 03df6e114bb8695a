//! Meshes in both directions.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use shapedb::Mesh;
use shapedb::archive::load_mesh;

use crate::arguments::{read_array, read_text, require};
use crate::model::shapedb_model;
use crate::object::{Arena, return_handle, return_struct};
use crate::status::shapedb_status;

/// A triangle mesh or a point cloud.
pub struct shapedb_mesh(pub(crate) Arc<Mesh>);

/// The vertices and triangles of a mesh.
#[repr(C)]
pub struct shapedb_geometry {
    /// The number of vertices.
    pub vertex_count: usize,
    /// x, y and z of each vertex.
    pub vertices: *const f64,
    /// The number of triangles; 0 for a point cloud.
    pub triangle_count: usize,
    /// Three vertex indices, counted from 0, for each triangle.
    pub triangles: *const u32,
}

/// Creates a mesh from arrays as in shapedb_geometry, or a point cloud if `triangle_count` is 0.
/// Unreferenced and stray vertices are dropped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_mesh_create(
    vertices: *const f64,
    vertex_count: usize,
    triangles: *const u32,
    triangle_count: usize,
    mesh: *mut *mut shapedb_mesh,
) -> shapedb_status {
    return_handle(mesh, || {
        let vertices = read_array("vertices", vertices.cast(), vertex_count)?;
        let mesh = match read_array("triangles", triangles.cast(), triangle_count)? {
            [] => Mesh::from_points(vertices),
            triangles => Mesh::new(vertices, triangles.to_vec()),
        };
        Ok(shapedb_mesh(mesh?.into()))
    })
}

/// Reads the model file at `path`, in the format that its extension denotes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_mesh_read(
    path: *const c_char,
    mesh: *mut *mut shapedb_mesh,
) -> shapedb_status {
    return_handle(mesh, || {
        let path = read_text("path", path)?;
        Ok(shapedb_mesh(shapedb::run_fork_safe(|| Mesh::read(path))?.into()))
    })
}

/// Parses the contents of a model file. `path` gives the format, the name in errors, and the
/// directory of the files that the model refers to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_mesh_parse(
    data: *const c_void,
    size: usize,
    path: *const c_char,
    mesh: *mut *mut shapedb_mesh,
) -> shapedb_status {
    return_handle(mesh, || {
        let data = read_array("data", data.cast(), size)?;
        let path = read_text("path", path)?;
        Ok(shapedb_mesh(shapedb::run_fork_safe(|| Mesh::parse(data, path.as_ref()))?.into()))
    })
}

/// Returns the mesh that an archive has stored with `model`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_mesh_from_model(
    model: Option<&shapedb_model>,
    mesh: *mut *mut shapedb_mesh,
) -> shapedb_status {
    return_handle(mesh, || Ok(shapedb_mesh(load_mesh(&require("model", model)?.stored)?.into())))
}

/// Returns the vertices, in the model's coordinates and at single precision, and the triangles.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_mesh_get_geometry(
    mesh: Option<&shapedb_mesh>,
    geometry: *mut *mut shapedb_geometry,
) -> shapedb_status {
    return_struct(geometry, |arena| {
        let mesh = &require("mesh", mesh)?.0;
        let vertices = mesh.local_vertices().iter().map(|&vertex| mesh.to_model(vertex));
        Ok(shapedb_geometry::new(arena, vertices.collect(), mesh.triangles().to_vec()))
    })
}

impl shapedb_geometry {
    pub(crate) fn new(
        arena: &mut Arena,
        vertices: Vec<[f64; 3]>,
        triangles: Vec<[u32; 3]>,
    ) -> Self {
        Self {
            vertex_count: vertices.len(),
            vertices: arena.store_array(vertices).cast(),
            triangle_count: triangles.len(),
            triangles: arena.store_array(triangles).cast(),
        }
    }
}
