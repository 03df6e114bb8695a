//! Point inversion: the parameters of the point on a curve or surface nearest to a target.

use std::cell::OnceCell;

use glam::{DVec2, DVec3};

use super::interval::Interval;
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::guard::WorkBudget;

/// Gauss-Newton converges in about 4 iterations from a nearby point.
const MAX_ITERATIONS: usize = 40;
const MAX_STEP_HALVINGS: usize = 8;
/// The number of nearest seeds that are tried even if their cells are out of range.
const MIN_SEEDS_TRIED: usize = 32;
/// The nearest seeds can all lie on other turns of a spring or thread, so many more can be tried.
const MAX_SEEDS_TRIED: usize = 2048;
/// Limit on the seeds of a surface, which bounds the seed grid to 48 MB.
const MAX_SEED_COUNT: usize = 1_000_000;
/// Radians that the tangent may turn between seeds. One span of high degree can make a full turn.
const SEED_ANGLE: f64 = 0.8;
/// The number of steps in which the turning of a knot span is measured.
const TURNING_STEP_COUNT: usize = 6;
/// Iteration stops at steps below this fraction of the tolerance.
const RELATIVE_PRECISION: f64 = 1e-4;

/// A position with its partial derivatives in u and v. On a curve, the second is zero.
#[derive(Clone, Copy)]
pub struct SurfacePoint {
    pub position: DVec3,
    pub tangents: [DVec3; 2],
}

impl SurfacePoint {
    pub fn on_curve(position: DVec3, tangent: DVec3) -> Self {
        Self { position, tangents: [tangent, DVec3::ZERO] }
    }

    /// Returns the unit normal, or zero at a singular point.
    pub fn compute_normal(self) -> DVec3 {
        self.tangents[0].cross(self.tangents[1]).normalize_or_zero()
    }
}

#[derive(Clone, Copy)]
pub struct Projection {
    pub uv: DVec2,
    pub distance: f64,
}

struct Seed {
    uv: DVec2,
    position: DVec3,
    /// The estimated distance from `position` to the farthest point of the seed's cell.
    radius: f64,
}

/// The part of one axis that a seed covers.
#[derive(Clone, Copy)]
struct SeedCell {
    centre: f64,
    width: f64,
}

/// Starting points for the global search, computed on first use.
#[derive(Default)]
pub struct SeedCache(OnceCell<Vec<Seed>>);

/// A parametric map to invert. For a curve, the second domain has zero length.
pub struct Projector<'a> {
    pub evaluate: &'a dyn Fn(DVec2) -> SurfacePoint,
    /// Returns the knots strictly inside the domain of an axis.
    pub list_knots: &'a dyn Fn(usize) -> Vec<f64>,
    pub domain: [Interval; 2],
    pub evaluation_cost: usize,
    pub seeds: &'a SeedCache,
    pub budget: &'a WorkBudget,
}

impl Projector<'_> {
    /// Returns the first local minimum within `tolerance` of `target`, or else the nearest one.
    /// The search starts from `hint`, which keeps consecutive points on the same sheet.
    pub fn project(
        &self,
        target: DVec3,
        hint: Option<DVec2>,
        tolerance: f64,
    ) -> ParseResult<Projection> {
        let mut best = Projection { uv: DVec2::ZERO, distance: f64::INFINITY };
        if let Some(hint) = hint {
            best = self.descend(target, hint, tolerance)?;
            if best.distance <= tolerance {
                return Ok(best);
            }
        }
        let seeds = self.get_seeds()?;
        self.budget.consume(4 * seeds.len())?;
        let distances = seeds.iter().map(|seed| seed.position.distance(target));
        let mut ranking: Vec<(u64, usize)> = distances.map(f64::to_bits).zip(0..).collect();
        if ranking.len() > MAX_SEEDS_TRIED {
            ranking.select_nth_unstable(MAX_SEEDS_TRIED);
            ranking.truncate(MAX_SEEDS_TRIED);
        }
        ranking.sort_unstable();
        for (rank, (distance_bits, index)) in ranking.into_iter().enumerate() {
            let min_distance = f64::from_bits(distance_bits) - seeds[index].radius;
            if rank >= MIN_SEEDS_TRIED && min_distance >= best.distance {
                continue;
            }
            let candidate = self.descend(target, seeds[index].uv, tolerance)?;
            if candidate.distance < 0.99 * best.distance {
                best = candidate;
            }
            if best.distance <= tolerance {
                break;
            }
        }
        Ok(best)
    }

    fn get_seeds(&self) -> ParseResult<&[Seed]> {
        if let Some(seeds) = self.seeds.0.get() {
            return Ok(seeds);
        }
        let mut cells = [self.list_seed_cells(0)?, self.list_seed_cells(1)?];
        let counts = cells.each_ref().map(Vec::len);
        for axis in [0, 1] {
            let max_count = MAX_SEED_COUNT / counts[1 - axis].min(MAX_SEED_COUNT.isqrt());
            let stride = counts[axis].div_ceil(max_count);
            let kept = cells[axis].iter().step_by(stride);
            cells[axis] =
                kept.map(|&cell| SeedCell { width: cell.width * stride as f64, ..cell }).collect();
        }
        self.budget.consume(cells[0].len() * cells[1].len() * self.evaluation_cost)?;
        let grid = cells[0].iter().flat_map(|u| cells[1].iter().map(move |v| (u, v)));
        let seeds = grid.map(|(u, v)| {
            let uv = DVec2::new(u.centre, v.centre);
            let SurfacePoint { position, tangents } = (self.evaluate)(uv);
            let radius = (tangents[0].length() * u.width + tangents[1].length() * v.width) / 2.0;
            Seed { uv, position, radius }
        });
        Ok(self.seeds.0.get_or_init(|| seeds.collect()))
    }

    /// Seeds lie inside the knot spans, since derivatives can vanish on the domain's border.
    fn list_seed_cells(&self, axis: usize) -> ParseResult<Vec<SeedCell>> {
        let domain = self.domain[axis];
        if domain.get_length() == 0.0 {
            return Ok(vec![SeedCell { centre: domain.min, width: 0.0 }]);
        }
        let knots = [vec![domain.min], (self.list_knots)(axis), vec![domain.max]].concat();
        self.budget.consume(knots.len() * (TURNING_STEP_COUNT + 1) * self.evaluation_cost)?;
        let min_count = 8usize.div_ceil(knots.len() - 1).max(2);
        let cells = knots.windows(2).flat_map(|ends| {
            let span = Interval::new(ends[0], ends[1]);
            let count =
                min_count.max((self.measure_turning(axis, span) / SEED_ANGLE).ceil() as usize);
            let width = span.get_length() / count as f64;
            (0..count).map(move |index| SeedCell {
                centre: span.interpolate((index as f64 + 0.5) / count as f64),
                width,
            })
        });
        Ok(cells.collect())
    }

    /// Returns the radians that the tangent along `axis` turns inside `span`, mid-way along the other axis.
    fn measure_turning(&self, axis: usize, span: Interval) -> f64 {
        // The ends are excluded, since a knot can be a corner.
        let interior = Interval::new(span.interpolate(0.01), span.interpolate(0.99));
        let mut uv = DVec2::from(self.domain.map(|domain| domain.interpolate(0.5)));
        let directions = interior.sample_uniformly(TURNING_STEP_COUNT).filter_map(|parameter| {
            uv[axis] = parameter;
            (self.evaluate)(uv).tangents[axis].try_normalize()
        });
        let directions: Vec<DVec3> = directions.collect();
        directions.windows(2).map(|pair| pair[0].angle_between(pair[1])).sum()
    }

    /// Minimizes the distance to `target` by Gauss-Newton iteration with a backtracking line search.
    fn descend(&self, target: DVec3, start: DVec2, tolerance: f64) -> ParseResult<Projection> {
        let mut uv = self.wrap(start);
        let mut point = (self.evaluate)(uv);
        let mut distance = point.position.distance(target);
        'iterations: for _ in 0..MAX_ITERATIONS {
            let mut step = self.compute_step(uv, point, target);
            let displacement = point.tangents[0] * step.x + point.tangents[1] * step.y;
            if displacement.length() <= RELATIVE_PRECISION * tolerance {
                break;
            }
            for _ in 0..MAX_STEP_HALVINGS {
                self.budget.consume(self.evaluation_cost)?;
                let next_uv = self.wrap(uv + step);
                let next_point = (self.evaluate)(next_uv);
                let next_distance = next_point.position.distance(target);
                if next_distance < distance {
                    uv = next_uv;
                    point = next_point;
                    distance = next_distance;
                    continue 'iterations;
                }
                step /= 2.0;
            }
            break;
        }
        Ok(Projection { uv, distance })
    }

    fn wrap(&self, uv: DVec2) -> DVec2 {
        DVec2::new(self.domain[0].wrap(uv.x), self.domain[1].wrap(uv.y))
    }

    fn compute_step(&self, uv: DVec2, point: SurfacePoint, target: DVec3) -> DVec2 {
        let [du, dv] = point.tangents;
        let residual = target - point.position;
        let gradient = DVec2::new(du.dot(residual), dv.dot(residual));
        // The damping keeps the normal equations solvable where the tangents are parallel or zero.
        let diagonal =
            DVec2::new(du.length_squared(), dv.length_squared()) * (1.0 + 1e-10) + 1e-100;
        let coupling = du.dot(dv);
        let mut step = DVec2::new(
            diagonal.y * gradient.x - coupling * gradient.y,
            diagonal.x * gradient.y - coupling * gradient.x,
        ) / (diagonal.x * diagonal.y - coupling * coupling);
        let is_blocked = [0, 1].map(|axis| {
            let Interval { min, max, is_periodic } = self.domain[axis];
            !is_periodic && if step[axis] < 0.0 { uv[axis] <= min } else { uv[axis] >= max }
        });
        if is_blocked.contains(&true) {
            step = gradient / diagonal;
        }
        let limit = DVec2::from(self.domain.map(Interval::get_length)) / 4.0;
        step.max(-limit).min(limit)
    }
}
