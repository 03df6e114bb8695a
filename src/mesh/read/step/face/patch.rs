//! The values that the steps of face triangulation share.

use glam::{DVec2, DVec3};

use crate::mesh::read::error::ParseResult;
use crate::mesh::read::guard::WorkBudget;
use crate::mesh::read::step::geometry::bounds::measure_extent;
use crate::mesh::read::step::geometry::interval::Interval;
use crate::mesh::read::step::geometry::sampling::{RELATIVE_DEFLECTION, Sampler, Tolerance};
use crate::mesh::read::step::geometry::surface::{Surface, compose_uv};

/// A side of the domain is a pole if it is this much shorter than a parallel curve inside it.
const MAX_POLE_RATIO: f64 = 3e-3;

#[derive(Clone, Copy, PartialEq)]
pub enum OuterBoundary {
    /// The loops bound the face.
    Explicit,
    /// The range of the surface bounds the face, and the loops are holes.
    Natural,
}

#[derive(Clone, Copy)]
pub struct Face<'a> {
    pub surface: &'a Surface,
    pub outer_boundary: OuterBoundary,
    /// A pole that the file declares to be part of the face.
    pub apex: Option<DVec3>,
    /// The limit on the distance between the triangles and the surface.
    pub deflection: f64,
    /// Scales `deflection` for sampling only, so that the tolerances of repairs do not change.
    pub deflection_scale: f64,
    pub budget: &'a WorkBudget,
}

/// A side of the domain that maps to a single point, such as the apex of a cone.
#[derive(Clone, Copy)]
pub struct Pole {
    /// The parameter that is constant along the side.
    pub axis: usize,
    pub value: f64,
    pub is_at_max: bool,
    pub position: DVec3,
}

#[derive(Clone, Copy)]
pub struct BoundaryPoint {
    pub uv: DVec2,
    /// The position that adjacent faces share, which can be slightly off this face's surface.
    pub position: DVec3,
}

impl BoundaryPoint {
    pub fn translate(self, offset: DVec2) -> Self {
        Self { uv: self.uv + offset, ..self }
    }
}

pub fn compute_parameter_bounds<'a>(
    points: impl IntoIterator<Item = &'a BoundaryPoint> + Clone,
) -> [Interval; 2] {
    [0, 1].map(|axis| Interval::from_values(points.clone().into_iter().map(|point| point.uv[axis])))
}

/// A closed curve on the surface, with parameters that are continuous across seams.
#[derive(Clone)]
pub struct ParameterLoop {
    pub points: Vec<BoundaryPoint>,
    /// The change in parameters over one traversal. It is a multiple of the periods, and is nonzero
    /// for a ring: a loop that goes round the surface.
    pub winding: DVec2,
    /// The index of the point at which the loop last leaves a pole.
    pub pole_exit: Option<usize>,
}

impl ParameterLoop {
    pub fn is_ring(&self) -> bool {
        self.winding != DVec2::ZERO
    }

    /// Returns point `index` of the loop's periodic continuation.
    pub fn get_point(&self, index: usize) -> BoundaryPoint {
        let count = self.points.len();
        self.points[index % count].translate(self.winding * (index / count) as f64)
    }

    pub fn list_segments(&self) -> impl Iterator<Item = [DVec2; 2]> {
        (0..self.points.len()).map(|index| [self.points[index].uv, self.get_point(index + 1).uv])
    }

    /// Returns whether a ray in `direction` from point `index` starts on the loop's left. Where a
    /// loop touches itself, this distinguishes its two visits to the point.
    pub fn is_left_at(&self, index: usize, direction: DVec2) -> bool {
        let count = self.points.len();
        let [previous, point, next] =
            [count - 1, count, count + 1].map(|step| self.get_point(index + step).uv);
        let incoming = point - previous;
        let outgoing = next - point;
        let is_left_of_side = [incoming, outgoing].map(|side| side.perp_dot(direction) >= 0.0);
        if incoming.perp_dot(outgoing) > 0.0 {
            is_left_of_side == [true; 2]
        } else {
            is_left_of_side.contains(&true)
        }
    }

    /// Returns the signed area of a loop that is not a ring; it is positive if counterclockwise.
    pub fn compute_area(&self) -> f64 {
        let origin = self.points[0].uv;
        self.list_segments()
            .map(|[start, end]| (start - origin).perp_dot(end - origin))
            .sum::<f64>()
            / 2.0
    }

    pub fn translate(&mut self, offset: DVec2) {
        self.points.iter_mut().for_each(|point| point.uv += offset);
    }

    pub fn reverse(&mut self) {
        self.points.reverse();
        self.winding = -self.winding;
    }
}

impl Face<'_> {
    pub fn get_max_chord_error(self) -> f64 {
        self.deflection * self.deflection_scale
    }

    /// Returns the poles of the surface. `extent` is the size of the face.
    pub fn find_poles(self, extent: f64) -> ParseResult<Vec<Pole>> {
        let mut poles = Vec::new();
        for axis in [0, 1] {
            let domain = self.surface.domain[axis];
            let other_domain = self.surface.domain[1 - axis];
            if domain.is_periodic || !other_domain.is_bounded() {
                continue;
            }
            self.budget.consume(24 * self.surface.cost)?;
            let measure_curve = |value| {
                let others = other_domain.sample_uniformly(5);
                measure_extent(
                    others.map(|other| self.surface.get_position(compose_uv(axis, value, other))),
                )
            };
            let depth =
                if domain.is_bounded() { domain.get_length() / 2.0 } else { extent.max(1.0) };
            for (value, inward) in [(domain.min, depth), (domain.max, -depth)] {
                if value.is_finite()
                    && measure_curve(value) < MAX_POLE_RATIO * measure_curve(value + inward)
                {
                    let position =
                        self.surface.get_position(compose_uv(axis, value, other_domain.min));
                    poles.push(Pole { axis, value, is_at_max: inward < 0.0, position });
                }
            }
        }
        Ok(poles)
    }

    /// Raises the deflection for a face that is larger than the edges of its body, such as a ball
    /// with a small flat. `bounds` are the face's parameter ranges.
    pub fn adapt_deflection(self, bounds: [Interval; 2]) -> Self {
        if self.surface.is_plane() {
            return self;
        }
        let grid = bounds[0]
            .sample_uniformly(4)
            .flat_map(|u| bounds[1].sample_uniformly(4).map(move |v| DVec2::new(u, v)));
        let extent = measure_extent(grid.map(|uv| self.surface.get_position(uv)));
        Self { deflection: self.deflection.max(RELATIVE_DEFLECTION * extent), ..self }
    }

    /// Samples the straight line from `start` to `end` in parameter space as an edge would be.
    /// The result includes `start` and excludes `end`.
    pub fn sample_line(self, start: DVec2, end: DVec2) -> ParseResult<Vec<BoundaryPoint>> {
        let mut knots = Vec::new();
        for axis in [0, 1] {
            let values = self.surface.list_knots(axis, Interval::new(start[axis], end[axis]));
            knots.extend(values.iter().map(|value| (value - start[axis]) / (end - start)[axis]));
        }
        knots.sort_by(f64::total_cmp);
        let bounds = [0, 1].map(|axis| Interval::new(start[axis], end[axis]));
        let get_position = |fraction| self.surface.get_position(start.lerp(end, fraction));
        // A side that collapses to a pole has no extent of its own to set the deflection.
        let min_deflection = 1e-9 * get_position(0.0).length();
        let deflection = self.adapt_deflection(bounds).get_max_chord_error().max(min_deflection);
        let sampler = Sampler {
            evaluate: &|_, fraction| get_position(fraction),
            curve_count: 1,
            evaluation_cost: self.surface.cost,
            knots: &knots,
            tolerance: Tolerance::for_edges(deflection),
            budget: self.budget,
        };
        let mut fractions = sampler.subdivide(Interval::new(0.0, 1.0))?;
        fractions.pop();
        let points = fractions.into_iter().map(|fraction| BoundaryPoint {
            uv: start.lerp(end, fraction),
            position: get_position(fraction),
        });
        Ok(points.collect())
    }
}
