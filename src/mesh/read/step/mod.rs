//! STEP files (ISO 10303-21), converted to triangles in millimetres. See `docs/step.md`.
//!
//! `files` is the entry point. In each file, `syntax` parses the text and `assembly` resolves the
//! components. For each `body`, `edges` samples every edge once, so that adjacent faces share
//! vertices, and `face` triangulates each face in the parameter space of its surface.

mod assembly;
mod body;
mod container;
mod edges;
mod entity;
mod face;
mod files;
mod geometry;
mod loops;
mod mesher;
mod placement;
mod references;
mod shell;
mod strings;
mod structure;
mod syntax;
mod tessellated;
mod transforms;
mod units;

pub use files::{list_external_files, may_refer_to_files, parse};
pub use references::EXTENSIONS;
