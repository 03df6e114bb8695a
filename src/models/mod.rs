//! What an archive records about each model and its file: the key, the metadata and the mesh.

pub(crate) mod details;
pub(crate) mod file_identity;
pub(crate) mod file_status;
pub(crate) mod keys;
pub(crate) mod meshes;
pub(crate) mod metadata;
