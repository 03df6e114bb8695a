//! Readers of model files, one module a format. `docs/formats.md` says what each accepts.
//!
//! `load` is the entry point. It selects a reader from the table in `format`, which returns a
//! triangle `soup` or a `graph` of them, and validates the result as a mesh. To add a format, write a module with a
//! `parse` function and add a row to that table.

// Readers.
mod e57;
mod gltf;
mod obj;
mod off;
mod pcd;
mod ply;
mod step;
mod stl;
mod threemf;
mod xyz;

// Dispatch.
mod format;
mod geometry;
mod load;

// Code that the readers share.
mod error;
mod expansion;
mod external;
mod faces;
mod file;
mod graph;
mod guard;
mod soup;
pub(crate) mod table;
pub(crate) mod text;
mod weld;
pub(crate) mod zip_file;

pub(crate) use expansion::MAX_INSTANCE_COUNT;
pub use file::is_file;
pub(crate) use file::{get_disk_path, read_bytes, read_metadata};
pub use format::Format;
pub(crate) use geometry::ModelGeometry;
#[cfg(feature = "viewer")]
pub(crate) use load::detect_format;
pub(crate) use load::{READER_VERSION, list_external_files, may_refer_to_files};
pub(crate) use weld::Welder;
