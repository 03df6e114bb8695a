//! A pose-invariant signature that rules out near misses without aligning them.
//!
//! It describes where the centroids of a mesh's smooth patches lie relative to one another, so a
//! small hole counts as much as a large face. Each value is an interval that covers the mesh's own
//! rounding and chord error. [`Landmarks`] add tighter intervals where the mesh has them.

use glam::DVec3;

use super::distance_lists::{BoundedPoint, DistanceLists, Interval, LIST_COUNT};
use super::form::Form;
use super::landmarks::Landmarks;
use super::tessellation::Tessellation;
use crate::geometry::EdgeKind;

/// Chord errors of irregular facets are underestimated by up to this factor.
const CHORD_ERROR_MARGIN: f64 = 2.0;
/// The fraction of its chord error that still moves the centroid of a full cylinder, where the
/// errors of opposite facets cancel.
const MIN_UNCANCELLED_FRACTION: f64 = 0.1;

pub(super) struct Signature {
    pub patch_count: usize,
    triangle_count: usize,
    /// Bounds that hold for any copy of this tessellation.
    same_mesh: DistanceLists,
    /// Bounds that hold for any tessellation of the surface.
    remeshed: DistanceLists,
    landmarks: Option<Landmarks>,
}

#[derive(Clone, Default)]
struct Patch {
    area: f64,
    centroid: DVec3,
    /// The largest distance of a vertex from the centroid.
    radius: f64,
    /// The integrals of the chord error over the area, as a vector and as a magnitude.
    chord_error_vector: DVec3,
    chord_error_sum: f64,
    has_irregular_facet: bool,
}

impl Patch {
    /// Returns the fraction of the chord error that can move the centroid.
    fn compute_uncancelled_fraction(&self) -> f64 {
        if self.has_irregular_facet || self.chord_error_sum == 0.0 {
            return 1.0;
        }
        let imbalance = self.chord_error_vector.length() / self.chord_error_sum;
        (MIN_UNCANCELLED_FRACTION + 4.0 * imbalance).min(1.0)
    }
}

impl Signature {
    /// Returns `None` for a point cloud, and for a non-manifold mesh, whose patches depend on the
    /// order of its triangles.
    pub fn compute(tessellation: &Tessellation<'_>, form: &Form) -> Option<Self> {
        let mesh = tessellation.topology.mesh;
        if mesh.is_point_cloud() || !tessellation.topology.is_manifold {
            return None;
        }
        let patches = measure_patches(tessellation);
        let radius = form.length / mesh.scale();
        let same_mesh = compute_intervals(tessellation, &patches, radius, 0.0);
        let remeshed = compute_intervals(tessellation, &patches, radius, CHORD_ERROR_MARGIN);
        Some(Self {
            patch_count: same_mesh.get_point_count(),
            triangle_count: mesh.triangles().len(),
            same_mesh,
            remeshed,
            landmarks: Landmarks::find(tessellation),
        })
    }

    /// Returns whether the two meshes are certain to differ. Only equal patch counts are compared.
    pub fn excludes(&self, other: &Self) -> bool {
        let (own_lists, other_lists) = if self.triangle_count == other.triangle_count {
            (&self.same_mesh, &other.same_mesh)
        } else {
            (&self.remeshed, &other.remeshed)
        };
        let landmarks = self.landmarks.as_ref().zip(other.landmarks.as_ref());
        self.patch_count == other.patch_count
            && (own_lists.excludes(other_lists)
                || landmarks.is_some_and(|(own, other)| own.excludes(other)))
    }

    /// Returns the mean interval of each list. Those of two copies overlap.
    pub fn compute_mean_intervals(&self) -> [Interval; LIST_COUNT] {
        self.remeshed.compute_mean_intervals()
    }
}

fn measure_patches(tessellation: &Tessellation<'_>) -> Vec<Patch> {
    let corners = tessellation.topology.mesh.triangle_vertices();
    let corners = corners.map(|corners| corners.map(|corner| corner.as_dvec3()));
    let triangles = corners.zip(&tessellation.patches.labels);
    let mut patches = vec![Patch::default(); tessellation.patches.count];
    for (triangle, ([a, b, c], &label)) in triangles.clone().enumerate() {
        let area = (b - a).cross(c - a).length() / 2.0;
        let patch = &mut patches[label];
        if area > 0.0 {
            let error = tessellation.chord_errors[triangle];
            let normal = tessellation.topology.normals[triangle];
            patch.chord_error_vector += (normal * error.mean).as_dvec3() * area;
            patch.chord_error_sum += f64::from(error.mean.abs()) * area;
            patch.has_irregular_facet |= !error.is_regular;
            patch.area += area;
            patch.centroid = patch.centroid.lerp((a + b + c) / 3.0, area / patch.area);
        }
    }
    for (corners, &label) in triangles {
        let patch = &mut patches[label];
        let distances = corners.map(|corner| corner.distance(patch.centroid));
        patch.radius = distances.into_iter().fold(patch.radius, f64::max);
    }
    patches
}

/// `chord_weight` multiplies the chord errors, and `radius` is the mesh's RMS radius.
fn compute_intervals(
    tessellation: &Tessellation<'_>,
    patches: &[Patch],
    radius: f64,
    chord_weight: f64,
) -> DistanceLists {
    // Displacing an edge changes the area of its patches, which moves their centroids.
    let mut area_errors = vec![0.0; patches.len()];
    let vertex_error =
        if chord_weight == 0.0 { tessellation.rounding_error } else { tessellation.precision };
    let vertex_error = f64::from(vertex_error);
    let mut offsets = vec![vertex_error; patches.len()];
    let get_offset = |triangle: u32| {
        let chord_error = tessellation.chord_errors[triangle as usize].magnitude;
        vertex_error + chord_weight * f64::from(chord_error)
    };
    for edge in &tessellation.topology.edges {
        let length = f64::from(tessellation.topology.get_edge_vector(edge).length());
        let offset = get_offset(edge.triangles[0]).max(get_offset(edge.triangles[1]));
        let is_interior = matches!(edge.kind, EdgeKind::Coplanar | EdgeKind::Smooth);
        let area_per_offset =
            if is_interior { length * f64::from(edge.angle) / 2.0 } else { length };
        for triangle in edge.triangles {
            let label = tessellation.patches.labels[triangle as usize];
            area_errors[label] += area_per_offset * offset;
            offsets[label] = offsets[label].max(get_offset(triangle));
        }
    }

    let total_area: f64 = patches.iter().map(|patch| patch.area).sum();
    let center =
        patches.iter().map(|patch| patch.centroid * patch.area).sum::<DVec3>() / total_area;
    // The error of each patch's centroid, and that of the mesh's centroid and RMS radius.
    let mut centroids = Vec::new();
    let mut global_error = 0.0;
    for ((patch, area_error), offset) in patches.iter().zip(area_errors).zip(offsets) {
        if patch.area > 0.0 {
            let error = offset + area_error * patch.radius / patch.area;
            // The part of the error that is due to rounding does not cancel.
            let min_fraction = vertex_error / offset;
            let error = error * patch.compute_uncancelled_fraction().max(min_fraction);
            centroids.push(BoundedPoint { position: patch.centroid, error });
            global_error += (offset * patch.area + area_error * radius) / total_area;
        }
    }

    DistanceLists::compute(
        &centroids,
        BoundedPoint { position: center, error: global_error },
        radius,
    )
}
