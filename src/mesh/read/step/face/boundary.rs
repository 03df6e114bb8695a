//! Projects a loop to parameter space, continuously across seams and through poles.

use glam::{DVec2, DVec3};

use super::patch::{BoundaryPoint, Face, ParameterLoop, Pole};
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::step::geometry::bounds::measure_segment_distance;
use crate::mesh::read::step::geometry::surface::compose_uv;

/// A projection within this fraction of the deflection needs no global search.
pub const PROJECTION_TOLERANCE: f64 = 0.05;
/// A boundary point may be off the surface by this fraction of the face's extent...
const MAX_OFFSET_PER_EXTENT: f64 = 0.1;
/// ...or by this multiple of the deflection, which is 1% of the body's diagonal.
const MAX_OFFSET_PER_DEFLECTION: f64 = 20.0;
/// The fraction of a loop's points that may exceed both limits, as a misplaced vertex does.
const MAX_OUTLIER_FRACTION: f64 = 0.25;
/// A point is at a pole if it is this much nearer to the pole than to its neighbours.
const POLE_PROXIMITY: f64 = 0.03;

#[derive(Clone, Copy)]
pub struct MarkedPoint {
    pub position: DVec3,
    pub is_pole: bool,
}

/// Marks the points of `polygon` that are at a pole, and inserts a point where a side passes
/// through one. The first point of the result is not a pole, and no two poles are adjacent.
pub fn mark_poles(face: Face, poles: &[Pole], polygon: &[DVec3]) -> Vec<MarkedPoint> {
    let count = polygon.len();
    let get_tolerance = |side_length: f64| face.deflection.min(POLE_PROXIMITY * side_length);
    let is_pole = |index: usize| {
        let [previous, point, next] = [count - 1, 0, 1].map(|step| polygon[(index + step) % count]);
        let tolerance = get_tolerance(point.distance(previous).min(point.distance(next)));
        poles.iter().any(|pole| pole.position.distance(point) <= tolerance)
    };
    let mut points = Vec::with_capacity(count);
    for (index, &position) in polygon.iter().enumerate() {
        let next = polygon[(index + 1) % count];
        points.push(MarkedPoint { position, is_pole: is_pole(index) });
        match (is_pole(index), is_pole(index + 1)) {
            (true, true) => {
                points.push(MarkedPoint { position: position.midpoint(next), is_pole: false })
            }
            (false, false) => {
                let tolerance = get_tolerance(position.distance(next));
                let crossed = poles.iter().find(|pole| {
                    (position - pole.position).dot(next - pole.position) < 0.0
                        && measure_segment_distance(pole.position, position, next) <= tolerance
                });
                points.extend(
                    crossed.map(|pole| MarkedPoint { position: pole.position, is_pole: true }),
                );
            }
            _ => {}
        }
    }
    if points[0].is_pole {
        points.rotate_left(1);
    }
    points
}

/// Projects the closed `polygon`, which has at least two points. `extent` is the size of the face.
pub fn project_loop(
    face: Face,
    poles: &[Pole],
    polygon: &[DVec3],
    extent: f64,
) -> ParseResult<ParameterLoop> {
    let marked = mark_poles(face, poles, polygon);
    let max_offset =
        (MAX_OFFSET_PER_EXTENT * extent).max(MAX_OFFSET_PER_DEFLECTION * face.deflection);
    let base_tolerance = PROJECTION_TOLERANCE * face.deflection.min(0.01 * extent);
    let mut tolerance = base_tolerance;
    let mut points: Vec<BoundaryPoint> = Vec::with_capacity(marked.len() + 1);
    let mut outlier_count = 0;
    let mut pole_exit = None;
    let mut pending_pole = None;
    for (index, &MarkedPoint { position, is_pole }) in marked.iter().chain(&marked[..1]).enumerate()
    {
        if is_pole {
            pending_pole = Some(position);
            continue;
        }
        let previous = points.last().copied();
        let mut uv = if index == marked.len() {
            points[0].uv
        } else {
            let hint = previous.filter(|_| pending_pole.is_none()).map(|point| point.uv);
            let projection = face.surface.project(position, hint, tolerance, face.budget)?;
            if projection.distance.is_nan() || projection.distance > max_offset {
                outlier_count += 1;
                if outlier_count as f64 > MAX_OUTLIER_FRACTION * marked.len() as f64 {
                    return Err(format!(
                        "the boundary is {:.3e} from its surface, and its size is {extent:.3e}",
                        projection.distance
                    ));
                }
            }
            // An edge that is off the surface is off it along its length.
            tolerance = base_tolerance.max((2.0 * projection.distance).min(4.0 * face.deflection));
            projection.uv
        };
        if let Some(previous) = previous {
            uv = unwrap_parameters(face, previous, BoundaryPoint { uv, position });
            if let Some(position) = pending_pole.take() {
                let pole = select_pole(poles, BoundaryPoint { position, ..previous });
                let free_axis = 1 - pole.axis;
                uv[free_axis] = cross_pole(face, pole, previous.uv[free_axis], uv[free_axis]);
                let ends =
                    [previous.uv, uv].map(|uv| compose_uv(pole.axis, pole.value, uv[free_axis]));
                points.extend(ends.map(|uv| BoundaryPoint { uv, position }));
                pole_exit = Some(points.len() - 1);
            }
        }
        points.push(BoundaryPoint { uv, position });
    }
    let change = points[points.len() - 1].uv - points[0].uv;
    points.pop();
    let winding = DVec2::from([0, 1].map(|axis| {
        let period = face.surface.domain[axis].get_period();
        period.map_or(0.0, |period| (change[axis] / period).round() * period)
    }));
    Ok(ParameterLoop { points, winding, pole_exit })
}

/// Returns the parameters of `next`, shifted by whole periods to be continuous with `previous`.
fn unwrap_parameters(face: Face, previous: BoundaryPoint, next: BoundaryPoint) -> DVec2 {
    let domain = face.surface.domain;
    let mut uv =
        DVec2::from([0, 1].map(|axis| domain[axis].unwrap_near(next.uv[axis], previous.uv[axis])));
    for axis in [0, 1] {
        let step = uv[axis] - previous.uv[axis];
        // One straight side of a closed spline can span more than half of its period.
        if let Some(period) = domain[axis].get_period().filter(|period| step.abs() > period / 8.0) {
            let alternative = uv - compose_uv(axis, period.copysign(step), 0.0);
            let [near_error, far_error] = [uv, alternative].map(|uv| {
                let middle = face.surface.get_position(uv.midpoint(previous.uv));
                measure_segment_distance(middle, previous.position, next.position)
            });
            if far_error < face.deflection && near_error > 4.0 * face.deflection {
                uv = alternative;
            }
        }
    }
    uv
}

/// Returns the pole at `point.position`. If two coincide, returns the one nearer to `point.uv`.
pub fn select_pole(poles: &[Pole], point: BoundaryPoint) -> Pole {
    let nearest = poles.iter().map(|pole| pole.position.distance(point.position));
    let max_distance = 2.0 * nearest.fold(f64::INFINITY, f64::min) + 1e-9 * point.position.length();
    let rank_pole = |pole: &Pole| {
        (
            pole.position.distance(point.position) > max_distance + 1e-12,
            (pole.value - point.uv[pole.axis]).abs(),
        )
    };
    poles
        .iter()
        .fold(poles[0], |best, pole| if rank_pole(pole) < rank_pole(&best) { *pole } else { best })
}

/// Returns the free parameter at which a loop leaves `pole`, equivalent to `exit`. The loop runs
/// along the pole's side of the domain with the face on its left; along a seam it runs a full period.
pub fn cross_pole(face: Face, pole: Pole, entry: f64, exit: f64) -> f64 {
    let Some(period) = face.surface.domain[1 - pole.axis].get_period() else { return exit };
    let direction = if pole.is_at_max == (pole.axis == 0) { 1.0 } else { -1.0 };
    let distance = (direction * (exit - entry)).rem_euclid(period);
    entry + direction * if distance < 1e-4 * period { distance + period } else { distance }
}
