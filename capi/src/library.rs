//! The version, and the settings of the whole process.

use std::ffi::{c_char, c_void};

use log::{LevelFilter, Log, Metadata, Record};

use crate::arguments::{parse_enum, require};
use crate::status::shapedb_status::SHAPEDB_MISUSE;
use crate::status::{Failure, format_message, run_call, shapedb_status};
use shapedb_log_level::*;

/// The version of this header, as major * 1000000 + minor * 1000 + patch.
pub const SHAPEDB_VERSION_NUMBER: u32 = 1000;

/// More threads than this are a mistaken argument, and would exhaust the process's memory.
const MAX_THREAD_COUNT: usize = 4096;

/// The severity of a log message.
#[repr(C)]
#[allow(missing_docs)]
pub enum shapedb_log_level {
    SHAPEDB_LOG_ERROR = 1,
    SHAPEDB_LOG_WARNING = 2,
    SHAPEDB_LOG_INFO = 3,
    SHAPEDB_LOG_DEBUG = 4,
}

/// Receives a message and its shapedb_log_level, on any thread and possibly on several at once. It
/// must not call shapedb.
pub type shapedb_log_callback =
    Option<unsafe extern "C" fn(user_data: *mut c_void, level: u32, message: *const c_char)>;

/// A callback's context pointer.
pub(crate) struct UserData(pub *mut c_void);

// SAFETY: the pointer is only passed to its callback, which the header says runs on any thread.
unsafe impl Send for UserData {}
// SAFETY: as above.
unsafe impl Sync for UserData {}

struct CallbackLogger {
    callback: unsafe extern "C" fn(*mut c_void, u32, *const c_char),
    user_data: UserData,
}

impl Log for CallbackLogger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("shapedb")
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            let message = format_message(record.args());
            // SAFETY: the callback stays valid for the life of the process, as the header requires.
            unsafe { (self.callback)(self.user_data.0, record.level() as u32, message.as_ptr()) };
        }
    }

    fn flush(&self) {}
}

/// Returns the version of the loaded library, such as "0.1.0". The text is static.
#[unsafe(no_mangle)]
pub extern "C" fn shapedb_get_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Returns the SHAPEDB_VERSION_NUMBER of the loaded library.
#[unsafe(no_mangle)]
pub extern "C" fn shapedb_get_version_number() -> u32 {
    SHAPEDB_VERSION_NUMBER
}

/// Sets the number of worker threads, at most 4096; 0 is the default of one for each core. Once
/// they have started, which any call on a database can cause, it returns SHAPEDB_MISUSE.
#[unsafe(no_mangle)]
pub extern "C" fn shapedb_set_thread_count(thread_count: usize) -> shapedb_status {
    run_call(|| {
        if thread_count > MAX_THREAD_COUNT {
            let cause = format!("{thread_count} exceeds the maximum of {MAX_THREAD_COUNT}");
            return Err(Failure::invalid("thread_count", cause));
        }
        let result = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build_global();
        result.map_err(|error| Failure::new(SHAPEDB_MISUSE, error))
    })
}

/// Sends the library's diagnostics, up to the shapedb_log_level `max_level`, to `callback` for the
/// rest of the process's life. A second call returns SHAPEDB_MISUSE. `user_data` is optional.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn shapedb_set_log_callback(
    callback: shapedb_log_callback,
    user_data: *mut c_void,
    max_level: u32,
) -> shapedb_status {
    static LOGGER: std::sync::OnceLock<CallbackLogger> = std::sync::OnceLock::new();
    let levels = [
        (SHAPEDB_LOG_ERROR as u32, LevelFilter::Error),
        (SHAPEDB_LOG_WARNING as u32, LevelFilter::Warn),
        (SHAPEDB_LOG_INFO as u32, LevelFilter::Info),
        (SHAPEDB_LOG_DEBUG as u32, LevelFilter::Debug),
    ];
    run_call(|| {
        let callback = require("callback", callback)?;
        let max_level = parse_enum("max_level", max_level, &levels)?;
        let logger =
            LOGGER.get_or_init(|| CallbackLogger { callback, user_data: UserData(user_data) });
        log::set_logger(logger)
            .map_err(|_| Failure::new(SHAPEDB_MISUSE, "the log callback is already set"))?;
        log::set_max_level(max_level);
        Ok(())
    })
}
