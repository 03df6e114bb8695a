//! Finding the distinct parts of a model file, and their occurrences.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use glam::{DAffine3, DMat3, DVec3};

use super::assembly::{Assembly, ComponentId, Occurrence};
use super::bodies::{Bounds, WeldedSurface};
use super::catalog::Catalog;
use super::groups::{MAX_CLUSTERED_COUNT, find_groups};
use super::partition::divide_into_parts;
use super::patches::{Siblings, group_siblings, merge_patches};
use crate::duplicates::Form;
use crate::geometry::Similarity;
use crate::mesh::{MAX_INSTANCE_COUNT, Mesh, ModelGeometry, Scene, SceneNode, list_ancestors};

/// Each distinct part takes as long to index as a file.
const MAX_PART_COUNT: usize = 10_000;
/// A file is a polygon soup if it has more distinct open parts than this, and than closed ones.
const MAX_OPEN_PART_COUNT: usize = 100;
/// A transform is a similarity if its columns are orthonormal, up to one scale, within this error.
/// 3MF files have as few as five digits.
const MAX_DISTORTION: f64 = 1e-4;

/// An assembly whose parts have not been stored.
pub(crate) struct ExtractedAssembly {
    pub assembly: Assembly,
    /// The mesh of each part.
    pub meshes: Vec<Arc<Mesh>>,
    pub metres_per_unit: Option<f64>,
}

/// A mesh that is a part on its own.
struct Piece {
    mesh: Arc<Mesh>,
    is_closed: bool,
}

/// A piece, by its index, and a rounded distortion of it.
type ShapeKey = (usize, [i64; 9]);

#[derive(Default)]
struct Extractor {
    assembly: Assembly,
    meshes: Vec<Arc<Mesh>>,
    pieces: Vec<Piece>,
    catalog: Catalog,
    part_indices: HashMap<ComponentId, usize>,
    /// The index of the part that each shape is, and the transform from that part to the shape.
    shapes: HashMap<ShapeKey, Option<(usize, Similarity)>>,
    open_part_count: usize,
    /// The piece of each occurrence, and its transform.
    placed_pieces: Vec<(usize, DAffine3)>,
}

/// Returns `None` for a single part or a polygon soup, and a message if a limit is exceeded.
pub(crate) fn extract_assembly(
    geometry: &ModelGeometry,
) -> Result<Option<ExtractedAssembly>, String> {
    if let Some(cause) = &geometry.scene_error {
        return Err(cause.clone());
    }
    let mut extractor = Extractor::default();
    match &geometry.scene {
        Some(scene) => extractor.add_scene(scene)?,
        None if geometry.mesh.is_point_cloud() => return Ok(None),
        None => {
            let surface = WeldedSurface::from_mesh(&geometry.mesh);
            let Some(meshes) = divide_into_parts(&surface) else { return Ok(None) };
            let piece_indices = extractor.add_bodies(meshes);
            extractor.assembly.nodes.push(SceneNode { name: Arc::default(), parent_index: None });
            extractor.place_pieces(piece_indices, 0, DAffine3::IDENTITY)?;
        }
    }
    Ok(extractor.finish(geometry.mesh.metres_per_unit()))
}

impl Extractor {
    fn add_scene(&mut self, scene: &Scene) -> Result<(), String> {
        self.assembly.nodes.clone_from(&scene.nodes);
        let piece_ranges: Vec<_> = scene
            .meshes
            .iter()
            .map(|mesh| self.add_surface(&WeldedSurface::from_mesh(mesh)))
            .collect();
        let mut open_instances = Vec::new();
        for instance in &scene.instances {
            let piece_indices = piece_ranges[instance.mesh_index].clone();
            if piece_indices.len() == 1 && !self.pieces[piece_indices.start].is_closed {
                open_instances.push(instance);
            } else {
                self.place_pieces(piece_indices, instance.node_index, instance.transform)?;
            }
        }
        let mut merged_ranges = HashMap::new();
        for Siblings { parent_index, instances } in group_siblings(scene, open_instances) {
            let mesh_indices: Vec<_> =
                instances.iter().map(|instance| instance.mesh_index).collect();
            let merged_range = merged_ranges.entry(mesh_indices).or_insert_with_key(|indices| {
                let meshes: Vec<_> = indices.iter().map(|&index| &scene.meshes[index]).collect();
                merge_patches(&meshes).map(|surface| self.add_surface(&surface))
            });
            if let Some(piece_indices) = merged_range.clone() {
                let node_index = self.add_node(String::new(), parent_index);
                self.place_pieces(piece_indices, node_index, instances[0].transform)?;
                continue;
            }
            for instance in instances {
                let piece_indices = piece_ranges[instance.mesh_index].clone();
                self.place_pieces(piece_indices, instance.node_index, instance.transform)?;
            }
        }
        Ok(())
    }

    /// Adds the parts of `surface`, or else the whole of it, as pieces. Returns their indices.
    fn add_surface(&mut self, surface: &WeldedSurface) -> Range<usize> {
        if let Some(meshes) = divide_into_parts(surface) {
            return self.add_bodies(meshes);
        }
        let start = self.pieces.len();
        let is_closed = surface.measure().is_closed;
        self.pieces.extend(surface.to_mesh().map(|mesh| Piece { mesh: Arc::new(mesh), is_closed }));
        start..self.pieces.len()
    }

    /// The few open parts of a divided mesh count as closed.
    fn add_bodies(&mut self, meshes: Vec<Mesh>) -> Range<usize> {
        let start = self.pieces.len();
        self.pieces
            .extend(meshes.into_iter().map(|mesh| Piece { mesh: Arc::new(mesh), is_closed: true }));
        start..self.pieces.len()
    }

    fn add_node(&mut self, name: String, parent_index: Option<usize>) -> usize {
        self.assembly.nodes.push(SceneNode { name: name.into(), parent_index });
        self.assembly.nodes.len() - 1
    }

    /// Adds an occurrence of each piece. A piece that no node names alone is named by its number.
    fn place_pieces(
        &mut self,
        piece_indices: Range<usize>,
        node_index: usize,
        transform: DAffine3,
    ) -> Result<(), String> {
        let (distortion, pose) = factor_transform(transform);
        for (piece_index, number) in piece_indices.clone().zip(1..) {
            let Some((part_index, to_piece)) = self.find_part(piece_index, distortion)? else {
                continue;
            };
            if self.assembly.occurrences.len() == MAX_INSTANCE_COUNT {
                return Err(format!("the model has over {MAX_INSTANCE_COUNT} instances"));
            }
            let node_index = if piece_indices.len() > 1 {
                self.add_node(format!("body {number}"), Some(node_index))
            } else if !is_named(&self.assembly.nodes, node_index) {
                self.add_node(format!("part {}", part_index + 1), Some(node_index))
            } else {
                node_index
            };
            let occurrence = Occurrence { node_index, part_index, transform: to_piece.then(&pose) };
            self.assembly.occurrences.push(occurrence);
            self.placed_pieces.push((piece_index, transform));
        }
        Ok(())
    }

    /// Returns the part that a piece is after `distortion`, and the transform from that part to it.
    fn find_part(
        &mut self,
        piece_index: usize,
        distortion: DMat3,
    ) -> Result<Option<(usize, Similarity)>, String> {
        let rounded =
            distortion.to_cols_array().map(|value| (value / MAX_DISTORTION).round() as i64);
        if let Some(&shape) = self.shapes.get(&(piece_index, rounded)) {
            return Ok(shape);
        }
        let Piece { mesh, is_closed } = &self.pieces[piece_index];
        let is_closed = *is_closed;
        let mesh = if distortion == DMat3::IDENTITY {
            Some(mesh.clone())
        } else {
            let mut surface = WeldedSurface::default();
            surface.append_mesh(mesh, |point| distortion * point);
            if distortion.determinant() < 0.0 {
                surface.reverse_orientation();
            }
            surface.to_mesh().map(Arc::new)
        };
        let shape = mesh.map(|mesh| self.add_shape(&mesh, is_closed)).transpose()?;
        self.shapes.insert((piece_index, rounded), shape);
        Ok(shape)
    }

    fn add_shape(
        &mut self,
        mesh: &Arc<Mesh>,
        is_closed: bool,
    ) -> Result<(usize, Similarity), String> {
        let entry = self
            .catalog
            .find_or_add(mesh, Form::compute(mesh))
            .map_err(|error| error.to_string())?;
        if entry.is_new {
            if self.meshes.len() == MAX_PART_COUNT {
                return Err(format!("the model has over {MAX_PART_COUNT} distinct parts"));
            }
            self.part_indices.insert(entry.part.id, self.meshes.len());
            self.assembly.parts.push(entry.part);
            self.meshes.push(mesh.clone());
            self.open_part_count += usize::from(!is_closed);
        }
        Ok((self.part_indices[&entry.part.id], entry.transform))
    }

    fn finish(mut self, metres_per_unit: Option<f64>) -> Option<ExtractedAssembly> {
        let closed_part_count = self.meshes.len() - self.open_part_count;
        let is_soup = self.open_part_count > MAX_OPEN_PART_COUNT.max(closed_part_count);
        if is_soup || self.assembly.occurrences.len() < 2 {
            return None;
        }
        if self.placed_pieces.len() > MAX_CLUSTERED_COUNT {
            self.placed_pieces.clear();
        }
        let bounds = self.placed_pieces.iter().map(|&(piece_index, transform)| {
            let mesh = &self.pieces[piece_index].mesh;
            let points = mesh.local_vertices().iter().map(|&vertex| mesh.to_model(vertex).into());
            Bounds::from_points(points.map(|point| transform.transform_point3(point)))
        });
        let bounds: Vec<_> = bounds.collect();
        self.assembly.groups = find_groups(&self.assembly, &self.meshes, &bounds);
        Some(ExtractedAssembly { assembly: self.assembly, meshes: self.meshes, metres_per_unit })
    }
}

/// Returns whether the node or the parent that wraps it, as a glTF node wraps its mesh, has a name.
fn is_named(nodes: &[SceneNode], node_index: usize) -> bool {
    list_ancestors(nodes, node_index).take(2).any(|index| !nodes[index].name.is_empty())
}

/// Factors `transform` into a distortion that changes no volume, followed by a similarity that does
/// not mirror. This is a QR decomposition, so the distortion does not depend on the rotation.
fn factor_transform(transform: DAffine3) -> (DMat3, Similarity) {
    let matrix = transform.matrix3;
    let scale = matrix.determinant().abs().cbrt();
    let x_axis = matrix.x_axis.normalize_or(DVec3::X);
    let z_axis = x_axis.cross(matrix.y_axis).normalize_or(x_axis.any_orthonormal_vector());
    let rotation = DMat3::from_cols(x_axis, z_axis.cross(x_axis), z_axis);
    let distortion = rotation.transpose() * matrix * scale.recip();
    let reflection = DMat3::from_diagonal(DVec3::new(1.0, 1.0, -1.0));
    let mut exact_distortions = [DMat3::IDENTITY, reflection].into_iter();
    let exact = exact_distortions.find(|exact| exact.abs_diff_eq(distortion, MAX_DISTORTION));
    (
        exact.unwrap_or(distortion),
        Similarity { rotation, scale, translation: transform.translation },
    )
}
