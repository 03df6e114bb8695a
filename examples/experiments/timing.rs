//! Timing of the stages of a run.

use std::ops::AddAssign;
use std::sync::Mutex;
use std::time::Instant;

/// The time of each stage. A value is NaN if the stage's result came from the cache.
#[derive(Clone, Copy, Default)]
pub struct Timings {
    /// The median for one model.
    pub describe_milliseconds: f64,
    /// The median for one model.
    pub encode_milliseconds: f64,
    pub train_seconds: f64,
}

impl AddAssign for Timings {
    fn add_assign(&mut self, addend: Self) {
        self.describe_milliseconds += addend.describe_milliseconds;
        self.encode_milliseconds += addend.encode_milliseconds;
        self.train_seconds += addend.train_seconds;
    }
}

/// Collects the durations of operations that run on any thread.
#[derive(Default)]
pub struct Stopwatch(Mutex<Vec<f64>>);

impl Stopwatch {
    pub fn measure<T>(&self, operation: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = operation();
        self.0
            .lock()
            .expect("no operation runs under the lock")
            .push(start.elapsed().as_secs_f64());
        result
    }

    /// Returns NaN if nothing was measured.
    pub fn into_median_seconds(self) -> f64 {
        let mut durations = self.0.into_inner().unwrap_or_default();
        durations.sort_by(f64::total_cmp);
        durations.get(durations.len() / 2).copied().unwrap_or(f64::NAN)
    }
}
