//! The `shapedb` command. Each subcommand has one file.

mod arguments;
mod attributes;
mod clusters;
mod compare;
mod components;
mod demo;
mod duplicates;
mod eval;
mod hits;
mod index;
mod info;
mod inspect;
mod list;
mod logger;
mod maintenance;
mod options;
mod output;
mod plot;
mod progress;
mod reference;
mod region;
mod relocate;
mod remove;
mod retrain;
mod search;
#[cfg(feature = "viewer")]
mod serve;
mod upgrade;
mod verify;

use std::ffi::OsString;

use arguments::Arguments;
use clap::Parser;
use output::{ExitStatus, Output, OutputFormat};
pub use reference::render_command_reference;

/// Runs a command line, whose first item is the program's name, and returns its exit code.
///
/// Unlike the rest of the crate, this prints and changes process-wide state: the Ctrl-C handler,
/// the global thread pool and the logger.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(error) => {
            return error.print().map_or(ExitStatus::Failure as u8, |()| error.exit_code() as u8);
        }
    };
    if arguments.verbose {
        logger::install_logger();
    }
    if let Some(thread_count) = arguments.threads {
        set_thread_count(thread_count.into());
    }
    let format = if arguments.json { OutputFormat::Json } else { OutputFormat::Text };
    let mut output = Output::new(format);
    let result = arguments.command.run(&mut output);
    output.finish(result) as u8
}

fn set_thread_count(thread_count: usize) {
    // This fails only in a host program that has a global pool already, which is then used.
    if let Err(error) = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build_global() {
        log::warn!("ignoring --threads {thread_count}: {error}");
    }
}
