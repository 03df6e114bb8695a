//! A bound on the work and memory that one document can demand.

use std::cell::Cell;

use crate::mesh::read::error::ParseResult;
use crate::mesh::read::graph::{self, MAX_ELEMENT_COUNT};

/// The cost of visiting a JSON object, which a mesh with many instances can repeat.
pub const JSON_OBJECT_COST: usize = 16;

/// Counts decoded and deformed elements, in units of one vertex position. Accessors can overlap
/// and meshes can be instantiated without limit, so the file size is no bound.
pub struct Budget {
    remaining: Cell<usize>,
}

impl Budget {
    pub fn new() -> Self {
        Self { remaining: Cell::new(3 * MAX_ELEMENT_COUNT) }
    }

    pub fn remaining(&self) -> usize {
        self.remaining.get()
    }

    pub fn consume(&self, cost: usize) -> ParseResult<()> {
        self.remaining
            .set(self.remaining().checked_sub(cost).ok_or_else(graph::format_size_error)?);
        Ok(())
    }

    /// Charges for the memory of `count` values of type `T`.
    pub fn consume_values<T>(&self, count: usize) -> ParseResult<()> {
        self.consume(count.saturating_mul(size_of::<T>()) / size_of::<[f64; 3]>())
    }
}
