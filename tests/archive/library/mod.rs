//! A library of files that changes between runs of `index`.

#![cfg(unix)]

pub mod fixture;
mod links;
mod moves;
mod prune;
mod relocate;
mod replacements;
mod upgrade;
