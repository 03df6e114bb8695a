//! A mesh with the search tree and the test points that a comparison needs.

use std::collections::{HashMap, HashSet};

use glam::{DVec3, Vec3};

use super::form::Form;
use super::signature::Signature;
use super::tessellation::Tessellation;
use crate::geometry::ChordError;
use crate::geometry::Moments;
use crate::geometry::{EdgeKind, MIN_SMOOTH_COSINE, Topology};
use crate::geometry::{OrientedPoint, SurfaceBvh};
use crate::mesh::Mesh;
use crate::random::Random;

/// Points sampled by area, which detect a missing face.
pub(super) const UNIFORM_PROBE_COUNT: usize = 1024;
/// The uniform points that stay at the front of the probes, for alignment.
pub(super) const LEADING_PROBE_COUNT: usize = 48;
/// The most triangle centroids, and the most vertices, that are tested.
const MAX_DETAIL_PROBES: usize = 100_000;
/// Rounding alone rotates the normal of a triangle whose height is below this, in local units.
const MIN_TRIANGLE_HEIGHT: f32 = 1e-4;
/// A cloud whose rounding tolerance exceeds this many point spacings consists of distant clusters,
/// and a comparison would not resolve their shapes.
const MAX_TOLERANCE_SPACINGS: f64 = 4.0;

/// A test point of a surface.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    pub point: OrientedPoint,
    pub triangle: u32,
}

/// All lengths are in the mesh's local units.
pub(super) struct PreparedSurface<'a> {
    pub mesh: &'a Mesh,
    pub form: Form,
    pub moments: Moments,
    pub tessellation: Tessellation<'a>,
    pub nearest: SurfaceBvh,
    /// Uniform points, triangle centroids and the corners of open boundaries, shuffled. Every
    /// triangle is tested, so a hole smaller than the sample spacing is still detected.
    pub face_probes: Vec<Probe>,
    /// The vertices of curved faces, shuffled. They lie on the true surface.
    pub vertex_probes: Vec<Probe>,
    pub max_chord_error: f32,
}

/// A mesh that has been analyzed as far as a [`Signature`] needs, which is much cheaper than a
/// [`PreparedSurface`].
pub(super) struct AnalyzedMesh<'a> {
    form: Form,
    tessellation: Tessellation<'a>,
}

impl<'a> AnalyzedMesh<'a> {
    pub fn new(mesh: &'a Mesh, form: Form) -> Self {
        Self { form, tessellation: Tessellation::analyze(mesh, &form) }
    }

    pub fn compute_signature(&self) -> Option<Signature> {
        Signature::compute(&self.tessellation, &self.form)
    }

    /// Returns the reason if the surface cannot be compared.
    pub fn prepare(self) -> Result<PreparedSurface<'a>, String> {
        let Self { form, tessellation } = self;
        let mesh = tessellation.topology.mesh;
        let nearest = SurfaceBvh::from_mesh_in_ball(mesh, Vec3::ZERO, f32::INFINITY);
        let nearest = nearest.ok_or("the model has no surface to compare")?;
        let spacing = f64::from(nearest.get_disc_radius()) * mesh.scale();
        let tolerance = form.get_max_rounding_error() * form.length;
        if mesh.is_point_cloud() && tolerance > MAX_TOLERANCE_SPACINGS * spacing {
            return Err("the points form clusters too far apart to compare; \
                if some are stray points, run `index` to read the file again"
                .into());
        }
        let mut random = Random::new(0);
        let mut face_probes = sample_face_probes(&tessellation.topology, &nearest, &mut random);
        let folds = find_folds(&tessellation);
        face_probes.retain(|probe| !folds.contains(&probe.triangle));
        let vertex_probes = sample_vertex_probes(&tessellation, &mut random);
        let magnitudes = tessellation.chord_errors.iter().map(|error| error.magnitude);
        Ok(PreparedSurface {
            mesh,
            form,
            moments: Moments::compute(mesh),
            max_chord_error: magnitudes.fold(0.0, f32::max),
            tessellation,
            nearest,
            face_probes,
            vertex_probes,
        })
    }
}

impl PreparedSurface<'_> {
    /// Returns the RMS distance from the centroid.
    pub fn get_radius(&self) -> f64 {
        self.form.length / self.mesh.scale()
    }

    pub fn has_equal_triangle_count(&self, other: &PreparedSurface<'_>) -> bool {
        self.mesh.triangles().len() == other.mesh.triangles().len()
    }

    pub fn has_irregular_patch(&self) -> bool {
        self.tessellation.chord_errors.iter().any(|error| error.irregular_patch_magnitude > 0.0)
    }

    /// Returns zero for a point of a cloud.
    pub fn get_chord_error(&self, triangle: u32) -> ChordError {
        self.tessellation.chord_errors.get(triangle as usize).copied().unwrap_or_default()
    }

    /// Returns the offset of `point` from the centroid.
    pub fn center_point(&self, point: Vec3) -> DVec3 {
        (point - self.moments.center).as_dvec3()
    }
}

pub(super) fn collect_points(probes: &[Probe]) -> Vec<OrientedPoint> {
    probes.iter().map(|probe| probe.point).collect()
}

fn has_stable_normal([a, b, c]: [Vec3; 3]) -> bool {
    (b - a).cross(c - a).length() > MIN_TRIANGLE_HEIGHT * a.distance(b).max(a.distance(c))
}

/// Returns the triangles that have three sharp edges to an irregular patch. A mesher leaves them
/// standing across a coarse curved face, so their normals say nothing about the surface.
fn find_folds(tessellation: &Tessellation<'_>) -> HashSet<u32> {
    let mut edge_counts = HashMap::<u32, usize>::new();
    for edge in tessellation.topology.filter_edges(EdgeKind::Sharp) {
        let [first, second] = edge.triangles;
        for (triangle, neighbor) in [(first, second), (second, first)] {
            if tessellation.chord_errors[neighbor as usize].irregular_patch_magnitude > 0.0 {
                *edge_counts.entry(triangle).or_default() += 1;
            }
        }
    }
    edge_counts.retain(|_, count| *count == 3);
    edge_counts.into_keys().collect()
}

fn sample_face_probes(
    topology: &Topology<'_>,
    nearest: &SurfaceBvh,
    random: &mut Random,
) -> Vec<Probe> {
    let mesh = topology.mesh;
    let uniform_points = mesh.sample(UNIFORM_PROBE_COUNT, 0).to_oriented_points();
    let (_, triangles) = nearest.query_closest_points(&uniform_points, 0.0);
    let uniform_probes = uniform_points.into_iter().zip(triangles);
    let mut probes: Vec<_> =
        uniform_probes.map(|(point, triangle)| Probe { point, triangle }).collect();
    let probability = MAX_DETAIL_PROBES as f64 / mesh.triangles().len() as f64;
    for (corners, triangle) in mesh.triangle_vertices().zip(0..) {
        if random.next_f64() < probability && has_stable_normal(corners) {
            let position = corners.iter().sum::<Vec3>() / 3.0;
            let normal = topology.normals[triangle as usize];
            probes.push(Probe { point: OrientedPoint { position, normal }, triangle });
        }
    }
    probes.extend(find_boundary_corners(topology).take(MAX_DETAIL_PROBES));
    random.shuffle(probes.get_mut(LEADING_PROBE_COUNT..).unwrap_or_default());
    probes
}

/// Returns the vertices at which an open boundary turns sharply. They fix the outline of a sheet.
fn find_boundary_corners<'a>(topology: &'a Topology<'_>) -> impl Iterator<Item = Probe> + 'a {
    let mut direction_sums = vec![Vec3::ZERO; topology.mesh.local_vertices().len()];
    for edge in topology.filter_edges(EdgeKind::Boundary) {
        let direction = topology.get_edge_vector(edge).normalize_or_zero();
        direction_sums[edge.vertices[0] as usize] += direction;
        direction_sums[edge.vertices[1] as usize] -= direction;
    }
    let ends = topology.filter_edges(EdgeKind::Boundary);
    let ends = ends.flat_map(|edge| edge.vertices.map(|vertex| (vertex, edge.triangles[0])));
    ends.filter_map(move |(vertex, triangle)| {
        let turn_cosine = 1.0 - direction_sums[vertex as usize].length_squared() / 2.0;
        let is_corner = turn_cosine < MIN_SMOOTH_COSINE;
        let position = topology.get_position(vertex);
        let normal = topology.normals[triangle as usize];
        (is_corner && has_stable_normal(topology.get_corners(triangle)))
            .then_some(Probe { point: OrientedPoint { position, normal }, triangle })
    })
}

fn sample_vertex_probes(tessellation: &Tessellation<'_>, random: &mut Random) -> Vec<Probe> {
    let topology = &tessellation.topology;
    // A vertex with fewer than three facet edges comes from subdivision, and may lie on a chord.
    let mut facet_edge_counts = vec![0u32; topology.mesh.local_vertices().len()];
    for edge in topology.edges.iter().filter(|edge| edge.kind != EdgeKind::Coplanar) {
        edge.vertices.iter().for_each(|&vertex| facet_edge_counts[vertex as usize] += 1);
    }
    let mut probe_indices = HashMap::new();
    let mut probes = Vec::new();
    for edge in topology.filter_edges(EdgeKind::Smooth) {
        if !edge.triangles.iter().all(|&triangle| has_stable_normal(topology.get_corners(triangle)))
        {
            continue;
        }
        let triangle = edge.triangles[0];
        let patch = tessellation.patches.labels[triangle as usize];
        // The normal of the true surface is the mean over all smooth edges of the vertex. That of
        // one edge is tilted on a doubly curved face, and would match a facet beside the vertex.
        let [first, second] = edge.triangles.map(|triangle| topology.normals[triangle as usize]);
        let normal = (first + second * first.dot(second).signum()).normalize();
        for vertex in edge.vertices {
            if facet_edge_counts[vertex as usize] < 3 {
                continue;
            }
            let index = *probe_indices.entry((vertex, patch)).or_insert(probes.len());
            if index == probes.len() {
                let position = topology.get_position(vertex);
                let point = OrientedPoint { position, normal: Vec3::ZERO };
                probes.push(Probe { point, triangle });
            }
            let normal_sum = &mut probes[index].point.normal;
            *normal_sum += if normal_sum.dot(normal) < 0.0 { -normal } else { normal };
        }
    }
    for probe in &mut probes {
        probe.point.normal = probe.point.normal.normalize();
    }
    random.shuffle(&mut probes);
    probes.truncate(MAX_DETAIL_PROBES);
    probes
}
