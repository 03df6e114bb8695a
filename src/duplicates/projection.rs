//! Testing the probes of one mesh against another, given their rounding and chord errors.
//!
//! Flat faces must agree to the precision of the coordinates. A vertex of a curved face lies on the
//! true surface, so it must be on the convex side of the other mesh, and no farther from it than
//! that mesh's chord error. This separates diameters that differ by less than either chord error.

use glam::Vec3;

use super::surface::{PreparedSurface, Probe, collect_points};
use super::tessellation::Tessellation;
use crate::geometry::MIN_SMOOTH_COSINE;
use crate::geometry::OrientedPoint;
use crate::geometry::{PlaneConstraint, Residual, Similarity, find_closest_points};

/// Meshers leave a few slivers. The smallest hole has twice as many triangles.
pub(super) const MAX_OUTLIERS: usize = 3;
/// The error of alignment on curved faces, as a fraction of their chord error.
const ALIGNMENT_ERROR: f32 = 0.1;
/// Beyond the edge of a facet, the surface may leave its plane with this slope: tan(35 degrees).
const MAX_SMOOTH_SLOPE: f32 = 0.7;
/// A wrong size displaces a whole face, and a meshing artifact only part of one. So a patch's outliers
/// count only if they exceed this fraction of its probes, by number or by the area of their triangles.
const MAX_PATCH_OUTLIER_FRACTION: f32 = 0.35;
/// The sign of a chord error is more reliable than its size, so fewer outliers on the wrong side count.
const MAX_WRONG_SIDE_FRACTION: f32 = 0.1;
/// A flat patch above this fraction of the total area is no sliver, however few triangles it has.
const MAX_SLIVER_AREA_FRACTION: f32 = 1e-5;
/// A pose is rejected at once if most of up to this many vertex probes are outliers.
const SCREENING_PROBE_COUNT: usize = 128;

/// What a pose is refined to match.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Objective {
    /// The triangles, for two copies of one tessellation.
    Triangles,
    /// The true surfaces, for different tessellations.
    TrueSurfaces,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ProbeKind {
    Face,
    Vertex,
}

/// A probe against the other surface, in the local coordinates of the probe's surface.
#[derive(Clone, Copy)]
struct ProjectionResidual {
    /// The closest point of the other surface.
    target: OrientedPoint,
    /// The signed distance of the probe along the target's normal.
    height: f32,
    /// The mean and the spread of `height` that chord errors explain.
    expected_height: f32,
    uncertainty: f32,
    is_outlier: bool,
    /// Whether the probe is on the side of a regular facet that its true surface never reaches.
    is_on_wrong_side: bool,
}

#[derive(Clone, Default)]
struct PatchTally {
    probe_count: usize,
    outlier_count: usize,
    wrong_side_count: usize,
    probe_area: f32,
    outlier_area: f32,
}

impl PatchTally {
    fn is_displaced(&self) -> bool {
        let exceeds_count =
            self.outlier_count as f32 > MAX_PATCH_OUTLIER_FRACTION * self.probe_count as f32;
        let exceeds_area = self.outlier_area > MAX_PATCH_OUTLIER_FRACTION * self.probe_area;
        let exceeds_wrong_side =
            self.wrong_side_count as f32 > MAX_WRONG_SIDE_FRACTION * self.probe_count as f32;
        self.outlier_count > 1 && (exceeds_count || exceeds_area || exceeds_wrong_side)
    }
}

/// One direction of a comparison: the probes of `source` against `target`.
pub(super) struct Projection<'a> {
    pub source: &'a PreparedSurface<'a>,
    pub target: &'a PreparedSurface<'a>,
    pub pose: Similarity,
    /// In the source's local units.
    pub normal_weight: f32,
}

impl Projection<'_> {
    fn get_probes(&self, kind: ProbeKind) -> &[Probe] {
        match kind {
            ProbeKind::Face => &self.source.face_probes,
            ProbeKind::Vertex => &self.source.vertex_probes,
        }
    }

    fn get_precision(&self) -> f32 {
        let target_precision = self.target.tessellation.precision / self.pose.scale as f32;
        self.source.tessellation.precision.max(target_precision)
    }

    pub fn passes_screening(&self) -> bool {
        let probes = &self.source.vertex_probes;
        let probes = &probes[..probes.len().min(SCREENING_PROBE_COUNT)];
        let residuals = self.compute_residuals(probes, ProbeKind::Vertex);
        residuals.iter().filter(|residual| residual.is_outlier).count()
            <= MAX_OUTLIERS.max(probes.len() / 2)
    }

    pub fn count_outliers(&self) -> usize {
        let Tessellation { patches, topology, .. } = &self.source.tessellation;
        let total_area = (topology.mesh.area() / topology.mesh.scale().powi(2)) as f32;
        let max_sliver_area = MAX_SLIVER_AREA_FRACTION * total_area;
        let mut total = 0;
        for kind in [ProbeKind::Face, ProbeKind::Vertex] {
            let probes = self.get_probes(kind);
            let mut tallies = vec![PatchTally::default(); patches.count];
            for (probe, residual) in probes.iter().zip(self.compute_residuals(probes, kind)) {
                let [a, b, c] = topology.get_corners(probe.triangle);
                let area = (b - a).cross(c - a).length() / 2.0;
                let tally = &mut tallies[patches.labels[probe.triangle as usize]];
                tally.probe_count += 1;
                tally.probe_area += area;
                if residual.is_outlier {
                    tally.outlier_count += 1;
                    tally.wrong_side_count += usize::from(residual.is_on_wrong_side);
                    tally.outlier_area += area;
                }
            }
            tallies.retain(PatchTally::is_displaced);
            for tally in tallies {
                // Only flat faces have face outliers. The end of a long bar has just two probes.
                let is_whole_face = kind == ProbeKind::Face
                    && tally.outlier_count == tally.probe_count
                    && tally.probe_area > max_sliver_area;
                let min_count = if is_whole_face { MAX_OUTLIERS + 1 } else { 0 };
                total += tally.outlier_count.max(min_count);
            }
        }
        total
    }

    /// Returns the largest distance of a probe or a vertex from the target.
    pub fn measure_deviation(&self) -> f32 {
        let mut points = collect_points(&self.source.face_probes);
        let vertices = self.source.mesh.local_vertices();
        if !self.source.mesh.is_point_cloud() {
            let to_point =
                |&vertex: &[f32; 3]| OrientedPoint { position: vertex.into(), normal: Vec3::X };
            let stride = vertices.len().div_ceil(3 * points.len());
            points.extend(vertices.iter().step_by(stride).map(to_point));
        }
        let gaps = Residual::compute_all(&points, &self.target.nearest, &self.pose, 0.0);
        gaps.iter().map(|gap| gap.distance).fold(0.0, f32::max)
    }

    /// Uses up to `probe_count` probes of each kind.
    pub fn collect_constraints(
        &self,
        objective: Objective,
        probe_count: usize,
    ) -> Vec<PlaneConstraint> {
        let mut constraints = Vec::new();
        for kind in [ProbeKind::Face, ProbeKind::Vertex] {
            if objective == Objective::Triangles && kind == ProbeKind::Vertex {
                continue;
            }
            let probes = self.get_probes(kind).chunks(probe_count).next().unwrap_or_default();
            for residual in self.compute_residuals(probes, kind) {
                let (expected_height, uncertainty) = match objective {
                    Objective::Triangles => (0.0, self.normal_weight),
                    Objective::TrueSurfaces => (residual.expected_height, residual.uncertainty),
                };
                let displacement = expected_height - residual.height;
                // Huber weights: least squares within the uncertainty, least distances beyond it.
                let weight = (uncertainty * uncertainty.max(displacement.abs())).recip();
                constraints.push(PlaneConstraint { plane: residual.target, displacement, weight });
            }
        }
        constraints
    }

    fn compute_residuals(&self, probes: &[Probe], kind: ProbeKind) -> Vec<ProjectionResidual> {
        let matches = probes.iter().zip(self.find_targets(&collect_points(probes)));
        let compute = |(probe, (target, triangle)): (&Probe, (OrientedPoint, u32))| {
            let residual = self.compute_residual(probe, kind, target, triangle);
            if !residual.is_outlier || kind == ProbeKind::Face {
                return residual;
            }
            // If a wall is thinner than the chord error, its other side may be the closer one.
            let OrientedPoint { position, normal } = probe.point;
            let depth = self.target.get_chord_error(triangle).magnitude / self.pose.scale as f32;
            let shifted = [-depth, depth]
                .map(|shift| OrientedPoint { position: position + shift * normal, normal });
            let alternatives = self
                .find_targets(&shifted)
                .filter(|(target, _)| target.normal.dot(normal).abs() > MIN_SMOOTH_COSINE);
            let mut alternatives = alternatives
                .map(|(target, triangle)| self.compute_residual(probe, kind, target, triangle));
            alternatives.find(|alternative| !alternative.is_outlier).unwrap_or(residual)
        };
        matches.map(compute).collect()
    }

    /// Returns the closest point of the target to each of `points`, and its triangle.
    fn find_targets(
        &self,
        points: &[OrientedPoint],
    ) -> impl Iterator<Item = (OrientedPoint, u32)> + use<> {
        let (targets, triangles) =
            find_closest_points(points, &self.target.nearest, &self.pose, self.normal_weight);
        targets.into_iter().zip(triangles)
    }

    fn compute_residual(
        &self,
        probe: &Probe,
        kind: ProbeKind,
        target: OrientedPoint,
        triangle: u32,
    ) -> ProjectionResidual {
        let scale = self.pose.scale as f32;
        let target_error = self.target.get_chord_error(triangle);
        let target_magnitude = target_error.magnitude / scale;
        let max_target_magnitude = target_error.get_max_magnitude() / scale;
        let source_error = self.source.get_chord_error(probe.triangle);
        let offset = probe.point.position - target.position;
        let height = offset.dot(target.normal);
        let precision = self.get_precision();
        let mut expected_height = target_error.mean / scale;
        let mut uncertainty = precision;
        let limits = match kind {
            ProbeKind::Vertex if target_magnitude > 0.0 => {
                uncertainty +=
                    if target_error.is_regular { 0.5 } else { 2.0 } * max_target_magnitude;
                target_error.limits.map(|limit| limit / scale + ALIGNMENT_ERROR * target_magnitude)
            }
            // A facet without smooth edges is flat. One beside a fillet may be slightly curved.
            ProbeKind::Face
                if source_error.limits == [0.0; 2] && target_error.limits == [0.0; 2] =>
            {
                [0.0; 2]
            }
            _ => {
                if kind == ProbeKind::Face {
                    expected_height -= source_error.mean * probe.point.normal.dot(target.normal);
                }
                uncertainty += 2.0 * (source_error.get_max_magnitude() + max_target_magnitude);
                [f32::INFINITY; 2]
            }
        };
        let tangential_offset = offset.reject_from_normalized(target.normal).length();
        let margin = precision + MAX_SMOOTH_SLOPE * tangential_offset;
        let is_outlier = !(-limits[0] - margin..=limits[1] + margin).contains(&height);
        let is_on_wrong_side =
            is_outlier && target_error.is_regular && height * target_error.mean < 0.0;
        ProjectionResidual {
            target,
            height,
            expected_height,
            uncertainty,
            is_outlier,
            is_on_wrong_side,
        }
    }
}
