//! The logger behind `--verbose`.

use log::{LevelFilter, Log, Metadata, Record};

use super::output::print_message;

/// Prints this crate's records to stderr, and drops those of its dependencies.
struct StderrLogger;

pub fn install_logger() {
    // A host program, such as the Python interpreter, keeps any logger that it has installed.
    if log::set_logger(&StderrLogger).is_ok() {
        log::set_max_level(LevelFilter::Debug);
    }
}

impl Log for StderrLogger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().split("::").next() == Some(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            let level = record.level();
            print_message(format_args!("[{level} {}] {}", record.target(), record.args()));
        }
    }

    fn flush(&self) {}
}
