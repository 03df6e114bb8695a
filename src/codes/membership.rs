//! Tests which features a region contains, 64 features at a time.

use super::anchors::Anchors;
use super::bit_mask::{BLOCK_SIZE, build_mask};
use super::region::{Region, RegionKind};
use super::vector3::{dot, subtract};
use crate::error::Result;
use crate::kernel::SimdLevel;

/// The anchors of up to [`BLOCK_SIZE`] features, as a structure of arrays so that tests vectorize.
#[repr(align(64))]
pub(super) struct FeatureBlock {
    coordinates: [[f64; BLOCK_SIZE]; 3],
    radii: [f64; BLOCK_SIZE],
    feature_indices: [u32; BLOCK_SIZE],
    /// The lanes that are in use.
    occupied_mask: u64,
}

/// Which part of a feature must lie in a region. A feature's support is the ball that it describes.
#[derive(Clone, Copy)]
enum ContainmentMode {
    Anchor,
    FullSupport,
    AnySupport,
}

impl ContainmentMode {
    /// Returns the distance by which a region's boundary moves inward, in support radii.
    fn erosion(self) -> f64 {
        match self {
            Self::Anchor => 0.0,
            Self::FullSupport => 1.0,
            Self::AnySupport => -1.0,
        }
    }

    /// Returns the mode for a subtracted region: a support is fully inside `a - b` only if no part
    /// of it is in `b`.
    fn complement(self) -> Self {
        match self {
            Self::Anchor => Self::Anchor,
            Self::FullSupport => Self::AnySupport,
            Self::AnySupport => Self::FullSupport,
        }
    }
}

impl FeatureBlock {
    /// Gathers the anchors of 1 to [`BLOCK_SIZE`] features.
    pub fn new(feature_indices: &[u32], anchors: Option<&Anchors>) -> Self {
        debug_assert!((1..=BLOCK_SIZE).contains(&feature_indices.len()));
        let mut block = Self {
            coordinates: [[0.0; BLOCK_SIZE]; 3],
            radii: [0.0; BLOCK_SIZE],
            feature_indices: [0; BLOCK_SIZE],
            occupied_mask: u64::MAX >> (BLOCK_SIZE - feature_indices.len()),
        };
        for (lane, &feature_index) in feature_indices.iter().enumerate() {
            block.feature_indices[lane] = feature_index;
            if let Some(anchors) = anchors {
                let support = anchors.get_support(feature_index as usize);
                (0..3).for_each(|axis| block.coordinates[axis][lane] = support.center[axis]);
                block.radii[lane] = support.radius;
            }
        }
        block
    }

    /// Returns the mask of the features that `region` contains.
    pub fn compute_membership_mask(&self, region: &Region) -> Result<u64> {
        Ok(self.test_region(region, ContainmentMode::Anchor)? & self.occupied_mask)
    }

    fn test_region(&self, region: &Region, mode: ContainmentMode) -> Result<u64> {
        let erosion = mode.erosion();
        Ok(match *region.kind()? {
            RegionKind::Ball { center, radius } => self.test_anchors(|position, support_radius| {
                let offset = subtract(position, center);
                let eroded_radius = radius - erosion * support_radius;
                (dot(offset, offset) <= eroded_radius * eroded_radius) & (eroded_radius >= 0.0)
            }),
            RegionKind::HalfSpace { normal, offset } => {
                let scaled_erosion = erosion * normal[0].hypot(normal[1]).hypot(normal[2]);
                self.test_anchors(|position, support_radius| {
                    dot(normal, position) + scaled_erosion * support_radius <= offset
                })
            }
            RegionKind::Box { origin, axes, low, high } => {
                self.test_anchors(|position, support_radius| {
                    let signed_distance = |axis: usize| {
                        let coordinate = dot(axes[axis], subtract(position, origin));
                        (low[axis] - coordinate).max(coordinate - high[axis])
                    };
                    let x = signed_distance(0);
                    let y = signed_distance(1);
                    let z = signed_distance(2);
                    let offset = [x.max(0.0), y.max(0.0), z.max(0.0)];
                    match mode {
                        ContainmentMode::AnySupport => {
                            dot(offset, offset) <= support_radius * support_radius
                        }
                        _ => x.max(y).max(z) + erosion * support_radius <= 0.0,
                    }
                })
            }
            RegionKind::Features(ref set) => {
                build_mask(|lane| set.contains(self.feature_indices[lane]))
            }
            RegionKind::Union(ref members) => {
                self.fold_members(members, mode, mode, |a, b| a | b)?
            }
            RegionKind::Intersection(ref members) => {
                self.fold_members(members, mode, mode, |a, b| a & b)?
            }
            RegionKind::Difference(ref members) => {
                self.fold_members(members, mode, mode.complement(), |a, b| a & !b)?
            }
            RegionKind::WholeSupport(ref inner) => {
                self.test_region(inner, ContainmentMode::FullSupport)?
            }
        })
    }

    /// Combines the masks of `members` from left to right with `operator`.
    fn fold_members(
        &self,
        members: &[Region],
        first_mode: ContainmentMode,
        remaining_mode: ContainmentMode,
        operator: impl Fn(u64, u64) -> u64,
    ) -> Result<u64> {
        let mut mask = self.test_region(&members[0], first_mode)?;
        for member in &members[1..] {
            mask = operator(mask, self.test_region(member, remaining_mode)?);
        }
        Ok(mask)
    }

    /// Returns the mask of the lanes for which `predicate(position, support_radius)` is true.
    fn test_anchors(&self, predicate: impl Fn([f64; 3], f64) -> bool) -> u64 {
        let [x, y, z] = &self.coordinates;
        SimdLevel::current().vectorize(
            #[inline(always)]
            || build_mask(|lane| predicate([x[lane], y[lane], z[lane]], self.radii[lane])),
        )
    }
}
