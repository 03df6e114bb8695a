//! Reconnects loops that pass through two coincident poles, as at the centre of a horn torus.
//!
//! Such a loop enters one side of the domain and leaves from the opposite side, so it is not
//! continuous in parameter space. It is split there, and the arcs are joined along each pole.

use glam::{DVec2, DVec3};

use super::boundary::{PROJECTION_TOLERANCE, cross_pole, mark_poles, select_pole};
use super::patch::{BoundaryPoint, Face, Pole};
use crate::mesh::read::error::ParseResult;

/// Work units for comparing the ends of two arcs.
const COMPARISON_COST: usize = 10;

#[derive(Clone, Copy)]
struct ArcEnd {
    pole: Pole,
    /// The parameters of the point next to the pole.
    uv: DVec2,
}

/// The part of a loop from one pole to the next.
struct Arc {
    /// Includes the pole at the start, and excludes the pole at the end.
    points: Vec<DVec3>,
    start: ArcEnd,
    end: ArcEnd,
}

/// Returns polygons with the same sides as `polygons`, which leave each pole that they enter.
pub fn relink_polygons(
    face: Face,
    poles: &[Pole],
    polygons: &[Vec<DVec3>],
) -> ParseResult<Vec<Vec<DVec3>>> {
    let has_coincident_poles = matches!(poles, [first, second]
        if first.axis == second.axis && first.position.distance(second.position) <= face.deflection);
    if !has_coincident_poles {
        return Ok(polygons.to_vec());
    }
    let mut result = Vec::new();
    let mut remaining = Vec::new();
    for polygon in polygons {
        let arcs = split_at_poles(face, poles, polygon)?;
        let mut pairs = arcs.iter().zip(arcs.iter().cycle().skip(1));
        if pairs.all(|(arc, next)| arc.end.pole.is_at_max == next.start.pole.is_at_max) {
            result.push(polygon.clone());
        } else {
            remaining.extend(arcs);
        }
    }
    while let Some(Arc { mut points, start, mut end }) = remaining.pop() {
        while let Some(index) = find_successor(face, end, start, &remaining)? {
            let arc = remaining.swap_remove(index);
            points.extend(arc.points);
            end = arc.end;
        }
        result.push(points);
    }
    Ok(result)
}

/// Returns no arcs if `polygon` has no point at a pole.
fn split_at_poles(face: Face, poles: &[Pole], polygon: &[DVec3]) -> ParseResult<Vec<Arc>> {
    let mut marked = mark_poles(face, poles, polygon);
    let Some(first_pole_index) = marked.iter().position(|point| point.is_pole) else {
        return Ok(Vec::new());
    };
    marked.rotate_left(first_pole_index);
    let locate_end = |position: DVec3| -> ParseResult<ArcEnd> {
        let tolerance = PROJECTION_TOLERANCE * face.deflection;
        let uv = face.surface.project(position, None, tolerance, face.budget)?.uv;
        let midway = poles[0].position.midpoint(poles[1].position);
        Ok(ArcEnd { pole: select_pole(poles, BoundaryPoint { uv, position: midway }), uv })
    };
    let arcs = marked.chunk_by(|_, next| !next.is_pole).map(|chunk| {
        let points: Vec<DVec3> = chunk.iter().map(|point| point.position).collect();
        Ok(Arc {
            start: locate_end(points[1])?,
            end: locate_end(points[points.len() - 1])?,
            points,
        })
    });
    arcs.collect()
}

/// Returns the index of the first of `arcs` that starts along the pole after `end`, or `None` if
/// `loop_start` comes first.
fn find_successor(
    face: Face,
    end: ArcEnd,
    loop_start: ArcEnd,
    arcs: &[Arc],
) -> ParseResult<Option<usize>> {
    face.budget.consume(COMPARISON_COST * arcs.len())?;
    let free_axis = 1 - end.pole.axis;
    let measure_distance = |start: ArcEnd| {
        if start.pole.is_at_max != end.pole.is_at_max {
            return f64::INFINITY;
        }
        let entry = end.uv[free_axis];
        (cross_pole(face, end.pole, entry, start.uv[free_axis]) - entry).abs()
    };
    let distances = arcs.iter().map(|arc| measure_distance(arc.start)).enumerate();
    let nearest = distances.min_by(|a, b| a.1.total_cmp(&b.1));
    Ok(nearest
        .filter(|&(_, distance)| distance < measure_distance(loop_start))
        .map(|(index, _)| index))
}
