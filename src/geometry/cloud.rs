//! Estimating the surface that a point cloud was measured on: its normals, noise and resolution.

use std::collections::HashSet;
use std::f32::consts::PI;
use std::num::NonZero;

use foldhash::fast::FixedState;
use glam::Vec3;
use kiddo::{ImmutableKdTree, SquaredEuclidean};

use super::bvh_builder::order_spatially;
use super::oriented_point::OrientedPoint;
use crate::kernel::SimdLevel;
use crate::kernel::axes::{compute_principal_axes, compute_scatter_matrix};
use crate::kernel::lanes::LANES;
use crate::random::Random;

/// The neighborhood sizes that are tried. Noisier and denser clouds need the larger ones.
const NEIGHBOR_COUNTS: [usize; 4] = [12, 24, 48, 96];
/// The neighborhoods from which the noise and the spacing are estimated.
const PROBE_COUNT: usize = 256;
/// The noise is read at this quantile of the neighborhoods, which excludes edges and thin parts.
const NOISE_QUANTILE: f32 = 0.3;
/// A neighborhood whose thickness is below this fraction of its width has a reliable normal.
const MAX_RELATIVE_THICKNESS: f32 = 0.22;
/// Doubling a neighborhood multiplies its relative thickness by 0.71 if that is due to noise, and
/// by at least 1 if it is due to shape.
const NOISE_THICKNESS_DECAY: f32 = 0.88;
/// Less noise than this fraction of the spacing is not measured.
const MIN_RELATIVE_NOISE: f32 = 0.01;
/// The errors of adjacent points of a smoothed scan have a correlation of 0.15 to 0.6.
const MAX_WHITE_CORRELATION: f32 = 0.08;
/// A point whose neighborhood has this multiple of the median area is isolated, and is dropped.
const MAX_RELATIVE_AREA: f32 = 16.0;
/// No point represents more than this multiple of the median area, so sparse fringes stay light.
const MAX_RELATIVE_WEIGHT: f32 = 2.0;

/// The points of a cloud that lie on a surface.
pub(crate) struct CloudSurface {
    /// In random order.
    pub points: Vec<OrientedPoint>,
    /// The area that each point represents, up to a common factor.
    pub weights: Vec<f32>,
    /// The standard deviation of the points along the surface's normal.
    pub noise: f32,
    /// Whether there is noise, and it is independent from one point to the next.
    pub has_white_noise: bool,
    /// The typical distance between neighbors among the positions that were analyzed.
    pub spacing: f32,
    /// The variance of each tangential component of a normal that the noise causes.
    pub normal_variance: f32,
}

/// The plane that fits the nearest neighbors of a point.
#[derive(Clone, Copy)]
struct LocalPlane {
    normal: Vec3,
    /// The standard deviation along the normal.
    thickness: f32,
    /// The distance to the farthest neighbor.
    radius: f32,
}

/// Returns about `max_count` distinct positions, or all if there are fewer, in random order.
pub(crate) fn subsample_positions(
    positions: impl Iterator<Item = Vec3> + Clone,
    max_count: usize,
) -> Vec<Vec3> {
    let mut random = Random::new(0);
    let probability = max_count as f64 / positions.clone().count() as f64;
    let mut visited = HashSet::<_, FixedState>::default();
    let selected = positions.filter(|_| random.next_f64() < probability);
    let mut distinct: Vec<_> =
        selected.filter(|position| visited.insert(position.to_array().map(f32::to_bits))).collect();
    random.shuffle(&mut distinct);
    distinct
}

impl CloudSurface {
    /// Estimates the surface at the first `max_count` of `positions`, which are distinct and in
    /// random order. All of them serve as neighbors. Returns `None` if there are too few.
    pub fn estimate(positions: &[Vec3], max_count: usize) -> Option<Self> {
        if positions.len() < 2 * NEIGHBOR_COUNTS[0] {
            return None;
        }
        let coordinates: Vec<[f32; 3]> = positions.iter().map(Vec3::to_array).collect();
        let tree = ImmutableKdTree::<f32, 3>::new_from_slice(&coordinates).ok()?;
        let fit_first = |center_count: usize, neighbor_count: usize| {
            fit_planes(&tree, positions, center_count.min(positions.len()), neighbor_count)
        };
        let mut neighbor_count = NEIGHBOR_COUNTS[0];
        let mut probes = fit_first(PROBE_COUNT, neighbor_count);
        for larger_count in NEIGHBOR_COUNTS.into_iter().skip(1) {
            let thickness = compute_relative_thickness(&probes);
            if thickness < MAX_RELATIVE_THICKNESS {
                break;
            }
            let larger_probes = fit_first(PROBE_COUNT, larger_count);
            if compute_relative_thickness(&larger_probes) > NOISE_THICKNESS_DECAY * thickness {
                break;
            }
            neighbor_count = larger_count;
            probes = larger_probes;
        }
        // The plane takes 3 degrees of freedom, and the low quantile about one more.
        let bias = (neighbor_count as f32 / (neighbor_count - 5) as f32).sqrt();
        let noise =
            bias * find_quantile(probes.iter().map(|plane| plane.thickness), NOISE_QUANTILE);
        let radius = find_quantile(probes.iter().map(|plane| plane.radius), 0.5);
        let spacing = radius * (PI / neighbor_count as f32).sqrt();

        let has_white_noise = noise > MIN_RELATIVE_NOISE * spacing
            && measure_noise_correlation(&tree, positions) < MAX_WHITE_CORRELATION;
        let normal_variance = (2.0 * noise / radius).powi(2) / neighbor_count as f32;

        let mut surface = Self {
            points: Vec::new(),
            weights: Vec::new(),
            noise,
            has_white_noise,
            spacing,
            normal_variance,
        };
        for (&position, plane) in positions.iter().zip(fit_first(max_count, neighbor_count)) {
            let relative_area = (plane.radius / radius).powi(2);
            if relative_area <= MAX_RELATIVE_AREA {
                surface.points.push(OrientedPoint { position, normal: plane.normal });
                surface.weights.push(relative_area.min(MAX_RELATIVE_WEIGHT));
            }
        }
        (!surface.points.is_empty()).then_some(surface)
    }

    /// Returns `count` points, a power of two, of which every prefix is spread evenly by area.
    /// Points repeat if the cloud has too few.
    pub fn resample(&self, count: usize) -> Vec<OrientedPoint> {
        debug_assert!(count.is_power_of_two() && count > 1);
        let stratum_weight =
            self.weights.iter().map(|&weight| f64::from(weight)).sum::<f64>() / count as f64;
        let mut samples = vec![self.points[0]; count];
        let mut random = Random::new(0);
        let mut stratum: usize = 0;
        let mut cumulative_weight = 0.0;
        let mut sample_offset = 0.0;
        for index in order_spatially(self.points.iter().map(|point| point.position)) {
            cumulative_weight += f64::from(self.weights[index]);
            while stratum < count && sample_offset < cumulative_weight {
                samples[stratum.reverse_bits() >> (usize::BITS - count.ilog2())] =
                    self.points[index];
                stratum += 1;
                sample_offset = (stratum as f64 + random.next_f64()) * stratum_weight;
            }
        }
        samples
    }
}

/// Returns the plane of each of the first `center_count` of `positions`.
fn fit_planes(
    tree: &ImmutableKdTree<f32, 3>,
    positions: &[Vec3],
    center_count: usize,
    neighbor_count: usize,
) -> Vec<LocalPlane> {
    let mut planes = Vec::with_capacity(center_count);
    for batch in positions[..center_count].chunks(LANES) {
        let mut covariances = [[0.0; 6]; LANES];
        let mut radii = [0.0; LANES];
        for ((center, covariance), radius) in batch.iter().zip(&mut covariances).zip(&mut radii) {
            let neighbors = find_neighbors(tree, positions, *center, neighbor_count);
            *radius = neighbors
                .iter()
                .map(|neighbor| neighbor.distance_squared(*center))
                .fold(0.0, f32::max)
                .sqrt();
            let members = neighbors.iter().copied();
            let member_count = members.len() as f32;
            let mean = members.clone().sum::<Vec3>() / member_count;
            let scatter = compute_scatter_matrix(members.map(|position| position - mean));
            *covariance = scatter.map(|entry| entry / member_count);
        }
        let frames = compute_principal_axes(SimdLevel::current(), &covariances);
        for lane in 0..batch.len() {
            let [x, y, z] = frames[lane][2];
            let products = [x * x, y * y, z * z, 2.0 * x * y, 2.0 * x * z, 2.0 * y * z];
            let variance: f32 = products.iter().zip(covariances[lane]).map(|(a, b)| a * b).sum();
            let thickness = variance.max(0.0).sqrt();
            planes.push(LocalPlane { normal: Vec3::new(x, y, z), thickness, radius: radii[lane] });
        }
    }
    planes
}

/// Returns the correlation between the heights of adjacent points over their local plane, in the
/// flatter half of some neighborhoods.
fn measure_noise_correlation(tree: &ImmutableKdTree<f32, 3>, positions: &[Vec3]) -> f32 {
    let planes = fit_planes(tree, positions, PROBE_COUNT.min(positions.len()), NEIGHBOR_COUNTS[1]);
    let max_thickness = find_quantile(planes.iter().map(|plane| plane.thickness), 0.5);
    let flat_planes =
        positions.iter().zip(planes).filter(|(_, plane)| plane.thickness <= max_thickness);
    let correlations = flat_planes.map(|(&center, plane)| {
        let members = find_neighbors(tree, positions, center, NEIGHBOR_COUNTS[1]);
        let mean = members.iter().sum::<Vec3>() / members.len() as f32;
        let products = members.iter().filter_map(|&member| {
            let others = members.iter().filter(|&&other| other != member);
            let nearest = others
                .min_by(|a, b| a.distance_squared(member).total_cmp(&b.distance_squared(member)))?;
            Some((member - mean).dot(plane.normal) * (nearest - mean).dot(plane.normal))
        });
        products.sum::<f32>()
            / (members.len() as f32 * plane.thickness.powi(2)).max(f32::MIN_POSITIVE)
    });
    let correlations: Vec<_> = correlations.collect();
    correlations.iter().sum::<f32>() / correlations.len() as f32
}

fn find_neighbors(
    tree: &ImmutableKdTree<f32, 3>,
    positions: &[Vec3],
    center: Vec3,
    count: usize,
) -> Vec<Vec3> {
    let count = NonZero::new(count).unwrap_or(NonZero::<usize>::MIN);
    let neighbors =
        tree.query(&center.to_array()).nearest_n::<SquaredEuclidean<f32>>(count).execute();
    neighbors.iter().map(|neighbor| positions[neighbor.item as usize]).collect()
}

/// Returns the thickness of the thinner `planes`, over their standard deviation along the surface.
fn compute_relative_thickness(planes: &[LocalPlane]) -> f32 {
    find_quantile(planes.iter().map(|plane| 2.0 * plane.thickness / plane.radius), NOISE_QUANTILE)
}

/// Returns the value that has the given `fraction` of `values` below it, or 0 if there are none.
pub(crate) fn find_quantile(values: impl Iterator<Item = f32>, fraction: f32) -> f32 {
    let mut values: Vec<f32> = values.collect();
    let Some(last_rank) = values.len().checked_sub(1) else { return 0.0 };
    let rank = ((values.len() as f32 * fraction) as usize).min(last_rank);
    *values.select_nth_unstable_by(rank, f32::total_cmp).1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_spacing_and_normals_of_a_sphere_are_measured_and_strays_are_dropped() {
        let mut random = Random::new(1);
        // The second noise is 0.6 times the spacing, and tilts the normals by up to 45 degrees.
        for (point_count, noise, min_cosine) in [(3000, 0.002, 0.95), (12_000, 0.02, 0.7)] {
            let mut positions = vec![Vec3::splat(2.0)];
            positions.extend((0..point_count).map(|_| {
                let direction = Vec3::from([(); 3].map(|()| random.normal() as f32)).normalize();
                direction * (1.0 + noise * random.normal() as f32)
            }));
            let surface = CloudSurface::estimate(&positions, 1000).unwrap();
            assert_eq!(surface.points.len(), 999);
            assert!((0.7..1.7).contains(&(surface.noise / noise)), "{}", surface.noise);
            let spacing = (4.0 * PI / point_count as f32).sqrt();
            assert!((0.9..1.3).contains(&(surface.spacing / spacing)), "{}", surface.spacing);
            let samples = surface.resample(256);
            let cosines =
                samples.iter().map(|point| point.normal.dot(point.position.normalize()).abs());
            let cosine = find_quantile(cosines, 0.1);
            let sum = samples[..64].iter().map(|point| point.position).sum::<Vec3>();
            assert!(cosine > min_cosine && sum.length() < 6.4, "{noise}: {cosine}, {sum}");
        }
    }
}
