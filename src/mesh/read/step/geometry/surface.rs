//! Parametric surfaces.

use std::f64::consts::PI;

use glam::{DAffine3, DVec2, DVec3};

use super::curve::{ANALYTIC_COST, Curve};
use super::interval::Interval;
use super::projection::{Projection, Projector, SeedCache, SurfacePoint};
use super::spline::Spline;
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::guard::WorkBudget;

/// Analytic shapes are given in the surface's frame; u is the angle about its z axis.
pub enum SurfaceShape {
    Plane,
    /// The radius is `radius + slope * v`. A cylinder has slope 0.
    Cone {
        radius: f64,
        slope: f64,
    },
    /// The radius is `major + minor * cos(v)`, and the domain is where that is positive. A sphere
    /// has major radius 0, and the inner sheet of a self-intersecting torus has a negative one.
    Torus {
        major: f64,
        minor: f64,
    },
    /// v is the parameter of the profile.
    Revolution(Curve),
    /// u is the parameter of the profile, and v multiplies `direction`.
    Extrusion {
        profile: Curve,
        direction: DVec3,
    },
    Spline(Spline),
    Offset {
        basis: Box<Surface>,
        distance: f64,
    },
}

pub struct Surface {
    pub shape: SurfaceShape,
    frame: DAffine3,
    inverse_frame: DAffine3,
    pub domain: [Interval; 2],
    /// The part of the domain that the surface covers if no edges bound it.
    pub range: [Interval; 2],
    /// Whether the normal that the file defines is opposite to the cross product of the tangents.
    pub is_reversed: bool,
    /// The work units of one evaluation.
    pub cost: usize,
    seeds: SeedCache,
}

/// Returns the parameters with `value` on `axis` and `other_value` on the other axis.
pub fn compose_uv(axis: usize, value: f64, other_value: f64) -> DVec2 {
    if axis == 0 { DVec2::new(value, other_value) } else { DVec2::new(other_value, value) }
}

/// Returns the v domain of a torus.
pub fn compute_torus_domain(major: f64, minor: f64) -> Interval {
    // A hole below this fraction of the minor radius is treated as a point on the axis.
    const MIN_HOLE_RATIO: f64 = 1e-4;
    if major > minor * (1.0 + MIN_HOLE_RATIO) {
        return Interval::FULL_TURN;
    }
    let limit = if major >= minor { PI } else { (-major / minor).acos() };
    Interval::new(-limit, limit)
}

impl Surface {
    pub fn new(shape: SurfaceShape, frame: DAffine3, domain: [Interval; 2]) -> Self {
        let cost = match &shape {
            SurfaceShape::Revolution(profile) | SurfaceShape::Extrusion { profile, .. } => {
                profile.cost + ANALYTIC_COST
            }
            SurfaceShape::Spline(spline) => spline.estimate_cost(),
            SurfaceShape::Offset { basis, .. } => 4 * basis.cost,
            _ => ANALYTIC_COST,
        };
        let inverse_frame = frame.inverse();
        let seeds = SeedCache::default();
        Self { shape, frame, inverse_frame, domain, range: domain, is_reversed: false, cost, seeds }
    }

    pub fn new_plane(frame: DAffine3) -> Self {
        Self::new(SurfaceShape::Plane, frame, [Interval::UNBOUNDED; 2])
    }

    pub fn set_domain(&mut self, axis: usize, domain: Interval) {
        self.domain[axis] = domain;
        self.range[axis] = domain;
        self.seeds = SeedCache::default();
    }

    pub fn is_plane(&self) -> bool {
        matches!(self.shape, SurfaceShape::Plane)
    }

    pub fn is_sphere(&self) -> bool {
        match &self.shape {
            SurfaceShape::Offset { basis, .. } => basis.is_sphere(),
            shape => matches!(shape, SurfaceShape::Torus { major: 0.0, .. }),
        }
    }

    /// Writers disagree about the normal of the inner sheet of a self-intersecting torus.
    pub fn has_reliable_normal(&self) -> bool {
        !matches!(self.shape, SurfaceShape::Torus { major, .. } if major < 0.0)
    }

    pub fn get_position(&self, uv: DVec2) -> DVec3 {
        self.evaluate(uv).position
    }

    pub fn evaluate(&self, uv: DVec2) -> SurfacePoint {
        let uv = DVec2::new(self.domain[0].wrap(uv.x), self.domain[1].wrap(uv.y));
        let (position, tangent) = match &self.shape {
            SurfaceShape::Plane => {
                let tangents = [self.frame.x_axis, self.frame.y_axis];
                return SurfacePoint {
                    position: self.frame.transform_point3(uv.extend(0.0)),
                    tangents,
                };
            }
            SurfaceShape::Cone { radius, slope } => {
                (DVec3::new(radius + slope * uv.y, 0.0, uv.y), DVec3::new(*slope, 0.0, 1.0))
            }
            SurfaceShape::Torus { major, minor } => {
                let arm = minor * DVec2::from_angle(uv.y);
                (DVec3::new(major + arm.x, 0.0, arm.y), DVec3::new(-arm.y, 0.0, arm.x))
            }
            SurfaceShape::Revolution(profile) => self.evaluate_locally(profile, uv.y),
            SurfaceShape::Extrusion { profile, direction } => {
                let point = profile.evaluate(uv.x);
                let tangents = [point.tangents[0], *direction];
                return SurfacePoint { position: point.position + direction * uv.y, tangents };
            }
            SurfaceShape::Spline(spline) => return spline.evaluate(uv),
            SurfaceShape::Offset { basis, distance } => {
                return basis.evaluate_offset(uv, *distance);
            }
        };
        let rotation = DVec2::from_angle(uv.x);
        let [position, tangent] =
            [position, tangent].map(|vector| rotation.rotate(vector.truncate()).extend(vector.z));
        let tangents = [DVec3::Z.cross(position), tangent];
        SurfacePoint {
            position: self.frame.transform_point3(position),
            tangents: tangents.map(|tangent| self.frame.transform_vector3(tangent)),
        }
    }

    /// Returns the position and tangent of `profile` in the surface's frame.
    fn evaluate_locally(&self, profile: &Curve, parameter: f64) -> (DVec3, DVec3) {
        let point = profile.evaluate(parameter);
        let position = self.inverse_frame.transform_point3(point.position);
        (position, self.inverse_frame.transform_vector3(point.tangents[0]))
    }

    /// Evaluates the surface at `distance` along the normal, with tangents by finite differences.
    fn evaluate_offset(&self, uv: DVec2, distance: f64) -> SurfacePoint {
        let steps = DVec2::from([0, 1].map(|axis| {
            let domain = self.domain[axis];
            let step = 1e-6 * if domain.is_bounded() { domain.get_length() } else { 1.0 };
            if uv[axis] + 2.0 * step < domain.max { step } else { -step }
        }));
        // The normal is taken just inside the domain, where it is defined even at a pole.
        let point = self.evaluate(uv);
        let normal = self.evaluate(uv + steps).compute_normal();
        let tangents = [0, 1].map(|axis| {
            let next = self.evaluate(uv + steps + compose_uv(axis, steps[axis], 0.0));
            point.tangents[axis] + distance * (next.compute_normal() - normal) / steps[axis]
        });
        SurfacePoint { position: point.position + distance * normal, tangents }
    }

    /// Returns the ascending parameters of `axis` inside `range` at which polynomial pieces join.
    pub fn list_knots(&self, axis: usize, range: Interval) -> Vec<f64> {
        match (&self.shape, axis) {
            (SurfaceShape::Revolution(profile), 1)
            | (SurfaceShape::Extrusion { profile, .. }, 0) => profile.list_knots(range),
            (SurfaceShape::Spline(spline), _) => {
                self.domain[axis].repeat_within(&spline.bases[axis].list_span_starts(), range)
            }
            (SurfaceShape::Offset { basis, .. }, _) => basis.list_knots(axis, range),
            _ => Vec::new(),
        }
    }

    /// Returns the point nearest to `target`. See [`Projector::project`] for `hint` and `tolerance`.
    pub fn project(
        &self,
        target: DVec3,
        hint: Option<DVec2>,
        tolerance: f64,
        budget: &WorkBudget,
    ) -> ParseResult<Projection> {
        budget.consume(2 * self.cost)?;
        let local = self.inverse_frame.transform_point3(target);
        let radial = local.truncate();
        // A swept surface is inverted by a search along its profile, in a space without the sweep.
        let search_profile = |axis: usize, target, evaluate: &dyn Fn(DVec2) -> SurfacePoint| {
            let projector = Projector {
                evaluate,
                list_knots: &|_| self.list_knots(axis, self.domain[axis]),
                domain: [self.domain[axis], Interval::new(0.0, 0.0)],
                evaluation_cost: self.cost,
                seeds: &self.seeds,
                budget,
            };
            let hint = hint.map(|uv| DVec2::new(uv[axis], 0.0));
            projector.project(target, hint, tolerance).map(|projection| projection.uv.x)
        };
        let uv = match &self.shape {
            SurfaceShape::Plane => radial,
            SurfaceShape::Cone { radius, slope } => {
                // The domain is one nappe, on which the radius has a constant sign.
                let is_below_apex = self.domain[1].max.is_finite();
                let side = if is_below_apex {
                    -slope
                } else if *slope == 0.0 {
                    *radius
                } else {
                    *slope
                }
                .signum();
                let v =
                    (local.z + slope * (side * radial.length() - radius)) / (1.0 + slope * slope);
                DVec2::new((side * radial).to_angle(), self.domain[1].wrap(v))
            }
            SurfaceShape::Torus { major, .. } => DVec2::new(
                radial.to_angle(),
                self.domain[1].wrap(local.z.atan2(radial.length() - major)),
            ),
            SurfaceShape::Revolution(profile) => {
                let v = search_profile(1, DVec3::new(radial.length(), 0.0, local.z), &|uv| {
                    let (position, tangent) = self.evaluate_locally(profile, uv.x);
                    let radial_speed =
                        position.truncate().normalize_or_zero().dot(tangent.truncate());
                    let position = DVec3::new(position.truncate().length(), 0.0, position.z);
                    SurfacePoint::on_curve(position, DVec3::new(radial_speed, 0.0, tangent.z))
                })?;
                let profile_angle = self.evaluate_locally(profile, v).0.truncate().to_angle();
                // Where the profile crosses the axis, every angle gives the same point.
                let axis_hint = hint.filter(|_| radial.length() <= tolerance);
                DVec2::new(axis_hint.map_or(radial.to_angle() - profile_angle, |uv| uv.x), v)
            }
            SurfaceShape::Extrusion { profile, direction } => {
                let u = search_profile(0, target.reject_from(*direction), &|uv| {
                    let point = profile.evaluate(uv.x);
                    let tangent = point.tangents[0].reject_from(*direction);
                    SurfacePoint::on_curve(point.position.reject_from(*direction), tangent)
                })?;
                let height = (target - profile.evaluate(u).position).dot(*direction);
                DVec2::new(u, height / direction.length_squared())
            }
            SurfaceShape::Offset { basis, distance }
                if !self.domain.iter().all(|axis| axis.is_bounded()) =>
            {
                basis.project(target, hint, tolerance + distance.abs(), budget)?.uv
            }
            SurfaceShape::Spline(_) | SurfaceShape::Offset { .. } => {
                let projector = Projector {
                    evaluate: &|uv| self.evaluate(uv),
                    list_knots: &|axis| self.list_knots(axis, self.domain[axis]),
                    domain: self.domain,
                    evaluation_cost: self.cost,
                    seeds: &self.seeds,
                    budget,
                };
                return projector.project(target, hint, tolerance);
            }
        };
        Ok(Projection { uv, distance: self.get_position(uv).distance(target) })
    }
}
