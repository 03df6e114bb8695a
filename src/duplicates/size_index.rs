//! Finding the models that may lie within a tolerance of one another.

use super::box_tree::{Bounds, BoxTree};
use super::contents::Content;
use super::form::MomentVector;

/// The diameter, the RMS radius, and the second and third spreads.
const DIMENSIONS: usize = 4;
/// A change moves area as well as surface, which changes a spread by up to this fraction of the
/// RMS radius beyond the tolerance.
const SPREAD_MARGIN: f64 = 0.04;
/// The relative error of a stored diameter.
const DIAMETER_ERROR: f64 = 1e-4;

/// Contents are identified by their position in the input.
pub(super) struct SizeIndex {
    bounds: Vec<Bounds<DIMENSIONS>>,
    moments: Vec<MomentVector>,
    tree: BoxTree<DIMENSIONS>,
}

impl SizeIndex {
    /// `tolerance` is in millimetres, or in the coordinates of a model that declares no unit.
    pub fn new(contents: &[Content<'_>], tolerance: f64) -> Self {
        let bounds: Vec<_> =
            contents.iter().map(|content| compute_bounds(content, tolerance)).collect();
        let moments = contents.iter().map(|content| {
            content.form.to_moment_vector().scale_by(content.form.get_millimetres_per_unit())
        });
        let tree = BoxTree::new(bounds.iter().copied().zip(0..).collect());
        Self { bounds, moments: moments.collect(), tree }
    }

    /// Returns the contents near `id` for which `is_available` holds, the most similar first.
    pub fn find_candidates(&self, id: usize, is_available: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut candidates = Vec::new();
        self.tree.any_intersecting(&self.bounds[id], &mut |other| {
            if other != id && is_available(other) {
                // The bits of non-negative floats have the order of their values.
                let distance = self.moments[id].compute_distance(&self.moments[other]);
                candidates.push((distance.to_bits(), other));
            }
            false
        });
        candidates.sort_unstable();
        candidates.into_iter().map(|(_, other)| other).collect()
    }
}

/// Two boxes intersect if the diameters differ by at most twice `tolerance`, which any two surfaces
/// within it of each other satisfy.
fn compute_bounds(content: &Content<'_>, tolerance: f64) -> Bounds<DIMENSIONS> {
    let unit = content.form.get_millimetres_per_unit();
    let radius = content.form.length * unit;
    let diameter = content.diameter * unit;
    let [width, depth] = content.form.get_relative_spreads().map(|spread| spread * radius);
    let margin = (tolerance + SPREAD_MARGIN * radius) / 2.0;
    [
        (diameter, tolerance + DIAMETER_ERROR * diameter),
        (radius, margin),
        (width, margin),
        (depth, margin),
    ]
    .map(|(value, error)| [(value - error) as f32, (value + error) as f32])
}
