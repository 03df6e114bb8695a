//! The distances that the coarse test allows between two aligned meshes.

use super::surface::PreparedSurface;
use crate::geometry::ChordError;
use crate::geometry::Residual;

/// Perpendicular normals count as this many tolerances of distance, so a wall within 20 degrees of
/// perpendicular to the other surface is always an outlier.
pub(super) const NORMAL_WEIGHT: f32 = 1.07;
/// Two meshes of a curved face lie within this many rounding errors plus this many chord errors.
/// On a fillet of two facets, the estimate is a quarter of the true chord error.
const CURVED_ROUNDING_ERRORS: f32 = 7.0;
const LOCAL_CHORD_ERRORS: f32 = 4.0;
/// Where three coarse fillets meet in a corner, the estimate falls further short.
const IRREGULAR_CHORD_ERRORS: f32 = 6.0;
/// Along a face, as at its rim, they lie within this many of the largest chord error.
const TANGENTIAL_CHORD_ERRORS: f32 = 6.0;
/// However coarse two meshes are, they must agree within this fraction of the RMS radius.
pub(super) const MAX_TOLERANCE: f32 = 0.06;

/// All distances are in the local units of the probes' surface.
pub(super) struct Tolerances {
    /// Along the normal of a flat face.
    pub flat: f32,
    /// In any direction, anywhere but on an irregular patch.
    pub overall: f32,
    is_remeshed: bool,
}

/// The gap of a probe as multiples of its tolerances. A value above 1 makes it an outlier.
pub(super) struct GapCosts {
    /// Includes the angle between the normals.
    pub distance: f32,
    pub height: f32,
}

impl Tolerances {
    pub fn compute(source: &PreparedSurface<'_>, target: &PreparedSurface<'_>) -> Self {
        let radius = source.get_radius() as f32;
        let rounding_error = source.form.get_max_rounding_error() as f32 * radius;
        let flat = rounding_error.max(2.0 * source.nearest.get_disc_radius());
        // Meshes with equal triangle counts were tessellated alike, so copies would agree exactly.
        let is_remeshed = !source.has_equal_triangle_count(target);
        let chord_error = if is_remeshed {
            source.max_chord_error.max(target.max_chord_error * radius / target.get_radius() as f32)
        } else {
            0.0
        };
        let tangential = (TANGENTIAL_CHORD_ERRORS * chord_error).min(MAX_TOLERANCE * radius);
        Self { flat, overall: flat + tangential, is_remeshed }
    }

    /// `scale` converts the source's local units to the target's.
    pub fn compute_costs(
        &self,
        gap: &Residual,
        [source_error, target_error]: [ChordError; 2],
        scale: f32,
        normal_weight: f32,
    ) -> GapCosts {
        let bound_offset = |error: ChordError| {
            let factor = if error.is_regular { LOCAL_CHORD_ERRORS } else { IRREGULAR_CHORD_ERRORS };
            (factor * error.magnitude).max(LOCAL_CHORD_ERRORS * error.irregular_patch_magnitude)
        };
        let max_offset = bound_offset(source_error).max(bound_offset(target_error) / scale);
        let max_height = if max_offset == 0.0 {
            self.flat
        } else {
            CURVED_ROUNDING_ERRORS * self.flat + max_offset
        };
        let patch_error = source_error
            .irregular_patch_magnitude
            .max(target_error.irregular_patch_magnitude / scale);
        let max_distance = if self.is_remeshed {
            self.overall.max(LOCAL_CHORD_ERRORS * patch_error)
        } else {
            self.overall
        };
        GapCosts {
            distance: gap.compute_cost(normal_weight * max_distance / self.overall) / max_distance,
            height: gap.plane_distance / max_height,
        }
    }
}
