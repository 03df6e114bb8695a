//! A quick test that rules out most shapes of equal proportions, before any is aligned.

use glam::Vec3;

use crate::mesh::Mesh;

/// The statistics of this many points are accurate to about 0.02, even if the points are random.
const POINT_COUNT: usize = 2048;
const MAX_DECILE_DIFFERENCE: f32 = 0.06;
const MAX_SKEWNESS_DIFFERENCE: f32 = 0.08;

/// Statistics of the offsets of a surface from its centroid, in units of their root mean square.
pub(super) struct RadialProfile {
    /// Those of the distances.
    deciles: [f32; 9],
    /// The norm of the tensor of third moments. It tells one side of a part from the whole.
    skewness: f32,
}

impl RadialProfile {
    pub fn compute(mesh: &Mesh) -> Self {
        let positions = mesh.sample(POINT_COUNT, 0).positions.into_iter().map(Vec3::from);
        let point_count = positions.len();
        let center = positions.clone().sum::<Vec3>() / point_count as f32;
        let offsets = positions.map(|position| position - center);
        let radius =
            (offsets.clone().map(Vec3::length_squared).sum::<f32>() / point_count as f32).sqrt();
        let offsets = offsets.map(|offset| offset / radius);
        let mut distances: Vec<_> = offsets.clone().map(Vec3::length).collect();
        distances.sort_unstable_by(f32::total_cmp);
        let get_decile =
            |index: usize| *distances.get((index + 1) * point_count / 10).unwrap_or(&0.0);
        let mut third_moments = [Vec3::ZERO; 9];
        for offset in offsets {
            for (index, moment) in third_moments.iter_mut().enumerate() {
                *moment += offset[index / 3] * offset[index % 3] * offset;
            }
        }
        let squared_norm: f32 = third_moments.into_iter().map(Vec3::length_squared).sum();
        Self {
            deciles: std::array::from_fn(get_decile),
            skewness: squared_norm.sqrt() / point_count as f32,
        }
    }

    pub fn matches(&self, other: &Self) -> bool {
        let mut deciles = self.deciles.iter().zip(other.deciles);
        deciles.all(|(a, b)| (a - b).abs() <= MAX_DECILE_DIFFERENCE)
            && (self.skewness - other.skewness).abs()
                <= MAX_SKEWNESS_DIFFERENCE * (1.0 + self.skewness)
    }
}
