//! Chord error: how far, and on which side, a curved surface lies from the facets that mesh it.
//!
//! The vertices of a tessellation lie on the true surface. Between them, a convex surface lies
//! above its facets and never below, and a concave one below and never above.

use glam::Vec3;

use super::topology::{Components, Edge, EdgeKind, Topology};
use crate::mesh::Mesh;

/// A facet this many times wider than its neighbor is a flat face beside a fillet.
const MAX_WIDTH_RATIO: f32 = 4.0;
/// The neighbors of a regular facet are at least this fraction of its width, and vice versa.
const MIN_REGULAR_WIDTH_RATIO: f32 = 0.9;
/// The chord error terms of opposite sides of a regular facet differ by at most this fraction.
const MAX_REGULAR_IMBALANCE: f32 = 0.1;
/// Covers what the two limits above can take off the estimate for a regular facet.
const REGULAR_MARGIN: f32 = 1.25;
/// Covers the underestimate on irregular triangles: a factor of 2 on a sphere, and uneven sizes.
const IRREGULAR_MARGIN: f32 = 4.0;
/// A patch is irregular if single triangles make up more than this fraction of its area.
const MAX_SINGLE_TRIANGLE_FRACTION: f32 = 0.5;
/// Mean over maximum of a parabolic arc.
const PARABOLA_MEAN: f32 = 2.0 / 3.0;

/// The offset of the true surface from one triangle, along its normal and in local units.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ChordError {
    /// The estimated largest unsigned offset; 0 on a flat face.
    pub magnitude: f32,
    /// The estimated mean signed offset.
    pub mean: f32,
    /// Bounds on the distance below and above the triangle.
    pub limits: [f32; 2],
    /// Whether the estimate is accurate to a few percent, and not only in its sign.
    pub is_regular: bool,
    /// The largest magnitude on the patch if the patch is irregular, and otherwise 0. There, a
    /// triangle can cut far inside the surface although its neighbors are nearly coplanar with it.
    pub irregular_patch_magnitude: f32,
}

impl ChordError {
    /// Returns the largest magnitude that the triangle's surroundings suggest.
    pub fn get_max_magnitude(&self) -> f32 {
        self.magnitude.max(self.irregular_patch_magnitude)
    }
}

#[derive(Clone, Default)]
struct Facet {
    area: f32,
    centroid: Vec3,
    normal: Vec3,
    triangle_count: usize,
    /// The chord error below and above the facet.
    errors: [f32; 2],
    /// The largest such errors of the facet and its neighbors.
    nearby_errors: [f32; 2],
    /// The sum of the error terms, each pointing away from its edge.
    imbalance: Vec3,
    has_uneven_neighbor: bool,
    /// The smooth edge that contributes most, which gives the direction of curvature.
    main_edge: Option<MainEdge>,
    /// The largest distance of a vertex from `main_edge`, over the mean width.
    taper: f32,
}

#[derive(Clone, Copy)]
struct MainEdge {
    error: f32,
    start: Vec3,
    /// From the edge to the facet's centroid, perpendicular to the edge.
    inward: Vec3,
}

/// Returns the chord error of each triangle. Coplanar triangles share that of their facet.
pub(crate) fn compute_chord_errors(
    topology: &Topology<'_>,
    patches: &Components,
) -> Vec<ChordError> {
    let components = topology.find_facets();
    let mut facets = measure_facets(topology, &components);
    for edge in topology.filter_edges(EdgeKind::Smooth) {
        add_edge_error(topology, &components, edge, &mut facets);
    }
    for edge in topology.filter_edges(EdgeKind::Smooth) {
        let [first, second] = edge.triangles.map(|triangle| components.labels[triangle as usize]);
        for (own, neighbor) in [(first, second), (second, first)] {
            let errors =
                orient(facets[neighbor].errors, facets[neighbor].normal, facets[own].normal);
            let facet = &mut facets[own];
            facet.nearby_errors = [0, 1]
                .map(|side| facet.nearby_errors[side].max(facet.errors[side]).max(errors[side]));
        }
    }
    for (corners, &label) in topology.mesh.triangle_vertices().zip(&components.labels) {
        let facet = &mut facets[label];
        if let Some(MainEdge { start, inward, .. }) = facet.main_edge {
            let widths = corners.map(|corner| (corner - start).dot(inward));
            let taper = Vec3::from(widths).max_element() / (2.0 * inward.length_squared());
            facet.taper = facet.taper.max(taper);
        }
    }
    let triangles = components.labels.iter().zip(&topology.normals);
    let mut errors: Vec<_> =
        triangles.map(|(&label, &normal)| facets[label].compute_chord_error(normal)).collect();
    let triangle_facets: Vec<_> = components.labels.iter().map(|&label| &facets[label]).collect();
    mark_irregular_patches(patches, &triangle_facets, &mut errors);
    errors
}

/// Returns how far the true surface may lie from each triangle of `mesh`, on either side.
pub(crate) fn estimate_chord_errors(mesh: &Mesh) -> Vec<f32> {
    let topology = Topology::new(mesh);
    let errors = compute_chord_errors(&topology, &topology.find_patches());
    errors.iter().map(|error| error.limits[0].max(error.limits[1])).collect()
}

/// Sets `irregular_patch_magnitude`, except on the flat faces of a patch.
fn mark_irregular_patches(patches: &Components, facets: &[&Facet], errors: &mut [ChordError]) {
    #[derive(Clone, Default)]
    struct PatchSummary {
        area: f32,
        single_triangle_area: f32,
        max_magnitude: f32,
    }
    let mut summaries = vec![PatchSummary::default(); patches.count];
    for ((&label, facet), error) in patches.labels.iter().zip(facets).zip(&*errors) {
        let summary = &mut summaries[label];
        summary.area += facet.area / facet.triangle_count.max(1) as f32;
        if facet.triangle_count == 1 {
            summary.single_triangle_area += facet.area;
        }
        summary.max_magnitude = summary.max_magnitude.max(error.magnitude);
    }
    for ((&label, facet), error) in patches.labels.iter().zip(facets).zip(errors) {
        let summary = &summaries[label];
        let is_flat = facet.triangle_count > 1 && error.magnitude == 0.0;
        if !is_flat && summary.single_triangle_area > MAX_SINGLE_TRIANGLE_FRACTION * summary.area {
            error.irregular_patch_magnitude = summary.max_magnitude;
        }
    }
}

fn measure_facets(topology: &Topology<'_>, components: &Components) -> Vec<Facet> {
    let mut facets = vec![Facet::default(); components.count];
    for ([a, b, c], &label) in topology.mesh.triangle_vertices().zip(&components.labels) {
        let (normal, doubled_area) = (b - a).cross(c - a).normalize_and_length();
        let facet = &mut facets[label];
        if doubled_area > 0.0 {
            facet.area += doubled_area / 2.0;
            facet.centroid =
                facet.centroid.lerp((a + b + c) / 3.0, doubled_area / 2.0 / facet.area);
            facet.normal = normal;
            facet.triangle_count += 1;
        }
    }
    facets
}

fn add_edge_error(
    topology: &Topology<'_>,
    components: &Components,
    edge: &Edge,
    facets: &mut [Facet],
) {
    let labels = edge.triangles.map(|triangle| components.labels[triangle as usize]);
    let start = topology.get_position(edge.vertices[0]);
    let direction = topology.get_edge_vector(edge);
    let inward = labels.map(|label| (facets[label].centroid - start).reject_from(direction));
    let widths = inward.map(|inward| 2.0 * inward.length());
    let min_width = widths[0].min(widths[1]);
    for side in 0..2 {
        let facet = &mut facets[labels[side]];
        facet.has_uneven_neighbor |= min_width < MIN_REGULAR_WIDTH_RATIO * widths[0].max(widths[1]);
        if widths[side] > MAX_WIDTH_RATIO * min_width || !min_width.is_normal() {
            continue;
        }
        // A strip of width `w` between two bends of `a` radians lies `w a / 8` inside its arc.
        // Each edge adds its fraction of one side.
        let side_fraction = direction.length() * widths[side] / facet.area;
        let error = min_width * edge.angle / 16.0 * side_fraction;
        let neighbor_corners = topology.get_corners(edge.triangles[1 - side]);
        let neighbor_offset: Vec3 = neighbor_corners.iter().map(|&corner| corner - start).sum();
        let normal = topology.normals[edge.triangles[side] as usize];
        let terms = if neighbor_offset.dot(normal) < 0.0 { [0.0, error] } else { [error, 0.0] };
        let [below, above] = orient(terms, normal, facet.normal);
        facet.errors = [facet.errors[0] + below, facet.errors[1] + above];
        facet.imbalance += inward[side].normalize() * (above - below);
        if facet.main_edge.is_none_or(|main_edge| main_edge.error < error) {
            facet.main_edge = Some(MainEdge { error, start, inward: inward[side] });
        }
    }
}

/// Converts distances below and above a plane with normal `from` to those for normal `to`.
fn orient([below, above]: [f32; 2], from: Vec3, to: Vec3) -> [f32; 2] {
    if from.dot(to) < 0.0 { [above, below] } else { [below, above] }
}

impl Facet {
    fn compute_chord_error(&self, triangle_normal: Vec3) -> ChordError {
        let [below, above] = orient(self.errors, self.normal, triangle_normal);
        let magnitude = below + above;
        let mean = PARABOLA_MEAN * (above - below);
        // The estimate is exact for a strip or a quadrilateral between similar ones, as on a
        // cylinder, a cone or a torus.
        let is_regular = self.triangle_count >= 2
            && !self.has_uneven_neighbor
            && self.imbalance.length() <= MAX_REGULAR_IMBALANCE * magnitude;
        if is_regular {
            let limits = [below, above].map(|error| REGULAR_MARGIN * self.taper * error);
            return ChordError { magnitude, mean, limits, is_regular, ..ChordError::default() };
        }
        // Elsewhere the bounds also cover the neighbors, whose curvature may have the other sign.
        let nearby = orient(self.nearby_errors, self.normal, triangle_normal);
        let limits = nearby.map(|error| IRREGULAR_MARGIN * error);
        ChordError { magnitude, mean: 2.0 * mean, limits, is_regular, ..ChordError::default() }
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::{PI, TAU};

    use super::super::moments::Moments;
    use super::*;

    #[test]
    fn a_tube_has_the_moments_and_chord_error_of_its_closed_form() {
        for side_count in [12, 90] {
            let ring = |index: u32| {
                let (sin, cos) = (TAU * f64::from(index / 2) / f64::from(side_count)).sin_cos();
                [cos + 7.0, sin, 120.0 * f64::from(index % 2)]
            };
            let count = 2 * side_count;
            // The winding alternates from one triangle to the next.
            let strip = (0..count).map(|index| [index, (index + 1) % count, (index + 2) % count]);
            let tube = Mesh::new(&Vec::from_iter((0..count).map(ring)), strip.collect()).unwrap();
            let rms_radius = Moments::compute(&tube).standard_deviations.length() * tube.scale();
            assert!((rms_radius / 1201f64.sqrt() - 1.0).abs() < 1e-4);

            let expected = ((1.0 - (PI / f64::from(side_count)).cos()) / tube.scale()) as f32;
            let topology = Topology::new(&tube);
            let errors = compute_chord_errors(&topology, &topology.find_patches());
            for (([corner, ..], normal), error) in
                tube.triangle_vertices().zip(&topology.normals).zip(errors)
            {
                assert!((error.magnitude / expected - 1.0).abs() < 0.02, "{error:?}");
                let [inside, outside] = orient(error.limits, *normal, corner);
                assert_eq!(inside, 0.0);
                assert!((expected..1.3 * expected).contains(&outside), "{error:?}");
            }
        }
    }
}
