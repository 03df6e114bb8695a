//! Progress reports during grouping.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::Result;

/// The phases of grouping, in the order in which they run.
#[derive(Clone, Copy)]
pub(crate) enum Phase {
    InspectingFiles,
    AnalyzingMeshes,
    Comparing,
}

/// Receives a phase with its completed and total step counts. An error cancels the grouping.
pub(crate) type ProgressCallback<'a> = dyn Fn(Phase, usize, usize) -> Result<()> + Sync + 'a;

/// Returns a function to call before each step of `phase`, from any thread.
pub(super) fn create_step_counter(
    report_progress: &ProgressCallback<'_>,
    phase: Phase,
    total: usize,
) -> impl Fn() -> Result<()> + Sync {
    let completed_count = AtomicUsize::new(0);
    move || report_progress(phase, completed_count.fetch_add(1, Ordering::Relaxed), total)
}
