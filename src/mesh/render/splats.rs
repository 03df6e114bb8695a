//! Splatting: approximation of a point cloud's surface by small oriented squares.

use std::num::NonZero;

use glam::Vec3;
use kiddo::{ImmutableKdTree, SquaredEuclidean};

use crate::mesh::Mesh;

/// More splats than this add no detail to an image a few hundred pixels wide.
const MAX_SPLAT_COUNT: usize = 20_000;
/// The neighbours, including the point itself, whose distance defines the spacing. Splats of that
/// radius leave under 1% of a randomly sampled surface uncovered.
const NEIGHBOR_COUNT: NonZero<usize> = NonZero::new(6).unwrap();
/// The number of points from which the median spacing is estimated.
const SPACING_SAMPLE_COUNT: usize = 256;
/// Gives a square about the area of a disc whose radius is the spacing.
const HALF_DIAGONAL_PER_SPACING: f32 = 1.2;
/// In local units. Keeps splats from vanishing where many points coincide.
const MIN_HALF_DIAGONAL: f32 = 1e-3;
/// In local units. Keeps the splats of a very sparse cloud from merging.
const MAX_HALF_DIAGONAL: f32 = 0.12;

/// Four vertices and two triangles for each splat.
pub struct Splats {
    pub vertices: Vec<[f32; 3]>,
    pub triangles: Vec<[u32; 3]>,
}

impl Splats {
    /// Centres a square on each point of a uniform sample of `cloud`, in its estimated tangent plane.
    pub fn from_point_cloud(cloud: &Mesh) -> Self {
        let points = cloud.sample(MAX_SPLAT_COUNT, 0);
        let half_diagonal = (HALF_DIAGONAL_PER_SPACING * estimate_spacing(&points.positions))
            .clamp(MIN_HALF_DIAGONAL, MAX_HALF_DIAGONAL);
        let vertices =
            points.positions.iter().zip(&points.normals).flat_map(|(&center, &normal)| {
                let (u, v) = Vec3::from(normal).normalize_or(Vec3::Z).any_orthonormal_pair();
                [u, v, -u, -v]
                    .map(|offset| (Vec3::from(center) + offset * half_diagonal).to_array())
            });
        let triangles = (0..points.positions.len() as u32).flat_map(|splat_index| {
            let base = 4 * splat_index;
            [[base, base + 1, base + 2], [base, base + 2, base + 3]]
        });
        Self { vertices: vertices.collect(), triangles: triangles.collect() }
    }
}

/// Returns the median distance from a point to the farthest of its [`NEIGHBOR_COUNT`] neighbours.
pub fn estimate_spacing(points: &[[f32; 3]]) -> f32 {
    let Ok(tree) = ImmutableKdTree::<f32, 3>::new_from_slice(points) else {
        log::debug!("no k-d tree for {} points; using the largest splat size", points.len());
        return MAX_HALF_DIAGONAL;
    };
    let squared_radii = points.iter().take(SPACING_SAMPLE_COUNT).map(|point| {
        let neighbors =
            tree.query(point).nearest_n::<SquaredEuclidean<f32>>(NEIGHBOR_COUNT).execute();
        neighbors.iter().map(|neighbor| neighbor.distance).fold(0.0, f32::max)
    });
    let mut squared_radii: Vec<f32> = squared_radii.collect();
    squared_radii.sort_by(f32::total_cmp);
    squared_radii.get(squared_radii.len() / 2).map_or(MAX_HALF_DIAGONAL, |median| median.sqrt())
}
