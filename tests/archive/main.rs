//! `Archive` and the command, on generated parts.

#![allow(clippy::unwrap_used)]

mod assemblies;
mod codebooks;
mod command;
mod copies;
mod details;
mod index;
mod library;
mod parts;
mod pictures;
mod plates;
mod scans;
mod shapes;
mod tables;
