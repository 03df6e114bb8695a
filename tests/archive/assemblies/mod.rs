//! Assemblies: their components, where-used search, upkeep, and ZIP files.

mod files;
mod fixture;
mod search;
mod structure;
mod upkeep;
mod zip_files;
