//! Dividing one mesh into parts, unless it is a polygon soup.
//!
//! A part is a closed body. An artist's model is also made of many bodies, but they are open, or
//! are pushed into one another as manufactured parts cannot be.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use glam::DVec3;

use super::bodies::{Body, WeldedSurface};
use super::solid::{Side, Solid, sample_model_points};
use crate::geometry::find_root;
use crate::mesh::Mesh;

/// A mesh is divided only if its closed bodies have this fraction of its area.
const MIN_CLOSED_AREA_FRACTION: f64 = 0.9;
/// Finding the contacts takes quadratic time. With more bodies, each closed one is a part.
const MAX_CONTACT_BODY_COUNT: usize = 5000;
/// The neighbors that each body is tested against.
const MAX_NEIGHBOR_COUNT: usize = 32;
/// The surface points, and the vertices, of a body that are tested.
const PROBE_COUNT: usize = 48;
/// Two bodies interpenetrate beyond this fraction of the thinner one's thickness. A screw in a hole
/// of its thread's minor diameter stays below it.
const MAX_RELATIVE_PENETRATION: f64 = 0.25;
/// Bodies in contact are one part if over this fraction of them are open or interpenetrate.
const MAX_DEFECTIVE_FRACTION: f64 = 0.5;
/// A mesh is not divided if one such part has this fraction of its area.
const MAX_FUSED_AREA_FRACTION: f64 = 0.6;
/// An open surface with fewer triangles than a box is debris or a decal, and not a part.
const MIN_OPEN_TRIANGLE_COUNT: usize = 12;

/// Union-find over body indices.
struct DisjointSets(Vec<usize>);

impl DisjointSets {
    fn new(count: usize) -> Self {
        Self((0..count).collect())
    }

    fn join(&mut self, first: usize, second: usize) {
        let [first, second] = [first, second].map(|index| find_root(&mut self.0, index));
        self.0[first.max(second)] = first.min(second);
    }

    /// Returns the sets in the order of their smallest members.
    fn list_sets(&mut self) -> Vec<Vec<usize>> {
        let mut sets = BTreeMap::<usize, Vec<usize>>::new();
        for index in 0..self.0.len() {
            sets.entry(find_root(&mut self.0, index)).or_default().push(index);
        }
        sets.into_values().collect()
    }
}

/// How a closed body lies relative to another whose bounding box it overlaps.
#[derive(PartialEq, Eq)]
enum Contact {
    Apart,
    Penetrating,
    /// It is a cavity of the other.
    Cavity,
}

struct ContactTest<'a> {
    surface: &'a WeldedSurface,
    bodies: &'a [Body],
    /// Each is prepared when it is first needed.
    prepared_bodies: Vec<OnceCell<Option<PreparedBody>>>,
}

struct PreparedBody {
    solid: Solid,
    probes: Vec<DVec3>,
}

/// Returns the parts of `surface`, or `None` if it is a single part or a polygon soup.
pub(super) fn divide_into_parts(surface: &WeldedSurface) -> Option<Vec<Mesh>> {
    let triangle_groups = surface.group_connected_triangles();
    if triangle_groups.len() < 2 {
        return None;
    }
    let bodies = triangle_groups.into_iter().map(|indices| surface.measure_body(indices));
    let bodies: Vec<Body> = bodies.filter(|body| body.area > 0.0).collect();
    let total_area: f64 = bodies.iter().map(|body| body.area).sum();
    let closed_area: f64 = bodies.iter().filter(|body| body.is_closed).map(|body| body.area).sum();
    if closed_area < MIN_CLOSED_AREA_FRACTION * total_area {
        return None;
    }
    let parts: Vec<Vec<usize>> = if bodies.len() > MAX_CONTACT_BODY_COUNT {
        (0..bodies.len())
            .filter(|&index| bodies[index].is_closed)
            .map(|index| vec![index])
            .collect()
    } else {
        group_bodies(surface, &bodies, MAX_FUSED_AREA_FRACTION * total_area)?
    };
    let is_debris = |body_indices: &[usize]| {
        let members = body_indices.iter().map(|&index| &bodies[index]);
        members.clone().all(|body| !body.is_closed)
            && members.map(|body| body.triangle_indices.len()).sum::<usize>()
                < MIN_OPEN_TRIANGLE_COUNT
    };
    let meshes =
        parts.iter().filter(|body_indices| !is_debris(body_indices)).filter_map(|body_indices| {
            let triangle_indices =
                body_indices.iter().flat_map(|&index| &bodies[index].triangle_indices);
            let mut triangle_indices: Vec<u32> = triangle_indices.copied().collect();
            triangle_indices.sort_unstable();
            surface.extract_mesh(triangle_indices.into_iter())
        });
    Some(meshes.collect::<Vec<_>>()).filter(|meshes| meshes.len() > 1)
}

/// Returns the body indices of each part, or `None` if defective bodies that are in contact have
/// more than `max_fused_area`.
fn group_bodies(
    surface: &WeldedSurface,
    bodies: &[Body],
    max_fused_area: f64,
) -> Option<Vec<Vec<usize>>> {
    let prepared_bodies = bodies.iter().map(|_| OnceCell::new()).collect();
    let test = ContactTest { surface, bodies, prepared_bodies };
    let mut clusters = DisjointSets::new(bodies.len());
    let mut parts = DisjointSets::new(bodies.len());
    let mut is_defective: Vec<bool> = bodies.iter().map(|body| !body.is_closed).collect();
    for (index, body) in bodies.iter().enumerate() {
        let neighbors = (0..bodies.len()).filter(|&other| {
            other != index && body.bounds.compute_gap(&bodies[other].bounds) == 0.0
        });
        for (rank, other) in neighbors.enumerate() {
            clusters.join(index, other);
            match (body.is_closed, bodies[other].is_closed) {
                (false, false) => parts.join(index, other),
                (true, true) if rank < MAX_NEIGHBOR_COUNT => match test.classify(index, other) {
                    Contact::Cavity => parts.join(index, other),
                    Contact::Penetrating => [is_defective[index], is_defective[other]] = [true; 2],
                    Contact::Apart => {}
                },
                _ => {}
            }
        }
    }
    for cluster in clusters.list_sets() {
        let defective_count = cluster.iter().filter(|&&index| is_defective[index]).count();
        if defective_count as f64 > MAX_DEFECTIVE_FRACTION * cluster.len() as f64 {
            if cluster.iter().map(|&index| bodies[index].area).sum::<f64>() > max_fused_area {
                return None;
            }
            cluster.iter().for_each(|&index| parts.join(cluster[0], index));
        }
    }
    Some(parts.list_sets())
}

impl ContactTest<'_> {
    fn classify(&self, body_index: usize, other_index: usize) -> Contact {
        let body = &self.bodies[body_index];
        let other = &self.bodies[other_index];
        let Some((PreparedBody { probes, .. }, PreparedBody { solid, .. })) =
            self.prepare(body_index).zip(self.prepare(other_index))
        else {
            return Contact::Apart;
        };
        let nearby_probes = probes.iter().copied().filter(|&probe| other.bounds.contains(probe));
        let mut offsets = solid.measure_offsets(nearby_probes);
        let is_enclosed = offsets.len() == probes.len()
            && offsets.iter().all(|offset| offset.side != Side::Outside);
        if is_enclosed && body.volume * other.volume < 0.0 {
            return Contact::Cavity;
        }
        let thickness = body.estimate_thickness().min(other.estimate_thickness());
        offsets.retain(|offset| offset.distance > MAX_RELATIVE_PENETRATION * thickness);
        match offsets.iter().any(|offset| offset.side == Side::Inside) {
            true => Contact::Penetrating,
            false => Contact::Apart,
        }
    }

    fn prepare(&self, body_index: usize) -> Option<&PreparedBody> {
        let prepared = self.prepared_bodies[body_index].get_or_init(|| {
            let triangle_indices = self.bodies[body_index].triangle_indices.iter().copied();
            let mesh = self.surface.extract_mesh(triangle_indices)?;
            let mut probes = sample_model_points(&mesh, PROBE_COUNT);
            let vertices = mesh.local_vertices();
            let vertices = vertices.iter().step_by(vertices.len().div_ceil(PROBE_COUNT));
            probes.extend(vertices.map(|&vertex| DVec3::from(mesh.to_model(vertex))));
            Some(PreparedBody { solid: Solid::new(&mesh)?, probes })
        });
        prepared.as_ref()
    }
}
