//! Classifying a pair of surfaces.

use super::congruence::{Congruence, CongruenceTest};
use super::fine_test::MIN_DEVIATION;
use super::poses::Handedness;
use super::surface::PreparedSurface;
use crate::geometry::{Scaling, Similarity};
use crate::models::metadata::round_significant;

/// Sampling alone changes the size of a point cloud by up to this fraction.
const CLOUD_SCALE_ERROR: f64 = 0.002;
/// Common units of length in millimetres, and the relative error with which a scale matches one.
const UNIT_LENGTHS: [(&str, f64); 4] =
    [("centimetres", 10.0), ("inches", 25.4), ("feet", 304.8), ("metres", 1000.0)];
const UNIT_TOLERANCE: f64 = 0.005;

/// What one model is to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Relation {
    /// The files hold the same bytes.
    Identical,
    /// Moved, rotated, meshed again or saved in another format.
    SameShape,
    /// The same shape at another size.
    Scaled,
    /// The mirror image of a part that is not symmetric, at any size.
    Mirrored,
    /// A revision: most of the surface is the same, or all of it is close.
    NearCopy,
    /// The two share much of their surface, or one contains the other. Only a comparison reports it.
    Overlapping,
    /// No pose was found in which they share much. Only a comparison reports it.
    Unrelated,
}

impl Relation {
    /// `identical`, `same-shape`, `scaled`, `mirrored`, `near-copy`, `overlapping` or `unrelated`.
    pub fn name(self) -> &'static str {
        ["identical", "same-shape", "scaled", "mirrored", "near-copy", "overlapping", "unrelated"]
            [self as usize]
    }
}

/// How a verified copy relates to the model that it was compared with.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VerifiedCopy {
    pub relation: Relation,
    /// The copy's size over the model's.
    pub scale: f64,
    /// The largest distance between the aligned meshes, in the copy's coordinates.
    pub max_deviation: f64,
    /// That distance over the copy's RMS radius, which is comparable across units and sizes.
    pub relative_deviation: f64,
    /// From the model's local coordinates to the copy's. It mirrors only for [`Relation::Mirrored`].
    pub pose: Similarity,
}

impl VerifiedCopy {
    pub(super) const IDENTICAL: Self = Self {
        relation: Relation::Identical,
        scale: 1.0,
        max_deviation: 0.0,
        relative_deviation: 0.0,
        pose: Similarity::IDENTITY,
    };
}

/// Formats a deviation with two significant digits as a suffix, which is empty for 0.
pub(crate) fn format_deviation(max_deviation: f64) -> String {
    let rounded = round_significant(max_deviation, 2);
    if max_deviation == 0.0 { String::new() } else { format!(" within {rounded}") }
}

/// Returns the unit that one of two copies may be in, if the other is in millimetres.
pub(crate) fn find_unit_mismatch(scale: f64) -> Option<&'static str> {
    let ratio = scale.max(scale.recip());
    let mut units = UNIT_LENGTHS.into_iter();
    units.find(|(_, length)| (ratio / length - 1.0).abs() < UNIT_TOLERANCE).map(|(name, _)| name)
}

/// Returns how `candidate` is a copy of `reference`, if it is one.
pub(super) fn classify_pair(
    reference: &PreparedSurface<'_>,
    candidate: &PreparedSurface<'_>,
) -> Option<VerifiedCopy> {
    if reference.mesh == candidate.mesh {
        return Some(VerifiedCopy { relation: Relation::SameShape, ..VerifiedCopy::IDENTICAL });
    }
    let test = CongruenceTest { moving: reference, fixed: candidate };
    find_copy(&test, Handedness::Same).or_else(|| {
        let copy = find_copy(&test, Handedness::Mirrored)?;
        let symmetry_test = CongruenceTest { moving: reference, fixed: reference };
        Some(match symmetry_test.run(Handedness::Mirrored, Scaling::Fixed) {
            Some(symmetry) => VerifiedCopy { pose: symmetry.pose.then(&copy.pose), ..copy },
            None => VerifiedCopy { relation: Relation::Mirrored, ..copy },
        })
    })
}

fn find_copy(test: &CongruenceTest<'_>, handedness: Handedness) -> Option<VerifiedCopy> {
    let describe = |relation, scale, Congruence { relative_deviation, pose, .. }| {
        let max_deviation = relative_deviation * test.fixed.form.length;
        Some(VerifiedCopy { relation, scale, max_deviation, relative_deviation, pose })
    };
    if test.moving.form.matches_size(&test.fixed.form)
        && let Some(rigid) = test.run(handedness, Scaling::Fixed)
    {
        return describe(Relation::SameShape, 1.0, rigid);
    }
    let scaled = test.run(handedness, Scaling::Free)?;
    if !test.moving.mesh.is_point_cloud() && !is_scale_measurable(test.moving, scaled) {
        return None;
    }
    if test.moving.mesh.is_point_cloud() && (scaled.scale - 1.0).abs() < CLOUD_SCALE_ERROR {
        return describe(Relation::SameShape, 1.0, scaled);
    }
    describe(Relation::Scaled, scaled.scale, scaled)
}

/// Returns whether the scale changes even the thinnest dimension by more than the meshes deviate.
/// Otherwise the part may only have been stretched, like a rod that is 0.1% longer.
fn is_scale_measurable(surface: &PreparedSurface<'_>, congruence: Congruence) -> bool {
    let spreads = surface.moments.standard_deviations / surface.get_radius();
    let is_flat = spreads.z < surface.form.get_max_rounding_error();
    let thickness = if is_flat { spreads.y } else { spreads.z };
    congruence.scale.ln().abs() * thickness > congruence.relative_deviation.max(MIN_DEVIATION)
}
