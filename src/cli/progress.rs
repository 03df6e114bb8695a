//! A progress bar on a terminal, and a clean stop on Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use indicatif::{ProgressBar, ProgressStyle};

use super::output::ExitStatus;
use crate::archive::{Archive, Progress};

const COUNTER_TEMPLATE: &str = "{msg:10} {pos}";
const BAR_TEMPLATE: &str = "{msg:10} {wide_bar} {pos}/{len} {eta}";

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Runs a long `operation` with a progress bar. The first Ctrl-C lets it finish its current step,
/// and a second one exits immediately.
pub fn run_with_progress<T>(archive: &Archive, operation: impl FnOnce(&Archive) -> T) -> T {
    install_interrupt_handler();
    let bar = ProgressBar::no_length();
    let display = ProgressDisplay { bar: bar.clone(), previous: Mutex::new(None) };
    let archive = archive.clone().with_progress(move |progress| {
        display.update(progress);
        !IS_INTERRUPTED.load(Ordering::Relaxed)
    });
    let result = operation(&archive);
    bar.finish_and_clear();
    result
}

fn install_interrupt_handler() {
    let result = ctrlc::set_handler(|| {
        if IS_INTERRUPTED.swap(true, Ordering::Relaxed) {
            std::process::exit(ExitStatus::Interrupted as i32);
        }
    });
    // This fails if an earlier operation in this process has installed the handler.
    if let Err(error) = result {
        log::debug!("the Ctrl-C handler was not installed: {error}");
    }
}

struct ProgressDisplay {
    bar: ProgressBar,
    previous: Mutex<Option<Progress>>,
}

impl ProgressDisplay {
    fn update(&self, progress: Progress) {
        let mut previous = self.previous.lock().unwrap_or_else(PoisonError::into_inner);
        let is_same_stage = previous.replace(progress).is_some_and(|previous| {
            previous.stage == progress.stage && previous.total == progress.total
        });
        if !is_same_stage {
            self.start_stage(progress);
        }
        self.bar.set_position(progress.done as u64);
    }

    fn start_stage(&self, progress: Progress) {
        let template = if progress.total == 0 { COUNTER_TEMPLATE } else { BAR_TEMPLATE };
        self.bar.set_style(ProgressStyle::with_template(template).unwrap_or(self.bar.style()));
        self.bar.set_length(progress.total as u64);
        self.bar.set_message(progress.stage.to_string());
        self.bar.reset();
    }
}
