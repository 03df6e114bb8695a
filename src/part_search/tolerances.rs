//! How far a probe may lie from a model. All lengths are in radii of the probe.

use super::probe::Probe;

/// The tolerance of an exact mesh, which covers coordinates that were printed with four digits.
const MIN_MESH_TOLERANCE: f32 = 0.002;
/// A good scanner is calibrated to about this.
const MIN_CLOUD_TOLERANCE: f32 = 0.005;
/// Gaussian noise exceeds this many standard deviations at 1 point in 2,000.
const NOISE_DEVIATIONS: f32 = 3.5;
/// A tessellation that is coarser than this is the shape itself.
pub(super) const MAX_CHORD_ERROR: f32 = 0.02;
/// A depth camera blurs edges over about three pixels, and warps an object by 2% to 4% of its size.
const SENSOR_BLUR_IN_SPACINGS: f32 = 3.0;
const MIN_SENSOR_TOLERANCE: f32 = 0.04;
const MAX_SENSOR_TOLERANCE: f32 = 0.08;
/// In point spacings. A cloud with less noise was sampled from a mesh, and not measured.
const MIN_SENSOR_NOISE: f32 = 0.01;

#[derive(Clone, Copy)]
pub(super) struct Tolerances {
    /// What the measured noise explains.
    pub exact: f32,
    /// The median distance that it explains.
    pub exact_median: f32,
    /// What the resolution explains, for a piece of a surface.
    pub approximate: f32,
    /// What a sensor's distortion explains, for a scan whose outline also agrees.
    pub outline: f32,
}

impl Tolerances {
    pub fn new(probe: &Probe<'_>) -> Self {
        let floor = if probe.is_point_cloud() { MIN_CLOUD_TOLERANCE } else { MIN_MESH_TOLERANCE };
        let exact = floor + NOISE_DEVIATIONS * probe.noise;
        let sensor = (SENSOR_BLUR_IN_SPACINGS * probe.resolution)
            .clamp(MIN_SENSOR_TOLERANCE, MAX_SENSOR_TOLERANCE);
        // Resampling moves a mesh by up to half an edge, where it cuts a corner.
        let approximate =
            if probe.is_point_cloud() { sensor / 2.0 } else { probe.resolution / 2.0 };
        let outline = if probe.resolution > 0.0 { sensor } else { MAX_CHORD_ERROR / 2.0 };
        // A sensor that does not smooth its points has no error beyond their noise.
        let is_noiseless =
            probe.is_point_cloud() && probe.noise < MIN_SENSOR_NOISE * probe.resolution;
        let max_error = if probe.has_white_noise || is_noiseless { exact } else { f32::INFINITY };
        Self {
            exact,
            exact_median: floor / 3.0 + probe.noise,
            approximate: approximate.max(exact).min(max_error),
            outline: outline.max(exact).min(max_error),
        }
    }
}
