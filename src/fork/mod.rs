//! Keeps the library usable in a child process that was forked without `exec`.
//!
//! A child inherits its parent's descriptors and memory, but only the thread that called `fork`.
//! Nothing in this module logs: a logger's mutex may be held by a thread that the child lacks.

#[cfg(unix)]
pub(crate) mod descriptors;
mod owner;
mod pool;

pub(crate) use owner::OwnerProcess;
pub use pool::run_fork_safe;
