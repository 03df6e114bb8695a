//! Running Rust without the GIL, while the calling thread handles Ctrl-C, callbacks and logging.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::errors::{Result, invalid_argument_error};
use crate::logging::{forward_records, prepare_logger};

/// How often a long call checks for Ctrl-C and reports its progress: too short for a user to notice.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Locks `mutex`, ignoring poisoning. A mutex that is locked without the GIL may be inherited locked
/// by a forked child.
pub fn lock_ignoring_poison<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a short call without the GIL. Ctrl-C takes effect only after `work` returns.
pub fn run_without_gil<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    prepare_logger(py)?;
    let result = py.detach(|| shapedb::run_fork_safe(work));
    forward_records(py)?;
    result
}

/// Python code that a worker thread needs the calling thread to run.
type PythonTask = Box<dyn FnOnce(Python<'_>) -> PyResult<()> + Send>;

enum WorkerMessage {
    Run(PythonTask),
    Finished,
}

struct Progress {
    stage: String,
    done_count: usize,
    total_count: usize,
}

/// The channel from the worker threads of a long call to the Python thread that made the call.
#[derive(Clone)]
pub struct CallbackChannel {
    sender: Sender<WorkerMessage>,
    is_cancelled: Arc<AtomicBool>,
    latest_progress: Arc<Mutex<Option<Progress>>>,
}

impl CallbackChannel {
    /// Records the progress, and returns whether the work may continue.
    pub fn report_progress(
        &self,
        stage: impl ToString,
        done_count: usize,
        total_count: usize,
    ) -> bool {
        let progress = Progress { stage: stage.to_string(), done_count, total_count };
        *lock_ignoring_poison(&self.latest_progress) = Some(progress);
        !self.is_cancelled.load(Relaxed)
    }

    /// Runs `callback` on the calling thread and waits for its result. An exception cancels the
    /// whole call.
    pub fn run_callback<T: Send + 'static>(
        &self,
        callback: impl FnOnce(Python<'_>) -> Result<T> + Send + 'static,
    ) -> shapedb::Result<T> {
        let (result_sender, result_receiver) = mpsc::channel();
        let task = move |py: Python<'_>| {
            // This cannot fail: the worker waits on the receiver.
            let _ = result_sender.send(callback(py)?);
            Ok(())
        };
        // A task that is undelivered, skipped or raises drops its sender, which ends the wait.
        let _ = self.sender.send(WorkerMessage::Run(Box::new(task)));
        result_receiver.recv().map_err(|_| shapedb::Error::Interrupted)
    }

    /// Polls until the worker finishes, and returns the first Python exception. After an exception
    /// the work is cancelled, and further tasks are dropped.
    fn serve_worker(
        &self,
        receiver: &Receiver<WorkerMessage>,
        reporter: &Py<PyAny>,
    ) -> Option<PyErr> {
        let mut exception = None;
        loop {
            let task = match receiver.recv_timeout(POLL_INTERVAL) {
                Ok(WorkerMessage::Run(task)) => Some(task),
                Err(RecvTimeoutError::Timeout) => None,
                Ok(WorkerMessage::Finished) | Err(RecvTimeoutError::Disconnected) => {
                    return exception;
                }
            };
            if exception.is_none() {
                let progress = lock_ignoring_poison(&self.latest_progress).take();
                exception = Python::attach(|py| poll_once(reporter.bind(py), progress, task)).err();
                self.is_cancelled.store(exception.is_some(), Relaxed);
            }
        }
    }
}

fn poll_once(
    reporter: &Bound<'_, PyAny>,
    progress: Option<Progress>,
    task: Option<PythonTask>,
) -> PyResult<()> {
    let py = reporter.py();
    py.check_signals()?;
    forward_records(py)?;
    if let Some(Progress { stage, done_count, total_count }) = progress {
        reporter.call_method1("report", (stage, done_count, total_count))?;
    }
    task.map_or(Ok(()), |task| task(py))
}

/// Sends [`WorkerMessage::Finished`] when dropped, so a worker that panics also ends the polling.
struct CompletionGuard(Sender<WorkerMessage>);

impl Drop for CompletionGuard {
    fn drop(&mut self) {
        let _ = self.0.send(WorkerMessage::Finished);
    }
}

fn create_pool() -> Result<ThreadPool> {
    ThreadPoolBuilder::new().build().map_err(|error| invalid_argument_error("threads", error))
}

/// Runs a long call that Ctrl-C can interrupt. `progress` is the Python argument of that name.
///
/// The call has its own thread pool, so its callbacks can use the package without a deadlock.
pub fn run_interruptible<T: Send>(
    py: Python<'_>,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(&CallbackChannel) -> Result<T> + Send,
) -> Result<T> {
    prepare_logger(py)?;
    let progress_module = py.import("shapedb._progress")?;
    let reporter = &progress_module.call_method1("ProgressReporter", (progress,))?.unbind();
    let (sender, receiver) = mpsc::channel();
    let caller =
        &CallbackChannel { sender, is_cancelled: Arc::default(), latest_progress: Arc::default() };
    let pool = create_pool()?;
    let result = py.detach(move || {
        std::thread::scope(|scope| {
            let worker = scope.spawn(|| {
                let _completion_guard = CompletionGuard(caller.sender.clone());
                pool.install(|| work(caller))
            });
            let exception = caller.serve_worker(&receiver, reporter);
            let result = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            exception.map_or(result, |exception| Err(exception.into()))
        })
    });
    reporter.call_method0(py, "close")?;
    forward_records(py)?;
    result
}
