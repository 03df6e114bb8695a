//! Heat kernel signatures and their key points, computed from a [`Spectrum`].

use std::cmp::Reverse;
use std::f64::consts::LN_10;

use faer::Mat;
use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

use super::spectrum::Spectrum;

/// The paper's number of diffusion times, which are evenly spaced on a logarithmic scale.
const TIME_COUNT: usize = 100;
/// The lower bound on the decay exponent, which avoids slow subnormal numbers.
const MIN_DECAY_EXPONENT: f64 = -200.0;

/// Which values of a normalized signature form the feature: the paper's four runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HksTimeSelection {
    /// Run 1: the minimum, maximum, mean, median and standard deviation.
    Statistics,
    /// Run 2: 19 values, at every fifth time.
    Every5,
    /// Run 3: 9 values, at every tenth time.
    Every10,
    /// Run 4, the paper's choice: 4 values, at every twentieth time.
    #[default]
    Every20,
}

impl HksTimeSelection {
    pub(super) fn select_values(self, signature: Array1<f64>) -> Vec<f64> {
        debug_assert_eq!(signature.len(), TIME_COUNT);
        let step = match self {
            Self::Statistics => return compute_statistics(&signature),
            Self::Every5 => 5,
            Self::Every10 => 10,
            Self::Every20 => 20,
        };
        (step..TIME_COUNT).step_by(step).map(|time| signature[time - 1]).collect()
    }
}

fn compute_statistics(signature: &Array1<f64>) -> Vec<f64> {
    // A signature decreases with time, so it is already sorted.
    let min = signature[TIME_COUNT - 1];
    let max = signature[0];
    let median = (signature[TIME_COUNT / 2 - 1] + signature[TIME_COUNT / 2]) / 2.0;
    let mean = signature.sum() / TIME_COUNT as f64;
    vec![min, max, mean, median, signature.std(1.0)]
}

impl Spectrum {
    /// Returns the paper's 100 diffusion times, from 4 ln 10 divided by the last eigenvalue to
    /// 4 ln 10 divided by the second.
    pub fn times(&self) -> Array1<f64> {
        let log_min_time = (4.0 * LN_10 / self.values[self.values.len() - 1]).ln();
        let log_max_time = (4.0 * LN_10 / self.values[1]).ln();
        Array1::linspace(log_min_time, log_max_time, TIME_COUNT).exp()
    }

    /// Phase 1: returns, for each vertex (row) and time (column), the heat density that remains at
    /// the vertex from a unit heat source there.
    pub fn signatures(&self) -> Array2<f64> {
        let (vertex_count, eigenpair_count) = self.functions.dim();
        let times = self.times();
        let squared_functions = Mat::from_fn(vertex_count, eigenpair_count, |vertex, eigenpair| {
            self.functions[[vertex, eigenpair]].powi(2)
        });
        let decay = Mat::from_fn(eigenpair_count, TIME_COUNT, |eigenpair, time| {
            (-self.values[eigenpair] * times[time]).max(MIN_DECAY_EXPONENT).exp()
        });
        let heat = squared_functions * decay;
        Array2::from_shape_fn((vertex_count, TIME_COUNT), |index| heat[index])
    }

    /// Phase 2: returns the vertices whose signature is the maximum of their two-ring at some time,
    /// in descending order of the number of such times. The paper does not publish its own filter.
    pub fn key_points(&self, signatures: &Array2<f64>) -> Vec<usize> {
        let two_ring_maxima =
            self.compute_one_ring_maxima(&self.compute_one_ring_maxima(signatures));
        let differences = two_ring_maxima - signatures;
        let persistence = differences
            .fold_axis(Axis(1), 0, |count, &difference| count + usize::from(difference == 0.0));
        let mut vertices: Vec<_> =
            (0..self.adjacency.len()).filter(|&vertex| persistence[vertex] > 0).collect();
        vertices.sort_by_key(|&vertex| Reverse(persistence[vertex]));
        vertices
    }

    /// Returns the element-wise maximum of each vertex's row and its neighbors' rows.
    fn compute_one_ring_maxima(&self, values: &Array2<f64>) -> Array2<f64> {
        let mut maxima = values.clone();
        for (mut row, neighbors) in maxima.outer_iter_mut().zip(&self.adjacency) {
            for &neighbor in neighbors {
                row.zip_mut_with(&values.row(neighbor), |max, &value| *max = value.max(*max));
            }
        }
        maxima
    }
}
