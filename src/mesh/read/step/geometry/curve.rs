//! Parametric curves in space.

use glam::{DAffine3, DVec2, DVec3};

use super::bounds::measure_extent;
use super::interval::Interval;
use super::projection::{Projector, SeedCache, SurfacePoint};
use super::sampling::{Sampler, Tolerance, check_vertex_count};
use super::spline::Spline;
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::guard::WorkBudget;

/// Work units for evaluating a closed-form curve or surface.
pub const ANALYTIC_COST: usize = 30;

pub enum CurveShape {
    Line {
        origin: DVec3,
        direction: DVec3,
    },
    Ellipse {
        frame: DAffine3,
        radii: DVec2,
    },
    Hyperbola {
        frame: DAffine3,
        radii: DVec2,
    },
    Parabola {
        frame: DAffine3,
        focal_length: f64,
    },
    Spline(Spline),
    /// Segment `i` covers the parameters from `i` to `i + 1`.
    Composite(Vec<Curve>),
    /// Displaced by `distance` along the cross product of the tangent and `axis`.
    Offset {
        basis: Box<Curve>,
        distance: f64,
        axis: DVec3,
    },
}

pub struct Curve {
    pub shape: CurveShape,
    pub domain: Interval,
    /// The part of the domain that is in use. It can extend past the end of a periodic domain.
    pub range: Interval,
    /// Whether the curve is traversed in the direction of decreasing parameter.
    pub is_reversed: bool,
    /// The work units of one evaluation.
    pub cost: usize,
    seeds: SeedCache,
}

impl Curve {
    pub fn new(shape: CurveShape) -> Self {
        let (domain, cost) = match &shape {
            CurveShape::Ellipse { .. } => (Interval::FULL_TURN, ANALYTIC_COST),
            CurveShape::Spline(spline) => (spline.detect_domain(0), spline.estimate_cost()),
            CurveShape::Composite(segments) => {
                let cost = segments.iter().map(|segment| segment.cost).max().unwrap_or(0);
                (Interval::new(0.0, segments.len() as f64), cost + ANALYTIC_COST)
            }
            CurveShape::Offset { basis, .. } => (basis.domain, 2 * basis.cost),
            _ => (Interval::UNBOUNDED, ANALYTIC_COST),
        };
        let seeds = SeedCache::default();
        let mut curve = Self { shape, domain, range: domain, is_reversed: false, cost, seeds };
        if matches!(curve.shape, CurveShape::Composite(_)) {
            let gap = curve.evaluate_fraction(0.0).distance(curve.evaluate_fraction(1.0));
            curve.domain.is_periodic = gap < 1e-4 * measure_extent(curve.sample_coarsely());
            curve.range = curve.domain;
        }
        curve
    }

    pub fn new_segment(start: DVec3, end: DVec3) -> Self {
        let line = Self::new(CurveShape::Line { origin: start, direction: end - start });
        Self { range: Interval::new(0.0, 1.0), ..line }
    }

    pub fn evaluate(&self, parameter: f64) -> SurfacePoint {
        let t = self.domain.wrap(parameter);
        let (frame, position, tangent) = match &self.shape {
            CurveShape::Line { origin, direction } => {
                return SurfacePoint::on_curve(origin + direction * t, *direction);
            }
            CurveShape::Ellipse { frame, radii } => {
                let direction = DVec2::from_angle(t);
                (frame, radii * direction, radii * direction.perp())
            }
            CurveShape::Hyperbola { frame, radii } => {
                let position = DVec2::new(t.cosh(), t.sinh());
                (frame, radii * position, radii * DVec2::new(position.y, position.x))
            }
            CurveShape::Parabola { frame, focal_length } => {
                let position = DVec2::new(t * t, 2.0 * t);
                (frame, focal_length * position, focal_length * DVec2::new(2.0 * t, 2.0))
            }
            CurveShape::Spline(spline) => return spline.evaluate(DVec2::new(t, 0.0)),
            CurveShape::Composite(segments) => {
                let index = (t as usize).min(segments.len() - 1);
                let segment = &segments[index];
                let [start, end] = segment.get_ends();
                let point = segment.evaluate(start + (t - index as f64) * (end - start));
                return SurfacePoint::on_curve(point.position, point.tangents[0] * (end - start));
            }
            CurveShape::Offset { basis, distance, axis } => {
                let step = if t + 1e-6 < self.domain.max { 1e-6 } else { -1e-6 };
                let [position, next] = [t, t + step].map(|t| {
                    let point = basis.evaluate(t);
                    point.position + distance * point.tangents[0].cross(*axis).normalize_or_zero()
                });
                return SurfacePoint::on_curve(position, (next - position) / step);
            }
        };
        let position = frame.transform_point3(position.extend(0.0));
        SurfacePoint::on_curve(position, frame.transform_vector3(tangent.extend(0.0)))
    }

    /// Returns the parameters of the start and the end, in the direction of traversal.
    pub fn get_ends(&self) -> [f64; 2] {
        let Interval { min, max, .. } = self.range;
        if self.is_reversed { [max, min] } else { [min, max] }
    }

    fn evaluate_fraction(&self, fraction: f64) -> DVec3 {
        self.evaluate(self.range.interpolate(fraction)).position
    }

    /// Returns a few points that approximate the extent of the range.
    pub fn sample_coarsely(&self) -> impl Iterator<Item = DVec3> {
        let step_count = if matches!(self.shape, CurveShape::Line { .. }) { 1 } else { 8 };
        self.range.sample_uniformly(step_count).map(|t| self.evaluate(t).position)
    }

    /// Returns the ascending parameters inside `range` at which polynomial pieces join.
    pub fn list_knots(&self, range: Interval) -> Vec<f64> {
        let knots = match &self.shape {
            CurveShape::Spline(spline) => spline.bases[0].list_span_starts(),
            CurveShape::Composite(segments) => {
                (0..4 * segments.len()).map(|index| index as f64 / 4.0).collect()
            }
            CurveShape::Offset { basis, .. } => return basis.list_knots(range),
            _ => return Vec::new(),
        };
        self.domain.repeat_within(&knots, range)
    }

    /// Returns the parameter of the point nearest to `target`, which is on or near the curve.
    pub fn project(&self, target: DVec3, budget: &WorkBudget) -> ParseResult<f64> {
        let to_local = |frame: &DAffine3| frame.inverse().transform_point3(target).truncate();
        match &self.shape {
            CurveShape::Line { origin, direction } => {
                Ok((target - origin).dot(*direction) / direction.length_squared().max(1e-200))
            }
            CurveShape::Ellipse { frame, radii } => Ok((to_local(frame) / radii).to_angle()),
            CurveShape::Hyperbola { frame, radii } => Ok((to_local(frame).y / radii.y).asinh()),
            CurveShape::Parabola { frame, focal_length } => {
                Ok(to_local(frame).y / (2.0 * focal_length))
            }
            CurveShape::Offset { basis, .. } => basis.project(target, budget),
            CurveShape::Spline(_) | CurveShape::Composite(_) => {
                let projector = Projector {
                    evaluate: &|uv| self.evaluate(uv.x),
                    list_knots: &|_| self.list_knots(self.domain),
                    domain: [self.domain, Interval::new(0.0, 0.0)],
                    evaluation_cost: self.cost,
                    seeds: &self.seeds,
                    budget,
                };
                let tolerance = 1e-5 * measure_extent(self.sample_coarsely());
                Ok(projector.project(target, None, tolerance)?.uv.x)
            }
        }
    }

    /// Restricts the range to run from parameter `start` to `end`. On a periodic curve,
    /// `is_reversed` selects between the two arcs; on others it is set from the parameters.
    pub fn trim(&mut self, start: f64, end: f64) {
        if !self.domain.is_periodic {
            self.is_reversed = end < start;
        }
        self.range = if self.is_reversed {
            self.domain.select_arc(end, start)
        } else {
            self.domain.select_arc(start, end)
        };
    }

    /// Returns a polyline within `tolerance` of the range, in the direction of traversal.
    pub fn discretize(&self, tolerance: Tolerance, budget: &WorkBudget) -> ParseResult<Vec<DVec3>> {
        let parameters = match &self.shape {
            CurveShape::Line { .. } => vec![self.range.min, self.range.max],
            CurveShape::Ellipse { radii, .. } if radii.x == radii.y => {
                let max_angle = (8.0 * tolerance.deflection / radii.x.abs()).sqrt();
                let step_count = self.range.get_length() / max_angle.min(tolerance.angle);
                // Two chords keep a face between a short arc and a line from collapsing.
                let step_count = (step_count.ceil() as usize).max(2);
                check_vertex_count(step_count)?;
                self.range.sample_uniformly(step_count).collect()
            }
            _ => {
                let sampler = Sampler {
                    evaluate: &|_, t| self.evaluate(t).position,
                    curve_count: 1,
                    evaluation_cost: self.cost,
                    knots: &self.list_knots(self.range),
                    tolerance,
                    budget,
                };
                sampler.subdivide(self.range)?
            }
        };
        budget.consume(parameters.len() * self.cost)?;
        let mut points: Vec<DVec3> =
            parameters.iter().map(|&t| self.evaluate(t).position).collect();
        if self.is_reversed {
            points.reverse();
        }
        Ok(points)
    }
}
