//! Reassembling solids that an exporter wrote as one object for each face or material.

use std::collections::HashMap;

use glam::{DVec3, I64Vec3};

use super::bodies::WeldedSurface;
use crate::mesh::{Mesh, Scene, SceneInstance, list_ancestors};

/// Each patch rounds a shared vertex to its own single-precision coordinates, which differ by less
/// than this fraction of the largest patch's half-extent.
const ROUNDING_ERROR: f64 = 4e-7;
/// The side of a cell of the welding grid, in rounding errors. Few vertices are near its faces.
const CELL_SIZE: f64 = 16.0;

/// Instances that have one transform, and one nearest ancestor with several children.
pub(super) struct Siblings<'a> {
    pub parent_index: Option<usize>,
    pub instances: Vec<&'a SceneInstance>,
}

/// Groups `instances`, in the order of each group's first.
pub(super) fn group_siblings<'a>(
    scene: &Scene,
    instances: Vec<&'a SceneInstance>,
) -> Vec<Siblings<'a>> {
    let mut child_counts = vec![0; scene.nodes.len()];
    for parent_index in scene.nodes.iter().filter_map(|node| node.parent_index) {
        child_counts[parent_index] += 1;
    }
    let mut groups = Vec::new();
    let mut group_indices = HashMap::new();
    for instance in instances {
        let mut ancestors = list_ancestors(&scene.nodes, instance.node_index).skip(1);
        let parent_index = ancestors.find(|&index| child_counts[index] > 1);
        let key = (parent_index, instance.transform.to_cols_array().map(f64::to_bits));
        let group_index = *group_indices.entry(key).or_insert_with(|| {
            groups.push(Siblings { parent_index, instances: Vec::new() });
            groups.len() - 1
        });
        groups[group_index].instances.push(instance);
    }
    groups
}

/// Returns the union of the open `meshes`, if most of them share vertices with others.
pub(super) fn merge_patches(meshes: &[&Mesh]) -> Option<WeldedSurface> {
    if meshes.len() < 2 {
        return None;
    }
    let cell_size =
        CELL_SIZE * ROUNDING_ERROR * meshes.iter().map(|mesh| mesh.scale()).fold(0.0, f64::max);
    let mut cell_points = HashMap::<I64Vec3, DVec3>::new();
    let mut snap_point = |point: DVec3| {
        let position = point / cell_size;
        let corners = (0..8)
            .map(|bits| DVec3::from([1, 2, 4].map(|bit| if bits & bit == 0 { -1.0 } else { 1.0 })));
        let mut cells = corners.map(|corner| (position + corner / CELL_SIZE).floor().as_i64vec3());
        let known_point = cells.find_map(|cell| cell_points.get(&cell).copied());
        known_point
            .unwrap_or_else(|| *cell_points.entry(position.floor().as_i64vec3()).or_insert(point))
    };
    let mut surface = WeldedSurface::default();
    for mesh in meshes {
        surface.append_mesh(mesh, &mut snap_point);
    }
    (2 * surface.group_connected_triangles().len() <= meshes.len()).then_some(surface)
}
