//! Meshes and point clouds, from files, arrays and the containers of other libraries.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};
use shapedb::describe::Spectrum;
use shapedb::mesh::{Renderer, Scene, Viewpoints};

use crate::arrays::{
    ANY_LENGTH, Object, extract_indices, extract_numeric_array, extract_point, extract_points,
    to_array, to_rows,
};
use crate::errors::{Result, convert_to_unsigned, invalid_argument_error, wrong_type_error};
use crate::results::record;
use crate::threads::run_without_gil;

/// The limit on sampled points, which take about 5 GB. A failed allocation would abort Python.
const MAX_SAMPLE_COUNT: usize = 100_000_000;
/// The limit on the pixels of all views of one call, which take 4 GB as depths.
const MAX_PIXEL_COUNT: usize = 1 << 30;

/// A triangle mesh or, without faces, a point cloud.
///
/// `Mesh(vertices, faces)` takes arrays. `Mesh(source)` takes a path, a trimesh, meshio or Open3D
/// object, a `(vertices, faces)` pair or an array of points, as does every call that needs a mesh.
#[pyclass(frozen, module = "shapedb")]
pub struct Mesh(pub Arc<shapedb::Mesh>);

/// Converts any argument that stands for a mesh. Other libraries are recognized by their attributes,
/// so none of them is imported.
pub fn extract_mesh(source: &Object<'_>) -> Result<Arc<shapedb::Mesh>> {
    if let Ok(mesh) = source.cast::<Mesh>() {
        return Ok(mesh.get().0.clone());
    } else if let Ok(path) = source.extract::<PathBuf>() {
        return run_without_gil(source.py(), || Ok(shapedb::Mesh::read(path)?.into()));
    } else if let Some(pair) = source.cast::<PyTuple>().ok().filter(|tuple| tuple.len() == 2) {
        return build_mesh(&pair.get_item(0)?, Some(&pair.get_item(1)?));
    }
    let py = source.py();
    if source.hasattr("to_legacy")? {
        // Open3D's tensor geometry.
        return extract_mesh(&source.call_method0("to_legacy")?);
    } else if source.hasattr("to_mesh")? && source.hasattr("graph")? {
        let converters = py.import("shapedb._meshes")?;
        return extract_mesh(&converters.call_method1("collect_scene_geometry", (source,))?);
    } else if source.hasattr("to_mesh")? {
        return extract_mesh(&source.call_method0("to_mesh")?);
    } else if source.hasattr("tetras")? || source.hasattr("points")? && source.hasattr("cells")? {
        return convert_cells(source);
    }
    match find_attribute(source, ["vertices", "points"]) {
        Some(vertices) => {
            build_mesh(&vertices, find_attribute(source, ["faces", "triangles"]).as_ref())
        }
        None if source.len().is_ok() => build_mesh(source, None),
        None => {
            Err(wrong_type_error("mesh", "a path, a mesh or an array of points", source.get_type()))
        }
    }
}

fn find_attribute<'py>(source: &Object<'py>, names: [&str; 2]) -> Option<Object<'py>> {
    names.into_iter().find_map(|name| source.getattr(name).ok())
}

/// Builds the surface of a mesh that has typed cells instead of triangles.
fn convert_cells(source: &Object<'_>) -> Result<Arc<shapedb::Mesh>> {
    let py = source.py();
    if let Ok(points) = source.getattr("points") {
        extract_numeric_array("points", &points)?;
    }
    let file = py.import("shapedb._meshes")?.call_method1("convert_cells_to_ply", (source,))?;
    let file = file.cast_into::<PyBytes>().map_err(PyErr::from)?;
    let bytes = file.as_bytes();
    run_without_gil(py, || match shapedb::Mesh::parse(bytes, Path::new("cells.ply")) {
        Err(shapedb::Error::InvalidFile { cause, .. }) => {
            Err(invalid_argument_error("mesh", cause))
        }
        result => Ok(Arc::new(result?)),
    })
}

fn build_mesh(vertices: &Object<'_>, faces: Option<&Object<'_>>) -> Result<Arc<shapedb::Mesh>> {
    let py = vertices.py();
    let vertices = extract_points("vertices", vertices)?;
    let faces =
        faces.map_or(Ok(Vec::new()), |faces| extract_indices("faces", faces, &[ANY_LENGTH, 3]))?;
    run_without_gil(py, || {
        Ok(Arc::new(if faces.is_empty() {
            shapedb::Mesh::from_points(&vertices)?
        } else {
            shapedb::Mesh::new(&vertices, faces.as_chunks().0.to_vec())?
        }))
    })
}

/// Converts the `views` argument: directions, their number, or None for the 12 of an icosahedron.
fn extract_view_directions(views: Option<&Object<'_>>) -> Result<Vec<[f32; 3]>> {
    Ok(match views {
        Some(directions) if directions.len().is_ok() => {
            extract_points("views", directions)?.into_iter().map(to_f32_vector).collect()
        }
        Some(count) => {
            Viewpoints::with_count(convert_to_unsigned("views", count.extract()?)?)?.directions()
        }
        None => Viewpoints::Icosahedron.directions(),
    })
}

fn to_f32_vector(vector: [f64; 3]) -> [f32; 3] {
    vector.map(|component| component as f32)
}

#[pymethods]
impl Mesh {
    #[new]
    #[pyo3(signature = (source, faces=None))]
    fn new(source: &Object<'_>, faces: Option<&Object<'_>>) -> Result<Self> {
        if faces.is_some() { build_mesh(source, faces) } else { extract_mesh(source) }.map(Self)
    }

    /// The vertices or points, `[n, 3]`. Vertices that no face uses are dropped.
    #[getter]
    fn vertices<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        self.to_model_coordinates(py, self.0.local_vertices())
    }

    /// Each triangle's vertex indices, `[n, 3]`; none for a point cloud.
    #[getter]
    fn faces<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        to_rows(py, self.0.triangles().iter().map(|face| face.map(i64::from)).collect())
    }

    /// The surface area.
    #[getter]
    fn area(&self) -> f64 {
        self.0.area()
    }

    /// The side lengths of the axis-aligned bounding box.
    #[getter]
    fn extents(&self) -> (f64, f64, f64) {
        self.0.extents().into()
    }

    /// The positions and normals of `count` points, sampled uniformly by area.
    #[pyo3(signature = (count, seed=0))]
    fn sample<'py>(
        &self,
        py: Python<'py>,
        count: i128,
        seed: u64,
    ) -> Result<(Object<'py>, Object<'py>)> {
        let count = convert_to_unsigned("count", count)?;
        if count > MAX_SAMPLE_COUNT {
            return Err(invalid_argument_error(
                "count",
                format!("{count} exceeds the maximum of {MAX_SAMPLE_COUNT}"),
            ));
        }
        let points = run_without_gil(py, || Ok(self.0.sample(count, seed)))?;
        Ok((self.to_model_coordinates(py, &points.positions)?, to_rows(py, points.normals)?))
    }

    /// Orthographic views, `[views, size, size]`: grey on white or, with `depth`, depths from 0 to
    /// 1 on infinity.
    ///
    /// `views` is 12, 42, or directions toward the eye, `[views, 3]`. `up` is +y by default.
    #[pyo3(signature = (views=None, size=224, *, depth=false, up=None))]
    fn render<'py>(
        &self,
        py: Python<'py>,
        views: Option<&Object<'_>>,
        size: i128,
        depth: bool,
        up: Option<&Object<'_>>,
    ) -> Result<Object<'py>> {
        let directions = extract_view_directions(views)?;
        let up = to_f32_vector(up.map_or(Ok([0.0, 1.0, 0.0]), |up| extract_point("up", up))?);
        let size: usize = convert_to_unsigned("size", size)?;
        let view_count = directions.len();
        let shape = [view_count, size, size];
        if shape.into_iter().fold(1, usize::saturating_mul) > MAX_PIXEL_COUNT {
            let cause = format!(
                "{view_count} views of size {size} exceed the maximum of {MAX_PIXEL_COUNT} pixels"
            );
            return Err(invalid_argument_error("size", cause));
        }
        let mut depths = Vec::new();
        let mut greys = Vec::new();
        run_without_gil(py, || {
            let renderer = Renderer::new(&self.0);
            for direction in directions {
                let camera = renderer.camera(direction, up, size)?;
                if depth {
                    depths.extend(renderer.depth(&camera));
                } else {
                    greys.extend(renderer.shaded(&camera));
                }
            }
            Ok(())
        })?;
        if depth { to_array(py, depths, &shape) } else { to_array(py, greys, &shape) }
    }

    /// The first eigenpairs of the Laplace-Beltrami operator. A larger mesh is simplified first.
    #[pyo3(signature = (count=300, *, max_vertices=200_000))]
    fn spectrum<'py>(
        &self,
        py: Python<'py>,
        count: i128,
        max_vertices: i128,
    ) -> Result<Object<'py>> {
        let count = convert_to_unsigned("count", count)?;
        let max_vertices = convert_to_unsigned("max_vertices", max_vertices)?;
        let spectrum =
            run_without_gil(py, || Ok(Spectrum::compute(&self.0, count, max_vertices)?))?;
        // The spectrum is that of the normalized mesh, so it is converted to the model's units.
        let scale = self.0.scale();
        let values: Vec<f64> = spectrum.values.iter().map(|value| value / scale / scale).collect();
        let areas: Vec<f64> = spectrum.areas.iter().map(|area| area * scale * scale).collect();
        let functions = (spectrum.functions / scale).into_pyarray(py);
        let positions = self.to_model_coordinates(py, &spectrum.positions)?;
        Ok(record!(
            py,
            "Spectrum",
            values.into_pyarray(py),
            functions,
            positions,
            areas.into_pyarray(py)
        ))
    }

    /// Serializes the mesh in the compressed format that an archive stores.
    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.0.to_bytes())
    }

    /// Deserializes the result of `to_bytes`.
    #[staticmethod]
    fn from_bytes(data: &[u8]) -> Result<Self> {
        Ok(Self(shapedb::Mesh::from_bytes(data)?.into()))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<(Object<'py>, (Bound<'py, PyBytes>,))> {
        Ok((py.get_type::<Self>().getattr("from_bytes")?, (self.to_bytes(py),)))
    }

    fn _repr_png_<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
        let card =
            run_without_gil(py, || Ok(shapedb::report::ReportItem::from_mesh("", &self.0)?))?;
        Ok(PyBytes::new(py, &card.png))
    }

    fn __repr__(&self) -> String {
        let vertex_count = self.0.local_vertices().len();
        let face_count = self.0.triangles().len();
        format!("<Mesh of {vertex_count} vertices and {face_count} faces>")
    }
}

impl Mesh {
    /// Converts points from the mesh's normalized frame to an array in the model's coordinates.
    fn to_model_coordinates<'py>(
        &self,
        py: Python<'py>,
        local: &[[f32; 3]],
    ) -> Result<Object<'py>> {
        to_rows(py, local.iter().map(|&point| self.0.to_model(point)).collect())
    }
}

/// Two dozen generated parts by name, for trying an archive without any files.
#[pyfunction]
pub fn sample_parts(py: Python<'_>) -> Result<Bound<'_, PyDict>> {
    let parts = PyDict::new(py);
    for (name, mesh) in run_without_gil(py, || Ok(shapedb::archive::sample_parts()?))? {
        parts.set_item(name, Mesh(mesh.into()))?;
    }
    Ok(parts)
}

/// Reads the structure of a model file: its shared meshes, and their named instances.
#[pyfunction]
pub fn read_scene(py: Python<'_>, path: PathBuf) -> Result<Object<'_>> {
    let scene = run_without_gil(py, || Ok(Scene::read(path)?))?;
    let meshes: Vec<_> = scene.meshes().iter().map(|mesh| Mesh(Arc::new(mesh.clone()))).collect();
    let instances = scene.instances().iter().map(|instance| {
        let transform = to_array(py, instance.to_matrix().as_flattened().to_vec(), &[4, 4])?;
        let name_path = scene.format_name_path(instance.node_index);
        Ok(record!(py, "SceneInstance", name_path, instance.mesh_index, transform))
    });
    let instances = instances.collect::<Result<Vec<_>>>()?;
    Ok(record!(py, "Scene", meshes, instances, scene.missing_parts()))
}
