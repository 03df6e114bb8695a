//! The descriptor of a region: low-order moments of its positions and normals, in its own frame.
//!
//! It needs no training, and changes smoothly when the region is shifted or resampled.

use glam::{Mat3, Vec3};

use super::moment_table::{DESCRIPTOR_LENGTH, Descriptor, Family, MAX_DEGREE, Term};
use crate::describe::{Ball, Neighborhood, ProgressivePointIndex, load_vector3};
use crate::geometry::{OrientedPoint, Similarity, compute_point_axes};
use crate::kernel::SimdLevel;
use crate::kernel::axes::{SymmetricMatrix3, compute_principal_axes};
use crate::kernel::lanes::{AlignedF32x16, LANES, Lanes, SimdKernel};
use crate::mesh::SurfacePoints;
use crate::random::Random;

/// A region with fewer points describes its sampling noise.
const MIN_POINT_COUNT: usize = 24;
/// Added to the relative variance along each axis, so that a thin region does not magnify noise.
const MIN_RELATIVE_VARIANCE: f32 = 0.02;
/// Nearly all points of a region lie within this many standard deviations of its centroid.
const HALF_EXTENT_IN_DEVIATIONS: f32 = 2.2;
/// A region is round if its variances along the two long axes differ by less than this fraction.
const MAX_ROUND_DIFFERENCE: f32 = 0.12;
/// A round region whose normals are this parallel, as a mean squared cosine, is a piece of any sheet
/// or slab.
const MIN_PARALLEL_NORMALS: f32 = 0.9995;

/// A ball that gives all points in local coordinates the same weight.
pub(super) const WHOLE_SURFACE: Ball = Ball { center: [0.0; 3], radius: 1e3 };

/// The position, size and orientation of a region. Two that correspond determine a pose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct RegionFrame {
    /// The centroid.
    pub center: Vec3,
    /// The root-mean-square distance from the centroid.
    pub size: f32,
    /// A rotation whose columns are the principal axes, longest first. Their signs are arbitrary.
    pub axes: Mat3,
}

impl RegionFrame {
    /// Returns the centroid, size and principal axes of `points`. The axes may be left-handed.
    pub fn fit(points: &[OrientedPoint]) -> Self {
        let point_count = points.len().max(1) as f32;
        let center = points.iter().map(|point| point.position).sum::<Vec3>() / point_count;
        let offsets = points.iter().map(|point| point.position - center);
        let size = (offsets.clone().map(Vec3::length_squared).sum::<f32>() / point_count).sqrt();
        let [x_axis, y_axis, z_axis] = compute_point_axes(offsets);
        Self { center, size, axes: Mat3::from_cols(x_axis, y_axis, z_axis) }
    }

    /// Returns the transform that maps this frame, with the axes in `axis_mask` reversed, to `target`.
    pub fn compute_pose(&self, target: &Self, axis_mask: usize) -> Similarity {
        let signs = [0, 1, 2].map(|axis| if axis_mask >> axis & 1 == 1 { -1.0 } else { 1.0 });
        let rotation = target.axes.mul_diagonal_scale(signs.into()) * self.axes.transpose();
        let scale = f64::from(target.size / self.size);
        Similarity::from_pivot(self.center.into(), rotation.as_dmat3(), scale, target.center.into())
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Region {
    pub frame: RegionFrame,
    pub descriptor: Descriptor,
}

#[derive(Clone, Copy)]
pub(super) struct DescriptorOptions {
    pub family: Family,
    /// A ball uses the shortest prefix of the sample that gives it this many points.
    pub point_count: usize,
    /// The size of a random change to the tensor that orients each region. The axes of a nearly
    /// round region are unstable, so a query tries several.
    pub axis_jitter: f32,
}

/// Returns the region of each of `balls`, except those that have too few points or are a
/// featureless disc.
///
/// A point counts by its entry in `weights`, or equally if `weights` is empty, and less toward the
/// ball's boundary.
pub(super) fn describe_regions(
    options: DescriptorOptions,
    points: &SurfacePoints,
    weights: &[f32],
    balls: &[Ball],
) -> Vec<Region> {
    let index = ProgressivePointIndex::new(points, options.point_count);
    let get_attributes = |&point: &u32| match points.normals.get(point as usize) {
        Some(&[x, y, z]) => [x, y, z, weights.get(point as usize).copied().unwrap_or(1.0)],
        None => [0.0; 4],
    };
    let attributes_by_slot = index.point_by_slot.iter().map(get_attributes).collect();
    let level = SimdLevel::current();
    level.run(RegionKernel { options, level, index, attributes_by_slot, balls })
}

struct RegionKernel<'a> {
    options: DescriptorOptions,
    level: SimdLevel,
    index: ProgressivePointIndex,
    /// The normal and the weight of each point of the index.
    attributes_by_slot: Vec<[f32; 4]>,
    balls: &'a [Ball],
}

/// Sixteen weighted points, relative to the center of their ball.
#[derive(Clone, Copy, Default)]
struct PointPacket {
    offsets: [AlignedF32x16; 3],
    normals: [AlignedF32x16; 3],
    weights: AlignedF32x16,
}

/// The points of one ball, and their statistics.
#[derive(Default)]
struct Support {
    packets: Vec<PointPacket>,
    total_weight: f32,
    mean: Vec3,
    covariance: SymmetricMatrix3,
    /// The mean outer product of the normals.
    normal_tensor: SymmetricMatrix3,
}

/// The factors of the moments, for sixteen points.
#[derive(Clone, Copy, Default)]
struct Factors {
    /// For each axis, the Chebyshev polynomials of the coordinate.
    polynomials: [[AlignedF32x16; MAX_DEGREE + 1]; 3],
    /// The weight, times 1 and times each of `xx, yy, zz, xy, xz, yz` of the normal.
    weighted_normals: [AlignedF32x16; 7],
}

impl SimdKernel for RegionKernel<'_> {
    type Output = Vec<Region>;

    #[inline(always)]
    fn run<L: Lanes>(self) -> Self::Output {
        let mut regions = Vec::with_capacity(self.balls.len());
        let mut neighborhood = Neighborhood::default();
        let mut supports: [Support; LANES] = Default::default();
        let mut factors = Vec::new();
        let mut random = Random::new(0);
        for batch in self.balls.chunks(LANES) {
            let mut tensors = [[0.0; 6]; LANES];
            for ((&ball, support), tensor) in batch.iter().zip(&mut supports).zip(&mut tensors) {
                self.index.find_neighbors::<L>(ball, &mut neighborhood);
                support.gather::<L>(&neighborhood, &self.attributes_by_slot, ball.radius);
                *tensor = support.compute_orientation_tensor(self.options.family);
                for entry in tensor {
                    *entry += self.options.axis_jitter * (2.0 * random.next_f64() as f32 - 1.0);
                }
            }
            let frames = compute_principal_axes(self.level, &tensors);
            for ((ball, support), [x_axis, y_axis, _]) in batch.iter().zip(&supports).zip(frames) {
                let x_axis = Vec3::from(x_axis);
                let y_axis = Vec3::from(y_axis);
                let axes = Mat3::from_cols(x_axis, y_axis, x_axis.cross(y_axis));
                regions.extend(support.describe::<L>(
                    self.options.family,
                    ball.center.into(),
                    axes,
                    &mut factors,
                ));
            }
        }
        regions
    }
}

impl Support {
    #[inline(always)]
    fn gather<L: Lanes>(
        &mut self,
        neighborhood: &Neighborhood,
        attributes_by_slot: &[[f32; 4]],
        radius: f32,
    ) {
        self.packets.clear();
        self.total_weight = 0.0;
        if neighborhood.point_count < MIN_POINT_COUNT {
            return;
        }
        let inverse_squared_radius = L::splat(radius.powi(-2));
        let mut weight_sum = L::splat(0.0);
        let mut offset_sums = [L::splat(0.0); 3];
        let mut covariance_sums = [L::splat(0.0); 6];
        let mut normal_sums = [L::splat(0.0); 6];
        for (offsets, slots) in neighborhood.offsets().zip(neighborhood.slots()) {
            let mut packet = PointPacket {
                offsets: offsets.map(|row| AlignedF32x16(*row)),
                ..Default::default()
            };
            for (lane, slot) in L::load(slots).to_i32_array().into_iter().enumerate() {
                let [x, y, z, weight] = attributes_by_slot[slot as usize];
                packet.normals[0].0[lane] = x;
                packet.normals[1].0[lane] = y;
                packet.normals[2].0[lane] = z;
                packet.weights.0[lane] = weight;
            }
            let offset = load_vector3::<L>(offsets);
            let window = L::splat(1.0) - L::dot(offset, offset) * inverse_squared_radius;
            let weight = window * L::load(&packet.weights.0);
            packet.weights.0 = weight.to_array();
            weight_sum = weight_sum + weight;
            for axis in 0..3 {
                offset_sums[axis] = offset_sums[axis] + weight * offset[axis];
            }
            let offset_products = compute_outer_product(offset, weight);
            let normal_products = compute_outer_product(L::load3(&packet.normals), weight);
            for entry in 0..6 {
                covariance_sums[entry] = covariance_sums[entry] + offset_products[entry];
                normal_sums[entry] = normal_sums[entry] + normal_products[entry];
            }
            self.packets.push(packet);
        }
        self.total_weight = weight_sum.sum();
        let inverse_weight = self.total_weight.recip();
        self.mean = Vec3::new(offset_sums[0].sum(), offset_sums[1].sum(), offset_sums[2].sum())
            * inverse_weight;
        let Vec3 { x, y, z } = self.mean;
        let mean_products = [x * x, y * y, z * z, x * y, x * z, y * z];
        for entry in 0..6 {
            self.covariance[entry] =
                covariance_sums[entry].sum() * inverse_weight - mean_products[entry];
            self.normal_tensor[entry] = normal_sums[entry].sum() * inverse_weight;
        }
    }

    fn get_variance(&self) -> f32 {
        self.covariance[..3].iter().sum()
    }

    /// Returns a tensor whose axes follow both the extent and the curvature of the surface. The
    /// covariance alone has no preferred tangent on a gently curved disc.
    fn compute_orientation_tensor(&self, family: Family) -> SymmetricMatrix3 {
        let variance = self.get_variance();
        if !(self.total_weight > 0.0 && variance > 0.0) {
            return [0.0; 6];
        }
        std::array::from_fn(|entry| {
            let identity = f32::from(entry < 3);
            self.covariance[entry] / variance
                + family.get_normal_weight() * (identity - self.normal_tensor[entry])
        })
    }

    #[inline(always)]
    fn describe<L: Lanes>(
        &self,
        family: Family,
        ball_center: Vec3,
        axes: Mat3,
        factors: &mut Vec<Factors>,
    ) -> Option<Region> {
        let variance = self.get_variance();
        if !(self.total_weight > 0.0 && variance > 0.0) {
            return None;
        }
        let relative_variances = project_tensor(&self.covariance, axes).max(Vec3::ZERO) / variance;
        let is_round = (relative_variances.x - relative_variances.y).abs() < MAX_ROUND_DIFFERENCE;
        if is_round && project_tensor(&self.normal_tensor, axes).z > MIN_PARALLEL_NORMALS {
            return None;
        }
        let deviations = (relative_variances + MIN_RELATIVE_VARIANCE).map(f32::sqrt);
        let size = variance.sqrt();
        let half_extents = HALF_EXTENT_IN_DEVIATIONS * size * deviations;
        self.compute_factors::<L>(axes, half_extents, factors);

        let mut descriptor = [0; DESCRIPTOR_LENGTH];
        for (output, moment) in descriptor.iter_mut().zip(family.get_moments()) {
            let value = match moment.term {
                Term::Deviation { axis } => deviations[axis].ln(),
                Term::Product(normal_term, [a, b, c]) => {
                    let mut sum = L::splat(0.0);
                    for Factors { polynomials: [x, y, z], weighted_normals } in factors.iter() {
                        let polynomial = L::load(&x[a].0) * L::load(&y[b].0) * L::load(&z[c].0);
                        sum = sum + polynomial * L::load(&weighted_normals[normal_term as usize].0);
                    }
                    sum.sum() / self.total_weight
                }
            };
            *output = moment.quantize(value);
        }
        let frame = RegionFrame { center: ball_center + self.mean, size, axes };
        Some(Region { frame, descriptor })
    }

    /// Maps the box with `axes` and `half_extents` to the polynomials' domain, `[-1, 1]`.
    #[inline(always)]
    fn compute_factors<L: Lanes>(
        &self,
        axes: Mat3,
        half_extents: Vec3,
        factors: &mut Vec<Factors>,
    ) {
        factors.resize(self.packets.len(), Factors::default());
        let one = L::splat(1.0);
        for (packet, factors) in self.packets.iter().zip(factors) {
            let offset = L::load3(&packet.offsets);
            let normal = L::load3(&packet.normals);
            let mut local_normal = normal;
            for axis in 0..3 {
                let direction = L::splat3(axes.col(axis).into());
                local_normal[axis] = L::dot(direction, normal);
                let centered = L::dot(direction, offset) - L::splat(axes.col(axis).dot(self.mean));
                let coordinate =
                    (centered * L::splat(half_extents[axis].recip())).max(L::splat(-1.0)).min(one);
                let mut current = one;
                let mut next = coordinate;
                for polynomial in &mut factors.polynomials[axis] {
                    polynomial.0 = current.to_array();
                    (current, next) = (next, (coordinate + coordinate) * next - current);
                }
            }
            let products = compute_outer_product(local_normal, L::load(&packet.weights.0));
            factors.weighted_normals[0] = packet.weights;
            for (factor, product) in factors.weighted_normals[1..].iter_mut().zip(products) {
                factor.0 = product.to_array();
            }
        }
    }
}

/// Returns the value of the quadratic form `tensor` at each of `axes`.
#[inline(always)]
fn project_tensor(tensor: &SymmetricMatrix3, axes: Mat3) -> Vec3 {
    let [xx, yy, zz, xy, xz, yz] = *tensor;
    let matrix = Mat3::from_cols_array(&[xx, xy, xz, xy, yy, yz, xz, yz, zz]);
    Vec3::from([0, 1, 2].map(|axis| axes.col(axis).dot(matrix * axes.col(axis))))
}

/// Returns `xx, yy, zz, xy, xz, yz` of a vector, each times `weight`.
#[inline(always)]
fn compute_outer_product<L: Lanes>([x, y, z]: [L; 3], weight: L) -> [L; 6] {
    let weighted_x = weight * x;
    let weighted_y = weight * y;
    [weighted_x * x, weighted_y * y, weight * z * z, weighted_x * y, weighted_x * z, weighted_y * z]
}

#[cfg(test)]
mod tests {
    use glam::DMat3;

    use super::*;
    use crate::mesh::Mesh;

    #[test]
    fn a_mirrored_and_scaled_copy_has_the_same_descriptor_and_gives_its_pose() {
        let vertices = [[0.0; 3], [2.0, 0.0, 0.0], [0.3, 1.4, 0.0], [0.5, 0.4, 0.7]];
        let mesh = Mesh::new(&vertices, vec![[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]).unwrap();
        let points = mesh.sample(512, 0).to_oriented_points();
        let rotation = DMat3::from_rotation_x(1.0) * DMat3::from_rotation_z(2.0) * -1.0;
        let pose = Similarity { rotation, scale: 0.4, translation: [0.1, 0.2, -0.3].into() };
        for family in Family::ALL {
            let options = DescriptorOptions { family, point_count: usize::MAX, axis_jitter: 0.0 };
            let [source, target] = [Similarity::IDENTITY, pose].map(|pose| {
                let sample = SurfacePoints::from_oriented_points(&pose.transform_points(&points));
                let ball = Ball { center: sample.positions[0], radius: 1.2 * pose.scale as f32 };
                describe_regions(options, &sample, &[], &[ball])[0]
            });
            let is_match = |&axis_mask: &usize| {
                let reversed = family.reverse_axes(&source.descriptor, axis_mask);
                reversed.iter().zip(target.descriptor).all(|(a, b)| a.abs_diff(b) <= 1)
            };
            let axis_masks: Vec<_> = (0..8).filter(is_match).collect();
            assert_eq!(axis_masks.len(), 1, "{family:?}");
            let actual = source.frame.compute_pose(&target.frame, axis_masks[0]);
            assert!(actual.rotation.abs_diff_eq(pose.rotation, 1e-3), "{actual:?}");
            assert!(
                actual.translation.distance(pose.translation) + (actual.scale - 0.4).abs() < 1e-3
            );
        }
    }
}
