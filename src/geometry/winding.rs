//! The generalized winding number (Jacobson, Kavan and Sorkine-Hornung, 2013).

use std::f32::consts::TAU;

use glam::Vec3;

use crate::mesh::Mesh;

/// Returns whether `position`, in local coordinates, is inside the solid that `mesh` bounds. The
/// mesh may have small holes, overlapping shells and either orientation.
pub(crate) fn is_inside(mesh: &Mesh, position: Vec3) -> bool {
    // Half the solid angle of each triangle (Van Oosterom and Strackee, 1983).
    let half_angles = mesh.triangle_vertices().map(|vertices| {
        let [a, b, c] = vertices.map(|vertex| (vertex - position).normalize_or_zero());
        a.dot(b.cross(c)).atan2(1.0 + a.dot(b) + b.dot(c) + c.dot(a))
    });
    (half_angles.sum::<f32>() / TAU).abs() > 0.5
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_are_inside_a_tetrahedron_of_either_orientation() {
        let vertices = [[-1.0; 3], [1.0, -1.0, -1.0], [-1.0, 1.0, -1.0], [-1.0, -1.0, 1.0]];
        let outward = vec![[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]];
        let inward = outward.iter().map(|&[a, b, c]| [a, c, b]).collect();
        for triangles in [outward, inward] {
            let mesh = Mesh::new(&vertices, triangles).unwrap();
            for (coordinate, expected) in
                [(-1.01, false), (-0.99, true), (-0.34, true), (-0.32, false)]
            {
                assert_eq!(is_inside(&mesh, Vec3::splat(coordinate)), expected, "{coordinate}");
            }
        }
    }
}
