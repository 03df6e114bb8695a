//! Standard sets of view directions.

use glam::Vec3;

use crate::error::{Error, Result};

/// A set of directions that is evenly distributed over the sphere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Viewpoints {
    /// The 12 vertices of an icosahedron.
    Icosahedron,
    /// Those and the midpoints of its 30 edges, which include the coordinate axes.
    DividedIcosahedron,
}

impl Viewpoints {
    /// Returns the set that has `count` directions: 12 or 42.
    pub fn with_count(count: usize) -> Result<Self> {
        match count {
            12 => Ok(Self::Icosahedron),
            42 => Ok(Self::DividedIcosahedron),
            _ => Err(Error::invalid("views", format!("expected 12 or 42, not {count}"))),
        }
    }

    /// Returns unit vectors toward each eye. The second half are the opposites of the first, in order.
    pub fn directions(self) -> Vec<[f32; 3]> {
        let golden_ratio = (1.0 + 5f32.sqrt()) / 2.0;
        // Cyclic permutation and negation of these give all the directions.
        let mut generators = vec![[0.0, 1.0, golden_ratio], [0.0, -1.0, golden_ratio]];
        if self == Self::DividedIcosahedron {
            generators.push([0.0, 0.0, 1.0]);
            for x_sign in [1.0, -1.0] {
                for y_sign in [1.0, -1.0] {
                    generators.push([x_sign, y_sign * golden_ratio * golden_ratio, golden_ratio]);
                }
            }
        }
        let first_half = generators
            .into_iter()
            .flat_map(|[x, y, z]| [[x, y, z], [z, x, y], [y, z, x]])
            .map(|direction| Vec3::from(direction).normalize());
        let second_half = first_half.clone().map(|direction| -direction);
        first_half.chain(second_half).map(Vec3::into).collect()
    }
}
