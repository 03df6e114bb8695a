//! Orientation assignment: the peak of the histogram of gradient angles around a point.

use super::gaussian_window::GaussianWindow;
use super::gradients::Gradients;

/// The number of histogram bins, as in Lowe's method.
pub(super) const BIN_COUNT: usize = 36;
/// The radius of the Gaussian window, in standard deviations.
const WINDOW_RADIUS_IN_SIGMAS: f32 = 2.5;

/// Returns the dominant gradient angle, in turns, in a Gaussian window of `sigma` pixels.
pub(crate) fn find_dominant_orientation(
    gradients: &Gradients,
    center: [f32; 2],
    sigma: f32,
) -> f32 {
    let radius = WINDOW_RADIUS_IN_SIGMAS * sigma;
    let columns = GaussianWindow::new(center[0], sigma, radius, gradients.image_size);
    let rows = GaussianWindow::new(center[1], sigma, radius, gradients.image_size);
    // The extra bin receives the angles that round up to a whole turn.
    let mut histogram = [0.0; BIN_COUNT + 1];
    for row in rows.support {
        for gradient in gradients.get_row_span(row, columns.support.clone()) {
            let window_weight = rows.weights[row] * columns.weights[gradient.column as usize];
            let bin = (gradient.angle_turns * BIN_COUNT as f32 + 0.5) as u8;
            histogram[usize::from(bin).min(BIN_COUNT)] += window_weight * gradient.weight;
        }
    }
    histogram[0] += histogram[BIN_COUNT];
    let peak = interpolate_peak(&smooth_histogram(&histogram[..BIN_COUNT]));
    (peak / BIN_COUNT as f32).rem_euclid(1.0)
}

/// Convolves a circular histogram with the binomial kernel (1, 4, 6, 4, 1).
fn smooth_histogram(histogram: &[f32]) -> [f32; BIN_COUNT] {
    std::array::from_fn(|bin| {
        let values: [f32; 5] =
            std::array::from_fn(|step| histogram[(bin + BIN_COUNT - 2 + step) % BIN_COUNT]);
        values[0] + values[4] + 4.0 * (values[1] + values[3]) + 6.0 * values[2]
    })
}

/// Returns the vertex, in bins, of the parabola through the highest bin and its two neighbors.
fn interpolate_peak(histogram: &[f32; BIN_COUNT]) -> f32 {
    let peak = (0..BIN_COUNT).max_by(|&a, &b| histogram[a].total_cmp(&histogram[b])).unwrap_or(0);
    let left = histogram[(peak + BIN_COUNT - 1) % BIN_COUNT];
    let right = histogram[(peak + 1) % BIN_COUNT];
    let curvature = (2.0 * histogram[peak] - left - right).max(f32::MIN_POSITIVE);
    let offset = 0.5 * (right - left) / curvature;
    peak as f32 + offset.clamp(-0.5, 0.5)
}
