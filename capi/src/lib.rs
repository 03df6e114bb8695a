//! The C interface of shapedb: conversions only. cbindgen generates `include/shapedb.h` from these
//! modules, in the order below.
//!
//! # Safety
//!
//! Every exported function has the same contract, which the header states: a pointer that is not
//! null refers to a live value of its type, to as many elements as its count says, or to text that
//! ends with NUL. The bodies rely on that contract alone, so they do not repeat it for each call.
#![allow(unsafe_code, unsafe_op_in_unsafe_fn, clippy::missing_safety_doc, non_camel_case_types)]

mod arguments;
pub mod library;
pub mod object;
pub mod status;
pub mod texts;

pub mod attributes;
pub mod channel;
pub mod features;
pub mod filter;
pub mod histogram;
pub mod region;

pub mod database;
pub mod maintenance;

pub mod transaction;

pub mod snapshot;

pub mod hits;
pub mod model;
pub mod search;

#[cfg(feature = "archive")]
mod archive;
