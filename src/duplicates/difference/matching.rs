//! Deciding whether a point of one surface is on the other, given how each was meshed.

use glam::Vec3;

use super::sampled_surface::{SampledSurface, take_prefix};
use crate::duplicates::surface::{Probe, collect_points};
use crate::geometry::{ChordError, MIN_SMOOTH_COSINE, OrientedPoint, Similarity};
use crate::geometry::{Residual, find_closest_points, find_quantile};

/// Flat faces coincide within this many rounding errors, which covers the error of the pose.
const ROUNDING_ERROR_COUNT: f32 = 2.0;
/// Two meshes of a curved face lie within this many times the sum of their chord errors.
const CHORD_ERROR_COUNT: f32 = 2.0;
/// Neither chord error nor noise explains more than these fractions of the RMS radius and the width.
const MAX_RADIUS_FRACTION: f32 = 0.03;
const MAX_WIDTH_FRACTION: f32 = 0.15;
/// A random sample leaves holes of up to this many disc radii.
const MAX_HOLE_RADII: f32 = 3.0;
/// Beside a smooth convex edge, an offset leans along the surface by up to `tan(35°)` of its height.
const MAX_OFFSET_SLOPE: f32 = 0.7;
/// Normals are exactly parallel if the sine of their angle is below this.
const MAX_PARALLEL_SINE: f32 = 5e-4;
/// Noise tilts a normal by up to 60 degrees.
const MIN_NOISY_COSINE: f32 = 0.5;
/// Noise is measured in this many regions of the surface. A local change reaches few of them.
const NOISE_REGION_COUNT: usize = 16;
/// Noise in fewer regions, as from decimation, is measured at this quantile of all samples. It is
/// told from a change only if it is below a fraction of the largest deviation.
const LOCAL_NOISE_QUANTILE: f32 = 0.997;
const MAX_LOCAL_NOISE_FRACTION: f32 = 0.3;
/// The tolerance for noise, over its measured height.
const NOISE_MARGIN: f32 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::duplicates) enum MatchState {
    Shared,
    /// Within the tolerance, but across the other surface or beyond its edge. Meshing causes this
    /// at every rim, so it counts as a change only beside one.
    Marginal,
    Changed,
}

/// How a point relates to the other surface, in the local units of its own.
#[derive(Clone, Copy)]
pub(in crate::duplicates) struct PointMatch {
    pub state: MatchState,
    pub distance: f32,
    pub closest_point: Vec3,
}

/// Matches points of `source` with `target`. Lengths are in the source's local units.
pub(super) struct Matcher<'a> {
    pub source: &'a SampledSurface<'a>,
    target: &'a SampledSurface<'a>,
    /// From `source` to `target`.
    pub pose: Similarity,
    rounding_tolerance: f32,
    max_tolerance: f32,
    noise_tolerance: f32,
    /// Allows for the chord error of any curved face, since that moves the rim of a flat one.
    rim_tolerance: f32,
}

/// A point's offset from the target's nearest surface with a similar normal.
struct Offset {
    height: f32,
    tangential: f32,
    cosine: f32,
    chord_tolerance: f32,
    /// Whether the two faces are parallel planes or regular curved strips, which have no noise.
    is_exact: bool,
}

/// Lengths in the source's local units.
struct Noise {
    /// The largest height in a typical region.
    widespread: f32,
    local: f32,
    /// The largest distance of any detail point, which may be that of a change.
    max_distance: f32,
}

impl<'a> Matcher<'a> {
    /// Returns the matcher for each direction. `pose` maps the first surface to the second.
    pub fn create_pair(surfaces: [&'a SampledSurface<'a>; 2], pose: Similarity) -> [Self; 2] {
        let [first, second] = surfaces;
        let mut matchers =
            [Self::new(first, second, pose), Self::new(second, first, pose.inverse())];
        let scale = pose.scale as f32;
        let [own, other] = matchers.each_ref().map(Matcher::estimate_noise);
        let max_distance = own.max_distance.max(other.max_distance / scale);
        let widespread = NOISE_MARGIN * own.widespread.max(other.widespread / scale);
        let local = NOISE_MARGIN * own.local.max(other.local / scale);
        let noise = widespread.max(local.min(MAX_LOCAL_NOISE_FRACTION * max_distance));
        for (matcher, noise) in matchers.iter_mut().zip([noise, noise * scale]) {
            matcher.noise_tolerance = noise.min(matcher.max_tolerance);
        }
        matchers
    }

    fn new(
        source: &'a SampledSurface<'a>,
        target: &'a SampledSurface<'a>,
        pose: Similarity,
    ) -> Self {
        let scale = pose.scale as f32;
        let max_tolerance = (MAX_RADIUS_FRACTION * source.get_radius())
            .min(MAX_WIDTH_FRACTION * source.get_width());
        let rounding_error = source.get_rounding_error().max(target.get_rounding_error() / scale);
        let chord_error = source.prepared.max_chord_error + target.prepared.max_chord_error / scale;
        let hole_radius = MAX_HOLE_RADII * target.prepared.nearest.get_disc_radius() / scale;
        Self {
            source,
            target,
            pose,
            rounding_tolerance: ROUNDING_ERROR_COUNT * rounding_error,
            max_tolerance,
            noise_tolerance: 0.0,
            rim_tolerance: (CHORD_ERROR_COUNT * chord_error).min(max_tolerance) + hole_radius,
        }
    }

    /// Returns the largest distance at which a point can be shared or marginal.
    pub fn get_margin(&self) -> f32 {
        self.rounding_tolerance + self.rim_tolerance.max(self.noise_tolerance)
    }

    /// Returns the distance from the target within which half of the source's area lies.
    pub fn compute_median_distance(&self) -> f32 {
        find_quantile(self.compute_distances(&self.source.summary.samples), 0.5)
    }

    fn compute_distances(&self, points: &[OrientedPoint]) -> impl Iterator<Item = f32> {
        let residuals =
            Residual::compute_all(points, &self.target.prepared.nearest, &self.pose, 0.0);
        residuals.into_iter().map(|residual| residual.distance)
    }

    pub fn match_probes(&self, probes: &[Probe]) -> Vec<PointMatch> {
        let points = collect_points(probes);
        let (closest_points, _) = self.find_closest_points(&points, 0.0);
        let mut matches = Vec::with_capacity(probes.len());
        let mut undecided = Vec::new();
        for (index, (point, closest)) in points.iter().zip(closest_points).enumerate() {
            let distance = point.position.distance(closest.position);
            let is_aligned = point.normal.dot(closest.normal).abs() >= MIN_SMOOTH_COSINE;
            let is_shared = is_aligned && distance <= self.rounding_tolerance / 4.0;
            if !is_shared && distance <= self.get_margin() {
                undecided.push(index);
            }
            let state = if is_shared { MatchState::Shared } else { MatchState::Changed };
            matches.push(PointMatch { state, distance, closest_point: closest.position });
        }
        let undecided_probes: Vec<_> = undecided.iter().map(|&index| probes[index]).collect();
        for (index, offset) in undecided.into_iter().zip(self.compute_offsets(&undecided_probes)) {
            matches[index].state = self.classify_offset(&offset, matches[index].distance);
        }
        matches
    }

    fn classify_offset(&self, offset: &Offset, distance: f32) -> MatchState {
        let tolerance = self.rounding_tolerance + offset.chord_tolerance.max(self.noise_tolerance);
        let max_tangential = self.rounding_tolerance / 4.0 + MAX_OFFSET_SLOPE * offset.height;
        if offset.cosine < MIN_SMOOTH_COSINE {
            if distance <= tolerance { MatchState::Marginal } else { MatchState::Changed }
        } else if offset.height > tolerance && distance > tolerance {
            MatchState::Changed
        } else if offset.height > tolerance || offset.tangential > max_tangential {
            MatchState::Marginal
        } else {
            MatchState::Shared
        }
    }

    fn compute_offsets(&self, probes: &[Probe]) -> Vec<Offset> {
        let normal_weight = 2.0 * self.get_margin();
        let (targets, triangles) = self.find_closest_points(&collect_points(probes), normal_weight);
        let has_cloud =
            [self.source, self.target].iter().any(|surface| surface.prepared.mesh.is_point_cloud());
        let offsets =
            probes.iter().zip(targets).zip(triangles).map(|((probe, target), triangle)| {
                let offset = probe.point.position - target.position;
                let errors = [
                    self.source.prepared.get_chord_error(probe.triangle),
                    self.target.prepared.get_chord_error(triangle),
                ];
                let [own, other] = errors.map(|error| error.get_max_magnitude());
                let chord_error = own + other / self.pose.scale as f32;
                let is_parallel =
                    probe.point.normal.cross(target.normal).length() < MAX_PARALLEL_SINE;
                Offset {
                    height: offset.dot(target.normal).abs(),
                    tangential: offset.reject_from_normalized(target.normal).length(),
                    cosine: probe.point.normal.dot(target.normal).abs(),
                    chord_tolerance: (CHORD_ERROR_COUNT * chord_error).min(self.max_tolerance),
                    is_exact: !has_cloud && (is_parallel || errors.iter().all(is_regular_curve)),
                }
            });
        offsets.collect()
    }

    /// Measures the heights that neither exact faces nor chord errors explain.
    fn estimate_noise(&self) -> Noise {
        let samples = &self.source.summary.samples;
        let (_, triangles) = self.source.prepared.nearest.query_closest_points(samples, 0.0);
        let probes = samples.iter().zip(triangles);
        let probes: Vec<_> = probes.map(|(&point, triangle)| Probe { point, triangle }).collect();
        let centers = take_prefix(samples, NOISE_REGION_COUNT);
        let mut region_heights = vec![0.0f32; centers.len()];
        let mut heights = vec![0.0; samples.len()];
        for (index, offset) in self.compute_offsets(&probes).into_iter().enumerate() {
            let is_noise = !offset.is_exact
                && offset.cosine >= MIN_NOISY_COSINE
                && (offset.chord_tolerance / 4.0..self.max_tolerance).contains(&offset.height);
            if is_noise {
                let get_distance =
                    |&region: &usize| centers[region].position.distance(samples[index].position);
                let region = (0..centers.len()).min_by_key(|region| get_distance(region).to_bits());
                let region_height = &mut region_heights[region.unwrap_or(0)];
                *region_height = region_height.max(offset.height);
                heights[index] = offset.height;
            }
        }
        Noise {
            widespread: find_quantile(region_heights.into_iter(), 0.4),
            local: find_quantile(heights.into_iter(), LOCAL_NOISE_QUANTILE),
            max_distance: self.compute_distances(&self.source.details).fold(0.0, f32::max),
        }
    }

    fn find_closest_points(
        &self,
        points: &[OrientedPoint],
        normal_weight: f32,
    ) -> (Vec<OrientedPoint>, Vec<u32>) {
        find_closest_points(points, &self.target.prepared.nearest, &self.pose, normal_weight)
    }
}

fn is_regular_curve(error: &ChordError) -> bool {
    error.is_regular && error.magnitude > 0.0
}
