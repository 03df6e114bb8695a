//! Triangles in double precision.

use glam::{DAffine3, DQuat, DVec3};
use shapedb::Mesh;
use shapedb::random::Random;

pub type Triangle = [DVec3; 3];

/// Returns the triangles of `mesh`, with `transform` applied to its model coordinates.
pub fn list_triangles(mesh: &Mesh, transform: DAffine3) -> Vec<Triangle> {
    let get_vertex = |index: u32| {
        transform.transform_point3(mesh.to_model(mesh.local_vertices()[index as usize]).into())
    };
    mesh.triangles().iter().map(|indices| indices.map(get_vertex)).collect()
}

/// Returns the minimum and maximum corners of the bounding box of `triangles`.
pub fn compute_bounds(triangles: &[Triangle]) -> (DVec3, DVec3) {
    let vertices = triangles.as_flattened().iter().copied();
    (vertices.clone().fold(DVec3::MAX, DVec3::min), vertices.fold(DVec3::MIN, DVec3::max))
}

/// Returns the distance from `point` to the closest point of a triangle.
pub fn compute_distance(point: DVec3, [a, b, c]: Triangle) -> f64 {
    let edges = [(a, b), (b, c), (c, a)];
    if let Some(normal) = (b - a).cross(c - a).try_normalize()
        && edges.iter().all(|&(start, end)| (end - start).cross(point - start).dot(normal) >= 0.0)
    {
        return (point - a).dot(normal).abs();
    }
    let distances = edges.map(|(start, end)| {
        let edge = end - start;
        let fraction = (point - start).dot(edge) / edge.length_squared().max(f64::MIN_POSITIVE);
        point.distance(start + fraction.clamp(0.0, 1.0) * edge)
    });
    distances.into_iter().fold(f64::INFINITY, f64::min)
}

pub fn draw_uniform(random: &mut Random, min: f64, max: f64) -> f64 {
    min + (max - min) * random.next_f64()
}

pub fn draw_normal_vector(random: &mut Random) -> DVec3 {
    DVec3::from([(); 3].map(|()| random.normal()))
}

pub fn draw_rotation(random: &mut Random) -> DQuat {
    DQuat::from_array([(); 4].map(|()| random.normal())).normalize()
}
