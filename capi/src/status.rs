//! Status codes, and the boundary that turns errors and panics into them.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::fmt::Display;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};

use shapedb_status::*;

/// The result of a call.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum shapedb_status {
    /// Success.
    SHAPEDB_OK = 0,
    /// An argument is NULL, malformed or over a limit. Nothing was changed.
    SHAPEDB_INVALID_ARGUMENT = 1,
    /// No model, region, blob or channel has the given name.
    SHAPEDB_NOT_FOUND = 2,
    /// An I/O operation failed. See shapedb_get_os_error.
    SHAPEDB_IO_ERROR = 3,
    /// An input file cannot be used.
    SHAPEDB_INVALID_FILE = 4,
    /// There is no database at the path.
    SHAPEDB_NO_DATABASE = 5,
    /// The directory of a new database is not empty.
    SHAPEDB_DIRECTORY_NOT_EMPTY = 6,
    /// The database was written by a later release.
    SHAPEDB_NEWER_FORMAT = 7,
    /// A file of the database fails its checks.
    SHAPEDB_CORRUPTED = 8,
    /// Another writer held the lock until the timeout.
    SHAPEDB_BUSY = 9,
    /// The database was moved, deleted or replaced during a write, which was not committed.
    SHAPEDB_REPLACED = 10,
    /// A forked child process tried to write through a handle of its parent.
    SHAPEDB_FORKED = 11,
    /// Codes or a histogram come from another codebook than the channel's.
    SHAPEDB_CODEBOOK_MISMATCH = 12,
    /// The GPU is unavailable or has failed.
    SHAPEDB_DEVICE_ERROR = 13,
    /// An earlier write of this transaction failed. Free it and begin another.
    SHAPEDB_POISONED = 14,
    /// The progress callback cancelled the call. Earlier commits are kept.
    SHAPEDB_INTERRUPTED = 15,
    /// The call is not allowed in this state, as on a transaction after its commit.
    SHAPEDB_MISUSE = 16,
    /// A result has text with a NUL character, which was stored through another language.
    SHAPEDB_UNREPRESENTABLE = 17,
    /// A bug in shapedb.
    SHAPEDB_INTERNAL_ERROR = 18,
}

/// The status and the message of a failed call.
pub struct Failure {
    status: shapedb_status,
    message: CString,
    os_error: c_int,
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;

thread_local! {
    /// It has no destructor, so it is still accessible in `atexit` handlers and C++ static
    /// destructors, which run after those of the thread.
    static LAST_FAILURE: ManuallyDrop<RefCell<Option<Failure>>> = const { ManuallyDrop::new(RefCell::new(None)) };
    static CLEANUP: FailureCleanup = const { FailureCleanup };
}

/// Frees [`LAST_FAILURE`] when its thread ends.
struct FailureCleanup;

impl Drop for FailureCleanup {
    fn drop(&mut self) {
        LAST_FAILURE.with(|last| last.take());
    }
}

impl Failure {
    #[cold]
    pub(crate) fn new(status: shapedb_status, message: impl Display) -> Self {
        Self { status, message: format_message(message), os_error: 0 }
    }

    pub(crate) fn invalid(parameter: &str, cause: impl Display) -> Self {
        Self::new(SHAPEDB_INVALID_ARGUMENT, format_args!("invalid {parameter}: {cause}"))
    }

    pub(crate) fn not_found(kind: &'static str, name: &str) -> Self {
        shapedb::Error::NotFound { kind, name: name.to_owned() }.into()
    }

    fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let cause = formatted.or(payload.downcast_ref().copied()).unwrap_or("unknown cause");
        Self::new(SHAPEDB_INTERNAL_ERROR, format_args!("internal error: {cause}"))
    }
}

/// Formats `message` as C text, with any NUL character escaped.
pub(crate) fn format_message(message: impl Display) -> CString {
    CString::new(message.to_string().replace('\0', "\\0")).unwrap_or_default()
}

impl From<shapedb::Error> for Failure {
    fn from(error: shapedb::Error) -> Self {
        use shapedb::Error::*;
        let status = match &error {
            _ if error.is_invalid_argument() => SHAPEDB_INVALID_ARGUMENT,
            Io { source, .. } => {
                let os_error = source.raw_os_error().unwrap_or(0);
                return Self { os_error, ..Self::new(SHAPEDB_IO_ERROR, &error) };
            }
            NotFound { .. } => SHAPEDB_NOT_FOUND,
            InvalidFile { .. } => SHAPEDB_INVALID_FILE,
            NoDatabase { .. } => SHAPEDB_NO_DATABASE,
            DirectoryNotEmpty { .. } => SHAPEDB_DIRECTORY_NOT_EMPTY,
            NewerFormat { .. } => SHAPEDB_NEWER_FORMAT,
            Corrupted { .. } => SHAPEDB_CORRUPTED,
            LockTimeout { .. } => SHAPEDB_BUSY,
            Replaced { .. } => SHAPEDB_REPLACED,
            Forked { .. } => SHAPEDB_FORKED,
            CodebookMismatch { .. } => SHAPEDB_CODEBOOK_MISMATCH,
            Device { .. } => SHAPEDB_DEVICE_ERROR,
            Poisoned => SHAPEDB_POISONED,
            Interrupted => SHAPEDB_INTERRUPTED,
            _ => SHAPEDB_INTERNAL_ERROR,
        };
        Self::new(status, error)
    }
}

/// Runs the body of an exported function. An error or a panic becomes the thread's last failure.
pub fn run_call(body: impl FnOnce() -> Result<()>) -> shapedb_status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => SHAPEDB_OK,
        Ok(Err(failure)) => record_failure(failure),
        Err(payload) => record_failure(Failure::from_panic(&*payload)),
    }
}

fn record_failure(failure: Failure) -> shapedb_status {
    let status = failure.status;
    // The access registers the cleanup, and fails if that has already run.
    CLEANUP.try_with(|_| ()).ok();
    LAST_FAILURE.with(|last| last.replace(Some(failure)));
    status
}

fn read_last_failure<T>(read_field: impl FnOnce(&Failure) -> T) -> Option<T> {
    LAST_FAILURE.with(|last| last.borrow().as_ref().map(read_field))
}

/// Returns the message of this thread's last failed call, or "" if there was none. It is valid
/// until another call fails on this thread.
#[unsafe(no_mangle)]
pub extern "C" fn shapedb_get_error_message() -> *const c_char {
    read_last_failure(|failure| failure.message.as_ptr()).unwrap_or(c"".as_ptr())
}

/// Returns the errno, or on Windows the Win32 error code, of this thread's last failed call. It is
/// 0 if the failure has none.
#[unsafe(no_mangle)]
pub extern "C" fn shapedb_get_os_error() -> c_int {
    read_last_failure(|failure| failure.os_error).unwrap_or(0)
}
