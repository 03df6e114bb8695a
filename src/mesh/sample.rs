//! Uniform sampling of oriented points from a surface.

use std::collections::HashSet;
use std::num::NonZero;

use glam::{DVec3, Vec3};
use kiddo::{ImmutableKdTree, SquaredEuclidean};

use super::shape::Mesh;
use crate::kernel::SimdLevel;
use crate::kernel::axes::{compute_principal_axes, compute_scatter_matrix};
use crate::kernel::lanes::LANES;
use crate::random::Random;

/// The neighbors that determine a cloud point's normal and density: enough for a noisy scan.
const NEIGHBOR_COUNT: NonZero<usize> = NonZero::new(16).unwrap();
/// A point cloud is first subsampled to this multiple of the requested count, to bound the work.
const POOL_OVERSAMPLING: usize = 3;
/// The pool is never subsampled below this size, or small samples would get blurred normals.
const MIN_POOL_SIZE: usize = 16_384;
/// A point cloud is thinned to the density at this quantile of the area per point. A higher
/// quantile would follow outliers.
const TARGET_AREA_QUANTILE: f64 = 0.75;

/// Points on a surface, in its mesh's local coordinates. Any prefix of them is a uniform sample.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SurfacePoints {
    /// The position of each point.
    pub positions: Vec<[f32; 3]>,
    /// The unit normal at each point. Its sign follows the winding, and is arbitrary for a cloud.
    pub normals: Vec<[f32; 3]>,
}

impl Mesh {
    /// Returns `count` points that are distributed uniformly by area, and determined by `seed`.
    ///
    /// A point cloud is thinned to a uniform density, and so may give fewer.
    ///
    /// ```
    /// use shapedb::Mesh;
    ///
    /// let mesh = Mesh::new(&[[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]], vec![[0, 1, 2]])?;
    /// assert_eq!(mesh.sample(100, 0).positions.len(), 100);
    /// # Ok::<(), shapedb::Error>(())
    /// ```
    pub fn sample(&self, count: usize, seed: u64) -> SurfacePoints {
        let mut random = Random::new(seed);
        if self.is_point_cloud() {
            sample_point_cloud(&self.vertices, count, &mut random)
        } else {
            self.sample_triangles(count, &mut random)
        }
    }

    /// Maps a scrambled two-dimensional Sobol sequence onto the triangles, every prefix of which is
    /// far more uniform than independent points. The first coordinate selects a stratum of the
    /// cumulative area, and the second a position across the triangle.
    fn sample_triangles(&self, count: usize, random: &mut Random) -> SurfacePoints {
        // These are twice the areas; the factor cancels.
        let areas: Vec<f64> = self
            .triangle_vertices()
            .map(|vertices| compute_area_normal(vertices).length())
            .collect();
        let stratum_count = count.next_power_of_two();
        let stratum_area = areas.iter().sum::<f64>() / stratum_count as f64;
        let stratum_scramble = random.next_below(stratum_count);
        let sobol_scramble = random.next_u64() as u32;
        let last_triangle = areas.iter().rposition(|&area| area > 0.0);

        let mut positions = vec![[0.0; 3]; count];
        let mut normals = vec![[0.0; 3]; count];
        let mut stratum = 0;
        // The triangle's interval and the next sample, as offsets in the cumulative area.
        let mut start = 0.0;
        let mut sample_offset = random.next_f64() * stratum_area;
        for (triangle, (vertices, &area)) in self.triangle_vertices().zip(&areas).enumerate() {
            // The last triangle also takes the rounding error.
            let end = if Some(triangle) == last_triangle { f64::INFINITY } else { start + area };
            if sample_offset < end {
                let normal = (compute_area_normal(vertices) / area).as_vec3().to_array();
                while sample_offset < end && stratum < stratum_count {
                    let index = (stratum ^ stratum_scramble).reverse_bits();
                    let index = index.unbounded_shr(usize::BITS - stratum_count.ilog2());
                    if index < count {
                        let u = ((sample_offset - start) / area) as f32;
                        let sobol_bits = compute_sobol_coordinate(index as u32) ^ sobol_scramble;
                        let v = sobol_bits as f32 / u32::MAX as f32;
                        positions[index] = map_square_to_triangle(vertices, u, v).to_array();
                        normals[index] = normal;
                    }
                    stratum += 1;
                    sample_offset = (stratum as f64 + random.next_f64()) * stratum_area;
                }
            }
            start += area;
        }
        SurfacePoints { positions, normals }
    }
}

/// Returns the normal of a triangle, with twice its area as the length.
fn compute_area_normal([a, b, c]: [Vec3; 3]) -> DVec3 {
    (b - a).as_dvec3().cross((c - a).as_dvec3())
}

/// Maps the point (`u`, `v`) of the unit square onto a triangle, preserving uniform density.
fn map_square_to_triangle([a, b, c]: [Vec3; 3], u: f32, v: f32) -> Vec3 {
    a + (b - a + (c - b) * v) * u.min(1.0).sqrt()
}

/// Returns the second coordinate of term `index` of the Sobol sequence, as a binary fraction. Its
/// generator matrix is Pascal's triangle modulo 2.
fn compute_sobol_coordinate(mut index: u32) -> u32 {
    let masks = [0x5555_5555, 0x3333_3333, 0x0f0f_0f0f, 0x00ff_00ff, 0x0000_ffff];
    for (step, mask) in masks.into_iter().enumerate() {
        index ^= index >> (1 << step) & mask;
    }
    index.reverse_bits()
}

/// Selects each point with a probability proportional to the area that it represents.
fn sample_point_cloud(points: &[[f32; 3]], count: usize, random: &mut Random) -> SurfacePoints {
    let pool = sample_distinct_points(points, count.saturating_mul(POOL_OVERSAMPLING), random);
    let LocalGeometry { areas, normals } = estimate_local_geometry(&pool);
    let rank = (pool.len() as f64 * TARGET_AREA_QUANTILE) as usize;
    let target_area =
        areas.clone().select_nth_unstable_by(rank, f32::total_cmp).1.max(f32::MIN_POSITIVE);
    // The points below any threshold on the key are a uniform sample, and so is every prefix.
    let keys = areas.iter().map(|area| {
        random.next_f64() as f32 * (target_area / area.max(f32::MIN_POSITIVE)).max(1.0)
    });
    let mut selected: Vec<(f32, usize)> = keys.zip(0..).filter(|(key, _)| *key <= 1.0).collect();
    selected.sort_unstable_by_key(|&(key, index)| (key.to_bits(), index));
    let (positions, normals) =
        selected.iter().take(count).map(|&(_, index)| (pool[index], normals[index])).unzip();
    SurfacePoints { positions, normals }
}

/// Returns a random subset of about `target_count` of `points`, without repetitions.
fn sample_distinct_points(
    points: &[[f32; 3]],
    target_count: usize,
    random: &mut Random,
) -> Vec<[f32; 3]> {
    let probability = target_count.max(MIN_POOL_SIZE) as f64 / points.len() as f64;
    let mut visited = HashSet::new();
    let selected = points.iter().filter(|_| random.next_f64() < probability);
    selected.filter(|point| visited.insert(point.map(f32::to_bits))).copied().collect()
}

/// Estimates from the nearest neighbors of each point of a cloud.
struct LocalGeometry {
    /// The squared radius of the neighborhood, which is proportional to the area per point.
    areas: Vec<f32>,
    /// The neighborhood's axis of least variance.
    normals: Vec<[f32; 3]>,
}

fn estimate_local_geometry(points: &[[f32; 3]]) -> LocalGeometry {
    let tree = ImmutableKdTree::<f32, 3>::new_from_slice(points)
        .expect("a mesh's points are finite, and a pool's count fits in 32 bits");
    let mut areas = Vec::new();
    let mut normals = Vec::new();
    for batch in points.chunks(LANES) {
        let mut covariances = [[0.0; 6]; LANES];
        for (point, covariance) in batch.iter().zip(&mut covariances) {
            let neighbors =
                tree.query(point).nearest_n::<SquaredEuclidean<f32>>(NEIGHBOR_COUNT).execute();
            areas.push(neighbors.iter().map(|neighbor| neighbor.distance).fold(0.0, f32::max));
            let positions =
                neighbors.iter().map(|neighbor| Vec3::from(points[neighbor.item as usize]));
            let mean = positions.clone().sum::<Vec3>() / positions.len() as f32;
            *covariance = compute_scatter_matrix(positions.map(|position| position - mean));
        }
        let frames = compute_principal_axes(SimdLevel::current(), &covariances);
        normals.extend(frames[..batch.len()].iter().map(|frame| frame[2]));
    }
    LocalGeometry { areas, normals }
}
