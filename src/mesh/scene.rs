//! The structure of a model file: named nodes, shared meshes and their instances.

use std::sync::Arc;

use glam::{DAffine3, DMat4};

use super::shape::Mesh;

/// The structure that a model file declares: a tree of named nodes, and meshes that are each stored
/// once and placed any number of times.
///
/// ```no_run
/// let scene = shapedb::mesh::Scene::read("gearbox.step")?;
/// for instance in scene.instances() {
///     let mesh = &scene.meshes()[instance.mesh_index];
///     println!("{} {}", scene.format_name_path(instance.node_index), mesh.area());
/// }
/// # Ok::<(), shapedb::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Scene {
    pub(crate) meshes: Vec<Mesh>,
    pub(crate) nodes: Vec<SceneNode>,
    pub(crate) instances: Vec<SceneInstance>,
    pub(crate) missing_parts: Vec<String>,
}

/// One occurrence of a product, an object or a body. A node follows its parent in the scene's list.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SceneNode {
    /// The name in the file, which may be empty.
    pub name: Arc<str>,
    /// The index of the node that contains this one.
    pub parent_index: Option<usize>,
}

/// One placement of a mesh.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SceneInstance {
    /// An index into [`Scene::nodes`].
    pub node_index: usize,
    /// An index into [`Scene::meshes`].
    pub mesh_index: usize,
    pub(crate) transform: DAffine3,
}

impl SceneInstance {
    /// Returns the transform from the mesh's model coordinates to the scene's. It is row-major, for
    /// column vectors.
    pub fn to_matrix(&self) -> [[f64; 4]; 4] {
        DMat4::from(self.transform).transpose().to_cols_array_2d()
    }
}

impl Scene {
    /// Returns a scene of one unnamed instance.
    pub(crate) fn from_mesh(mesh: Mesh) -> Self {
        let instance =
            SceneInstance { node_index: 0, mesh_index: 0, transform: DAffine3::IDENTITY };
        Self {
            meshes: vec![mesh],
            nodes: vec![SceneNode { name: Arc::default(), parent_index: None }],
            instances: vec![instance],
            missing_parts: Vec::new(),
        }
    }

    /// Returns the meshes that the instances share.
    pub fn meshes(&self) -> &[Mesh] {
        &self.meshes
    }

    /// Returns the nodes.
    pub fn nodes(&self) -> &[SceneNode] {
        &self.nodes
    }

    /// Returns the instances.
    pub fn instances(&self) -> &[SceneInstance] {
        &self.instances
    }

    /// Returns a message for each referenced part that could not be read, with its name and the cause.
    pub fn missing_parts(&self) -> &[String] {
        &self.missing_parts
    }

    /// Returns the names from the root to the node `node_index`, joined by `/`.
    ///
    /// # Panics
    ///
    /// Panics if `node_index` is not an index into [`Scene::nodes`].
    pub fn format_name_path(&self, node_index: usize) -> String {
        format_name_path(&self.nodes, node_index)
    }
}

/// Empty names are omitted, and so is a name that repeats its parent's, as the root product of an
/// external file does.
pub(crate) fn format_name_path(nodes: &[SceneNode], node_index: usize) -> String {
    let mut names: Vec<&str> =
        list_ancestors(nodes, node_index).map(|index| &*nodes[index].name).collect();
    names.retain(|name| !name.is_empty());
    names.dedup();
    names.reverse();
    names.join("/")
}

/// Iterates from `node_index` itself to its root.
pub(crate) fn list_ancestors(
    nodes: &[SceneNode],
    node_index: usize,
) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(node_index), |&index| nodes[index].parent_index)
}
