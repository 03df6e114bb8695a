//! Closest-point queries on a surface, through a bounding volume hierarchy (BVH).

use glam::Vec3;

use super::bvh_builder::{BoundingBox, LeafLayout, build_leaves, build_levels};
use super::oriented_point::OrientedPoint;
use crate::kernel::SimdLevel;
use crate::kernel::closest::{BoxPacket, DiscPacket, TrianglePacket, find_closest_points};
use crate::kernel::lanes::LANES;
use crate::mesh::Mesh;

/// A point cloud is subsampled to this many points: more add time and no accuracy.
const MAX_CLOUD_POINTS: usize = 50_000;
/// The radius of a point's disc, in mean point spacings. It closes the holes of a random sample.
const RELATIVE_DISC_RADIUS: f32 = 1.1;

/// The BVH of a surface. Each point of a point cloud represents a small tangent disc.
pub(crate) struct SurfaceBvh {
    leaves: Leaves,
    /// The boxes of the leaves, then of each group of [`LANES`] of those, up to the root.
    levels: Vec<Vec<BoxPacket>>,
    /// The index of the triangle or point in each lane of the leaves.
    primitive_indices: Vec<u32>,
}

enum Leaves {
    Triangles(Vec<TrianglePacket>),
    Discs { leaves: Vec<DiscPacket>, radius: f32 },
}

impl SurfaceBvh {
    /// Indexes the primitives of `mesh` that may intersect a ball, in local coordinates. Returns
    /// `None` if there are none. An infinite `radius` selects the whole mesh.
    pub(crate) fn from_mesh_in_ball(mesh: &Mesh, center: Vec3, radius: f32) -> Option<Self> {
        if mesh.is_point_cloud() {
            let mut points = mesh.sample(MAX_CLOUD_POINTS, 0).to_oriented_points();
            points.retain(|point| point.position.distance(center) <= radius);
            return Self::from_points(&points);
        }
        let selected =
            mesh.triangle_vertices().zip(0u32..).filter_map(|([a, b, c], triangle_index)| {
                let box_distance = center.clamp(a.min(b).min(c), a.max(b).max(c)).distance(center);
                let normal =
                    (box_distance <= radius).then(|| (b - a).cross(c - a).try_normalize())??;
                Some(([a, b, c, normal], triangle_index))
            });
        let (primitives, triangle_indices): (Vec<_>, Vec<_>) = selected.unzip();
        let LeafLayout { leaves, boxes, mut primitive_indices } = build_leaves(&primitives);
        for index in &mut primitive_indices {
            *index = triangle_indices[*index as usize];
        }
        let levels = build_levels(boxes)?;
        Some(Self { leaves: Leaves::Triangles(leaves), levels, primitive_indices })
    }

    /// Indexes the surface from which `points` were sampled uniformly. Returns `None` without points.
    pub(crate) fn from_points(points: &[OrientedPoint]) -> Option<Self> {
        let primitives: Vec<_> =
            points.iter().map(|point| [point.position, point.normal]).collect();
        let LeafLayout { leaves, boxes, primitive_indices } = build_leaves(&primitives);
        let mut leaf_areas: Vec<f32> = boxes.iter().map(estimate_patch_area).collect();
        leaf_areas.sort_unstable_by(f32::total_cmp);
        let median_area = leaf_areas.get(leaf_areas.len() / 2)?;
        let radius = RELATIVE_DISC_RADIUS * (median_area / LANES as f32).sqrt();
        let levels = build_levels(boxes)?;
        Some(Self { leaves: Leaves::Discs { leaves, radius }, levels, primitive_indices })
    }

    /// Returns the disc radius of a point cloud, below which it resolves no detail; 0 for a mesh.
    pub(crate) fn get_disc_radius(&self) -> f32 {
        match self.leaves {
            Leaves::Triangles(_) => 0.0,
            Leaves::Discs { radius, .. } => radius,
        }
    }

    /// Returns the closest surface point to each of `points`, and the index of its primitive.
    ///
    /// `normal_weight` is the length that is added, in quadrature, to the distance of a primitive
    /// whose normal is perpendicular to the query point's.
    pub(crate) fn query_closest_points(
        &self,
        points: &[OrientedPoint],
        normal_weight: f32,
    ) -> (Vec<OrientedPoint>, Vec<u32>) {
        self.query_with_simd_level(SimdLevel::current(), points, normal_weight)
    }

    fn query_with_simd_level(
        &self,
        simd_level: SimdLevel,
        points: &[OrientedPoint],
        normal_weight: f32,
    ) -> (Vec<OrientedPoint>, Vec<u32>) {
        let queries = points.iter().map(|point| [point.position, point.normal]);
        let results = match &self.leaves {
            Leaves::Triangles(leaves) => {
                find_closest_points(simd_level, &self.levels, leaves, queries, normal_weight)
            }
            Leaves::Discs { leaves, .. } => {
                find_closest_points(simd_level, &self.levels, leaves, queries, normal_weight)
            }
        };
        let last_slot = self.primitive_indices.len() - 1;
        let matches = results.into_iter().zip(points).map(|(result, query)| {
            let ([mut position, normal], slot) = result;
            // The kernel returns the center of a disc.
            if let Leaves::Discs { radius, .. } = self.leaves {
                let tangent_offset = (query.position - position).reject_from_normalized(normal);
                position += tangent_offset.clamp_length_max(radius);
            }
            (OrientedPoint { position, normal }, self.primitive_indices[slot.min(last_slot)])
        });
        matches.unzip()
    }
}

/// A flat patch's area is about the Euclidean norm of the face areas of its bounding box.
fn estimate_patch_area(&[min, max]: &BoundingBox) -> f32 {
    let extents = max - min;
    (extents * Vec3::new(extents.y, extents.z, extents.x)).length()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    fn generate_vector(random: &mut Random) -> Vec3 {
        Vec3::from([(); 3].map(|()| random.next_f64() as f32 * 2.0 - 1.0))
    }

    fn generate_queries(random: &mut Random) -> Vec<OrientedPoint> {
        let queries = (0..40).map(|_| OrientedPoint {
            position: generate_vector(random),
            normal: generate_vector(random).normalize(),
        });
        queries.collect()
    }

    fn generate_soup(random: &mut Random, triangle_count: u32) -> Mesh {
        let mut vertices = Vec::new();
        for _ in 0..triangle_count {
            let center = generate_vector(random);
            let triangle = [(); 3].map(|()| center + generate_vector(random) / 4.0);
            vertices.extend(triangle.map(|vertex| vertex.as_dvec3().to_array()));
        }
        let triangles = (0..triangle_count).map(|index| [3 * index, 3 * index + 1, 3 * index + 2]);
        Mesh::new(&vertices, triangles.collect()).unwrap()
    }

    #[test]
    fn closest_points_match_brute_force_at_every_simd_level() {
        let random = &mut Random::new(1);
        for triangle_count in [1, 16, 17, 300] {
            let mesh = generate_soup(random, triangle_count);
            let bvh = SurfaceBvh::from_mesh_in_ball(&mesh, Vec3::ZERO, f32::INFINITY).unwrap();
            let queries = generate_queries(random);
            let samples = mesh.sample(100_000, 0).to_oriented_points();
            let results = bvh.query_closest_points(&queries, 0.0);
            for (query, result) in queries.iter().zip(&results.0) {
                let distances =
                    samples.iter().map(|sample| sample.position.distance(query.position));
                let excess =
                    distances.fold(9.0, f32::min) - result.position.distance(query.position);
                assert!((-1e-5..0.04).contains(&excess), "{triangle_count} triangles: {excess}");
            }
            for simd_level in SimdLevel::supported() {
                assert_eq!(bvh.query_with_simd_level(simd_level, &queries, 0.0), results);
            }
        }
    }

    #[test]
    fn discs_of_a_point_cloud_cover_its_surface() {
        let random = &mut Random::new(2);
        let sphere = (0..5000).map(|_| {
            let normal = Vec3::from([(); 3].map(|()| random.normal() as f32)).normalize();
            OrientedPoint { position: normal, normal }
        });
        let bvh = SurfaceBvh::from_points(&sphere.collect::<Vec<_>>()).unwrap();
        let queries: Vec<_> = generate_queries(random)
            .into_iter()
            .map(|OrientedPoint { normal, .. }| OrientedPoint { position: normal * 1.02, normal })
            .collect();
        for (query, result) in queries.iter().zip(bvh.query_closest_points(&queries, 0.1).0) {
            assert!(result.position.distance(query.normal) < 0.04);
        }
    }

    #[test]
    fn normal_weight_prefers_the_triangle_with_the_same_normal() {
        let vertices = [[-1.0; 3], [1.0, -1.0, -1.0], [-1.0, 1.0, -1.0], [-1.0, -1.0, 1.0]];
        let mesh = Mesh::new(&vertices, vec![[0, 1, 2], [0, 2, 3]]).unwrap();
        let bvh = SurfaceBvh::from_mesh_in_ball(&mesh, Vec3::ZERO, 2.0).unwrap();
        let query = [OrientedPoint { position: Vec3::new(-0.8, -0.5, -0.9), normal: Vec3::X }];
        assert_eq!(bvh.query_closest_points(&query, 0.0).1, [0]);
        assert_eq!(bvh.query_closest_points(&query, 0.5).1, [1]);
        assert!(SurfaceBvh::from_mesh_in_ball(&mesh, Vec3::splat(5.0), 1.0).is_none());
    }
}
