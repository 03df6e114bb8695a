//! Gaussian weights along one image axis.

use std::ops::Range;

/// The Gaussian weights of the columns, or of the rows, near a point.
pub(super) struct GaussianWindow {
    /// The pixel coordinates that have a weight.
    pub support: Range<usize>,
    /// Indexed by pixel coordinate; zero before `support`.
    pub weights: Vec<f32>,
}

impl GaussianWindow {
    /// Truncates the Gaussian at `radius` from `center`, and at the image's border.
    pub(super) fn new(center: f32, sigma: f32, radius: f32, image_size: usize) -> Self {
        let end = ((center + radius + 1.0) as usize).min(image_size);
        let start = ((center - radius + 1.0) as usize).min(end);
        // The ratio of adjacent weights changes by a constant factor, so the loop needs no `exp`.
        let offset = start as f32 - center;
        let exponent_scale = -0.5 / (sigma * sigma);
        let mut next_weight = (exponent_scale * (offset * offset)).exp();
        let mut ratio = (exponent_scale * (2.0 * offset + 1.0)).exp();
        let ratio_factor = (exponent_scale * 2.0).exp();
        let mut weights = vec![0.0; end];
        for weight in &mut weights[start..end] {
            *weight = next_weight;
            next_weight *= ratio;
            ratio *= ratio_factor;
        }
        Self { support: start..end, weights }
    }
}
