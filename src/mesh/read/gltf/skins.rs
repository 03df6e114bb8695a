//! Linear blend skinning, with the joints in the pose that their nodes store.

use std::collections::hash_map::{Entry, HashMap};
use std::rc::Rc;

use glam::{DAffine3, DMat4};

use super::budget::Budget;
use super::buffers::Buffers;
use super::{accessors, json, nodes};
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::soup::Soup;

/// One `JOINTS_n` and `WEIGHTS_n` pair: four joint indices and weights for each vertex.
pub struct Influences {
    pub joints: Rc<Vec<[f64; 4]>>,
    pub weights: Rc<Vec<[f64; 4]>>,
}

/// The skin of one node. It maps mesh coordinates to scene coordinates.
pub struct Skin {
    /// Each joint's global transform times its inverse bind matrix.
    joint_matrices: Rc<Vec<DAffine3>>,
    /// The node's global transform, which applies only to vertices that have no joint weight.
    node_transform: DAffine3,
}

/// Loads skins, computing the joint matrices of each once.
#[derive(Default)]
pub struct SkinLoader {
    /// By node index; empty until the first skin is loaded.
    global_transforms: Vec<Option<DAffine3>>,
    /// By skin index.
    joint_matrices: HashMap<usize, Rc<Vec<DAffine3>>>,
}

impl SkinLoader {
    /// Loads the skin of the node `node_index`, if it has one.
    pub fn load_skin(
        &mut self,
        buffers: &Buffers,
        budget: &Budget,
        node_index: usize,
    ) -> ParseResult<Option<Skin>> {
        let node = &buffers.document["nodes"][node_index];
        let Some(skin_index) = json::get_optional(node, "skin")? else { return Ok(None) };
        if self.global_transforms.is_empty() {
            self.global_transforms = nodes::compute_global_transforms(buffers.document)?;
        }
        let transforms = &self.global_transforms;
        let joint_matrices = match self.joint_matrices.entry(skin_index) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => {
                let matrices = compute_joint_matrices(buffers, budget, skin_index, transforms)?;
                entry.insert(Rc::new(matrices)).clone()
            }
        };
        let node_transform = get_global_transform(transforms, node_index)?;
        Ok(Some(Skin { joint_matrices, node_transform }))
    }
}

fn get_global_transform(
    transforms: &[Option<DAffine3>],
    node_index: usize,
) -> ParseResult<DAffine3> {
    let transform = transforms.get(node_index).copied().flatten();
    transform.ok_or_else(|| format!("node {node_index} is missing or its ancestors form a cycle"))
}

fn compute_joint_matrices(
    buffers: &Buffers,
    budget: &Budget,
    skin_index: usize,
    global_transforms: &[Option<DAffine3>],
) -> ParseResult<Vec<DAffine3>> {
    let skin = json::get_entry(buffers.document, "skins", skin_index)?;
    let joints = json::get_list(&skin["joints"]);
    let inverse_bind_matrices = match json::get_optional(skin, "inverseBindMatrices")? {
        Some(accessor) => accessors::read_accessor(buffers, accessor, None, nodes::convert_matrix)?,
        None => vec![DAffine3::IDENTITY; joints.len()],
    };
    let matrix_count = inverse_bind_matrices.len();
    budget.consume_values::<DAffine3>(matrix_count)?;
    if matrix_count < joints.len() {
        return Err(format!(
            "skin {skin_index} has {} joints but {matrix_count} inverse bind matrices",
            joints.len()
        ));
    }
    let matrices = joints.iter().zip(inverse_bind_matrices).map(|(joint, inverse_bind_matrix)| {
        Ok(get_global_transform(global_transforms, json::parse_unsigned(joint)?)?
            * inverse_bind_matrix)
    });
    matrices.collect()
}

impl Skin {
    /// Moves `soup` to scene coordinates. `source_indices` gives the index in `influences` of each
    /// of its vertices.
    pub fn deform_mesh(
        &self,
        soup: &mut Soup,
        source_indices: &[u32],
        influences: &[Influences],
    ) -> ParseResult<()> {
        debug_assert_eq!(soup.vertices.len(), source_indices.len());
        let mut is_mirrored = Vec::with_capacity(soup.vertices.len());
        for (vertex, &source_index) in soup.vertices.iter_mut().zip(source_indices) {
            let transform = self.blend_matrices(influences, source_index as usize)?;
            *vertex = transform.transform_point3((*vertex).into()).into();
            is_mirrored.push(transform.matrix3.determinant() < 0.0);
        }
        // A reflection would turn the surface inside out.
        for triangle in &mut soup.triangles {
            if triangle.iter().all(|&index| is_mirrored[index as usize]) {
                triangle.swap(1, 2);
            }
        }
        Ok(())
    }

    fn blend_matrices(
        &self,
        influences: &[Influences],
        vertex_index: usize,
    ) -> ParseResult<DAffine3> {
        let mut matrix_sum = DMat4::ZERO;
        let mut weight_sum = 0.0;
        for set in influences {
            let pairs = set.joints[vertex_index].into_iter().zip(set.weights[vertex_index]);
            // An unused slot may hold any joint index.
            for (joint, weight) in pairs.filter(|&(_, weight)| weight != 0.0) {
                let matrix = self.joint_matrices.get(joint as usize).ok_or_else(|| {
                    let joint_count = self.joint_matrices.len();
                    format!("a vertex uses joint {joint}, but its skin has {joint_count} joints")
                })?;
                matrix_sum += DMat4::from(*matrix) * weight;
                weight_sum += weight;
            }
        }
        if weight_sum == 0.0 {
            return Ok(self.node_transform);
        }
        // Quantized weights may not sum to exactly 1.
        Ok(DAffine3::from_mat4(matrix_sum / weight_sum))
    }
}
