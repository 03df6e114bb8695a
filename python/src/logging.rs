//! Forwards the `log` records of shapedb to the Python logger `shapedb`.
//!
//! A thread that logs only pushes the record onto a bounded, lock-free queue, so it never waits for
//! the GIL. The thread that made a call drains the queue when the call returns, and at every poll
//! of a long call.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Mutex, OnceLock};

use log::{Level, LevelFilter, Log, Metadata, Record};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::imports::import_cached;

/// Records beyond this many between two drains are counted and dropped, which bounds the memory.
const MAX_QUEUED_RECORDS: usize = 4096;

/// Records of other crates, such as the GPU libraries, are not forwarded.
const FORWARDED_CRATES: [&str; 2] = ["shapedb", env!("CARGO_CRATE_NAME")];

/// The queue of the process that installed the logger.
static FIRST_QUEUE: OnceLock<RecordQueue> = OnceLock::new();

struct QueuedRecord {
    level: Level,
    message: String,
}

/// The records of one process.
///
/// Every `OnceLock` and `Mutex` here is set or locked only while the GIL is held and no Python code
/// runs. `os.fork` needs the GIL, so a child never inherits one of them locked.
struct RecordQueue {
    sender: SyncSender<QueuedRecord>,
    receiver: Mutex<Receiver<QueuedRecord>>,
    dropped_count: AtomicUsize,
    /// The queue that replaces this one in a forked child.
    replacement: OnceLock<Box<RecordQueue>>,
}

impl RecordQueue {
    fn new() -> Self {
        let (sender, receiver) = mpsc::sync_channel(MAX_QUEUED_RECORDS);
        Self {
            sender,
            receiver: Mutex::new(receiver),
            dropped_count: AtomicUsize::new(0),
            replacement: OnceLock::new(),
        }
    }

    fn push(&self, record: QueuedRecord) {
        if self.sender.try_send(record).is_err() {
            self.dropped_count.fetch_add(1, Relaxed);
        }
    }

    /// Removes the queued records, and appends a warning if any were dropped.
    fn take_records(&self, _gil: Python<'_>) -> Vec<QueuedRecord> {
        let Ok(receiver) = self.receiver.try_lock() else { return Vec::new() };
        let mut records: Vec<_> = receiver.try_iter().take(MAX_QUEUED_RECORDS).collect();
        let dropped_count = self.dropped_count.swap(0, Relaxed);
        if dropped_count > 0 {
            let message = format!(
                "dropped {dropped_count} log records; the queue's capacity is {MAX_QUEUED_RECORDS}"
            );
            records.push(QueuedRecord { level: Level::Warn, message });
        }
        records
    }
}

/// Returns this process's queue, or `None` if the logger is not installed.
fn get_queue() -> Option<&'static RecordQueue> {
    let mut queue = FIRST_QUEUE.get()?;
    while let Some(replacement) = queue.replacement.get() {
        queue = replacement;
    }
    Some(queue)
}

struct QueueLogger;

impl Log for QueueLogger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let crate_name = metadata.target().split("::").next().unwrap_or_default();
        metadata.level() <= log::max_level() && FORWARDED_CRATES.contains(&crate_name)
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata())
            && let Some(queue) = get_queue()
        {
            queue.push(QueuedRecord { level: record.level(), message: record.args().to_string() });
        }
    }

    fn flush(&self) {}
}

/// Installs the logger if there is none, and copies the Python logger's level to it.
///
/// This runs before each library call, and not at import, because a process has only one logger and
/// the command that `run_command` starts installs another.
pub fn prepare_logger(py: Python<'_>) -> PyResult<()> {
    if FIRST_QUEUE.get().is_none() {
        if log::set_logger(&QueueLogger).is_err() {
            return Ok(());
        }
        FIRST_QUEUE.get_or_init(RecordQueue::new);
    }
    let min_level: i64 = get_python_logger(py)?.call_method0("getEffectiveLevel")?.extract()?;
    let enabled_levels = Level::iter().filter(|&level| to_python_level(level) >= min_level);
    let max_level = enabled_levels.max();
    log::set_max_level(max_level.map_or(LevelFilter::Off, |level| level.to_level_filter()));
    Ok(())
}

/// Passes the queued records to the Python logger, on the calling thread.
pub fn forward_records(py: Python<'_>) -> PyResult<()> {
    let Some(queue) = get_queue() else { return Ok(()) };
    for record in queue.take_records(py) {
        let level = to_python_level(record.level);
        get_python_logger(py)?.call_method1("log", (level, record.message))?;
    }
    Ok(())
}

/// Gives a forked child an empty queue. The inherited one contains the parent's records, and a
/// thread that does not exist in the child may have been halfway through a push.
#[pyfunction]
pub fn replace_queue_after_fork() {
    if let Some(inherited) = get_queue() {
        inherited.replacement.get_or_init(|| Box::new(RecordQueue::new()));
    }
}

fn get_python_logger(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    static LOGGER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    import_cached(py, &LOGGER, "shapedb._logging", "LOGGER")
}

/// Returns the numeric level of Python's `logging`, which has no name for `Trace`.
fn to_python_level(level: Level) -> i64 {
    match level {
        Level::Error => 40,
        Level::Warn => 30,
        Level::Info => 20,
        Level::Debug => 10,
        Level::Trace => 5,
    }
}
