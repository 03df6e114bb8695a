//! The decision whether a probe lies on a model.

use super::coarse::{Aligner, Constraint};
use super::comparison::{Comparison, Coverage};
use super::fine::MIN_FRAGMENT_COVERAGE;
use super::fracture::has_fracture_face;
use super::host::Host;
use super::hypotheses::measure_pose_distance;
use super::tolerances::{MAX_CHORD_ERROR, Tolerances};
use crate::geometry::{Residual, Similarity, SurfaceBvh, find_quantile};

/// What must lie on the model: of an exact mesh, everything; of a cloud, all but its clutter.
const MESH_COVERAGE: Coverage = Coverage { surface: 0.998, salient: 0.98, nearby_salient: 0.98 };
const CLOUD_COVERAGE: Coverage = Coverage { surface: 0.9, salient: 0.75, nearby_salient: 0.88 };
/// A resampled surface loses some of its thinnest parts.
const RESAMPLED_COVERAGE: Coverage = Coverage { surface: 0.97, salient: 0.9, nearby_salient: 0.9 };
/// A depth camera smears a whole object into its background, and rounds its edges.
const MIN_OUTLINE_COVERAGE: f32 = 0.85;
const MIN_OUTLINE_SALIENT_COVERAGE: f32 = 0.7;
const MIN_OUTLINE_COSINE: f32 = 0.76;
/// A scan of a whole object ends where the model does, except at its shadows.
const MAX_OVERHANG: f32 = 0.09;
/// It also spans at least this much of the model, as a radius over half the model's longest side.
pub(super) const MIN_OBJECT_SCALE: f64 = 0.4;
/// A fragment that spans less shares a few faces with many models.
const MIN_FRAGMENT_SCALE: f64 = 0.6;
/// The fraction of a probe's area that may be missing inside it, where a sensor had no return.
const MAX_DROPOUT: f32 = 0.03;
/// A measurement error exceeds this multiple of its median at few points. More is a difference of shape.
const MAX_ERROR_OVER_MEDIAN: f32 = 8.0;
/// In the cost of a fit, distances are truncated here. A missed outline and perpendicular normals
/// each count as two thirds of it.
const MAX_DISTANCE_COST: f32 = 0.06;
const MISMATCH_COST: f32 = 0.04;
/// A rejected fit with this coverage is on a variant of the probe's model, or in a nearly right pose.
pub(super) const MIN_NEAR_MISS_COVERAGE: f32 = 0.85;

/// How well a probe agrees with a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Grade {
    Rejected,
    /// It agrees within the limits of its resolution, or apart from a fracture face. A model that
    /// agrees exactly is a better explanation.
    Approximate,
    /// It agrees within its measured noise and the two tessellation errors.
    Exact,
}

/// Lengths are in radii of the probe.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fit {
    pub pose: Similarity,
    pub grade: Grade,
    pub constraint: Constraint,
    /// The fraction of the probe within the tolerance.
    pub coverage: f32,
    /// The largest distance of that part from the model.
    pub max_deviation: f32,
    pub tolerance: f32,
    /// The fraction of a sampled probe's outline at which the model continues; 0 if it is not needed.
    pub overhang: f32,
    /// The mean absolute cosine between the normals of the probe and the model.
    pub mean_cosine: f32,
    /// The mean distance, plus penalties. It ranks fits of one grade.
    pub cost: f32,
}

/// Where a pose comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Evidence {
    /// Triangles of several shapes coincide, which identifies even a plain surface.
    Triangles,
    Regions,
}

impl Fit {
    /// Returns whether most of the probe lies exactly on the model, but not all of it.
    pub fn is_near_miss(&self) -> bool {
        self.grade == Grade::Rejected
            && self.constraint == Constraint::Surface
            && (MIN_NEAR_MISS_COVERAGE..1.0).contains(&self.coverage)
            && self.cost < self.tolerance / 4.0 + MAX_DISTANCE_COST / 20.0
    }
}

impl Aligner<'_> {
    /// Refines `pose` on the surface of `host`, and grades it.
    pub fn verify(&self, host: &Host<'_>, pose: Similarity, evidence: Evidence) -> Option<Fit> {
        let surface = &*host.get_surface(self.probe, &pose)?;
        let pose = match evidence {
            Evidence::Triangles => self.register_inliers(surface, pose),
            Evidence::Regions => self.register_finely(surface, pose)?,
        };
        let mut fit = self.grade_pose(host, surface, pose, evidence);
        // A near miss may be a right model in a pose that ICP cannot leave.
        for aligns_features in [false, true] {
            if !fit.is_near_miss() {
                break;
            }
            let start =
                if aligns_features { self.align_features(surface, fit.pose) } else { fit.pose };
            let rotated =
                self.rotate_about_axis(surface, start, fit.tolerance.max(MAX_CHORD_ERROR));
            let pose = rotated
                .or(aligns_features.then_some(start))
                .and_then(|pose| self.register_finely(surface, pose))
                .filter(|pose| measure_pose_distance(pose, &fit.pose) > fit.tolerance / 4.0);
            let other = pose.map(|pose| self.grade_pose(host, surface, pose, Evidence::Regions));
            fit = other
                .filter(|other| other.grade > fit.grade || other.cost < fit.cost)
                .unwrap_or(fit);
        }
        Some(fit)
    }

    fn grade_pose(
        &self,
        host: &Host<'_>,
        surface: &SurfaceBvh,
        pose: Similarity,
        evidence: Evidence,
    ) -> Fit {
        let comparison = &Comparison::new(self.probe, host, surface, pose);
        let tolerances = self.compute_tolerances(comparison);
        let verdict = match self.constraint {
            Constraint::Surface => {
                grade_surface(comparison, tolerances, evidence).filter(|&(grade, tolerance)| {
                    let has_fracture = grade == Grade::Approximate && tolerance == tolerances.exact;
                    let lacks_wall = self.probe.has_white_noise
                        && !has_fracture
                        && comparison.has_missing_wall(tolerances.exact);
                    let lacks_feature = lacks_wall
                        || self.probe.is_point_cloud() && comparison.has_missing_feature(tolerance);
                    !lacks_feature
                        && (evidence == Evidence::Triangles
                            || !comparison.is_plain(tolerance, self.library.same_scale))
                })
            }
            Constraint::Outline => grade_outline(comparison, tolerances),
        };
        // The walls of an exact mesh's holes lie on the model, unless it is a sheet and has none.
        let is_exact_mesh = |grade| {
            grade == Grade::Exact
                && !self.probe.is_point_cloud()
                && self.constraint == Constraint::Surface
        };
        let verdict = verdict.filter(|&(grade, _)| {
            let max_dropout =
                if self.probe.resolution > 0.0 { MAX_DROPOUT } else { MAX_DROPOUT / 6.0 };
            if is_exact_mesh(grade) {
                !self.probe.is_sheet() || !comparison.fills_rim_hole()
            } else {
                comparison.measure_filled_holes() < max_dropout
            }
        });
        let (grade, tolerance) = verdict.unwrap_or((Grade::Rejected, tolerances.exact));
        let distances = comparison.list_distances();
        let inliers = distances.clone().filter(|&distance| distance <= tolerance);
        let point_count = comparison.residuals.len() as f32;
        let mut cost =
            distances.map(|distance| distance.min(MAX_DISTANCE_COST)).sum::<f32>() / point_count;
        let mean_cosine = comparison.compute_mean_cosine();
        let overhang = if grade == Grade::Rejected || is_exact_mesh(grade) {
            0.0
        } else {
            comparison.measure_overhang()
        };
        // A rough fit is told from its rivals by its normals and its outline too.
        if grade == Grade::Approximate && self.probe.resolution > 0.0 {
            // A piece of a mesh has no outline, but a cloud may be a scan of a whole object.
            let has_outline = self.probe.is_point_cloud() || self.constraint == Constraint::Outline;
            cost += MISMATCH_COST * (f32::from(has_outline) * overhang + 1.0 - mean_cosine);
        } else if grade == Grade::Exact && self.constraint == Constraint::Outline {
            cost += tolerance * overhang;
        }
        let fit = Fit {
            pose,
            grade,
            constraint: self.constraint,
            coverage: inliers.clone().count() as f32 / point_count,
            max_deviation: inliers.fold(0.0, f32::max),
            tolerance,
            overhang,
            mean_cosine,
            cost,
        };
        log::trace!("model {}: {fit:?}", host.model_index);
        fit
    }

    /// Returns the probe's tolerances, widened by the resolution of a model that is only points.
    fn compute_tolerances(&self, comparison: &Comparison<'_>) -> Tolerances {
        let Tolerances { exact, exact_median, approximate, outline } = Tolerances::new(self.probe);
        let blur = (0.4 * comparison.surface.get_disc_radius() / comparison.pose.scale as f32)
            .min(1.5 * MAX_CHORD_ERROR);
        Tolerances {
            exact: exact + blur,
            exact_median: exact_median + blur / 3.0,
            approximate: approximate + blur,
            outline,
        }
    }
}

/// Returns the coverage that an exact fit needs.
fn get_exact_coverage(comparison: &Comparison<'_>) -> Coverage {
    let has_points =
        comparison.probe.is_point_cloud() || comparison.surface.get_disc_radius() > 0.0;
    if has_points { CLOUD_COVERAGE } else { MESH_COVERAGE }
}

fn is_exact(comparison: &Comparison<'_>, tolerances: Tolerances) -> bool {
    comparison.compute_median() < tolerances.exact_median
        && comparison
            .measure_coverage(|_, _| tolerances.exact)
            .reaches(get_exact_coverage(comparison))
}

/// Returns the grade of a probe that lies on the model, and the tolerance that it needs.
fn grade_surface(
    comparison: &Comparison<'_>,
    tolerances: Tolerances,
    evidence: Evidence,
) -> Option<(Grade, f32)> {
    let probe = comparison.probe;
    if is_exact(comparison, tolerances) {
        return Some((Grade::Exact, tolerances.exact));
    }
    let median = comparison.compute_median();
    if median < tolerances.exact_median + MAX_CHORD_ERROR / 4.0
        && is_within_chord_errors(comparison, tolerances)
    {
        // Noise hides whether the differences are those of a tessellation.
        let grade = if probe.is_point_cloud() { Grade::Approximate } else { Grade::Exact };
        return Some((grade, tolerances.exact + MAX_CHORD_ERROR));
    }
    let mut tolerance = tolerances.approximate;
    if probe.is_point_cloud() {
        tolerance = tolerance.min(tolerances.exact + MAX_ERROR_OVER_MEDIAN * median);
    }
    if probe.resolution > 0.0
        && MAX_ERROR_OVER_MEDIAN * median < tolerances.approximate
        && comparison.measure_coverage(|_, _| tolerance).reaches(RESAMPLED_COVERAGE)
    {
        return Some((Grade::Approximate, tolerance));
    }
    let inliers = comparison.list_distances().filter(|&distance| distance <= tolerances.exact);
    let is_fragment = (evidence == Evidence::Triangles
        || comparison.pose.scale > MIN_FRAGMENT_SCALE)
        && comparison.measure_coverage(|_, _| tolerances.exact).surface >= MIN_FRAGMENT_COVERAGE
        && find_quantile(inliers, 0.5) < 0.7 * tolerances.exact_median
        && has_fracture_face(comparison, tolerances.exact);
    is_fragment.then_some((Grade::Approximate, tolerances.exact))
}

/// Returns whether the probe and the model can be two tessellations of one surface.
fn is_within_chord_errors(comparison: &Comparison<'_>, tolerances: Tolerances) -> bool {
    let required = get_exact_coverage(comparison);
    // The chord errors are costly, and are computed only if they could decide.
    if !comparison.measure_coverage(|_, _| tolerances.exact + MAX_CHORD_ERROR).reaches(required) {
        return false;
    }
    let host_errors = comparison.host.get_chord_errors();
    let probe_errors = comparison.probe.get_chord_errors();
    let get_tolerance = |point_index: usize, residual: &Residual| {
        let host_error = host_errors.get(residual.triangle as usize).unwrap_or(&0.0)
            / comparison.pose.scale as f32;
        tolerances.exact
            + (host_error + probe_errors.get(point_index).unwrap_or(&0.0)).min(MAX_CHORD_ERROR)
    };
    let residuals = comparison.residuals.iter().enumerate();
    let ratios =
        residuals.map(|(index, residual)| residual.distance / get_tolerance(index, residual));
    comparison.measure_coverage(get_tolerance).reaches(required)
        && find_quantile(ratios, 0.5) < 1.0 / 3.0
}

/// Returns the grade of a probe that shows all of one side of the model, and its tolerance.
fn grade_outline(comparison: &Comparison<'_>, tolerances: Tolerances) -> Option<(Grade, f32)> {
    let is_sampled = comparison.probe.resolution > 0.0;
    let overhang = comparison.measure_overhang();
    if overhang > if is_sampled { MAX_OVERHANG } else { MAX_OVERHANG / 2.0 } {
        return None;
    }
    if !is_sampled {
        // The rims of two tessellations of a hole differ by their chord errors.
        let tolerance = MAX_CHORD_ERROR / 4.0;
        let agrees = comparison.measure_coverage(|_, _| tolerance).reaches(MESH_COVERAGE)
            && comparison
                .measure_rim_coverage(tolerance)
                .is_none_or(|coverage| coverage >= MESH_COVERAGE.salient);
        return agrees.then_some((Grade::Exact, tolerance));
    }
    if is_exact(comparison, tolerances) {
        return Some((Grade::Exact, tolerances.exact));
    }
    let median = comparison.compute_median();
    let tolerance = tolerances
        .outline
        .min(tolerances.exact + MAX_CHORD_ERROR / 2.0 + MAX_ERROR_OVER_MEDIAN * median);
    let coverage = comparison.measure_coverage(|_, _| tolerance);
    // If most of the probe is exact, no sensor has smeared it, and the rest is another shape.
    let min_coverage = if median < tolerances.exact_median {
        RESAMPLED_COVERAGE.surface
    } else {
        MIN_OUTLINE_COVERAGE
    };
    let agrees = comparison.pose.scale > MIN_OBJECT_SCALE
        && coverage.surface >= min_coverage
        && coverage.salient >= MIN_OUTLINE_SALIENT_COVERAGE
        && 3.0 * median < tolerances.outline
        && comparison.compute_mean_cosine() > MIN_OUTLINE_COSINE;
    agrees.then_some((Grade::Approximate, tolerance))
}
