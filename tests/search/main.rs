//! Search, on generated codes.
#![allow(clippy::unwrap_used)]

mod approximate;
mod rerank;
