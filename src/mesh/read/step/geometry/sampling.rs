//! Adaptive subdivision of parameter intervals by chord error.

use glam::DVec3;

use super::bounds::measure_segment_distance;
use super::interval::Interval;
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::guard::WorkBudget;

/// The chord error limit, as a fraction of the diagonal of a body's bounding box.
pub const RELATIVE_DEFLECTION: f64 = 5e-4;
/// Limit on the vertices of one edge or face, which bounds memory. Threads need tens of thousands.
const MAX_VERTEX_COUNT: usize = 1_000_000;
/// Limit on the triangles of all components, before instancing.
const MAX_TRIANGLE_COUNT: usize = 10_000_000;
/// Radians between consecutive chords of an edge: 40 for a circle, whose area is then 0.4% short.
const EDGE_ANGLE: f64 = 0.158;
/// The angle limit does not apply below this fraction of the deflection, so cusps terminate.
const MIN_DEFLECTION_RATIO: f64 = 0.01;
/// The positions at which an interval is compared with its chord. They are asymmetric, so that a
/// whole number of turns cannot alias to a straight line.
const PROBE_FRACTIONS: [f64; 3] = [0.5, 0.2137, 0.7731];

pub fn check_triangle_count(count: usize) -> ParseResult<()> {
    if count <= MAX_TRIANGLE_COUNT {
        return Ok(());
    }
    Err(format!("the surfaces need over {MAX_TRIANGLE_COUNT} triangles; export it as a mesh"))
}

pub fn check_vertex_count(count: usize) -> ParseResult<()> {
    if count <= MAX_VERTEX_COUNT {
        return Ok(());
    }
    Err(format!("the model needs over {MAX_VERTEX_COUNT} vertices; export it as a mesh"))
}

/// Limits on the distance between a chord and its arc, and on the angle that the arc subtends.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub deflection: f64,
    pub angle: f64,
}

impl Tolerance {
    /// An edge's chords are part of its faces, and use half of their `deflection`.
    pub fn for_edges(deflection: f64) -> Self {
        Self { deflection: deflection / 2.0, angle: EDGE_ANGLE }
    }

    /// Returns the number of equal pieces into which a circular arc with this `deviation` from
    /// its chord must be divided. A value up to 1 is within tolerance.
    pub fn compute_excess(self, deviation: f64, chord_length: f64) -> f64 {
        let deflection_excess = (deviation / self.deflection).sqrt();
        let angle_excess = 8.0 * deviation / (chord_length * self.angle);
        deflection_excess.max(angle_excess.min(deflection_excess / MIN_DEFLECTION_RATIO.sqrt()))
    }
}

/// A family of curves with a common parameter, such as isoparametric curves of a surface.
pub struct Sampler<'a> {
    /// Returns the point of a curve, given its index and a parameter.
    pub evaluate: &'a dyn Fn(usize, f64) -> DVec3,
    pub curve_count: usize,
    pub evaluation_cost: usize,
    /// Ascending parameters at which the curves can have corners or local detail.
    pub knots: &'a [f64],
    pub tolerance: Tolerance,
    pub budget: &'a WorkBudget,
}

impl Sampler<'_> {
    /// Returns ascending parameters, including both ends of `range`, whose chords are within
    /// tolerance on every curve.
    pub fn subdivide(&self, range: Interval) -> ParseResult<Vec<f64>> {
        /// Above this excess the estimate is unreliable, and the interval is bisected.
        const MAX_UNIFORM_PIECES: f64 = 6.0;
        let mut parameters = vec![range.min];
        let mut start = range.min;
        let mut pending_ends = vec![range.max];
        while let Some(&end) = pending_ends.last() {
            let interval = Interval::new(start, end);
            let (excess, farthest_knot) = self.measure_excess(interval)?;
            let is_divisible = interval.get_length() > 1e-9 * range.get_length().max(start.abs());
            if excess <= 1.0 || !is_divisible {
                parameters.push(end);
                check_vertex_count(parameters.len())?;
                pending_ends.pop();
                start = end;
            } else if let Some(knot) = farthest_knot {
                pending_ends.push(knot);
            } else {
                let count = if excess <= MAX_UNIFORM_PIECES { excess.ceil() } else { 2.0 };
                let steps = (1..count as usize).rev();
                pending_ends.extend(steps.map(|step| interval.interpolate(step as f64 / count)));
            }
        }
        Ok(parameters)
    }

    /// Returns the largest excess, and the knot at which it occurs, if any. Splitting at that knot
    /// puts a vertex on each corner.
    fn measure_excess(&self, interval: Interval) -> ParseResult<(f64, Option<f64>)> {
        let knots = &self.knots[self.knots.partition_point(|&knot| knot <= interval.min)..];
        let knots = &knots[..knots.partition_point(|&knot| knot < interval.max)];
        self.budget.consume(self.curve_count * (knots.len() + 5) * self.evaluation_cost)?;
        let mut probe_excess: f64 = 0.0;
        let mut knot_excess = 0.0;
        let mut farthest_knot = None;
        for curve in 0..self.curve_count {
            let start = (self.evaluate)(curve, interval.min);
            let end = (self.evaluate)(curve, interval.max);
            let measure_at = |parameter| {
                let point = (self.evaluate)(curve, parameter);
                let deviation = measure_segment_distance(point, start, end);
                self.tolerance.compute_excess(deviation, start.distance(end))
            };
            for fraction in PROBE_FRACTIONS {
                probe_excess = probe_excess.max(measure_at(interval.interpolate(fraction)));
            }
            for &knot in knots {
                let excess = measure_at(knot);
                if excess > knot_excess {
                    knot_excess = excess;
                    farthest_knot = Some(knot);
                }
            }
        }
        let farthest_knot = farthest_knot.filter(|_| knot_excess >= 0.99 * probe_excess);
        Ok((probe_excess.max(knot_excess), farthest_knot))
    }
}
