//! What an archive takes from a model file: one mesh for the whole, and the file's structure.

use std::path::Path;
use std::sync::Arc;

use glam::DVec3;

use super::error::{ParseResult, to_file_error};
use super::expansion::expand_graph;
use super::graph::{SceneGraph, SubtreeSize};
use super::load::{ParsedFile, build_mesh, load_file};
use crate::error::Result;
use crate::mesh::{Mesh, Scene, SceneInstance};

/// A scene is sampled instead of flattened if it has at least this many instances...
const MIN_SAMPLED_INSTANCE_COUNT: usize = 1000;
/// ...and flattening would give more triangles than this...
const MIN_SAMPLED_TRIANGLE_COUNT: usize = 200_000;
/// ...and over this many times the triangles of its distinct meshes.
const MIN_SAMPLED_EXPANSION_RATIO: usize = 20;
/// Several times the points that any descriptor samples.
const SAMPLE_POINT_COUNT: usize = 20_000;
/// The instances of a mesh take turns at this many of its points.
const POINTS_PER_MESH: usize = 1024;

/// The geometry of one model file.
pub(crate) struct ModelGeometry {
    /// All instances as one mesh or, if `sampled_surface` is present, a point sample of them.
    pub mesh: Arc<Mesh>,
    /// Present if the file declares several instances.
    pub scene: Option<Scene>,
    /// See [`Scene::missing_parts`].
    pub missing_parts: Vec<String>,
    pub sampled_surface: Option<SampledSurface>,
    /// Why `scene` is absent although the file declares several instances.
    pub scene_error: Option<String>,
}

/// The totals of a surface that was sampled instead of flattened.
#[derive(Clone, Copy)]
pub(crate) struct SampledSurface {
    pub area: f64,
    pub triangle_count: usize,
}

impl From<Arc<Mesh>> for ModelGeometry {
    fn from(mesh: Arc<Mesh>) -> Self {
        Self {
            mesh,
            scene: None,
            missing_parts: Vec::new(),
            sampled_surface: None,
            scene_error: None,
        }
    }
}

impl ModelGeometry {
    /// Unlike [`Mesh::parse`], this accepts an incomplete assembly, and does not flatten a scene
    /// that repeats its meshes very often.
    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        let ParsedFile { graph, format } = ParsedFile::parse(bytes, path)?;
        Self::from_graph(graph, format.metres_per_unit()).map_err(to_file_error(path))
    }

    /// [`ModelGeometry::parse`], which fails for an incomplete assembly as [`Mesh::parse`] does.
    pub fn parse_complete(bytes: &[u8], path: &Path) -> Result<Self> {
        let ParsedFile { graph, format } = ParsedFile::parse(bytes, path)?;
        graph.check_complete().map_err(to_file_error(path))?;
        Self::from_graph(graph, format.metres_per_unit()).map_err(to_file_error(path))
    }

    fn from_graph(graph: SceneGraph, metres_per_unit: Option<f64>) -> ParseResult<Self> {
        let size = graph.measure()?;
        let missing_parts = graph.missing_parts.clone();
        let expansion =
            (size.instance_count > 1).then(|| expand_graph(&graph, size, metres_per_unit));
        let (scene, scene_error) = match expansion.transpose() {
            Ok(scene) => (scene.filter(|scene| !scene.instances.is_empty()), None),
            Err(cause) => (None, Some(cause)),
        };
        let (mesh, sampled_surface) = match scene.as_ref().filter(|_| should_sample(&graph, size)) {
            Some(scene) => {
                let (mesh, area) = sample_scene(scene)?;
                let surface = SampledSurface { area, triangle_count: size.triangle_count };
                (mesh.with_metres_per_unit(metres_per_unit), Some(surface))
            }
            None => (build_mesh(graph.flatten(size)?, metres_per_unit)?, None),
        };
        Ok(Self { mesh: Arc::new(mesh), scene, missing_parts, sampled_surface, scene_error })
    }
}

impl Scene {
    /// Reads the structure of a model file. A format that has none, such as STL, gives one instance.
    /// Unlike [`Mesh::read`], this accepts an assembly with [missing parts](Scene::missing_parts).
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let ParsedFile { graph, format } = load_file(path)?;
        build_scene(graph, format.metres_per_unit()).map_err(to_file_error(path))
    }
}

fn build_scene(graph: SceneGraph, metres_per_unit: Option<f64>) -> ParseResult<Scene> {
    let size = graph.measure()?;
    let scene = expand_graph(&graph, size, metres_per_unit)?;
    if scene.instances.is_empty() {
        // A point cloud, or invalid geometry whose cause this reports.
        return build_mesh(graph.flatten(size)?, metres_per_unit).map(Scene::from_mesh);
    }
    Ok(scene)
}

fn should_sample(graph: &SceneGraph, size: SubtreeSize) -> bool {
    let distinct_count: usize = graph.parts.iter().map(|part| part.soup.triangles.len()).sum();
    let is_repetitive = size.triangle_count / MIN_SAMPLED_EXPANSION_RATIO > distinct_count;
    let is_large = size.instance_count >= MIN_SAMPLED_INSTANCE_COUNT
        && size.triangle_count > MIN_SAMPLED_TRIANGLE_COUNT;
    is_repetitive && (is_large || size.exceeds_element_limit())
}

/// Returns points that are uniform by area, and that area. Both are approximate for an instance
/// that is scaled unevenly.
fn sample_scene(scene: &Scene) -> ParseResult<(Mesh, f64)> {
    let mesh_areas: Vec<f64> = scene.meshes.iter().map(Mesh::area).collect();
    let compute_area = |instance: &SceneInstance| {
        mesh_areas[instance.mesh_index] * instance.transform.matrix3.determinant().cbrt().powi(2)
    };
    let total_area: f64 = scene.instances.iter().map(compute_area).sum();
    let mut mesh_samples = vec![Vec::new(); scene.meshes.len()];
    let mut used_counts = vec![0; scene.meshes.len()];
    let mut points = Vec::with_capacity(SAMPLE_POINT_COUNT);
    let mut cumulative_area = 0.0;
    for instance in &scene.instances {
        cumulative_area += compute_area(instance);
        let end = (SAMPLE_POINT_COUNT as f64 * cumulative_area / total_area).round() as usize;
        let point_count = end.min(SAMPLE_POINT_COUNT).saturating_sub(points.len());
        let mesh = &scene.meshes[instance.mesh_index];
        let sample = &mut mesh_samples[instance.mesh_index];
        if sample.len() < point_count {
            *sample = mesh.sample(point_count.max(POINTS_PER_MESH), 0).positions;
        }
        let used_count = &mut used_counts[instance.mesh_index];
        for _ in 0..point_count {
            let position = DVec3::from(mesh.to_model(sample[*used_count % sample.len()]));
            points.push(instance.transform.transform_point3(position).to_array());
            *used_count += 1;
        }
    }
    Ok((Mesh::from_points(&points).map_err(|error| error.to_string())?, total_area))
}
