//! Comparing two meshes: their relation, their deviation, and where they differ.

use std::collections::HashSet;

use glam::Vec3;

use super::difference::{MeasuredSurface, Measurement, Resolution};
use super::difference::{SampledSurface, find_best_overlap};
use super::form::Form;
use super::relation::{Relation, classify_pair};
use super::surface::AnalyzedMesh;
use crate::error::{Error, Result};
use crate::fork::run_fork_safe;
use crate::geometry::Similarity;
use crate::mesh::Mesh;

/// The result of comparing a model A with a model B.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MeshComparison {
    /// What B is to A.
    pub relation: Relation,
    /// `None` only for [`Relation::Unrelated`], where no pose is meaningful.
    pub difference: Option<Difference>,
}

/// How two aligned models differ. Lengths and areas are in B's coordinates.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// From A's coordinates to B's, in row-major order, for column vectors.
    pub transform: [[f64; 4]; 4],
    /// B's size over A's, in declared units if both have one.
    pub scale: f64,
    /// Whether `transform` mirrors.
    pub mirrored: bool,
    /// The largest distance of a point of either surface from the other.
    pub max_deviation: f64,
    /// The root mean square of that distance, over the area of both.
    pub rms_deviation: f64,
    /// The area of B that A lacks.
    pub added_area: f64,
    /// The area of A that B lacks.
    pub removed_area: f64,
    /// The fraction of the combined area of A and B that is neither added nor removed.
    pub shared_fraction: f64,
    /// The surfaces of A and B, both in B's coordinates.
    pub surfaces: [DeviationMap; 2],
}

/// A surface for drawing, subdivided where it differs from the other.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct DeviationMap {
    /// The vertices, or the points of a point cloud.
    pub vertices: Vec<[f64; 3]>,
    /// The vertex indices of each triangle. A point cloud has none.
    pub triangles: Vec<[u32; 3]>,
    /// For each triangle, or each point of a cloud: 0 where the other model has this surface, and
    /// otherwise the distance from that model, which is positive.
    pub deviations: Vec<f32>,
}

/// Aligns `a` with `b` on the surface that they share, and measures how they differ.
///
/// ```no_run
/// use shapedb::Mesh;
/// use shapedb::archive::compare_meshes;
///
/// let comparison = compare_meshes(&Mesh::read("bracket.stl")?, &Mesh::read("bracket-b.stl")?)?;
/// if let Some(difference) = comparison.difference {
///     println!("{} within {}", comparison.relation.name(), difference.max_deviation);
/// }
/// # Ok::<(), shapedb::Error>(())
/// ```
pub fn compare_meshes(a: &Mesh, b: &Mesh) -> Result<MeshComparison> {
    run_fork_safe(|| {
        let (moving, fixed) = rayon::join(|| prepare_surface(a), || prepare_surface(b));
        Ok(compare_surfaces(&moving?, &fixed?))
    })
}

fn prepare_surface(mesh: &Mesh) -> Result<SampledSurface<'_>> {
    let prepared = AnalyzedMesh::new(mesh, Form::compute(mesh)).prepare();
    prepared.map(SampledSurface::new).map_err(Error::invalid_mesh)
}

fn compare_surfaces(moving: &SampledSurface<'_>, fixed: &SampledSurface<'_>) -> MeshComparison {
    let surfaces = [moving, fixed];
    let may_be_copy = moving.prepared.form.matches_proportions(&fixed.prepared.form);
    let copy = may_be_copy.then(|| classify_pair(&moving.prepared, &fixed.prepared)).flatten();
    if let Some(copy) = copy {
        let mut measurement = Measurement::compute(surfaces, copy.pose, Resolution::FINE);
        measurement.clear_changes();
        let mut difference = describe_difference(surfaces, &measurement);
        // These are the figures that a search and `duplicates` report for the pair.
        difference.scale = copy.scale;
        difference.max_deviation = copy.max_deviation;
        difference.rms_deviation = difference.rms_deviation.min(copy.max_deviation);
        return MeshComparison { relation: copy.relation, difference: Some(difference) };
    }
    let measurement = find_best_overlap(moving, fixed);
    let relation = measurement.as_ref().map_or(Relation::Unrelated, |best| best.classify(surfaces));
    let measurement = measurement.filter(|_| relation != Relation::Unrelated);
    MeshComparison {
        relation,
        difference: measurement.map(|measurement| describe_difference(surfaces, &measurement)),
    }
}

fn describe_difference(
    surfaces: [&SampledSurface<'_>; 2],
    measurement: &Measurement,
) -> Difference {
    let [a, b] = surfaces.map(|surface| &surface.prepared);
    let b_to_model = Similarity::to_model(b.mesh);
    let a_to_model = measurement.pose.then(&b_to_model);
    let transform = Similarity::to_model(a.mesh).inverse().then(&a_to_model);
    let scale = transform.scale * a.form.compute_unit_ratio(&b.form);
    let length_unit = b.mesh.scale();
    Difference {
        transform: transform.to_matrix(),
        scale: if (scale - 1.0).abs() < 1e-9 { 1.0 } else { scale },
        mirrored: transform.is_mirrored(),
        max_deviation: measurement.max_deviation * length_unit,
        rms_deviation: measurement.rms_deviation * length_unit,
        added_area: measurement.changed_areas[1] * length_unit * length_unit,
        removed_area: measurement.changed_areas[0] * length_unit * length_unit,
        shared_fraction: measurement.compute_shared_fraction(),
        surfaces: [
            DeviationMap::new(a.mesh, &measurement.surfaces[0], &a_to_model),
            DeviationMap::new(b.mesh, &measurement.surfaces[1], &b_to_model),
        ],
    }
}

impl DeviationMap {
    /// Keeps the triangles of `mesh` that are shared entirely, and replaces the others by their cells.
    fn new(mesh: &Mesh, surface: &MeasuredSurface, to_model: &Similarity) -> Self {
        let transform_point = |point: Vec3| to_model.transform_point(point.as_dvec3()).to_array();
        let deviations = surface.cells.iter().map(|measured| match measured.is_changed() {
            true => (measured.point_match.distance * to_model.scale as f32).max(f32::MIN_POSITIVE),
            false => 0.0,
        });
        let cells = surface.cells.iter().map(|measured| &measured.cell);
        if mesh.is_point_cloud() {
            let vertices = cells.map(|cell| transform_point(cell.get_center())).collect();
            return Self { vertices, triangles: Vec::new(), deviations: deviations.collect() };
        }
        let changed_cells = surface.cells.iter().filter(|measured| measured.is_changed());
        let divided: HashSet<u32> =
            changed_cells.map(|changed| changed.cell.probe.triangle).collect();
        let whole = mesh.triangles().iter().zip(0..).filter(|(_, index)| !divided.contains(index));
        let triangles: Vec<[u32; 3]> = whole.map(|(&triangle, _)| triangle).collect();
        let vertices = mesh.local_vertices().iter().map(|&vertex| transform_point(vertex.into()));
        let mut map = Self {
            vertices: vertices.collect(),
            deviations: vec![0.0; triangles.len()],
            triangles,
        };
        for (cell, deviation) in cells.zip(deviations) {
            if divided.contains(&cell.probe.triangle) {
                map.push_quadrilateral(cell.corners.map(transform_point), deviation);
            }
        }
        map
    }

    fn push_quadrilateral(&mut self, corners: [[f64; 3]; 4], deviation: f32) {
        let first = self.vertices.len() as u32;
        let corner_count = if corners[3] == corners[0] { 3 } else { 4 };
        self.vertices.extend(&corners[..corner_count]);
        for corner in 2..corner_count as u32 {
            self.triangles.push([first, first + corner - 1, first + corner]);
            self.deviations.push(deviation);
        }
    }
}
