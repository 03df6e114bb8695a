//! Triangles, identified by their shape.
//!
//! A piece that was cut from a file, or a part that was placed in an assembly, keeps its triangles.
//! A triangle's shape survives any similarity transform, and is nearly unique to its model.

use std::collections::HashMap;

use foldhash::fast::FixedState;
use glam::{Mat3, Vec3};

use super::descriptor::RegionFrame;
use crate::mesh::Mesh;
use crate::random::Random;

/// The bits of each of the two coordinates of a shape. Six printed digits blur less than one step.
pub(super) const COORDINATE_BITS: u32 = 11;
/// Every shape is below this.
pub(super) const SHAPE_COUNT: usize = 1 << (2 * COORDINATE_BITS);
/// A triangle whose height is a smaller fraction of its longest side has no reliable normal.
const MIN_RELATIVE_HEIGHT: f32 = 2e-3;
/// The triangles that are considered for each shape that is stored.
const OVERSAMPLING: usize = 3;

pub(super) type ShapeMap<T> = HashMap<u32, T, FixedState>;

#[derive(Clone, Copy)]
pub(super) struct Triangle {
    /// The quantized position of the apex, relative to the longest side.
    pub shape: u32,
    /// The centroid, the longest side, and axes along that side, across it and off the plane.
    pub frame: RegionFrame,
}

impl Triangle {
    /// Returns `None` for a sliver.
    pub fn new([a, b, c]: [Vec3; 3]) -> Option<Self> {
        let measure_base = |[start, end, _]: &[Vec3; 3]| start.distance_squared(*end);
        let [a, b, apex] = [[b, c, a], [c, a, b]].into_iter().fold([a, b, c], |best, rotated| {
            if measure_base(&rotated) > measure_base(&best) { rotated } else { best }
        });
        let [near, far] =
            if a.distance_squared(apex) <= b.distance_squared(apex) { [a, b] } else { [b, a] };
        let (along, length) = (far - near).normalize_and_length();
        let offset = (apex - near) / length;
        let (across, height) = offset.reject_from_normalized(along).normalize_and_length();
        // The square root spreads the slivers of which CAD meshes are full.
        let [foot, root_height] = [offset.dot(along), height.sqrt()]
            .map(|value| (value * (1 << COORDINATE_BITS) as f32 + 0.5) as u32);
        let axes = Mat3::from_cols(along, across, along.cross(across));
        let frame = RegionFrame { center: (a + b + apex) / 3.0, size: length, axes };
        let shape = foot << COORDINATE_BITS | root_height;
        (height >= MIN_RELATIVE_HEIGHT && (shape as usize) < SHAPE_COUNT)
            .then_some(Self { shape, frame })
    }
}

/// Returns up to `count` triangles of `mesh` at random, in descending order of priority.
///
/// The probability follows the square root of the area: large triangles cover the surface evenly,
/// but small ones are more likely to survive a cut.
pub(super) fn sample_triangles(mesh: &Mesh, count: usize) -> Vec<Triangle> {
    let mut random = Random::new(0);
    let keys = mesh.triangle_vertices().zip(0u64..).map(|([a, b, c], triangle_index)| {
        let size = (b - a).cross(c - a).length().sqrt().max(f32::MIN_POSITIVE);
        u64::from((random.next_f64() as f32 / size).to_bits()) << 32 | triangle_index
    });
    let mut keys: Vec<u64> = keys.collect();
    if count < keys.len() {
        keys.select_nth_unstable(count);
        keys.truncate(count);
    }
    keys.sort_unstable();
    let triangles = keys.into_iter().filter_map(|key| {
        let indices = mesh.triangles()[key as u32 as usize];
        Triangle::new(indices.map(|index| mesh.local_vertices()[index as usize].into()))
    });
    triangles.collect()
}

/// Returns up to `count` distinct shapes of the triangles of `mesh`, in ascending order.
pub(super) fn select_shapes(mesh: &Mesh, count: usize) -> Vec<u32> {
    let mut visited = ShapeMap::default();
    let shapes =
        sample_triangles(mesh, OVERSAMPLING * count).into_iter().map(|triangle| triangle.shape);
    let mut shapes: Vec<_> =
        shapes.filter(|&shape| visited.insert(shape, ()).is_none()).take(count).collect();
    shapes.sort_unstable();
    shapes
}
