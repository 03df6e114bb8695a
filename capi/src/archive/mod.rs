//! Meshes, and archives of them: the feature `archive`.

mod failures;
mod handle;
mod index;
mod mesh;
mod query;
mod search;

mod collection;
mod comparison;
