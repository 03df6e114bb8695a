//! Combines the sampled edges of a body with the surface of each face.

use glam::DVec3;

use super::edges::{EdgeTable, EdgeUse};
use super::entity::Entity;
use super::face::{self, Face, FaceMesh, OuterBoundary};
use super::geometry::Context;
use super::geometry::bounds::{compute_vector_area, measure_extent};
use super::geometry::parameter_curve::find_boundary_parameter;
use super::geometry::sampling::{RELATIVE_DEFLECTION, check_triangle_count};
use super::geometry::surface::Surface;
use super::geometry::surface_reader::read_surface;
use super::loops::{LoopBuilder, remove_seams};
use super::placement::build_frame;
use crate::mesh::read::error::ParseResult;

/// An invalid face up to this many deflections in size, 1% of its body, is replaced by a flat one.
const MAX_FLATTENED_EXTENT: f64 = 20.0;
/// A body is refined while the estimated error in its area is above this fraction.
const MAX_ERROR_RATIO: f64 = 0.003;
/// The area between edges and their chords mostly cancels across a face. This fraction can remain.
const UNCANCELLED_SEGMENT_FRACTION: f64 = 0.2;
/// The factors on the deflection in successive refinements.
const DEFLECTION_SCALES: [f64; 6] = [2.5e-1, 6e-2, 1.5e-2, 4e-3, 1e-3, 2.5e-4];
/// A refined mesh replaces the best one if it has less than this fraction of its error ratio.
const REQUIRED_ERROR_REDUCTION: f64 = 0.7;
/// Above this error ratio a mesh can be too coarse for one refinement to improve it...
const MIN_FOLDED_ERROR_RATIO: f64 = 0.01;
/// ...so refinement continues without improvement, up to this number of triangles.
const MAX_RETRY_TRIANGLE_COUNT: usize = 100_000;

pub struct FaceRecord<'a> {
    pub entity: Entity<'a>,
    /// A polygon without a surface lies in the plane of its points.
    pub surface: Option<Entity<'a>>,
    /// Counterclockwise about the normal of the surface.
    pub loops: Vec<Vec<EdgeUse>>,
    pub outer_boundary: OuterBoundary,
    /// The point of a vertex loop, which marks a pole as part of the face.
    pub apex: Option<DVec3>,
    /// Whether the outward normal is opposite to the normal of the surface.
    pub is_reversed: bool,
}

/// Returns one mesh for each of the `records` of a body.
///
/// Where the body is thinner than its deflection, as a long wire is, the triangles fold and add
/// area. It is then triangulated again with a smaller chord error, on all faces since they share edges.
pub fn triangulate_faces(
    edges: &EdgeTable,
    records: &[FaceRecord],
    context: Context,
) -> ParseResult<Vec<FaceMesh>> {
    let deflection = (RELATIVE_DEFLECTION * edges.estimate_diagonal()).max(f64::MIN_POSITIVE);
    if !deflection.is_finite() {
        return Err("an edge has infinite length".into());
    }
    let triangulate_at_scale = |deflection_scale: f64| {
        let polylines = edges.discretize(deflection * deflection_scale, context)?;
        BodyMesher { polylines, deflection, deflection_scale, context }.triangulate_body(records)
    };
    let mut best = triangulate_at_scale(1.0)?;
    for deflection_scale in DEFLECTION_SCALES {
        if best.error_ratio <= MAX_ERROR_RATIO {
            break;
        }
        let refined = triangulate_at_scale(deflection_scale)?;
        if refined.error_ratio < REQUIRED_ERROR_REDUCTION * best.error_ratio {
            best = refined;
        } else if best.error_ratio < MIN_FOLDED_ERROR_RATIO
            || refined.triangle_count > MAX_RETRY_TRIANGLE_COUNT
        {
            // The error comes from the geometry, such as a crease or a self-intersecting boundary.
            break;
        }
    }
    Ok(best.faces)
}

struct BodyMesh {
    faces: Vec<FaceMesh>,
    triangle_count: usize,
    /// The estimated error in the faces' area, as a fraction of it.
    error_ratio: f64,
}

/// The sampled edges of a body, and the chord error limit that follows from their extent.
struct BodyMesher<'a> {
    polylines: Vec<Vec<DVec3>>,
    deflection: f64,
    deflection_scale: f64,
    context: Context<'a>,
}

impl BodyMesher<'_> {
    fn triangulate_body(&self, records: &[FaceRecord]) -> ParseResult<BodyMesh> {
        let mut faces = Vec::new();
        let mut triangle_count = 0;
        for record in records {
            let mesh = self
                .triangulate_loops(record)
                .map_err(|cause| format!("face #{}: {cause}", record.entity.id))?;
            triangle_count += mesh.triangles.len();
            check_triangle_count(triangle_count)?;
            faces.push(mesh);
        }
        let area: f64 = faces.iter().map(FaceMesh::compute_area).sum();
        let excess_area: f64 = faces.iter().map(|mesh| mesh.excess_area).sum();
        let segment_area: f64 =
            self.polylines.iter().map(|points| estimate_segment_area(points)).sum();
        let error_ratio = excess_area.max(UNCANCELLED_SEGMENT_FRACTION * segment_area)
            / area.max(f64::MIN_POSITIVE);
        Ok(BodyMesh { faces, triangle_count, error_ratio })
    }

    fn triangulate_loops(&self, record: &FaceRecord) -> ParseResult<FaceMesh> {
        let budget = self.context.budget;
        let builder = LoopBuilder { polylines: &self.polylines, max_gap: self.deflection, budget };
        let polygons = builder.build_polygons(&record.loops)?;
        if polygons.is_empty() && record.loops.iter().any(|edge_loop| !edge_loop.is_empty()) {
            // Every edge has zero length.
            return Ok(FaceMesh::default());
        }
        let Some(entity) = record.surface else {
            return self.triangulate_polygons(record, &fit_plane(&polygons), &polygons);
        };
        let boundary = polygons.concat();
        let mut context = self.context;
        if matches!(entity.kind, "SURFACE_OF_REVOLUTION" | "OFFSET_SURFACE") {
            // Parameter curves are redundant, so an invalid one is not an error.
            context.profile_parameter =
                find_boundary_parameter(record.entity, entity, context).unwrap_or(None);
        }
        let surface = read_surface(entity, &boundary, context, 0)?;
        let triangulate_without_seams = || {
            self.triangulate_polygons(
                record,
                &surface,
                &builder.build_polygons(&remove_seams(&record.loops))?,
            )
        };
        if surface.is_sphere() {
            // A sphere's axis is chosen to suit its boundary, so the file's seams do not apply.
            return triangulate_without_seams();
        }
        let error = match self.triangulate_polygons(record, &surface, &polygons) {
            Ok(mesh) => return Ok(mesh),
            Err(error) => error,
        };
        // A loop with a seam is invalid if one of its two rings is reversed, but the rings are not.
        if let Ok(mesh) = triangulate_without_seams() {
            return Ok(mesh);
        }
        if boundary.is_empty() || measure_extent(boundary) > MAX_FLATTENED_EXTENT * self.deflection
        {
            return Err(error);
        }
        self.triangulate_polygons(record, &fit_plane(&polygons), &polygons)
    }

    fn triangulate_polygons(
        &self,
        record: &FaceRecord,
        surface: &Surface,
        polygons: &[Vec<DVec3>],
    ) -> ParseResult<FaceMesh> {
        let mut polygons = polygons.to_vec();
        if surface.is_reversed {
            polygons.iter_mut().for_each(|polygon| polygon.reverse());
        }
        let face = Face {
            surface,
            outer_boundary: record.outer_boundary,
            apex: record.apex,
            deflection: self.deflection,
            deflection_scale: self.deflection_scale,
            budget: self.context.budget,
        };
        let mut mesh = face::triangulate_face(face, &polygons)?;
        if record.is_reversed != surface.is_reversed {
            mesh.flip();
        }
        Ok(mesh)
    }
}

/// Returns the area between `polyline` and the smooth curve that it samples.
fn estimate_segment_area(polyline: &[DVec3]) -> f64 {
    /// A turn of more radians than this is a corner of the curve itself.
    const MAX_SMOOTH_ANGLE: f64 = 0.3;
    let chords = polyline.windows(3).map(|points| (points[1] - points[0], points[2] - points[1]));
    let min_cosine = MAX_SMOOTH_ANGLE.cos();
    let smooth_chords = chords.filter(|(first, second)| {
        first.dot(*second) > min_cosine * first.length() * second.length()
    });
    smooth_chords.map(|(first, second)| first.cross(second).length() / 12.0).sum()
}

/// Returns the plane of the largest polygon.
fn fit_plane(polygons: &[Vec<DVec3>]) -> Surface {
    let planes = polygons.iter().map(|polygon| (polygon[0], compute_vector_area(polygon)));
    let (origin, normal) =
        planes.max_by(|a, b| a.1.length().total_cmp(&b.1.length())).unwrap_or_default();
    Surface::new_plane(build_frame(origin, normal.normalize_or(DVec3::Z), DVec3::X))
}
