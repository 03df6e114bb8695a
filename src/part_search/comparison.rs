//! Measurements of a probe against a model, in one pose.

use std::ops::{Range, RangeInclusive};

use glam::Vec3;

use super::gaps::{STEP_COUNT, find_overhangs, find_rim_holes, measure_overhang};
use super::host::Host;
use super::probe::{MEASURED_POINT_COUNT, Probe};
use crate::geometry::{
    Freedom, OrientedPoint, Residual, Similarity, SurfaceBvh, find_closest_points, find_quantile,
};

/// The points of a cloud that are measured. Its noise makes more of them useless.
const CLOUD_POINT_COUNT: usize = 1024;
/// A point nearer to the model than this is a discrepancy, and a farther one may be clutter.
const CLUTTER_DISTANCE: f32 = 0.1;
/// The fractions of a cloud that a small feature takes.
const FEATURE_FRACTIONS: RangeInclusive<f32> = 0.004..=0.04;
/// A probe that keeps this fraction of its inliers when it is moved by [`SLIDE_DISTANCE`] slides.
const MAX_RETAINED_FRACTION: f32 = 0.8;
const SLIDE_DISTANCE: f32 = 0.25;
const SLIDE_POINT_COUNT: usize = 64;
/// The normals of a thicket agree less than this on average.
const MAX_THICKET_COSINE: f32 = 0.95;
/// Normals agree within 45 degrees.
const MIN_AGREEING_COSINE: f32 = 0.7;
/// Fewer points of a rim than this may be on a crack between triangles.
const MIN_FILLED_RIM_COUNT: usize = 4;

pub(super) struct Comparison<'a> {
    pub probe: &'a Probe<'a>,
    pub host: &'a Host<'a>,
    pub surface: &'a SurfaceBvh,
    pub pose: Similarity,
    /// Those of the first points of the probe.
    pub residuals: Vec<Residual>,
    pub salient_residuals: Vec<Residual>,
}

/// The fractions of a probe that are within a tolerance.
#[derive(Clone, Copy, Debug)]
pub(super) struct Coverage {
    pub surface: f32,
    pub salient: f32,
    /// That of the salient points that cannot be clutter.
    pub nearby_salient: f32,
}

impl Coverage {
    pub fn reaches(self, required: Self) -> bool {
        self.surface >= required.surface
            && self.salient >= required.salient
            && self.nearby_salient >= required.nearby_salient
    }
}

impl<'a> Comparison<'a> {
    pub fn new(
        probe: &'a Probe<'a>,
        host: &'a Host<'a>,
        surface: &'a SurfaceBvh,
        pose: Similarity,
    ) -> Self {
        let point_count =
            if probe.is_point_cloud() { CLOUD_POINT_COUNT } else { MEASURED_POINT_COUNT };
        let residuals = Residual::compute_all(&probe.points[..point_count], surface, &pose, 0.0);
        let salient_residuals = Residual::compute_all(&probe.salient_points, surface, &pose, 0.0);
        Self { probe, host, surface, pose, residuals, salient_residuals }
    }

    pub fn list_distances(&self) -> impl Iterator<Item = f32> + Clone {
        self.residuals.iter().map(|residual| residual.distance)
    }

    pub fn compute_median(&self) -> f32 {
        find_quantile(self.list_distances(), 0.5)
    }

    pub fn compute_mean_cosine(&self) -> f32 {
        self.residuals.iter().map(|residual| residual.cosine).sum::<f32>()
            / self.residuals.len() as f32
    }

    /// `get_tolerance` takes the index of a point, where the salient points follow the others.
    pub fn measure_coverage(&self, get_tolerance: impl Fn(usize, &Residual) -> f32) -> Coverage {
        let count_inliers = |residuals: &[Residual], first_index: usize| {
            let indexed = residuals.iter().zip(first_index..);
            indexed
                .filter(|(residual, index)| residual.distance <= get_tolerance(*index, residual))
                .count() as f32
        };
        let salient_count = count_inliers(&self.salient_residuals, self.residuals.len());
        let nearby_count = self
            .salient_residuals
            .iter()
            .filter(|residual| residual.distance < CLUTTER_DISTANCE)
            .count();
        Coverage {
            surface: count_inliers(&self.residuals, 0) / self.residuals.len() as f32,
            salient: salient_count / self.salient_residuals.len() as f32,
            nearby_salient: salient_count / nearby_count.max(1) as f32,
        }
    }

    /// Returns whether a small part of the probe is clearly off the model and yet close to it, as the
    /// wall of a missing hole is. A larger part is clutter, or shows in the salient points.
    pub fn has_missing_feature(&self, tolerance: f32) -> bool {
        let measure = |range: Range<f32>| {
            self.list_distances().filter(|distance| range.contains(distance)).count() as f32
                / self.residuals.len() as f32
        };
        measure(3.0 * tolerance..CLUTTER_DISTANCE) > *FEATURE_FRACTIONS.start()
            && measure(tolerance..f32::INFINITY) < *FEATURE_FRACTIONS.end()
    }

    /// Returns whether the probe has a wall that stands on the model's surface, like that of a hole that
    /// the model lacks. The points of independent noise lie within `tolerance`, and those of another
    /// tessellation are parallel to the model.
    pub fn has_missing_wall(&self, tolerance: f32) -> bool {
        let walls = self.residuals.iter().filter(|residual| {
            (tolerance..CLUTTER_DISTANCE).contains(&residual.distance)
                && residual.cosine < MIN_AGREEING_COSINE
        });
        walls.count() as f32 > 2.0 * FEATURE_FRACTIONS.start() * self.residuals.len() as f32
    }

    /// Returns the points of the probe that are within `tolerance`, and the others.
    pub fn partition_points(&self, tolerance: f32) -> [Vec<OrientedPoint>; 2] {
        let mut groups = [Vec::new(), Vec::new()];
        for (&point, distance) in self.probe.points.iter().zip(self.list_distances()) {
            groups[usize::from(distance > tolerance)].push(point);
        }
        groups
    }

    /// Returns the fraction of the probe's outline at which the model's surface continues.
    pub fn measure_overhang(&self) -> f32 {
        measure_overhang(&self.probe.get_gaps().outline, self.surface, &self.pose)
    }

    /// Returns the fraction of the probe's rim that has a wall of the model within `tolerance`, or
    /// `None` if it has no rim or the model is a sheet without walls.
    pub fn measure_rim_coverage(&self, tolerance: f32) -> Option<f32> {
        let residuals =
            Residual::compute_all(self.probe.get_rim(), self.surface, &self.pose, CLUTTER_DISTANCE);
        let walls = residuals.iter().filter(|residual| residual.cosine > MIN_AGREEING_COSINE);
        let wall_count = walls.clone().filter(|residual| residual.distance <= tolerance).count();
        (walls.count() > 0).then(|| wall_count as f32 / residuals.len() as f32)
    }

    /// Returns the area of the probe's holes that the model fills, as a fraction of the probe's.
    pub fn measure_filled_holes(&self) -> f32 {
        let holes = &self.probe.get_gaps().holes;
        measure_overhang(holes, self.surface, &self.pose) * holes.len() as f32 / STEP_COUNT as f32
    }

    /// Returns whether the model fills a hole of a flat mesh, which has no wall to show it.
    pub fn fills_rim_hole(&self) -> bool {
        let probe = self.probe;
        let holes = find_rim_holes(probe.get_rim(), &probe.points, probe.axes[2]);
        find_overhangs(&holes, self.surface, &self.pose).len() >= MIN_FILLED_RIM_COUNT
    }

    /// Returns whether the points within `tolerance` would fit as well in many other poses.
    pub fn is_plain(&self, tolerance: f32, same_scale: bool) -> bool {
        let [mut inliers, outliers] = self.partition_points(tolerance);
        inliers.truncate(CLOUD_POINT_COUNT / 2);
        if !self.probe.is_point_cloud() {
            let is_whole_probe = outliers.len() < self.residuals.len() / 20;
            let freedom = if is_whole_probe {
                self.probe.compute_freedom()
            } else {
                Freedom::compute(&inliers, 0.0)
            };
            return is_plain(freedom, same_scale);
        }
        // The normals of a cloud are rounded at every edge, so those of the model are used.
        let (targets, _) = find_closest_points(&inliers, self.surface, &self.pose, tolerance);
        let agreeing = inliers
            .iter()
            .zip(targets)
            .filter(|(point, target)| point.normal.dot(target.normal).abs() > MIN_AGREEING_COSINE);
        let targets: Vec<_> = agreeing.map(|(_, target)| target).collect();
        if is_plain(Freedom::compute(&targets, 0.0), same_scale) {
            return true;
        }
        // A thin probe also lies anywhere in a thicket, whose normals vary at random.
        let tested = &inliers[..inliers.len().min(SLIDE_POINT_COUNT)];
        let slides_along = |&shift: &Vec3| {
            let pose =
                Similarity { translation: shift.into(), ..Similarity::IDENTITY }.then(&self.pose);
            let residuals = Residual::compute_all(tested, self.surface, &pose, 0.0);
            let retained_count =
                residuals.iter().filter(|residual| residual.distance <= tolerance).count();
            retained_count as f32 >= MAX_RETAINED_FRACTION * tested.len() as f32
        };
        let [long_axis, wide_axis, _] = self.probe.axes.map(|axis| SLIDE_DISTANCE * axis);
        self.compute_mean_cosine() < MAX_THICKET_COSINE
            && [long_axis, -long_axis, wide_axis, -wide_axis]
                .into_iter()
                .filter(slides_along)
                .nth(1)
                .is_some()
    }
}

/// Returns whether a surface with `freedom` fits in too many poses or sizes to identify anything.
pub(super) fn is_plain(freedom: Freedom, same_scale: bool) -> bool {
    let slides =
        freedom.translation_count > 0 && freedom.translation_count + freedom.rotation_count > 1;
    slides || freedom.is_scalable && !same_scale
}
