//! Cuts open the band between two rings, so that it becomes one polygon in parameter space.
//!
//! The cut runs between existing boundary points, by way of any holes in its path. It therefore
//! adds no vertex to an edge that another face shares.

use glam::DVec2;

use super::patch::{BoundaryPoint, Face, ParameterLoop};
use crate::mesh::read::error::ParseResult;
use crate::mesh::read::step::geometry::interval::Interval;
use crate::mesh::read::step::geometry::surface::compose_uv;

/// The cost of a cut that goes once round the band, relative to one straight across it.
const SKEW_PENALTY: f64 = 40.0;
/// Two loops touch if the cut between them rises by less than this fraction of the band's height.
const MIN_CUT_RISE: f64 = 1e-3;

pub struct Band {
    pub outline: ParameterLoop,
    /// Whether the band lies to the right of the first ring.
    pub contradicts_loops: bool,
}

/// Coordinates along and across a band whose lower ring has this winding.
#[derive(Clone, Copy)]
struct BandFrame(DVec2);

impl BandFrame {
    /// Returns the position along the band, in turns.
    fn get_turns(self, uv: DVec2) -> f64 {
        self.0.dot(uv) / self.0.length_squared()
    }

    /// Returns the position across the band, which increases to the left of the lower ring.
    fn get_height(self, uv: DVec2) -> f64 {
        self.0.perp_dot(uv)
    }

    /// Returns the whole number of turns that moves `uv` nearest to `reference`, as an offset.
    fn compute_offset(self, uv: DVec2, reference: DVec2) -> DVec2 {
        self.0 * self.get_turns(reference - uv).round()
    }

    fn compute_mean_height(self, ring: &ParameterLoop) -> f64 {
        let terms = ring
            .list_segments()
            .map(|[start, end]| self.get_height(start.midpoint(end)) * self.get_turns(end - start));
        terms.sum::<f64>() / self.get_turns(ring.winding)
    }

    /// If the path visits its highest point twice, returns the visit with the face above it.
    fn find_highest_index(self, path: &ParameterLoop) -> usize {
        let get_height = |index: usize| self.get_height(path.points[index].uv);
        let is_open_above = |index: usize| path.is_left_at(index, self.0.perp());
        let indices = (0..path.points.len()).rev();
        let highest = indices.max_by(|&a, &b| {
            let order = get_height(a).total_cmp(&get_height(b));
            order.then_with(|| is_open_above(a).cmp(&is_open_above(b)))
        });
        highest.unwrap_or(0)
    }
}

/// Joins `rings` into one loop. The holes that the cut passes through are removed from `holes`.
pub fn join_rings(
    face: Face,
    rings: [ParameterLoop; 2],
    holes: &mut Vec<ParameterLoop>,
) -> ParseResult<Band> {
    let [mut lower, mut upper] = rings;
    let domain = face.surface.domain;
    let turn_counts = (lower.winding / DVec2::from(domain.map(Interval::get_length))).abs().round();
    if !turn_counts.cmpeq(DVec2::ONE).any() {
        return Err(format!("a loop goes round its surface {} times", turn_counts.max_element()));
    }
    if upper.winding == lower.winding {
        upper.reverse();
    } else if upper.winding != -lower.winding {
        return Err("the loops wind around the surface in different directions".into());
    }
    let mut frame = BandFrame(lower.winding);
    let height = frame.compute_mean_height(&upper) - frame.compute_mean_height(&lower);
    let cross_axis = usize::from(turn_counts.x == 1.0);
    let cross_period = domain[cross_axis].get_period();
    let contradicts_loops = cross_period.is_none() && height < 0.0;
    if let Some(period) = cross_period {
        // On a torus, the band extends from the first ring to the next copy of the second.
        let step = compose_uv(cross_axis, period, 0.0);
        let step = step * frame.get_height(step).signum();
        let step_height = frame.get_height(step);
        upper.translate(step * (1.0 - (height / step_height - 1e-9).ceil()));
        let middle = frame.compute_mean_height(&lower).midpoint(frame.compute_mean_height(&upper));
        for hole in holes.iter_mut() {
            let heights =
                Interval::from_values(hole.points.iter().map(|point| frame.get_height(point.uv)));
            hole.translate(step * ((middle - heights.interpolate(0.5)) / step_height).round());
        }
    } else if contradicts_loops {
        lower.reverse();
        upper.reverse();
        frame = BandFrame(lower.winding);
    }
    for hole in holes.iter_mut().filter(|hole| hole.compute_area() > 0.0) {
        hole.reverse();
    }
    let points = trace_outline(face, frame, [&lower, &upper], holes)?;
    let outline = ParameterLoop { points, winding: DVec2::ZERO, pole_exit: None };
    Ok(Band { outline, contradicts_loops })
}

/// Returns the lower ring, the cut, the upper ring and the cut's other side. `holes` are clockwise.
fn trace_outline(
    face: Face,
    frame: BandFrame,
    [lower, upper]: [&ParameterLoop; 2],
    holes: &mut Vec<ParameterLoop>,
) -> ParseResult<Vec<BoundaryPoint>> {
    let winding = lower.winding;
    let start = frame.find_highest_index(lower);
    let mut cursor = lower.points[start].uv;
    let mut outline: Vec<BoundaryPoint> =
        (0..=lower.points.len()).map(|step| lower.get_point(start + step)).collect();
    // The side of the cut at the start of the lower ring, from bottom to top.
    let mut near_side = Vec::new();
    loop {
        let target = find_cut_target(face, frame, cursor, [lower, upper], holes)?;
        let mut path = target.hole_index.map_or_else(|| upper.clone(), |index| holes.remove(index));
        let entry = target.point_index;
        path.translate(frame.compute_offset(path.points[entry].uv, cursor));
        let cut = face.sample_line(cursor, path.points[entry].uv)?;
        outline.extend(cut[1..].iter().map(|point| point.translate(winding)));
        near_side.extend(&cut[1..]);
        let count = path.points.len();
        if target.hole_index.is_none() {
            outline.extend((0..=count).map(|step| path.get_point(entry + step).translate(winding)));
            outline.extend(near_side.iter().rev());
            return Ok(outline);
        }
        let exit = frame.find_highest_index(&path);
        let forward_count = (exit + count - entry) % count;
        outline.extend(
            (0..=forward_count).map(|step| path.get_point(entry + step).translate(winding)),
        );
        near_side
            .extend((0..=count - forward_count).map(|step| path.get_point(entry + count - step)));
        cursor = path.points[exit].uv;
    }
}

#[derive(Clone, Copy)]
struct CutTarget {
    /// `None` is the upper ring.
    hole_index: Option<usize>,
    point_index: usize,
    uv: DVec2,
    cost: f64,
}

/// Returns the nearest point above `cursor`, on a hole or the upper ring, that is visible from it.
fn find_cut_target(
    face: Face,
    frame: BandFrame,
    cursor: DVec2,
    [lower, upper]: [&ParameterLoop; 2],
    holes: &[ParameterLoop],
) -> ParseResult<CutTarget> {
    let band_height = (frame.compute_mean_height(upper) - frame.compute_mean_height(lower))
        .max(f64::MIN_POSITIVE);
    let paths =
        holes.iter().enumerate().map(|(index, hole)| (Some(index), hole)).chain([(None, upper)]);
    let mut targets = Vec::new();
    let mut segment_count = lower.points.len();
    for (hole_index, path) in paths {
        segment_count += path.points.len();
        for (point_index, point) in path.points.iter().enumerate() {
            let uv = point.uv + frame.compute_offset(point.uv, cursor);
            let rise = frame.get_height(uv - cursor) / band_height;
            // The rings can touch, in which case the cut has zero length.
            if rise > 0.0 || (hole_index.is_none() && rise > -MIN_CUT_RISE) {
                let cost = rise.abs() + SKEW_PENALTY * frame.get_turns(uv - cursor).abs();
                targets.push(CutTarget { hole_index, point_index, uv, cost });
            }
        }
    }
    face.budget.consume(50 * segment_count)?;
    targets.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    for &target in &targets {
        let path = target.hole_index.map_or(upper, |index| &holes[index]);
        let has_length = frame.get_height(target.uv - cursor) > MIN_CUT_RISE * band_height;
        if has_length && !path.is_left_at(target.point_index, cursor - target.uv) {
            continue;
        }
        face.budget.consume(10 * segment_count)?;
        let mut segments =
            holes.iter().chain([lower, upper]).flat_map(ParameterLoop::list_segments);
        let is_blocked = segments.any(|segment| {
            let offset =
                frame.compute_offset(segment[0].midpoint(segment[1]), cursor.midpoint(target.uv));
            do_segments_cross([cursor, target.uv], segment.map(|uv| uv + offset))
        });
        if !is_blocked {
            return Ok(target);
        }
    }
    targets.first().copied().ok_or_else(|| "the two loops that go round its surface cross".into())
}

/// Returns whether `segment` crosses `cut` other than at the ends of `cut`.
fn do_segments_cross(cut: [DVec2; 2], segment: [DVec2; 2]) -> bool {
    let cut_direction = cut[1] - cut[0];
    let direction = segment[1] - segment[0];
    let determinant = cut_direction.perp_dot(direction);
    let cut_fraction = (segment[0] - cut[0]).perp_dot(direction) / determinant;
    let fraction = (segment[0] - cut[0]).perp_dot(cut_direction) / determinant;
    (1e-6..1.0 - 1e-6).contains(&cut_fraction) && (-1e-9..1.0 + 1e-9).contains(&fraction)
}
