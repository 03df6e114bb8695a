//! The storage layer, with an application's own codes. `SHAPEDB_FULL=1` runs the long forms.

#![allow(clippy::unwrap_used)]

mod arguments;
mod corruption;
mod disk;
mod exact;
mod fault_injection;
#[cfg(unix)]
mod files;
#[cfg(unix)]
mod fork;
mod format;
mod independent_reader;
mod large_inputs;
#[cfg(unix)]
mod leaks;
mod maintenance;
mod processes;
mod reference_model;
mod regions;
#[cfg(unix)]
mod replacement;
mod samples;
