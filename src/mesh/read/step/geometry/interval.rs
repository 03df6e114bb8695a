//! The domain of one parameter.

use std::f64::consts::TAU;

#[derive(Clone, Copy)]
pub struct Interval {
    pub min: f64,
    pub max: f64,
    pub is_periodic: bool,
}

impl Interval {
    pub const UNBOUNDED: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);
    pub const FULL_TURN: Self = Self { min: 0.0, max: TAU, is_periodic: true };

    /// Returns the non-periodic interval between two values in either order.
    pub const fn new(first: f64, second: f64) -> Self {
        Self { min: first.min(second), max: first.max(second), is_periodic: false }
    }

    pub fn from_values(values: impl IntoIterator<Item = f64>) -> Self {
        let empty = Self { min: f64::INFINITY, max: f64::NEG_INFINITY, is_periodic: false };
        values.into_iter().fold(empty, |interval, value| Self {
            min: interval.min.min(value),
            max: interval.max.max(value),
            ..interval
        })
    }

    pub fn get_length(self) -> f64 {
        self.max - self.min
    }

    pub fn get_period(self) -> Option<f64> {
        self.is_periodic.then(|| self.get_length())
    }

    pub fn is_bounded(self) -> bool {
        self.get_length().is_finite()
    }

    pub fn interpolate(self, fraction: f64) -> f64 {
        self.min + fraction * self.get_length()
    }

    /// Returns `step_count + 1` equally spaced values, including both ends.
    pub fn sample_uniformly(self, step_count: usize) -> impl Iterator<Item = f64> + Clone {
        (0..=step_count).map(move |step| self.interpolate(step as f64 / step_count as f64))
    }

    /// Maps `value` into the interval: modulo the period, or else by clamping.
    pub fn wrap(self, value: f64) -> f64 {
        if self.is_periodic && !(self.min..self.max).contains(&value) {
            self.min + (value - self.min).rem_euclid(self.get_length())
        } else {
            value.max(self.min).min(self.max)
        }
    }

    /// Returns the equivalent of `value` that is nearest to `reference`.
    pub fn unwrap_near(self, value: f64, reference: f64) -> f64 {
        self.get_period()
            .map_or(value, |period| value + ((reference - value) / period).round() * period)
    }

    /// Returns the part of this domain from `start` to `end` in the direction of increasing
    /// parameter. On a periodic domain, equal ends select the full period.
    pub fn select_arc(self, start: f64, end: f64) -> Self {
        let Some(period) = self.get_period() else {
            return Self::new(self.wrap(start), self.wrap(end));
        };
        let length = (end - start).rem_euclid(period);
        let is_full = length.min(period - length) < 1e-9 * period;
        Self {
            min: start,
            max: start + if is_full { period } else { length },
            is_periodic: is_full,
        }
    }

    /// Returns the equivalents of the ascending `values` that lie strictly inside `range`.
    pub fn repeat_within(self, values: &[f64], range: Self) -> Vec<f64> {
        /// Bounds the result for a range that spans very many periods.
        const MAX_VALUE_COUNT: usize = 1 << 20;
        let period = self.get_period().unwrap_or(0.0);
        let first_offset = if self.is_periodic { range.min - self.wrap(range.min) } else { 0.0 };
        let period_count = if self.is_periodic { range.get_length() / period + 2.0 } else { 1.0 };
        let repeat_count = (period_count as usize).min(1 + MAX_VALUE_COUNT / values.len().max(1));
        let offsets = (0..repeat_count).map(|index| first_offset + index as f64 * period);
        let repeated = offsets.flat_map(|offset| values.iter().map(move |value| value + offset));
        let margin = 1e-9 * range.get_length();
        repeated.filter(|&value| range.min + margin < value && value < range.max - margin).collect()
    }
}
