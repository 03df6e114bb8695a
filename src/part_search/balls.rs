//! Choosing balls that each hold a given fraction of a surface.

use crate::describe::Ball;
use crate::kernel::SimdLevel;
use crate::kernel::lanes::{AlignedF32x16, LANES, Lanes, SimdKernel};
use crate::random::sample_golden_ratio_sequence;

/// A radius is estimated from a prefix of the sample that has this much weight in the ball.
const ESTIMATION_WEIGHT: f32 = 8.0;
/// Each step at least halves the logarithmic error of the radius, on a rod as on a sheet.
const RADIUS_STEP_COUNT: usize = 4;

/// A distribution of ball sizes. The *mass* of a ball is the fraction of the surface that it holds,
/// with the weights of the descriptor's window: about half of the fraction that is inside it.
#[derive(Clone, Copy)]
pub(super) struct BallPlan {
    pub count: usize,
    pub min_mass: f32,
    pub max_mass: f32,
    /// The number of balls in an octave of mass falls with this power of the mass.
    pub exponent: f32,
}

impl BallPlan {
    /// Returns balls around the points of a progressive sample, from `first_index` on. That index
    /// also shifts the sequence of masses.
    pub fn select_balls(&self, positions: &[[f32; 3]], first_index: usize) -> Vec<Ball> {
        if positions.is_empty() {
            return Vec::new();
        }
        SimdLevel::current().run(RadiusKernel { plan: self, positions, first_index })
    }

    /// Inverts the cumulative distribution at a low-discrepancy quantile.
    fn get_mass(&self, index: usize) -> f32 {
        let first = self.min_mass.powf(-self.exponent);
        let last = self.max_mass.powf(-self.exponent);
        let quantile = sample_golden_ratio_sequence(index) as f32;
        (first + (last - first) * quantile).powf(-self.exponent.recip())
    }
}

struct RadiusKernel<'a> {
    plan: &'a BallPlan,
    positions: &'a [[f32; 3]],
    first_index: usize,
}

impl SimdKernel for RadiusKernel<'_> {
    type Output = Vec<Ball>;

    #[inline(always)]
    fn run<L: Lanes>(self) -> Vec<Ball> {
        let Self { plan, positions, first_index } = self;
        let get_packet_count =
            |mass: f32| ((ESTIMATION_WEIGHT / mass) as usize).div_ceil(LANES).max(4);
        let packets: Vec<[AlignedF32x16; 3]> = (0..get_packet_count(plan.min_mass))
            .map(|packet| {
                let get_position = |lane| positions[(packet * LANES + lane) % positions.len()];
                [0, 1, 2]
                    .map(|axis| AlignedF32x16(std::array::from_fn(|lane| get_position(lane)[axis])))
            })
            .collect();
        let mut squared_distances = Vec::with_capacity(packets.len());
        let mut balls = Vec::with_capacity(plan.count);
        for index in first_index..first_index + plan.count {
            let center = positions[index % positions.len()];
            let mass = plan.get_mass(index);
            squared_distances.clear();
            let mut distance_sum = L::splat(0.0);
            for packet in packets.iter().take(get_packet_count(mass)) {
                let [x, y, z] = L::load3(packet);
                let offset =
                    [x - L::splat(center[0]), y - L::splat(center[1]), z - L::splat(center[2])];
                squared_distances.push(L::dot(offset, offset));
                distance_sum = distance_sum + L::dot(offset, offset);
            }
            let point_count = (squared_distances.len() * LANES) as f32;
            let mut squared_radius = 2.0 * mass * distance_sum.sum() / point_count;
            for _ in 0..RADIUS_STEP_COUNT {
                let inverse = L::splat(squared_radius.recip());
                let mut weights = L::splat(0.0);
                for &squared_distance in &squared_distances {
                    weights =
                        weights + (L::splat(1.0) - squared_distance * inverse).max(L::splat(0.0));
                }
                squared_radius *= mass * point_count / weights.sum().max(1.0);
            }
            balls.push(Ball { center, radius: squared_radius.sqrt() });
        }
        balls
    }
}
