//! Decides which part of the parameter space a face's loops enclose, and closes it into polygons.

use std::collections::HashSet;

use glam::{DVec2, DVec3};

use super::band::join_rings;
use super::patch::{
    BoundaryPoint, Face, OuterBoundary, ParameterLoop, Pole, compute_parameter_bounds,
};
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::step::geometry::bounds::compute_vector_area;
use crate::mesh::read::step::geometry::interval::Interval;
use crate::mesh::read::step::geometry::surface::compose_uv;

/// The number of points of a ring along a pole, which a cut can end at.
const POLE_RING_POINT_COUNT: usize = 32;

pub struct Region {
    /// The face is where a point is inside an odd number of these.
    pub polygons: Vec<Vec<BoundaryPoint>>,
    /// Whether the face lies to the right of its loops.
    pub contradicts_loops: bool,
}

pub fn build_region(face: Face, poles: &[Pole], loops: Vec<ParameterLoop>) -> ParseResult<Region> {
    let (mut rings, mut holes): (Vec<_>, Vec<_>) =
        loops.into_iter().partition(ParameterLoop::is_ring);
    if let [ring] = &mut rings[..]
        && let Some(exit) = ring.pole_exit
        && (find_left_pole(poles, ring).is_none() || !face.surface.has_reliable_normal())
    {
        // The loop was directed against the normal, and so crossed its pole the wrong way.
        let winding = std::mem::take(&mut ring.winding);
        ring.points[exit..].iter_mut().for_each(|point| point.uv -= winding);
        holes.append(&mut rings);
    }
    let mut contradicts_loops = false;
    if rings.is_empty() {
        let areas: Vec<f64> = holes.iter().map(ParameterLoop::compute_area).collect();
        let largest = (0..areas.len()).max_by(|&a, &b| areas[a].abs().total_cmp(&areas[b].abs()));
        let outer_index = largest.filter(|&index| {
            face.outer_boundary == OuterBoundary::Explicit
                && !is_hole_in_closed_surface(face, poles, &holes[index])
        });
        if let Some(index) = outer_index {
            check_single_cover(face, areas[index])?;
            let outer = holes.remove(index);
            return assemble_region(face, outer, holes)
                .map(|polygons| Region { polygons, contradicts_loops: areas[index] < 0.0 });
        }
        rings = build_natural_boundary(face, poles, &holes)?;
    } else if let [ring] = &rings[..] {
        rings.push(build_closing_ring(face, poles, ring)?);
    }
    let outer = match <[ParameterLoop; 2]>::try_from(rings) {
        Ok(rings) => {
            let band = join_rings(face, rings, &mut holes)?;
            contradicts_loops = band.contradicts_loops;
            band.outline
        }
        Err(mut loops) if loops.len() == 1 => loops.remove(0),
        Err(rings) => {
            return Err(format!("{} loops go round its surface; expected at most 2", rings.len()));
        }
    };
    Ok(Region { polygons: assemble_region(face, outer, holes)?, contradicts_loops })
}

/// Rejects a clockwise outline that overlaps itself on a doubly periodic surface. It results from a
/// seam whose two traversals are swapped, which leaves a loop connected if a hole touches the seam.
fn check_single_cover(face: Face, signed_area: f64) -> ParseResult<()> {
    const MAX_COVER_RATIO: f64 = 1.0001;
    let [Some(u_period), Some(v_period)] = face.surface.domain.map(Interval::get_period) else {
        return Ok(());
    };
    let cover_ratio = -signed_area / (u_period * v_period);
    if cover_ratio > MAX_COVER_RATIO {
        return Err(format!(
            "a clockwise loop covers its surface {cover_ratio:.4} times; expected at most 1"
        ));
    }
    Ok(())
}

/// Shifts each hole by whole periods to lie inside `outer`, and returns all polygons.
fn assemble_region(
    face: Face,
    outer: ParameterLoop,
    holes: Vec<ParameterLoop>,
) -> ParseResult<Vec<Vec<BoundaryPoint>>> {
    /// Several points of a hole are tested, since it can touch the outer loop.
    const PROBE_COUNT: usize = 3;
    let domain = face.surface.domain;
    let bounds = compute_parameter_bounds(&outer.points);
    let mut polygons = Vec::new();
    for mut hole in holes {
        let hole_bounds = compute_parameter_bounds(&hole.points);
        let [u_offsets, v_offsets] =
            [0, 1].map(|axis| list_offsets(domain[axis], hole_bounds[axis], bounds[axis]));
        let mut best_offset = DVec2::new(u_offsets[0], v_offsets[0]);
        let mut best_count = 0;
        let candidate_count = u_offsets.len() * v_offsets.len();
        if candidate_count > 1 {
            face.budget.consume(candidate_count * PROBE_COUNT * 4 * outer.points.len())?;
            for offset in
                u_offsets.iter().flat_map(|&u| v_offsets.iter().map(move |&v| DVec2::new(u, v)))
            {
                let probes = hole.points.iter().step_by(hole.points.len().div_ceil(PROBE_COUNT));
                let count =
                    probes.filter(|point| contains_point(&outer, point.uv + offset)).count();
                if count > best_count {
                    best_offset = offset;
                    best_count = count;
                }
            }
        }
        hole.translate(best_offset);
        polygons.push(hole.points);
    }
    polygons.push(outer.points);
    Ok(polygons)
}

/// Returns the multiples of the period that move the centre of `hole` into `outer`, or else the one
/// that moves it nearest.
fn list_offsets(domain: Interval, hole: Interval, outer: Interval) -> Vec<f64> {
    let centre = hole.interpolate(0.5);
    let positions = if domain.is_periodic {
        domain.repeat_within(&[domain.wrap(centre)], outer)
    } else {
        Vec::new()
    };
    if positions.is_empty() {
        return vec![domain.unwrap_near(centre, outer.interpolate(0.5)) - centre];
    }
    positions.iter().map(|&position| domain.unwrap_near(centre, position) - centre).collect()
}

fn contains_point(polygon: &ParameterLoop, point: DVec2) -> bool {
    let crossings = polygon.list_segments().filter(|[start, end]| {
        (start.y > point.y) != (end.y > point.y)
            && ((end - start).perp_dot(point - start) > 0.0) == (end.y > start.y)
    });
    crossings.count() % 2 == 1
}

/// On a closed surface, both sides of a loop are finite, and a clockwise loop is a hole.
fn is_hole_in_closed_surface(face: Face, poles: &[Pole], candidate: &ParameterLoop) -> bool {
    let domain = face.surface.domain;
    let periodic_count = domain.iter().filter(|axis| axis.is_periodic).count();
    let is_closed = periodic_count == 2 || (periodic_count == 1 && poles.len() == 2);
    if !is_closed
        || !face.surface.has_reliable_normal()
        || candidate.pole_exit.is_some()
        || candidate.compute_area() >= 0.0
    {
        return false;
    }
    let positions: Vec<DVec3> = candidate.points.iter().map(|point| point.position).collect();
    // A seam repeats a side. A loop that only touches itself repeats isolated points.
    let keys = positions.iter().map(|position| position.to_array().map(f64::to_bits));
    let sides: HashSet<_> = keys.clone().zip(keys.cycle().skip(1)).collect();
    let has_seam = sides.iter().any(|&(start, end)| sides.contains(&(end, start)));
    // The direction of a loop that is narrower than the chord error is arbitrary.
    let perimeter: f64 = positions.windows(2).map(|pair| pair[0].distance(pair[1])).sum();
    let width = 2.0 * compute_vector_area(&positions).length() / perimeter;
    !has_seam && width > face.deflection
}

/// Returns the axis that is constant along a ring with this `winding`, and whether the face, on
/// the ring's left, lies toward that axis's maximum.
fn get_left_side(winding: DVec2) -> (usize, bool) {
    if winding.y == 0.0 { (1, winding.x > 0.0) } else { (0, winding.y < 0.0) }
}

fn find_left_pole(poles: &[Pole], ring: &ParameterLoop) -> Option<Pole> {
    poles.iter().copied().find(|pole| (pole.axis, pole.is_at_max) == get_left_side(ring.winding))
}

/// Returns the second ring of a face with only one: a pole, or else the border of the surface.
fn build_closing_ring(
    face: Face,
    poles: &[Pole],
    ring: &ParameterLoop,
) -> ParseResult<ParameterLoop> {
    let (axis, is_toward_max) = get_left_side(ring.winding);
    let find_nearest_pole = |position: DVec3| {
        let candidates = poles.iter().copied().filter(|pole| pole.axis == axis);
        candidates
            .min_by(|a, b| a.position.distance(position).total_cmp(&b.position.distance(position)))
    };
    let declared_pole = face.apex.filter(|_| !face.surface.is_sphere()).and_then(|apex| {
        find_nearest_pole(apex).filter(|pole| pole.position.distance(apex) <= face.deflection)
    });
    let pole = declared_pole
        .or_else(|| find_left_pole(poles, ring).filter(|_| face.surface.has_reliable_normal()))
        .or_else(|| find_nearest_pole(ring.points[0].position));
    let domain = face.surface.domain[axis];
    let select_side = |range: Interval| if is_toward_max { range.max } else { range.min };
    let mut value = pole.map_or(select_side(domain), |pole| pole.value);
    if domain.is_periodic || !value.is_finite() {
        // The smallest face with this boundary ends level with the ring's farthest point.
        let heights = compute_parameter_bounds(&ring.points)[axis];
        let [low, high] = [heights.min, heights.max]
            .map(|height| face.surface.get_position(compose_uv(axis, height, 0.0)));
        if low.distance(high) <= face.deflection {
            return Err(
                "one loop goes round its surface, and no other loop or pole closes it".into()
            );
        }
        value = select_side(heights);
    }
    let nearest = ring
        .points
        .iter()
        .min_by(|a, b| (a.uv[axis] - value).abs().total_cmp(&(b.uv[axis] - value).abs()));
    let start = nearest.map_or(0.0, |point| point.uv[1 - axis]);
    build_ring(face, poles, axis, compose_uv(axis, value, start))
}

/// Returns the ring through `start` on which `axis` is constant, directed toward increasing values.
fn build_ring(face: Face, poles: &[Pole], axis: usize, start: DVec2) -> ParseResult<ParameterLoop> {
    let winding = compose_uv(axis, 0.0, face.surface.domain[1 - axis].get_length());
    let points = match find_pole_at(face, poles, axis, start[axis]) {
        Some(pole) => (0..POLE_RING_POINT_COUNT)
            .map(|index| start + winding * (index as f64 / POLE_RING_POINT_COUNT as f64))
            .map(|uv| BoundaryPoint { uv, position: pole.position })
            .collect(),
        None => face.sample_line(start, start + winding)?,
    };
    Ok(ParameterLoop { points, winding, pole_exit: None })
}

fn find_pole_at(face: Face, poles: &[Pole], axis: usize, value: f64) -> Option<Pole> {
    let tolerance = 1e-9 * face.surface.domain[axis].get_length().min(1.0 + value.abs());
    poles.iter().copied().find(|pole| pole.axis == axis && (pole.value - value).abs() <= tolerance)
}

/// Returns the border of the surface's range: two rings if the range is periodic, or else one loop.
fn build_natural_boundary(
    face: Face,
    poles: &[Pole],
    holes: &[ParameterLoop],
) -> ParseResult<Vec<ParameterLoop>> {
    let range = face.surface.range;
    if !range.iter().all(|axis| axis.is_bounded()) {
        return Err("an unbounded surface has no boundary loop".into());
    }
    let face = face.adapt_deflection(range);
    let axis = match range.map(|axis| axis.is_periodic) {
        [false, false] => return build_rectangle(face, poles).map(|rectangle| vec![rectangle]),
        [true, true] => return cut_torus(face, holes),
        [is_u_periodic, _] => usize::from(is_u_periodic),
    };
    let starts = [range[axis].min, range[axis].max]
        .map(|value| compose_uv(axis, value, range[1 - axis].min));
    let mut rings =
        vec![build_ring(face, poles, axis, starts[0])?, build_ring(face, poles, axis, starts[1])?];
    // The face is on the left of each ring.
    rings[axis].reverse();
    Ok(rings)
}

fn build_rectangle(face: Face, poles: &[Pole]) -> ParseResult<ParameterLoop> {
    let [u, v] = face.surface.range;
    let corners = [(u.min, v.min), (u.max, v.min), (u.max, v.max), (u.min, v.max)].map(DVec2::from);
    let mut points = Vec::new();
    for index in 0..4 {
        points.extend(face.sample_line(corners[index], corners[(index + 1) % 4])?);
    }
    for point in &mut points {
        let pole =
            [0, 1].into_iter().find_map(|axis| find_pole_at(face, poles, axis, point.uv[axis]));
        point.position = pole.map_or(point.position, |pole| pole.position);
    }
    Ok(ParameterLoop { points, winding: DVec2::ZERO, pole_exit: None })
}

/// Cuts a doubly periodic surface along a ring that misses all `holes`, and returns both sides.
fn cut_torus(face: Face, holes: &[ParameterLoop]) -> ParseResult<Vec<ParameterLoop>> {
    const CANDIDATE_COUNT: usize = 256;
    let bounds: Vec<[Interval; 2]> =
        holes.iter().map(|hole| compute_parameter_bounds(&hole.points)).collect();
    for axis in [1, 0] {
        let domain = face.surface.domain[axis];
        let measure_clearance = |value: f64| {
            let clearances = bounds.iter().map(|hole| {
                let centre = hole[axis].interpolate(0.5);
                (domain.unwrap_near(value, centre) - centre).abs() - hole[axis].get_length() / 2.0
            });
            clearances.fold(f64::INFINITY, f64::min)
        };
        let candidates =
            domain.sample_uniformly(CANDIDATE_COUNT).map(|value| (measure_clearance(value), value));
        if let Some((clearance, value)) = candidates.max_by(|a, b| a.0.total_cmp(&b.0))
            && clearance > 0.0
        {
            let ring = build_ring(
                face,
                &[],
                axis,
                compose_uv(axis, value, face.surface.domain[1 - axis].min),
            )?;
            let mut opposite = ring.clone();
            opposite.reverse();
            return Ok(vec![ring, opposite]);
        }
    }
    Err("the holes cross every isoparametric curve of the closed surface".into())
}
