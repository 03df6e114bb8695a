//! The bytes of a model's part index, which `format.md` specifies.

use std::ops::Range;

use glam::{DVec3, Mat3, Quat, UVec3, Vec2, Vec3, Vec3Swizzles};

use super::descriptor::{Region, RegionFrame};
use super::moment_table::{DESCRIPTOR_LENGTH, Descriptor, Family};
use super::region_key::compute_key;
use crate::error::{Error, Result};
use crate::geometry::{OrientedPoint, Similarity};
use crate::kernel::prefetch;

/// The origin, the scale and four counts, padded so that no region crosses a cache line.
const HEADER_BYTES: usize = 64;
/// A descriptor, followed by a frame.
const REGION_BYTES: usize = DESCRIPTOR_LENGTH + 8;
/// The bits of each coordinate of a position.
const POSITION_BITS: UVec3 = UVec3::new(11, 11, 10);
/// A region's size is stored as this many steps for each octave below [`MAX_REGION_SIZE`].
const SIZE_STEPS_PER_OCTAVE: f32 = 20.0;
const MAX_REGION_SIZE: f32 = 2.0;

/// What part search knows about a model without its mesh. Lengths are in the mesh's local units.
pub(super) struct IndexContents {
    pub to_model: Similarity,
    /// The regions of each of [`Family::ALL`].
    pub regions: [Vec<Region>; Family::ALL.len()],
    /// A progressive sample of the surface.
    pub points: Vec<OrientedPoint>,
    pub triangle_shapes: Vec<u32>,
}

/// A view of the bytes of a part index.
#[derive(Clone, Copy)]
pub(super) struct PartIndex<'a> {
    /// From the local coordinates of everything else to the model's coordinates.
    pub to_model: Similarity,
    /// The number of regions in each of [`Family::ALL`].
    region_counts: [usize; Family::ALL.len()],
    regions: &'a [[u8; REGION_BYTES]],
    /// The key of each region.
    pub keys: &'a [[u8; 2]],
    positions: &'a [[u8; 4]],
    normals: &'a [[u8; 2]],
    pub triangle_shapes: &'a [[u8; 4]],
}

impl IndexContents {
    pub fn to_bytes(&self) -> Vec<u8> {
        let lengths = self.to_model.translation.extend(self.to_model.scale).to_array();
        let mut bytes: Vec<u8> = lengths.iter().flat_map(|length| length.to_le_bytes()).collect();
        let counts = self
            .regions
            .iter()
            .map(Vec::len)
            .chain([self.points.len(), self.triangle_shapes.len()]);
        bytes.extend(counts.flat_map(|count| (count as u32).to_le_bytes()));
        bytes.resize(HEADER_BYTES, 0);
        for region in self.regions.iter().flatten() {
            bytes.extend(region.descriptor.map(i8::cast_unsigned));
            bytes.extend(pack_position(region.frame.center));
            bytes.extend(pack_size_and_axes(&region.frame));
        }
        for (family, regions) in Family::ALL.into_iter().zip(&self.regions) {
            bytes.extend(
                regions
                    .iter()
                    .flat_map(|region| compute_key(family, &region.descriptor).to_le_bytes()),
            );
        }
        bytes.extend(self.points.iter().flat_map(|point| pack_position(point.position)));
        bytes.extend(self.points.iter().flat_map(|point| pack_normal(point.normal)));
        bytes.extend(self.triangle_shapes.iter().flat_map(|shape| shape.to_le_bytes()));
        bytes
    }
}

impl<'a> PartIndex<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Self::split(bytes).ok_or_else(|| {
            Error::invalid(
                "part index",
                format!("the {} bytes do not match their header", bytes.len()),
            )
        })
    }

    fn split(mut bytes: &'a [u8]) -> Option<Self> {
        let header = bytes.split_off(..HEADER_BYTES)?;
        let lengths = header.as_chunks().0;
        let [x, y, z, scale] = [0, 1, 2, 3].map(|index| f64::from_le_bytes(lengths[index]));
        let counts = header[4 * size_of::<f64>()..].as_chunks().0;
        let [region_counts @ .., point_count, shape_count] =
            [0, 1, 2, 3].map(|index| u32::from_le_bytes(counts[index]) as usize);
        let region_count = region_counts.into_iter().try_fold(0, usize::checked_add)?;
        let translation = DVec3::new(x, y, z);
        let index = Self {
            to_model: Similarity { scale, translation, ..Similarity::IDENTITY },
            region_counts,
            regions: take_records(&mut bytes, region_count)?,
            keys: take_records(&mut bytes, region_count)?,
            positions: take_records(&mut bytes, point_count)?,
            normals: take_records(&mut bytes, point_count)?,
            triangle_shapes: take_records(&mut bytes, shape_count)?,
        };
        let has_valid_transform = translation.is_finite() && scale.is_normal() && scale > 0.0;
        (bytes.is_empty() && has_valid_transform).then_some(index)
    }

    /// Returns the indices of the regions of `family`.
    pub fn get_range(&self, family: Family) -> Range<usize> {
        let start = self.region_counts[..family as usize].iter().sum();
        start..start + self.region_counts[family as usize]
    }

    #[inline(always)]
    pub fn prefetch_region(&self, region_index: usize) {
        prefetch(&self.regions[region_index]);
    }

    #[inline(always)]
    pub fn get_descriptor(&self, region_index: usize) -> Descriptor {
        let record = &self.regions[region_index];
        std::array::from_fn(|index| record[index].cast_signed())
    }

    pub fn get_frame(&self, region_index: usize) -> RegionFrame {
        let fields = self.regions[region_index][DESCRIPTOR_LENGTH..].as_chunks::<4>().0;
        let [size_steps, rotation @ ..] = fields[1];
        let parameters = Vec3::from(rotation.map(dequantize_signed));
        let rotation =
            Quat::from_vec4((2.0 * parameters).extend(1.0 - parameters.length_squared()));
        RegionFrame {
            center: unpack_position(fields[0]),
            size: MAX_REGION_SIZE * (-f32::from(size_steps) / SIZE_STEPS_PER_OCTAVE).exp2(),
            axes: Mat3::from_quat(rotation.normalize()),
        }
    }

    pub fn get_point_count(&self) -> usize {
        self.positions.len()
    }

    /// Returns the first `max_count` sample points that lie in a ball.
    pub fn select_points(&self, center: Vec3, radius: f32, max_count: usize) -> Vec<OrientedPoint> {
        let mut points = Vec::with_capacity(max_count.min(self.positions.len()));
        for (positions, normals) in self.positions.chunks(32).zip(self.normals.chunks(32)) {
            // Without branches, this loop vectorizes.
            let mut squared_distances = [f32::INFINITY; 32];
            for (squared_distance, &position) in squared_distances.iter_mut().zip(positions) {
                *squared_distance = unpack_position(position).distance_squared(center);
            }
            let mut mask = squared_distances.iter().rfold(0u32, |mask, &squared_distance| {
                mask << 1 | u32::from(squared_distance < radius * radius)
            });
            while mask != 0 {
                if points.len() == max_count {
                    return points;
                }
                let index = mask.trailing_zeros() as usize;
                let position = unpack_position(positions[index]);
                points.push(OrientedPoint { position, normal: unpack_normal(normals[index]) });
                mask &= mask - 1;
            }
        }
        points
    }
}

/// Removes `count` records from the start of `bytes`.
fn take_records<'a, const N: usize>(bytes: &mut &'a [u8], count: usize) -> Option<&'a [[u8; N]]> {
    Some(bytes.split_off(..count.checked_mul(N)?)?.as_chunks().0)
}

/// Rounds a value in `[-1, 1]` to a signed byte.
fn quantize_signed(value: f32) -> u8 {
    ((value * 127.0).round() as i8).cast_unsigned()
}

fn dequantize_signed(byte: u8) -> f32 {
    f32::from(byte.cast_signed()) * (1.0 / 127.0)
}

#[inline(always)]
fn get_max_coordinates() -> UVec3 {
    (UVec3::ONE << POSITION_BITS) - 1
}

fn pack_position(position: Vec3) -> [u8; 4] {
    let maxima = get_max_coordinates();
    let UVec3 { x, y, z } =
        ((position + 1.0) / 2.0 * maxima.as_vec3() + 0.5).as_uvec3().min(maxima);
    (x | (y | z << POSITION_BITS.y) << POSITION_BITS.x).to_le_bytes()
}

#[inline(always)]
fn unpack_position(bytes: [u8; 4]) -> Vec3 {
    let maxima = get_max_coordinates();
    let shifts = UVec3::new(0, POSITION_BITS.x, POSITION_BITS.x + POSITION_BITS.y);
    let coordinates = UVec3::splat(u32::from_le_bytes(bytes)) >> shifts & maxima;
    coordinates.as_ivec3().as_vec3() * (2.0 / maxima.as_vec3()) - 1.0
}

/// Packs the size, and the axes as modified Rodrigues parameters.
fn pack_size_and_axes(frame: &RegionFrame) -> [u8; 4] {
    let size_steps = (SIZE_STEPS_PER_OCTAVE * (MAX_REGION_SIZE / frame.size).log2()).round();
    let rotation = Quat::from_mat3(&frame.axes);
    let parameters = rotation.xyz() / (rotation.w + 1f32.copysign(rotation.w));
    let [x, y, z] = parameters.to_array().map(quantize_signed);
    [size_steps as u8, x, y, z]
}

/// Maps a normal, without its sign, to the upper half of an octahedron, and that to a square.
fn pack_normal(normal: Vec3) -> [u8; 2] {
    let Vec2 { x, y } = normal.xy() / normal.abs().element_sum().copysign(normal.z);
    [x + y, x - y].map(quantize_signed)
}

fn unpack_normal(bytes: [u8; 2]) -> Vec3 {
    let [sum, difference] = bytes.map(dequantize_signed);
    let point = Vec2::new(sum + difference, sum - difference) / 2.0;
    point.extend(1.0 - point.abs().element_sum()).normalize()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    fn generate_contents(random: &mut Random) -> IndexContents {
        let mut generate_vector =
            || Vec3::from([(); 3].map(|()| 2.0 * random.next_f64() as f32 - 1.0));
        let regions = (0..50).map(|index| {
            let axes = Mat3::from_quat(Quat::from_scaled_axis(3.0 * generate_vector()));
            let frame =
                RegionFrame { center: generate_vector(), size: 0.02 * (index + 1) as f32, axes };
            Region { frame, descriptor: std::array::from_fn(|moment| index - 3 * moment as i8) }
        });
        let regions: Vec<_> = regions.collect();
        let points = (0..70).map(|_| OrientedPoint {
            position: generate_vector(),
            normal: generate_vector().normalize(),
        });
        IndexContents {
            to_model: Similarity { scale: 40.0, translation: DVec3::X, ..Similarity::IDENTITY },
            regions: [regions[..20].to_vec(), regions[20..].to_vec()],
            points: points.collect(),
            triangle_shapes: vec![7, 900_000],
        }
    }

    #[test]
    fn contents_are_read_back_within_their_quantization() {
        let contents = generate_contents(&mut Random::new(1));
        let bytes = contents.to_bytes();
        let index = PartIndex::parse(&bytes).unwrap();
        assert_eq!((index.to_model, index.get_range(Family::View)), (contents.to_model, 20..50));
        for (region_index, region) in contents.regions.iter().flatten().enumerate() {
            let frame = index.get_frame(region_index);
            assert_eq!(index.get_descriptor(region_index), region.descriptor);
            assert!(frame.center.distance(region.frame.center) < 0.002);
            assert!((frame.size / region.frame.size - 1.0).abs() < 0.02);
            assert!(frame.axes.abs_diff_eq(region.frame.axes, 0.03));
        }
        let expected =
            contents.points.iter().filter(|point| point.position.distance(Vec3::X) < 1.2);
        let actual = index.select_points(Vec3::X, 1.2, usize::MAX);
        assert_eq!(actual.len(), expected.clone().count());
        for (actual, expected) in actual.iter().zip(expected) {
            assert!(actual.position.distance(expected.position) < 0.002);
            assert!(actual.normal.dot(expected.normal).abs() > 0.9995);
        }
    }

    #[test]
    fn truncated_or_extended_bytes_are_refused() {
        let bytes = generate_contents(&mut Random::new(2)).to_bytes();
        assert!((0..bytes.len()).all(|length| PartIndex::parse(&bytes[..length]).is_err()));
        assert!(PartIndex::parse(&[&bytes[..], &[0]].concat()).is_err());
    }
}
