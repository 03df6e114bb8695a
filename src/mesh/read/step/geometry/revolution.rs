//! Surfaces of revolution, whose profile can cross the axis and so sweep several sheets.

use glam::{DAffine3, DVec3};

use super::Context;
use super::bounds::measure_extent;
use super::curve::Curve;
use super::curve_reader::get_parameter_scale;
use super::interval::Interval;
use super::surface::{Surface, SurfaceShape};
use crate::mesh::read::error::ParseResult;

/// The number of boundary points that select the sheet.
const PROBE_COUNT: usize = 16;
/// A sheet contains the boundary if the mean distance is below this fraction of its extent.
pub const MAX_SHEET_ERROR: f64 = 0.01;
/// A later sheet replaces an earlier one only if its error is less by this fraction of the extent.
const MIN_ERROR_GAIN: f64 = 0.003;
/// A profile crosses the axis if it passes within this fraction of its largest radius.
const MAX_AXIS_GAP: f64 = 2e-3;

/// Revolves `profile` about the z axis of `frame`. The domain is the sheet that contains `boundary`,
/// or the whole profile if no single sheet does.
///
/// A profile that is symmetric about the axis sweeps two coincident sheets with opposite normals.
/// Then `context.profile_parameter` selects one, and the default is the one at the profile's start.
pub fn revolve_profile(
    profile: Curve,
    frame: DAffine3,
    boundary: &[DVec3],
    context: Context,
) -> ParseResult<Surface> {
    let Curve { range, is_reversed, .. } = profile;
    let mut sheets = split_at_axis(&profile, frame, context)?;
    let declared =
        context.profile_parameter.map(|value| value * get_parameter_scale(&profile, context));
    if let Some(preferred) = declared.or(range.is_periodic.then(|| range.interpolate(0.001))) {
        sheets.sort_by_key(|sheet| {
            let value = profile.domain.unwrap_near(preferred, sheet.interpolate(0.5));
            !(sheet.min..=sheet.max).contains(&value)
        });
    }
    let profile_extent =
        if profile.domain.is_bounded() { measure_extent(profile.sample_coarsely()) } else { 0.0 };
    let mut surface =
        Surface::new(SurfaceShape::Revolution(profile), frame, [Interval::FULL_TURN, range]);
    surface.is_reversed = is_reversed;
    if sheets.len() == 1 || (boundary.is_empty() && range.is_periodic) {
        surface.set_domain(1, sheets[0]);
        return Ok(surface);
    }
    let probes: Vec<DVec3> =
        boundary.iter().copied().step_by(1 + boundary.len() / PROBE_COUNT).collect();
    // A small face is judged against the size of the profile, to which errors in the file relate.
    let extent = measure_extent(boundary.iter().copied()).max(0.1 * profile_extent);
    let tolerance = 0.1 * MIN_ERROR_GAIN * extent;
    let mut best_sheet = range;
    let mut max_error = MAX_SHEET_ERROR * extent;
    for sheet in sheets {
        surface.set_domain(1, sheet);
        let mut error = 0.0;
        for &point in &probes {
            let distance = surface.project(point, None, tolerance, context.budget)?.distance;
            error += context.compute_fit_error(distance) / probes.len() as f64;
        }
        if error < max_error {
            best_sheet = sheet;
            max_error = error - MIN_ERROR_GAIN * extent;
        }
    }
    surface.set_domain(1, best_sheet);
    Ok(surface)
}

/// Splits the range of `profile` where it meets the z axis of `frame`. Returns the longest piece first.
fn split_at_axis(profile: &Curve, frame: DAffine3, context: Context) -> ParseResult<Vec<Interval>> {
    const SAMPLE_COUNT: usize = 64;
    const BISECTION_COUNT: usize = 50;
    let range = profile.range;
    if !range.is_bounded() {
        return Ok(vec![range]);
    }
    let inverse = frame.inverse();
    let get_radial = |t| inverse.transform_point3(profile.evaluate(t).position).truncate();
    // On a closed profile, the samples are offset so that none is on the axis by symmetry.
    let offset = if range.is_periodic { 0.003 * range.get_length() } else { 0.0 };
    let samples: Vec<f64> = range.sample_uniformly(SAMPLE_COUNT).map(|t| t + offset).collect();
    let max_radius = samples.iter().map(|&t| get_radial(t).length()).fold(0.0, f64::max);
    let samples: Vec<f64> =
        samples.into_iter().filter(|&t| get_radial(t).length() > 1e-9 * max_radius).collect();
    context.budget.consume(4 * SAMPLE_COUNT * profile.cost)?;
    let mut ends = Vec::new();
    for pair in samples.windows(2) {
        let side = get_radial(pair[0]);
        if get_radial(pair[1]).dot(side) >= 0.0 {
            continue;
        }
        context.budget.consume(BISECTION_COUNT * profile.cost)?;
        let mut bracket = [pair[0], pair[1]];
        for _ in 0..BISECTION_COUNT {
            let middle = bracket[0].midpoint(bracket[1]);
            bracket[usize::from(get_radial(middle).dot(side) < 0.0)] = middle;
        }
        if get_radial(bracket[0]).length() < MAX_AXIS_GAP * max_radius {
            ends.push(bracket[0]);
        }
    }
    match ends.first() {
        None => return Ok(vec![range]),
        Some(first) if range.is_periodic => ends.push(first + range.get_length()),
        Some(_) => ends = [vec![range.min], ends, vec![range.max]].concat(),
    }
    let mut pieces: Vec<Interval> =
        ends.windows(2).map(|pair| Interval::new(pair[0], pair[1])).collect();
    pieces.sort_by(|a, b| b.get_length().total_cmp(&a.get_length()));
    Ok(pieces)
}
