//! Meshes and point clouds: reading, sampling and rendering.

mod packed;
mod read;
mod render;
mod sample;
mod scene;
mod shape;

pub(crate) use read::READER_VERSION;
pub(crate) use read::Welder;
#[cfg(feature = "viewer")]
pub(crate) use read::detect_format;
pub use read::{Format, is_file};
pub(crate) use read::{
    MAX_INSTANCE_COUNT, ModelGeometry, get_disk_path, may_refer_to_files, read_metadata, zip_file,
};
pub(crate) use read::{list_external_files, read_bytes, table, text};
pub(crate) use render::estimate_spacing;
pub use render::{Camera, Renderer, Viewpoints};
pub use sample::SurfacePoints;
pub use scene::{Scene, SceneInstance, SceneNode};
pub(crate) use scene::{format_name_path, list_ancestors};
pub use shape::Mesh;
