//! Limits on decoders: panic containment and a deterministic bound on work.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use super::error::ParseResult;

/// Converts a panic in `decode` to an error. The program's panic hook is left unchanged, and runs.
pub fn catch_panic<T>(decoder: &str, decode: impl FnOnce() -> ParseResult<T>) -> ParseResult<T> {
    let result = panic::catch_unwind(AssertUnwindSafe(decode));
    result.unwrap_or_else(|_| Err(format!("the {decoder} decoder panicked")))
}

/// A bound on a decoder's operation count, where one operation is roughly one vector multiply-add.
/// Unlike a timeout, it gives the same result on every machine and in a suspended process.
pub struct WorkBudget {
    limit: u64,
    consumed: Cell<u64>,
}

impl WorkBudget {
    pub fn new(limit: u64) -> Self {
        Self { limit, consumed: Cell::new(0) }
    }

    /// Records `operation_count` operations, and fails once the total exceeds the limit.
    pub fn consume(&self, operation_count: usize) -> ParseResult<()> {
        self.consumed.set(self.consumed.get().saturating_add(operation_count as u64));
        if self.consumed.get() <= self.limit {
            return Ok(());
        }
        Err(format!("decoding exceeds the limit of {} operations; export it as a mesh", self.limit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn panic_is_converted_to_an_error() {
        let result: ParseResult<()> = catch_panic("test", || panic!("decoder bug"));
        assert_eq!(result, Err("the test decoder panicked".into()));
    }

    #[test]
    fn budget_fails_permanently_past_its_limit() {
        let budget = WorkBudget::new(10);
        assert_eq!(budget.consume(10), Ok(()));
        assert!(budget.consume(usize::MAX).unwrap_err().contains("limit of 10 operations"));
        assert!(budget.consume(0).is_err());
    }
}
